/* Finds out whether a target fails on every call with some feature, as one does that takes a call
 * which it should have refused. */
#include <stdlib.h>

#include "check/session.h"

#define B(name) KD_BIT(KD_HAS_##name)

#define FORMS (KD_ALL_DTYPES | KD_ALL_LAYOUTS | KD_ALL_RANKS | KD_ALL_MODES)

enum { TRIALS = 20, HOME_TRIALS = 6, MOST_DRAWS = 4000 /* for a target that refuses most */ };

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

/* Runs calls until `trials` have been judged, or more than `most` have passed or failed. */
static score try_scope(survey *s, kd_scope scope, int draws, int trials, score most) {
  score got = {0};
  for (int draw = 0; draw < draws && got.passed + got.failed < trials &&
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

/* The same for plain calls that have the wanted features. */
static score try_calls(survey *s, kd_op op, kd_features wanted, int trials, score most) {
  const kd_features plain = KD_ALL_FEATURES & ~(KD_OFFERABLE | B(SAME_UPPER) | B(SAME_LOWER) |
                                                B(OFFSET) | B(KERNEL_PAST));
  kd_scope scope = {KD_OP(op), .allowed = plain | wanted, .wanted = wanted | B(CHANNELS)};
  if (!(wanted & KD_ALL_DIVISORS)) scope.allowed |= KD_ALL_DIVISORS;
  if (wanted & KD_RANK_BIT(KD_OTHER_RANK)) scope.wanted = wanted;
  scope.allowed &= s->session->allowed;
  return try_scope(s, scope, 4 * trials, trials, most);
}

/* What plain calls suggest must hold for calls of every sort that the target is sent. A wrong
 * window can give the right max by chance, so a few may pass. Adds them to `total` if it holds. */
static bool fails_throughout(survey *s, kd_op op, kd_feature feature, score *total) {
  const kd_scope scope = {KD_OP(op), .allowed = s->session->allowed,
                          .wanted =
                              KD_BIT(feature) | (kd_evidence_for(feature) & kd_features_for(op))};
  const score got =
      try_scope(s, scope, MOST_DRAWS, 2 * TRIALS, (score){2 * TRIALS / 5, 2 * TRIALS});
  if (got.passed > 2 * TRIALS / 5 || got.failed < TRIALS) return false;
  total->passed += got.passed;
  total->failed += got.failed;
  return true;
}

static bool is_control(survey *s, kd_op op, kd_features form) {
  return try_calls(s, op, form, HOME_TRIALS, (score){HOME_TRIALS, 0}).passed == HOME_TRIALS;
}

/* Tries the finding's own type, layout and rank first. */
static kd_features control_of(survey *s, kd_op op, kd_features features) {
  kd_control *control = &s->session->controls[op];
  if (control->sought) return control->features;
  control->sought = true;
  const kd_features allowed = s->session->allowed & kd_features_for(op);
  const kd_features own = features & FORMS & allowed, modes = allowed & KD_ALL_MODES;
  if (is_control(s, op, own)) return control->features = own;
  KD_EACH_FEATURE(dtype, allowed & KD_ALL_DTYPES) {
    KD_EACH_FEATURE(layout, allowed & KD_ALL_LAYOUTS) {
      KD_EACH_FEATURE(rank, allowed & KD_ALL_RANKS) {
        kd_features left = modes;
        do {
          const kd_features form = KD_BIT(dtype) | KD_BIT(layout) | KD_BIT(rank) | (left & -left);
          if (form != own && is_control(s, op, form)) return control->features = form;
        } while (left &= left - 1);
      }
    }
  }
  return 0;
}

static kd_features with_feature(kd_features control, kd_feature feature) {
  return (control & ~kd_group_of(feature)) | KD_BIT(feature) | kd_evidence_for(feature);
}

static bool mostly_fails(survey *s, kd_op op, kd_features wanted, int may_pass) {
  const score got = try_calls(s, op, wanted, TRIALS, (score){may_pass, TRIALS});
  return got.passed <= may_pass && got.passed + got.failed == TRIALS;
}

/* Whether calls with the feature pass in some other type, layout or rank. Then the target does mean
 * to take it, and dropping it would hide the faults that it has there. */
static bool passes_elsewhere(survey *s, kd_op op, kd_features control, kd_feature feature) {
  KD_EACH_FEATURE(other, s->session->allowed & kd_features_for(op) & FORMS & ~control &
                             ~kd_group_of(feature)) {
    if (is_control(s, op, with_feature(with_feature(control, other), feature))) return true;
  }
  return false;
}

static void drop(kd_session *session, kd_op op, kd_feature feature) {
  session->known.dropped[op] |= KD_BIT(feature);
  session->known.has_dropped = true;
  for (int i = 0; i < session->findings.count; i++) {
    kd_finding *finding = session->findings.all[i];
    finding->replaced |= finding->identity.op == op && !finding->stands_alone &&
                         kd_has(kd_sequence_features(&finding->sequence), feature);
  }
}

/* "Every" is said only if no call with the feature has passed, in these trials or before them. */
static void announce(const survey *s, kd_finding *finding, kd_op_set ops, kd_feature feature,
                     score got) {
  const bool whole = feature == KD_HAS_OPERATOR;
  const kd_op own = finding->identity.op;
  bool always = got.passed == 0 && !(whole && finding->passes);
  char names[512] = "";
  KD_EACH_OP(op, ops) {
    always &= !kd_has(s->session->tally.passed[op], feature);
    if (!whole) kd_append(names, sizeof names, "%s%s", names[0] ? ", " : " in ", kd_ops[op].name);
  }
  kd_finding_say(finding,
                 "%severy call %s %s fails%s (%d of %d tried); if the kernel does not take it, "
                 "leave %s out of "
                 "`offers`. Here %s",
                 always ? "" : "nearly ", whole ? "of" : "with", kd_feature_phrase(own, feature),
                 names, got.failed, got.failed + got.passed, kd_feature_word(own, feature),
                 finding->message);
  finding->stands_alone = true;
}

static bool always_fails(survey *s, kd_op op, kd_features control, kd_feature feature,
                         score *total) {
  return mostly_fails(s, op, with_feature(control, feature), TRIALS / 5) &&
         !passes_elsewhere(s, op, control, feature) && fails_throughout(s, op, feature, total);
}

static bool try_feature(survey *s, kd_finding *finding, kd_features control, kd_feature feature) {
  kd_session *session = s->session;
  const kd_op own = finding->identity.op;
  score got = {0};
  if (kd_has(session->controls[own].cleared | control, feature)) return false;
  if (!always_fails(s, own, control, feature, &got)) {
    session->controls[own].cleared |= KD_BIT(feature);
    return false;
  }
  kd_op_set ops = 0;
  KD_EACH_OP(op, KD_WINDOW_OPS) {
    const kd_features form =
        kd_has_op(session->allowed_ops, op) && kd_has(kd_features_for(op), feature)
            ? control_of(s, op, control)
            : 0;
    if (op != own && !(form && !kd_has(form | session->known.dropped[op], feature) &&
                       always_fails(s, op, form, feature, &got)))
      continue;
    drop(session, op, feature);
    ops |= KD_OP(op);
  }
  announce(s, finding, ops, feature, got);
  return true;
}

void kd_generalize(kd_session *session, kd_finding *finding) {
  const kd_features features = kd_sequence_features(&finding->sequence);
  const kd_op op = finding->identity.op;
  if (kd_is_formula(op) || features & (B(SEQUENCE) | B(INVALID) | B(LARGE)) ||
      finding->identity.kind == KD_NONDETERMINISTIC)
    return;
  survey s = {session, kd_now() + session->shrink_seconds, 1};

  const kd_features control = control_of(&s, op, features);
  if (!control) {
    const kd_feature whole = KD_HAS_OPERATOR;
    score got = {0};
    if (!mostly_fails(&s, op, features & FORMS, 0) || !fails_throughout(&s, op, whole, &got))
      return;
    drop(session, op, whole);
    announce(&s, finding, KD_OP(op), whole, got);
    return;
  }
  KD_EACH_FEATURE(feature, features & FORMS) {
    if (try_feature(&s, finding, control, feature)) return;
  }
  static const kd_feature suspects[] = {KD_HAS_DILATION,    KD_HAS_CEIL,      KD_HAS_PADDING,
                                        KD_HAS_ANY_PADDING, KD_HAS_COUNT_PAD, KD_HAS_EXCLUDE_PAD,
                                        KD_HAS_RECTANGULAR, KD_HAS_GROUPS,    KD_HAS_BIAS};
  for (int i = 0; i < KD_COUNT(suspects); i++)
    if (kd_has(features, suspects[i]) &&
        kd_within(kd_evidence_for(suspects[i]), kd_features_for(op)) &&
        try_feature(&s, finding, control, suspects[i]))
      return;
}
