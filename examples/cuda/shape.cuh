/* What the examples share: the sizes of a call on NCHW floats with a square window. */
#pragma once

#include "kerndiff_cuda.h"

constexpr int THREADS = 128;

struct Shape {
  int planes, height, width; // of x; a plane is one channel of one image
  int rows, columns;         // of y
  int kernel, stride, pad;

  explicit Shape(const kd_call *call) {
    const int64_t *x = call->x.size, *y = call->y.rank ? call->y.size : call->dy.size;
    planes = x[0] * x[1], height = x[2], width = x[3], rows = y[2], columns = y[3];
    kernel = call->window.kernel[0], stride = call->window.stride[0];
    pad = call->window.pad_before[0];
  }

  __host__ __device__ int windows() const { return planes * rows * columns; }
  size_t input_bytes() const { return sizeof(float) * planes * height * width; }

  /* Calls visit with the place in x of each cell of a window, in row-major order. */
  template <class Visit> __device__ void each_cell(int window, Visit visit) const {
    const int plane = window / columns / rows;
    const int top = window / columns % rows * stride - pad, left = window % columns * stride - pad;
    for (int h = max(top, 0); h < min(top + kernel, height); h++)
      for (int w = max(left, 0); w < min(left + kernel, width); w++)
        visit((plane * height + h) * width + w);
  }

  /* The place in x of a window's first maximum, or of its first NaN. */
  __device__ int argmax(const float *x, int window) const {
    int best = -1;
    each_cell(window, [&](int cell) {
      if (best < 0 || x[cell] > x[best] || (isnan(x[cell]) && !isnan(x[best]))) best = cell;
    });
    return best;
  }
};

inline int blocks_for(int threads) { return (threads + THREADS - 1) / THREADS; }
inline float *floats(const kd_tensor &tensor) { return static_cast<float *>(tensor.data); }
