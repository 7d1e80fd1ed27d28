/* Finding operators by name. A formula is read, and given its number, when it is first asked for.
 */
#ifndef KD_GRAPH_REGISTRY_H
#define KD_GRAPH_REGISTRY_H

#include "graph/op.h"

typedef struct {
  const char *name, *text;
} kd_operator_file;

extern const kd_operator_file kd_operator_files[]; /* those of ref/ops; ends with a NULL name */

/* A window operator; the user's formula; a built-in one; or one that a case has brought, in that
 * order. NAME_grad is NAME's gradient. 0 if there is none of that name. */
kd_op kd_op_named(const char *name);
/* The same, but 0 comes with an error. */
kd_op kd_need_op(const char *name, kd_error *error);
/* The operator itself or its gradient, whichever has this name; or 0. */
kd_op kd_op_or_gradient(kd_op op, const char *name, kd_error *error);
/* With each operator, the others that have its name: earlier forms of a user's formula. */
kd_op_set kd_with_namesakes(kd_op_set ops);

/* The text is as kd_plain_text gives it. One that is known keeps its number. 0 comes with an error,
 * which starts with a line and a column. */
kd_op kd_add_formula(const char *text, bool from_user, kd_error *error);
/* Puts a formula in an operator's place, or in the next free one, without copying it. */
void kd_set_formula(kd_op op, kd_formula *formula, kd_op forward);
/* The operator's formula with one of its mistakes in it, counting from 1, for the caller to free.
 * NULL if the mistake would change its operands. */
kd_formula *kd_mistaken_formula(kd_op op, int mistake);

#endif
