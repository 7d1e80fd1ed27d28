/* Checks a call's window, and counts the windows along each axis. */
#include <inttypes.h>
#include <stdio.h>

#include "../answer.h"
#include "axis.h"

static bool at_least(const kd_call *call, const char *name, int64_t value, int64_t minimum) {
  if (value >= minimum) return true;
  snprintf(call->message, KD_MESSAGE_SIZE, "%s is %" PRId64 ": it must be at least %" PRId64, name,
           value, minimum);
  return false;
}

/* Every position that a window can take must fit in 64 bits. */
static bool fits(const kd_call *call, const cpu_axis *axis) {
  int64_t extent;
  bool overflow = __builtin_mul_overflow(axis->kernel, axis->dilation, &extent);
  const int64_t parts[] = {axis->size, axis->before, axis->after, axis->stride};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    overflow |= __builtin_add_overflow(extent, parts[i], &extent);
  if (overflow) snprintf(call->message, KD_MESSAGE_SIZE, "the window's extent overflows 64 bits");
  return !overflow;
}

static bool is_valid(const kd_call *call, const cpu_axis *axis) {
  return at_least(call, "a kernel", axis->kernel, 1) &&
         at_least(call, "a stride", axis->stride, 1) &&
         at_least(call, "a dilation", axis->dilation, 1) &&
         at_least(call, "a pad", cpu_min(axis->before, axis->after), 0) && fits(call, axis);
}

static void count_windows(cpu_axis *axis, bool ceil_mode) {
  axis->span = (axis->kernel - 1) * axis->dilation + 1;
  const int64_t input_end = axis->before + axis->size;
  const int64_t overhang = ceil_mode ? axis->stride - 1 : 0;
  const int64_t last_start = input_end + axis->after + overhang - axis->span;
  axis->windows = cpu_max(cpu_divide_down(last_start, axis->stride) + 1, 0);
  if (ceil_mode && (axis->windows - 1) * axis->stride >= input_end) axis->windows--;
}

/* Euclid's algorithm, which keeps remainder = factor * stride, modulo the dilation. */
static void find_period(cpu_axis *axis) {
  int64_t remainder = axis->stride, factor = 1, next = axis->dilation, next_factor = 0;
  while (next != 0) {
    const int64_t quotient = remainder / next;
    const int64_t rest = remainder % next, rest_factor = factor - quotient * next_factor;
    remainder = next;
    factor = next_factor;
    next = rest;
    next_factor = rest_factor;
  }
  axis->common = remainder;
  axis->period = axis->dilation / remainder;
  axis->inverse = factor < 0 ? factor + axis->period : factor;
}

static const cpu_axis one_cell = {.size = 1,
                                  .kernel = 1,
                                  .stride = 1,
                                  .dilation = 1,
                                  .span = 1,
                                  .windows = 1,
                                  .common = 1,
                                  .period = 1};

int64_t cpu_scale_down(int64_t value, int64_t above, int64_t below) {
  int64_t product;
  if (!__builtin_mul_overflow(value, above, &product)) return cpu_divide_down(product, below);
  const __int128 wide = (__int128)value * above;
  return (int64_t)(wide / below - (wide % below < 0));
}

/* Windows that divide the axis evenly are ordinary ones. */
static cpu_axis adaptive_axis(int64_t size, int64_t windows) {
  cpu_axis axis = one_cell;
  axis.size = size;
  axis.windows = windows;
  if (windows == 0) return axis;
  axis.adaptive = size % windows != 0;
  axis.stride = cpu_max(size / windows, 1);
  axis.kernel = axis.span = axis.adaptive ? cpu_min(size / windows + 2, size) : axis.stride;
  return axis;
}

kd_status cpu_read_axes(const kd_call *call, cpu_axis axis[AXES]) {
  const kd_window *window = &call->window;
  if (window->rank < 1 || window->rank > AXES) {
    snprintf(call->message, KD_MESSAGE_SIZE, "%d spatial axes: there must be 1 to 3", window->rank);
    return KD_INVALID;
  }
  const kd_tensor *input = cpu_input_of(call);
  for (int a = 0; a < AXES; a++) {
    const int i = a - (AXES - window->rank);
    axis[a] = one_cell;
    if (i < 0) continue;
    if (cpu_is_adaptive(call->op)) {
      axis[a] = adaptive_axis(input->size[2 + i], cpu_result_of(call)->size[2 + i]);
      continue;
    }
    axis[a] = (cpu_axis){.size = input->size[2 + i],
                         .kernel = window->kernel[i],
                         .stride = window->stride[i],
                         .dilation = window->dilation[i],
                         .before = window->pad_before[i],
                         .after = window->pad_after[i]};
    if (!is_valid(call, &axis[a])) return KD_INVALID;
    if (axis[a].kernel == 1) axis[a].dilation = 1;
    count_windows(&axis[a], window->ceil_mode);
    find_period(&axis[a]);
  }
  return KD_OK;
}

kd_status cpu_check_windows(const kd_call *call, const cpu_axis axis[AXES]) {
  const kd_tensor *result = cpu_result_of(call);
  for (int i = 2; i < result->rank; i++) {
    const int64_t windows = axis[AXES - result->rank + i].windows;
    if (result->size[i] != windows)
      return impl_refuse(call, KD_INVALID,
                         "axis %d has %" PRId64 " windows, but y or dy holds %" PRId64, i, windows,
                         result->size[i]);
  }
  return KD_OK;
}

kd_status cpu_count_windows(const kd_call *call, int64_t *size) {
  cpu_axis axis[AXES];
  const kd_status status = cpu_read_axes(call, axis);
  if (status != KD_OK) return status;
  for (int i = 0; i < call->window.rank; i++) size[i] = axis[AXES - call->window.rank + i].windows;
  return KD_OK;
}

bool cpu_join_rows(cpu_axis axis[AXES]) {
  const cpu_axis *width = &axis[WIDTH];
  cpu_axis joined = axis[HEIGHT];
  const int64_t row = width->size;
  const int64_t extent = joined.before + joined.size + joined.after + joined.stride + joined.span;
  if (width->windows != 1 || width->before != 0 || width->kernel != row || width->dilation != 1 ||
      joined.dilation != 1 || joined.adaptive || extent > INT64_MAX / row)
    return false;
  joined.size *= row;
  joined.kernel *= row;
  joined.span *= row;
  joined.stride *= row;
  joined.before *= row;
  joined.after *= row;
  axis[WIDTH] = joined;
  axis[HEIGHT] = axis[DEPTH];
  axis[DEPTH] = one_cell;
  return true;
}
