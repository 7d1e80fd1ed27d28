/* The largest tap of each window, and where it lies. NaN beats every number, and the first of
 * equals wins. A window with no tap gives the lowest value, and the index -1. */
#ifndef CPU_MAXIMUM_H
#define CPU_MAXIMUM_H

#include "taps.h"

/* NaN is noted apart from the running maximum, so that neither has to wait for the other. */
typedef struct maximum {
  vector number;
  mask nan;
} maximum;

INLINE maximum no_maximum(void) { return (maximum){splat(LOWEST), {0}}; }

INLINE void include(maximum *best, vector values, mask inside) {
  const vector larger = choose((mask)(values > best->number), values, best->number);
  best->number = choose(inside, larger, best->number);
  best->nan |= is_nan(values) & inside;
}

/* A lane with every bit set is a NaN. */
INLINE vector value_of(maximum best) { return (vector)((mask)best.number | best.nan); }

INLINE void max_of_group(cpu_slab *slab, const batch *windows, group part) {
  const element *x = slab->plan->x;
  maximum best[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) best[v] = no_maximum();
  FOR_EACH_ROW(windows, d, h)
  for (int64_t w = 0; w < windows->taps[WIDTH]; w++) {
    const int64_t offset = offset_of(windows->x_step, d, h, w);
    const mask inside = lanes_on_input(windows, part, w);
    FOR_EACH_VECTOR(part, v)
    include(&best[v], load_tap(x, windows, part, v, offset, inside), inside);
  }
  vector values[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) values[v] = value_of(best[v]);
  store_pooled(slab->plan, windows, part, values);
}

/* `distance` counts cells from each window's first tap, or is -1. A gradient only notes it. */
SHARED void store_argmax(cpu_slab *slab, const batch *windows, group part, int v, mask distance) {
  const cpu_plan *plan = slab->plan;
  const mask offsets = distance + lane_numbers() * (mask_lane)windows->lane_step.cell;
  const mask none = distance < 0;
  if (plan->dx) {
    write_mask((mask_lane *)slab->winners + PLACE(windows, part, v, note), 1, LANES,
               add_wrapping(offsets, windows->at.cell) | none, false);
    return;
  }
  const indices cells = __builtin_convertvector(offsets, indices) + windows->at.cell;
  write_indices(plan->argmax + PLACE(windows, part, v, argmax),
                part.spacing == SCATTERED ? windows->lane_step.argmax : 1, windows->lanes,
                cells | __builtin_convertvector(none, indices),
                part.spacing == WHOLE && plan->stream);
}

/* The taps go from last to first, so that one comparison serves ties, -inf and the start. */
INLINE void argmax_of_group(cpu_slab *slab, const batch *windows, group part) {
  const element *x = slab->plan->x;
  vector best[GROUP_VECTORS];
  mask distance[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) {
    best[v] = splat(LOWEST);
    distance[v] = splat_mask(-1);
  }
  for (int64_t d = windows->taps[DEPTH] - 1; d >= 0; d--)
    for (int64_t h = windows->taps[HEIGHT] - 1; h >= 0; h--)
      for (int64_t w = windows->taps[WIDTH] - 1; w >= 0; w--) {
        const int64_t offset = offset_of(windows->x_step, d, h, w);
        const mask here = splat_mask(offset_of(windows->cell_step, d, h, w));
        const mask inside = lanes_on_input(windows, part, w);
        FOR_EACH_VECTOR(part, v) {
          const vector values = load_tap(x, windows, part, v, offset, inside);
          const mask wins = ((mask)(values >= best[v]) | is_nan(values)) & inside;
          best[v] = choose(wins, values, best[v]);
          distance[v] = choose_bits(wins, here, distance[v]);
        }
      }
  FOR_EACH_VECTOR(part, v) store_argmax(slab, windows, part, v, distance[v]);
  if (!slab->plan->dx) store_pooled(slab->plan, windows, part, best);
}

/* The maximum of the one window whose first tap is at x, in every lane. */
INLINE vector max_within(const element *x, const batch *windows) {
  const mask all = splat_mask(-1);
  maximum best = no_maximum();
  FOR_EACH_ROW(windows, d, h)
  for (int64_t w = 0; w < windows->taps[WIDTH]; w += LANES)
    include(&best, load_within(x, windows, d, h, w, LOWEST), all);
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
    include(&best, exchange(value_of(best), distance), all);
  }
  return value_of(best);
}

/* The first cell of a window that holds its maximum. */
INLINE int64_t argmax_within(const element *x, const batch *windows, vector best) {
  FOR_EACH_ROW(windows, d, h)
  for (int64_t w = 0; w < windows->taps[WIDTH]; w += LANES) {
    const vector values = load_within(x, windows, d, h, w, LOWEST);
    const int found = first_lane((mask)(values == best) | is_nan(values));
    if (found < LANES) return windows->at.cell + offset_of(windows->cell_step, d, h, w + found);
  }
  return -1;
}

INLINE void max_of_window(const cpu_slab *slab, const batch *windows, const cpu_place *at) {
  const cpu_plan *plan = slab->plan;
  const element *x = (const element *)plan->x + at->x;
  const vector best = max_within(x, windows);
  if (!plan->dx) ((element *)plan->pooled)[at->pooled] = narrow(best)[0];
  if (plan->op == KD_MAXPOOL) return;
  const int64_t cell = argmax_within(x, windows, best);
  if (plan->dx)
    ((mask_lane *)slab->winners)[at->note] = (mask_lane)cell;
  else
    plan->argmax[at->argmax] = cell;
}

static void max_one_by_one(cpu_slab *slab, const batch *windows) {
  for_each_lane(slab, windows, max_of_window);
}

static void max_of_batch(cpu_slab *slab, const batch *restrict windows) {
  for_each_group(slab, windows, true, max_of_group);
}

static void argmax_of_batch(cpu_slab *slab, const batch *restrict windows) {
  for_each_group(slab, windows, false, argmax_of_group);
}

#endif
