/* A careless target: it names no operator, and takes whatever is not a max for an average. With the
 * option "knows" it also pads, wrongly with "badly", and refuses the rest. With "alone" it does
 * nothing but pad. With "abi2" it passes for one that was built against too old a header. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "kerndiff.h"

static const char *how;

static kd_status pad(const kd_call *call) {
  if (call->x.rank != 1 || call->border.mode != KD_CONSTANT) return KD_UNSUPPORTED;
  const float *x = call->x.data;
  for (int64_t i = 0; i < call->y.size[0]; i++) {
    const int64_t at = i - call->border.before[0];
    const bool inside = at >= 0 && at < call->x.size[0];
    ((float *)call->y.data)[i] =
        (inside ? x[at] : *(float *)call->value.data) + (float)(strstr(how, "badly") != NULL);
  }
  return KD_OK;
}

static kd_status pool(const kd_call *call) {
  const kd_window *window = &call->window;
  const float *x = call->x.data;
  float *y = call->y.data;
  for (int64_t plane = 0; plane < call->x.size[0] * call->x.size[1]; plane++, x += call->x.size[2])
    for (int64_t at = 0; at < call->y.size[2]; at++) {
      double best = -INFINITY, sum = 0;
      for (int64_t tap = 0; tap < window->kernel[0]; tap++) {
        best = fmax(best, x[at * window->stride[0] + tap]);
        sum += x[at * window->stride[0] + tap];
      }
      *y++ = (float)(call->op == KD_MAXPOOL ? best : sum / (double)window->kernel[0]);
    }
  return KD_OK;
}

static kd_status run(const kd_call *call) {
  if (strstr(how, "knows") && call->op > KD_AVGPOOL_GRAD)
    return call->op == KD_PAD ? pad(call) : KD_UNSUPPORTED;
  if (strstr(how, "alone") || call->dy.rank || call->argmax.rank || call->x.rank != 3)
    return KD_UNSUPPORTED;
  return pool(call);
}

KD_TARGET(target, options) {
  how = options;
  if (strstr(how, "abi2")) target->abi = 2;
  target->name = "old_source";
  target->offers = "f32 nchw 1d nd";
  target->profile = "nan=ignore";
  target->run = run;
}
