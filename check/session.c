#include "check/session.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "case/window/family.h"

static bool validates(const kd_profile *profile) {
  for (int i = 0; i < profile->count; i++)
    if (profile->settings[i].option == KD_VALIDATES && profile->settings[i].value) return true;
  return false;
}

static bool take_offers(kd_session *session, kd_error *error) {
  const kd_description *description = &session->description;
  const char *given = session->settings->offers;
  const char *text = given ? given : description->has_offers ? description->offers : NULL;
  session->offered = KD_ALL_FEATURES;
  if (text && !kd_parse_offers(text, &session->offered, error))
    return kd_fail_in(error, given ? "--offers" : "its offers");
  for (kd_op op = 1; op < KD_OPS; op++)
    if (kd_family_of_op(op)->abi > description->abi) session->offered &= ~KD_OP_BIT(op);
  if (!text || !kd_names_operator(text)) kd_discover(session);
  session->offered &= kd_features_for_all(session->offered, true);
  session->allowed = session->offered & session->settings->only;
  if (!validates(&session->profile)) session->allowed &= ~KD_BIT(KD_HAS_INVALID);
  /* In the types that are left, an operator may have nothing to offer. */
  const kd_features only = session->settings->only;
  if (kd_within(KD_ALL_DTYPES, only))
    session->required = session->allowed & KD_ALL_OPS &
                        (!kd_within(KD_ALL_OPS, only) ? only
                         : text                       ? kd_promised_operators(text)
                                                      : 0);
  for (kd_op op = 1; op < KD_OPS; op++)
    if (!(kd_features_for(op) & session->allowed & KD_ALL_DTYPES) ||
        !(kd_features_for(op) & session->allowed & KD_ALL_RANKS))
      session->required &= ~KD_OP_BIT(op);
  return true;
}

static bool take_profile(kd_session *session, kd_error *error) {
  if (!kd_profile_parse(&session->profile, session->description.profile, error))
    return kd_fail_in(error, "its profile");
  if (!kd_profile_merge(&session->profile, &session->settings->profile, error)) return false;
  session->shown = session->declared = session->profile;
  return true;
}

bool kd_session_open(kd_session *session, const char *target, const kd_settings *settings,
                     kd_error *error) {
  session->settings = settings;
  session->host.timeout = settings->timeout;
  session->shrink_seconds = 60;
  if (!kd_find_plugin(target, &settings->loading, &session->plugin, error) ||
      !kd_host_start(&session->host, &session->plugin, error) ||
      !kd_runner_open(&session->runner, &session->host, error))
    return false;
  const double started = kd_now();
  if (!kd_runner_start(&session->runner)) {
    *error = session->host.trouble;
    return false;
  }
  session->host.setup_seconds += kd_now() - started;
  const kd_description *description = &session->description;
  session->description = session->runner.channel->description;
  if (description->bad_options[0]) return kd_fail(error, "%s", description->bad_options);
  if (description->unavailable[0])
    return kd_fail_as(error, KD_UNAVAILABLE, "%s", description->unavailable);
  return take_profile(session, error) && take_offers(session, error);
}

void kd_session_close(kd_session *session) {
  kd_runner_close(&session->runner);
  kd_host_stop(&session->host);
  kd_findings_free(&session->findings);
  kd_plugin_free(&session->plugin);
  for (int slot = 0; slot < KD_KEPT_CALLS; slot++) kd_case_free(&session->kept[slot]);
  for (kd_op op = 1; op < KD_OPS; op++) free(session->reasons[op]);
  free(session->gap);
}

bool kd_session_is_over(const kd_session *session) {
  return kd_interrupted || session->host.broken ||
         (session->settings->fail_fast && kd_findings_new(&session->findings));
}

void kd_session_progress(kd_session *session, const char *doing) {
  if (session->observer.on_progress) session->observer.on_progress(session, doing);
}

bool kd_session_allows(const kd_session *session, const kd_sequence *sequence) {
  for (int i = 0; i < sequence->count; i++)
    if (!kd_within(kd_shape_features(&sequence->calls[i].shape), session->allowed)) return false;
  return true;
}

void kd_session_brief(const kd_session *session, const kd_profile *profile, kd_channel *channel) {
  channel->profile = profile ? *profile : session->profile;
  channel->may_ask_argmax = session->offered;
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
                  kd_draw_call((kd_scope){.allowed = session->offered & ~odd}, &random, &call);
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
  /* Where some calls were taken and some not, the verdict does not say which. */
  for (const kd_case *call = sequence->calls; call <= last; call++)
    if (!verdict->skipped || outcome == KD_REFUSED || (outcome == KD_FOUND && call == last))
      kd_tally_call(&session->tally, &call->shape, kd_shape_features(&call->shape),
                    outcome == KD_FOUND && call < last ? KD_PASSED : outcome);
}

static void look_into(kd_session *session, const kd_sequence *sequence, const kd_verdict *verdict) {
  if (!kd_known_is_news(&session->known, kd_failing_call(sequence, verdict), verdict)) return;
  kd_investigate(session, (kd_failure){sequence, verdict, session->runner.channel});
  kd_runner_stop(&session->runner);
}

kd_outcome kd_session_examine(kd_session *session, const kd_sequence *sequence) {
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

/* Calls that are known to fail are still run, for the score, unless each would cost a worker. */
bool kd_session_avoids(kd_session *session, const kd_sequence *sequence) {
  kd_known *known = &session->known;
  bool deadly = false;
  for (int i = 0; i < known->count; i++) deadly |= kd_is_fatal(known->failures[i].identity.kind);
  for (const kd_case *call = sequence->calls; call < sequence->calls + sequence->count; call++)
    if (!kd_known_lets_run(known, call, kd_shape_features(&call->shape)) && deadly) return true;
  return false;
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
