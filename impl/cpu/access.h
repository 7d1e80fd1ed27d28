/* Moves vectors from and to memory. `count` is the number of lanes in use, from 1 to LANES. */
#ifndef CPU_ACCESS_H
#define CPU_ACCESS_H

#include "convert.h"

/* Only AVX-512 can move just the first `used` of an object's `size` bytes in one step. */
#define HAS_PARTIAL_MOVES (VECTOR_BYTES == 64)
#if HAS_PARTIAL_MOVES
INLINE __mmask64 first_bytes(int64_t count) {
  return count >= 64 ? ~0ULL : (1ULL << cpu_max(count, 0)) - 1;
}

INLINE void read_bytes(void *object, size_t size, const void *from, int64_t used) {
  UNROLLED for (int64_t at = 0; at < (int64_t)size; at += 64) {
    const __m512i part = _mm512_maskz_loadu_epi8(first_bytes(used - at), (const char *)from + at);
    memcpy((char *)object + at, &part, size < 64 ? size : 64);
  }
}

INLINE void write_bytes(void *to, const void *object, size_t size, int64_t used) {
  UNROLLED for (int64_t at = 0; at < (int64_t)size; at += 64) {
    __m512i part = {0};
    memcpy(&part, (const char *)object + at, size < 64 ? size : 64);
    _mm512_mask_storeu_epi8((char *)to + at, first_bytes(used - at), part);
  }
}
#else
#define read_bytes(...) __builtin_unreachable()
#define write_bytes(...) __builtin_unreachable()
#endif

/* Stores a whole object past the cache, where the processor can. `to` is aligned to its size. */
INLINE void stream_bytes(void *to, const void *object, size_t size) {
#if VECTOR_BYTES > 16
  if (size >= VECTOR_BYTES) {
    UNROLLED for (size_t at = 0; at < size; at += VECTOR_BYTES) {
      mask part;
      memcpy(&part, (const char *)object + at, sizeof part);
#if VECTOR_BYTES == 64
      _mm512_stream_si512((void *)((char *)to + at), (__m512i)part);
#else
      _mm256_stream_si256((void *)((char *)to + at), (__m256i)part);
#endif
    }
    return;
  }
  if (size >= sizeof(__m128i)) {
    UNROLLED for (size_t at = 0; at < size; at += sizeof(__m128i)) {
      __m128i part;
      memcpy(&part, (const char *)object + at, sizeof part);
      _mm_stream_si128((void *)((char *)to + at), part);
    }
    return;
  }
#endif
  memcpy(to, object, size);
}

INLINE void put_bytes(void *to, const void *object, size_t size, bool stream) {
  if (stream)
    stream_bytes(to, object, size);
  else
    memcpy(to, object, size);
}

/* Orders streamed stores before whatever tells another thread that they are done. */
INLINE void end_streaming(void) {
#if VECTOR_BYTES > 16
  _mm_sfence();
#endif
}

/* Defines read_NAME and write_NAME, for a vector type whose elements lie `step` apart in memory.
 * Spare lanes are read as zero. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define DEFINE_ACCESS(name, scalar)                                                                \
  SHARED void gather_##name(name *into, const scalar *from, int64_t step, int64_t count) {         \
    for (int i = 0; i < LANES; i++) (*into)[i] = i < count ? from[i * step] : 0;                   \
  }                                                                                                \
  SHARED void scatter_##name(scalar *to, int64_t step, int64_t count, name values) {               \
    for (int i = 0; i < count; i++) to[i * step] = values[i];                                      \
  }                                                                                                \
  INLINE name read_##name(const scalar *from, int64_t step, int64_t count) {                       \
    name values, gathered;                                                                         \
    if (step == 1 && count == LANES) {                                                             \
      memcpy(&values, from, sizeof values);                                                        \
    } else if (step == 1 && HAS_PARTIAL_MOVES) {                                                   \
      read_bytes(&values, sizeof values, from, count *(int64_t)sizeof(scalar));                    \
    } else {                                                                                       \
      gather_##name(&gathered, from, step, count);                                                 \
      values = gathered;                                                                           \
    }                                                                                              \
    return values;                                                                                 \
  }                                                                                                \
  INLINE void write_##name(scalar *to, int64_t step, int64_t count, name values, bool stream) {    \
    if (stream)                                                                                    \
      stream_bytes(to, &values, sizeof values);                                                    \
    else if (step == 1 && count == LANES)                                                          \
      memcpy(to, &values, sizeof values);                                                          \
    else if (step == 1 && HAS_PARTIAL_MOVES)                                                       \
      write_bytes(to, &values, sizeof values, count *(int64_t)sizeof(scalar));                     \
    else                                                                                           \
      scatter_##name(to, step, count, values);                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_ACCESS(packed, element)
DEFINE_ACCESS(vector, lane)
DEFINE_ACCESS(mask, mask_lane)
DEFINE_ACCESS(indices, int64_t)

INLINE vector load_some(const element *from, int64_t step, int64_t count) {
  return widen(read_packed(from, step, count));
}

INLINE vector load(const element *from) { return load_some(from, 1, LANES); }

#endif
