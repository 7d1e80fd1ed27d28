/* The pooling kernels, behind one function. */
#ifndef IMPL_CUDA_POOL_H
#define IMPL_CUDA_POOL_H

#include "kerndiff.h"

/* Queues a valid call, whose tensors are on the device, on the default stream. */
kd_status cuda_pool(const kd_call *call, bool propagate_nan);

#endif
