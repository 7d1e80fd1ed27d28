#include "graph/build.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int kd_refuse(kd_builder *b, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!b->trouble[0]) vsnprintf(b->trouble, sizeof b->trouble, format, arguments);
  va_end(arguments);
  return KD_ZERO;
}

static int arity_of(kd_primitive primitive) {
  if (primitive == KD_NODE_WHERE || primitive == KD_NODE_WITHIN) return 3;
  return primitive == KD_NODE_IS_COUNT || (primitive >= KD_NODE_NEGATE && primitive < KD_NODE_ADD)
             ? 1
             : 2;
}

static bool is_view(kd_primitive primitive) {
  return primitive >= KD_NODE_RESHAPE && primitive <= KD_NODE_EMBED;
}

static unsigned sizes_in(const kd_builder *b, int number) {
  return (unsigned)(kd_node_at(b, number)->variables & ((1U << KD_SIZES) - 1));
}

static int without_ones(const kd_node *node, int16_t shape[KD_MAX_RANK]) {
  int rank = 0;
  for (int axis = 0; axis < node->rank; axis++)
    if (node->shape[axis] != KD_ONE) shape[rank++] = node->shape[axis];
  return rank;
}

/* The sizes of the axes that a reshape does not simply pass on, at its start or at its end. */
static unsigned sizes_mixed(const kd_builder *b, const kd_node *node) {
  int16_t from[KD_MAX_RANK], to[KD_MAX_RANK];
  int from_end = without_ones(kd_node_at(b, node->input[0]), from), to_end = without_ones(node, to);
  int first = 0;
  while (first < from_end && first < to_end && from[first] == to[first]) first++;
  while (first < from_end && first < to_end && from[from_end - 1] == to[to_end - 1])
    from_end--, to_end--;
  unsigned sizes = 0;
  for (int axis = first; axis < from_end; axis++) sizes |= sizes_in(b, from[axis]);
  for (int axis = first; axis < to_end; axis++) sizes |= sizes_in(b, to[axis]);
  return sizes;
}

static unsigned sizes_needed_whole(const kd_builder *b, const kd_node *node) {
  const kd_node *input = kd_node_at(b, node->input[0]);
  unsigned sizes = 0, seen = 0;
  for (int axis = 0; axis < node->rank; axis++) {
    const unsigned own = sizes_in(b, node->shape[axis]);
    sizes |= kd_node_at(b, node->shape[axis])->primitive == KD_NODE_VARIABLE ? own & seen : own;
    seen |= own;
  }
  if (node->primitive == KD_NODE_RESHAPE) return sizes | sizes_mixed(b, node);
  if (node->primitive == KD_NODE_MATMUL) return sizes | sizes_in(b, input->shape[input->rank - 1]);
  if (node->primitive < KD_NODE_SLICE) return sizes;
  for (int axis = 0; node->primitive == KD_NODE_ADD_AT && axis < input->rank - node->rank; axis++)
    sizes |= sizes_in(b, input->shape[node->axis + 1 + axis]);
  return sizes | sizes_in(b, input->shape[node->axis]) | sizes_in(b, node->shape[node->axis]);
}

static bool gives_integer(kd_primitive primitive, const kd_node *a, const kd_node *c,
                          const kd_node *d) {
  if (primitive == KD_NODE_QUOTIENT || primitive == KD_NODE_FLOOR || primitive == KD_NODE_ROUND ||
      (primitive >= KD_NODE_LESS && primitive <= KD_NODE_EQUAL))
    return true;
  if (primitive == KD_NODE_DIVIDE ||
      (primitive >= KD_NODE_RECIPROCAL && primitive <= KD_NODE_COS) ||
      (primitive == KD_NODE_POWER && !c->variables && c->trial < 0))
    return false;
  return (a->is_integer || primitive == KD_NODE_WHERE) && c->is_integer && d->is_integer;
}

static bool keeps_rational(kd_primitive primitive, const kd_node *second) {
  return primitive == KD_NODE_DIVIDE || primitive == KD_NODE_NEGATE ||
         (primitive >= KD_NODE_ADD && primitive <= KD_NODE_MULTIPLY) ||
         (primitive == KD_NODE_POWER && !second->variables);
}

