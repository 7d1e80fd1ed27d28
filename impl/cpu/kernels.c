/* The six operators on one run. This file is compiled for each instruction set and element type
 * (see vector.h), and KERNELS names the table that each compilation provides. */
#include "maximum.h"

#if defined TYPE_I32 || defined TYPE_I64
#define HAS_AVERAGE 0
#else
#define HAS_AVERAGE 1
#include "average.h"
#endif

#if IS_FLOAT
#include "gradient.h"
#endif

INLINE void pool_group(kd_op op, const operands *run, group windows) {
  if (op == KD_MAXPOOL) max_across(run, windows);
  if (op == KD_MAXPOOL_ARGMAX) argmax_across(run, windows);
#if HAS_AVERAGE
  if (op == KD_AVGPOOL) average_across(run, windows);
#endif
}

/* The last vector steps back over windows that are done, rather than past the end of the run. */
INLINE void pool_groups(kd_op op, const operands *run, spacing gap) {
  const int64_t lanes = cpu_min(run->windows, LANES);
  int64_t first = 0;
  if (gap != SCATTERED)
    for (; first + GROUP_VECTORS * LANES <= run->windows; first += GROUP_VECTORS * LANES)
      pool_group(op, run, (group){first, GROUP_VECTORS, LANES, gap});
  for (; first < run->windows; first += LANES)
    pool_group(op, run, (group){cpu_min(first, run->windows - lanes), 1, lanes, gap});
}

/* A run shorter than a vector still loads whole ones, as long as they stay within x. */
INLINE void pool_across(kd_op op, const operands *run) {
  const int64_t step = run->step.x;
  const bool full = run->windows >= LANES;
  if (step == 1 && (full || run->taps->x_reach + LANES <= run->readable))
    pool_groups(op, run, ADJACENT);
  else if (step == 2 && run->taps->x_reach + (full ? 1 : 2 * LANES - 1) <= run->readable)
    pool_groups(op, run, ALTERNATE);
  else
    pool_groups(op, run, SCATTERED);
}

/* The input side of `count` windows of a run, from `first` on. */
INLINE operands inputs_of(const cpu_slab *slab, const cpu_run *run, int64_t first, int64_t count) {
  const int64_t offset = run->at.x + first * run->step.x;
  return (operands){.taps = &run->taps,
                    .x = (const element *)slab->x + offset,
                    .cell = run->at.cell + first * run->step.cell,
                    .step = run->step,
                    .windows = count,
                    .readable = cpu_max(slab->x_dense_size - offset, 0),
                    .within = run->within};
}

INLINE operands operands_of(const cpu_slab *slab, const cpu_run *run) {
  operands all = inputs_of(slab, run, 0, run->windows);
  all.y = (element *)slab->pooled + run->at.pooled;
  return all;
}

static void maxpool(cpu_slab *slab, const cpu_run *run) {
  const operands all = operands_of(slab, run);
  if (all.within)
    max_one_by_one(all);
  else
    pool_across(KD_MAXPOOL, &all);
}

static void find_argmax(operands run) {
  if (run.within || run.taps->cell_reach > INT32_MAX)
    max_one_by_one(run);
  else
    pool_across(KD_MAXPOOL_ARGMAX, &run);
}

static void maxpool_argmax(cpu_slab *slab, const cpu_run *run) {
  operands all = operands_of(slab, run);
  all.argmax = slab->argmax + run->at.argmax;
  find_argmax(all);
}

#if HAS_AVERAGE
static void avgpool(cpu_slab *slab, const cpu_run *run) {
  const operands all = operands_of(slab, run);
  if (all.within || (!IS_FLOAT && all.taps->total > TAPS_PER_LANE))
    average_one_by_one(all);
  else
    pool_across(KD_AVGPOOL, &all);
}
#endif

#if IS_FLOAT
INLINE void pool_backward(kd_op op, cpu_slab *slab, const cpu_run *run) {
  if (run->taps.total == 0) return;
  clear_for(&slab->sums, run);
  for (int64_t first = 0; first < run->windows; first += CHUNK) {
    const int64_t count = cpu_min(run->windows - first, CHUNK);
    if (op == KD_AVGPOOL_GRAD) {
      spread(slab, run, first, count);
    } else if (op == KD_MAXPOOL_GRAD_ARGMAX) {
      const int64_t step = run->step.argmax;
      route(slab, run, first, count, slab->argmax + run->at.argmax + first * step, step);
    } else {
      int64_t argmax[CHUNK];
      operands chunk = inputs_of(slab, run, first, count);
      chunk.argmax = argmax;
      chunk.step.argmax = 1;
      find_argmax(chunk);
      route(slab, run, first, count, argmax, 1);
    }
  }
}

static void maxpool_grad(cpu_slab *slab, const cpu_run *run) {
  pool_backward(KD_MAXPOOL_GRAD, slab, run);
}

static void maxpool_grad_argmax(cpu_slab *slab, const cpu_run *run) {
  pool_backward(KD_MAXPOOL_GRAD_ARGMAX, slab, run);
}

static void avgpool_grad(cpu_slab *slab, const cpu_run *run) {
  pool_backward(KD_AVGPOOL_GRAD, slab, run);
}
#endif

const cpu_kernels KERNELS = {
    .element_size = sizeof(element),
    .sum_size = sizeof(lane),
    .pool[KD_MAXPOOL] = maxpool,
    .pool[KD_MAXPOOL_ARGMAX] = maxpool_argmax,
#if HAS_AVERAGE
    .pool[KD_AVGPOOL] = avgpool,
#endif
#if IS_FLOAT
    .pool[KD_MAXPOOL_GRAD] = maxpool_grad,
    .pool[KD_MAXPOOL_GRAD_ARGMAX] = maxpool_grad_argmax,
    .pool[KD_AVGPOOL_GRAD] = avgpool_grad,
    .finish_sums = finish_sums,
    .store_sums = store_sums,
#endif
};
