/* pad and pad_grad. */
#include "case/window/border.h"
#include "ref/sum.h"
#include "ref/window/answers.h"

void kd_allow_padded(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_case *call = reference->call;
  const int64_t source = kd_source_of(&call->shape, element);
  const long double value =
      source < 0 ? kd_value(&call->values[KD_VALUE], 0) : kd_value(&call->values[KD_X], source);
  kd_allow(allowed, value);
  if (reference->rules.of[KD_SUBNORMALS] &&
      fabsl(value) < kd_dtypes[call->shape.dtype].least_normal)
    kd_allow(allowed, 0);
}

/* The first place of y from `place` on, along an axis, that copies this cell; or -1. Between the
 * borders only the cell's own place does. */
static int64_t next_copy(const kd_grid *grid, int axis, int64_t cell, int64_t place) {
  const kd_shape *shape = grid->shape;
  const int64_t start = shape->border.before[axis], own = start + cell,
                end = start + shape->size[axis];
  if (shape->border.mode == KD_CONSTANT) return place <= own ? own : -1;
  for (; place < grid->pooled[axis]; place++) {
    if (place >= start && place < end) place = place <= own ? own : end;
    if (place < grid->pooled[axis] && kd_source_along(shape, axis, place) == cell) return place;
  }
  return -1;
}

/* A cell's gradient is the sum of dy over its copies. */
void kd_allow_padding_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_grid *grid = &reference->grid;
  const int axes = grid->shape->padded_axes;
  int64_t cell[KD_AXES], first[KD_AXES] = {0}, at[KD_AXES] = {0};
  kd_unravel(grid->shape->size, element, cell);
  for (int axis = 0; axis < axes; axis++)
    at[axis] = first[axis] = next_copy(grid, axis, cell[axis], 0);
  kd_sum sum = {0};
  for (int axis = 0; axis >= 0;) {
    kd_sum_add(&sum,
               kd_value(&reference->call->values[KD_DY], kd_ravel_axes(axes, grid->pooled, at)), 1);
    for (axis = axes - 1; axis >= 0; axis--) {
      if ((at[axis] = next_copy(grid, axis, cell[axis], at[axis] + 1)) >= 0) break;
      at[axis] = first[axis];
    }
  }
  kd_allow_sum(allowed, &sum, KD_AS_GIVEN, grid->shape->dtype, &reference->rules);
}