static void describe_number(const kd_builder *b, kd_node *node) {
  const kd_node *a = kd_node_at(b, node->input[0]), *c = kd_node_at(b, node->input[1]),
                *d = kd_node_at(b, node->input[2]);
  const kd_primitive primitive = node->primitive;
  node->is_rational = true;
  if (primitive == KD_NODE_VARIABLE) {
    node->variables = (uint64_t)1 << node->number;
    node->trial = 1000 * exp(sqrt(2 + node->number * M_PI));
    node->is_integer = node->number < KD_FIRST_ATTRIBUTE || node->number >= KD_VARIABLES ||
                       b->formula->variables[node->number].is_integer;
  } else if (primitive == KD_NODE_CONSTANT) {
    node->trial = node->value;
    node->is_integer = !node->number && isfinite(node->value) && node->value == floor(node->value);
  } else {
    node->variables = a->variables | c->variables | d->variables;
    node->trial = kd_reckon(primitive, a->trial, c->trial, d->trial);
    node->is_integer = gives_integer(primitive, a, c, d);
    node->is_rational =
        !node->variables || (keeps_rational(primitive, c) && a->is_rational && c->is_rational);
    /* As with trunc itself, adding a whole number comes through, and nothing else does. */
    const bool floors = primitive == KD_NODE_FLOOR;
    if (node->variables &&
        (floors || (primitive == KD_NODE_QUOTIENT && node->input[1] == KD_ONE))) {
      node->trial = a->trial - 0.5 + 0.1 * sin(2 * M_PI * a->trial + 1 + floors);
      node->is_rational = a->is_rational;
    }
  }
}

static void describe(const kd_builder *b, kd_node *node) {
  const kd_primitive primitive = node->primitive;
  bool has_one = false;
  for (int axis = 0; axis < node->rank; axis++) has_one |= node->shape[axis] == KD_ONE;
  node->is_number = primitive <= KD_NODE_WHERE && node->rank == 0;
  node->is_given = primitive == KD_NODE_INPUT;
  node->is_reduced = primitive >= KD_NODE_SUM && primitive <= KD_NODE_LOGSUMEXP;
  node->operands = primitive == KD_NODE_INPUT ? 1U << node->number : 0;
  node->whole_sizes = sizes_needed_whole(b, node);
  for (int i = 0; i < 3 && primitive > KD_NODE_ARANGE; i++) {
    const kd_node *input = kd_node_at(b, node->input[i]);
    node->is_number &= input->is_number;
    node->is_reduced |= input->is_reduced && has_one && primitive != KD_NODE_RESHAPE;
    node->operands |= input->operands;
    node->whole_sizes |= input->whole_sizes;
  }
  if (is_view(primitive) || primitive == KD_NODE_TAKE || primitive == KD_NODE_STORED)
    node->is_given = kd_node_at(b, node->input[0])->is_given;
  if (node->is_number) describe_number(b, node);
}

int kd_add_node(kd_builder *b, kd_node node) {
  kd_formula *formula = b->formula;
  const size_t identity = offsetof(kd_node, shape) + node.rank * sizeof *node.shape;
  if (b->trouble[0]) return KD_ZERO;
  for (int known = 0; known < formula->node_count; known++)
    if (memcmp(&formula->nodes[known], &node, identity) == 0) return known;
  if (formula->node_count == KD_MAX_NODES)
    return kd_refuse(b, "a formula is limited to %d steps", KD_MAX_NODES);
  kd_node *added = &formula->nodes[formula->node_count];
  memcpy(memset(added, 0, sizeof *added), &node, identity);
  describe(b, added);
  return formula->node_count++;
}

int kd_constant(kd_builder *b, double value) {
  return kd_add_node(b, (kd_node){value, .primitive = KD_NODE_CONSTANT});
}

int kd_variable(kd_builder *b, int variable) {
  return kd_add_node(b, (kd_node){.primitive = KD_NODE_VARIABLE, .number = (int16_t)variable});
}

kd_builder kd_start_formula(kd_formula *formula) {
  kd_builder b = {.formula = memset(formula, 0, offsetof(kd_formula, nodes) + sizeof(kd_node))};
  kd_constant(&b, 0);
  kd_constant(&b, 1);
  formula->nodes[KD_ONE].is_axis = true;
  return b;
}

void kd_require(kd_builder *b, int condition) {
  kd_formula *formula = b->formula;
  for (int i = 0; i < formula->condition_count; i++)
    if (formula->conditions[i] == condition) return;
  if (formula->condition_count + formula->usage.conditions == KD_MAX_CONDITIONS)
    kd_refuse(b, "there may be at most %d conditions on the sizes", KD_MAX_CONDITIONS);
  else
    formula->conditions[formula->condition_count++] = (int16_t)condition;
}

