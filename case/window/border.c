#include "case/window/border.h"

static int64_t modulo(int64_t a, int64_t b) { return a - kd_floor_divide(a, b) * b; }

int64_t kd_source_along(const kd_shape *shape, int axis, int64_t place) {
  const int64_t size = shape->size[axis], at = place - shape->border.before[axis];
  if (at >= 0 && at < size) return at;
  switch (shape->border.mode) {
  case KD_EDGE: return at < 0 ? 0 : size - 1;
  case KD_WRAP: return modulo(at, size);
  case KD_REFLECT:
    return size == 1 ? 0 : kd_min(modulo(at, 2 * size - 2), modulo(-at, 2 * size - 2));
  case KD_SYMMETRIC: return kd_min(modulo(at, 2 * size), modulo(-at - 1, 2 * size));
  default: return -1;
  }
}

int64_t kd_source_of(const kd_shape *shape, int64_t element) {
  int64_t size[KD_AXES], at[KD_AXES];
  kd_operand_sizes(shape, KD_Y, size);
  kd_unravel(size, element, at);
  for (int axis = 0; axis < shape->padded_axes; axis++)
    if ((at[axis] = kd_source_along(shape, axis, at[axis])) < 0) return -1;
  return kd_ravel(shape->size, at);
}

int64_t kd_image_of(const kd_shape *shape, int64_t element) {
  int64_t size[KD_AXES], at[KD_AXES];
  kd_operand_sizes(shape, KD_Y, size);
  kd_unravel(shape->size, element, at);
  for (int axis = 0; axis < shape->padded_axes; axis++) at[axis] += shape->border.before[axis];
  return kd_ravel(size, at);
}
