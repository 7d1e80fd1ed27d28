/* The mean of each window. Integer means are exact, and round halves to even. */
#ifndef CPU_AVERAGE_H
#define CPU_AVERAGE_H

#include "access.h"

/* This many 8-bit taps cannot overflow a lane. */
enum { TAPS_PER_LANE = 1 << 16 };

/* Doubles near this are one apart, so adding it and taking it away rounds to a whole number. */
#define ROUNDER 0x1.8p52

INLINE vector divide(vector sum, double divisor) {
#if IS_FLOAT
  return sum / (lane)divisor;
#else
  typedef VECTOR_OF(double) doubles;
  const doubles mean = __builtin_convertvector(sum, doubles) / divisor;
  return __builtin_convertvector(mean + ROUNDER - ROUNDER, vector);
#endif
}

/* The windows must have at most TAPS_PER_LANE taps. */
INLINE void average_across(const operands *run, group windows) {
  vector sum[GROUP_VECTORS];
  UNROLLED for (int v = 0; v < windows.vectors; v++) sum[v] = splat(0);
  FOR_EACH_TAP(run->taps, d, h, w) {
    const int64_t tap = offset_of(run->taps->x_step, d, h, w);
    UNROLLED for (int v = 0; v < windows.vectors; v++) sum[v] += load_tap(run, windows, v, tap);
  }
  UNROLLED for (int v = 0; v < windows.vectors; v++) {
    store_pooled(run, windows, v, divide(sum[v], run->taps->divisor));
  }
}

INLINE double sum_of_lanes(vector values) {
  double sum = 0;
  UNROLLED for (int i = 0; i < LANES; i++) sum += values[i];
  return sum;
}

static double sum_within(const element *x, const cpu_taps *taps) {
  const int64_t length = taps->count[WIDTH], step = taps->x_step[WIDTH];
  double total = 0;
  vector partial = splat(0);
  int64_t added = 0;
  FOR_EACH_ROW(taps, d, h)
  for (int64_t w = 0; w < length; w += LANES) {
    partial += load_some(x + offset_of(taps->x_step, d, h, w), step, length - w, 0);
    if (++added % TAPS_PER_LANE != 0) continue;
    total += sum_of_lanes(partial);
    partial = splat(0);
  }
  return total + sum_of_lanes(partial);
}

static void average_one_by_one(operands run) {
  for (int64_t i = 0; i < run.windows; i++) {
    const double mean = sum_within(run.x + i * run.step.x, run.taps) / run.taps->divisor;
    const lane rounded = (lane)(IS_FLOAT ? mean : mean + ROUNDER - ROUNDER);
    store(run.y + i * run.step.pooled, 1, 1, splat(rounded));
  }
}

#endif
