#include "ref/formula/interval.h"

#include <float.h>

#include "ref/sum.h"

/* In units of u, of which an ulp is at most 2. */
enum { CONSTANT_ERROR = 6, DIVISION_ERROR = 6, FUNCTION_ERROR = 8, ERF_ERROR = 12 };

kd_arithmetic kd_arithmetic_for(kd_dtype dtype, const kd_rules *rules) {
  const kd_dtype working = kd_accumulator(dtype, rules);
  const kd_dtype_info *type = &kd_dtypes[working];
  const bool flushes = rules->of[KD_SUBNORMALS];
  const double least = working == KD_F16 && !flushes ? type->least_subnormal : type->least_normal;
  /* The bounds are doubles, and their own rounding counts too. */
  return (kd_arithmetic){.u = ldexp(1, -type->digits) + DBL_EPSILON,
                         .tiny = 4 * least,
                         .top = (double)type->highest / 4,
                         .whole_limit = ldexp(1, type->digits),
                         .flushed = dtype == KD_F16 && !flushes ? 0 : kd_dtypes[dtype].least_normal,
                         .lowest = (double)kd_dtypes[dtype].lowest,
                         .math_error = (kd_f32_view){.bits = rules->of[KD_MATH_ERROR]}.value,
                         .storage = kd_dtypes[dtype].bytes == 2 ? dtype : 0,
                         .tf32 = kd_uses_tf32(dtype, rules),
                         .rules = *rules};
}

kd_arithmetic kd_exact_arithmetic(const kd_rules *rules) {
  kd_arithmetic exact = {.top = DBL_MAX, .whole_limit = 0x1p53, .rules = *rules};
  exact.rules.of[KD_VARIANCE] = 0;
  return exact;
}

/* Widens by an error, and keeps the mass and the peak above the magnitude. */
static inline kd_interval widened(kd_interval a, double error) {
  if (!(error < INFINITY)) return KD_ANY_INTERVAL;
  a.low -= error;
  a.high += error;
  a.whole = false;
  const double size = kd_magnitude(&a);
  if (!isfinite(size)) return a;
  a.mass = kd_greater(a.mass, size);
  a.peak = kd_greater(a.peak, size);
  return a;
}

kd_interval kd_constant_interval(const kd_arithmetic *rules, double value) {
  const kd_interval exact = kd_given(rules, value);
  if (exact.whole || !isfinite(value)) return exact;
  return kd_result(rules, value, value, CONSTANT_ERROR * rules->u, 0);
}

kd_interval kd_inexact(const kd_arithmetic *rules, kd_interval a) {
  return a.whole && a.terms > 1 ? widened(a, kd_roundings(rules->u, a.terms - 1) * a.mass) : a;
}

kd_interval kd_either(kd_interval a, kd_interval b) {
  return (kd_interval){a.low == b.low && signbit(a.low) ? a.low : kd_lesser(a.low, b.low),
                       kd_greater(a.high, b.high),
                       kd_greater(a.mass, b.mass),
                       kd_greater(a.peak, b.peak),
                       a.terms > b.terms ? a.terms : b.terms,
                       a.nan || b.nan,
                       a.whole && b.whole && a.low == b.low};
}

static bool is_zero(const kd_interval *a) { return a->whole && a->mass == 0 && !a->nan; }
static bool is_one(const kd_interval *a) {
  return a->whole && a->low == 1 && a->mass == 1 && !a->nan;
}

#define RULE(name)                                                                                 \
  static kd_interval name(__attribute__((unused)) const kd_element_step *step,                     \
                          const kd_interval *a, __attribute__((unused)) const kd_interval *b,      \
                          __attribute__((unused)) const kd_interval *c)

RULE(negate) {
  kd_interval result = *a;
  result.low = -a->high;
  result.high = -a->low;
  return result;
}

/* Each side's roundings may have come with the other side in the accumulator. A NaN beside -inf
 * may be one that a mask hides. */
