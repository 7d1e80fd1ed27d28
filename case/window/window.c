#include "case/window/window.h"

kd_grid kd_grid_of(const kd_shape *shape) {
  kd_grid grid = {.shape = shape, .cells = 1, .windows = 1};
  kd_operand_sizes(shape, KD_Y, grid.pooled);
  for (int axis = KD_SPATIAL; axis < KD_AXES; axis++) {
    grid.cells *= shape->size[axis];
    grid.windows *= grid.pooled[axis];
  }
  grid.fan_in = shape->groups ? shape->size[KD_C] / shape->groups : kd_max(1, shape->depth);
  grid.fan_out = shape->groups ? shape->filters / shape->groups : 1;
  return grid;
}

static kd_frame frame_at(const kd_grid *grid, const int64_t at[KD_WINDOWED_AXES], int64_t element) {
  const kd_shape *shape = grid->shape;
  const int64_t group = grid->fan_out == 1 ? at[KD_C] : at[KD_C] / grid->fan_out;
  kd_frame frame;
  frame.grid = grid;
  frame.shape = shape;
  frame.element = element;
  for (int axis = 0; axis < KD_WINDOWED_AXES; axis++) frame.at[axis] = at[axis];
  frame.base = (at[KD_N] * shape->size[KD_C] + group * grid->fan_in) * grid->cells;
  frame.cells = 1;
  frame.first_cell = 0;
  for (int64_t axis = KD_MAX_SPATIAL - 1, row = 1; axis >= 0; axis--) {
    const kd_reach reach = kd_reach_of(shape, (int)axis, at[KD_SPATIAL + axis]);
    const int64_t taps = reach.end - reach.first, dilation = shape->window.dilation[axis];
    frame.reach[axis] = reach;
    frame.cells *= taps;
    frame.first_cell += taps ? row * (reach.start + reach.first * dilation) : 0;
    frame.step[axis] = taps > 1 ? row * dilation : 0;
    row *= shape->size[KD_SPATIAL + axis];
  }
  if (shape->depth) {
    frame.cells = frame.reach[0].end = shape->depth;
    frame.step[0] = grid->cells;
  }
  return frame;
}

kd_frame kd_frame_of(const kd_grid *grid, int64_t element) {
  int64_t at[KD_WINDOWED_AXES];
  kd_unravel_axes(KD_WINDOWED_AXES, grid->pooled, element, at);
  return frame_at(grid, at, element);
}

kd_frame kd_frame_of_cover(const kd_cover *cover) {
  return frame_at(cover->grid, cover->at, cover->element);
}

kd_tap kd_tap_at(const kd_frame *frame, const int64_t at[KD_MAX_SPATIAL]) {
  kd_tap tap = {.valid = true, .cell = frame->first_cell};
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++) {
    const kd_reach *reach = &frame->reach[axis];
    tap.at[axis] = at[axis];
    tap.valid &= reach->first <= at[axis] && at[axis] < reach->end;
    tap.cell = tap.valid ? tap.cell + (at[axis] - reach->first) * frame->step[axis] : -1;
  }
  return tap;
}

kd_tap kd_first_tap(const kd_frame *frame) {
  int64_t at[KD_MAX_SPATIAL];
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++) at[axis] = frame->reach[axis].first;
  return kd_tap_at(frame, at);
}

kd_tap kd_nth_tap(const kd_frame *frame, int64_t steps) {
  int64_t at[KD_MAX_SPATIAL];
  for (int axis = KD_MAX_SPATIAL - 1; axis >= 0; axis--) {
    const kd_reach *reach = &frame->reach[axis];
    at[axis] = reach->first + steps % (reach->end - reach->first);
    steps /= reach->end - reach->first;
  }
  return kd_tap_at(frame, at);
}

kd_tap kd_tap_on_cell(const kd_frame *frame, int64_t cell) {
  const kd_shape *shape = frame->shape;
  int64_t at[KD_MAX_SPATIAL] = {0}, rest = cell;
  if (cell < 0) return (kd_tap){.cell = -1};
  for (int axis = shape->window.rank - 1; axis >= 0; axis--) {
    const int64_t size = shape->size[KD_SPATIAL + axis];
    at[axis] = (rest % size - frame->reach[axis].start) / shape->window.dilation[axis];
    rest /= size;
  }
  const kd_tap tap = kd_tap_at(frame, at);
  return tap.cell == cell ? tap : (kd_tap){.cell = -1};
}

/* Window w holds the place p of the padded axis if p - w * stride is one of its taps' offsets. */
static bool cover_sliding(kd_cover *cover, int axis) {
  const kd_window *window = &cover->grid->shape->window;
  const int64_t place = cover->at[KD_SPATIAL + axis] + window->pad_before[axis];
  const int64_t stride = window->stride[axis], dilation = window->dilation[axis];
  const int64_t last = kd_min(place / stride, cover->grid->pooled[KD_SPATIAL + axis] - 1);
  int64_t first = kd_ceil_divide(kd_max(0, place - kd_span(window, axis) + 1), stride);
  /* Each turn moves on to the next tap or the next window, whichever is further. */
  while (dilation > 1 && first <= last && (place - first * stride) % dilation != 0)
    first += kd_ceil_divide((place - first * stride) % dilation, stride);
  cover->at[KD_SPATIAL + axis] = cover->first[axis] = first;
  cover->last[axis] = last;
  cover->step[axis] = dilation == 1 ? 1 : dilation / kd_common_divisor(stride, dilation);
  return first <= last;
}

static bool cover_adaptive(kd_cover *cover, int axis) {
  const kd_shape *shape = cover->grid->shape;
  const int64_t place = cover->at[KD_SPATIAL + axis], size = shape->size[KD_SPATIAL + axis];
  cover->at[KD_SPATIAL + axis] = cover->first[axis] = place * shape->out[axis] / size;
  cover->last[axis] = kd_ceil_divide((place + 1) * shape->out[axis], size) - 1;
  cover->step[axis] = 1;
  return true;
}

kd_cover kd_first_cover(const kd_grid *grid, int64_t element) {
  kd_cover cover;
  cover.valid = true;
  cover.grid = grid;
  kd_unravel_axes(KD_WINDOWED_AXES, grid->shape->size, element, cover.at);
  cover.at[KD_C] =
      (grid->fan_in == 1 ? cover.at[KD_C] : cover.at[KD_C] / grid->fan_in) * grid->fan_out;
  for (int axis = 0; axis < grid->shape->window.rank && cover.valid; axis++)
    cover.valid =
        grid->shape->out[axis] ? cover_adaptive(&cover, axis) : cover_sliding(&cover, axis);
  cover.element = cover.valid ? kd_ravel_axes(KD_WINDOWED_AXES, grid->pooled, cover.at) : -1;
  return cover;
}

void kd_next_cover(kd_cover *cover) {
  for (int axis = cover->grid->shape->window.rank - 1; axis >= 0; axis--) {
    int64_t *window = &cover->at[KD_SPATIAL + axis];
    *window += cover->step[axis];
    if (*window <= cover->last[axis]) {
      cover->element = kd_ravel_axes(KD_WINDOWED_AXES, cover->grid->pooled, cover->at);
      return;
    }
    *window = cover->first[axis];
  }
  cover->valid = false;
}
