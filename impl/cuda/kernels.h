/* Every kernel, behind one function. */
#ifndef IMPL_CUDA_KERNELS_H
#define IMPL_CUDA_KERNELS_H

#include "kerndiff.h"

/* Queues a valid call, whose tensors are on the device, on the default stream. */
kd_status cuda_launch(const kd_call *call, bool propagate_nan);

#endif