RULE(add) {
  const kd_arithmetic *rules = step->rules;
  const float left = step->shared[0] && a->terms > 0 ? 1 : a->terms;
  const float right = step->shared[1] && b->terms > 0 ? 1 : b->terms;
  if (is_zero(a) || is_zero(b)) return is_zero(a) ? *b : *a;
  kd_interval sum = {a->low + b->low, a->high + b->high, a->mass + b->mass,   a->peak + b->peak,
                     left + right,    a->nan || b->nan,  a->whole && b->whole};
  if (sum.whole && sum.mass < rules->whole_limit) return sum;
  if (kd_only_nan(a) || kd_only_nan(b) || (isnan(sum.low) && isnan(sum.high)))
    return a->low == -INFINITY || b->low == -INFINITY
               ? (kd_interval){-INFINITY, -INFINITY, .terms = 1, .nan = true}
               : KD_NAN_INTERVAL;
  if (sum.peak > rules->top) return KD_ANY_INTERVAL;
  sum.nan |= isnan(a->low + b->high) || isnan(a->high + b->low);
  if (isnan(sum.low)) sum.low = sum.high;
  if (isnan(sum.high)) sum.high = sum.low;
  const double for_a = right + (a->whole ? kd_greater(a->terms - 1, 0) : 0);
  const double for_b = left + (b->whole ? kd_greater(b->terms - 1, 0) : 0);
  return widened(sum, kd_roundings(rules->u, for_a) * a->mass +
                          kd_roundings(rules->u, for_b) * b->mass + rules->tiny);
}

RULE(subtract) {
  const kd_interval opposite = negate(step, b, b, c);
  return add(step, a, &opposite, c);
}

/* A kernel may skip a term that is zero, whatever its other factor. */
static double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

kd_interval kd_product(const kd_arithmetic *rules, kd_interval a, kd_interval b) {
  if (kd_only_nan(&a) || kd_only_nan(&b))
    return kd_holds_zero(&a) || kd_holds_zero(&b) ? (kd_interval){.nan = true} : KD_NAN_INTERVAL;
  const double peak = kd_greater(1, a.peak) * kd_greater(1, b.peak);
  if (peak > rules->top) return KD_ANY_INTERVAL;
  const bool nan = a.nan || b.nan || (!kd_is_bounded(&a) && kd_holds_zero(&b)) ||
                   (!kd_is_bounded(&b) && kd_holds_zero(&a));
  const float terms = a.terms > 0 && b.terms > 0;
  if (is_zero(&a) || is_zero(&b)) {
    const double zero = signbit(a.low) || signbit(b.low) ? -0.0 : 0;
    return (kd_interval){zero, .peak = peak, .nan = nan, .whole = !nan};
  }
  if (a.whole && b.whole && a.mass * b.mass < rules->whole_limit)
    return (kd_interval){a.low * b.low, a.low * b.low, a.mass * b.mass, peak, terms, nan, true};
  a = kd_inexact(rules, a);
  b = kd_inexact(rules, b);
  const double corners[] = {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low),
                            times(a.high, b.high)};
  /* Either factor may move into the other's sum, but two sums are not multiplied out. */
  const double size_a = kd_lesser(kd_magnitude(&a), a.mass);
  const double size_b = kd_lesser(kd_magnitude(&b), b.mass);
  const double mass = a.mass * size_b + size_a * (b.mass - size_b);
  return widened(
      (kd_interval){
          kd_lesser(kd_lesser(corners[0], corners[1]), kd_lesser(corners[2], corners[3])),
          kd_greater(kd_greater(corners[0], corners[1]), kd_greater(corners[2], corners[3])), mass,
          peak, terms, nan, false},
      rules->u * mass + rules->tiny * peak);
}

/* A sum that is only scaled may still be joined with another. Any other factor may split it in
 * two, as (x - mean) * scale becomes x * scale and a shift that takes in the bias. */
