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

SHARED vector gather_tap(const element *x, int64_t at, int64_t step, mask wanted) {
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

/* Runs the batch's whole groups, and returns how many vectors that did. */
INLINE int64_t run_groups(cpu_slab *slab, const batch *windows, spacing gap, group_kernel *kernel) {
  const int64_t end = windows->vectors & -GROUP_VECTORS;
  for (int64_t first = 0; first < end; first += GROUP_VECTORS) {
    sweep_windows(slab, GROUP_VECTORS * windows->fresh);
    kernel(slab, windows, (group){first, GROUP_VECTORS, gap});
  }
  return end;
}

SHARED spacing spacing_of(const cpu_slab *slab, const batch *windows) {
  const cpu_place *step = &windows->lane_step;
  if (step->pooled != 1 || step->argmax != (slab->plan->argmax != NULL)) return SCATTERED;
  if (step->x == 1 && !windows->clipped && windows->lanes == LANES) return WHOLE;
  if ((step->x != 1 && step->x != 2) || !may_load(slab, windows)) return SCATTERED;
  return step->x == 1 ? ADJACENT : ALTERNATE;
}

/* Runs a kernel, which must be an INLINE function, on each of a batch's vectors. Only a kernel so
 * `light` that its loop's overhead shows has copies for groups along the width. */
INLINE void for_each_group(cpu_slab *slab, const batch *windows, bool light, group_kernel *kernel) {
  const spacing gap = spacing_of(slab, windows);
  int64_t first = 0;
  if (gap == WHOLE) first = run_groups(slab, windows, WHOLE, kernel);
  if (light && gap == ADJACENT) first = run_groups(slab, windows, ADJACENT, kernel);
  if (light && gap == ALTERNATE) first = run_groups(slab, windows, ALTERNATE, kernel);
  for (; first < windows->vectors; first++) {
    sweep_windows(slab, windows->fresh);
    kernel(slab, windows, (group){first, 1, gap});
  }
}

SHARED void store_parts(element *to, int64_t apart, int vectors, int64_t step, int64_t count,
                        const vector *values) {
  for (int v = 0; v < vectors; v++)
    write_packed(to + v * apart, step, count, narrow(values[v]), false);
}

SHARED void store_whole(element *to, int64_t apart, int vectors, const vector *values,
                        bool stream) {
  for (int v = 0; v < vectors; v++)
    write_packed(to + v * apart, 1, LANES, narrow(values[v]), stream);
}

/* Stores a group's vectors, `apart` elements from one another. The copy lets them stay in registers
 * until now. */
INLINE void store_group(element *to, int64_t apart, group part, int64_t step, int64_t count,
                        const vector *values, bool stream) {
  vector copies[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) copies[v] = values[v];
  if (step == 1 && count == LANES)
    store_whole(to, apart, part.vectors, copies, stream);
  else
    store_parts(to, apart, part.vectors, step, count, copies);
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
    sweep_windows(slab, 1);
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

#endif
