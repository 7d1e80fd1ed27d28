/* Walking over the cells of a window, and over the windows of a cell. */
#ifndef KD_CORE_WINDOW_H
#define KD_CORE_WINDOW_H

#include "core/shape.h"

/* A shape with its pooled sizes worked out. It borrows the shape. */
typedef struct {
  const kd_shape *shape;
  int64_t pooled[KD_AXES];
  int64_t cells, windows; /* in one plane */
} kd_grid;

kd_grid kd_grid_of(const kd_shape *shape);

/* One window of a grid. */
typedef struct {
  const kd_shape *shape;
  int64_t at[KD_AXES]; /* its place in the pooled tensors */
  int64_t element;     /* the same, as an element */
  int64_t base;        /* the element of x at which its plane starts */
  int64_t cells;       /* the taps that are not padding */
  kd_reach reach[KD_MAX_SPATIAL];
  int64_t step[KD_MAX_SPATIAL]; /* from one tap's cell to the next one's along each axis */
} kd_frame;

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

/* The windows that hold an element of x, in row-major order:
 *     for (kd_cover cover = kd_first_cover(&grid, element); cover.valid; kd_next_cover(&cover)) */
typedef struct {
  bool valid;
  int64_t element; /* of the pooled tensors */
  const kd_grid *grid;
  int64_t at[KD_AXES];
  int64_t first[KD_MAX_SPATIAL], last[KD_MAX_SPATIAL], step[KD_MAX_SPATIAL];
} kd_cover;

kd_cover kd_first_cover(const kd_grid *grid, int64_t element);
void kd_next_cover(kd_cover *cover);
kd_frame kd_frame_of_cover(const kd_cover *cover);

#endif
