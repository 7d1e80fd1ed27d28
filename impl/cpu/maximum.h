/* The largest tap of each window, and where it lies. NaN beats every number, and the first of
 * equals wins. A window with no tap gives the lowest value, and the index -1. */
#ifndef CPU_MAXIMUM_H
#define CPU_MAXIMUM_H

#include "access.h"

/* NaN is noted apart from the running maximum, so that neither has to wait for the other. */
typedef struct maximum {
  vector number;
  mask nan;
} maximum;

INLINE maximum no_maximum(void) { return (maximum){splat(LOWEST), {0}}; }

INLINE void include_in_maximum(maximum *best, vector values) {
  best->number = choose((mask)(best->number > values), best->number, values);
  best->nan |= is_nan(values);
}

/* A lane with every bit set is a NaN. */
INLINE vector value_of(maximum best) { return (vector)((mask)best.number | best.nan); }

INLINE void max_across(const operands *run, group windows) {
  maximum best[GROUP_VECTORS];
  UNROLLED for (int v = 0; v < windows.vectors; v++) best[v] = no_maximum();
  FOR_EACH_TAP(run->taps, d, h, w) {
    const int64_t tap = offset_of(run->taps->x_step, d, h, w);
    UNROLLED for (int v = 0; v < windows.vectors; v++) {
      include_in_maximum(&best[v], load_tap(run, windows, v, tap));
    }
  }
  UNROLLED for (int v = 0; v < windows.vectors; v++) {
    store_pooled(run, windows, v, value_of(best[v]));
  }
}

/* `distance` counts cells from each window's first tap. */
INLINE void store_argmax(const operands *run, group windows, int v, mask distance) {
  typedef VECTOR_OF(int64_t) indices;
  const int64_t first = windows.first + v * LANES, step = run->step.argmax;
  const indices cells = __builtin_convertvector(distance, indices) +
                        __builtin_convertvector(lane_numbers(), indices) * run->step.cell +
                        (run->cell + first * run->step.cell);
  int64_t *to = run->argmax + first * step;
  if (step == 1 && windows.lanes == LANES)
    memcpy(to, &cells, sizeof cells);
  else
    for (int i = 0; i < windows.lanes; i++) to[i * step] = cells[i];
}

/* The taps' cell_reach must fit in a lane. */
INLINE void argmax_across(const operands *run, group windows) {
  vector best[GROUP_VECTORS];
  mask distance[GROUP_VECTORS];
  UNROLLED for (int v = 0; v < windows.vectors; v++) {
    best[v] = splat(LOWEST);
    distance[v] = (mask){0};
  }
  FOR_EACH_TAP(run->taps, d, h, w) {
    const int64_t tap = offset_of(run->taps->x_step, d, h, w);
    const mask here = (mask){0} + (mask_lane)offset_of(run->taps->cell_step, d, h, w);
    UNROLLED for (int v = 0; v < windows.vectors; v++) {
      const vector values = load_tap(run, windows, v, tap);
      const mask keep = (mask)(values <= best[v]) | is_nan(best[v]);
      best[v] = choose(keep, best[v], values);
      distance[v] = choose_bits(keep, distance[v], here);
    }
  }
  UNROLLED for (int v = 0; v < windows.vectors; v++) {
    if (run->y) store_pooled(run, windows, v, best[v]);
    store_argmax(run, windows, v, distance[v]);
  }
}

/* The maximum of the one window whose first tap is at x, in every lane. */
static vector max_within(const element *x, const cpu_taps *taps) {
  const int64_t length = taps->count[WIDTH], step = taps->x_step[WIDTH];
  maximum lanes = no_maximum();
  FOR_EACH_ROW(taps, d, h)
  for (int64_t w = 0; w < length; w += LANES)
    include_in_maximum(&lanes,
                       load_some(x + offset_of(taps->x_step, d, h, w), step, length - w, LOWEST));
  const vector partial = value_of(lanes);
  maximum whole = no_maximum();
  UNROLLED for (int i = 0; i < LANES; i++) include_in_maximum(&whole, splat(partial[i]));
  return value_of(whole);
}

/* The cells from a window's first tap to the first one that holds its maximum. */
static int64_t distance_within(const element *x, const cpu_taps *taps, vector best) {
  const int64_t length = taps->count[WIDTH], step = taps->x_step[WIDTH];
  FOR_EACH_ROW(taps, d, h)
  for (int64_t w = 0; w < length; w += LANES) {
    const vector values = load_some(x + offset_of(taps->x_step, d, h, w), step, length - w, LOWEST);
    const mask found = (mask)(values == best) | is_nan(values);
    if (!any(found)) continue;
    int i = 0;
    while (!found[i]) i++;
    return offset_of(taps->cell_step, d, h, w + i);
  }
  return 0;
}

static void max_one_by_one(operands run) {
  for (int64_t i = 0; i < run.windows; i++) {
    const element *x = run.x + i * run.step.x;
    const vector best = max_within(x, run.taps);
    if (run.y) store(run.y + i * run.step.pooled, 1, 1, best);
    if (run.argmax)
      run.argmax[i * run.step.argmax] =
          run.cell + i * run.step.cell + distance_within(x, run.taps, best);
  }
}

#endif
