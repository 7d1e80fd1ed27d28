/* cuDNN's pooling functions, which have no dilation or argmax. */
#ifndef CUDNN_POOLING_CUH
#define CUDNN_POOLING_CUH

#include "common.cuh"

namespace pooling {

inline cudnnNanPropagation_t nan_mode;
inline cudnnPoolingDescriptor_t descriptor;

inline kd_status describe(const kd_call *call) {
  const kd_window &window = call->window;
  const int rank = window.rank;
  if (call->argmax.rank) return impl_refuse(call, KD_UNSUPPORTED, "cuDNN's pooling has no argmax");
  if (std::count(window.dilation, window.dilation + rank, 1) != rank)
    return impl_refuse(call, KD_UNSUPPORTED, "cuDNN's pooling has no dilation");
  const cudnnPoolingMode_t average = window.count_pad ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  const cudnnPoolingMode_t max =
      deterministic ? CUDNN_POOLING_MAX_DETERMINISTIC : CUDNN_POOLING_MAX;
  const bool averages = call->op == KD_AVGPOOL || call->op == KD_AVGPOOL_GRAD;
  return status_of(call, cudnnSetPoolingNdDescriptor(descriptor, averages ? average : max, nan_mode,
                                                     spatial_axes(call),
                                                     ints(window.kernel, rank, 1).data(),
                                                     ints(window.pad_before, rank, 0).data(),
                                                     ints(window.stride, rank, 1).data()));
}

inline cudnnStatus_t output_size(int rank, int *size) {
  return cudnnGetPoolingNdForwardOutputDim(descriptor, input, rank, size);
}

inline kd_status forward(const kd_call *call, const void *x, void *y) {
  return status_of(call, cudnnPoolingForward(handle, descriptor, factor(call, 1), input, x,
                                             factor(call, 0), output, y));
}

/* The backward pass wants x and y, as training would have them. An average's has neither, and
 * gets zeros. */
inline kd_status prepare(kd_call *device) {
  if (!device->dx.rank) return KD_OK;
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

inline kd_status launch(const kd_call *call) {
  if (!call->dx.rank) return forward(call, call->x.data, call->y.data);
  return status_of(call, cudnnPoolingBackward(handle, descriptor, factor(call, 1), output,
                                              call->y.data, output, call->dy.data, input,
                                              call->x.data, factor(call, 0), input, call->dx.data));
}

inline const Family family = {describe, output_size, prepare, launch};

} // namespace pooling

#endif
