#include "check/session.h"

#include <stdarg.h>
#include <stdlib.h>

#include "case/formula/usage.h"

bool kd_session_is_over(const kd_session *session) {
  return kd_interrupted || session->host.broken ||
         (session->settings->fail_fast && kd_findings_new(&session->findings));
}

void kd_session_progress(kd_session *session, const char *doing) {
  if (session->observer.on_progress) session->observer.on_progress(session, doing);
}

bool kd_session_allows(const kd_session *session, const kd_sequence *sequence) {
  for (int i = 0; i < sequence->count; i++) {
    const kd_shape *shape = &sequence->calls[i].shape;
    if (!kd_has_op(session->allowed_ops, shape->op) ||
        !kd_within(kd_shape_features(shape), session->allowed) || !kd_fits_usage(shape))
      return false;
  }
  return true;
}

/* A formula's values are drawn from the right tiers in the first place. */
bool kd_has_wanted_values(kd_features allowed, const kd_case *call) {
  return kd_within(KD_VALUE_FEATURES, allowed) || kd_is_formula(call->shape.op) ||
         kd_within(kd_value_features(call), allowed);
}

void kd_session_brief(const kd_session *session, const kd_profile *profile, kd_channel *channel) {
  channel->profile = profile ? *profile : session->profile;
  channel->may_ask_argmax = session->offered;
  channel->argmax_ops = session->offered_ops;
}

/* Whether a call returns, given time to set up. A plain one is the least likely to hang. */
static bool wait_for_start(kd_session *session, const kd_sequence *stalled) {
  enum { PLAIN_CALLS = 64 };
  kd_runner *runner = &session->runner;
  const kd_patience patience = runner->patience;
  const kd_features odd = KD_OPTIONAL | KD_BIT(KD_HAS_OFFSET) | KD_BIT(KD_HAS_LONG_KERNEL) |
                          KD_BIT(KD_HAS_LONG_AXIS) | KD_BIT(KD_HAS_MANY_CHANNELS);
  kd_verdict verdict = {.outcome = KD_REFUSED};
  kd_case call;
  uint64_t random = 1;
  runner->patience = KD_WAITING;
  for (int i = 0; i < PLAIN_CALLS && verdict.outcome == KD_REFUSED &&
                  kd_draw_call((kd_scope){session->offered_ops, .allowed = session->offered & ~odd},
                               &random, &call);
       i++) {
    kd_runner_run(runner, &(kd_sequence){&call, 1}, &verdict);
    kd_case_free(&call);
  }
  if (verdict.outcome == KD_REFUSED) kd_runner_run(runner, stalled, &verdict);
  runner->patience = patience;
  return session->host.first_call > 0;
}

void kd_session_send(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict) {
  kd_runner_run(&session->runner, sequence, verdict);
  if (verdict->outcome != KD_FOUND || verdict->kind != KD_HANG || session->host.first_call > 0 ||
      session->host.timeout > 0 || session->waited)
    return;
  session->waited = true;
  if (!wait_for_start(session, sequence)) return;
  kd_runner_stop(&session->runner);
  kd_runner_run(&session->runner, sequence, verdict);
}

void kd_session_run(kd_session *session, const kd_sequence *sequence, const kd_profile *profile,
                    kd_verdict *verdict) {
  kd_session_brief(session, profile, session->runner.channel);
  kd_session_send(session, sequence, verdict);
}

kd_profile kd_profile_for_stored(const kd_session *session, const char *rules, bool over_declared) {
  kd_profile profile = session->profile;
  kd_error full;
  /* `shown` has one value where a conflict has left a convention open. */
  kd_profile_merge(&profile, &session->shown, &full);
  if (rules) kd_profile_parse(&profile, rules, &full);
  if (!over_declared) kd_profile_merge(&profile, &session->declared, &full);
  return profile;
}

void kd_session_lacks(kd_session *session, const char *format, ...) {
  if (session->gap) return;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&session->gap, format, arguments) < 0) kd_on_no_memory();
  va_end(arguments);
}

void kd_session_add_finding(kd_session *session, kd_finding *finding) {
  kd_findings_add(&session->findings, finding);
  kd_findings_regroup(&session->findings);
  if (session->observer.on_findings) session->observer.on_findings(session);
}

bool kd_draw_advised(const kd_session *session, kd_learner *learner, uint64_t *random,
                     kd_sequence *sequence) {
  uint8_t bytes[KD_GEN_BYTES];
  kd_random_bytes(random, bytes, sizeof bytes);
  *sequence = (kd_sequence){0};
  kd_generate(bytes, sizeof bytes,
              kd_next_scope(learner, session->allowed_ops, session->allowed & ~KD_BIT(KD_HAS_LARGE),
                            random),
              sequence);
  kd_sequence_cut(sequence, 0);
  if (sequence->count && kd_session_allows(session, sequence)) return true;
  kd_sequence_free(sequence);
  return false;
}
