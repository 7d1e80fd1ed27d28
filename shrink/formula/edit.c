/* The steps by which a formula's call gets simpler. A size is cropped in every operand that has it.
 */
#include "shrink/edit.h"

#include "case/formula/usage.h"

typedef enum { LAST, FIRST, MIDDLE } part;

static void gaps_of(const kd_shape *shape, int64_t gaps[KD_OPERANDS]) {
  KD_EACH_OPERAND(operand, kd_padded_operands(kd_formula_of(shape)) & shape->present)
  gaps[operand] = kd_row_gap(shape, operand);
}

/* Other sizes fall with it where a condition or a default ties them. */
static bool drop(kd_edit *edit, int size, int64_t amount, part dropped) {
  kd_shape *shape = &edit->shape;
  const kd_shape old = *shape;
  const kd_formula *formula = kd_formula_of(shape);
  const double length = old.variable[size];
  if (!(kd_free_variables(formula) >> size & 1) || length == 1 ||
      (amount != KD_ALL_THE_WAY && (double)amount >= length))
    return false;
  shape->variable[size] = amount == KD_ALL_THE_WAY ? 1 : length - (double)amount;
  uint64_t defaults = 0;
  KD_EACH_BIT(attribute, kd_attribute_bits(formula)) {
    defaults |=
        (uint64_t)(old.variable[attribute] == kd_default_of(formula, (int)attribute, old.variable))
        << attribute;
  }
  if (!kd_fit_variables(formula, shape->variable, (uint64_t)1 << size, true)) return false;
  kd_set_defaults(formula, defaults, shape->variable);
  for (int each = 0; each < formula->sizes; each++) {
    const int64_t left = (int64_t)shape->variable[each], gone = (int64_t)old.variable[each] - left;
    kd_crop *crop = &edit->cropping.of_size[each];
    if (gone && dropped == FIRST) crop->origin += gone;
    if (gone && dropped == MIDDLE) *crop = (kd_crop){0, (left + 1) / 2 + gone, (left + 1) / 2};
  }
  int64_t gaps[KD_OPERANDS] = {0};
  gaps_of(&old, gaps);
  return !formula->usage.by_statement || kd_pad_rows(shape, gaps);
}

static bool drop_last(kd_edit *edit, int size, int64_t amount) {
  return drop(edit, size, amount, LAST);
}
static bool drop_first(kd_edit *edit, int size, int64_t amount) {
  return drop(edit, size, amount, FIRST);
}
static bool drop_middle(kd_edit *edit, int size, int64_t amount) {
  return (double)amount < edit->shape.variable[size] - 1 && drop(edit, size, amount, MIDDLE);
}

static bool use_default(kd_edit *edit, int place, int64_t amount) {
  (void)amount;
  double *variables = edit->shape.variable;
  const double old = variables[KD_FIRST_ATTRIBUTE + place];
  kd_set_defaults(kd_formula_of(&edit->shape), (uint64_t)1 << (KD_FIRST_ATTRIBUTE + place),
                  variables);
  return variables[KD_FIRST_ATTRIBUTE + place] != old;
}

/* A statement gets the operands that it names in any case. */
static bool drop_operand(kd_edit *edit, int operand, int64_t amount) {
  (void)amount;
  const kd_formula *formula = kd_formula_of(&edit->shape);
  const unsigned bit = 1U << operand & edit->shape.present & formula->optional;
  edit->shape.present &= ~bit;
  return bit && !formula->usage.by_statement;
}

static bool narrow_gap(kd_edit *edit, int operand, int64_t amount) {
  int64_t gaps[KD_OPERANDS] = {0};
  gaps_of(&edit->shape, gaps);
  const int64_t old = gaps[operand];
  gaps[operand] = amount == KD_ALL_THE_WAY ? 0 : old - amount;
  return old > 0 && gaps[operand] >= 0 && kd_pad_rows(&edit->shape, gaps) &&
         kd_row_gap(&edit->shape, operand) < old;
}

enum { FORMULAS = 1 << KD_FORMULAS };

const kd_step kd_formula_steps[] = {
    {drop_last, KD_PER_SIZE, true, true, FORMULAS},
    {drop_first, KD_PER_SIZE, true, false, FORMULAS},
    {drop_middle, KD_PER_SIZE, true, false, FORMULAS},
    {use_default, KD_PER_ATTRIBUTE, false, true, FORMULAS},
    {drop_operand, KD_PER_OPERAND, false, true, FORMULAS},
    {narrow_gap, KD_PER_OPERAND, true, false, FORMULAS},
    {NULL, KD_ONCE, false, false, 0},
};
