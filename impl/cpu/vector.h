/* The vectors of one compilation of kernels.c, in the vector extensions that gcc and clang share.
 *
 * The build defines VECTOR_BYTES, and one TYPE_ macro. An `element` is what memory holds, and a
 * `lane` what arithmetic is done in: at least 32 bits wide, so that it also serves for sums. */
#ifndef CPU_VECTOR_H
#define CPU_VECTOR_H

#include <math.h>
#include <string.h>
#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

#include "cpu.h"

#if defined TYPE_F32
typedef float element, lane;
#elif defined TYPE_F64
typedef double element, lane;
#elif defined TYPE_F16 || defined TYPE_BF16
typedef uint16_t element;
typedef float lane;
#elif defined TYPE_I8
typedef int8_t element;
typedef int32_t lane;
#define LOWEST_INTEGER INT8_MIN
#elif defined TYPE_U8
typedef uint8_t element;
typedef int32_t lane;
#define LOWEST_INTEGER 0
#elif defined TYPE_I32
typedef int32_t element, lane;
#define LOWEST_INTEGER INT32_MIN
#elif defined TYPE_I64
typedef int64_t element, lane;
#define LOWEST_INTEGER INT64_MIN
#endif

#ifdef LOWEST_INTEGER
#define IS_FLOAT 0
#define LOWEST LOWEST_INTEGER
#else
#define IS_FLOAT 1
#define LOWEST (-INFINITY)
#endif

#if defined TYPE_F64 || defined TYPE_I64
typedef int64_t mask_lane;
typedef uint64_t unsigned_lane;
#else
typedef int32_t mask_lane;
typedef uint32_t unsigned_lane;
#endif

enum { LANES = VECTOR_BYTES / sizeof(lane) };
#define VECTOR_OF(type) __attribute__((vector_size(LANES * sizeof(type)))) type
typedef VECTOR_OF(lane) vector;
typedef VECTOR_OF(mask_lane) mask; /* integers as wide as lanes; a comparison gives -1 or 0 */
typedef VECTOR_OF(unsigned_lane) unsigned_mask;
typedef VECTOR_OF(element) packed;
typedef VECTOR_OF(int64_t) indices;

/* Arguments that are constant at a call must specialise the callee, and short loops must vanish. */
#define INLINE static inline __attribute__((always_inline))
/* One copy of what many loops share keeps the build short. */
#define SHARED static __attribute__((noinline, unused))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define IN_PAIRS _Pragma("clang loop unroll_count(2)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define IN_PAIRS _Pragma("GCC unroll 2")
#endif
/* For up to 4 turns. The constant bound unrolls it early, so that arrays stay in registers. */
#define FOR_EACH(i, count) UNROLLED for (int i = 0; (i) < 4; (i)++) if ((i) < (count))

/* For what vector extensions cannot say, or compilers make slow: WIDEST(name) is that intrinsic. */
#if VECTOR_BYTES == 64
#define WIDEST(name) _mm512_##name
typedef __m512i whole_register;
typedef __m256i half_register;
#elif VECTOR_BYTES == 32
#define WIDEST(name) _mm256_##name
typedef __m256i whole_register;
typedef __m128i half_register;
#endif

INLINE vector splat(lane value) {
  vector result = {0};
  UNROLLED for (int i = 0; i < LANES; i++) result[i] = value;
  return result;
}

INLINE mask splat_mask(int64_t value) { return (mask){0} + (mask_lane)value; }

INLINE mask lane_numbers(void) {
  mask result = {0};
  UNROLLED for (int i = 0; i < LANES; i++) result[i] = i;
  return result;
}

/* With AVX-512, saying so lets the compiler fold the choice into the instruction before it. */
INLINE mask choose_bits(mask where, mask yes, mask no) {
#if VECTOR_BYTES == 64
  if (sizeof(lane) == 4)
    return (mask)_mm512_mask_blend_epi32(_mm512_movepi32_mask((__m512i)where), (__m512i)no,
                                         (__m512i)yes);
#endif
  return (where & yes) | (~where & no);
}

INLINE vector choose(mask where, vector yes, vector no) {
  return (vector)choose_bits(where, (mask)yes, (mask)no);
}

INLINE mask is_nan(vector values) {
  const vector same = values;
  return (mask)(values != same);
}

/* Lane i of the result is lane from[i] of low and high laid end to end. from must be constant. */
INLINE vector shuffle(vector low, vector high, mask from) {
#if VECTOR_BYTES == 64
  if (sizeof(lane) == 4)
    return (vector)_mm512_permutex2var_epi32((__m512i)low, (__m512i)from, (__m512i)high);
  return (vector)_mm512_permutex2var_epi64((__m512i)low, (__m512i)from, (__m512i)high);
#elif defined __clang__
  vector result = {0};
  UNROLLED for (int i = 0; i < LANES; i++) {
    result[i] = from[i] < LANES ? low[from[i] % LANES] : high[from[i] % LANES];
  }
  return result;
#else
  return __builtin_shuffle(low, high, from);
#endif
}

/* Lane i of the result is lane i ^ distance. Halving the distance folds a vector into one value. */
INLINE vector exchange(vector values, int distance) {
  return shuffle(values, values, lane_numbers() ^ distance);
}

INLINE lane sum_of_lanes(vector values) {
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
    values += exchange(values, distance);
  }
  return values[0];
}

/* Lanes hold the low bits of a cell's number, which may not fit. */
INLINE mask add_wrapping(mask values, int64_t more) {
  return (mask)((unsigned_mask)values + (unsigned_lane)more);
}

/* The first lane that is set, or LANES. */
INLINE int first_lane(mask where) {
#if VECTOR_BYTES == 64
  const uint64_t bytes = _mm512_movepi8_mask((__m512i)where);
  return bytes ? __builtin_ctzll(bytes) / (int)sizeof(lane) : LANES;
#else
  int i = 0;
  while (i < LANES && !where[i]) i++;
  return i;
#endif
}

#endif
