/* bfloat16. */
#ifndef KD_EMULATE_CUDA_BF16_H
#define KD_EMULATE_CUDA_BF16_H

#include "cuda_fp16.h" // as the toolkit's does

typedef kd_emulate::Raw<7> __nv_bfloat16_raw;
typedef kd_emulate::Narrow<7> __nv_bfloat16, nv_bfloat16;
typedef kd_emulate::Pair<__nv_bfloat16> __nv_bfloat162, nv_bfloat162;

KD_NARROW_FUNCTIONS(__nv_bfloat16, bfloat16)

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)

#endif
