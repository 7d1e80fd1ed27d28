/* Running the cases of a file or a baseline again, under the rules that they were stored with. */
#include "cli/cli.h"

kd_finding *kd_replay_entry(kd_session *session, const kd_entry *entry, const char *rules,
                            bool fresh, kd_outcome *outcome) {
  enum { LARGE_SECONDS = 120 };
  *outcome = KD_REFUSED;
  if (!kd_session_allows(session, &entry->sequence)) {
    session->tally.skipped += entry->sequence.count;
    snprintf(session->refusal, sizeof session->refusal, "the case is not among its offers");
    return NULL;
  }
  kd_runner *runner = &session->runner;
  const double limit = runner->large_seconds;
  kd_sequence sequence;
  kd_verdict verdict;
  const kd_profile in_force = session->profile;
  session->profile = kd_profile_for_stored(session, rules, false);
  kd_entry_fill(entry, &sequence);
  if (fresh || sequence.count > 1) kd_runner_stop(runner);
  kd_session_progress(session, "replaying");
  runner->large_seconds = LARGE_SECONDS;
  runner->channel->explains = true;
  kd_session_check(session, &sequence, &verdict);
  runner->channel->explains = session->hangs = false;
  runner->large_seconds = limit;

  kd_finding *finding = NULL;
  if ((*outcome = verdict.outcome) == KD_FOUND) {
    kd_sequence_cut(&sequence, verdict.call);
    finding = kd_finding_new(&sequence, &verdict);
    const bool small = !kd_has(finding->identity.features, KD_HAS_LARGE);
    kd_explain(session, finding, small ? &finding->sequence : NULL, &session->profile);
  }
  session->profile = in_force;
  kd_sequence_free(&sequence);
  return finding;
}

bool kd_is_stored_for(const kd_result *result, const kd_file *file) {
  const char *statement = result->session.settings->loading.restriction.statement;
  return strcmp(file->target, result->argument) == 0 &&
         strcmp(file->call ? file->call : "", statement ? statement : "") == 0;
}

static bool is_own_finding(const kd_result *result, const kd_file *file) {
  const char *name = kd_bare_name(result);
  for (const char *at = file->target; at && (at = strstr(at, name)); at++)
    if ((at == file->target || at[-1] == '/') && strchr(":", at[strlen(name)])) return true;
  return false;
}

const char *kd_rules_of(const kd_result *result, const kd_file *file) {
  return is_own_finding(result, file) ? file->rules : NULL;
}

bool kd_still_breaks(kd_session *session, const kd_entry *entry, const char *rules) {
  if (!rules) return false;
  const kd_profile profile = kd_profile_for_stored(session, rules, true);
  kd_sequence sequence;
  kd_verdict verdict;
  kd_entry_fill(entry, &sequence);
  kd_runner_stop(&session->runner);
  kd_session_run(session, &sequence, &profile, &verdict);
  kd_sequence_free(&sequence);
  return verdict.outcome != KD_PASSED;
}

kd_finding *kd_replay_file(kd_result *result, const char *path, const kd_file *file, int entry,
                           kd_outcome *outcome) {
  kd_session *session = &result->session;
  const kd_entry *own = &file->entries[entry];
  kd_finding *finding =
      kd_replay_entry(session, own, kd_rules_of(result, file), file->kind, outcome);
  if (finding) {
    const kd_profile profile = kd_profile_for_stored(session, kd_rules_of(result, file), false);
    finding->file = kd_format("%s", path);
    finding->known = kd_shrinks_to_listed(session, finding, &profile);
  }
  if (*outcome == KD_PASSED && file->kind && kd_is_stored_for(result, file))
    kd_command_add(kd_still_breaks(session, own, file->rules) ? &result->allowed : &result->fixed,
                   "%s", path);
  if (*outcome == KD_REFUSED && is_own_finding(result, file) &&
      kd_session_allows(session, &own->sequence))
    kd_command_add(&result->declined, "%s", path);
  return finding;
}
