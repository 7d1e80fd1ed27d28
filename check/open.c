/* Opening a session: loading the target, and settling what it offers and is held to. */
#include <stdlib.h>

#include "check/session.h"
#include "graph/registry.h"

static bool validates(const kd_profile *profile) {
  for (int i = 0; i < profile->count; i++)
    if (profile->settings[i].option == KD_VALIDATES && profile->settings[i].value) return true;
  return false;
}

/* A formula is sent only where it is named: by the target, or else by the user. */
static bool take_operators(kd_session *session, kd_op_set named, kd_error *error) {
  const kd_description *description = &session->description;
  const kd_op_set asked =
      session->settings->only_ops == KD_EVERY_OP ? 0 : session->settings->only_ops;
  const kd_op_set served = (description->has_run ? KD_WINDOW_OPS : 0) |
                           (description->has_run_named ? KD_EVERY_OP & ~KD_WINDOW_OPS : 0);
  if (named & ~served) {
    const kd_op op = kd_nth_op(named & ~served, 0);
    return kd_fail(error, "it offers %s, and has no %s function", kd_ops[op].name,
                   kd_is_formula(op) ? "run_named" : "run");
  }
  session->offered_ops = kd_with_namesakes(named ? named : KD_WINDOW_OPS | asked) & served;
  if (!session->offered_ops) return kd_fail(error, "name its operators in `offers`, or with --op");
  if (!named) kd_discover(session);
  return true;
}

static bool take_offers(kd_session *session, kd_error *error) {
  const kd_settings *settings = session->settings;
  const kd_description *description = &session->description;
  const char *text = settings->offers          ? settings->offers
                     : description->has_offers ? description->offers
                                               : NULL;
  kd_offers offers = {.features = KD_ALL_FEATURES & ~KD_BIT(KD_HAS_VIEWS)};
  if (text && !kd_parse_offers(text, &offers, error))
    return kd_fail_in(error, settings->offers ? "--offers" : "its offers");
  session->offered = offers.features;
  kd_offers own = {0};
  if (description->formula[0] && !offers.named && kd_parse_offers(description->offers, &own, error))
    offers.named = own.named, offers.promised = own.promised;
  if (!take_operators(session, offers.named, error)) return false;
  session->offered &= kd_features_for_all(kd_with_kindred(session->offered_ops));
  session->allowed = session->offered & settings->only;
  session->allowed_ops = session->offered_ops & settings->only_ops;
  if (!validates(&session->profile)) session->allowed &= ~KD_BIT(KD_HAS_INVALID);
  /* In the types that are left, an operator may have nothing to offer. */
  if (kd_within(KD_ALL_DTYPES, settings->only))
    session->required = session->allowed_ops &
                        (settings->only_ops != KD_EVERY_OP ? settings->only_ops : offers.promised);
  KD_EACH_OP(op, session->required) {
    const kd_features possible = kd_features_for(op) & session->allowed;
    if (!(possible & KD_ALL_DTYPES) || (!kd_is_formula(op) && !(possible & KD_ALL_RANKS)))
      session->required &= ~KD_OP(op);
  }
  return true;
}

static bool take_profile(kd_session *session, kd_error *error) {
  /* Only a Python target itself knows whether it has an extension that is emulated. */
  session->plugin.emulated |= strstr(session->description.version, "CUDA emulated") != NULL;
  if (session->plugin.defaults)
    kd_profile_parse(&session->profile, session->plugin.defaults, error);
  if (!kd_profile_parse(&session->profile, session->description.profile, error))
    return kd_fail_in(error, "its profile");
  if (!kd_profile_merge(&session->profile, &session->settings->profile, error)) return false;
  session->shown = session->declared = session->profile;
  return true;
}

/* What is wrong with --offers is told later, with the target's own. */
static kd_loading loading_of(const kd_settings *settings) {
  kd_loading loading = settings->loading;
  kd_offers offers = {0};
  kd_error ignored;
  if (settings->offers) kd_parse_offers(settings->offers, &offers, &ignored);
  loading.asked = offers.named | (settings->only_ops == KD_EVERY_OP ? 0 : settings->only_ops);
  return loading;
}

bool kd_session_open(kd_session *session, const char *target, const kd_settings *settings,
                     kd_error *error) {
  session->settings = settings;
  session->host.timeout = settings->timeout;
  session->shrink_seconds = 60;
  const kd_loading loading = loading_of(settings);
  if (!kd_find_plugin(target, &loading, &session->plugin, error) ||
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
  /* While it counts as the user's, its name means no other target's formula. */
  const kd_op own = description->formula[0] ? kd_add_formula(description->formula, true, error) : 0;
  if (description->formula[0] && !own) {
    kd_fail_in(error, "its formula cannot be used");
    error->blame = KD_UNAVAILABLE;
    return false;
  }
  const bool fine = take_profile(session, error) && take_offers(session, error);
  KD_EACH_OP(op, own ? KD_EVERY_OP : 0) {
    if (op != own && kd_ops[op].forward != own) continue;
    kd_ops[op].origin = KD_FROM_TARGET;
    if (kd_with_namesakes(KD_OP(op)) & settings->only_ops)
      session->allowed_ops |= session->offered_ops & KD_OP(op);
  }
  return fine;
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
