/* The pooling kernels for CPUs, and how their parts fit.
 *
 * target.c checks a call and picks an instruction set. pool.c cuts the call into slabs, which share
 * no output. walk.c cuts a slab into runs: rows of windows that all have one shape, so that padding
 * never reaches a kernel. kernels.c, compiled once for each instruction set and element type, pools
 * one run. Every call has three spatial axes here; those that it lacks have one cell. */
#ifndef CPU_H
#define CPU_H

#include <stdbool.h>
#include <stddef.h>

#include "kerndiff.h"

enum { DEPTH, HEIGHT, WIDTH, AXES };

typedef struct cpu_axis {
  int64_t size, kernel, stride, dilation, before, after;
  int64_t windows;
  int64_t inner_begin, inner_end; /* the windows that lie wholly within the input */
} cpu_axis;

/* A position, or the distance between two, counted in the elements of each tensor. */
typedef struct cpu_place {
  int64_t x;
  int64_t pooled; /* y or dy */
  int64_t argmax;
  int64_t channel; /* within the slab */
  int64_t cell;    /* within the plane, row-major: what an argmax holds */
} cpu_place;

/* The taps of a window that fall on the input. */
typedef struct cpu_taps {
  int64_t count[AXES];
  int64_t x_step[AXES], cell_step[AXES];
  int64_t x_reach, cell_reach; /* from the first tap to the last */
  int64_t total;
  double divisor; /* of an average; at least 1 */
} cpu_taps;

typedef struct cpu_run {
  cpu_taps taps;
  int64_t windows;
  cpu_place at;   /* the first window and its first tap; at.cell is -1 where there is no tap */
  cpu_place step; /* from one window to the next */
  bool within;    /* vectors do better along the taps of one window than across the windows */
} cpu_run;

/* Where a slab's gradient adds up: dense, in f32 or f64. It is dx itself where dx is like that.
 * Memory is cleared just ahead of its first use, so that it passes through the cache once. */
typedef struct cpu_sums {
  void *data;
  int64_t channel_step, cell_step;
  int64_t size, cleared;
} cpu_sums;

/* Some channels of one image. */
typedef struct cpu_slab {
  const void *x;
  int64_t x_dense_size; /* the elements of x if it has no gaps, otherwise 0 */
  void *pooled;
  int64_t *argmax;
  cpu_sums sums;
  cpu_place origin;
  int64_t channels;
} cpu_slab;

typedef void cpu_kernel(cpu_slab *slab, const cpu_run *run);

/* What one compilation of kernels.c provides. */
typedef struct cpu_kernels {
  size_t element_size, sum_size;
  cpu_kernel *pool[KD_AVGPOOL_GRAD + 1]; /* by kd_op; NULL where the type has no such operator */
  /* Clears what the slab's runs did not reach. */
  void (*finish_sums)(cpu_sums *sums);
  /* Rounds `count` sums to the element type, and stores them `step` elements apart. */
  void (*store_sums)(void *to, int64_t step, const void *sums, int64_t count);
} cpu_kernels;

/* What is the same for every slab of a call. */
typedef struct cpu_plan {
  cpu_axis axis[AXES];
  cpu_place channel_stride, stride[AXES]; /* to the next cell of x, and the next window's outputs */
  bool count_pad;
  bool by_rows; /* finish each row of windows before the next, as suits channels-last memory */
  cpu_kernel *kernel;
} cpu_plan;

static inline int64_t cpu_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cpu_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* The next whole number at or above a / b, for b > 0 and a of either sign. */
static inline int64_t cpu_divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }

/* Works out the call's axes, or says in call->message why its window is KD_INVALID. */
kd_status cpu_read_axes(const kd_call *call, cpu_axis axis[AXES]);

/* Calls plan->kernel on runs that cover each of the slab's windows once. */
void cpu_walk(const cpu_plan *plan, cpu_slab *slab);

kd_status cpu_pool(const kd_call *call, const cpu_kernels *kernels);

#endif
