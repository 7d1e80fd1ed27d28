/* IEEE half precision. */
#ifndef KD_EMULATE_CUDA_FP16_H
#define KD_EMULATE_CUDA_FP16_H

#include "kd/narrow.h"

typedef kd_emulate::Raw<10> __half_raw;
typedef kd_emulate::Narrow<10> __half, half, __nv_half, nv_half;
typedef kd_emulate::Pair<__half> __half2, half2, __nv_half2, nv_half2;

KD_NARROW_FUNCTIONS(__half, half)

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)

#endif
