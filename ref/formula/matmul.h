/* One product of two matrices of intervals. */
#ifndef KD_REF_FORMULA_MATMUL_H
#define KD_REF_FORMULA_MATMUL_H

#include "ref/formula/interval.h"

/* Lines of `depth` elements: the rows of the first factor, or the columns of the second. */
typedef struct {
  const kd_interval *first;
  int64_t count, line_step, depth_step;
  bool is_given; /* a kernel has no need to round it */
} kd_factor;

/* Writes the result by rows. */
void kd_multiply_matrices(const kd_arithmetic *rules, kd_factor left, kd_factor right,
                          int64_t depth, kd_interval *result);

#endif
