/* Moves vectors from and to tensors, and describes which windows a vector's lanes stand for. */
#ifndef CPU_ACCESS_H
#define CPU_ACCESS_H

#include "convert.h"

INLINE vector load(const element *from) {
  packed elements;
  memcpy(&elements, from, sizeof elements);
  return widen(elements);
}

/* from[0], from[2], from[4]... The second load ends on the last of them, not one past it. */
INLINE vector load_alternate(const element *from) {
  const vector low = load(from), high = load(from + LANES - 1);
#ifdef __clang__
  vector result = {0};
  UNROLLED for (int i = 0; i < LANES / 2; i++) {
    result[i] = low[2 * i];
    result[LANES / 2 + i] = high[2 * i + 1];
  }
  return result;
#else
  return __builtin_shuffle(low, high, 2 * lane_numbers() - (lane_numbers() >= LANES / 2));
#endif
}

/* Reads exactly `count` elements, 1 to LANES. Spare lanes repeat the last. */
INLINE vector gather(const element *from, int64_t step, int64_t count) {
  packed elements = {0};
  UNROLLED for (int i = 0; i < LANES; i++) elements[i] = from[cpu_min(i, count - 1) * step];
  return widen(elements);
}

/* Up to LANES of the `count` elements that lie `step` apart. Spare lanes hold `spare`. */
INLINE vector load_some(const element *from, int64_t step, int64_t count, lane spare) {
  if (count >= LANES) return step == 1 ? load(from) : gather(from, step, LANES);
  return choose(lane_numbers() < (mask_lane)count, gather(from, step, count), splat(spare));
}

/* Stores the first `count` lanes, or all if there are fewer. */
INLINE void store(element *to, int64_t step, int64_t count, vector values) {
  const packed elements = narrow(values);
  if (step == 1 && count >= LANES)
    memcpy(to, &elements, sizeof elements);
  else
    for (int i = 0; i < cpu_min(count, LANES); i++) to[i * step] = elements[i];
}

/* A forward run's tensors, from its first window on. y and argmax are NULL where not wanted. */
typedef struct operands {
  const cpu_taps *taps;
  const element *x;
  element *y;
  int64_t *argmax;
  int64_t cell;
  cpu_place step;
  int64_t windows;
  int64_t readable; /* elements from x on that belong to the tensor for sure; 0 if it has gaps */
  bool within;
} operands;

/* Several vectors go through the taps together, to hide the latency of each. */
enum { GROUP_VECTORS = 4 };
typedef enum spacing { ADJACENT, ALTERNATE, SCATTERED } spacing;

/* Consecutive windows of a run, one in each lane. */
typedef struct group {
  int64_t first;
  int vectors;
  int64_t lanes; /* in use in each vector */
  spacing spacing;
} group;

/* One tap of the windows of the group's v-th vector. */
INLINE vector load_tap(const operands *run, group windows, int v, int64_t tap_offset) {
  const element *from = run->x + windows.first * run->step.x + tap_offset;
  if (windows.spacing == ADJACENT) return load(from + v * LANES);
  if (windows.spacing == ALTERNATE) return load_alternate(from + v * LANES * 2);
  return gather(from + v * LANES * run->step.x, run->step.x, windows.lanes);
}

INLINE void store_pooled(const operands *run, group windows, int v, vector values) {
  const int64_t step = run->step.pooled;
  store(run->y + (windows.first + v * LANES) * step, step, windows.lanes, values);
}

/* Loops over the rows of a window's taps, or over the taps themselves, in row-major order. */
#define FOR_EACH_ROW(taps, d, h)                                                                   \
  for (int64_t d = 0; (d) < (taps)->count[DEPTH]; (d)++)                                           \
    for (int64_t h = 0; (h) < (taps)->count[HEIGHT]; (h)++)
#define FOR_EACH_TAP(taps, d, h, w)                                                                \
  FOR_EACH_ROW(taps, d, h) for (int64_t w = 0; (w) < (taps)->count[WIDTH]; (w)++)

INLINE int64_t offset_of(const int64_t step[AXES], int64_t d, int64_t h, int64_t w) {
  return d * step[DEPTH] + h * step[HEIGHT] + w * step[WIDTH];
}

#endif
