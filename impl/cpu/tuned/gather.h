/* Walks a strip of dx down a band. Each row of windows is read once, and the rows of cells under it
 * stay in registers until they have all their shares. */
#ifndef CPU_TUNED_GATHER_H
#define CPU_TUNED_GATHER_H

#include "band.h"

/* One tap of the strip's cells, from a row of dy or of notes. */
INLINE vector read_windows(const float *row, const strip *part, form how, int tap) {
  if (how.stride == 1) return load_chosen(row + part->from + tap, part->inputs[tap][0]);
  return permute(load_chosen(row + part->from, part->inputs[0][0]), part->lanes[tap]);
}

/* The same from a row of 64-bit indices, of which it gives the low halves. */
INLINE vector read_winners(const int64_t *row, const strip *part, form how, int tap) {
  const int skipped = how.stride == 1 ? tap : 0;
  vector halves[2];
  FOR_EACH (half, 2)
    halves[half] = load_chosen(row + half * LANES / 2 + part->from + skipped,
                               part->input_halves[skipped][half]);
  const vector dealt = deal(halves[0], halves[1], 0);
  if (how.stride == 1) return in_order(dealt);
  return permute(dealt, (mask)permute((vector)dealt_order(), part->lanes[tap]));
}

/* Adds what one row of windows gives to the rows of dx under it, whose first cells are `cells`. */
INLINE void spread_row(const band *rows, const strip *part, form how, int64_t window, int64_t from,
                       int64_t note, const mask *cells, vector *sums) {
  vector total = {0};
  FOR_EACH (tap, (how.kernel + how.stride - 1) / how.stride) {
    vector share = read_windows(rows->dy + from, part, how, tap);
    if (how.stride > 1) share = keep_chosen(part->inside[tap], share);
    if (how.action == SHARE) {
      total += share * part->scales[tap];
      continue;
    }
    const vector winners = how.action == ROUTE_GIVEN
                               ? read_winners(rows->winners + from, part, how, tap)
                               : read_windows(rows->notes + note, part, how, tap);
    FOR_EACH (i, how.kernel) sums[i] = add_chosen(sums[i], equal((mask)winners, cells[i]), share);
  }
  FOR_EACH (i, how.action == SHARE ? how.kernel : 0) sums[i] += total * rows->scales[window];
}

INLINE void gather_strip(const band *shared, const strip *listed, form how) {
  const band rows = *shared;
  const strip part = *listed;
  const cpu_axis height = rows.plan->axis[HEIGHT];
  const mask_lane width = (mask_lane)rows.plan->axis[WIDTH].size;
  const int64_t first = cpu_max(rows.first - rows.halo, 0);
  const int64_t top = cpu_max(rows.first * how.stride - height.before, 0);
  const int64_t count = cpu_clamp(rows.end * how.stride - height.before, 0, height.size) - top;
  for (int64_t repeat = 0; repeat < rows.repeats; repeat++) {
    int64_t row = first * how.stride - height.before;
    int64_t from = repeat * rows.window_plane + first * rows.window_pitch;
    int64_t note = repeat * rows.note_plane;
    float *dx = rows.dx + repeat * rows.cell_plane + part.to;
    vector sums[MOST_TAPS] = {0};
    mask cells[MOST_TAPS];
    FOR_EACH (i, how.kernel) cells[i] = part.columns[0] + (mask_lane)(row + i) * width;
    for (int64_t window = first; window < rows.end;
         window++, from += rows.window_pitch, note += rows.window_pitch) {
      if (window < height.windows) spread_row(&rows, &part, how, window, from, note, cells, sums);
      FOR_EACH (i, how.stride) {
        const uint64_t place = row++ - top;
        if (place < (uint64_t)count)
          store_chosen(dx + place * rows.cell_pitch, part.outputs, sums[i]);
      }
      FOR_EACH (i, how.kernel) {
        const bool kept = i + how.stride < how.kernel;
        sums[i] = kept ? sums[i + how.stride] : splat(0);
        cells[i] = kept ? cells[i + how.stride] : cells[i] + how.stride * width;
      }
    }
  }
}

#endif
