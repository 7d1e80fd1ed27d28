#include "graph/registry.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "graph/gradient.h"
#include "graph/parse.h"

#define GRADIENT "_grad"

const kd_operator_file kd_operator_files[] = {
#include "operator_files.inc"
    {NULL, NULL}};

void kd_set_formula(kd_op op, kd_formula *formula, kd_op forward) {
  kd_op_info *info = &kd_ops[op];
  *info = (kd_op_info){formula->name,    formula->inputs,
                       formula->outputs, 1 << KD_F32 | 1 << KD_F64 | 1 << KD_F16 | 1 << KD_BF16,
                       KD_FORMULAS,      KD_BY_FORMULA,
                       forward,          false,
                       formula,          info->source,
                       info->origin};
  kd_op_count = (kd_op)kd_max(kd_op_count, op + 1);
}

static kd_formula *read_formula(const char *text, int mistake, bool gradient, kd_error *error) {
  kd_formula *formula = kd_reallocate(NULL, 1, sizeof *formula);
  if (kd_parse_formula(text, mistake, formula, error) &&
      (!gradient || kd_differentiate(formula, error)))
    return formula;
  free(formula);
  return NULL;
}

/* Takes over the formula, which may be NULL. */
static kd_op add(kd_formula *formula, kd_op forward, kd_error *error) {
  if (!formula) return 0;
  if (kd_op_count == KD_OPS) {
    free(formula);
    return kd_fail(error, "1:1: one run is limited to %d formulas", KD_OPS - KD_FIRST_FORMULA);
  }
  kd_set_formula(kd_op_count, formula, forward);
  return kd_op_count - 1;
}

/* Its lines without comments, blank lines and the blanks around them. */
static char *bare_text(const char *text) {
  char *bare = kd_allocate(strlen(text) + 2, 1), *end = bare;
  for (const char *at = text; *(at += strspn(at, " \t\n")); at += strcspn(at, "\n")) {
    const char *start = end;
    for (bool quoted = false; *at && *at != '\n' && (quoted || *at != '#'); at++)
      quoted ^= (*end++ = *at) == '"';
    while (end > start && strchr(" \t", end[-1])) end--;
    if (end > start) *end++ = '\n';
  }
  *end = '\0';
  return bare;
}

static bool has_text(kd_op op, const char *bare) {
  char *own = bare_text(kd_ops[op].source);
  const bool same = strcmp(own, bare) == 0;
  free(own);
  return same;
}

static kd_op window_op_named(const char *name) {
  KD_EACH_OP(op, KD_WINDOW_OPS) {
    if (strcasecmp(name, kd_ops[op].name) == 0) return op;
  }
  return 0;
}

kd_op kd_add_formula(const char *text, bool from_user, kd_error *error) {
  kd_formula *formula = read_formula(text, 0, false, error);
  if (formula && (window_op_named(formula->name) ||
                  kd_among(formula->name, "then profile format finding formula"))) {
    kd_fail(error, "1:1: the name %s is taken", formula->name);
    free(formula);
    return 0;
  }
  if (!formula) return 0;
  char *bare = bare_text(text);
  kd_op op = KD_FIRST_FORMULA;
  while (op < kd_op_count &&
         (kd_ops[op].origin == KD_BUILT_IN || kd_is_gradient(op) || !has_text(op, bare)))
    op++;
  if (op < kd_op_count) {
    free(formula);
    free(bare);
  } else if ((op = add(formula, 0, error))) {
    kd_ops[op].source = bare;
    kd_ops[op].origin = KD_FROM_CASE;
  } else {
    free(bare);
  }
  if (op && from_user) kd_ops[op].origin = KD_FROM_USER;
  return op;
}

static bool names_it_or_its_gradient(const char *name, const char *own) {
  const size_t length = strlen(own);
  return strncasecmp(name, own, length) == 0 &&
         (!name[length] || strcasecmp(name + length, GRADIENT) == 0);
}

