/* A band of rows, and how the walks over it read and write memory. */
#ifndef CPU_TUNED_BAND_H
#define CPU_TUNED_BAND_H

#include "partial.h"
#include "store_buffer.h"
#include "strips.h"

/* The rows of windows from `first` up to `end`, in each of `repeats` planes or lines of channels.
 * A gradient's band has the rows of dx that those windows start, and reads `halo` rows above. */
typedef struct band {
  const cpu_plan *plan;
  const float *scales; /* 1 / the height's part of the divisor, for each row of windows */
  int64_t first, end, halo, repeats;
  int64_t cell_pitch, window_pitch, note_pitch; /* to the next row */
  int64_t cell_plane, window_plane, note_plane; /* to the next plane */
  int64_t last_channels;                        /* where their last line starts */
  store_buffer *values, *indices;               /* with channels last */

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
#define FOR_EACH_ABREAST(v, how) FOR_EACH (v, (how).channels_last ? LINE_VECTORS : 1)

/* Where a repeat starts. The last line of channels steps back so as to be whole. */
INLINE int64_t start_of(const band *rows, form how, int64_t repeat, int64_t plane) {
  return how.channels_last ? cpu_min(repeat * LINE_LANES, rows->last_channels) : repeat * plane;
}

INLINE void prefetch_stream(const void *at, form how) {
  if (how.channels_last) __builtin_prefetch((const char *)at + STREAM_LEAD);
}

#endif
