/* A strip is one vector's worth of a row of outputs, with all that the width's geometry means for
 * it worked out beforehand. Its taps are the cells of its windows or, in a gradient, the windows
 * over its cells. A tap that falls outside repeats its neighbour, which changes no maximum.
 *
 * With channels last, lanes are channels and each tap is a load. With channels first, lanes are
 * neighbours in the row, and each tap is a permutation of the one or two vectors that hold all. */
#ifndef CPU_TUNED_STRIPS_H
#define CPU_TUNED_STRIPS_H

#include "../pool.h"
#include "masked.h"

/* With channels last, a row of notes is a ring of this many windows. */
enum { MOST_TAPS = 3, NOTED_COLUMNS = 4 };

/* Notes are stored as whole vectors, which the processor hands straight to the loads that follow.
 */
static inline int64_t note_width(const cpu_plan *plan) { return cpu_max(plan->channels, LANES); }

typedef struct strip {
  bool gathers; /* its outputs are cells of dx, and not windows */
  int64_t end;  /* the column after its last output */
  int64_t to, note_to, from[MOST_TAPS], note_from[MOST_TAPS]; /* elements from a row's start */
  chosen outputs, inputs[2], halves[2]; /* halves: of 64-bit indices, two lanes to each */
  chosen inside[MOST_TAPS];
  mask lanes[MOST_TAPS];    /* of the inputs */
  mask columns[MOST_TAPS];  /* of x: each tap's, or in a gradient the outputs' */
  vector scales[MOST_TAPS]; /* 1 / the width's part of the divisor: the outputs', or each tap's */
} strip;

static inline int64_t counted_taps(const cpu_plan *plan, const cpu_axis *axis, int64_t window) {
  const int64_t start = window * axis->stride - axis->before;
  if (plan->count_pad) return cpu_min(axis->kernel, axis->size + axis->after - start);
  return cpu_min(start + axis->kernel, axis->size) - cpu_max(start, 0);
}

/* The inputs that one output takes; none if first > last. */
static cpu_cover inputs_of(const cpu_axis *axis, bool gathers, int64_t output) {
  if (gathers) return cpu_cover_of(axis, output, 0);
  const int64_t start = cpu_start_of(axis, output);
  return (cpu_cover){cpu_max(start, 0), cpu_min(start + axis->kernel, axis->size) - 1};
}

static void set_lane(strip *made, const cpu_plan *plan, int i, int64_t output, int64_t base,
                     mask inside[MOST_TAPS]) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  const cpu_cover inputs = inputs_of(axis, made->gathers, output);
  for (int tap = 0; tap < MOST_TAPS; tap++) {
    const int64_t input = cpu_min(inputs.first + tap, inputs.last);
    inside[tap][i] = -(inputs.first + tap <= inputs.last);
    made->lanes[tap][i] = (mask_lane)(input - base);
    made->columns[tap][i] = (mask_lane)(made->gathers ? output : input);
    made->scales[tap][i] = 1 / (lane)counted_taps(plan, axis, made->gathers ? input : output);
  }
}

static void fill_across_channels(strip *made, const cpu_plan *plan, int64_t output,
                                 mask inside[MOST_TAPS]) {
  set_lane(made, plan, 0, output, 0, inside);
  made->end = output + 1;
  made->outputs = made->inputs[0] = first_lanes(plan->channels);
  for (int half = 0; half < 2; half++)
    made->halves[half] = first_lanes(2 * plan->channels - half * LANES);
  made->to = output * plan->channels;
  made->note_to = output % NOTED_COLUMNS * note_width(plan);
  for (int tap = 0; tap < MOST_TAPS; tap++) {
    made->from[tap] = made->lanes[tap][0] * plan->channels;
    made->note_from[tap] = made->lanes[tap][0] % NOTED_COLUMNS * note_width(plan);
    made->columns[tap] = splat_mask(made->columns[tap][0]);
    made->scales[tap] = splat(made->scales[tap][0]);
    inside[tap] = splat_mask(inside[tap][0]);
  }
}

static void fill_along_width(strip *made, const cpu_plan *plan, int64_t first,
                             mask inside[MOST_TAPS]) {
  const cpu_axis *axis = &plan->axis[WIDTH];
  const int64_t limit = cpu_min(first + LANES, made->gathers ? axis->size : axis->windows);
  const int64_t room = made->gathers ? LANES : LANES * axis->stride;
  const int64_t base = inputs_of(axis, made->gathers, first).first;
  int64_t inputs = 0;
  for (made->end = first; made->end < limit; made->end++) {
    const int64_t needed = inputs_of(axis, made->gathers, made->end).last + 1 - base;
    if (needed > room) break;
    inputs = needed;
    set_lane(made, plan, (int)(made->end - first), made->end, base, inside);
  }
  made->to = made->note_to = first;
  made->from[0] = made->note_from[0] = base;
  made->outputs = first_lanes(made->end - first);
  for (int half = 0; half < 2; half++) {
    made->inputs[half] = first_lanes(inputs - half * LANES);
    made->halves[half] =
        first_lanes(2 * (made->gathers ? inputs : made->end - first) - half * LANES);
  }
}

/* Fills in the strip that starts at an output, and returns the output after it. */
static int64_t fill_strip(strip *made, const cpu_plan *plan, bool gathers, int64_t output) {
  *made = (strip){.gathers = gathers};
  mask inside[MOST_TAPS] = {0};
  (plan->channels_last ? fill_across_channels : fill_along_width)(made, plan, output, inside);
  for (int tap = 0; tap < MOST_TAPS; tap++) made->inside[tap] = chosen_of(inside[tap]);
  return made->end;
}

static int64_t most_strips(const cpu_plan *plan) {
  const int64_t outputs = plan->axis[WIDTH].size + plan->axis[WIDTH].windows;
  return plan->channels_last ? outputs : outputs / (LANES - MOST_TAPS + 1) + 2;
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
