/* Reads the taps of a batch's windows: a group of vectors at a time, or within one window. */
#ifndef CPU_TAPS_H
#define CPU_TAPS_H

#include "batch.h"

/* How the lanes of a tap lie in x. WHOLE is ADJACENT with every lane on the input. */
typedef enum spacing { WHOLE, ADJACENT, ALTERNATE, SCATTERED } spacing;

/* Consecutive vectors of a batch. What is constant here specialises the kernel that gets it. */
typedef struct group {
  int64_t first;
  int vectors;
  spacing spacing;
  int64_t width_taps;
} group;

#define FOR_EACH_VECTOR(part, v) UNROLLED for (int v = 0; (v) < (part).vectors; (v)++)
#define FOR_EACH_ROW(windows, d, h)                                                                \
  for (int64_t d = 0; (d) < (windows)->taps[DEPTH]; (d)++)                                         \
    for (int64_t h = 0; (h) < (windows)->taps[HEIGHT]; (h)++)

/* Where the outputs of the group's v-th vector lie in one of cpu_place's tensors. */
#define PLACE(windows, part, v, tensor)                                                            \
  ((windows)->at.tensor + ((part).first + (v)) * (windows)->vector_step.tensor)

INLINE int64_t offset_of(const int64_t step[AXES], int64_t d, int64_t h, int64_t w) {
  return d * step[DEPTH] + h * step[HEIGHT] + w * step[WIDTH];
}

INLINE mask lanes_on_input(const batch *windows, group part, int64_t w) {
  if (part.spacing == WHOLE) return splat_mask(-1);
  const mask column = windows->column + (mask_lane)w * windows->dilation;
  return (mask)((unsigned_mask)column < (unsigned_lane)windows->columns);
}

static __attribute__((noinline)) vector gather_tap(const element *x, int64_t at, int64_t step,
                                                   mask wanted) {
  packed elements = {0};
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (wanted[i]) elements[i] = x[at + i * step];
  }
  return widen(elements);
}

/* One tap of the group's v-th vector. Lanes that are not `inside` hold anything. */
INLINE vector load_tap(const element *x, const batch *windows, group part, int v, int64_t offset,
                       mask inside) {
  const int64_t at = PLACE(windows, part, v, x) + offset;
  if (part.spacing == SCATTERED) return gather_tap(x, at, windows->lane_step.x, inside);
  if (part.spacing != ALTERNATE) return load(x + at);
  return shuffle(load(x + at), load(x + at + LANES), 2 * lane_numbers());
}

/* Whole vectors may be loaded, whichever lanes are wanted, as long as they stay within a dense x.
 */
INLINE bool may_load(const cpu_slab *slab, const batch *windows) {
  const int64_t *taps = windows->taps, step = windows->vector_step.x;
  const int64_t low = windows->at.x;
  const int64_t reach =
      offset_of(windows->x_step, taps[DEPTH] - 1, taps[HEIGHT] - 1, taps[WIDTH] - 1);
  const int64_t high = low + (windows->vectors - 1) * step + reach + LANES * windows->lane_step.x;
  return low >= 0 && high <= slab->plan->x_dense_size;
}

typedef void group_kernel(cpu_slab *slab, const batch *windows, group part);

INLINE void run_group(cpu_slab *slab, const batch *windows, group part, group_kernel *kernel) {
  enum { LINES = (VECTOR_BYTES * GROUP_VECTORS + CACHE_LINE - 1) / CACHE_LINE };
  const int lines = part.vectors == 1 ? 1 : LINES;
  const int64_t done = part.vectors * windows->fresh;
  if (slab->x_ahead.pace > 2 * (int64_t)sizeof(element) * PACE_UNIT)
    sweep(&slab->x_ahead, done, 4 * lines);
  else
    sweep(&slab->x_ahead, done, lines);
  if (!slab->plan->dx) {
    sweep(&slab->pooled_ahead, done, lines);
    sweep(&slab->argmax_ahead, done, 2 * lines);
  }
  kernel(slab, windows, part);
}

/* Runs the batch's whole groups, and returns how many vectors that did. Three taps across are the
 * commonest, and in f32 worth a copy of their own. */
