/* The built-in variables. The scheduler sets them whenever it resumes a thread. */
#ifndef KD_EMULATE_DEVICE_LAUNCH_PARAMETERS_H
#define KD_EMULATE_DEVICE_LAUNCH_PARAMETERS_H

#include "vector_types.h"

#pragma GCC visibility push(hidden)
// Defined here, so that the compiler knows that a read of one needs no check.
inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;
#pragma GCC visibility pop
constexpr int warpSize = 32;

#endif
