#include "graph/expression.h"

#include <math.h>
#include <string.h>

#include "graph/functions.h"

enum { DEEPEST = 64 };

/* A definition sees only its arguments, and its errors are those of the call. */
static int expand(kd_parser *p, const kd_function *function, const kd_function_call *call) {
  const kd_token after = p->token;
  const int first_name = p->first_name, name_count = p->first_name = p->name_count;
  for (int i = 0; i < 3; i++)
    kd_bind(p, (const char[]){(char)('a' + i), '\0'},
            i < call->count ? call->nodes[i] : kd_constant(&p->builder, -1), false);
  p->token = kd_first_token(function->definition);
  const int node = kd_parse_expression(p);
  p->token = after;
  p->first_name = first_name;
  p->name_count = name_count;
  p->blamed = NULL;
  return node;
}

/* Whether a bracket starts a list, or only groups the start of an expression. */
static bool starts_list(kd_token token) {
  if (!kd_token_is(&token, "(")) return kd_token_is(&token, "[");
  const int depth = token.depth;
  for (; token.kind != KD_TOKEN_END && token.depth >= depth; kd_next_token(&token))
    if (token.depth == depth && kd_token_is(&token, ",")) return true;
  return false;
}

static void add_argument(kd_parser *p, kd_function_call *call) {
  const int node = kd_parse_expression(p);
  if (call->count == KD_MOST_ARGUMENTS)
    kd_refuse(&p->builder, "a function takes at most %d arguments", KD_MOST_ARGUMENTS);
  else
    call->nodes[call->count++] = node;
}

static void parse_argument(kd_parser *p, kd_function_call *call) {
  const kd_token keyword = p->token;
  kd_token after = keyword;
  kd_next_token(&after);
  if (keyword.kind == KD_TOKEN_NAME && kd_token_is(&after, "=")) {
    kd_next_token(&after);
    p->token = after;
    if (kd_among(keyword.text, "keepdims keepdim")) {
      call->drops_axis = kd_parse_expression(p) == KD_ZERO;
      return;
    }
    if (!kd_among(keyword.text, "axis dim eps"))
      kd_blame_place(p, keyword.start,
                     kd_refuse(&p->builder, "no function takes %s=; give the arguments in order",
                               keyword.text));
    *(kd_among(keyword.text, "eps") ? &call->eps_at : &call->axis_at) = call->count + 1;
  }
  if (!starts_list(p->token)) {
    add_argument(p, call);
    return;
  }
  const char *closing = kd_token_is(&p->token, "[") ? "]" : ")";
  kd_next_token(&p->token);
  do add_argument(p, call);
  while (kd_accept(p, ",") && !kd_token_is(&p->token, closing));
  kd_expect(p, closing);
}

/* Arguments go by their place, so a keyword in another's place would be misread. */
static bool has_keywords_in_place(const kd_token *name, const kd_function_call *call) {
  if (!kd_among(name->text, "normalize")) return !call->eps_at;
  return (!call->eps_at || call->eps_at == 2) && (!call->axis_at || call->axis_at == 3);
}

static int call_function(kd_parser *p, const kd_token *name, const kd_function_call *call) {
  kd_builder *b = &p->builder;
  const kd_function *function = kd_function_named(name->text);
  if (kd_has_failed(p)) return kd_blame_place(p, name->start, KD_ZERO);
  if (!function) {
    kd_refuse(b, "there is no function '%s'; they are:", name->text);
    kd_list_functions(b->trouble, sizeof b->trouble);
  } else if (call->count < function->least || call->count > function->most) {
    kd_refuse(b, "%s takes at %s %d argument%s", name->text,
              call->count < function->least ? "least" : "most",
              call->count < function->least ? function->least : function->most,
              (call->count < function->least ? function->least : function->most) == 1 ? "" : "s");
  } else if (!has_keywords_in_place(name, call)) {
    kd_refuse(b, "eps= belongs in normalize(x, eps, axis), with the arguments in that order");
  } else {
    return kd_blame_place(p, name->start,
                          function->build ? function->build(b, function, call)
                                          : expand(p, function, call));
  }
  return kd_blame_place(p, name->start, KD_ZERO);
}

