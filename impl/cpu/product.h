/* A product of two matrices that lie scattered in tensors. For each group, row and column,
 *
 *     result[row, column] = bias[column] + the sum over terms of left[row, term] * right[term,
 * column]
 *
 * Each index stands for up to four dimensions with strides of their own, so one routine serves the
 * convolution and both its gradients, in any layout. Sums are kept in lanes, and rounded once. */
#ifndef CPU_PRODUCT_H
#define CPU_PRODUCT_H

#include "cpu.h"

enum { LEFT, RIGHT, RESULT, BIAS, OPERANDS };
enum { GROUPS, ROWS, COLUMNS, TERMS, INDICES };
enum { DIMENSIONS = AXES + 1 };

/* A position, or the distance between two, counted in the elements of each operand. */
typedef struct cpu_offsets {
  int64_t in[OPERANDS];
} cpu_offsets;

typedef struct cpu_dimension {
  int64_t size;
  cpu_offsets step;
} cpu_dimension;

typedef struct cpu_product {
  void *data[OPERANDS]; /* the bias may be NULL */
  cpu_offsets origin;
  cpu_dimension index[INDICES][DIMENSIONS];
} cpu_product;

static inline void cpu_move(cpu_offsets *at, const cpu_offsets *step, int64_t times) {
  for (int operand = 0; operand < OPERANDS; operand++) at->in[operand] += step->in[operand] * times;
}

/* One thread's part in a series of products. Every thread goes through the whole series, and takes
 * each `lots`-th piece. The caller frees `memory`, which starts as NULL. */
typedef struct cpu_share {
  const cpu_kernels *kernels;
  int lot, lots;
  int64_t pieces; /* so far */
  void *memory;
  size_t bytes;
} cpu_share;

/* Returns false if memory ran out. */
bool cpu_multiply(cpu_product product, cpu_share *share);

/* Part of a matrix, as rows of lanes `pitch` apart, each with room for whole vectors. In its
 * tensor, an element lies at its row's offset plus its column's.
 *
 * The kernels `pack` and `unpack` copy from and to the tensor. `multiply` adds left times right to
 * sums; a left block that is `turned` has a row for each term. */
struct cpu_block {
  void *lanes;
  int64_t pitch, rows, columns;
  const int64_t *row_offsets, *column_offsets;
};

/* A product with too few rows or columns to be worth packing, as a depthwise convolution is, goes
 * to `multiply_along` a line at a time. Vectors lie along that line, which is one dimension of
 * results or, if it is `summed`, one more of the terms of a single result. */
struct cpu_line {
  const cpu_product *product;
  cpu_offsets at;
  cpu_dimension along;
  bool summed;
};

#endif
