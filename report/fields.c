#include "report/fields.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "report/coverage.h"

enum { INDENT = 2, LABEL = 9, MOST_CASE_BYTES = 1200, MOST_RELATED = 3 };

static void append(kd_fields *fields, kd_field field) {
  fields->all = kd_reallocate(fields->all, fields->count + 1, sizeof field);
  fields->all[fields->count++] = field;
}

/* Takes over the text, and adds nothing if that is NULL or empty. */
static void take(kd_fields *fields, const char *label, char *text) {
  if (!text || !text[0]) {
    free(text);
    return;
  }
  append(fields, (kd_field){kd_format("%s", label), text, false});
}

static void add(kd_fields *fields, const char *label, const char *text) {
  if (text) take(fields, label, kd_format("%s", text));
}

static void add_each(kd_fields *fields, const char *label, const kd_command *texts) {
  for (int i = 0; i < texts->count; i++) add(fields, label, texts->words[i]);
}

static void add_case(kd_fields *fields, const kd_sequence *sequence) {
  static const char cut[] = " ...";
  char *text = kd_sequence_text(sequence);
  if (strlen(text) > MOST_CASE_BYTES) memcpy(text + MOST_CASE_BYTES - sizeof cut, cut, sizeof cut);
  take(fields, "case", text);
}

/* Each grid of a drawing has its label in the first LABEL columns of its first line. */
static void add_drawing(kd_fields *fields, const char *drawing) {
  for (const char *at = drawing; at && *at;) {
    char *label = kd_format("%.*s", (int)strcspn(at, " \n"), at), *text;
    size_t length;
    FILE *out = kd_open_text(&text, &length);
    do {
      const int line = (int)strcspn(at, "\n"), margin = (int)kd_min(line, LABEL);
      fprintf(out, "%.*s\n", line - margin, at + margin);
      at += line + (at[line] == '\n');
    } while (*at == ' ' || *at == '\n');
    fclose(out);
    append(fields, (kd_field){label, text, true});
  }
}

static void add_related(kd_fields *fields, const kd_findings *findings, const kd_finding *leader) {
  int shown = 0;
  for (int i = 0; leader->leads && i < findings->count && shown < MOST_RELATED; i++) {
    const kd_finding *finding = findings->all[i];
    if (finding->leader != leader || finding->replaced ||
        kd_within(finding->identity.features, leader->identity.features))
      continue;
    char *features = kd_features_text(finding->identity.op,
                                      finding->identity.features & ~leader->identity.features);
    take(fields, shown++ ? "" : "also", kd_format("fails with: %s", features));
    free(features);
  }
}

kd_fields kd_finding_fields(const kd_report *report, const kd_result *result,
                            const kd_finding *finding) {
  kd_fields fields = {.title = kd_format("%s in %s: %s", kd_kind_names[finding->identity.kind],
                                         kd_ops[finding->identity.op].name, finding->message)};
  const kd_finding *cause = finding->cause;
  if (cause != finding)
    take(&fields, "cause",
         kd_format("likely that of the %s finding in %s", kd_kind_names[cause->identity.kind],
                   kd_ops[cause->identity.op].name));
  add_case(&fields, &finding->sequence);
  add_drawing(&fields, finding->drawing);
  add(&fields, "printed", finding->verdict.output);
  if (kd_is_formula(finding->identity.op))
    add(&fields, "values", kd_tier_names[kd_finding_tier(finding)]);
  add(&fields, "why", finding->diagnosis);
  add(&fields, "passes", finding->passes);
  add_related(&fields, &result->session.findings, finding);
  if (finding->option)
    take(&fields, "option",
         kd_format("if this is meant, allow it with --profile %s", finding->option));
  take(&fields, "replay", kd_replay_line(report, result, finding));
  return fields;
}

static char *heading_of(const kd_result *result) {
  char *version = kd_result_version(result);
  const char *name = kd_result_name(result), *stem = result->session.plugin.stem;
  const bool renamed = stem && strcmp(name, stem) != 0 && !kd_ends_with(result->argument, name);
  char *about =
      kd_format("%s%s%s", renamed ? name : "", renamed && version[0] ? ", " : "", version);
  char *heading = kd_format(about[0] ? "%s (%s)" : "%s%s", result->argument, about);
  free(about);
  free(version);
  return heading;
}

kd_fields kd_result_fields(const kd_report *report, const kd_result *result) {
  const kd_session *session = &result->session;
  kd_fields fields = {.title = heading_of(result)};
  if (result->unchecked) return fields;
  if (result->surveyed) {
    const bool declared = session->description.has_offers || session->settings->offers;
    take(&fields, "offers",
         declared ? kd_offers_text(session->offered_ops, session->offered)
                  : kd_offers_text(session->tally.tested_ops, session->tally.tested));
  }
  if (report->engine || result->scores.count) {
    take(&fields, "tested", kd_result_tested(result));
    take(&fields, "untested", kd_result_gaps(result));
    take(&fields, "limits", kd_result_limits(result));
  }
  char probed[256] = "";
  for (kd_option option = 0; option < KD_CONVENTIONS; option++)
    if (session->probed >> option & 1)
      kd_append(probed, sizeof probed, "%s%s", probed[0] ? ", " : "", kd_options[option].name);
  take(&fields, "profile", kd_result_profile(result));
  add(&fields, "probed", probed);
  take(&fields, "concedes", kd_result_concessions(result));
  char *differences = kd_result_differences(result);
  if (differences[0]) take(&fields, "differs", kd_format("from PyTorch: %s", differences));
  free(differences);
  if (result->surveyed && session->loses_nan)
    add(&fields, "note", "it loses NaN, which `fuzz` and `conform` report unless that is declared");
  if (session->tally.disputed)
    take(&fields, "disputed",
         kd_format("the reference too was wrong in %" PRId64 " cases, which is a defect of its own "
                   "or a gap in the oracle. In one, %s",
                   session->tally.disputed, session->tally.dispute));
  if (session->doubtful)
    add(&fields, "note",
        "it names no operator, so only pooling was checked; name any other in `offers`, or with "
        "--ops");
  add_each(&fields, "fixed", &result->fixed);
  add_each(&fields, "allowed", &result->allowed);
  add_each(&fields, "declined", &result->declined);
  add_each(&fields, "gone", &result->gone);
  return fields;
}

