/* The plugin: its options, its argument checks, and the catalogue that scripts read.
 *
 *   fault=NAME        plant one fault of faults.def
 *   style=NAME        be one of the correct kernels of styles.c (default: plain)
 *   probed            declare only what probing cannot find
 *   narrow            take only f32, 2-D, channels-last, square windows; say so by KD_UNSUPPORTED
 *   forgets_dilation  the same, but take dilated calls too and compute them as dense ones */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "faulty.h"

/* Writing more of dx than this would commit the memory of a huge case. */
static const int64_t largest_gradient = INT64_C(1) << 28;

static struct {
  pool_fault fault;
  const pool_style *style;
  bool probed, narrow, forgets_dilation;
} chosen;

static pool_view make_view(const kd_tensor *tensor) {
  if (tensor->rank == 0) return (pool_view){0};
  pool_view view = {tensor->data, tensor->dtype, tensor->stride[0], tensor->stride[1], {0}};
  for (int a = 2; a < tensor->rank; a++) view.stride[AXES - tensor->rank + a] = tensor->stride[a];
  return view;
}

static pool_job make_job(const kd_call *call) {
  const kd_window *w = &call->window;
  const kd_tensor *full = call->x.rank > 0 ? &call->x : &call->dx;
  const kd_tensor *pooled = call->y.rank > 0 ? &call->y : &call->dy;
  pool_job job = {call->op,
                  call->dtype,
                  call->layout,
                  w->padding,
                  w->rank,
                  w->ceil_mode,
                  w->count_pad,
                  .batches = full->size[0],
                  .channels = full->size[1],
                  .x = make_view(&call->x),
                  .y = make_view(&call->y),
                  .argmax = make_view(&call->argmax),
                  .dy = make_view(&call->dy),
                  .dx = make_view(&call->dx),
                  .style = *chosen.style};
  for (int a = 0; a < AXES; a++) {
    int i = a - (AXES - w->rank);
    job.axis[a] =
        i < 0 ? (pool_axis){1, 1, 1, 1, 0, 0, 1}
              : (pool_axis){full->size[2 + i], w->kernel[i],    w->stride[i],       w->dilation[i],
                            w->pad_before[i],  w->pad_after[i], pooled->size[2 + i]};
  }
  if (job.style.has_exceptions) {
    if (job.op == KD_MAXPOOL_GRAD && job.rank == 3) job.style.ties = TIES_ALL;
    if (job.dtype == KD_U8) job.style.round = ROUND_UP;
  }
  return job;
}

static bool overlooks(const pool_job *job, int a, pool_attribute attribute, int64_t value) {
  if (job->defect == ZERO_STRIDE_DIVIDES && attribute == STRIDE && value == 0) raise(SIGFPE);
  return (job->defect == ACCEPTS_INVALID && attribute == (pool_attribute)job->amount) ||
         (job->defect == CHECKS_ONLY_FOR_ZERO && attribute == STRIDE && value < 0) ||
         (job->defect == CHECKS_ONLY_INNER_AXES && a == DEPTH);
}

typedef enum { VALID, INVALID, INVALID_UNNOTICED } validity;

static validity validate(const pool_job *job) {
  validity result = VALID;
  for (int a = 0; a < AXES; a++) {
    const pool_axis *axis = &job->axis[a];
    const int64_t values[] = {axis->kernel, axis->stride, axis->dilation, axis->before,
                              axis->after};
    for (pool_attribute attribute = KERNEL; attribute <= PAD_AFTER; attribute++) {
      if (values[attribute] >= (attribute < PAD_BEFORE ? 1 : 0)) continue;
      if (!overlooks(job, a, attribute, values[attribute])) return INVALID;
      result = INVALID_UNNOTICED;
    }
  }
  return result;
}

