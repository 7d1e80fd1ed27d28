/* Walks one strip down a band of rows. Each row of inputs is read and reduced along the width once,
 * and stays in registers for as long as windows overlap it. */
#ifndef CPU_TUNED_WALKS_H
#define CPU_TUNED_WALKS_H

#include "strips.h"

/* With channels last, each row of a band is a stream of its own, prefetched this far ahead. */
#ifndef AHEAD
#define AHEAD 512
#endif
enum { STREAM_LEAD = AHEAD };

/* The rows of windows from `first` up to `end`, in each of `repeats` planes or vectors of channels.
 * A gradient's band has the rows of dx that those windows start, and reads `halo` rows above. */
typedef struct band {
  const cpu_plan *plan;
  const float *scales; /* 1 / the height's part of the divisor, for each row of windows */
  int64_t first, end, halo, repeats;
  int64_t cell_pitch, window_pitch, note_pitch;    /* to the next row */
  int64_t cell_repeat, window_repeat, note_repeat; /* to the next repeat */
  bool stream;

  /* Inputs start at row 0; outputs and notes at the first row that the band has of them. */
  const float *x, *dy;
  const int64_t *winners;
  float *y, *dx, *notes;
  int64_t *argmax;
} band;

typedef enum action { MAXIMUM, LOCATE, AVERAGE, ROUTE_NOTED, ROUTE_GIVEN, SHARE, ACTIONS } action;

/* What is constant in one compiled copy of a walk. */
typedef struct form {
  action action;
  int kernel, stride;
  bool channels_last;
} form;

#define FOR_EACH(i, count) UNROLLED for (int i = 0; (i) < (count); (i)++)

INLINE void read_taps(const float *row, const int64_t *from, const strip *part, form how, int count,
                      bool wide, vector *taps) {
  if (how.channels_last) {
    FOR_EACH(tap, count) taps[tap] = load(row + from[tap]);
    return;
  }
  const vector low = load_chosen(row + from[0], part->inputs[0]);
  const vector high = wide ? load_chosen(row + from[0] + LANES, part->inputs[1]) : low;
  FOR_EACH(tap, count)
  taps[tap] = wide ? permute_two(low, high, part->lanes[tap]) : permute(low, part->lanes[tap]);
}

INLINE void prefetch_stream(const void *at, form how) {
  if (how.channels_last) __builtin_prefetch((const char *)at + STREAM_LEAD);
}

INLINE void store_strip(void *to, chosen where, vector values, form how, bool stream) {
  if (how.channels_last)
    write_vector(to, 1, LANES, values, stream);
  else
    store_chosen(to, where, values);
}

/* Of some taps: their sum, or their maximum and its cell. */
typedef struct partial {
  vector value;
  mask cell;
} partial;

INLINE partial join(partial earlier, partial later, form how) {
  if (how.action == AVERAGE) return (partial){.value = earlier.value + later.value};
  if (how.action == MAXIMUM) return (partial){.value = larger(earlier.value, later.value)};
  const chosen wins = beats(later.value, earlier.value);
  return (partial){blend(wins, later.value, earlier.value),
                   (mask)blend(wins, (vector)later.cell, (vector)earlier.cell)};
}

INLINE partial reduce_row(const band *rows, const strip *part, form how, const float *x,
                          int64_t row, cpu_axis height, int64_t width) {
  if (how.action == AVERAGE && (uint64_t)row >= (uint64_t)height.size) return (partial){0};
  if (how.action != AVERAGE) row = cpu_clamp(row, 0, height.size - 1);
  x += row * rows->cell_pitch;
  vector taps[MOST_TAPS];
  read_taps(x, part->from, part, how, how.kernel, how.stride > 1, taps);
  FOR_EACH(tap, how.stride) prefetch_stream(x + part->from[how.kernel - 1 - tap], how);
  partial result = {taps[0], part->columns[0]};
  FOR_EACH(tap, how.kernel - 1) {
    if (how.action == AVERAGE)
      result.value = add_chosen(result.value, part->inside[tap + 1], taps[tap + 1]);
    else
      result = join(result, (partial){taps[tap + 1], part->columns[tap + 1]}, how);
  }
  result.cell += (mask_lane)(row * width);
  return result;
}

