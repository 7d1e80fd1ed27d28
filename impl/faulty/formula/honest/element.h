/* The number types of the honest kernels: correct kernels, in the styles of optimised ones, on
 * which any finding is a false alarm. honest.tsv lists them, each with the statement that calls it.
 *
 * -DTYPE=f32|f16|bf16|f64 chooses `element`, which tensors hold, and `real`, in which kernels work.
 * -DFMA=1 fuses the multiply-adds. With FMA=0, -ffp-contract=off keeps them apart. */
#ifndef HONEST_ELEMENT_H
#define HONEST_ELEMENT_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifndef TYPE
#define TYPE f32
#endif
#ifndef FMA
#define FMA 0
#endif

#define CODE_f32 1
#define CODE_f16 2
#define CODE_bf16 3
#define CODE_f64 4
#define PASTE_CODE(type) CODE_##type
#define CODE_OF(type) PASTE_CODE(type)
#define TYPE_CODE CODE_OF(TYPE)

#if TYPE_CODE == CODE_f64
typedef double real;
typedef uint64_t real_bits;
#define MATH(name) name
#define REAL_EPSILON DBL_EPSILON
#define REAL_MAX DBL_MAX
#define BY_PRECISION(for_float, for_double) (for_double)
#else
typedef float real;
typedef uint32_t real_bits;
#define MATH(name) name##f
#define REAL_EPSILON FLT_EPSILON
#define REAL_MAX FLT_MAX
#define BY_PRECISION(for_float, for_double) (for_float)
#endif

static inline real_bits bits_of(real value) {
  real_bits bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline real from_bits(real_bits bits) {
  real value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

#if TYPE_CODE == CODE_f16
typedef uint16_t element;
#define ELEMENT_EPSILON 0x1p-10F
#define ELEMENT_MIN 0x1p-14F

static inline real widen(element stored) {
  uint32_t rest = stored & 0x7fffU;
  real magnitude;
  if (rest < 0x400U)
    magnitude = (real)rest * 0x1p-24F;
  else
    magnitude = from_bits((rest << 13) + (rest < 0x7c00U ? 0x38000000U : 0x70000000U));
  return (stored & 0x8000U) ? -magnitude : magnitude;
}

static inline element narrow(real value) {
  uint32_t sign = (bits_of(value) >> 16) & 0x8000U;
  real magnitude = fabsf(value);
  if (isnan(value)) return (element)(sign | 0x7e00U);
  if (magnitude >= 65520) return (element)(sign | 0x7c00U);
  if (magnitude < ELEMENT_MIN) return (element)(sign | (uint32_t)rintf(magnitude * 0x1p24F));
  uint32_t bits = bits_of(magnitude) - 0x38000000U;
  return (element)(sign | ((bits + 0xfffU + ((bits >> 13) & 1U)) >> 13));
}
#elif TYPE_CODE == CODE_bf16
typedef uint16_t element;
#define ELEMENT_EPSILON 0x1p-7F
#define ELEMENT_MIN FLT_MIN

static inline real widen(element stored) { return from_bits((uint32_t)stored << 16); }

static inline element narrow(real value) {
  uint32_t bits = bits_of(value);
  if (isnan(value)) return (element)((bits >> 16) | 0x40U);
  return (element)((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}
#elif TYPE_CODE == CODE_f32 || TYPE_CODE == CODE_f64
typedef real element;
#define ELEMENT_EPSILON REAL_EPSILON
#define ELEMENT_MIN BY_PRECISION(FLT_MIN, DBL_MIN)

static inline real widen(element stored) { return stored; }
static inline element narrow(real value) { return value; }
#else
#error "TYPE must be f32, f16, bf16 or f64"
#endif

/* An intermediate result after a trip through the element type, unless that would overflow. */
static inline real rounded(real value) {
  real stored = widen(narrow(value));
  return isinf(stored) ? value : stored;
}

static inline real multiply_add(real a, real b, real c) {
#if FMA
  return MATH(fma)(a, b, c);
#else
  return (a * b) + c;
#endif
}

/* The larger of two numbers, or NaN if either is. */
static inline real larger(real a, real b) { return a >= b || isnan(a) ? a : b; }

static inline int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/* Zeroed memory that the caller frees. Aborts if there is none. */
static inline real *scratch(int64_t count) {
  real *memory = calloc((size_t)count + 1, sizeof *memory);
  if (!memory) abort();
  return memory;
}

static inline void load_row(real *to, const element *from, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] = widen(from[i]);
}

/* Does nothing for an absent tensor. */
static inline void store_row(element *to, const real *from, int64_t count) {
  if (!to) return;
  for (int64_t i = 0; i < count; i++) to[i] = narrow(from[i]);
}

/* One element of an optional tensor. */
static inline real value_or(const element *tensor, int64_t at, real absent) {
  return tensor ? widen(tensor[at]) : absent;
}

#endif
