/* A strip is a few outputs of a row, with all that the width's geometry means for them worked out
 * beforehand. Its taps are the cells of its windows or, in a gradient, the windows over its cells.
 *
 * Lanes are neighbours in the row, and loads are masked to stay within it. */
#ifndef CPU_TUNED_STRIPS_H
#define CPU_TUNED_STRIPS_H

#include "../pool.h"
#include "masked.h"

enum { MOST_TAPS = 3 };

typedef struct strip {
  bool gathers;     /* its outputs are cells of dx, and not windows */
  int64_t end;      /* the column after its last output */
  int64_t to, from; /* the columns of its first output and its first tap */
  /* The lanes to store or load: inputs for each tap's vector and the next, and halves for those of
   * 64-bit indices, which take two lanes each. */
  chosen outputs, output_halves[2], inputs[MOST_TAPS][2], input_halves[MOST_TAPS][2];
  chosen inside[MOST_TAPS]; /* the lanes whose output has that tap */
  mask lanes[MOST_TAPS];    /* how far each tap is from the strip's first */
  mask columns[MOST_TAPS];  /* of x: each tap's, or in a gradient the outputs' */
  vector scales[MOST_TAPS]; /* 1 / the width's part of the divisor: the outputs', or each tap's */
} strip;

static inline int64_t counted_taps(const cpu_plan *plan, const cpu_axis *axis, int64_t window) {
  const int64_t start = window * axis->stride - axis->before;
  if (plan->count_pad) return cpu_min(axis->kernel, axis->size + axis->after - start);
  return cpu_min(start + axis->kernel, axis->size) - cpu_max(start, 0);
}

static int64_t inputs_in_row(const cpu_axis *axis, bool gathers) {
  return gathers ? axis->windows : axis->size;
}

/* It may lie outside the row. */
static int64_t first_tap(const cpu_axis *axis, bool gathers, int64_t output) {
  if (!gathers) return cpu_start_of(axis, output);
  return (output + axis->before) / axis->stride - (axis->kernel - 1) / axis->stride;
}

static int64_t nearest_input(const cpu_axis *axis, bool gathers, int64_t tap) {
  return cpu_clamp(tap, 0, inputs_in_row(axis, gathers) - 1);
}

/* Lane i has the output in column outputs[i]. */
static void set_lanes(strip *made, const cpu_plan *plan, mask outputs) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  const bool gathers = made->gathers;
  const int64_t base = first_tap(axis, gathers, outputs[0]);
  for (int tap = 0; tap < MOST_TAPS; tap++) {
    mask inside = {0};
    for (int i = 0; i < LANES; i++) {
      const int64_t place = first_tap(axis, gathers, outputs[i]) + tap;
      const int64_t input = nearest_input(axis, gathers, place);
      const int64_t window = gathers ? input : outputs[i], cell = gathers ? outputs[i] : input;
      inside[i] = -(input == place && cell - cpu_start_of(axis, window) < axis->kernel);
      made->lanes[tap][i] = (mask_lane)(place - base);
      made->columns[tap][i] = (mask_lane)cell;
      made->scales[tap][i] = 1 / (lane)counted_taps(plan, axis, cpu_min(window, axis->windows - 1));
    }
    made->inside[tap] = chosen_of(inside);
  }
}

/* Fills in the strip that has an output, and returns the first output that is left. The last strip
 * of a row steps back, if it can, so as to be whole: masked stores are slow on AMD's processors. */
static int64_t fill_strip(strip *made, const cpu_plan *plan, bool gathers, int64_t output) {
  *made = (strip){.gathers = gathers};
  const cpu_axis *axis = &plan->axis[WIDTH];
  const int64_t inputs = inputs_in_row(axis, gathers);
  made->end = cpu_min(output + LANES, gathers ? axis->size : axis->windows);
  const int64_t first = made->to = cpu_max(made->end - LANES, 0);
  const bool dealt = !gathers && axis->stride > 1;
  set_lanes(made, plan, (dealt ? dealt_order() : lane_numbers()) + (mask_lane)first);
  made->outputs = first_lanes(made->end - first);
  const int64_t base = made->from = first_tap(axis, gathers, first);
  for (int half = 0; half < 2; half++) {
    made->output_halves[half] = first_lanes(2 * (made->end - first) - half * LANES);
    for (int tap = 0; tap < MOST_TAPS; tap++) {
      made->inputs[tap][half] = lanes_within(base + tap + half * LANES, inputs);
      made->input_halves[tap][half] = lanes_within(2 * (base + tap) + half * LANES, 2 * inputs);
    }
  }
  return made->end;
}

static int64_t most_strips(const cpu_plan *plan) {
  return (plan->axis[WIDTH].size + plan->axis[WIDTH].windows) / LANES + 2;
}

/* Lists a row's strips in the order of their use, and returns their number. A gradient that must
 * find the maxima first takes each strip of windows just before the cells that need it. */
static int64_t list_strips(strip *list, const cpu_plan *plan) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  int64_t count = 0, window = 0;
  while (!plan->dx && window < axis->windows)
    window = fill_strip(&list[count++], plan, false, window);
  for (int64_t cell = 0; plan->dx && cell < axis->size;) {
    strip cells;
    cell = fill_strip(&cells, plan, true, cell);
    while (plan->x && window <= cpu_last_started(axis, cell - 1))
      window = fill_strip(&list[count++], plan, false, window);
    list[count++] = cells;
  }
  return count;
}

#endif
