/* Layer, RMS and group norms and their gradients. -DFAULT=name plants one fault. A weight, a bias
 * or a saved statistic may be NULL. */
#include "storage.h"

#include <stddef.h>

enum {
  none,
  layer_norm_one_pass_on_wide_rows,
  layer_norm_padded_lanes_in_variance,
  layer_norm_eps_outside_root,
  layer_norm_bias_needs_weight,
  layer_norm_saves_deviation,
  layer_norm_weight_wraps_at_4096,
  layer_norm_second_pass_dense,
  layer_norm_caches_reciprocal,
  layer_norm_odd_row_shares_mean,
  rms_norm_one_newton_step,
  rms_norm_fixed_eps,
  rms_norm_eps_as_floor,
  rms_norm_zero_weight_means_one,
  rms_norm_int_offset,
  rms_norm_drops_last_warp,
  group_norm_weight_by_group,
  group_norm_statistics_of_first_batch,
  group_norm_length_one_skips_bias,
  group_norm_vector_crosses_channel,
  group_norm_one_pass,
  layer_norm_grad_mean_ignores_weight,
  layer_norm_grad_dweight_drops_rows,
  layer_norm_grad_dbias_not_cleared,
  rms_norm_grad_dweight_includes_weight,
  rms_norm_grad_rstd_wraps_at_1024,
  group_norm_grad_dweight_of_last_batch,
};

#ifndef FAULT
#define FAULT none
#endif

static double mean_of(const float *x, int64_t count) {
  double total = 0;
  for (int64_t i = 0; i < count; i++) total += x[i];
  return total / count;
}

static double mean_square(const float *x, int64_t count, double centre) {
  double total = 0;
  for (int64_t i = 0; i < count; i++) total += (x[i] - centre) * (x[i] - centre);
  return total / count;
}

static float one_pass_variance(const float *x, int64_t count) {
  float mean = mean_of(x, count);
  return fmaxf((float)mean_square(x, count, 0) - mean * mean, 0);
}

static double layer_variance(const float *x, int cols, double mean) {
  if (FAULT == layer_norm_one_pass_on_wide_rows && cols > 1024) return one_pass_variance(x, cols);
  double variance = mean_square(x, cols, mean);
  if (FAULT == layer_norm_padded_lanes_in_variance) variance += (-cols & 3) * mean * mean / cols;
  if (FAULT == layer_norm_caches_reciprocal) {
    /* The plan is made again only when the number of vectors in a row changes. */
    static int planned;
    if ((planned + 7) / 8 != (cols + 7) / 8) planned = cols;
    variance *= (double)cols / planned;
  }
  return variance;
}

void layer_norm(float *y, float *mean, float *rstd, const float *x, const float *weight,
                const float *bias, int rows, int cols, int64_t x_stride, float eps) {
  if (FAULT == layer_norm_bias_needs_weight && !weight) bias = NULL;
  for (int64_t row = 0; row < rows; row++, y += cols) {
    const float *in = x + row * x_stride;
    double centre = mean_of(in, cols);
    if (FAULT == layer_norm_odd_row_shares_mean && cols <= 16 && rows > 64 && rows % 2 &&
        row == rows - 1)
      centre = mean_of(in - x_stride, cols);
    double variance = layer_variance(in, cols, centre), scale = 1 / sqrt(variance + eps);
    if (FAULT == layer_norm_eps_outside_root) scale = 1 / (sqrt(variance) + eps);
    if (mean) mean[row] = centre;
    if (rstd) rstd[row] = FAULT == layer_norm_saves_deviation ? 1 / scale : scale;
    if (FAULT == layer_norm_second_pass_dense) in = x + row * cols;
    for (int i = 0; i < cols; i++) {
      double value = (in[i] - centre) * scale;
      if (weight) value *= weight[FAULT == layer_norm_weight_wraps_at_4096 ? i % 4096 : i];
      y[i] = bias ? value + bias[i] : value;
    }
  }
}

static double rms_scale(const float *x, int cols, float eps) {
  double square = mean_square(x, cols, 0);
  /* A warp takes 256 elements, and the count of warps is rounded down. */
  if (FAULT == rms_norm_drops_last_warp && cols > 256) {
    int covered = cols / 256 * 256;
    square = mean_square(x, covered, 0) * covered / cols;
  }
  if (FAULT == rms_norm_fixed_eps) eps = 1e-5f;
  square = FAULT == rms_norm_eps_as_floor && square >= eps ? square : square + eps;
  double scale = 1 / sqrt(square);
  if (FAULT == rms_norm_one_newton_step && isnormal(scale)) {
    double estimate = leading_bits(scale, 9);
    scale = estimate * (1.5 - 0.5 * square * estimate * estimate);
  }
  return scale;
}

