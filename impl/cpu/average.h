/* The mean of each window. Integer means are exact, and round halves to even. */
#ifndef CPU_AVERAGE_H
#define CPU_AVERAGE_H

#include "taps.h"

/* Doubles near this are one apart, so adding it and taking it away rounds to a whole number. */
#define ROUNDER 0x1.8p52

#if IS_FLOAT
INLINE vector reciprocals_of(const batch *windows) {
  return 1 / (__builtin_convertvector(windows->lane_divisor, vector) * (lane)windows->divisor);
}

INLINE vector divide(vector sum, const batch *windows) { return sum * reciprocals_of(windows); }
#else
SHARED vector divide(vector sum, const batch *windows) {
  typedef VECTOR_OF(double) doubles;
  const doubles divisor =
      __builtin_convertvector(windows->lane_divisor, doubles) * windows->divisor;
  const doubles mean = __builtin_convertvector(sum, doubles) / divisor;
  return __builtin_convertvector(mean + ROUNDER - ROUNDER, vector);
}
#endif

INLINE void average_of_group(cpu_slab *slab, const batch *windows, group part) {
  const element *x = slab->plan->x;
  vector sum[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) sum[v] = splat(0);
  FOR_EACH_ROW(windows, d, h)
  for (int64_t w = 0; w < windows->taps[WIDTH]; w++) {
    const int64_t offset = offset_of(windows->x_step, d, h, w);
    const mask inside = lanes_on_input(windows, part, w);
    FOR_EACH_VECTOR(part, v) {
      sum[v] = choose(inside, sum[v] + load_tap(x, windows, part, v, offset, inside), sum[v]);
    }
  }
  FOR_EACH_VECTOR(part, v) sum[v] = divide(sum[v], windows);
  store_pooled(slab->plan, windows, part, sum);
}

INLINE void average_of_window(const cpu_slab *slab, const batch *windows, const cpu_place *at) {
  const element *x = (const element *)slab->plan->x + at->x;
  double total = 0;
  vector partial = splat(0);
  int64_t added = 0;
  FOR_EACH_ROW(windows, d, h)
  for (int64_t w = 0; w < windows->taps[WIDTH]; w += LANES) {
    partial += load_within(x, windows, d, h, w, 0);
    if (++added % TAPS_PER_LANE != 0) continue;
    total += sum_of_lanes(partial);
    partial = splat(0);
  }
  const double mean = (total + sum_of_lanes(partial)) / windows->divisor;
  const lane rounded = (lane)(IS_FLOAT ? mean : mean + ROUNDER - ROUNDER);
  ((element *)slab->plan->pooled)[at->pooled] = narrow(splat(rounded))[0];
}

static void average_one_by_one(cpu_slab *slab, const batch *windows) {
  for_each_lane(slab, windows, average_of_window);
}

static void average_of_batch(cpu_slab *slab, const batch *restrict windows) {
  for_each_group(slab, windows, true, average_of_group);
}

#endif
