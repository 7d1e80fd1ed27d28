/* The screen's rules. Each gives a range for every element of its result, in row-major order. */
#ifndef KD_REF_FORMULA_SCREEN_PARTS_H
#define KD_REF_FORMULA_SCREEN_PARTS_H

#include "ref/formula/interval.h"

/* A high end that is not finite also allows whatever else is not finite. */
typedef struct {
  double *low, *high;
} kd_ranges;

/* It takes the logits in `ranges.high`. */
void kd_screen_softmax(const kd_arithmetic *rules, int64_t rows, int64_t length, kd_ranges ranges);

/* What a number brings to the four dot products that give an element of a product. */
typedef double kd_dot_parts __attribute__((vector_size(4 * sizeof(double)), aligned(8)));

void kd_make_dot_parts(const double *numbers, int64_t count, kd_dot_parts *parts);

/* Dense matrices, one after another. Their lines are the rows of the first factor, or the columns
 * of the second. */
typedef struct {
  const kd_dot_parts *first;
  int64_t lines, line_step, depth_step;
} kd_screened_factor;

typedef struct {
  int64_t batch, depth;
  kd_screened_factor left, right;
  kd_dot_parts *sums; /* room for one for each element of the result */
} kd_screened_product;

/* Gives how many of the ranges say nothing. */
int64_t kd_screen_product(const kd_arithmetic *rules, const kd_screened_product *product,
                          kd_ranges ranges);

#endif
