/* Learns from a target's refusals which calls are worth sending. It holds no pointers.
 *
 * A refusal is blamed on a feature, or failing that a pair of features, that no taken call has had.
 * Calls with a much blamed one are sent ever more rarely, and one that is taken clears it for good.
 *
 * Features cannot describe a kernel for one window or one size. While a target refuses nearly all
 * calls, most of the next are therefore drawn under the constraint that fits those that it took. */
#ifndef KD_CHECK_LEARNER_H
#define KD_CHECK_LEARNER_H

#include "gen/gen.h"

/* Draws after which a target that has taken nothing is given up on. */
enum { KD_DRAWS_TO_FIND_ONE = 8000 };

/* A zeroed one knows nothing. */
typedef struct {
  kd_features taken, shunned;
  kd_op_set taken_ops, shunned_ops;
  /* A row for each feature, and then in the place of KD_HAS_OPERATOR's one for each operator. */
  kd_features taken_with[KD_FEATURES + KD_OPS];
  kd_features blamed_with[KD_FEATURES + KD_OPS];     /* the pairs that have any blame */
  uint16_t blame[KD_FEATURES + KD_OPS][KD_FEATURES]; /* a single feature's is in its own column */
  kd_constraint constraints[KD_FAMILIES];
  /* It rises with each refusal of a call drawn freely, and falls with each that is taken. */
  int refusals;
  bool constrained; /* the latest scope was */
  bool has_blamed;
} kd_learner;

/* `features` are those of the shape. */
void kd_learn(kd_learner *learner, const kd_shape *shape, kd_features features, bool taken);
bool kd_worth_sending(const kd_learner *learner, kd_op op, kd_features features, uint64_t *random);
/* What to generate next: mostly what is not shunned, and now and then one thing that is. */
kd_scope kd_next_scope(kd_learner *learner, kd_op_set ops, kd_features allowed, uint64_t *random);

#endif
