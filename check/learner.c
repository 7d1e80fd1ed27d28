#include "check/learner.h"

enum { FREE_REFUSALS = 8, EXPLORE_ONE_IN = 16 };
enum { PICKY = 64, MOST_REFUSALS = 256, OFF_PER_TAKEN = 8 };

static int row_of(kd_op op, kd_feature feature) {
  return feature == KD_HAS_OPERATOR ? KD_FEATURES + op : (int)feature;
}

static kd_features taken_of(const kd_learner *learner, kd_op op) {
  return (learner->taken & ~KD_BIT(KD_HAS_OPERATOR)) |
         kd_bit_if(kd_has_op(learner->taken_ops, op), KD_HAS_OPERATOR);
}

/* The features that form with `feature` a suspect for this call's refusal. */
static kd_features partners(const kd_learner *learner, kd_op op, kd_features features,
                            kd_feature feature) {
  const kd_features taken = taken_of(learner, op);
  if (!kd_within(features, taken)) return KD_BIT(feature) & ~taken;
  return features & ~learner->taken_with[row_of(op, feature)] & KD_BITS(0, feature);
}

static int greatest_blame(const kd_learner *learner, kd_op op, kd_features features) {
  int greatest = 0;
  KD_EACH_FEATURE(a, learner->has_blamed ? features : 0) {
    const int row = row_of(op, a);
    KD_EACH_FEATURE(b, learner->blamed_with[row]
                           ? partners(learner, op, features, a) & learner->blamed_with[row]
                           : 0) {
      greatest = (int)kd_max(greatest, learner->blame[row][b]);
    }
  }
  return greatest;
}

static bool is_picky(const kd_learner *learner) { return learner->refusals >= PICKY; }

void kd_learn(kd_learner *learner, const kd_shape *shape, kd_features features, bool taken) {
  const kd_op op = shape->op;
  kd_constraint *constraint = &learner->constraints[kd_ops[op].family];
  if (!learner->constrained && !(features & KD_TRIVIAL))
    learner->refusals = (int)(taken ? kd_max(0, learner->refusals - OFF_PER_TAKEN)
                                    : kd_min(learner->refusals + 1, MOST_REFUSALS));
  if (taken) {
    if (features & KD_TRIVIAL && !learner->taken) return;
    if (!(features & KD_TRIVIAL)) kd_constraint_admit(constraint, shape);
    features &= taken_of(learner, op) | kd_shown_by(features);
    if (kd_has(features, KD_HAS_OPERATOR)) learner->taken_ops |= KD_OP(op);
    learner->shunned_ops &= ~learner->taken_ops;
    learner->taken |= features;
    learner->shunned &= ~features;
    KD_EACH_FEATURE(feature, features) learner->taken_with[row_of(op, feature)] |= features;
    return;
  }
  /* Until something is taken, everything is equally suspect. After that, the suspects that already
   * have the most blame explain the refusal, which spares the innocent ones beside them. */
  if (!learner->taken || (is_picky(learner) && !kd_constraint_fits(constraint, shape))) return;
  const int greatest = greatest_blame(learner, op, features);
  learner->has_blamed = true;
  KD_EACH_FEATURE(a, features) {
    const int row = row_of(op, a);
    KD_EACH_FEATURE(b, partners(learner, op, features, a)) {
      if (learner->blame[row][b] != greatest || greatest == UINT16_MAX) continue;
      learner->blamed_with[row] |= KD_BIT(b);
      if (++learner->blame[row][b] < FREE_REFUSALS || a != b) continue;
      if (a == KD_HAS_OPERATOR)
        learner->shunned_ops |= KD_OP(op);
      else
        learner->shunned |= KD_BIT(a);
    }
  }
}

bool kd_worth_sending(const kd_learner *learner, kd_op op, kd_features features, uint64_t *random) {
  const int64_t blame = greatest_blame(learner, op, features);
  return blame <= FREE_REFUSALS ||
         kd_random_below(random, blame * blame) < (int64_t)FREE_REFUSALS * FREE_REFUSALS;
}

/* One family that has a constraint, whole or with one thing let go; now and then none. */
static void choose_constraint(kd_learner *learner, uint64_t *random, kd_scope *scope) {
  scope->picky = is_picky(learner);
  learner->constrained = false;
  if (!scope->picky || kd_random_below(random, 4) == 0) return;
  const kd_op_set ops = learner->taken_ops & scope->ops;
  if (!ops) return;
  const kd_op op = kd_nth_op(ops, kd_random_below(random, kd_count_ops(ops)));
  scope->constraint = learner->constraints[kd_ops[op].family];
  scope->ops &= kd_with_kindred(KD_OP(op));
  learner->constrained = scope->constraint.bound;
  if (kd_random_below(random, 2)) kd_constraint_loosen(&scope->constraint, kd_random(random));
}

kd_scope kd_next_scope(kd_learner *learner, kd_op_set ops, kd_features allowed, uint64_t *random) {
  /* The divisors stay, since shunning both would rule out the averages for good. */
  const kd_features shunned = learner->shunned & allowed & ~KD_ALL_DIVISORS;
  const kd_op_set shunned_ops = learner->shunned_ops & ops;
  kd_scope scope = {ops & ~shunned_ops, .allowed = allowed & ~shunned};
  choose_constraint(learner, random, &scope);
  if ((!shunned && !shunned_ops) || kd_random_below(random, EXPLORE_ONE_IN) != 0) return scope;
  const int count = kd_count_ops(shunned_ops);
  const int64_t choice = kd_random_below(random, count + kd_count_features(shunned));
  const kd_features tried = choice < count ? 0 : kd_nth_feature(shunned, choice - count);
  if (choice < count) scope.ops = KD_OP(kd_nth_op(shunned_ops, choice));
  scope.allowed |= tried;
  scope.wanted = tried & ~KD_BIT(KD_HAS_LARGE);
  /* One feature may come only with others, as uneven pads come with any_padding. */
  if (kd_random_below(random, 2)) scope.allowed |= allowed & ~KD_GROUPED;
  return scope;
}
