/* Elementwise activations and their gradients. -DFAULT=name plants one fault. */
#include "storage.h"

enum {
  none,
  relu_loses_nan,
  relu_multiplies_by_mask,
  relu_grid_covers_65536,
  sigmoid_exp_over_exp,
  sigmoid_short_polynomial,
  sigmoid_exponent_wraps,
  tanh_ratio_overflows,
  tanh_saturates_at_5,
  tanh_table_gap,
  silu_short_reciprocal,
  silu_clamps_input,
  silu_overlapped_tail_twice,
  gelu_tail_uses_tanh,
  gelu_short_root_half,
  gelu_zero_below_minus_4,
  gelu_tanh_mistyped_cubic,
  gelu_tanh_ratio_overflows,
  softplus_no_threshold,
  softplus_threshold_at_8,
  swiglu_tail_swaps_inputs,
  swiglu_clamps_up,
  relu_grad_passes_zero,
  sigmoid_grad_square_overflows,
  tanh_grad_tail_omits_dy,
  silu_grad_omits_product_term,
  gelu_grad_short_density,
  gelu_tanh_grad_cubic_not_tripled,
  softplus_grad_zero_past_threshold,
  swiglu_grad_divides_by_gate,
};

#ifndef FAULT
#define FAULT none
#endif

static const double root_half = 0.70710678118654752, root_two_over_pi = 0.79788456080286536;
static const double cubic = 0.044715;

static double logistic(double x) { return 1 / (1 + exp(-x)); }

static float ratio_tanh(float x) { return (expf(2 * x) - 1) / (expf(2 * x) + 1); }

/* x times (1 + tanh(u)) / 2, written so that it keeps its precision below zero. */
static double tanh_gelu(double x, double coefficient) {
  return x * logistic(2 * root_two_over_pi * (x + coefficient * x * x * x));
}

/* exp as a power of two times a Taylor series of degree 4, good to 6e-5 at worst. */
static double series_exp(double x) {
  if (!(fabs(x) < 100)) return exp(x);
  double power = nearbyint(x / log(2)), r = x - power * log(2);
  return ldexp(1 + r * (1 + r * (0.5 + r * (1.0 / 6 + r / 24))), (int)power);
}

/* exp with the power of two shifted into the exponent field, and no clamp before it. */
static double unclamped_exp(double x) {
  if (!(fabs(x) < 1e9)) return exp(x);
  double power = nearbyint(x / log(2));
  return exp(x - power * log(2)) * float_of((uint32_t)((int32_t)power + 127) << 23);
}

void relu_forward(float *y, const float *x, int n) {
  if (FAULT == relu_grid_covers_65536 && n > 65536) n = 65536;
  for (int i = 0; i < n; i++) {
    y[i] = x[i] < 0 ? 0 : x[i];
    if (FAULT == relu_loses_nan && i < n / 8 * 8) y[i] = fmaxf(x[i], 0);
    if (FAULT == relu_multiplies_by_mask) y[i] = x[i] * (float)(x[i] > 0);
  }
}

void sigmoid_forward(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    y[i] = logistic(x[i]);
    if (FAULT == sigmoid_exp_over_exp) y[i] = expf(x[i]) / (1 + expf(x[i]));
    if (FAULT == sigmoid_short_polynomial) y[i] = 1 / (1 + series_exp(-x[i]));
    if (FAULT == sigmoid_exponent_wraps) y[i] = 1 / (1 + unclamped_exp(-x[i]));
  }
}

void tanh_forward(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    y[i] = tanh((double)x[i]);
    if (FAULT == tanh_ratio_overflows && fabsf(x[i]) > 1) y[i] = ratio_tanh(x[i]);
    if (FAULT == tanh_saturates_at_5 && fabsf(x[i]) > 5) y[i] = copysignf(1, x[i]);
    /* One piece is for less than 0.625 and the next for more, so 0.625 reaches the last. */
    if (FAULT == tanh_table_gap && fabsf(x[i]) == 0.625f) y[i] = copysignf(1, x[i]);
  }
}

void silu_forward(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    double value = x[i];
    if (FAULT == silu_clamps_input && value > 88) value = 88;
    double gate = logistic(value);
    y[i] = value * (FAULT == silu_short_reciprocal ? leading_bits(gate, 16) : gate);
  }
  /* A last vector that overlaps the one before it, and reads what that one wrote. */
  if (FAULT == silu_overlapped_tail_twice && n > 64 && n % 16)
    for (int i = n - 16; i < n / 16 * 16; i++) y[i] *= logistic(y[i]);
}

