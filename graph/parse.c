/* A formula's header and statements. */
#include "graph/parse.h"

#include <stdlib.h>
#include <string.h>

#include "graph/expression.h"

static kd_token take_name(kd_parser *p, const char *wanted) {
  const kd_token name = p->token;
  if (name.kind == KD_TOKEN_NAME)
    kd_next_token(&p->token);
  else
    kd_unexpected(p, wanted);
  return name;
}

static void skip_newlines(kd_parser *p) {
  while (p->token.kind == KD_TOKEN_NEWLINE) kd_next_token(&p->token);
}

/* Gives its number, or -1. */
static int add_operand(kd_parser *p, const kd_token *name) {
  kd_formula *formula = p->builder.formula;
  if (formula->operand_count == KD_OPERANDS)
    kd_refuse(&p->builder, "there may be at most %d tensors", KD_OPERANDS);
  if (kd_has_failed(p)) return kd_blame_place(p, name->start, -1);
  memcpy(formula->operands[formula->operand_count].name, name->text, KD_NAME_SIZE - 1);
  return formula->operand_count++;
}

static int parse_length(kd_parser *p) {
  const char *at = p->token.start;
  p->declares = true;
  const int length = kd_as_axis(&p->builder, kd_parse_arithmetic(p));
  p->declares = false;
  return kd_blame_place(p, at, length);
}

/* target[rows] in cols | ignore_index */
static void parse_domain(kd_parser *p, int operand) {
  kd_formula *formula = p->builder.formula;
  formula->indexes |= 1U << operand;
  formula->operands[operand].bound = parse_length(p);
  if (!kd_accept(p, "|")) return;
  const kd_token name = take_name(p, "an attribute");
  formula->operands[operand].spare_index = kd_variable_named(formula, name.text);
  if (formula->operands[operand].spare_index < KD_FIRST_ATTRIBUTE)
    kd_blame_place(p, name.start,
                   kd_refuse(&p->builder, "give an attribute that stands before it"));
}

/* weight[cols] as f32. Gives 0 if there is none. */
static kd_dtype parse_type(kd_parser *p, bool of_indexes) {
  if (!kd_accept(p, "as")) return 0;
  const kd_token name = take_name(p, "a type");
  const kd_dtype dtype = kd_dtype_named(name.text);
  if (of_indexes ? dtype != KD_I32 && dtype != KD_I64 : !dtype || !kd_is_float(dtype))
    kd_refuse(&p->builder, "give %s", of_indexes ? "i32 or i64" : "f32, f64, f16 or bf16");
  return kd_blame_place(p, name.start, dtype);
}

static void parse_input(kd_parser *p, const kd_token *name) {
  kd_builder *b = &p->builder;
  kd_check_new_name(p, name);
  const int operand = add_operand(p, name);
  if (operand < 0) return;
  kd_operand_declaration *input = &b->formula->operands[operand];
  do input->shape[input->rank++] = (int16_t)parse_length(p);
  while (input->rank < KD_MAX_RANK && kd_accept(p, ","));
  if (kd_token_is(&p->token, ",")) kd_refuse(b, "a tensor has at most %d axes", KD_MAX_RANK);
  kd_expect(p, "]");
  kd_node leaf = {.primitive = KD_NODE_INPUT, .number = (int16_t)operand, .rank = input->rank};
  memcpy(leaf.shape, input->shape, sizeof leaf.shape);
  kd_bind(p, name->text, input->node = kd_add_node(b, leaf), false);
  b->formula->inputs |= 1U << operand;
  if (kd_accept(p, "in")) {
    parse_domain(p, operand);
  } else if (kd_accept(p, "=")) {
    const int value = kd_parse_arithmetic(p);
    if (!kd_is_fixed(b, value)) kd_refuse(b, "give the number that stands for an absent tensor");
    input->absent = kd_node_at(b, value)->trial;
    b->formula->optional |= 1U << operand;
  } else if (kd_accept(p, ">=")) {
    kd_expect(p, "0");
    input->not_negative = true;
  }
  input->dtype = parse_type(p, b->formula->indexes >> operand & 1);
}

