#include "graph/functions.h"

#include <math.h>
#include <string.h>

#include "graph/indexing.h"

typedef const kd_function *function;
typedef const kd_function_call *arguments;

static int elementwise(kd_builder *b, function f, arguments call) {
  return kd_apply3(b, f->primitive, call->nodes[0], call->nodes[1], call->nodes[2]);
}

/* Unlike a maximum's, its gradient at a tie is settled: `number` says so. */
static int relu(kd_builder *b, function f, arguments call) {
  kd_node node = *kd_node_at(b, kd_apply(b, f->primitive, call->nodes[0], KD_ZERO));
  node.number = 1;
  return kd_add_node(b, node);
}

static int along(kd_builder *b, function f, arguments call) {
  const kd_primitive primitive = f->primitive;
  int result = call->nodes[0];
  const int rank = kd_node_at(b, result)->rank;
  const bool reduces = primitive <= KD_NODE_LOGSUMEXP;
  if (call->count == 1 && rank > 1 && primitive != KD_NODE_SOFTMAX)
    return kd_refuse(b, "give the axis, such as -1");
  unsigned axes = call->count == 1 ? 1U << kd_axis_given(b, result, kd_constant(b, -1)) : 0;
  for (int i = 1; i < call->count; i++) axes |= 1U << kd_axis_given(b, result, call->nodes[i]);
  KD_EACH_BIT(axis, kd_node_at(b, result)->is_reduced ? axes : 0) {
    if (kd_node_at(b, result)->shape[axis] == KD_ONE)
      return kd_refuse(b, "an earlier reduction has kept this axis; give that one keepdims=False");
  }
  KD_EACH_BIT(axis, axes) result = kd_along(b, primitive, result, (int)axis);
  for (int axis = rank - 1; axis >= 0 && reduces && call->drops_axis; axis--)
    if (axes >> axis & 1) result = kd_without_axis(b, result, axis);
  return result;
}

/* With two numbers or two tensors, it is C's or PyTorch's. */
static int largest(kd_builder *b, function f, arguments call) {
  if (f->primitive == KD_NODE_MAX && call->count == 2 && !call->axis_at &&
      kd_is_number(b, call->nodes[0]) == kd_is_number(b, call->nodes[1]))
    return kd_apply(b, KD_NODE_MAXIMUM, call->nodes[0], call->nodes[1]);
  return along(b, f, call);
}

static int smallest(kd_builder *b, function f, arguments call) {
  kd_function_call negated = *call;
  for (int i = 0; i < call->count; i++)
    if (kd_is_number(b, call->nodes[i]) == kd_is_number(b, call->nodes[0]))
      negated.nodes[i] = kd_apply1(b, KD_NODE_NEGATE, call->nodes[i]);
  const int result = largest(b, f, &negated);
  return f->primitive == KD_NODE_WINNERS ? result : kd_apply1(b, KD_NODE_NEGATE, result);
}

/* One length may be -1, for what is left. */
static int reshape(kd_builder *b, function f, arguments call) {
  (void)f;
  const kd_node *from = kd_node_at(b, call->nodes[0]);
  int16_t shape[KD_MAX_RANK];
  int open = -1, count = KD_ONE, others = KD_ONE;
  for (int axis = 0; axis < call->count - 1; axis++) {
    const int length = call->nodes[axis + 1];
    if (open < 0 && kd_is_fixed(b, length) && kd_node_at(b, length)->trial == -1) {
      open = axis;
      continue;
    }
    shape[axis] = (int16_t)kd_as_axis(b, length);
    others = others == KD_ONE ? length : kd_apply(b, KD_NODE_MULTIPLY, others, length);
  }
  for (int axis = 0; open >= 0 && axis < from->rank; axis++)
    count = axis ? kd_apply(b, KD_NODE_MULTIPLY, count, from->shape[axis]) : from->shape[axis];
  if (open >= 0) shape[open] = (int16_t)kd_as_axis(b, kd_apply(b, KD_NODE_DIVIDE, count, others));
  return kd_reshaped(b, call->nodes[0], shape, call->count - 1);
}

