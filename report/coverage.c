#include "report/coverage.h"

#include <stdlib.h>

enum { MOST_NAMED_OPS = 4 };

/* "a, b and c". Frees the words. */
static void print_list(FILE *out, const char *before, kd_command *words) {
  for (int i = 0; i < words->count; i++)
    fprintf(out, "%s%s", i == 0 ? before : i + 1 < words->count ? ", " : " and ", words->words[i]);
  kd_command_free(words);
}

static void print_features(FILE *out, const char *before, kd_features features) {
  kd_command words = {0};
  KD_EACH_FEATURE(feature, features) kd_command_add(&words, "%s", kd_feature_word(0, feature));
  print_list(out, before, &words);
}

static void print_tested(FILE *out, const kd_tally *tally) {
  kd_command ops = {0};
  KD_EACH_OP(op, tally->tested_ops) kd_command_add(&ops, "%s", kd_ops[op].name);
  if (!ops.count) return;
  if (ops.count > MOST_NAMED_OPS) {
    fprintf(out, "%d operators", ops.count);
    kd_command_free(&ops);
  }
  print_list(out, "", &ops);
  print_features(out, " in ", tally->tested & KD_ALL_DTYPES);
  char *sizes = kd_tally_sizes(tally);
  char *forms = kd_features_text(0, tally->tested & KD_OFFERABLE & ~KD_ALL_DTYPES);
  if (forms[0]) fprintf(out, " (%s)", forms);
  if (sizes[0]) fprintf(out, ", with %s", sizes);
  free(forms);
  free(sizes);
}

char *kd_result_tested(const kd_result *result) {
  return KD_PRINTED(print_tested, &result->session.tally);
}

char *kd_result_untested(const kd_result *result) {
  const kd_session *session = &result->session;
  const kd_features tested = session->tally.tested;
  if (kd_has_own_operator(session))
    return kd_offers_text(session->required & ~session->tally.tested_ops,
                          session->offered & KD_ALL_DTYPES & ~tested);
  const kd_op_set ops = kd_with_kindred(session->offered_ops);
  return kd_offers_text((ops | session->doubtful) & ~session->tally.tested_ops,
                        kd_features_for_all(ops) & ~tested &
                            (tested & KD_ALL_DIVISORS ? KD_ALL_FEATURES : ~KD_ALL_DIVISORS));
}

/* A target with no `offers` has promised nothing. An operator that it gave a reason for declining
 * is among its limits. */
char *kd_result_gaps(const kd_result *result) {
  const kd_session *session = &result->session;
  const kd_tally *tally = &session->tally;
  const bool promises = session->description.has_offers || session->settings->offers;
  kd_op_set ops = session->doubtful | (promises ? session->allowed_ops : session->required);
  kd_features features = promises ? session->allowed & kd_features_for_all(tally->tested_ops) : 0;
  if (kd_has_own_operator(session)) ops = session->required, features &= KD_ALL_DTYPES;
  if (!(tally->tested & KD_ALL_DIVISORS)) features &= ~KD_ALL_DIVISORS;
  KD_EACH_OP(op, ops) ops &= session->reasons[op] ? ~KD_OP(op) : KD_EVERY_OP;
  return kd_offers_text(ops & ~tally->tested_ops, features & ~tally->tested);
}