static bool nearly_equal(double a, double c) { return fabs(a - c) <= 1e-12 * fabs(a); }

int kd_axis_given(kd_builder *b, int tensor, int node) {
  const kd_node *own = kd_node_at(b, tensor), *given = kd_node_at(b, node);
  if (!own->rank) return kd_refuse(b, "this needs a tensor with an axis");
  if (kd_is_fixed(b, node) && given->is_integer && given->trial >= -own->rank &&
      given->trial < own->rank)
    return ((int)given->trial + own->rank) % own->rank;
  int found = 0, matches = 0;
  for (int axis = 0; axis < own->rank; axis++)
    if (given->variables && own->shape[axis] == node) found = axis, matches++;
  return matches == 1 ? found
                      : kd_refuse(b, "an axis is a number from %d to %d here, or the name of one",
                                  -own->rank, own->rank - 1);
}

int kd_as_axis(kd_builder *b, int number) {
  kd_node *nodes = b->formula->nodes, *own = &nodes[number];
  if (!own->is_number || own->variables >> KD_SIZES)
    return kd_refuse(b, "a length must be made of sizes and numbers");
  /* Only such lengths are equal for all sizes when their trials are. min(n, 5) is not always 5. */
  if (!own->is_rational)
    return kd_refuse(
        b, "a length may only add, subtract, multiply, divide, trunc, floor and ceil sizes");
  if (own->variables && !(fabs(own->trial) < 1e30))
    return kd_refuse(b, "this length is too large, or divides by zero");
  if (!own->variables && !(kd_reckon(KD_NODE_IS_COUNT, own->trial, 0, 0) && own->trial <= 1 << 24))
    return kd_refuse(b, "a length must be a whole number from 1 to 2^24, not %g", own->trial);
  for (int known = 0; known < b->formula->node_count; known++)
    if ((nodes[known].is_axis || nodes[known].primitive == KD_NODE_VARIABLE) &&
        nearly_equal(nodes[known].trial, own->trial))
      return known;
  own->is_axis = true;
  if (own->variables) kd_require(b, kd_apply1(b, KD_NODE_IS_COUNT, number));
  return number;
}

static kd_node shaped(kd_primitive primitive, int input, const int16_t *shape, int rank) {
  kd_node node = {
      .primitive = (int16_t)primitive, .input = {(int16_t)input}, .rank = (int16_t)rank};
  memcpy(node.shape, shape, rank * sizeof *shape);
  return node;
}

static kd_node like(const kd_builder *b, kd_primitive primitive, int input) {
  return shaped(primitive, input, kd_node_at(b, input)->shape, kd_node_at(b, input)->rank);
}

static bool has_shape(const kd_node *node, const int16_t *shape, int rank) {
  return node->rank == rank && memcmp(node->shape, shape, rank * sizeof *shape) == 0;
}

static int mismatch(kd_builder *b, const kd_node *first, const kd_node *second, const char *what) {
  char *one = KD_PRINTED(kd_print_lengths, b->formula, first->shape, first->rank);
  char *other = KD_PRINTED(kd_print_lengths, b->formula, second->shape, second->rank);
  kd_refuse(b, "%s and %s %s", one, other, what);
  free(one);
  free(other);
  return KD_ZERO;
}

static int repeated_axes(const kd_node *node) {
  int count = 0;
  for (int axis = 0; axis < node->rank; axis++)
    for (int earlier = 0; earlier < axis; earlier++)
      count += node->shape[axis] != KD_ONE && node->shape[axis] == node->shape[earlier];
  return count;
}

/* Widens a shape to hold another, but for that many of the last axes of both. */
static void widen(kd_builder *b, kd_node *node, const kd_node *other, int spared) {
  const kd_node before = *node;
  node->rank = (int16_t)kd_max(before.rank, other->rank);
  for (int back = 1; back <= node->rank; back++) {
    const int own = back <= before.rank ? before.shape[before.rank - back] : KD_ONE;
    const int theirs =
        back > spared && back <= other->rank ? other->shape[other->rank - back] : KD_ONE;
    if (own != theirs && own != KD_ONE && theirs != KD_ONE)
      mismatch(b, &before, other, "do not broadcast together");
    node->shape[node->rank - back] = (int16_t)(own == KD_ONE ? theirs : own);
  }
  /* In NumPy, whose reductions drop their axis, this would mean something else. */
  if ((before.is_reduced || other->is_reduced) &&
      repeated_axes(node) > repeated_axes(&before) + repeated_axes(other))
    mismatch(b, &before, other,
             "would make an outer product, as a reduction keeps its axis; give it keepdims=False");
  node->is_reduced |= other->is_reduced;
}

