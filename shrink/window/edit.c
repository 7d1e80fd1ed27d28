#include "shrink/window/edit_families.h"

static int64_t *size_of(kd_edit *edit, int axis) {
  return &edit->shape.size[kd_first_sized_axis(&edit->shape) + axis];
}
static kd_crop *crop_of(kd_edit *edit, kd_sizing sizing, int axis) {
  return &edit->cropping.of[sizing][kd_first_sized_axis(&edit->shape) + axis];
}
static kd_crop *cells_of(kd_edit *edit, int axis) { return crop_of(edit, KD_LIKE_X, axis); }

/* Channels that go in groups have steps of their own. */
static int64_t lower_planes(kd_edit *edit, int axis, int64_t amount) {
  const bool grouped = axis == KD_C && (edit->shape.groups || edit->shape.depth);
  return grouped ? 0 : kd_lower(&edit->shape.size[axis], 1, amount);
}

static bool drop_last_planes(kd_edit *edit, int axis, int64_t amount) {
  return lower_planes(edit, axis, amount);
}

static bool drop_first_planes(kd_edit *edit, int axis, int64_t amount) {
  edit->cropping.of[KD_LIKE_X][axis].origin = lower_planes(edit, axis, amount);
  return (edit->cropping.of[KD_LIKE_Y][axis].origin = edit->cropping.of[KD_LIKE_X][axis].origin);
}

/* An empty tensor is no simpler than one with a single plane. */
static bool add_plane(kd_edit *edit, int axis, int64_t amount) {
  (void)amount;
  return edit->shape.size[axis] == 0 &&
         (edit->shape.size[axis] =
              axis == KD_C ? kd_max(1, edit->shape.groups + edit->shape.depth) : 1);
}

static bool drop_last_cells(kd_edit *edit, int axis, int64_t amount) {
  return kd_lower(size_of(edit, axis), 1, amount);
}

static bool drop_first_cells(kd_edit *edit, int axis, int64_t amount) {
  cells_of(edit, axis)->origin = kd_lower(size_of(edit, axis), 1, amount);
  if (edit->shape.padded_axes) *crop_of(edit, KD_LIKE_Y, axis) = *cells_of(edit, axis);
  return cells_of(edit, axis)->origin;
}

static bool drop_first_windows(kd_edit *edit, int axis, int64_t amount) {
  if (amount == KD_ALL_THE_WAY) amount = kd_max(0, kd_pooled_size(&edit->shape, axis) - 1);
  const int64_t cells = kd_times(amount, edit->shape.window.stride[axis]);
  crop_of(edit, KD_LIKE_Y, axis)->origin = amount;
  return cells != KD_ALL_THE_WAY && drop_first_cells(edit, axis, cells);
}

static bool drop_last_windows(kd_edit *edit, int axis, int64_t amount) {
  if (amount == KD_ALL_THE_WAY) amount = kd_max(0, kd_pooled_size(&edit->shape, axis) - 1);
  const int64_t cells = kd_times(amount, edit->shape.window.stride[axis]);
  return cells != KD_ALL_THE_WAY && drop_last_cells(edit, axis, cells);
}

static bool has_own_pads(const kd_edit *edit) {
  return edit->shape.window.padding == KD_PAD_EXPLICIT;
}

/* Removes the padding, and the windows that start in it, so that the others keep their cells. */
static bool unpad(kd_edit *edit, int axis, int64_t amount) {
  (void)amount;
  kd_window *window = &edit->shape.window;
  const int64_t windows = kd_ceil_divide(window->pad_before[axis], window->stride[axis]);
  const int64_t cells = windows * window->stride[axis] - window->pad_before[axis];
  const bool padded = window->pad_before[axis] || window->pad_after[axis];
  window->pad_before[axis] = window->pad_after[axis] = 0;
  crop_of(edit, KD_LIKE_Y, axis)->origin = windows;
  return has_own_pads(edit) && padded && (!cells || drop_first_cells(edit, axis, cells));
}

static bool lower_pad_before(kd_edit *edit, int axis, int64_t amount) {
  return has_own_pads(edit) && kd_lower(&edit->shape.window.pad_before[axis], 0, amount);
}

static bool lower_pad_after(kd_edit *edit, int axis, int64_t amount) {
  return has_own_pads(edit) && kd_lower(&edit->shape.window.pad_after[axis], 0, amount);
}

static bool lower_pads(kd_edit *edit, int axis, int64_t amount) {
  return lower_pad_before(edit, axis, amount) && lower_pad_after(edit, axis, amount);
}

/* After the span has shrunk, keeps pads that were at most half of it that way. */
static bool refit_pads(kd_edit *edit, int axis, int64_t old_span) {
  kd_window *window = &edit->shape.window;
  const int64_t half = kd_span(window, axis) / 2;
  if (kd_max(window->pad_before[axis], window->pad_after[axis]) > old_span / 2) return true;
  window->pad_before[axis] = kd_min(window->pad_before[axis], half);
  window->pad_after[axis] = kd_min(window->pad_after[axis], half);
  return true;
}

