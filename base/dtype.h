/* The element types. A value travels as its bits, so that NaN payloads survive, and is reckoned
 * with as a long double, which holds every value of every type exactly. */
#ifndef KD_BASE_DTYPE_H
#define KD_BASE_DTYPE_H

#include <math.h>

#include "base/base.h"
#include "kerndiff.h"

enum { KD_DTYPES = KD_I64 + 1, KD_NUMBER_SIZE = 48 };

typedef struct {
  const char *name;
  const char *spellings; /* all that people may type */
  int bytes;
  int digits; /* bits of precision, the hidden one included; 0 for an integer type */
  long double lowest, highest;
  long double least_normal, least_subnormal;
} kd_dtype_info;

extern const kd_dtype_info kd_dtypes[KD_DTYPES]; /* indexed by kd_dtype, from 1 */

static inline bool kd_is_float(kd_dtype dtype) { return kd_dtypes[dtype].digits > 0; }
/* 0 if there is none of that name. */
kd_dtype kd_dtype_named(const char *name);

typedef union {
  float value;
  uint32_t bits;
} kd_f32_view;

typedef union {
  double value;
  uint64_t bits;
} kd_f64_view;

static inline float kd_decode_f16(uint64_t bits) {
  const uint32_t magnitude = (uint32_t)bits & 0x7fff;
  kd_f32_view wide = {.bits = (magnitude << 13) + (112U << 23)};
  if (magnitude >= 0x7c00) wide.value = magnitude == 0x7c00 ? INFINITY : NAN;
  if (magnitude < 0x0400) wide.value = (float)magnitude * 0x1p-24F;
  return bits & 0x8000 ? -wide.value : wide.value;
}

/* Exact for every type but i64. */
static inline double kd_decode_double(kd_dtype dtype, uint64_t bits) {
  switch (dtype) {
  case KD_F32: return (kd_f32_view){.bits = (uint32_t)bits}.value;
  case KD_F64: return (kd_f64_view){.bits = bits}.value;
  case KD_F16: return kd_decode_f16(bits);
  case KD_BF16: return (kd_f32_view){.bits = (uint32_t)bits << 16}.value;
  case KD_I8: return (int8_t)bits;
  case KD_U8: return (uint8_t)bits;
  case KD_I32: return (int32_t)bits;
  default: return (double)(int64_t)bits;
  }
}

static inline long double kd_decode(kd_dtype dtype, uint64_t bits) {
  return dtype == KD_I64 ? (long double)(int64_t)bits : kd_decode_double(dtype, bits);
}

/* Rounds to nearest, ties to even. Floats overflow to Inf; integers stop at their ends, and take
 * NaN as 0. A NaN keeps its sign and loses its payload. */
uint64_t kd_encode_any(kd_dtype dtype, long double value);
static inline uint64_t kd_encode(kd_dtype dtype, long double value) {
  return dtype == KD_F32 && !isnan(value) ? (kd_f32_view){(float)value}.bits
                                          : kd_encode_any(dtype, value);
}
/* The same for a double, and several times as fast. */
uint64_t kd_encode_any_double(kd_dtype dtype, double value);
static inline uint64_t kd_encode_double(kd_dtype dtype, double value) {
  return dtype == KD_F32 && !isnan(value) ? (kd_f32_view){(float)value}.bits
                                          : kd_encode_any_double(dtype, value);
}
static inline long double kd_round(kd_dtype dtype, long double value) {
  if (dtype == KD_F32) return (float)value;
  return dtype == KD_F64 ? (double)value : kd_decode(dtype, kd_encode(dtype, value));
}

/* The same bits, but for a signalling NaN, which becomes quiet. */
uint64_t kd_quieten(kd_dtype dtype, uint64_t bits);

/* The shortest text that kd_parse_number reads back to these bits. Returns `text`. */
const char *kd_number_text(kd_dtype dtype, uint64_t bits, char text[KD_NUMBER_SIZE]);
bool kd_parse_number(kd_dtype dtype, const char *text, uint64_t *bits, kd_error *error);
/* A whole number in decimal digits, with nothing after it. */
bool kd_parse_integer(const char *text, int64_t *value);

#endif
