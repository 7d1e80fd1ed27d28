#include "report/times.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/machine.h"
#include "case/text.h"

/* How many times as fast the first target is as another, or as the floor, over some layers. */
typedef struct {
  int count;
  double mean, least, most;
  const kd_shape *worst, *best;
} speedup;

/* For the floor, `result` is the first target's. An `op` of 0 takes in every layer. */
static speedup speedup_over(const kd_result *result, bool floor, kd_op op, kd_layout layout) {
  speedup s = {.least = INFINITY};
  double logs = 0;
  for (const kd_timing *t = result->timings; t < result->timings + result->timing_count; t++) {
    if (t->ratio == 0 || (op && (t->shape.op != op || t->shape.layout != layout))) continue;
    const double ratio = floor ? t->floor.seconds / t->time.seconds : t->ratio;
    if (ratio < s.least) s.least = ratio, s.worst = &t->shape;
    if (ratio > s.most) s.most = ratio, s.best = &t->shape;
    logs += log(ratio);
    s.count++;
  }
  if (s.count) s.mean = exp(logs / s.count);
  return s;
}

/* Enough for two digits of a small ratio. */
static int places(double ratio) {
  return ratio > 0 && ratio < 0.1 ? 1 - (int)floor(log10(ratio)) : 2;
}

static void print_name(FILE *out, const kd_report *report, const char *name) {
  int64_t width = (int64_t)strlen("floor");
  for (int i = 0; i < report->count; i++)
    width = kd_max(width, (int64_t)strlen(report->results[i].argument));
  fputs("  ", out);
  kd_print_plain(out, name, 0);
  fprintf(out, "%*s", (int)width - (int)strlen(name), "");
}

static void print_seconds(FILE *out, double seconds) {
  const bool brief = seconds < 1e-3;
  fprintf(out, " %9.2f %s", seconds * (brief ? 1e6 : 1e3), brief ? "us" : "ms");
}

static void print_machine(FILE *out, const kd_report *report) {
  char *processor = kd_processor_text();
  fprintf(out, "On %s, at %d thread%s:\n", processor, report->threads,
          report->threads > 1 ? "s" : "");
  free(processor);
  for (const kd_result *result = report->results; result < report->results + report->count;
       result++) {
    const kd_session *session = &result->session;
    const char *set = session->description.instruction_set;
    char *version = kd_result_version(result);
    if (strcmp(version, set) == 0) version[0] = '\0';
    char *about = kd_format("  %s%s%s%s", version, version[0] ? ", " : "",
                            set[0] ? set : "instruction set not stated",
                            session->plugin.emulated ? "; these times say nothing of a GPU" : "");
    print_name(out, report, result->argument);
    kd_print_plain(out, result->ready ? about : "  is unavailable", 0);
    fputc('\n', out);
    free(about);
    free(version);
  }
}

static void print_extreme(FILE *out, const char *word, double ratio, const kd_shape *shape) {
  fprintf(out, "  %-5s %6.*fx  ", word, places(ratio), ratio);
  kd_print_shape(out, shape);
  fputc('\n', out);
}

static void print_headline(FILE *out, const kd_report *report, const char *peer, speedup s) {
  if (s.count == 0) return;
  fputc('\n', out);
  kd_print_plain(out, report->results->argument, 0);
  fprintf(out, " runs at %.*fx the speed of ", places(s.mean), s.mean);
  kd_print_plain(out, peer, 0);
  fprintf(out, ", as the geometric mean of %d layer%s\n", s.count, s.count > 1 ? "s" : "");
  print_extreme(out, "worst", s.least, s.worst);
  if (s.count > 1) print_extreme(out, "best", s.most, s.best);
}

static void print_means(FILE *out, const kd_report *report, kd_op op, kd_layout layout) {
  for (int i = 1; i <= report->count; i++) {
    const bool floor = i == report->count;
    const speedup s = speedup_over(&report->results[floor ? 0 : i], floor, op, layout);
    if (s.count == 0) continue;
    print_name(out, report, floor ? "floor" : report->results[i].argument);
    fprintf(out, "  %-28s %-7s %7.*fx  worst %5.*fx  of %d\n", kd_ops[op].name,
            kd_is_formula(op) ? "" : kd_layouts[layout].name, places(s.mean), s.mean,
            places(s.least), s.least, s.count);
  }
}

/* A target's time for all the calls that it shares with the first, each as often as it counts. */
static void print_total(FILE *out, const kd_report *report, const kd_result *result) {
  double seconds = 0, first_seconds = 0;
  int64_t calls = 0;
  for (const kd_timing *t = result->timings; t < result->timings + result->timing_count; t++) {
    if (t->ratio == 0) continue;
    seconds += (double)t->count * t->time.seconds;
    first_seconds += (double)t->count * t->time.seconds / t->ratio;
    calls++;
  }
  if (calls == 0) return;
  print_name(out, report, result->argument);
  print_seconds(out, seconds);
  fprintf(out, " %7.2fx  of %" PRId64 "\n", seconds / first_seconds, calls);
}

static void print_summary(FILE *out, const kd_report *report) {
  const speedup over_floor = speedup_over(report->results, true, 0, 0);
  if (over_floor.count == 0) return;
  for (int i = 1; i < report->count; i++)
    print_headline(out, report, report->results[i].argument,
                   speedup_over(&report->results[i], false, 0, 0));
  print_headline(out, report, "a plain copy (the floor)", over_floor);
  fputs("\nthe same for each operator and layout:\n", out);
  for (kd_op op = 1; op < kd_op_count; op++)
    for (kd_layout layout = 1; layout < KD_LAYOUTS; layout++) print_means(out, report, op, layout);
  fputs("\ntime in all, with each call as often as its count says:\n", out);
  for (int i = 0; i < report->count; i++) print_total(out, report, &report->results[i]);
}

static void print_time(FILE *out, kd_time time, double ratio) {
  print_seconds(out, time.seconds);
  fprintf(out, "  spread %3.0f%%", 100 * time.spread);
  if (ratio > 0) fprintf(out, " %7.*fx", places(ratio), ratio);
  fputc('\n', out);
}

static void print_layer(FILE *out, const kd_report *report, int layer) {
  static const char *const excuses[] = {[KD_REFUSED] = "does not take it",
                                        [KD_GAVE_UP] = "did not finish",
                                        [KD_FOUND] = "wrong, so no time"};
  const kd_timing *first = &report->results->timings[layer], *timed = NULL;
  kd_print_shape(out, &first->shape);
  if (first->count > 1) fprintf(out, " count=%" PRId64, first->count);
  fputc('\n', out);
  for (int i = 0; i < report->count; i++) {
    const kd_timing *own = &report->results[i].timings[layer];
    print_name(out, report, report->results[i].argument);
    if (own->outcome == KD_PASSED)
      print_time(out, (timed = own)->time, own->ratio);
    else
      fprintf(out, "  %s\n", report->results[i].ready ? excuses[own->outcome] : "is unavailable");
  }
  if (!timed) return;
  print_name(out, report, "floor");
  print_time(out, timed->floor, timed->ratio * timed->floor.seconds / timed->time.seconds);
}

void kd_print_times(FILE *out, const kd_report *report) {
  print_machine(out, report);
  print_summary(out, report);
  fputc('\n', out);
  for (int layer = 0; layer < report->results->timing_count; layer++)
    print_layer(out, report, layer);
  if (report->results->timing_count) fputc('\n', out);
}
