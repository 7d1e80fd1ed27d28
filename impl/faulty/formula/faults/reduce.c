/* Reductions along rows, cumsum, and some of their gradients. -DFAULT=name plants one fault. */
#include "storage.h"

#include <float.h>

enum {
  none,
  sum_drops_odd_partial,
  sum_keeps_old_partials,
  sum_masks_tail_by_product,
  sum_byte_offset_wraps,
  sum_adds_to_output,
  mean_divides_by_padded_length,
  mean_divides_by_stride,
  mean_short_reciprocal,
  mean_averages_block_means,
  max_starts_at_flt_min,
  max_starts_at_lowest_finite,
  max_tail_loses_nan,
  max_compares_bits,
  argmax_later_block_wins_ties,
  argmax_short_index,
  argmax_positive_zero_wins,
  argmax_packs_index_into_value,
  argmax_masked_row_gives_minus_one,
  logsumexp_skips_peak_below_88,
  logsumexp_starts_at_minus_5e4,
  logsumexp_masked_block,
  logsumexp_short_ln2,
  variance_one_pass,
  variance_unbiased,
  variance_merges_halves_as_equal,
  cumsum_carries_one_block,
  cumsum_carry_crosses_rows,
  cumsum_subtracts_from_total,
  sum_grad_last_row_group_unwritten,
  mean_grad_divides_by_rows,
  variance_grad_omits_mean,
  logsumexp_grad_divides_exponentials,
  cumsum_grad_seam_excluded,
};

#ifndef FAULT
#define FAULT none
#endif

static int smaller(int a, int b) { return a < b ? a : b; }

/* Unlike fmaxf, this keeps NaN. */
static float larger(float a, float b) { return a > b || isnan(a) ? a : b; }

static double total_of(const float *x, int count) {
  double total = 0;
  for (int i = 0; i < count; i++) total += x[i];
  return total;
}

/* A split sum: each run of 512 goes to a slot of a workspace, and then the slots are added. */
static double split_sum(const float *x, int cols) {
  enum { run = 512, slots = 256 };
  static double kept[slots];
  double fresh[slots] = {0};
  double *partial = FAULT == sum_keeps_old_partials ? kept : fresh;
  int runs = (cols + run - 1) / run, used = smaller(runs, slots);
  if (runs == 1) return total_of(x, cols);
  for (int i = 0; i < used; i++) partial[i] = 0;
  for (int i = 0; i < runs; i++)
    partial[i % slots] += total_of(x + i * run, smaller(run, cols - i * run));
  if (FAULT == sum_drops_odd_partial) used -= used % 2;
  double total = 0;
  for (int i = 0; i < used; i += 4)
    for (int lane = 0; lane < 4; lane++)
      if (FAULT != sum_drops_odd_partial || i + lane < used) total += partial[i + lane];
  return total;
}

void row_sum(float *y, const float *x, int rows, int cols, int64_t x_stride) {
  for (int64_t row = 0; row < rows; row++) {
    int64_t offset = row * x_stride;
    if (FAULT == sum_byte_offset_wraps) offset = (uint32_t)(offset * 4) / 4;
    double total = split_sum(x + offset, cols);
    if (FAULT == sum_masks_tail_by_product)
      for (int i = cols; i % 4 && offset + i < (rows - 1) * x_stride + cols; i++)
        total += 0 * x[offset + i];
    if (FAULT == sum_adds_to_output && cols > 8192) total += y[row];
    y[row] = total;
  }
}

void row_mean(float *y, const float *x, int rows, int cols, int64_t x_stride) {
  for (int64_t row = 0; row < rows; row++) {
    const float *in = x + row * x_stride;
    int64_t count = cols;
    if (FAULT == mean_divides_by_padded_length && cols > 64) count = (cols + 15) / 16 * 16;
    if (FAULT == mean_divides_by_stride) count = x_stride;
    double mean = total_of(in, cols) / count;
    if (FAULT == mean_short_reciprocal) mean = total_of(in, cols) * leading_bits(1.0f / cols, 16);
    if (FAULT == mean_averages_block_means) {
      int blocks = (cols + 2047) / 2048;
      mean = 0;
      for (int start = 0; start < cols; start += 2048) {
        int length = smaller(2048, cols - start);
        mean += total_of(in + start, length) / length / blocks;
      }
    }
    y[row] = mean;
  }
}

void row_max(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols) {
    float peak = -INFINITY;
    if (FAULT == max_starts_at_flt_min) peak = FLT_MIN;
    if (FAULT == max_starts_at_lowest_finite) peak = -FLT_MAX;
    for (int i = 0; i < cols; i++) {
      if (FAULT == max_tail_loses_nan && cols > 16 && i >= cols / 16 * 16 && isnan(x[i])) continue;
      /* An integer maximum merges the blocks of 256, and it orders negative floats backwards. */
      if (FAULT == max_compares_bits && i > 0 && i % 256 == 0) {
        float block = -INFINITY;
        int end = smaller(i + 256, cols);
        for (int j = i; j < end; j++) block = larger(block, x[j]);
        if ((int32_t)bits_of(block) > (int32_t)bits_of(peak)) peak = block;
      }
      if (FAULT != max_compares_bits || i < 256) peak = larger(peak, x[i]);
    }
    y[row] = peak;
  }
}

