/* The fast intrinsics. Each is off by an amount that its argument picks, up to the bound that the
 * CUDA Programming Guide or the PTX manual gives. A result that is exact in float is left so. */
#include <float.h>

#include "runtime.h"

namespace kd_emulate {
namespace {

double ulp(double value) {
  const int exponent = max(int(same_bits<uint64_t>(value) >> 52 & 0x7ff), 1023 - 126);
  return same_bits<double>(uint64_t(exponent - 23) << 52);
}

/* Rounding takes its share of the bound: a whole ulp, as the next binade's may be twice this. */
float within(double exact, double bound, float argument) {
  const float rounded = float(exact);
  if (rounded == exact || rounded == 0 || !(fabsf(rounded) < FLT_MAX / 2)) return rounded;
  const double share = int32_t(mix(mix(0, same_bits<uint32_t>(argument)), 1) >> 32) * 0x1p-31;
  return float(exact + share * max(bound - ulp(exact), 0.0));
}

float within_ulps(double exact, double ulps, float argument) {
  const float result = within(exact, ulps * ulp(exact), argument);
  return signbit(result) == signbit(exact) ? result : float(exact);
}

float logarithm(double exact, double near_one, double ulps, float a) {
  return a >= 0.5f && a <= 2 ? within(exact, near_one, a) : within_ulps(exact, ulps, a);
}

} // namespace

float fast_exp(float a) { return within_ulps(exp(double(a)), 2 + floor(fabs(1.173 * a)), a); }
float fast_exp2(float a) { return within_ulps(exp2(double(a)), 2, a); }
float fast_exp10(float a) { return within_ulps(exp10(double(a)), 2 + floor(fabs(2.97 * a)), a); }
float fast_log(float a) { return logarithm(log(double(a)), 3.58e-7, 3, a); }
float fast_log2(float a) { return logarithm(log2(double(a)), 0x1p-22, 2, a); }
float fast_log10(float a) { return logarithm(log10(double(a)), 0x1p-24, 3, a); }
float fast_sin(float a) { return within(sin(double(a)), 3.58e-7, a); }
float fast_cos(float a) { return within(cos(double(a)), 4.17e-7, a); }
float fast_rsqrt(float a) { return within_ulps(1 / sqrt(double(a)), 2, a); }

float fast_tanh(float a) {
  const double exact = tanh(double(a));
  const float result = within(exact, fabs(exact) * 0x1p-11, a);
  return fabsf(result) > 1 ? copysignf(1, a) : result;
}

/* The reciprocal of a divisor past 2^126 is flushed. */
float fast_divide(float a, float b) {
  return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : within_ulps(double(a) / b, 2, a + b);
}

} // namespace kd_emulate
