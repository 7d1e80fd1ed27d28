#include "case/shape.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "case/family.h"

kd_shape kd_shape_default(kd_op op, int rank) {
  kd_shape shape = {.op = op,
                    .dtype = KD_F32,
                    .layout = KD_CHANNELS_FIRST,
                    .junk = KD_DEFAULT_JUNK,
                    .repeat = 1,
                    .window = {.rank = rank, .padding = KD_PAD_VALID}};
  for (int axis = 0; axis < KD_AXES; axis++) shape.size[axis] = 1;
  for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++)
    for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
      kd_attribute_of(&shape.window, attribute)[axis] = kd_attributes[attribute].minimum;
  return shape;
}

void kd_shape_resolve(kd_shape *shape) {
  kd_window *window = &shape->window;
  if (window->padding == KD_PAD_EXPLICIT) return;
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t size = shape->size[KD_SPATIAL + axis], stride = window->stride[axis];
    const int64_t reached = (kd_ceil_divide(size, stride) - 1) * stride + kd_span(window, axis);
    const int64_t total = kd_pads_same(window) ? kd_max(0, reached - size) : 0;
    window->pad_before[axis] = (total + (window->padding == KD_PAD_SAME_LOWER)) / 2;
    window->pad_after[axis] = total - window->pad_before[axis];
  }
}

int64_t kd_pooled_size(const kd_shape *shape, int axis) {
  if (shape->out[axis]) return shape->out[axis];
  const kd_window *window = &shape->window;
  const int64_t input_end = window->pad_before[axis] + shape->size[KD_SPATIAL + axis];
  const int64_t room = input_end + window->pad_after[axis] - kd_span(window, axis);
  const int64_t stride = window->stride[axis];
  if (!window->ceil_mode)
    return room < 0 ? 0 : (stride <= 2 ? room >> (stride - 1) : room / stride) + 1;
  const int64_t count = kd_max(0, kd_ceil_divide(room, stride) + 1);
  return count - (!shape->keep_last && count > 0 && (count - 1) * stride >= input_end);
}

static const int64_t ones[KD_AXES] = {1, 1, 1, 1, 1, 1, 1, 1};

static void declared_sizes(const kd_shape *shape, kd_operand operand, int64_t size[KD_AXES]) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  const kd_operand_declaration *own = &formula->operands[operand];
  memcpy(size, ones, sizeof ones);
  for (int axis = 0; axis < own->rank; axis++)
    size[axis] = kd_length_of(formula, own->shape[axis], shape->variable);
  if (!kd_carries(shape, operand)) size[0] = 0;
}

void kd_operand_sizes(const kd_shape *shape, kd_operand operand, int64_t size[KD_AXES]) {
  if (kd_is_formula(shape->op)) {
    declared_sizes(shape, operand, size);
    return;
  }
  const kd_sizing sizing = kd_window_operands[operand].sizing;
  memcpy(size, sizing <= KD_LIKE_Y ? shape->size : ones, sizeof ones);
  if (sizing == KD_LIKE_Y) {
    for (int axis = 0; axis < shape->window.rank; axis++)
      size[KD_SPATIAL + axis] = kd_pooled_size(shape, axis);
    if (kd_family_of(shape)->size_output) kd_family_of(shape)->size_output(shape, size);
  } else if (sizing == KD_LIKE_W) {
    size[0] = shape->filters;
    size[1] = shape->size[KD_C] / kd_max(1, shape->groups);
    memcpy(size + KD_SPATIAL, shape->window.kernel, sizeof shape->window.kernel);
  } else if (sizing != KD_LIKE_X) {
    size[0] = !kd_carries(shape, operand) ? 0 : sizing == KD_SINGLE ? 1 : shape->filters;
  }
}

int64_t kd_operand_count(const kd_shape *shape, kd_operand operand) {
  int64_t size[KD_AXES], count = 1;
  kd_operand_sizes(shape, operand, size);
  for (int axis = (int)kd_max(0, kd_operand_axes(shape, operand) - 1); axis >= 0; axis--)
    count = kd_times(count, size[axis]);
  return count;
}

int64_t kd_shape_elements(const kd_shape *shape) {
  int64_t most = 0;
  KD_EACH_OPERAND(operand, kd_is_formula(shape->op) ? kd_ops[shape->op].inputs : 1U << KD_X)
  most = kd_max(most, kd_operand_count(shape, operand));
  return most;
}