RULE(multiply) {
  if (is_one(a) || is_one(b)) return is_one(a) ? *b : *a;
  kd_interval result = kd_product(step->rules, *a, *b);
  if (step->squares && result.low <= 0) result.low = 0;
  /* An infinite factor may move into a sum, as a norm's weight does, and meet both signs there. */
  result.nan |= (!kd_is_bounded(a) && !step->number[1] && b->low < b->high) ||
                (!kd_is_bounded(b) && !step->number[0] && a->low < a->high);
  if (step->number[0] != step->number[1])
    result.terms *= step->number[0] ? b->terms : a->terms;
  else if (a->terms > 1 || b->terms > 1)
    result.terms *= 2;
  return result;
}

/* A range of values that are passed on as they are. */
static kd_interval picked(double low, double high, bool whole, bool nan) {
  const double size = kd_greater(isfinite(low) ? fabs(low) : 0, isfinite(high) ? fabs(high) : 0);
  return (kd_interval){low, high, size, size, low != 0 || high != 0, nan, whole && low == high};
}

RULE(absolute) {
  if (kd_only_nan(a)) return *a;
  return picked(kd_greater(kd_greater(a->low, -a->high), 0), kd_magnitude(a), a->whole, a->nan);
}

/* Both only rise, and are exact. */
static kd_interval to_integer(const kd_element_step *step, kd_primitive function, kd_interval a) {
  if (kd_only_nan(&a)) return a;
  const double low = kd_reckon(function, a.low, 0, 0), high = kd_reckon(function, a.high, 0, 0);
  return picked(low, high, fabs(low) < step->rules->whole_limit, a.nan);
}
RULE(round_down) { return to_integer(step, KD_NODE_FLOOR, *a); }
RULE(round_to_even) { return to_integer(step, KD_NODE_ROUND, *a); }

RULE(within) { return !a->nan && a->low >= b->high && a->high <= c->low ? *a : KD_ANY_INTERVAL; }

RULE(maximum) {
  const uint32_t rule = step->rules->rules.of[KD_NAN];
  const bool spreads = rule & ~KD_IGNORE, drops = rule & ~KD_PROPAGATE;
  kd_interval result = KD_NAN_INTERVAL;
  if (!kd_only_nan(a) && !kd_only_nan(b))
    result = picked(kd_greater(a->low, b->low), kd_greater(a->high, b->high), a->whole && b->whole,
                    false);
  /* Subnormals may be compared as zeros, and then passed on as they are. */
  const double least = kd_lesser(a->low, b->low);
  if (least > -step->rules->flushed && least < 0 && result.low <= 0)
    result = picked(least, result.high, false, false);
  if (drops && a->nan) result = kd_either(result, *b);
  if (drops && b->nan) result = kd_either(result, *a);
  result.nan = spreads ? a->nan || b->nan : a->nan && b->nan;
  return result;
}

/* A function that only rises or only falls. Its argument may have been scaled, with two roundings.
 */
static kd_interval monotone(const kd_element_step *step, kd_primitive function, kd_interval a,
                            int relative, int absolute) {
  const kd_arithmetic *rules = step->rules;
  if (kd_only_nan(&a)) return a;
  const bool scaled = function >= KD_NODE_EXP && function != KD_NODE_LOG;
  a = kd_inexact(rules, a);
  const double shift = scaled ? 2 * rules->u * a.mass : 0;
  const double first = kd_reckon(function, a.low - shift, 0, 0);
  const double last =
      a.low == a.high && shift == 0 ? first : kd_reckon(function, a.high + shift, 0, 0);
  /* A double overflows where a wider type need not. */
  const bool overflows =
      function == KD_NODE_EXP ? a.low < INFINITY : function == KD_NODE_RECIPROCAL && a.high > 0;
  const double least = overflows ? DBL_MAX : INFINITY;
  kd_interval result = kd_result(rules, kd_lesser(kd_lesser(first, last), least),
                                 kd_greater(first, last), relative * rules->u + rules->math_error,
                                 absolute ? absolute * rules->u + rules->math_error : 0);
  result.nan = a.nan;
  return result;
}

