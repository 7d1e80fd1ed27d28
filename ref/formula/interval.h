/* What an honest kernel may hold for one element, and how each primitive widens that.
 * docs/bounds.md gives the reasons. */
#ifndef KD_REF_FORMULA_INTERVAL_H
#define KD_REF_FORMULA_INTERVAL_H

#include <math.h>

#include "case/profile.h"

typedef struct {
  double low, high; /* either may be infinite; low is above high if only NaN is left */
  double mass;      /* the total of the magnitudes that were added to give it */
  double peak;      /* the most that a part of it can reach, however it is multiplied out */
  float terms;      /* of the sum that it is so far; 0 if it is too small to matter in one */
  bool nan;         /* it may be NaN */
  bool whole;       /* an integer that every order of adding gives exactly */
} kd_interval;

/* The arithmetic that a call's kernel may work in. */
typedef struct {
  double u;           /* the relative error of one rounding; 0 to work as exactly as doubles do */
  double tiny;        /* what an underflow may lose */
  double top;         /* above which a part may overflow */
  double whole_limit; /* below which integers are exact */
  double flushed;     /* below which an input or an output may be taken as zero */
  double lowest;      /* of the call's type */
  double math_error;  /* that a concession adds to each function */
  kd_dtype storage;   /* a 16-bit type that values may be rounded to on the way; or 0 */
  bool tf32;
  bool has_softmax, has_padding, is_gradient;
  bool masks_hold; /* what a mask hides must stay hidden, even if it is not finite */
  kd_rules rules;
} kd_arithmetic;

kd_arithmetic kd_arithmetic_for(kd_dtype dtype, const kd_rules *rules);
kd_arithmetic kd_exact_arithmetic(const kd_rules *rules);

#define KD_NAN_INTERVAL ((kd_interval){INFINITY, -INFINITY, .terms = 1, .nan = true})
#define KD_ANY_INTERVAL ((kd_interval){-INFINITY, INFINITY, .terms = 1, .nan = true})

/* Member by member. An assignment reads the last three as one word, and has to wait for that if
 * they were only just written. */
static inline void kd_put(kd_interval *to, kd_interval from) {
  to->low = from.low, to->high = from.high, to->mass = from.mass, to->peak = from.peak;
  to->terms = from.terms, to->nan = from.nan, to->whole = from.whole;
}

/* For numbers that are not NaN, and quicker than fmin and fmax. */
static inline double kd_lesser(double a, double b) { return a < b ? a : b; }
static inline double kd_greater(double a, double b) { return a > b ? a : b; }

static inline bool kd_only_nan(const kd_interval *a) { return a->low > a->high; }
static inline double kd_magnitude(const kd_interval *a) { return kd_greater(-a->low, a->high); }
static inline bool kd_is_bounded(const kd_interval *a) { return isfinite(kd_magnitude(a)); }
static inline bool kd_is_finite(const kd_interval *a) { return !a->nan && kd_is_bounded(a); }
static inline bool kd_holds_zero(const kd_interval *a) { return a->low <= 0 && a->high >= 0; }
/* It is about as wide as what it was made of, and that is not negligible. */
static inline bool kd_says_nothing(double radius, double mass) {
  return (radius > 0x1p-10) & !(radius < mass / 4);
}
/* Whether a value outside a range is what the nearer end rounds to. */
static inline bool kd_is_rounded_end(kd_dtype dtype, double value, double low, double high) {
  return value == kd_decode_double(dtype, kd_encode_double(dtype, value < low ? low : high));
}
/* The relative error of that many roundings. */
static inline double kd_roundings(double u, double count) {
  const double first_order = u * count;
  return first_order < 0.25 ? first_order * (1 + first_order) : expm1(first_order);
}

/* An input's value, which is exact. */
static inline kd_interval kd_given(const kd_arithmetic *rules, double value) {
  const double size = fabs(value);
  if (!isfinite(value))
    return isnan(value) ? KD_NAN_INTERVAL : (kd_interval){value, value, .terms = 1};
  if ((size < rules->flushed) & (size > 0))
    return (kd_interval){kd_lesser(value, 0), kd_greater(value, 0), size, size, .terms = 1};
  return (kd_interval){value,
                       value,
                       size,
                       size,
                       size > 0,
                       false,
                       (size < rules->whole_limit) &
                           (size == (double)(int64_t)kd_lesser(size, 0x1p62))};
}
/* A constant or an attribute, which a kernel may have worked out in its own type. */
kd_interval kd_constant_interval(const kd_arithmetic *rules, double value);
/* The result of a function: a range, wider by a relative and an absolute error. */
static inline kd_interval kd_result(const kd_arithmetic *rules, double low, double high,
                                    double relative, double absolute) {
  absolute += rules->tiny;
  if (isfinite(low)) low -= relative * fabs(low) + absolute;
  if (isfinite(high)) high += relative * fabs(high) + absolute;
  if (high > rules->top && low < INFINITY) high = INFINITY, low = kd_lesser(low, rules->top / 16);
  if (low < -rules->top && high > -INFINITY)
    low = -INFINITY, high = kd_greater(high, -rules->top / 16);
  const double size = kd_greater(isfinite(low) ? fabs(low) : 0, isfinite(high) ? fabs(high) : 0);
  return (kd_interval){low, high, size, size, .terms = 1};
}
/* A sum of integers is exact only until a factor moves into it. This gives it its error. */
kd_interval kd_inexact(const kd_arithmetic *rules, kd_interval a);
kd_interval kd_either(kd_interval a, kd_interval b);
kd_interval kd_product(const kd_arithmetic *rules, kd_interval a, kd_interval b);

/* What a rule knows of its node besides the inputs. */
typedef struct {
  const kd_arithmetic *rules;
  bool squares;   /* both inputs are one node */
  bool shared[2]; /* the input is broadcast, and so worked out before this step */
  bool number[2];
  double value;   /* the node's */
  kd_dtype saved; /* the type of the saved output, or that a cast names; 0 if there is none */
} kd_element_step;

typedef kd_interval kd_element_rule(const kd_element_step *step, const kd_interval *a,
                                    const kd_interval *b, const kd_interval *c);

extern kd_element_rule *const kd_element_rules[KD_PRIMITIVES];

#endif
