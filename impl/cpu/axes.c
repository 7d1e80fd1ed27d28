/* Checks a call's window, and counts the windows along each axis. */
#include <inttypes.h>
#include <stdio.h>

#include "cpu.h"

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

/* How many of the positions 0, stride, 2 * stride... are at most `last`. */
static int64_t positions_up_to(int64_t last, int64_t stride) {
  return last < 0 ? 0 : last / stride + 1;
}

static void count_windows(cpu_axis *axis, bool ceil_mode) {
  const int64_t span = (axis->kernel - 1) * axis->dilation + 1;
  const int64_t input_end = axis->before + axis->size;
  const int64_t overhang = ceil_mode ? axis->stride - 1 : 0;
  axis->windows = positions_up_to(input_end + axis->after + overhang - span, axis->stride);
  if (ceil_mode && (axis->windows - 1) * axis->stride >= input_end) axis->windows--;
  axis->inner_begin = cpu_min(cpu_divide_up(axis->before, axis->stride), axis->windows);
  axis->inner_end = positions_up_to(input_end - span, axis->stride);
}

kd_status cpu_read_axes(const kd_call *call, cpu_axis axis[AXES]) {
  const kd_window *window = &call->window;
  if (window->rank < 1 || window->rank > AXES) {
    snprintf(call->message, KD_MESSAGE_SIZE, "%d spatial axes: there must be 1 to 3", window->rank);
    return KD_INVALID;
  }
  const kd_tensor *input = call->x.rank ? &call->x : &call->dx;
  for (int a = 0; a < AXES; a++) {
    const int i = a - (AXES - window->rank);
    axis[a] = (cpu_axis){.size = 1, .kernel = 1, .stride = 1, .dilation = 1};
    if (i >= 0)
      axis[a] = (cpu_axis){.size = input->size[2 + i],
                           .kernel = window->kernel[i],
                           .stride = window->stride[i],
                           .dilation = window->dilation[i],
                           .before = window->pad_before[i],
                           .after = window->pad_after[i]};
    if (!is_valid(call, &axis[a])) return KD_INVALID;
    count_windows(&axis[a], window->ceil_mode);
  }
  return KD_OK;
}
