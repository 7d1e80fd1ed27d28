/* Walking over the cells of a window, and over the windows of a cell. */
#ifndef KD_CASE_WINDOW_WINDOW_H
#define KD_CASE_WINDOW_WINDOW_H

#include "case/shape.h"

/* A shape with its pooled sizes worked out. It borrows the shape. */
typedef struct {
  const kd_shape *shape;
  int64_t pooled[KD_AXES];
  int64_t cells, windows;  /* in one plane */
  int64_t fan_in, fan_out; /* so many channels of x in a row go with so many of y */
} kd_grid;

kd_grid kd_grid_of(const kd_shape *shape);

/* One window of a grid, which it borrows. */
typedef struct {
  const kd_grid *grid;
  const kd_shape *shape;
  int64_t at[KD_WINDOWED_AXES]; /* its place in the pooled tensors */
  int64_t element;              /* the same, as an element */
  int64_t base;       /* the element of x at which its plane starts, or the first of its planes */
  int64_t cells;      /* the taps that are not padding */
  int64_t first_cell; /* if it has any */
  kd_reach reach[KD_MAX_SPATIAL]; /* across depth, the first runs along the channels */
  int64_t step[KD_MAX_SPATIAL];   /* from one tap's cell to the next one's along each axis */
} kd_frame;

/* Its taps along an axis, padding included. */
static inline int64_t kd_taps_along(const kd_frame *frame, int axis) {
  return kd_max(frame->shape->window.kernel[axis], frame->reach[axis].end);
}

kd_frame kd_frame_of(const kd_grid *grid, int64_t element);

/* A window's input cells in row-major order, padding left out:
 *     for (kd_tap tap = kd_first_tap(&frame); tap.valid; kd_next_tap(&frame, &tap)) */
typedef struct {
  bool valid;
  int64_t at[KD_MAX_SPATIAL]; /* which tap it is along each axis */
  int64_t cell;
} kd_tap;

kd_tap kd_first_tap(const kd_frame *frame);

static inline void kd_next_tap(const kd_frame *frame, kd_tap *tap) {
  for (int axis = frame->shape->window.rank - 1; axis >= 0; axis--) {
    const kd_reach *reach = &frame->reach[axis];
    if (tap->at[axis] + 1 < reach->end) {
      tap->at[axis]++;
      tap->cell += frame->step[axis];
      return;
    }
    tap->cell -= (tap->at[axis] - reach->first) * frame->step[axis];
    tap->at[axis] = reach->first;
  }
  tap->valid = false;
}

/* The one that the walk reaches after `steps` steps, for steps below frame->cells. */
kd_tap kd_nth_tap(const kd_frame *frame, int64_t steps);
/* These are not valid if the window has no such input cell. */
kd_tap kd_tap_at(const kd_frame *frame, const int64_t at[KD_MAX_SPATIAL]);
kd_tap kd_tap_on_cell(const kd_frame *frame, int64_t cell);

/* The windows that hold an element of x, in row-major order, in the first channel of y that it
 * bears on:
 *     for (kd_cover cover = kd_first_cover(&grid, element); cover.valid; kd_next_cover(&cover)) */
typedef struct {
  bool valid;
  int64_t element; /* of the pooled tensors */
  const kd_grid *grid;
  int64_t at[KD_WINDOWED_AXES];
  int64_t first[KD_MAX_SPATIAL], last[KD_MAX_SPATIAL], step[KD_MAX_SPATIAL];
} kd_cover;

kd_cover kd_first_cover(const kd_grid *grid, int64_t element);
void kd_next_cover(kd_cover *cover);
kd_frame kd_frame_of_cover(const kd_cover *cover);

#endif
