#include <limits.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "conformance/layers.h"
#include "report/times.h"

static void time_call(kd_run *run, kd_session *const *sessions, const kd_case *call, int64_t count,
                      int threads) {
  const kd_report *report = &run->report;
  kd_timing *timings = kd_allocate(report->count, sizeof *timings);
  const double started = kd_now();
  kd_bench(sessions, report->count, call, threads, timings);
  const bool finished = !kd_interrupted;
  for (int i = 0; i < report->count; i++) {
    kd_result *result = &report->results[i];
    result->seconds += kd_now() - started;
    if (!finished) continue;
    timings[i].count = count;
    result->timings = kd_reallocate(result->timings, result->timing_count + 1, sizeof *timings);
    result->timings[result->timing_count++] = timings[i];
  }
  free(timings);
}

/* A model's formulas are nothing to a target of window operators, and costly to fill in. */
static bool is_for_none(const kd_report *report, kd_op op) {
  for (int i = 0; i < report->count; i++)
    if (report->results[i].ready && kd_has_op(report->results[i].session.allowed_ops, op))
      return false;
  return kd_is_formula(op);
}

static void time_workload(kd_run *run, const kd_file *workload, int threads) {
  const kd_report *report = &run->report;
  kd_session **sessions = kd_allocate(report->count, sizeof(kd_session *));
  for (int i = 0; i < report->count; i++)
    if (report->results[i].ready)
      kd_probe(sessions[i] = &report->results[i].session, KD_REPORT_CONFLICTS);
  for (int i = 0; i < workload->count && !kd_interrupted; i++) {
    const kd_sequence *bare = &workload->entries[i].sequence;
    const kd_settings *settings = &run->arguments->settings;
    const kd_shape *shape = &bare->calls->shape;
    if (!kd_has_op(settings->only_ops, shape->op) ||
        !kd_within(kd_shape_features(shape), settings->only) || is_for_none(report, shape->op))
      continue;
    kd_sequence sequence;
    kd_entry_fill(&workload->entries[i], &sequence);
    for (int call = 0; call < sequence.count; call++)
      if (!sequence.calls[call].shape.invalid.present)
        time_call(run, sessions, &sequence.calls[call], workload->entries[i].remarks[call].count,
                  threads);
    kd_sequence_free(&sequence);
  }
  kd_clear_progress();
  if (!run->quiet) kd_print_times(stdout, report);
  free(sessions);
}

/* They suit the first target that is there. */
static void choose_layers(const kd_run *run, kd_file *workload) {
  const kd_result *result = run->report.results, *end = result + run->report.count;
  while (result < end && !result->ready) result++;
  if (result < end) kd_default_layers(&result->session, run->arguments->layout, workload);
  for (int i = 0; i < workload->count; i++)
    kd_entry_divide_channels(&workload->entries[i], kd_max(1, run->arguments->divide_channels));
}

static int bench(kd_arguments *arguments) {
  kd_file workload = {0};
  kd_error error;
  if (arguments->workload && !kd_read_workload(arguments, &workload, &error))
    return kd_complain(&error);
  arguments->settings.loading.for_speed = true;
  /* A target without `measure` can learn the number of threads only from here. */
  const int threads = (int)kd_max(1, arguments->threads);
  char *number = kd_format("%d", threads);
  setenv("OMP_NUM_THREADS", number, 1);
  free(number);
  kd_run run;
  if (kd_run_open(&run, arguments, arguments->words.count, true)) {
    run.report.threads = threads;
    if (!arguments->workload) choose_layers(&run, &workload);
    time_workload(&run, &workload, threads);
    for (kd_result *result = run.report.results; result < run.report.results + run.report.count;
         result++) {
      if (result->ready) kd_run_settle(&run, result);
      if (!run.quiet) kd_print_result(stdout, &run.report, result);
    }
  }
  kd_file_free(&workload);
  return kd_run_finish(&run);
}

const kd_cli_command kd_bench_command = {
    "bench",
    "TARGET... [FLAG...]",
    "time targets side by side, on calls that they get right",
    "Gives the first target's speed against each other's and against a plain copy: the geometric\n"
    "mean, the worst layer, and then every layer. Without --workload, the layers are those of "
    "real\n"
    "networks, or for a formula large sizes within --where. A .c or .cc file is built with -O3 "
    "and\n"
    "no sanitizers. A wrong answer gets no time, and is a finding.",
    "bench mine.so cpu onednn --threads 2",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES | KD_WORKLOADS | KD_TIMES,
    1,
    INT_MAX,
    bench};
