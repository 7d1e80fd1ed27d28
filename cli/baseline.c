/* Holds a run's findings against --baseline, and rewrites that for --update-baseline. */
#include "conformance/baseline.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "core/files.h"
#include "corpus/corpus.h"

typedef enum { UNTRIED, STILL_FAILS, GONE } standing;

struct kd_comparer {
  kd_baseline baseline;
  int count;           /* of the entries that were read */
  standing *standings; /* of each of those, for each target */
  bool lent;           /* it is about one target, and serves a run of one whatever its name */
  const kd_result *tried;
  int marked;                /* of that target's findings */
  const kd_finding *witness; /* that passed beside the known faults, which so cannot excuse it */
};

/* Neither the folder nor the options, which vary between machines and builds. */
static const char *name_of(const kd_result *result) {
  const char *stem = result->session.plugin.stem, *slash = strrchr(stem, '/');
  return slash ? slash + 1 : stem;
}

static bool is_for(const kd_listed *listed, const kd_result *result) {
  return !listed->target || strcmp(listed->target, name_of(result)) == 0;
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

static standing try_cases(kd_session *session, const kd_file *cases) {
  bool all_passed = cases->count > 0;
  for (int i = 0; i < cases->count; i++) {
    kd_outcome outcome;
    kd_finding *finding = kd_replay_entry(session, &cases->entries[i], true, &outcome);
    all_passed &= outcome == KD_PASSED;
    if (!finding) continue;
    kd_finding_free(finding);
    return STILL_FAILS;
  }
  return all_passed ? GONE : UNTRIED;
}

void kd_try_baseline(kd_run *run, kd_result *result) {
  if (!run->comparer) return;
  kd_session *session = &result->session;
  const kd_tally tally = session->tally;
  for (int i = 0; i < run->comparer->count; i++) {
    const kd_listed *listed = &run->comparer->baseline.all[i];
    if (!run->comparer->lent && !is_for(listed, result)) continue;
    /* One pass says little of a failure that takes luck. */
    const bool chancy = listed->identity.kind == KD_NONDETERMINISTIC;
    standing *own = &standings_of(run, result)[i];
    *own = kd_interrupted ? UNTRIED : try_cases(session, &listed->cases);
    for (int again = 0; chancy && *own == GONE && again < 16; again++)
      *own = try_cases(session, &listed->cases);
  }
  kd_runner_stop(&session->runner);
  session->tally = tally;
  run->comparer->tried = result;
  run->comparer->marked = 0;
}

/* An entry whose case now passes excuses nothing. But a failure that takes luck, or a conflict
 * between conventions, may not show in one case: its very identity then proves that it is there. */
static bool is_excused(const kd_run *run, const kd_result *result, const kd_finding *finding) {
  standing *standings = standings_of(run, result);
  bool known = false;
  for (int i = 0; i < run->comparer->count; i++) {
    const kd_listed *listed = &run->comparer->baseline.all[i];
    if ((!run->comparer->lent && !is_for(listed, result)) ||
        !kd_listed_explains(listed, finding->identity, &finding->sequence))
      continue;
    if (!listed->any_kind && listed->identity.features == finding->identity.features &&
        (finding->stands_alone || listed->identity.kind == KD_NONDETERMINISTIC))
      standings[i] = STILL_FAILS;
    known |= standings[i] != GONE;
  }
  return known;
}

static bool fails_as_known(const kd_run *run, kd_result *result, const kd_shape *shape, int seed) {
  kd_sequence plain = {0};
  kd_case *call = kd_sequence_add(&plain);
  kd_case_init(call, shape);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(shape->op, operand)) kd_fill_random(call, operand, seed * KD_OPERANDS + operand);
  kd_case_share(call);
  kd_verdict verdict = {.outcome = KD_REFUSED};
  if (kd_session_allows(&result->session, &plain))
    kd_session_run(&result->session, &plain, NULL, &verdict);
  if (verdict.outcome != KD_FOUND) {
    kd_sequence_free(&plain);
    return false;
  }
  kd_finding *finding = kd_finding_new(&plain, &verdict);
  const bool known = is_excused(run, result, finding);
  kd_finding_free(finding);
  return known;
}

/* A misplaced window gives a wrong value, and with NaN in it a finding of another kind. So a
 * finding is also known if its shape, shrunk as it is, fails in a known way on ordinary values. */
static bool has_known_shape(const kd_run *run, kd_result *result, const kd_finding *finding) {
  enum { VALUE_SETS = 6 };
  kd_shape shape = kd_last_call(&finding->sequence)->shape;
  if (finding->identity.kind < KD_UNWRITTEN || run->comparer->count == 0 ||
      kd_sequence_features(&finding->sequence) & (KD_BIT(KD_HAS_SEQUENCE) | KD_BIT(KD_HAS_LARGE)))
    return false;
  for (int set = 0; set < 2 * VALUE_SETS; set++) {
    if (set == VALUE_SETS) shape.dtype = KD_F32;
    if (fails_as_known(run, result, &shape, set)) return true;
  }
  return false;
}

