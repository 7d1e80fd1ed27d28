/* Calls of a formula that are large enough to time, within the run's --call and --where. */
#ifndef KD_GEN_FORMULA_GROWN_H
#define KD_GEN_FORMULA_GROWN_H

#include "case/shape.h"

typedef enum {
  KD_EVEN_SIZES, /* about equal; or the usual ones, where the formula has such */
  KD_LONG_ROWS,  /* the last axis of the first input is far longer than the others */
  KD_ODD_SIZES,  /* no multiples of a vector, if the conditions allow that */
  KD_PROPORTIONS
} kd_proportions;

/* Gives a checked, dense shape whose largest tensor has up to `most_elements`, unless the
 * conditions ask for more. False if it finds none. */
bool kd_grown_shape(kd_op op, kd_dtype dtype, kd_proportions proportions, int64_t most_elements,
                    kd_shape *shape);

#endif
