/* A band of rows, and how the walks over it read and write memory. */
#ifndef CPU_TUNED_BAND_H
#define CPU_TUNED_BAND_H

#include "partial.h"
#include "strips.h"

/* With channels last, a band has at most this many rows of x or dx. Each is a stream of its own,
 * and is prefetched STREAM_LEAD bytes ahead. */
enum { STREAMS = 8, STREAM_LEAD = 1024 };

/* The rows of windows from `first` up to `end`, in each of `repeats` planes or lines of channels.
 * A gradient's band has the rows of dx that those windows start, and reads `halo` rows above. */
typedef struct band {
  const cpu_plan *plan;
  const float *scales; /* 1 / the height's part of the divisor, for each row of windows */
  int64_t first, end, halo, repeats;
  int64_t cell_pitch, window_pitch, note_pitch; /* to the next row */
  int64_t cell_plane, window_plane, note_plane; /* to the next plane */
  int64_t last_channels;                        /* where their last line starts */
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
#define FOR_EACH(i, count) UNROLLED for (int i = 0; (i) < MOST_TAPS + 1; (i)++) if ((i) < (count))

/* With channels last, a walk takes a whole cache line of channels at once. Rows are often a
 * multiple of 4 KiB apart, so that the line would be gone if it came back for the rest. */
#define FOR_EACH_VECTOR(v, how) FOR_EACH (v, (how).channels_last ? LINE_VECTORS : 1)

/* Where a repeat starts. The last line of channels steps back so as to be whole. */
INLINE int64_t start_of(const band *rows, form how, int64_t repeat, int64_t plane) {
  return how.channels_last ? cpu_min(repeat * LINE_LANES, rows->last_channels) : repeat * plane;
}

/* Fewer channels than a line holds are taken only where masks cost nothing. */
enum { FEWEST_CHANNELS = HAS_PARTIAL_MOVES ? 1 : LINE_LANES };

INLINE vector load_channels(const void *from, chosen where) {
  return HAS_PARTIAL_MOVES ? load_chosen(from, where) : load(from);
}

INLINE void store_channels(void *to, chosen where, vector values) {
  if (HAS_PARTIAL_MOVES)
    store_chosen(to, where, values);
  else
    write_vector(to, 1, LANES, values, false);
}

INLINE void prefetch_stream(const void *at, form how) {
  if (how.channels_last) __builtin_prefetch((const char *)at + STREAM_LEAD);
}

/* With channels last, a walk's outputs wait until its end. Rows are often a multiple of 4 KiB
 * apart, and a load would then be held up by each store before it, whose address only seems the
 * same. */
typedef struct waiting {
  vector values[STREAMS][LINE_VECTORS];
} waiting;

INLINE void store_waiting(void *to, int64_t pitch_bytes, chosen where, const waiting *rows,
                          int64_t count, bool stream) {
  for (int64_t i = 0; i < count; i++) {
    char *row = (char *)to + i * pitch_bytes;
    if (stream) {
      stream_bytes(row, rows->values[i], CACHE_LINE);
    } else {
      __builtin_prefetch(row + STREAM_LEAD);
      FOR_EACH (v, LINE_VECTORS) store_channels(row + v * VECTOR_BYTES, where, rows->values[i][v]);
    }
  }
}

#endif