/* A function of numbers from 0 up. */
static kd_interval from_zero(const kd_element_step *step, kd_primitive function, kd_interval a,
                             int absolute) {
  if (a.high < 0) return KD_NAN_INTERVAL;
  a = kd_inexact(step->rules, a);
  a.nan |= a.low < 0;
  a.low = kd_greater(a.low, 0);
  a.high = fabs(a.high);
  return monotone(step, function, a, FUNCTION_ERROR, absolute);
}

/* A low end of -0 stands for a zero that may have either sign. */
RULE(reciprocal) {
  const kd_interval divisor = kd_inexact(step->rules, *a);
  if (!kd_holds_zero(&divisor))
    return monotone(step, KD_NODE_RECIPROCAL, divisor, DIVISION_ERROR, 0);
  return signbit(divisor.low) ? KD_ANY_INTERVAL : from_zero(step, KD_NODE_RECIPROCAL, divisor, 0);
}
RULE(square_root) { return from_zero(step, KD_NODE_SQRT, *a, 0); }
RULE(inverse_root) { return from_zero(step, KD_NODE_RSQRT, *a, 0); }
RULE(logarithm) { return from_zero(step, KD_NODE_LOG, *a, FUNCTION_ERROR); }
RULE(exponential) {
  kd_interval result = monotone(step, KD_NODE_EXP, *a, FUNCTION_ERROR, 0);
  result.low = kd_greater(result.low, 0);
  return result;
}
RULE(hyperbolic_tangent) {
  return monotone(step, KD_NODE_TANH, *a, FUNCTION_ERROR, FUNCTION_ERROR);
}
RULE(error_function) { return monotone(step, KD_NODE_ERF, *a, FUNCTION_ERROR, ERF_ERROR); }
/* It may be made from tanh. */
RULE(sigmoid) {
  return monotone(step, KD_NODE_SIGMOID, *a, FUNCTION_ERROR + DIVISION_ERROR, FUNCTION_ERROR / 2);
}
/* Past 20, PyTorch takes it to be its input. */
RULE(softplus) {
  kd_interval result = monotone(step, KD_NODE_SOFTPLUS, *a, 2 * FUNCTION_ERROR, FUNCTION_ERROR);
  if (a->high > 20 && step->rules->u > 0)
    result.low = kd_lesser(result.low, kd_greater(a->low, 20));
  return result;
}

static kd_interval wave(const kd_element_step *step, double (*function)(double), kd_interval a) {
  const kd_arithmetic *rules = step->rules;
  if (a.low >= a.high && !kd_is_bounded(&a)) return KD_NAN_INTERVAL;
  a = kd_inexact(rules, a);
  const double reach = a.high / 2 - a.low / 2 + 2 * rules->u * a.mass;
  const double middle = isfinite(reach) ? function(a.low / 2 + a.high / 2) : 0;
  kd_interval result =
      kd_result(rules, kd_greater(middle - reach, -1), kd_lesser(middle + reach, 1), 0,
                FUNCTION_ERROR * rules->u + rules->math_error);
  result.nan = !kd_is_finite(&a);
  return result;
}
RULE(sine) { return wave(step, sin, *a); }
RULE(cosine) { return wave(step, cos, *a); }

