/* Decides, once for a call, which way its vectors lie and how much of it a slab takes. This is the
 * only place where layouts differ. */
#include "../answer.h"
#include "pool.h"

/* Small channels-first planes go into a slab together, up to about this many cells. */
enum { SLAB_CELLS = 16384 };

/* Tensors of more bytes than this are taken to be beyond the cache. */
enum { CACHE_BYTES = 8 << 20 };

/* Past this, the gradient of a max over planes can take several times as long unless it prefetches.
 */
enum { NEAR_CACHE_BYTES = 2 << 20 };

/* Lanes count cells in 32 bits; distances below this can be added up there. */
enum { LANE_REACH = 1 << 25 };

static int64_t stride_of(const kd_tensor *tensor, int i) {
  return tensor->rank ? tensor->stride[i] : 0;
}

static cpu_place step_along(const kd_call *call, int i) {
  return (cpu_place){.x = stride_of(&call->x, i),
                     .dx = stride_of(&call->dx, i),
                     .pooled = stride_of(cpu_result_of(call), i),
                     .argmax = stride_of(&call->argmax, i)};
}

static kd_status check_plane(const cpu_plan *plan, const kd_call *call) {
  const int64_t plane = plan->axis[DEPTH].size * plan->axis[HEIGHT].size * plan->axis[WIDTH].size;
  if (call->dx.rank && plan->op != KD_AVGPOOL_GRAD && plane >= UINT32_MAX)
    return impl_refuse(call, KD_UNSUPPORTED, "a max gradient's plane must be under 2^32 cells");
  return KD_OK;
}

/* Global pooling, for one, becomes a single long row. */
static void join_rows(cpu_plan *plan) {
  cpu_place *step = plan->step;
  for (int joins = 0; joins < AXES - 1; joins++) {
    const bool one_cell = plan->axis[WIDTH].size == 1;
    if (!cpu_join_rows(plan->axis)) return;
    if (one_cell) step[WIDTH] = step[HEIGHT];
    step[WIDTH].pooled = step[HEIGHT].pooled;
    step[WIDTH].argmax = step[HEIGHT].argmax;
    step[HEIGHT] = step[DEPTH];
  }
}

static void read_tensors(cpu_plan *plan, const kd_call *call) {
  const kd_tensor *input = cpu_input_of(call);
  const bool dense = plan->dense = call->layout != KD_STRIDED;
  plan->x_dense_size = dense ? cpu_elements_of(&call->x) : 0;
  plan->images = input->size[0];
  plan->channels = input->size[1];
  plan->image_step = step_along(call, 0);
  plan->channel_step = step_along(call, 1);
  plan->channels_last =
      plan->channels > 1 && (dense ? call->layout == KD_CHANNELS_LAST : input->stride[1] == 1);
  for (int64_t a = WIDTH, i = input->rank - 1, cells = 1; i >= 2; a--, i--) {
    plan->step[a] = step_along(call, (int)i);
    plan->step[a].cell = cells;
    cells *= input->size[i];
  }
  if (!dense || plan->channels_last) return;

  /* Planes follow one another through the whole batch, so images are just more channels. */
  if (plan->channels == 1) plan->channel_step = plan->image_step;
  plan->channels *= plan->images;
  plan->images = 1;
  join_rows(plan);
}

/* Whether a window has so many taps, or reaches so far, that a lane cannot keep count. */
static bool overflows_lanes(const cpu_plan *plan, const cpu_kernels *kernels) {
  int64_t taps = 1, reach = 0;
  for (int a = 0; a < AXES; a++) {
    taps *= cpu_min(plan->axis[a].kernel, plan->axis[a].size);
    reach += (cpu_min(plan->axis[a].span, plan->axis[a].size) - 1) * plan->step[a].cell;
  }
  if (plan->op == KD_AVGPOOL) return kernels->integer && taps > TAPS_PER_LANE;
  return (plan->op == KD_MAXPOOL_ARGMAX || plan->op == KD_MAXPOOL_GRAD) && reach >= LANE_REACH;
}

