/* The geometry of one spatial axis: which cells a window takes, and which windows take a cell. */
#ifndef CPU_AXIS_H
#define CPU_AXIS_H

#include <stdbool.h>

#include "kerndiff.h"

enum { DEPTH, HEIGHT, WIDTH, AXES };

typedef struct cpu_axis {
  int64_t size, kernel, stride, dilation, before, after;
  int64_t span, windows;
  /* Windows that share a cell are `period` apart: dilation / common, where common is the greatest
   * common divisor of stride and dilation. `inverse` is that of stride / common, modulo period. */
  int64_t common, period, inverse;
} cpu_axis;

/* Works out the call's axes, or says in call->message why its window is KD_INVALID. */
kd_status cpu_read_axes(const kd_call *call, cpu_axis axis[AXES]);

/* Where one window takes the whole width, joins the height to it and returns true. The depth then
 * becomes the height. Cells keep their row-major numbers, and windows their taps. */
bool cpu_join_rows(cpu_axis axis[AXES]);

static inline int64_t cpu_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cpu_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t cpu_clamp(int64_t value, int64_t low, int64_t high) {
  return cpu_min(cpu_max(value, low), high);
}

/* a / b rounded down, for b > 0. The usual divisors avoid a slow instruction. */
static inline int64_t cpu_divide_down(int64_t a, int64_t b) {
  return b <= 2 ? a >> (b - 1) : a / b - (a % b < 0);
}
static inline int64_t cpu_divide_up(int64_t a, int64_t b) { return -cpu_divide_down(-a, b); }

/* The cell of a window's first tap; negative in the padding. */
static inline int64_t cpu_start_of(const cpu_axis *axis, int64_t window) {
  return window * axis->stride - axis->before;
}

/* How many of a window's taps lie before a cell. */
static inline int64_t cpu_taps_before(const cpu_axis *axis, int64_t window, int64_t cell) {
  const int64_t distance = cell - cpu_start_of(axis, window);
  return cpu_clamp(cpu_divide_up(distance, axis->dilation), 0, axis->kernel);
}

/* The first window that ends on or after a cell; it may be negative. */
static inline int64_t cpu_first_reaching(const cpu_axis *axis, int64_t cell) {
  return cpu_divide_up(cell + axis->before - axis->span + 1, axis->stride);
}

/* The last window that starts on or before a cell. */
static inline int64_t cpu_last_started(const cpu_axis *axis, int64_t cell) {
  return cpu_min(cpu_divide_down(cell + axis->before, axis->stride), axis->windows - 1);
}

/* The windows first, first + period... up to last. There are none if first > last. */
typedef struct cpu_cover {
  int64_t first, last;
} cpu_cover;

/* The windows, numbered `lowest` or more, that have a tap on a cell. */
static inline cpu_cover cpu_cover_of(const cpu_axis *axis, int64_t cell, int64_t lowest) {
  cpu_cover cover = {cpu_max(cpu_first_reaching(axis, cell), lowest), cpu_last_started(axis, cell)};
  if (axis->dilation == 1 || cover.first > cover.last) return cover;
  const int64_t distance = cell - cpu_start_of(axis, cover.first);
  if (distance % axis->common != 0) return (cpu_cover){0, -1};
  cover.first += (int64_t)((__int128)(distance / axis->common) * axis->inverse % axis->period);
  return cover;
}

#endif
