/* The mean of a window, sliding or adaptive, and its gradient. */
#include <math.h>

#include "ref/sum.h"
#include "ref/window/answers.h"

/* With count_pad, the taps that lie within the padded input; with `whole_kernel`, also those that
 * ceil mode pushes past it. */
static int64_t divisor_of(const kd_frame *frame, bool whole_kernel) {
  const kd_window *window = &frame->shape->window;
  if (!window->count_pad) return frame->cells;
  if (whole_kernel || !window->ceil_mode) return kd_shape_taps(frame->shape);
  int64_t taps = 1;
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t end = frame->shape->size[KD_SPATIAL + axis] + window->pad_after[axis];
    taps *= kd_min(window->kernel[axis],
                   kd_ceil_divide(end - frame->reach[axis].start, window->dilation[axis]));
  }
  return taps;
}

/* Rounds total / divisor. A kernel that multiplies by a reciprocal cannot hit a half exactly,
 * unless that reciprocal is exact. */
static void allow_rounded(kd_allowed *allowed, int64_t total, int64_t divisor, uint32_t rule) {
  const int64_t down = kd_floor_divide(total, divisor), twice_rest = 2 * (total - down * divisor);
  const bool half = twice_rest == divisor, inexact = divisor & (divisor - 1);
  const int64_t toward_zero = total / divisor;
  if (rule & KD_TRUNC) kd_allow(allowed, (long double)toward_zero);
  if (!(rule & ~KD_TRUNC)) return;
  if (!half) kd_allow(allowed, (long double)(down + (twice_rest > divisor)));
  if (half && (inexact || (rule & KD_EVEN && down % 2 == 0) || (rule & KD_AWAY && total < 0)))
    kd_allow(allowed, (long double)down);
  if (half && (inexact || (rule & KD_EVEN && down % 2 != 0) || (rule & KD_AWAY && total > 0) ||
               rule & KD_UP))
    kd_allow(allowed, (long double)(down + 1));
}

/* A running sum, or a difference of prefix sums, has met every value of the plane that feeds it. */
static void add_sliding_error(kd_reference *reference, kd_operand input, int64_t plane,
                              int64_t divisor, kd_sum *sum, kd_allowed *allowed) {
  if (!reference->rules.of[KD_WINDOW_SUM]) return;
  const kd_grid *grid = &reference->grid;
  const kd_shape *shape = grid->shape;
  const kd_magnitudes magnitudes = kd_magnitudes_in(
      reference, input, (kd_planes){plane, 1, 1, input == KD_X ? grid->cells : grid->windows});
  const kd_dtype_info *accumulator = &kd_dtypes[kd_accumulator(shape->dtype, &reference->rules)];
  const int64_t steps = kd_max(grid->cells, grid->windows) << (shape->window.rank + 1);
  const long double relative = kd_growth(ldexp(1, -accumulator->digits), steps);
  const long double taps = (long double)kd_shape_taps(shape);
  sum->slack = fminl(relative, 1) * taps * magnitudes.largest / (long double)divisor;
  reference->unjudged |= relative >= 1;
  if (relative >= 1) kd_allow_range(allowed, -INFINITY, INFINITY);
  if (magnitudes.nonfinite || magnitudes.largest * (long double)steps > accumulator->highest)
    kd_allow_nonfinite(allowed);
}

/* From 2^21 on, a sum of integers in f32 can cross a half. It is held to that type's bound. */
static void allow_nearly_rounded(kd_allowed *allowed, kd_dtype dtype, const kd_sum *sum) {
  const long double error = kd_growth(0x1p-24, sum->terms + KD_DIVIDED) * sum->magnitude;
  kd_allow_range(allowed, fmaxl(floorl(sum->low - error), kd_dtypes[dtype].lowest),
                 fminl(ceill(sum->high + error), kd_dtypes[dtype].highest));
}

static void allow_mean(kd_reference *reference, const kd_frame *frame, int64_t divisor,
                       kd_allowed *allowed) {
  const kd_dtype dtype = frame->shape->dtype;
  kd_sum sum = {0};
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap))
    kd_sum_add(&sum, kd_value(&reference->call->values[KD_X], frame->base + tap.cell), divisor);

  if (kd_is_float(dtype)) {
    add_sliding_error(reference, KD_X, frame->element / reference->grid.windows, divisor, &sum,
                      allowed);
    kd_allow_sum(allowed, &sum, KD_DIVIDED, dtype, &reference->rules);
  } else if (sum.rising + sum.falling < 0x1p21L) {
    allow_rounded(allowed, (int64_t)(sum.rising - sum.falling), divisor,
                  reference->rules.of[KD_ROUND]);
  } else {
    allow_nearly_rounded(allowed, dtype, &sum);
  }
}

/* 2 where divisor=kernel gives a second divisor to choose from, and otherwise 1. */
static int divisor_choices(const kd_reference *reference) {
  const kd_window *window = &reference->call->shape.window;
  return 1 + (reference->rules.of[KD_DIVISOR] && window->count_pad && window->ceil_mode);
}

void kd_allow_average(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_frame frame = kd_frame_of(&reference->grid, element);
  if (frame.cells == 0) {
    kd_allow(allowed, 0);
    allowed->nan = kd_is_float(frame.shape->dtype);
    return;
  }
  for (int choice = 0; choice < divisor_choices(reference); choice++)
    allow_mean(reference, &frame, divisor_of(&frame, choice), allowed);
}

void kd_allow_average_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_grid *grid = &reference->grid;
  for (int choice = 0; choice < divisor_choices(reference); choice++) {
    kd_sum sum = {0};
    for (kd_cover cover = kd_first_cover(grid, element); cover.valid; kd_next_cover(&cover)) {
      const kd_frame frame = kd_frame_of_cover(&cover);
      kd_sum_add(&sum, kd_value(&reference->call->values[KD_DY], cover.element),
                 divisor_of(&frame, choice));
    }
    add_sliding_error(reference, KD_DY, element / grid->cells, 1, &sum, allowed);
    kd_allow_sum(allowed, &sum, KD_DIVIDED, grid->shape->dtype, &reference->rules);
  }
}
