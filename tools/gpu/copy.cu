/* A yardstick for bench.c, not a kernel to check: its `measure` times a device-to-device copy that
 * moves as many bytes as the call's tensors hold. */
#include "kerndiff_cuda.h"

static kd_status measure(const kd_call *call, int32_t, int32_t count, double *seconds) {
  size_t traffic = 0;
  for (const kd_cuda::Mirror &mirror : kd_cuda::mirrors())
    if ((call->*mirror.member).rank) traffic += kd_cuda::extent_in_bytes(call->*mirror.member);
  const size_t bytes = traffic / 2; // each is read and written
  static kd_cuda::Guarded from, to;
  if (kd_status status = kd_cuda_status(call, from.open(bytes))) return status;
  if (kd_status status = kd_cuda_status(call, to.open(bytes))) return status;
  const auto copy = [&](const kd_call *) {
    return cudaMemcpyAsync(to.data(), from.data(), bytes, cudaMemcpyDeviceToDevice);
  };
  return kd_cuda_time(call, copy, count, seconds);
}

KD_TARGET(target, options) {
  target->name = "copy";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *) { return kd_status(KD_UNSUPPORTED); };
  target->measure = measure;
}
