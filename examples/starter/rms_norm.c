/* A plain kernel, with nothing of kerndiff's in the file. Put yours in its place, and change --op
 * and --call to suit. `kerndiff ops` lists the operators, and `kerndiff ops NAME` the names that
 * --call may use. */
#include <math.h>

void rms_norm(float *y, const float *x, const float *weight, int rows, int cols, float eps) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    float squares = 0;
    for (int i = 0; i < cols; i++) squares += x[i] * x[i];
    const float scale = 1 / sqrtf(squares / (float)cols + eps);
    for (int i = 0; i < cols; i++) y[i] = x[i] * scale * weight[i];
  }
}
