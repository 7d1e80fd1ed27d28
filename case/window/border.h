/* Where the elements of a padded tensor come from. */
#ifndef KD_CASE_WINDOW_BORDER_H
#define KD_CASE_WINDOW_BORDER_H

#include "case/shape.h"

/* The widest border that copies no cell of an axis twice, or that need not. */
static inline int64_t kd_one_lap(kd_border_mode mode, int64_t size) {
  if (mode == KD_CONSTANT || mode == KD_EDGE) return INT64_MAX;
  return kd_max(0, size - (mode == KD_REFLECT));
}

/* The place along an axis of x that this place of y copies, or -1 for the constant. */
int64_t kd_source_along(const kd_shape *shape, int axis, int64_t place);
/* The same for an element of y. */
int64_t kd_source_of(const kd_shape *shape, int64_t element);
/* The element of y, inside the borders, that copies an element of x. */
int64_t kd_image_of(const kd_shape *shape, int64_t element);

#endif
