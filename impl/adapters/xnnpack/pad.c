/* XNNPACK's constant padding, of dense tensors with elements of up to 32 bits. */
#include "adapter.h"

/* One value for each axis, in the order of memory. */
typedef struct axes {
  size_t of[XNN_MAX_TENSOR_DIMS];
} axes;

static axes in_memory_order(const kd_call *call, const int64_t *values) {
  const int rank = call->x.rank;
  axes result = {{values[0]}};
  for (int i = 1; i < rank; i++)
    result.of[i] = values[call->layout == KD_CHANNELS_LAST ? i % (rank - 1) + 1 : i];
  return result;
}

#define PAD(name)                                                                                  \
  static enum xnn_status name(const kd_call *call, pthreadpool_t pool, xnn_operator_t *op) {       \
    const axes size = in_memory_order(call, call->x.size);                                         \
    const axes before = in_memory_order(call, call->border.before);                                \
    const axes after = in_memory_order(call, call->border.after);                                  \
    const enum xnn_status status = xnn_create_##name(call->value.data, 0, op);                     \
    if (status) return status;                                                                     \
    return xnn_setup_##name(*op, call->x.rank, size.of, before.of, after.of, call->x.data,         \
                            call->y.data, pool);                                                   \
  }

PAD(constant_pad_nd_x8)
PAD(constant_pad_nd_x16)
PAD(constant_pad_nd_x32)

static preparation *find(const kd_call *call) {
  static preparation *const preparations[KD_I64 + 1] = {
      [KD_I8] = constant_pad_nd_x8,   [KD_U8] = constant_pad_nd_x8,
      [KD_F16] = constant_pad_nd_x16, [KD_BF16] = constant_pad_nd_x16,
      [KD_F32] = constant_pad_nd_x32, [KD_I32] = constant_pad_nd_x32};
  return call->layout == KD_STRIDED ? NULL : preparations[call->dtype];
}

static const char *not_offered(const kd_call *call) {
  if (call->border.mode != KD_CONSTANT) return "a border that is not constant";
  return call->x.rank > XNN_MAX_TENSOR_DIMS ? "so many axes" : NULL;
}

const family pad_family = {find, not_offered, NULL};
