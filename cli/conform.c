#include <limits.h>

#include "cli/cli.h"
#include "corpus/corpus.h"

typedef struct {
  kd_suite_size size;
  kd_file workload;
} plan;

static void conform_target(kd_run *run, kd_result *result, void *context) {
  const plan *p = context;
  if (run->arguments->workload)
    kd_conform_workload(&result->session, &p->workload, &result->scores);
  else
    kd_conform(&result->session, p->size, &result->scores);
}

/* A pad keeps its own, since its axis 1 need not be the channels. */
static void set_layout(kd_sequence *sequence, kd_layout layout) {
  for (int i = 0; layout && i < sequence->count; i++) {
    kd_shape *shape = &sequence->calls[i].shape;
    if (shape->layout != KD_STRIDED && !shape->padded_axes && !kd_is_formula(shape->op))
      shape->layout = layout;
  }
}

bool kd_read_workload(const kd_arguments *arguments, kd_file *workload, kd_error *error) {
  *workload = (kd_file){0};
  if (!arguments->workload && arguments->layout) return kd_fail(error, "--layout needs --workload");
  if (!arguments->workload)
    return arguments->divide_channels < 0 || kd_fail(error, "--divide-channels needs --workload");
  if (!kd_read_cases(arguments->workload, NULL, workload, error)) return false;
  for (int i = 0; i < workload->count; i++) {
    kd_entry_divide_channels(&workload->entries[i], kd_max(1, arguments->divide_channels));
    set_layout(&workload->entries[i].sequence, arguments->layout);
  }
  return true;
}

static bool make_plan(const kd_arguments *arguments, plan *p, kd_error *error) {
  static const char *const sizes[] = {
      [KD_SUITE_SMALL] = "small", [KD_SUITE_LARGE] = "large", [KD_SUITE_HUGE] = "huge"};
  const char *size = arguments->size ? arguments->size : sizes[KD_SUITE_LARGE];
  for (p->size = 0; p->size <= KD_SUITE_HUGE && !kd_among(size, sizes[p->size]);) p->size++;
  if (p->size > KD_SUITE_HUGE)
    return kd_fail(error, "--size: '%s' is not small, large or huge", size);
  if (arguments->size && arguments->workload)
    return kd_fail(error, "--size is for the suite, and --workload runs in its place: give one");
  return kd_read_workload(arguments, &p->workload, error);
}

static int conform(kd_arguments *arguments) {
  plan p = {0};
  kd_error error;
  if (!make_plan(arguments, &p, &error)) return kd_complain(&error);
  kd_run run;
  if (kd_run_open(&run, arguments, arguments->words.count, true))
    kd_run_each(&run, KD_REPORT_CONFLICTS, conform_target, &p);
  kd_file_free(&p.workload);
  return kd_run_finish(&run);
}

const kd_cli_command kd_conform_command = {
    "conform",
    "TARGET... [FLAG...]",
    "run the fixed suite, or a workload, and report by group",
    "Runs the fixed suite, which is the same on every machine, and says which groups of cases "
    "each\n"
    "target gets right. What fails is shrunk and stored, as by `fuzz`.",
    "conform cpu mine.c --json report.json",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES | KD_CONFORMS | KD_WORKLOADS,
    1,
    INT_MAX,
    conform};
