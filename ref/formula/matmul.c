/* Each element is the sum of kd_product's terms. Between finite lines every part of that sum is a
 * dot product, so those are taken together. */
#include "ref/formula/matmul.h"

#include <stdlib.h>

#include "ref/formula/lines.h"

/* The parts of an element that go into four dot products. Between exact factors, the first four
 * products are all that there is; otherwise the second four add to them. */
enum { MIDDLE, MASS, PEAK, TERMS, PARTS };
enum { RADIUS, MORE_RADIUS, MORE_MASS };

typedef struct {
  double of[PARTS];
} parts;

typedef struct {
  const kd_factor *factor;
  const kd_interval *first;
  bool is_left, finite, whole, exact, holds_nan;
  parts *main;
  /* These two are filled in only once they are needed. */
  bool has_rest;
  parts *more;
  kd_interval *elements;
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

static void load(const kd_arithmetic *rules, int64_t which, int64_t depth, line *into) {
  const kd_factor factor = *into->factor;
  const bool as_it_is = !rules->tf32 && (factor.is_given || !rules->storage);
  const bool is_left = into->is_left;
  bool finite = true, whole = true, exact = true, holds_nan = false;
  const kd_interval *at = into->first = factor.first + which * factor.line_step;
  for (parts *to = into->main; to < into->main + depth; to++, at += factor.depth_step) {
    kd_interval changed;
    const kd_interval *x = at;
    if (!as_it_is || at->terms > 1) changed = as_operand(rules, *at, factor.is_given), x = &changed;
    const double size = kd_magnitude(x), mass = kd_greater(x->mass, size);
    *to = (parts){
        {x->low / 2 + x->high / 2, is_left ? mass : size, kd_greater(1, x->peak), x->terms > 0}};
    finite &= !x->nan & (fabs(size) < INFINITY);
    whole &= x->whole;
    exact &= (x->low == x->high) & (mass == size);
    holds_nan |= kd_only_nan(x);
  }
  into->finite = finite, into->whole = whole, into->exact = exact, into->holds_nan = holds_nan;
  into->has_rest = false;
}

static void load_rest(const kd_arithmetic *rules, int64_t depth, line *into) {
  for (int64_t i = 0; i < depth; i++) {
    const kd_interval x = into->elements[i] =
        as_operand(rules, into->first[i * into->factor->depth_step], into->factor->is_given);
    const double radius = x.high / 2 - x.low / 2, size = kd_magnitude(&x);
    into->more[i] = into->is_left ? (parts){{fabs(into->main[i].of[MIDDLE]), radius, size}}
                                  : (parts){{radius, size, kd_greater(x.mass, size) - size}};
  }
  into->has_rest = true;
}

static inline parts dot(const parts *a, const parts *b, int64_t depth) {
  parts sum = {{0}};
  for (int64_t i = 0; i < depth; i++)
#pragma GCC unroll 4
    for (int part = 0; part < PARTS; part++) sum.of[part] += a[i].of[part] * b[i].of[part];
  return sum;
}

static inline kd_interval finite_dot(const kd_arithmetic *rules, const line *a, const line *b,
                                     int64_t depth) {
  const parts main = dot(a->main, b->main, depth);
  const parts more = a->exact && b->exact ? (parts){{0}} : dot(a->more, b->more, depth);
  const double *sum = main.of;
  const double mass = sum[MASS] + more.of[MORE_MASS];
  if (!(sum[PEAK] <= rules->top)) return KD_ANY_INTERVAL;
  const bool whole = a->whole && b->whole && mass < rules->whole_limit;
  const double error = whole ? 0
                             : more.of[RADIUS] + more.of[MORE_RADIUS] +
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

/* A zero among the inputs, unlike one of padding, is no mask, so with `given` it hides no NaN or
 * infinity. */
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
  const bool given = left.is_given && right.is_given && !rules->has_padding;
  const int64_t lines = left.count + 1;
  line *all = kd_reallocate(NULL, 1,
                            lines * (sizeof(line) + 2 * depth * sizeof(parts)) +
                                (lines + 1) * depth * sizeof(kd_interval));
  parts *all_parts = (parts *)(all + lines);
  kd_interval *elements = (kd_interval *)(all_parts + 2 * lines * depth);
  for (int64_t i = 0; i < lines; i++)
    all[i] = (line){.factor = i < left.count ? &left : &right,
                    .is_left = i < left.count,
                    .main = all_parts + i * depth,
                    .more = all_parts + (lines + i) * depth,
                    .elements = elements + i * depth};
  for (int64_t row = 0; row < left.count; row++) load(rules, row, depth, &all[row]);
  line *column = &all[left.count];
  for (int64_t at = 0; at < right.count; at++) {
    load(rules, at, depth, column);
    for (line *row = all; row < column; row++) {
      kd_interval *to = &result[(row - all) * right.count + at];
      const bool finite = row->finite && column->finite;
      if (given && (row->holds_nan || column->holds_nan)) {
        *to = KD_NAN_INTERVAL;
        continue;
      }
      if (!finite || !row->exact || !column->exact) {
        if (!row->has_rest) load_rest(rules, depth, row);
        if (!column->has_rest) load_rest(rules, depth, column);
      }
      if (finite)
        kd_put(to, finite_dot(&unit, row, column, depth));
      else
        *to = any_dot(&unit, row, column, depth, given, elements + lines * depth);
    }
  }
  free(all);
}
