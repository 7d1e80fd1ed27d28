/* Opening a session: loading the target, and settling what it offers and is held to. */
#include <stdlib.h>

#include "case/window/family.h"
#include "check/session.h"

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
