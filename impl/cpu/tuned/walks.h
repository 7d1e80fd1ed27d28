/* Walks one strip down a band of rows. Each row of inputs is read and reduced along the width once,
 * and stays in registers for as long as windows overlap it. */
#ifndef CPU_TUNED_WALKS_H
#define CPU_TUNED_WALKS_H

#include "partial.h"
#include "strips.h"

/* With channels last, a band has at most this many rows of x or dx. Each is a stream of its own,
 * and is prefetched STREAM_LEAD bytes ahead. */
enum { STREAMS = 8, STREAM_LEAD = 1024 };

/* The rows of windows from `first` up to `end`, in each of `repeats` planes or vectors of channels.
 * A gradient's band has the rows of dx that those windows start, and reads `halo` rows above. */
typedef struct band {
  const cpu_plan *plan;
  const float *scales; /* 1 / the height's part of the divisor, for each row of windows */
  int64_t first, end, halo, repeats;
  int64_t cell_pitch, window_pitch, note_pitch; /* to the next row */
  int64_t cell_plane, window_plane, note_plane; /* to the next plane */
  int64_t last_channels;                        /* where their last vector starts */
  bool stream;

  /* Inputs start at row 0; outputs and notes at the first row that the band has of them. */
  const float *x, *dy;
  const int64_t *winners;
  float *y, *dx, *notes;
  int64_t *argmax;
} band;

/* What is constant in one compiled copy of a walk. */
typedef struct form {
  action action;
  int kernel, stride;
  bool channels_last;
} form;

/* The constant bound lets such a loop unroll before it is taken for a memmove. */
#define FOR_EACH(i, count) UNROLLED for (int i = 0; (i) < MOST_TAPS; (i)++) if ((i) < (count))

INLINE void read_taps(const float *row, const int64_t *from, const strip *part, form how, int count,
                      bool wide, vector *taps) {
  if (how.channels_last) {
    FOR_EACH (tap, count) taps[tap] = load_chosen(row + from[tap], part->inputs[0]);
    return;
  }
  const vector low = load_chosen(row + from[0], part->inputs[0]);
  const vector high = wide ? load_chosen(row + from[0] + LANES, part->inputs[1]) : low;
  FOR_EACH (tap, count)
    taps[tap] = wide ? permute_two(low, high, part->lanes[tap]) : permute(low, part->lanes[tap]);
}

INLINE void prefetch_stream(const void *at, form how) {
  if (how.channels_last) __builtin_prefetch((const char *)at + STREAM_LEAD);
}

/* With channels last, a walk's outputs wait until its end. Rows are often a multiple of 4 KiB
 * apart, and a load would then be held up by each store before it, whose address only seems the
 * same. */
typedef struct waiting {
  vector values[STREAMS];
} waiting;

INLINE void store_waiting(void *to, int64_t pitch_bytes, chosen where, const waiting *rows,
                          int64_t count, bool stream) {
  for (int64_t i = 0; i < count; i++) {
    char *row = (char *)to + i * pitch_bytes;
    if (stream) {
      stream_bytes(row, &rows->values[i], sizeof(vector));
    } else {
      __builtin_prefetch(row + STREAM_LEAD);
      store_chosen(row, where, rows->values[i]);
    }
  }
}

/* Where a repeat starts. The last vector of channels steps back so as to be whole. */
INLINE int64_t start_of(const band *rows, form how, int64_t repeat, int64_t plane) {
  return how.channels_last ? cpu_min(repeat * LANES, rows->last_channels) : repeat * plane;
}

INLINE partial reduce_row(const band *rows, const strip *part, form how, const float *x,
                          int64_t row, int64_t height, int64_t width) {
  if (how.action == AVERAGE && (uint64_t)row >= (uint64_t)height) return (partial){0};
  if (how.action != AVERAGE) row = cpu_clamp(row, 0, height - 1);
  x += row * rows->cell_pitch;
  vector taps[MOST_TAPS];
  read_taps(x, part->from, part, how, how.kernel, how.stride > 1, taps);
  FOR_EACH (tap, how.stride) prefetch_stream(x + part->from[how.kernel - 1 - tap], how);
  partial result = {taps[0], part->columns[0]};
  FOR_EACH (tap, how.kernel - 1) {
    if (how.action == AVERAGE)
      result.value = add_chosen(result.value, part->inside[tap + 1], taps[tap + 1]);
    else
      result = join(result, (partial){taps[tap + 1], part->columns[tap + 1]}, how.action);
  }
  result.cell += (mask_lane)(row * width);
  return result;
}

/* One half of some cells' numbers, as 64-bit indices. */
INLINE vector widen_half(mask cells, int half) {
  return shuffle((vector)cells, splat(0),
                 lane_numbers() / 2 + lane_numbers() % 2 * LANES + half * LANES / 2);
}

