/* A worker and its Python take turns, so they do best on one processor: waking an idle one can cost
 * several times what a small call does. */
#ifndef KD_PYTHON_AFFINITY_H
#define KD_PYTHON_AFFINITY_H

#include <sys/types.h>

/* To be called before each request. Binds this thread and `python`, a thread's id, to the processor
 * that the scheduler last chose, and now and then lets it choose again. */
void kd_stay_together(pid_t python);

/* Gives both threads all their processors back, until kd_stay_together next binds them. */
void kd_come_apart(pid_t python);

#endif
