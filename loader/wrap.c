#include "loader/wrap.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/files.h"
#include "loader/wrap_window.h"

static bool is_cuda(const kd_wrapping *wrapping) { return kd_ends_with(wrapping->file, ".cu"); }

static const char *element_type(const kd_wrapping *wrapping, kd_dtype dtype) {
  static const char *const types[KD_DTYPES][3] = {
      [KD_F32] = {"float"},
      [KD_F64] = {"double"},
      [KD_F16] = {"uint16_t", "_Float16", "__half"},
      [KD_BF16] = {"uint16_t", "__bf16", "__nv_bfloat16"},
      [KD_I8] = {"int8_t"},
      [KD_U8] = {"uint8_t"},
      [KD_I32] = {"int32_t"},
      [KD_I64] = {"int64_t", "long long"}};
  const char *const *own = types[dtype];
  return is_cuda(wrapping) && own[2] ? own[2] : wrapping->other_types && own[1] ? own[1] : own[0];
}

const char *kd_c_name(const char *name) {
  static char text[2 * KD_NAME_SIZE];
  const bool reserved =
      kd_among(name, "do double default delete int long short float char new this class case "
                     "if else for while const signed auto bool switch template union");
  snprintf(text, sizeof text, "%.*s%s", (int)sizeof text - 2, name, reserved ? "_" : "");
  return text;
}

typedef struct {
  const kd_wrapping *wrapping;
  kd_parameter *all;
  int count;
} listing;

static void add(listing *l, const char *name, const char *type, bool pointer, char *value) {
  kd_parameter *own = &l->all[l->count];
  if (kd_find_identifier(l->wrapping->restriction.statement, name) &&
      l->count < KD_MOST_PARAMETERS) {
    snprintf(own->name, sizeof own->name, "%s", name);
    snprintf(own->type, sizeof own->type, "%s%s", type, pointer ? " *" : "");
    snprintf(own->value, sizeof own->value, "%s", value);
    l->count++;
  }
  free(value);
}

static void list_window(listing *l, kd_dtype dtype) {
  const kd_op op = l->wrapping->op;
  KD_EACH_BIT(operand, kd_ops[op].inputs | kd_ops[op].outputs) {
    const char *name = kd_window_operands[operand].name;
    add(l, name, element_type(l->wrapping, operand == KD_ARGMAX ? KD_I64 : dtype), true,
        kd_format("call->%s.data", name));
  }
  kd_window_usage usage;
  kd_window_usage_of(l->wrapping, &usage);
  for (const kd_parameter *own = usage.numbers; own < usage.numbers + usage.count; own++)
    add(l, own->name, own->type, false, kd_format("%s", own->value));
}

static void list_formula(listing *l, const kd_formula *formula, kd_dtype dtype) {
  KD_EACH_BIT(operand,
              (formula->inputs | formula->outputs | formula->saved) & ~formula->overwritten) {
    const kd_operand_declaration *own = &formula->operands[operand];
    const kd_dtype given = formula->usage.dtypes[operand];
    char *stride = kd_format("%s_stride", own->name);
    add(l, own->name,
        element_type(l->wrapping, given                             ? given
                                  : formula->indexes >> operand & 1 ? KD_I64
                                                                    : dtype),
        true, kd_format("kd_get_data(call, \"%s\")", own->name));
    add(l, stride, "int64_t", false,
        kd_format("kd_get_tensor(call, \"%s\")->stride[%d]", own->name,
                  own->rank > 1 ? own->rank - 2 : 0));
    free(stride);
  }
  KD_EACH_BIT(variable, kd_size_bits(formula) | kd_attribute_bits(formula)) {
    const kd_variable_declaration *own = &formula->variables[variable];
    add(l, own->name,
        own->is_integer   ? "int"
        : dtype == KD_F64 ? "double"
                          : "float",
        false,
        kd_format("kd_get_%s(call, \"%s\")", variable < KD_SIZES ? "size" : "attribute",
                  own->name));
  }
}

int kd_list_parameters(const kd_wrapping *wrapping, kd_dtype dtype, kd_parameter *parameters) {
  listing l = {wrapping, parameters, 0};
  if (kd_is_formula(wrapping->op))
    list_formula(&l, kd_ops[wrapping->op].formula, dtype);
  else
    list_window(&l, dtype);
  return l.count;
}