int kd_broadcast(kd_builder *b, int input, const int16_t *shape, int rank) {
  if (has_shape(kd_node_at(b, input), shape, rank)) return input;
  return kd_add_node(b, shaped(KD_NODE_BROADCAST, input, shape, rank));
}

int kd_apply3(kd_builder *b, kd_primitive primitive, int first, int second, int third) {
  const int inputs[] = {first, second, third}, arity = arity_of(primitive);
  kd_node node = {.primitive = (int16_t)primitive};
  bool numbers = true;
  for (int i = 0; i < arity; i++) {
    widen(b, &node, kd_node_at(b, inputs[i]), 0);
    numbers &= kd_is_number(b, inputs[i]);
    if (kd_node_at(b, inputs[i])->primitive == KD_NODE_WINNERS)
      return kd_refuse(b, "an argmax can only be an output");
  }
  if (primitive == KD_NODE_DIVIDE && !numbers)
    return kd_apply(b, KD_NODE_MULTIPLY, first, kd_apply1(b, KD_NODE_RECIPROCAL, second));
  if (primitive < KD_NODE_NEGATE && !numbers)
    return kd_refuse(b, "this is for sizes and attributes, not for tensors");
  if (numbers && primitive == KD_NODE_STORED) return first;
  if (primitive == KD_NODE_NEGATE && kd_node_at(b, first)->primitive == KD_NODE_CONSTANT) {
    node = *kd_node_at(b, first);
    node.value = -node.value;
    return kd_add_node(b, node);
  }
  for (int i = 0; i < arity; i++) {
    const bool chooses = primitive == KD_NODE_WHERE && i == 0 && kd_is_number(b, first);
    node.input[i] = (int16_t)(chooses ? first : kd_broadcast(b, inputs[i], node.shape, node.rank));
  }
  return kd_add_node(b, node);
}

static double trial_count(const kd_builder *b, const kd_node *node) {
  double count = 1;
  for (int axis = 0; axis < node->rank; axis++) count *= kd_node_at(b, node->shape[axis])->trial;
  return count;
}

static bool is_tensor(kd_builder *b, int input) {
  const kd_node *node = kd_node_at(b, input);
  if (node->is_number) kd_refuse(b, "this needs a tensor, not a number");
  if (node->primitive == KD_NODE_WINNERS) kd_refuse(b, "an argmax can only be an output");
  return !b->trouble[0];
}

int kd_reshaped(kd_builder *b, int input, const int16_t *shape, int rank) {
  const kd_node *from = kd_node_at(b, input), node = shaped(KD_NODE_RESHAPE, input, shape, rank);
  if (!is_tensor(b, input) || has_shape(from, shape, rank)) return input;
  if (!nearly_equal(trial_count(b, from), trial_count(b, &node)))
    return mismatch(b, from, &node, "differ in their number of elements");
  return kd_add_node(b, node);
}

int kd_with_axis(kd_builder *b, int input, int axis) {
  kd_node node = like(b, KD_NODE_RESHAPE, input);
  if (node.rank == KD_MAX_RANK) return kd_refuse(b, "a tensor has at most %d axes", KD_MAX_RANK);
  if (!is_tensor(b, input)) return KD_ZERO;
  memmove(node.shape + axis + 1, node.shape + axis, (node.rank - axis) * sizeof *node.shape);
  node.shape[axis] = KD_ONE;
  return kd_reshaped(b, input, node.shape, node.rank + 1);
}

int kd_without_axis(kd_builder *b, int input, int axis) {
  kd_node node = like(b, KD_NODE_RESHAPE, input);
  if (!is_tensor(b, input)) return KD_ZERO;
  memmove(node.shape + axis, node.shape + axis + 1, (node.rank - axis - 1) * sizeof *node.shape);
  return kd_reshaped(b, input, node.shape, node.rank - 1);
}

int kd_transposed(kd_builder *b, int input, int first, int second) {
  kd_node node = like(b, KD_NODE_TRANSPOSE, input);
  if (!is_tensor(b, input) || first == second) return input;
  node.axis = (int16_t)first;
  node.number = (int16_t)second;
  node.shape[first] = kd_node_at(b, input)->shape[second];
  node.shape[second] = kd_node_at(b, input)->shape[first];
  return kd_add_node(b, node);
}

