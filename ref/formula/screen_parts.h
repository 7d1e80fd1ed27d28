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

/* A product may read and write up to so many numbers past the end of each array. */
enum { KD_SCREEN_LANES = 8 };

/* The factors are row-major matrices, one after another. */
typedef struct {
  int64_t batch, rows, depth, columns;
  const double *left, *right;
  const double *bias; /* a row that is added to each, or NULL */
  double *terms;      /* room for a number for each element of the result */
} kd_screened_product;

/* Gives how many of the ranges say nothing. */
int64_t kd_screen_product(const kd_arithmetic *rules, const kd_screened_product *product,
                          kd_ranges ranges);

#endif
