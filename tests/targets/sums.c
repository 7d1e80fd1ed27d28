/* Averages by a running sum, and a convolution that spreads NaN as a transform does. "forgets"
 * makes the first lose a cell; "everywhere" and "zeroes" make the second mishandle NaN. */
#include <math.h>
#include <string.h>

#include "kerndiff.h"

static const char *way;

static void average(const kd_call *call, const float *x, float *y) {
  const int64_t kernel = call->window.kernel[0], stride = call->window.stride[0];
  const int forgets = strcmp(way, "forgets") == 0;
  float sum = 0;
  for (int64_t cell = 0; cell < call->x.size[2]; cell++) {
    const int64_t first = cell - kernel + 1;
    sum += forgets && cell == 5 ? 0 : x[cell];
    if (first < 0) continue;
    if (first % stride == 0) y[first / stride] = sum / (float)kernel;
    sum -= x[first];
  }
}

static int all_finite(const float *values, int64_t count) {
  while (count > 0 && isfinite(values[count - 1])) count--;
  return count == 0;
}

static void convolve(const kd_call *call, int64_t n, int64_t m, float *y) {
  const float *x = (const float *)call->x.data + n * call->x.stride[0];
  const float *w = (const float *)call->w.data + m * call->w.stride[0];
  const int spreads = strcmp(way, "everywhere") == 0
                          ? !all_finite(call->x.data, call->x.size[0] * call->x.stride[0])
                          : !all_finite(x, call->x.stride[0]);
  for (int64_t at = 0; at < call->y.size[2]; at++) {
    double sum = 0;
    for (int64_t term = 0; term < call->w.stride[0]; term++)
      sum += (double)w[term] * x[term / call->w.size[2] * call->x.size[2] +
                                 at * call->window.stride[0] + term % call->w.size[2]];
    y[at] = !spreads ? (float)sum : strcmp(way, "zeroes") == 0 ? 0 : NAN;
  }
}

static kd_status run(const kd_call *call) {
  for (int64_t plane = 0; plane < call->y.size[0] * call->y.size[1]; plane++) {
    float *y = (float *)call->y.data + plane * call->y.size[2];
    if (call->op == KD_CONV)
      convolve(call, plane / call->y.size[1], plane % call->y.size[1], y);
    else
      average(call, (const float *)call->x.data + plane * call->x.size[2], y);
  }
  return KD_OK;
}

KD_TARGET(target, options) {
  way = options;
  target->name = "sums";
  target->offers = "avgpool conv f32 nchw 1d";
  target->run = run;
}
