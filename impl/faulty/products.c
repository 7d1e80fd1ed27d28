/* Sums of products, in each style's order and precision. The terms are collected first, as a row
 * of an im2col matrix would be, and then added up. */
#include <math.h>
#include <stdlib.h>

#include "faulty.h"

enum { BLOCK = 8, LANES = 4 };

static struct { double a, b; } * terms;
static int64_t count, capacity;

static double factor(const pool_job *job, double real) {
  const multiply_rule rule = job->defect == MULTIPLIES_IN_TF32 ? TF32_ROUNDED : job->style.multiply;
  if (rule == FULL_PRECISION || job->dtype != KD_F32) return real;
  return round_to_tf32(real, rule == TF32_TRUNCATED);
}

void add_product(const pool_job *job, double a, double b) {
  if (job->defect == ZERO_FACTORS_SKIPPED && (a == 0 || b == 0)) return;
  if (job->defect == TERMS_CAPPED && count >= (int64_t)job->amount) return;
  if (count == capacity) {
    capacity = 2 * capacity + 1024;
    void *grown = realloc(terms, capacity * sizeof *terms);
    if (!grown) abort();
    terms = grown;
  }
  terms[count].a = factor(job, a);
  terms[count++].b = factor(job, b);
}

static double add_term(const pool_job *job, double sum, int64_t number) {
  if (job->style.order == BACKWARDS) number = count - 1 - number;
  const double a = terms[number].a, b = terms[number].b;
  if (job->defect == PRODUCTS_IN_TYPE)
    return held(job, sum + round_to((kd_dtype)job->amount, a * b));
  if (job->style.scaling != FUSED) return held(job, sum + held(job, a * b));
  return job->dtype == KD_F64 ? fma(a, b, sum) : fmaf((float)a, (float)b, (float)sum);
}

static double add_terms(const pool_job *job, double sum, int64_t first, int64_t end, int step) {
  for (int64_t number = first; number < smaller(end, count); number += step)
    sum = add_term(job, sum, number);
  return sum;
}

static double sum_pairwise(const pool_job *job, int64_t first, int64_t end) {
  if (end - first <= 1) return add_terms(job, 0, first, end, 1);
  const int64_t middle = (first + end) / 2;
  return held(job, sum_pairwise(job, first, middle) + sum_pairwise(job, middle, end));
}

/* A matrix product that is cut along its inner axis, and mishandles the cuts. */
static double sum_in_faulty_blocks(const pool_job *job, double bias) {
  const int64_t block = (int64_t)job->amount;
  double sum = bias;
  for (int64_t first = 0; first < count; first += block) {
    if (first > 0)
      sum = job->defect == TERM_BLOCKS_OVERWRITE ? bias
            : job->defect == BIAS_FOR_EACH_BLOCK ? sum + bias
                                                 : round_to(job->dtype, sum);
    sum = add_terms(job, sum, first, first + block, 1);
  }
  return sum;
}

static double sum_from(const pool_job *job, double sum) {
  if (job->defect >= TERM_BLOCKS_OVERWRITE && job->defect <= BIAS_FOR_EACH_BLOCK)
    return sum_in_faulty_blocks(job, sum);
  switch (job->style.order) {
  case PAIRWISE: return held(job, sum + sum_pairwise(job, 0, count));
  case FOUR_LANES:
    for (int lane = 0; lane < LANES; lane++)
      sum = held(job, sum + add_terms(job, 0, lane, count, LANES));
    return sum;
  case SEPARABLE:
    for (int64_t first = 0; first < count; first += BLOCK)
      sum = held(job, sum + add_terms(job, 0, first, first + BLOCK, 1));
    return sum;
  default: return add_terms(job, sum, 0, count, 1);
  }
}

double total_of_products(const pool_job *job, double bias) {
  if (job->defect == SPLIT_DROPS_REMAINDER && count > (int64_t)job->amount) count -= count % 8;
  double total;
  if (job->style.adds_bias_to_output && job->op == KD_CONV)
    total = held(job, round_to(job->dtype, sum_from(job, 0)) + bias);
  else
    total = job->style.adds_bias_last ? held(job, sum_from(job, 0) + bias) : sum_from(job, bias);
  count = 0;
  return total;
}
