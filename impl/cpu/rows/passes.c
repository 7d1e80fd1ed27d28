/* The loops over one row. This file is compiled for AVX2 and AVX-512 and for each of five types,
 * and PASSES names the table that each compilation provides. */
#include "lanes.h"

/* Each source is prefetched LEAD bytes ahead, and about TURN bytes of a row make a turn. AVX-512 is
 * tuned on Zen 5. AVX2 is tuned on Zen 3, where narrow types gain by a longer lead, and f32 loses.
 */
enum {
  LEAD = VECTOR_BYTES == 64 ? 2048 : 1024 / (int)sizeof(element),
  TURN = VECTOR_BYTES == 64 ? 256 * (int)sizeof(float) / (int)sizeof(element) : 1024
};

/* What is constant in one compiled copy of a loop. */
typedef struct form {
  cpu_action action;
  int vectors;
} form;

INLINE char *column_at(const cpu_row *row, int64_t at, cpu_action action) {
  return (char *)row->columns + at * (VECTOR_BYTES / LANES_OF(action));
}

INLINE void prefetch_group(const cpu_row *row, const cpu_source *source, int64_t at, form how) {
  const int lines = how.vectors * LANES_OF(how.action) * sizeof(element) / CACHE_LINE;
  const int64_t wanted = at + LEAD / (int)sizeof(element);
  const int64_t skipped = wanted < row->width.inputs * row->channels ? 0 : row->skipped;
  const char *ahead = (const char *)((const element *)source->values + wanted + skipped);
  FOR_EACH (line, lines ? lines : how.vectors > 1) __builtin_prefetch(ahead + line * CACHE_LINE);
}

INLINE void join_down(const cpu_row *row, int64_t count, int64_t at, form how) {
  const int lanes = LANES_OF(how.action);
  partial all[GROUP_VECTORS];
  prefetch_group(row, row->sources, at, how);
  FOR_EACH (v, how.vectors) all[v] = read_source(row->sources, at + v * lanes, how.action);
  IN_PAIRS for (int64_t i = 1; i < count; i++) {
    const cpu_source *source = &row->sources[i];
    prefetch_group(row, source, at, how);
    FOR_EACH (v, how.vectors)
      all[v] = join(all[v], read_source(source, at + v * lanes, how.action), how.action, false);
  }
  FOR_EACH (v, how.vectors) {
    memcpy(column_at(row, at + v * lanes, how.action), &all[v].value, VECTOR_BYTES);
    if (locates(how.action))
      write_mask(row->column_cells + at + v * lanes, 1, LANES, all[v].cell, false);
  }
}

/* Makes the columns' elements from `at` to `end` or a little further, and returns how far. */
INLINE int64_t go_down(const cpu_row *row, int64_t count, int64_t at, int64_t end,
                       cpu_action action) {
  const int64_t lanes = LANES_OF(action), all = row->width.inputs * row->channels;
  for (; at < end && at + GROUP_VECTORS * lanes <= all; at += GROUP_VECTORS * lanes)
    join_down(row, count, at, (form){action, GROUP_VECTORS});
  for (; at < end; at += lanes)
    join_down(row, row->source_count, cpu_min(at, cpu_max(all - lanes, 0)), (form){action, 1});
  return at;
}

INLINE partial read_column(const cpu_row *row, int64_t column, int64_t at, cpu_action action) {
  partial tap = {.value = load_bits(column_at(row, at, action))};
  if (action == SHARE) tap.value *= (lane)row->width.scales[column];
  if (locates(action)) tap.cell = (mask)load_bits(row->column_cells + at) + (mask_lane)column;
  return tap;
}

INLINE void join_across(const cpu_row *row, cpu_taps taps, int64_t channel, form how,
                        partial *all) {
  const int lanes = LANES_OF(how.action);
  int64_t column = taps.first, at = column * row->channels + channel;
  FOR_EACH (v, how.vectors) all[v] = read_column(row, column, at + v * lanes, how.action);
  IN_PAIRS for (int64_t i = 1; i < taps.count; i++) {
    column += row->width.step;
    at += row->width.step * row->channels;
    FOR_EACH (v, how.vectors)
      all[v] = join(all[v], read_column(row, column, at + v * lanes, how.action), how.action, true);
  }
}

/* A winner may be any cell of its window, so ROUTE has one pass, over all the windows. */
INLINE void add_won(const cpu_row *row, int64_t output, cpu_taps taps, int64_t channel, form how,
                    partial *all) {
  const mask cell = splat_mask(row->cell + output);
  for (const cpu_source *source = row->sources; source < row->sources + row->source_count;
       source++) {
    int64_t at = taps.first * row->channels + channel;
    prefetch_group(row, source, at + (taps.count - 1) * row->width.step * row->channels, how);
    IN_PAIRS for (int64_t i = 0; i < taps.count; i++, at += row->width.step * row->channels) {
      FOR_EACH (v, how.vectors) {
        const mask won = (mask)load_bits(source->winners + at + v * LANES) == cell;
        all[v].value +=
            (vector)(won & (mask)load((const element *)source->values + at + v * LANES));
      }
    }
  }
}

