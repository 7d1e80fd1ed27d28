/* The report as a person reads it in a terminal. */
#include <inttypes.h>
#include <stdlib.h>

#include "conformance/report.h"

enum { INDENT = 2, LABEL = 9, MOST_CASE_BYTES = 1200, MOST_RELATED = 3 };

/* Prints nothing for NULL or an empty text. */
static void print_field(FILE *out, const char *label, const char *text) {
  if (!text || !text[0]) return;
  fprintf(out, "%*s%-*s", INDENT, "", LABEL, label);
  kd_print_plain(out, text, INDENT + LABEL);
  fputc('\n', out);
}

static void print_and_free(FILE *out, const char *label, char *text) {
  print_field(out, label, text);
  free(text);
}

static void print_case(FILE *out, const char *label, const kd_sequence *sequence) {
  char *text = kd_sequence_text(sequence);
  static const char cut[] = " ...";
  if (strlen(text) > MOST_CASE_BYTES) memcpy(text + MOST_CASE_BYTES - sizeof cut, cut, sizeof cut);
  print_and_free(out, label, text);
}

static void print_related(FILE *out, const kd_findings *findings, const kd_finding *leader) {
  int shown = 0;
  for (int i = 0; i < findings->count && shown < MOST_RELATED; i++) {
    const kd_finding *finding = findings->all[i];
    if (finding->leader != leader || finding->replaced ||
        kd_within(finding->identity.features, leader->identity.features))
      continue;
    char *features = kd_features_text(finding->identity.features & ~leader->identity.features);
    print_and_free(out, shown++ ? "" : "also", kd_format("fails with: %s", features));
    free(features);
  }
}

void kd_print_finding(FILE *out, const kd_report *report, const kd_result *result,
                      const kd_finding *finding) {
  fprintf(out, "%s in %s: ", kd_kind_names[finding->identity.kind],
          kd_ops[finding->identity.op].name);
  kd_print_plain(out, finding->message, INDENT);
  fputc('\n', out);
  print_case(out, "case", &finding->sequence);
  if (finding->drawing) {
    fprintf(out, "%*s", INDENT, "");
    kd_print_plain(out, finding->drawing, INDENT);
    fputc('\n', out);
  }
  print_field(out, "printed", finding->verdict.output);
  print_field(out, "passes", finding->passes);
  print_related(out, &result->session.findings, finding);
  if (finding->option)
    print_and_free(out, "option",
                   kd_format("if this is meant, allow it with --profile %s", finding->option));
  print_and_free(out, "replay", kd_replay_line(report, result, finding));
}

static void print_scores(FILE *out, const kd_scores *scores) {
  if (!scores->count) return;
  fprintf(out, "\n  %-16s %-12s %8s %8s %8s %12s\n", "group", "", "passed", "failed", "skipped",
          "not offered");
  for (const kd_group_score *s = scores->groups; s < scores->groups + scores->count; s++) {
    if (!s->passed && !s->failed && !s->skipped && !s->not_offered && !s->avoided) continue;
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

static void print_profile(FILE *out, const kd_result *result) {
  char *profile = kd_result_profile(result), probed[256] = "";
  for (kd_option option = 0; option < KD_CONVENTIONS; option++)
    if (result->session.probed >> option & 1)
      kd_append(probed, sizeof probed, "%s%s", probed[0] ? ", " : "", kd_options[option].name);
  print_and_free(out, "profile", profile);
  print_field(out, "probed", probed);
  print_and_free(out, "concedes", kd_result_concessions(result));
}

static void print_heading(FILE *out, const kd_result *result) {
  char *version = kd_result_version(result);
  const char *name = kd_result_name(result);
  const bool renamed =
      strcmp(name, result->session.plugin.stem ? result->session.plugin.stem : name) != 0;
  char *about =
      kd_format("%s%s%s", renamed ? name : "", renamed && version[0] ? ", " : "", version);
  char *heading = kd_format(about[0] ? "%s (%s)" : "%s%s", result->argument, about);
  kd_print_plain(out, heading, INDENT);
  fputc('\n', out);
  free(heading);
  free(about);
  free(version);
}

static void print_summary(FILE *out, const kd_report *report, const kd_result *result) {
  const kd_tally *tally = &result->session.tally;
  const int found = kd_findings_reported(&result->session.findings);
  kd_print_plain(out, result->argument, 0);
  if (result->unchecked) {
    fputs(": not checked: ", out);
    kd_print_plain(out, result->unchecked, INDENT);
    fputc('\n', out);
    return;
  }
  if (found)
    fprintf(out, ": FAILED, %d finding%s", found, found == 1 ? "" : "s");
  else
    fputs(": passed, no findings", out);
  fprintf(out, " in %" PRId64 " case%s", tally->cases, tally->cases == 1 ? "" : "s");
  fprintf(out, "%s (%" PRId64 " skipped, %.1f s",
          result->session.plugin.emulated ? ", emulated" : "", tally->skipped, result->seconds);
  if (report->has_seed) fprintf(out, ", seed %" PRIu64, report->seed);
  fputs(kd_interrupted ? ", interrupted)\n" : ")\n", out);
}

void kd_print_result(FILE *out, const kd_report *report, const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  if (result > report->results) fputc('\n', out);
  if (!result->unchecked) {
    print_heading(out, result);
    if (strcmp(report->command, "probe") == 0) {
      const kd_session *session = &result->session;
      const bool declared = session->description.has_offers || session->settings->offers;
      print_and_free(
          out, "offers",
          kd_features_text((declared ? session->offered : session->tally.tested) & KD_OFFERABLE));
    }
    print_profile(out, result);
    if (report->engine || result->scores.count)
      print_and_free(out, "untested", kd_features_text(kd_result_untested(result)));
    for (int i = 0; i < result->fixed.count; i++) print_field(out, "fixed", result->fixed.words[i]);
    print_scores(out, &result->scores);
    for (int i = 0; i < findings->count; i++) {
      if (!kd_is_reported(findings->all[i])) continue;
      fputc('\n', out);
      kd_print_finding(out, report, result, findings->all[i]);
    }
    if (findings->count || result->scores.count) fputc('\n', out);
  }
  print_summary(out, report, result);
  fflush(out);
}

void kd_print_comparisons(FILE *out, const kd_report *report) {
  for (int i = 0; i < report->comparison_count; i++) {
    const kd_comparison *c = &report->comparisons[i];
    const kd_difference *d = &c->difference;
    char *line = kd_format("%s and %s differ, each within its own profile: %s against %s",
                           c->first->argument, c->second->argument, d->settings[0], d->settings[1]);
    fputc('\n', out);
    kd_print_plain(out, line, INDENT);
    fputc('\n', out);
    free(line);
    print_case(out, "case", &d->sequence);
    print_and_free(out, "gives",
                   kd_format("in %s, by the rule of %s: %s", c->second->argument,
                             c->first->argument, d->message));
    print_and_free(out, "option", kd_format("--profile %s makes this a finding", d->settings[0]));
  }
}
