/* The `cuda` target, and `cuda-emu`, which is the same source built for the emulator. */
#include <initializer_list>

#include "../answer.h"
#include "../calls.h"
#include "../options.h"
#include "kerndiff_cuda.h"
#include "kernels.h"

static bool propagate_nan, measures_copy;

/* The rule that a call breaks, or NULL. */
static const char *broken_rule(const kd_call *call) {
  const kd_window &window = call->window;
  const bool across_channels = call->op == KD_DEPTH_MAXPOOL;
  const auto divides = [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; };
  for (int i = 0; i < window.rank && !impl_is_adaptive(call->op); i++) {
    if (window.kernel[i] < 1 || window.stride[i] < 1 || window.dilation[i] < 1)
      return "a kernel, stride or dilation must be at least 1";
    if (window.pad_before[i] < 0 || window.pad_after[i] < 0) return "a pad must not be negative";
    if (across_channels && (window.kernel[i] > 1 || window.stride[i] > 1))
      return "a window may cross channels or space, not both";
  }
  const int64_t channels = impl_input(call)->size[1];
  if (across_channels && (!divides(call->depth, channels) || call->depth_stride != call->depth))
    return "a depth must divide the channels, and equal its stride";
  if (impl_is_conv(call->op) &&
      !(divides(call->groups, channels) && divides(call->groups, impl_output(call)->size[1])))
    return "the groups must divide the channels of both sides";
  return nullptr;
}

static kd_status check_call(const kd_call *call) {
  if (const char *rule = broken_rule(call)) return impl_refuse(call, KD_INVALID, "%s", rule);
  if (impl_is_pad(call->op) && call->border.mode != KD_CONSTANT &&
      impl_elements(impl_input(call)) == 0 && impl_elements(impl_output(call)) > 0)
    return impl_refuse(call, KD_INVALID, "an empty axis has no cell to repeat");
  return KD_OK;
}

static kd_status output_size(const kd_call *call, int64_t *size) {
  if (kd_status status = check_call(call)) return status;
  const kd_window &window = call->window;
  const kd_tensor &input = *impl_input(call);
  for (int i = 0; i < input.rank && impl_is_pad(call->op); i++)
    size[i] = call->border.before[i] + input.size[i] + call->border.after[i];
  for (int i = 0; i < window.rank; i++) {
    size[i] = impl_output(call)->size[2 + i];
    if (impl_is_adaptive(call->op)) continue; // the caller chooses
    const int64_t end = window.pad_before[i] + input.size[2 + i];
    const int64_t span = (window.kernel[i] - 1) * window.dilation[i] + 1, stride = window.stride[i];
    const int64_t room = end + window.pad_after[i] - span + (window.ceil_mode ? stride - 1 : 0);
    size[i] = room < 0 ? 0 : room / stride + 1;
    if (window.ceil_mode && (size[i] - 1) * stride >= end) size[i]--;
  }
  return KD_OK;
}

static kd_status launch(const kd_call *call) { return cuda_launch(call, propagate_nan); }

static kd_status run(const kd_call *call) {
  if (kd_status status = check_call(call)) return status;
  return kd_cuda_run(call, launch);
}

/* The yardstick for a kernel's time: a device-to-device copy that moves as many bytes as the call's
 * tensors hold. The kernel runs once beforehand, as `kerndiff bench` judges the outputs. */
static kd_status measure_copy(const kd_call *call, int32_t count, double *seconds) {
  if (kd_status status = run(call)) return status;
  size_t traffic = 0;
  for (const kd_tensor &tensor : {call->x, call->y, call->argmax, call->dy, call->dx, call->w,
                                  call->bias, call->dw, call->value})
    if (tensor.rank) traffic += kd_cuda::extent_in_bytes(tensor);
  const size_t bytes = traffic / 2; // each is read and written
  static kd_cuda::Guarded from, to;
  for (kd_cuda::Guarded *memory : {&from, &to})
    if (cudaError_t error = memory->open(bytes)) return kd_cuda::allocation_status(call, error);
  const auto copy = [&](const kd_call *) {
    return cudaMemcpyAsync(to.data(), from.data(), bytes, cudaMemcpyDeviceToDevice);
  };
  return kd_cuda_time(call, copy, count, seconds);
}

static kd_status measure(const kd_call *call, int32_t, int32_t count, double *seconds) {
  if (measures_copy) return measure_copy(call, count, seconds);
  if (kd_status status = check_call(call)) return status;
  return kd_cuda_measure(call, launch, count, seconds);
}

#define OFFERS                                                                                     \
  "maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad conv "             \
  "conv_grad_input conv_grad_weight pad pad_grad adaptive_maxpool adaptive_maxpool_argmax "        \
  "adaptive_maxpool_grad adaptive_maxpool_grad_argmax adaptive_avgpool adaptive_avgpool_grad "     \
  "depth_maxpool any_padding padding rectangular dilation ceil empty groups bias"
#define PROFILE "ties=first index=plane last_window=drop round=away conv_pad=skip validates=yes"

KD_TARGET(target, options) {
  enum { NANS, MEASURE, OPTIONS };
  impl_option choices[OPTIONS] = {{"nan", "propagate|ignore", 0}, {"measure", "kernel|copy", 0}};
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  propagate_nan = choices[NANS].chosen == 0;
  measures_copy = choices[MEASURE].chosen == 1;
  target->profile =
      propagate_nan
          ? "nan=propagate nan_index=first " PROFILE
          : "nan=ignore maxpool_grad.nan_grad=drop adaptive_maxpool_grad.nan_grad=drop " PROFILE;
  target->run = run;
  target->output_size = output_size;
  target->measure = measure;
#ifdef KD_EMULATED
  target->name = "cuda-emu";
  target->version = "emulated on the CPU";
  target->offers = OFFERS;
#else
  static cudaDeviceProp device;
  target->name = "cuda";
  target->offers = OFFERS " huge";
  target->unavailable = kd_cuda_unavailable();
  if (!target->unavailable && cudaGetDeviceProperties(&device, 0) == cudaSuccess)
    target->version = device.name;
#endif
}
