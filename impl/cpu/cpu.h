/* The pooling kernels for CPUs, and how their parts fit.
 *
 * target.c picks an instruction set. plan.c checks a call and decides how its vectors lie. pool.c
 * cuts it into slabs, which share no output, and deals them to threads. kernels.c, compiled once
 * for each instruction set and element type, works through one slab row by row.
 *
 * Every output is written once, whole: a gradient is gathered from the windows that cover each
 * cell, so dx is never cleared or read. Every call has three spatial axes here; those that it lacks
 * have one cell. */
#ifndef CPU_H
#define CPU_H

#include <stddef.h>

#include "axis.h"

enum { CACHE_LINE = 64 };

/* Several vectors go through the taps together, to hide the latency of each. */
enum { GROUP_VECTORS = 4 };

/* A position, or the distance between two, counted in the elements of each tensor. */
typedef struct cpu_place {
  int64_t x, dx;
  int64_t cell;   /* within the plane, row-major: what an argmax holds */
  int64_t pooled; /* y or dy */
  int64_t argmax;
  int64_t note; /* see cpu_slab */
} cpu_place;

/* How a vector of dx finds the windows that cover it. */
typedef enum cpu_spread {
  BY_CHANNEL, /* lanes are channels of one cell */
  SHIFTED,    /* lanes are cells of a row, and stride 1 gives each the next window */
  PAIRED,     /* the same at stride 2, for the even cells and then the odd ones */
  BROADCAST   /* lanes are cells of a row, and take one window at a time */
} cpu_spread;

enum { PACE_UNIT = 256 };

/* Prefetches a tensor in memory order, ahead of a kernel that reads it in another order. */
typedef struct cpu_sweep {
  uintptr_t at;
  int64_t pace; /* bytes for PACE_UNIT windows, or cells of dx; 0 turns the sweep off */
} cpu_sweep;

typedef struct cpu_plan {
  kd_op op;
  const void *x;
  void *dx, *pooled;
  int64_t *argmax;
  int64_t x_dense_size; /* the elements of x if it has no gaps, otherwise 0 */
  bool count_pad;

  cpu_axis axis[AXES];
  int64_t images, channels, slab_channels;
  int64_t rows; /* of the output, in one plane */
  cpu_place image_step, channel_step;
  cpu_place step[AXES]; /* to the next cell of x and dx, and the next window of the others */

  bool channels_last;
  bool along_width; /* lanes are neighbouring windows of a row; otherwise they are channels */
  bool within;      /* lanes are taps, and windows are pooled one by one */
  cpu_spread spread;
  bool prefetch, stream; /* for tensors beyond the cache; streamed outputs bypass it */
  int64_t note_rows;     /* a power of two */
  int64_t note_row_size, note_margin;
} cpu_plan;

/* Some output rows of some channels of one image.
 *
 * A gradient takes notes on a ring of recent rows of windows: each window's share of dy and, for a
 * max, the cell that won it. Notes start as zeros, and the margins between planes stay so. */
typedef struct cpu_slab {
  const cpu_plan *plan;
  cpu_place origin;
  int64_t channels, first_row, end_row;
  void *shares, *winners;
  cpu_sweep x_ahead, pooled_ahead, argmax_ahead, dx_ahead;
} cpu_slab;

typedef void cpu_kernel(cpu_slab *slab);

/* What one compilation of kernels.c provides. */
typedef struct cpu_kernels {
  int64_t element_size, lane_size, lanes;
  bool integer;
  cpu_kernel *pool[KD_AVGPOOL_GRAD + 1]; /* by kd_op; NULL where the type has no such operator */
} cpu_kernels;

/* A lane adds up this many 8-bit taps without overflow. */
enum { TAPS_PER_LANE = 1 << 16 };

typedef struct cpu_settings {
  int threads;
  bool bypass_cache; /* treat every call as one that is beyond the cache */
} cpu_settings;

static inline void cpu_advance(cpu_place *place, const cpu_place *step, int64_t times) {
  place->x += step->x * times;
  place->dx += step->dx * times;
  place->cell += step->cell * times;
  place->pooled += step->pooled * times;
  place->argmax += step->argmax * times;
  place->note += step->note * times;
}

/* Any status but KD_OK comes with its reason in call->message. */
kd_status cpu_make_plan(cpu_plan *plan, const kd_call *call, const cpu_kernels *kernels,
                        cpu_settings settings);
kd_status cpu_pool(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings);

#endif
