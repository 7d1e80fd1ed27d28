#include "call.h"

#include <string.h>

static void copy_axes(int64_t *out, const int64_t *values, int rank) {
  for (int axis = 0; axis < rank; axis++) out[axis] = values[axis];
}

static void write_arguments(kd_shared_arguments *out, const kd_call *call,
                            const kd_copies *copies) {
  const kd_window *window = &call->window;
  const kd_tensor *x = copies->shapes[KD_LIKE_X], *y = copies->shapes[KD_LIKE_Y];
  const kd_tensor *w = copies->shapes[KD_LIKE_W];
  *out = (kd_shared_arguments){
      .op = call->op,
      .dtype = call->dtype,
      .layout = call->layout,
      .padding = window->padding,
      .ceil_mode = window->ceil_mode,
      .count_pad = window->count_pad,
      .groups = call->groups,
      .has_bias = call->bias.rank != 0,
      .depth = call->depth,
      .depth_stride = call->depth_stride,
      .mode = call->border.mode,
      .x_rank = x->rank,
      .y_rank = y->rank,
      .w_rank = w->rank,
      .window_rank = window->rank,
  };
  copy_axes(out->shape, x->size, x->rank);
  copy_axes(out->output_shape, y->size, y->rank);
  copy_axes(out->weight_shape, w->size, w->rank);
  copy_axes(out->kernel, window->kernel, window->rank);
  copy_axes(out->stride, window->stride, window->rank);
  copy_axes(out->dilation, window->dilation, window->rank);
  copy_axes(out->pad_before, window->pad_before, window->rank);
  copy_axes(out->pad_after, window->pad_after, window->rank);
  if (!call->border.mode) return;
  copy_axes(out->before, call->border.before, x->rank);
  copy_axes(out->after, call->border.after, x->rank);
}

static void write_tensor(kd_shared_tensor *out, const kd_copy *copy) {
  const kd_tensor *tensor = copy->tensor;
  *out = (kd_shared_tensor){.dtype = tensor->dtype, .rank = tensor->rank, .offset = copy->offset};
  memcpy(out->name, copy->name, strnlen(copy->name, KD_NAME_SIZE));
  for (int axis = 0; axis < tensor->rank; axis++) {
    out->shape[axis] = tensor->size[axis];
    out->strides[axis] = tensor->stride[axis] * copy->element_size;
  }
}

size_t kd_write_call(kd_shared_call *out, const kd_call *call, const kd_copies *copies) {
  write_arguments(&out->arguments, call, copies);
  out->count = copies->count;
  for (int i = 0; i < copies->count; i++) write_tensor(&out->tensors[i], &copies->of[i]);
  return offsetof(kd_shared_call, tensors) + (size_t)copies->count * sizeof *out->tensors;
}

static void add_variable(kd_shared_formula *out, const char *name, double value) {
  if (out->count == KD_VARIABLES) return;
  memcpy(out->variables[out->count].name, name, strnlen(name, KD_NAME_SIZE));
  out->variables[out->count++].value = value;
}

size_t kd_write_named_call(kd_shared_call *out, const kd_named_call *call,
                           const kd_copies *copies) {
  *out = (kd_shared_call){.arguments.dtype = call->dtype,
                          .arguments.layout = copies->has_views ? KD_STRIDED : KD_CHANNELS_FIRST,
                          .count = copies->count};
  for (int i = 0; i < copies->count; i++) write_tensor(&out->tensors[i], &copies->of[i]);
  memcpy(out->formula.name, call->op, strnlen(call->op, KD_NAME_SIZE));
  for (int i = 0; i < call->size_count; i++)
    add_variable(&out->formula, call->sizes[i].name, (double)call->sizes[i].value);
  for (int i = 0; i < call->attribute_count; i++)
    add_variable(&out->formula, call->attributes[i].name, call->attributes[i].value);
  return sizeof *out;
}
