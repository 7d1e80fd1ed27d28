/* Adds each window's dy to the slab's sums: all of it at the argmax, or a share at every tap. */
#ifndef CPU_GRADIENT_H
#define CPU_GRADIENT_H

#include "access.h"

/* A run is taken CHUNK windows at a time, through buffers on the stack. Sums are cleared at least
 * CLEAR_AHEAD at a time. */
enum { CHUNK = 256, CLEAR_AHEAD = 1024 };

static void clear_until(cpu_sums *sums, int64_t end) {
  if (end <= sums->cleared) return;
  end = cpu_min(end + CLEAR_AHEAD, sums->size);
  memset((lane *)sums->data + sums->cleared, 0, (size_t)(end - sums->cleared) * sizeof(lane));
  sums->cleared = end;
}

static void finish_sums(cpu_sums *sums) { clear_until(sums, sums->size); }

INLINE int64_t sum_offset(const cpu_sums *sums, const cpu_place *place) {
  return place->channel * sums->channel_step + place->cell * sums->cell_step;
}

/* Readies every sum that the run can reach. */
INLINE void clear_for(cpu_sums *sums, const cpu_run *run) {
  const int64_t last_window =
      sum_offset(sums, &run->at) + (run->windows - 1) * sum_offset(sums, &run->step);
  clear_until(sums, last_window + run->taps.cell_reach * sums->cell_step + 1);
}

INLINE vector load_sums(const lane *from) {
  vector values;
  memcpy(&values, from, sizeof values);
  return values;
}

INLINE void add_to_sums(lane *to, vector values) {
  values += load_sums(to);
  memcpy(to, &values, sizeof values);
}

static void store_sums(void *to, int64_t step, const void *sums, int64_t count) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES)
    store((element *)to + i * step, step, LANES, load_sums((const lane *)sums + i));
  for (; i < count; i++) store((element *)to + i * step, 1, 1, splat(((const lane *)sums)[i]));
}

/* dy / divisor for `count` windows from `first` on. Whole vectors of `shares` are written. */
INLINE void load_shares(lane *shares, const cpu_slab *slab, const cpu_run *run, int64_t first,
                        int64_t count, lane divisor) {
  const int64_t step = run->step.pooled;
  const element *dy = (const element *)slab->pooled + run->at.pooled + first * step;
  for (int64_t i = 0; i < count; i += LANES) {
    const vector values = load_some(dy + i * step, step, count - i, 0) / divisor;
    memcpy(shares + i, &values, sizeof values);
  }
}

/* Adds the dy of at most CHUNK windows, from `first` on, at the cells that argmax names. */
static void route(const cpu_slab *slab, const cpu_run *run, int64_t first, int64_t count,
                  const int64_t *argmax, int64_t argmax_step) {
  lane dy[CHUNK];
  load_shares(dy, slab, run, first, count, 1);
  const int64_t plane_step = run->step.channel * slab->sums.channel_step;
  const int64_t cell_step = slab->sums.cell_step;
  lane *plane = (lane *)slab->sums.data + run->at.channel * slab->sums.channel_step;
  for (int64_t i = 0; i < count; i++)
    plane[(first + i) * plane_step + argmax[i * argmax_step] * cell_step] += dy[i];
}

/* Half of a vector's lanes, from lane `from` on, each followed by a zero. */
INLINE vector spaced_out(vector values, int from) {
  vector result = {0};
  UNROLLED for (int i = 0; i < LANES / 2; i++) result[2 * i] = values[from + i];
  return result;
}

/* to[i * step] += shares[i], for i below count. */
INLINE void add_line(lane *to, int64_t step, const lane *shares, int64_t count) {
  int64_t i = 0;
  if (step == 1)
    for (; i + LANES <= count; i += LANES) add_to_sums(to + i, load_sums(shares + i));
  if (step == 2) /* The last share is left over: the cell after it may not exist. */
    for (; i + LANES < count; i += LANES) {
      const vector values = load_sums(shares + i);
      add_to_sums(to + 2 * i, spaced_out(values, 0));
      add_to_sums(to + 2 * i + LANES, spaced_out(values, LANES / 2));
    }
  for (; i < count; i++) to[i * step] += shares[i];
}

INLINE void add_constant(lane *to, int64_t step, lane share, int64_t count) {
  int64_t i = 0;
  if (step == 1)
    for (; i + LANES <= count; i += LANES) add_to_sums(to + i, splat(share));
  for (; i < count; i++) to[i * step] += share;
}

/* Shares out the dy of at most CHUNK windows, from `first` on, among their taps. */
static void spread(const cpu_slab *slab, const cpu_run *run, int64_t first, int64_t count) {
  const cpu_taps *taps = &run->taps;
  lane shares[CHUNK];
  load_shares(shares, slab, run, first, count, (lane)taps->divisor);
  const int64_t step = sum_offset(&slab->sums, &run->step), cell_step = slab->sums.cell_step;
  lane *sums = (lane *)slab->sums.data + sum_offset(&slab->sums, &run->at) + first * step;
  if (run->within) {
    for (int64_t i = 0; i < count; i++) FOR_EACH_ROW(taps, d, h) {
        add_constant(sums + i * step + offset_of(taps->cell_step, d, h, 0) * cell_step,
                     taps->cell_step[WIDTH] * cell_step, shares[i], taps->count[WIDTH]);
      }
  } else {
    FOR_EACH_TAP(taps, d, h, w) {
      add_line(sums + offset_of(taps->cell_step, d, h, w) * cell_step, step, shares, count);
    }
  }
}

#endif
