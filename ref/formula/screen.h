/* A quick pass that spares the oracle its work where an output is one softmax or one matrix product
 * of inputs, with or without a bias. It works out, in double, a range for each element that lies
 * inside the oracle's interval. It condemns nothing: a block that it does not clear goes to the
 * oracle, and a test holds it to clear only what the oracle allows. */
#ifndef KD_REF_FORMULA_SCREEN_H
#define KD_REF_FORMULA_SCREEN_H

#include "ref/formula/evaluate.h"

/* Gives how many elements it clears: the whole block, or none. If it does, it adds to `unjudged`
 * those whose ranges say nothing. */
int64_t kd_screen_block(const kd_evaluation *evaluation, const kd_block *block, kd_operand output,
                        const kd_values *values, int64_t *unjudged);

#endif
