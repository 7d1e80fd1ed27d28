#include "conformance/report.h"

#include <stdlib.h>

const char *kd_result_name(const kd_result *result) {
  return result->session.description.name[0] ? result->session.description.name : result->argument;
}

char *kd_result_version(const kd_result *result) {
  const char *version = result->session.description.version;
  if (!result->session.plugin.emulated || strstr(version, "emulated"))
    return kd_format("%s", version);
  return kd_format("%s%semulated on the host", version, version[0] ? ", " : "");
}

char *kd_profile_text(const kd_profile *profile) { return KD_PRINTED(kd_print_profile, profile); }

/* Whether a setting has to do with any family of operators that the target offers. */
static bool is_relevant(const kd_session *session, const kd_setting *setting) {
  const kd_features ops = kd_features_for_all(session->offered, true) & KD_ALL_OPS;
  const kd_features conv = KD_OPS_FROM(KD_CONV, KD_CONV_GRAD_WEIGHT),
                    pad = KD_OPS_FROM(KD_PAD, KD_PAD_GRAD);
  const kd_option option = setting->option;
  if (setting->op && !(ops & KD_OP_BIT(setting->op))) return false;
  if (option == KD_CONV_PAD || option == KD_MULTIPLY || option == KD_CONV_ERROR) return ops & conv;
  return option >= KD_ACCUMULATE || ops & ~conv & ~pad;
}

static char *shown_text(const kd_result *result, bool only_concessions) {
  const kd_profile *shown = &result->session.shown;
  kd_profile kept = {0};
  for (const kd_setting *setting = shown->settings; setting < shown->settings + shown->count;
       setting++) {
    const bool concedes = setting->option >= KD_CONVENTIONS && setting->option != KD_VALIDATES;
    if (is_relevant(&result->session, setting) && (concedes || !only_concessions))
      kd_profile_set(&kept, *setting);
  }
  return kd_profile_text(&kept);
}

char *kd_result_profile(const kd_result *result) { return shown_text(result, false); }

char *kd_result_concessions(const kd_result *result) { return shown_text(result, true); }

char *kd_features_text(kd_features features) { return KD_PRINTED(kd_print_features, features); }

char *kd_replay_line(const kd_report *report, const kd_result *result, const kd_finding *finding) {
  if (!finding->file) return NULL;
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  kd_print_shell_word(out, report->program);
  fputs(" replay ", out);
  for (int i = 0; i < report->replay_flags.count; i++) {
    kd_print_shell_word(out, report->replay_flags.words[i]);
    fputc(' ', out);
  }
  if (result->argument[0] == '-' || finding->file[0] == '-') fputs("-- ", out);
  kd_print_shell_word(out, result->argument);
  fputc(' ', out);
  kd_print_shell_word(out, finding->file);
  fclose(out);
  return text;
}

kd_features kd_result_untested(const kd_result *result) {
  const kd_features tested = result->session.tally.tested;
  const kd_features at_issue =
      kd_features_for_all(result->session.offered, true) | result->session.doubtful;
  return KD_OFFERABLE & at_issue & ~tested &
         (tested & KD_ALL_DIVISORS ? KD_ALL_FEATURES : ~KD_ALL_DIVISORS);
}

char *kd_identity_text(const kd_identity *identity) {
  char *features = kd_features_text(identity->features);
  char *text = kd_format("%s in %s%s%s",
                         identity->kind < KD_KINDS ? kd_kind_names[identity->kind] : "any failure",
                         kd_ops[identity->op].name, features[0] ? " with " : "", features);
  free(features);
  return text;
}