static void print_function(FILE *out, const char *head, const kd_parameter *parameters, int count) {
  for (int i = 0; i < count; i++) fprintf(out, "#undef %s\n", kd_c_name(parameters[i].name));
  fprintf(out, "static %s(", head);
  for (int i = 0; i < count; i++)
    fprintf(out, "%s%s%s%s", i ? ", " : "", parameters[i].type,
            strchr(parameters[i].type, '*') ? "" : " ", kd_c_name(parameters[i].name));
  fputs(count ? ") {\n" : "void) {\n", out);
}

static void print_arguments(FILE *out, const kd_parameter *parameters, int count) {
  for (int i = 0; i < count; i++)
    fprintf(out, "%s(%s)%s", i ? ", " : "", parameters[i].type, parameters[i].value);
}

void kd_print_statement(FILE *out, const kd_wrapping *wrapping, kd_dtype dtype) {
  kd_parameter parameters[KD_MOST_PARAMETERS];
  const int count = kd_list_parameters(wrapping, dtype, parameters);
  char *text = kd_format("%s", wrapping->restriction.statement);
  for (int i = 0; i < count; i++) {
    const char *name = parameters[i].name;
    for (const char *at;
         strcmp(name, kd_c_name(name)) != 0 && (at = kd_find_identifier(text, name));) {
      char *renamed =
          kd_format("%.*s%s%s", (int)(at - text), text, kd_c_name(name), at + strlen(name));
      free(text);
      text = renamed;
    }
  }
  char *head = kd_format("void kd_call_%s", kd_dtypes[dtype].name);
  print_function(out, head, parameters, count);
  fprintf(out, "#line 1 \"--call\"\n%s\n;}\n#line 1 \"kerndiff's own lines\"\n", text);
  free(head);
  free(text);
}

bool kd_print_inclusion(FILE *out, const kd_wrapping *wrapping, kd_error *error) {
  char *path = realpath(wrapping->file, NULL);
  const bool fine =
      !path ? kd_fail(error, "%s", strerror(errno))
      : strpbrk(path, "\"\n\r")
          ? kd_fail(error, "--call cannot include a path that has a quote or a line break")
          : fprintf(out, "#include \"%s\"\n", path) > 0;
  free(path);
  return fine;
}

static void print_constant(FILE *out, kd_dtype dtype) {
  fputs("KD_", out);
  for (const char *at = kd_dtypes[dtype].name; *at; at++) fputc(toupper(*at), out);
}

#define SIDES                                                                                      \
  "  const kd_tensor *x = call->x.rank ? &call->x : &call->dx;\n"                                  \
  "  const kd_tensor *y = call->y.rank ? &call->y : &call->dy;\n"                                  \
  "  (void)x, (void)y;\n"

static void print_launch(FILE *out, const kd_wrapping *wrapping, const char *call_type) {
  fprintf(out, "static void kd_launch(const %s *call) {\n%s", call_type,
          kd_is_formula(wrapping->op) ? "" : SIDES);
  KD_EACH_BIT(dtype, wrapping->dtypes) {
    kd_parameter parameters[KD_MOST_PARAMETERS];
    fputs("  if (call->dtype == ", out);
    print_constant(out, (kd_dtype)dtype);
    fprintf(out, ") kd_call_%s(", kd_dtypes[dtype].name);
    print_arguments(out, parameters, kd_list_parameters(wrapping, (kd_dtype)dtype, parameters));
    fputs(");\n", out);
  }
  fputs("}\n", out);
}

/* The generator knows nothing of a window's statement, and learns from its refusals. */
static void print_window_run(FILE *out, const kd_wrapping *wrapping, const kd_window_usage *usage) {
  const char *where = wrapping->restriction.where;
  print_function(out, "int kd_where", usage->numbers, usage->count);
  fprintf(out, "  return !!(\n#line 1 \"--where\"\n%s\n);}\n#line 1 \"kerndiff's own lines\"\n",
          where ? where : "1");
  fprintf(out, "static kd_status kd_run(const kd_call *call) {\n" SIDES "  if (!(%s) || !kd_where(",
          usage->takes);
  print_arguments(out, usage->numbers, usage->count);
  fputs(")) return KD_UNSUPPORTED;\n", out);
}

