#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "conformance/suite_files.h"

static int name_width(const kd_report *report) {
  int64_t width = (int64_t)strlen("floor");
  for (int i = 0; i < report->count; i++)
    width = kd_max(width, (int64_t)strlen(report->results[i].argument));
  return (int)width;
}

static void print_name(const kd_report *report, const char *name) {
  fputs("  ", stdout);
  kd_print_plain(stdout, name, 0);
  printf("%*s", name_width(report) - (int)strlen(name), "");
}

static void print_seconds(double seconds) {
  const bool brief = seconds < 1e-3;
  printf(" %9.2f %s", seconds * (brief ? 1e6 : 1e3), brief ? "us" : "ms");
}

static void print_time(kd_time time, double ratio) {
  print_seconds(time.seconds);
  printf("  spread %3.0f%%", 100 * time.spread);
  if (ratio > 0) printf(" %7.2fx", ratio);
  putchar('\n');
}

static void print_layer(const kd_report *report, const kd_timing *timings) {
  static const char *const excuses[] = {[KD_REFUSED] = "does not take it",
                                        [KD_GAVE_UP] = "did not finish",
                                        [KD_FOUND] = "wrong, so no time"};
  kd_clear_progress();
  kd_print_shape(stdout, &timings->shape);
  if (timings->count > 1) printf(" count=%" PRId64, timings->count);
  putchar('\n');
  const kd_timing *timed = NULL;
  for (int i = 0; i < report->count; i++) {
    print_name(report, report->results[i].argument);
    if (timings[i].outcome == KD_PASSED)
      print_time((timed = &timings[i])->time, timings[i].ratio);
    else
      printf("  %s\n", report->results[i].ready ? excuses[timings[i].outcome] : "is unavailable");
  }
  if (timed) {
    print_name(report, "floor");
    print_time(timed->floor, timed->ratio * timed->floor.seconds / timed->time.seconds);
  }
  fflush(stdout);
}

/* One line for the calls of an operator in a layout, if the first target has times for any. */
static void print_mean(const kd_result *result, bool floor, kd_op op, kd_layout layout,
                       const kd_report *report) {
  double logs = 0, least = INFINITY;
  int count = 0;
  for (const kd_timing *t = result->timings; t < result->timings + result->timing_count; t++) {
    if (t->shape.op != op || t->shape.layout != layout || t->ratio == 0) continue;
    const double ratio = floor ? t->floor.seconds / t->time.seconds : t->ratio;
    logs += log(ratio);
    least = fmin(least, ratio);
    count++;
  }
  if (count == 0) return;
  print_name(report, floor ? "floor" : result->argument);
  printf("  %-28s %-7s %7.2fx  least %5.2fx  of %d\n", kd_ops[op].name, kd_layouts[layout].name,
         exp(logs / count), least, count);
}

/* A target's time for all the calls that it shares with the first, each as often as it counts. */
static void print_total(const kd_result *result, const kd_report *report) {
  double seconds = 0, first_seconds = 0;
  int64_t calls = 0;
  for (const kd_timing *t = result->timings; t < result->timings + result->timing_count; t++) {
    if (t->ratio == 0) continue;
    seconds += (double)t->count * t->time.seconds;
    first_seconds += (double)t->count * t->time.seconds / t->ratio;
    calls++;
  }
  if (calls == 0) return;
  print_name(report, result->argument);
  print_seconds(seconds);
  printf(" %7.2fx  of %" PRId64 "\n", seconds / first_seconds, calls);
}

static void print_means(const kd_report *report) {
  bool timed = false;
  for (int i = 0; i < report->results->timing_count; i++)
    timed |= report->results->timings[i].ratio > 0;
  if (timed) puts("\ntime against the first target's, as geometric means:");
  for (kd_op op = 1; op < kd_op_count; op++)
    for (kd_layout layout = 1; layout < KD_LAYOUTS; layout++) {
      for (int i = 1; i < report->count; i++)
        print_mean(&report->results[i], false, op, layout, report);
      print_mean(report->results, true, op, layout, report);
    }
  if (timed) puts("\nin all, with each call as often as its count says:");
  for (int i = 0; i < report->count; i++) print_total(&report->results[i], report);
  putchar('\n');
}

static void time_call(kd_run *run, kd_session *const *sessions, const kd_case *call, int64_t count,
                      int threads) {
  const kd_report *report = &run->report;
  kd_timing *timings = kd_allocate(report->count, sizeof *timings);
  const double started = kd_now();
  kd_bench(sessions, report->count, call, threads, timings);
  for (int i = 0; i < report->count; i++) timings[i].count = count;
  if (!run->quiet && !kd_interrupted) print_layer(report, timings);
  for (int i = 0; i < report->count && !kd_interrupted; i++) {
    kd_result *result = &report->results[i];
    result->timings = kd_reallocate(result->timings, result->timing_count + 1, sizeof *timings);
    result->timings[result->timing_count++] = timings[i];
    result->seconds += kd_now() - started;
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
  if (!run->quiet) print_means(report);
  free(sessions);
}

static int bench(kd_arguments *arguments) {
  kd_file workload;
  kd_error error;
  if (!arguments->workload && !arguments->layout)
    kd_suite_networks(kd_max(1, arguments->divide_channels), &workload);
  else if (!kd_read_workload(arguments, &workload, &error))
    return kd_complain(&error);
  /* A target without `measure` can learn the number of threads only from here. */
  const int threads = (int)kd_max(1, arguments->threads);
  char *number = kd_format("%d", threads);
  setenv("OMP_NUM_THREADS", number, 1);
  free(number);
  kd_run run;
  if (kd_run_open(&run, arguments, arguments->words.count, true)) {
    run.report.threads = threads;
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
    "Times each call of a workload, by default the pooling layers of some real networks. Targets\n"
    "take turns, warm, and each gets a median, the spread between its quartiles, and its time\n"
    "against the first target's. The floor is the time to stream the same bytes once, on the "
    "host.\n"
    "A wrong answer gets no time, and is a finding.",
    "bench mine.so cpu onednn --threads 2",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES | KD_WORKLOADS | KD_TIMES,
    1,
    INT_MAX,
    bench};
