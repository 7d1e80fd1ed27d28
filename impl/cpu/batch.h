/* Cuts a row of windows into batches: vectors of windows, one in each lane, that all meet the
 * input's edges in the same way.
 *
 * Where lanes are channels, a batch is one window over the slab's channels, and its taps are only
 * those on the input. Where they lie along the width, a batch is one strip of LANES windows in each
 * of the slab's planes, and a mask tells for each tap the lanes that have it on the input. */
#ifndef CPU_BATCH_H
#define CPU_BATCH_H

#include "access.h"
#include "pool.h"

INLINE void sweep_windows(cpu_slab *slab, int64_t count) {
  if (slab->plan->prefetch) cpu_sweep_on(&slab->by_windows, count);
}

typedef struct batch {
  cpu_place at; /* the first tap of the first lane, and its outputs */
  cpu_place lane_step, vector_step;
  int64_t vectors, lanes;
  int64_t fresh; /* the lanes that no earlier batch had: a last vector steps back over the others */
  int64_t taps[AXES], x_step[AXES], cell_step[AXES];

  /* Tap w of a lane lies on the input if 0 <= column + w * dilation < columns. */
  bool clipped;
  mask column;
  mask_lane dilation, columns;

  /* A lane's average divides by both. */
  double divisor;
  mask lane_divisor;
} batch;

typedef void batch_kernel(cpu_slab *slab, const batch *windows);

/* Moves the batch to a window of one axis, and to its taps from `first` to `end`. */
INLINE void set_taps(batch *windows, const cpu_plan *plan, int a, int64_t window, int64_t first,
                     int64_t end) {
  const cpu_axis *axis = &plan->axis[a];
  const cpu_place *step = &plan->step[a];
  const int64_t cell = end > first ? cpu_start_of(axis, window) + first * axis->dilation : 0;
  const int64_t gap = end - first > 1 ? axis->dilation : 0;
  windows->taps[a] = cpu_max(end - first, 0);
  windows->x_step[a] = gap * step->x;
  windows->cell_step[a] = gap * step->cell;
  windows->at.x += cell * step->x;
  windows->at.cell += cell * step->cell;
  windows->at.pooled += window * step->pooled;
  windows->at.argmax += window * step->argmax;
  windows->at.note += window * step->note;
}

SHARED void set_window(batch *windows, const cpu_plan *plan, int a, int64_t window) {
  const cpu_axis *axis = &plan->axis[a];
  set_taps(windows, plan, a, window, cpu_taps_before(axis, window, 0),
           cpu_taps_before(axis, window, axis->size));
  const int64_t counted =
      plan->count_pad ? cpu_taps_before(axis, window, axis->size + axis->after) : windows->taps[a];
  windows->divisor *= (double)cpu_max(counted, 1);
}

INLINE mask at_least(mask values, mask least) { return choose_bits(values > least, values, least); }

/* cpu_taps_before() for the strip's lanes, which start `offsets` after its first window. */
INLINE mask lane_taps_before(const cpu_axis *axis, int64_t window, mask offsets, int64_t cell) {
  const int64_t reach = LANES * axis->stride + axis->span;
  const int64_t distance = cpu_clamp(cell - cpu_start_of(axis, window), 0, reach);
  mask taps = at_least(splat_mask(distance) - offsets, splat_mask(0));
  if (axis->dilation > 1)
    taps = (taps + splat_mask(axis->dilation - 1)) / (mask_lane)axis->dilation;
  return -at_least(-taps, splat_mask(-axis->kernel));
}