static bool lower_kernel(kd_edit *edit, int axis, int64_t amount) {
  const int64_t span = kd_span(&edit->shape.window, axis);
  return kd_lower(&edit->shape.window.kernel[axis], 1, amount) && refit_pads(edit, axis, span);
}

static bool drop_taps(kd_edit *edit, int axis, int64_t amount, bool first) {
  const int64_t span = kd_span(&edit->shape.window, axis);
  if (!lower_kernel(edit, axis, amount)) return false;
  const int64_t cells = span - kd_span(&edit->shape.window, axis);
  if (first) crop_of(edit, KD_LIKE_W, axis)->origin = cells / edit->shape.window.dilation[axis];
  return first ? drop_first_cells(edit, axis, cells) : drop_last_cells(edit, axis, cells);
}

static bool drop_last_taps(kd_edit *edit, int axis, int64_t amount) {
  return drop_taps(edit, axis, amount, false);
}

static bool drop_first_taps(kd_edit *edit, int axis, int64_t amount) {
  return drop_taps(edit, axis, amount, true);
}

static bool lower_stride(kd_edit *edit, int axis, int64_t amount) {
  return kd_lower(&edit->shape.window.stride[axis], 1, amount);
}

static bool lower_dilation(kd_edit *edit, int axis, int64_t amount) {
  const int64_t span = kd_span(&edit->shape.window, axis);
  return kd_lower(&edit->shape.window.dilation[axis], 1, amount) && refit_pads(edit, axis, span);
}

/* Keeps the first `kept` of every `period` cells. */
static bool thin_cells(kd_edit *edit, int axis, int64_t period, int64_t kept) {
  int64_t *size = size_of(edit, axis);
  *cells_of(edit, axis) = (kd_crop){0, period, kept};
  *size = *size / period * kept + kd_min(*size % period, kept);
  return true;
}

static bool close_up_windows(kd_edit *edit, int axis, int64_t amount) {
  const int64_t *stride = &edit->shape.window.stride[axis], old = *stride;
  return lower_stride(edit, axis, amount) && thin_cells(edit, axis, old, *stride);
}

/* For windows that tile the input, and must go on doing so. */
static bool narrow_tiles(kd_edit *edit, int axis, int64_t amount) {
  return lower_kernel(edit, axis, amount) && close_up_windows(edit, axis, amount);
}

static bool close_up_taps(kd_edit *edit, int axis, int64_t amount) {
  const int64_t *dilation = &edit->shape.window.dilation[axis], old = *dilation;
  return lower_dilation(edit, axis, amount) && thin_cells(edit, axis, old, *dilation);
}

static bool drop_axis(kd_edit *edit, int axis, int64_t amount) {
  (void)amount;
  kd_window *window = &edit->shape.window;
  if (edit->cropping.dropped || window->rank == 1) return false;
  edit->cropping.dropped = KD_SPATIAL + axis + 1;
  edit->shape.invalid.axis -= edit->shape.invalid.axis >= axis && edit->shape.invalid.axis > 0;
  for (window->rank--; axis <= window->rank; axis++) {
    const bool gone = axis == window->rank;
    *size_of(edit, axis) = gone ? 1 : *size_of(edit, axis + 1);
    edit->shape.out[axis] = gone ? 0 : edit->shape.out[axis + 1];
    for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++) {
      int64_t *values = kd_attribute_of(window, attribute);
      values[axis] = gone ? kd_attributes[attribute].minimum : values[axis + 1];
    }
  }
  return true;
}

/* Defines a step that gives one member of the shape its plain value. */
#define SETTING(name, member, value, condition)                                                    \
  static bool name(kd_edit *edit, int place, int64_t amount) {                                     \
    (void)place, (void)amount;                                                                     \
    const kd_shape old = edit->shape;                                                              \
    edit->shape.member = (value);                                                                  \
    return old.member != edit->shape.member && (condition);                                        \
  }

SETTING(use_f32, dtype, KD_F32, true)
SETTING(use_channels_first, layout, KD_CHANNELS_FIRST, true)
SETTING(use_channels_last, layout, KD_CHANNELS_LAST, old.layout == KD_STRIDED)
SETTING(use_floor, window.ceil_mode, 0, true)
SETTING(exclude_pad, window.count_pad, 0, true)
SETTING(spell_out_pads, window.padding, KD_PAD_EXPLICIT, kd_pads_same(&old.window))
SETTING(drop_bias, has_bias, false, true)
SETTING(use_usual_junk, junk, KD_DEFAULT_JUNK, true)
SETTING(place_at_start, storage[place].place, KD_AT_START, true)

static bool use_valid(kd_edit *edit, int place, int64_t amount) {
  (void)place, (void)amount;
  kd_window *window = &edit->shape.window;
  bool applies = has_own_pads(edit);
  for (int axis = 0; axis < window->rank; axis++)
    applies &= !window->pad_before[axis] && !window->pad_after[axis];
  window->padding = KD_PAD_VALID;
  return applies;
}

