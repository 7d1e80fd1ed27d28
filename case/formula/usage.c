#include "case/formula/usage.h"

#include <math.h>

double kd_default_of(const kd_formula *formula, int variable, const double *variables) {
  const kd_variable_declaration *own = &formula->variables[variable];
  return own->count ? kd_number_of(formula, own->values[0], variables) : 1;
}

/* A size may take its value from a later one. */
void kd_set_defaults(const kd_formula *formula, uint64_t which, double *variables) {
  for (int pass = 0; pass < 2; pass++) {
    KD_EACH_BIT(variable, which)
    variables[variable] = kd_default_of(formula, (int)variable, variables);
  }
}

static uint64_t fixed_variables(const kd_formula *formula) {
  return (kd_size_bits(formula) | kd_attribute_bits(formula)) & ~kd_free_variables(formula);
}

static unsigned named_operands(const kd_formula *formula) {
  return formula->usage.named | (formula->inputs & ~formula->optional);
}

kd_shape kd_formula_shape(kd_op op) {
  const kd_formula *formula = kd_ops[op].formula;
  kd_shape shape = kd_shape_default(op, 0);
  for (int size = 0; size < formula->sizes; size++) shape.variable[size] = 1;
  kd_set_defaults(formula, kd_size_bits(formula) | kd_attribute_bits(formula), shape.variable);
  shape.present = formula->usage.by_statement
                      ? named_operands(formula)
                      : (formula->inputs | formula->outputs | formula->saved) & ~formula->optional;
  for (kd_operand operand = 0; operand < formula->operand_count; operand++)
    shape.own_dtype[operand] = (uint8_t)formula->usage.dtypes[operand];
  return shape;
}

static bool holds(const kd_formula *formula, int condition, const double *variables) {
  return fabs(kd_number_of(formula, condition, variables)) > 0;
}

int kd_broken_condition(const kd_formula *formula, const double *variables) {
  for (int i = 0; i < formula->condition_count; i++)
    if (!holds(formula, formula->conditions[i], variables)) return formula->conditions[i];
  return KD_ZERO;
}

/* Those that do not hold, among the ones that are about strides or else among the others. */
static uint64_t broken(const kd_formula *formula, const double *variables, bool of_strides) {
  uint64_t found = 0;
  for (int i = 0; i < formula->condition_count + formula->usage.conditions; i++) {
    const int condition = formula->conditions[i];
    if ((formula->nodes[condition].variables >> KD_FIRST_STRIDE != 0) == of_strides)
      found |= (uint64_t)!holds(formula, condition, variables) << i;
  }
  return found;
}

bool kd_conditions_hold(const kd_formula *formula, const double *variables) {
  return !broken(formula, variables, false);
}

static int64_t row_length(const kd_shape *shape, kd_operand operand) {
  const kd_operand_declaration *own = &kd_formula_of(shape)->operands[operand];
  return own->rank > 1
             ? kd_length_of(kd_formula_of(shape), own->shape[own->rank - 1], shape->variable)
             : 1;
}

int64_t kd_row_gap(const kd_shape *shape, kd_operand operand) {
  int64_t size[KD_AXES], stride[KD_AXES];
  kd_sizes_and_strides(shape, operand, size, stride);
  const int innermost = (int)kd_max(0, kd_operand_axes(shape, operand) - 2);
  int axis = innermost;
  while (axis >= 0 && size[axis] == 1) axis--;
  return kd_max(0, stride[axis < 0 ? innermost : axis] - row_length(shape, operand));
}

static void set_gap(kd_shape *shape, kd_operand operand, int64_t gap) {
  int64_t size[KD_AXES], step = 1;
  kd_operand_sizes(shape, operand, size);
  const int rank = kd_operand_axes(shape, operand);
  shape->storage[operand].has_strides = true;
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (axis == kd_max(0, rank - 2)) step += gap;
    shape->storage[operand].stride[axis] = step;
    step = kd_times(step, size[axis]);
  }
}

static bool strides_hold(const kd_shape *shape, const int64_t gaps[KD_OPERANDS]) {
  const kd_formula *formula = kd_formula_of(shape);
  double variables[KD_ALL_VARIABLES];
  memcpy(variables, shape->variable, sizeof shape->variable);
  KD_EACH_BIT(operand, formula->usage.varied >> KD_FIRST_STRIDE) {
    variables[KD_FIRST_STRIDE + operand] =
        (double)(row_length(shape, (int)operand) + gaps[operand]);
  }
  return !broken(formula, variables, true);
}

