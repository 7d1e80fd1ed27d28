#include "shrink/window/edit_families.h"

#include "case/window/window.h"

typedef enum { GROUPS, CHANNELS, FILTERS, COUNTS } counted;

/* Takes the first or the last of the groups, or of the channels or the filters in each. */
static bool drop(kd_edit *edit, counted what, int64_t amount, bool first) {
  kd_shape *shape = &edit->shape;
  const kd_grid grid = kd_grid_of(shape);
  if (grid.fan_in == 0) return false;
  int64_t count[COUNTS] = {shape->size[KD_C] / grid.fan_in, grid.fan_in, grid.fan_out};
  const int64_t taken = kd_lower(&count[what], 1, amount), origin = first ? taken : 0;
  kd_crop inputs = {0}, outputs = {0};
  if (what == GROUPS) inputs.origin = origin * grid.fan_in, outputs.origin = origin * grid.fan_out;
  if (what == CHANNELS) inputs = (kd_crop){origin, grid.fan_in, count[CHANNELS]};
  if (what == FILTERS) outputs = (kd_crop){origin, grid.fan_out, count[FILTERS]};

  kd_crop(*crops)[KD_AXES] = edit->cropping.of;
  crops[KD_LIKE_X][KD_C] = inputs;
  crops[KD_LIKE_Y][KD_C] = crops[KD_LIKE_W][0] = crops[KD_PER_FILTER][0] = outputs;
  if (what == CHANNELS) crops[KD_LIKE_W][1] = inputs;
  shape->size[KD_C] = count[GROUPS] * count[CHANNELS];
  if (shape->depth) shape->depth = count[CHANNELS];
  if (shape->groups) shape->groups = count[GROUPS], shape->filters = count[GROUPS] * count[FILTERS];
  return taken;
}

#define DROPPING(name, what, first)                                                                \
  bool name(kd_edit *edit, int place, int64_t amount) {                                            \
    (void)place;                                                                                   \
    return drop(edit, what, amount, first);                                                        \
  }

DROPPING(kd_drop_last_groups, GROUPS, false)
DROPPING(kd_drop_first_groups, GROUPS, true)
DROPPING(kd_drop_last_channels, CHANNELS, false)
DROPPING(kd_drop_first_channels, CHANNELS, true)
DROPPING(kd_drop_last_filters, FILTERS, false)
DROPPING(kd_drop_first_filters, FILTERS, true)

bool kd_drop_padded_axis(kd_edit *edit, int axis, int64_t amount) {
  (void)amount;
  kd_shape *shape = &edit->shape;
  kd_border *border = &shape->border;
  if (edit->cropping.dropped || shape->padded_axes == 1) return false;
  edit->cropping.dropped = axis + 1;
  edit->cropping.of[KD_LIKE_Y][axis].origin = border->before[axis];
  for (shape->padded_axes--; axis <= shape->padded_axes; axis++) {
    const bool gone = axis == shape->padded_axes;
    shape->size[axis] = gone ? 1 : shape->size[axis + 1];
    border->before[axis] = gone ? 0 : border->before[axis + 1];
    border->after[axis] = gone ? 0 : border->after[axis + 1];
  }
  return true;
}

bool kd_use_plainer_mode(kd_edit *edit, int place, int64_t amount) {
  (void)place;
  int64_t mode = edit->shape.border.mode;
  const bool applies = kd_lower(&mode, KD_CONSTANT, amount);
  edit->shape.border.mode = (kd_border_mode)mode;
  return applies;
}

bool kd_narrow_border_before(kd_edit *edit, int axis, int64_t amount) {
  return (edit->cropping.of[KD_LIKE_Y][axis].origin =
              kd_lower(&edit->shape.border.before[axis], 0, amount));
}

bool kd_narrow_border_after(kd_edit *edit, int axis, int64_t amount) {
  return kd_lower(&edit->shape.border.after[axis], 0, amount);
}

bool kd_narrow_borders(kd_edit *edit, int axis, int64_t amount) {
  return kd_narrow_border_before(edit, axis, amount) && kd_narrow_border_after(edit, axis, amount);
}

bool kd_lower_out(kd_edit *edit, int axis, int64_t amount) {
  return kd_lower(&edit->shape.out[axis], 1, amount);
}

static bool drop_shares(kd_edit *edit, int axis, int64_t amount, bool first) {
  int64_t *size = &edit->shape.size[KD_SPATIAL + axis];
  const int64_t out = edit->shape.out[axis], windows = kd_lower(&edit->shape.out[axis], 1, amount);
  const int64_t cells = windows * *size / out;
  *size -= cells;
  edit->cropping.of[KD_LIKE_X][KD_SPATIAL + axis].origin = first ? cells : 0;
  edit->cropping.of[KD_LIKE_Y][KD_SPATIAL + axis].origin = first ? windows : 0;
  return windows;
}

bool kd_drop_last_shares(kd_edit *edit, int axis, int64_t amount) {
  return drop_shares(edit, axis, amount, false);
}

bool kd_drop_first_shares(kd_edit *edit, int axis, int64_t amount) {
  return drop_shares(edit, axis, amount, true);
}
