/* Walks a strip of windows down a band. Each row of x is read and reduced along the width once,
 * and stays in registers for as long as windows overlap it. */
#ifndef CPU_TUNED_REDUCE_H
#define CPU_TUNED_REDUCE_H

#include "band.h"

INLINE bool deals(form how) { return how.stride > 1; }

/* One tap of the strip's windows. Outside the row it changes no maximum and no sum. */
INLINE vector read_cells(const float *row, const strip *part, form how, int tap) {
  const int phase = deals(how) && tap > 0, skipped = tap - phase;
  const float *from = row + part->from + skipped;
  vector cells = load_chosen(from, part->inputs[skipped][0]);
  if (deals(how)) cells = deal(cells, load_chosen(from + LANES, part->inputs[skipped][1]), phase);
  return how.action == AVERAGE ? cells : lowest_unless(part->inside[tap], cells);
}

INLINE partial reduce_row(const band *rows, const strip *part, form how, const float *x,
                          int64_t row, int64_t height, int64_t width) {
  partial all = {0};
  if (how.action == AVERAGE && (uint64_t)row >= (uint64_t)height) return all;
  if (how.action != AVERAGE) row = cpu_clamp(row, 0, height - 1);
  x += row * rows->cell_pitch;
  FOR_EACH (tap, how.kernel) {
    const partial next = {read_cells(x, part, how, tap), part->columns[tap]};
    all = tap ? join(all, next, how.action) : next;
  }
  all.cell += (mask_lane)(row * width);
  return all;
}

/* One half of some cells' numbers, as 64-bit indices. */
INLINE vector widen_half(mask cells, int half, form how) {
  const mask wanted = lane_numbers() / 2 + half * LANES / 2;
  const mask from = deals(how) ? (mask)shuffle((vector)dealt_order(), splat(0), wanted) : wanted;
  return shuffle((vector)cells, splat(0), from + lane_numbers() % 2 * LANES);
}

INLINE void reduce_strip(const band *shared, const strip *listed, form how) {
  const band rows = *shared;
  const strip part = *listed;
  const cpu_axis height = rows.plan->axis[HEIGHT];
  const int64_t width = rows.plan->axis[WIDTH].size, pitch = rows.window_pitch;
  const int64_t first = cpu_max(rows.first - rows.halo, 0);
  const int64_t count = cpu_min(rows.end, height.windows) - first;
  const int kept = how.kernel - how.stride, halves = how.action == LOCATE ? 2 : 0;
  for (int64_t repeat = 0; repeat < rows.repeats; repeat++) {
    const float *x = rows.x + repeat * rows.cell_plane;
    const int64_t to = repeat * rows.window_plane + part.to,
                  note = repeat * rows.note_plane + part.to;
    int64_t row = first * how.stride - height.before;
    partial recent[MOST_TAPS];
    FOR_EACH (i, kept) recent[i] = reduce_row(&rows, &part, how, x, row++, height.size, width);
    for (int64_t n = 0; n < count; n++) {
      FOR_EACH (i, how.stride)
        recent[kept + i] = reduce_row(&rows, &part, how, x, row++, height.size, width);
      partial all = recent[0];
      FOR_EACH (i, how.kernel - 1) all = join(all, recent[i + 1], how.action);
      FOR_EACH (i, kept) recent[i] = recent[(i + how.stride) % MOST_TAPS];
      if (how.action == AVERAGE) all.value *= part.scales[0] * rows.scales[first + n];
      vector result = how.action == NOTE ? (vector)all.cell : all.value;
      if (deals(how)) result = in_order(result);
      store_chosen((how.action == NOTE ? rows.notes + note : rows.y + to) + n * pitch, part.outputs,
                   result);
      FOR_EACH (half, halves)
        store_chosen(rows.argmax + to + n * pitch + half * LANES / 2, part.output_halves[half],
                     widen_half(all.cell, half, how));
    }
  }
}

#endif
