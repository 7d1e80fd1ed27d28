#include "check/findings/trials.h"

#include "case/formula/usage.h"
#include "case/patterns.h"
#include "case/reshape.h"
#include "gen/formula/formula.h"

kd_trials kd_trials_of(kd_session *session, const kd_finding *finding, const kd_profile *profile,
                       double seconds) {
  return (kd_trials){session, finding, kd_last_call(&finding->sequence), profile,
                     .deadline = kd_now() + seconds};
}

kd_outcome kd_try(kd_trials *trials, kd_case *call) {
  const kd_sequence sequence = {call, 1};
  kd_verdict verdict = {.outcome = KD_GAVE_UP};
  kd_session_progress(trials->session, "explaining");
  if (kd_now() < trials->deadline && kd_session_allows(trials->session, &sequence))
    kd_session_run(trials->session, &sequence, trials->profile, &verdict);
  kd_case_free(call);
  if (verdict.outcome == KD_FOUND) trials->kind = verdict.kind;
  return verdict.outcome;
}

/* A window operator gets plain values, so that no other fault is met by the way. */
static void refill(const kd_trials *trials, kd_case *call, kd_tier tier, uint64_t seed) {
  const kd_features needed = trials->finding->identity.features;
  const kd_pattern pattern = kd_has(needed, KD_HAS_NAN)        ? KD_PATTERN_NAN
                             : needed & KD_NONFINITE           ? KD_PATTERN_INFINITE
                             : kd_has(needed, KD_HAS_NEGATIVE) ? KD_PATTERN_NEGATIVE
                                                               : KD_PATTERN_POSITIVE;
  kd_draw draw = kd_draw_from_seed(seed);
  if (kd_is_formula(call->shape.op))
    kd_fill_formula_inputs(&draw, 1U << tier, call);
  else if (kd_pattern_suits(&call->shape, pattern))
    kd_fill_pattern(call, pattern, &seed);
}

kd_outcome kd_try_fresh(kd_trials *trials, const kd_shape *shape, kd_tier tier, uint64_t seed) {
  kd_case call = {.shape = *shape};
  if (!kd_is_formula(shape->op) && !kd_reshape(trials->call, shape, &(kd_cropping){0}, &call))
    return KD_REFUSED;
  refill(trials, &call, tier, seed);
  return kd_try(trials, &call);
}

kd_outcome kd_try_resized(kd_trials *trials, const kd_shape *shape) {
  enum { FRESH = 3 };
  const int sizes = kd_is_formula(shape->op) ? kd_formula_of(shape)->sizes : 0;
  kd_outcome outcome = KD_PASSED;
  for (int turn = 0; turn < 2 + FRESH && outcome == KD_PASSED; turn++) {
    kd_cropping cropping = {0};
    kd_case call;
    for (int size = 0; turn == 1 && size < sizes; size++)
      cropping.of_size[size].origin =
          (int64_t)(trials->call->shape.variable[size] - shape->variable[size]);
    if (!kd_reshape(trials->call, shape, &cropping, &call)) return KD_REFUSED;
    if (turn >= 2) refill(trials, &call, kd_tier_of(trials->finding->identity.features), turn);
    outcome = kd_try(trials, &call);
    if (turn >= 2 && outcome == KD_GAVE_UP && kd_now() < trials->deadline) outcome = KD_PASSED;
  }
  return outcome;
}

int64_t kd_length_in(const kd_shape *shape, int size) {
  return kd_is_formula(shape->op) ? (int64_t)shape->variable[size] : shape->size[size];
}

static bool set_variable(const kd_shape *own, int size, int64_t length, kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(own);
  int64_t gaps[KD_OPERANDS] = {0};
  KD_EACH_OPERAND(operand, kd_placed(own)) gaps[operand] = kd_row_gap(own, operand);
  shape->variable[size] = (double)length;
  if (!kd_fit_variables(formula, shape->variable, (uint64_t)1 << size, false)) return false;
  KD_EACH_BIT(other, kd_free_variables(formula)) {
    if (shape->variable[other] != ((int)other == size ? (double)length : own->variable[other]))
      return false;
  }
  return !formula->usage.by_statement || kd_pad_rows(shape, gaps);
}

static bool set_axis(int axis, int64_t length, kd_shape *shape) {
  kd_error ignored;
  shape->size[axis] = length;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    shape->storage[operand].has_strides = false;
  return kd_shape_check(shape, &ignored) && !(kd_shape_features(shape) & KD_TRIVIAL);
}

bool kd_set_length(kd_shape *shape, int size, int64_t length) {
  kd_shape changed = *shape;
  const bool fits = kd_is_formula(shape->op) ? set_variable(shape, size, length, &changed)
                                             : set_axis(size, length, &changed);
  if (fits) *shape = changed;
  return fits;
}

kd_outcome kd_try_length(kd_trials *trials, int size, int64_t length) {
  kd_shape shape = trials->call->shape;
  if (!kd_set_length(&shape, size, length) || (trials->work_left -= kd_shape_work(&shape)) < 0)
    return KD_REFUSED;
  return kd_try_resized(trials, &shape);
}
