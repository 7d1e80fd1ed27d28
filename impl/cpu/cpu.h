/* The kernels for CPUs, and how their parts fit.
 *
 * target.c picks an instruction set, and hands each call to a family of operators: pooling
 * (pool.h), depth.c, conv.c or pad.c. A family checks the call, cuts it up and deals it to threads,
 * in code that knows no element type. The loops that touch elements are in kernels.c and its
 * headers, which are compiled once for each instruction set and type. Dense pooling has a
 * faster way in rows/, and the commonest f32 calls with channels first one in tuned/. */
#ifndef CPU_H
#define CPU_H

#include <stddef.h>

#include "axis.h"

enum { CACHE_LINE = 64 };

/* Several vectors go through a loop together, to hide the latency of each. */
enum { GROUP_VECTORS = 4 };

typedef struct cpu_plan cpu_plan;
typedef struct cpu_slab cpu_slab;
typedef struct cpu_block cpu_block;
typedef struct cpu_line cpu_line;
typedef struct cpu_row_kernels cpu_row_kernels;

/* What one compilation of kernels.c provides. An element is what a tensor holds, and a lane what
 * arithmetic is done in. */
typedef struct cpu_kernels {
  int64_t element_size, lane_size, lanes;
  bool integer;
  /* By kd_op; NULL where the type has no such operator. */
  void (*pool[KD_AVGPOOL_GRAD + 1])(cpu_slab *slab);
  /* Each makes a whole call faster than those would, or returns false. Each may be NULL. */
  bool (*tuned)(const cpu_plan *plan, int threads);
  bool (*by_rows)(const cpu_plan *plan, const struct cpu_kernels *kernels, int threads);
  const cpu_row_kernels *rows; /* what by_rows runs */

  /* The rest are for floats alone. product.h describes the first four. */
  void (*pack)(const cpu_block *block, const void *elements);
  void (*unpack)(const cpu_block *block, void *elements);
  void (*multiply)(const cpu_block *sums, const cpu_block *left, bool turned,
                   const cpu_block *right);
  void (*multiply_along)(const cpu_line *line);
  /* Elements that lie `step` apart are added to lanes that are adjacent, or set from them. */
  void (*add_line)(void *sums, const void *elements, int64_t step, int64_t count);
  void (*store_line)(void *elements, int64_t step, const void *sums, int64_t count);
} cpu_kernels;

typedef struct cpu_settings {
  int threads;
  bool beyond_cache; /* treat every call as too large for it */
  bool streams;      /* whether the outputs of such a call bypass the cache, or are prefetched */
} cpu_settings;

/* Any status but KD_OK comes with its reason in call->message. */
typedef struct cpu_family {
  kd_status (*run)(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings);
  kd_status (*output_size)(const kd_call *call, int64_t *size);
} cpu_family;

extern const cpu_family cpu_pooling, cpu_depth_pooling, cpu_convolution, cpu_padding;

/* 0 for a tensor that the operator does not use. */
static inline int64_t cpu_elements_of(const kd_tensor *tensor) {
  int64_t count = tensor->rank > 0;
  for (int i = 0; i < tensor->rank; i++) count *= tensor->size[i];
  return count;
}

/* Runs each lot of some work on a thread of its own, and says whether all of them succeeded. */
bool cpu_in_parallel(bool work(const void *context, int lot, int lots), const void *context,
                     int lots);

#endif
