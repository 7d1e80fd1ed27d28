/* What the commands that check targets share: loading them, storing findings and reporting. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "check/findings/extent.h"
#include "cli/cli.h"

static const struct {
  size_t place; /* of its file's name in kd_arguments */
  void (*write)(FILE *out, const kd_report *report);
} formats[] = {
    {offsetof(kd_arguments, json), kd_write_json},
    {offsetof(kd_arguments, html), kd_write_html},
    {offsetof(kd_arguments, markdown), kd_write_markdown},
    {offsetof(kd_arguments, junit), kd_write_junit},
};

static const char *file_for(const kd_arguments *arguments, int format) {
  return *(const char *const *)((const char *)arguments + formats[format].place);
}

static kd_run *current;

static kd_result *result_of(kd_session *session) {
  return (kd_result *)((char *)session - offsetof(kd_result, session));
}

static void on_findings(kd_session *session) {
  kd_mark_known(current, result_of(session));
  kd_store_findings(current, session);
}

static bool is_listed(kd_session *session, const kd_finding *finding) {
  return kd_is_listed(current, result_of(session), finding);
}

static void on_interrupt(int number) {
  (void)number;
  kd_interrupted = true;
}

static bool can_write(const char *path, kd_error *error) {
  if (!path) return true;
  char *folder = kd_folder_of(path);
  const bool fine = kd_is_folder(folder) && !kd_is_folder(path);
  free(folder);
  return fine || kd_fail(error, "cannot write %s: %s", path,
                         kd_is_folder(path) ? "it is a folder" : "there is no such folder");
}

/* A mistaken path is told before the work, not after it. */
static bool check_paths(const kd_run *run, kd_error *error) {
  const char *corpus = kd_corpus_of(run->arguments);
  if (run->stores && !kd_is_folder(corpus) && (access(corpus, F_OK) == 0 || errno == ENOTDIR))
    return kd_fail(error, "--corpus: %s is not a folder", corpus);
  for (int format = 0; format < KD_COUNT(formats); format++)
    if (!can_write(file_for(run->arguments, format), error)) return false;
  return !run->arguments->update_baseline || can_write(run->arguments->baseline, error);
}

/* There may be many solutions, of which some do not even load. */
static bool is_one_of_many(const kd_run *run) {
  return run->arguments->settings.loading.like && run->arguments->has_folder;
}

static void open_target(kd_run *run, kd_result *result) {
  kd_error error;
  result->session.observer = (kd_observer){kd_show_progress, on_findings, is_listed};
  result->session.findings.exact = result->session.known.doubts = run->comparer != NULL;
  result->ready =
      kd_session_open(&result->session, result->argument, &run->arguments->settings, &error);
  if (result->ready) return;
  if (error.blame == KD_UNAVAILABLE || kd_interrupted || is_one_of_many(run)) {
    result->unchecked = kd_format("%s", kd_interrupted ? "interrupted" : error.text);
    return;
  }
  kd_fail_in(&error, "%s", result->argument);
  kd_run_trouble(run, &error);
}

bool kd_run_open(kd_run *run, const kd_arguments *arguments, int count, bool stores) {
  *run = (kd_run){.arguments = arguments,
                  .stores = stores,
                  .report = {.command = arguments->command,
                             .program = arguments->program,
                             .replay_flags = arguments->replay_flags,
                             .results = kd_allocate(count, sizeof(kd_result)),
                             .count = count}};
  current = run;
  const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  kd_error error;
  if (!check_paths(run, &error) || !kd_read_baseline(run, &error)) kd_run_trouble(run, &error);
  for (int i = 0; i < count && !run->code; i++) {
    run->report.results[i].argument = arguments->words.words[i];
    if (!is_one_of_many(run)) open_target(run, &run->report.results[i]);
  }
  for (int format = 0; format < KD_COUNT(formats); format++)
    run->quiet |= file_for(arguments, format) && strcmp(file_for(arguments, format), "-") == 0;
  if (run->code) run->report.command = NULL; /* there will be nothing to report */
  return !run->code;
}