bool kd_pad_rows(kd_shape *shape, const int64_t gaps[KD_OPERANDS]) {
  enum { WIDEST_TRIED = 512 };
  const kd_formula *formula = kd_formula_of(shape);
  const unsigned padded = kd_padded_operands(formula);
  int64_t fitted[KD_OPERANDS] = {0}, any = 0;
  KD_EACH_BIT(operand, padded) fitted[operand] = gaps[operand];
  for (int64_t gap = 0; !strides_hold(shape, fitted); gap++) {
    if (gap > 2 * WIDEST_TRIED) return false;
    /* First with each row's end rounded up, as an allocator pitches them; then all alike. */
    KD_EACH_BIT(operand, padded) {
      const int64_t length = row_length(shape, (int)operand), pitch = (int64_t)1 << kd_min(gap, 9);
      fitted[operand] =
          gap < 10 ? kd_ceil_divide(length + gaps[operand], pitch) * pitch - length : gap - 10;
    }
  }
  KD_EACH_BIT(operand, padded) any |= fitted[operand];
  shape->layout = any ? KD_STRIDED : KD_CHANNELS_FIRST;
  KD_EACH_BIT(operand, shape->present) {
    const int32_t place = shape->storage[operand].place;
    shape->storage[operand] = (kd_storage){.place = place};
    const int input = formula->operands[operand].overwrites - 1;
    if (any) set_gap(shape, (int)operand, fitted[operand]);
    if (any && input >= 0) set_gap(shape, input, 0);
  }
  return true;
}

static bool has_only_padded_rows(const kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  int64_t gaps[KD_OPERANDS] = {0};
  if (shape->layout != KD_STRIDED) return strides_hold(shape, gaps);
  kd_shape padded = *shape;
  KD_EACH_BIT(operand, shape->present & ~formula->overwritten) {
    int64_t size[KD_AXES], stride[KD_AXES];
    if (kd_padded_operands(formula) >> operand & 1) gaps[operand] = kd_row_gap(shape, (int)operand);
    set_gap(&padded, (int)operand, gaps[operand]);
    kd_sizes_and_strides(shape, (int)operand, size, stride);
    for (int axis = 0; axis < KD_AXES; axis++)
      if (size[axis] > 1 && stride[axis] != padded.storage[operand].stride[axis]) return false;
  }
  return strides_hold(shape, gaps);
}

bool kd_fits_usage(const kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  if (!formula) return true;
  if (broken(formula, shape->variable, false)) return false;
  if (!formula->usage.by_statement) return true;
  KD_EACH_BIT(variable, fixed_variables(formula)) {
    const double value = kd_default_of(formula, (int)variable, shape->variable);
    if (fabs(shape->variable[variable] - value) > fabs(value) * 0x1p-23) return false;
  }
  KD_EACH_BIT(operand, shape->present & formula->inputs) {
    const kd_dtype wanted = formula->usage.dtypes[operand];
    if (kd_operand_dtype(shape, (int)operand) != (wanted                            ? wanted
                                                  : formula->indexes >> operand & 1 ? KD_I64
                                                                                    : shape->dtype))
      return false;
  }
  return !(shape->present & formula->inputs & ~named_operands(formula)) &&
         has_only_padded_rows(shape);
}

/* A search for one variable's value. */
typedef struct {
  const kd_formula *formula;
  const double *from;
  uint64_t mended; /* the condition that must come to hold */
  bool lowering;
  double cost, best[KD_VARIABLES];
} search;

static void try_value(search *s, int variable, double value, double penalty) {
  const double old = s->from[variable];
  if (variable < KD_SIZES && (value < 1 || value > 0x1p31 || (s->lowering && value > old))) return;
  if (s->formula->variables[variable].is_integer && value != floor(value)) return;
  double cost = penalty + (variable < KD_SIZES ? fabs(value - old) / (value + old) : 0);
  if (!(cost < s->cost)) return;
  double variables[KD_VARIABLES];
  memcpy(variables, s->from, sizeof variables);
  variables[variable] = value;
  kd_set_defaults(s->formula, fixed_variables(s->formula), variables);
  if (!holds(s->formula, s->formula->conditions[__builtin_ctzll(s->mended)], variables)) return;
  cost += 4 * __builtin_popcountll(broken(s->formula, variables, false));
  if (cost >= s->cost) return;
  s->cost = cost;
  memcpy(s->best, variables, sizeof variables);
}

enum { MOST_MARKS = 24 };

typedef struct {
  int count;
  double values[MOST_MARKS];
} marks;

