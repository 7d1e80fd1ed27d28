/* A kerndiff target. Put your kernel in the place of maxpool, say in `offers` which calls it takes,
 * and run `kerndiff fuzz` on this file. --cflags adds your own sources, flags and libraries. */
#include <math.h>

#include "kerndiff.h"

/* One plane of max pooling with a square window. */
static void maxpool(const float *x, int64_t height, int64_t width, float *y, int64_t rows,
                    int64_t columns, int64_t kernel, int64_t stride, int64_t pad) {
  for (int64_t window = 0; window < rows * columns; window++) {
    const int64_t top = window / columns * stride - pad, left = window % columns * stride - pad;
    y[window] = -INFINITY;
    for (int64_t h = top < 0 ? 0 : top; h < top + kernel && h < height; h++)
      for (int64_t w = left < 0 ? 0 : left; w < left + kernel && w < width; w++)
        if (x[h * width + w] > y[window] || isnan(x[h * width + w])) y[window] = x[h * width + w];
  }
}

/* Sizes are N, C, H, W whatever the layout. kerndiff.h describes the rest of a call. */
static kd_status run(const kd_call *call) {
  const int64_t *in = call->x.size, *out = call->y.size;
  const kd_window *window = &call->window;
  for (int64_t plane = 0; plane < in[0] * in[1]; plane++)
    maxpool((const float *)call->x.data + plane * in[2] * in[3], in[2], in[3],
            (float *)call->y.data + plane * out[2] * out[3], out[2], out[3], window->kernel[0],
            window->stride[0], window->pad_before[0]);
  return KD_OK;
}

KD_TARGET(target, options) {
  target->name = "mine";
  /* Other words: avgpool, f16, nhwc, 3d, any_padding, rectangular, dilation, ceil, empty... */
  target->offers = "maxpool f32 nchw 2d padding";
  /* Leave this out, and kerndiff works out how the kernel treats NaN and holds it to that. */
  target->profile = "nan=propagate";
  target->run = run;
}
