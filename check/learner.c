#include "check/learner.h"

enum { FREE_REFUSALS = 8, EXPLORE_ONE_IN = 16 };
enum { PICKY = 64, MOST_REFUSALS = 256, OFF_PER_TAKEN = 8 };

/* The features that form with `feature` a suspect for this call's refusal. */
static kd_features partners(const kd_learner *learner, kd_features features, kd_feature feature) {
  if (!kd_within(features, learner->taken)) return KD_BIT(feature) & ~learner->taken;
  return features & ~learner->taken_with[feature] & KD_BITS(0, feature);
}

static int greatest_blame(const kd_learner *learner, kd_features features) {
  int greatest = 0;
  KD_EACH_FEATURE(a, features) {
    KD_EACH_FEATURE(b, partners(learner, features, a) & learner->blamed_with[a]) {
      greatest = (int)kd_max(greatest, learner->blame[a][b]);
    }
  }
  return greatest;
}

static bool is_picky(const kd_learner *learner) { return learner->refusals >= PICKY; }

void kd_learn(kd_learner *learner, const kd_shape *shape, kd_features features, bool taken) {
  kd_constraint *constraint = &learner->constraints[kd_ops[shape->op].family];
  if (!learner->constrained && !(features & KD_TRIVIAL))
    learner->refusals = (int)(taken ? kd_max(0, learner->refusals - OFF_PER_TAKEN)
                                    : kd_min(learner->refusals + 1, MOST_REFUSALS));
  if (taken) {
    if (features & KD_TRIVIAL && !learner->taken) return;
    if (!(features & KD_TRIVIAL)) kd_constraint_admit(constraint, shape);
    features &= learner->taken | kd_shown_by(features);
    learner->taken |= features;
    learner->shunned &= ~features;
    KD_EACH_FEATURE(feature, features) learner->taken_with[feature] |= features;
    return;
  }
  /* Until something is taken, everything is equally suspect. After that, the suspects that already
   * have the most blame explain the refusal, which spares the innocent ones beside them. */
  if (!learner->taken || (is_picky(learner) && !kd_constraint_fits(constraint, shape))) return;
  const int greatest = greatest_blame(learner, features);
  KD_EACH_FEATURE(a, features) {
    KD_EACH_FEATURE(b, partners(learner, features, a)) {
      if (learner->blame[a][b] != greatest || greatest == UINT16_MAX) continue;
      learner->blamed_with[a] |= KD_BIT(b);
      if (++learner->blame[a][b] >= FREE_REFUSALS && a == b) learner->shunned |= KD_BIT(a);
    }
  }
}

bool kd_worth_sending(const kd_learner *learner, kd_features features, uint64_t *random) {
  const int64_t blame = greatest_blame(learner, features);
  return blame <= FREE_REFUSALS ||
         kd_random_below(random, blame * blame) < (int64_t)FREE_REFUSALS * FREE_REFUSALS;
}

/* One family that has a constraint, whole or with one thing let go; now and then none. */
static void choose_constraint(kd_learner *learner, uint64_t *random, kd_scope *scope) {
  scope->picky = is_picky(learner);
  learner->constrained = false;
  if (!scope->picky || kd_random_below(random, 4) == 0) return;
  const kd_features ops = learner->taken & scope->allowed & KD_ALL_OPS;
  if (!ops) return;
  const kd_features op = kd_nth_feature(ops, kd_random_below(random, kd_count_features(ops)));
  scope->constraint = learner->constraints[kd_ops[kd_op_of(kd_first_feature(op))].family];
  scope->allowed &= kd_features_for_all(op, true) | ~KD_ALL_OPS;
  learner->constrained = scope->constraint.bound;
  if (kd_random_below(random, 2)) kd_constraint_loosen(&scope->constraint, kd_random(random));
}

kd_scope kd_next_scope(kd_learner *learner, kd_features allowed, uint64_t *random) {
  /* The divisors stay, since shunning both would rule out the averages for good. */
  kd_features shunned = learner->shunned & allowed & ~KD_ALL_DIVISORS;
  kd_scope scope = {.allowed = allowed & ~shunned};
  choose_constraint(learner, random, &scope);
  if (!shunned || kd_random_below(random, EXPLORE_ONE_IN) != 0) return scope;
  shunned = kd_nth_feature(shunned, kd_random_below(random, kd_count_features(shunned)));
  scope.allowed |= shunned;
  scope.wanted = shunned & ~KD_BIT(KD_HAS_LARGE);
  /* One feature may come only with others, as uneven pads come with any_padding. */
  if (kd_random_below(random, 2)) scope.allowed |= allowed & ~KD_GROUPED;
  return scope;
}
