/* XNNPACK's 2-D convolution, which picks its depthwise kernels by itself, and its deconvolution,
 * which is the input's gradient. Both pack the weights when the operator is created. */
#include <stdlib.h>
#include <string.h>

#include "adapter.h"

#define WINDOW(a) PADS_AND_KERNEL(a), BOTH((a).stride), BOTH((a).dilation)
/* The groups, the channels of one on either side, and the two pixel strides. */
#define CHANNELS(groups, from, to) groups, (from) / (groups), (to) / (groups), from, to

#define CONVOLUTION(name)                                                                          \
  static enum xnn_status name(const kd_call *call, pthreadpool_t pool, xnn_operator_t *op) {       \
    const arguments a = arguments_of(call);                                                        \
    const enum xnn_status status = xnn_create_##name(                                              \
        WINDOW(a), CHANNELS(call->groups, a.channels, call->y.size[1]), call->w.data,              \
        call->bias.rank ? call->bias.data : NULL, -INFINITY, INFINITY, a.flags, op);               \
    return status ? status : xnn_setup_##name(*op, TENSORS(a, call), pool);                        \
  }

CONVOLUTION(convolution2d_nhwc_f32)
CONVOLUTION(convolution2d_nhwc_f16)
CONVOLUTION(convolution2d_nchw_f32)

/* A deconvolution's weights start with its own output channels, so within each group the first and
 * the last axis change places. The caller frees the copy. */
static void *transposed_weights(const kd_call *call, size_t bytes) {
  const int64_t *size = call->w.size, count = impl_elements(&call->w);
  const int64_t rows = size[0] / call->groups, taps = size[2] * size[3], columns = size[1];
  char *copy = malloc(count * bytes + XNN_EXTRA_BYTES);
  for (int64_t i = 0; i < count && copy; i++) {
    const int64_t c = i % columns, tap = i / columns % taps, m = i / columns / taps;
    const int64_t place = ((m / rows * columns + c) * taps + tap) * rows + m % rows;
    memcpy(copy + place * bytes, (const char *)call->w.data + i * bytes, bytes);
  }
  return copy;
}

/* How many cells, of the input or the padding after it, lie beyond the last window. */
static uint32_t adjustment(const kd_call *call, int i) {
  const kd_window *window = &call->window;
  const int64_t padded = window->pad_before[i] + call->dx.size[2 + i] + window->pad_after[i];
  return (padded - (window->kernel[i] - 1) * window->dilation[i] - 1) % window->stride[i];
}

#define DECONVOLUTION(name, bytes)                                                                 \
  static enum xnn_status name(const kd_call *call, pthreadpool_t pool, xnn_operator_t *op) {       \
    const arguments a = arguments_of(call);                                                        \
    const int64_t *size = call->dy.size;                                                           \
    void *weights = transposed_weights(call, bytes);                                               \
    if (!weights) return xnn_status_out_of_memory;                                                 \
    const enum xnn_status status =                                                                 \
        xnn_create_##name(WINDOW(a), CHANNELS(call->groups, size[1], a.channels), weights, NULL,   \
                          -INFINITY, INFINITY, 0, op);                                             \
    free(weights);                                                                                 \
    if (status) return status;                                                                     \
    return xnn_setup_##name(*op, size[0], size[2], size[3], adjustment(call, HEIGHT),              \
                            adjustment(call, WIDTH), call->dy.data, call->dx.data, pool);          \
  }

DECONVOLUTION(deconvolution2d_nhwc_f32, 4)
DECONVOLUTION(deconvolution2d_nhwc_f16, 2)

static preparation *find(const kd_call *call) {
  static preparation *const preparations[2][KD_STRIDED + 1][KD_I64 + 1] = {
      {[KD_CHANNELS_FIRST] = {[KD_F32] = convolution2d_nchw_f32},
       [KD_CHANNELS_LAST] = {[KD_F32] = convolution2d_nhwc_f32, [KD_F16] = convolution2d_nhwc_f16}},
      {[KD_CHANNELS_LAST] = {
           [KD_F32] = deconvolution2d_nhwc_f32, [KD_F16] = deconvolution2d_nhwc_f16}}};
  return preparations[call->op == KD_CONV_GRAD_INPUT][call->layout][call->dtype];
}

/* Channels first, XNNPACK has a few depthwise kernels, and itself refuses the others. Its 1x1
 * kernel is a sparse one, for which a weight of 0 is no term. */
static const char *not_offered(const kd_call *call) {
  const int64_t *size = call->w.size;
  if (call->layout == KD_CHANNELS_FIRST &&
      (size[0] != call->groups || size[1] != 1 || size[2] == 1))
    return "this dense convolution with channels first";
  return window_not_offered(call);
}

const family conv_family = {find, not_offered, NULL};
