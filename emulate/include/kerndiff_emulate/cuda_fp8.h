/* The 8-bit types, by name only: no operator has them, and files include this without using it. */
#ifndef KD_EMULATE_CUDA_FP8_H
#define KD_EMULATE_CUDA_FP8_H

#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };

KD_REFUSED_FUNCTION(__half_raw, __nv_cvt_fp8_to_halfraw, "8-bit floating point")
KD_REFUSED_FUNCTION(__nv_fp8_storage_t, __nv_cvt_halfraw_to_fp8, "8-bit floating point")
KD_REFUSED_FUNCTION(__nv_fp8_storage_t, __nv_cvt_float_to_fp8, "8-bit floating point")

template <__nv_fp8_interpretation_t> struct kd_fp8 {
  __nv_fp8_storage_t __x;
  kd_fp8() = default;
  explicit kd_fp8(float value) : __x(__nv_cvt_float_to_fp8(value)) {}
  explicit operator float() const { return __half(__nv_cvt_fp8_to_halfraw(__x)); }
};
typedef kd_fp8<__NV_E4M3> __nv_fp8_e4m3;
typedef kd_fp8<__NV_E5M2> __nv_fp8_e5m2;

#endif
