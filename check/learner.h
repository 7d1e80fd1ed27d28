/* Learns from a target's refusals which calls are worth sending. It holds no pointers.
 *
 * A refusal is blamed on a feature, or failing that a pair of features, that no taken call has had.
 * Calls with a much blamed one are sent ever more rarely, and one that is taken clears it for good.
 */
#ifndef KD_CHECK_LEARNER_H
#define KD_CHECK_LEARNER_H

#include "gen/gen.h"

/* A zeroed one knows nothing. */
typedef struct {
  kd_features taken, shunned;
  kd_features taken_with[KD_FEATURES];
  kd_features blamed_with[KD_FEATURES];     /* the pairs that have any blame */
  uint16_t blame[KD_FEATURES][KD_FEATURES]; /* a single feature's is on the diagonal */
} kd_learner;

/* `features` are those of a call's shape. */
void kd_learn(kd_learner *learner, kd_features features, bool taken);
bool kd_worth_sending(const kd_learner *learner, kd_features features, uint64_t *random);
/* What to generate next: mostly what is not shunned, and now and then one thing that is. */
kd_scope kd_next_scope(const kd_learner *learner, kd_features allowed, uint64_t *random);

#endif
