/* The single steps by which a shape gets simpler. */
#ifndef KD_SHRINK_EDIT_H
#define KD_SHRINK_EDIT_H

#include "case/reshape.h"

#define KD_ALL_THE_WAY INT64_MAX /* an amount: as much as there is */

enum { KD_EVERY = -1 }; /* a place: each of them at once, as a target with square windows needs */

typedef struct {
  kd_shape shape;
  kd_cropping cropping;
} kd_edit;

/* Every axis of a padded tensor counts as a spatial one. */
typedef enum {
  KD_ONCE,
  KD_PER_PLANE_AXIS,
  KD_PER_SPATIAL_AXIS,
  KD_PER_OPERAND,
  KD_PER_SIZE,
  KD_PER_ATTRIBUTE
} kd_places;

typedef struct {
  /* False if there is nothing to take at that place, or not that much. */
  bool (*apply)(kd_edit *edit, int place, int64_t amount);
  kd_places places;
  bool has_amount;
  bool tells;        /* if this step makes a case pass, that is worth telling */
  unsigned families; /* that it is for, a bit for each */
} kd_step;

/* Each ends with a step that has no function. The second has those that all calls share too. */
extern const kd_step kd_formula_steps[], kd_window_steps[];

/* NULL after the last. */
const kd_step *kd_step_after(const kd_step *step);
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KD_EACH_STEP(step)                                                                         \
  for (const kd_step *step = kd_formula_steps; step; step = kd_step_after(step))
// NOLINTEND(bugprone-macro-parentheses)

/* The places of a step run from KD_EVERY to one below this, which is 0 if it is not for this shape.
 */
int kd_place_count(const kd_step *step, const kd_shape *shape);
/* False if the step does not apply. The shape that it gives is not checked. */
bool kd_plan_step(const kd_shape *from, const kd_step *step, int place, int64_t amount,
                  kd_edit *edit);
/* False, with nothing to free, if the step does not apply or gives no valid call. */
bool kd_take_step(const kd_case *from, const kd_step *step, int place, int64_t amount, kd_case *to);

#endif
