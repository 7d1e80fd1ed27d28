/* A formula's calls: their conditions, and what a run's --call and --where leave of them. */
#ifndef KD_CASE_FORMULA_USAGE_H
#define KD_CASE_FORMULA_USAGE_H

#include "case/case.h"

static inline const kd_formula *kd_formula_of(const kd_shape *shape) {
  return kd_ops[shape->op].formula;
}
/* The sizes and attributes that the run varies. */
static inline uint64_t kd_free_variables(const kd_formula *formula) {
  const uint64_t all = kd_size_bits(formula) | kd_attribute_bits(formula);
  return formula->usage.by_statement ? all & formula->usage.varied : all;
}
/* The operands whose rows a statement lets lie apart. */
static inline unsigned kd_padded_operands(const kd_formula *formula) {
  return (unsigned)(formula->usage.varied >> KD_FIRST_STRIDE) & ~formula->overwritten;
}

/* What a variable is unless the call says otherwise. */
double kd_default_of(const kd_formula *formula, int variable, const double *variables);
void kd_set_defaults(const kd_formula *formula, uint64_t which, double *variables);
/* Sizes of 1, and the operands and types that the run has unless it varies them. */
kd_shape kd_formula_shape(kd_op op);

/* The first of the formula's own conditions that does not hold, as a node; or KD_ZERO. */
int kd_broken_condition(const kd_formula *formula, const double *variables);
/* Whether those and the run's conditions hold, but for any about strides. */
bool kd_conditions_hold(const kd_formula *formula, const double *variables);
/* Whether the run may make this call. */
bool kd_fits_usage(const kd_shape *shape);
/* Changes free variables, as little as it must, until every condition holds. With `lowering` it
 * raises no size. It prefers to leave the variables of `kept`. */
bool kd_fit_variables(const kd_formula *formula, double *variables, uint64_t kept, bool lowering);

/* The elements between one row of an operand and the next. A tensor of one axis has a row for each
 * element. */
int64_t kd_row_gap(const kd_shape *shape, kd_operand operand);
/* Gives a statement's operands these gaps, or if --where forbids them the least that it allows. */
bool kd_pad_rows(kd_shape *shape, const int64_t gaps[KD_OPERANDS]);

/* The call with the operands that the run's statement names: itself, or `spare`, which starts
 * zeroed and which the caller frees. An input that it gains holds what stood for it. */
const kd_case *kd_completed(const kd_case *call, kd_case *spare);

#endif
