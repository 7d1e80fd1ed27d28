/* The loops over one row. This file is compiled for AVX2 and AVX-512 and for each of five types,
 * and PASSES names the table that each compilation provides. */
#include "lanes.h"
#include "transpose.h"
#if IS_FLOAT
#include "scatter.h"
#endif

enum { BATCH = 4 };

/* What is constant in one compiled copy of a loop. */
typedef struct form {
  cpu_action action;
  bool of_columns; /* the pass down has joined the sources */
  int vectors;
} form;

INLINE char *column_at(const cpu_row *row, int64_t at, cpu_action action) {
  return (char *)row->columns + (at - row->first_held) * (VECTOR_BYTES / LANES_OF(action));
}

INLINE int32_t *cells_at(const cpu_row *row, int64_t at) {
  return row->column_cells + (at - row->first_held);
}

INLINE partial read_column(const cpu_row *row, int64_t column, int64_t at, cpu_action action) {
  partial tap = {.value = load_bits(column_at(row, at, action))};
  if (action == SHARE) tap.value *= (lane)row->width.scales[column];
  if (locates(action)) tap.cell = (mask)load_bits(cells_at(row, at)) + (mask_lane)column;
  return tap;
}

INLINE void write_column(const cpu_row *row, int64_t at, partial all, cpu_action action) {
  memcpy(column_at(row, at, action), &all.value, VECTOR_BYTES);
  if (locates(action)) write_mask(cells_at(row, at), 1, LANES, all.cell, false);
}

INLINE void prefetch_group(const cpu_source *source, int64_t at, form how) {
  const int bytes = how.vectors * LANES_OF(how.action) * sizeof(element);
  const char *ahead = (const char *)((const element *)source->values + at);
  FOR_EACH (line, (bytes + CACHE_LINE - 1) / CACHE_LINE)
    __builtin_prefetch(ahead + line * CACHE_LINE);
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
    join_down(row, count, at, (form){action, false, GROUP_VECTORS});
  for (; at < end; at += lanes)
    join_down(row, row->source_count, cpu_min(at, cpu_max(all - lanes, 0)),
              (form){action, false, 1});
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

/* Some vectors of one output, from this channel on. The last starts `last` elements after the
 * first. */
typedef struct group {
  int64_t output, channel, last;
  cpu_taps taps;
} group;

INLINE int64_t offset_of(group some, int v, form how) {
  return v + 1 < how.vectors ? v * LANES_OF(how.action) : some.last;
}

INLINE void join_columns(const cpu_row *row, group some, form how, partial *all) {
  int64_t column = some.taps.first, at = column * row->channels + some.channel;
  FOR_EACH (v, how.vectors)
    all[v] = read_column(row, column, at + offset_of(some, v, how), how.action);
  for (int64_t left = some.taps.count - 1; left > 0; left--) {
    column += row->width.step;
    at += row->width.step * row->channels;
    FOR_EACH (v, how.vectors)
      all[v] = join(all[v], read_column(row, column, at + offset_of(some, v, how), how.action),
                    how.action, true);
  }
}

INLINE partial join_tap(const cpu_row *row, partial all, cpu_source source, int64_t column,
                        int64_t at, mask cell, cpu_action action) {
  source.cell += (int32_t)column;
  if (action == SHARE) source.scale *= row->width.scales[column];
  const partial joined = join(all, read_source(&source, at, action), action, false);
  if (action != ROUTE) return joined;
  const mask won = (mask)load_bits(source.winners + at) == cell;
  return (partial){.value = (vector)blend(won, (mask)joined.value, (mask)all.value)};
}

INLINE void join_taps(const cpu_row *row, group some, form how, partial *all) {
  const cpu_lead lead = row->lead;
  const int64_t ahead =
      lead.elements + (some.channel < lead.wrap ? 0 : lead.after_wrap) +
      (some.output * row->channels + some.channel < lead.end ? 0 : lead.after_end + row->skipped);
  const mask cell = splat_mask(row->cell + some.output);
  for (const cpu_source *source = row->sources; source < row->sources + row->source_count;
       source++) {
    int64_t column = some.taps.first, at = column * row->channels + some.channel;
    for (int64_t left = some.taps.count; left > 0; left--) {
      if (left <= lead.taps) prefetch_group(source, at + ahead, how);
      FOR_EACH (v, how.vectors)
        all[v] =
            join_tap(row, all[v], *source, column, at + offset_of(some, v, how), cell, how.action);
      column += row->width.step;
      at += row->width.step * row->channels;
    }
  }
}

INLINE void make_group(const cpu_row *row, group some, form how) {
  partial all[GROUP_VECTORS];
  FOR_EACH (v, how.vectors)
    all[v] = nothing(how.action, locates(how.action) ? row->sources->cell + some.taps.first : 0);
  if (!how.of_columns)
    join_taps(row, some, how, all);
  else if (how.action != SHARE || some.taps.count)
    join_columns(row, some, how, all);
  const float scale = how.action == AVERAGE ? row->scale * row->width.scales[some.output] : 1;
  const int64_t at = some.output * row->channels + some.channel;
  if (row->stream) {
    FOR_EACH (v, how.vectors)
      store_result(row, at + offset_of(some, v, how), all[v], scale, how.action, true);
  } else {
    FOR_EACH (v, how.vectors)
      store_result(row, at + offset_of(some, v, how), all[v], scale, how.action, false);
  }
}

/* Makes `length` elements, from an output's first on. The last vector steps back to be whole. */
INLINE void make_outputs(const cpu_row *row, int64_t output, cpu_taps taps, int64_t length,
                         cpu_action action, bool of_columns) {
  const int64_t lanes = LANES_OF(action), whole = GROUP_VECTORS * lanes;
  int64_t channel = 0;
  for (; channel + whole <= length; channel += whole)
    make_group(row, (group){output, channel, whole - lanes, taps},
               (form){action, of_columns, GROUP_VECTORS});
  if (channel == length) return;
  const int64_t last = cpu_max(length - lanes, 0) - channel;
  if (last <= 0)
    make_group(row, (group){output, channel + last, 0, taps}, (form){action, of_columns, 1});
  else if (last <= lanes)
    make_group(row, (group){output, channel, last, taps}, (form){action, of_columns, 2});
  else if (last <= 2 * lanes)
    make_group(row, (group){output, channel, last, taps}, (form){action, of_columns, 3});
  else
    make_group(row, (group){output, channel, last, taps}, (form){action, of_columns, 4});
}

INLINE void go_across(const cpu_row *row, int64_t output, int64_t end, cpu_action action,
                      bool of_columns) {
  while (output < end) {
    const cpu_taps taps = row->width.taps[output];
    /* The lanes of a vector share one cell's number, where they need any. */
    const int64_t outputs =
        locates(action) || action == ROUTE ? 1 : cpu_min(taps.alike, end - output);
    make_outputs(row, output, taps, outputs * row->channels, action, of_columns);
    output += outputs;
  }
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
  }
  row->first_held = needed;
}