INLINE int64_t run_groups(cpu_slab *slab, const batch *windows, spacing gap, group_kernel *kernel) {
  const int64_t taps = windows->taps[WIDTH], end = windows->vectors & -GROUP_VECTORS;
  if (taps == 3 && IS_FLOAT && sizeof(element) == 4)
    for (int64_t first = 0; first < end; first += GROUP_VECTORS)
      run_group(slab, windows, (group){first, GROUP_VECTORS, gap, 3}, kernel);
  else
    for (int64_t first = 0; first < end; first += GROUP_VECTORS)
      run_group(slab, windows, (group){first, GROUP_VECTORS, gap, taps}, kernel);
  return end;
}

INLINE spacing spacing_of(const cpu_slab *slab, const batch *windows) {
  const cpu_place *step = &windows->lane_step;
  if (step->pooled != 1 || step->argmax != (slab->plan->argmax != NULL)) return SCATTERED;
  if (step->x == 1 && !windows->clipped && windows->lanes == LANES) return WHOLE;
  if ((step->x != 1 && step->x != 2) || !may_load(slab, windows)) return SCATTERED;
  return step->x == 1 ? ADJACENT : ALTERNATE;
}

/* Runs a kernel, which must be an INLINE function, on each of a batch's vectors. */
INLINE void for_each_group(cpu_slab *slab, const batch *windows, group_kernel *kernel) {
  const spacing gap = spacing_of(slab, windows);
  int64_t first = 0;
  if (gap == WHOLE) first = run_groups(slab, windows, WHOLE, kernel);
  if (gap == ADJACENT) first = run_groups(slab, windows, ADJACENT, kernel);
  if (gap == ALTERNATE) first = run_groups(slab, windows, ALTERNATE, kernel);
  for (; first < windows->vectors; first++)
    run_group(slab, windows, (group){first, 1, gap, windows->taps[WIDTH]}, kernel);
}

/* Stores a group's vectors, `apart` elements from one another. The branches repeat those of
 * write_packed(), so that they are taken once for the group. */
INLINE void store_group(element *to, int64_t apart, group part, int64_t step, int64_t count,
                        const vector *values, bool stream) {
  if (stream) {
    FOR_EACH_VECTOR(part, v) write_packed(to + v * apart, 1, LANES, narrow(values[v]), true);
  } else if (step == 1 && count == LANES) {
    FOR_EACH_VECTOR(part, v) write_packed(to + v * apart, 1, LANES, narrow(values[v]), false);
  } else {
    FOR_EACH_VECTOR(part, v) write_packed(to + v * apart, step, count, narrow(values[v]), false);
  }
}

INLINE void store_pooled(const cpu_plan *plan, const batch *windows, group part,
                         const vector *values) {
  store_group((element *)plan->pooled + PLACE(windows, part, 0, pooled),
              windows->vector_step.pooled, part,
              part.spacing == SCATTERED ? windows->lane_step.pooled : 1,
              part.spacing == WHOLE ? LANES : windows->lanes, values,
              part.spacing == WHOLE && plan->stream);
}

/* Runs a kernel on each window of a batch whose lanes are channels. */
INLINE void for_each_lane(cpu_slab *slab, const batch *windows,
                          void kernel(const cpu_slab *, const batch *, const cpu_place *)) {
  cpu_place at = windows->at;
  cpu_advance(&at, &windows->lane_step, windows->lanes - windows->fresh);
  for (int64_t i = 0; i < windows->vectors * windows->fresh; i++) {
    sweep(&slab->x_ahead, 1, 4);
    kernel(slab, windows, &at);
    cpu_advance(&at, &windows->lane_step, 1);
  }
}

/* Up to LANES taps of one window's row, from tap w on. Spare lanes hold `spare`. */
INLINE vector load_within(const element *x, const batch *windows, int64_t d, int64_t h, int64_t w,
                          lane spare) {
  const element *from = x + offset_of(windows->x_step, d, h, w);
  const int64_t count = windows->taps[WIDTH] - w, step = windows->x_step[WIDTH];
  if (count >= LANES) return load_some(from, step, LANES);
  return choose(lane_numbers() < (mask_lane)count, load_some(from, step, count), splat(spare));
}

/* Lane i of the result is lane i ^ distance. Halving the distance folds a vector into one value. */
INLINE vector exchange(vector values, int distance) {
  return shuffle(values, values, lane_numbers() ^ distance);
}

#endif
