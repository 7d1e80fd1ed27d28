/* Between elements and lanes. widen() is exact; narrow() rounds to nearest, ties to even, and keeps
 * NaN a NaN. */
#ifndef CPU_CONVERT_H
#define CPU_CONVERT_H

#include "vector.h"

#if VECTOR_BYTES > 16
/* The low 16 bits of each 32. */
INLINE half_register low_halves(mask values) {
#if VECTOR_BYTES == 64
  return _mm512_cvtepi32_epi16((__m512i)values);
#else
  const __m256i order = _mm256_set1_epi64x(0x0d0c090805040100);
  return _mm256_castsi256_si128(
      _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)values, order), 2 << 2));
#endif
}
#endif

#if defined TYPE_F16 && VECTOR_BYTES > 16
/* Hides where a vector came from. clang would otherwise compare the halves, one at a time. */
INLINE vector opaque(vector values) {
  __asm__("" : "+v"(values));
  return values;
}
#endif

#if defined TYPE_F16 && VECTOR_BYTES == 64
INLINE vector widen(packed halves) { return opaque((vector)_mm512_cvtph_ps((__m256i)halves)); }

INLINE packed narrow(vector values) {
  return (packed)_mm512_cvtps_ph((__m512)values, _MM_FROUND_TO_NEAREST_INT);
}

#elif defined TYPE_F16 && VECTOR_BYTES == 32
INLINE vector widen(packed halves) { return opaque((vector)_mm256_cvtph_ps((__m128i)halves)); }

INLINE packed narrow(vector values) {
  return (packed)_mm256_cvtps_ph((__m256)values, _MM_FROUND_TO_NEAREST_INT);
}

#elif defined TYPE_BF16 && VECTOR_BYTES > 16
INLINE vector widen(packed halves) {
  return (vector)((unsigned_mask)WIDEST(cvtepu16_epi32)((half_register)halves) << 16);
}

/* The low halves are left holding anything. */
INLINE unsigned_mask round_to_high_halves(vector values) {
  const unsigned_mask raw = (unsigned_mask)values;
  return (raw + 0x7fff + (raw >> 16 & 1)) | (unsigned_mask)is_nan(values);
}

INLINE packed narrow(vector values) {
  return (packed)low_halves((mask)(round_to_high_halves(values) >> 16));
}

#elif (defined TYPE_I8 || defined TYPE_U8) && VECTOR_BYTES == 32
INLINE vector widen(packed bytes) {
  const __m128i low = _mm_loadu_si64(&bytes);
  return (vector)(LOWEST ? _mm256_cvtepi8_epi32(low) : _mm256_cvtepu8_epi32(low));
}

INLINE packed narrow(vector values) {
  const __m128i even = _mm_set1_epi64x(0x0e0c0a0806040200);
  return (packed)_mm_cvtsi128_si64(_mm_shuffle_epi8(low_halves(values), even));
}

#elif defined TYPE_F16 || defined TYPE_BF16
typedef VECTOR_OF(uint32_t) bits;
enum { F32_MAGNITUDE = 0x7fffffff, HALF_SIGN = 0x8000 };

/* Drops the low `count` bits, rounding to nearest, ties to even. */
INLINE mask shift_rounding(mask magnitude, int count) {
  const bits value = (bits)magnitude;
  return (mask)((value + ((1U << (count - 1)) - 1) + (value >> count & 1)) >> count);
}

INLINE packed with_sign_of(vector values, mask magnitude) {
  return __builtin_convertvector(magnitude | ((mask)values >> 16 & HALF_SIGN), packed);
}

#ifdef TYPE_BF16
enum { BF16_NAN = 0x7fc0 };

INLINE vector widen(packed halves) { return (vector)(__builtin_convertvector(halves, bits) << 16); }

INLINE packed narrow(vector values) {
  const mask rounded = shift_rounding((mask)values & F32_MAGNITUDE, 16);
  return with_sign_of(values, choose_bits(is_nan(values), splat_mask(BF16_NAN), rounded));
}

#else
enum { F16_LEAST_NORMAL = 0x0400, F16_INFINITY = 0x7c00, F16_NAN = 0x7e00 };
enum { EXTRA_BITS = 23 - 10, REBIAS = (127 - 15) << 23 };

SHARED vector widen(packed halves) {
  const mask raw = __builtin_convertvector(halves, mask), magnitude = raw & (HALF_SIGN - 1);
  /* A second change of bias takes f16's top exponent, that of Inf and NaN, to f32's. */
  const mask normal = (magnitude << EXTRA_BITS) + REBIAS + ((magnitude >= F16_INFINITY) & REBIAS);
  const vector subnormal = __builtin_convertvector(magnitude, vector) * 0x1p-24F;
  const mask result = choose_bits(magnitude < F16_LEAST_NORMAL, (mask)subnormal, normal);
  return (vector)((bits)result | (bits)(raw & HALF_SIGN) << 16);
}

SHARED packed narrow(vector values) {
  const vector magnitude = (vector)((mask)values & F32_MAGNITUDE);
  /* Floats just above 0.5 are as far apart as f16's subnormals, so the addition rounds. */
  const mask subnormal = (mask)(magnitude + 0.5F) - (mask)splat(0.5F);
  const mask normal = shift_rounding((mask)magnitude - REBIAS, EXTRA_BITS);
  mask result = choose_bits(magnitude < 0x1p-14F, subnormal, normal);
  result = choose_bits(result > F16_INFINITY, splat_mask(F16_INFINITY), result);
  return with_sign_of(values, choose_bits(is_nan(values), splat_mask(F16_NAN), result));
}
#endif

#else
INLINE vector widen(packed elements) { return __builtin_convertvector(elements, vector); }
INLINE packed narrow(vector values) { return __builtin_convertvector(values, packed); }
#endif

#endif
