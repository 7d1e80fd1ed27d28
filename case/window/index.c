#include "case/window/index.h"

/* Outside the two conventions that count taps, index = offset + cell * step. */
typedef struct {
  int64_t offset, step;
} line;

static line line_of(const kd_frame *frame, uint32_t convention) {
  const int64_t channels = frame->shape->size[KD_C], c = frame->at[KD_C];
  if (convention == KD_NCHW) return (line){frame->base, 1};
  if (convention == KD_HWC) return (line){c, channels};
  if (convention == KD_NHWC)
    return (line){frame->at[KD_N] * frame->grid->cells * channels + c, channels};
  return (line){0, 1};
}

/* The axes of a tap's number, from the one that changes slowest. */
static int tap_axis(uint32_t convention, int turn) {
  return convention == KD_WINDOW ? turn : KD_MAX_SPATIAL - 1 - turn;
}

int64_t kd_index_of_cell(const kd_frame *frame, uint32_t convention, int64_t cell) {
  convention &= -convention;
  if (cell < 0) return -1;
  if (convention < KD_WINDOW) {
    const line cells = line_of(frame, convention);
    return cells.offset + cell * cells.step;
  }
  const kd_tap tap = kd_tap_on_cell(frame, cell);
  int64_t index = 0;
  for (int turn = 0; turn < KD_MAX_SPATIAL; turn++) {
    const int axis = tap_axis(convention, turn);
    index = index * kd_taps_along(frame, axis) + tap.at[axis];
  }
  return index;
}

int64_t kd_cell_of_index(const kd_frame *frame, uint32_t convention, int64_t index) {
  convention &= -convention;
  if (index < 0) return -1;
  if (convention < KD_WINDOW) {
    const line cells = line_of(frame, convention);
    if (index < cells.offset || (index - cells.offset) % cells.step != 0) return -1;
    const int64_t cell = (index - cells.offset) / cells.step;
    return cell < frame->grid->cells ? cell : -1;
  }
  int64_t at[KD_MAX_SPATIAL];
  for (int turn = KD_MAX_SPATIAL - 1; turn >= 0; turn--) {
    const int axis = tap_axis(convention, turn);
    at[axis] = index % kd_taps_along(frame, axis);
    index /= kd_taps_along(frame, axis);
  }
  return index == 0 ? kd_tap_at(frame, at).cell : -1;
}
