#include "gen/around.h"

#include "case/family.h"
#include "gen/distributions.h"
#include "gen/draft.h"
#include "gen/formula/formula.h"

enum { MOST_CUTS = 200 };

/* Halves the batch, the channels or one axis, unless that would leave the shape empty or odd. The
 * axes that `spared` has a bit for keep their true size, since kernels choose their path by it. */
static void cut(kd_draft *draft, unsigned spared) {
  kd_shape next = draft->shape;
  const int64_t axis = kd_below(draft->draw, kd_axes_of(&next));
  if (spared >> axis & 1) return;
  if (axis == KD_C && !next.padded_axes)
    kd_family_of(&next)->divide_channels(&next, 2);
  else
    next.size[axis] =
        kd_divided(next.size[axis] + (next.size[axis] ? kd_below(draft->draw, 2) : 0), 2);
  if (axis >= KD_SPATIAL && axis < KD_WINDOWED_AXES &&
      next.out[axis - KD_SPATIAL] > next.size[axis])
    next.out[axis - KD_SPATIAL] = kd_divided(next.out[axis - KD_SPATIAL], 2);
  const kd_features odd = KD_BIT(KD_HAS_EMPTY) | KD_BIT(KD_HAS_LAPS);
  kd_error error;
  if (kd_shape_check(&next, &error) &&
      kd_within(kd_shape_features(&next) & odd, kd_shape_features(&draft->shape)))
    draft->shape = next;
}

static bool cut_down(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  const int64_t budget =
      (int64_t)1 << (kd_wants(draft, KD_HAS_LARGE) ? 23 : KD_ONE_OF(draw, 10, 11, 12, 13, 15));
  const unsigned spared = KD_ONE_OF(draw, 0, 1 << KD_C, 1 << (kd_axes_of(&draft->shape) - 1));
  for (int turn = 0; turn < MOST_CUTS && kd_shape_work(&draft->shape) > budget; turn++)
    cut(draft, turn < MOST_CUTS / 2 || kd_shape_work(&draft->shape) < 8 * budget ? spared : 0);
  return kd_shape_work(&draft->shape) <= kd_max(8 * budget, 1 << 18);
}

bool kd_draw_around_formula(kd_draw *draw, kd_scope scope, kd_shape *shape) {
  const int64_t budget =
      (int64_t)1 << (kd_has(scope.wanted, KD_HAS_LARGE) ? 23 : KD_ONE_OF(draw, 10, 12, 14, 16));
  shape->repeat = 1;
  kd_cut_formula_shape(draw, budget, shape);
  kd_vary_formula_shape(draw, shape);
  return kd_shape_work(shape) <= kd_max(8 * budget, 1 << 20);
}

void kd_generate_around(const uint8_t bytes[KD_GEN_BYTES], const kd_shape *origin, kd_scope scope,
                        kd_sequence *sequence) {
  kd_draw draw = kd_draw_from_seed(kd_hash(0, bytes, KD_GEN_BYTES));
  kd_draft draft = {.draw = &draw, .scope = scope, .shape = *origin};
  kd_shape *shape = &draft.shape;
  if (kd_is_formula(shape->op)) {
    if (!kd_draw_around_formula(&draw, scope, shape)) return;
    kd_sequence_add(sequence)->shape = *shape;
    kd_fill_formula_inputs(&draw, scope.tiers, kd_last_call(sequence));
    return;
  }
  shape->keep_last = false;
  shape->repeat = 1;
  shape->invalid = (kd_invalid_attribute){0};
  memset(shape->storage, 0, sizeof shape->storage);
  if (!cut_down(&draft)) return;
  kd_draw_storage(&draft);
  kd_error error;
  if (!kd_shape_check(shape, &error)) return;
  for (int64_t changes = KD_ONE_OF(&draw, 0, 0, 1, 1, 2); changes > 0; changes--)
    kd_vary_shape(&draw, scope.ops, scope.allowed, shape);
  if (kd_reads(shape->op, KD_ARGMAX) && kd_has_empty_window(shape)) return;
  kd_sequence_add(sequence)->shape = *shape;
  const unsigned themes = kd_one_in(&draw, 2) ? KD_ANY_THEME : KD_PLAIN;
  kd_fill_inputs(&draw, themes, kd_last_call(sequence));
}