/* `call` holds what stood before the dot, if anything. */
static int parse_call(kd_parser *p, const kd_token *name, kd_function_call call) {
  kd_expect(p, "(");
  for (bool more = true; more && !kd_has_failed(p) && !kd_token_is(&p->token, ")");
       more = kd_accept(p, ","))
    parse_argument(p, &call);
  kd_expect(p, ")");
  return call_function(p, name, &call);
}

static int parse_name(kd_parser *p) {
  static const struct {
    const char *name;
    double value;
  } constants[] = {{"inf", INFINITY}, {"pi", M_PI}, {"True", 1},
                   {"False", 0},      {"true", 1},  {"false", 0}};
  kd_builder *b = &p->builder;
  const kd_token name = p->token;
  kd_next_token(&p->token);
  kd_binding *binding = kd_binding_of(p, name.text);
  if (!binding && kd_among(name.text, "np numpy torch F math") && kd_accept(p, "."))
    return p->token.kind == KD_TOKEN_NAME ? parse_name(p) : kd_unexpected(p, "a name");
  if (kd_token_is(&p->token, "(")) return parse_call(p, &name, (kd_function_call){0});
  if (binding) {
    binding->used = true;
    /* The reference stores what it names. */
    const kd_node *node = kd_node_at(b, binding->node);
    return binding->assigned && !node->is_given && node->operands
               ? kd_blame_place(p, name.start, kd_apply1(b, KD_NODE_STORED, binding->node))
               : binding->node;
  }
  for (int i = 0; i < KD_COUNT(constants); i++)
    if (strcmp(name.text, constants[i].name) == 0) return kd_constant(b, constants[i].value);
  if (p->declares) return kd_declare_size(p, &name);
  kd_refuse(b, "nothing is named '%s'; the names are:", name.text);
  for (int i = p->first_name; i < p->name_count; i++)
    kd_append(b->trouble, sizeof b->trouble, " %s", p->names[i].name);
  return kd_blame_place(p, name.start, KD_ZERO);
}

static bool ends_item(const kd_parser *p) {
  return kd_token_is(&p->token, ":") || kd_token_is(&p->token, ",") || kd_token_is(&p->token, "]");
}

/* A place along an axis. It counts from the end if it is negative for sizes that are large and
 * alike, as -n is and m - n is not. */
static int parse_place(kd_parser *p, int length, int otherwise) {
  kd_builder *b = &p->builder;
  const int place = ends_item(p) ? otherwise : kd_parse_arithmetic(p);
  const kd_node *node = kd_node_at(b, place);
  if (!node->is_number || node->variables >> KD_SIZES)
    return kd_refuse(b, "an index must be made of sizes and numbers; see take_along_axis");
  double alike[KD_SIZES];
  for (int size = 0; size < KD_SIZES; size++) alike[size] = 0x1p24;
  return kd_number_of(b->formula, place, alike) < 0 ? kd_apply(b, KD_NODE_ADD, length, place)
                                                    : place;
}

/* With a step, the stretch from the start of its first period must be whole periods. */
static int slice(kd_builder *b, int tensor, int axis, int start, int stop, int step) {
  const int whole = kd_node_at(b, tensor)->shape[axis];
  const double period = kd_node_at(b, step)->trial, first = kd_node_at(b, start)->trial;
  if (!kd_is_fixed(b, step) || !kd_reckon(KD_NODE_IS_COUNT, period, 0, 0))
    return kd_refuse(b, "a step must be a whole number from 1");
  if ((kd_is_fixed(b, start) && !kd_reckon(KD_NODE_IS_COUNT, first + 1, 0, 0)) ||
      (kd_is_fixed(b, stop) && kd_is_fixed(b, whole) &&
       kd_node_at(b, stop)->trial > kd_node_at(b, whole)->trial))
    return kd_refuse(b, "an index must be a whole number within its axis");
  const int from = kd_is_fixed(b, start) ? kd_constant(b, first - fmod(first, period)) : start;
  int length = from == KD_ZERO ? stop : kd_apply(b, KD_NODE_SUBTRACT, stop, from);
  if (step != KD_ONE) length = kd_apply(b, KD_NODE_DIVIDE, length, step);
  const kd_node *end = kd_node_at(b, stop);
  const bool ends_next =
      end->primitive == KD_NODE_ADD && end->input[0] == start && end->input[1] == KD_ONE;
  length = ends_next && step == KD_ONE ? KD_ONE : kd_as_axis(b, length);
  /* The length is known by its trial alone, which may have missed a small term of the start. */
  if (!kd_is_fixed(b, start))
    kd_require(
        b, kd_apply(b, KD_NODE_LESS,
                    kd_apply(b, KD_NODE_ADD, start, kd_apply(b, KD_NODE_MULTIPLY, length, step)),
                    kd_apply(b, KD_NODE_ADD, whole, kd_constant(b, period - 0.5))));
  if (start != KD_ZERO)
    kd_require(b, kd_apply1(b, KD_NODE_IS_COUNT, kd_apply(b, KD_NODE_ADD, start, KD_ONE)));
  if (stop != whole) kd_require(b, kd_apply(b, KD_NODE_LESS_EQUAL, stop, whole));
  return kd_sliced(b, KD_NODE_SLICE, tensor, axis, start, step, length);
}

