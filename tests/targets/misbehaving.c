/* Max pooling over one axis, with one misbehaviour for each check, which its options name. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kerndiff.h"

static const char *way = "";

static int does(const char *name) { return strcmp(way, name) == 0; }

static int64_t winner(const kd_call *call, const float *row, int64_t window, int64_t stride) {
  const kd_window *w = &call->window;
  const int last = does("last") || (does("ties_by_op") && call->op == KD_MAXPOOL_GRAD) ||
                   (does("ties_by_window") && window % 2) ||
                   (does("ties_in_tail") && call->x.size[1] == 7);
  int64_t best = -1;
  for (int64_t tap = 0; tap < w->kernel[0]; tap++) {
    const int64_t cell = window * stride + tap * (does("no_dilation") ? 1 : w->dilation[0]);
    if (best < 0 || (isnan(row[cell]) && !isnan(row[best])) || row[cell] > row[best] ||
        (last && row[cell] == row[best]))
      best = cell;
  }
  return best;
}

static void pool_row(const kd_call *call, int64_t plane, int64_t windows, int64_t stride) {
  const int64_t cells = call->x.size[2];
  const float *row = (const float *)call->x.data + plane * cells;
  float *dx = call->op == KD_MAXPOOL_GRAD ? (float *)call->dx.data + plane * cells : NULL;
  if (dx) memset(dx, 0, cells * sizeof *dx);
  for (int64_t window = 0; window < windows; window++) {
    const int64_t cell = winner(call, row, window, stride), at = plane * windows + window;
    if (dx) {
      dx[cell] = (does("overwrite") ? 0 : dx[cell]) + ((const float *)call->dy.data)[at];
      continue;
    }
    float value = row[cell];
    for (int64_t tap = 0; does("fmaxf") && tap < call->window.kernel[0]; tap++)
      value = fmaxf(value, row[window * stride + tap * call->window.dilation[0]]);
    if (does("nan_to_zero") && isnan(value)) value = 0;
    if (does("start_at_zero") && value < 0) value = 0;
    if (does("lowest") && value == -INFINITY) value = -0x1.fffffep127F;
    if (!does("skip") || window != 2) ((float *)call->y.data)[at] = value;
    if (call->op == KD_MAXPOOL_ARGMAX)
      ((int64_t *)call->argmax.data)[at] = does("index_mod_16") ? cell % 16 : cell;
  }
}

static void misbehave_after(const kd_call *call, int64_t outputs) {
  static unsigned calls;
  volatile float *x = call->x.data, *y = call->y.data;
  const int64_t inputs = call->x.size[0] * call->x.size[1] * call->x.size[2];
  if (does("write_past")) y[outputs] = 1;
  if (does("write_before")) y[-1] = 1;
  if (does("read_past")) (void)x[inputs];
  if (does("read_before")) (void)x[-1];
  if (does("modify")) x[0] = -x[0];
  if (does("flaky") && ++calls % 50 == 0) y[0] = y[0] == 1 ? 2 : 1;
  if (does("streaks") && calls++ / 8 % 2 == 0) y[0] = 12345;
}

static kd_status run(const kd_call *call) {
  static int64_t cached_size, cached_kernel, cached_stride, spoilt;
  const kd_window *w = &call->window;
  const int64_t *size = call->x.size, planes = size[0] * size[1];
  const int64_t windows = (call->op == KD_MAXPOOL_GRAD ? call->dy : call->y).size[2];
  const int odd = size[1] == 3;
  if (w->kernel[0] < 1 || w->stride[0] < 1 || w->dilation[0] < 1) return KD_INVALID;
  if (w->pad_before[0] < 0 || w->pad_after[0] < 0) return does("lax") ? KD_OK : KD_INVALID;
  if (does("keep") && (windows - 1) * w->stride[0] + w->kernel[0] > size[2]) return KD_UNSUPPORTED;
  if (does("greedy") && size[2] > 1 << 16) {
    char *volatile scratch = malloc((size_t)1 << 60);
    scratch[0] = 0;
    free(scratch);
  }
  if (does("refuse_all")) return KD_UNSUPPORTED;
  if (odd && does("abort")) fputs("last words\n", stderr), abort();
  if (odd && does("exit")) exit(0);
  for (volatile int spin = odd && does("hang"); spin;) continue;
  if (odd && does("fail"))
    return snprintf(call->message, KD_MESSAGE_SIZE, "\"no\" \xff\033[2J"), KD_FAILED;
  if (odd && does("reject")) return KD_INVALID;

  /* The cache's key lacks the stride. */
  if (!does("stale") || size[2] != cached_size || w->kernel[0] != cached_kernel ||
      cached_stride > w->stride[0])
    cached_stride = w->stride[0];
  cached_size = size[2];
  cached_kernel = w->kernel[0];
  for (int64_t plane = 0; plane < planes; plane++) pool_row(call, plane, windows, cached_stride);
  /* The two calls are too unlike for one generated sequence to hold both. */
  spoilt |= does("spoilt") && size[1] > 16 && w->kernel[0] == 2;
  if (spoilt && size[1] == 1 && w->kernel[0] > 8) ((float *)call->y.data)[0] = 12345;
  if (odd && call->op == KD_MAXPOOL) misbehave_after(call, planes * windows);
  return KD_OK;
}

static kd_status short_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  size[0] = (call->op == KD_MAXPOOL_GRAD ? call->dy : call->y).size[2] - (call->x.size[1] == 3);
  return KD_OK;
}

static kd_status kept_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  const kd_window *w = &call->window;
  size[0] = (call->x.size[2] - w->kernel[0] + w->stride[0] + w->ceil_mode * (w->stride[0] - 1)) /
            w->stride[0];
  return KD_OK;
}

KD_TARGET(target, options) {
  way = options;
  target->name = "misbehaving";
  target->offers = "maxpool maxpool_argmax maxpool_grad f32 nchw 1d dilation";
  target->profile = does("lax") ? "validates=yes" : NULL;
  target->run = run;
  target->output_size = does("short") ? short_size : does("keep") ? kept_size : NULL;
  target->unavailable = does("absent") ? "no such device" : NULL;
  target->bad_options = does("wrong") ? "unknown option 'wrong'" : NULL;
}