static char *why_unchecked(const kd_result *result) {
  const kd_session *session = &result->session;
  if (kd_interrupted) return kd_format("interrupted");
  if (session->host.broken) return kd_format("%s", session->host.trouble.text);
  if (session->tally.skipped == 0 && result->scores.lacking) {
    char *words = kd_features_text(0, result->scores.lacking);
    char *text = kd_format("it offers none of the calls that were asked for, which need: %s%s",
                           words, result->scores.lacking & KD_ALL_LAYOUTS ? "; see --layout" : "");
    free(words);
    return text;
  }
  if (session->tally.skipped == 0)
    return kd_format("it offers none of the calls that were asked for");
  if (session->tally.unjudged) return kd_format("none of the calls that it took could be judged");
  return kd_format("it took none of the %lld calls%s%s", (long long)session->tally.skipped,
                   session->refusal[0] ? "; it said of the last: " : "", session->refusal);
}

void kd_run_settle(kd_run *run, kd_result *result) {
  kd_session *session = &result->session;
  if (session->host.broken && !kd_interrupted) {
    kd_session_lacks(session, "%s", session->host.trouble.text);
    kd_fail_in(&session->host.trouble, "%s", result->argument);
    kd_run_trouble(run, &session->host.trouble);
  }
  /* Fuzzing has no end of its own. */
  if (kd_interrupted && !run->report.engine)
    kd_session_lacks(session, "it was interrupted before the end");
  kd_find_causes(&session->findings);
  if (session->tally.cases == 0 && session->findings.count == 0)
    result->unchecked = why_unchecked(result);
}

static void check_target(kd_run *run, kd_result *result, kd_probing probing,
                         void (*check)(kd_run *, kd_result *, void *), void *context) {
  kd_session *session = &result->session;
  const double started = kd_now();
  result->surveyed = probing == KD_SURVEY;
  kd_probe(session, probing);
  kd_try_baseline(run, result);
  on_findings(session);
  result->seconds = kd_now() - started;
  check(run, result, context);
  kd_settle_baseline(run, result);
  result->seconds = kd_now() - started;
  if (run->arguments->html) kd_measure_extents(session);
  kd_runner_stop(&session->runner);
  kd_run_settle(run, result);
}

void kd_run_each(kd_run *run, kd_probing probing, void (*check)(kd_run *, kd_result *, void *),
                 void *context) {
  bool stopped = false;
  for (kd_result *result = run->report.results; result < run->report.results + run->report.count;
       result++) {
    if (is_one_of_many(run) && !stopped) open_target(run, result);
    if ((result->ready || is_one_of_many(run)) && stopped)
      result->unchecked = kd_format("--fail-fast stopped the run before it");
    if (result->ready && !stopped) check_target(run, result, probing, check, context);
    if (is_one_of_many(run)) kd_runner_stop(&result->session.runner);
    if (is_one_of_many(run)) kd_host_stop(&result->session.host);
    stopped |= run->arguments->settings.fail_fast && kd_findings_new(&result->session.findings);
    kd_clear_progress();
    if (!run->quiet) kd_print_result(stdout, &run->report, result);
  }
}

static void write_report(kd_run *run, int format) {
  const char *path = file_for(run->arguments, format);
  char *text;
  size_t length;
  kd_error error;
  FILE *out = kd_open_text(&text, &length);
  formats[format].write(out, &run->report);
  fclose(out);
  fflush(stdout);
  if (strcmp(path, "-") == 0)
    fputs(text, stdout);
  else if (!kd_write_file(path, text, length, &error))
    kd_run_trouble(run, &error);
  free(text);
}

int kd_run_finish(kd_run *run) {
  kd_report *report = &run->report;
  kd_clear_progress();
  if (!run->quiet) kd_print_comparisons(stdout, report);
  kd_finish_baseline(run);
  report->interrupted = kd_interrupted;
  for (int format = 0; format < KD_COUNT(formats) && report->command; format++)
    if (file_for(run->arguments, format)) write_report(run, format);
  for (int i = 0; i < report->comparison_count; i++)
    kd_difference_free(&report->comparisons[i].difference);
  for (kd_result *result = report->results; result < report->results + report->count; result++) {
    if (kd_findings_new(&result->session.findings))
      run->code = kd_first_code(run->code, KD_EXIT_FINDINGS);
    if (kd_why_no_pass(result)) run->code = kd_first_code(run->code, KD_EXIT_UNCHECKED);
    kd_session_close(&result->session);
    kd_command_free(&result->fixed);
    kd_command_free(&result->allowed);
    kd_command_free(&result->declined);
    kd_command_free(&result->gone);
    free(result->unchecked);
    free(result->timings);
  }
  free(report->comparisons);
  free(report->results);
  current = NULL;
  return run->code;
}
