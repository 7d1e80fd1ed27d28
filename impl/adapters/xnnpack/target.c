/* The `xnnpack` target: XNNPACK's max, argmax and average pooling operators, which are 2-D,
 * channels-last and forward only. Outputs are not clamped, and 8-bit values have scale 1. */
#include <math.h>
#include <stdbool.h>
#include <xnnpack.h>

#include "../../answer.h"
#include "../../options.h"

enum { HEIGHT, WIDTH };
#define TEXT_OF(value) #value
#define TEXT(macro) TEXT_OF(macro)

static int default_threads;

/* The arguments that the operators share. */
typedef struct arguments {
  uint32_t top, right, bottom, left, kernel[2], stride[2], dilation[2], flags;
  size_t images, channels, height, width;
} arguments;

#define PADS_AND_KERNEL(a) (a).top, (a).right, (a).bottom, (a).left, BOTH((a).kernel)
#define BOTH(pair) (pair)[HEIGHT], (pair)[WIDTH]
#define CHANNELS(a) (a).channels, (a).channels, (a).channels /* and the two pixel strides */
#define TENSORS(a, call) (a).images, (a).height, (a).width, (call)->x.data, (call)->y.data

/* XNNPACK works out TensorFlow's SAME itself, so that is left to it. */
static arguments arguments_of(const kd_call *call) {
  const kd_window *window = &call->window;
  const int64_t *size = call->x.size;
  arguments a = {.images = size[0], .channels = size[1], .height = size[2], .width = size[3]};
  for (int i = HEIGHT; i <= WIDTH; i++) {
    a.kernel[i] = window->kernel[i];
    a.stride[i] = window->stride[i];
    a.dilation[i] = window->dilation[i];
  }
  if (window->padding == KD_PAD_SAME_UPPER) {
    a.flags = XNN_FLAG_TENSORFLOW_SAME_PADDING;
  } else {
    a.top = window->pad_before[HEIGHT];
    a.left = window->pad_before[WIDTH];
    a.bottom = window->pad_after[HEIGHT];
    a.right = window->pad_after[WIDTH];
  }
  return a;
}

static int64_t outputs_of(const kd_call *call) {
  const int64_t *size = call->y.size;
  return size[0] * size[1] * size[2] * size[3];
}

/* XNNPACK's indices have 32 bits. It writes them to the second half of argmax, where an overrun
 * still meets the checker's guard, and they are widened in place. */
static uint32_t *narrow_indices(const kd_call *call) {
  return (uint32_t *)call->argmax.data + outputs_of(call);
}

static void widen_indices(const kd_call *call) {
  const uint32_t *narrow = narrow_indices(call);
  for (int64_t i = 0; i < outputs_of(call); i++) {
    const int64_t index = narrow[i];
    memcpy((int64_t *)call->argmax.data + i, &index, sizeof index);
  }
}

/* Each of these creates an operator, and points it at the call's tensors. */
typedef enum xnn_status preparation(const kd_call *, arguments, pthreadpool_t, xnn_operator_t *);

#define PREPARATION(name, ...)                                                                     \
  static enum xnn_status name(const kd_call *call, arguments a, pthreadpool_t pool,                \
                              xnn_operator_t *op) {                                                \
    const enum xnn_status status =                                                                 \
        xnn_create_##name(PADS_AND_KERNEL(a), BOTH(a.stride), __VA_ARGS__, a.flags, op);           \
    return status ? status : xnn_setup_##name(*op, TENSORS(a, call), pool);                        \
  }

PREPARATION(max_pooling2d_nhwc_f32, BOTH(a.dilation), CHANNELS(a), -INFINITY, INFINITY)
PREPARATION(max_pooling2d_nhwc_f16, BOTH(a.dilation), CHANNELS(a), -INFINITY, INFINITY)
PREPARATION(max_pooling2d_nhwc_s8, BOTH(a.dilation), CHANNELS(a), INT8_MIN, INT8_MAX)
PREPARATION(max_pooling2d_nhwc_u8, BOTH(a.dilation), CHANNELS(a), 0, UINT8_MAX)
PREPARATION(average_pooling2d_nhwc_f32, CHANNELS(a), -INFINITY, INFINITY)
PREPARATION(average_pooling2d_nhwc_qu8, CHANNELS(a), 0, 1.0F, 0, 1.0F, 0, UINT8_MAX)

