/* Two softmax kernels as their author left them, with nothing of kerndiff's in the file. The second
 * is right on rows of 128, 768 or 4,096, and so passes the usual test. */
#include <math.h>

void softmax(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    float peak = -INFINITY, total = 0;
    for (int i = 0; i < cols; i++) peak = fmaxf(peak, x[i]);
    for (int i = 0; i < cols; i++) total += y[i] = expf(x[i] - peak);
    for (int i = 0; i < cols; i++) y[i] /= total;
  }
}

enum { TILE = 32 };

void softmax_tiled(float *y, const float *x, int rows, int cols) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    float peak = -INFINITY, total = 0;
    for (int i = 0; i < cols; i++) peak = fmaxf(peak, x[i]);
    for (int start = 0; start < cols; start += TILE)
      for (int i = start; i < start + TILE; i++)
        total += expf((i < cols ? x[i] : 0) - peak); /* the fault: it should pad with -inf */
    for (int i = 0; i < cols; i++) y[i] = expf(x[i] - peak) / total;
  }
}
