/* The oracle's own bound for a product of exact factors, a little narrower. */
#include "ref/formula/screen_parts.h"

enum { VALUE, MASS, PEAK, TERMS };

/* A term counts this much more than 1 for a factor that is no integer. So a count of terms is whole
 * only if they all are. */
#define NOT_WHOLE 0x1p-24

KD_INLINE bool is_whole(double size) { return size + 0x1p52 - 0x1p52 == size; }

KD_VECTORISED void make_parts(const double *numbers, int64_t count, double *restrict parts) {
  for (int64_t i = 0; i < count; i++) {
    const double size = fabs(numbers[i]);
    parts[4 * i + VALUE] = numbers[i];
    parts[4 * i + MASS] = size;
    parts[4 * i + PEAK] = kd_greater(size, 1);
    parts[4 * i + TERMS] = (size > 0 ? 1 : 0.0) + (is_whole(size) ? 0 : NOT_WHOLE);
  }
}

void kd_make_dot_parts(const double *numbers, int64_t count, kd_dot_parts *parts) {
  make_parts(numbers, count, (double *)parts);
}

/* One line of `a` with `width` lines of `b`. */
KD_INLINE void add_up(kd_screened_factor a, kd_screened_factor b, int64_t depth, int width,
                      kd_dot_parts *to, int64_t step) {
  kd_dot_parts first = {0}, second = {0}, third = {0}, fourth = {0};
#pragma GCC unroll 1
  for (; depth > 0; depth--, a.first += a.depth_step, b.first += b.depth_step) {
    first += *a.first * *b.first;
    if (width > 1) second += *a.first * b.first[b.line_step];
    if (width > 2) third += *a.first * b.first[2 * b.line_step];
    if (width > 3) fourth += *a.first * b.first[3 * b.line_step];
  }
  *to = first;
  if (width > 1) to[step] = second;
  if (width > 2) to[2 * step] = third;
  if (width > 3) to[3 * step] = fourth;
}

KD_VECTORISED void multiply(const kd_screened_product *product) {
  const int64_t depth = product->depth, columns = product->right.lines;
  const bool across = columns >= product->left.lines;
  const kd_screened_factor few = across ? product->left : product->right;
  const kd_screened_factor many = across ? product->right : product->left;
  const int64_t step = across ? 1 : columns, other_step = across ? columns : 1;
  for (int64_t matrix = 0, batch = product->batch; matrix < batch; matrix++)
    for (int64_t line = 0, width; line < many.lines; line += width) {
      kd_screened_factor a = few, b = many;
      a.first += matrix * few.lines * depth;
      b.first += matrix * many.lines * depth + line * many.line_step;
      kd_dot_parts *to = product->sums + matrix * few.lines * many.lines + line * step;
      width = kd_min(many.lines - line, 4);
      for (int64_t i = 0; i < few.lines; i++, a.first += a.line_step, to += other_step)
        switch (width) {
        case 1: add_up(a, b, depth, 1, to, step); break;
        case 2: add_up(a, b, depth, 2, to, step); break;
        case 3: add_up(a, b, depth, 3, to, step); break;
        default: add_up(a, b, depth, 4, to, step);
        }
    }
}

KD_VECTORISED int64_t bound(const kd_arithmetic *rules, const double *sums, int64_t count,
                            double *restrict low, double *restrict high) {
  const double u = 0.99 * rules->u * (rules->storage ? 2 : 1), tiny = 0.99 * rules->tiny;
  const double top = rules->top, limit = rules->whole_limit;
  int64_t unjudged = 0;
  for (int64_t i = 0; i < count; i++) {
    const double value = sums[4 * i + VALUE], mass = sums[4 * i + MASS], peak = sums[4 * i + PEAK],
                 terms = sums[4 * i + TERMS];
    const bool finite = mass < INFINITY, overflows = finite & (peak > 1.01 * top);
    const bool exact = is_whole(terms) & (mass < limit);
    const double radius = overflows ? INFINITY : exact ? 0 : u * terms * mass + tiny * peak;
    low[i] = value - radius, high[i] = value + radius;
    unjudged += finite & kd_says_nothing(radius, mass);
  }
  return unjudged;
}

int64_t kd_screen_product(const kd_arithmetic *rules, const kd_screened_product *product,
                          kd_ranges ranges) {
  multiply(product);
  return bound(rules, (const double *)product->sums,
               product->batch * product->left.lines * product->right.lines, ranges.low,
               ranges.high);
}
