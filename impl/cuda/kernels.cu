/* Turns a call's type and operator into a template's arguments. The kernels share one translation
 * unit, since nvcc reads its 16-bit headers again for every file and architecture. */
#include "kernels.h"

#include "conv.cuh"
#include "pad.cuh"
#include "pool.cuh"

template <class T> static kd_status launch_as(const kd_call *call, bool propagate_nan) {
  if (call->op == KD_PAD) return pad<T>(call), KD_OK;
  if constexpr (!std::is_integral<T>::value) {
    if (call->op == KD_PAD_GRAD) return pad_gradient<T>(call), KD_OK;
    if (impl_is_conv(call->op)) return convolve<T>(call), KD_OK;
  }
  return pool<T>(call, propagate_nan);
}

kd_status cuda_launch(const kd_call *call, bool propagate_nan) {
  switch (call->dtype) {
  case KD_F32: return launch_as<float>(call, propagate_nan);
  case KD_F16: return launch_as<__half>(call, propagate_nan);
  case KD_BF16: return launch_as<__nv_bfloat16>(call, propagate_nan);
  case KD_F64: return launch_as<double>(call, propagate_nan);
  case KD_I8: return launch_as<int8_t>(call, propagate_nan);
  case KD_U8: return launch_as<uint8_t>(call, propagate_nan);
  case KD_I32: return launch_as<int32_t>(call, propagate_nan);
  case KD_I64: return launch_as<int64_t>(call, propagate_nan);
  default: return impl_refuse(call, KD_UNSUPPORTED, "this type has no kernel");
  }
}