/* An attribute with its values, or a size with the one that it has by default. */
static void parse_values(kd_parser *p, const kd_token *name) {
  kd_builder *b = &p->builder;
  kd_formula *formula = b->formula;
  int variable = kd_variable_named(formula, name->text);
  const bool is_size = variable >= 0 && variable < KD_SIZES && !formula->variables[variable].count;
  if (!is_size) kd_check_new_name(p, name);
  if (!is_size && formula->attributes == KD_NAMED_ATTRIBUTES)
    kd_refuse(b, "there may be at most %d attributes", KD_NAMED_ATTRIBUTES);
  if (kd_has_failed(p)) return;
  if (!is_size) variable = KD_FIRST_ATTRIBUTE + formula->attributes++;
  kd_variable_declaration *own = &formula->variables[variable];
  memcpy(own->name, name->text, KD_NAME_SIZE - 1);
  own->is_integer = true;
  do {
    const kd_node *value = kd_node_at(b, own->values[own->count++] = kd_parse_arithmetic(p));
    if (!value->is_number || value->variables >> KD_SIZES)
      kd_refuse(b, "the value of %s must be made of sizes and numbers", own->name);
    own->is_integer &= is_size || value->is_integer;
  } while (!is_size && own->count < KD_ALTERNATIVES && kd_accept(p, "|"));
  if (!is_size && kd_token_is(&p->token, "|"))
    kd_refuse(b, "an attribute has at most %d values", KD_ALTERNATIVES);
  if (!is_size) kd_bind(p, own->name, kd_variable(b, variable), false);
}

static void parse_parameter(kd_parser *p) {
  const kd_token name = take_name(p, "a name");
  if (kd_accept(p, "["))
    parse_input(p, &name);
  else if (kd_accept(p, "="))
    parse_values(p, &name);
  else
    kd_declare_size(p, &name);
  kd_blame_place(p, name.start, KD_ZERO);
}

static void add_output(kd_parser *p, const kd_token *name, bool optional) {
  kd_builder *b = &p->builder;
  kd_formula *formula = b->formula;
  const kd_binding *binding = kd_binding_of(p, name->text);
  const int input = kd_operand_named(formula, name->text);
  const bool in_place = input >= 0 && (formula->inputs & ~formula->overwritten) >> input & 1;
  if (!binding || !binding->assigned)
    kd_refuse(b, "no line gives the output %s", name->text);
  else if (!kd_node_at(b, binding->node)->operands)
    kd_refuse(b, "nothing uses %s, and it depends on no input, so it is no output", name->text);
  if (!in_place) kd_check_new_name(p, name);
  const int operand = add_operand(p, name);
  if (operand < 0 || !binding) return;
  kd_operand_declaration *output = &formula->operands[operand];
  const kd_node *node = kd_node_at(b, output->node = binding->node);
  const bool indexes = node->primitive == KD_NODE_WINNERS;
  for (int axis = 0; axis < node->rank; axis++)
    if ((in_place || node->shape[axis] != KD_ONE) && !(indexes && axis == node->axis))
      output->shape[output->rank++] = node->shape[axis];
  if (!output->rank) output->shape[output->rank++] = KD_ONE;
  formula->outputs |= 1U << operand;
  formula->optional |= (unsigned)optional << operand;
  formula->indexes |= (unsigned)indexes << operand;
  if (!in_place) return;
  if (memcmp(output->shape, formula->operands[input].shape, sizeof output->shape) != 0 ||
      (formula->optional | formula->indexes) & (1U << input | 1U << operand))
    kd_refuse(b, "%s is written in place, so it must keep its shape, and be there and hold numbers",
              name->text);
  output->overwrites = input + 1;
  formula->overwritten |= 1U << input;
}

/* With `adding` unset it only reads past them, since their lines are yet to come. */
static void parse_outputs(kd_parser *p, bool adding) {
  do {
    const kd_token name = take_name(p, "an output");
    const bool optional = kd_accept(p, "?");
    const kd_dtype dtype = parse_type(p, false);
    kd_formula *formula = p->builder.formula;
    if (adding) add_output(p, &name, optional);
    if (adding && !kd_has_failed(p)) {
      formula->operands[formula->operand_count - 1].dtype = dtype;
      if (dtype && (formula->indexes >> (formula->operand_count - 1) ||
                    formula->operands[formula->operand_count - 1].overwrites))
        kd_refuse(&p->builder, "the type of %s cannot be set", name.text);
    }
    kd_blame_place(p, name.start, KD_ZERO);
  } while (kd_accept(p, ","));
}

