#include "check/formulas.h"

#include <math.h>

#include "case/formula/usage.h"
#include "gen/around.h"
#include "gen/formula/formula.h"

static bool draw_shape(kd_scope scope, kd_op op, kd_size_recipe recipe, kd_draw *draw,
                       kd_shape *shape) {
  return kd_draw_formula_shape(draw, op, scope, (kd_size_plan){recipe, -1, 0}, shape);
}

/* A row is wholly masked where one of the inputs is all -inf. */
static void fill_probe(kd_case *call, kd_option option, int turn, uint64_t *random) {
  const kd_formula *formula = kd_formula_of(&call->shape);
  KD_EACH_OPERAND(operand, formula->inputs) kd_fill_random(call, operand, kd_random(random));
  kd_fill_probe(call, option, random);
  kd_values *masked = &call->values[turn % __builtin_popcount(formula->inputs)];
  for (int64_t i = 0; option == KD_EMPTY_ROW && kd_is_float(masked->dtype) && i < masked->count;
       i++)
    kd_set_value(masked, i, -INFINITY);
  kd_case_share(call);
}

/* Each of these conventions has two values that are probed for, the first and the second. Gives the
 * one that more calls fit, or 0 if none tells them apart. */
static uint32_t elect(kd_session *session, kd_op op, kd_option option) {
  enum { PROBES = 16, MOST_DEATHS = 2 };
  const kd_scope scope = {.allowed = session->offered & ~KD_BIT(KD_HAS_VIEWS)};
  kd_draw draw = kd_draw_from_seed(option);
  int votes[2] = {0}, deaths = 0;
  for (int turn = 0; turn < PROBES && deaths < MOST_DEATHS && !kd_session_is_over(session);
       turn++) {
    kd_case call = {0};
    if (!draw_shape(scope, op, KD_ALL_SMALL, &draw, &call.shape)) break;
    fill_probe(&call, option, turn, &draw.state);
    bool fits[2];
    for (int choice = 0; choice < 2; choice++) {
      kd_profile profile = session->profile;
      kd_verdict verdict;
      if (option == KD_TIE_GRADIENT)
        kd_profile_set(&profile, (kd_setting){.option = KD_TIES, .value = KD_FIRST | KD_LAST});
      kd_profile_set(&profile, (kd_setting){.option = option, .value = 1U << choice});
      kd_session_progress(session, "probing");
      kd_session_run(session, &(kd_sequence){&call, 1}, &profile, &verdict);
      fits[choice] = verdict.outcome != KD_FOUND;
      deaths += !fits[choice] && kd_is_fatal(verdict.kind);
    }
    votes[fits[1]] += fits[0] != fits[1];
    kd_case_free(&call);
  }
  return votes[1] > votes[0] ? 2 : votes[0] > 0;
}

void kd_probe_formulas(kd_session *session) {
  static const struct {
    kd_option option;
    uint32_t otherwise;
  } conventions[] = {{KD_TIE_GRADIENT, KD_TO_WINNER},
                     {KD_TIES, KD_FIRST},
                     {KD_NAN_INDEX, KD_FIRST_NAN},
                     {KD_EMPTY_ROW, KD_ANY_EMPTY}};
  kd_error full;
  KD_EACH_OP(op, session->allowed_ops & ~KD_WINDOW_OPS) {
    if (kd_bears_on(KD_NAN, op) && !kd_profile_settles(&session->shown, KD_NAN))
      kd_profile_set(&session->shown, (kd_setting){KD_NAN, KD_PROPAGATE, op, 0, 0});
    for (int i = 0; i < KD_COUNT(conventions); i++) {
      const kd_option option = conventions[i].option;
      if (!kd_bears_on(option, op) || kd_profile_settles(&session->declared, option)) continue;
      const uint32_t value = elect(session, op, option);
      const kd_setting setting = {option, value ? value : conventions[i].otherwise, op, 0, 0};
      kd_profile_set(&session->profile, setting);
      if (value) kd_profile_set(&session->shown, setting);
      session->probed |= (unsigned)(value != 0) << option;
    }
  }
  kd_profile_merge(&session->profile, &session->declared, &full);
  kd_profile_merge(&session->shown, &session->declared, &full);
}

static kd_outcome try_tier(kd_session *session, kd_case *call, kd_tier tier, kd_draw *draw) {
  const kd_sequence sequence = {call, 1};
  kd_fill_formula_inputs(draw, 1U << tier, call);
  kd_session_progress(session, "first cases");
  if (kd_session_is_over(session) || kd_session_avoids(session, &sequence)) return KD_GAVE_UP;
  return kd_session_examine(session, &sequence);
}

static bool is_taken(kd_session *session, kd_case *call, kd_draw *draw) {
  return try_tier(session, call, __builtin_ctz(session->settings->tiers), draw) != KD_REFUSED;
}

/* Gives whether the target takes the shape. If so, its refusal of other values leaves them
 * untested, and is no matter of what it was written for. */
