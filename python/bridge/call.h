/* A call, in the form that Python reads from the shared memory. */
#ifndef KD_PYTHON_CALL_H
#define KD_PYTHON_CALL_H

#include "tensors.h"

/* Returns how many bytes of `out` are in use. Every one of those is set, so that two calls can be
 * compared by them. */
size_t kd_write_call(kd_shared_call *out, const kd_call *call, const kd_copies *copies);
size_t kd_write_named_call(kd_shared_call *out, const kd_named_call *call, const kd_copies *copies);

#endif