INLINE void make_row(const cpu_row *shared, cpu_action action, bool in_two_passes) {
  cpu_row row = *shared;
  const int64_t turn = in_two_passes || row.prefetcher ? row.turn : row.width.outputs;
  for (int64_t output = 0, done = 0, end; output < row.width.outputs; output = end) {
    end = cpu_min(output + turn, row.width.outputs);
    if (row.prefetcher) cpu_step_prefetcher(row.prefetcher);
    if (in_two_passes) {
      drop_columns(&row, output, done, action);
      done = go_down(&row, done, row.width.taps[end - 1].reach * row.channels, action);
    }
    go_across(&row, output, end, action, in_two_passes);
  }
}

#define BOTH_WAYS(name, action)                                                                    \
  static void name##_in_one(const cpu_row *row) { make_row(row, action, false); }                  \
  static void name##_in_two(const cpu_row *row) { make_row(row, action, true); }
#define ENTRY(name, action) .of[action] = {name##_in_one, name##_in_two, LANES_OF(action)}

BOTH_WAYS(maximum, MAXIMUM)
BOTH_WAYS(locate, LOCATE)
BOTH_WAYS(average, AVERAGE)

#if IS_FLOAT
BOTH_WAYS(note, NOTE)
BOTH_WAYS(share, SHARE)
static void route(const cpu_row *row) { make_row(row, ROUTE, false); }

static void note_given(int32_t *winners, const int64_t *argmax, int64_t count) {
  enum { INDEX_LEAD = 1024 };
  for (int64_t next = 0; next < count; next += LANES) {
    const int64_t at = cpu_min(next, cpu_max(count - LANES, 0));
    __builtin_prefetch(argmax + at + INDEX_LEAD);
    const vector low = load_bits(argmax + at), high = load_bits(argmax + at + LANES / 2);
    write_mask(winners + at, 1, LANES, (mask)shuffle(low, high, 2 * lane_numbers()), false);
  }
}
#endif

const cpu_row_kernels PASSES = {
    /* AVX-512 is tuned on Zen 5, and AVX2 on Zen 3. */
    .turn_bytes = VECTOR_BYTES == 64 ? 1024 / sizeof(element) : 1024,
    .chunk_bytes = VECTOR_BYTES == 64 ? 512 * sizeof(element) : 512,
    .planes = 2 * VECTOR_BYTES / sizeof(element),
    .transpose_elements = transpose_elements,
    .transpose_indices = transpose_indices,
    ENTRY(maximum, MAXIMUM),
    ENTRY(locate, LOCATE),
    ENTRY(average, AVERAGE),
#if IS_FLOAT
    ENTRY(note, NOTE),
    ENTRY(share, SHARE),
    .of[ROUTE] = {.in_one_pass = route, .lanes = LANES},
    .note_given = note_given,
    .scatter_row = scatter_row,
    .write_sums = write_sums,
#endif
};
