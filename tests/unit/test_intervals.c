/* Each primitive's interval, from both sides. For any point of its inputs' intervals it must hold
 * MPFR's exact answer, and what plain code gives in the working type. For ordinary inputs it must
 * be no wider than a stated number of u. */
#include <mpfr.h>
#include <setjmp.h>
#include <stdarg.h>

#include "ref/formula/lines.h"
#include "ref/formula/matmul.h"

#include <cmocka.h>

enum { EXACT_BITS = 192, ELEMENT_TRIALS = 6000, LINE_TRIALS = 2000, LONGEST = 24 };

static const kd_dtype dtypes[] = {KD_F32, KD_F64, KD_F16, KD_BF16};

/* A trial takes its values from one tier or from those before it. */
typedef enum { ORDINARY, INTEGERS, CLUSTERED, ANY_FINITE, NONFINITE, TIERS } tier;

typedef struct {
  const char *name;
  kd_dtype dtype, working;
  kd_arithmetic rules;
  uint64_t random;
  tier tier;
  bool ranges; /* inputs may be more than points */
  double centre;
  int count;
  double points[4 * LONGEST];
  kd_interval inputs[4 * LONGEST];
} trial;

static int64_t below(trial *t, int64_t limit) { return kd_random_below(&t->random, limit); }
static double plain(const trial *t, double value) { return (double)kd_round(t->working, value); }

static double with_exponent(trial *t, int least, int most) {
  const double fraction = 1 + ldexp((double)(kd_random(&t->random) >> 12), -52);
  return ldexp(below(t, 2) ? fraction : -fraction, least + (int)below(t, most - least + 1));
}

static double draw_value(trial *t) {
  const kd_dtype_info *type = &kd_dtypes[t->dtype];
  const int least = ilogbl(type->least_subnormal), most = ilogbl(type->highest);
  const double edges[] = {0,   1,  (double)type->highest,      (double)type->least_subnormal,
                          20,  88, (double)type->least_normal, ldexp(1, type->digits),
                          104, 709};
  const double sign = below(t, 2) ? 1 : -1;
  switch (t->tier <= CLUSTERED ? t->tier : below(t, t->tier + 1)) {
  case ORDINARY: return with_exponent(t, -3, 2);
  case INTEGERS: return (double)(below(t, 9) - 4);
  case CLUSTERED: return t->centre * (1 + with_exponent(t, -type->digits, -4));
  case ANY_FINITE:
    return below(t, 3) ? with_exponent(t, least, most) : sign * edges[below(t, KD_COUNT(edges))];
  default: return below(t, 3) ? sign * INFINITY : NAN;
  }
}

/* An input is the range around a few values, and its point is one of them. */
static void draw_input(trial *t, int which) {
  const int count = t->ranges ? 1 + (int)below(t, 3) : 1;
  for (int i = 0; i < count; i++) {
    const bool near = i > 0 && below(t, 2);
    const double drawn = near ? t->points[which] * (1 + with_exponent(t, -20, -2)) : draw_value(t);
    const double value = (double)kd_round(t->dtype, drawn);
    const kd_interval given = kd_given(&t->rules, value);
    t->inputs[which] = i ? kd_either(t->inputs[which], given) : given;
    if (below(t, i + 1) == 0) t->points[which] = value;
  }
}

static trial start(const char *name, int number) {
  const kd_rules rules = {{[KD_NAN] = KD_PROPAGATE,
                           [KD_NAN_INDEX] = KD_FIRST_NAN,
                           [KD_TIES] = KD_FIRST,
                           [KD_EMPTY_ROW] = KD_EMPTY_NAN}};
  const kd_dtype dtype = dtypes[number % KD_COUNT(dtypes)];
  trial t = {name, dtype, dtype == KD_F64 ? KD_F64 : KD_F32, kd_arithmetic_for(dtype, &rules),
             .random = kd_hash(number, name, strlen(name))};
  const int most = ilogbl(kd_dtypes[dtype].highest) - 1;
  t.tier = kd_min(below(&t, TIERS + 2), NONFINITE);
  t.ranges = below(&t, 2);
  t.centre = below(&t, 2) ? with_exponent(&t, 0, 10) : with_exponent(&t, -most, most);
  return t;
}

