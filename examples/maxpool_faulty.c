/* A kernel that agrees with PyTorch on any amount of random data, and is wrong: it means to pass
 * NaN on, but the next number in the window replaces it. maxpool_fixed.c differs in one line.
 *
 *     kerndiff fuzz examples/maxpool_faulty.c
 */
#include <math.h>

#include "kerndiff.h"

/* Max pooling of NCHW planes. A NaN in a window makes its maximum NaN. */
static void maxpool(const float *x, float *y, long planes, long height, long width, long kernel,
                    long stride, long pad) {
  const long rows = (height + 2 * pad - kernel) / stride + 1;
  const long columns = (width + 2 * pad - kernel) / stride + 1;
  for (long plane = 0; plane < planes; plane++, x += height * width)
    for (long row = 0; row < rows; row++)
      for (long column = 0; column < columns; column++) {
        const long top = row * stride - pad, left = column * stride - pad;
        float best = -INFINITY;
        for (long h = top < 0 ? 0 : top; h < top + kernel && h < height; h++)
          for (long w = left < 0 ? 0 : left; w < left + kernel && w < width; w++) {
            const float value = x[h * width + w];
            if (!(value <= best)) best = value; /* "greater, or NaN" in one comparison */
          }
        *y++ = best;
      }
}

static kd_status run(const kd_call *call) {
  const int64_t *size = call->x.size;
  const kd_window *window = &call->window;
  maxpool(call->x.data, call->y.data, size[0] * size[1], size[2], size[3], window->kernel[0],
          window->stride[0], window->pad_before[0]);
  return KD_OK;
}

KD_TARGET(target, options) {
  target->name = "maxpool_faulty";
  target->offers = "maxpool f32 nchw 2d padding";
  target->profile = "nan=propagate";
  target->run = run;
}
