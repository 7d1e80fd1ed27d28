/* Works out, once for a call, all that the geometry of an axis means for the loops. */
#ifndef CPU_ROWS_TAP_TABLE_H
#define CPU_ROWS_TAP_TABLE_H

#include "row.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `at` is declared.
#define FOR_EACH_TAP(at, table, output)                                                            \
  for (int64_t at = (table).taps[output].first, left_##at = (table).taps[output].count;            \
       left_##at > 0; left_##at--, at += (table).step)
// NOLINTEND(bugprone-macro-parentheses)

static inline void set_taps(cpu_tap_table *table, int64_t output, int64_t first, int64_t count) {
  const int64_t end = count ? first + (count - 1) * table->step + 1 : 0;
  const int64_t reached = output ? table->taps[output - 1].reach : 0;
  table->taps[output] = (cpu_taps){count ? first : 0, count, cpu_max(end, reached),
                                   .alike = cpu_min(table->period, table->outputs - output)};
}

/* The cells of each window, and its scale. Returns false if a window has no cell. */
static inline bool list_cells(cpu_tap_table *table, const cpu_axis *axis, bool count_pad) {
  for (int64_t window = 0; window < axis->windows; window++) {
    const int64_t skipped = cpu_taps_before(axis, window, 0);
    const int64_t count = cpu_taps_before(axis, window, axis->size) - skipped;
    if (count <= 0) return false;
    set_taps(table, window, cpu_start_of(axis, window) + skipped * axis->dilation, count);
    const int64_t padded = cpu_taps_before(axis, window, axis->size + axis->after);
    table->scales[window] = 1 / (float)(count_pad ? padded : count);
  }
  return true;
}

/* The windows over each cell. */
static inline void list_windows(cpu_tap_table *table, const cpu_axis *axis) {
  for (int64_t cell = 0; cell < axis->size; cell++) {
    const cpu_cover cover = cpu_cover_of(axis, cell, 0);
    const int64_t count = cpu_divide_down(cover.last - cover.first, axis->period) + 1;
    set_taps(table, cell, cover.first, cpu_max(count, 0));
  }
}

static inline bool repeats(const cpu_tap_table *table, int64_t output, bool of_windows) {
  const cpu_taps *taps = &table->taps[output], *later = taps + table->period;
  if (later->count != taps->count || (taps->count && later->first != taps->first + table->shift))
    return false;
  if (of_windows) return table->scales[output] == table->scales[output + table->period];
  FOR_EACH_TAP (window, *table, output)
    if (table->scales[window] != table->scales[window + table->shift]) return false;
  return true;
}

/* `of_windows` says whether the table's outputs are windows, or cells of dx. */
static inline void find_alike(cpu_tap_table *table, bool of_windows) {
  for (int64_t output = table->outputs - table->period - 1; output >= 0; output--)
    if (repeats(table, output, of_windows))
      table->taps[output].alike = table->taps[output + 1].alike + 1;
}

#endif