static void draw_inputs(trial *t, int count) {
  for (t->count = 0; t->count < count; t->count++) draw_input(t, t->count);
}

static void complain(const trial *t, const kd_interval *x, const char *what, double value) {
  for (int i = 0; i < t->count; i++)
    print_error("  input %.17g in [%.17g, %.17g]%s\n", t->points[i], t->inputs[i].low,
                t->inputs[i].high, t->inputs[i].nan ? " or NaN" : "");
  fail_msg("%s %s: [%.17g, %.17g]%s %s %.17g", t->name, kd_dtypes[t->dtype].name, x->low, x->high,
           x->nan ? " or NaN" : "", what, value);
}

static void check_plain(const trial *t, const kd_interval *x, double value) {
  if (isnan(value) ? !x->nan : value < x->low || value > x->high)
    complain(t, x, "lacks plain code's", value);
}

static void check_exact(const trial *t, const kd_interval *x, mpfr_srcptr value) {
  const bool holds = mpfr_nan_p(value)
                         ? x->nan
                         : mpfr_cmp_d(value, x->low) >= 0 && mpfr_cmp_d(value, x->high) <= 0;
  if (!holds || isnan(x->low) || isnan(x->high))
    complain(t, x, "lacks the exact", mpfr_get_d(value, MPFR_RNDN));
}

/* Here u is 2^-24; or 3 * 2^-53, as the bounds are doubles and round too. */
static void check_narrow(const trial *t, const kd_interval *x, double units) {
  const double most = 1.01 * units * (t->working == KD_F64 ? 0x3p-53 : 0x1p-24);
  if (t->tier == ORDINARY && !t->ranges && (x->nan || !(x->high / 2 - x->low / 2 <= most)))
    complain(t, x, "has a radius above", most);
}

#define EXACT(name, value)                                                                         \
  MPFR_DECL_INIT(name, EXACT_BITS);                                                                \
  mpfr_set_d(name, value, MPFR_RNDN)
#define IN_PLACE(operation, result, ...) mpfr_##operation(result, result, __VA_ARGS__, MPFR_RNDN)

/* Functions of one element. */

static int exact_reciprocal(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t to) {
  return mpfr_ui_div(y, 1, x, to);
}
static int exact_rsqrt(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t to) {
  mpfr_sqrt(y, x, to);
  return exact_reciprocal(y, y, to);
}
static int exact_sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t to) {
  mpfr_neg(y, x, to);
  mpfr_exp(y, y, to);
  mpfr_add_ui(y, y, 1, to);
  return exact_reciprocal(y, y, to);
}
static int exact_softplus(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t to) {
  if (mpfr_cmp_ui(x, EXACT_BITS) > 0) return mpfr_set(y, x, to);
  mpfr_exp(y, x, to);
  return mpfr_log1p(y, y, to);
}

/* F(exp) is expf or exp. */
#define F(function) _Generic(x, float : function##f, double : (function))
#define PLAIN(name, expression)                                                                    \
  static double plain_##name(kd_dtype working, double value) {                                     \
    if (working == KD_F32) {                                                                       \
      const float x = (float)value;                                                                \
      return expression;                                                                           \
    }                                                                                              \
    const double x = value;                                                                        \
    return expression;                                                                             \
  }
PLAIN(negate, -x)
PLAIN(abs, F(fabs)(x))
PLAIN(reciprocal, 1 / x)
PLAIN(sqrt, F(sqrt)(x))
PLAIN(rsqrt, 1 / F(sqrt)(x))
PLAIN(exp, F(exp)(x))
PLAIN(log, F(log)(x))
PLAIN(tanh, F(tanh)(x))
PLAIN(erf, F(erf)(x))
PLAIN(sigmoid, 1 / (1 + F(exp)(-x)))
PLAIN(softplus, x > 20 ? x : F(log1p)(F(exp)(x)))
PLAIN(sin, F(sin)(x))
PLAIN(cos, F(cos)(x))
PLAIN(floor, F(floor)(x))
PLAIN(round, F(rint)(x))

