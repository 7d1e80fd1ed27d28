/* Asynchronous copies to shared memory. They end at once, so a missing wait is not caught. */
#ifndef KD_EMULATE_CUDA_PIPELINE_H
#define KD_EMULATE_CUDA_PIPELINE_H

#include "cuda_runtime.h"

inline void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
  memcpy(to, from, bytes - zeros);
  memset(static_cast<char *>(to) + bytes - zeros, 0, zeros);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(size_t) {}

#endif
