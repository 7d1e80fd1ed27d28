/* The report as JSON. docs/reports.md lists the fields. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/coverage.h"

typedef struct {
  FILE *out;
  int depth;
  bool empty; /* nothing is yet in the innermost list or object */
} writer;

static void write_string(FILE *out, const char *text) {
  fputc('"', out);
  for (const char *at = text; *at;) {
    const int length = kd_utf8_length(at);
    if (length == 0)
      fputs("\\ufffd", out);
    else if (*at == '\n')
      fputs("\\n", out);
    else if ((unsigned char)*at < ' ' || *at == 0x7f)
      fprintf(out, "\\u%04x", *at);
    else
      fprintf(out, "%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length, at);
    at += length ? length : 1;
  }
  fputc('"', out);
}

/* Starts a member, or with no name an item of a list. */
static void start(writer *w, const char *name) {
  if (w->depth) fprintf(w->out, "%s\n%*s", w->empty ? "" : ",", 2 * w->depth, "");
  if (name) fprintf(w->out, "\"%s\": ", name);
  w->empty = false;
}

static void open_group(writer *w, const char *name, char bracket) {
  start(w, name);
  fputc(bracket, w->out);
  w->depth++;
  w->empty = true;
}

static void close_group(writer *w, char bracket) {
  w->depth--;
  if (!w->empty) fprintf(w->out, "\n%*s", 2 * w->depth, "");
  fputc(bracket, w->out);
  w->empty = false;
}

static void text(writer *w, const char *name, const char *value) {
  start(w, name);
  if (value)
    write_string(w->out, value);
  else
    fputs("null", w->out);
}

static void text_freed(writer *w, const char *name, char *value) {
  text(w, name, value);
  free(value);
}

static void integer(writer *w, const char *name, int64_t value) {
  start(w, name);
  fprintf(w->out, "%" PRId64, value);
}

static void boolean(writer *w, const char *name, bool value) {
  start(w, name);
  fputs(value ? "true" : "false", w->out);
}

static void write_texts(writer *w, const char *name, const kd_command *texts) {
  open_group(w, name, '[');
  for (int i = 0; i < texts->count; i++) text(w, NULL, texts->words[i]);
  close_group(w, ']');
}

static void write_case(writer *w, const kd_finding *finding) {
  text(w, "message", finding->message);
  text_freed(w, "case", kd_sequence_text(&finding->sequence));
  integer(w, "elements", kd_finding_elements(finding));
  text_freed(w, "features", kd_features_text(finding->identity.op, finding->identity.features));
  text(w, "values", kd_tier_names[kd_finding_tier(finding)]);
}

static void write_finding(writer *w, const kd_report *report, const kd_result *result,
                          const kd_finding *finding) {
  const kd_findings *findings = &result->session.findings;
  open_group(w, NULL, '{');
  text(w, "kind", kd_kind_names[finding->identity.kind]);
  text(w, "op", kd_ops[finding->identity.op].name);
  write_case(w, finding);
  integer(w, "cause", finding->cause->place);
  boolean(w, "known", finding->known);
  text(w, "file", finding->file);
  text_freed(w, "replay", kd_replay_line(report, result, finding));
  text(w, "drawing", finding->drawing);
  text(w, "diagnosis", finding->diagnosis);
  text(w, "passes", finding->passes);
  text(w, "option", finding->option);
  text(w, "output", finding->verdict.output);
  open_group(w, "related", '[');
  for (int i = 0; finding->leads && i < findings->count; i++) {
    if (findings->all[i]->leader != finding || findings->all[i]->replaced) continue;
    open_group(w, NULL, '{');
    write_case(w, findings->all[i]);
    close_group(w, '}');
  }
  close_group(w, ']');
  close_group(w, '}');
}

static void write_scores(writer *w, const kd_scores *scores) {
  open_group(w, "groups", '[');
  for (const kd_group_score *s = scores->groups; s < scores->groups + scores->count; s++) {
    open_group(w, NULL, '{');
    text(w, "name", s->name);
    integer(w, "passed", s->passed);
    integer(w, "failed", s->failed);
    integer(w, "skipped", s->skipped);
    integer(w, "unjudged", s->unjudged);
    integer(w, "not_offered", s->not_offered);
    integer(w, "avoided", s->avoided);
    close_group(w, '}');
  }
  close_group(w, ']');
}

static void real(writer *w, const char *name, double value) {
  start(w, name);
  fprintf(w->out, "%.6g", value);
}

static void write_timing(writer *w, const kd_timing *timing) {
  static const char *const outcomes[] = {[KD_PASSED] = "timed",
                                         [KD_REFUSED] = "unsupported",
                                         [KD_GAVE_UP] = "unfinished",
                                         [KD_FOUND] = "wrong"};
  open_group(w, NULL, '{');
  text_freed(w, "case", KD_PRINTED(kd_print_shape, &timing->shape));
  integer(w, "count", timing->count);
  text(w, "outcome", outcomes[timing->outcome]);
  if (timing->outcome == KD_PASSED) {
    real(w, "seconds", timing->time.seconds);
    real(w, "spread", timing->time.spread);
    real(w, "floor_seconds", timing->floor.seconds);
  }
  if (timing->ratio > 0) real(w, "ratio", timing->ratio);
  close_group(w, '}');
}

static void write_counts(writer *w, const kd_tally *tally, kd_op op, kd_dtype dtype) {
  const kd_judged *judged = tally->judged[op][dtype];
  if (memcmp(judged, (kd_judged[KD_TIERS]){0}, KD_TIERS * sizeof *judged) == 0) return;
  const double resolution = kd_resolution_of(tally, KD_OP(op), dtype);
  open_group(w, NULL, '{');
  text(w, "op", kd_ops[op].name);
  text(w, "dtype", kd_dtypes[dtype].name);
  if (resolution > 0) real(w, "resolution", resolution);
  for (kd_tier tier = 0; tier < KD_TIERS; tier++) {
    open_group(w, kd_tier_names[tier], '{');
    integer(w, "passed", judged[tier].passed);
    integer(w, "failed", judged[tier].failed);
    close_group(w, '}');
  }
  close_group(w, '}');
}

static void write_result(writer *w, const kd_report *report, const kd_result *result) {
  const kd_session *session = &result->session;
  open_group(w, NULL, '{');
  text(w, "name", kd_result_name(result));
  text(w, "target", result->argument);
  text_freed(w, "version", kd_result_version(result));
  boolean(w, "emulated", session->plugin.emulated);
  text(w, "unchecked", kd_why_no_pass(result));
  text_freed(w, "profile", kd_result_profile(result));
  text_freed(w, "concessions", kd_result_concessions(result));
  text_freed(w, "offers", kd_offers_text(session->offered_ops, session->offered));
  text_freed(w, "tested", kd_result_tested(result));
  text_freed(w, "untested", kd_result_untested(result));
  text_freed(w, "differs", kd_result_differences(result));
  text_freed(w, "limits", kd_result_limits(result));
  integer(w, "cases", session->tally.cases);
  integer(w, "skipped", session->tally.skipped);
  integer(w, "unjudged", session->tally.unjudged);
  integer(w, "disputed", session->tally.disputed);
  text(w, "dispute", session->tally.disputed ? session->tally.dispute : NULL);
  text(w, "formula", session->description.formula[0] ? session->description.formula : NULL);
  open_group(w, "resolution", '{');
  for (kd_dtype dtype = KD_F32; dtype <= KD_BF16; dtype++) {
    const double resolution = kd_resolution_of(&session->tally, KD_EVERY_OP, dtype);
    if (resolution > 0) real(w, kd_dtypes[dtype].name, resolution);
  }
  close_group(w, '}');
  start(w, "seconds");
  fprintf(w->out, "%.3f", result->seconds);
  open_group(w, "counts", '[');
  KD_EACH_OP(op, session->tally.tested_ops) {
    for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
      write_counts(w, &session->tally, op, dtype);
  }
  close_group(w, ']');
  write_scores(w, &result->scores);
  if (report->threads) {
    open_group(w, "timings", '[');
    for (int i = 0; i < result->timing_count; i++) write_timing(w, &result->timings[i]);
    close_group(w, ']');
  }
  write_texts(w, "fixed", &result->fixed);
  write_texts(w, "allowed", &result->allowed);
  write_texts(w, "declined", &result->declined);
  write_texts(w, "gone", &result->gone);
  open_group(w, "findings", '[');
  for (int i = 0; i < session->findings.count; i++)
    if (kd_is_reported(session->findings.all[i]))
      write_finding(w, report, result, session->findings.all[i]);
  close_group(w, ']');
  close_group(w, '}');
}

static void write_comparison(writer *w, const kd_comparison *comparison) {
  const kd_difference *difference = &comparison->difference;
  open_group(w, NULL, '{');
  text(w, "option", kd_options[difference->option].name);
  text(w, "first", comparison->first->argument);
  text(w, "first_setting", difference->settings[0]);
  text(w, "second", comparison->second->argument);
  text(w, "second_setting", difference->settings[1]);
  text(w, "message", difference->message);
  text_freed(w, "case", kd_sequence_text(&difference->sequence));
  close_group(w, '}');
}

void kd_write_json(FILE *out, const kd_report *report) {
  writer w = {.out = out};
  open_group(&w, NULL, '{');
  integer(&w, "format", 1);
  text(&w, "kerndiff", KD_VERSION);
  text(&w, "command", report->command);
  if (report->has_seed) integer(&w, "seed", (int64_t)report->seed);
  if (report->engine) text(&w, "engine", report->engine);
  if (report->threads) integer(&w, "threads", report->threads);
  boolean(&w, "interrupted", report->interrupted);
  open_group(&w, "targets", '[');
  for (int i = 0; i < report->count; i++) write_result(&w, report, &report->results[i]);
  close_group(&w, ']');
  open_group(&w, "differences", '[');
  for (int i = 0; i < report->comparison_count; i++) write_comparison(&w, &report->comparisons[i]);
  close_group(&w, ']');
  close_group(&w, '}');
  fputc('\n', out);
}
