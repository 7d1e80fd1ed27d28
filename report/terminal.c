/* The report as a person reads it in a terminal. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/fields.h"
#include "report/overview.h"

enum { FEW_FINDINGS = 4 };

static void print_fields(FILE *out, kd_fields fields) {
  char *text = kd_fields_text(fields);
  fputs(text, out);
  free(text);
}

static void print_scores(FILE *out, const kd_result *result) {
  const kd_scores *scores = &result->scores;
  if (!scores->count) return;
  fprintf(out, "\n  %-16s %-12s %8s %8s %8s %12s\n", "group", "", "passed", "failed", "skipped",
          "not offered");
  for (const kd_group_score *s = scores->groups; s < scores->groups + scores->count; s++) {
    if (!kd_cases_in(s)) continue;
    const kd_state state = kd_overview_cell(result, &(kd_row){.name = s->name}).state;
    const char *word =
        s->failed ? "FAILED"
        : state == KD_STATE_PASSED
            ? "ok"
            : kd_state_words[state == KD_STATE_INCOMPLETE ? state : KD_STATE_UNTESTED];
    fprintf(out, "  %-16s %-12s %8" PRId64 " %8" PRId64 " %8" PRId64 " %12" PRId64, s->name, word,
            s->passed, s->failed, s->skipped, s->not_offered);
    if (s->avoided) fprintf(out, "  (%" PRId64 " not run: like one that failed)", s->avoided);
    if (s->unjudged) fprintf(out, "  (%" PRId64 " unjudged)", s->unjudged);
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

static int compare_by_cause(const void *a, const void *b) {
  const kd_finding *first = *(const kd_finding *const *)a, *second = *(const kd_finding *const *)b;
  return first->cause == second->cause ? first->place - second->place
                                       : first->cause->place - second->cause->place;
}

static void print_likewise(FILE *out, const kd_report *report, const kd_result *result,
                           const kd_finding *finding) {
  kd_fields fields = kd_finding_fields(report, result, finding);
  fprintf(out, "  likewise %s%s%s\n", fields.title, finding->file ? "\n             " : "",
          finding->file ? finding->file : "");
  kd_fields_free(&fields);
}

/* Those of one cause come together. Where there are many, only the first of each is shown whole. */
static void print_new(FILE *out, const kd_report *report, const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  const kd_finding **fresh = kd_allocate(findings->count, sizeof(kd_finding *));
  int count = 0, causes = 0;
  for (int i = 0; i < findings->count; i++)
    if (kd_is_reported(findings->all[i]) && !findings->all[i]->known)
      fresh[count++] = findings->all[i];
  qsort(fresh, count, sizeof(kd_finding *), compare_by_cause);
  for (int i = 0; i < count; i++) {
    causes += fresh[i]->cause == fresh[i];
    if (count > FEW_FINDINGS && fresh[i]->cause != fresh[i]) {
      print_likewise(out, report, result, fresh[i]);
      continue;
    }
    fputc('\n', out);
    print_fields(out, kd_finding_fields(report, result, fresh[i]));
  }
  free(fresh);
  if (causes < count)
    fprintf(out, "\nThese are likely to have %d cause%s.\n", causes, causes == 1 ? "" : "s");
}

void kd_print_result(FILE *out, const kd_report *report, const kd_result *result) {
  if (result > report->results) fputc('\n', out);
  if (!result->unchecked) {
    print_fields(out, kd_result_fields(report, result));
    print_scores(out, result);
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
