/* Runs one call: cuts it into slabs, and gives each slab's gradient a place to add up. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu.h"

/* A channels-first slab has a multiple of SLAB_CHANNELS planes, and about SLAB_CELLS cells if they
 * are small. */
enum { SLAB_CHANNELS = 8, SLAB_CELLS = 4096 };

typedef struct job {
  const kd_call *call;
  const cpu_kernels *kernels;
  const kd_tensor *input, *pooled; /* x or else dx; y or dy */
  cpu_plan plan;
  int64_t images, channels, plane;
  int64_t slab_channels;
  void *scratch; /* for one slab's sums, where dx cannot hold them */
} job;

static int64_t spatial_stride(const kd_tensor *tensor, int a) {
  const int i = tensor->rank - AXES + a;
  return i >= 2 ? tensor->stride[i] : 0;
}

static int64_t stride_of(const kd_tensor *tensor, int i) {
  return tensor->rank ? tensor->stride[i] : 0;
}

/* The step to the next image (i = 0) or channel (i = 1). */
static cpu_place outer_stride(const job *work, int i) {
  return (cpu_place){.x = stride_of(work->input, i),
                     .pooled = stride_of(work->pooled, i),
                     .argmax = stride_of(&work->call->argmax, i),
                     .channel = i};
}

static bool has_pooled_size(const job *work) {
  const kd_tensor *pooled = work->pooled;
  for (int i = 2; i < pooled->rank; i++) {
    const int64_t windows = work->plan.axis[AXES - pooled->rank + i].windows;
    if (pooled->size[i] == windows) continue;
    snprintf(work->call->message, KD_MESSAGE_SIZE,
             "axis %d has %" PRId64 " windows, but the pooled tensor has room for %" PRId64, i,
             windows, pooled->size[i]);
    return false;
  }
  return true;
}

static void make_plan(job *work) {
  const kd_call *call = work->call;
  cpu_plan *plan = &work->plan;
  work->images = work->input->size[0];
  work->channels = work->input->size[1];
  work->plane = 1;
  for (int a = WIDTH; a >= DEPTH; a--) {
    plan->stride[a] = (cpu_place){.x = spatial_stride(work->input, a),
                                  .pooled = spatial_stride(work->pooled, a),
                                  .argmax = spatial_stride(&call->argmax, a),
                                  .cell = work->plane};
    work->plane *= plan->axis[a].size;
  }
  plan->channel_stride = outer_stride(work, 1);
  plan->count_pad = call->window.count_pad;
  plan->kernel = work->kernels->pool[call->op];
  plan->by_rows = call->layout == KD_CHANNELS_LAST && work->channels > 1;

  /* Where planes follow one another through the whole batch, images are just more channels. */
  if (call->layout != KD_STRIDED && !plan->by_rows) {
    if (work->channels == 1) plan->channel_stride = outer_stride(work, 0);
    plan->channel_stride.channel = 1;
    work->channels *= work->images;
    work->images = 1;
  }
  const int64_t groups = cpu_max(SLAB_CELLS / SLAB_CHANNELS / cpu_max(work->plane, 1), 1);
  work->slab_channels = work->channels;
  if (!plan->by_rows) work->slab_channels = cpu_min(work->channels, groups * SLAB_CHANNELS);
}

static char *dx_at(const job *work, int64_t offset) {
  return (char *)work->call->dx.data + offset * (int64_t)work->kernels->element_size;
}

/* Copies a slab's sums, which are channels-first, to a dx with strides of its own. */
static void store_strided(const job *work, const cpu_slab *slab, int64_t offset) {
  const kd_tensor *dx = &work->call->dx;
  const cpu_axis *axis = work->plan.axis;
  const char *sums = slab->sums.data;
  for (int64_t c = 0; c < slab->channels; c++)
    for (int64_t d = 0; d < axis[DEPTH].size; d++)
      for (int64_t h = 0; h < axis[HEIGHT].size; h++) {
        const int64_t row =
            c * dx->stride[1] + d * spatial_stride(dx, DEPTH) + h * spatial_stride(dx, HEIGHT);
        work->kernels->store_sums(dx_at(work, offset + row), spatial_stride(dx, WIDTH), sums,
                                  axis[WIDTH].size);
        sums += axis[WIDTH].size * (int64_t)work->kernels->sum_size;
      }
}

static void pool_gradient(const job *work, cpu_slab *slab, int64_t image, int64_t channel) {
  const kd_tensor *dx = &work->call->dx;
  const bool strided = work->call->layout == KD_STRIDED, last = work->plan.by_rows;
  const int64_t offset = image * dx->stride[0] + channel * (strided ? dx->stride[1] : work->plane);
  slab->sums = (cpu_sums){.data = work->scratch ? work->scratch : dx_at(work, offset),
                          .channel_step = last ? 1 : work->plane,
                          .cell_step = last ? slab->channels : 1,
                          .size = slab->channels * work->plane};
  cpu_walk(&work->plan, slab);
  work->kernels->finish_sums(&slab->sums);
  if (strided)
    store_strided(work, slab, offset);
  else if (work->scratch)
    work->kernels->store_sums(dx_at(work, offset), 1, work->scratch, slab->sums.size);
}

static void pool_slab(const job *work, int64_t image, int64_t channel) {
  const kd_call *call = work->call;
  const cpu_place by_image = outer_stride(work, 0), by_channel = work->plan.channel_stride;
  cpu_slab slab = {.x = call->x.data,
                   .x_dense_size =
                       call->layout == KD_STRIDED ? 0 : work->images * work->channels * work->plane,
                   .pooled = work->pooled->data,
                   .argmax = call->argmax.data,
                   .origin = {.x = image * by_image.x + channel * by_channel.x,
                              .pooled = image * by_image.pooled + channel * by_channel.pooled,
                              .argmax = image * by_image.argmax + channel * by_channel.argmax},
                   .channels = cpu_min(work->slab_channels, work->channels - channel)};
  if (call->dx.rank)
    pool_gradient(work, &slab, image, channel);
  else
    cpu_walk(&work->plan, &slab);
}

kd_status cpu_pool(const kd_call *call, const cpu_kernels *kernels) {
  job work = {.call = call,
              .kernels = kernels,
              .input = call->x.rank ? &call->x : &call->dx,
              .pooled = call->y.rank ? &call->y : &call->dy};
  const kd_status status = cpu_read_axes(call, work.plan.axis);
  if (status != KD_OK) return status;
  if (!has_pooled_size(&work)) return KD_INVALID;
  make_plan(&work);

  const int64_t slab_size = work.slab_channels * work.plane;
  const bool sums_fit_dx = call->layout != KD_STRIDED && kernels->element_size == kernels->sum_size;
  if (call->dx.rank && !sums_fit_dx && slab_size > 0) {
    work.scratch = malloc((size_t)slab_size * kernels->sum_size);
    if (!work.scratch) {
      snprintf(call->message, KD_MESSAGE_SIZE, "no memory for %" PRId64 " sums", slab_size);
      return KD_UNSUPPORTED;
    }
  }
  for (int64_t image = 0; image < work.images; image++)
    for (int64_t channel = 0; channel < work.channels; channel += work.slab_channels)
      pool_slab(&work, image, channel);
  free(work.scratch);
  return KD_OK;
}
