/* A call as a pickle of tuples and integers. Python turns that into objects in one step, where
 * picking the fields out of a struct would cost it more than most calls do. */
#ifndef KD_PYTHON_PICKLE_H
#define KD_PYTHON_PICKLE_H

#include "tensors.h"

/* Writes what read_call in kerndiff/call.py takes, and then each tensor's place. Returns the
 * length. */
size_t kd_pickle_call(char out[KD_CALL_SIZE], const kd_call *call, const kd_copies *copies);

#endif
