#include "check/first_cases.h"

#include "case/patterns.h"
#include "check/formulas.h"
#include "gen/around.h"

#define B(name) KD_BIT(KD_HAS_##name)
#define DECLINED "%s went untested: %s declined a call that it takes with other values"

enum {
  LEAST_SHAPES = 14,
  LEAST_CASES = 48,
  DRAWS_FOR_WISH = 16,
  DRAWS_FOR_OPERATOR = 32,
  DRAWS_FOR_SHAPE = 400,
  MOST_EFFORT = 1000
};

typedef struct {
  kd_session *session;
  kd_first_plan plan;
  kd_learner *learner;
  uint64_t random;
  int shapes; /* that were taken */
} search;

static kd_outcome try_pattern(kd_session *session, kd_case *call, kd_pattern pattern,
                              uint64_t *random) {
  const kd_sequence sequence = {call, 1};
  kd_fill_pattern(call, pattern, random);
  kd_session_progress(session, "first cases");
  if (kd_session_is_over(session) || kd_session_avoids(session, &sequence) ||
      kd_shape_features(&call->shape) & session->known.dropped[call->shape.op])
    return KD_GAVE_UP;
  return kd_session_examine(session, &sequence);
}

/* Sends other values in a shape that the target has taken: all patterns the first time that its
 * operator has floats, and after that the last two by turns. Its refusal then leaves those values
 * untested, and is no matter of what it was written for. */
static void try_values(kd_session *session, kd_case *call, int turn, uint64_t *random) {
  static const struct {
    kd_pattern pattern;
    const char *name;
  } sets[] = {{KD_PATTERN_NEGATIVE, "negative values"},
              {KD_PATTERN_NAN, "NaN"},
              {KD_PATTERN_TIED, "equal values"},
              {KD_PATTERN_INFINITE, "infinities"}};
  const kd_op op = call->shape.op;
  const int left_out = kd_has_op(session->values_tried, op) ? 2 + turn % 2 : -1;
  for (int i = 0; i < KD_COUNT(sets); i++)
    if (i != left_out && kd_pattern_suits(&call->shape, sets[i].pattern) &&
        try_pattern(session, call, sets[i].pattern, random) == KD_REFUSED)
      kd_session_lacks(session, DECLINED, sets[i].name, kd_ops[op].name);
  if (kd_is_float(call->shape.dtype) && kd_has_real_window(&call->shape))
    session->values_tried |= KD_OP(op);
}

static const kd_shape *draw_origin(search *s, kd_op op) {
  const int first = (int)kd_random_below(&s->random, s->plan.origin_count);
  for (int i = 0; i < s->plan.origin_count; i++) {
    const kd_shape *origin = &s->plan.origins[(first + i) % s->plan.origin_count];
    if (origin->op == op) return origin;
  }
  return NULL;
}

static bool is_suitable(const search *s, const kd_shape *shape, kd_scope scope) {
  const kd_features features = kd_shape_features(shape);
  if (!kd_within(features, s->session->allowed) || !kd_pattern_suits(shape, KD_PATTERN_POSITIVE))
    return false;
  if (s->plan.origin_count) return true;
  return kd_effort_of(shape) <= MOST_EFFORT << (scope.picky ? 7 : 0) &&
         (scope.picky || !(features & B(MANY_TAPS))) &&
         (scope.wanted & (B(EMPTY) | B(INVALID) | B(ONE_TAP)) ||
          (kd_has_real_window(shape) && !(features & (B(EMPTY) | B(INVALID)))));
}

