/* Holds a run's findings against --baseline, and rewrites that for --update-baseline. */
#include "conformance/baseline.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "corpus/corpus.h"

/* One that is ALLOWED is gone only because its rules have been declared away. */
typedef enum { UNTRIED, STILL_FAILS, GONE, ALLOWED } standing;

struct kd_comparer {
  kd_baseline baseline;
  int count;           /* of the entries that were read */
  standing *standings; /* of each of those, for each target */
  bool lent;           /* it is about one target, and serves a run of one whatever its name */
  int marked;          /* of the findings of the target at hand */
  /* For each operator of the target at hand, a case that passed beside the known faults and fails
   * now. They cannot excuse it. */
  kd_finding *witnesses[KD_OPS];
};

static bool is_for(const kd_listed *listed, const kd_result *result) {
  return !listed->target || strcmp(listed->target, kd_bare_name(result)) == 0;
}

static standing *standings_of(const kd_run *run, const kd_result *result) {
  return run->comparer->standings + (result - run->report.results) * run->comparer->count;
}

static bool is_about_one_target(const kd_baseline *baseline) {
  for (int i = 0; i < baseline->count; i++)
    if (!baseline->all[i].target || strcmp(baseline->all[i].target, baseline->all->target) != 0)
      return false;
  return true;
}

bool kd_read_baseline(kd_run *run, kd_error *error) {
  const char *path = run->report.baseline = run->arguments->baseline;
  const bool updates = run->arguments->update_baseline;
  if (!path) return !updates || kd_fail(error, "--update-baseline needs --baseline FILE");
  kd_comparer *comparer = run->comparer = kd_allocate(1, sizeof *comparer);
  bool fine = updates;
  if (access(path, F_OK) != 0 && errno == ENOENT) {
    kd_fail(error, "--baseline: there is no file %s; --update-baseline writes one", path);
  } else {
    char *text;
    size_t length;
    fine = kd_read_packed(path, &text, &length, error) &&
           kd_parse_baseline(path, text, length, &comparer->baseline, error);
    free(text);
  }
  comparer->count = comparer->baseline.count;
  comparer->lent = run->report.count == 1 && is_about_one_target(&comparer->baseline);
  comparer->standings = kd_allocate((size_t)run->report.count * comparer->count, sizeof(standing));
  return fine;
}

static bool serves(const kd_run *run, const kd_result *result, int number) {
  return run->comparer->lent || is_for(&run->comparer->baseline.all[number], result);
}

static standing try_cases(kd_session *session, const kd_listed *listed) {
  standing best = listed->cases.count ? GONE : UNTRIED;
  for (int i = 0; i < listed->cases.count; i++) {
    const kd_entry *entry = &listed->cases.entries[i];
    kd_outcome outcome;
    kd_finding *finding = kd_replay_entry(session, entry, listed->rules, true, &outcome);
    if (finding) {
      kd_finding_free(finding);
      return STILL_FAILS;
    }
    if (outcome != KD_PASSED) best = UNTRIED;
    if (best == GONE && kd_still_breaks(session, entry, listed->rules)) best = ALLOWED;
  }
  return best;
}

static void question_witnesses(kd_run *run, kd_session *session, kd_listed *listed) {
  const kd_arguments *arguments = run->arguments;
  const kd_op op = listed->identity.op;
  /* Some runs are about the cases that they were given. */
  const bool searches = kd_among(arguments->command, "fuzz conform");
  if (!searches || arguments->update_baseline || arguments->workload ||
      !kd_has_op(session->allowed_ops, op) || run->comparer->witnesses[op])
    return;
  bool lost;
  run->comparer->witnesses[op] = kd_question_witnesses(session, kd_witnesses_of(listed), &lost);
  if (lost)
    kd_session_lacks(session,
                     "the `passed` lines of %s are for other offers, so a known fault may hide a "
                     "new one; --update-baseline renews them",
                     arguments->baseline);
}

void kd_try_baseline(kd_run *run, kd_result *result) {
  if (!run->comparer) return;
  kd_session *session = &result->session;
  const kd_tally tally = session->tally;
  for (int i = 0; i < run->comparer->count; i++) {
    kd_listed *listed = &run->comparer->baseline.all[i];
    if (!serves(run, result, i)) continue;
    /* One pass says little of a failure that takes luck. */
    const bool chancy = listed->identity.kind == KD_NONDETERMINISTIC;
    standing *own = &standings_of(run, result)[i];
    *own = kd_interrupted ? UNTRIED : try_cases(session, listed);
    for (int again = 0; chancy && *own == GONE && again < 16; again++)
      *own = try_cases(session, listed);
    if (*own < GONE || listed->witnesses.count) question_witnesses(run, session, listed);
  }
  kd_runner_stop(&session->runner);
  session->tally = tally;
  /* Those of probing came before it was known which entries are gone. */
  run->comparer->marked = 0;
  for (int i = 0; i < session->findings.count; i++) session->findings.all[i]->known = false;
}

