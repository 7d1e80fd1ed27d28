/* Transposes a matrix in tiles. A narrow tile's rows are 16 bytes long and go two to a vector, so
 * that no shuffle crosses between the halves of one. A square tile's are whole vectors. */
#ifndef CPU_ROWS_TRANSPOSE_H
#define CPU_ROWS_TRANSPOSE_H

#include "lanes.h"

enum { HALF = 16 };

#define INTERLEAVE(part, a, b, size)                                                               \
  ((size) == 1   ? _mm256_unpack##part##_epi8(a, b)                                                \
   : (size) == 2 ? _mm256_unpack##part##_epi16(a, b)                                               \
   : (size) == 4 ? _mm256_unpack##part##_epi32(a, b)                                               \
                 : _mm256_unpack##part##_epi64(a, b))

typedef struct tile {
  int tall, wide, size;
} tile;

INLINE void transpose_narrow(cpu_transposition at, tile shape) {
  const int count = shape.wide, rounds = __builtin_ctz(count);
  __m256i now[HALF], next[HALF];
  UNROLLED for (int i = 0; i < count; i++) {
    now[i] =
        _mm256_loadu2_m128i((const void *)(at.from + count * at.from_pitch), (const void *)at.from);
    at.from += at.from_pitch;
  }
  UNROLLED for (int round = 0; round < rounds; round++) {
    UNROLLED for (int i = 0; i < count; i++) {
      const __m256i a = now[i / 2], b = now[i / 2 + count / 2];
      next[i] = i % 2 ? INTERLEAVE(hi, a, b, shape.size) : INTERLEAVE(lo, a, b, shape.size);
    }
    UNROLLED for (int i = 0; i < count; i++) now[i] = next[i];
  }
  UNROLLED for (int i = 0; i < count; i++)
      _mm256_storeu_si256((void *)(at.to + i * at.to_pitch), now[i]);
}

/* Of elements as wide as lanes. */
INLINE void transpose_square(cpu_transposition at) {
  const mask low = lane_numbers() / 2 + lane_numbers() % 2 * LANES;
  vector now[LANES], next[LANES];
  UNROLLED for (int i = 0; i < LANES; i++, at.from += at.from_pitch) now[i] = load_bits(at.from);
  UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
    UNROLLED for (int i = 0; i < LANES; i++) {
      next[i] = shuffle(now[i / 2], now[i / 2 + LANES / 2], low + i % 2 * LANES / 2);
    }
    UNROLLED for (int i = 0; i < LANES; i++) now[i] = next[i];
  }
  UNROLLED for (int i = 0; i < LANES; i++) memcpy(at.to + i * at.to_pitch, &now[i], sizeof *now);
}

/* The last tile of each axis steps back to be whole. */
INLINE void transpose_tile(cpu_transposition matrix, int64_t row, int64_t column, tile shape) {
  row = cpu_min(row, matrix.rows - shape.tall);
  column = cpu_min(column, matrix.columns - shape.wide);
  matrix.from += row * matrix.from_pitch + column * shape.size;
  matrix.to += column * matrix.to_pitch + row * shape.size;
  if (shape.tall == shape.wide)
    transpose_square(matrix);
  else
    transpose_narrow(matrix, shape);
}

/* False if no tile fits. The inner loop follows the side whose rows lie further apart, since they
 * may share one set of the cache. */
INLINE bool transpose_in(cpu_transposition matrix, tile shape) {
  if (matrix.rows < shape.tall || matrix.columns < shape.wide) return false;
  if (matrix.from_pitch > matrix.to_pitch) {
    for (int64_t row = 0; row < matrix.rows; row += shape.tall)
      for (int64_t column = 0; column < matrix.columns; column += shape.wide)
        transpose_tile(matrix, row, column, shape);
  } else {
    for (int64_t column = 0; column < matrix.columns; column += shape.wide)
      for (int64_t row = 0; row < matrix.rows; row += shape.tall)
        transpose_tile(matrix, row, column, shape);
  }
  return true;
}

INLINE void transpose(cpu_transposition matrix, int size) {
  if (VECTOR_BYTES == 64 && size == sizeof(lane) &&
      transpose_in(matrix, (tile){LANES, LANES, size}))
    return;
  if (transpose_in(matrix, (tile){2 * HALF / size, HALF / size, size})) return;
  for (int64_t row = 0; row < matrix.rows; row++)
    for (int64_t column = 0; column < matrix.columns; column++)
      memcpy(matrix.to + column * matrix.to_pitch + row * size,
             matrix.from + row * matrix.from_pitch + column * size, size);
}

static void transpose_elements(cpu_transposition matrix) { transpose(matrix, sizeof(element)); }
static void transpose_indices(cpu_transposition matrix) { transpose(matrix, sizeof(int64_t)); }

#endif
