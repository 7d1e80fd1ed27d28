/* The max across channels is ordinary pooling, once the channels are seen as the last axis. */
#include <inttypes.h>

#include "../answer.h"
#include "cpu.h"

static kd_status count_cells(const kd_call *call, int64_t *size) {
  const int64_t channels = call->x.size[1], depth = call->depth;
  if (depth < 1 || channels % depth != 0)
    return impl_refuse(call, KD_INVALID,
                       "a depth of %" PRId64 " must be at least 1 and divide the %" PRId64
                       " channels",
                       depth, channels);
  if (call->depth_stride != depth)
    return impl_refuse(call, KD_INVALID,
                       "the depth's stride is %" PRId64 ": it must equal the depth",
                       call->depth_stride);
  for (int i = 0; i < call->window.rank && i < AXES; i++)
    if (call->window.kernel[i] != 1 || call->window.stride[i] != 1)
      return impl_refuse(call, KD_INVALID, "a window cannot span both depth and space");
  return cpu_count_windows(call, size);
}

/* A dense tensor becomes one with a single spatial axis, which holds the channels. */
static kd_tensor turn(kd_tensor tensor, kd_layout layout) {
  const int64_t images = tensor.size[0], channels = tensor.size[1], step = tensor.stride[1];
  const int64_t all = cpu_elements_of(&tensor), plane = all / images / channels;
  const int last = tensor.rank - 1;
  if (layout == KD_CHANNELS_LAST)
    return (kd_tensor){tensor.data, tensor.dtype, 3, {1, 1, all}, {all, all, 1}};
  if (layout == KD_CHANNELS_FIRST)
    return (kd_tensor){
        tensor.data, tensor.dtype, 3, {images, plane, channels}, {plane * channels, 1, plane}};
  tensor.size[1] = tensor.size[last];
  tensor.stride[1] = tensor.stride[last];
  tensor.size[last] = channels;
  tensor.stride[last] = step;
  return tensor;
}

static kd_status pool_depth(const kd_call *call, const cpu_kernels *kernels,
                            cpu_settings settings) {
  int64_t size[AXES];
  const kd_status status = count_cells(call, size);
  if (status != KD_OK || cpu_elements_of(&call->x) == 0) return status;
  static const kd_layout turned[] = {[KD_CHANNELS_FIRST] = KD_CHANNELS_LAST,
                                     [KD_CHANNELS_LAST] = KD_CHANNELS_FIRST,
                                     [KD_STRIDED] = KD_STRIDED};
  kd_call plain = {.op = KD_MAXPOOL,
                   .dtype = call->dtype,
                   .layout = turned[call->layout],
                   .message = call->message,
                   .x = turn(call->x, call->layout),
                   .y = turn(call->y, call->layout)};
  kd_window *window = &plain.window;
  window->rank = plain.x.rank - 2;
  for (int i = 0; i < window->rank; i++) {
    window->kernel[i] = window->stride[i] = i == window->rank - 1 ? call->depth : 1;
    window->dilation[i] = 1;
  }
  return cpu_pooling.run(&plain, kernels, settings);
}

const cpu_family cpu_depth_pooling = {pool_depth, count_cells};
