/* Finds the profile option that would allow a finding, and the rules that it breaks. */
#include <stdlib.h>

#include "check/findings/draw.h"
#include "check/session.h"

#define KINDS(first, last) ((2U << (last)) - (1U << (first)))
#define WRONG_ANSWERS KINDS(KD_WRONG_GRADIENT, KD_WRONG_ARGMAX)

/* The kinds that an option could excuse; none given means the wrong answers. */
static const unsigned excuses[KD_OPTIONS] = {
    [KD_LAST_WINDOW] = 1U << KD_OUT_OF_BOUNDS | 1U << KD_WRONG_SHAPE | 1U << KD_UNWRITTEN,
    [KD_OVERREAD] = 1U << KD_OUT_OF_BOUNDS,
    [KD_ALIGN] = KINDS(KD_OUT_OF_BOUNDS, KD_CRASH) | 1U << KD_CALL_FAILED,
};

static bool passes(kd_session *session, const kd_sequence *sequence, const kd_profile *profile) {
  kd_verdict verdict;
  if (sequence->count > 1) kd_runner_stop(&session->runner);
  kd_session_run(session, sequence, profile, &verdict);
  return verdict.outcome == KD_PASSED && verdict.skipped == 0;
}

static bool could_excuse(kd_option option, const kd_finding *finding) {
  return kd_bears_on(option, finding->identity.op) &&
         (excuses[option] ? excuses[option] : WRONG_ANSWERS) >> finding->identity.kind & 1;
}

static bool passes_under(kd_session *session, const kd_sequence *sequence,
                         const kd_profile *profile, kd_setting setting) {
  kd_profile wider = *profile;
  kd_profile_set(&wider, setting);
  return passes(session, sequence, &wider);
}

/* An option's values in the order in which to try them; 0 after the last. */
static uint32_t nth_value(kd_option option, int n) {
  const kd_option_info *info = &kd_options[option];
  static const float errors[] = {1e-6F, 1e-5F, 1e-4F, 1e-3F, 0};
  if (kd_is_fraction(option)) return (kd_f32_view){errors[n]}.bits;
  if (!info->choices[0]) return n < 4 ? 16U << n : 0;
  if (option < KD_CONVENTIONS) return info->choices[n] ? 1U << n : 0;
  return n == 0;
}

/* Whether a convention's new value would make a finding of plain calls like this one. */
static bool breaks_others(kd_session *session, const kd_finding *finding, kd_option option,
                          const kd_profile *profile, const kd_profile *wider) {
  enum { CALLS = 4 };
  const kd_features kind = kd_shape_features(&kd_last_call(&finding->sequence)->shape) & KD_GROUPED;
  const kd_scope scope = {KD_OP(finding->identity.op),
                          .allowed = session->allowed & (kind | ~KD_OFFERABLE)};
  uint64_t random = 1;
  bool broken = false;
  kd_case call;
  for (int i = 0; i < CALLS && !broken && kd_draw_call(scope, &random, &call); i++) {
    const kd_sequence plain = {&call, 1};
    kd_fill_probe(&call, option, &random);
    /* A kernel that loses NaN fails these under its own rule, so there the new one must mend them.
     */
    broken =
        !passes(session, &plain, wider) && (option == KD_NAN || passes(session, &plain, profile));
    kd_case_free(&call);
  }
  return broken;
}

static bool is_any(kd_option option, int n) {
  return option < KD_CONVENTIONS && strcmp(kd_options[option].choices[n], "any") == 0;
}

/* An option that suits the shrunk case by chance is unlikely to suit the one it came from too. */
static char *try_option(kd_session *session, const kd_finding *finding, const kd_sequence *original,
                        const kd_profile *profile, kd_option option, bool any) {
  const kd_rules rules = kd_rules_for(profile, &kd_last_call(&finding->sequence)->shape);
  if (!could_excuse(option, finding)) return NULL;
  /* Beside odd values a stated error allows much that no transform would explain. */
  if (kd_is_fraction(option) &&
      kd_sequence_features(original) & kd_sequence_features(&finding->sequence) & KD_ODD_VALUES)
    return NULL;
  kd_setting setting = {.option = option, .op = option < KD_CONVENTIONS ? finding->identity.op : 0};
  for (int n = 0; (setting.value = nth_value(option, n)); n++) {
    kd_profile wider = *profile;
    kd_profile_set(&wider, setting);
    if (is_any(option, n) == any && setting.value != rules.of[option] &&
        passes(session, &finding->sequence, &wider) && passes(session, original, &wider) &&
        !(option < KD_CONVENTIONS && breaks_others(session, finding, option, profile, &wider)))
      return kd_setting_text(&setting);
  }
  return NULL;
}

/* The narrowest is preferred: one value of a convention; then `any`, of which a later option gives
 * away less; then a concession. */
static char *find_option(kd_session *session, const kd_finding *finding,
                         const kd_sequence *original, const kd_profile *profile) {
  const kd_setting followed = {.option = KD_NAN, .value = session->loses_nan};
  if (followed.value && could_excuse(KD_NAN, finding) &&
      passes_under(session, &finding->sequence, profile, followed))
    return kd_setting_text(&followed);
  char *text = NULL;
  for (int option = 0; option < KD_CONVENTIONS && !text; option++)
    text = try_option(session, finding, original, profile, option, false);
  for (int option = KD_CONVENTIONS - 1; option >= 0 && !text; option--)
    text = try_option(session, finding, original, profile, option, true);
  for (int option = KD_CONVENTIONS; option < KD_VALIDATES && !text; option++)
    text = try_option(session, finding, original, profile, option, false);
  return text;
}

/* The settings of which another value would let it pass. Only these are stored with it, so that it
 * holds a kernel to no convention that has nothing to do with it. */
static char *find_rules(kd_session *session, const kd_finding *finding, const kd_profile *profile,
                        const kd_rules *rules) {
  kd_profile broken = {0};
  for (kd_option option = 0; option < KD_VALIDATES; option++) {
    kd_setting other = {.option = option};
    for (int n = 0; could_excuse(option, finding) && (other.value = nth_value(option, n)); n++) {
      if (other.value == rules->of[option] ||
          !passes_under(session, &finding->sequence, profile, other))
        continue;
      kd_profile_set(&broken, (kd_setting){option, rules->of[option], finding->identity.op, 0, 0});
      break;
    }
  }
  return broken.count ? KD_PRINTED(kd_print_profile, &broken) : NULL;
}

void kd_explain(kd_session *session, kd_finding *finding, const kd_sequence *original,
                const kd_profile *profile) {
  const kd_case *call = kd_last_call(&finding->sequence);
  const kd_rules rules = kd_rules_for(profile, &call->shape);
  finding->drawing = kd_draw_failure(call, &rules, &finding->verdict);
  if (!original) return;
  finding->option = find_option(session, finding, original, profile);
  finding->rules = find_rules(session, finding, profile, &rules);
}
