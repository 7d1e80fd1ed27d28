/* Finds out whether a target fails on every call with some feature, as one does that takes a call
 * which it should have refused. */
#include <stdlib.h>

#include "check/session.h"

#define B(name) KD_BIT(KD_HAS_##name)

#define GROUNDS (KD_ALL_DTYPES | KD_ALL_LAYOUTS | KD_ALL_RANKS | KD_ALL_MODES)

enum { TRIALS = 20, HOME_TRIALS = 6 };

/* A feature, and what a call needs in order for it to make any difference. */
static const struct {
  kd_feature feature;
  kd_features evidence;
} suspects[] = {
    {KD_HAS_DILATION, B(SPREAD_TAPS)},
    {KD_HAS_CEIL, B(OVERHANG)},
    {KD_HAS_PADDING, 0},
    {KD_HAS_ANY_PADDING, B(PADDING) | B(UNEVEN_PADS)},
    {KD_HAS_COUNT_PAD, B(PADDING)},
    {KD_HAS_EXCLUDE_PAD, B(PADDING)},
    {KD_HAS_RECTANGULAR, 0},
    {KD_HAS_GROUPS, 0},
    {KD_HAS_BIAS, 0},
};

typedef struct {
  kd_session *session;
  double deadline;
  uint64_t random;
} survey;

typedef struct {
  int passed, failed;
} score;

/* Random integers span their whole type, and so are extreme values in a wide one. */
static void use_small_integers(kd_case *call, uint64_t *random) {
  kd_values *x = &call->values[KD_X];
  if (!x->dtype || kd_is_float(x->dtype) || kd_dtypes[x->dtype].bytes == 1) return;
  for (int64_t element = 0; element < x->count; element++)
    kd_set_value(x, element, kd_random_below(random, 201) - 100);
}

/* Runs plain calls that have the wanted features, until `trials` have been judged, or more than
 * `most` have passed or failed. */
static score try_calls(survey *s, kd_op op, kd_features wanted, int trials, score most) {
  const kd_features plain = KD_ALL_FEATURES & ~(KD_OFFERABLE | B(SAME_UPPER) | B(SAME_LOWER) |
                                                B(OFFSET) | B(KERNEL_PAST));
  kd_scope scope = {.allowed = plain | wanted | KD_OP_BIT(op), .wanted = wanted | B(CHANNELS)};
  if (!(wanted & KD_ALL_DIVISORS)) scope.allowed |= KD_ALL_DIVISORS;
  if (wanted & KD_RANK_BIT(KD_OTHER_RANK)) scope.wanted = wanted;
  scope.allowed &= s->session->allowed;
  score got = {0};
  for (int draw = 0; draw < 4 * trials && got.passed + got.failed < trials &&
                     got.passed <= most.passed && got.failed <= most.failed;
       draw++) {
    kd_case call;
    kd_verdict verdict;
    if (kd_now() > s->deadline || !kd_draw_call(scope, &s->random, &call)) break;
    use_small_integers(&call, &s->random);
    kd_session_progress(s->session, "explaining");
    kd_session_run(s->session, &(kd_sequence){&call, 1}, NULL, &verdict);
    got.passed += verdict.outcome == KD_PASSED;
    got.failed += verdict.outcome == KD_FOUND;
    kd_case_free(&call);
  }
  return got;
}

static bool is_home(survey *s, kd_op op, kd_features ground) {
  return try_calls(s, op, ground, HOME_TRIALS, (score){HOME_TRIALS, 0}).passed == HOME_TRIALS;
}

/* Tries the finding's own type, layout and rank first. */
static kd_features home_of(survey *s, kd_op op, kd_features features) {
  kd_home_ground *home = &s->session->home[op];
  if (home->sought) return home->features;
  home->sought = true;
  const kd_features allowed = s->session->allowed & kd_features_for(op);
  const kd_features own = features & GROUNDS & allowed, modes = allowed & KD_ALL_MODES;
  if (is_home(s, op, own)) return home->features = own;
  KD_EACH_FEATURE(dtype, allowed & KD_ALL_DTYPES) {
    KD_EACH_FEATURE(layout, allowed & KD_ALL_LAYOUTS) {
      KD_EACH_FEATURE(rank, allowed & KD_ALL_RANKS) {
        kd_features left = modes;
        do {
          const kd_features ground = KD_BIT(dtype) | KD_BIT(layout) | KD_BIT(rank) | (left & -left);
          if (ground != own && is_home(s, op, ground)) return home->features = ground;
        } while (left &= left - 1);
      }
    }
  }
  return 0;
}

