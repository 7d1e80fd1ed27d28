/* Kernels that work along one line of elements, straight from and to their tensors. */
#ifndef CPU_LINES_H
#define CPU_LINES_H

#include "access.h"
#include "product.h"

static void add_line(void *sums, const void *elements, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t some = cpu_min(count - i, LANES);
    const vector more = load_some((const element *)elements + i * step, step, some);
    lane *sum = (lane *)sums + i;
    write_vector(sum, 1, some, read_vector(sum, 1, some) + more, false);
  }
}

static void store_line(void *elements, int64_t step, const void *sums, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES) {
    const int64_t some = cpu_min(count - i, LANES);
    const vector sum = read_vector((const lane *)sums + i, 1, some);
    write_packed((element *)elements + i * step, step, some, narrow(sum), false);
  }
}

/* Spare lanes hold anything. */
INLINE vector load_factor(const element *from, int64_t step, int64_t count) {
  if (step != 0) return load_some(from, step, count);
  packed copies = {0};
  UNROLLED for (int i = 0; i < LANES; i++) copies[i] = *from;
  return widen(copies);
}

/* Vectors of `count` lanes, each from its own place of a line on, and the factors' steps there. */
typedef struct line_part {
  int vectors;
  int64_t count, left_step, right_step;
  int64_t place[GROUP_VECTORS];
} line_part;

INLINE int64_t term_offset(const cpu_dimension *terms, int operand, int64_t i, int64_t j,
                           int64_t k) {
  return i * terms[0].step.in[operand] + j * terms[1].step.in[operand] +
         k * terms[2].step.in[operand];
}

INLINE void sum_terms(const cpu_line *line, line_part part, vector *results) {
  const cpu_dimension *terms = line->product->index[TERMS], inner = terms[DIMENSIONS - 1];
  const element *lefts = (const element *)line->product->data[LEFT] + line->at.in[LEFT];
  const element *rights = (const element *)line->product->data[RIGHT] + line->at.in[RIGHT];
  vector sums[GROUP_VECTORS] = {0};
  for (int64_t i = 0; i < terms[0].size; i++)
    for (int64_t j = 0; j < terms[1].size; j++)
      for (int64_t k = 0; k < terms[2].size; k++)
        for (int64_t l = 0; l < inner.size; l++) {
          const element *left = lefts + term_offset(terms, LEFT, i, j, k) + l * inner.step.in[LEFT];
          const element *right =
              rights + term_offset(terms, RIGHT, i, j, k) + l * inner.step.in[RIGHT];
          UNROLLED for (int v = 0; v < part.vectors; v++) {
            sums[v] +=
                load_factor(left + part.place[v] * part.left_step, part.left_step, part.count) *
                load_factor(right + part.place[v] * part.right_step, part.right_step, part.count);
          }
        }
  UNROLLED for (int v = 0; v < part.vectors; v++) results[v] = sums[v];
}

/* Adds the bias to some sums, and stores them from a place of the line on. */
INLINE void finish_sums(const cpu_line *line, int64_t place, vector sums, int64_t count) {
  const int64_t *at = line->at.in, *step = line->along.step.in;
  const element *bias = line->product->data[BIAS];
  if (bias) sums += load_factor(bias + at[BIAS] + place * step[BIAS], step[BIAS], count);
  element *result = (element *)line->product->data[RESULT] + at[RESULT] + place * step[RESULT];
  write_packed(result, step[RESULT], count, narrow(sums), false);
}

/* Where the factors are adjacent or repeated, vectors go in groups, and the last steps back so as
 * to be whole. */
static void multiply_along(const cpu_line *line) {
  const int64_t size = line->along.size, left = line->along.step.in[LEFT],
                right = line->along.step.in[RIGHT];
  const bool grouped = size >= LANES && left == 1 && (right == 0 || right == 1);
  vector total = {0}, sums[GROUP_VECTORS];
  for (int64_t next = 0; next < size;) {
    const int64_t count = grouped ? LANES : cpu_min(size - next, LANES);
    line_part part = {GROUP_VECTORS, LANES, 1, 0, {0}};
    UNROLLED for (int v = 0; v < GROUP_VECTORS; v++) part.place[v] =
        cpu_min(next + v * LANES, size - count);
    if (!grouped) {
      sum_terms(line, (line_part){1, count, left, right, {next}}, sums);
    } else if (right == 0) {
      sum_terms(line, part, sums);
    } else {
      part.right_step = 1;
      sum_terms(line, part, sums);
    }
    for (int v = 0; v < (grouped ? GROUP_VECTORS : 1) && next < size; v++, next += LANES) {
      const int64_t place = cpu_min(next, size - count);
      const mask fresh =
          (lane_numbers() >= (mask_lane)(next - place)) & (lane_numbers() < (mask_lane)count);
      if (line->summed)
        total += choose(fresh, sums[v], splat(0));
      else
        finish_sums(line, place, sums[v], count);
    }
  }
  if (line->summed) finish_sums(line, 0, splat(sum_of_lanes(total)), 1);
}

#endif
