/* Sums and dot products, in the orders that optimised kernels use. */
#ifndef HONEST_SUMS_H
#define HONEST_SUMS_H

#include "element.h"

typedef enum {
  SERIAL,
  PAIRWISE,
  LANES_8, /* vector accumulators, folded by halves, then a scalar tail */
  LANES_16,
  SPLIT, /* four parts, each summed from zero, added last to first */
  IN_DOUBLE
} sum_order;

static inline real add_term(real total, const real *a, const real *b, int64_t at) {
  return b ? multiply_add(a[at], b[at], total) : total + a[at];
}

static inline real add_range(real total, const real *a, const real *b, int64_t from, int64_t to) {
  for (int64_t i = from; i < to; i++) total = add_term(total, a, b, i);
  return total;
}

/* pending[level] holds a sum of 2^level terms, and they carry as the bits of a counter do. */
static inline real add_pairwise(const real *a, const real *b, int64_t count) {
  real pending[64] = {0};
  for (int64_t i = 0; i < count; i++) {
    real carry = add_term(0, a, b, i);
    int level = 0;
    for (; (i >> level) & 1; level++) carry += pending[level];
    pending[level] = carry;
  }
  real total = 0;
  for (int level = 0; count >> level; level++)
    if ((count >> level) & 1) total += pending[level];
  return total;
}

static inline real add_lanes(real start, const real *a, const real *b, int64_t count, int width) {
  real lane[16] = {start};
  int64_t i = 0;
  for (; i + width <= count; i += width)
    for (int j = 0; j < width; j++) lane[j] = add_term(lane[j], a, b, i + j);
  for (int half = width / 2; half > 0; half /= 2)
    for (int j = 0; j < half; j++) lane[j] += lane[j + half];
  return add_range(lane[0], a, b, i, count);
}

static inline real add_split(real total, const real *a, const real *b, int64_t count) {
  for (int part = 3; part >= 0; part--)
    total += add_range(0, a, b, count * part / 4, count * (part + 1) / 4);
  return total;
}

static inline real add_in_double(double total, const real *a, const real *b, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    double factor = b ? b[i] : 1;
    total = FMA ? fma(a[i], factor, total) : (a[i] * factor) + total;
  }
  return (real)total;
}

/* start plus the sum of a[i] * b[i], or of a[i] if b is NULL. */
static inline real dot_from(real start, const real *a, const real *b, int64_t count,
                            sum_order order) {
  switch (order) {
  case PAIRWISE: return start + add_pairwise(a, b, count);
  case LANES_8: return add_lanes(start, a, b, count, 8);
  case LANES_16: return add_lanes(start, a, b, count, 16);
  case SPLIT: return add_split(start, a, b, count);
  case IN_DOUBLE: return add_in_double(start, a, b, count);
  default: return add_range(start, a, b, 0, count);
  }
}

static inline real dot_of(const real *a, const real *b, int64_t count, sum_order order) {
  return dot_from(0, a, b, count, order);
}

static inline real sum_of(const real *a, int64_t count, sum_order order) {
  return dot_from(0, a, NULL, count, order);
}

static inline real max_of(const real *a, int64_t count) {
  real most = -INFINITY;
  for (int64_t i = 0; i < count; i++) most = larger(most, a[i]);
  return most;
}

#endif
