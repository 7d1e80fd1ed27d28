/* The loops that touch elements. This file is compiled for each instruction set and element type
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
#include "lines.h"
#include "matrices.h"
#endif

static void forward(cpu_slab *slab, batch_kernel *across, batch_kernel *one_by_one) {
  for (int64_t row = slab->first_row; row < slab->end_row; row++)
    pool_row(slab, row, slab->plan->within ? one_by_one : across);
  if (slab->plan->stream) end_streaming();
}

static void maxpool(cpu_slab *slab) { forward(slab, max_of_batch, max_one_by_one); }
static void maxpool_argmax(cpu_slab *slab) { forward(slab, argmax_of_batch, max_one_by_one); }
#if HAS_AVERAGE
static void avgpool(cpu_slab *slab) { forward(slab, average_of_batch, average_one_by_one); }
#endif

#if defined TYPE_F32 && VECTOR_BYTES > 16
bool TUNED(const cpu_plan *plan, int threads);
#endif

#ifdef PASSES
extern const cpu_row_kernels PASSES;
#endif

const cpu_kernels KERNELS = {
    .element_size = sizeof(element),
    .lane_size = sizeof(lane),
    .lanes = LANES,
    .integer = !IS_FLOAT,
    .pool[KD_MAXPOOL] = maxpool,
    .pool[KD_MAXPOOL_ARGMAX] = maxpool_argmax,
#if defined TYPE_F32 && VECTOR_BYTES > 16
    .tuned = TUNED,
#endif
#ifdef PASSES
    .by_rows = cpu_pool_by_rows,
    .rows = &PASSES,
#endif
#if HAS_AVERAGE
    .pool[KD_AVGPOOL] = avgpool,
#endif
#if IS_FLOAT
    .pool[KD_MAXPOOL_GRAD] = gradient,
    .pool[KD_MAXPOOL_GRAD_ARGMAX] = gradient,
    .pool[KD_AVGPOOL_GRAD] = gradient,
    .pack = pack,
    .unpack = unpack,
    .multiply = multiply,
    .multiply_along = multiply_along,
    .add_line = add_line,
    .store_line = store_line,
#endif
};