INLINE void store_indices(int64_t *to, const strip *part, mask cells, form how, bool stream) {
  const mask spread = lane_numbers() / 2 + lane_numbers() % 2 * LANES;
  FOR_EACH(half, 2) {
    const vector wide = shuffle((vector)cells, splat(0), spread + half * LANES / 2);
    store_strip(to + half * LANES / 2, part->halves[half], wide, how, stream);
  }
}

INLINE void pool_strip(const band *shared, const strip *listed, form how) {
  const band rows = *shared;
  const strip part = *listed;
  const cpu_axis height = rows.plan->axis[HEIGHT];
  const int64_t width = rows.plan->axis[WIDTH].size;
  const int64_t first = cpu_max(rows.first - rows.halo, 0), end = cpu_min(rows.end, height.windows);
  const int kept = how.kernel - how.stride;
  for (int64_t repeat = 0; repeat < rows.repeats; repeat++) {
    const float *x = rows.x + repeat * rows.cell_repeat;
    int64_t row = first * how.stride - height.before;
    int64_t to = repeat * rows.window_repeat + part.to,
            note = repeat * rows.note_repeat + part.note_to;
    partial recent[MOST_TAPS];
    FOR_EACH(i, kept) recent[i] = reduce_row(&rows, &part, how, x, row++, height, width);
    for (int64_t window = first; window < end;
         window++, to += rows.window_pitch, note += rows.note_pitch) {
      FOR_EACH(i, how.stride)
      recent[kept + i] = reduce_row(&rows, &part, how, x, row++, height, width);
      partial all = recent[0];
      FOR_EACH(i, how.kernel - 1) all = join(all, recent[i + 1], how);
      FOR_EACH(i, kept) recent[i] = recent[i + how.stride];
      if (how.action == LOCATE && rows.notes) {
        store_strip(rows.notes + note, part.outputs, (vector)all.cell, how, false);
        continue;
      }
      if (how.action == LOCATE) store_indices(rows.argmax + to, &part, all.cell, how, rows.stream);
      if (how.action == AVERAGE) all.value *= part.scales[0] * rows.scales[window];
      store_strip(rows.y + to, part.outputs, all.value, how, rows.stream);
    }
  }
}

/* The low halves of the 64-bit indices that read_taps() would take. */
INLINE void read_indices_taps(const int64_t *row, const strip *part, form how, int count,
                              vector *taps) {
  FOR_EACH(tap, count) {
    const float *from = (const float *)(row + part->from[how.channels_last ? tap : 0]);
    if (how.channels_last)
      taps[tap] = shuffle(load(from), load(from + LANES), 2 * lane_numbers());
    else
      taps[tap] = permute_two(load_chosen(from, part->halves[0]),
                              load_chosen(from + LANES, part->halves[1]), 2 * part->lanes[tap]);
  }
  FOR_EACH(half, 2)
  prefetch_stream(row + part->from[count - 1] + STREAM_LEAD / sizeof *row + half * LANES / 2, how);
}

/* Adds what one row of windows gives to the rows of dx under it, whose first cells are `cells`. */
INLINE void spread_row(const band *rows, const strip *part, form how, int64_t window, int64_t from,
                       int64_t note, const mask *cells, vector *sums) {
  const int count = (how.kernel + how.stride - 1) / how.stride;
  vector shares[MOST_TAPS], winners[MOST_TAPS], total = {0};
  read_taps(rows->dy + from, part->from, part, how, count, false, shares);
  prefetch_stream(rows->dy + from + part->from[count - 1], how);
  if (how.action == ROUTE_NOTED)
    read_taps(rows->notes + note, part->note_from, part, how, count, false, winners);
  if (how.action == ROUTE_GIVEN) read_indices_taps(rows->winners + from, part, how, count, winners);
  FOR_EACH(tap, count) {
    const vector share = blend(part->inside[tap], shares[tap], splat(0));
    if (how.action == SHARE)
      total += share * part->scales[tap];
    else
      FOR_EACH(i, how.kernel)
    sums[i] = add_chosen(sums[i], equal((mask)winners[tap], cells[i]), share);
  }
  if (how.action == SHARE) FOR_EACH(i, how.kernel) sums[i] += total * rows->scales[window];
}

