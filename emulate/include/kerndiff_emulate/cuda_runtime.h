/* CUDA for a host compiler. This folder stands in for the toolkit's headers, under their names,
 * and this file is included before the user's source, as nvcc includes the real one. */
#ifndef KD_EMULATE_CUDA_RUNTIME_H
#define KD_EMULATE_CUDA_RUNTIME_H

// nvcc's own headers bring these in, and sources rely on it.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <type_traits>
#include <utility>

#define KD_EMULATED 1
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define __CUDA_ARCH__ 800
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000

// These three outlive the preprocessor, for emulate/rewrite/cuda_source.c to rewrite.
#define __global__ __global__
#define __shared__ __shared__
#define __launch_bounds__ __launch_bounds__

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
// nvcc moves no access across a barrier, and clang would move a restricted one.
#define __restrict__
#define __restrict
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

#include "cuda_runtime_api.h"
#include "device_atomic_functions.h"
#include "device_functions.h"
#include "device_launch_parameters.h"
#include "kd/copies.h"
#include "kd/launch.h"
#include "kd/ptx.h"
#include "kd/warp.h"
#include "vector_types.h"

#endif
