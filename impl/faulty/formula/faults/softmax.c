/* Softmax, log_softmax, cross_entropy and their gradients. -DFAULT=name plants one fault. */
#include <math.h>
#include <stdint.h>

enum {
  none,
  softmax_padded_lanes_add_to_total,
  softmax_peak_starts_at_zero,
  softmax_peak_starts_at_minus_1e9,
  softmax_leading_masked_block,
  softmax_partial_block_skips_rescale,
  softmax_short_rows_skip_peak,
  softmax_clamps_exponent,
  softmax_guards_divisor,
  softmax_ignores_y_stride,
  softmax_int_offset,
  softmax_one_column_copies,
  softmax_grid_stops_at_65535_rows,
  log_softmax_takes_log_of_softmax,
  log_softmax_peak_of_first_1024,
  log_softmax_unrolled_remainder,
  log_softmax_clamps_at_minus_1e4,
  cross_entropy_ignores_only_negative,
  cross_entropy_ignored_row_unwritten,
  cross_entropy_one_hot_product,
  cross_entropy_short_target,
  cross_entropy_clamps_probability,
  softmax_grad_dot_drops_tail,
  softmax_grad_dy_taken_as_dense,
  log_softmax_grad_total_of_first_4096,
  cross_entropy_grad_ignored_row_flows,
  cross_entropy_grad_target_not_scaled,
};

#ifndef FAULT
#define FAULT none
#endif

enum { block_size = 128 };

static int smaller(int a, int b) { return a < b ? a : b; }

/* Unlike fmaxf, this keeps NaN. */
static float larger(float a, float b) { return a > b || isnan(a) ? a : b; }

static float peak_of(const float *x, int count) {
  float peak = -INFINITY;
  for (int i = 0; i < count; i++) peak = larger(peak, x[i]);
  return peak;
}

static double total_of(const float *x, int count, float peak) {
  double total = 0;
  for (int i = 0; i < count; i++) total += expf(x[i] - peak);
  return total;
}

/* Online softmax: one pass over blocks finds the peak and the total together. */
static void softmax_row(float *y, const float *x, int cols) {
  float peak = -INFINITY;
  if (FAULT == softmax_peak_starts_at_zero) peak = 0;
  if (FAULT == softmax_peak_starts_at_minus_1e9) peak = -1e9f;
  double total = 0;
  for (int start = 0; start < cols; start += block_size) {
    int count = smaller(block_size, cols - start);
    float next = larger(peak, peak_of(x + start, count));
    if (FAULT == softmax_short_rows_skip_peak && cols <= 4) next = 0;
    if (FAULT != softmax_leading_masked_block && next == -INFINITY) continue;
    if (FAULT != softmax_partial_block_skips_rescale || count == block_size)
      total *= exp((double)peak - next);
    total += total_of(x + start, count, next);
    peak = next;
  }
  if (FAULT == softmax_padded_lanes_add_to_total && cols % 8) total += (8 - cols % 8) * expf(-peak);
  if (FAULT == softmax_guards_divisor) total += 2e-5;
  for (int i = 0; i < cols; i++) {
    float exponent = x[i] - peak;
    if (FAULT == softmax_clamps_exponent && exponent < -50) exponent = -50;
    y[i] = expf(exponent) / total;
  }
}

void softmax(float *y, const float *x, int rows, int cols, int64_t y_stride, int64_t x_stride) {
  if (FAULT == softmax_ignores_y_stride) y_stride = cols;
  if (FAULT == softmax_grid_stops_at_65535_rows) rows = smaller(rows, 65535);
  for (int64_t row = 0; row < rows; row++) {
    int64_t offset = row * x_stride;
    if (FAULT == softmax_int_offset) offset = (int32_t)offset;
    if (FAULT == softmax_one_column_copies && cols == 1)
      y[row * y_stride] = x[offset];
    else
      softmax_row(y + row * y_stride, x + offset, cols);
  }
}

void log_softmax(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    float peak = peak_of(x, FAULT == log_softmax_peak_of_first_1024 ? smaller(cols, 1024) : cols);
    int summed = cols;
    /* After the steps of 32 comes one step of 16 or one of 8, but never both. */
    if (FAULT == log_softmax_unrolled_remainder && cols > 32 && cols % 32 == 24) summed -= 8;
    double total = total_of(x, summed, peak), log_total = log(total);
    for (int i = 0; i < cols; i++) {
      y[i] = ((double)x[i] - peak) - log_total;
      if (FAULT == log_softmax_takes_log_of_softmax) y[i] = logf(expf(x[i] - peak) / (float)total);
      if (FAULT == log_softmax_clamps_at_minus_1e4 && y[i] < -1e4f) y[i] = -1e4f;
    }
  }
}

void cross_entropy(float *loss, const float *logits, const int64_t *target, int rows, int cols,
                   int64_t ignore_index) {
  for (int row = 0; row < rows; row++, logits += cols) {
    int64_t label = target[row];
    if (FAULT == cross_entropy_ignores_only_negative ? label < 0 : label == ignore_index) {
      if (FAULT != cross_entropy_ignored_row_unwritten) loss[row] = 0;
      continue;
    }
    if (FAULT == cross_entropy_short_target) label = (uint16_t)label;
    float peak = peak_of(logits, cols), chosen = logits[label];
    if (FAULT == cross_entropy_one_hot_product) {
      chosen = 0;
      for (int i = 0; i < cols; i++) chosen += (float)(i == label) * logits[i];
    }
    loss[row] = log(total_of(logits, cols, peak)) - ((double)chosen - peak);
    if (FAULT == cross_entropy_clamps_probability && loss[row] > -logf(1e-12f))
      loss[row] = -logf(1e-12f);
  }
}

void softmax_grad(float *dx, const float *dy, const float *y, int rows, int cols,
                  int64_t dy_stride) {
  if (FAULT == softmax_grad_dy_taken_as_dense) dy_stride = cols;
  for (int64_t row = 0; row < rows; row++, dx += cols, y += cols) {
    const float *incoming = dy + row * dy_stride;
    int summed = FAULT == softmax_grad_dot_drops_tail && cols > 256 ? cols / 4 * 4 : cols;
    double dot = 0;
    for (int i = 0; i < summed; i++) dot += (double)incoming[i] * y[i];
    for (int i = 0; i < cols; i++) dx[i] = y[i] * (incoming[i] - dot);
  }
}

void log_softmax_grad(float *dx, const float *dy, const float *y, int rows, int cols) {
  for (int row = 0; row < rows; row++, dx += cols, dy += cols, y += cols) {
    int summed = FAULT == log_softmax_grad_total_of_first_4096 ? smaller(cols, 4096) : cols;
    double total = 0;
    for (int i = 0; i < summed; i++) total += dy[i];
    for (int i = 0; i < cols; i++) dx[i] = dy[i] - exp((double)y[i]) * total;
  }
}

void cross_entropy_grad(float *dlogits, const float *dloss, const float *logits,
                        const int64_t *target, int rows, int cols, int64_t ignore_index) {
  for (int row = 0; row < rows; row++, dlogits += cols, logits += cols) {
    int ignored = target[row] == ignore_index;
    double incoming = ignored && FAULT != cross_entropy_grad_ignored_row_flows ? 0 : dloss[row];
    float peak = peak_of(logits, cols);
    double total = total_of(logits, cols, peak);
    for (int i = 0; i < cols; i++) {
      double gradient = incoming * exp((double)logits[i] - peak) / total;
      if (!ignored && i == target[row])
        gradient -= FAULT == cross_entropy_grad_target_not_scaled ? 1 : incoming;
      dlogits[i] = gradient;
    }
  }
}
