/* Transposes a matrix in tiles. A tile's rows are 16 bytes long and go two to a vector, so that no
 * shuffle crosses between the halves of one. */
#include "transpose.h"

#include "../vector.h"

enum { HALF = 16 };

#define INTERLEAVE(part, a, b, size)                                                               \
  ((size) == 1   ? _mm256_unpack##part##_epi8(a, b)                                                \
   : (size) == 2 ? _mm256_unpack##part##_epi16(a, b)                                               \
   : (size) == 4 ? _mm256_unpack##part##_epi32(a, b)                                               \
                 : _mm256_unpack##part##_epi64(a, b))

INLINE void transpose_tile(cpu_transposition matrix, int64_t row, int64_t column, int size) {
  const int count = HALF / size, rounds = __builtin_ctz(count);
  const char *from = matrix.from + row * matrix.from_pitch + column * size;
  char *to = matrix.to + column * matrix.to_pitch + row * size;
  __m256i now[HALF], next[HALF];
  UNROLLED for (int i = 0; i < count; i++) {
    now[i] =
        _mm256_loadu2_m128i((const void *)(from + count * matrix.from_pitch), (const void *)from);
    from += matrix.from_pitch;
  }
  UNROLLED for (int round = 0; round < rounds; round++) {
    UNROLLED for (int i = 0; i < count; i++) {
      const __m256i a = now[i / 2], b = now[i / 2 + count / 2];
      next[i] = i % 2 ? INTERLEAVE(hi, a, b, size) : INTERLEAVE(lo, a, b, size);
    }
    UNROLLED for (int i = 0; i < count; i++) now[i] = next[i];
  }
  UNROLLED for (int i = 0; i < count; i++)
      _mm256_storeu_si256((void *)(to + i * matrix.to_pitch), now[i]);
}

/* The last tile of each axis steps back to be whole. The inner loop follows the side whose rows lie
 * further apart, since they may share one set of the cache. */
INLINE void transpose(cpu_transposition matrix, int size) {
  const int64_t wide = HALF / size, tall = 2 * wide, rows = matrix.rows, columns = matrix.columns;
  if (rows < tall || columns < wide) {
    for (int64_t row = 0; row < rows; row++)
      for (int64_t column = 0; column < columns; column++)
        memcpy(matrix.to + column * matrix.to_pitch + row * size,
               matrix.from + row * matrix.from_pitch + column * size, size);
  } else if (matrix.from_pitch > matrix.to_pitch) {
    for (int64_t row = 0; row < rows; row += tall)
      for (int64_t column = 0; column < columns; column += wide)
        transpose_tile(matrix, cpu_min(row, rows - tall), cpu_min(column, columns - wide), size);
  } else {
    for (int64_t column = 0; column < columns; column += wide)
      for (int64_t row = 0; row < rows; row += tall)
        transpose_tile(matrix, cpu_min(row, rows - tall), cpu_min(column, columns - wide), size);
  }
}

void cpu_transpose(cpu_transposition matrix, int64_t element_size) {
  if (element_size == 1) transpose(matrix, 1);
  if (element_size == 2) transpose(matrix, 2);
  if (element_size == 4) transpose(matrix, 4);
  if (element_size == 8) transpose(matrix, 8);
}
