/* Picking elements along an axis by a tensor of places, and the reverse: adding them up there. */
#ifndef KD_REF_FORMULA_TAKE_H
#define KD_REF_FORMULA_TAKE_H

#include "ref/formula/interval.h"

/* Two dense tensors, [outer, length, inner] and [outer, places, inner]. */
typedef struct {
  int64_t outer, length, places, inner;
  const kd_interval *index; /* one for each place */
} kd_taking;

/* From the first tensor to the second. An index that is outside the axis gives `outside`. */
void kd_take(const kd_arithmetic *rules, kd_taking t, const kd_interval *from, kd_interval outside,
             kd_interval *to);
/* From the second to the first. Such an index adds to nothing. */
void kd_add_at(const kd_arithmetic *rules, kd_taking t, const kd_interval *from, kd_interval *to);

#endif
