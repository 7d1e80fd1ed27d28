/* Runs one call: cuts it into slabs, and deals them to threads in contiguous lots. */
#include <stdlib.h>
#include <string.h>

#include "../answer.h"
#include "pool.h"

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

void cpu_sweep_on(cpu_sweep *sweep, int64_t steps) {
  for (int i = 0; i < sweep->count; i++) {
    const uintptr_t wanted = sweep->tensors[i].wanted += steps * sweep->tensors[i].pace / PACE_UNIT;
    uintptr_t at = sweep->tensors[i].fetched;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never read
    for (; at < wanted; at += CACHE_LINE) __builtin_prefetch((const void *)at, 0, 2);
    sweep->tensors[i].fetched = at;
  }
}

/* Adds the slab's part of a tensor, which has `count` elements in each plane, to one of its sweeps.
 * Channels-first planes are visited side by side, so the sweep takes the next slab; channels-last
 * memory is visited in order, `lead` elements of each channel behind. */
static void add_to_sweep(const job *work, const cpu_slab *slab, cpu_sweep *sweep, const void *data,
                         int64_t origin, int64_t element_size, int64_t count, int64_t lead) {
  const cpu_plan *plan = &work->plan;
  if (!plan->channels_last) lead = count;
  const int64_t width = slab->channels * element_size;
  const int64_t steps = sweep == &slab->by_cells ? work->cells : work->windows;
  if (!data || steps == 0 || lead * width > LONGEST_LEAD) return;
  const uintptr_t start = (uintptr_t)data + origin * element_size +
                          (count / plan->rows * slab->first_row + lead) * width;
  sweep->tensors[sweep->count].fetched = sweep->tensors[sweep->count].wanted = start;
  sweep->tensors[sweep->count++].pace = count * element_size * PACE_UNIT / steps;
}

static void start_sweeps(const job *work, cpu_slab *slab) {
  const cpu_plan *plan = &work->plan;
  const cpu_place *at = &slab->origin;
  const cpu_axis *height = &plan->axis[HEIGHT], *width = &plan->axis[WIDTH];
  const int64_t size = work->kernels->element_size, cells = work->cells, windows = work->windows;
  const int64_t x_lead = cpu_min(height->span, height->size) * width->size,
                lead = 2 * width->windows;
  add_to_sweep(work, slab, &slab->by_windows, plan->x, at->x, size, cells, x_lead);
  if (plan->stream && !plan->dx) return;
  /* A gradient takes notes in short bursts, so these two keep pace with dx. */
  cpu_sweep *sweep = plan->dx ? &slab->by_cells : &slab->by_windows;
  add_to_sweep(work, slab, sweep, plan->pooled, at->pooled, size, windows, lead);
  add_to_sweep(work, slab, sweep, plan->argmax, at->argmax, sizeof(int64_t), windows, lead);
  if (!plan->stream) add_to_sweep(work, slab, sweep, plan->dx, at->dx, size, cells, width->size);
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
static bool pool_slabs(const void *context, int lot, int lots) {
  const job *work = context;
  const int64_t first = work->slabs * lot / lots, end = work->slabs * (lot + 1) / lots;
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

static kd_status pool(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings) {
  job work = {.kernels = kernels, .cells = 1, .windows = 1};
  const cpu_plan *plan = &work.plan;
  const kd_status status = cpu_make_plan(&work.plan, call, kernels, settings);
  if (status != KD_OK || plan->rows == 0) return status;
  if (kernels->tuned && kernels->tuned(plan, settings.threads)) return KD_OK;
  if (kernels->by_rows && kernels->by_rows(plan, kernels, settings.threads)) return KD_OK;
  for (int a = 0; a < AXES; a++) {
    work.cells *= plan->axis[a].size;
    work.windows *= plan->axis[a].windows;
  }
  const int threads = settings.threads;
  work.slabs_per_image = cpu_divide_up(plan->channels, plan->slab_channels);
  work.slabs = plan->images * work.slabs_per_image;
  work.bands = work.slabs < SLABS_PER_THREAD * threads ? cpu_min(threads, plan->rows) : 1;
  work.slabs *= work.bands;
  if (cpu_in_parallel(pool_slabs, &work, threads)) return KD_OK;
  return impl_refuse(call, KD_UNSUPPORTED, "no memory for a gradient's notes");
}

const cpu_family cpu_pooling = {pool, cpu_count_windows};
