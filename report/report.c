#include "report/report.h"

#include <stdlib.h>

#include "case/formula/usage.h"

const char *kd_result_name(const kd_result *result) {
  return result->session.description.name[0] ? result->session.description.name : result->argument;
}

const char *kd_bare_name(const kd_result *result) {
  const char *stem = result->session.plugin.stem, *slash = strrchr(stem, '/');
  return slash ? slash + 1 : stem;
}

char *kd_result_version(const kd_result *result) {
  const char *version = result->session.description.version;
  if (!result->session.plugin.emulated || strstr(version, "emulated"))
    return kd_format("%s", version);
  return kd_format("%s%semulated on the host", version, version[0] ? ", " : "");
}

char *kd_profile_text(const kd_profile *profile) { return KD_PRINTED(kd_print_profile, profile); }

static bool is_relevant(const kd_session *session, const kd_setting *setting) {
  const kd_op_set ops =
      setting->op > 0 ? session->offered_ops : kd_with_kindred(session->offered_ops);
  const kd_op_set asked =
      session->allowed_ops | (session->allowed_ops & KD_WINDOW_OPS ? KD_WINDOW_OPS : 0);
  KD_EACH_OP(op, ops & asked & kd_ops_in_scope(setting->op)) {
    if (kd_bears_on(setting->option, op)) return true;
  }
  return false;
}

static char *shown_text(const kd_result *result, bool only_concessions) {
  const kd_profile *shown = &result->session.shown;
  kd_profile kept = {0};
  for (const kd_setting *setting = shown->settings; setting < shown->settings + shown->count;
       setting++) {
    /* These targets' tensors are aligned as an allocator's are, which concedes nothing. */
    const bool usual = setting->option == KD_ALIGN && kd_has_own_operator(&result->session) &&
                       !kd_profile_settles(&result->session.settings->profile, KD_ALIGN);
    const bool concedes =
        setting->option >= KD_CONVENTIONS && setting->option != KD_VALIDATES && !usual;
    if (is_relevant(&result->session, setting) && (concedes || !only_concessions))
      kd_profile_set(&kept, *setting);
  }
  return kd_profile_text(&kept);
}

char *kd_result_profile(const kd_result *result) { return shown_text(result, false); }

char *kd_result_concessions(const kd_result *result) { return shown_text(result, true); }

/* What each value of a convention means, where PyTorch has another. */
static const char *const meanings[KD_CONVENTIONS][KD_MAX_CHOICES] = {
    [KD_LAST_WINDOW] = {NULL, "ceil mode keeps a window that starts past the input"},
    [KD_INDEX] = {NULL, "an index counts through the whole tensor",
                  "an index counts through an image, channels last",
                  "an index counts through the whole tensor, channels last",
                  "an index counts within its window",
                  "an index counts within its window, by columns"},
    [KD_NAN] = {NULL, "a max ignores NaN", "a max keeps NaN only from its first cell",
                "a max may keep NaN or ignore it"},
    [KD_NAN_INDEX] = {"the first NaN of a window wins, not the last", NULL,
                      "any NaN of a window may win"},
    [KD_TIES] = {NULL, "the last of equal maxima wins, not the first",
                 "the first of equal maxima wins by columns, not by rows",
                 "each of equal maxima gets the whole gradient", "any of equal maxima may win"},
    [KD_ROUND] = {NULL, "integer averages round halves away from zero, not to even",
                  "integer averages round halves up, not to even",
                  "integer averages are truncated, not rounded"},
};

/* Whether a convention bears on any call that was judged. */
static bool was_shown(const kd_session *session, const kd_setting *setting) {
  const kd_features tested = session->tally.tested;
  bool indexes = false, routes = false, maxima = false;
  const kd_op_set ops = session->tally.tested_ops & kd_ops_in_scope(setting->op);
  /* PyTorch's argmax gives the first NaN, where its pooling gives the last. */
  KD_EACH_OP(op, ops & ~KD_WINDOW_OPS) {
    if (setting->option != KD_NAN_INDEX && kd_bears_on(setting->option, op)) return true;
  }
  KD_EACH_OP(op, ops & KD_WINDOW_OPS) {
    const bool compares = kd_ops[op].method == KD_MAXIMUM && kd_reads(op, KD_X);
    indexes |= kd_uses(op, KD_ARGMAX);
    routes |= compares && kd_ops[op].outputs != 1U << KD_Y;
    maxima |= compares;
  }
  switch (setting->option) {
  case KD_LAST_WINDOW: return kd_has(tested, KD_HAS_CEIL);
  case KD_INDEX: return indexes;
  case KD_NAN: return maxima;
  case KD_ROUND:
    return tested & (KD_DTYPE_BIT(KD_I8) | KD_DTYPE_BIT(KD_U8)) &&
           session->tally.tested_ops & (KD_OP(KD_AVGPOOL) | KD_OP(KD_ADAPTIVE_AVGPOOL));
  default: return routes;
  }
}

