/* The gradient of a max where many windows cover each cell. Each dy is then added to its winner,
 * one at a time, which costs less than asking all those windows. */
#ifndef CPU_ROWS_SCATTER_H
#define CPU_ROWS_SCATTER_H

#include "lanes.h"

static void scatter_row(const cpu_sums *sums, const cpu_source *source, int64_t windows,
                        int64_t channels) {
  const mask cells = splat_mask(sums->cells);
  const mask_lane pitch = (mask_lane)sums->pitch;
  for (int64_t first = 0; first < windows * channels; first += channels)
    for (int64_t channel = 0; channel < channels; channel += LANES) {
      const int64_t at = first + channel, count = cpu_min(channels - channel, LANES);
      const vector dy = load_some((const element *)source->values + at, 1, count);
      const mask winners = (mask)load_bits(source->winners + at);
      const mask places =
          blend((unsigned_mask)winners < (unsigned_mask)cells, winners, cells) * pitch +
          lane_numbers();
      float *to = sums->first + channel;
      UNROLLED for (int i = 0; i < LANES; i++) {
        if (count == LANES || i < count) to[places[i]] += dy[i];
      }
    }
}

static void write_sums(const cpu_sums *sums, const cpu_row *row) {
  const int64_t channels = row->channels, last = cpu_max(channels - LANES, 0);
  for (int64_t cell = 0; cell < row->width.outputs; cell++) {
    if (row->prefetcher && cell % row->turn == 0) cpu_step_prefetcher(row->prefetcher);
    const float *from = sums->first + (row->cell + cell) * sums->pitch;
    element *to = (element *)row->values + cell * channels;
    for (int64_t next = 0; next < channels; next += LANES) {
      const int64_t at = cpu_min(next, last);
      write_packed(to + at, 1, LANES, narrow(load_bits(from + at)), row->stream);
    }
  }
}

#endif
