/* The `cuda` target, and `cuda-emu`, which is the same source built for the emulator. */
#include "../answer.h"
#include "../options.h"
#include "kerndiff_cuda.h"
#include "pool.h"

static bool propagate_nan;

static kd_status check_window(const kd_call *call) {
  const kd_window &window = call->window;
  for (int i = 0; i < window.rank; i++) {
    if (window.kernel[i] < 1 || window.stride[i] < 1 || window.dilation[i] < 1)
      return impl_refuse(call, KD_INVALID, "a kernel, stride or dilation must be at least 1");
    if (window.pad_before[i] < 0 || window.pad_after[i] < 0)
      return impl_refuse(call, KD_INVALID, "a pad must not be negative");
  }
  return KD_OK;
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  if (kd_status status = check_window(call)) return status;
  const kd_window &window = call->window;
  for (int i = 0; i < window.rank; i++) {
    const int64_t end = window.pad_before[i] + (call->x.rank ? call->x : call->dx).size[2 + i];
    const int64_t span = (window.kernel[i] - 1) * window.dilation[i] + 1, stride = window.stride[i];
    const int64_t room = end + window.pad_after[i] - span + (window.ceil_mode ? stride - 1 : 0);
    size[i] = room < 0 ? 0 : room / stride + 1;
    if (window.ceil_mode && (size[i] - 1) * stride >= end) size[i]--;
  }
  return KD_OK;
}

static kd_status launch(const kd_call *call) { return cuda_pool(call, propagate_nan); }

static kd_status run(const kd_call *call) {
  if (kd_status status = check_window(call)) return status;
  return kd_cuda_run(call, launch);
}

static kd_status measure(const kd_call *call, int32_t, int32_t count, double *seconds) {
  if (kd_status status = check_window(call)) return status;
  return kd_cuda_measure(call, launch, count, seconds);
}

#define OFFERS "any_padding padding rectangular dilation ceil empty"
#define PROFILE "ties=first index=plane last_window=drop round=away validates=yes"

KD_TARGET(target, options) {
  impl_option nan_option = {"nan", "propagate|ignore", 0};
  target->bad_options = impl_read_options(options, &nan_option, 1);
  propagate_nan = nan_option.chosen == 0;
  target->profile = propagate_nan ? "nan=propagate nan_index=first " PROFILE
                                  : "nan=ignore maxpool_grad.nan_grad=drop " PROFILE;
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
