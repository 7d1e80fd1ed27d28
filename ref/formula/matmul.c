/* Each element is the sum of kd_product's terms. Between finite lines every part of that sum is a
 * dot product, so those are taken together. */
#include "ref/formula/matmul.h"

#include <stdlib.h>

#include "ref/formula/lines.h"

enum { MIDDLE, RADIUS, MORE_RADIUS, MASS, MORE_MASS, PEAK, TERMS, PARTS = 8 };

typedef struct {
  double of[PARTS];
} parts;

typedef struct {
  kd_interval *elements;
  parts *parts;
  bool finite, whole;
} line;

/* A 16-bit operand may be rounded twice: once scaled, and once for the matrix unit. The scale is
 * not known, so neither is where its subnormals start. */
static kd_interval as_operand(const kd_arithmetic *rules, kd_interval x, bool is_given) {
  enum { LARGEST_SCALE = 16 };
  const bool rounds = rules->storage && !is_given;
  if (!isfinite(x.low) && !isfinite(x.high)) return x;
  if (x.mass == 0 && kd_is_bounded(&x)) return x;
  x = kd_inexact(rules, x);
  if (!rounds && !rules->tf32) return x;
  const kd_dtype_info *type = &kd_dtypes[rules->storage];
  const double size = kd_is_bounded(&x) ? kd_magnitude(&x) : fabs(isfinite(x.low) ? x.low : x.high);
  const double error = !rounds ? size * 0x1p-10
                               : 2 * size / (double)(1 << type->digits) +
                                     kd_lesser(size, LARGEST_SCALE * (double)type->least_subnormal);
  if (rounds && size + error > (double)type->highest) return KD_ANY_INTERVAL;
  return (kd_interval){x.low - error, x.high + error, x.mass + error, x.peak,
                       x.terms,       x.nan,          false};
}

static parts parts_of(const kd_interval *x, bool is_left) {
  const double middle = x->low / 2 + x->high / 2, radius = x->high / 2 - x->low / 2;
  const double size = kd_magnitude(x), mass = kd_greater(x->mass, size);
  const double peak = kd_greater(1, x->peak), counts = x->terms > 0;
  if (is_left) return (parts){{middle, fabs(middle), radius, mass, size, peak, counts}};
  return (parts){{middle, radius, size, size, mass - size, peak, counts}};
}

static void load(const kd_arithmetic *rules, kd_factor factor, int64_t which, int64_t depth,
                 bool is_left, line *into) {
  into->finite = into->whole = true;
  for (int64_t i = 0; i < depth; i++) {
    const kd_interval *x = factor.first + which * factor.line_step + i * factor.depth_step;
    into->elements[i] = as_operand(rules, *x, factor.is_given);
    into->parts[i] = parts_of(&into->elements[i], is_left);
    into->finite &= kd_is_finite(&into->elements[i]);
    into->whole &= into->elements[i].whole;
  }
}

static kd_interval finite_dot(const kd_arithmetic *rules, const line *a, const line *b,
                              int64_t depth) {
  double sum[PARTS] = {0};
  for (int64_t i = 0; i < depth; i++)
#pragma GCC unroll 8
    for (int part = 0; part < PARTS; part++)
      sum[part] += a->parts[i].of[part] * b->parts[i].of[part];
  const double mass = sum[MASS] + sum[MORE_MASS];
  if (!(sum[PEAK] <= rules->top)) return KD_ANY_INTERVAL;
  const bool whole = a->whole && b->whole && mass < rules->whole_limit;
  const double error = whole ? 0
                             : sum[RADIUS] + sum[MORE_RADIUS] +
                                   kd_roundings(rules->u, sum[TERMS]) * mass +
                                   rules->tiny * sum[PEAK];
  if (!(error < INFINITY)) return KD_ANY_INTERVAL;
  return (kd_interval){sum[MIDDLE] - error,
                       sum[MIDDLE] + error,
                       mass + error,
                       sum[PEAK],
                       (float)sum[TERMS],
                       false,
                       whole};
}

/* A zero among the inputs, unlike one of padding, is no mask, so with `given` it hides no NaN or infinity. */
static kd_interval any_dot(const kd_arithmetic *rules, const line *a, const line *b, int64_t depth,
                           bool given, kd_interval *terms) {
  for (int64_t i = 0; i < depth; i++) {
    terms[i] = kd_product(rules, a->elements[i], b->elements[i]);
    if (given && terms[i].nan && terms[i].low == 0 && terms[i].high == 0) return KD_NAN_INTERVAL;
  }
  return kd_sum_of_line(rules, (kd_line){terms, 1, depth});
}

void kd_multiply_matrices(const kd_arithmetic *rules, kd_factor left, kd_factor right,
                          int64_t depth, kd_interval *result) {
  /* Matrix units truncate where others round. */
  kd_arithmetic unit = *rules;
  if (rules->storage || rules->tf32) unit.u *= 2;
  const int64_t lines = left.count + 1;
  line *all = kd_reallocate(NULL, 1,
                            lines * (sizeof(line) + depth * sizeof(parts)) +
                                (lines + 1) * depth * sizeof(kd_interval));
  parts *all_parts = (parts *)(all + lines);
  kd_interval *elements = (kd_interval *)(all_parts + lines * depth);
  for (int64_t i = 0; i < lines; i++)
    all[i] = (line){.elements = elements + i * depth, .parts = all_parts + i * depth};
  for (int64_t row = 0; row < left.count; row++) load(rules, left, row, depth, true, &all[row]);
  line *column = &all[left.count];
  for (int64_t at = 0; at < right.count; at++) {
    load(rules, right, at, depth, false, column);
    for (int64_t row = 0; row < left.count; row++)
      result[row * right.count + at] =
          all[row].finite && column->finite
              ? finite_dot(&unit, &all[row], column, depth)
              : any_dot(&unit, &all[row], column, depth, left.is_given && right.is_given && !rules->has_padding,
                        elements + lines * depth);
  }
  free(all);
}