INLINE void make_group(const cpu_row *row, int64_t output, cpu_taps taps, int64_t channel,
                       form how) {
  partial all[GROUP_VECTORS];
  FOR_EACH (v, how.vectors) all[v] = (partial){0};
  if (how.action == ROUTE)
    add_won(row, output, taps, channel, how, all);
  else if (how.action != SHARE || (taps.count && row->source_count))
    join_across(row, taps, channel, how, all);
  const float scale = how.action == AVERAGE ? row->scale * row->width.scales[output] : 1;
  const int64_t at = output * row->channels + channel, lanes = LANES_OF(how.action);
  if (row->stream) {
    FOR_EACH (v, how.vectors) store_result(row, at + v * lanes, all[v], scale, how.action, true);
  } else {
    FOR_EACH (v, how.vectors) store_result(row, at + v * lanes, all[v], scale, how.action, false);
  }
}

/* Makes `length` elements, from an output's first on. The last vector steps back to be whole. */
INLINE void go_across(const cpu_row *row, int64_t output, cpu_taps taps, int64_t length,
                      cpu_action action) {
  const int64_t lanes = LANES_OF(action);
  int64_t channel = 0;
  for (; channel + GROUP_VECTORS * lanes <= length; channel += GROUP_VECTORS * lanes)
    make_group(row, output, taps, channel, (form){action, GROUP_VECTORS});
  for (; channel < length; channel += lanes)
    make_group(row, output, taps, cpu_min(channel, cpu_max(length - lanes, 0)), (form){action, 1});
}

/* Runs a statement with `constant` for `count`, in a copy of its own for the commonest counts. */
// NOLINTBEGIN(bugprone-macro-parentheses): `constant` is declared.
#define SPECIALISED(constant, count, statement)                                                    \
  do {                                                                                             \
    if ((count) == 3) {                                                                            \
      enum { constant = 3 };                                                                       \
      statement;                                                                                   \
    } else if ((count) == 2) {                                                                     \
      enum { constant = 2 };                                                                       \
      statement;                                                                                   \
    } else {                                                                                       \
      const int32_t constant = (count);                                                            \
      statement;                                                                                   \
    }                                                                                              \
  } while (0)
// NOLINTEND(bugprone-macro-parentheses)

INLINE void make_row(const cpu_row *shared, cpu_action action) {
  const cpu_row row = *shared;
  for (int64_t output = 0, done = 0; output < row.width.outputs;) {
    const int64_t end = cpu_min(output + row.turn, row.width.outputs);
    const int64_t needed = row.width.taps[end - 1].reach * row.channels;
    if (row.prefetcher) cpu_step_prefetcher(row.prefetcher);
    if (action != ROUTE && row.source_count)
      SPECIALISED(count, row.source_count, done = go_down(&row, count, done, needed, action));
    while (output < end) {
      const cpu_taps taps = row.width.taps[output];
      /* The lanes of a vector share one cell's number, where they need any. */
      const int64_t outputs =
          locates(action) || action == ROUTE ? 1 : cpu_min(taps.alike, end - output);
      SPECIALISED(count, taps.count,
                  go_across(&row, output, (cpu_taps){.first = taps.first, .count = count},
                            outputs * row.channels, action));
      output += outputs;
    }
  }
}

static void maximum(const cpu_row *row) { make_row(row, MAXIMUM); }
static void locate(const cpu_row *row) { make_row(row, LOCATE); }
static void average(const cpu_row *row) { make_row(row, AVERAGE); }

#if IS_FLOAT
static void note(const cpu_row *row) { make_row(row, NOTE); }
static void share(const cpu_row *row) { make_row(row, SHARE); }
static void route(const cpu_row *row) { make_row(row, ROUTE); }

static void note_given(int32_t *winners, const int64_t *argmax, int64_t count) {
  for (int64_t next = 0; next < count; next += LANES) {
    const int64_t at = cpu_min(next, cpu_max(count - LANES, 0));
    __builtin_prefetch(argmax + at + LEAD / 2);
    const vector low = load_bits(argmax + at), high = load_bits(argmax + at + LANES / 2);
    write_mask(winners + at, 1, LANES, (mask)shuffle(low, high, 2 * lane_numbers()), false);
  }
}
#endif

const cpu_row_kernels PASSES = {
    .turn_bytes = TURN,
    .of[MAXIMUM] = {maximum, LANES_OF(MAXIMUM)},
    .of[LOCATE] = {locate, LANES},
    .of[AVERAGE] = {average, SUM_LANES},
#if IS_FLOAT
    .of[NOTE] = {note, LANES},
    .of[SHARE] = {share, LANES},
    .of[ROUTE] = {route, LANES},
    .note_given = note_given,
#endif
};
