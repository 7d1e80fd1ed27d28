#include "gen/formula/grown.h"

#include <math.h>
#include <string.h>

#include "case/formula/usage.h"
#include "gen/formula/least.h"

enum { WORK_PER_ELEMENT = 32, ROW_LEAD = 64, ROUNDS = 32 };

/* Takes the new length, with whatever else must change for it, if the run may make that call. */
static bool resize(kd_shape *shape, uint64_t size, double length, int64_t most_elements) {
  const kd_formula *formula = kd_formula_of(shape);
  kd_shape next = *shape;
  kd_error error;
  next.variable[size] = length;
  /* Those with a default, such as a scale or a second length, follow the others. */
  uint64_t followers = kd_attribute_bits(formula);
  KD_EACH_BIT(other, kd_size_bits(formula) & ~((uint64_t)1 << size))
  followers |= (uint64_t)(formula->variables[other].count && !formula->variables[other].usual)
               << other;
  kd_set_defaults(formula, followers, next.variable);
  if (!kd_fit_variables(formula, next.variable, (uint64_t)1 << size, false) ||
      !kd_pad_rows(&next, (const int64_t[KD_OPERANDS]){0}) || !kd_shape_check(&next, &error) ||
      !kd_fits_usage(&next) || kd_shape_work(&next) / WORK_PER_ELEMENT > most_elements)
    return false;
  /* To meet a condition, it may have gone far the other way. */
  if (next.variable[size] < (length > shape->variable[size] ? shape->variable[size] : length / 2))
    return false;
  KD_EACH_OPERAND(operand, next.present) {
    if (kd_operand_count(&next, operand) > most_elements) return false;
  }
  *shape = next;
  return true;
}

static uint64_t row_size(const kd_formula *formula) {
  const kd_operand_declaration *first = &formula->operands[__builtin_ctz(formula->inputs)];
  return formula->nodes[first->shape[first->rank - 1]].variables;
}

bool kd_grown_shape(kd_op op, kd_dtype dtype, kd_proportions proportions, int64_t most_elements,
                    kd_shape *shape) {
  const kd_formula *formula = kd_ops[op].formula;
  uint64_t growing = kd_free_variables(formula) & kd_size_bits(formula);
  *shape = kd_formula_shape(op);
  shape->dtype = dtype;
  KD_EACH_BIT(size, growing) {
    const kd_variable_declaration *own = &formula->variables[size];
    shape->variable[size] = kd_least_call_of(op)->length[size];
    if (own->count && !own->usual) growing &= ~((uint64_t)1 << size);
  }
  if (!resize(shape, 0, shape->variable[0], INT64_MAX)) return false;
  KD_EACH_BIT(size, proportions == KD_LONG_ROWS ? growing & row_size(formula) : 0)
  resize(shape, size, ROW_LEAD * shape->variable[size], most_elements);
  for (int round = 0; round < ROUNDS; round++) {
    KD_EACH_BIT(size, growing) {
      const double usual = formula->variables[size].usual, doubled = 2 * shape->variable[size];
      resize(shape, size, usual > 0 ? fmin(usual, doubled) : doubled, most_elements);
    }
  }
  KD_EACH_BIT(size, proportions == KD_ODD_SIZES ? growing : 0) {
    const double length = floor(shape->variable[size] * 3 / 8) * 2 + 1;
    if (!resize(shape, size, length, most_elements)) resize(shape, size, length + 1, most_elements);
  }
  return true;
}
