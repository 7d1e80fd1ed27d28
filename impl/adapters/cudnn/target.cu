/* The `cudnn` target: cuDNN's pooling functions (the legacy API, which frameworks call).
 *
 * They take two or three spatial axes, so one axis is sent as two. They have no dilation, ceil
 * mode, uneven padding or argmax. */
#include <cudnn.h>

#include <algorithm>

#include "../../answer.h"
#include "../../options.h"
#include "kerndiff_cuda.h"

namespace {

constexpr int MAX_AXES = 2 + KD_MAX_SPATIAL;

cudnnNanPropagation_t nan_mode;
cudnnPoolingMode_t max_mode;
cudnnHandle_t handle;
cudnnPoolingDescriptor_t pooling;
/* x and dx have the first's sizes; y and dy have the second's. */
cudnnTensorDescriptor_t cells, pooled;

kd_status status_of(const kd_call *call, cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return KD_OK;
  const int category = CUDNN_STATUS_CATEGORY(status);
  const kd_status ours = category == CUDNN_STATUS_NOT_SUPPORTED ? KD_UNSUPPORTED
                         : category == CUDNN_STATUS_BAD_PARAM   ? KD_INVALID
                                                                : KD_FAILED;
  return impl_refuse(call, ours, "%s", cudnnGetErrorString(status));
}

const kd_tensor &cells_of(const kd_call *call) { return call->x.rank ? call->x : call->dx; }
const kd_tensor &pooled_of(const kd_call *call) { return call->y.rank ? call->y : call->dy; }
int spatial_axes(const kd_call *call) { return std::max(call->window.rank, 2); }

bool fits_int(const kd_tensor &tensor) {
  double count = 1;
  for (int axis = 0; axis < tensor.rank; axis++) count *= double(tensor.size[axis]);
  return count >= 1 && count <= INT32_MAX;
}

/* Why the API has no way to express the call, or NULL. */
const char *obstacle(const kd_call *call) {
  const kd_window &window = call->window;
  if (call->argmax.rank) return "cuDNN's pooling has no argmax";
  if (call->dtype < KD_F32 || call->dtype > KD_BF16) return "only floating-point types are sent";
  if (call->layout == KD_STRIDED) return "only dense tensors are sent";
  if (!fits_int(cells_of(call))) return "a tensor must have 1 to 2^31 - 1 elements";
  for (int i = 0; i < window.rank; i++) {
    if (window.dilation[i] != 1) return "cuDNN's pooling has no dilation";
    if (window.pad_before[i] != window.pad_after[i]) return "cuDNN pads both sides alike";
    if (std::max({window.kernel[i], window.stride[i], window.pad_before[i]}) > INT32_MAX)
      return "an attribute must fit an int";
    const int64_t room = cells_of(call).size[2 + i] + 2 * window.pad_before[i] - window.kernel[i];
    if (room < 0) return "a tensor must not be empty";
    if (window.ceil_mode && window.stride[i] > 0 && room % window.stride[i] != 0)
      return "cuDNN's pooling has no ceil mode";
  }
  return nullptr;
}

/* Strides are worked out afresh, as a call's may be anything along an axis of one cell, and cuDNN
 * tells the layout by them. */
cudnnStatus_t describe(const kd_call *call, const kd_tensor &tensor, cudnnTensorDescriptor_t into) {
  static const cudnnDataType_t types[] = {CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF,
                                          CUDNN_DATA_BFLOAT16};
  int size[MAX_AXES] = {1, 1, 1, 1, 1};
  std::copy_n(tensor.size, tensor.rank, size);
  return cudnnSetTensorNdDescriptorEx(
      into, call->layout == KD_CHANNELS_LAST ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
      types[call->dtype - KD_F32], 2 + spatial_axes(call), size);
}

/* Sets `pooling` and `cells`. */
kd_status describe_input(const kd_call *call) {
  if (const char *reason = obstacle(call)) return impl_refuse(call, KD_UNSUPPORTED, "%s", reason);
  const kd_window &window = call->window;
  int kernel[KD_MAX_SPATIAL] = {1, 1, 1}, stride[KD_MAX_SPATIAL] = {1, 1, 1};
  int pad[KD_MAX_SPATIAL] = {};
  std::copy_n(window.kernel, window.rank, kernel);
  std::copy_n(window.stride, window.rank, stride);
  std::copy_n(window.pad_before, window.rank, pad);
  const cudnnPoolingMode_t average = window.count_pad ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  const bool averages = call->op == KD_AVGPOOL || call->op == KD_AVGPOOL_GRAD;
  cudnnStatus_t status = cudnnSetPoolingNdDescriptor(
      pooling, averages ? average : max_mode, nan_mode, spatial_axes(call), kernel, pad, stride);
  if (status == CUDNN_STATUS_SUCCESS) status = describe(call, cells_of(call), cells);
  return status_of(call, status);
}

kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  if (kd_status status = describe_input(call)) return status;
  int all[MAX_AXES] = {};
  const cudnnStatus_t status =
      cudnnGetPoolingNdForwardOutputDim(pooling, cells, 2 + spatial_axes(call), all);
  std::copy_n(all + 2, call->window.rank, size);
  return status_of(call, status);
}