/* One call with `wish`, as far as the generator sees to it. False leaves nothing to free. */
static bool draw(search *s, kd_op op, kd_features wish, kd_sequence *sequence) {
  const kd_features allowed = s->session->allowed & ~(B(LARGE) | B(HUGE) | B(SEQUENCE));
  kd_scope scope = kd_next_scope(s->learner, KD_OP(op), allowed, &s->random);
  scope.ops = KD_OP(op);
  scope.allowed |= wish & allowed;
  scope.wanted |= wish;
  uint8_t bytes[KD_GEN_BYTES];
  kd_random_bytes(&s->random, bytes, sizeof bytes);
  *sequence = (kd_sequence){0};
  if (s->plan.origin_count)
    kd_generate_around(bytes, draw_origin(s, op), scope, sequence);
  else
    kd_generate(bytes, sizeof bytes, scope, sequence);
  if (sequence->count && is_suitable(s, &sequence->calls->shape, scope) &&
      kd_worth_sending(s->learner, op, kd_shape_features(&sequence->calls->shape), &s->random))
    return true;
  kd_sequence_free(sequence);
  return false;
}

/* Looks for one shape that the target takes. It gives up the wish after the first few draws. */
static bool try_shape(search *s, kd_op op, kd_features wish, int draws) {
  kd_outcome outcome = KD_REFUSED;
  for (int i = 0; i < draws && outcome == KD_REFUSED && !kd_session_is_over(s->session); i++) {
    kd_sequence sequence;
    if (!draw(s, op, i < DRAWS_FOR_WISH ? wish & kd_features_for(op) : 0, &sequence)) continue;
    kd_case *call = sequence.calls;
    const kd_features features = kd_shape_features(&call->shape);
    outcome = try_pattern(s->session, call, KD_PATTERN_POSITIVE, &s->random);
    if (outcome != KD_GAVE_UP) kd_learn(s->learner, &call->shape, features, outcome != KD_REFUSED);
    if (outcome == KD_PASSED && !(features & KD_TRIVIAL))
      try_values(s->session, call, s->shapes, &s->random);
    kd_sequence_free(&sequence);
  }
  s->shapes += outcome != KD_REFUSED;
  return outcome != KD_REFUSED;
}

/* A feature, with what a call needs in order for it to make any difference. */
static kd_features wish_for(kd_feature feature) {
  return KD_BIT(feature) | kd_evidence_for(feature);
}

static kd_op_set operators_in(const kd_session *session, kd_first_plan plan) {
  kd_op_set ops = plan.origin_count ? 0 : KD_EVERY_OP;
  for (int i = 0; i < plan.origin_count; i++) ops |= KD_OP(plan.origins[i].op);
  return ops & session->allowed_ops;
}

/* Gives the window operators that it took a call of. */
static kd_op_set try_operators(search *s) {
  const kd_session *session = s->session;
  const kd_features floats = session->allowed & KD_FLOATS;
  const kd_features usual = (floats & -floats) | (session->allowed & B(PADDING)) | B(CHANNELS);
  const kd_op_set ops = operators_in(session, s->plan) & KD_WINDOW_OPS;
  kd_op_set taken = 0;
  /* Each lap has more draws. The last are for the operators that the run cannot do without. */
  for (int draws = DRAWS_FOR_WISH / 2; ops && draws < KD_DRAWS_TO_FIND_ONE; draws *= 3) {
    const kd_op_set sought = draws < DRAWS_FOR_OPERATOR || !taken ? ops : session->required & ops;
    const int share = draws < DRAWS_FOR_OPERATOR || taken ? 1 : kd_count_ops(ops);
    KD_EACH_OP(op, sought & ~taken) {
      if (try_shape(s, op, usual, draws / share)) taken |= KD_OP(op);
    }
  }
  /* So that a target which takes only those is told so. */
  KD_EACH_OP(op, taken ? 0 : ops) try_shape(s, op, B(ONE_TAP), DRAWS_FOR_WISH);
  return taken;
}

/* The next of `ops`, in rotation, that can have the feature; or 0. */
static kd_op operator_for(const search *s, kd_op_set ops, kd_feature feature) {
  KD_EACH_OP(op, ops) {
    if (!kd_has(kd_features_for(op), feature)) ops &= ~KD_OP(op);
  }
  return ops ? kd_nth_op(ops, s->shapes) : 0;
}

