/* What cuDNN's pooling and convolution share. Both take two or three spatial axes, so one axis is
 * sent as two, and neither has uneven padding or ceil mode. */
#ifndef CUDNN_COMMON_CUH
#define CUDNN_COMMON_CUH

#include <cudnn.h>

#include <algorithm>
#include <array>

#include "../../answer.h"
#include "../../calls.h"
#include "kerndiff_cuda.h"

constexpr int MAX_AXES = 2 + KD_MAX_SPATIAL;

inline cudnnHandle_t handle;
/* x and dx have the first's sizes; y and dy have the second's. */
inline cudnnTensorDescriptor_t input, output;
inline bool deterministic;

/* A family of operators. Each function may rely on those before it having given KD_OK. */
struct Family {
  /* Sets the family's own descriptors. */
  kd_status (*describe)(const kd_call *call);
  cudnnStatus_t (*output_size)(int rank, int *size);
  /* Given the call on the device, does all that comes before the kernel. */
  kd_status (*prepare)(kd_call *call);
  kd_status (*launch)(const kd_call *call);
};

inline kd_status status_of(const kd_call *call, cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return KD_OK;
  const int category = CUDNN_STATUS_CATEGORY(status);
  const kd_status ours = category == CUDNN_STATUS_NOT_SUPPORTED ? KD_UNSUPPORTED
                         : category == CUDNN_STATUS_BAD_PARAM   ? KD_INVALID
                                                                : KD_FAILED;
  return impl_refuse(call, ours, "%s", cudnnGetErrorString(status));
}

inline int spatial_axes(const kd_call *call) { return std::max(call->window.rank, 2); }

/* Values as cuDNN takes them, followed by those of an axis that changes nothing. */
inline std::array<int, MAX_AXES> ints(const int64_t *values, int count, int otherwise) {
  std::array<int, MAX_AXES> result;
  result.fill(otherwise);
  std::copy_n(values, count, result.begin());
  return result;
}

inline cudnnDataType_t type_of(const kd_call *call) {
  static const cudnnDataType_t types[] = {CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF,
                                          CUDNN_DATA_BFLOAT16};
  return types[call->dtype - KD_F32];
}

inline cudnnTensorFormat_t format_of(const kd_call *call) {
  return call->layout == KD_CHANNELS_LAST ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
}

/* Strides are worked out afresh, as a call's may be anything along an axis of one cell, and cuDNN
 * tells the layout by them. */
inline kd_status describe_tensor(const kd_call *call, const int64_t *size, int rank,
                                 cudnnTensorDescriptor_t into) {
  return status_of(call, cudnnSetTensorNdDescriptorEx(into, format_of(call), type_of(call),
                                                      2 + spatial_axes(call),
                                                      ints(size, rank, 1).data()));
}

/* cuDNN's scale factors are double for double tensors, and float for the rest. */
inline const void *factor(const kd_call *call, int zero_or_one) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  if (call->dtype == KD_F64) return &doubles[zero_or_one];
  return &floats[zero_or_one];
}

#endif
