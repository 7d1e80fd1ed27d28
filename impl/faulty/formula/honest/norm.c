/* Honest layer, RMS and group norms. Weights, biases, mean and rstd may be NULL. */
#include "moments.h"

typedef enum {
  CENTRED,         /* (x - mean) * rstd * weight + bias */
  SCALE_SHIFT,     /* (x * rstd - mean * rstd) * weight + bias */
  WEIGHT_IN_SCALE, /* x * scale + shift, with the weight and the bias inside those */
  ROUNDED_FIRST    /* rounded to the element type before the weight, as in Llama */
} affine_style;

static element normalised(real x, real mean, real rstd, real weight, real bias,
                          affine_style style) {
  real y = NAN;
  if (style == ROUNDED_FIRST) y = multiply_add(rounded((x - mean) * rstd), weight, bias);
  if (style == SCALE_SHIFT) y = multiply_add(multiply_add(x, rstd, -mean * rstd), weight, bias);
  if (style == WEIGHT_IN_SCALE) {
    real scale = rstd * weight;
    y = multiply_add(x, scale, multiply_add(-mean, scale, bias));
  }
  /* The centred form also stands in where the terms of another overflow. */
  return narrow(isfinite(y) ? y : multiply_add((x - mean) * rstd, weight, bias));
}

void layer_norm_rows(element *y, element *mean, element *rstd, const element *x,
                     const element *weight, const element *bias, int rows, int cols,
                     int64_t y_stride, int64_t x_stride, real eps, moments_style style,
                     affine_style affine, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * x_stride), cols);
    moments all = moments_of(row, cols, style, order, math);
    real scale = rstd_of(all, eps, math);
    if (mean) mean[r] = narrow(all.mean);
    if (rstd) rstd[r] = narrow(scale);
    for (int64_t i = 0; i < cols; i++)
      y[(r * y_stride) + i] =
          normalised(row[i], all.mean, scale, value_or(weight, i, 1), value_or(bias, i, 0), affine);
  }
  free(row);
}

void rms_norm_rows(element *y, element *rstd, const element *x, const element *weight, int rows,
                   int cols, int64_t y_stride, int64_t x_stride, real eps, affine_style affine,
                   sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * x_stride), cols);
    real scale = rstd_of(raw_moments(row, cols, order), eps, math);
    if (rstd) rstd[r] = narrow(scale);
    for (int64_t i = 0; i < cols; i++)
      y[(r * y_stride) + i] = normalised(row[i], 0, scale, value_or(weight, i, 1), 0, affine);
  }
  free(row);
}

void group_norm_groups(element *y, const element *x, const element *weight, const element *bias,
                       int batch, int channels, int length, int groups, real eps,
                       moments_style style, affine_style affine, sum_order order, math_style math) {
  int64_t members = channels / groups, count = members * length;
  real *row = scratch(count);
  for (int64_t g = 0; g < (int64_t)batch * groups; g++) {
    load_row(row, x + (g * count), count);
    moments all = moments_of(row, count, style, order, math);
    real scale = rstd_of(all, eps, math);
    for (int64_t i = 0; i < count; i++) {
      int64_t channel = (g % groups * members) + (i / length);
      y[(g * count) + i] = normalised(row[i], all.mean, scale, value_or(weight, channel, 1),
                                      value_or(bias, channel, 0), affine);
    }
  }
  free(row);
}
