#include "pickle.h"

/* Opcodes of protocol 2, as Python's pickletools documents them. */
enum { MARK = '(', TUPLE = 't', EMPTY_TUPLE = ')', BYTE = 'K', INT32 = 'J', STOP = '.' };
enum { LONG = 0x8a };

/* Each of these returns the end of what it wrote. */

static char *number(char *out, int64_t value) {
  const int bytes = value == (uint8_t)value ? 1 : value == (int32_t)value ? 4 : 8;
  *out++ = (char)(bytes == 1 ? BYTE : bytes == 4 ? INT32 : LONG);
  if (bytes == 8) *out++ = 8;
  for (int byte = 0; byte < bytes; byte++) *out++ = (char)((uint64_t)value >> 8 * byte);
  return out;
}

static char *axes(char *out, const int64_t *values, int count, int64_t factor) {
  *out++ = count ? MARK : EMPTY_TUPLE;
  for (int axis = 0; axis < count; axis++) out = number(out, values[axis] * factor);
  if (count) *out++ = TUPLE;
  return out;
}

static char *arguments(char *out, const kd_call *call, const kd_copies *copies) {
  const kd_window *window = &call->window;
  const int64_t *const attributes[] = {window->kernel, window->stride, window->dilation,
                                       window->pad_before, window->pad_after};
  const int64_t numbers[] = {call->op,           call->dtype,       call->layout,
                             window->padding,    window->ceil_mode, window->count_pad,
                             call->groups,       call->bias.rank,   call->depth,
                             call->depth_stride, call->border.mode};
  const int bordered = call->border.mode ? copies->shapes[KD_LIKE_X]->rank : 0;
  *out++ = MARK;
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) out = number(out, numbers[i]);
  for (int like = 0; like < KD_SHAPES; like++)
    out = axes(out, copies->shapes[like]->size, copies->shapes[like]->rank, 1);
  for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
    out = axes(out, attributes[i], window->rank, 1);
  out = axes(out, call->border.before, bordered, 1);
  out = axes(out, call->border.after, bordered, 1);
  *out++ = TUPLE;
  return out;
}

static char *place(char *out, const kd_copy *copy) {
  *out++ = MARK;
  out = number(out, copy->operand);
  out = number(out, copy->tensor->dtype);
  out = axes(out, copy->tensor->size, copy->tensor->rank, 1);
  out = number(out, copy->offset);
  out = axes(out, copy->tensor->stride, copy->tensor->rank, copy->element_size);
  *out++ = TUPLE;
  return out;
}

size_t kd_pickle_call(char out[KD_CALL_SIZE], const kd_call *call, const kd_copies *copies) {
  const char *start = out;
  *out++ = MARK;
  out = arguments(out, call, copies);
  *out++ = MARK;
  for (int i = 0; i < copies->count; i++) out = place(out, &copies->of[i]);
  *out++ = TUPLE;
  *out++ = TUPLE;
  *out++ = STOP;
  return (size_t)(out - start);
}
