/* The oracle's own bound for a product of exact factors, a little narrower. */
#include "ref/formula/screen_parts.h"

typedef double lanes __attribute__((vector_size(KD_SCREEN_LANES * sizeof(double)), aligned(8)));
typedef int64_t lane_bits __attribute__((vector_size(sizeof(lanes))));

#define ABSOLUTE(numbers) ((lanes)((lane_bits)(numbers)&INT64_MAX))

/* Lanes past the end of a row hold anything, and the next row writes over them. */
KD_VECTORISED void multiply(const kd_screened_product *shared, double *values, double *masses) {
  const kd_screened_product p = *shared;
  const lanes zero = {0}, units = zero + 0x1p52; /* whose lowest bit is worth 1 */
  for (int64_t matrix = 0, at = 0; matrix < p.batch; matrix++)
    for (int64_t row = 0; row < p.rows; row++, at += p.columns)
      for (int64_t column = 0; column < p.columns; column += KD_SCREEN_LANES) {
        const double *a = p.left + (matrix * p.rows + row) * p.depth;
        const double *b = p.right + matrix * p.depth * p.columns + column;
        lanes value = p.bias ? *(const lanes *)(p.bias + column) : zero;
        lanes mass = ABSOLUTE(value);
        lane_bits terms = (lane_bits)units;
#pragma GCC unroll 1
        for (int64_t i = 0; i < p.depth; i++, b += p.columns) {
          const lanes term = a[i] * *(const lanes *)b;
          value += term;
          mass += ABSOLUTE(term);
          terms -= (lane_bits)ABSOLUTE(term) > 0;
        }
        *(lanes *)(values + at + column) = value;
        *(lanes *)(masses + at + column) = mass;
        *(lanes *)(p.terms + at + column) = (lanes)terms - units;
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
  multiply(product, ranges.low, ranges.high);
  return bound(rules, product->terms, product->batch * product->rows * product->columns, ranges.low,
               ranges.high);
}
