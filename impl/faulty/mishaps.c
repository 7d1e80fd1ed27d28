/* Defects of a whole call: a plan that misreads the arguments or comes from a stale cache, crashes
 * and hangs, and memory that should have been left alone. */
#include <math.h>
#include <signal.h>
#include <string.h>

#include "faulty.h"

enum { CACHED_PLANS = 64 };

static int64_t *attribute_of(pool_axis *axis, pool_attribute attribute) {
  int64_t *const members[] = {
      [KERNEL] = &axis->kernel,      [STRIDE] = &axis->stride,   [DILATION] = &axis->dilation,
      [PAD_BEFORE] = &axis->before,  [PAD_AFTER] = &axis->after, [SIZE] = &axis->size,
      [DIVISIONS] = &axis->divisions};
  return members[attribute];
}

static pool_view *view_of(pool_job *job, pool_operand operand) {
  pool_view *const views[] = {[X] = &job->x,       [Y] = &job->y,   [ARGMAX] = &job->argmax,
                              [DY] = &job->dy,     [DX] = &job->dx, [WEIGHTS] = &job->w,
                              [BIAS] = &job->bias, [DW] = &job->dw, [VALUE] = &job->value};
  return views[operand];
}

static int64_t length_of(const pool_job *job, pool_operand operand, int a) {
  if (operand == WEIGHTS || operand == DW) return job->axis[a].kernel;
  return operand == X || operand == DX ? job->axis[a].size : job->axis[a].windows;
}

static int64_t channels_of(const pool_job *job, pool_operand operand) {
  if (operand == WEIGHTS || operand == DW) return job->channels / job->groups;
  if (operand != X && operand != DX) return job->filters;
  return job->channels * job->depth;
}

static void copy_strides(pool_view *to, const pool_view *from) {
  to->batch_stride = from->batch_stride;
  to->channel_stride = from->channel_stride;
  memcpy(to->stride, from->stride, sizeof to->stride);
}

static void assume_dense(pool_job *job, pool_operand operand) {
  pool_view *view = view_of(job, operand);
  int64_t stride = 1;
  for (int a = WIDTH; a >= 0; a--) {
    view->stride[a] = stride;
    stride *= length_of(job, operand, a);
  }
  view->channel_stride = stride;
  view->batch_stride = stride * channels_of(job, operand);
}

static bool same_key(const pool_job *a, const pool_job *b) {
  for (int axis = 0; axis < AXES; axis++)
    if (memcmp(&a->axis[axis], &b->axis[axis], offsetof(pool_axis, windows)) != 0) return false;
  return a->op == b->op && a->dtype == b->dtype && a->layout == b->layout && a->rank == b->rank &&
         a->batches == b->batches && a->channels == b->channels && a->ceil_mode == b->ceil_mode &&
         a->count_pad == b->count_pad && a->groups == b->groups && a->depth == b->depth &&
         (family_of(a->op) != CONVOLUTION || a->filters == b->filters) &&
         !a->bias.data == !b->bias.data;
}

static void adopt_attribute(pool_job *job, pool_job *plan, pool_attribute attribute) {
  switch (attribute) {
  case COUNT_PAD: job->count_pad = plan->count_pad; break;
  case BATCHES: job->batches = plan->batches; break;
  case CHANNELS: job->channels = plan->channels; break;
  case FILTERS: job->filters = plan->filters; break;
  case GROUPS: job->groups = plan->groups; break;
  case HAS_BIAS: job->bias.data = plan->bias.data ? job->bias.data : NULL; break;
  case DEPTH_WINDOW:
    job->channels = job->channels * job->depth / plan->depth;
    job->depth = plan->depth;
    break;
  case DTYPE:
    job->dtype = job->x.dtype = job->y.dtype = job->dy.dtype = job->dx.dtype = plan->dtype;
    break;
  case LAYOUT:
    job->layout = plan->layout;
    for (pool_operand operand = X; operand < OPERANDS; operand++)
      copy_strides(view_of(job, operand), view_of(plan, operand));
    break;
  default:
    for (int a = 0; a < AXES; a++)
      *attribute_of(&job->axis[a], attribute) = *attribute_of(&plan->axis[a], attribute);
  }
}

