#include "gen/gen.h"

#include "gen/distributions.h"
#include "gen/formula/formula.h"
#include "gen/shapes.h"

enum { VALUE_TRIES = 64, ONE_SEQUENCE_IN = 12, ONE_REPEAT_IN = 32 };
enum { TURN_BYTES = 2, TURN_AT = KD_GEN_BYTES - TURN_BYTES };

void kd_set_turn(uint8_t *bytes, int64_t turn) { kd_store(bytes + TURN_AT, TURN_BYTES, turn); }

/* A costly call is there for its shape, so its values should seldom hide a wrong cell. */
static unsigned draw_themes(kd_draw *draw, const kd_shape *shape) {
  const int64_t work = kd_shape_work(shape);
  const bool few_planes = shape->size[KD_N] * shape->size[KD_C] < 8;
  const int odds = work >= 1 << 15 ? 4 : work >= 1 << 9 && few_planes ? 2 : 1;
  if (kd_one_in(draw, odds)) return KD_ANY_THEME;
  return kd_ops[shape->op].method == KD_MEAN ? KD_PLAIN | KD_SUMMING : KD_PLAIN;
}

static void fill(kd_draw *draw, kd_scope scope, kd_case *call) {
  if (kd_is_formula(call->shape.op)) {
    kd_fill_formula_inputs(draw, scope.tiers, call);
    return;
  }
  kd_fill_inputs(draw, draw_themes(draw, &call->shape), call);
  const kd_features wanted = scope.wanted & scope.allowed & KD_VALUE_FEATURES;
  if (!wanted && kd_within(KD_VALUE_FEATURES, scope.allowed)) return;
  kd_draw retries = kd_draw_from_seed(kd_draw_seed(draw));
  for (int try = 0; try < VALUE_TRIES; try++) {
    const kd_features features = kd_value_features(call);
    if (kd_within(features, scope.allowed) && kd_within(wanted, features)) return;
    kd_fill_inputs(&retries, KD_ANY_THEME, call);
  }
}

/* `turn` is a large case's, or else negative. The formulas share the cases evenly with the others.
 */
static bool draw_shape(kd_draw *draw, kd_scope scope, int64_t turn, kd_shape *shape) {
  const int count = kd_count_ops(scope.ops);
  const kd_op op = scope.ops & ~KD_WINDOW_OPS
                       ? kd_nth_op(scope.ops, turn < 0 ? kd_below(draw, count) : turn)
                       : 0;
  if (kd_is_formula(op)) {
    kd_size_plan plan = turn < 0 ? kd_draw_size_plan(draw) : kd_large_size_plan(turn / count);
    /* The first cases were tiny, and a slow target has time for few more. */
    if (scope.slow && plan.recipe <= KD_ALL_SMALL && kd_one_in(draw, 2)) plan.recipe = KD_ONE_EDGE;
    return kd_draw_formula_shape(draw, op, scope, plan, shape);
  }
  scope.ops &= KD_WINDOW_OPS;
  /* The window operators come first, and count their own turns. */
  return turn < 0 ? kd_draw_shape(draw, scope, KD_ANY_RECIPE, 0, shape)
                  : kd_draw_large_shape(
                        draw, scope,
                        op ? turn / count * kd_count_ops(scope.ops) + turn % count : turn, shape);
}

void kd_generate(const uint8_t *bytes, size_t length, kd_scope scope, kd_sequence *sequence) {
  /* The values have bytes of their own, so that a mutation changes either them or the shape. */
  enum { VALUE_BYTES = 28 };
  length = kd_min(length, KD_GEN_BYTES);
  const size_t for_values = kd_min(length, VALUE_BYTES);
  kd_draw draw = {.bytes = bytes, .left = for_values};
  kd_draw for_shape = {.bytes = for_values ? bytes + for_values : bytes,
                       .left = length - for_values};
  kd_shape shape;
  const kd_features size =
      scope.wanted & scope.allowed & (KD_BIT(KD_HAS_LARGE) | KD_BIT(KD_HAS_HUGE));
  const int64_t turn = length == KD_GEN_BYTES ? kd_load(bytes + TURN_AT, TURN_BYTES) : 0;
  if (!draw_shape(&for_shape, scope, size == KD_BIT(KD_HAS_LARGE) ? turn : -1, &shape)) return;

  const bool wanted = kd_has(scope.wanted, KD_HAS_SEQUENCE);
  const bool may_go_on = kd_has(scope.allowed, KD_HAS_SEQUENCE) && !shape.invalid.present &&
                         (wanted || kd_shape_work(&shape) < 1 << 11);
  const bool goes_on = (kd_one_in(&draw, ONE_SEQUENCE_IN) || wanted) && may_go_on;
  if (kd_one_in(&draw, ONE_REPEAT_IN) && may_go_on) shape.repeat = kd_between(&draw, 2, 3);
  kd_draw later = kd_draw_from_seed(kd_draw_seed(&draw));
  kd_sequence_add(sequence)->shape = shape;
  fill(&draw, scope, kd_last_call(sequence));
  for (int64_t calls = goes_on ? kd_between(&later, 1, 4) : 0; calls > 0; calls--) {
    if (kd_is_formula(shape.op))
      kd_vary_formula_shape(&later, &shape);
    else
      kd_vary_shape(&later, scope.ops, scope.allowed, &shape);
    kd_sequence_add(sequence)->shape = shape;
    fill(&later, scope, kd_last_call(sequence));
  }
}

void kd_generate_values(kd_case *call, unsigned tiers, uint64_t seed) {
  kd_draw draw = kd_draw_from_seed(seed);
  if (kd_is_formula(call->shape.op))
    kd_fill_formula_inputs(&draw, tiers, call);
  else
    kd_fill_inputs(&draw, KD_ANY_THEME, call);
}
