/* Reads the cause of a worker's death from what it printed. */
#ifndef KD_WORKER_CRASH_OUTPUT_H
#define KD_WORKER_CRASH_OUTPUT_H

#include "worker/verdict.h"

/* Returns whether the verdict now gives the cause. One that the worker has `explained` itself keeps
 * its kind. */
bool kd_read_crash_output(const char *output, bool explained, kd_verdict *verdict);
bool kd_ran_out_of_memory(const kd_verdict *verdict);

#endif