/* Groups the known findings and the new ones apart, so that no new one is reported under a known
 * one as likely the same fault. */
static void group_apart(kd_findings *findings, bool known) {
  kd_findings some = {kd_allocate(findings->count, sizeof(kd_finding *)), 0, true};
  for (int i = 0; i < findings->count; i++)
    if (findings->all[i]->known == known) some.all[some.count++] = findings->all[i];
  kd_findings_regroup(&some);
  free(some.all);
}

void kd_mark_known(kd_run *run, kd_result *result) {
  if (!run->comparer) return;
  kd_findings *findings = &result->session.findings;
  const bool tried = run->comparer->tried == result;
  for (int i = tried ? run->comparer->marked : 0; i < findings->count; i++) {
    kd_finding *finding = findings->all[i];
    finding->known = finding != run->comparer->witness &&
                     (is_excused(run, result, finding) || run->arguments->update_baseline ||
                      (tried && has_known_shape(run, result, finding)));
  }
  run->comparer->marked = findings->count;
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

void kd_seek_hidden(kd_run *run, kd_result *result) {
  const kd_arguments *arguments = run->arguments;
  /* Some runs are about the cases that they were given. */
  if (!run->comparer || arguments->update_baseline || arguments->workload ||
      strcmp(arguments->command, kd_replay_command.name) == 0)
    return;
  kd_session *session = &result->session;
  bool any_stale = false;
  for (int i = 0; i < run->comparer->count; i++) {
    const kd_listed *listed = &run->comparer->baseline.all[i];
    if (!listed->witnesses.sample || (!run->comparer->lent && !is_for(listed, result)) ||
        standings_of(run, result)[i] == GONE ||
        !(session->allowed & KD_OP_BIT(listed->identity.op)) ||
        has_new_finding(&session->findings, listed->identity.op))
      continue;
    bool stale;
    kd_finding *finding =
        kd_question_witnesses(session, listed->identity, &listed->witnesses, &stale);
    any_stale |= stale;
    if ((run->comparer->witness = finding)) kd_session_add_finding(session, finding);
  }
  if (!any_stale) return;
  kd_error note;
  kd_fail(
      &note,
      "%s: its `passed` lines are for other offers or another release, so a known fault may hide "
      "a new one; --update-baseline renews them",
      arguments->baseline);
  kd_complain(&note);
}

void kd_note_gone(kd_run *run, kd_result *result) {
  for (int i = 0; run->comparer && i < run->comparer->count; i++) {
    const kd_listed *listed = &run->comparer->baseline.all[i];
    if (standings_of(run, result)[i] != GONE) continue;
    char *identity = kd_identity_text(&listed->identity);
    kd_command_add(&result->gone, "%s: its case in the baseline now passes", identity);
    free(identity);
  }
}

/* Whether an entry that stays, or one just added, accounts for this identity. */
static bool is_listed(const kd_baseline *baseline, const kd_result *result, kd_identity identity) {
  for (int i = 0; i < baseline->count; i++) {
    const kd_listed *listed = &baseline->all[i];
    const kd_kind kind = listed->any_kind ? KD_KINDS : identity.kind;
    if (is_for(listed, result) && listed->identity.excusable <= identity.excusable &&
        kd_explains(&listed->identity, identity.op, kind, identity.features))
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
      if (cause && !is_listed(baseline, result, identity))
        kd_baseline_add(baseline, name_of(result), identity, true, cause);
    }
  }
  for (int i = 0; i < findings->count; i++) {
    const kd_finding *finding = findings->all[i];
    if (!finding->replaced && !is_listed(baseline, result, finding->identity))
      kd_baseline_add(baseline, name_of(result), finding->identity, false, finding);
  }
}

/* It must have passed on a target that it names, and failed on none. */
static bool is_gone(const kd_run *run, int number) {
  bool gone = false;
  for (const kd_result *result = run->report.results;
       result < run->report.results + run->report.count; result++) {
    if (!is_for(&run->comparer->baseline.all[number], result)) continue;
    if (standings_of(run, result)[number] != GONE) return false;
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

/* Targets that differ in their options share an entry, whose witnesses must pass on all. */
static void renew_witnesses(kd_run *run, kd_listed *listed) {
  const kd_witnesses before = listed->witnesses;
  const kd_op op = listed->identity.op;
  bool first = true;
  for (int i = 0; i < run->report.count && listed->target; i++) {
    kd_result *result = &run->report.results[i];
    if (!is_for(listed, result) || result->unchecked || kd_session_is_over(&result->session) ||
        !kd_within(KD_OP_BIT(op) | (listed->identity.features & KD_OFFERABLE),
                   result->session.allowed))
      continue;
    const kd_witnesses taken = is_chancy(&run->comparer->baseline, result, op)
                                   ? (kd_witnesses){0}
                                   : kd_take_witnesses(&result->session, listed->identity, &before);
    if (first) listed->witnesses = taken;
    first = false;
    for (int at = 0; at < KD_WITNESSES; at++)
      listed->witnesses.passed[at] &= taken.sample == listed->witnesses.sample && taken.passed[at];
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