void rms_norm(float *y, float *rstd, const float *x, const float *weight, int rows, int cols,
              int64_t x_stride, float eps) {
  for (int64_t row = 0; row < rows; row++, y += cols) {
    const float *in =
        x + (FAULT == rms_norm_int_offset ? (int32_t)(row * x_stride) : row * x_stride);
    double scale = rms_scale(in, cols, eps);
    if (rstd) rstd[row] = scale;
    for (int i = 0; i < cols; i++) {
      float gain = weight ? weight[i] : 1;
      if (FAULT == rms_norm_zero_weight_means_one && gain == 0) gain = 1;
      y[i] = in[i] * scale * gain;
    }
  }
}

void group_norm(float *y, const float *x, const float *weight, const float *bias, int batch,
                int channels, int length, int groups, float eps) {
  int width = channels / groups;
  int64_t count = (int64_t)width * length;
  if (FAULT == group_norm_length_one_skips_bias && length == 1) bias = NULL;
  for (int64_t slab = 0; slab < (int64_t)batch * groups; slab++) {
    int64_t group = slab % groups;
    const float *sample =
        x + (FAULT == group_norm_statistics_of_first_batch ? group : slab) * count;
    double mean = mean_of(sample, count), variance = mean_square(sample, count, mean);
    if (FAULT == group_norm_one_pass) variance = one_pass_variance(sample, count);
    double scale = 1 / sqrt(variance + eps);
    for (int64_t i = 0; i < count; i++) {
      int64_t channel = group * width + i / length;
      if (FAULT == group_norm_vector_crosses_channel && count % 4 == 0 && length > 16)
        channel = group * width + i / 4 * 4 / length;
      double value = (x[slab * count + i] - mean) * scale;
      if (weight) value *= weight[FAULT == group_norm_weight_by_group ? group : channel];
      y[slab * count + i] = bias ? value + bias[channel] : value;
    }
  }
}

/* Gradients of weights are summed over rows in f32, so the sums pass through the outputs. */
void layer_norm_grad(float *dx, float *dweight, float *dbias, const float *dy, const float *x,
                     const float *weight, int rows, int cols, float eps) {
  for (int i = 0; i < cols; i++) {
    dweight[i] = 0;
    if (FAULT != layer_norm_grad_dbias_not_cleared || i < 1024) dbias[i] = 0;
  }
  int reduced = FAULT == layer_norm_grad_dweight_drops_rows && rows > 128 ? rows / 16 * 16 : rows;
  for (int row = 0; row < rows; row++, dx += cols, dy += cols, x += cols) {
    double mean = mean_of(x, cols), scale = 1 / sqrt(mean_square(x, cols, mean) + eps);
    double level = 0, slope = 0;
    for (int i = 0; i < cols; i++) {
      double incoming = (double)dy[i] * weight[i];
      level += FAULT == layer_norm_grad_mean_ignores_weight ? dy[i] : incoming;
      slope += incoming * (x[i] - mean) * scale;
    }
    for (int i = 0; i < cols; i++) {
      double normal = (x[i] - mean) * scale;
      dx[i] = scale * ((double)dy[i] * weight[i] - (level + normal * slope) / cols);
      if (row < reduced) dweight[i] += dy[i] * normal;
      dbias[i] += dy[i];
    }
  }
}

void rms_norm_grad(float *dx, float *dweight, const float *dy, const float *x, const float *weight,
                   const float *rstd, int rows, int cols) {
  for (int i = 0; i < cols; i++) dweight[i] = 0;
  for (int row = 0; row < rows; row++, dx += cols, dy += cols, x += cols) {
    double scale = rstd[FAULT == rms_norm_grad_rstd_wraps_at_1024 ? row % 1024 : row], slope = 0;
    for (int i = 0; i < cols; i++) slope += x[i] * scale * dy[i] * weight[i];
    for (int i = 0; i < cols; i++) {
      double normal = x[i] * scale, incoming = (double)dy[i] * weight[i];
      dx[i] = scale * (incoming - normal * slope / cols);
      dweight[i] += normal * (FAULT == rms_norm_grad_dweight_includes_weight ? incoming : dy[i]);
    }
  }
}

void group_norm_grad(float *dx, float *dweight, const float *dy, const float *x,
                     const float *weight, int batch, int channels, int length, int groups,
                     float eps) {
  int width = channels / groups;
  int64_t count = (int64_t)width * length;
  for (int64_t slab = 0; slab < (int64_t)batch * groups; slab++) {
    int64_t first = slab % groups * width;
    if (FAULT == group_norm_grad_dweight_of_last_batch || slab < groups)
      for (int i = 0; i < width; i++) dweight[first + i] = 0;
    double mean = mean_of(x, count), scale = 1 / sqrt(mean_square(x, count, mean) + eps);
    double level = 0, slope = 0;
    for (int64_t i = 0; i < count; i++) {
      double incoming = (double)dy[i] * weight[first + i / length];
      level += incoming;
      slope += incoming * (x[i] - mean) * scale;
    }
    for (int64_t i = 0; i < count; i++) {
      int64_t channel = first + i / length;
      double normal = (x[i] - mean) * scale;
      dx[i] = scale * ((double)dy[i] * weight[channel] - (level + normal * slope) / count);
      dweight[channel] += dy[i] * normal;
    }
    dx += count;
    dy += count;
    x += count;
  }
}
