/* A formula's smallest call, from which the generator counts: a window needs room, and a condition
 * may ask for multiples. */
#ifndef KD_GEN_FORMULA_LEAST_H
#define KD_GEN_FORMULA_LEAST_H

#include "case/shape.h"

typedef struct {
  double length[KD_SIZES];
  double step[KD_SIZES]; /* from there to the next length that the size can have */
  double work;
} kd_least_call;

/* It lasts for the process. The formula's usage must be settled by then. */
const kd_least_call *kd_least_call_of(kd_op op);

/* A length like a size's usual one, which has the same remainder by `modulus` and is not less than
 * `least`; or the usual one itself, if that is shorter. */
double kd_like_usual(double usual, double modulus, double least);

#endif
