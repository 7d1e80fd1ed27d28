/* A max pooling kernel as one is written for a single layer. Its options name what it insists on,
 * "slow" to set itself up in its first call, and "faulty" to lose a NaN in the last window. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "kerndiff.h"

static const char *words = "";

static int has(const char *word) { return strstr(words, word) != NULL; }

static int takes(const kd_call *call) {
  const kd_window *w = &call->window;
  const int64_t *size = call->x.size;
  if (has("window") && (w->kernel[0] != 5 || w->stride[0] != 3)) return 0;
  if (has("vectors") && size[1] % 16 != 0) return 0;
  return !has("size") || (size[2] == 28 && size[3] == 28);
}

static void pool_plane(const float *x, float *y, const kd_call *call) {
  const int64_t kernel = call->window.kernel[0], stride = call->window.stride[0];
  const int64_t width = call->x.size[3], columns = call->y.size[3];
  const int64_t windows = call->y.size[2] * columns;
  const int faulty = has("faulty");
  for (int64_t at = 0; at < windows; at++) {
    const float *corner = x + (at / columns * width + at % columns) * stride;
    y[at] = -INFINITY;
    for (int64_t tap = 0; tap < kernel * kernel; tap++) {
      const float value = corner[tap / kernel * width + tap % kernel];
      if (value > y[at] || (isnan(value) && !(faulty && at == windows - 1))) y[at] = value;
    }
  }
}

static kd_status run(const kd_call *call) {
  static int ready;
  if (!takes(call)) return KD_UNSUPPORTED;
  if (has("slow") && !ready++) usleep(1300000);
  for (int64_t plane = 0; plane < call->x.size[0] * call->x.size[1]; plane++)
    pool_plane((const float *)call->x.data + plane * call->x.size[2] * call->x.size[3],
               (float *)call->y.data + plane * call->y.size[2] * call->y.size[3], call);
  return KD_OK;
}

KD_TARGET(target, options) {
  words = options;
  target->name = "picky";
  target->offers = "maxpool f32 nchw 2d";
  target->profile = "nan=propagate";
  target->run = run;
}