void kd_sizes_and_strides(const kd_shape *shape, kd_operand operand, int64_t size[KD_AXES],
                          int64_t stride[KD_AXES]) {
  kd_operand_sizes(shape, operand, size);
  const kd_storage *storage = &shape->storage[operand];
  const int last = kd_operand_axes(shape, operand) - 1;
  for (int axis = 0; axis < KD_AXES; axis++)
    stride[axis] = axis <= last ? storage->stride[axis] : 1;
  if (shape->layout == KD_STRIDED && storage->has_strides) return;

  int64_t step = 1;
  const bool channels_last = shape->layout == KD_CHANNELS_LAST && last >= KD_SPATIAL;
  for (int turn = 0; turn <= last; turn++) {
    const int moved = turn == 0 ? KD_C : turn == last ? KD_N : last + 1 - turn;
    const int axis = channels_last ? moved : last - turn;
    stride[axis] = step;
    step = kd_times(step, kd_max(1, size[axis]) + (shape->layout == KD_STRIDED && turn == 0));
  }
}

int64_t kd_operand_extent(const kd_shape *shape, kd_operand operand) {
  int64_t size[KD_AXES], stride[KD_AXES], extent = 1;
  kd_sizes_and_strides(shape, operand, size, stride);
  for (int axis = 0; axis < KD_AXES; axis++) {
    if (size[axis] == 0) return 0;
    extent += kd_min(kd_times(size[axis] - 1, stride[axis]), INT64_MAX / (KD_AXES + 1));
  }
  return extent;
}

void kd_order_axes(const int64_t stride[KD_AXES], int order[KD_AXES]) {
  for (int placed = 0; placed < KD_AXES; placed++) {
    const int axis = KD_AXES - 1 - placed;
    int at = placed;
    for (; at > 0 && stride[order[at - 1]] > stride[axis]; at--) order[at] = order[at - 1];
    order[at] = axis;
  }
}

int64_t kd_shape_taps(const kd_shape *shape) {
  int64_t taps = kd_max(1, shape->depth);
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const int64_t size = shape->size[KD_SPATIAL + axis], out = shape->out[axis];
    taps = kd_times(taps, out ? kd_ceil_divide(size, out) + (size % out > 1)
                              : shape->window.kernel[axis]);
  }
  return taps;
}

int64_t kd_shape_terms(const kd_shape *shape) {
  if (kd_is_formula(shape->op))
    return (int64_t)fmin(kd_cost_of(kd_ops[shape->op].formula, shape->variable), 0x1p61);
  const int64_t channels = shape->groups ? shape->size[KD_C] / shape->groups : 1;
  return kd_times(kd_operand_count(shape, KD_Y), kd_times(kd_shape_taps(shape), channels));
}

int64_t kd_shape_work(const kd_shape *shape) {
  if (kd_is_formula(shape->op)) return kd_shape_terms(shape);
  return kd_min(kd_shape_terms(shape), INT64_MAX / 2) +
         kd_min(kd_operand_count(shape, KD_X), INT64_MAX / 2);
}

int64_t kd_shape_footprint(const kd_shape *shape) {
  const kd_window *window = &shape->window;
  int64_t padded = kd_times(shape->size[KD_N], shape->size[KD_C]);
  for (int axis = 0; axis < window->rank; axis++)
    padded = kd_times(padded, shape->size[KD_SPATIAL + axis] + window->pad_before[axis] +
                                  window->pad_after[axis]);
  return kd_max(padded, kd_shape_work(shape));
}

bool kd_has_real_window(const kd_shape *shape) {
  if (kd_is_formula(shape->op)) return true;
  const int64_t outputs = kd_operand_count(shape, KD_Y), inputs = kd_operand_count(shape, KD_X);
  if (outputs == 0 || inputs == 0 || shape->invalid.present) return false;
  if (shape->padded_axes) return outputs > inputs;
  /* A convolution of one tap still multiplies by its weights. */
  if (shape->groups || shape->depth > 1) return true;
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const kd_reach middle = kd_reach_of(shape, axis, kd_pooled_size(shape, axis) / 2);
    if (middle.end - middle.first > 1) return true;
  }
  return false;
}

/* A window that starts in the input holds a cell, so only the last one and those that start in the
 * padding before it can be empty. The latter repeat once their phase does. */
static bool axis_has_empty_window(const kd_shape *shape, int axis) {
  const int64_t count = kd_pooled_size(shape, axis);
  if (kd_reach_of(shape, axis, count - 1).end == 0) return true;
  for (int64_t window = 0; window < kd_min(count, shape->window.dilation[axis]); window++) {
    const kd_reach reach = kd_reach_of(shape, axis, window);
    if (reach.first == reach.end) return true;
    if (reach.start >= 0 || shape->window.dilation[axis] <= shape->size[KD_SPATIAL + axis]) break;
  }
  return false;
}

