/* A call of a formula through a --call statement in C: the program includes the user's file, and
 * needs nothing of kerndiff's. */
#include <inttypes.h>
#include <stdlib.h>

#include "case/formula/usage.h"
#include "report/repro/c.h"

static void print_definitions(FILE *out, const kd_emission *emission) {
  const kd_wrapping *wrapping = &emission->session->plugin.wrapping;
  kd_error ignored; /* the target was built from the same line */
  unsigned dtypes = 0;
  fputs("\n#define main users_main\n", out);
  kd_print_inclusion(out, wrapping, &ignored);
  fputs("#undef main\n\n", out);
  for (int i = 0; i < emission->finding->sequence.count; i++)
    dtypes |= 1U << emission->finding->sequence.calls[i].shape.dtype;
  KD_EACH_BIT(dtype, dtypes) kd_print_statement(out, wrapping, (kd_dtype)dtype);
  fputs(KD_C_PRIVATE_NAMES, out);
}

static void print_argument(FILE *out, const kd_shape *shape, const kd_parameter *parameter) {
  const kd_formula *formula = kd_formula_of(shape);
  const int variable = kd_variable_named(formula, parameter->name);
  if (variable >= 0) {
    fprintf(out, "/* %s */ %.17g", parameter->name, shape->variable[variable]);
  } else if (kd_operand_named(formula, parameter->name) >= 0) {
    fprintf(out, "(void *)%s", kd_c_name(parameter->name));
  } else {
    KD_EACH_OPERAND(operand, kd_placed(shape)) {
      char *name = kd_format("%s_stride", formula->operands[operand].name);
      int64_t size[KD_AXES], stride[KD_AXES];
      kd_sizes_and_strides(shape, operand, size, stride);
      if (strcmp(name, parameter->name) == 0)
        fprintf(out, "/* %s */ %" PRId64, name,
                stride[kd_max(0, kd_operand_axes(shape, operand) - 2)]);
      free(name);
    }
  }
}

static void print_call(FILE *out, const kd_c_call *call) {
  const kd_shape *shape = &call->call->shape;
  kd_parameter parameters[KD_MOST_PARAMETERS];
  const int count =
      kd_list_parameters(&call->emission->session->plugin.wrapping, shape->dtype, parameters);
  fprintf(out, "  kd_call_%s(", kd_dtypes[shape->dtype].name);
  for (int i = 0; i < count; i++) {
    if (i) fputs(", ", out);
    print_argument(out, shape, &parameters[i]);
  }
  fputs(");\n", out);
}

const kd_c_dialect kd_c_statement = {.libraries = "-fsanitize=address",
                                     .preamble = "",
                                     .print_definitions = print_definitions,
                                     .print_call = print_call};