/* Reuses one of the last `capacity` plans if it differs from the job in `missing` alone. */
static void consult_cache(pool_job *job, pool_attribute missing, int capacity) {
  static pool_job plans[CACHED_PLANS];
  static int next;
  for (int i = 0; i < capacity; i++) {
    if (plans[i].op != job->op || plans[i].rank != job->rank) continue;
    pool_job stale = *job;
    adopt_attribute(&stale, &plans[i], missing);
    if (!same_key(&stale, &plans[i])) continue;
    *job = stale;
    return;
  }
  plans[next] = *job;
  next = (next + 1) % capacity;
}

static void misplan_same(const pool_job *job, pool_axis *axis) {
  int64_t span =
      (axis->kernel - 1) * (job->defect == SAME_FORGETS_DILATION ? 1 : axis->dilation) + 1;
  int64_t total = (axis->windows - 1) * axis->stride + span - axis->size;
  if (job->defect == SAME_FORGETS_STRIDE) total = span - 1;
  if (job->defect != SAME_TOTAL_NEGATIVE) total = larger(total, 0);
  bool lower = (job->padding == KD_PAD_SAME_LOWER) != (job->defect == SAME_SIDES_SWAPPED);
  axis->before = lower ? total - total / 2 : total / 2;
  axis->after = total - axis->before;
}

static void misplan_axis(pool_job *job, int a) {
  pool_axis *axis = &job->axis[a];
  pool_attribute attribute = (pool_attribute)job->amount;
  int64_t before = axis->before, stride = axis->stride;
  switch (job->defect) {
  case SAME_SIDES_SWAPPED:
  case SAME_TOTAL_NEGATIVE:
  case SAME_FORGETS_DILATION:
  case SAME_FORGETS_STRIDE: misplan_same(job, axis); break;
  case PAD_SIDES_SWAPPED:
    axis->before = axis->after;
    axis->after = before;
    break;
  case PAD_AFTER_IS_BEFORE: axis->after = before; break;
  case ATTRIBUTE_FROM_HEIGHT:
  case DEPTH_ATTRIBUTE_FROM_HEIGHT:
    if (a == (job->defect == ATTRIBUTE_FROM_HEIGHT ? WIDTH : DEPTH))
      *attribute_of(axis, attribute) = *attribute_of(&job->axis[HEIGHT], attribute);
    break;
  case ATTRIBUTE_IGNORED: *attribute_of(axis, attribute) = attribute < PAD_BEFORE; break;
  case STRIDE_AND_DILATION_SWAPPED:
    axis->stride = axis->dilation;
    axis->dilation = stride;
    break;
  case ATTRIBUTE_IN_8_BITS: *attribute_of(axis, attribute) &= UINT8_MAX; break;
  case ATTRIBUTE_IN_16_BITS: *attribute_of(axis, attribute) &= UINT16_MAX; break;
  case DILATION_IGNORED: axis->dilation = 1; break;
  case DEPTH_DILATION_IGNORED: job->axis[DEPTH].dilation = 1; break;
  case TREATED_AS_GLOBAL: *axis = (pool_axis){axis->size, axis->size, 1, 1, .windows = 1}; break;
  default: break;
  }
}

static void misplan_strides(pool_job *job) {
  pool_operand operand = (pool_operand)job->amount;
  switch (job->defect) {
  case ASSUMES_DENSE: assume_dense(job, operand); break;
  case ASSUMES_DENSE_BATCH: {
    pool_view given = *view_of(job, operand);
    assume_dense(job, operand);
    given.batch_stride = view_of(job, operand)->batch_stride;
    *view_of(job, operand) = given;
    break;
  }
  case ASSUMES_DENSE_ROWS: {
    int64_t *stride = view_of(job, operand)->stride;
    stride[HEIGHT] = stride[WIDTH] * length_of(job, operand, WIDTH);
    break;
  }
  case BATCH_IGNORED: view_of(job, operand)->batch_stride = 0; break;
  case ARGMAX_HAS_STRIDES_OF_Y: copy_strides(&job->argmax, job->y.data ? &job->y : &job->dy); break;
  case DX_HAS_STRIDES_OF_X: copy_strides(&job->dx, &job->x); break;
  case ZERO_STRIDE_IS_ONE: job->dy.stride[WIDTH] = larger(job->dy.stride[WIDTH], 1); break;
  case WEIGHT_AXES_SWAPPED: {
    int64_t filter_stride = job->w.batch_stride;
    job->w.batch_stride = job->w.channel_stride;
    job->w.channel_stride = filter_stride;
    break;
  }
  default: break;
  }
}

