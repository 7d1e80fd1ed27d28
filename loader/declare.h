/* The operators as text, for the Python targets, which keep no table of their own. */
#ifndef KD_LOADER_DECLARE_H
#define KD_LOADER_DECLARE_H

#include "graph/op.h"

/* The JSON that python/kerndiff/operators.py reads. It has the window operators in the order of
 * their numbers; then the formulas of `asked`, and then the built-in ones. */
void kd_print_declarations(FILE *out, kd_op_set asked);

#endif
