/* A formula's gradient, by reverse mode. */
#ifndef KD_GRAPH_GRADIENT_H
#define KD_GRAPH_GRADIENT_H

#include "graph/formula.h"

/* Turns NAME into NAME_grad. That reads NAME's inputs, its outputs, and `dy` for each output `y`
 * that is not optional; and writes `dx` for each input `x` that holds numbers and is left alone. */
bool kd_differentiate(kd_formula *formula, kd_error *error);

#endif