/* The last two axes, unless others are given. */
static int transpose(kd_builder *b, function f, arguments call) {
  (void)f;
  const int input = call->nodes[0];
  if (call->count == 2) return kd_refuse(b, "give two axes, or none");
  const int first = kd_axis_given(b, input, call->count > 1 ? call->nodes[1] : kd_constant(b, -2));
  const int second = kd_axis_given(b, input, call->count > 1 ? call->nodes[2] : kd_constant(b, -1));
  return kd_transposed(b, input, first, second);
}

static int repeat(kd_builder *b, function f, arguments call) {
  (void)f;
  const int input = call->nodes[0], axis = kd_axis_given(b, input, call->nodes[2]);
  const int times = kd_as_axis(b, call->nodes[1]), apart = kd_with_axis(b, input, axis + 1);
  kd_node spread = *kd_node_at(b, apart), joined = *kd_node_at(b, input);
  if (b->trouble[0]) return KD_ZERO;
  spread.shape[axis + 1] = (int16_t)times;
  joined.shape[axis] =
      (int16_t)kd_as_axis(b, kd_apply(b, KD_NODE_MULTIPLY, joined.shape[axis], times));
  return kd_reshaped(b, kd_broadcast(b, apart, spread.shape, spread.rank), joined.shape,
                     joined.rank);
}

/* The last argument is the axis. */
static int concatenate(kd_builder *b, function f, arguments call) {
  const int parts = call->count - 1, axis = kd_axis_given(b, call->nodes[0], call->nodes[parts]);
  int starts[KD_MOST_ARGUMENTS] = {KD_ZERO}, result = KD_ZERO;
  for (int i = 0; i < parts; i++) {
    const kd_node *part = kd_node_at(b, call->nodes[i]);
    if (part->rank != kd_node_at(b, call->nodes[0])->rank)
      return kd_refuse(b, "the tensors differ in their number of axes");
    starts[i + 1] = i ? kd_apply(b, KD_NODE_ADD, starts[i], part->shape[axis]) : part->shape[axis];
  }
  const int length = kd_as_axis(b, starts[parts]);
  for (int i = 0; i < parts; i++) {
    const int part = kd_sliced(b, f->primitive, call->nodes[i], axis, starts[i], KD_ONE, length);
    result = i ? kd_apply(b, KD_NODE_ADD, result, part) : part;
  }
  return result;
}

static int broadcast_to(kd_builder *b, function f, arguments call) {
  kd_node ones = {.primitive = (int16_t)f->primitive, .input = {KD_ONE}};
  for (; ones.rank < call->count - 1; ones.rank++)
    ones.shape[ones.rank] = (int16_t)kd_as_axis(b, call->nodes[ones.rank + 1]);
  const kd_node *both =
      kd_node_at(b, kd_apply(b, KD_NODE_ADD, call->nodes[0], kd_add_node(b, ones)));
  return both->input[0];
}

/* `number` is the type. */
static int rounded(kd_builder *b, function f, arguments call) {
  if (kd_is_number(b, call->nodes[0])) return call->nodes[0];
  kd_node node = *kd_node_at(b, kd_apply1(b, f->primitive, call->nodes[0]));
  node.number = (int16_t)kd_dtype_named(f->names);
  return kd_add_node(b, node);
}

/* A choice between equals has no gradient. */
static int detach(kd_builder *b, function f, arguments call) {
  return kd_apply(b, f->primitive, call->nodes[0], call->nodes[0]);
}

static int with_sign_of(kd_builder *b, int value, int size) {
  return kd_apply3(b, KD_NODE_WHERE, kd_apply(b, KD_NODE_LESS, value, KD_ZERO),
                   kd_apply1(b, KD_NODE_NEGATE, size), size);
}

