/* Where kernels reach a gradient in different ways, from the inputs or from what the forward pass
 * saved, the graph has both under a KD_NODE_EITHER. */
#include "graph/gradient.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "graph/build.h"

typedef struct {
  kd_builder builder;
  int forward_nodes;
  int16_t gradient[KD_MAX_NODES]; /* of each forward node; KD_ZERO until it has one */
  int16_t seen[2][KD_MAX_NODES];  /* each forward node as the backward pass has it, once known */
  int16_t undone[KD_MAX_NODES];   /* the same from a saved output alone, if it can be had so */
} reversal;

#define B (&r->builder)
#define APPLY(primitive, ...) kd_apply(B, KD_NODE_##primitive, __VA_ARGS__)
#define APPLY1(primitive, input) kd_apply1(B, KD_NODE_##primitive, input)
#define TIMES(a, b) APPLY(MULTIPLY, a, b)
#define NUMBER(value) kd_constant(B, value)

static int with_number(reversal *r, kd_primitive primitive, int first, int second, int number) {
  kd_node node = {.primitive = (int16_t)primitive,
                  .input = {(int16_t)first, (int16_t)second},
                  .number = (int16_t)number,
                  .rank = kd_node_at(B, first)->rank};
  memcpy(node.shape, kd_node_at(B, first)->shape, sizeof node.shape);
  return kd_add_node(B, node);
}

/* A forward value, worked out again from the inputs and whatever outputs were saved. With `undoing`
 * it may also have been worked back from an output. */
static int recomputed(reversal *r, int at, bool undoing) {
  const kd_formula *formula = r->builder.formula;
  const kd_node *own = &formula->nodes[at];
  if (!own->operands) return at;
  if (r->seen[undoing][at]) return r->seen[undoing][at];
  kd_node node = *own;
  for (int i = 0; i < 3; i++) node.input[i] = (int16_t)recomputed(r, node.input[i], undoing);
  int result = kd_add_node(B, node);
  KD_EACH_BIT(operand, formula->saved) {
    if (formula->operands[operand].node == at)
      result = with_number(r, KD_NODE_SAVED, result, KD_ZERO, (int)operand);
  }
  /* Weights may come from a saved log-sum-exp or log-softmax. */
  if (own->primitive == KD_NODE_SOFTMAX) {
    const int logs =
        APPLY(SUBTRACT, own->input[0], kd_along(B, KD_NODE_LOGSUMEXP, own->input[0], own->axis));
    result = APPLY(EITHER, result, APPLY1(EXP, recomputed(r, logs, undoing)));
  }
  if (undoing && r->undone[at]) result = with_number(r, KD_NODE_EITHER, result, r->undone[at], 1);
  return r->seen[undoing][at] = (int16_t)result;
}

static int seen(reversal *r, int at) { return recomputed(r, at, true); }

/* A norm's backward pass may do without x, and undo the last steps that gave y. */
static void undo_output(reversal *r, int at) {
  for (int value = recomputed(r, at, false);;) {
    const kd_node *node = kd_node_at(B, at), *input = kd_node_at(B, node->input[0]);
    const bool by_shared = kd_node_at(B, node->input[1])->primitive == KD_NODE_BROADCAST;
    if (input->primitive == KD_NODE_BROADCAST) return;
    if (node->primitive == KD_NODE_RESHAPE)
      value = kd_reshaped(B, value, input->shape, input->rank);
    else if (node->primitive == KD_NODE_ADD && by_shared)
      value = APPLY(SUBTRACT, value, recomputed(r, node->input[1], false));
    else if (node->primitive == KD_NODE_MULTIPLY && by_shared)
      value = APPLY(DIVIDE, value, recomputed(r, node->input[1], false));
    else if (node->primitive != KD_NODE_STORED)
      return;
    r->undone[at = node->input[0]] = (int16_t)value;
  }
}

static void pass_on(reversal *r, int to, int gradient) {
  const kd_node *node = kd_node_at(B, to);
  if (!(node->operands & ~r->builder.formula->indexes)) return;
  gradient = kd_broadcast(B, gradient, node->shape, node->rank);
  r->gradient[to] = (int16_t)(r->gradient[to] ? APPLY(ADD, r->gradient[to], gradient) : gradient);
}

/* A rule gives the gradient of one input of a node, from the node's own, `g`. */
typedef struct {
  int at;
  const kd_node *node;
  int g, which; /* the second counts the inputs from 0 */
  int a;        /* that input */
} step;

typedef int rule(reversal *r, step s);

