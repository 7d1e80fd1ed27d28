/* Reads a call into a job, and checks its arguments. */
#include <signal.h>

#include "faulty.h"

pool_family family_of(kd_op op) {
  return op < KD_CONV               ? POOLING
         : op < KD_PAD              ? CONVOLUTION
         : op < KD_ADAPTIVE_MAXPOOL ? PADDING
         : op < KD_DEPTH_MAXPOOL    ? ADAPTIVE
                                    : DEPTH_POOLING;
}

/* A tensor of padding may have more axes than a view; pad.c reads its strides from the call. */
static pool_view make_view(const kd_tensor *tensor) {
  if (tensor->rank == 0) return (pool_view){0};
  pool_view view = {tensor->data, tensor->dtype, .batch_stride = tensor->stride[0]};
  if (tensor->rank > 1) view.channel_stride = tensor->stride[1];
  for (int a = 2; a < tensor->rank && tensor->rank <= 2 + AXES; a++)
    view.stride[AXES - tensor->rank + a] = tensor->stride[a];
  int64_t last = 0;
  for (int a = 0; a < tensor->rank; a++) {
    if (tensor->size[a] == 0) return view;
    last += (tensor->size[a] - 1) * tensor->stride[a];
  }
  view.extent = (last + 1) * element_size(tensor->dtype);
  return view;
}

static void read_axes(pool_job *job, const kd_tensor *full, const kd_tensor *pooled) {
  const kd_window *w = &job->call->window;
  for (int a = 0; a < AXES; a++) {
    int i = a - (AXES - w->rank);
    pool_axis *axis = &job->axis[a];
    *axis = (pool_axis){1, 1, 1, 1, .windows = 1};
    if (i < 0) continue;
    if (family_of(job->call->op) == ADAPTIVE)
      axis->divisions = pooled->size[2 + i];
    else
      *axis = (pool_axis){
          0, w->kernel[i], w->stride[i], w->dilation[i], w->pad_before[i], w->pad_after[i], 0, 0};
    axis->size = full->size[2 + i];
    axis->windows = pooled->size[2 + i];
  }
}

pool_job make_job(const kd_call *call, const pool_style *style) {
  const kd_window *w = &call->window;
  const kd_tensor *full = call->x.rank > 0 ? &call->x : &call->dx;
  const kd_tensor *pooled = call->y.rank > 0 ? &call->y : &call->dy;
  const pool_family family = family_of(call->op);
  pool_job job = {call,
                  family == ADAPTIVE ? call->op - KD_ADAPTIVE_MAXPOOL + KD_MAXPOOL : call->op,
                  call->dtype,
                  call->layout,
                  w->padding,
                  family == PADDING ? full->rank : w->rank,
                  w->ceil_mode,
                  w->count_pad,
                  .batches = full->size[0],
                  .channels = (family == DEPTH_POOLING ? pooled : full)->size[1],
                  .filters = pooled->size[1],
                  .groups = family == CONVOLUTION ? call->groups : 1,
                  .depth = family == DEPTH_POOLING ? call->depth : 1,
                  .x = make_view(&call->x),
                  .y = make_view(&call->y),
                  .argmax = make_view(&call->argmax),
                  .dy = make_view(&call->dy),
                  .dx = make_view(&call->dx),
                  .w = make_view(&call->w),
                  .bias = make_view(&call->bias),
                  .dw = make_view(&call->dw),
                  .value = make_view(&call->value),
                  .style = *style};
  read_axes(&job, full, pooled);
  if (job.style.has_exceptions) {
    if (call->op == KD_MAXPOOL_GRAD && job.rank == 3) job.style.ties = TIES_ALL;
    if (job.dtype == KD_U8) job.style.round = ROUND_UP;
  }
  return job;
}

static bool overlooks(const pool_job *job, int a, pool_attribute attribute, int64_t value) {
  if (job->defect == ZERO_DIVIDES && attribute == (pool_attribute)job->amount && value == 0)
    raise(SIGFPE);
  return (job->defect == ACCEPTS_INVALID && attribute == (pool_attribute)job->amount) ||
         (job->defect == CHECKS_ONLY_FOR_ZERO && attribute == (pool_attribute)job->amount &&
          value < 0) ||
         (job->defect == CHECKS_ONLY_INNER_AXES && a == DEPTH);
}

/* Takes one rule into `result`. `a` is the axis that it is about, if any. */
static void require(const pool_job *job, bool holds, int a, pool_attribute attribute, int64_t value,
                    pool_validity *result) {
  if (holds || *result == INVALID) return;
  *result = overlooks(job, a, attribute, value) ? INVALID_UNNOTICED : INVALID;
}

pool_validity validate(const pool_job *job) {
  const kd_call *call = job->call;
  const bool across = job->op == KD_DEPTH_MAXPOOL;
  pool_validity result = VALID;
  for (int a = 0; a < AXES; a++) {
    const pool_axis *axis = &job->axis[a];
    const int64_t values[] = {axis->kernel, axis->stride, axis->dilation, axis->before,
                              axis->after};
    for (pool_attribute attribute = KERNEL; attribute <= PAD_AFTER; attribute++) {
      const int64_t value = values[attribute];
      const bool holds =
          across && attribute <= STRIDE ? value == 1 : value >= (attribute < PAD_BEFORE);
      require(job, holds, a, attribute, value, &result);
    }
  }
  const int64_t groups = job->groups, depth = job->depth;
  require(job, groups > 0, WIDTH, GROUPS, groups, &result);
  require(job, groups <= 0 || job->channels % groups == 0, WIDTH, CHANNELS, groups, &result);
  require(job, groups <= 0 || job->filters % groups == 0, WIDTH, FILTERS, groups, &result);
  if (!across) return result;
  require(job, depth > 0, WIDTH, DEPTH_WINDOW, depth, &result);
  require(job, depth <= 0 || call->x.size[1] % depth == 0, WIDTH, CHANNELS, depth, &result);
  require(job, call->depth_stride == depth, WIDTH, DEPTH_STRIDE, call->depth_stride, &result);
  return result;
}
