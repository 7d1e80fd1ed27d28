/* cuDNN's softmax and log-softmax, and their gradients, which it works out from the output. */
#ifndef CUDNN_SOFTMAX_CUH
#define CUDNN_SOFTMAX_CUH

#include "../../named.h"
#include "common.cuh"

inline kd_status launch_softmax(const kd_named_call *named) {
  kd_call call = {};
  call.dtype = named->dtype;
  call.message = named->message;
  const int64_t size[] = {kd_get_size(named, "rows"), kd_get_size(named, "cols")};
  const bool is_log = impl_is(named, "log_softmax") || impl_is(named, "log_softmax_grad");
  if (!is_log && !impl_is(named, "softmax") && !impl_is(named, "softmax_grad"))
    return impl_decline(named, "cuDNN has no such operator");
  if (size[0] * size[1] > INT32_MAX) return impl_decline(named, "a tensor must fit an int");
  if (kd_status status = describe_tensor(&call, size, 2, input)) return status;
  const cudnnSoftmaxAlgorithm_t algorithm = is_log ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
  const cudnnSoftmaxMode_t mode = CUDNN_SOFTMAX_MODE_INSTANCE;
  const void *one = factor(&call, 1), *zero = factor(&call, 0);
  void *y = kd_get_data(named, "y"), *dx = kd_get_data(named, "dx");
  if (!y) return impl_decline(named, "its gradient needs y");
  return status_of(&call, dx ? cudnnSoftmaxBackward(handle, algorithm, mode, one, input, y, input,
                                                    kd_get_data(named, "dy"), zero, input, dx)
                             : cudnnSoftmaxForward(handle, algorithm, mode, one, input,
                                                   kd_get_data(named, "x"), zero, input, y));
}

#endif