/* An entry whose case now passes excuses nothing. But a failure that takes luck, or a conflict
 * between conventions, may not show in one case: its very identity then proves that it is there. */
bool kd_is_listed(const kd_run *run, const kd_result *result, const kd_finding *finding) {
  if (!run->comparer || finding == run->comparer->witnesses[finding->identity.op]) return false;
  standing *standings = standings_of(run, result);
  bool known = false;
  for (int i = 0; i < run->comparer->count; i++) {
    const kd_listed *listed = &run->comparer->baseline.all[i];
    if (!serves(run, result, i) || !kd_listed_explains(listed, finding)) continue;
    if (!listed->any_kind && listed->identity.features == finding->identity.features &&
        (finding->stands_alone || listed->identity.kind == KD_NONDETERMINISTIC))
      standings[i] = STILL_FAILS;
    known |= standings[i] < GONE;
  }
  return known;
}

/* Groups the known findings and the new ones apart, so that no new one is reported under a known
 * one as likely the same fault. */
static void group_apart(kd_findings *findings, bool known) {
  kd_findings some = {kd_allocate(findings->count, sizeof(kd_finding *)), .groups = true};
  for (int i = 0; i < findings->count; i++)
    if (findings->all[i]->known == known) some.all[some.count++] = findings->all[i];
  kd_findings_regroup(&some);
  free(some.all);
}

void kd_mark_known(kd_run *run, kd_result *result) {
  if (!run->comparer) return;
  kd_findings *findings = &result->session.findings;
  for (int *i = &run->comparer->marked; *i < findings->count; ++*i)
    findings->all[*i]->known |=
        kd_is_listed(run, result, findings->all[*i]) || run->arguments->update_baseline;
  if (!findings->groups) return;
  group_apart(findings, true);
  group_apart(findings, false);
}

static bool has_new_finding(const kd_findings *findings, kd_op op) {
  for (int i = 0; i < findings->count; i++) {
    const kd_finding *finding = findings->all[i];
    if (kd_is_reported(finding) && !finding->known && finding->identity.op == op) return true;
  }
  return false;
}

void kd_settle_baseline(kd_run *run, kd_result *result) {
  if (!run->comparer) return;
  kd_finding **witnesses = run->comparer->witnesses;
  /* A new finding of the run's own has been shrunk, and is the better one to show. */
  for (kd_op op = 1; op < KD_OPS; op++) {
    if (witnesses[op] && !has_new_finding(&result->session.findings, op))
      kd_session_add_finding(&result->session, witnesses[op]);
    else if (witnesses[op])
      kd_finding_free(witnesses[op]);
  }
  memset(witnesses, 0, sizeof run->comparer->witnesses);
  run->comparer->marked = 0;
  for (int i = 0; i < run->comparer->count; i++) {
    const standing own = standings_of(run, result)[i];
    if (own < GONE) continue;
    char *identity = kd_identity_text(&run->comparer->baseline.all[i].identity);
    kd_command_add(&result->gone, "%s: its case in the baseline %s", identity,
                   own == GONE ? "now passes" : "is now allowed by the profile");
    free(identity);
  }
}

/* Whether an entry that stays, or one just added, accounts for the finding; or with none, for every
 * call with the identity's features. */
static bool is_listed(const kd_baseline *baseline, const kd_result *result, kd_identity identity,
                      const kd_finding *finding) {
  for (int i = 0; i < baseline->count; i++) {
    const kd_listed *listed = &baseline->all[i];
    if (is_for(listed, result) &&
        (finding ? kd_listed_explains(listed, finding)
                 : listed->any_kind &&
                       kd_explains(&listed->identity, identity.op, KD_KINDS, identity.features)))
      return true;
  }
  return false;
}

/* The finding that made the run stop sending calls with this feature. */
static const kd_finding *cause_of_drop(const kd_findings *findings, kd_op op, kd_feature feature) {
  const kd_finding *cause = NULL;
  for (int i = 0; i < findings->count; i++) {
    const kd_finding *finding = findings->all[i];
    if (finding->stands_alone && kd_has(kd_sequence_features(&finding->sequence), feature) &&
        (!cause || finding->identity.op == op))
      cause = finding;
  }
  return cause;
}