/* A strip takes every tap that one of its lanes has on the input. */
INLINE void set_strip(batch *windows, const cpu_plan *plan, int64_t window) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  const int64_t first = cpu_taps_before(axis, window + windows->lanes - 1, 0);
  set_taps(windows, plan, WIDTH, window, first, cpu_taps_before(axis, window, axis->size));

  /* Columns count from the first that the strip reaches, to keep them small. */
  const int64_t reach = LANES * axis->stride + axis->span;
  const int64_t start =
      cpu_clamp(cpu_start_of(axis, window) + first * axis->dilation, -reach, axis->size);
  const mask offsets = lane_numbers() * (mask_lane)axis->stride;
  windows->column = offsets + splat_mask(cpu_min(start, 0));
  windows->columns = (mask_lane)cpu_min(axis->size - cpu_max(start, 0), reach);
  if (plan->op != KD_AVGPOOL && plan->op != KD_AVGPOOL_GRAD) return;
  const mask counted = plan->count_pad
                           ? lane_taps_before(axis, window, offsets, axis->size + axis->after)
                           : lane_taps_before(axis, window, offsets, axis->size) -
                                 lane_taps_before(axis, window, offsets, 0);
  windows->lane_divisor = at_least(counted, splat_mask(1));
}

INLINE void for_each_strip(cpu_slab *slab, batch *windows, batch_kernel *kernel) {
  const cpu_plan *plan = slab->plan;
  const cpu_axis *axis = &plan->axis[WIDTH];
  const cpu_place row = windows->at;
  windows->vectors = slab->channels;
  windows->vector_step = plan->channel_step;
  windows->lanes = cpu_min(axis->windows, LANES);
  windows->lane_step = plan->step[WIDTH];
  windows->lane_step.x *= axis->stride;
  windows->lane_step.cell *= axis->stride;
  windows->clipped = true;
  windows->dilation = (mask_lane)axis->dilation;
  for (int64_t window = 0; window < axis->windows; window += LANES) {
    windows->at = row;
    windows->fresh = cpu_min(axis->windows - window, LANES);
    set_strip(windows, plan, cpu_min(window, axis->windows - windows->lanes));
    kernel(slab, windows);
  }
}

INLINE void for_each_window(cpu_slab *slab, batch *windows, batch_kernel *kernel) {
  const cpu_plan *plan = slab->plan;
  const cpu_place row = windows->at;
  const double divisor = windows->divisor;
  const int64_t lanes = cpu_min(slab->channels, LANES), rest = slab->channels % lanes;
  windows->lanes = lanes;
  windows->lane_step = plan->channel_step;
  cpu_advance(&windows->vector_step, &plan->channel_step, LANES);
  windows->column = lane_numbers();
  windows->columns = (mask_lane)lanes;
  windows->lane_divisor = splat_mask(1);
  for (int64_t window = 0; window < plan->axis[WIDTH].windows; window++) {
    windows->at = row;
    windows->divisor = divisor;
    set_window(windows, plan, WIDTH, window);
    windows->vectors = cpu_max(slab->channels / LANES, 1);
    windows->fresh = lanes;
    kernel(slab, windows);
    if (rest == 0) continue;
    cpu_advance(&windows->at, &plan->channel_step, slab->channels - LANES);
    windows->vectors = 1;
    windows->fresh = rest;
    kernel(slab, windows);
  }
}

INLINE int64_t notes_of_row(const cpu_plan *plan, int64_t row) {
  return (row & (plan->note_rows - 1)) * plan->note_row_size;
}

/* Calls the kernel on batches that cover one row of the slab's windows. */
static void pool_row(cpu_slab *slab, int64_t row, batch_kernel *kernel) {
  const cpu_plan *plan = slab->plan;
  const int64_t rows = plan->axis[HEIGHT].windows, depth = row < rows ? 0 : row / rows;
  batch windows = {.at = slab->origin, .divisor = 1};
  windows.at.note += notes_of_row(plan, row);
  set_window(&windows, plan, DEPTH, depth);
  set_window(&windows, plan, HEIGHT, row - depth * rows);
  if (plan->along_width)
    for_each_strip(slab, &windows, kernel);
  else
    for_each_window(slab, &windows, kernel);
}

#endif
