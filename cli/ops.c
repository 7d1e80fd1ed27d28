#include <stdlib.h>

#include "cli/cli.h"
#include "graph/registry.h"
#include "loader/wrap_window.h"

static void list_operators(void) {
  puts("Formulas, each with a NAME_grad unless it gives indexes:");
  for (const kd_operator_file *file = kd_operator_files; file->name; file++) {
    const char *summary = file->text + strspn(file->text, "# ");
    const char *stop = strstr(summary, ". ");
    const size_t length = strcspn(summary, "\n");
    printf("  %-14s %.*s\n", file->name,
           (int)(stop && stop < summary + length ? (size_t)(stop + 1 - summary) : length), summary);
  }
  fputs("Window operators:", stdout);
  KD_EACH_OP(op, KD_WINDOW_OPS) {
    printf("%s%s",
           op > 1 && kd_ops[op].family == kd_ops[op - 1].family &&
                   op != KD_ADAPTIVE_MAXPOOL_GRAD_ARGMAX
               ? " "
               : "\n  ",
           kd_ops[op].name);
  }
  puts("\n`kerndiff ops NAME` shows a formula and its names.");
}

static void print_tensors(const kd_formula *formula, const char *label, unsigned operands) {
  KD_EACH_OPERAND(operand, operands) {
    const kd_operand_declaration *own = &formula->operands[operand];
    printf("  %-11s%s", label, own->name);
    kd_print_lengths(stdout, formula, own->shape, own->rank);
    printf("%s%s%s\n", formula->indexes >> operand & 1 ? ", of indexes" : "",
           formula->optional >> operand & 1 ? ", optional" : "",
           own->overwrites ? ", in place" : "");
    label = "";
  }
}

static void print_variables(const kd_formula *formula, const char *label, uint64_t variables) {
  KD_EACH_BIT(variable, variables) {
    const kd_variable_declaration *own = &formula->variables[variable];
    printf("  %-11s%s", label, own->name);
    if (own->count) fputs(" = ", stdout);
    if (own->count) kd_print_number(stdout, formula, own->values[0]);
    putchar('\n');
    label = "";
  }
}

static void show(kd_op op) {
  const kd_formula *formula = kd_ops[op].formula;
  if (!formula) {
    printf("%s has these names for --call: ", kd_ops[op].name);
    kd_print_window_names(stdout, op);
    putchar('\n');
    return;
  }
  kd_print_plain(stdout, kd_ops[op].source, 0);
  printf("\n\n%s has these names for --call:\n", formula->name);
  print_tensors(formula, "inputs", formula->inputs | formula->saved);
  print_tensors(formula, "outputs", formula->outputs);
  print_variables(formula, "sizes", kd_size_bits(formula));
  print_variables(formula, "attributes", kd_attribute_bits(formula));
  puts("  strides    NAME_stride, the distance between a tensor's rows");
}

static int ops(kd_arguments *arguments) {
  if (!arguments->words.count) list_operators();
  for (int i = 0; i < arguments->words.count; i++) {
    kd_error error;
    const kd_op op = kd_read_operator(arguments->words.words[i], &error);
    if (!op) return kd_complain(&error);
    show(op);
  }
  return KD_EXIT_CLEAN;
}

const kd_cli_command kd_ops_command = {"ops",
                                       "[NAME]",
                                       "list the operators, or show one's formula and names",
                                       "With no NAME, lists the operators. With one, or with a "
                                       "formula's file, shows what it computes\n"
                                       "and the names that --call and --where may use.",
                                       "ops layer_norm",
                                       0,
                                       0,
                                       1,
                                       ops};
