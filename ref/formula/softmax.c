/* Softmax and log-sum-exp. Each logit is widened by what scaling it and taking off the maximum may
 * cost; the rest is the error of the exponentials, and of adding them in any order or online. */
#include <float.h>

#include "ref/formula/lines.h"

/* In units of u: on a logit, for each unit of its mass; on one exponential and its division; and
 * for each term of the sum, which may also rescale all before it. */
enum { LOGIT_ERROR = 3, TERM_ERROR = 16, SUM_ERROR = 5 };

typedef struct {
  double low, high;
} logit;

static inline logit logit_at(const kd_arithmetic *rules, kd_line in, int64_t place) {
  const kd_interval *x = kd_along_line(in, place);
  kd_interval inexact;
  if (x->terms > 1 && x->whole) inexact = kd_inexact(rules, *x), x = &inexact;
  const double error = LOGIT_ERROR * rules->u * x->mass;
  /* Times log2(e), it may overflow. */
  return (logit){x->low < -rules->top ? -INFINITY : x->low - error,
                 x->high > rules->top ? INFINITY : x->high + error};
}

/* The logits' lower ends, or their upper ones. */
typedef struct {
  double top;   /* of the leader */
  double level; /* the largest of the others */
  double rest;  /* the sum of their exponentials, with that taken off */
} side;

typedef struct {
  int64_t leader; /* the logit that may be largest */
  side low, high;
  double terms;       /* that are above -inf */
  double significant; /* of those, the ones that can change the sum, with small ones in part */
  bool nan, only_nan, infinite;
} row;

/* The C library is slow to give the 0 of an underflow. */
static inline double power_of(double value, double level) {
  enum { UNDERFLOW = -746 };
  if (value == -INFINITY || value - level < UNDERFLOW) return 0;
  return value - level == 0 ? 1 : exp(value - level);
}

/* The power of a logit's lower end, given that of its upper one. Where the ends are close, a series
 * is as exact as `exp` but for a rounding or two of a double, which only f64 would notice. */
static inline double lower_power(const kd_arithmetic *rules, const row *r, logit x, double upper) {
  const double apart = (x.low - r->low.level) - (x.high - r->high.level);
  if (!(fabs(apart) < 0x1p-13 && rules->u > 0x1p-30 && upper > DBL_MIN))
    return power_of(x.low, r->low.level);
  return upper + upper * apart * (1 + apart * (0.5 + apart * (1.0 / 6)));
}

/* The logarithm of the sum of the exponentials, less `level`. */
static double log_total(const side *own, double level) {
  const double largest = kd_greater(own->top, own->level);
  if (largest == -INFINITY) return largest;
  return largest - level +
         log(power_of(own->top, largest) + own->rest * power_of(own->level, largest));
}

/* The weight of a logit at `level` among these. It is exp(-log_total). */
static double weight_at(const side *own, double level) {
  const double largest = kd_greater(own->top, own->level);
  if (largest == -INFINITY) return INFINITY;
  return power_of(level, largest) /
         (power_of(own->top, largest) + own->rest * power_of(own->level, largest));
}

/* With `powers`, it leaves there each exponential that went into `rest`. */
static row survey(const kd_arithmetic *rules, kd_line in, const kd_line *powers) {
  row r = {.low.level = -INFINITY, .high = {-INFINITY, -INFINITY, 0}};
  for (int64_t i = 0; i < in.count; i++) {
    const logit x = logit_at(rules, in, i);
    r.nan |= kd_along_line(in, i)->nan;
    r.only_nan |= kd_only_nan(kd_along_line(in, i));
    r.terms += x.high > -INFINITY;
    const bool leads = i == 0 || x.high > r.high.top;
    if (i > 0) r.low.level = kd_greater(r.low.level, leads ? r.low.top : x.low);
    if (i > 0) r.high.level = kd_greater(r.high.level, leads ? r.high.top : x.high);
    if (leads) r.leader = i, r.low.top = x.low, r.high.top = x.high;
  }
  if (r.only_nan || (r.infinite = r.high.top == INFINITY)) return r;
  const double scale = power_of(r.high.level, kd_greater(r.low.top, r.low.level)) / rules->u;
  for (int64_t i = 0; i < in.count; i++) {
    if (i == r.leader) continue;
    const logit x = logit_at(rules, in, i);
    const double high = power_of(x.high, r.high.level), low = lower_power(rules, &r, x, high);
    r.low.rest += low;
    r.high.rest += high;
    r.significant += x.high == -INFINITY ? 0 : high * scale < 1 ? high * scale : 1;
    if (powers) kd_along_line(*powers, i)->low = low, kd_along_line(*powers, i)->high = high;
  }
  return r;
}

static double error_of(const kd_arithmetic *rules, double terms) {
  return kd_roundings(rules->u, TERM_ERROR + SUM_ERROR * terms) + 2 * rules->math_error;
}

static bool may_be_empty(const row *r) { return kd_greater(r->low.top, r->low.level) == -INFINITY; }

static void fill(kd_line out, kd_interval value) {
  for (int64_t i = 0; i < out.count; i++) *kd_along_line(out, i) = value;
}