/* The numbers and the other variables in a condition, which its solutions are mostly made of. */
static void find_marks(const search *s, int at, int depth, marks *found) {
  const kd_node *node = &s->formula->nodes[at];
  if (node->variables >> KD_FIRST_STRIDE) return;
  if (node->variables && node->primitive != KD_NODE_VARIABLE) {
    for (int i = 0; i < 3 && depth < 8; i++) find_marks(s, node->input[i], depth + 1, found);
    return;
  }
  const double value = kd_number_of(s->formula, at, s->from);
  bool known = found->count == MOST_MARKS || !isfinite(value);
  for (int i = 0; i < found->count; i++) known |= found->values[i] == value;
  if (!known) found->values[found->count++] = value;
}

static void try_multiples(search *s, int variable, double step, const marks *rests,
                          double penalty) {
  const double below = floor(s->from[variable] / step) * step;
  for (int i = -1; step >= 2 && i < rests->count; i++) {
    const double rest = i < 0 ? 0 : rests->values[i];
    for (int times = -1; rest >= 0 && rest < step && times <= 1; times++)
      try_value(s, variable, below + times * step + rest, penalty);
  }
}

static void try_variable(search *s, int variable, const marks *near, double penalty) {
  const double old = s->from[variable];
  const kd_variable_declaration *own = &s->formula->variables[variable];
  for (int i = 0; i < own->count; i++)
    try_value(s, variable, kd_number_of(s->formula, own->values[i], s->from), penalty);
  for (int i = 0; i < near->count; i++) {
    const double mark = near->values[i];
    for (int by = -1; by <= 1; by++) try_value(s, variable, mark + by, penalty);
    if (variable >= KD_SIZES || !(mark >= 1 && mark <= 0x1p31)) continue;
    try_multiples(s, variable, mark, near, penalty);
    try_value(s, variable, (double)kd_common_divisor((int64_t)old, (int64_t)mark), penalty);
    for (int other = 0; other < near->count; other++) {
      try_value(s, variable, floor(mark / near->values[other]), penalty);
      try_multiples(s, variable, mark * near->values[other], &(marks){0}, penalty);
    }
  }
  for (int bits = 0; variable < KD_SIZES && bits < 20; bits++)
    try_value(s, variable, ldexp(1, bits), penalty);
  for (int by = -2; variable < KD_SIZES && by <= 2; by++) try_value(s, variable, old + by, penalty);
}

bool kd_fit_variables(const kd_formula *formula, double *variables, uint64_t kept, bool lowering) {
  const int rounds = 2 * (formula->condition_count + formula->usage.conditions);
  kd_set_defaults(formula, fixed_variables(formula), variables);
  for (int round = 0;; round++) {
    const uint64_t left = broken(formula, variables, false);
    if (!left || round == rounds) return !left;
    search s = {formula, variables, left & -left, lowering, INFINITY, {0}};
    const uint64_t involved = formula->nodes[formula->conditions[__builtin_ctzll(left)]].variables;
    marks near = {0};
    find_marks(&s, formula->conditions[__builtin_ctzll(left)], 0, &near);
    for (int i = 0; i < rounds / 2; i++)
      if (formula->nodes[formula->conditions[i]].variables & involved)
        find_marks(&s, formula->conditions[i], 0, &near);
    const uint64_t free = kd_free_variables(formula);
    KD_EACH_BIT(variable, involved & ~free ? free : involved) {
      try_variable(&s, (int)variable, &near, kept >> variable & 1 ? 2 : 0);
    }
    if (s.cost == INFINITY) return false;
    memcpy(variables, s.best, sizeof s.best);
  }
}

const kd_case *kd_completed(const kd_case *call, kd_case *spare) {
  const kd_formula *formula = kd_formula_of(&call->shape);
  if (!formula->usage.by_statement) return call;
  bool same = call->shape.present == named_operands(formula) && call->shape.layout != KD_STRIDED;
  for (kd_operand operand = 0; operand < formula->operand_count; operand++)
    same &= call->shape.own_dtype[operand] == formula->usage.dtypes[operand];
  if (same) return call;
  int64_t gaps[KD_OPERANDS] = {0};
  KD_EACH_BIT(operand, call->shape.present) gaps[operand] = kd_row_gap(&call->shape, (int)operand);
  kd_case_copy(spare, call);
  kd_shape *shape = &spare->shape;
  shape->present = named_operands(formula);
  for (kd_operand operand = 0; operand < formula->operand_count; operand++)
    shape->own_dtype[operand] = (uint8_t)formula->usage.dtypes[operand];
  kd_pad_rows(shape, gaps);
  KD_EACH_BIT(operand, shape->present & ~call->shape.present & formula->inputs) {
    kd_values *values = &spare->values[operand];
    kd_values_free(values);
    kd_values_init(values, kd_operand_dtype(shape, (int)operand),
                   kd_operand_count(shape, (int)operand), false);
    for (int64_t element = 0; element < values->count; element++)
      kd_set_value(values, element, formula->operands[operand].absent);
  }
  return spare;
}
