/* The vectors of one compilation of kernels.c, in the vector extensions that gcc and clang share.
 *
 * The build defines VECTOR_BYTES, and one TYPE_ macro. An `element` is what memory holds, and a
 * `lane` what arithmetic is done in: at least 32 bits wide, so that it also serves for sums. */
#ifndef CPU_VECTOR_H
#define CPU_VECTOR_H

#include <math.h>
#include <string.h>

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
#else
typedef int32_t mask_lane;
#endif

enum { LANES = VECTOR_BYTES / sizeof(lane) };
#define VECTOR_OF(type) __attribute__((vector_size(LANES * sizeof(type)))) type
typedef VECTOR_OF(lane) vector;
typedef VECTOR_OF(mask_lane) mask; /* integers as wide as lanes; a comparison gives -1 or 0 */
typedef VECTOR_OF(element) packed;

/* Arguments that are constant at a call must specialise the callee, and short loops must vanish. */
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

INLINE vector splat(lane value) {
  vector result = {0};
  UNROLLED for (int i = 0; i < LANES; i++) result[i] = value;
  return result;
}

INLINE mask lane_numbers(void) {
  mask result = {0};
  UNROLLED for (int i = 0; i < LANES; i++) result[i] = i;
  return result;
}

INLINE mask choose_bits(mask where, mask yes, mask no) { return (where & yes) | (~where & no); }

INLINE vector choose(mask where, vector yes, vector no) {
  return (vector)choose_bits(where, (mask)yes, (mask)no);
}

INLINE mask is_nan(vector values) {
  const vector same = values;
  return (mask)(values != same);
}

INLINE bool any(mask where) {
  uint64_t words[VECTOR_BYTES / 8], all = 0;
  memcpy(words, &where, sizeof words);
  UNROLLED for (int i = 0; i < VECTOR_BYTES / 8; i++) all |= words[i];
  return all != 0;
}

#endif