INLINE void pool_strip(const band *shared, const strip *listed, form how) {
  const band rows = *shared;
  const strip part = *listed;
  const cpu_axis height = rows.plan->axis[HEIGHT];
  const int64_t width = rows.plan->axis[WIDTH].size, pitch = rows.window_pitch;
  const int64_t first = cpu_max(rows.first - rows.halo, 0);
  const int64_t count = cpu_min(rows.end, height.windows) - first;
  const int kept = how.kernel - how.stride;
  const bool noted = how.action == LOCATE && rows.notes, indexed = how.action == LOCATE && !noted;
  for (int64_t repeat = 0; repeat < rows.repeats; repeat++) {
    const float *x = rows.x + start_of(&rows, how, repeat, rows.cell_plane);
    const int64_t to = start_of(&rows, how, repeat, rows.window_plane) + part.to;
    const int64_t note = start_of(&rows, how, repeat, rows.note_plane) + part.note_to;
    int64_t row = first * how.stride - height.before;
    partial recent[MOST_TAPS];
    waiting y, argmax[2];
    FOR_EACH (i, kept) recent[i] = reduce_row(&rows, &part, how, x, row++, height.size, width);
    for (int64_t n = 0; n < count; n++) {
      FOR_EACH (i, how.stride)
        recent[kept + i] = reduce_row(&rows, &part, how, x, row++, height.size, width);
      partial all = recent[0];
      FOR_EACH (i, how.kernel - 1) all = join(all, recent[i + 1], how.action);
      FOR_EACH (i, kept) recent[i] = recent[(i + how.stride) % MOST_TAPS];
      if (how.action == AVERAGE) all.value *= part.scales[0] * rows.scales[first + n];
      if (noted && how.channels_last) {
        write_mask((mask_lane *)rows.notes + note + n * rows.note_pitch, 1, LANES, all.cell, false);
      } else if (noted) {
        store_chosen(rows.notes + note + n * rows.note_pitch, part.outputs, (vector)all.cell);
      } else if (how.channels_last) {
        y.values[n] = all.value;
        FOR_EACH (half, 2 * indexed) argmax[half].values[n] = widen_half(all.cell, half);
      } else {
        store_chosen(rows.y + to + n * pitch, part.outputs, all.value);
        FOR_EACH (half, 2 * indexed)
          store_chosen(rows.argmax + to + n * pitch + half * LANES / 2, part.halves[half],
                       widen_half(all.cell, half));
      }
    }
    if (!how.channels_last || noted) continue;
    store_waiting(rows.y + to, pitch * sizeof *rows.y, part.outputs, &y, count, rows.stream);
    FOR_EACH (half, 2 * indexed)
      store_waiting(rows.argmax + to + half * LANES / 2, pitch * sizeof *rows.argmax,
                    part.halves[half], &argmax[half], count, rows.stream);
  }
}

/* The low halves of the 64-bit indices that read_taps() would take. */
INLINE void read_indices_taps(const int64_t *row, const strip *part, form how, int count,
                              vector *taps) {
  FOR_EACH (tap, count) {
    const int64_t *from = row + part->from[how.channels_last ? tap : 0];
    const vector low = load_chosen(from, part->halves[0]),
                 high = load_chosen(from + LANES / 2, part->halves[1]);
    taps[tap] = how.channels_last ? shuffle(low, high, 2 * lane_numbers())
                                  : permute_two(low, high, 2 * part->lanes[tap]);
  }
  const int64_t *newest = row + part->from[count - 1];
  FOR_EACH (half, 2) prefetch_stream(newest + STREAM_LEAD / sizeof *row + half * LANES / 2, how);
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
  FOR_EACH (tap, count) {
    if (how.channels_last && tap > 0 && part->from[tap] == part->from[tap - 1]) continue;
    const vector share = blend(part->inside[tap], shares[tap], splat(0));
    if (how.action == SHARE) {
      total += share * part->scales[tap];
      continue;
    }
    FOR_EACH (i, how.kernel)
      sums[i] = add_chosen(sums[i], equal((mask)winners[tap], cells[i]), share);
  }
  if (how.action == SHARE)
    FOR_EACH (i, how.kernel) sums[i] += total * rows->scales[window];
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
    int64_t from = start_of(&rows, how, repeat, rows.window_plane) + first * rows.window_pitch;
    int64_t note = start_of(&rows, how, repeat, rows.note_plane);
    float *dx = rows.dx + start_of(&rows, how, repeat, rows.cell_plane) + part.to;
    vector sums[MOST_TAPS] = {0};
    mask cells[MOST_TAPS];
    waiting cell_rows;
    FOR_EACH (i, how.kernel) cells[i] = part.columns[0] + (mask_lane)(row + i) * width;
    for (int64_t window = first; window < rows.end;
         window++, from += rows.window_pitch, note += rows.note_pitch) {
      if (window < height.windows) spread_row(&rows, &part, how, window, from, note, cells, sums);
      FOR_EACH (i, how.stride) {
        const uint64_t place = row++ - top;
        if (place >= (uint64_t)count) continue;
        if (how.channels_last)
          cell_rows.values[place] = sums[i];
        else
          store_chosen(dx + place * rows.cell_pitch, part.outputs, sums[i]);
      }
      FOR_EACH (i, how.kernel) {
        const bool kept = i + how.stride < how.kernel;
        sums[i] = kept ? sums[i + how.stride] : splat(0);
        cells[i] = kept ? cells[i + how.stride] : cells[i] + how.stride * width;
      }
    }
    if (how.channels_last)
      store_waiting(dx, rows.cell_pitch * sizeof *dx, part.outputs, &cell_rows, count, rows.stream);
  }
}

typedef void walk(const band *rows, const strip *part);

#define EACH_ACTION(APPLY, ...)                                                                    \
  APPLY(MAXIMUM, pool_strip, __VA_ARGS__)                                                          \
  APPLY(LOCATE, pool_strip, __VA_ARGS__)                                                           \
  APPLY(AVERAGE, pool_strip, __VA_ARGS__)                                                          \
  APPLY(ROUTE_NOTED, gather_strip, __VA_ARGS__)                                                    \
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