kd_op kd_op_or_gradient(kd_op op, const char *name, kd_error *error) {
  if (!op || !names_it_or_its_gradient(name, kd_ops[op].name)) return 0;
  if (strcasecmp(name, kd_ops[op].name) == 0) return op;
  for (kd_op other = op + 1; other < kd_op_count; other++)
    if (kd_ops[other].forward == op) return other;
  const kd_op gradient = add(read_formula(kd_ops[op].source, 0, true, error), op, error);
  if (!gradient) return 0;
  kd_ops[gradient].source = kd_ops[op].source;
  kd_ops[gradient].origin = kd_ops[op].origin;
  return gradient;
}

/* The latest with this origin that has the name, or whose gradient has. */
static kd_op formula_for(const char *name, unsigned origin) {
  for (kd_op op = kd_op_count - 1; op >= KD_FIRST_FORMULA; op--)
    if (kd_ops[op].origin == origin && !kd_is_gradient(op) &&
        names_it_or_its_gradient(name, kd_ops[op].name))
      return op;
  return 0;
}

static kd_op built_in_for(const char *name, kd_error *error) {
  kd_op op = formula_for(name, KD_BUILT_IN);
  for (const kd_operator_file *file = kd_operator_files; file->name && !op; file++)
    if (names_it_or_its_gradient(name, file->name) &&
        (op = add(read_formula(file->text, 0, false, error), 0, error)))
      kd_ops[op].source = file->text;
  return op;
}

static kd_op find(const char *name, kd_error *error) {
  kd_op op = window_op_named(name);
  if (op) return op;
  if (!(op = formula_for(name, KD_FROM_USER)) && !(op = formula_for(name, KD_FROM_TARGET)) && !(op = built_in_for(name, error)))
    op = formula_for(name, KD_FROM_CASE);
  return kd_op_or_gradient(op, name, error);
}

kd_op kd_op_named(const char *name) {
  kd_error ignored;
  return find(name, &ignored);
}

kd_op kd_need_op(const char *name, kd_error *error) {
  error->text[0] = '\0';
  const kd_op op = find(name, error);
  if (op || error->text[0]) return op;
  kd_fail(error, "'%.40s' is not an operator; they are:", name);
  KD_EACH_OP(known, KD_WINDOW_OPS)
  kd_append(error->text, sizeof error->text, " %s", kd_ops[known].name);
  for (const kd_operator_file *file = kd_operator_files; file->name; file++)
    kd_append(error->text, sizeof error->text, " %s", file->name);
  kd_append(error->text, sizeof error->text, ", and the formulas' NAME" GRADIENT);
  return 0;
}

kd_op_set kd_with_namesakes(kd_op_set ops) {
  kd_op_set all = ops;
  KD_EACH_OP(op, ops & ~KD_WINDOW_OPS) {
    for (kd_op other = KD_FIRST_FORMULA; other < kd_op_count; other++)
      if (strcmp(kd_ops[op].name, kd_ops[other].name) == 0 &&
          kd_ops[other].origin != KD_FROM_TARGET &&
          (kd_ops[op].origin != KD_FROM_USER || kd_ops[other].origin != KD_BUILT_IN)) all |= KD_OP(other);
  }
  return all;
}

kd_formula *kd_mistaken_formula(kd_op op, int mistake) {
  kd_error ignored;
  kd_formula *formula = read_formula(kd_ops[op].source, mistake, kd_is_gradient(op), &ignored);
  const kd_formula *own = kd_ops[op].formula;
  bool fits = formula && formula->operand_count == own->operand_count;
  for (int i = 0; fits && i < own->operand_count; i++) {
    const kd_operand_declaration *a = &own->operands[i], *b = &formula->operands[i];
    fits = a->rank == b->rank && strcmp(a->name, b->name) == 0;
    for (int axis = 0; fits && axis < a->rank; axis++)
      fits = own->nodes[a->shape[axis]].trial == formula->nodes[b->shape[axis]].trial;
  }
  if (!fits) {
    free(formula);
    return NULL;
  }
  formula->usage = own->usage;
  formula->usage.conditions = 0;
  return formula;
}
