/* Carrying a call's inputs over to another shape. No value is made up but zero. */
#ifndef KD_CASE_RESHAPE_H
#define KD_CASE_RESHAPE_H

#include "case/case.h"
#include "case/profile.h"

/* How the places along one axis move. Counted from `origin`, of every `period` places the first
 * `kept` stay, and close up; those before the origin go. A zeroed one moves nothing. */
typedef struct {
  int64_t origin, period, kept;
} kd_crop;

typedef struct {
  kd_crop of[KD_SIZINGS][KD_AXES];
  kd_crop of_size[KD_SIZES]; /* a formula's, in every operand that has it for an axis */
  /* An axis, counted from 1, of which only the place at the origin stays. The axes after it move
   * down. Vectors keep theirs. */
  int dropped;
} kd_cropping;

/* Gives `to` the shape, with strides refitted to its sizes, and the values of `from` that still
 * have a place, rounded to its type. False, with nothing to free, if the shape is not a valid one.
 */
bool kd_reshape(const kd_case *from, const kd_shape *shape, const kd_cropping *cropping,
                kd_case *to);

/* The call, sized by the rules' last_window: itself, or `spare`, which starts zeroed and which the
 * caller frees. A window that it gains has a dy of 1. NULL if that would pass a limit. A
 * formula's call is kd_completed. */
const kd_case *kd_sized_for(const kd_case *call, const kd_rules *rules, kd_case *spare);

#endif
