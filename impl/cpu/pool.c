/* Runs one call: cuts it into slabs, and deals them to threads in contiguous lots. */
#include <stdlib.h>
#include <string.h>

#include "../answer.h"
#include "cpu.h"

/* What is prefetched further ahead than this would leave the cache before its use. */
enum { LONGEST_LEAD = 512 << 10 };

/* With fewer slabs than this for each thread, their rows are cut into bands. */
enum { SLABS_PER_THREAD = 4 };

typedef struct job {
  cpu_plan plan;
  const cpu_kernels *kernels;
  int64_t slabs_per_image, bands, slabs;
  int64_t cells, windows; /* in one plane */
} job;

/* A sweep through the slab's part of a tensor, which has `count` elements in each plane and moves
 * on by `units` steps in each. Channels-first planes are visited side by side, so the sweep takes
 * the next slab; channels-last memory is visited in order, `lead` elements of each channel behind.
 */
static cpu_sweep sweep_of(const job *work, const cpu_slab *slab, const void *data, int64_t origin,
                          int64_t element_size, int64_t count, int64_t units, int64_t lead) {
  const cpu_plan *plan = &work->plan;
  if (!plan->channels_last) lead = count;
  const int64_t width = slab->channels * element_size;
  if (!data || units == 0 || lead * width > LONGEST_LEAD) return (cpu_sweep){0};
  const int64_t start =
      origin * element_size + (count / plan->rows * slab->first_row + lead) * width;
  return (cpu_sweep){(uintptr_t)data + start, count * element_size * PACE_UNIT / units};
}

static void start_sweeps(const job *work, cpu_slab *slab) {
  const cpu_plan *plan = &work->plan;
  const cpu_place *at = &slab->origin;
  const cpu_axis *height = &plan->axis[HEIGHT], *width = &plan->axis[WIDTH];
  const int64_t size = work->kernels->element_size, cells = work->cells, windows = work->windows;
  const int64_t x_lead = cpu_min(height->span, height->size) * width->size;
  slab->x_ahead = sweep_of(work, slab, plan->x, at->x, size, cells, windows, x_lead);
  if (plan->stream && !plan->dx) return;
  /* A gradient takes notes in short bursts, so these two keep pace with dx. */
  const int64_t units = plan->dx ? cells : windows, lead = 2 * width->windows;
  slab->pooled_ahead = sweep_of(work, slab, plan->pooled, at->pooled, size, windows, units, lead);
  slab->argmax_ahead =
      sweep_of(work, slab, plan->argmax, at->argmax, sizeof(int64_t), windows, units, lead);
  if (!plan->stream)
    slab->dx_ahead = sweep_of(work, slab, plan->dx, at->dx, size, cells, cells, width->size);
}

static cpu_slab slab_at(const job *work, int64_t number) {
  const cpu_plan *plan = &work->plan;
  const int64_t band = number % work->bands, whole = number / work->bands;
  const int64_t channel = whole % work->slabs_per_image * plan->slab_channels;
  cpu_slab slab = {.plan = plan,
                   .channels = cpu_min(plan->slab_channels, plan->channels - channel),
                   .first_row = plan->rows * band / work->bands,
                   .end_row = plan->rows * (band + 1) / work->bands};
  cpu_advance(&slab.origin, &plan->image_step, whole / work->slabs_per_image);
  cpu_advance(&slab.origin, &plan->channel_step, channel);
  slab.origin.note = plan->note_margin;
  if (plan->prefetch) start_sweeps(work, &slab);
  return slab;
}

/* Returns false if there is no memory for the notes. */
static bool pool_slabs(const job *work, int64_t first, int64_t end) {
  const cpu_plan *plan = &work->plan;
  const int64_t notes = plan->note_margin + plan->note_rows * plan->note_row_size;
  const size_t bytes = cpu_divide_up(notes * work->kernels->lane_size, CACHE_LINE) * CACHE_LINE;
  char *memory = NULL;
  if (plan->dx) {
    memory = aligned_alloc(CACHE_LINE, 2 * bytes);
    if (!memory) return false;
    memset(memory, 0, 2 * bytes);
  }
  for (int64_t number = first; number < end; number++) {
    cpu_slab slab = slab_at(work, number);
    slab.shares = memory;
    slab.winners = memory ? memory + bytes : NULL;
    work->kernels->pool[plan->op](&slab);
  }
  free(memory);
  return true;
}

kd_status cpu_pool(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings) {
  job work = {.kernels = kernels, .cells = 1, .windows = 1};
  const cpu_plan *plan = &work.plan;
  const kd_status status = cpu_make_plan(&work.plan, call, kernels, settings);
  if (status != KD_OK || plan->rows == 0) return status;
  for (int a = 0; a < AXES; a++) {
    work.cells *= plan->axis[a].size;
    work.windows *= plan->axis[a].windows;
  }
  const int threads = settings.threads;
  work.slabs_per_image = cpu_divide_up(plan->channels, plan->slab_channels);
  work.slabs = plan->images * work.slabs_per_image;
  work.bands = work.slabs < SLABS_PER_THREAD * threads ? cpu_min(threads, plan->rows) : 1;
  work.slabs *= work.bands;

  bool done = true;
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) reduction(&& : done) if (threads > 1)
#endif
  for (int lot = 0; lot < threads; lot++)
    done = pool_slabs(&work, work.slabs * lot / threads, work.slabs * (lot + 1) / threads) && done;
  return done ? KD_OK : impl_refuse(call, KD_UNSUPPORTED, "no memory for a gradient's notes");
}