/* Takes in what rounding to a type gives. */
static kd_interval or_rounded(kd_interval a, kd_dtype dtype, bool may_overflow) {
  if (!dtype || kd_only_nan(&a)) return a;
  const double low = kd_decode_double(dtype, kd_encode_double(dtype, a.low));
  const double high = kd_decode_double(dtype, kd_encode_double(dtype, a.high));
  if (low == a.low && high == a.high) return a;
  if (may_overflow || isfinite(low)) a.low = kd_lesser(a.low, low);
  if (may_overflow || isfinite(high)) a.high = kd_greater(a.high, high);
  return widened(a, 0);
}
RULE(stored) {
  return or_rounded(*a, step->saved ? step->saved : step->rules->storage, step->saved);
}
RULE(saved) {
  kd_interval result = or_rounded(*a, step->saved, true);
  if (step->saved && result.whole != a->whole)
    result = kd_either(result, kd_inexact(step->rules, *a));
  return result;
}

static kd_interval truth(bool may_hold, bool may_fail) {
  return picked(!may_fail, may_hold, true, false);
}
/* A backward pass may test the opposite, and so take the other branch at a NaN. */
static bool is_open(const kd_element_step *step, const kd_interval *a, const kd_interval *b) {
  return step->rules->is_gradient && step->rules->u > 0 && (a->nan || b->nan);
}
RULE(less) {
  return truth(a->low < b->high || is_open(step, a, b), a->nan || b->nan || a->high >= b->low);
}
RULE(less_equal) {
  return truth((!kd_only_nan(a) && !kd_only_nan(b) && a->low <= b->high) || is_open(step, a, b),
               a->nan || b->nan || a->high > b->low);
}
RULE(equal) {
  return truth(!kd_only_nan(a) && !kd_only_nan(b) && a->low <= b->high && b->low <= a->high,
               a->nan || b->nan || a->low != b->high || a->high != b->low);
}
RULE(step_up) {
  const bool unknown = a->nan || b->nan;
  const bool tied = a->low == b->high && a->high == b->low && step->value == 0 && !unknown;
  return truth(!tied && (unknown || a->high >= b->low), unknown || a->low <= b->high);
}
RULE(either) { return kd_either(*a, *b); }

/* A mask may be a product or a sum, so a NaN that it hides may spread. */
RULE(where) {
  const bool may_hold = a->nan || a->low != 0 || a->high != 0;
  if (may_hold && kd_holds_zero(a)) return kd_either(*b, *c);
  const kd_interval *hidden = may_hold ? c : b;
  kd_interval result = may_hold ? *b : *c;
  result.nan |= !step->rules->masks_hold && (hidden->nan || hidden->high == INFINITY);
  return result;
}

kd_element_rule *const kd_element_rules[KD_PRIMITIVES] = {
    [KD_NODE_NEGATE] = negate,
    [KD_NODE_ABS] = absolute,
    [KD_NODE_RECIPROCAL] = reciprocal,
    [KD_NODE_SQRT] = square_root,
    [KD_NODE_RSQRT] = inverse_root,
    [KD_NODE_EXP] = exponential,
    [KD_NODE_LOG] = logarithm,
    [KD_NODE_TANH] = hyperbolic_tangent,
    [KD_NODE_ERF] = error_function,
    [KD_NODE_SIGMOID] = sigmoid,
    [KD_NODE_SOFTPLUS] = softplus,
    [KD_NODE_SIN] = sine,
    [KD_NODE_COS] = cosine,
    [KD_NODE_FLOOR] = round_down,
    [KD_NODE_ROUND] = round_to_even,
    [KD_NODE_STORED] = stored,
    [KD_NODE_SAVED] = saved,
    [KD_NODE_ADD] = add,
    [KD_NODE_SUBTRACT] = subtract,
    [KD_NODE_MULTIPLY] = multiply,
    [KD_NODE_MAXIMUM] = maximum,
    [KD_NODE_LESS] = less,
    [KD_NODE_LESS_EQUAL] = less_equal,
    [KD_NODE_EQUAL] = equal,
    [KD_NODE_STEP] = step_up,
    [KD_NODE_EITHER] = either,
    [KD_NODE_WITHIN] = within,
    [KD_NODE_WHERE] = where,
};
