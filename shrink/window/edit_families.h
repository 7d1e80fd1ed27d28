/* The steps for attributes that pooling does not have. Private to edit.c, whose table lists them.
 */
#ifndef KD_SHRINK_WINDOW_EDIT_FAMILIES_H
#define KD_SHRINK_WINDOW_EDIT_FAMILIES_H

#include "shrink/edit.h"

/* Lowers a value, and returns by how much: 0 if that would pass the minimum. */
static inline int64_t kd_lower(int64_t *value, int64_t minimum, int64_t amount) {
  if (amount == KD_ALL_THE_WAY) amount = *value - minimum;
  if (amount <= 0 || amount > *value - minimum) return 0;
  *value -= amount;
  return amount;
}

typedef bool kd_stepper(kd_edit *edit, int place, int64_t amount);

/* Of convolution, and of the max across depth, whose windows are its groups. Channels and filters
 * go from every group. */
kd_stepper kd_drop_last_groups, kd_drop_first_groups, kd_drop_last_channels, kd_drop_first_channels,
    kd_drop_last_filters, kd_drop_first_filters;
/* Of padding. */
kd_stepper kd_drop_padded_axis, kd_use_plainer_mode, kd_narrow_borders, kd_narrow_border_before,
    kd_narrow_border_after;
/* Of adaptive pooling. A share is a window with its part of the cells. */
kd_stepper kd_drop_last_shares, kd_drop_first_shares, kd_lower_out;

#endif