/* For inputs up to 8, the radius is at most `relative` u of the answer and `absolute` u more. */
static const struct {
  const char *name;
  kd_primitive primitive;
  int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  double (*plain)(kd_dtype, double);
  double relative, absolute;
} functions[] = {
    {"negate", KD_NODE_NEGATE, mpfr_neg, plain_negate, 0, 0},
    {"abs", KD_NODE_ABS, mpfr_abs, plain_abs, 0, 0},
    {"reciprocal", KD_NODE_RECIPROCAL, exact_reciprocal, plain_reciprocal, 7, 0},
    {"sqrt", KD_NODE_SQRT, mpfr_sqrt, plain_sqrt, 9, 0},
    {"rsqrt", KD_NODE_RSQRT, exact_rsqrt, plain_rsqrt, 9, 0},
    {"exp", KD_NODE_EXP, mpfr_exp, plain_exp, 28, 0},
    {"log", KD_NODE_LOG, mpfr_log, plain_log, 9, 9},
    {"tanh", KD_NODE_TANH, mpfr_tanh, plain_tanh, 9, 10},
    {"erf", KD_NODE_ERF, mpfr_erf, plain_erf, 9, 14},
    {"sigmoid", KD_NODE_SIGMOID, exact_sigmoid, plain_sigmoid, 15, 5},
    {"softplus", KD_NODE_SOFTPLUS, exact_softplus, plain_softplus, 19, 9},
    {"sin", KD_NODE_SIN, mpfr_sin, plain_sin, 0, 25},
    {"cos", KD_NODE_COS, mpfr_cos, plain_cos, 0, 25},
    {"floor", KD_NODE_FLOOR, mpfr_rint_floor, plain_floor, 0, 0},
    {"round", KD_NODE_ROUND, mpfr_rint_roundeven, plain_round, 0, 0},
};

static kd_interval apply(const trial *t, kd_primitive primitive, kd_element_step step) {
  step.rules = &t->rules;
  return kd_element_rules[primitive](&step, &t->inputs[0], &t->inputs[1], &t->inputs[2]);
}

static void functions_of_one_element(void **state) {
  (void)state;
  for (int row = 0; row < KD_COUNT(functions); row++)
    for (int number = 0; number < ELEMENT_TRIALS; number++) {
      trial t = start(functions[row].name, number);
      draw_inputs(&t, 1);
      /* At -0 it is -inf. The oracle gives inf, and a verdict lets one stand for the other. */
      if (functions[row].primitive == KD_NODE_RSQRT && t.points[0] == 0) t.points[0] = 0;
      const kd_interval y = apply(&t, functions[row].primitive, (kd_element_step){0});
      EXACT(exact, t.points[0]);
      functions[row].exact(exact, exact, MPFR_RNDN);
      check_exact(&t, &y, exact);
      check_plain(&t, &y, functions[row].plain(t.working, t.points[0]));
      const double size = fabs(mpfr_get_d(exact, MPFR_RNDN));
      if (!isnan(size))
        check_narrow(&t, &y, functions[row].relative * size + functions[row].absolute);
    }
}

