/* A convolution or one of its gradients, as a series of products (product.h).
 *
 * Each axis of the result is cut into runs that meet the edges in the same way, and each box of
 * runs is one product over only the terms that exist. So nothing is multiplied by padding, or by
 * the zeros that a stride would put between the cells of dy. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../answer.h"
#include "product.h"

typedef struct job {
  kd_op op;
  const cpu_kernels *kernels;
  const kd_tensor *tensor[OPERANDS];
  cpu_axis axis[AXES];
  cpu_product whole; /* without its spatial dimensions */
} job;

/* One axis of a product, as windows that slide over the left factor: a window for each result, and
 * a tap for each term. The steps are those of the right factor and the result. */
typedef struct slide {
  cpu_axis axis;
  cpu_offsets origin, per_window, per_tap;
} slide;

static int64_t spatial_stride(const job *work, int operand, int a) {
  const kd_tensor *tensor = work->tensor[operand];
  const int i = tensor->rank - AXES + a;
  return i >= 2 && tensor->size[i] > 1 ? tensor->stride[i] : 0;
}

/* Cells of dx that lie a stride apart are reached by the same taps, which are this far apart. */
static int64_t tap_period(const cpu_axis *axis) { return axis->stride / axis->common; }

static int64_t phases_of(const job *work, const cpu_axis *axis) {
  return work->op == KD_CONV_GRAD_INPUT ? cpu_min(tap_period(axis), axis->kernel) : 1;
}

/* The cells of dx that tap number `phase` reaches. They meet the taps from last to first. */
static slide slide_over_dy(const cpu_axis *axis, int64_t phase, int64_t w_step, int64_t dx_step) {
  const int64_t reach = phase * axis->dilation - axis->before;
  const int64_t window = -cpu_divide_down(reach, axis->stride),
                cell = reach + window * axis->stride;
  const int64_t taps = cpu_divide_up(axis->kernel - phase, tap_period(axis));
  const int64_t cells = cpu_divide_up(axis->size - cell, axis->stride);
  return (slide){.axis = {.size = axis->windows,
                          .kernel = taps,
                          .stride = 1,
                          .dilation = axis->period,
                          .before = (taps - 1) * axis->period - window,
                          .windows = cells},
                 .origin.in = {[RIGHT] = (phase + (taps - 1) * tap_period(axis)) * w_step,
                               [RESULT] = cells > 0 ? cell * dx_step : 0},
                 .per_window.in[RESULT] = cells > 1 ? axis->stride * dx_step : 0,
                 .per_tap.in[RIGHT] = taps > 1 ? -tap_period(axis) * w_step : 0};
}

static slide slide_of(const job *work, int a, int64_t phase) {
  const cpu_axis *axis = &work->axis[a];
  const int64_t right = spatial_stride(work, RIGHT, a), result = spatial_stride(work, RESULT, a);
  if (work->op == KD_CONV_GRAD_INPUT) return slide_over_dy(axis, phase, right, result);
  slide made = {*axis, .per_window.in[RESULT] = result, .per_tap.in[RIGHT] = right};
  if (work->op == KD_CONV_GRAD_WEIGHT)
    made.axis = (cpu_axis){.size = axis->size,
                           .kernel = axis->windows,
                           .stride = axis->dilation,
                           .dilation = axis->stride,
                           .before = axis->before,
                           .windows = axis->kernel};
  return made;
}

/* The first window after this one that has other taps on the input. */
static int64_t end_of_run(const cpu_axis *axis, int64_t window) {
  int64_t same = window, other = axis->windows;
  while (other - same > 1) {
    const int64_t middle = same + (other - same) / 2;
    const bool alike =
        cpu_taps_before(axis, middle, 0) == cpu_taps_before(axis, window, 0) &&
        cpu_taps_before(axis, middle, axis->size) == cpu_taps_before(axis, window, axis->size);
    *(alike ? &same : &other) = middle;
  }
  return other;
}