INLINE void gather_strip(const band *shared, const strip *listed, form how) {
  const band rows = *shared;
  const strip part = *listed;
  const cpu_axis height = rows.plan->axis[HEIGHT];
  const mask_lane width = (mask_lane)rows.plan->axis[WIDTH].size;
  const int64_t first = cpu_max(rows.first - rows.halo, 0);
  const int64_t top = cpu_max(rows.first * how.stride - height.before, 0);
  for (int64_t repeat = 0; repeat < rows.repeats; repeat++) {
    int64_t row = first * how.stride - height.before;
    int64_t from = repeat * rows.window_repeat + first * rows.window_pitch,
            note = repeat * rows.note_repeat;
    float *dx = rows.dx + repeat * rows.cell_repeat + part.to;
    vector sums[MOST_TAPS] = {0};
    mask cells[MOST_TAPS];
    FOR_EACH(i, how.kernel) cells[i] = part.columns[0] + (mask_lane)(row + i) * width;
    for (int64_t window = first; window < rows.end;
         window++, from += rows.window_pitch, note += rows.note_pitch) {
      if (window < height.windows) spread_row(&rows, &part, how, window, from, note, cells, sums);
      FOR_EACH(i, how.stride) {
        const uint64_t place = row++ - top;
        if (place < (uint64_t)(height.size - top))
          store_strip(dx + place * rows.cell_pitch, part.outputs, sums[i], how, rows.stream);
      }
      FOR_EACH(i, how.kernel) {
        const bool kept = i + how.stride < how.kernel;
        sums[i] = kept ? sums[i + how.stride] : splat(0);
        cells[i] = kept ? cells[i + how.stride] : cells[i] + how.stride * width;
      }
    }
  }
}

typedef void walk(const band *rows, const strip *part);

#define EACH_ACTION(APPLY, ...)                                                                    \
  APPLY(MAXIMUM, pool_strip, __VA_ARGS__)                                                          \
  APPLY(LOCATE, pool_strip, __VA_ARGS__)                                                           \
  APPLY(AVERAGE, pool_strip, __VA_ARGS__) APPLY(ROUTE_NOTED, gather_strip, __VA_ARGS__)            \
      APPLY(ROUTE_GIVEN, gather_strip, __VA_ARGS__) APPLY(SHARE, gather_strip, __VA_ARGS__)
#define EACH_WALK(APPLY, kernel, stride)                                                           \
  EACH_ACTION(APPLY, kernel, stride, 0) EACH_ACTION(APPLY, kernel, stride, 1)
#define DEFINE_WALK(action, body, kernel, stride, last)                                            \
  static void action##_##kernel##_##stride##_##last(const band *rows, const strip *part) {         \
    body(rows, part, (form){action, kernel, stride, last});                                        \
  }
#define NAME_WALK(action, body, kernel, stride, last)                                              \
  [last][action] = action##_##kernel##_##stride##_##last,

EACH_WALK(DEFINE_WALK, 2, 2)
EACH_WALK(DEFINE_WALK, 3, 2)
EACH_WALK(DEFINE_WALK, 3, 1)

/* The square windows that networks use. */
static const struct tuned_window {
  int64_t kernel, stride;
  walk *walks[2][ACTIONS]; /* by channels_last */
} tuned_windows[] = {{2, 2, {EACH_WALK(NAME_WALK, 2, 2)}},
                     {3, 2, {EACH_WALK(NAME_WALK, 3, 2)}},
                     {3, 1, {EACH_WALK(NAME_WALK, 3, 1)}}};

#endif