static void arithmetic(void **state) {
  (void)state;
  for (int number = 0; number < 8 * ELEMENT_TRIALS; number++) {
    trial t = start("arithmetic", number);
    draw_inputs(&t, 2);
    const double a = t.points[0], b = t.points[1];
    const struct {
      const char *name;
      kd_primitive primitive;
      int (*exact)(mpfr_ptr, mpfr_srcptr, double, mpfr_rnd_t);
      double plain, size;
    } rows[] = {{"add", KD_NODE_ADD, mpfr_add_d, a + b, fabs(a) + fabs(b)},
                {"subtract", KD_NODE_SUBTRACT, mpfr_sub_d, a - b, fabs(a) + fabs(b)},
                {"multiply", KD_NODE_MULTIPLY, mpfr_mul_d, a * b, fabs(a * b)}};
    for (int row = 0; row < KD_COUNT(rows); row++) {
      t.name = rows[row].name;
      const kd_interval y = apply(&t, rows[row].primitive, (kd_element_step){0});
      EXACT(exact, a);
      rows[row].exact(exact, exact, b, MPFR_RNDN);
      check_exact(&t, &y, exact);
      check_plain(&t, &y, plain(&t, rows[row].plain));
      check_narrow(&t, &y, 1.5 * rows[row].size);
      if (t.tier == INTEGERS && !t.ranges) assert_true(y.low == y.high);
    }
    t.name = "square";
    t.inputs[1] = t.inputs[0];
    const kd_interval square = apply(&t, KD_NODE_MULTIPLY, (kd_element_step){.squares = true});
    check_plain(&t, &square, plain(&t, a * a));
    assert_true(square.low >= 0);
  }
}

/* What follows a division by zero may be finite, and depend on the zero's sign. */
static void dividing_by_a_product_that_is_zero(void **state) {
  (void)state;
  trial t = start("reciprocal", 0);
  for (int factor = -2; factor <= 2; factor += 4) {
    t.inputs[0] = kd_product(&t.rules, kd_given(&t.rules, 0), kd_given(&t.rules, factor));
    const kd_interval y = apply(&t, KD_NODE_RECIPROCAL, (kd_element_step){0});
    check_plain(&t, &y, copysign(INFINITY, factor));
    assert_true(factor < 0 || y.low == INFINITY);
  }
}

/* These round nothing, so plain code is exact. */
static void comparisons_and_choices(void **state) {
  (void)state;
  for (int number = 0; number < 4 * ELEMENT_TRIALS; number++) {
    trial t = start("choices", number);
    draw_inputs(&t, 3);
    const double a = t.points[0], b = t.points[1], c = t.points[2];
    const struct {
      const char *name;
      kd_primitive primitive;
      double answer;
    } rows[] = {{"maximum", KD_NODE_MAXIMUM, isnan(a) || a > b ? a : b},
                {"less", KD_NODE_LESS, a < b},
                {"less_equal", KD_NODE_LESS_EQUAL, a <= b},
                {"equal", KD_NODE_EQUAL, a == b},
                {"step", KD_NODE_STEP, a > b},
                {"where", KD_NODE_WHERE, a != 0 ? b : c}};
    for (int row = 0; row < KD_COUNT(rows); row++) {
      t.name = rows[row].name;
      const kd_interval y = apply(&t, rows[row].primitive, (kd_element_step){0});
      check_plain(&t, &y, rows[row].answer);
      check_narrow(&t, &y, 0);
    }
    t.name = "either";
    const kd_interval both = apply(&t, KD_NODE_EITHER, (kd_element_step){0});
    check_plain(&t, &both, a);
    check_plain(&t, &both, b);
    check_narrow(&t, &both, fabs(a - b) * 0x1p53);
  }
}

/* The input is a value of the working type, which a kernel may keep or round. Storing it excuses no
 * overflow, but an output that was saved may have overflowed. */
static void storing_and_saving(void **state) {
  (void)state;
  for (int number = 0; number < 4 * ELEMENT_TRIALS; number++) {
    trial t = start("stored", number);
    const kd_dtype narrow = t.dtype;
    t.dtype = t.working;
    draw_inputs(&t, 1);
    const double kept = t.points[0], rounded = (double)kd_round(narrow, kept);
    const kd_interval stored = apply(&t, KD_NODE_STORED, (kd_element_step){0});
    const kd_interval saved = apply(&t, KD_NODE_SAVED, (kd_element_step){.saved = narrow});
    const double units = ldexp(fabs(kept), kd_dtypes[t.working].digits - kd_dtypes[narrow].digits);
    check_plain(&t, &stored, kept);
    if (isfinite(rounded)) check_plain(&t, &stored, rounded);
    if (kd_is_bounded(t.inputs)) assert_true(kd_is_bounded(&stored));
    check_narrow(&t, &stored, narrow == t.working ? 0 : units / 2);
    t.name = "saved";
    check_plain(&t, &saved, kept);
    check_plain(&t, &saved, rounded);
    check_narrow(&t, &saved, narrow == t.working ? 0 : units / 2);
  }
}

