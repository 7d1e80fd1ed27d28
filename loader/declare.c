#include "loader/declare.h"

#include <stdlib.h>

#include "graph/gradient.h"
#include "graph/parse.h"
#include "graph/registry.h"

static const char *const families[KD_FAMILIES] = {[KD_POOLING] = "pool",
                                                  [KD_CONVOLUTION] = "conv",
                                                  [KD_BORDERING] = "pad",
                                                  [KD_ADAPTIVE] = "adaptive",
                                                  [KD_ACROSS_DEPTH] = "depth"};

static void print_operands(FILE *out, const kd_formula *formula, unsigned operands) {
  KD_EACH_BIT(operand, operands) {
    fprintf(out, " %s",
            formula ? formula->operands[operand].name : kd_window_operands[operand].name);
  }
}

/* A library's gradient that takes no argmax belongs to the forward pass that gives none. */
static kd_op forward_of(kd_op op) {
  const kd_op_info *own = &kd_ops[op];
  if (!own->forward || kd_reads_argmax(op)) return own->forward ? own->forward : op;
  KD_EACH_OP(other, KD_WINDOW_OPS) {
    if (kd_ops[other].family == own->family && kd_ops[other].method == own->method &&
        kd_ops[other].outputs == 1U << KD_Y)
      return other;
  }
  return own->forward;
}

/* A function takes dy after the other inputs. */
static void print_window_operator(FILE *out, kd_op op) {
  const kd_op_info *own = &kd_ops[op];
  const char *reduction = own->method == KD_MAXIMUM ? "max" : own->method == KD_MEAN ? "avg" : "";
  fprintf(out, "{\"name\":\"%s\",\"family\":\"%s\",\"reduction\":\"%s\",\"forward\":\"%s\"",
          own->name, families[own->family], reduction, kd_ops[forward_of(op)].name);
  fputs(",\"inputs\":\"", out);
  print_operands(out, NULL, own->inputs & ~(1U << KD_DY));
  print_operands(out, NULL, own->inputs & 1U << KD_DY);
  fputs("\",\"outputs\":\"", out);
  print_operands(out, NULL, own->outputs);
  fputs("\"}", out);
}

/* The sizes that follow from the shapes of the inputs that every call has. */
static uint64_t evident_sizes(const kd_formula *formula) {
  uint64_t known = 0;
  for (int round = 0; round < formula->sizes; round++) {
    KD_EACH_BIT(operand, formula->inputs & ~formula->optional) {
      const kd_operand_declaration *own = &formula->operands[operand];
      for (int axis = 0; axis < own->rank; axis++) {
        const uint64_t unknown = formula->nodes[own->shape[axis]].variables & ~known;
        if (__builtin_popcountll(unknown) == 1) known |= unknown;
      }
    }
  }
  return known & kd_size_bits(formula);
}

static void print_variables(FILE *out, const kd_formula *formula) {
  const uint64_t evident = evident_sizes(formula);
  const char *comma = "";
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    const kd_variable_declaration *own = &formula->variables[variable];
    fprintf(out, "%s[\"%s\",%s,\"", comma, own->name, own->is_integer ? "true" : "false");
    if (!(evident >> variable & 1))
      kd_print_number(out, formula, own->count ? own->values[0] : KD_ONE);
    fputs("\"]", out);
    comma = ",";
  }
}

static void print_formula(FILE *out, const kd_formula *formula, bool asked) {
  const struct {
    const char *key;
    unsigned operands;
  } lists[] = {{"inputs", formula->inputs | formula->saved},
               {"outputs", formula->outputs},
               {"optional", formula->optional},
               {"saved", formula->saved}};
  fprintf(out, ",{\"name\":\"%s\",\"family\":\"formula\",\"asked\":%s", formula->name,
          asked ? "true" : "false");
  for (int i = 0; i < KD_COUNT(lists); i++) {
    fprintf(out, ",\"%s\":\"", lists[i].key);
    print_operands(out, formula, lists[i].operands);
    fputc('"', out);
  }
  fputs(",\"variables\":[", out);
  print_variables(out, formula);
  fputs("]}", out);
}

/* They are read aside, since the registry would give each of them a number. */
static void print_built_in_formulas(FILE *out) {
  kd_formula *formula = kd_reallocate(NULL, 1, sizeof *formula);
  kd_error ignored;
  for (const kd_operator_file *file = kd_operator_files; file->name; file++) {
    if (!kd_parse_formula(file->text, 0, formula, &ignored)) continue;
    print_formula(out, formula, false);
    if (kd_differentiate(formula, &ignored)) print_formula(out, formula, false);
  }
  free(formula);
}

void kd_print_declarations(FILE *out, kd_op_set asked) {
  KD_EACH_OP(op, KD_WINDOW_OPS) {
    fputc(op == KD_MAXPOOL ? '[' : ',', out);
    print_window_operator(out, op);
  }
  KD_EACH_OP(op, asked & ~KD_WINDOW_OPS) print_formula(out, kd_ops[op].formula, true);
  print_built_in_formulas(out);
  fputc(']', out);
}
