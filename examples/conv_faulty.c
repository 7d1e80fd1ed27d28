/* A grouped convolution with one fault. `allclose` on a layer with one group passes it.
 *
 *     kerndiff fuzz examples/conv_faulty.c
 */
#include "kerndiff.h"

static float output_at(const kd_call *call, int64_t n, int64_t m, int64_t row, int64_t column) {
  const kd_window *window = &call->window;
  const int64_t channels = call->x.size[1], height = call->x.size[2], width = call->x.size[3];
  const int64_t inputs = channels / call->groups, outputs = call->y.size[1] / call->groups;
  const float *x = call->x.data, *bias = call->bias.data;
  const float *w = (const float *)call->w.data + m * call->w.stride[0];
  float sum = call->bias.rank ? bias[m % outputs] : 0; /* the fault: it should be bias[m] */
  for (int64_t c = m / outputs * inputs; c < (m / outputs + 1) * inputs; c++)
    for (int64_t i = 0; i < window->kernel[0]; i++)
      for (int64_t j = 0; j < window->kernel[1]; j++, w++) {
        const int64_t down = row * window->stride[0] - window->pad_before[0] + i;
        const int64_t across = column * window->stride[1] - window->pad_before[1] + j;
        if (down >= 0 && down < height && across >= 0 && across < width)
          sum += *w * x[((n * channels + c) * height + down) * width + across];
      }
  return sum;
}

static kd_status run(const kd_call *call) {
  const int64_t *size = call->y.size;
  float *y = call->y.data;
  for (int64_t n = 0; n < size[0]; n++)
    for (int64_t m = 0; m < size[1]; m++)
      for (int64_t row = 0; row < size[2]; row++)
        for (int64_t column = 0; column < size[3]; column++)
          *y++ = output_at(call, n, m, row, column);
  return KD_OK;
}

KD_TARGET(target, options) {
  target->name = "conv_faulty";
  target->offers = "conv f32 nchw 2d padding rectangular groups bias";
  target->run = run;
}