static bool pack_densely(kd_edit *edit, int operand, int64_t amount) {
  (void)amount;
  kd_shape dense = edit->shape;
  dense.layout = KD_CHANNELS_FIRST;
  int64_t size[KD_AXES], old[KD_AXES];
  kd_storage *storage = &edit->shape.storage[operand];
  kd_sizes_and_strides(&edit->shape, operand, size, old);
  kd_sizes_and_strides(&dense, operand, size, storage->stride);
  bool differs = false;
  for (int axis = 0; axis < KD_AXES; axis++) differs |= old[axis] != storage->stride[axis];
  storage->has_strides = true;
  return differs && edit->shape.layout == KD_STRIDED && kd_carries(&dense, operand);
}

static bool repeat_less(kd_edit *edit, int place, int64_t amount) {
  (void)place;
  int64_t repeat = edit->shape.repeat;
  const bool applies = kd_lower(&repeat, 1, amount);
  edit->shape.repeat = (int32_t)repeat;
  return applies;
}

enum {
  POOLING = 1 << KD_POOLING,
  CONV = 1 << KD_CONVOLUTION,
  PAD = 1 << KD_BORDERING,
  ADAPTIVE = 1 << KD_ADAPTIVE,
  DEPTH = 1 << KD_ACROSS_DEPTH,
  SLIDING = POOLING | CONV,
  ALL = (1 << KD_FAMILIES) - 1,
  WINDOWED = ALL & ~(1 << KD_FORMULAS),
  PLANAR = WINDOWED & ~PAD
};

/* Those that remove most come first. */
const kd_step kd_window_steps[] = {
    {drop_last_planes, KD_PER_PLANE_AXIS, true, true, PLANAR},
    {drop_first_planes, KD_PER_PLANE_AXIS, true, false, PLANAR},
    {kd_drop_last_groups, KD_ONCE, true, true, CONV | DEPTH},
    {kd_drop_first_groups, KD_ONCE, true, false, CONV | DEPTH},
    {kd_drop_last_filters, KD_ONCE, true, true, CONV},
    {kd_drop_first_filters, KD_ONCE, true, false, CONV},
    {kd_drop_last_channels, KD_ONCE, true, true, CONV | DEPTH},
    {kd_drop_first_channels, KD_ONCE, true, false, CONV | DEPTH},
    {drop_bias, KD_ONCE, false, true, CONV},
    {repeat_less, KD_ONCE, true, false, ALL},
    {use_channels_first, KD_ONCE, false, true, ALL},
    {use_channels_last, KD_ONCE, false, true, WINDOWED},
    {use_f32, KD_ONCE, false, true, ALL},
    {spell_out_pads, KD_ONCE, false, true, SLIDING},
    {use_floor, KD_ONCE, false, true, POOLING},
    {drop_axis, KD_PER_SPATIAL_AXIS, false, false, PLANAR},
    {kd_drop_padded_axis, KD_PER_SPATIAL_AXIS, false, false, PAD},
    {kd_use_plainer_mode, KD_ONCE, true, true, PAD},
    {kd_narrow_borders, KD_PER_SPATIAL_AXIS, true, false, PAD},
    {kd_narrow_border_before, KD_PER_SPATIAL_AXIS, true, true, PAD},
    {kd_narrow_border_after, KD_PER_SPATIAL_AXIS, true, true, PAD},
    {kd_drop_last_shares, KD_PER_SPATIAL_AXIS, true, false, ADAPTIVE},
    {kd_drop_first_shares, KD_PER_SPATIAL_AXIS, true, false, ADAPTIVE},
    {kd_lower_out, KD_PER_SPATIAL_AXIS, true, true, ADAPTIVE},
    {drop_last_windows, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {drop_first_windows, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {unpad, KD_PER_SPATIAL_AXIS, false, false, SLIDING},
    {close_up_taps, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {lower_dilation, KD_PER_SPATIAL_AXIS, true, true, SLIDING},
    {drop_last_taps, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {drop_first_taps, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {narrow_tiles, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {close_up_windows, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {lower_pads, KD_PER_SPATIAL_AXIS, true, true, SLIDING},
    {lower_pad_before, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {lower_pad_after, KD_PER_SPATIAL_AXIS, true, false, SLIDING},
    {lower_stride, KD_PER_SPATIAL_AXIS, true, true, SLIDING},
    {drop_last_cells, KD_PER_SPATIAL_AXIS, true, true, WINDOWED},
    {drop_first_cells, KD_PER_SPATIAL_AXIS, true, false, WINDOWED},
    {lower_kernel, KD_PER_SPATIAL_AXIS, true, true, SLIDING},
    {add_plane, KD_PER_PLANE_AXIS, false, true, PLANAR},
    {exclude_pad, KD_ONCE, false, true, POOLING},
    {use_valid, KD_ONCE, false, false, SLIDING},
    {pack_densely, KD_PER_OPERAND, false, true, ALL},
    {place_at_start, KD_PER_OPERAND, false, false, ALL},
    {use_usual_junk, KD_ONCE, false, false, ALL},
    {NULL, KD_ONCE, false, false, 0},
};
