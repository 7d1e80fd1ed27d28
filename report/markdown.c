/* The report as GitHub's Markdown. Whatever comes from a target or the user is set as code, where
 * it cannot become markup, a link or a mention. */
#include <stdlib.h>

#include "report/fields.h"
#include "report/overview.h"

/* A comment on a pull request holds 65,536 characters. Findings past this are only counted. */
enum { MOST_BYTES = 48000 };

/* More backticks than any run of them in the text. */
static void print_fence(FILE *out, const char *text, size_t least) {
  for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
    if (strspn(at, "`") >= least) least = strspn(at, "`") + 1;
  while (least--) fputc('`', out);
}

static void print_code(FILE *out, const char *text, const char *line_end, const char *bar) {
  for (const char *at = text; *at;) {
    const int length = kd_utf8_length(at);
    if (*at == '\n' || *at == '|')
      fputs(*at == '|' ? bar : line_end, out);
    else if (!length || (unsigned char)*at < ' ')
      fputc(*at == '\t' ? ' ' : '?', out);
    else
      fwrite(at, 1, length, out);
    at += length ? length : 1;
  }
}

static void print_span(FILE *out, const char *text, bool in_table) {
  const char *space = strchr(text, '`') ? " " : "";
  print_fence(out, text, 1);
  fputs(space, out);
  print_code(out, text, " ", in_table ? "\\|" : "|");
  fputs(space, out);
  print_fence(out, text, 1);
}

static void print_block(FILE *out, kd_fields fields) {
  char *text = kd_fields_text(fields);
  fputc('\n', out);
  print_fence(out, text, 3);
  fputs("text\n", out);
  print_code(out, text, "\n", "|");
  print_fence(out, text, 3);
  fputc('\n', out);
  free(text);
}

static void print_summaries(FILE *out, const kd_report *report) {
  for (const kd_result *result = report->results; result < report->results + report->count;
       result++) {
    char *summary = kd_result_summary(report, result);
    fputs("- ", out);
    print_span(out, result->argument, false);
    fputs(": ", out);
    if (kd_why_no_pass(result))
      print_span(out, summary, false);
    else
      fprintf(out, kd_result_state(result) == KD_STATE_FAILED ? "**%s**" : "%s", summary);
    fputc('\n', out);
    free(summary);
  }
}

static void print_overview(FILE *out, const kd_report *report) {
  kd_row row;
  fputs("\n<details><summary>By operator, type and group</summary>\n\n| |", out);
  for (int i = 0; i < report->count; i++) {
    fputc(' ', out);
    print_span(out, report->results[i].argument, true);
    fputs(" |", out);
  }
  fputs("\n| --- |", out);
  for (int i = 0; i < report->count; i++) fputs(" --- |", out);
  for (int number = 0; kd_overview_row(report, number, &row); number++) {
    fprintf(out, "\n| %s `%s` |", row.section, row.name);
    for (int i = 0; i < report->count; i++) {
      const kd_cell cell = kd_overview_cell(&report->results[i], &row);
      const char *bold = cell.state == KD_STATE_FAILED ? "**" : "";
      fprintf(out, " %s%s%s%s%s |", bold, kd_state_words[cell.state], bold,
              cell.counts[0] ? " " : "", cell.counts);
    }
  }
  fputs("\n\n</details>\n", out);
}

static void print_findings(FILE *out, const kd_report *report, const kd_result *result,
                           bool known) {
  const kd_findings *findings = &result->session.findings;
  int shown = 0, left_out = 0;
  for (int i = 0; i < findings->count; i++) {
    if (!kd_is_reported(findings->all[i]) || findings->all[i]->known != known) continue;
    if (known && !shown++) fputs("\n<details><summary>Known findings</summary>\n", out);
    if (ftell(out) < MOST_BYTES)
      print_block(out, kd_finding_fields(report, result, findings->all[i]));
    else
      left_out++;
  }
  if (left_out) fprintf(out, "\nThere is no room for %d more; `--html` shows all.\n", left_out);
  if (shown) fputs("\n</details>\n", out);
}

void kd_write_markdown(FILE *out, const kd_report *report) {
  fprintf(out, "## kerndiff %s\n\n", report->command);
  print_summaries(out, report);
  print_overview(out, report);
  for (const kd_result *result = report->results; result < report->results + report->count;
       result++) {
    if (result->unchecked) continue;
    fputs("\n### ", out);
    print_span(out, result->argument, false);
    fputc('\n', out);
    print_block(out, kd_result_fields(report, result));
    print_findings(out, report, result, false);
    print_findings(out, report, result, true);
  }
  if (report->comparison_count) fputs("\n### Where targets differ\n", out);
  for (int i = 0; i < report->comparison_count; i++)
    print_block(out, kd_comparison_fields(&report->comparisons[i]));
  fputs("\n### This run\n", out);
  print_block(out, kd_run_fields(report));
}
