/* The kernels of a blocked product; product.h describes them. */
#ifndef CPU_MATRICES_H
#define CPU_MATRICES_H

#include "access.h"
#include "product.h"

/* A tile of sums stays in registers, of which AVX-512 has twice as many. */
enum { TILE_ROWS = 6, TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };

/* A block is copied in bands of rows, so that lines of either direction are used up while cached.
 */
enum { BAND_ROWS = 32 };

/* Whether a block has a whole vector of adjacent elements from this column on. */
static bool adjacent(const cpu_block *block, int64_t column) {
  const int64_t *offsets = block->column_offsets + column;
  if (column + LANES > block->columns) return false;
  int64_t strays = 0;
  for (int i = 1; i < LANES; i++) strays |= offsets[i] - offsets[0] - i;
  return strays == 0;
}

/* Spare lanes repeat the last column. */
static void pack(const cpu_block *block, const void *elements) {
  const int64_t pitch = block->pitch, *row_offsets = block->row_offsets;
  for (int64_t band = 0; band < block->rows; band += BAND_ROWS)
    for (int64_t column = 0; column < block->columns; column += LANES) {
      const int64_t end = cpu_min(band + BAND_ROWS, block->rows);
      lane *to = (lane *)block->lanes + column;
      if (adjacent(block, column)) {
        const element *from = (const element *)elements + block->column_offsets[column];
        for (int64_t row = band; row < end; row++)
          write_vector(to + row * pitch, 1, LANES, load(from + row_offsets[row]), false);
        continue;
      }
      int64_t offsets[LANES];
      for (int i = 0; i < LANES; i++)
        offsets[i] = block->column_offsets[cpu_min(column + i, block->columns - 1)];
      for (int64_t row = band; row < end; row++) {
        const element *from = (const element *)elements + row_offsets[row];
        packed gathered = {0};
        UNROLLED for (int i = 0; i < LANES; i++) gathered[i] = from[offsets[i]];
        write_vector(to + row * pitch, 1, LANES, widen(gathered), false);
      }
    }
}

static void unpack(const cpu_block *block, void *elements) {
  for (int64_t band = 0; band < block->rows; band += BAND_ROWS)
    for (int64_t column = 0; column < block->columns; column += LANES) {
      const int64_t *offsets = block->column_offsets + column;
      const int64_t count = cpu_min(block->columns - column, LANES);
      const bool whole = adjacent(block, column);
      for (int64_t row = band; row < cpu_min(band + BAND_ROWS, block->rows); row++) {
        const packed values =
            narrow(read_vector((lane *)block->lanes + row * block->pitch + column, 1, LANES));
        element *to = (element *)elements + block->row_offsets[row];
        if (whole) {
          write_packed(to + offsets[0], 1, LANES, values, false);
          continue;
        }
        for (int i = 0; i < count; i++) to[offsets[i]] = values[i];
      }
    }
}

/* Rows past the block's end repeat its last one. */
INLINE void multiply_tile(const cpu_block *sums, const cpu_block *left, bool turned,
                          const cpu_block *right, int64_t first_row, int64_t column, int vectors) {
  const int64_t row_step = turned ? 1 : left->pitch, term_step = turned ? left->pitch : 1;
  const lane *factors[TILE_ROWS];
  lane *kept[TILE_ROWS];
  vector tile[TILE_ROWS][TILE_VECTORS];
  UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
    const int64_t row = cpu_min(first_row + r, sums->rows - 1);
    factors[r] = (const lane *)left->lanes + row * row_step;
    kept[r] = (lane *)sums->lanes + row * sums->pitch + column;
    UNROLLED for (int v = 0; v < vectors; v++) tile[r][v] =
        read_vector(kept[r] + v * LANES, 1, LANES);
  }
  const lane *next = (const lane *)right->lanes + column;
  for (int64_t term = 0; term < right->rows; term++, next += right->pitch) {
    UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        tile[r][v] += factors[r][term * term_step] * read_vector(next + v * LANES, 1, LANES);
      }
    }
  }
  UNROLLED for (int r = 0; r < TILE_ROWS; r++) {
    UNROLLED for (int v = 0; v < vectors; v++)
        write_vector(kept[r] + v * LANES, 1, LANES, tile[r][v], false);
  }
}

static void multiply(const cpu_block *sums, const cpu_block *left, bool turned,
                     const cpu_block *right) {
  int64_t column = 0;
  for (; column + (TILE_VECTORS - 1) * LANES < sums->columns; column += TILE_VECTORS * LANES)
    for (int64_t row = 0; row < sums->rows; row += TILE_ROWS)
      multiply_tile(sums, left, turned, right, row, column, TILE_VECTORS);
  for (; column < sums->columns; column += LANES)
    for (int64_t row = 0; row < sums->rows; row += TILE_ROWS)
      multiply_tile(sums, left, turned, right, row, column, 1);
}

#endif