static void print_differences(FILE *out, const kd_session *session) {
  const kd_profile *shown = &session->shown;
  for (const kd_setting *setting = shown->settings; setting < shown->settings + shown->count;
       setting++) {
    if (setting->option >= KD_CONVENTIONS || !was_shown(session, setting)) continue;
    /* Values that no probe told apart may include PyTorch's. */
    bool differs = true;
    for (uint32_t left = setting->value; left; left &= left - 1)
      differs &= meanings[setting->option][__builtin_ctz(left)] != NULL;
    if (!differs) continue;
    char *text = kd_setting_text(setting);
    fprintf(out, "%s%s (%s)", ftell(out) ? "\n" : "",
            meanings[setting->option][__builtin_ctz(setting->value)], text);
    free(text);
  }
}

char *kd_result_differences(const kd_result *result) {
  return KD_PRINTED(print_differences, &result->session);
}

/* What a statement does not name. */
static void print_unvaried(FILE *out, kd_op op) {
  const kd_formula *formula = kd_ops[op].formula;
  const kd_shape shape = kd_formula_shape(op);
  const char *before = "checked only with ";
  KD_EACH_BIT(variable,
              (kd_size_bits(formula) | kd_attribute_bits(formula)) & ~kd_free_variables(formula)) {
    const kd_variable_declaration *own = &formula->variables[variable];
    fprintf(out, "%s%s=", before, own->name);
    kd_print_number(out, formula, own->count ? own->values[0] : KD_ONE);
    before = ", ";
  }
  KD_EACH_OPERAND(operand, (formula->inputs | (formula->is_gradient ? formula->outputs : 0)) &
                               ~shape.present) {
    fprintf(out, "%sno %s", before, formula->operands[operand].name);
    before = ", ";
  }
}

static void print_limits(FILE *out, const kd_session *session) {
  const kd_tally *tally = &session->tally;
  char *limits = kd_tally_limits(tally);
  fputs(limits, out);
  free(limits);
  if (tally->limit[0]) fprintf(out, "%s%s", ftell(out) ? "\n" : "", tally->limit);
  if (kd_is_formula(session->plugin.wrapping.op)) print_unvaried(out, session->plugin.wrapping.op);
  if (session->settings->tiers != (1U << KD_TIERS) - 1) {
    fprintf(out, "%s--values left out:", ftell(out) ? "\n" : "");
    KD_EACH_BIT(tier, ((1U << KD_TIERS) - 1) & ~session->settings->tiers)
    fprintf(out, " %s", kd_tier_names[tier]);
  }
  KD_EACH_OP(op, session->allowed_ops & ~tally->tested_ops) {
    const char *reason = session->reasons[op];
    if (reason)
      fprintf(out,
              kd_is_gradient(op) ? "%sgradients were not checked (%s): %s"
                                 : "%s%s was not checked: %s",
              ftell(out) ? "\n" : "", kd_ops[op].name, reason);
  }
  if (session->too_much_work)
    fprintf(
        out,
        "%sit is too slow for calls of %lld cells and taps, so none as large was sent after that",
        ftell(out) ? "\n" : "", (long long)session->too_much_work);
}

char *kd_result_limits(const kd_result *result) {
  return KD_PRINTED(print_limits, &result->session);
}

char *kd_features_text(kd_op op, kd_features features) {
  return KD_PRINTED(kd_print_features, op, features);
}

char *kd_offers_text(kd_op_set ops, kd_features features) {
  return KD_PRINTED(kd_print_offers, ops, features);
}

static void print_resolution(FILE *out, const kd_tally *tally) {
  for (kd_dtype dtype = KD_F32; dtype <= KD_BF16; dtype++) {
    const double resolution = kd_resolution_of(tally, KD_EVERY_OP, dtype);
    if (resolution > 0)
      fprintf(out, "%s%.1e in %s", ftell(out) ? ", " : "", resolution, kd_dtypes[dtype].name);
  }
}

char *kd_result_resolution(const kd_result *result) {
  return KD_PRINTED(print_resolution, &result->session.tally);
}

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

char *kd_identity_text(const kd_identity *identity) {
  char *features = kd_features_text(identity->op, identity->features);
  char *text = kd_format("%s in %s%s%s",
                         identity->kind < KD_KINDS ? kd_kind_names[identity->kind] : "any failure",
                         kd_ops[identity->op].name, features[0] ? " with " : "", features);
  free(features);
  return text;
}
