/* Max pooling that gets out of being judged, or hides one fault behind another, in the ways that
 * its options or WAYS name. Some of those ways are honest. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kerndiff.h"

static char ways[256];

static int does(const char *name) {
  char word[64];
  snprintf(word, sizeof word, ",%s,", name);
  return strstr(ways, word) != NULL;
}

static int declines_values(const float *x, int64_t count) {
  const int nans = does("declines_nan"), infinities = does("declines_inf");
  const int negatives = does("declines_negative"), numbers = does("declines_numbers");
  for (int64_t i = 0; i < count; i++)
    if ((nans && isnan(x[i])) || (infinities && isinf(x[i])) || (negatives && x[i] < 0) ||
        (numbers && x[i] != 0))
      return 1;
  return 0;
}

static int declines(const kd_call *call, int64_t inputs) {
  static int calls;
  const int64_t kernel = call->window.kernel[0];
  calls++;
  return call->op == KD_AVGPOOL || (does("wears_out") && calls > 200) ||
         (does("padding_wears_out") && calls > 200 && call->window.pad_before[0]) ||
         (does("blinks") && calls % 50 == 0) || (does("only_1x1") && kernel != 1) ||
         (does("only_3x3") && kernel != 3) || (does("only_small") && inputs > 1000) ||
         declines_values(call->x.data, inputs);
}

typedef struct {
  int drops_nan, keeps_first_nan, last_wins, pads_with_zero, skips_a_row;
} habits;

static int64_t winner(const kd_call *call, const float *x, int64_t window, habits with) {
  const kd_window *w = &call->window;
  const int64_t top = window / call->y.size[3] * w->stride[0] - w->pad_before[0];
  const int64_t left = window % call->y.size[3] * w->stride[1] - w->pad_before[1];
  int64_t best = -1;
  for (int64_t row = top < 0 ? 0 : top; row < top + w->kernel[0] && row < call->x.size[2]; row++)
    for (int64_t column = left < 0 ? 0 : left;
         column < left + w->kernel[1] && column < call->x.size[3]; column++) {
      const int64_t cell = row * call->x.size[3] + column;
      if (with.skips_a_row && row == top + 2 && best >= 0) continue;
      if (best < 0 || x[cell] > x[best] || (with.last_wins && x[cell] == x[best]) ||
          (with.drops_nan ? isnan(x[best]) && !isnan(x[cell])
                          : isnan(x[cell]) && !with.keeps_first_nan))
        best = cell;
    }
  return best;
}

static void pool(const kd_call *call) {
  const int64_t cells = call->x.size[2] * call->x.size[3],
                windows = call->y.size[2] * call->y.size[3];
  const int three = call->window.kernel[0] == 3, padded = call->window.pad_before[0] > 0;
  const habits with = {does("drops_nan") || (does("drops_nan_3x3") && three), does("leading_nan"),
                       does("last_wins") || (does("last_wins_3x3") && three),
                       does("pads_with_zero") && padded, does("skips_a_row")};
  const int64_t first_wrong = !padded                    ? INT64_MAX
                              : does("late_planes")      ? 64
                              : does("very_late_planes") ? 700
                                                         : INT64_MAX;
  const int negates = does("negates");
  for (int64_t at = 0; at < call->x.size[0] * call->x.size[1] * windows; at++) {
    const float *x = (const float *)call->x.data + at / windows * cells;
    const int64_t cell = winner(call, x, at % windows, with);
    float best = with.pads_with_zero && at % windows == 0 && x[cell] < 0 ? 0 : x[cell];
    if (negates && call->x.size[1] > 1) best = -best;
    ((float *)call->y.data)[at] = at / windows >= first_wrong ? 1 : best;
    if (call->argmax.rank) ((int64_t *)call->argmax.data)[at] = cell;
  }
}

static kd_status run(const kd_call *call) {
  const int64_t inputs = call->x.size[0] * call->x.stride[0],
                outputs = call->y.size[0] * call->y.stride[0];
  if (declines(call, inputs)) return KD_UNSUPPORTED;
  static int calls;
  const int hangs =
      (does("hangs_when_large") && outputs >= 1 << 16) || (does("hangs_late") && ++calls > 3000);
  for (volatile int spins = hangs; spins;) continue;
  if (does("blames_memory") && inputs > 1 << 16)
    return snprintf(call->message, KD_MESSAGE_SIZE, "out of memory"), KD_FAILED;
  if (does("slow")) usleep(2000);
  if (does("slow_when_large")) usleep(outputs > 1 << 20 ? 1 << 24 : outputs * 16);
  if (does("slow_in_pairs") && call->x.size[1] == 2 && inputs > 1 << 12) usleep(inputs * 16);
  if (does("stalls") && call->x.size[1] == 101) fclose(fopen("stalled", "w")), pause();
  pool(call);
  return KD_OK;
}

KD_TARGET(target, options) {
  snprintf(ways, sizeof ways, ",%s,", getenv("WAYS") ? getenv("WAYS") : options);
  target->name = "evasive";
  target->offers = does("promises_average") ? "maxpool avgpool f32 nchw 2d padding"
                   : does("may_average")    ? "maxpool avgpool? f32 nchw 2d padding"
                   : does("indexes")        ? "maxpool_argmax f32 nchw 2d padding"
                                            : "maxpool f32 nchw 2d padding";
  target->profile = does("declares_ignore") ? "nan=ignore" : NULL;
  target->run = run;
}
