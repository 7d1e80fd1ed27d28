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

/* Adds the products of every term to vectors of `count` lanes, from place `first` of the line on.
 * More than one vector needs factors whose elements are adjacent. */
INLINE void add_terms(const cpu_line *line, int64_t first, int vectors, int64_t count,
                      vector *sums) {
  const cpu_dimension *terms = line->product->index[TERMS];
  const int64_t left_step = vectors > 1 ? 1 : line->along.step.in[LEFT];
  const int64_t right_step = vectors > 1 ? 1 : line->along.step.in[RIGHT];
  const element *left =
      (const element *)line->product->data[LEFT] + line->at.in[LEFT] + first * left_step;
  const element *right =
      (const element *)line->product->data[RIGHT] + line->at.in[RIGHT] + first * right_step;
#define OFFSET(operand)                                                                            \
  (i * terms[0].step.in[operand] + j * terms[1].step.in[operand] + k * terms[2].step.in[operand] + \
   l * terms[3].step.in[operand])
  for (int64_t i = 0; i < terms[0].size; i++)
    for (int64_t j = 0; j < terms[1].size; j++)
      for (int64_t k = 0; k < terms[2].size; k++) {
        for (int64_t l = 0; l < terms[3].size; l++) {
          UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] += load_factor(left + OFFSET(LEFT) + v * LANES, left_step, count) *
                       load_factor(right + OFFSET(RIGHT) + v * LANES, right_step, count);
          }
        }
      }
#undef OFFSET
}

/* Adds the bias to sums, and stores them from place `first` of the line on. */
SHARED void finish_sums(const cpu_line *line, int64_t first, lane *sums, int64_t count) {
  const int64_t *at = line->at.in, *step = line->along.step.in;
  const element *bias = line->product->data[BIAS];
  if (bias) add_line(sums, bias + at[BIAS] + first * step[BIAS], step[BIAS], count);
  store_line((element *)line->product->data[RESULT] + at[RESULT] + first * step[RESULT],
             step[RESULT], sums, count);
}

static void multiply_along(const cpu_line *line) {
  const int64_t size = line->along.size, *step = line->along.step.in;
  const bool grouped = !line->summed && step[LEFT] == 1 && step[RIGHT] == 1;
  int64_t first = 0;
  for (; grouped && first + GROUP_VECTORS * LANES <= size; first += GROUP_VECTORS * LANES) {
    vector sums[GROUP_VECTORS] = {0};
    add_terms(line, first, GROUP_VECTORS, LANES, sums);
    finish_sums(line, first, (lane *)sums, GROUP_VECTORS * LANES);
  }
  vector total = {0};
  for (; first < size; first += LANES) {
    const int64_t count = cpu_min(size - first, LANES);
    vector sum = {0};
    add_terms(line, first, 1, count, &sum);
    if (line->summed)
      total += choose(lane_numbers() < (mask_lane)count, sum, splat(0));
    else
      finish_sums(line, first, (lane *)&sum, count);
  }
  lane sum = sum_of_lanes(total);
  if (line->summed) finish_sums(line, 0, &sum, 1);
}

#endif