bool kd_has_empty_window(const kd_shape *shape) {
  bool padded = shape->window.ceil_mode;
  for (int axis = 0; axis < shape->window.rank; axis++)
    padded |= shape->window.pad_before[axis] || shape->window.pad_after[axis];
  if (!padded || kd_operand_count(shape, KD_Y) == 0) return false;
  for (int axis = 0; axis < shape->window.rank; axis++)
    if (axis_has_empty_window(shape, axis)) return true;
  return false;
}

bool kd_check_range(const char *name, int64_t value, int64_t minimum, kd_error *error) {
  if (value < minimum)
    return kd_fail(error, "%s is %" PRId64 ", and must be at least %" PRId64, name, value, minimum);
  return value <= KD_MAX_ELEMENTS || kd_fail(error, "%s is past the limit of 2^34", name);
}

static bool check_window(const kd_shape *shape, kd_error *error) {
  const kd_window *window = &shape->window;
  for (int axis = 0; axis < window->rank; axis++) {
    if (!kd_check_range("size", shape->size[KD_SPATIAL + axis], 1, error)) return false;
    for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++) {
      const kd_attribute_info *info = &kd_attributes[attribute];
      if (!kd_check_range(info->name, kd_attribute_of(window, attribute)[axis], info->minimum,
                          error))
        return false;
    }
    const int64_t span = kd_times(window->kernel[axis] - 1, window->dilation[axis]);
    if (!kd_check_range("the kernel's span", span, 0, error)) return false;
  }
  if (window->ceil_mode && kd_pads_same(window))
    return kd_fail(error, "ceil=1 does not go with SAME padding");
  return true;
}

static bool check_invalid(const kd_shape *shape, kd_error *error) {
  const kd_invalid_attribute *invalid = &shape->invalid;
  if (!invalid->present) return true;
  if (!kd_family_of(shape)->is_invalid || !kd_family_of(shape)->is_invalid(shape))
    return kd_fail(error, "invalid=%s:%" PRId64 " does not make this %s call invalid",
                   kd_attributes[invalid->attribute].name, invalid->value, kd_ops[shape->op].name);
  return invalid->axis < (invalid->attribute < KD_ATTRIBUTES ? shape->window.rank : 1) ||
         kd_fail(error, "invalid= names an axis that the call does not have");
}

static bool check_storage(const kd_shape *shape, kd_operand operand, kd_error *error) {
  const char *name = kd_operand_name(shape->op, operand);
  int64_t size[KD_AXES], stride[KD_AXES], reached = 1, room = 1;
  kd_operand_sizes(shape, operand, size);
  for (int axis = 0; axis < KD_AXES; axis++) room = kd_times(room, kd_max(1, size[axis]));
  const bool strided = shape->layout == KD_STRIDED;
  if (room > KD_MAX_ELEMENTS || (strided && kd_operand_extent(shape, operand) > KD_MAX_ELEMENTS))
    return kd_fail(error, "%s is past the limit of 2^34 elements", name);
  if (!strided) return true;

  int order[KD_AXES];
  kd_sizes_and_strides(shape, operand, size, stride);
  kd_order_axes(stride, order);
  const bool may_share = kd_reads_numbers(shape->op, operand) && room <= KD_DENSE_ELEMENTS;
  for (int turn = 0; turn < KD_AXES; turn++) {
    const int axis = order[turn];
    if (!kd_check_range("a tensor's stride", stride[axis], 0, error)) return false;
    if (size[axis] <= 1 || (stride[axis] == 0 && may_share)) continue;
    if (stride[axis] < reached) return kd_fail(error, "%s.strides make elements overlap", name);
    reached += kd_min(kd_times(size[axis] - 1, stride[axis]), KD_MAX_ELEMENTS);
  }
  return true;
}

bool kd_shape_check(kd_shape *shape, kd_error *error) {
  if (!kd_takes_dtype(shape->op, shape->dtype))
    return kd_fail(error, "%s does not take %s", kd_ops[shape->op].name,
                   kd_dtypes[shape->dtype].name);
  const kd_family_info *family = kd_family_of(shape);
  if ((!shape->padded_axes &&
       !(kd_check_range("n", shape->size[KD_N], 0, error) &&
         kd_check_range("c", shape->size[KD_C], 0, error) && check_window(shape, error))) ||
      (family->check && !family->check(shape, error)) || !check_invalid(shape, error))
    return false;
  kd_shape_resolve(shape);
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    if (!check_storage(shape, operand, error)) return false;
  }
  return kd_shape_work(shape) <= (int64_t)1 << family->most_work ||
         kd_fail(error,
                 kd_is_formula(shape->op)
                     ? "the call takes more than the limit of 2^%d steps"
                     : "the windows have more than the limit of 2^%d taps in all",
                 family->most_work);
}
