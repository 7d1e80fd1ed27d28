/* The report as JUnit XML, within what the schemas of both Ant and Jenkins allow. A target is a
 * test suite; each finding, operator, type and group is a test case. */
#include <stdlib.h>
#include <time.h>

#include "report/fields.h"
#include "report/overview.h"

typedef struct {
  FILE *out;
  const kd_result *result;
  int tests, failures, skipped;
} suite;

static void attribute(FILE *out, const char *name, const char *value) {
  fprintf(out, " %s=\"", name);
  kd_print_markup(out, value);
  fputc('"', out);
}

/* Only what is new fails, and nothing that went untested passes. */
static void write_case(suite *s, const char *name, kd_state state, const char *type,
                       const char *message, const char *details) {
  const bool failed = state == KD_STATE_FAILED;
  const char *element = failed ? "failure" : "skipped";
  s->tests++;
  fputs("    <testcase", s->out);
  attribute(s->out, "classname", s->result->argument);
  attribute(s->out, "name", name);
  fputs(state == KD_STATE_PASSED ? " time=\"0\"/>\n" : " time=\"0\">\n", s->out);
  if (state == KD_STATE_PASSED) return;
  ++*(failed ? &s->failures : &s->skipped);
  fprintf(s->out, "      <%s", element);
  if (failed) attribute(s->out, "type", type);
  attribute(s->out, "message", message);
  fputc('>', s->out);
  kd_print_markup(s->out, details);
  fprintf(s->out, "</%s>\n    </testcase>\n", element);
}

static void write_finding(suite *s, const kd_report *report, const kd_finding *finding) {
  char *name = kd_identity_text(&finding->identity);
  char *message = kd_format("%s%s", finding->known ? "known: " : "", finding->message);
  char *details = kd_fields_text(kd_finding_fields(report, s->result, finding));
  write_case(s, name, finding->known ? KD_STATE_KNOWN : KD_STATE_FAILED,
             kd_kind_names[finding->identity.kind], message, details);
  free(name);
  free(message);
  free(details);
}

/* The findings stand for the rows that failed, so that each fault is one failure. */
static void write_cases(suite *s, const kd_report *report) {
  const kd_findings *findings = &s->result->session.findings;
  if (s->result->unchecked) {
    write_case(s, kd_state_words[KD_STATE_UNCHECKED], KD_STATE_UNCHECKED, NULL,
               s->result->unchecked, "");
    return;
  }
  if (s->result->session.gap)
    write_case(s, kd_state_words[KD_STATE_INCOMPLETE], KD_STATE_INCOMPLETE, NULL,
               s->result->session.gap, "");
  for (int i = 0; i < findings->count; i++)
    if (kd_is_reported(findings->all[i])) write_finding(s, report, findings->all[i]);
  kd_row row;
  for (int number = 0; kd_overview_row(report, number, &row); number++) {
    const kd_state state = kd_overview_cell(s->result, &row).state;
    if (state == KD_STATE_FAILED || state == KD_STATE_KNOWN) continue;
    char *name = kd_format("%s %s", row.section, row.name);
    write_case(s, name, state, NULL, kd_state_words[state], "");
    free(name);
  }
}

static void write_properties(FILE *out, kd_fields fields) {
  for (int i = 0; i < fields.count; i++) {
    fputs("      <property", out);
    attribute(out, "name", fields.all[i].label);
    attribute(out, "value", fields.all[i].text);
    fputs("/>\n", out);
  }
  kd_fields_free(&fields);
}

static void write_suite(FILE *out, const kd_report *report, const kd_result *result) {
  char *cases, date[32];
  size_t length;
  suite s = {.out = kd_open_text(&cases, &length), .result = result};
  write_cases(&s, report);
  fclose(s.out);
  strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime(&(time_t){time(NULL)}));
  kd_fields fields = kd_result_fields(report, result);

  fputs("  <testsuite", out);
  attribute(out, "name", result->argument);
  fprintf(out,
          " package=\"kerndiff\" id=\"%d\" hostname=\"localhost\" timestamp=\"%s\" tests=\"%d\" "
          "failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"%.3f\">\n    <properties>\n",
          (int)(result - report->results), date, s.tests, s.failures, s.skipped, result->seconds);
  char *summary = kd_result_summary(report, result);
  char *line = kd_format("%s: %s", fields.title, summary);
  write_properties(out, kd_run_fields(report));
  write_properties(out, fields);
  fprintf(out, "    </properties>\n%s    <system-out>", cases);
  kd_print_markup(out, line);
  fputs("</system-out>\n    <system-err/>\n  </testsuite>\n", out);
  free(line);
  free(summary);
  free(cases);
}

void kd_write_junit(FILE *out, const kd_report *report) {
  fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", out);
  for (int i = 0; i < report->count; i++) write_suite(out, report, &report->results[i]);
  fputs("</testsuites>\n", out);
}
