#include "graph/formula.h"

#include <math.h>
#include <string.h>

static int64_t whole(double value) { return fabs(value) < 0x1p62 ? (int64_t)value : 0; }

double kd_reckon(kd_primitive primitive, double a, double b, double c) {
  switch (primitive) {
  case KD_NODE_DIVIDE: return a / b;
  case KD_NODE_QUOTIENT: return trunc(a / b);
  case KD_NODE_REMAINDER: return fmod((double)whole(a), (double)whole(b));
  case KD_NODE_POWER: return pow(a, b);
  case KD_NODE_BIT_AND: return (double)(whole(a) & whole(b));
  case KD_NODE_BIT_OR: return (double)(whole(a) | whole(b));
  case KD_NODE_BIT_XOR: return (double)(whole(a) ^ whole(b));
  case KD_NODE_IS_COUNT: return a >= 0.5 && fabs(a - (double)whole(a + 0.5)) <= a * 0x1p-48;
  case KD_NODE_NEGATE: return -a;
  case KD_NODE_ABS: return fabs(a);
  case KD_NODE_RECIPROCAL: return 1 / a;
  case KD_NODE_SQRT: return sqrt(a);
  case KD_NODE_RSQRT: return 1 / sqrt(a);
  case KD_NODE_EXP: return exp(a);
  case KD_NODE_LOG: return log(a);
  case KD_NODE_TANH: return tanh(a);
  case KD_NODE_ERF: return erf(a);
  case KD_NODE_SIGMOID: return a > 0 ? 1 / (1 + exp(-a)) : exp(a) / (1 + exp(a));
  case KD_NODE_SOFTPLUS: return fmax(a, 0) + log1p(exp(-fabs(a)));
  case KD_NODE_SIN: return sin(a);
  case KD_NODE_COS: return cos(a);
  case KD_NODE_FLOOR: return floor(a);
  case KD_NODE_ROUND: return nearbyint(a);
  case KD_NODE_ADD: return a + b;
  case KD_NODE_SUBTRACT: return a - b;
  case KD_NODE_MULTIPLY: return a * b;
  case KD_NODE_MAXIMUM: return fmax(a, b);
  case KD_NODE_LESS: return a < b;
  case KD_NODE_LESS_EQUAL: return a <= b;
  case KD_NODE_EQUAL: return a == b;
  case KD_NODE_WHERE: return a != 0 ? b : c;
  default: return a;
  }
}

/* Each node is reckoned once, however many paths lead to it. */
static double reckon_once(const kd_formula *formula, int node, const double *variables, bool *known,
                          double *values) {
  const kd_node *own = &formula->nodes[node];
  if (known[node]) return values[node];
  double inputs[3];
  for (int i = 0; i < 3; i++)
    inputs[i] = formula->nodes[own->input[i]].primitive <= KD_NODE_VARIABLE
                    ? kd_number_of(formula, own->input[i], variables)
                    : reckon_once(formula, own->input[i], variables, known, values);
  known[node] = true;
  return values[node] = kd_reckon(own->primitive, inputs[0], inputs[1], inputs[2]);
}

double kd_reckon_node(const kd_formula *formula, int node, const double *variables) {
  bool known[KD_MAX_NODES];
  double values[KD_MAX_NODES];
  memset(known, 0, node + 1);
  return reckon_once(formula, node, variables, known, values);
}

double kd_cost_of(const kd_formula *formula, const double *variables) {
  double total = 0;
  for (const kd_cost *cost = formula->costs; cost < formula->costs + formula->cost_count; cost++) {
    double product = cost->weight;
    for (int axis = 0; axis < cost->rank; axis++)
      product *= kd_number_of(formula, cost->shape[axis], variables);
    total += product;
  }
  return total;
}

int kd_variable_named(const kd_formula *formula, const char *name) {
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    if (strcmp(name, formula->variables[variable].name) == 0) return (int)variable;
  }
  return -1;
}

int kd_operand_named(const kd_formula *formula, const char *name) {
  for (int operand = 0; operand < formula->operand_count; operand++)
    if (strcmp(name, formula->operands[operand].name) == 0) return operand;
  return -1;
}

static void print_term(FILE *out, const kd_formula *formula, int node, int depth) {
  enum { DEEPEST = 4 };
  static const char *const signs[KD_PRIMITIVES] = {[KD_NODE_ADD] = "+",
                                                   [KD_NODE_SUBTRACT] = "-",
                                                   [KD_NODE_MULTIPLY] = "*",
                                                   [KD_NODE_DIVIDE] = "/",
                                                   [KD_NODE_LESS_EQUAL] = "<="};
  const kd_node *own = &formula->nodes[node];
  if (own->primitive == KD_NODE_CONSTANT) {
    fprintf(out, "%.9g", own->value);
  } else if (own->primitive == KD_NODE_VARIABLE && own->number < KD_VARIABLES) {
    fputs(formula->variables[own->number].name, out);
  } else if (own->primitive == KD_NODE_SQRT && depth < DEEPEST) {
    fputs("sqrt(", out);
    print_term(out, formula, own->input[0], depth + 1);
    fputc(')', out);
  } else if (!signs[own->primitive] || depth >= DEEPEST) {
    fputs("...", out);
  } else {
    if (depth) fputc('(', out);
    print_term(out, formula, own->input[0], depth + 1);
    fprintf(out, " %s ", signs[own->primitive]);
    print_term(out, formula, own->input[1], depth + 1);
    if (depth) fputc(')', out);
  }
}

void kd_print_number(FILE *out, const kd_formula *formula, int node) {
  print_term(out, formula, node, 0);
}

void kd_print_lengths(FILE *out, const kd_formula *formula, const int16_t *shape, int rank) {
  fputc('[', out);
  for (int axis = 0; axis < rank; axis++) {
    if (axis) fputs(", ", out);
    kd_print_number(out, formula, shape[axis]);
  }
  fputc(']', out);
}