/* How many of the items from here to the closing bracket stand for an axis. */
static int axes_left(kd_token token) {
  const int depth = token.depth - kd_token_is(&token, "(") + kd_token_is(&token, "]");
  int count = 0;
  for (bool starts = false; token.kind != KD_TOKEN_END && token.depth >= depth;
       kd_next_token(&token)) {
    count += starts && !kd_token_is(&token, "None");
    starts = token.depth == depth && kd_token_is(&token, ",");
  }
  return count;
}

/* Takes one item of a subscript, and moves `axis` past it. */
static int parse_item(kd_parser *p, int tensor, int *axis) {
  kd_builder *b = &p->builder;
  const kd_node *node = kd_node_at(b, tensor);
  if (kd_accept(p, "...")) {
    const int last = node->rank - axes_left(p->token);
    const bool kept = last > *axis && node->is_reduced && node->shape[last - 1] == KD_ONE;
    kd_token after = p->token;
    kd_next_token(&after);
    *axis = (int)kd_max(*axis, last - (kept && kd_token_is(&after, "None")));
    return tensor;
  }
  if (kd_accept(p, "None")) {
    /* NumPy's way to put back the axis of a reduction, which has kept it here. */
    const bool kept = *axis < node->rank && node->is_reduced && node->shape[*axis] == KD_ONE;
    ++*axis;
    return kept ? tensor : kd_with_axis(b, tensor, *axis - 1);
  }
  if (*axis == node->rank) return kd_refuse(b, "there are more indexes than axes");
  if (kd_token_is(&p->token, ",") || kd_token_is(&p->token, "]"))
    return kd_unexpected(p, "an index");
  const int whole = node->shape[*axis], start = parse_place(p, whole, KD_ZERO);
  if (!kd_accept(p, ":"))
    return kd_without_axis(
        b, slice(b, tensor, *axis, start, kd_apply(b, KD_NODE_ADD, start, KD_ONE), KD_ONE), *axis);
  const int stop = parse_place(p, whole, whole);
  const int step = kd_accept(p, ":") && !ends_item(p) ? kd_parse_arithmetic(p) : KD_ONE;
  return slice(b, tensor, (*axis)++, start, stop, step);
}

static int parse_suffixes(kd_parser *p, int node) {
  for (const char *at = p->token.start;; at = p->token.start) {
    if (kd_accept(p, "[")) {
      int axis = 0;
      do node = parse_item(p, node, &axis);
      while (kd_accept(p, ","));
      kd_blame_place(p, at, node);
      kd_expect(p, "]");
    } else if (kd_accept(p, ".")) {
      kd_token name = p->token;
      const kd_function_call call = {.count = 1, .nodes = {node}};
      if (name.kind != KD_TOKEN_NAME) return kd_unexpected(p, "a name");
      kd_next_token(&p->token);
      const bool transposes = kd_token_is(&name, "T") || kd_token_is(&name, "mT");
      if (transposes) strcpy(name.text, "transpose"); // NOLINT: it has room
      node = transposes ? call_function(p, &name, &call) : parse_call(p, &name, call);
    } else {
      return node;
    }
  }
}

