/* What this machine is, and what it has to spare. All of it comes from /proc and /sys, and what
 * cannot be read there is taken to be the least. */
#ifndef KD_BASE_MACHINE_H
#define KD_BASE_MACHINE_H

#include <sys/types.h>

#include "base/base.h"

/* "AMD EPYC (family 25, model 1) with avx2", for the caller to free. */
char *kd_processor_text(void);

/* Watches, for a moment, the cores that this process may run on. It gives at least 1. */
int kd_idle_cores(void);
/* In bytes. */
double kd_free_memory(void);

/* The tightest limits of a control group and those above it; INFINITY where there is none. */
typedef struct {
  double cores, bytes;
} kd_quota;

/* `list` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. */
kd_quota kd_quota_of(const char *list, const char *mount);

/* What a process and its descendants hold. */
typedef struct {
  double bytes;
  int busy_threads; /* the most that one of them has, of threads that have done some work */
  bool has_gpu;
} kd_holdings;

kd_holdings kd_holdings_of(pid_t process);

#endif