void kd_run_first_cases(kd_session *session, kd_first_plan plan, kd_learner *learner) {
  search s = {session, plan, learner, plan.seed, 0};
  const kd_op_set ops = try_operators(&s);
  KD_EACH_OP(op, operators_in(session, plan) & ~KD_WINDOW_OPS)
  kd_run_first_formula_cases(session, op, plan, learner);
  const kd_features wishes = session->allowed & ~B(HUGE) &
                             (KD_OFFERABLE | B(INVALID) | B(STRIDE) | B(BATCH) | B(MANY_CHANNELS));
  for (int lap = 0; ops && lap < LEAST_SHAPES; lap++) {
    KD_EACH_FEATURE(feature, wishes) {
      const kd_op op = operator_for(&s, ops, feature);
      const bool taken = kd_has(session->tally.tested, feature);
      const bool few = s.shapes < LEAST_SHAPES || session->tally.cases < LEAST_CASES;
      /* The first lap is for what no call has had, and the others for what the target takes. */
      if (op && (lap ? taken && few : !taken))
        try_shape(&s, op, wish_for(feature), lap ? DRAWS_FOR_SHAPE : DRAWS_FOR_WISH);
    }
  }
}

/* A target that takes few shapes is likeliest to take a gradient or an index in one that it took
 * forward. If it does not, its reason is then about the operator. */
static void try_like_forward(kd_session *session, kd_op op, uint64_t *random) {
  kd_op forward = kd_is_gradient(op) ? kd_ops[op].forward : op;
  forward -= kd_writes(forward, KD_ARGMAX); /* the one with no index comes right before it */
  kd_shape shape = session->tally.examples[forward];
  if (!shape.op || !kd_takes_dtype(op, shape.dtype)) return;
  shape.op = op;
  shape.has_bias = false;
  kd_error error;
  if (!kd_shape_check(&shape, &error) || !kd_pattern_suits(&shape, KD_PATTERN_POSITIVE) ||
      !kd_within(kd_shape_features(&shape), session->allowed))
    return;
  kd_case call;
  kd_case_init(&call, &shape);
  session->refusal[0] = '\0';
  if (try_pattern(session, &call, KD_PATTERN_POSITIVE, random) == KD_REFUSED && session->refusal[0])
    session->reasons[op] = kd_format("%s", session->refusal);
  kd_case_free(&call);
}

void kd_find_gaps(kd_session *session, kd_first_plan plan) {
  const kd_tally *tally = &session->tally;
  KD_EACH_OP(op, operators_in(session, plan)) {
    const kd_shape *example = &tally->examples[op];
    if (session->known.dropped[op] || (plan.origin_count && !example->op)) continue;
    if (!example->op && !kd_is_formula(op)) try_like_forward(session, op, &plan.seed);
    if (!example->op && kd_has_op(tally->tested_ops, op)) {
      kd_session_lacks(session, "no window was tested: %s took only calls that copy each cell",
                       kd_ops[op].name);
    } else if (!example->op && kd_has_op(session->required, op)) {
      kd_session_lacks(session,
                       "it took no call of %s; take that out of `offers` or --ops, if it has none",
                       kd_ops[op].name);
    } else if (example->op && !kd_is_formula(op) && !kd_has_op(session->values_tried, op) &&
               kd_pattern_suits(example, KD_PATTERN_NAN)) {
      kd_case call;
      kd_case_init(&call, example);
      const kd_outcome outcome = try_pattern(session, &call, KD_PATTERN_POSITIVE, &plan.seed);
      if (outcome == KD_PASSED) try_values(session, &call, 0, &plan.seed);
      if (outcome == KD_REFUSED)
        kd_session_lacks(session, DECLINED, "ordinary values", kd_ops[op].name);
      kd_case_free(&call);
    }
  }
}
