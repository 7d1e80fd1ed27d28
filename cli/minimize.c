#include <stdlib.h>

#include "base/files.h"
#include "cli/cli.h"
#include "corpus/corpus.h"
#include "report/repro/emit.h"

typedef struct {
  kd_file file;
  const kd_emitter *emitter;
} plan;

static void write_out(kd_run *run, const plan *p, const kd_emission *emission) {
  const char *path = run->arguments->output;
  char *text;
  size_t length;
  kd_error error;
  FILE *out = kd_open_text(&text, &length);
  const bool emitted = p->emitter->emit(out, emission, &error);
  fclose(out);
  kd_clear_progress();
  if (emitted && !path) fputs(text, stdout);
  if (!emitted || (path && !kd_write_file(path, text, length, &error))) kd_run_trouble(run, &error);
  free(text);
}

static void minimize_target(kd_run *run, kd_result *result, void *context) {
  const plan *p = context;
  kd_session *session = &result->session;
  session->profile = kd_profile_for_stored(session, kd_rules_of(result, &p->file), false);
  for (int i = 0; i < p->file.count && !session->findings.count && !kd_session_is_over(session);
       i++) {
    kd_outcome outcome;
    kd_finding *whole = kd_replay_entry(session, &p->file.entries[i], kd_rules_of(result, &p->file),
                                        true, &outcome);
    if (outcome == KD_GAVE_UP) kd_session_lacks(session, "a case could not be judged");
    if (!whole) continue;
    kd_finding *finding =
        kd_minimize(session, (kd_failure){&whole->sequence, &whole->verdict, .recall = NULL},
                    &session->profile);
    kd_finding_free(whole);
    if (!finding) continue;
    kd_session_add_finding(session, finding);
    write_out(run, p, &(kd_emission){session, finding});
  }
}

static bool choose_emitter(const char *name, plan *p, kd_error *error) {
  for (p->emitter = kd_emitters; p->emitter->name; p->emitter++)
    if (!name || kd_among(name, p->emitter->name)) return true;
  kd_fail(error, "--emit: '%s' is not one of:", name);
  for (const kd_emitter *emitter = kd_emitters; emitter->name; emitter++)
    kd_append(error->text, sizeof error->text, " %s", emitter->name);
  return false;
}

static int minimize(kd_arguments *arguments) {
  plan p;
  kd_error error;
  if (!choose_emitter(arguments->emit, &p, &error) ||
      !kd_read_cases(arguments->words.words[1], NULL, &p.file, &error))
    return kd_complain(&error);
  if (!kd_settle_operator(arguments, kd_operators_in(&p.file), &error)) {
    kd_file_free(&p.file);
    return kd_complain(&error);
  }
  kd_run run;
  if (kd_run_open(&run, arguments, 1, false)) {
    run.quiet |= !arguments->output;
    kd_run_each(&run, KD_TAKE_BEST, minimize_target, &p);
    const kd_result *result = run.report.results;
    if (run.quiet && !result->session.findings.count) kd_print_result(stderr, &run.report, result);
  }
  kd_file_free(&p.file);
  return kd_run_finish(&run);
}

const kd_cli_command kd_minimize_command = {
    "minimize",
    "TARGET FILE [FLAG...]",
    "shrink a failing case, and write it as a case or a program",
    "Prints the smallest case that still fails as the file's first failing case does. Like any\n"
    "command with a finding it then exits with 1; if every case passes it prints none, and exits\n"
    "with 0.",
    "minimize mine.c big.case -o small.case",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES | KD_EMITS | KD_READS_CASES,
    2,
    2,
    minimize};
