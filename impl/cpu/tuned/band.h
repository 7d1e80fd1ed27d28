/* A band of rows, and what is constant in a walk over it. */
#ifndef CPU_TUNED_BAND_H
#define CPU_TUNED_BAND_H

#include "partial.h"
#include "strips.h"

/* The rows of windows from `first` up to `end`, in each of `repeats` planes.
 * A gradient's band has the rows of dx that those windows start, and reads `halo` rows above. */
typedef struct band {
  const cpu_plan *plan;
  const float *scales; /* 1 / the height's part of the divisor, for each row of windows */
  int64_t first, end, halo, repeats;
  int64_t cell_pitch, window_pitch;             /* to the next row; notes have the second */
  int64_t cell_plane, window_plane, note_plane; /* to the next plane */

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
} form;

#endif
