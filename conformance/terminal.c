/* The report as a person reads it in a terminal. */
#include <inttypes.h>
#include <stdlib.h>

#include "conformance/fields.h"

static void print_fields(FILE *out, kd_fields fields) {
  char *text = kd_fields_text(fields);
  fputs(text, out);
  free(text);
}

static void print_scores(FILE *out, const kd_scores *scores) {
  if (!scores->count) return;
  fprintf(out, "\n  %-16s %-12s %8s %8s %8s %12s\n", "group", "", "passed", "failed", "skipped",
          "not offered");
  for (const kd_group_score *s = scores->groups; s < scores->groups + scores->count; s++) {
    if (!kd_cases_in(s)) continue;
    const char *word = s->failed    ? "FAILED"
                       : s->avoided ? "incomplete"
                       : s->passed  ? "ok"
                                    : "untested";
    fprintf(out, "  %-16s %-12s %8" PRId64 " %8" PRId64 " %8" PRId64 " %12" PRId64, s->name, word,
            s->passed, s->failed, s->skipped, s->not_offered);
    if (s->avoided) fprintf(out, "  (%" PRId64 " not run: like one that failed)", s->avoided);
    fputc('\n', out);
  }
}

/* A known finding gets only its first line. */
static void print_known(FILE *out, const kd_report *report, const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  for (int i = 0, shown = 0; i < findings->count; i++) {
    if (!kd_is_reported(findings->all[i]) || !findings->all[i]->known) continue;
    kd_fields fields = kd_finding_fields(report, result, findings->all[i]);
    fprintf(out, "%sknown: ", shown++ ? "" : "\n");
    print_fields(out, (kd_fields){.title = kd_format("%s", fields.title)});
    kd_fields_free(&fields);
  }
}

/* Those of one cause come together. */
static void print_new(FILE *out, const kd_report *report, const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  int causes = 0;
  for (int first = 0; first < findings->count; first++)
    for (int i = first; i < findings->count; i++) {
      const kd_finding *finding = findings->all[i];
      if (!kd_is_reported(finding) || finding->known ||
          kd_cause_of(findings, finding) != findings->all[first])
        continue;
      causes += i == first;
      fputc('\n', out);
      print_fields(out, kd_finding_fields(report, result, finding));
    }
  if (causes < kd_findings_new(findings))
    fprintf(out, "\nThese are likely to have %d cause%s.\n", causes, causes == 1 ? "" : "s");
}

void kd_print_result(FILE *out, const kd_report *report, const kd_result *result) {
  if (result > report->results) fputc('\n', out);
  if (!result->unchecked) {
    print_fields(out, kd_result_fields(report, result));
    print_scores(out, &result->scores);
    print_known(out, report, result);
    print_new(out, report, result);
    if (result->session.findings.count || result->scores.count) fputc('\n', out);
  }
  char *summary = kd_result_summary(report, result);
  print_fields(out, (kd_fields){.title = kd_format("%s: %s", result->argument, summary)});
  free(summary);
  fflush(out);
}

void kd_print_comparisons(FILE *out, const kd_report *report) {
  for (int i = 0; i < report->comparison_count; i++) {
    fputc('\n', out);
    print_fields(out, kd_comparison_fields(&report->comparisons[i]));
  }
}
