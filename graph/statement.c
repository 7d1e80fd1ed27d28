#include "graph/statement.h"

#include <stdlib.h>
#include <string.h>

#include "graph/parse.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Past a comment or a string that starts here, or else past one character. */
static const char *skip(const char *at) {
  if (strncmp(at, "//", 2) == 0) return at + strcspn(at, "\n");
  const char *closing = strncmp(at, "/*", 2) == 0 ? "*/" : *at == '"' ? "\"" : NULL;
  const char *end = closing ? strstr(at + strlen(closing), closing) : NULL;
  return end ? end + strlen(closing) : at + 1;
}

/* A function that is called, a member and a name in a namespace are other things. */
const char *kd_find_identifier(const char *text, const char *name) {
  for (const char *at = text; *at;) {
    const size_t length = strspn(at, LETTERS);
    const char *after = at + length + strspn(at + length, " \t\n");
    const bool is_member =
        at > text && (at[-1] == '.' ||
                      (at > text + 1 && (!strncmp(at - 2, "->", 2) || !strncmp(at - 2, "::", 2))));
    if (length == strlen(name) && strncmp(at, name, length) == 0 && !is_member && *after != '(' &&
        strncmp(after, "<<<", 3) != 0 && strncmp(after, "::", 2) != 0)
      return at;
    at = length ? at + length : skip(at);
  }
  return NULL;
}

static void read_statement(kd_formula *formula, const char *statement) {
  kd_usage *usage = &formula->usage;
  usage->by_statement = true;
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    if (kd_find_identifier(statement, formula->variables[variable].name))
      usage->varied |= (uint64_t)1 << variable;
  }
  KD_EACH_BIT(operand, formula->inputs | formula->outputs | formula->saved) {
    char *stride = kd_format("%s_stride", formula->operands[operand].name);
    if (kd_find_identifier(statement, formula->operands[operand].name))
      usage->named |= 1U << operand;
    if (kd_find_identifier(statement, stride))
      usage->varied |= (uint64_t)1 << (KD_FIRST_STRIDE + operand);
    free(stride);
  }
}

static bool read_types(kd_formula *formula, const char *types, kd_error *error) {
  char *copy = kd_format("%s", types), *rest = copy;
  bool fine = true;
  for (char *word; fine && (word = strtok_r(rest, " ", &rest));) {
    const char *name = strsep(&word, "=");
    const kd_dtype dtype = kd_dtype_named(word);
    unsigned operands = 0;
    KD_EACH_BIT(operand, formula->inputs | formula->outputs | formula->saved) {
      if (strcmp(name, formula->operands[operand].name) != 0) continue;
      operands |= 1U << operand;
      formula->usage.dtypes[operand] = dtype;
    }
    if (!operands)
      fine = kd_fail(error, "--dtypes: %s has no tensor '%s'", formula->name, name);
    else if (operands & formula->indexes ? dtype != KD_I32 && dtype != KD_I64
                                         : !dtype || !kd_is_float(dtype))
      fine = kd_fail(error, "--dtypes: %s takes %s", name,
                     operands & formula->indexes ? "i32 or i64" : "f32, f64, f16 or bf16");
  }
  free(copy);
  return fine;
}

bool kd_restrict(kd_formula *formula, kd_restriction restriction, kd_error *error) {
  formula->usage = (kd_usage){0};
  for (int operand = 0; operand < formula->operand_count; operand++)
    formula->usage.dtypes[operand] = formula->operands[operand].dtype;
  if (restriction.statement) read_statement(formula, restriction.statement);
  if (restriction.types && !read_types(formula, restriction.types, error)) return false;
  if (!restriction.where || kd_parse_condition(restriction.where, formula, error)) return true;
  char *cause = kd_format("%s", error->text);
  kd_fail(error, "--where:%s", cause);
  free(cause);
  return false;
}

bool kd_names_enough(const kd_formula *formula, kd_error *error) {
  const unsigned named = formula->usage.named;
  unsigned needed = 0;
  KD_EACH_BIT(operand, formula->outputs & named)
  needed |= formula->nodes[formula->operands[operand].node].operands;
  /* A gradient may do without the inputs, or the outputs, of its forward pass. */
  const unsigned missing = formula->is_gradient ? 0 : needed & ~formula->optional & ~named;
  if (formula->outputs & named && !missing && named & ~formula->outputs) return true;
  const unsigned wanted = missing ? missing : formula->outputs & named ? needed : formula->outputs;
  return kd_fail(error, "--call does not name %s", formula->operands[__builtin_ctz(wanted)].name);
}

static void print_operands(FILE *out, const kd_formula *formula, const char *label, unsigned set) {
  fputs(label, out);
  KD_EACH_BIT(operand, set) {
    fprintf(out, " %s%s", formula->operands[operand].name,
            formula->optional >> operand & 1 ? "?" : "");
  }
}

void kd_print_names(FILE *out, const kd_formula *formula) {
  print_operands(out, formula, "inputs", formula->inputs | formula->saved);
  print_operands(out, formula, "; outputs", formula->outputs);
  if (formula->sizes) fputs("; sizes", out);
  KD_EACH_BIT(size, kd_size_bits(formula)) fprintf(out, " %s", formula->variables[size].name);
  if (formula->attributes) fputs("; attributes", out);
  KD_EACH_BIT(attribute, kd_attribute_bits(formula))
  fprintf(out, " %s", formula->variables[attribute].name);
}
