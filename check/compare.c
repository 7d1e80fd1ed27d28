/* Two targets side by side: where each is right by its own rules, and yet they differ. */
#include <stdlib.h>

#include "check/session.h"

enum { DRAWS = 240, SHRINK_SECONDS = 30 };

typedef struct {
  kd_session *first, *second;
  kd_option option;
  kd_verdict verdict; /* of the second under the first's value, on the best case so far */
  double deadline;
} comparing;

static kd_setting setting_of(const kd_session *session, kd_option option, const kd_shape *shape) {
  return (kd_setting){.option = option, .value = kd_rules_for(&session->profile, shape).of[option]};
}

static bool passes(kd_session *session, const kd_sequence *sequence) {
  kd_verdict verdict;
  kd_session_run(session, sequence, NULL, &verdict);
  return verdict.outcome == KD_PASSED;
}

static kd_trial try_call(void *context, const kd_sequence *sequence) {
  comparing *c = context;
  const kd_shape *shape = &sequence->calls[0].shape;
  const kd_setting borrowed = setting_of(c->first, c->option, shape);
  if (kd_interrupted || kd_now() > c->deadline) return KD_OUT_OF_TIME;
  if (borrowed.value == setting_of(c->second, c->option, shape).value ||
      !kd_session_allows(c->first, sequence) || !kd_session_allows(c->second, sequence))
    return KD_NEITHER;
  kd_profile profile = c->second->profile;
  kd_profile_set(&profile, borrowed);
  kd_verdict verdict;
  kd_session_progress(c->second, "comparing");
  kd_session_run(c->second, sequence, &profile, &verdict);
  if (verdict.outcome != KD_FOUND || !passes(c->second, sequence) || !passes(c->first, sequence))
    return KD_NEITHER;
  c->verdict = verdict;
  return KD_STILL_FAILS;
}

static bool find(comparing *c, kd_difference *difference) {
  /* An index that is an input would only crash a target that reads it another way. */
  kd_scope scope = {c->first->tally.tested_ops & c->second->tally.tested_ops &
                        ~KD_OP(KD_MAXPOOL_GRAD_ARGMAX) & ~KD_OP(KD_ADAPTIVE_MAXPOOL_GRAD_ARGMAX),
                    .allowed = c->first->allowed & c->second->allowed};
  KD_EACH_OP(op, scope.ops) scope.ops &= kd_bears_on(c->option, op) ? KD_EVERY_OP : ~KD_OP(op);
  scope.allowed &= (c->first->tally.tested & c->second->tally.tested) | ~KD_OFFERABLE;
  if (c->option == KD_LAST_WINDOW) scope.wanted = KD_BIT(KD_HAS_CEIL) | KD_BIT(KD_HAS_DROPPED);
  if (c->option == KD_DIVISOR) scope.wanted = KD_BIT(KD_HAS_CEIL) | KD_BIT(KD_HAS_OVERHANG);
  if (c->option == KD_CONV_PAD || c->option >= KD_MULTIPLY)
    scope.ops &= KD_OP(KD_CONV) | ~KD_WINDOW_OPS;
  uint64_t random = 1;
  kd_sequence *sequence = &difference->sequence;
  for (int draw = 0; scope.ops && draw < DRAWS; draw++) {
    if (kd_draw_call(scope, &random, kd_sequence_add(sequence))) {
      kd_fill_probe(sequence->calls, c->option, &random);
      if (try_call(c, sequence) == KD_STILL_FAILS) break;
    }
    kd_sequence_free(sequence);
  }
  if (!sequence->count) return false;
  kd_shrink(sequence, (kd_tester){try_call, c});
  const kd_session *both[] = {c->first, c->second};
  for (int i = 0; i < 2; i++) {
    const kd_setting setting = setting_of(both[i], c->option, &sequence->calls[0].shape);
    difference->settings[i] = kd_setting_text(&setting);
  }
  difference->message = kd_format("%s", c->verdict.message);
  return true;
}

bool kd_find_difference(kd_session *first, kd_session *second, kd_option option,
                        kd_difference *difference, bool *swapped) {
  *difference = (kd_difference){.option = option};
  first->runner.patience = second->runner.patience = KD_WATCHFUL;
  for (int turn = 0; turn < 2; turn++) {
    *swapped = turn;
    comparing c = {.first = turn ? second : first,
                   .second = turn ? first : second,
                   .option = option,
                   .deadline = kd_now() + SHRINK_SECONDS};
    if (find(&c, difference)) return true;
  }
  return false;
}

void kd_difference_free(kd_difference *difference) {
  kd_sequence_free(&difference->sequence);
  free(difference->settings[0]);
  free(difference->settings[1]);
  free(difference->message);
}