void misplan(pool_job *job) {
  if (job->defect == NO_DEFECT || family_of(job->op) == PADDING) return;
  for (int a = AXES - job->rank; a < AXES; a++) misplan_axis(job, a);
  misplan_strides(job);
  if (job->defect == LAST_PLAN_KEY_LACKS) consult_cache(job, (pool_attribute)job->amount, 1);
  if (job->defect == PLAN_CACHE_KEY_LACKS)
    consult_cache(job, (pool_attribute)job->amount, CACHED_PLANS);
}

static pool_value first_of_x(const pool_job *job) {
  return job->x.extent > 0 ? load(job, &job->x, job->at) : (pool_value){1, 1};
}

static void spin(void) {
  for (volatile bool forever = true; forever;) continue;
}

/* An aligned vector load faults like this. */
static void need_alignment(pool_job job, int64_t bytes) {
  for (pool_operand operand = X; operand < OPERANDS; operand++)
    if (view_of(&job, operand)->extent >= bytes &&
        (uintptr_t)view_of(&job, operand)->data % bytes != 0)
      raise(SIGSEGV);
}

kd_status misbehave(const pool_job *job) {
  if (job->style.align > 0) need_alignment(*job, job->style.align);
  if (job->defect == NEEDS_ALIGNMENT) need_alignment(*job, (int64_t)job->amount);
  if (job->defect == CLEARS_GAPS) memset(job->dx.data, 0, job->dx.extent);
  if (job->defect == DIVIDES_BY_ZERO) raise(SIGFPE);
  if (job->defect == HANGS || (job->defect == HANGS_ON_NAN && isnan(first_of_x(job).real))) spin();
  return job->defect == FAILS ? KD_FAILED : job->defect == REJECTS ? KD_INVALID : KD_OK;
}

/* Reads the byte `distance` past an operand's last, or before its first if that is negative. */
static void peek(pool_job job, pool_operand operand, int64_t distance) {
  int64_t extent = view_of(&job, operand)->extent;
  const volatile char *data = view_of(&job, operand)->data;
  if (extent > 0) (void)data[distance < 0 ? distance : extent - 1 + distance];
}

static void clear_element(pool_job job, pool_operand operand, bool past_end) {
  int64_t extent = view_of(&job, operand)->extent;
  const pool_view *view = view_of(&job, operand);
  int64_t bytes = extent > 0 ? element_size(view->dtype) : 0;
  if (bytes > 0) memset(view->data + (past_end ? extent : -bytes), 0, bytes);
}

static void modify_input(const pool_job *job) {
  double first = first_of_x(job).real;
  if ((job->defect == INPUT_NAN_REPLACED && isnan(first)) ||
      (job->defect == INPUT_ZERO_LOSES_SIGN && first == 0))
    store(job, &job->x, job->at, value_of(job->dtype, 0));
  if (job->defect == INPUT_USED_AS_SCRATCH && job->dy.extent > 0)
    store(job, &job->dy, job->at, value_of(job->dtype, load(job, &job->dy, job->at).real / 2));
}

void touch_stray_memory(const pool_job *job) {
  pool_operand output = job->dx.data ? DX : job->dw.data ? DW : Y;
  if (job->style.overread > 0) {
    peek(*job, X, job->style.overread);
    peek(*job, DY, job->style.overread);
    peek(*job, WEIGHTS, job->style.overread);
    peek(*job, BIAS, job->style.overread);
  }
  switch (job->defect) {
  case READS_PAST_END: peek(*job, (pool_operand)job->amount, 1); break;
  case READS_BEFORE_START: peek(*job, (pool_operand)job->amount, -1); break;
  case WRITES_PAST_END: clear_element(*job, output, true); break;
  case WRITES_BEFORE_START: clear_element(*job, output, false); break;
  case INPUT_NAN_REPLACED:
  case INPUT_ZERO_LOSES_SIGN:
  case INPUT_USED_AS_SCRATCH: modify_input(job); break;
  default: break;
  }
}