static int same(reversal *r, step s) {
  return s.which && s.node->primitive == KD_NODE_SUBTRACT ? APPLY1(NEGATE, s.g) : s.g;
}
/* These are linear, and their own transpose. */
static int again(reversal *r, step s) {
  kd_node node = *s.node;
  node.input[0] = (int16_t)s.g;
  if (node.primitive == KD_NODE_CUMSUM) node.number = !node.number;
  memcpy(node.shape, kd_node_at(B, s.a)->shape, sizeof node.shape);
  node.rank = kd_node_at(B, s.a)->rank;
  if (node.primitive == KD_NODE_TAKE || node.primitive == KD_NODE_ADD_AT) {
    if (s.which) return KD_ZERO;
    node.primitive = KD_NODE_TAKE + KD_NODE_ADD_AT - node.primitive;
    node.input[2] = KD_ZERO;
  }
  if (node.primitive == KD_NODE_SLICE || node.primitive == KD_NODE_EMBED)
    node.primitive = KD_NODE_SLICE + KD_NODE_EMBED - node.primitive;
  return kd_add_node(B, node);
}

static int step_of(reversal *r, int first, int second, double at_tie) {
  kd_node node = *kd_node_at(B, APPLY(STEP, first, second));
  node.value = at_tie;
  return kd_add_node(B, node);
}

static int of_abs(reversal *r, step s) {
  const int a = seen(r, s.a);
  return TIMES(s.g, APPLY(SUBTRACT, step_of(r, a, KD_ZERO, 0), step_of(r, KD_ZERO, a, 0)));
}
static int of_reciprocal(reversal *r, step s) {
  return APPLY1(NEGATE, TIMES(s.g, TIMES(seen(r, s.at), seen(r, s.at))));
}
static int of_sqrt(reversal *r, step s) {
  return APPLY(DIVIDE, TIMES(s.g, NUMBER(0.5)), seen(r, s.at));
}
static int of_rsqrt(reversal *r, step s) {
  const int y = seen(r, s.at);
  return TIMES(TIMES(s.g, NUMBER(-0.5)), TIMES(TIMES(y, y), y));
}
static int of_exp(reversal *r, step s) { return TIMES(s.g, seen(r, s.at)); }
static int of_log(reversal *r, step s) { return APPLY(DIVIDE, s.g, seen(r, s.a)); }
static int of_tanh(reversal *r, step s) {
  return TIMES(s.g, APPLY(SUBTRACT, KD_ONE, TIMES(seen(r, s.at), seen(r, s.at))));
}
static int of_erf(reversal *r, step s) {
  const int a = seen(r, s.a);
  return TIMES(TIMES(s.g, NUMBER(M_2_SQRTPI)), APPLY1(EXP, APPLY1(NEGATE, TIMES(a, a))));
}
static int of_sigmoid(reversal *r, step s) {
  return TIMES(s.g, TIMES(seen(r, s.at), APPLY(SUBTRACT, KD_ONE, seen(r, s.at))));
}
/* Past 20, PyTorch takes it to be its input. */
static int of_softplus(reversal *r, step s) {
  const int a = seen(r, s.a), slope = APPLY1(SIGMOID, a);
  const int from_output = APPLY(SUBTRACT, KD_ONE, APPLY1(EXP, APPLY1(NEGATE, seen(r, s.at))));
  const int other = kd_apply3(B, KD_NODE_WHERE, APPLY(LESS, NUMBER(20), a), KD_ONE, from_output);
  return TIMES(s.g, APPLY(EITHER, slope, other));
}
static int of_sin(reversal *r, step s) { return TIMES(s.g, APPLY1(COS, seen(r, s.a))); }
static int of_cos(reversal *r, step s) {
  return APPLY1(NEGATE, TIMES(s.g, APPLY1(SIN, seen(r, s.a))));
}
static int of_product(reversal *r, step s) { return TIMES(s.g, seen(r, s.node->input[!s.which])); }
/* Libraries share a tie in different ways, but all give relu none of it. */
static int of_maximum(reversal *r, step s) {
  return TIMES(
      s.g, step_of(r, seen(r, s.a), seen(r, s.node->input[!s.which]), s.node->number ? 0 : NAN));
}
static int of_within(reversal *r, step s) { return s.which ? KD_ZERO : same(r, s); }
static int of_where(reversal *r, step s) {
  if (s.which == 0) return KD_ZERO;
  return kd_apply3(B, KD_NODE_WHERE, seen(r, s.node->input[0]), s.which == 1 ? s.g : KD_ZERO,
                   s.which == 2 ? s.g : KD_ZERO);
}