static bool try_tiers(kd_session *session, kd_case *call, kd_draw *draw) {
  bool taken = false;
  KD_EACH_BIT(tier, session->settings->tiers) {
    const bool refused = try_tier(session, call, (kd_tier)tier, draw) == KD_REFUSED;
    if (refused && !taken) return false;
    if (refused)
      kd_session_lacks(
          session, "%s values went untested: %s declined a call that it takes with other values",
          kd_tier_names[tier], kd_ops[call->shape.op].name);
    taken = true;
  }
  return taken;
}

static bool draw_near_origin(kd_first_plan plan, kd_scope scope, kd_op op, kd_draw *draw,
                             kd_shape *shape) {
  const int first = (int)kd_below(draw, plan.origin_count);
  for (int i = 0; i < plan.origin_count; i++) {
    *shape = plan.origins[(first + i) % plan.origin_count];
    if (shape->op == op) return kd_draw_around_formula(draw, scope, shape);
  }
  return false;
}

/* A target that takes few shapes has taken this one. Each size is halved for as long as it still
 * does, so that the learner knows what it needs, and the calls that follow are small. Gives the
 * least work. */
static int64_t find_least(kd_session *session, kd_shape shape, kd_learner *learner, kd_draw *draw) {
  const kd_formula *formula = kd_formula_of(&shape);
  KD_EACH_BIT(size,
              shape.layout == KD_STRIDED ? 0 : kd_free_variables(formula) & kd_size_bits(formula)) {
    for (bool all_the_way = true, goes_on = true; goes_on; all_the_way = false) {
      kd_case call = {.shape = shape};
      kd_error error;
      double *variables = call.shape.variable;
      variables[size] = all_the_way ? 1 : floor(variables[size] / 2);
      const bool taken =
          variables[size] >= 1 && shape.variable[size] > 1 &&
          kd_fit_variables(formula, variables, (uint64_t)1 << size, false) &&
          variables[size] < shape.variable[size] && kd_shape_check(&call.shape, &error) &&
          kd_session_allows(session, &(kd_sequence){&call, 1}) && is_taken(session, &call, draw);
      if (taken) kd_learn(learner, &call.shape, kd_shape_features(&call.shape), true);
      if (taken) shape = call.shape;
      goes_on = taken != all_the_way && !kd_session_is_over(session);
      kd_case_free(&call);
    }
  }
  return kd_shape_work(&shape);
}

void kd_run_first_formula_cases(kd_session *session, kd_op op, kd_first_plan plan,
                                kd_learner *learner) {
  enum { SHAPES = 12, MOST_DRAWS = 1000, SMALL_WORK = 1 << 14 };
  const kd_features dtypes = session->allowed & KD_FLOATS;
  kd_draw draw = kd_draw_from_seed(plan.seed);
  /* What the forward pass takes is known by now. */
  const bool is_extra = kd_has_op(learner->taken_ops & ~KD_OP(0), kd_ops[op].forward) &&
                        !kd_has_op(session->required, op);
  int taken = 0;
  int64_t least_work = INT32_MAX;
  for (int turn = 0; dtypes && turn < (is_extra && !taken ? 4 * SHAPES : MOST_DRAWS) &&
                     taken < SHAPES / (1 + is_extra) && !kd_session_is_over(session);
       turn++) {
    kd_scope scope = kd_next_scope(learner, KD_OP(op), session->allowed, &draw.state);
    scope.wanted = kd_nth_feature(dtypes, turn % kd_count_features(dtypes));
    scope.slow = turn % 4 || (!taken && scope.picky && turn < MOST_DRAWS / 4);
    if (!taken) scope.allowed &= ~KD_BIT(KD_HAS_VIEWS);
    /* They are short unless the target takes few such, since a slow one pays for each. */
    const kd_size_recipe recipe = !taken && turn >= SHAPES && turn % 4 == 0
                                      ? kd_draw_size_plan(&draw).recipe
                                  : turn % 8 == 4 ? KD_ALL_SMALL
                                                  : KD_ALL_TINY;
    kd_case call = {0};
    if (!(plan.origin_count ? draw_near_origin(plan, scope, op, &draw, &call.shape)
                            : draw_shape(scope, op, recipe, &draw, &call.shape)) ||
        !kd_session_allows(session, &(kd_sequence){&call, 1}))
      continue;
    const int64_t work = kd_shape_work(&call.shape);
    if (taken && !plan.origin_count && work > kd_max(SMALL_WORK, 4 * least_work)) continue;
    const bool is_first_of_few = scope.picky && !taken && !is_extra;
    const bool takes =
        is_first_of_few ? is_taken(session, &call, &draw) : try_tiers(session, &call, &draw);
    kd_learn(learner, &call.shape, kd_shape_features(&call.shape), takes);
    if (takes && is_first_of_few) least_work = find_least(session, call.shape, learner, &draw);
    if (takes) least_work = kd_min(least_work, work);
    taken += takes;
    kd_case_free(&call);
  }
  if (!taken && session->refusal[0] && !session->reasons[op])
    session->reasons[op] = kd_format("%s", session->refusal);
}