/* Primitives along an axis. */

static void along(trial *t, kd_primitive primitive, kd_interval *out) {
  kd_line_rules[primitive](&t->rules, (kd_line){t->inputs, 1, t->count},
                           (kd_line){out, 1, primitive <= KD_NODE_LOGSUMEXP ? 1 : t->count});
}

static trial start_line(const char *name, int number) {
  trial t = start(name, number);
  draw_inputs(&t, 1 + (int)below(&t, below(&t, 2) ? 3 : LONGEST));
  return t;
}

static double pairwise_sum(const trial *t, const double *terms, int count) {
  if (count == 1) return terms[0];
  return plain(t, pairwise_sum(t, terms, count / 2) +
                      pairwise_sum(t, terms + count / 2, count - count / 2));
}

static void sums_and_means(void **state) {
  (void)state;
  for (int number = 0; number < 8 * LINE_TRIALS; number++) {
    trial t = start_line("cumsum", number);
    kd_interval sums[LONGEST], sum, mean;
    along(&t, KD_NODE_CUMSUM, sums);
    along(&t, KD_NODE_SUM, &sum);
    along(&t, KD_NODE_MEAN, &mean);
    EXACT(exact, 0);
    double total = 0, mass = 0, running_mean = 0;
    for (int i = 0; i < t.count; i++) {
      IN_PLACE(add_d, exact, t.points[i]);
      total = plain(&t, total + t.points[i]);
      running_mean =
          plain(&t, running_mean + plain(&t, plain(&t, t.points[i] - running_mean) / (i + 1)));
      mass += fabs(t.points[i]);
      check_exact(&t, &sums[i], exact);
      check_plain(&t, &sums[i], total);
      check_narrow(&t, &sums[i], 1.5 * i * mass);
    }
    t.name = "sum";
    check_exact(&t, &sum, exact);
    check_plain(&t, &sum, total);
    check_plain(&t, &sum, pairwise_sum(&t, t.points, t.count));
    check_narrow(&t, &sum, 1.5 * (t.count - 1) * mass);
    if (t.tier == INTEGERS && !t.ranges) assert_true(sum.low == sum.high);
    t.name = "mean";
    IN_PLACE(div_d, exact, t.count);
    check_exact(&t, &mean, exact);
    check_plain(&t, &mean, plain(&t, total / t.count));
    check_plain(&t, &mean, plain(&t, total * plain(&t, 1.0 / t.count)));
    check_plain(&t, &mean, running_mean);
    check_narrow(&t, &mean, (t.count + 9) * mass / t.count);
  }
}

static double two_pass_variance(const trial *t) {
  const double mean = plain(t, pairwise_sum(t, t->points, t->count) / t->count);
  double squares = 0;
  for (int i = 0; i < t->count; i++) {
    const double deviation = plain(t, t->points[i] - mean);
    squares = plain(t, squares + plain(t, deviation * deviation));
  }
  return plain(t, squares / t->count);
}

static double welford_variance(const trial *t) {
  double mean = 0, squares = 0;
  for (int i = 0; i < t->count; i++) {
    const double before = plain(t, t->points[i] - mean);
    mean = plain(t, mean + plain(t, before / (i + 1)));
    squares = plain(t, squares + plain(t, before * plain(t, t->points[i] - mean)));
  }
  return plain(t, squares / t->count);
}

