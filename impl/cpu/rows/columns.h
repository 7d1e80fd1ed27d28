/* The first of two passes, and the row of columns that it leaves for the second. */
#ifndef CPU_ROWS_COLUMNS_H
#define CPU_ROWS_COLUMNS_H

#include "lanes.h"

enum { BATCH = 4 };

INLINE char *column_at(const cpu_row *row, int64_t at, cpu_action action) {
  return (char *)row->columns + (at - row->first_held) * (VECTOR_BYTES / LANES_OF(action));
}

INLINE int32_t *cells_at(const cpu_row *row, int64_t at) {
  return row->column_cells + (at - row->first_held);
}

/* Every other element of split sums, from `at` on. The odd ones lie in the room for cells. */
INLINE float *alternate_at(const cpu_row *row, int64_t at) {
  return (float *)(at & 1 ? row->column_cells : row->columns) + ((at - row->first_held) >> 1);
}

INLINE partial read_column(const cpu_row *row, int64_t column, int64_t at, cpu_action action) {
  if (is_split(action))
    return (partial){load_bits(alternate_at(row, at)), .odd = load_bits(alternate_at(row, at + 1))};
  partial tap = {.value = load_bits(column_at(row, at, action))};
  if (action == SHARE) tap.value *= (lane)row->width.scales[column];
  if (locates(action)) tap.cell = (mask)load_bits(cells_at(row, at)) + (mask_lane)column;
  return tap;
}

INLINE void write_column(const cpu_row *row, int64_t at, partial all, cpu_action action) {
  memcpy(is_split(action) ? (char *)alternate_at(row, at) : column_at(row, at, action), &all.value,
         VECTOR_BYTES);
  if (is_split(action)) memcpy(alternate_at(row, at + 1), &all.odd, VECTOR_BYTES);
  if (locates(action)) write_mask(cells_at(row, at), 1, LANES, all.cell, false);
}

INLINE void join_down(const cpu_row *row, int64_t count, int64_t at, form how) {
  const int lanes = LANES_OF(how.action);
  const int64_t wanted = at + row->lead.down;
  const int64_t ahead = wanted + (wanted < row->width.inputs * row->channels ? 0 : row->skipped);
  partial all[GROUP_VECTORS];
  if (row->lead.down) prefetch_group(row->sources, ahead, how);
  FOR_EACH (v, how.vectors) all[v] = read_source(row->sources, at + v * lanes, how.action);
  IN_PAIRS for (int64_t i = 1; i < count; i++) {
    const cpu_source *source = &row->sources[i];
    if (row->lead.down) prefetch_group(source, ahead, how);
    FOR_EACH (v, how.vectors)
      all[v] = join(all[v], read_source(source, at + v * lanes, how.action), how.action, false);
  }
  FOR_EACH (v, how.vectors) write_column(row, at + v * lanes, all[v], how.action);
}

/* Makes the columns' elements from `at` to `end` or a little further, and returns how far. */
INLINE int64_t go_down_over(const cpu_row *row, int64_t count, int64_t at, int64_t end,
                            cpu_action action) {
  const int64_t lanes = LANES_OF(action), all = row->width.inputs * row->channels;
  for (; at < end && at + GROUP_VECTORS * lanes <= all; at += GROUP_VECTORS * lanes)
    join_down(row, count, at, (form){action, .vectors = GROUP_VECTORS});
  for (; at < end; at += lanes)
    join_down(row, row->source_count, cpu_min(at, cpu_max(all - lanes, 0)),
              (form){action, .vectors = 1});
  return at;
}

typedef struct batch {
  cpu_source sources[BATCH];
  int count;
  bool starts; /* so the column holds nothing yet */
} batch;

INLINE partial read_batch(const cpu_row *row, const batch *some, int64_t at, cpu_action action) {
  partial all = read_source(some->sources, at, action);
  FOR_EACH (i, some->count - 1)
    all = join(all, read_source(&some->sources[i + 1], at, action), action, false);
  return some->starts ? all : join(read_column(row, 0, at, action), all, action, false);
}

/* The last vector steps back to be whole, so it is read before the others are written. */
INLINE void join_batch(const cpu_row *row, int64_t first, int count, bool starts,
                       cpu_action action) {
  batch some = {.count = count, .starts = starts};
  FOR_EACH (i, count) some.sources[i] = row->sources[first + i];
  const int64_t last = row->channels - LANES_OF(action);
  const partial end = read_batch(row, &some, last, action);
  IN_PAIRS for (int64_t at = 0; at < last; at += LANES_OF(action))
      write_column(row, at, read_batch(row, &some, at, action), action);
  write_column(row, last, end, action);
}

/* For rows of one cell. The processor's prefetcher follows only so many sources, and the nearest
 * cache holds only so many that are a power of two apart. */
INLINE int64_t go_down_in_batches(const cpu_row *row, cpu_action action) {
  int64_t next = 1;
  join_batch(row, 0, 1, true, action);
  for (; next + BATCH <= row->source_count; next += BATCH)
    join_batch(row, next, BATCH, false, action);
  for (; next < row->source_count; next++) join_batch(row, next, 1, false, action);
  return row->channels;
}

/* With a load of its own for each source, the processor's prefetcher follows them better. */
INLINE int64_t go_down(const cpu_row *row, int64_t at, int64_t end, cpu_action action) {
  if (action != SHARE && row->in_batches) return go_down_in_batches(row, action);
  return row->source_count == 3 ? go_down_over(row, 3, at, end, action)
                                : go_down_over(row, row->source_count, at, end, action);
}

/* Moves the columns that are still needed to the start, so that they stay in the nearest cache. */
INLINE void drop_columns(cpu_row *row, int64_t output, int64_t done, cpu_action action) {
  enum { LEAST_DROPPED = 4096 };
  const int64_t lanes = LANES_OF(action),
                column = row->width.taps[output].reach - row->width.extent;
  const int64_t needed = cpu_min(column * row->channels, done - lanes) & -lanes;
  const int64_t dropped = needed - row->first_held;
  if (dropped < LEAST_DROPPED / VECTOR_BYTES * lanes || dropped < 4 * (done - lanes - needed))
    return;
  for (int64_t at = needed; at < done; at += lanes) {
    memcpy(column_at(row, at - dropped, action), column_at(row, at, action), VECTOR_BYTES);
    if (locates(action)) memcpy(cells_at(row, at - dropped), cells_at(row, at), VECTOR_BYTES);
    if (is_split(action))
      memcpy(alternate_at(row, at + 1 - dropped), alternate_at(row, at + 1), VECTOR_BYTES);
  }
  row->first_held = needed;
}

#endif
