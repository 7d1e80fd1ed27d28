/* XNNPACK's max, argmax and average pooling, which are 2-D, channels-last and forward only, and its
 * global average. */
#include <string.h>

#include "adapter.h"

#define CHANNELS(count) count, count, count /* and the two pixel strides */
#define UNSCALED 0, 1.0F, 0, 1.0F           /* the zero point and scale of each side */

/* XNNPACK's indices have 32 bits. It writes them to the second half of argmax, where an overrun
 * still meets the checker's guard, and they are widened in place. */
static uint32_t *narrow_indices(const kd_call *call) {
  return (uint32_t *)call->argmax.data + impl_elements(&call->y);
}

static void widen_indices(const kd_call *call) {
  if (!call->argmax.rank) return;
  const uint32_t *narrow = narrow_indices(call);
  for (int64_t i = 0; i < impl_elements(&call->y); i++) {
    const int64_t index = narrow[i];
    memcpy((int64_t *)call->argmax.data + i, &index, sizeof index);
  }
}

#define PREPARATION(name, ...)                                                                     \
  static enum xnn_status name(const kd_call *call, pthreadpool_t pool, xnn_operator_t *op) {       \
    const arguments a = arguments_of(call);                                                        \
    const enum xnn_status status =                                                                 \
        xnn_create_##name(PADS_AND_KERNEL(a), BOTH(a.stride), __VA_ARGS__, a.flags, op);           \
    return status ? status : xnn_setup_##name(*op, TENSORS(a, call), pool);                        \
  }

PREPARATION(max_pooling2d_nhwc_f32, BOTH(a.dilation), CHANNELS(a.channels), -INFINITY, INFINITY)
PREPARATION(max_pooling2d_nhwc_f16, BOTH(a.dilation), CHANNELS(a.channels), -INFINITY, INFINITY)
PREPARATION(max_pooling2d_nhwc_s8, BOTH(a.dilation), CHANNELS(a.channels), INT8_MIN, INT8_MAX)
PREPARATION(max_pooling2d_nhwc_u8, BOTH(a.dilation), CHANNELS(a.channels), 0, UINT8_MAX)
PREPARATION(average_pooling2d_nhwc_f32, CHANNELS(a.channels), -INFINITY, INFINITY)
PREPARATION(average_pooling2d_nhwc_qu8, CHANNELS(a.channels), UNSCALED, 0, UINT8_MAX)

static enum xnn_status argmax_pooling2d_nhwc_f32(const kd_call *call, pthreadpool_t pool,
                                                 xnn_operator_t *op) {
  const arguments a = arguments_of(call);
  const enum xnn_status status =
      xnn_create_argmax_pooling2d_nhwc_f32(PADS_AND_KERNEL(a), CHANNELS(a.channels), a.flags, op);
  if (status) return status;
  return xnn_setup_argmax_pooling2d_nhwc_f32(*op, TENSORS(a, call), narrow_indices(call), pool);
}

static preparation *const preparations[KD_AVGPOOL_GRAD + 1][KD_I64 + 1] = {
    [KD_MAXPOOL] = {[KD_F32] = max_pooling2d_nhwc_f32,
                    [KD_F16] = max_pooling2d_nhwc_f16,
                    [KD_I8] = max_pooling2d_nhwc_s8,
                    [KD_U8] = max_pooling2d_nhwc_u8},
    [KD_MAXPOOL_ARGMAX] = {[KD_F32] = argmax_pooling2d_nhwc_f32},
    [KD_AVGPOOL] = {[KD_F32] = average_pooling2d_nhwc_f32, [KD_U8] = average_pooling2d_nhwc_qu8}};

static const char *axis_not_offered(const kd_call *call, int i) {
  const kd_window *window = &call->window;
  const bool padded = window->pad_before[i] || window->pad_after[i];
  if (call->op != KD_MAXPOOL && window->dilation[i] > 1) return "dilation in this operator";
  if (call->op == KD_MAXPOOL_ARGMAX && window->stride[i] != window->kernel[i])
    return "an argmax whose stride is not its kernel";
  /* The f32 operator leaves padding out of the divisor, and the quantised one counts it. */
  if (call->op == KD_AVGPOOL && padded && !window->count_pad != (call->dtype == KD_F32))
    return "this divisor for this type";
  return NULL;
}

static preparation *find(const kd_call *call) {
  return call->layout == KD_CHANNELS_LAST ? preparations[call->op][call->dtype] : NULL;
}

static const char *not_offered(const kd_call *call) {
  const char *missing = window_not_offered(call);
  if (missing) return missing;
  if (call->window.kernel[HEIGHT] == 1 && call->window.kernel[WIDTH] == 1) return "a 1x1 kernel";
  missing = axis_not_offered(call, HEIGHT);
  return missing ? missing : axis_not_offered(call, WIDTH);
}

const family pooling_family = {find, not_offered, widen_indices};

#define GLOBAL(name, ...)                                                                          \
  static enum xnn_status global_##name(const kd_call *call, pthreadpool_t pool,                    \
                                       xnn_operator_t *op) {                                       \
    const size_t images = call->x.size[0], channels = call->x.size[1];                             \
    const size_t cells = impl_elements(&call->x) / images / channels;                              \
    const enum xnn_status status = xnn_create_global_average_pooling_##name(__VA_ARGS__, 0, op);   \
    if (status) return status;                                                                     \
    return xnn_setup_global_average_pooling_##name(*op, images, cells, call->x.data, call->y.data, \
                                                   pool);                                          \
  }

GLOBAL(ncw_f32, channels, -INFINITY, INFINITY)
GLOBAL(nwc_f32, CHANNELS(channels), -INFINITY, INFINITY)
GLOBAL(nwc_f16, CHANNELS(channels), -INFINITY, INFINITY)
GLOBAL(nwc_qs8, CHANNELS(channels), UNSCALED, INT8_MIN, INT8_MAX)
GLOBAL(nwc_qu8, CHANNELS(channels), UNSCALED, 0, UINT8_MAX)

static preparation *find_global(const kd_call *call) {
  static preparation *const globals[KD_STRIDED + 1][KD_I64 + 1] = {
      [KD_CHANNELS_FIRST] = {[KD_F32] = global_ncw_f32},
      [KD_CHANNELS_LAST] = {[KD_F32] = global_nwc_f32,
                            [KD_F16] = global_nwc_f16,
                            [KD_I8] = global_nwc_qs8,
                            [KD_U8] = global_nwc_qu8}};
  return globals[call->layout][call->dtype];
}

static const char *global_not_offered(const kd_call *call) {
  const bool global = impl_elements(&call->y) == call->y.size[0] * call->y.size[1];
  return global ? NULL : "adaptive windows other than the whole plane";
}

const family global_family = {find_global, global_not_offered, NULL};
