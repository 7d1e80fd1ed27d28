#include "shrink/edit.h"

const kd_step *kd_step_after(const kd_step *step) {
  if (step[1].apply) return step + 1;
  return step->families == 1U << KD_FORMULAS ? kd_window_steps : NULL;
}

int kd_place_count(const kd_step *step, const kd_shape *shape) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  const int counts[] = {[KD_ONCE] = 1,
                        [KD_PER_PLANE_AXIS] = KD_SPATIAL,
                        [KD_PER_SPATIAL_AXIS] = kd_axes_of(shape) - kd_first_sized_axis(shape),
                        [KD_PER_OPERAND] = formula ? formula->operand_count : KD_WINDOW_OPERANDS,
                        [KD_PER_SIZE] = formula ? formula->sizes : 0,
                        [KD_PER_ATTRIBUTE] = formula ? formula->attributes : 0};
  return step->families >> kd_ops[shape->op].family & 1 ? counts[step->places] : 0;
}

bool kd_plan_step(const kd_shape *from, const kd_step *step, int place, int64_t amount,
                  kd_edit *edit) {
  const int count = kd_place_count(step, from);
  if (place >= count || count == 0) return false;
  *edit = (kd_edit){.shape = *from};
  int applied = 0;
  for (int at = place == KD_EVERY ? 0 : place;
       at < (place == KD_EVERY ? count : kd_min(place + 1, count)); at++) {
    kd_edit next = *edit;
    if (!step->apply(&next, at, amount)) continue;
    *edit = next;
    applied++;
  }
  /* With one place to take from, KD_EVERY would only repeat the step for that place. */
  return applied > (place == KD_EVERY);
}

bool kd_take_step(const kd_case *from, const kd_step *step, int place, int64_t amount,
                  kd_case *to) {
  kd_edit edit;
  return kd_plan_step(&from->shape, step, place, amount, &edit) &&
         kd_reshape(from, &edit.shape, &edit.cropping, to);
}