static enum xnn_status argmax_pooling2d_nhwc_f32(const kd_call *call, arguments a,
                                                 pthreadpool_t pool, xnn_operator_t *op) {
  const enum xnn_status status =
      xnn_create_argmax_pooling2d_nhwc_f32(PADS_AND_KERNEL(a), CHANNELS(a), a.flags, op);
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
  if ((window->kernel[i] | window->stride[i] | window->dilation[i] | window->pad_before[i] |
       window->pad_after[i]) > UINT32_MAX)
    return "window attributes beyond 32 bits";
  if (call->op != KD_MAXPOOL && window->dilation[i] > 1) return "dilation in this operator";
  if (call->op == KD_MAXPOOL_ARGMAX && window->stride[i] != window->kernel[i])
    return "an argmax whose stride is not its kernel";
  /* The f32 operator leaves padding out of the divisor, and the quantised one counts it. */
  if (call->op == KD_AVGPOOL && padded && !window->count_pad != (call->dtype == KD_F32))
    return "this divisor for this type";
  return NULL;
}

static const char *not_offered(const kd_call *call) {
  const kd_window *window = &call->window;
  if (!preparations[call->op][call->dtype]) return "this operator for this type";
  if (window->rank != 2 || call->layout != KD_CHANNELS_LAST) return "tensors other than NHWC";
  if (window->ceil_mode) return "ceil mode";
  if (outputs_of(call) == 0) return "an empty output";
  if (window->kernel[HEIGHT] == 1 && window->kernel[WIDTH] == 1) return "a 1x1 kernel";
  const char *missing = axis_not_offered(call, HEIGHT);
  return missing ? missing : axis_not_offered(call, WIDTH);
}

static kd_status status_of(const kd_call *call, enum xnn_status status) {
  if (status == xnn_status_success) return KD_OK;
  const bool unsupported = status == xnn_status_unsupported_parameter ||
                           status == xnn_status_unsupported_hardware ||
                           status == xnn_status_out_of_memory;
  const kd_status refusal = status == xnn_status_invalid_parameter ? KD_INVALID : KD_FAILED;
  return impl_refuse(call, unsupported ? KD_UNSUPPORTED : refusal, "XNNPACK answers xnn_status %d",
                     status);
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  const char *missing = not_offered(call);
  if (missing) return impl_refuse(call, KD_UNSUPPORTED, "XNNPACK does not offer %s", missing);
  pthreadpool_t pool = threads > 1 ? pthreadpool_create(threads) : NULL;
  xnn_operator_t op = NULL;
  enum xnn_status status = preparations[call->op][call->dtype](call, arguments_of(call), pool, &op);
  for (int i = 0; i < count && status == xnn_status_success; i++) {
    const double start = impl_seconds();
    status = xnn_run_operator(op, pool);
    seconds[i] = impl_seconds() - start;
  }
  if (status == xnn_status_success && call->argmax.rank) widen_indices(call);
  if (op) xnn_delete_operator(op);
  pthreadpool_destroy(pool);
  return status_of(call, status);
}

static kd_status run(const kd_call *call) {
  double seconds;
  return measure(call, default_threads, 1, &seconds);
}

/* Reading the processor's features is slow, and survives fork(). Failure shows again below. */
void kd_prepare_v1(__attribute__((unused)) const char *options) { xnn_initialize(NULL); }

KD_TARGET(target, options) {
  impl_option threads = {"threads", IMPL_COUNT, 1};
  target->bad_options = impl_read_options(options, &threads, 1);
  default_threads = threads.chosen;
  if (xnn_initialize(NULL) != xnn_status_success)
    target->unavailable = "XNNPACK does not run on this processor";
  target->name = "xnnpack";
  target->offers =
      "maxpool maxpool_argmax avgpool f32 f16 i8 u8 nhwc 2d any_padding rectangular dilation";
  /* xnnpack.h asks for XNN_EXTRA_BYTES of readable memory after each tensor, and xnn_run_operator
   * turns subnormals off by design. */
  target->profile = "subnormals=flush overread=" TEXT(XNN_EXTRA_BYTES);
  target->run = run;
  target->measure = measure;
}
