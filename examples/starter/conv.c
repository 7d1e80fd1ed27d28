/* A kerndiff target. Put your kernel in the place of convolve, say in `offers` which calls it
 * takes, and run `kerndiff fuzz` on this file. --cflags adds your own sources and libraries. */
#include "kerndiff.h"

/* One element of the output. x is one image, and w one filter. */
static float convolve(const float *x, const int64_t *size, const float *w, const kd_window *window,
                      int64_t row, int64_t column) {
  const int64_t channels = size[1], height = size[2], width = size[3];
  float sum = 0;
  for (int64_t c = 0; c < channels; c++)
    for (int64_t i = 0; i < window->kernel[0]; i++)
      for (int64_t j = 0; j < window->kernel[1]; j++, w++) {
        const int64_t down = row * window->stride[0] - window->pad_before[0] + i;
        const int64_t across = column * window->stride[1] - window->pad_before[1] + j;
        if (down >= 0 && down < height && across >= 0 && across < width)
          sum += *w * x[(c * height + down) * width + across];
      }
  return sum;
}

/* Sizes are N, C, H, W whatever the layout. kerndiff.h describes the rest of a call. */
static kd_status run(const kd_call *call) {
  const int64_t *in = call->x.size, *out = call->y.size;
  const float *x = call->x.data, *w = call->w.data, *bias = call->bias.data;
  float *y = call->y.data;
  for (int64_t n = 0; n < out[0]; n++)
    for (int64_t m = 0; m < out[1]; m++)
      for (int64_t place = 0; place < out[2] * out[3]; place++)
        *y++ = convolve(x + n * call->x.stride[0], in, w + m * call->w.stride[0], &call->window,
                        place / out[3], place % out[3]) +
               (call->bias.rank ? bias[m] : 0);
  return KD_OK;
}

KD_TARGET(target, options) {
  target->name = "mine";
  /* Other words: conv_grad_input, f16, nhwc, 3d, any_padding, dilation, groups, empty... */
  target->offers = "conv f32 nchw 2d padding rectangular bias";
  target->run = run;
}
