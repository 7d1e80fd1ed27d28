/* The names in a --call statement, and what they leave of a formula. */
#ifndef KD_GRAPH_STATEMENT_H
#define KD_GRAPH_STATEMENT_H

#include "graph/op.h"

/* The next place in C text at which this name stands for a value; or NULL. */
const char *kd_find_identifier(const char *text, const char *name);

/* Each may be NULL. `types` has words such as rstd=f32. */
typedef struct {
  const char *statement, *where, *types;
} kd_restriction;

/* Sets the formula's usage. */
bool kd_restrict(kd_formula *formula, kd_restriction restriction, kd_error *error);
/* Whether a statement names an output, and every input that one needs. */
bool kd_names_enough(const kd_formula *formula, kd_error *error);
/* "inputs x weight?; outputs y; sizes rows cols; attributes eps" */
void kd_print_names(FILE *out, const kd_formula *formula);

#endif
