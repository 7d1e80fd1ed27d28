/* cuDNN's convolution functions, each with the algorithm that its heuristics rank first among those
 * that the options admit. */
#ifndef CUDNN_CONV_CUH
#define CUDNN_CONV_CUH

#include "common.cuh"

namespace conv {

inline bool allow_tf32, allow_transforms; /* the transforms are Winograd's and Fourier's */
inline cudnnConvolutionDescriptor_t descriptor;
inline cudnnFilterDescriptor_t weights;
inline cudnnTensorDescriptor_t bias;

inline int algorithm;
inline size_t workspace_bytes;
inline kd_cuda::Guarded workspace;

inline cudnnMathType_t math_type(const kd_call *call) {
  if (call->dtype == KD_F16 || call->dtype == KD_BF16) return CUDNN_TENSOR_OP_MATH;
  return allow_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH;
}

/* The heuristics rank pairs of an algorithm and a math type. f32 keeps the type that was asked for,
 * as another could round its operands further than the profile concedes. */
inline cudnnMathType_t ranked_math_type(const kd_call *call, cudnnMathType_t ranked) {
  const bool may_narrow = ranked == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION || !allow_tf32;
  return call->dtype == KD_F32 && may_narrow ? math_type(call) : ranked;
}

inline kd_status describe(const kd_call *call) {
  const kd_window &window = call->window;
  const kd_tensor &w = *impl_weights(call);
  const int rank = window.rank;
  if (impl_elements(&w) > INT32_MAX) return impl_refuse(call, KD_UNSUPPORTED, "too many weights");
  if (call->bias.rank) {
    if (call->dtype > KD_F64)
      return impl_refuse(call, KD_UNSUPPORTED, "adding a bias would round a 16-bit sum twice");
    const int64_t size[] = {1, call->bias.size[0]};
    if (kd_status status = describe_tensor(call, size, 2, bias)) return status;
  }
  cudnnStatus_t status = cudnnSetConvolutionNdDescriptor(
      descriptor, spatial_axes(call), ints(window.pad_before, rank, 0).data(),
      ints(window.stride, rank, 1).data(), ints(window.dilation, rank, 1).data(),
      CUDNN_CROSS_CORRELATION, call->dtype == KD_F64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  if (!status) status = cudnnSetConvolutionGroupCount(descriptor, int(call->groups));
  if (!status) status = cudnnSetConvolutionMathType(descriptor, math_type(call));
  if (!status)
    status = cudnnSetFilterNdDescriptor(weights, type_of(call), format_of(call),
                                        2 + spatial_axes(call), ints(w.size, w.rank, 1).data());
  return status_of(call, status);
}

inline cudnnStatus_t output_size(int rank, int *size) {
  return cudnnGetConvolutionNdForwardOutputDim(descriptor, input, weights, rank, size);
}

inline bool is_transform(cudnnConvolutionFwdAlgo_t it) {
  return it >= CUDNN_CONVOLUTION_FWD_ALGO_FFT;
}
inline bool is_transform(cudnnConvolutionBwdDataAlgo_t it) {
  return it >= CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT;
}
inline bool is_transform(cudnnConvolutionBwdFilterAlgo_t it) {
  return it >= CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT && it != CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3;
}

/* Sets `algorithm` and opens `workspace`. The three passes differ only in their functions, which
 * take the descriptors of two inputs and of the result. */
template <class Ranked, class Rank, class Size, class First, class Second, class Result>
kd_status choose(const kd_call *call, Rank rank, Size size_workspace, First first, Second second,
                 Result result) {
  constexpr int most = 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT; // each with and without tensor cores
  Ranked ranked[most];
  int count = 0;
  if (cudnnStatus_t status = rank(handle, first, second, descriptor, result, most, &count, ranked))
    return status_of(call, status);
  for (const Ranked *it = ranked; it < ranked + count; it++) {
    if (it->status || (is_transform(it->algo) && !allow_transforms) ||
        (deterministic && it->determinism != CUDNN_DETERMINISTIC) ||
        cudnnSetConvolutionMathType(descriptor, ranked_math_type(call, it->mathType)) ||
        size_workspace(handle, first, second, descriptor, result, it->algo, &workspace_bytes))
      continue;
    algorithm = it->algo;
    return kd_cuda::allocation_status(call, workspace.open(workspace_bytes));
  }
  return impl_refuse(call, KD_UNSUPPORTED, "cuDNN has no such algorithm for this call");
}

inline kd_status prepare(kd_call *call) {
  if (call->dx.rank)
    return choose<cudnnConvolutionBwdDataAlgoPerf_t>(
        call, cudnnGetConvolutionBackwardDataAlgorithm_v7,
        cudnnGetConvolutionBackwardDataWorkspaceSize, weights, output, input);
  if (call->dw.rank)
    return choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
        call, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
        cudnnGetConvolutionBackwardFilterWorkspaceSize, input, output, weights);
  return choose<cudnnConvolutionFwdAlgoPerf_t>(call, cudnnGetConvolutionForwardAlgorithm_v7,
                                               cudnnGetConvolutionForwardWorkspaceSize, input,
                                               weights, output);
}

inline kd_status launch(const kd_call *call) {
  const void *one = factor(call, 1), *zero = factor(call, 0);
  cudnnStatus_t status;
  if (call->dx.rank)
    status =
        cudnnConvolutionBackwardData(handle, one, weights, call->w.data, output, call->dy.data,
                                     descriptor, cudnnConvolutionBwdDataAlgo_t(algorithm),
                                     workspace.data(), workspace_bytes, zero, input, call->dx.data);
  else if (call->dw.rank)
    status = cudnnConvolutionBackwardFilter(handle, one, input, call->x.data, output, call->dy.data,
                                            descriptor, cudnnConvolutionBwdFilterAlgo_t(algorithm),
                                            workspace.data(), workspace_bytes, zero, weights,
                                            call->dw.data);
  else
    status = cudnnConvolutionForward(handle, one, input, call->x.data, weights, call->w.data,
                                     descriptor, cudnnConvolutionFwdAlgo_t(algorithm),
                                     workspace.data(), workspace_bytes, zero, output, call->y.data);
  if (!status && call->bias.rank)
    status = cudnnAddTensor(handle, one, bias, call->bias.data, one, output, call->y.data);
  return status_of(call, status);
}

inline const Family family = {describe, output_size, prepare, launch};

} // namespace conv

#endif