/* cuDNN's scale factors are double for double tensors, and float for the rest. */
const void *factor(const kd_call *call, int zero_or_one) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  if (call->dtype == KD_F64) return &doubles[zero_or_one];
  return &floats[zero_or_one];
}

kd_status forward(const kd_call *call, const void *x, void *y) {
  return status_of(call, cudnnPoolingForward(handle, pooling, factor(call, 1), cells, x,
                                             factor(call, 0), pooled, y));
}

/* The backward pass wants x and y, as training would have them. An average's has neither, and
 * gets zeros. */
kd_status supply_forward_pass(kd_call *device) {
  static kd_cuda::Guarded x, y;
  const size_t x_bytes = kd_cuda::extent_in_bytes(device->dx);
  cudaError_t error = y.open(kd_cuda::extent_in_bytes(device->dy));
  if (!error && device->op == KD_AVGPOOL_GRAD) {
    error = x.open(x_bytes);
    if (!error) error = cudaMemset(x.data(), 0, x_bytes);
    device->x.data = x.data();
  }
  if (error) return kd_cuda::allocation_status(device, error);
  device->y.data = y.data();
  return forward(device, device->x.data, y.data());
}

kd_status launch(const kd_call *call) {
  if (!call->dx.rank) return forward(call, call->x.data, call->y.data);
  return status_of(call, cudnnPoolingBackward(handle, pooling, factor(call, 1), pooled,
                                              call->y.data, pooled, call->dy.data, cells,
                                              call->x.data, factor(call, 0), cells, call->dx.data));
}

/* Calls act with all that launch needs made ready. */
template <class Act> kd_status prepared(const kd_call *call, Act act) {
  if (kd_status status = describe_input(call)) return status;
  if (!fits_int(pooled_of(call))) return impl_refuse(call, KD_UNSUPPORTED, "too many windows");
  if (kd_status status = status_of(call, describe(call, pooled_of(call), pooled))) return status;
  return kd_cuda_run(call, [&](kd_call device) {
    const kd_status status = device.dx.rank ? supply_forward_pass(&device) : KD_OK;
    return status != KD_OK ? status : act(&device);
  });
}

kd_status run(const kd_call *call) { return prepared(call, launch); }

kd_status measure(const kd_call *call, int32_t, int32_t count, double *seconds) {
  return prepared(
      call, [&](const kd_call *device) { return kd_cuda_time(device, launch, count, seconds); });
}

/* NULL, or why cuDNN cannot run here. */
const char *start_cudnn() {
  cudnnStatus_t status = cudnnCreatePoolingDescriptor(&pooling);
  if (status == CUDNN_STATUS_SUCCESS) status = cudnnCreateTensorDescriptor(&cells);
  if (status == CUDNN_STATUS_SUCCESS) status = cudnnCreateTensorDescriptor(&pooled);
  if (const char *reason = kd_cuda_unavailable()) return reason;
  if (status == CUDNN_STATUS_SUCCESS) status = cudnnCreate(&handle);
  return status == CUDNN_STATUS_SUCCESS ? nullptr : cudnnGetErrorString(status);
}

} // namespace

KD_TARGET(target, options) {
  impl_option choices[] = {{"nan", "propagate|ignore", 0}, {"deterministic", "yes|no", 0}};
  target->bad_options = impl_read_options(options, choices, 2);
  const bool propagate = choices[0].chosen == 0;
  nan_mode = propagate ? CUDNN_PROPAGATE_NAN : CUDNN_NOT_PROPAGATE_NAN;
  max_mode = choices[1].chosen == 0 ? CUDNN_POOLING_MAX_DETERMINISTIC : CUDNN_POOLING_MAX;

  static char version[32];
  const size_t number = cudnnGetVersion();
  snprintf(version, sizeof version, "%zu.%zu.%zu", number / 10000, number / 100 % 100,
           number % 100);
  target->name = "cudnn";
  target->version = version;
  target->offers = "maxpool maxpool_grad avgpool avgpool_grad f32 f64 f16 bf16 nchw nhwc padding "
                   "rectangular";
  // Only what the switches promise is declared. The other conventions are left to probing.
  target->profile = propagate ? "nan=propagate" : "nan=ignore maxpool_grad.nan_grad=drop";
  target->unavailable = start_cudnn();
  target->run = run;
  target->output_size = output_size;
  target->measure = measure;
}
