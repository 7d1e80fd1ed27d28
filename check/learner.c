#include "check/learner.h"

enum { FREE_REFUSALS = 8, EXPLORE_ONE_IN = 16 };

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

void kd_learn(kd_learner *learner, kd_features features, bool taken) {
  if (taken) {
    if (features & KD_TRIVIAL && !learner->taken) return;
    features &= learner->taken | kd_shown_by(features);
    learner->taken |= features;
    learner->shunned &= ~features;
    KD_EACH_FEATURE(feature, features) learner->taken_with[feature] |= features;
    return;
  }
  /* Until something is taken, everything is equally suspect. After that, the suspects that already
   * have the most blame explain the refusal, which spares the innocent ones beside them. */
  if (!learner->taken) return;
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

kd_scope kd_next_scope(const kd_learner *learner, kd_features allowed, uint64_t *random) {
  /* The divisors stay, since shunning both would rule out the averages for good. */
  kd_features shunned = learner->shunned & allowed & ~KD_ALL_DIVISORS;
  kd_scope scope = {.allowed = allowed & ~shunned};
  if (!shunned || kd_random_below(random, EXPLORE_ONE_IN) != 0) return scope;
  for (int64_t skip = kd_random_below(random, kd_count_features(shunned)); skip > 0; skip--)
    shunned &= shunned - 1;
  scope.allowed |= shunned & -shunned;
  scope.wanted = shunned & -shunned & ~KD_BIT(KD_HAS_LARGE);
  /* One feature may come only with others, as uneven pads come with any_padding. */
  if (kd_random_below(random, 2)) scope.allowed |= allowed & ~KD_GROUPED;
  return scope;
}