typedef struct {
  const char *start;
  kd_token mistaken;                /* the statement of that mistake, if it has been found */
  kd_token lines[KD_MOST_NAMES];    /* where each name was last given */
  kd_token others[KD_MAX_MISTAKES]; /* the statement of each mistake */
} body;

static int parse_value(kd_parser *p) {
  kd_expect(p, "=");
  const int node = kd_parse_expression(p);
  if (p->token.kind > KD_TOKEN_NEWLINE) kd_unexpected(p, "the end of the line");
  return node;
}

/* mistake "the tanh form of GELU": y = gelu_tanh(x) */
static void note_mistake(kd_parser *p, body *text) {
  kd_formula *formula = p->builder.formula;
  if (formula->mistake_count == KD_MAX_MISTAKES) {
    kd_refuse(&p->builder, "there may be at most %d mistakes", KD_MAX_MISTAKES);
    return;
  }
  memcpy(formula->mistakes[formula->mistake_count], p->token.text, sizeof formula->mistakes[0]);
  kd_next_token(&p->token);
  kd_expect(p, ":");
  skip_newlines(p);
  text->others[formula->mistake_count++] = p->token;
  const kd_token name = take_name(p, "a name");
  const kd_binding *binding = kd_binding_of(p, name.text);
  if (!binding || !binding->assigned)
    kd_refuse(&p->builder, "a mistake stands for an earlier line, and none gives %s", name.text);
  while (p->token.kind > KD_TOKEN_NEWLINE) kd_next_token(&p->token);
}

/* require cols % 8 == 0 and rows > 1 */
static void require_each(kd_builder *b, int condition) {
  const kd_node *node = kd_node_at(b, condition);
  if (!node->is_number) {
    kd_refuse(b, "a condition is about sizes and attributes, not tensors");
  } else if (node->primitive == KD_NODE_WHERE && node->input[2] == KD_ZERO) {
    require_each(b, node->input[0]);
    require_each(b, node->input[1]);
  } else {
    kd_require(b, condition);
  }
}

/* usual rows = 4096, cols = 393216 */
static void parse_usual(kd_parser *p) {
  kd_builder *b = &p->builder;
  do {
    const kd_token name = take_name(p, "a size");
    const int size = kd_variable_named(b->formula, name.text);
    kd_expect(p, "=");
    const int value = kd_parse_arithmetic(p);
    const double length = kd_node_at(b, value)->trial;
    if (size < 0 || size >= KD_SIZES || !kd_is_fixed(b, value) ||
        !kd_reckon(KD_NODE_IS_COUNT, length, 0, 0))
      kd_blame_place(p, name.start, kd_refuse(b, "give a size, and a whole number from 1"));
    else
      b->formula->variables[size].usual = length;
  } while (kd_accept(p, ","));
}

static void parse_statement(kd_parser *p, body *text) {
  const kd_token name = take_name(p, "a name");
  if (kd_token_is(&name, "mistake") && p->token.kind == KD_TOKEN_STRING) {
    note_mistake(p, text);
  } else if (kd_among(name.text, "require usual") && !kd_token_is(&p->token, "=")) {
    if (kd_among(name.text, "usual"))
      parse_usual(p);
    else
      require_each(&p->builder, kd_parse_expression(p));
    if (p->token.kind > KD_TOKEN_NEWLINE) kd_unexpected(p, "the end of the line");
  } else if (kd_variable_named(p->builder.formula, name.text) >= 0) {
    kd_refuse(&p->builder, "%s is given by the call, and cannot be set", name.text);
  } else {
    int node = parse_value(p);
    if (kd_token_is(&text->mistaken, name.text)) {
      const kd_token after = p->token;
      p->token = text->mistaken;
      kd_next_token(&p->token);
      node = parse_value(p);
      p->token = after;
    }
    kd_bind(p, name.text, node, true);
    if (!kd_has_failed(p)) text->lines[kd_binding_of(p, name.text) - p->names] = name;
  }
  kd_blame_place(p, name.start, KD_ZERO);
}

static void parse_header(kd_parser *p) {
  skip_newlines(p);
  kd_accept(p, "def");
  const kd_token name = take_name(p, "the operator's name");
  memcpy(p->builder.formula->name, name.text, KD_NAME_SIZE - 1);
  kd_expect(p, "(");
  do parse_parameter(p);
  while (kd_accept(p, ",") && !kd_token_is(&p->token, ")"));
  kd_expect(p, ")");
}