/* A cast in C to an integer type, which is taken to be wide enough. */
static bool skip_cast(kd_parser *p) {
  static const char types[] = "int long unsigned size_t int64_t uint64_t int32_t uint32_t";
  if (!p->is_c || !kd_among(p->token.text, types)) return false;
  while (kd_among(p->token.text, types)) kd_next_token(&p->token);
  kd_expect(p, ")");
  return true;
}

static int negation(kd_builder *b, int node) { return kd_apply(b, KD_NODE_EQUAL, node, KD_ZERO); }

static int truncated(kd_builder *b, int node) {
  return kd_node_at(b, node)->is_integer ? node : kd_apply(b, KD_NODE_QUOTIENT, node, KD_ONE);
}

static int parse_factor(kd_parser *p);

static int parse_primary(kd_parser *p) {
  const kd_token token = p->token;
  if (token.kind == KD_TOKEN_NAME) return parse_name(p);
  if (token.kind == KD_TOKEN_NUMBER) {
    if (token.is_integer && token.value > 0 && token.text[0] == '0' && !strpbrk(token.text, "xX"))
      return kd_refuse(&p->builder, "write %s without its leading 0, which C reads as octal",
                       token.text);
    kd_next_token(&p->token);
    /* `number` tells 2.0 from 2. */
    return kd_add_node(&p->builder,
                       (kd_node){token.value, KD_NODE_CONSTANT, .number = !token.is_integer});
  }
  if (!kd_accept(p, "(")) return kd_unexpected(p, "a value");
  if (skip_cast(p)) return truncated(&p->builder, parse_factor(p));
  const int node = kd_parse_expression(p);
  kd_expect(p, ")");
  return node;
}

static int parse_unary(kd_parser *p) {
  kd_builder *b = &p->builder;
  if (kd_accept(p, "-")) return kd_apply1(b, KD_NODE_NEGATE, parse_factor(p));
  if (kd_accept(p, "+")) return parse_factor(p);
  if (kd_accept(p, "!") || (!p->is_c && kd_accept(p, "~"))) return negation(b, parse_factor(p));
  if (kd_accept(p, "~")) return kd_apply(b, KD_NODE_SUBTRACT, kd_constant(b, -1), parse_factor(p));
  const int base = parse_suffixes(p, parse_primary(p));
  return kd_accept(p, "**") ? kd_power(b, base, parse_factor(p)) : base;
}

static int nested(kd_parser *p, int (*parse)(kd_parser *)) {
  const char *at = p->token.start;
  if (++p->nesting > DEEPEST)
    kd_refuse(&p->builder, "an expression may nest at most %d deep", DEEPEST / 2);
  const int node = kd_has_failed(p) ? KD_ZERO : parse(p);
  p->nesting--;
  return kd_blame_place(p, at, node);
}

static int parse_factor(kd_parser *p) { return nested(p, parse_unary); }

typedef enum { OR = 1, AND, BIT_OR, BIT_XOR, BIT_AND, EQUALITY, ORDER, SHIFT, SUM, PRODUCT } level;

static const struct {
  const char *signs;
  level level;
  kd_primitive primitive;
} operators[] = {
    {"|| or", OR, KD_NODE_WHERE},      {"&& and", AND, KD_NODE_WHERE},
    {"|", BIT_OR, KD_NODE_BIT_OR},     {"^", BIT_XOR, KD_NODE_BIT_XOR},
    {"&", BIT_AND, KD_NODE_BIT_AND},   {"== !=", EQUALITY, KD_NODE_EQUAL},
    {"< >", ORDER, KD_NODE_LESS},      {"<= >=", ORDER, KD_NODE_LESS_EQUAL},
    {"<<", SHIFT, KD_NODE_MULTIPLY},   {">>", SHIFT, KD_NODE_QUOTIENT},
    {"+", SUM, KD_NODE_ADD},           {"-", SUM, KD_NODE_SUBTRACT},
    {"*", PRODUCT, KD_NODE_MULTIPLY},  {"/ //", PRODUCT, KD_NODE_DIVIDE},
    {"%", PRODUCT, KD_NODE_REMAINDER}, {"@", PRODUCT, KD_NODE_MATMUL},
};