static kd_features with_feature(kd_features home, kd_feature feature) {
  kd_features wanted = (home & ~kd_group_of(feature)) | KD_BIT(feature);
  for (int i = 0; i < KD_COUNT(suspects); i++)
    if (suspects[i].feature == feature) wanted |= suspects[i].evidence;
  return wanted;
}

/* A wrong window can give the right max by chance, so a few calls may pass. */
static bool mostly_fails(survey *s, kd_op op, kd_features wanted, int may_pass, score *got) {
  *got = try_calls(s, op, wanted, TRIALS, (score){may_pass, TRIALS});
  return got->passed <= may_pass && got->passed + got->failed == TRIALS;
}

/* Whether calls with the feature pass in some other type, layout or rank. Then the target does mean
 * to take it, and dropping it would hide the faults that it has there. */
static bool passes_elsewhere(survey *s, kd_op op, kd_features home, kd_feature feature) {
  KD_EACH_FEATURE(other, s->session->allowed & kd_features_for(op) & GROUNDS & ~home &
                             ~kd_group_of(feature)) {
    if (is_home(s, op, with_feature(with_feature(home, other), feature))) return true;
  }
  return false;
}

static void drop(kd_session *session, kd_op op, kd_feature feature) {
  session->known.dropped[op] |= KD_BIT(feature);
  for (int i = 0; i < session->findings.count; i++) {
    kd_finding *finding = session->findings.all[i];
    finding->replaced |= finding->identity.op == op && !finding->stands_alone &&
                         kd_has(kd_sequence_features(&finding->sequence), feature);
  }
}

static void announce(kd_finding *finding, const char *preposition, kd_feature feature, score got,
                     const char *ops) {
  kd_finding_say(finding,
                 "%severy call %s %s fails%s; if the kernel does not take it, leave %s out of "
                 "`offers`. Here %s",
                 got.passed ? "nearly " : "", preposition, kd_feature_phrase(feature), ops,
                 kd_feature_word(feature), finding->message);
  finding->stands_alone = true;
}

static bool try_feature(survey *s, kd_finding *finding, kd_features home, kd_feature feature) {
  kd_session *session = s->session;
  const kd_op own = finding->identity.op;
  score got, other;
  if (kd_has(session->home[own].cleared | home, feature)) return false;
  if (!mostly_fails(s, own, with_feature(home, feature), TRIALS / 5, &got) ||
      passes_elsewhere(s, own, home, feature)) {
    session->home[own].cleared |= KD_BIT(feature);
    return false;
  }
  char ops[256] = "";
  for (kd_op op = 1; op < KD_OPS; op++) {
    const kd_features ground =
        kd_within(KD_OP_BIT(op), session->allowed) && kd_has(kd_features_for(op), feature)
            ? home_of(s, op, home)
            : 0;
    if (op != own && !(ground && !kd_has(ground | session->known.dropped[op], feature) &&
                       mostly_fails(s, op, with_feature(ground, feature), TRIALS / 2, &other) &&
                       !passes_elsewhere(s, op, ground, feature)))
      continue;
    drop(session, op, feature);
    kd_append(ops, sizeof ops, "%s%s", ops[0] ? ", " : " in ", kd_ops[op].name);
  }
  announce(finding, "with", feature, got, ops);
  return true;
}

void kd_generalize(kd_session *session, kd_finding *finding) {
  const kd_features features = kd_sequence_features(&finding->sequence);
  const kd_op op = finding->identity.op;
  if (features & (B(SEQUENCE) | B(INVALID) | B(LARGE)) ||
      finding->identity.kind == KD_NONDETERMINISTIC)
    return;
  survey s = {session, kd_now() + session->shrink_seconds, 1};

  const kd_features home = home_of(&s, op, features);
  score got;
  if (!home) {
    if (!mostly_fails(&s, op, features & GROUNDS, 0, &got)) return;
    drop(session, op, kd_first_feature(KD_OP_BIT(op)));
    announce(finding, "of", kd_first_feature(KD_OP_BIT(op)), got, "");
    return;
  }
  KD_EACH_FEATURE(feature, features & GROUNDS) {
    if (try_feature(&s, finding, home, feature)) return;
  }
  for (int i = 0; i < KD_COUNT(suspects); i++)
    if (kd_has(features, suspects[i].feature) &&
        kd_within(suspects[i].evidence, kd_features_for(op)) &&
        try_feature(&s, finding, home, suspects[i].feature))
      return;
}
