#include "gen/formula/least.h"

#include <math.h>
#include <string.h>

#include "case/formula/usage.h"

enum { FURTHEST = 1024 };

static bool can_have(const kd_formula *formula, const double *variables, int size, double length) {
  double changed[KD_VARIABLES];
  memcpy(changed, variables, sizeof changed);
  changed[size] = length;
  return kd_conditions_hold(formula, changed);
}

static void work_out(kd_op op, kd_least_call *least) {
  const kd_formula *formula = kd_ops[op].formula;
  kd_shape shape = kd_formula_shape(op);
  double *variables = shape.variable;
  const uint64_t free = kd_free_variables(formula) & kd_size_bits(formula);
  KD_EACH_BIT(size, free) variables[size] = 1;
  const bool fits = kd_fit_variables(formula, variables, 0, false);
  KD_EACH_BIT(size, free) {
    int length = 1, step = 1;
    while (fits && length < FURTHEST && !can_have(formula, variables, (int)size, length)) length++;
    if (length < FURTHEST) variables[size] = length;
    while (step < FURTHEST && !can_have(formula, variables, (int)size, variables[size] + step))
      step++;
    least->length[size] = variables[size];
    least->step[size] = step < FURTHEST ? step : 1;
  }
  least->work = fmax(1, fits ? kd_cost_of(formula, variables) : 1);
}

const kd_least_call *kd_least_call_of(kd_op op) {
  static kd_least_call known[KD_OPS];
  if (known[op].work == 0) work_out(op, &known[op]);
  return &known[op];
}

double kd_like_usual(double usual, double modulus, double least) {
  return usual <= least ? usual : least + fmod(usual - least, modulus);
}