static int whole_part(kd_builder *b, function f, arguments call) {
  const int value = call->nodes[0];
  if (kd_is_number(b, value)) return kd_apply(b, f->primitive, value, KD_ONE);
  return with_sign_of(b, value, kd_apply1(b, KD_NODE_FLOOR, kd_apply1(b, KD_NODE_ABS, value)));
}

static int through_logarithm(kd_builder *b, int base, int exponent) {
  return kd_apply1(b, KD_NODE_EXP,
                   kd_apply(b, KD_NODE_MULTIPLY, exponent, kd_apply1(b, KD_NODE_LOG, base)));
}

/* The exponent is a number, and where it is whole the base may be negative. */
static int signed_power(kd_builder *b, int base, int exponent) {
  const int size = through_logarithm(b, kd_apply1(b, KD_NODE_ABS, base), exponent);
  const int odd = with_sign_of(b, base, size);
  const int is_odd = kd_apply(b, KD_NODE_REMAINDER, exponent, kd_constant(b, 2));
  const int is_whole =
      kd_apply(b, KD_NODE_EQUAL, exponent, kd_apply(b, KD_NODE_QUOTIENT, exponent, KD_ONE));
  int result = kd_apply3(b, KD_NODE_WHERE, is_odd, odd, size);
  result = kd_apply3(b, KD_NODE_WHERE, is_whole, result, through_logarithm(b, base, exponent));
  result = kd_apply3(b, KD_NODE_WHERE, kd_apply(b, KD_NODE_EQUAL, exponent, KD_ONE), base, result);
  return kd_apply3(b, KD_NODE_WHERE, exponent, result, KD_ONE);
}

int kd_power(kd_builder *b, int base, int exponent) {
  enum { MOST_FACTORS = 16 };
  if (kd_is_number(b, base) && kd_is_number(b, exponent))
    return kd_apply(b, KD_NODE_POWER, base, exponent);
  const double value = kd_is_fixed(b, exponent) ? kd_node_at(b, exponent)->trial : NAN;
  if (fabs(value) == 0.5) return kd_apply1(b, value > 0 ? KD_NODE_SQRT : KD_NODE_RSQRT, base);
  if (!kd_is_number(b, exponent) || value > floor(value))
    return through_logarithm(b, base, exponent);
  if (value == 0 || !(fabs(value) <= MOST_FACTORS)) return signed_power(b, base, exponent);
  int result = base;
  for (int i = 1; i < fabs(value); i++) result = kd_apply(b, KD_NODE_MULTIPLY, result, base);
  return value < 0 ? kd_apply1(b, KD_NODE_RECIPROCAL, result) : result;
}

#define DEFINED(names, least, most, text)                                                          \
  { names, least, most, .definition = (text) }