/* Gives the product its dimensions along axis a, for the windows from `window` up to `end`. */
static void add_run(cpu_product *product, int a, const slide *along, int64_t window, int64_t end,
                    int64_t left_step) {
  const cpu_axis *axis = &along->axis;
  const int64_t tap = cpu_taps_before(axis, window, 0);
  cpu_dimension rows = {end - window, along->per_window};
  cpu_dimension terms = {cpu_taps_before(axis, window, axis->size) - tap, along->per_tap};
  cpu_move(&product->origin, &along->origin, 1);
  cpu_move(&product->origin, &along->per_window, window);
  if (terms.size > 0) {
    cpu_move(&product->origin, &along->per_tap, tap);
    product->origin.in[LEFT] += (cpu_start_of(axis, window) + tap * axis->dilation) * left_step;
    if (rows.size > 1) rows.step.in[LEFT] = axis->stride * left_step;
    if (terms.size > 1) terms.step.in[LEFT] = axis->dilation * left_step;
  }
  product->index[ROWS][1 + a] = rows;
  product->index[TERMS][1 + a] = terms;
}

/* Multiplies every box of runs along the axes from a on. */
static bool multiply_runs(const job *work, const cpu_product *outer, int a, cpu_share *share) {
  if (a == AXES) return cpu_multiply(*outer, share);
  for (int64_t phase = 0; phase < phases_of(work, &work->axis[a]); phase++) {
    const slide along = slide_of(work, a, phase);
    for (int64_t window = 0, end; window < along.axis.windows; window = end) {
      cpu_product product = *outer;
      end = end_of_run(&along.axis, window);
      add_run(&product, a, &along, window, end, spatial_stride(work, LEFT, a));
      if (!multiply_runs(work, &product, a + 1, share)) return false;
    }
  }
  return true;
}

static bool convolve_lot(const void *context, int lot, int lots) {
  const job *work = context;
  cpu_share share = {.kernels = work->kernels, .lot = lot, .lots = lots};
  const bool done = multiply_runs(work, &work->whole, 0, &share);
  free(share.memory);
  return done;
}

/* Sets all of dx to a sum of no terms. */
static bool clear_lot(const void *context, int lot, int lots) {
  const job *work = context;
  cpu_share share = {.kernels = work->kernels, .lot = lot, .lots = lots};
  cpu_product product = work->whole;
  product.index[TERMS][0].size = 0;
  for (int a = 0; a < AXES; a++)
    product.index[ROWS][1 + a] =
        (cpu_dimension){work->axis[a].size, .step.in[RESULT] = spatial_stride(work, RESULT, a)};
  return cpu_multiply(product, &share);
}

/* Whether some cells of dx belong to no phase. */
static bool leaves_gaps(const job *work) {
  bool gaps = false;
  for (int a = 0; a < AXES; a++) gaps |= phases_of(work, &work->axis[a]) < work->axis[a].stride;
  return gaps && work->op == KD_CONV_GRAD_INPUT;
}

/* The part that each side of a convolution plays in an operator's product. */
static const struct role {
  int x, w, y;                 /* operands; each may be a gradient */
  int images, inputs, outputs; /* indices */
} roles[] = {[KD_CONV] = {LEFT, RIGHT, RESULT, ROWS, TERMS, COLUMNS},
             [KD_CONV_GRAD_INPUT] = {RESULT, RIGHT, LEFT, ROWS, COLUMNS, TERMS},
             [KD_CONV_GRAD_WEIGHT] = {LEFT, RESULT, RIGHT, TERMS, ROWS, COLUMNS}};

