/* How the parts of pooling fit.
 *
 * plan.c checks a call and decides how its vectors lie. pool.c cuts it into slabs, which share no
 * output, and deals them to threads. A kernel works through one slab row by row.
 *
 * Every output is written once, whole: a gradient is gathered from the windows that cover each
 * cell, so dx is never cleared or read. Every call has three spatial axes here; those that it lacks
 * have one cell. */
#ifndef CPU_POOL_H
#define CPU_POOL_H

#include "cpu.h"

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

/* Prefetches some tensors in memory order, ahead of a kernel that reads them in another order. */
typedef struct cpu_sweep {
  int count;
  struct {
    uintptr_t fetched, wanted;
    int64_t pace; /* bytes for PACE_UNIT steps */
  } tensors[3];
} cpu_sweep;

void cpu_sweep_on(cpu_sweep *sweep, int64_t steps);

struct cpu_plan {
  kd_op op; /* one of the six with fixed windows; the axes know if they are adaptive */
  const void *x;
  void *dx, *pooled;
  int64_t *argmax;
  int64_t x_dense_size; /* the elements of x if it has no gaps, otherwise 0 */
  bool dense, count_pad;

  cpu_axis axis[AXES];
  int64_t images, channels, slab_channels;
  int64_t rows; /* of the output, in one plane */
  cpu_place image_step, channel_step;
  cpu_place step[AXES]; /* to the next cell of x and dx, and the next window of the others */

  bool channels_last;
  bool along_width; /* lanes are neighbouring windows of a row; otherwise they are channels */
  bool within;      /* lanes are taps, and windows are pooled one by one */
  cpu_spread spread;
  /* For tensors beyond the cache. Streamed outputs bypass it: they may where the processor gains by
   * that, and do so straight from the registers where they fill whole lines. */
  bool prefetch, may_stream, stream;
  int64_t note_rows; /* a power of two */
  int64_t note_row_size, note_margin;
};

/* Some output rows of some channels of one image.
 *
 * A gradient takes notes on a ring of recent rows of windows: each window's share of dy and, for a
 * max, the cell that won it. Notes start as zeros, and the margins between planes stay so. */
struct cpu_slab {
  const cpu_plan *plan;
  cpu_place origin;
  int64_t channels, first_row, end_row;
  void *shares, *winners;
  cpu_sweep by_windows, by_cells; /* a step is a window, or a cell of dx */
};

/* A lane adds up this many 8-bit taps without overflow. */
enum { TAPS_PER_LANE = 1 << 16 };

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

/* See rows/row.h. */
bool cpu_pool_by_rows(const cpu_plan *plan, const cpu_kernels *kernels, int threads);

#endif