static bool is_taken(const pool_job *job) {
  bool backward =
      job->op == KD_MAXPOOL_GRAD || job->op == KD_MAXPOOL_GRAD_ARGMAX || job->op == KD_AVGPOOL_GRAD;
  if (backward && job->batches * job->channels * plane_size(job) > largest_gradient) return false;
  if (!chosen.narrow) return true;
  const pool_axis *h = &job->axis[HEIGHT], *w = &job->axis[WIDTH];
  return job->dtype == KD_F32 && job->rank == 2 && job->layout == KD_CHANNELS_LAST &&
         h->kernel == w->kernel && h->stride == w->stride && h->before == w->before &&
         h->after == w->after &&
         (chosen.forgets_dilation || (h->dilation == 1 && w->dilation == 1));
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  pool_job job = make_job(call);
  arm(&job, &chosen.fault);
  validity arguments = validate(&job);
  if (arguments == INVALID) return KD_INVALID;
  for (int i = 0; i < job.rank; i++) {
    const pool_axis *axis = &job.axis[AXES - job.rank + i];
    size[i] = arguments == VALID ? count_windows(&job, axis) : axis->windows;
  }
  return KD_OK;
}

static kd_status run(const kd_call *call) {
  static int64_t calls;
  pool_job job = make_job(call);
  job.serial = calls++;
  arm(&job, &chosen.fault);
  validity arguments = validate(&job);
  if (arguments != VALID) return arguments == INVALID ? KD_INVALID : KD_OK;
  if (!is_taken(&job)) return KD_UNSUPPORTED;
  if (chosen.forgets_dilation) job.defect = DILATION_IGNORED;
  misplan(&job);
  kd_status status = misbehave(&job);
  if (status == KD_OK) status = run_kernel(&job, &chosen.fault);
  if (status != KD_OK) return status;
  arm(&job, &chosen.fault);
  touch_stray_memory(&job);
  return KD_OK;
}

static bool choose_fault(const char *name) {
  for (size_t i = 0; find_fault(i, &chosen.fault); i++)
    if (strcmp(chosen.fault.name, name) == 0) return true;
  return false;
}

static bool choose_style(const char *name) {
  for (size_t i = 0; (chosen.style = style_at(i)); i++)
    if (strcmp(chosen.style->name, name) == 0) return true;
  return false;
}

/* Returns what is wrong with the option, or NULL. */
static const char *choose(const char *option) {
  if (strncmp(option, "fault=", 6) == 0) return choose_fault(option + 6) ? NULL : "no such fault";
  if (strncmp(option, "style=", 6) == 0) return choose_style(option + 6) ? NULL : "no such style";
  if (strcmp(option, "probed") == 0)
    chosen.probed = true;
  else if (strcmp(option, "narrow") == 0)
    chosen.narrow = true;
  else if (strcmp(option, "forgets_dilation") == 0)
    chosen.narrow = chosen.forgets_dilation = true;
  else
    return "the options are fault=NAME, style=NAME, probed, narrow and forgets_dilation";
  return NULL;
}

KD_TARGET(target, options) {
  static char profile[KD_MESSAGE_SIZE], complaint[KD_MESSAGE_SIZE];
  target->name = "faulty";
  target->run = run;
  chosen.style = style_at(0);
  while (*options) {
    char option[128];
    int length = (int)strcspn(options, ",");
    snprintf(option, sizeof option, "%.*s", length, options);
    options += length + (options[length] == ',');
    const char *problem = choose(option);
    if (!problem) continue;
    snprintf(complaint, sizeof complaint, "%s: %s", option, problem);
    target->bad_options = complaint;
    return;
  }
  write_profile(chosen.style, chosen.probed, profile, sizeof profile);
  target->profile = profile;
  if (!chosen.style->hides_output_size && !chosen.narrow) target->output_size = output_size;
}

/* For scripts: "NAME FAMILY KIND" of each fault, and NULL past the last. Valid until the next call.
 */
__attribute__((visibility("default"))) const char *faulty_fault(size_t index) {
  static char line[128];
  pool_fault fault;
  if (!find_fault(index, &fault)) return NULL;
  snprintf(line, sizeof line, "%s %s %s", fault.name, fault.family, fault.kind);
  return line;
}

/* Likewise the name of each style. */
__attribute__((visibility("default"))) const char *faulty_style(size_t index) {
  return style_at(index) ? style_at(index)->name : NULL;
}
