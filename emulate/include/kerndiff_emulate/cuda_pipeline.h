/* The primitives for asynchronous copies to shared memory. */
#ifndef KD_EMULATE_CUDA_PIPELINE_H
#define KD_EMULATE_CUDA_PIPELINE_H

#include "cuda_runtime.h"

KD_INLINE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
  kd_emulate::copy_async(to, from, bytes, bytes - zeros, bytes);
}
inline void __pipeline_commit() { kd_emulate::commit_copies(); }
inline void __pipeline_wait_prior(size_t groups_left) { kd_emulate::wait_for_copies(groups_left); }

#endif
