/* The oracle's own bound for a product of exact factors, a little narrower. */
#include "ref/formula/screen_parts.h"

typedef double lanes __attribute__((vector_size(KD_SCREEN_LANES * sizeof(double)), aligned(8)));
typedef int64_t lane_bits __attribute__((vector_size(sizeof(lanes))));

#define ABSOLUTE(numbers) ((lanes)((lane_bits)(numbers)&INT64_MAX))

#define EACH_VECTOR _Pragma("GCC unroll 2") for (int v = 0; v < vectors; v++)

/* So many vectors of one row, from element `at` of the result on. Lanes past the end of the row
 * hold anything, and the next row writes over them. */
KD_INLINE void add_up(const kd_screened_product *p, const double *a, const double *b,
                      int64_t column, int vectors, kd_ranges sums, int64_t at) {
  const lanes zero = {0}, units = zero + 0x1p52; /* whose lowest bit is worth 1 */
  lanes value[2], mass[2];
  lane_bits terms[2];
  EACH_VECTOR {
    value[v] = p->bias ? ((const lanes *)(p->bias + column))[v] : zero;
    mass[v] = ABSOLUTE(value[v]);
    terms[v] = (lane_bits)units;
  }
#pragma GCC unroll 1
  for (int64_t i = 0; i < p->depth; i++, b += p->columns) EACH_VECTOR {
      const lanes term = a[i] * ((const lanes *)(b + column))[v];
      value[v] += term;
      mass[v] += ABSOLUTE(term);
      terms[v] -= (lane_bits)ABSOLUTE(term) > 0;
    }
  EACH_VECTOR {
    ((lanes *)(sums.low + at))[v] = value[v];
    ((lanes *)(sums.high + at))[v] = mass[v];
    ((lanes *)(p->terms + at))[v] = (lanes)terms[v] - units;
  }
}

KD_VECTORISED void multiply(const kd_screened_product *shared, kd_ranges sums) {
  const kd_screened_product p = *shared;
  const double *a = p.left, *b = p.right;
  for (int64_t matrix = 0, at = 0; matrix < p.batch; matrix++, b += p.depth * p.columns)
    for (int64_t row = 0; row < p.rows; row++, a += p.depth, at += p.columns) {
      int64_t column = 0;
      for (; column + KD_SCREEN_LANES < p.columns; column += 2 * KD_SCREEN_LANES)
        add_up(&p, a, b, column, 2, sums, at + column);
      if (column < p.columns) add_up(&p, a, b, column, 1, sums, at + column);
    }
}

KD_INLINE bool is_whole(double size) { return size + 0x1p52 - 0x1p52 == size; }

/* It takes the values in `low` and the masses in `high`. A whole mass is taken to be of integers.
 */
KD_VECTORISED int64_t bound(const kd_arithmetic *rules, const double *restrict terms, int64_t count,
                            double *restrict low, double *restrict high) {
  const double u = 0.99 * rules->u, tiny = 0.99 * rules->tiny;
  const double top = 1.01 * rules->top, limit = rules->whole_limit;
  int64_t unjudged = 0;
  for (int64_t i = 0; i < count; i++) {
    const double value = low[i], mass = high[i];
    const bool finite = mass < INFINITY,
               exact = (terms[i] == 0) | (is_whole(mass) & (mass < limit));
    const bool overflows = finite & (mass > top);
    const double radius = exact ? 0 : overflows ? INFINITY : u * terms[i] * mass + tiny;
    low[i] = value - radius, high[i] = value + radius;
    unjudged += finite & kd_says_nothing(radius, mass);
  }
  return unjudged;
}

int64_t kd_screen_product(const kd_arithmetic *rules, const kd_screened_product *product,
                          kd_ranges ranges) {
  multiply(product, ranges);
  return bound(rules, product->terms, product->batch * product->rows * product->columns, ranges.low,
               ranges.high);
}