static int of_broadcast(reversal *r, step s) {
  const kd_node *input = kd_node_at(B, s.a);
  for (int back = 1; back <= s.node->rank; back++) {
    const int length = back <= input->rank ? input->shape[input->rank - back] : KD_ONE;
    if (length != s.node->shape[s.node->rank - back])
      s.g = kd_along(B, KD_NODE_SUM, s.g, s.node->rank - back);
  }
  return kd_reshaped(B, s.g, input->shape, input->rank);
}

static int of_mean(reversal *r, step s) {
  return APPLY(DIVIDE, s.g, kd_node_at(B, s.a)->shape[s.node->axis]);
}
static int of_max(reversal *r, step s) {
  return TIMES(s.g, kd_along(B, KD_NODE_MAX_SHARE, seen(r, s.a), s.node->axis));
}
static int of_variance(reversal *r, step s) {
  const int centred = APPLY(SUBTRACT, s.a, kd_along(B, KD_NODE_MEAN, s.a, s.node->axis));
  return TIMES(TIMES(of_mean(r, s), NUMBER(2)), seen(r, centred));
}

static int of_logsumexp(reversal *r, step s) {
  return TIMES(s.g, seen(r, kd_along(B, KD_NODE_SOFTMAX, s.a, s.node->axis)));
}

/* The one forward node that reads this one, or KD_ZERO. */
static int only_reader(const reversal *r, int at) {
  int reader = KD_ZERO, count = 0;
  for (int other = at + 1; other < r->forward_nodes; other++)
    for (int i = 0; i < 3 && r->gradient[other]; i++)
      if (kd_node_at(B, other)->input[i] == at) reader = other, count++;
  return count == 1 ? reader : KD_ZERO;
}

/* Where the weights only go into a product, flash attention takes their dot with `g` from that. */
static int of_softmax(reversal *r, step s) {
  const int weights = seen(r, s.at), axis = s.node->axis;
  int dot = kd_along(B, KD_NODE_SUM, TIMES(s.g, weights), axis);
  int left = s.at, product = only_reader(r, left);
  if (kd_node_at(B, product)->primitive == KD_NODE_STORED) product = only_reader(r, left = product);
  const kd_node *node = kd_node_at(B, product);
  if (node->primitive == KD_NODE_MATMUL && node->input[0] == left && axis == node->rank - 1) {
    const int terms = TIMES(r->gradient[product], APPLY1(STORED, seen(r, product)));
    dot = APPLY(EITHER, dot, kd_along(B, KD_NODE_SUM, terms, axis));
  }
  return TIMES(weights, APPLY(SUBTRACT, s.g, dot));
}

static int of_matmul(reversal *r, step s) {
  const int rank = s.node->rank;
  const int other = kd_transposed(B, seen(r, s.node->input[!s.which]), rank - 2, rank - 1);
  return s.which ? kd_matmul(B, other, s.g) : kd_matmul(B, s.g, other);
}

/* A primitive that has no rule has no gradient. */
static rule *const rules[KD_PRIMITIVES] = {
    [KD_NODE_NEGATE] = again,
    [KD_NODE_ABS] = of_abs,
    [KD_NODE_RECIPROCAL] = of_reciprocal,
    [KD_NODE_SQRT] = of_sqrt,
    [KD_NODE_RSQRT] = of_rsqrt,
    [KD_NODE_EXP] = of_exp,
    [KD_NODE_LOG] = of_log,
    [KD_NODE_TANH] = of_tanh,
    [KD_NODE_ERF] = of_erf,
    [KD_NODE_SIGMOID] = of_sigmoid,
    [KD_NODE_SOFTPLUS] = of_softplus,
    [KD_NODE_SIN] = of_sin,
    [KD_NODE_COS] = of_cos,
    [KD_NODE_STORED] = again,
    [KD_NODE_ADD] = same,
    [KD_NODE_SUBTRACT] = same,
    [KD_NODE_MULTIPLY] = of_product,
    [KD_NODE_MAXIMUM] = of_maximum,
    [KD_NODE_WITHIN] = of_within,
    [KD_NODE_WHERE] = of_where,
    [KD_NODE_RESHAPE] = again,
    [KD_NODE_TRANSPOSE] = again,
    [KD_NODE_BROADCAST] = of_broadcast,
    [KD_NODE_SLICE] = again,
    [KD_NODE_EMBED] = again,
    [KD_NODE_TAKE] = again,
    [KD_NODE_ADD_AT] = again,
    [KD_NODE_SUM] = same,
    [KD_NODE_MEAN] = of_mean,
    [KD_NODE_MAX] = of_max,
    [KD_NODE_VARIANCE] = of_variance,
    [KD_NODE_LOGSUMEXP] = of_logsumexp,
    [KD_NODE_SOFTMAX] = of_softmax,
    [KD_NODE_CUMSUM] = again,
    [KD_NODE_MATMUL] = of_matmul,
};