/* Which operator and kind show that every call with a feature fails is chance, so all are listed.
 * Related findings are listed too, since another seed may meet only one of them. */
static void add_findings(kd_baseline *baseline, const kd_result *result) {
  const kd_findings *findings = &result->session.findings;
  for (kd_op op = 1; op < KD_OPS; op++) {
    KD_EACH_FEATURE(feature, result->session.known.dropped[op]) {
      const kd_identity identity = {.features = KD_BIT(feature), .op = op, .kind = KD_KINDS};
      const kd_finding *cause = cause_of_drop(findings, op, feature);
      if (cause && !is_listed(baseline, result, identity, NULL))
        kd_baseline_add(baseline, kd_bare_name(result), identity, true, cause);
    }
  }
  for (int i = 0; i < findings->count; i++) {
    const kd_finding *finding = findings->all[i];
    if (!finding->replaced && !is_listed(baseline, result, finding->identity, finding))
      kd_baseline_add(baseline, kd_bare_name(result), finding->identity, false, finding);
  }
}

/* It must have passed on a target that it names, and failed on none. */
static bool is_gone(const kd_run *run, int number) {
  bool gone = false;
  for (const kd_result *result = run->report.results;
       result < run->report.results + run->report.count; result++) {
    if (!is_for(&run->comparer->baseline.all[number], result)) continue;
    if (standings_of(run, result)[number] < GONE) return false;
    gone = true;
  }
  return gone;
}

/* Where a failure takes luck or earlier calls, that a case has passed says little. */
static bool is_chancy(const kd_baseline *baseline, const kd_result *result, kd_op op) {
  for (const kd_listed *listed = baseline->all; listed < baseline->all + baseline->count; listed++)
    if (is_for(listed, result) && listed->identity.op == op &&
        (listed->identity.kind == KD_NONDETERMINISTIC ||
         kd_has(listed->identity.features, KD_HAS_SEQUENCE)))
      return true;
  return false;
}

static bool is_first_of_operator(const kd_baseline *baseline, const kd_listed *listed) {
  for (const kd_listed *other = baseline->all; other < listed; other++)
    if (other->identity.op == listed->identity.op && other->target &&
        strcmp(other->target, listed->target) == 0)
      return false;
  return true;
}

/* Targets that differ in their options share an entry, whose witnesses must pass on all. */
static void renew_witnesses(kd_run *run, kd_listed *listed) {
  const kd_baseline *baseline = &run->comparer->baseline;
  const kd_op op = listed->identity.op;
  bool first = true;
  for (int i = 0; i < run->report.count && listed->target; i++) {
    kd_result *result = &run->report.results[i];
    if (!is_for(listed, result) || result->unchecked || kd_session_is_over(&result->session) ||
        !kd_has_op(result->session.allowed_ops, op) ||
        !kd_within(listed->identity.features & KD_OFFERABLE, result->session.allowed))
      continue;
    kd_command drawn = {0};
    if (is_chancy(baseline, result, op))
      kd_command_free(&listed->witnesses);
    else if (first)
      kd_draw_witnesses(&result->session, kd_witnesses_of(listed),
                        is_first_of_operator(baseline, listed), &drawn);
    kd_keep_witnesses(&result->session, kd_witnesses_of(listed), &drawn);
    kd_command_free(&drawn);
    listed->marks.hash = 0;
    first = false;
  }
}

static void update(kd_run *run) {
  kd_baseline *baseline = &run->comparer->baseline;
  for (int i = run->comparer->count - 1; i >= 0; i--)
    if (is_gone(run, i)) kd_baseline_remove(baseline, i);
  const int kept = baseline->count;
  for (int i = 0; i < run->report.count; i++) add_findings(baseline, &run->report.results[i]);
  for (int i = 0; i < baseline->count; i++) renew_witnesses(run, &baseline->all[i]);
  kd_clear_progress();
  kd_error error;
  char *text = kd_baseline_text(baseline);
  if (!kd_write_file(run->arguments->baseline, text, strlen(text), &error)) {
    kd_run_trouble(run, &error);
  } else if (!run->quiet) {
    kd_print_plain(stdout, run->arguments->baseline, 0);
    printf(": %d added, %d removed, %d kept\n", baseline->count - kept, run->comparer->count - kept,
           kept);
  }
  free(text);
}

void kd_finish_baseline(kd_run *run) {
  if (!run->comparer) return;
  if (run->arguments->update_baseline && run->report.command) update(run);
  kd_baseline_free(&run->comparer->baseline);
  free(run->comparer->standings);
  free(run->comparer);
  run->comparer = NULL;
}