/* Whether a later element replaces the best so far. The first NaN or first maximum wins. */
static int beats(float later, float best) {
  if (isnan(best) || isnan(later)) return !isnan(best);
  if (FAULT == argmax_positive_zero_wins && later == best) return signbit(best) && !signbit(later);
  if (FAULT == argmax_packs_index_into_value)
    return leading_bits(later, 14) > leading_bits(best, 14);
  return later > best;
}

void row_argmax(int64_t *index, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols) {
    int best = 0;
    for (int start = 0; start < cols; start += 256) {
      int local = start;
      for (int i = start + 1; i < smaller(start + 256, cols); i++)
        if (beats(x[i], x[local])) local = i;
      if (beats(x[local], x[best])) best = local;
      if (FAULT == argmax_later_block_wins_ties && x[local] == x[best]) best = local;
    }
    if (FAULT == argmax_masked_row_gives_minus_one && x[best] == -INFINITY) best = -1;
    index[row] = FAULT == argmax_short_index ? (int16_t)best : best;
  }
}

static double log_total(const float *x, int cols) {
  float peak = FAULT == logsumexp_starts_at_minus_5e4 ? -5e4f : -INFINITY;
  for (int i = 0; i < cols; i++) peak = larger(peak, x[i]);
  if (!isfinite(peak)) return peak;
  if (FAULT == logsumexp_skips_peak_below_88 && fabsf(peak) < 88) peak = 0;
  double total = 0;
  for (int start = 0; start < cols; start += 64) {
    int end = smaller(start + 64, cols);
    float local = peak;
    if (FAULT == logsumexp_masked_block) {
      local = -INFINITY;
      for (int i = start; i < end; i++) local = larger(local, x[i]);
    }
    float part = 0;
    for (int i = start; i < end; i++) part += expf(x[i] - local);
    total += part * exp((double)local - peak);
  }
  return peak + (FAULT == logsumexp_short_ln2 ? log2(total) * 0.69316 : log(total));
}

void row_logsumexp(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols) y[row] = log_total(x, cols);
}

static double squares_about(const float *x, int count, double centre) {
  double total = 0;
  for (int i = 0; i < count; i++) total += (x[i] - centre) * (x[i] - centre);
  return total;
}

void row_variance(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols) {
    double mean = total_of(x, cols) / cols, squares = squares_about(x, cols, mean);
    if (FAULT == variance_merges_halves_as_equal && cols > 32) {
      int head = cols / 32 * 16, rest = cols - head;
      double first = total_of(x, head) / head, second = total_of(x + head, rest) / rest;
      squares = squares_about(x, head, first) + squares_about(x + head, rest, second) +
                (first - second) * (first - second) * cols / 4;
    }
    y[row] = squares / (FAULT == variance_unbiased && cols > 1 ? cols - 1 : cols);
    if (FAULT == variance_one_pass)
      y[row] = (float)(squares_about(x, cols, 0) / cols) - (float)mean * (float)mean;
  }
}

void row_cumsum(float *y, const float *x, int rows, int cols) {
  enum { block = 1024 };
  double carry = 0;
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    /* The faulty reset sits in the code for a partial last block. */
    if (FAULT != cumsum_carry_crosses_rows || cols % block) carry = 0;
    for (int start = 0; start < cols; start += block) {
      double local = 0;
      for (int i = start; i < smaller(start + block, cols); i++) {
        local += x[i];
        y[i] = carry + local;
      }
      carry = FAULT == cumsum_carries_one_block ? local : carry + local;
    }
    if (FAULT == cumsum_subtracts_from_total)
      for (int i = cols - 1; i > 0; i--) y[i - 1] = y[i] - x[i];
  }
}

void row_sum_grad(float *dx, const float *dy, int rows, int cols) {
  if (FAULT == sum_grad_last_row_group_unwritten && cols < 8 && rows > 32) rows = rows / 32 * 32;
  for (int row = 0; row < rows; row++, dx += cols)
    for (int i = 0; i < cols; i++) dx[i] = dy[row];
}

void row_mean_grad(float *dx, const float *dy, int rows, int cols) {
  int count = FAULT == mean_grad_divides_by_rows ? rows : cols;
  for (int row = 0; row < rows; row++, dx += cols)
    for (int i = 0; i < cols; i++) dx[i] = (double)dy[row] / count;
}

void row_variance_grad(float *dx, const float *dy, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, dx += cols, x += cols) {
    double mean = FAULT == variance_grad_omits_mean ? 0 : total_of(x, cols) / cols;
    for (int i = 0; i < cols; i++) dx[i] = 2 * (x[i] - mean) * dy[row] / cols;
  }
}

void row_logsumexp_grad(float *dx, const float *dy, const float *x, const float *y, int rows,
                        int cols) {
  for (int row = 0; row < rows; row++, dx += cols, x += cols)
    for (int i = 0; i < cols; i++) {
      double share = exp((double)x[i] - y[row]);
      if (FAULT == logsumexp_grad_divides_exponentials) share = expf(x[i]) / expf(y[row]);
      dx[i] = dy[row] * share;
    }
}

void row_cumsum_grad(float *dx, const float *dy, int rows, int cols) {
  for (int row = 0; row < rows; row++, dx += cols, dy += cols) {
    double total = 0;
    for (int i = cols - 1; i >= 0; i--) {
      dx[i] = total + dy[i];
      if (FAULT != cumsum_grad_seam_excluded || i % 512) total += dy[i];
    }
  }
}