static void parse_all(kd_parser *p, kd_formula *formula, body *text) {
  *p = (kd_parser){.builder = kd_start_formula(formula), .token = kd_first_token(text->start)};
  parse_header(p);
  const bool lists_outputs = kd_accept(p, "->");
  const kd_token outputs = p->token;
  if (lists_outputs) parse_outputs(p, false);
  kd_expect(p, ":");
  for (skip_newlines(p); p->token.kind != KD_TOKEN_END && !kd_has_failed(p); skip_newlines(p))
    parse_statement(p, text);
  const char *end = p->token.start;
  p->token = outputs;
  if (lists_outputs) parse_outputs(p, true);
  for (int i = 0; !lists_outputs && i < p->name_count && !kd_has_failed(p); i++) {
    if (p->names[i].assigned && !p->names[i].used) add_output(p, &text->lines[i], false);
    kd_blame_place(p, text->lines[i].start, KD_ZERO);
  }
  if (!(formula->outputs & ~formula->optional))
    kd_refuse(&p->builder, "there is no output: give a line such as y = x + 1");
  kd_finish_formula(&p->builder);
  kd_blame_place(p, end, KD_ZERO);
}

static bool conclude(kd_parser *p, const char *text, kd_error *error) {
  const bool fine = !kd_has_failed(p);
  int line, column;
  kd_locate(text, p->blamed ? p->blamed : text, &line, &column);
  if (!fine) kd_fail(error, "%d:%d: %s", line, column, p->builder.trouble);
  free(p);
  return fine;
}

/* Each mistake is read in the place of its line, so that its errors show at once. */
bool kd_parse_formula(const char *text, int mistake, kd_formula *formula, kd_error *error) {
  if (strlen(text) >= KD_MAX_FORMULA)
    return kd_fail(error, "1:1: a formula is limited to %d KiB", KD_MAX_FORMULA >> 10);
  kd_parser *p = kd_allocate(1, sizeof *p);
  body *lines = kd_allocate(1, sizeof *lines);
  lines->start = text;
  parse_all(p, formula, lines);
  const int count = formula->mistake_count;
  for (int turn = 1; count && turn <= count + 1 && !kd_has_failed(p); turn++) {
    const int which = turn <= count ? turn : mistake;
    lines->mistaken = which ? lines->others[which - 1] : (kd_token){0};
    parse_all(p, formula, lines);
  }
  free(lines);
  return conclude(p, text, error);
}

static void add_conditions(kd_builder *b, int condition) {
  const kd_node *node = kd_node_at(b, condition);
  kd_formula *formula = b->formula;
  const int count = formula->condition_count + formula->usage.conditions;
  if (node->primitive == KD_NODE_WHERE && node->input[2] == KD_ZERO) {
    add_conditions(b, node->input[0]);
    add_conditions(b, node->input[1]);
  } else if (count == KD_MAX_CONDITIONS) {
    kd_refuse(b, "there may be at most %d conditions on the sizes", KD_MAX_CONDITIONS);
  } else {
    formula->conditions[count] = (int16_t)condition;
    formula->usage.conditions++;
    formula->usage.varied |= node->variables & (((uint64_t)1 << KD_VARIABLES) - 1);
  }
}

bool kd_parse_condition(const char *text, kd_formula *formula, kd_error *error) {
  kd_parser *p = kd_allocate(1, sizeof *p);
  kd_builder *b = &p->builder;
  *p = (kd_parser){
      .builder = {.formula = formula}, .token = {.next = text, .depth = 1}, .is_c = true};
  kd_next_token(&p->token);
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    kd_bind(p, formula->variables[variable].name, kd_variable(b, (int)variable), false);
  }
  KD_EACH_BIT(operand, formula->usage.varied >> KD_FIRST_STRIDE) {
    char *name = kd_format("%s_stride", formula->operands[operand].name);
    kd_bind(p, name, kd_variable(b, KD_FIRST_STRIDE + (int)operand), false);
    free(name);
  }
  const int own_conditions = formula->condition_count, condition = kd_parse_expression(p);
  skip_newlines(p);
  if (p->token.kind != KD_TOKEN_END) kd_unexpected(p, "an operator such as == or &&");
  if (!kd_is_number(b, condition) || formula->condition_count > own_conditions)
    kd_refuse(b, "a condition is about sizes and attributes");
  if (!kd_has_failed(p)) add_conditions(b, condition);
  return conclude(p, text, error);
}
