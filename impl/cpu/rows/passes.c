/* The loops over one row. This file is compiled for AVX2 and AVX-512 and for each of five types,
 * and PASSES names the table that each compilation provides. */
#include "abreast.h"
#include "columns.h"
#include "transpose.h"
#if IS_FLOAT
#include "scatter.h"
#endif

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
        all[v] = join_tap(all[v], in_column(row, *source, column, how.action),
                          at + offset_of(some, v, how), cell, how.action);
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
  /* At stride 1 the channels of outputs that are alike follow one another as if they were one
   * output's. But the lanes of a vector share one cell's number, where they need any. */
  const int64_t period = period_of(row, action);
  const bool merges =
      period == 1 && shift_of(row, action) == 1 && !locates(action) && action != ROUTE;
  while (output < end) {
    const cpu_taps taps = row->width.taps[output];
    const int64_t alike = cpu_min(taps.alike, end - output);
    if (!of_columns && !merges && row->abreast && alike >= GROUP_VECTORS * period) {
      make_abreast(row, output, alike, action);
      output += alike;
    } else {
      const int64_t outputs = merges ? alike : 1;
      make_outputs(row, output, taps, outputs * row->channels, action, of_columns);
      output += outputs;
    }
  }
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