#define BUILT(names, least, most, build, primitive)                                                \
  { names, least, most, build, KD_NODE_##primitive, NULL }

/* An argument that a definition is not given is -1. */
static const kd_function functions[] = {
    BUILT("abs fabs", 1, 1, elementwise, ABS),
    BUILT("sqrt sqrtf", 1, 1, elementwise, SQRT),
    BUILT("rsqrt", 1, 1, elementwise, RSQRT),
    BUILT("reciprocal", 1, 1, elementwise, RECIPROCAL),
    BUILT("exp", 1, 1, elementwise, EXP),
    BUILT("log", 1, 1, elementwise, LOG),
    BUILT("tanh", 1, 1, elementwise, TANH),
    BUILT("erf", 1, 1, elementwise, ERF),
    BUILT("sin", 1, 1, elementwise, SIN),
    BUILT("cos", 1, 1, elementwise, COS),
    BUILT("sigmoid", 1, 1, elementwise, SIGMOID),
    BUILT("softplus", 1, 1, elementwise, SOFTPLUS),
    BUILT("relu", 1, 1, relu, MAXIMUM),
    BUILT("maximum", 2, 2, elementwise, MAXIMUM),
    BUILT("where", 3, 3, elementwise, WHERE),
    DEFINED("minimum", 2, 2, "-maximum(-a, -b)"),
    DEFINED("clip clamp", 3, 3, "minimum(maximum(a, b), c)"),
    DEFINED("square", 1, 1, "a * a"),
    DEFINED("pow power", 2, 2, "a ** b"),
    DEFINED("exp2", 1, 1, "exp(a * log(2))"),
    DEFINED("log2", 1, 1, "log(a) / log(2)"),
    DEFINED("expm1", 1, 1, "exp(a) - 1"),
    DEFINED("log1p", 1, 1, "log(1 + a)"),
    DEFINED("leaky_relu", 2, 2, "where(a > 0, a, a * b)"),
    DEFINED("silu swish", 1, 1, "a * sigmoid(a)"),
    DEFINED("gelu", 1, 1, "0.5 * a * (1 + erf(a / sqrt(2)))"),
    DEFINED("gelu_tanh", 1, 1, "0.5 * a * (1 + tanh(sqrt(2 / pi) * (a + 0.044715 * a ** 3)))"),
    BUILT("sum", 1, KD_MOST_ARGUMENTS, along, SUM),
    BUILT("mean", 1, KD_MOST_ARGUMENTS, along, MEAN),
    BUILT("max amax", 1, KD_MOST_ARGUMENTS, largest, MAX),
    BUILT("min amin", 1, KD_MOST_ARGUMENTS, smallest, MAX),
    BUILT("argmax", 1, 2, along, WINNERS),
    BUILT("argmin", 1, 2, smallest, WINNERS),
    BUILT("variance var", 1, 2, along, VARIANCE),
    BUILT("logsumexp", 1, 2, along, LOGSUMEXP),
    BUILT("softmax", 1, 2, along, SOFTMAX),
    BUILT("cumsum", 1, 2, along, CUMSUM),
    BUILT("cumprod", 1, 2, along, CUMPROD),
    DEFINED("log_softmax", 1, 2, "a - logsumexp(a, b)"),
    DEFINED("normalize", 2, 3, "(a - mean(a, c)) * rsqrt(variance(a, c) + b)"),
    DEFINED("matmul", 2, 2, "a @ b"),
    BUILT("arange", 1, 1, kd_build_arange, ARANGE),
    BUILT("detach", 1, 1, detach, EITHER),
    BUILT("trunc", 1, 1, whole_part, QUOTIENT),
    BUILT("floor", 1, 1, elementwise, FLOOR),
    DEFINED("ceil", 1, 1, "-floor(-a)"),
    BUILT("round rint", 1, 1, elementwise, ROUND),
    BUILT("within", 3, 3, elementwise, WITHIN),
    BUILT("f16", 1, 1, rounded, STORED),
    BUILT("bf16", 1, 1, rounded, STORED),
    BUILT("f32", 1, 1, rounded, STORED),
    BUILT("broadcast_to", 2, KD_MOST_ARGUMENTS, broadcast_to, BROADCAST),
    BUILT("take", 3, 4, kd_build_take, TAKE),
    BUILT("add_at", 4, 4, kd_build_add_at, ADD_AT),
    BUILT("reshape", 2, KD_MOST_ARGUMENTS, reshape, RESHAPE),
    BUILT("transpose swapaxes", 1, 3, transpose, TRANSPOSE),
    BUILT("repeat repeat_interleave", 3, 3, repeat, BROADCAST),
    BUILT("concatenate cat", 3, KD_MOST_ARGUMENTS, concatenate, EMBED),
    BUILT("take_along_axis", 3, 3, kd_build_take_along_axis, ARANGE),
};

const kd_function *kd_function_named(const char *name) {
  for (int i = 0; i < KD_COUNT(functions); i++)
    if (kd_among(name, functions[i].names)) return &functions[i];
  return NULL;
}

const kd_function *kd_nth_function(int n) { return n < KD_COUNT(functions) ? &functions[n] : NULL; }

void kd_list_functions(char *text, size_t size) {
  for (int i = 0; i < KD_COUNT(functions); i++)
    kd_append(text, size, " %.*s", (int)strcspn(functions[i].names, " "), functions[i].names);
}
