/* Kernels on f64 tensors, into which a piece of an f32 kernel has strayed. -DFAULT=name plants one
 * fault. */
#include <float.h>
#include <math.h>
#include <stdint.h>

enum {
  none,
  double_softmax_calls_expf,
  double_max_starts_at_lowest_float,
  double_gelu_float_constant,
  double_gemm_float_alpha,
  double_sum_float_partials,
};

#ifndef FAULT
#define FAULT none
#endif

static double peak_of(const double *x, int cols) {
  double peak = FAULT == double_max_starts_at_lowest_float ? -FLT_MAX : -INFINITY;
  for (int i = 0; i < cols; i++)
    if (x[i] > peak || isnan(x[i])) peak = x[i];
  return peak;
}

void double_max(double *y, const double *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols) y[row] = peak_of(x, cols);
}

void double_softmax(double *y, const double *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    double peak = peak_of(x, cols), total = 0;
    for (int i = 0; i < cols; i++) {
      y[i] = FAULT == double_softmax_calls_expf ? expf((float)(x[i] - peak)) : exp(x[i] - peak);
      total += y[i];
    }
    for (int i = 0; i < cols; i++) y[i] /= total;
  }
}

void double_sum(double *y, const double *x, int rows, int cols) {
  enum { run = 2048 };
  for (int row = 0; row < rows; row++, x += cols) {
    long double total = 0;
    for (int start = 0; start < cols; start += run) {
      long double part = 0;
      for (int i = start; i < cols && i < start + run; i++) part += x[i];
      total += FAULT == double_sum_float_partials && cols > run ? (float)part : part;
    }
    y[row] = total;
  }
}

void double_gelu(double *y, const double *x, int n) {
  double root_half = FAULT == double_gelu_float_constant ? 0.70710678f : 0.70710678118654752;
  for (int i = 0; i < n; i++) y[i] = 0.5 * x[i] * erfc(-x[i] * root_half);
}

void double_gemm(double *c, const double *a, const double *b, int m, int n, int k, double alpha,
                 double beta) {
  if (FAULT == double_gemm_float_alpha) alpha = (float)alpha;
  for (int64_t row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      long double total = 0;
      for (int64_t i = 0; i < k; i++) total += (long double)a[row * k + i] * b[i * n + col];
      total *= alpha;
      if (beta != 0) total += (long double)beta * c[row * n + col];
      c[row * n + col] = total;
    }
}
