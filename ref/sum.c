#include "ref/sum.h"

#include <float.h>
#include <math.h>

enum { NOT_A_NUMBER = 1, PLUS_INFINITY = 2, MINUS_INFINITY = 4 };

static unsigned special(long double value) {
  return isfinite(value) ? 0
         : isnan(value)  ? NOT_A_NUMBER
         : value > 0     ? PLUS_INFINITY
                         : MINUS_INFINITY;
}

static void add(kd_sum *sum, long double value, int64_t divisor, bool optional) {
  if (special(value)) {
    *(optional ? &sum->possible : &sum->certain) |= special(value);
  } else if (value != 0) {
    const long double term = divisor == 1 ? value : value / (long double)divisor;
    sum->terms++;
    sum->low += optional && term > 0 ? 0 : term;
    sum->high += optional && term < 0 ? 0 : term;
    sum->magnitude += fabsl(term);
    *(value > 0 ? &sum->rising : &sum->falling) += fabsl(value);
  }
}

void kd_sum_add(kd_sum *sum, long double value, int64_t divisor) {
  add(sum, value, divisor, false);
}
void kd_sum_add_optional(kd_sum *sum, long double value) { add(sum, value, 1, true); }

/* By squaring, in a form that does not cancel. */
double kd_growth(double u, int64_t m) {
  double total = 0;
  for (; m > 0; m /= 2) {
    if (m % 2) total += u + total * u;
    u += u + u * u;
  }
  return total;
}

void kd_allow_sum(kd_allowed *allowed, const kd_sum *sum, kd_terms terms, kd_dtype dtype,
                  const kd_rules *rules) {
  if (!sum->terms && !sum->certain && !sum->possible && sum->slack == 0) {
    kd_allow(allowed, 0);
    return;
  }
  const kd_dtype_info *accumulator = &kd_dtypes[kd_accumulator(dtype, rules)];
  /* It is a little more than 2^-digits, to cover the roundings of the reference itself. */
  const double u =
      1 / (double)((uint64_t)1 << accumulator->digits) * (1 + 0x1p-40) + 2 * (double)LDBL_EPSILON;
  /* Matrix units truncate where others round. */
  const bool tf32 = terms == KD_MULTIPLIED && kd_uses_tf32(dtype, rules);
  const bool truncates = tf32 || (terms == KD_MULTIPLIED && accumulator != &kd_dtypes[dtype]);
  double relative = kd_growth(truncates ? 2 * u : u, sum->terms + terms);
  if (tf32) relative += (1 + relative) * kd_growth(0x1p-10, 2);
  const long double least =
      rules->of[KD_SUBNORMALS] ? kd_dtypes[dtype].least_normal : accumulator->least_subnormal;

  unsigned arising = sum->certain | sum->possible;
  if (sum->rising * (1 + relative) > accumulator->highest) arising |= PLUS_INFINITY;
  if (sum->falling * (1 + relative) > accumulator->highest) arising |= MINUS_INFINITY;
  if (arising & NOT_A_NUMBER || (arising & PLUS_INFINITY && arising & MINUS_INFINITY))
    allowed->nan = true;

  if (!sum->certain) {
    const long double error =
        sum->slack +
        (sum->terms ? relative * sum->magnitude + 2 * (long double)sum->terms * least : 0);
    kd_allow_range(allowed, kd_round(dtype, sum->low - error), kd_round(dtype, sum->high + error));
  }
  if (arising & PLUS_INFINITY && !(sum->certain & ~PLUS_INFINITY)) kd_allow(allowed, INFINITY);
  if (arising & MINUS_INFINITY && !(sum->certain & ~MINUS_INFINITY)) kd_allow(allowed, -INFINITY);
}