int kd_sliced(kd_builder *b, kd_primitive primitive, int input, int axis, int start, int step,
              int length) {
  kd_node node = like(b, primitive, input);
  if (!is_tensor(b, input) || node.shape[axis] == length) return input;
  node.axis = (int16_t)axis;
  node.input[1] = (int16_t)start;
  node.input[2] = (int16_t)step;
  node.shape[axis] = (int16_t)length;
  return kd_add_node(b, node);
}

int kd_along(kd_builder *b, kd_primitive primitive, int input, int axis) {
  kd_node node = like(b, primitive, input);
  if (!is_tensor(b, input)) return KD_ZERO;
  node.axis = (int16_t)axis;
  if (primitive <= KD_NODE_LOGSUMEXP) node.shape[axis] = KD_ONE;
  return kd_add_node(b, node);
}

int kd_matmul(kd_builder *b, int first, int second) {
  const kd_node *left = kd_node_at(b, first), *right = kd_node_at(b, second);
  if (!is_tensor(b, first) || !is_tensor(b, second)) return KD_ZERO;
  if (!left->rank || !right->rank) return kd_refuse(b, "@ needs tensors with an axis");
  if (right->rank == 1) {
    const int product = kd_matmul(b, first, kd_with_axis(b, second, 1));
    return kd_without_axis(b, product, kd_node_at(b, product)->rank - 1);
  }
  if (left->rank == 1) {
    const int product = kd_matmul(b, kd_with_axis(b, first, 0), second);
    return kd_without_axis(b, product, kd_node_at(b, product)->rank - 2);
  }
  if (left->shape[left->rank - 1] != right->shape[right->rank - 2])
    return mismatch(b, left, right, "differ along the axis that @ sums over");
  kd_node node = like(b, KD_NODE_MATMUL, first);
  widen(b, &node, right, 2);
  const int rank = node.rank;
  node.input[0] = (int16_t)kd_broadcast(b, first, node.shape, rank);
  memcpy(node.shape + rank - 2, right->shape + right->rank - 2, 2 * sizeof *node.shape);
  node.input[1] = (int16_t)kd_broadcast(b, second, node.shape, rank);
  node.shape[rank - 2] = left->shape[left->rank - 2];
  return kd_add_node(b, node);
}

static void add_cost(kd_builder *b, const kd_node *node, int inner, double weight) {
  kd_formula *formula = b->formula;
  kd_cost cost = {0}, *known = formula->costs;
  cost.rank = without_ones(node, cost.shape);
  if (inner != KD_ONE) cost.shape[cost.rank++] = (int16_t)inner;
  while (known < formula->costs + formula->cost_count &&
         memcmp(known->shape, cost.shape, sizeof cost.shape) != 0)
    known++;
  if (known == formula->costs + KD_COUNT(formula->costs)) {
    kd_refuse(b, "a formula is limited to %d different shapes", KD_COUNT(formula->costs));
    return;
  }
  if (known == formula->costs + formula->cost_count) formula->costs[formula->cost_count++] = cost;
  known->weight += weight;
}

void kd_finish_formula(kd_builder *b) {
  kd_formula *formula = b->formula;
  bool needed[KD_MAX_NODES] = {0};
  formula->cost_count = 0;
  formula->primitives = 0;
  KD_EACH_BIT(operand, formula->inputs | formula->outputs | formula->saved) {
    needed[formula->operands[operand].node] = true;
    formula->usage.dtypes[operand] = formula->operands[operand].dtype;
    add_cost(b, kd_node_at(b, formula->operands[operand].node), KD_ONE, 1);
  }
  for (int at = formula->node_count - 1; at >= 0; at--) {
    const kd_node *node = kd_node_at(b, at), *input = kd_node_at(b, node->input[0]);
    if (!needed[at] || node->is_number) continue;
    for (int i = 0; i < 3; i++) needed[node->input[i]] = true;
    formula->primitives |= (uint64_t)1 << node->primitive;
    if (node->primitive == KD_NODE_MATMUL) add_cost(b, node, input->shape[input->rank - 1], 0.5);
    if (node->primitive >= KD_NODE_SUM) add_cost(b, input, KD_ONE, 2);
    if (!is_view(node->primitive))
      add_cost(b, node, KD_ONE, node->primitive == KD_NODE_TAKE ? 1 : 2);
  }
}
