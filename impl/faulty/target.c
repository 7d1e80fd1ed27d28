/* The plugin: its options, what it offers, and the catalogue that scripts read.
 *
 *   fault=NAME        plant one fault of faults.def, and offer only its family of operators
 *   family=NAME       offer only pooling, conv, pad, adaptive or depth (default: all)
 *   style=NAME        be one of the correct kernels of styles.c (default: plain)
 *   probed            declare only what probing cannot find
 *   narrow            take only f32, 2-D, channels-last, square windows; say so by KD_UNSUPPORTED
 *   forgets_dilation  the same, but take dilated calls too and compute them as dense ones */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "faulty.h"

/* Longer outputs take the plain kernels too long, and a gradient's scratch too much memory. */
enum { LARGEST_OUTPUT = 1 << 27 };

static const struct {
  const char *name, *operators;
} families[FAMILIES] = {
    [POOLING] = {"pooling",
                 "maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad"},
    [CONVOLUTION] = {"conv", "conv conv_grad_input conv_grad_weight"},
    [PADDING] = {"pad", "pad pad_grad"},
    [ADAPTIVE] = {"adaptive",
                  "adaptive_maxpool adaptive_maxpool_argmax adaptive_maxpool_grad "
                  "adaptive_maxpool_grad_argmax adaptive_avgpool adaptive_avgpool_grad"},
    [DEPTH_POOLING] = {"depth", "depth_maxpool"},
};

static struct {
  pool_fault fault;
  const pool_style *style;
  pool_family family; /* FAMILIES for all of them */
  bool probed, narrow, forgets_dilation;
} chosen;

static bool is_too_long(const kd_call *call) {
  const kd_tensor *output = call->dx.rank > 0 ? &call->dx : &call->y;
  int64_t elements = 1;
  for (int a = 0; a < output->rank; a++) elements *= output->size[a];
  return elements > LARGEST_OUTPUT;
}

static bool is_taken(const pool_job *job) {
  if (!chosen.narrow) return true;
  const pool_axis *h = &job->axis[HEIGHT], *w = &job->axis[WIDTH];
  return job->dtype == KD_F32 && job->rank == 2 && job->layout == KD_CHANNELS_LAST &&
         h->kernel == w->kernel && h->stride == w->stride && h->before == w->before &&
         h->after == w->after &&
         (chosen.forgets_dilation || (h->dilation == 1 && w->dilation == 1));
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  pool_job job = make_job(call, chosen.style);
  arm(&job, &chosen.fault);
  if (family_of(job.op) == PADDING) {
    const kd_tensor *inner = call->x.rank > 0 ? &call->x : &call->dx;
    for (int a = 0; a < job.rank; a++)
      size[a] = call->border.before[a] + inner->size[a] + call->border.after[a];
    return KD_OK;
  }
  pool_validity arguments = validate(&job);
  if (arguments == INVALID) return KD_INVALID;
  for (int i = 0; i < job.rank; i++) {
    const pool_axis *axis = &job.axis[AXES - job.rank + i];
    size[i] = arguments == VALID ? count_windows(&job, axis) : axis->windows;
  }
  return KD_OK;
}

static kd_status run(const kd_call *call) {
  static int64_t calls;
  pool_job job = make_job(call, chosen.style);
  job.serial = calls++;
  arm(&job, &chosen.fault);
  pool_validity arguments = validate(&job);
  if (arguments != VALID) return arguments == INVALID ? KD_INVALID : KD_OK;
  if (!is_taken(&job)) return KD_UNSUPPORTED;
  if (is_too_long(call)) {
    if (!suits_fast_path(&job)) return KD_UNSUPPORTED;
    run_fast_path(&job);
    return KD_OK;
  }
  if (chosen.forgets_dilation) job.defect = DILATION_IGNORED;
  misplan(&job);
  kd_status status = misbehave(&job);
  if (status == KD_OK)
    status = (family_of(job.op) == PADDING ? run_padding : run_kernel)(&job, &chosen.fault);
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

static bool choose_family(const char *name) {
  for (chosen.family = 0; chosen.family < FAMILIES; chosen.family++)
    if (strcmp(families[chosen.family].name, name) == 0) return true;
  return false;
}

static const char *write_offers(void) {
  static char offers[KD_MESSAGE_SIZE];
  pool_family only = chosen.fault.name ? chosen.fault.family
                     : chosen.narrow   ? POOLING
                                       : chosen.family;
  int used = snprintf(offers, sizeof offers,
                      "any_padding rectangular dilation ceil empty huge groups bias");
  for (pool_family family = 0; family < FAMILIES; family++)
    if (only == FAMILIES || only == family)
      used += snprintf(offers + used, sizeof offers - used, " %s", families[family].operators);
  return offers;
}

/* Returns what is wrong with the option, or NULL. */
static const char *choose(const char *option) {
  if (strncmp(option, "fault=", 6) == 0) return choose_fault(option + 6) ? NULL : "no such fault";
  if (strncmp(option, "style=", 6) == 0) return choose_style(option + 6) ? NULL : "no such style";
  if (strncmp(option, "family=", 7) == 0)
    return choose_family(option + 7) ? NULL : "no such family";
  if (strcmp(option, "probed") == 0)
    chosen.probed = true;
  else if (strcmp(option, "narrow") == 0)
    chosen.narrow = true;
  else if (strcmp(option, "forgets_dilation") == 0)
    chosen.narrow = chosen.forgets_dilation = true;
  else
    return "the options are fault=NAME, style=NAME, family=NAME, probed, narrow and "
           "forgets_dilation";
  return NULL;
}

KD_TARGET(target, options) {
  static char profile[KD_MESSAGE_SIZE], complaint[KD_MESSAGE_SIZE];
  target->name = "faulty";
  target->run = run;
  chosen.style = style_at(0);
  chosen.family = FAMILIES;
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
  target->offers = write_offers();
  if (!chosen.style->hides_output_size && !chosen.narrow) target->output_size = output_size;
}

/* For scripts: "NAME FAMILY GROUP KIND" of each fault, and NULL past the last. Valid until the next
 * call.
 */
__attribute__((visibility("default"))) const char *faulty_fault(size_t index) {
  static char line[128];
  pool_fault fault;
  if (!find_fault(index, &fault)) return NULL;
  snprintf(line, sizeof line, "%s %s %s %s", fault.name, families[fault.family].name, fault.group,
           fault.kind);
  return line;
}

/* Likewise the name of each style. */
__attribute__((visibility("default"))) const char *faulty_style(size_t index) {
  return style_at(index) ? style_at(index)->name : NULL;
}
