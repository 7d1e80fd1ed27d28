/* The kernel for bias_gelu.op. */
#include <math.h>

void bias_gelu(float *y, const float *x, const float *bias, int rows, int cols, float scale) {
  for (int i = 0; i < rows * cols; i++) {
    const float sum = x[i] + bias[i % cols];
    y[i] = 0.5F * sum * (1 + erff(sum * 0.70710678F)) * scale;
  }
}
