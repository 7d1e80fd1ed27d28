/* Elementary functions, as the C library, a GPU and a vector library would compute them. */
#ifndef HONEST_FUNCTIONS_H
#define HONEST_FUNCTIONS_H

#include "element.h"

typedef enum {
  LIBM,      /* and true division */
  HARDWARE,  /* exp2, log2, reciprocal and rsqrt, up to two ulp off the rounded answer */
  POLYNOMIAL /* series of a few ulp, and multiplication by a rounded reciprocal */
} math_style;

#define LOG2_E ((real)1.4426950408889634074)
#define LN_2 ((real)0.69314718055994530942)
#define TWO_OVER_ROOT_PI ((real)1.1283791670955125739)

/* A number from -2 to 2 that depends on nothing but the value. */
static inline int noise_of(real value) {
  return (int)((((uint64_t)bits_of(value) * 0x9e3779b97f4a7c15U) >> 40) % 5) - 2;
}

/* Moves a result by up to two ulp. Powers of two stay exact, as they do in hardware. */
static inline real perturbed(real value) {
  real_bits fraction = bits_of(value) << BY_PRECISION(9, 12);
  if (!isnormal(value) || fraction == 0) return value;
  real moved = from_bits(bits_of(value) + (real_bits)noise_of(value));
  return isnormal(moved) ? moved : value;
}

static inline real quotient(real a, real b, math_style math) {
  if (math == LIBM) return a / b;
  return a * (math == HARDWARE ? perturbed(1 / b) : 1 / b);
}

static inline real inverse_root(real x, math_style math) {
  real value = 1 / MATH(sqrt)(x);
  return math == HARDWARE ? perturbed(value) : value;
}

/* Flushes f32 subnormals. */
static inline real hardware_exp2(real x) {
  real value = MATH(exp2)(x);
  return value < BY_PRECISION(FLT_MIN, 0) ? 0 : perturbed(value);
}

/* Near 1 the error is absolute. */
static inline real hardware_log2(real x) {
  real value = MATH(log2)(x);
  if (value == 0 || MATH(fabs)(value) >= 1) return perturbed(value);
  return value + ((real)noise_of(x) * (REAL_EPSILON / 2));
}

/* Cody and Waite's reduction by ln 2, then Taylor's series. */
static inline real polynomial_exp(real x) {
  if (isnan(x)) return x;
  if (MATH(fabs)(x) > BY_PRECISION(110, 750)) return x > 0 ? INFINITY : 0;
  real power = MATH(rint)(x * LOG2_E);
  real rest = multiply_add(-power, (real)BY_PRECISION(0x1.62e4p-1, 0x1.62e42feep-1), x);
  rest =
      multiply_add(-power, (real)BY_PRECISION(1.4286068203094173e-6, 1.9082149292705877e-10), rest);
  real series = 1;
  for (int term = BY_PRECISION(6, 12); term > 0; term--)
    series = multiply_add(series, rest / (real)term, 1);
  return MATH(ldexp)(series, (int)power);
}

static inline real exp_of(real x, math_style math) {
  if (math == LIBM) return MATH(exp)(x);
  return math == HARDWARE ? hardware_exp2(x * LOG2_E) : polynomial_exp(x);
}

static inline real log_of(real x, math_style math) {
  return math == HARDWARE ? hardware_log2(x) * LN_2 : MATH(log)(x);
}

/* HARDWARE has an absolute error near zero, where POLYNOMIAL takes Lambert's continued fraction. */
static inline real tanh_of(real x, math_style math) {
  if (math == LIBM) return MATH(tanh)(x);
  real magnitude = MATH(fabs)(x);
  if (math == HARDWARE || magnitude > (real)0.625)
    return MATH(copysign)(1 - quotient(2, exp_of(2 * magnitude, math) + 1, math), x);
  real fraction = BY_PRECISION(9, 19);
  for (int odd = BY_PRECISION(7, 17); odd > 0; odd -= 2) fraction = (real)odd + (x * x / fraction);
  return x / fraction;
}

/* Taylor's series below 1, and Laplace's continued fraction for the complement above. */
static inline real polynomial_erf(real x) {
  real magnitude = MATH(fabs)(x), square = x * x;
  if (isnan(x)) return x;
  if (magnitude > 6) return MATH(copysign)(1, x);
  if (magnitude < 1) {
    real series = 0;
    for (int term = BY_PRECISION(10, 18); term >= 0; term--)
      series = multiply_add(series, -square / (real)(term + 1), 1 / (real)((2 * term) + 1));
    return TWO_OVER_ROOT_PI * series * x;
  }
  real fraction = magnitude;
  for (int term = 8 + (int)(BY_PRECISION(40, 200) / square); term > 0; term--)
    fraction = magnitude + ((real)term / 2 / fraction);
  return MATH(copysign)(1 - (TWO_OVER_ROOT_PI / 2 * polynomial_exp(-square) / fraction), x);
}

/* Abramowitz and Stegun's 7.1.26, as vector libraries use for f32. Its error is absolute. */
static inline real short_erf(real x) {
  static const double coefficient[] = {1.061405429, -1.453152027, 1.421413741, -0.284496736,
                                       0.254829592};
  real t = 1 / multiply_add((real)0.3275911, MATH(fabs)(x), 1), series = 0;
  for (int i = 0; i < 5; i++) series = multiply_add(series, t, (real)coefficient[i]);
  return MATH(copysign)(multiply_add(-exp_of(-x * x, HARDWARE) * t, series, 1), x);
}

static inline real erf_of(real x, math_style math) {
  if (math == LIBM) return MATH(erf)(x);
  if (math == POLYNOMIAL) return polynomial_erf(x);
  return BY_PRECISION(short_erf(x), perturbed(erf(x)));
}

#endif
