/* A quick pass that spares the reference most of its work. It computes one plainly allowed answer
 * for each element, in double, and clears those that the target's matches. It condemns nothing:
 * whatever it leaves goes to the reference, and a test holds it to clear only what the reference
 * allows. */
#ifndef KD_REF_WINDOW_SCREEN_H
#define KD_REF_WINDOW_SCREEN_H

#include "ref/window/answers.h"

/* For each output that it screened, a flag for each element; otherwise NULL. */
typedef struct {
  bool *cleared[KD_WINDOW_OPERANDS];
} kd_screening;

/* It screens nothing unless every tensor of the call has values, dense and not too many. */
kd_screening kd_screen(const kd_reference *reference, const kd_values outputs[KD_OPERANDS]);
void kd_screening_free(kd_screening *screening);

#endif