/* Gives whether the row is one whose weights do not follow from its sums. */
static bool fill_odd_row(const kd_arithmetic *rules, const row *r, kd_line out) {
  const uint32_t empty = rules->rules.of[KD_EMPTY_ROW];
  kd_interval weight = kd_result(rules, 0, 1, error_of(rules, 0), 0);
  weight.nan = true;
  if (r->only_nan || (!r->terms && !(empty & ~KD_EMPTY_NAN)))
    weight = KD_NAN_INTERVAL;
  else if (!r->terms)
    weight = (kd_interval){.nan = r->nan || empty & ~KD_EMPTY_ZEROS};
  else if (!r->infinite && !may_be_empty(r))
    return false;
  fill(out, weight);
  return true;
}

/* The leader's weight is worked out apart, since its own error cancels. */
static kd_interval leading_weight(const kd_arithmetic *rules, const row *r) {
  const double low =
      r->low.top == -INFINITY ? 0 : 1 / (1 + r->high.rest * power_of(r->high.level, r->low.top));
  const double high = 1 / (1 + r->low.rest * power_of(r->low.level, r->high.top));
  /* As exp(x - log-sum-exp), it has the rounding of that too. */
  const double factor = kd_lesser(power_of(2 * rules->u * fabs(r->high.top), 0), 1 / low);
  return kd_result(rules, low / factor, kd_lesser(high * factor, 1),
                   error_of(rules, r->significant), 0);
}

void kd_softmax_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const row r = survey(rules, in, &out);
  if (fill_odd_row(rules, &r, out)) {
    /* A kernel need not look at what is masked, so a NaN beside it need not reach it. */
    for (int64_t i = 0; r.only_nan && rules->u > 0 && i < in.count; i++)
      if (kd_along_line(in, i)->low == -INFINITY)
        *kd_along_line(out, i) = (kd_interval){.nan = true};
    return;
  }
  const double for_low = r.low.rest > 0 ? weight_at(&r.high, r.low.level) : 0;
  const double for_high = r.high.rest > 0 ? weight_at(&r.low, r.high.level) : 0;
  /* A weight too small to be among the significant ones may be rescaled by any of the others. */
  const double large_error = error_of(rules, r.significant), small_error = error_of(rules, r.terms);
  for (int64_t i = 0; i < in.count; i++) {
    kd_interval *power = kd_along_line(out, i), weight;
    if (i == r.leader) {
      weight = leading_weight(rules, &r);
    } else {
      const bool masked = kd_along_line(in, i)->high == -INFINITY;
      const double low = power->low * for_low;
      const double high = masked              ? 0
                          : for_high < 0x1p40 ? power->high * for_high
                                              : weight_at(&r.low, logit_at(rules, in, i).high);
      weight =
          kd_result(rules, low, kd_lesser(high, 1), low > rules->u ? large_error : small_error, 0);
    }
    weight.low = kd_greater(weight.low, 0);
    weight.terms = weight.high > 2 * rules->tiny;
    weight.nan = r.nan;
    kd_put(power, weight);
  }
}

/* What rounding an exponential to 16 bits may move its weight by. The largest is 1, with the weight
 * `top`, and it and 0 are exact. */
static double storing_error(const kd_arithmetic *rules, const kd_interval *weight, double top) {
  const kd_dtype_info *type = &kd_dtypes[rules->storage];
  const double underflow = kd_greater((double)type->least_subnormal / 2, rules->flushed);
  const double half_ulp = kd_greater(weight->high / (1 << type->digits), top * underflow);
  return kd_lesser(half_ulp, kd_lesser(weight->high, top - weight->low));
}

void kd_allow_stored_exponentials(const kd_arithmetic *rules, kd_line weights) {
  double top = 0, of_sum = 0;
  for (int64_t i = 0; i < weights.count; i++)
    top = kd_greater(top, kd_along_line(weights, i)->high);
  for (int64_t i = 0; i < weights.count; i++)
    of_sum += kd_greater(storing_error(rules, kd_along_line(weights, i), top), 0);
  for (int64_t i = 0; i < weights.count; i++) {
    kd_interval *weight = kd_along_line(weights, i);
    if (!(weight->high > 0)) continue;
    const double error = storing_error(rules, weight, top);
    const double high = (weight->high + error) / kd_greater(1 - of_sum, 0);
    weight->low = kd_greater(weight->low - error, 0) / (1 + of_sum);
    weight->high = weight->mass = weight->peak = kd_greater(weight->high, kd_lesser(high, 1));
  }
}

void kd_logsumexp_line(const kd_arithmetic *rules, kd_line in, kd_line out) {
  const row r = survey(rules, in, NULL);
  kd_interval result = KD_NAN_INTERVAL;
  if (!r.only_nan && r.infinite) {
    result = kd_result(rules, kd_greater(r.low.top, r.low.level), INFINITY, 0, 0);
  } else if (!r.only_nan) {
    const double error = error_of(rules, r.significant) + 8 * rules->u * log(r.terms + 1);
    result = kd_result(rules, log_total(&r.low, 0), log_total(&r.high, 0), rules->u,
                       error < 1 ? -log1p(-error) : INFINITY);
  }
  /* Attention that gives zeros for a row with no key may say so here too. */
  if (!r.only_nan && may_be_empty(&r) && rules->has_softmax && rules->u > 0 &&
      rules->rules.of[KD_EMPTY_ROW] & ~KD_EMPTY_NAN)
    result.high = kd_greater(result.high, 0);
  result.nan = r.nan || r.infinite || may_be_empty(&r);
  *out.first = result;
}
