/* The `cudnn` target: cuDNN's pooling, convolution and softmax, in the legacy API. */
#include "../../options.h"
#include "conv.cuh"
#include "pooling.cuh"
#include "softmax.cuh"

namespace {

const Family &family_of(const kd_call *call) {
  return impl_is_conv(call->op) ? conv::family : pooling::family;
}

bool fits_int(const kd_tensor &tensor) {
  double count = 1;
  for (int axis = 0; axis < tensor.rank; axis++) count *= double(tensor.size[axis]);
  return count >= 1 && count <= INT32_MAX;
}

/* Why the API has no way to express the call, or NULL. */
const char *obstacle(const kd_call *call) {
  const kd_window &window = call->window;
  if (call->op > KD_CONV_GRAD_WEIGHT) return "cuDNN has no such operator";
  if (call->dtype < KD_F32 || call->dtype > KD_BF16) return "only floating-point types are sent";
  if (call->layout == KD_STRIDED) return "only dense tensors are sent";
  if (!fits_int(*impl_input(call))) return "a tensor must have 1 to 2^31 - 1 elements";
  for (int i = 0; i < window.rank; i++) {
    if (window.pad_before[i] != window.pad_after[i]) return "cuDNN pads both sides alike";
    if (std::max({window.kernel[i], window.stride[i], window.dilation[i], window.pad_before[i]}) >
        INT32_MAX)
      return "an attribute must fit an int";
    const int64_t span = (window.kernel[i] - 1) * window.dilation[i] + 1;
    const int64_t room = impl_input(call)->size[2 + i] + 2 * window.pad_before[i] - span;
    if (room < 0) return "a tensor must not be empty";
    if (window.ceil_mode && window.stride[i] > 0 && room % window.stride[i] != 0)
      return "cuDNN's pooling has no ceil mode";
  }
  return nullptr;
}

/* Sets every descriptor but `output`. */
kd_status describe_input(const kd_call *call) {
  if (const char *reason = obstacle(call)) return impl_refuse(call, KD_UNSUPPORTED, "%s", reason);
  if (kd_status status = family_of(call).describe(call)) return status;
  return describe_tensor(call, impl_input(call)->size, impl_input(call)->rank, input);
}

kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  if (kd_status status = describe_input(call)) return status;
  int all[MAX_AXES] = {};
  const cudnnStatus_t status = family_of(call).output_size(2 + spatial_axes(call), all);
  std::copy_n(all + 2, call->window.rank, size);
  return status_of(call, status);
}

/* Calls act with all that the family's launch needs made ready. */
template <class Act> kd_status prepared(const kd_call *call, Act act) {
  const kd_tensor &windows = *impl_output(call);
  if (kd_status status = describe_input(call)) return status;
  if (!fits_int(windows)) return impl_refuse(call, KD_UNSUPPORTED, "too many windows");
  if (kd_status status = describe_tensor(call, windows.size, windows.rank, output)) return status;
  return kd_cuda_run(call, [&](kd_call device) {
    const kd_status status = family_of(call).prepare(&device);
    return status != KD_OK ? status : act(&device);
  });
}

kd_status run(const kd_call *call) { return prepared(call, family_of(call).launch); }

kd_status measure(const kd_call *call, int32_t, int32_t count, double *seconds) {
  return prepared(call, [&](const kd_call *device) {
    return kd_cuda_time(device, family_of(call).launch, count, seconds);
  });
}

/* NULL, or why cuDNN cannot run here. */
const char *start_cudnn() {
  cudnnStatus_t status = cudnnCreatePoolingDescriptor(&pooling::descriptor);
  if (!status) status = cudnnCreateConvolutionDescriptor(&conv::descriptor);
  if (!status) status = cudnnCreateFilterDescriptor(&conv::weights);
  for (cudnnTensorDescriptor_t *tensor : {&input, &output, &conv::bias})
    if (!status) status = cudnnCreateTensorDescriptor(tensor);
  if (const char *reason = kd_cuda_unavailable()) return reason;
  if (!status) status = cudnnCreate(&handle);
  return status ? cudnnGetErrorString(status) : nullptr;
}

} // namespace

KD_TARGET(target, options) {
  enum { NANS, DETERMINISTIC, MATH, ALGORITHM, OPTIONS };
  impl_option choices[OPTIONS] = {{"nan", "propagate|ignore", 0},
                                  {"deterministic", "yes|no", 0},
                                  {"math", "tf32|fma", 0},
                                  {"algorithm", "gemm|any", 0}};
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  const bool propagate = choices[NANS].chosen == 0;
  pooling::nan_mode = propagate ? CUDNN_PROPAGATE_NAN : CUDNN_NOT_PROPAGATE_NAN;
  deterministic = choices[DETERMINISTIC].chosen == 0;
  conv::allow_tf32 = choices[MATH].chosen == 0;
  conv::allow_transforms = choices[ALGORITHM].chosen == 1;

  static char version[32], profile[128];
  const size_t number = cudnnGetVersion();
  snprintf(version, sizeof version, "%zu.%zu.%zu", number / 10000, number / 100 % 100,
           number % 100);
  // cuDNN needs aligned tensors, and its tensor-core kernels 16 bytes.
  // Beyond that, only what the switches promise is declared. The other conventions are left to
  // probing.
  snprintf(profile, sizeof profile, "align=16 %s%s",
           propagate ? "nan=propagate" : "nan=ignore maxpool_grad.nan_grad=drop",
           conv::allow_tf32 ? " multiply=tf32" : "");
  target->name = "cudnn";
  target->version = version;
  target->offers =
      "maxpool maxpool_grad avgpool avgpool_grad conv conv_grad_input conv_grad_weight f32 f64 f16 "
      "bf16 nchw nhwc padding rectangular dilation groups bias softmax softmax_grad log_softmax "
      "log_softmax_grad";
  target->profile = profile;
  target->unavailable = start_cudnn();
  target->run = run;
  target->run_named = [](const kd_named_call *call) { return kd_cuda_run(call, launch_softmax); };
  target->output_size = output_size;
  target->measure = measure;
}