static void choose_lanes(cpu_plan *plan, const cpu_kernels *kernels) {
  const cpu_axis *width = &plan->axis[WIDTH];
  const bool long_rows =
      width->dilation == 1 && cpu_min(width->kernel, width->size) >= kernels->lanes;
  const bool few_neighbours =
      width->adaptive || width->stride > 2 || width->windows < kernels->lanes / 2;
  const bool sparse = width->stride > 2 && width->dilation > 1;
  plan->within =
      overflows_lanes(plan, kernels) || (!plan->channels_last && long_rows && few_neighbours);
  plan->along_width = !plan->channels_last && !plan->within && !width->adaptive &&
                      width->windows > 1 && cpu_max(width->span, width->stride) < LANE_REACH &&
                      !(plan->dx && sparse);
  if (plan->along_width && width->stride <= 2)
    plan->spread = width->stride == 1 ? SHIFTED : PAIRED;
  else
    plan->spread = plan->channels_last || width->dilation > 1 ? BY_CHANNEL : BROADCAST;

  const int64_t plane = plan->axis[DEPTH].size * plan->axis[HEIGHT].size * width->size;
  const int64_t unit = plan->along_width ? GROUP_VECTORS : cpu_max(kernels->lanes, GROUP_VECTORS);
  const int64_t wanted = cpu_max(SLAB_CELLS / unit / plane, 1) * unit;
  plan->slab_channels = plan->channels_last ? plan->channels : cpu_min(plan->channels, wanted);
}

static void lay_out_notes(cpu_plan *plan, const cpu_kernels *kernels) {
  const cpu_axis *axis = plan->axis;
  const int64_t lanes = kernels->lanes;
  const bool flat = axis[DEPTH].size == 1 && axis[DEPTH].windows == 1;
  const int64_t needed =
      flat ? cpu_overlap_of(&axis[HEIGHT]) : cpu_overlap_of(&axis[DEPTH]) * axis[HEIGHT].windows;
  for (plan->note_rows = 1; plan->note_rows < needed;) plan->note_rows *= 2;
  plan->note_margin = lanes;
  if (plan->along_width) {
    plan->step[WIDTH].note = 1;
    plan->channel_step.note = axis[WIDTH].windows + lanes;
    plan->note_row_size = plan->slab_channels * plan->channel_step.note;
  } else {
    plan->channel_step.note = 1;
    plan->step[WIDTH].note = plan->slab_channels;
    plan->note_row_size = axis[WIDTH].windows * plan->slab_channels + lanes;
  }
}

/* Streaming pays only where each store of a group fills whole cache lines. */
static void choose_caching(cpu_plan *plan, const kd_call *call, const cpu_kernels *kernels,
                           cpu_settings settings) {
  const int64_t bytes = kernels->element_size * (cpu_elements_of(cpu_input_of(call)) +
                                                 cpu_elements_of(cpu_result_of(call)));
  const bool beyond_cache = settings.beyond_cache || bytes > CACHE_BYTES;
  const bool routes_planes =
      !plan->channels_last && (plan->op == KD_MAXPOOL_GRAD || plan->op == KD_MAXPOOL_GRAD_ARGMAX);
  plan->prefetch =
      call->layout != KD_STRIDED && (beyond_cache || (routes_planes && bytes > NEAR_CACHE_BYTES));
  const uintptr_t outputs =
      plan->dx ? (uintptr_t)plan->dx : (uintptr_t)plan->pooled | (uintptr_t)plan->argmax;
  plan->may_stream = plan->prefetch && beyond_cache && settings.streams;
  plan->stream = plan->may_stream && plan->channels_last && outputs % CACHE_LINE == 0 &&
                 plan->channels * kernels->element_size % CACHE_LINE == 0;
}

static void *data_of(const kd_tensor *tensor) { return tensor->rank ? tensor->data : NULL; }

kd_status cpu_make_plan(cpu_plan *plan, const kd_call *call, const cpu_kernels *kernels,
                        cpu_settings settings) {
  *plan = (cpu_plan){.op = cpu_plain_pooling(call->op),
                     .x = data_of(&call->x),
                     .dx = data_of(&call->dx),
                     .pooled = data_of(cpu_result_of(call)),
                     .argmax = data_of(&call->argmax),
                     .count_pad = call->window.count_pad && !cpu_is_adaptive(call->op)};
  kd_status status = cpu_read_axes(call, plan->axis);
  if (status == KD_OK) status = cpu_check_windows(call, plan->axis);
  if (status == KD_OK) status = check_plane(plan, call);
  if (status != KD_OK || cpu_elements_of(plan->dx ? &call->dx : &call->y) == 0) return status;
  read_tensors(plan, call);
  const cpu_axis *axis = plan->axis;
  plan->rows =
      plan->dx ? axis[DEPTH].size * axis[HEIGHT].size : axis[DEPTH].windows * axis[HEIGHT].windows;
  choose_lanes(plan, kernels);
  if (plan->dx) lay_out_notes(plan, kernels);
  choose_caching(plan, call, kernels, settings);
  return KD_OK;
}