static void read_tensors(job *work, const kd_call *call) {
  const struct role *role = &roles[call->op];
  const kd_tensor *x = work->tensor[role->x] = cpu_input_of(call);
  const kd_tensor *w = work->tensor[role->w] = call->w.rank ? &call->w : &call->dw;
  const kd_tensor *y = work->tensor[role->y] = cpu_result_of(call);
  work->tensor[BIAS] = &call->bias;
  cpu_product *whole = &work->whole;
  for (int operand = 0; operand < OPERANDS; operand++)
    whole->data[operand] = work->tensor[operand]->rank ? work->tensor[operand]->data : NULL;
  for (int index = 0; index < INDICES; index++)
    for (int i = 0; i < DIMENSIONS; i++) whole->index[index][i].size = 1;

  cpu_dimension *images = whole->index[role->images], *groups = whole->index[GROUPS];
  cpu_dimension *inputs = whole->index[role->inputs], *outputs = whole->index[role->outputs];
  images->size = x->size[0];
  images->step.in[role->x] = x->stride[0];
  images->step.in[role->y] = y->stride[0];
  inputs->size = x->size[1] / call->groups;
  inputs->step.in[role->x] = x->stride[1];
  inputs->step.in[role->w] = w->stride[1];
  outputs->size = y->size[1] / call->groups;
  outputs->step.in[role->w] = w->stride[0];
  outputs->step.in[role->y] = y->stride[1];
  outputs->step.in[BIAS] = call->bias.rank ? call->bias.stride[0] : 0;
  groups->size = call->groups;
  cpu_move(&groups->step, &outputs->step, outputs->size);
  groups->step.in[role->x] = inputs->size * x->stride[1];
}

static kd_status check_groups(const kd_call *call) {
  const int64_t inputs = cpu_input_of(call)->size[1], outputs = cpu_result_of(call)->size[1];
  if (call->groups >= 1 && inputs % call->groups == 0 && outputs % call->groups == 0) return KD_OK;
  return impl_refuse(call, KD_INVALID,
                     "groups is %" PRId64 ": it must be at least 1, and divide the %" PRId64
                     " input and %" PRId64 " output channels",
                     call->groups, inputs, outputs);
}

static kd_status count_windows(const kd_call *call, int64_t *size) {
  const kd_status status = check_groups(call);
  return status == KD_OK ? cpu_count_windows(call, size) : status;
}

/* A depthwise convolution with channels last has vectors along the channels, so it wants weights
 * whose output channels are adjacent. Returns a copy like that for the caller to free, or NULL. */
static void *turn_weights(kd_call *call, const cpu_kernels *kernels) {
  const kd_tensor w = call->w;
  if (call->layout != KD_CHANNELS_LAST || !w.rank || w.size[1] != 1 ||
      call->groups < kernels->lanes)
    return NULL;
  const int64_t size = kernels->element_size, channels = w.size[0], taps = w.stride[0];
  char *copy = channels * taps > 0 ? malloc(channels * taps * size) : NULL;
  if (!copy) return NULL;
  for (int64_t channel = 0; channel < channels; channel++)
    for (int64_t tap = 0; tap < taps; tap++)
      memcpy(copy + (tap * channels + channel) * size,
             (char *)w.data + (channel * taps + tap) * size, size);
  call->w.data = copy;
  for (int i = 0; i < w.rank; i++) call->w.stride[i] = i ? w.stride[i] * channels : 1;
  return copy;
}

static kd_status convolve(const kd_call *call, const cpu_kernels *kernels, cpu_settings settings) {
  job work = {.op = call->op, .kernels = kernels};
  kd_status status = check_groups(call);
  if (status == KD_OK) status = cpu_read_axes(call, work.axis);
  if (status == KD_OK) status = cpu_check_windows(call, work.axis);
  if (status != KD_OK) return status;
  kd_call own = *call;
  void *weights = turn_weights(&own, kernels);
  read_tensors(&work, &own);
  bool done = cpu_elements_of(work.tensor[RESULT]) == 0;
  if (!done && leaves_gaps(&work)) cpu_in_parallel(clear_lot, &work, settings.threads);
  if (!done) done = cpu_in_parallel(convolve_lot, &work, settings.threads);
  free(weights);
  if (done) return KD_OK;
  return impl_refuse(call, KD_UNSUPPORTED, "no memory for a convolution's blocks");
}

const cpu_family cpu_convolution = {convolve, count_windows};
