/* XNNPACK's softmax, sigmoid, clamp and fully connected operators. */
#include "../../named.h"
#include "adapter.h"

#define RELU(type)                                                                                 \
  (status = xnn_create_clamp_nc_##type(n, n, n, 0, INFINITY, 0, op))                               \
      ? status                                                                                     \
      : xnn_setup_clamp_nc_##type(*op, 1, x, y, NULL)
#define LINEAR(type)                                                                               \
  (status = xnn_create_fully_connected_nc_##type(k, n, k, n, kd_get_data(call, "weight"),          \
                                                 kd_get_data(call, "bias"), -INFINITY, INFINITY,   \
                                                 0, op))                                           \
      ? status                                                                                     \
      : xnn_setup_fully_connected_nc_##type(*op, kd_get_size(call, "m"), x, y, NULL)

enum xnn_status prepare_formula(const kd_named_call *call, xnn_operator_t *op) {
  const size_t n = kd_get_size(call, "n"), k = kd_get_size(call, "k");
  const size_t cols = kd_get_size(call, "cols");
  const void *x = kd_get_data(call, "x");
  void *y = kd_get_data(call, "y");
  enum xnn_status status = xnn_status_unsupported_parameter;
  if (call->dtype == KD_F16 && impl_is(call, "relu")) return RELU(f16);
  if (call->dtype == KD_F16 && impl_is(call, "linear")) return LINEAR(f16);
  if (call->dtype != KD_F32) return status;
  if (impl_is(call, "relu")) return RELU(f32);
  if (impl_is(call, "linear")) return LINEAR(f32);
  if (impl_is(call, "sigmoid") && !(status = xnn_create_sigmoid_nc_f32(n, n, n, 0, op)))
    return xnn_setup_sigmoid_nc_f32(*op, 1, x, y, NULL);
  if (impl_is(call, "softmax") && !(status = xnn_create_softmax_nc_f32(cols, cols, cols, 0, op)))
    return xnn_setup_softmax_nc_f32(*op, kd_get_size(call, "rows"), x, y, NULL);
  return status;
}