static bool is_truth(const kd_builder *b, int node) {
  const kd_node *own = kd_node_at(b, node);
  if (own->primitive != KD_NODE_WHERE)
    return node <= KD_ONE || (own->primitive >= KD_NODE_LESS && own->primitive <= KD_NODE_EQUAL);
  return own->input[1] <= KD_ONE ? is_truth(b, own->input[2])
                                 : own->input[2] <= KD_ONE && is_truth(b, own->input[1]);
}

/* Unlike a quotient, it rounds down. */
static int shifted_right(kd_builder *b, int number, int power) {
  const int lost =
      kd_apply(b, KD_NODE_BIT_AND, number, kd_apply(b, KD_NODE_SUBTRACT, power, KD_ONE));
  return kd_apply(b, KD_NODE_QUOTIENT, kd_apply(b, KD_NODE_SUBTRACT, number, lost), power);
}

static int combine(kd_parser *p, int row, const char *sign, int left, int right) {
  kd_builder *b = &p->builder;
  const bool numbers = kd_is_number(b, left) && kd_is_number(b, right);
  const level own = operators[row].level;
  kd_primitive primitive = operators[row].primitive;
  if (p->is_c && own <= AND && !is_truth(b, right)) right = negation(b, negation(b, right));
  if (own == OR || (own == BIT_OR && !numbers))
    return kd_apply3(b, KD_NODE_WHERE, left, KD_ONE, right);
  if (own == AND || (own == BIT_AND && !numbers))
    return kd_apply3(b, KD_NODE_WHERE, left, right, KD_ZERO);
  if (primitive == KD_NODE_MATMUL) return kd_matmul(b, left, right);
  if (own == SHIFT) right = kd_apply(b, KD_NODE_POWER, kd_constant(b, 2), right);
  if (primitive == KD_NODE_QUOTIENT) return shifted_right(b, left, right);
  if (primitive == KD_NODE_DIVIDE && p->is_c && kd_node_at(b, left)->is_integer &&
      kd_node_at(b, right)->is_integer)
    primitive = KD_NODE_QUOTIENT;
  if (own == ORDER && sign[0] == '>') return kd_apply(b, primitive, right, left);
  const int node = kd_apply(b, primitive, left, right);
  if (strcmp(sign, "//") == 0 && primitive == KD_NODE_DIVIDE) return kd_as_axis(b, node);
  return sign[0] == '!' ? negation(b, node) : node;
}

static int parse_from(kd_parser *p, level least) {
  const bool denied = least <= BIT_OR && kd_accept(p, "not");
  int left = denied ? negation(&p->builder, parse_from(p, EQUALITY)) : parse_factor(p);
  bool compared = false;
  while (!kd_has_failed(p) && (p->token.kind == KD_TOKEN_SIGN || p->token.kind == KD_TOKEN_NAME)) {
    const kd_token sign = p->token;
    int row = 0;
    while (row < KD_COUNT(operators) && !kd_among(sign.text, operators[row].signs)) row++;
    if (row == KD_COUNT(operators) || operators[row].level < least) break;
    const bool compares = operators[row].level == EQUALITY || operators[row].level == ORDER;
    if (compares && compared && !p->is_c)
      return kd_blame_place(
          p, sign.start,
          kd_refuse(&p->builder, "comparisons do not chain; write (a < b) & (b < c)"));
    compared = compares;
    kd_next_token(&p->token);
    const int right = parse_from(p, operators[row].level + 1);
    left = kd_blame_place(p, sign.start, combine(p, row, sign.text, left, right));
  }
  return left;
}

int kd_parse_arithmetic(kd_parser *p) { return parse_from(p, SHIFT); }

static int parse_choice(kd_parser *p) {
  const int condition = parse_from(p, OR);
  if (!kd_accept(p, "?")) return condition;
  const int chosen = kd_parse_expression(p);
  kd_expect(p, ":");
  return kd_apply3(&p->builder, KD_NODE_WHERE, condition, chosen, kd_parse_expression(p));
}

int kd_parse_expression(kd_parser *p) { return nested(p, parse_choice); }
