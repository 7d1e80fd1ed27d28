#include "adapter.h"

/* XNNPACK works out TensorFlow's SAME itself, so in a forward pass that is left to it. */
arguments arguments_of(const kd_call *call) {
  const kd_window *window = &call->window;
  const int64_t *size = impl_input(call)->size;
  arguments a = {.images = size[0], .channels = size[1], .height = size[2], .width = size[3]};
  for (int i = HEIGHT; i <= WIDTH; i++) {
    a.kernel[i] = window->kernel[i];
    a.stride[i] = window->stride[i];
    a.dilation[i] = window->dilation[i];
  }
  if (window->padding == KD_PAD_SAME_UPPER && call->x.rank) {
    a.flags = XNN_FLAG_TENSORFLOW_SAME_PADDING;
  } else {
    a.top = window->pad_before[HEIGHT];
    a.left = window->pad_before[WIDTH];
    a.bottom = window->pad_after[HEIGHT];
    a.right = window->pad_after[WIDTH];
  }
  return a;
}

const char *window_not_offered(const kd_call *call) {
  const kd_window *window = &call->window;
  if (window->rank != 2) return "windows other than 2-D ones";
  if (window->ceil_mode) return "ceil mode";
  for (int i = HEIGHT; i <= WIDTH; i++)
    if ((window->kernel[i] | window->stride[i] | window->dilation[i] | window->pad_before[i] |
         window->pad_after[i]) > UINT32_MAX)
      return "window attributes beyond 32 bits";
  return NULL;
}