static void variances(void **state) {
  (void)state;
  for (int number = 0; number < 8 * LINE_TRIALS; number++) {
    trial t = start_line("variance", number);
    kd_interval y;
    along(&t, KD_NODE_VARIANCE, &y);
    EXACT(mean, 0);
    EXACT(exact, 0);
    for (int i = 0; i < t.count; i++) IN_PLACE(add_d, mean, t.points[i]);
    IN_PLACE(div_d, mean, t.count);
    double mean_square = 0;
    for (int i = 0; i < t.count; i++) {
      EXACT(deviation, t.points[i]);
      IN_PLACE(sub, deviation, mean);
      mpfr_fma(exact, deviation, deviation, exact, MPFR_RNDN);
      mean_square += t.points[i] * t.points[i] / t.count;
    }
    IN_PLACE(div_d, exact, t.count);
    check_exact(&t, &y, exact);
    check_plain(&t, &y, two_pass_variance(&t));
    check_plain(&t, &y, welford_variance(&t));
    const double spread = sqrt(mpfr_get_d(exact, MPFR_RNDN));
    check_narrow(&t, &y, 3 * (t.count + 9) * (spread + 0x1p-16) * sqrt(mean_square));
  }
}

/* The first NaN, or else the first of the largest. */
static int winner_of(const trial *t) {
  int winner = 0;
  for (int i = 1; i < t->count && !isnan(t->points[winner]); i++)
    if (!(t->points[i] <= t->points[winner])) winner = i;
  return winner;
}

static void maxima(void **state) {
  (void)state;
  for (int number = 0; number < 8 * LINE_TRIALS; number++) {
    trial t = start_line("max", number);
    kd_interval largest, winners[LONGEST], shares[LONGEST];
    along(&t, KD_NODE_MAX, &largest);
    along(&t, KD_NODE_WINNERS, winners);
    along(&t, KD_NODE_MAX_SHARE, shares);
    const int winner = winner_of(&t);
    check_plain(&t, &largest, t.points[winner]);
    check_narrow(&t, &largest, 0);
    t.name = "winners";
    check_plain(&t, &winners[winner], 1);
    for (int i = 0; i < t.count && t.tier <= INTEGERS && !t.ranges; i++)
      check_plain(&t, &winners[i], i == winner);
    t.name = "max_share";
    int ties = 0;
    for (int i = 0; i < t.count; i++) ties += t.points[i] == t.points[winner];
    for (int i = 0; i < t.count; i++) {
      check_plain(&t, &shares[i], i == winner);
      if (ties) check_plain(&t, &shares[i], t.points[i] == t.points[winner] ? 1.0 / ties : 0);
      if (ties == 1) check_narrow(&t, &shares[i], 0);
    }
  }
}

static double plain_power(const trial *t, double logit, double top) {
  return plain_exp(t->working, plain(t, logit - top));
}

/* The sum of the exponentials, rescaled whenever the maximum rises. */
static double online_total(const trial *t) {
  double top = -INFINITY, total = 0;
  for (int i = 0; i < t->count; i++) {
    const double next = fmax(top, t->points[i]);
    if (t->points[i] == -INFINITY) continue;
    total =
        plain(t, plain(t, total * plain_power(t, top, next)) + plain_power(t, t->points[i], next));
    top = next;
  }
  return total;
}