static void reverse(reversal *r) {
  for (int at = r->forward_nodes - 1; at >= 0; at--) {
    const kd_node *node = kd_node_at(B, at);
    for (int which = 0; which < 3 && r->gradient[at] && rules[node->primitive]; which++) {
      const int input = node->input[which];
      if (!(kd_node_at(B, input)->operands & ~r->builder.formula->indexes)) continue;
      const int gradient =
          rules[node->primitive](r, (step){at, node, r->gradient[at], which, input});
      if (gradient) pass_on(r, input, gradient);
    }
  }
}

/* Adds an operand like this one, with a `d` before its name. Gives NULL if there is no room. */
static kd_operand_declaration *add_gradient(reversal *r, kd_operand_declaration of, unsigned *set) {
  kd_formula *formula = r->builder.formula;
  kd_operand_declaration own = {.name = "d", .rank = of.rank, .dtype = of.dtype};
  memcpy(own.name + 1, of.name, KD_NAME_SIZE - 2);
  memcpy(own.shape, of.shape, sizeof own.shape);
  bool taken = false;
  for (int i = 0; i < KD_VARIABLES; i++) taken |= !strcasecmp(own.name, formula->variables[i].name);
  for (int i = 0; i < formula->operand_count; i++)
    taken |= !strcasecmp(own.name, formula->operands[i].name);
  if (taken) kd_refuse(B, "its gradient needs the name %s, which is taken", own.name);
  if (formula->operand_count == KD_OPERANDS)
    kd_refuse(B, "its gradient would have more than the limit of %d tensors", KD_OPERANDS);
  if (r->builder.trouble[0]) return NULL;
  *set |= 1U << formula->operand_count;
  formula->operands[formula->operand_count] = own;
  return &formula->operands[formula->operand_count++];
}

static void add_incoming(reversal *r, kd_operand_declaration output) {
  kd_formula *formula = r->builder.formula;
  kd_operand_declaration *incoming = add_gradient(r, output, &formula->inputs);
  if (!incoming) return;
  kd_node leaf = {.primitive = KD_NODE_INPUT, .number = (int16_t)(incoming - formula->operands)};
  leaf.rank = (int16_t)incoming->rank;
  memcpy(leaf.shape, incoming->shape, sizeof leaf.shape);
  incoming->node = kd_add_node(B, leaf);
  const kd_node *node = kd_node_at(B, output.node);
  pass_on(r, output.node, kd_reshaped(B, incoming->node, node->shape, node->rank));
}

bool kd_differentiate(kd_formula *formula, kd_error *error) {
  const unsigned numbers = ~formula->indexes, outputs = formula->outputs,
                 optional = formula->optional;
  const unsigned sources = formula->inputs & numbers & ~formula->overwritten;
  if (!sources || !(outputs & numbers & ~optional) || kd_needs_primitive(formula, KD_NODE_CUMPROD))
    return kd_fail(error, "%s has no gradient", formula->name);
  reversal *r = kd_allocate(1, sizeof *r);
  *r = (reversal){.builder = {.formula = formula}, .forward_nodes = formula->node_count};
  formula->outputs = 0;
  KD_EACH_BIT(operand, outputs & numbers) {
    if (!formula->operands[operand].overwrites) formula->saved |= 1U << operand;
    formula->operands[operand].overwrites = 0;
    if (!(optional >> operand & 1)) add_incoming(r, formula->operands[operand]);
  }
  if (formula->saved) undo_output(r, formula->operands[__builtin_ctz(formula->saved)].node);
  reverse(r);
  KD_EACH_BIT(operand, sources) {
    kd_operand_declaration *own = add_gradient(r, formula->operands[operand], &formula->outputs);
    if (!own) break;
    const int gradient = r->gradient[formula->operands[operand].node];
    own->node = kd_broadcast(B, gradient, own->shape, own->rank);
    formula->optional |= (optional >> operand & 1) << (own - formula->operands);
  }
  formula->overwritten = 0;
  formula->is_gradient = true;
  kd_finish_formula(B);
  const bool fine =
      !r->builder.trouble[0] || kd_fail(error, "%s: %s", formula->name, r->builder.trouble);
  kd_append(formula->name, sizeof formula->name, "_grad");
  free(r);
  return fine;
}
