/* Walks a strip of windows down a band. Each row of x is read and reduced along the width once,
 * and stays in registers for as long as windows overlap it. */
#ifndef CPU_TUNED_REDUCE_H
#define CPU_TUNED_REDUCE_H

#include "band.h"

INLINE bool deals(form how) { return !how.channels_last && how.stride > 1; }

/* One tap of the strip's windows. Outside the row it changes no maximum and no sum. */
INLINE vector read_cells(const float *row, const strip *part, form how, int tap) {
  if (how.channels_last) {
    const vector cells = load_channels(row + part->from[tap], part->outputs);
    return how.action == AVERAGE ? keep_chosen(part->inside[tap], cells) : cells;
  }
  const int phase = deals(how) && tap > 0, skipped = tap - phase;
  const float *from = row + part->from[0] + skipped;
  vector cells = load_chosen(from, part->inputs[skipped][0]);
  if (deals(how)) cells = deal(cells, load_chosen(from + LANES, part->inputs[skipped][1]), phase);
  return how.action == AVERAGE ? cells : lowest_unless(part->inside[tap], cells);
}

INLINE void reduce_row(const band *rows, const strip *part, form how, const float *x, int64_t row,
                       int64_t height, int64_t width, partial *reduced) {
  if (how.action == AVERAGE && (uint64_t)row >= (uint64_t)height) {
    FOR_EACH_ABREAST (v, how) reduced[v] = (partial){0};
    return;
  }
  if (how.action != AVERAGE) row = cpu_clamp(row, 0, height - 1);
  x += row * rows->cell_pitch;
  FOR_EACH (tap, how.stride) prefetch_stream(x + part->from[how.kernel - 1 - tap], how);
  FOR_EACH_ABREAST (v, how) {
    FOR_EACH (tap, how.kernel) {
      const partial next = {read_cells(x + v * LANES, part, how, tap), part->columns[tap]};
      reduced[v] = tap ? join(reduced[v], next, how.action) : next;
    }
    reduced[v].cell += (mask_lane)(row * width);
  }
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
    const float *x = rows.x + start_of(&rows, how, repeat, rows.cell_plane);
    const int64_t to = start_of(&rows, how, repeat, rows.window_plane) + part.to;
    const int64_t note = start_of(&rows, how, repeat, rows.note_plane) + part.note_to;
    int64_t row = first * how.stride - height.before;
    partial recent[MOST_TAPS][LINE_VECTORS];
    vector *y = room_in(rows.values), *argmax = room_in(rows.indices);
    FOR_EACH (i, kept) reduce_row(&rows, &part, how, x, row++, height.size, width, recent[i]);
    for (int64_t n = 0; n < count; n++) {
      FOR_EACH (i, how.stride)
        reduce_row(&rows, &part, how, x, row++, height.size, width, recent[kept + i]);
      FOR_EACH_ABREAST (v, how) {
        partial all = recent[0][v];
        FOR_EACH (i, how.kernel - 1) all = join(all, recent[i + 1][v], how.action);
        FOR_EACH (i, kept) recent[i][v] = recent[(i + how.stride) % MOST_TAPS][v];
        if (how.action == AVERAGE) all.value *= part.scales[0] * rows.scales[first + n];
        vector result = how.action == NOTE ? (vector)all.cell : all.value;
        if (deals(how)) result = in_order(result);
        if (how.action == NOTE && how.channels_last) {
          write_vector(rows.notes + note + n * rows.note_pitch + v * LANES, 1, LANES, result,
                       false);
        } else if (how.action == NOTE) {
          store_chosen(rows.notes + note + n * rows.note_pitch, part.outputs, result);
        } else if (how.channels_last) {
          y[n * BUFFER_PITCH + v] = result;
          FOR_EACH (half, halves)
            argmax[n * BUFFER_PITCH + 2 * v + half] = widen_half(all.cell, half, how);
        } else {
          store_chosen(rows.y + to + n * pitch, part.outputs, result);
          FOR_EACH (half, halves)
            store_chosen(rows.argmax + to + n * pitch + half * LANES / 2, part.output_halves[half],
                         widen_half(all.cell, half, how));
        }
      }
    }
    if (!how.channels_last || how.action == NOTE) continue;
    add_to_store_buffer(rows.values, rows.y + to, count, 1, &part.outputs);
    if (halves) add_to_store_buffer(rows.indices, rows.argmax + to, count, 2, part.output_halves);
  }
}

#endif
