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
  /* Windows of uneven lengths, up to `span`, share out the axis. The stride means nothing. */
  bool adaptive;
} cpu_axis;

static inline bool cpu_is_adaptive(kd_op op) {
  return op >= KD_ADAPTIVE_MAXPOOL && op <= KD_ADAPTIVE_AVGPOOL_GRAD;
}

static inline kd_op cpu_plain_pooling(kd_op op) {
  return cpu_is_adaptive(op) ? op - KD_ADAPTIVE_MAXPOOL + KD_MAXPOOL : op;
}

/* x or dx, and y or dy. */
static inline const kd_tensor *cpu_input_of(const kd_call *call) {
  return call->x.rank ? &call->x : &call->dx;
}
static inline const kd_tensor *cpu_result_of(const kd_call *call) {
  return call->y.rank ? &call->y : &call->dy;
}

/* Works out the call's axes, or says in call->message why its window is KD_INVALID. */
kd_status cpu_read_axes(const kd_call *call, cpu_axis axis[AXES]);

/* The same for a call whose y or dy does not hold one cell for each window. */
kd_status cpu_check_windows(const kd_call *call, const cpu_axis axis[AXES]);

/* A kd_target's output_size, for the operators with windows. */
kd_status cpu_count_windows(const kd_call *call, int64_t *size);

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

/* value * above / below, rounded down. The product may pass 64 bits. */
__attribute__((const)) int64_t cpu_scale_down(int64_t value, int64_t above, int64_t below);

/* The cell of a window's first tap; negative in the padding. */
static inline int64_t cpu_start_of(const cpu_axis *axis, int64_t window) {
  if (axis->adaptive) return cpu_scale_down(window, axis->size, axis->windows);
  return window * axis->stride - axis->before;
}

/* The cell after a window's last tap. */
static inline int64_t cpu_end_of(const cpu_axis *axis, int64_t window) {
  if (axis->adaptive) return -cpu_scale_down(-window - 1, axis->size, axis->windows);
  return cpu_start_of(axis, window) + axis->span;
}

/* How many of a window's taps lie before a cell. */
static inline int64_t cpu_taps_before(const cpu_axis *axis, int64_t window, int64_t cell) {
  if (axis->adaptive) cell = cpu_min(cell, cpu_end_of(axis, window));
  const int64_t distance = cell - cpu_start_of(axis, window);
  return cpu_clamp(cpu_divide_up(distance, axis->dilation), 0, axis->kernel);
}

/* The first window that ends on or after a cell; it may be negative. */
static inline int64_t cpu_first_reaching(const cpu_axis *axis, int64_t cell) {
  if (axis->adaptive) return cpu_scale_down(cell, axis->windows, axis->size);
  return cpu_divide_up(cell + axis->before - axis->span + 1, axis->stride);
}

/* The last window that starts on or before a cell. */
static inline int64_t cpu_last_started(const cpu_axis *axis, int64_t cell) {
  if (axis->adaptive) return -cpu_scale_down(-cell - 1, axis->windows, axis->size) - 1;
  return cpu_min(cpu_divide_down(cell + axis->before, axis->stride), axis->windows - 1);
}

/* The most windows that can lie over one cell. */
static inline int64_t cpu_overlap_of(const cpu_axis *axis) {
  const int64_t more =
      axis->adaptive ? cpu_divide_up(axis->windows, axis->size) : (axis->span - 1) / axis->stride;
  return cpu_min(more + 1, axis->windows);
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