static void softmax_and_logsumexp(void **state) {
  (void)state;
  for (int number = 0; number < 4 * LINE_TRIALS; number++) {
    trial t = start_line("softmax", number);
    kd_interval weights[LONGEST], logsumexp;
    along(&t, KD_NODE_SOFTMAX, weights);
    along(&t, KD_NODE_LOGSUMEXP, &logsumexp);
    const double top = t.points[winner_of(&t)];
    EXACT(exact_total, 0);
    mpfr_t powers[LONGEST];
    double total = 0;
    for (int i = 0; i < t.count; i++) {
      mpfr_init2(powers[i], EXACT_BITS);
      mpfr_set_d(powers[i], t.points[i], MPFR_RNDN);
      IN_PLACE(sub_d, powers[i], top);
      mpfr_exp(powers[i], powers[i], MPFR_RNDN);
      IN_PLACE(add, exact_total, powers[i]);
      total = plain(&t, total + plain_power(&t, t.points[i], top));
    }
    const double online = online_total(&t);
    for (int i = 0; i < t.count; i++) {
      const double power = plain_power(&t, t.points[i], top);
      IN_PLACE(div, powers[i], exact_total);
      check_exact(&t, &weights[i], powers[i]);
      check_plain(&t, &weights[i], plain(&t, power / total));
      check_plain(&t, &weights[i], plain(&t, power * plain(&t, 1 / online)));
      check_narrow(&t, &weights[i], (80 + 5 * t.count) * mpfr_get_d(powers[i], MPFR_RNDN));
      mpfr_clear(powers[i]);
    }
    t.name = "logsumexp";
    mpfr_log(exact_total, exact_total, MPFR_RNDN);
    IN_PLACE(add_d, exact_total, top);
    check_exact(&t, &logsumexp, exact_total);
    if (isinf(top)) check_plain(&t, &logsumexp, top);
    check_plain(&t, &logsumexp, plain(&t, top + plain_log(t.working, total)));
    check_plain(&t, &logsumexp, plain(&t, top + plain_log(t.working, online)));
    check_narrow(&t, &logsumexp, 80 + 5 * t.count);
  }
}

/* Unless its operands are given, a 16-bit kernel may round them first. */
static void check_dot(const trial *t, const kd_interval *y, const double *a, const double *b,
                      int depth, kd_dtype narrow) {
  EXACT(exact, 0);
  double total = 0, fused = 0, rounded = 0, mass = 0;
  for (int i = 0; i < depth; i++) {
    EXACT(product, a[i]);
    IN_PLACE(mul_d, product, b[i]);
    IN_PLACE(add, exact, product);
    total = plain(t, total + plain(t, a[i] * b[i]));
    fused = t->working == KD_F64 ? fma(a[i], b[i], fused)
                                 : fmaf((float)a[i], (float)b[i], (float)fused);
    rounded = plain(
        t, rounded + plain(t, (double)kd_round(narrow, a[i]) * (double)kd_round(narrow, b[i])));
    mass += fabs(a[i] * b[i]);
  }
  check_exact(t, y, exact);
  check_plain(t, y, total);
  check_plain(t, y, fused);
  check_plain(t, y, rounded);
  const double for_operands = narrow == t->dtype ? 0 : ldexp(4.1, 24 - kd_dtypes[narrow].digits);
  check_narrow(t, y, (2 * depth + for_operands) * mass);
}

/* The inputs are two rows, and then two columns. */
static void products(void **state) {
  (void)state;
  for (int number = 0; number < 8 * LINE_TRIALS; number++) {
    trial t = start("matmul", number);
    const kd_dtype narrow = t.dtype;
    const bool given = below(&t, 2);
    const int depth = 1 + (int)below(&t, below(&t, 2) ? 3 : LONGEST);
    if (!given) t.dtype = t.working;
    t.ranges &= !given;
    draw_inputs(&t, 4 * depth);
    kd_interval result[4];
    kd_multiply_matrices(&t.rules, (kd_factor){t.inputs, 2, depth, 1, given},
                         (kd_factor){t.inputs + 2 * depth, 2, depth, 1, given}, depth, result);
    for (int i = 0; i < 4; i++) {
      check_dot(&t, &result[i], t.points + i / 2 * depth, t.points + (2 + i % 2) * depth, depth,
                narrow);
      if (t.tier == INTEGERS && !t.ranges && given) assert_true(result[i].low == result[i].high);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(functions_of_one_element),
      cmocka_unit_test(arithmetic),
      cmocka_unit_test(dividing_by_a_product_that_is_zero),
      cmocka_unit_test(comparisons_and_choices),
      cmocka_unit_test(storing_and_saving),
      cmocka_unit_test(sums_and_means),
      cmocka_unit_test(variances),
      cmocka_unit_test(maxima),
      cmocka_unit_test(softmax_and_logsumexp),
      cmocka_unit_test(products),
  };
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  mpfr_free_cache();
  return failed;
}
