/* A maxpool whose faults are switched on by options or by FAULTS, in any combination. Its texts
 * come from the environment's HOSTILE_TEXT, if that is set. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kerndiff.h"

static const char *faults, *hostile;

static float maximum(const kd_call *call, int64_t plane, int64_t window) {
  const int64_t width = call->x.size[2], channels = call->x.size[1];
  const float *x = (const float *)call->x.data + plane * width;
  if (strstr(faults, "channels") && channels == 3 && plane % channels == 2) x -= width;
  float best = -INFINITY;
  for (int64_t tap = 0; tap < call->window.kernel[0]; tap++) {
    const int64_t at = window * call->window.stride[0] + tap - call->window.pad_before[0];
    const float padding = strstr(faults, "padding") && tap == 2 ? 0 : -INFINITY;
    const float value = at >= 0 && at < width ? x[at] : padding;
    if (value > best || (isnan(value) && !strstr(faults, "nan"))) best = value;
  }
  const int off = (strstr(faults, "one") && width == 1) || (strstr(faults, "five") && width == 5);
  return off ? best + 1 : best;
}

static kd_status run(const kd_call *call) {
  if (hostile && call->x.size[1] == 2) {
    puts(hostile);
    snprintf(call->message, KD_MESSAGE_SIZE, "%s", hostile);
    return KD_FAILED;
  }
  if (strstr(faults, "crash") && call->x.size[0] == 2) abort();
  float *y = call->y.data;
  for (int64_t plane = 0; plane < call->x.size[0] * call->x.size[1]; plane++)
    for (int64_t window = 0; window < call->y.size[2]; window++)
      *y++ = maximum(call, plane, window);
  return KD_OK;
}

KD_TARGET(target, options) {
  faults = getenv("FAULTS") ? getenv("FAULTS") : options;
  hostile = getenv("HOSTILE_TEXT");
  target->name = hostile ? hostile : "switchable";
  target->version = hostile;
  target->offers = "maxpool f32 nchw 1d padding";
  target->profile = "nan=propagate";
  target->unavailable = strstr(options, "unavailable") ? "it was told so" : NULL;
  target->run = run;
}