kd_fields kd_comparison_fields(const kd_comparison *comparison) {
  const kd_difference *difference = &comparison->difference;
  const char *first = comparison->first->argument, *second = comparison->second->argument;
  kd_fields fields = {
      .title = kd_format("%s and %s differ, each within its own profile: %s against %s", first,
                         second, difference->settings[0], difference->settings[1])};
  add_case(&fields, &difference->sequence);
  take(&fields, "gives",
       kd_format("in %s, by the rule of %s: %s", second, first, difference->message));
  take(&fields, "option", kd_format("--profile %s makes this a finding", difference->settings[0]));
  return fields;
}

/* It leaves out the host's name, since reports are sent to others. */
static char *machine_text(void) {
  struct utsname system;
  char line[256], processor[256] = "";
  uname(&system);
  FILE *list = fopen("/proc/cpuinfo", "re");
  while (list && !processor[0] && fgets(line, sizeof line, list))
    if (sscanf(line, "model name : %255[^\n]", processor) != 1) processor[0] = '\0';
  if (list) fclose(list);
  return kd_format("%s %s, %s, %ld processors%s%s", system.sysname, system.release, system.machine,
                   sysconf(_SC_NPROCESSORS_ONLN), processor[0] ? ": " : "", processor);
}

kd_fields kd_run_fields(const kd_report *report) {
  kd_fields fields = {0};
  char date[32];
  strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime(&(time_t){time(NULL)}));
  add(&fields, "kerndiff", KD_VERSION);
  add(&fields, "command", report->command);
  if (report->has_seed) take(&fields, "seed", kd_format("%" PRIu64, report->seed));
  add(&fields, "engine", report->engine);
  add(&fields, "baseline", report->baseline);
  take(&fields, "machine", machine_text());
  add(&fields, "date", date);
  return fields;
}

char *kd_result_summary(const kd_report *report, const kd_result *result) {
  if (result->unchecked) return kd_format("not checked: %s", result->unchecked);
  const kd_tally *tally = &result->session.tally;
  const int fresh = kd_findings_new(&result->session.findings);
  const int known = kd_findings_reported(&result->session.findings) - fresh;
  const char *adjective = known ? "new " : "";
  const char *gap = kd_why_no_pass(result);
  char text[512] = "";
  if (fresh)
    kd_append(text, sizeof text, "FAILED, %d %sfinding%s", fresh, adjective, fresh == 1 ? "" : "s");
  else if (result->surveyed && !gap)
    kd_append(text, sizeof text, "not checked, only probed");
  else
    kd_append(text, sizeof text, "%s, no %sfindings", gap ? "incomplete" : "passed", adjective);
  if (known) kd_append(text, sizeof text, " and %d known", known);
  kd_append(text, sizeof text, " in %" PRId64 " case%s%s (%" PRId64 " skipped", tally->cases,
            tally->cases == 1 ? "" : "s", result->session.plugin.emulated ? ", emulated" : "",
            tally->skipped);
  if (tally->unjudged)
    kd_append(text, sizeof text, ", %" PRId64 " of them unjudged", tally->unjudged);
  char *resolution = kd_result_resolution(result);
  if (resolution[0] && !result->surveyed)
    kd_append(text, sizeof text, ", resolution %s", resolution);
  free(resolution);
  kd_append(text, sizeof text, ", %.1f s", result->seconds);
  if (report->has_seed) kd_append(text, sizeof text, ", seed %" PRIu64, report->seed);
  return kd_format("%s%s)%s%s", text, kd_interrupted ? ", interrupted" : "", gap ? ": " : "",
                   gap ? gap : "");
}

void kd_fields_free(kd_fields *fields) {
  for (int i = 0; i < fields->count; i++) {
    free(fields->all[i].label);
    free(fields->all[i].text);
  }
  free(fields->all);
  free(fields->title);
  *fields = (kd_fields){0};
}

char *kd_fields_text(kd_fields fields) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  if (fields.title) kd_print_plain(out, fields.title, INDENT);
  if (fields.title) fputc('\n', out);
  for (int i = 0; i < fields.count; i++) {
    const kd_field *field = &fields.all[i];
    fprintf(out, "%*s%-*s", INDENT, "", LABEL, field->label);
    kd_print_plain(out, field->text, INDENT + LABEL);
    fputc('\n', out);
  }
  fclose(out);
  kd_fields_free(&fields);
  return text;
}