/* It leaves out the copies to the device. A window's kd_run may refuse the call first. */
static void print_cuda_measure(FILE *out, bool named) {
  fprintf(out,
          "static kd_status kd_measure(const %s *call, int32_t, int32_t count, double *seconds) {\n"
          "  const kd_status status = %s;\n"
          "  return status ? status : kd_cuda_measure(call, kd_launch, count, seconds);\n}\n",
          named ? "kd_named_call" : "kd_call", named ? "KD_OK" : "kd_run(call)");
}

bool kd_print_wrapper(FILE *out, const kd_wrapping *wrapping, kd_error *error) {
  const kd_formula *formula = kd_ops[wrapping->op].formula;
  const bool cuda = is_cuda(wrapping), padded = formula && formula->usage.varied >> KD_FIRST_STRIDE;
  /* C++ headers go first, or a macro such as the file's tile size T would break their templates.
   * In C the file goes first, since it may define _GNU_SOURCE. */
  if (cuda)
    fputs("#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include \"kerndiff_cuda.h\"\n", out);
  if (!kd_print_inclusion(out, wrapping, error)) return false;
  fputs(cuda ? ""
             : "#include \"kerndiff.h\"\n"
               "#ifndef __cplusplus\n"
               "#pragma GCC diagnostic error \"-Wincompatible-pointer-types\"\n"
               "#pragma GCC diagnostic error \"-Wint-conversion\"\n"
               "#pragma GCC diagnostic error \"-Wimplicit-function-declaration\"\n"
               "#endif\n",
        out);
  KD_EACH_BIT(dtype, wrapping->dtypes) kd_print_statement(out, wrapping, (kd_dtype)dtype);
  print_launch(out, wrapping, formula ? "kd_named_call" : "kd_call");
  kd_window_usage usage = {.offers = ""};
  if (formula) {
    fputs("static kd_status kd_run(const kd_named_call *call) {\n", out);
    kd_append(usage.offers, sizeof usage.offers, "%s%s", padded ? "views" : "",
              padded && !cuda ? " huge" : "");
  } else {
    kd_window_usage_of(wrapping, &usage);
    print_window_run(out, wrapping, &usage);
  }
  fputs(cuda ? "  return kd_cuda_run(call, kd_launch);\n}\n"
             : "  kd_launch(call);\n  return KD_OK;\n}\n",
        out);
  if (cuda) print_cuda_measure(out, formula);
  fputs("KD_TARGET(kd_own, kd_unused) {\n  kd_own->name = ", out);
  kd_print_c_string(out, wrapping->file);
  fprintf(
      out,
      ";\n  kd_own->%s = kd_run;\n  kd_own->profile = \"align=%d\";\n  kd_own->offers = \"%s %s",
      formula ? "run_named" : "run", cuda ? 256 : 16, kd_ops[wrapping->op].name, usage.offers);
  KD_EACH_BIT(dtype, wrapping->dtypes) fprintf(out, " %s", kd_dtypes[dtype].name);
  fputs("\";\n", out);
  if (cuda)
    fprintf(out, "  kd_own->unavailable = kd_cuda_unavailable();\n  kd_own->%s = kd_measure;\n",
            formula ? "measure_named" : "measure");
  fputs("}\n", out);
  return true;
}

bool kd_list_names(const kd_wrapping *wrapping, kd_error *error) {
  const kd_op op = wrapping->op;
  char *names = kd_is_formula(op) ? KD_PRINTED(kd_print_names, kd_ops[op].formula)
                                  : KD_PRINTED(kd_print_window_names, op);
  error->text[sizeof error->text - 1024] = '\0';
  kd_append(error->text, sizeof error->text, "\n%s has these names: %s%s", kd_ops[op].name, names,
            kd_is_formula(op) ? "; and NAME_stride for each tensor" : "");
  free(names);
  return false;
}

bool kd_check_statement(const kd_wrapping *wrapping, kd_error *error) {
  const kd_op op = wrapping->op;
  if (kd_is_formula(op))
    return kd_names_enough(kd_ops[op].formula, error) || kd_list_names(wrapping, error);
  KD_EACH_BIT(operand, (kd_ops[op].inputs | kd_ops[op].outputs) & ~(1U << KD_BIAS)) {
    const char *name = kd_window_operands[operand].name;
    if (kd_find_identifier(wrapping->restriction.statement, name) ||
        (operand == KD_VALUE && kd_find_identifier(wrapping->restriction.statement, "mode")))
      continue;
    kd_fail(error, "--call does not name %s", name);
    return kd_list_names(wrapping, error);
  }
  return true;
}
