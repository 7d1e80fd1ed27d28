/* The report as one page that fetches nothing. Its style and script are in page.html. */
#include <stdlib.h>

#include "report/fields.h"
#include "report/overview.h"
#include "report/pictures.h"

static const char head[] = {
#include "report/page.html.inc"
};

static void element(FILE *out, const char *tag, const char *text) {
  fprintf(out, "<%s>", tag);
  kd_print_markup(out, text);
  fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static void print_state(FILE *out, kd_state state) {
  fprintf(out, "<span data-state=\"%s\">%s</span>", kd_state_words[state], kd_state_words[state]);
}

/* The element to blame is in brackets. */
static void print_grid_cell(FILE *out, const char *text, int length) {
  const bool blamed = length > 2 && text[0] == '[' && text[length - 1] == ']';
  char *value = kd_format("%.*s", length - 2 * blamed, text + blamed);
  element(out,
          blamed                       ? "td class=\"blamed\""
          : kd_among(value, "pad ...") ? "td class=\"pad\""
                                       : "td",
          value);
  free(value);
}

static void print_grid(FILE *out, const char *text) {
  fputs("<table class=\"grid\"><tr>", out);
  for (const char *at = text; *(at += strspn(at, " "));) {
    int length = 0;
    while (at[length] && at[length] != '\n' && strncmp(at + length, "  ", 2) != 0) length++;
    if (length) print_grid_cell(out, at, length);
    if (!length && at[1]) fputs(at[1] == '\n' ? "</table><table class=\"grid\">" : "<tr>", out);
    at += length ? length : 1;
  }
  fputs("</table>", out);
}

/* Grids stand side by side, and the other fields in a list. */
static void print_fields(FILE *out, const kd_fields *fields) {
  for (int i = 0; i < fields->count; i++) {
    const kd_field *field = &fields->all[i];
    if (i == 0 || field[-1].is_grid != field->is_grid)
      fputs(field->is_grid ? "<dl class=\"grids\">" : "<dl>", out);
    fputs("<div>", out);
    element(out, "dt", field->label);
    if (field->is_grid) {
      fprintf(out, "<dd class=\"%s\">", field->label);
      print_grid(out, field->text);
    } else {
      element(out, strcmp(field->label, "replay") == 0 ? "dd class=\"replay\"" : "dd", field->text);
    }
    fputs("</div>\n", out);
    if (i + 1 == fields->count || field[1].is_grid != field->is_grid) fputs("</dl>\n", out);
  }
}

/* `finding` may be NULL. */
static void print_article(FILE *out, const char *class, kd_fields fields,
                          const kd_finding *finding) {
  fprintf(out, "<article class=\"%s\">", class);
  element(out, "h3", fields.title);
  print_fields(out, &fields);
  if (finding) kd_print_pictures(out, finding);
  fputs("</article>\n", out);
  kd_fields_free(&fields);
}

static void print_summaries(FILE *out, const kd_report *report) {
  fputs("<ul class=\"summaries\">\n", out);
  for (int i = 0; i < report->count; i++) {
    const kd_result *result = &report->results[i];
    char *summary = kd_result_summary(report, result);
    const char *comma = strpbrk(summary, ",:");
    fputs("<li>", out);
    print_state(out, kd_result_state(result));
    fprintf(out, "<span><a href=\"#%s-%d\">",
            kd_result_state(result) == KD_STATE_FAILED ? "findings" : "target", i + 1);
    kd_print_markup(out, result->argument);
    fputs("</a>", out);
    kd_print_markup(out, comma + 1);
    fputs("</span></li>\n", out);
    free(summary);
  }
  fputs("</ul>\n", out);
}

static void print_head_row(FILE *out, const kd_report *report, const char *section) {
  fprintf(out, "<tr class=\"head\"><th>%s</th>", section);
  for (int i = 0; i < report->count; i++)
    element(out, "th scope=\"col\"", report->results[i].argument);
  fputs("</tr>\n", out);
}

static bool is_offered(const kd_report *report, const kd_row *row) {
  for (int i = 0; i < report->count; i++)
    if (kd_overview_cell(&report->results[i], row).state != KD_STATE_NOT_OFFERED) return true;
  return false;
}

static void print_rows(FILE *out, const kd_report *report) {
  const char *section = "";
  kd_row row;
  for (int number = 0; kd_overview_row(report, number, &row); number++) {
    if (!is_offered(report, &row)) continue;
    if (strcmp(section, row.section) != 0) print_head_row(out, report, section = row.section);
    fprintf(out, "<tr class=\"row\"><th scope=\"row\">%s</th>", row.name);
    for (int i = 0; i < report->count; i++) {
      const kd_cell cell = kd_overview_cell(&report->results[i], &row);
      fputs("<td>", out);
      print_state(out, cell.state);
      fprintf(out, " <small>%s</small></td>", cell.counts);
    }
    fputs("</tr>\n", out);
  }
}

/* What a target's profile says of one option, for the caller to free. */
static char *settings_of(const kd_result *result, kd_option option) {
  const kd_profile *profile = &result->session.shown;
  char text[KD_TEXT_SIZE] = "";
  for (int i = 0; i < profile->count && !result->unchecked; i++) {
    if (profile->settings[i].option != option) continue;
    char *setting = kd_setting_text(&profile->settings[i]);
    kd_append(text, sizeof text, "%s%s", text[0] ? " " : "", setting);
    free(setting);
  }
  return kd_format("%s", text);
}

/* A convention that a target never showed is no difference; a concession that it lacks is. */
static void print_option_row(FILE *out, const kd_report *report, kd_option option) {
  kd_command texts = {0};
  const char *seen = NULL;
  bool any = false, differs = false;
  for (int i = 0; i < report->count; i++) {
    char *settings = settings_of(&report->results[i], option);
    kd_command_add(&texts, "%s", settings);
    free(settings);
    any |= texts.words[i][0] != '\0';
    if (report->results[i].unchecked || (option < KD_CONVENTIONS && !texts.words[i][0])) continue;
    differs |= seen && strcmp(seen, texts.words[i]) != 0;
    seen = texts.words[i];
  }
  if (any) {
    fprintf(out, "<tr class=\"row%s\"><th scope=\"row\">%s%s</th>", differs ? " differs" : "",
            kd_options[option].name, differs ? " <small>differs</small>" : "");
    for (int i = 0; i < texts.count; i++) element(out, "td class=\"setting\"", texts.words[i]);
    fputs("</tr>\n", out);
  }
  kd_command_free(&texts);
}

static void print_overview(FILE *out, const kd_report *report) {
  fputs("<section><h2>Overview</h2><div class=\"scrolls\"><table class=\"overview\">\n", out);
  print_rows(out, report);
  print_head_row(out, report, "profile");
  for (kd_option option = 0; option < KD_OPTIONS; option++) print_option_row(out, report, option);
  fputs("</table></div></section>\n", out);
}

static void print_findings(FILE *out, const kd_report *report, const kd_result *result,
                           bool known) {
  const kd_findings *findings = &result->session.findings;
  const int fresh = kd_findings_new(findings);
  if (!(known ? kd_findings_reported(findings) - fresh : fresh)) return;
  fprintf(out, "<section id=\"%s-%d\"><h2>%s in ", known ? "known" : "findings",
          (int)(result - report->results) + 1, known ? "Known findings" : "Findings");
  kd_print_markup(out, result->argument);
  fputs("</h2>\n", out);
  for (int i = 0; i < findings->count; i++)
    if (kd_is_reported(findings->all[i]) && findings->all[i]->known == known)
      print_article(out, known ? "finding known" : "finding new",
                    kd_finding_fields(report, result, findings->all[i]), findings->all[i]);
  fputs("</section>\n", out);
}

static void print_target(FILE *out, const kd_report *report, const kd_result *result) {
  kd_fields fields = kd_result_fields(report, result);
  fprintf(out, "<section id=\"target-%d\">", (int)(result - report->results) + 1);
  element(out, "h2", fields.title);
  if (result->unchecked) element(out, "p", result->unchecked);
  print_fields(out, &fields);
  kd_fields_free(&fields);
  fputs("</section>\n", out);
}

void kd_write_html(FILE *out, const kd_report *report) {
  fprintf(out, "%s<title>kerndiff %s</title>\n<main>\n<h1>kerndiff %s</h1>\n", head,
          report->command, report->command);
  print_summaries(out, report);
  fputs("<form hidden><input type=\"search\" aria-label=\"Filter\" placeholder=\"Filter by "
        "operator, kind or any word\"><label><input type=\"checkbox\"> failures "
        "only</label></form>\n",
        out);
  for (int i = 0; i < report->count; i++) print_findings(out, report, &report->results[i], false);
  for (int i = 0; i < report->count; i++) print_target(out, report, &report->results[i]);
  print_overview(out, report);
  for (int i = 0; i < report->count; i++) print_findings(out, report, &report->results[i], true);
  if (report->comparison_count) fputs("<section><h2>Where targets differ</h2>\n", out);
  for (int i = 0; i < report->comparison_count; i++)
    print_article(out, "difference", kd_comparison_fields(&report->comparisons[i]), NULL);
  if (report->comparison_count) fputs("</section>\n", out);
  kd_fields run = kd_run_fields(report);
  fputs("<section><h2>This run</h2>\n", out);
  print_fields(out, &run);
  kd_fields_free(&run);
  fputs("</section>\n</main>\n</html>\n", out);
}
