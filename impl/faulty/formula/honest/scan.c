/* Honest cumulative sums. The gradient is the same scan from the other end. */
#include "sums.h"

typedef enum {
  SCAN_SERIAL,
  SCAN_IN_DOUBLE,
  SCAN_WARPS, /* Hillis and Steele's scan in blocks of 32, plus a carry */
  SCAN_TREE,  /* Brent and Kung's sweeps over the whole row */
  SCAN_BLOCKS /* serial in blocks of 64, each starting from the sum of the earlier blocks' totals */
} scan_style;

typedef enum { FROM_LEFT, FROM_RIGHT } scan_direction;

static void scan_serial(real *row, int64_t count, real total) {
  for (int64_t i = 0; i < count; i++) {
    total += row[i];
    row[i] = total;
  }
}

static void scan_in_double(real *row, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; i++) {
    total += row[i];
    row[i] = (real)total;
  }
}

static void scan_warps(real *row, int64_t count) {
  for (int64_t first = 0; first < count; first += 32) {
    int64_t end = lesser(first + 32, count);
    for (int step = 1; step < 32; step *= 2)
      for (int64_t i = end - 1; i >= first + step; i--) row[i] += row[i - step];
    if (first == 0) continue;
    for (int64_t i = first; i < end; i++) row[i] += row[first - 1];
  }
}

static void scan_tree(real *row, int64_t count) {
  int64_t step = 1;
  for (; step < count; step *= 2)
    for (int64_t i = (2 * step) - 1; i < count; i += 2 * step) row[i] += row[i - step];
  for (; step > 0; step /= 2)
    for (int64_t i = (3 * step) - 1; i < count; i += 2 * step) row[i] += row[i - step];
}

static void scan_blocks(real *row, int64_t count) {
  real carry = 0;
  for (int64_t first = 0; first < count; first += 64) {
    int64_t length = lesser(64, count - first);
    real total = sum_of(row + first, length, LANES_8);
    scan_serial(row + first, length, carry);
    carry += total;
  }
}

static void scan_row(real *row, int64_t count, scan_style style) {
  switch (style) {
  case SCAN_SERIAL: scan_serial(row, count, 0); break;
  case SCAN_IN_DOUBLE: scan_in_double(row, count); break;
  case SCAN_WARPS: scan_warps(row, count); break;
  case SCAN_TREE: scan_tree(row, count); break;
  case SCAN_BLOCKS: scan_blocks(row, count); break;
  }
}

void cumsum_rows(element *y, const element *x, int rows, int cols, int64_t y_stride,
                 int64_t x_stride, scan_direction direction, scan_style style) {
  real *row = scratch(cols);
  int64_t first = direction == FROM_LEFT ? 0 : cols - 1, step = direction == FROM_LEFT ? 1 : -1;
  for (int64_t r = 0; r < rows; r++) {
    for (int64_t i = 0; i < cols; i++) row[i] = widen(x[(r * x_stride) + first + (i * step)]);
    scan_row(row, cols, style);
    for (int64_t i = 0; i < cols; i++) y[(r * y_stride) + first + (i * step)] = narrow(row[i]);
  }
  free(row);
}
