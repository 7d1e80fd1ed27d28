/* The mean and the variance of a row, for the reductions and the norms. */
#ifndef HONEST_MOMENTS_H
#define HONEST_MOMENTS_H

#include <assert.h>

#include "functions.h"
#include "sums.h"

typedef enum {
  TWO_PASS,
  WELFORD,
  WELFORD_LANES, /* eight lanes, merged in a tree by Chan's formula */
  CHAN_BLOCKS    /* two passes over each block of 32, merged in turn */
} moments_style;

typedef struct {
  real count, mean;
  real squares; /* the sum of the squared distances from the mean */
} moments;

static inline void welford_add(moments *state, real x, math_style math) {
  real delta = x - state->mean;
  state->count += 1;
  state->mean += quotient(delta, state->count, math);
  state->squares = multiply_add(delta, x - state->mean, state->squares);
}

static inline moments chan_merge(moments a, moments b, math_style math) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  real count = a.count + b.count, delta = b.mean - a.mean;
  real share = quotient(b.count, count, math);
  return (moments){count, multiply_add(delta, share, a.mean),
                   multiply_add(delta * share * a.count, delta, a.squares + b.squares)};
}

static inline moments welford(const real *x, int64_t count, int width, math_style math) {
  moments lane[8] = {{0, 0, 0}};
  for (int64_t i = 0; i < count; i++) welford_add(&lane[i % width], x[i], math);
  for (int half = width / 2; half > 0; half /= 2)
    for (int j = 0; j < half; j++) lane[j] = chan_merge(lane[j], lane[j + half], math);
  return lane[0];
}

static inline moments two_pass(const real *x, int64_t count, sum_order order, math_style math) {
  real *centred = scratch(count);
  real mean = quotient(sum_of(x, count, order), (real)count, math);
  for (int64_t i = 0; i < count; i++) centred[i] = x[i] - mean;
  real squares = dot_of(centred, centred, count, order);
  free(centred);
  return (moments){(real)count, mean, squares};
}

static inline moments moments_of(const real *x, int64_t count, moments_style style, sum_order order,
                                 math_style math) {
  if (style == WELFORD) return welford(x, count, 1, math);
  if (style == WELFORD_LANES) return welford(x, count, 8, math);
  int64_t block = style == CHAN_BLOCKS ? 32 : count;
  moments all = {0, 0, 0};
  for (int64_t i = 0; i < count; i += block)
    all = chan_merge(all, two_pass(x + i, lesser(block, count - i), order, math), math);
  /* A huge constant row overflows the sum, or the square of the mean's error, but not Welford. */
  return isfinite(all.squares) ? all : welford(x, count, 1, math);
}

static inline real rstd_of(moments row, real eps, math_style math) {
  return inverse_root(quotient(row.squares, row.count, math) + eps, math);
}

/* The moments about zero, which RMS norm uses. */
static inline moments raw_moments(const real *x, int64_t count, sum_order order) {
  assert(x); /* dot_of would take a NULL second operand for a plain sum. */
  return (moments){(real)count, 0, dot_of(x, x, count, order)};
}

#endif