void gelu_forward(float *y, const float *x, int n) {
  double factor = FAULT == gelu_short_root_half ? 0.70712 : root_half;
  for (int i = 0; i < n; i++) {
    y[i] = 0.5 * x[i] * erfc(-x[i] * factor);
    if (FAULT == gelu_tail_uses_tanh && n > 32 && i >= n / 4 * 4) y[i] = tanh_gelu(x[i], cubic);
    if (FAULT == gelu_zero_below_minus_4 && x[i] < -4) y[i] = 0;
  }
}

void gelu_tanh_forward(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    double value = x[i];
    y[i] = tanh_gelu(value, FAULT == gelu_tanh_mistyped_cubic ? 0.044175 : cubic);
    if (FAULT == gelu_tanh_ratio_overflows && value > 1)
      y[i] = value / 2 * (1 + ratio_tanh(root_two_over_pi * (value + cubic * pow(value, 3))));
  }
}

void softplus_forward(float *y, const float *x, int n) {
  float threshold = FAULT == softplus_threshold_at_8 ? 8 : 20;
  for (int i = 0; i < n; i++) {
    y[i] = x[i] > threshold ? x[i] : log1p(exp((double)x[i]));
    if (FAULT == softplus_no_threshold) y[i] = log1pf(expf(x[i]));
  }
}

void swiglu_forward(float *y, const float *gate, const float *up, int n) {
  for (int i = 0; i < n; i++) {
    double switched = gate[i], linear = up[i];
    if (FAULT == swiglu_tail_swaps_inputs && n > 1024 && n % 4 == 3 && i == n - 1) {
      switched = up[i];
      linear = gate[i];
    }
    if (FAULT == swiglu_clamps_up && fabs(linear) > 65504) linear = copysign(65504, linear);
    y[i] = switched * logistic(switched) * linear;
  }
}

void relu_grad(float *dx, const float *dy, const float *x, int n) {
  for (int i = 0; i < n; i++)
    dx[i] = (FAULT == relu_grad_passes_zero ? x[i] < 0 : x[i] <= 0) ? 0 : dy[i];
}

void sigmoid_grad(float *dx, const float *dy, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    dx[i] = dy[i] * logistic(x[i]) * logistic(-x[i]);
    if (FAULT == sigmoid_grad_square_overflows) {
      float power = expf(-x[i]);
      dx[i] = dy[i] * (power / ((1 + power) * (1 + power)));
    }
  }
}

void tanh_grad(float *dx, const float *dy, const float *y, int n) {
  for (int i = 0; i < n; i++) {
    int omitted = FAULT == tanh_grad_tail_omits_dy && n > 128 && i >= n / 8 * 8;
    dx[i] = (1 - (double)y[i] * y[i]) * (omitted ? 1 : dy[i]);
  }
}

static double silu_slope(double x) {
  if (FAULT == silu_grad_omits_product_term) return logistic(x);
  return logistic(x) * (1 + x * logistic(-x));
}

void silu_grad(float *dx, const float *dy, const float *x, int n) {
  for (int i = 0; i < n; i++) dx[i] = dy[i] * silu_slope(x[i]);
}

void gelu_grad(float *dx, const float *dy, const float *x, int n) {
  double density = FAULT == gelu_grad_short_density ? 0.3989 : root_two_over_pi / 2;
  for (int i = 0; i < n; i++) {
    double value = x[i];
    dx[i] = dy[i] * (erfc(-value * root_half) / 2 + value * density * exp(-value * value / 2));
  }
}

void gelu_tanh_grad(float *dx, const float *dy, const float *x, int n) {
  double bend = FAULT == gelu_tanh_grad_cubic_not_tripled ? cubic : 3 * cubic;
  for (int i = 0; i < n; i++) {
    double value = x[i], inner = 2 * root_two_over_pi * (value + cubic * value * value * value);
    double inner_slope = 2 * root_two_over_pi * (1 + bend * value * value);
    dx[i] = dy[i] * logistic(inner) * (1 + value * logistic(-inner) * inner_slope);
  }
}

void softplus_grad(float *dx, const float *dy, const float *x, int n) {
  for (int i = 0; i < n; i++)
    dx[i] = FAULT == softplus_grad_zero_past_threshold && x[i] > 20 ? 0 : dy[i] * logistic(x[i]);
}

void swiglu_grad(float *dgate, float *dup, const float *dy, const float *gate, const float *up,
                 int n) {
  for (int i = 0; i < n; i++) {
    double value = gate[i], active = value * logistic(value), slope = silu_slope(value);
    if (FAULT == swiglu_grad_divides_by_gate) slope = active + active / value * (1 - active);
    dgate[i] = slope * dy[i] * up[i];
    dup[i] = active * dy[i];
  }
}
