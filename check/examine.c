/* Running a sequence so that it counts, and following up a failure or a refusal. */
#include <math.h>

#include "check/session.h"

static int64_t large_work(const kd_sequence *sequence) {
  int64_t most = 0;
  for (int i = 0; i < sequence->count; i++) {
    const kd_shape *shape = &sequence->calls[i].shape;
    if (kd_has(kd_shape_features(shape), KD_HAS_LARGE)) most = kd_max(most, kd_shape_work(shape));
  }
  return most;
}

/* A large call gets its whole time only once it is known to be slow, and not to hang. */
static void run_patiently(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict) {
  kd_runner *runner = &session->runner;
  const double limit = runner->large_seconds;
  runner->patience = session->hangs ? KD_HASTY : KD_PATIENT;
  runner->large_seconds = fmin(limit, session->large_hang_seconds > 0 ? 1 : KD_LARGE_SECONDS);
  kd_session_run(session, sequence, NULL, verdict);
  runner->large_seconds = limit;
  if (verdict->outcome != KD_GAVE_UP || !runner->overdue) return;
  const bool cut_short = limit > runner->waited && session->host.timeout == 0;
  kd_time_growth(session, sequence, verdict);
  if (verdict->outcome == KD_GAVE_UP && cut_short) kd_session_run(session, sequence, NULL, verdict);
  /* Calls that the user named are each given their time. */
  if (limit > KD_LARGE_SECONDS) session->too_much_work = 0;
}

void kd_session_check(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict) {
  if (session->too_much_work && large_work(sequence) >= session->too_much_work)
    *verdict = (kd_verdict){KD_GAVE_UP, .skipped = sequence->count, .unjudged = sequence->count};
  else
    run_patiently(session, sequence, verdict);
  const kd_outcome outcome = verdict->outcome;
  if (outcome == KD_FOUND && verdict->kind == KD_HANG && !large_work(sequence))
    session->hangs = true;
  if (outcome == KD_REFUSED && verdict->message[0])
    snprintf(session->refusal, sizeof session->refusal, "%.*s", KD_MESSAGE_SIZE - 1,
             verdict->message);
  kd_tally_count(&session->tally, verdict);
  const kd_case *last =
      outcome == KD_FOUND ? kd_failing_call(sequence, verdict) : kd_last_call(sequence);
  if (outcome == KD_PASSED) kd_tally_resolution(&session->tally, &last->shape, verdict->resolution);
  /* Where some calls were taken and some not, the verdict does not say which. */
  for (const kd_case *call = sequence->calls; call <= last; call++)
    if (!verdict->skipped || outcome == KD_REFUSED || (outcome == KD_FOUND && call == last))
      kd_tally_call(&session->tally, &call->shape, kd_case_features(call),
                    outcome == KD_FOUND && call < last ? KD_PASSED : outcome);
}

static void report_unshrunk(kd_session *session, const kd_sequence *sequence,
                            const kd_verdict *verdict) {
  kd_sequence copy;
  kd_sequence_copy(&copy, sequence);
  kd_finding *finding = kd_finding_new(&copy, verdict);
  kd_explain(session, finding, NULL, &session->profile);
  kd_finding_say(finding, "%s; a call this costly is not shrunk", finding->message);
  kd_session_add_finding(session, finding);
}

static void copy_history(const void *from, kd_sequence *history) {
  kd_sequence_copy(history, from);
}

/* The history is read first, since the trials write over it. */
static void investigate(kd_session *session, const kd_sequence *sequence,
                        const kd_verdict *verdict) {
  kd_sequence history;
  kd_history_read(session->runner.channel, &history);
  kd_investigate(session, (kd_failure){sequence, verdict, copy_history, &history});
  kd_sequence_free(&history);
}

/* A hang has to be confirmed, and a baseline lists shrunk cases. */
static void look_into(kd_session *session, const kd_sequence *sequence, const kd_verdict *verdict) {
  if (!kd_known_is_news(&session->known, kd_failing_call(sequence, verdict), verdict)) return;
  if (kd_is_huge_and_dense(&kd_failing_call(sequence, verdict)->shape) &&
      verdict->kind != KD_HANG && !session->findings.exact)
    report_unshrunk(session, sequence, verdict);
  else
    investigate(session, sequence, verdict);
  kd_runner_stop(&session->runner);
}

kd_outcome kd_session_examine(kd_session *session, const kd_sequence *sequence) {
  for (int i = 0; i < sequence->count; i++)
    if (!kd_has_wanted_values(session->allowed, &sequence->calls[i])) return KD_GAVE_UP;
  kd_verdict verdict;
  kd_session_check(session, sequence, &verdict);
  const kd_outcome outcome = verdict.outcome;
  const kd_features features = kd_shape_features(&sequence->calls->shape);
  int slot;
  if (outcome == KD_FOUND) look_into(session, sequence, &verdict);
  if (outcome == KD_PASSED && sequence->count == 1 &&
      (slot = kd_slot_for_taken(&session->recheck, features)) >= 0)
    kd_case_copy(&session->kept[slot], sequence->calls);
  if (outcome == KD_REFUSED && (slot = kd_slot_to_resend(&session->recheck, features)) >= 0) {
    const kd_sequence again = {&session->kept[slot], 1};
    kd_session_run(session, &again, NULL, &verdict);
    if (verdict.outcome == KD_REFUSED) {
      kd_found_refusal(&verdict);
      verdict.call = 0;
      look_into(session, &again, &verdict);
    }
  }
  return outcome;
}

static bool fails_when_huge(const kd_findings *findings, kd_op op) {
  for (int i = 0; i < findings->count; i++) {
    const kd_finding *finding = findings->all[i];
    if (finding->identity.op == op && !finding->known &&
        kd_has(kd_sequence_features(&finding->sequence), KD_HAS_HUGE))
      return true;
  }
  return false;
}

/* Calls that are known to fail are still run, for the score, unless each would cost a worker or
 * many seconds. */
bool kd_session_avoids(kd_session *session, const kd_sequence *sequence) {
  kd_known *known = &session->known;
  bool deadly = false;
  for (int i = 0; i < known->count; i++) deadly |= kd_is_fatal(known->failures[i].identity.kind);
  for (const kd_case *call = sequence->calls; call < sequence->calls + sequence->count; call++)
    if ((!kd_known_lets_run(known, call, kd_shape_features(&call->shape)) && deadly) ||
        (kd_is_huge_and_dense(&call->shape) && fails_when_huge(&session->findings, call->shape.op)))
      return true;
  return false;
}
