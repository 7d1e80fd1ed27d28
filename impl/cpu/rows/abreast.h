/* One pass for few channels, where one output would leave the loop over its taps little to do. A
 * group then has one vector of each of several outputs that are alike. */
#ifndef CPU_ROWS_ABREAST_H
#define CPU_ROWS_ABREAST_H

#include "lanes.h"

/* The action tells the compiler which of these two is 1. */
INLINE bool spreads(cpu_action action) { return action == SHARE || action == ROUTE; }
INLINE int64_t period_of(const cpu_row *row, cpu_action action) {
  return spreads(action) ? row->width.period : 1;
}
INLINE int64_t shift_of(const cpu_row *row, cpu_action action) {
  return spreads(action) ? 1 : row->width.shift;
}

/* Outputs that are a period apart, and the taps of the first. */
typedef struct series {
  int64_t output;
  int64_t left_in_source; /* elements, from its first tap on */
  float scale;
  const cpu_source *taps, *end;
  uint32_t prefetching; /* a bit for each tap */
} series;

INLINE series list_taps(const cpu_row *row, int64_t output, cpu_source *taps, cpu_action action) {
  cpu_source *tap = taps;
  uint32_t prefetching = 0;
  const cpu_taps own = row->width.taps[output];
  for (const cpu_source *source = row->sources; source < row->sources + row->source_count; source++)
    for (int64_t column = own.first, left = own.count; left > 0;
         left--, column += row->width.step, tap++) {
      *tap = in_column(row, *source, column, action);
      tap->values = (const element *)source->values + column * row->channels;
      if (action == ROUTE) tap->winners += column * row->channels;
      prefetching |= (uint32_t)(left <= row->lead.taps) << (tap - taps);
    }
  const float scale = action == AVERAGE ? row->scale * row->width.scales[output] : 1;
  return (series){output,     (row->width.inputs - own.first) * row->channels, scale, taps, tap,
                  prefetching};
}

/* One vector of each output, from the series' `nth` on. */
INLINE void make_group_of(const cpu_row *row, series some, int64_t nth, int64_t channel,
                          cpu_action action) {
  enum { LEAD = 5120 / sizeof(element) };
  const int64_t period = period_of(row, action), shift = shift_of(row, action);
  const int64_t output = some.output + nth * period, pitch = shift * row->channels;
  const int64_t at = nth * pitch + channel;
  const int64_t ahead = at + LEAD + (at + LEAD < some.left_in_source ? 0 : row->skipped);
  partial all[GROUP_VECTORS];
  FOR_EACH (v, GROUP_VECTORS) all[v] = nothing(action, locates(action) ? some.taps->cell : 0);
  for (const cpu_source *tap = some.taps; tap < some.end; tap++, some.prefetching >>= 1) {
    if (some.prefetching & 1) {
      FOR_EACH (v, GROUP_VECTORS)
        __builtin_prefetch((const element *)tap->values + ahead + v * pitch);
    }
    FOR_EACH (v, GROUP_VECTORS)
      all[v] = join_tap(all[v], *tap, at + v * pitch, splat_mask(row->cell + output + v * period),
                        action);
  }
  FOR_EACH (v, GROUP_VECTORS) {
    all[v].cell += (mask_lane)((nth + v) * shift);
    store_result(row, (output + v * period) * row->channels + channel, all[v], some.scale, action,
                 row->stream);
  }
}

/* For at least a group of periods. A series' last outputs step back to be a whole group, and the
 * last channels to be a whole vector. */
INLINE void make_abreast(const cpu_row *row, int64_t first, int64_t outputs, cpu_action action) {
  const int64_t lanes = LANES_OF(action), last = cpu_max(row->channels - lanes, 0);
  const int64_t period = period_of(row, action);
  cpu_source taps[MOST_LISTED_TAPS];
  for (int64_t phase = 0; phase < period; phase++) {
    const series some = list_taps(row, first + phase, taps, action);
    const int64_t count = cpu_divide_up(outputs - phase, period);
    for (int64_t done = 0; done < count; done += GROUP_VECTORS)
      for (int64_t channel = 0; channel < row->channels; channel += lanes)
        make_group_of(row, some, cpu_min(done, count - GROUP_VECTORS), cpu_min(channel, last),
                      action);
  }
}

#endif
