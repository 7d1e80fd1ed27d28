/* A call through kerndiff.h, for a target whose own API kerndiff does not know. */
#include <ctype.h>
#include <inttypes.h>

#include "report/repro/c.h"
#include "worker/worker.h"

static void print_constant(FILE *out, const char *name) {
  fputs("KD_", out);
  for (; *name; name++) fputc(toupper(*name), out);
}

static void print_start(FILE *out, const kd_emission *emission) {
  fputs("  const char *options = ", out);
  kd_print_c_string(out, emission->session->plugin.options);
  fputs(";\n"
        "  if (kd_prepare_v1) kd_prepare_v1(options);\n"
        "  kernel = kd_target_v1(options);\n"
        "  if (kernel->unavailable) return puts(kernel->unavailable), 77;\n",
        out);
}

static void print_window(FILE *out, const kd_window *window) {
  static const char *const paddings[KD_PADDINGS] = {NULL, "EXPLICIT", "VALID", "SAME_UPPER",
                                                    "SAME_LOWER"};
  static const char *const members[KD_ATTRIBUTES] = {"kernel", "stride", "dilation", "pad_before",
                                                     "pad_after"};
  fprintf(out,
          "      .window = {.rank = %d, .padding = KD_PAD_%s, .ceil_mode = %d, .count_pad = %d",
          window->rank, paddings[window->padding], window->ceil_mode, window->count_pad);
  for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++) {
    fprintf(out, ",%s.%s = ", attribute % 3 ? " " : "\n                 ", members[attribute]);
    kd_c_print_list(out, kd_attribute_of(window, attribute), KD_MAX_SPATIAL);
  }
  fputs("},\n", out);
}

static void print_border(FILE *out, const kd_border *border, int axes) {
  fputs("      .border = {.mode = ", out);
  print_constant(out, kd_modes[border->mode].name);
  fputs(", .before = ", out);
  kd_c_print_list(out, border->before, axes);
  fputs(", .after = ", out);
  kd_c_print_list(out, border->after, axes);
  fputs("},\n", out);
}

static void print_tensor(FILE *out, const char *data, const kd_tensor *tensor) {
  fprintf(out, "{%s, ", data);
  print_constant(out, kd_dtypes[tensor->dtype].name);
  fprintf(out, ", %d, .size = ", tensor->rank);
  kd_c_print_list(out, tensor->size, tensor->rank);
  fputs(", .stride = ", out);
  kd_c_print_list(out, tensor->stride, tensor->rank);
  fputc('}', out);
}

static void print_arguments(FILE *out, const kd_shape *shape) {
  static const char *const layouts[KD_LAYOUTS] = {NULL, "CHANNELS_FIRST", "CHANNELS_LAST",
                                                  "STRIDED"};
  char message[KD_MESSAGE_SIZE];
  kd_call call = kd_call_of(shape, message);
  fputs("  char message[KD_MESSAGE_SIZE] = \"\";\n"
        "  const kd_call call = {\n      .struct_size = sizeof call, .message = message, .op = ",
        out);
  print_constant(out, kd_ops[shape->op].name);
  fputs(", .dtype = ", out);
  print_constant(out, kd_dtypes[shape->dtype].name);
  fprintf(out, ",\n      .layout = KD_%s,\n", layouts[shape->layout]);
  print_window(out, &call.window);
  if (shape->groups) fprintf(out, "      .groups = %" PRId64 ",\n", call.groups);
  if (shape->depth)
    fprintf(out, "      .depth = %" PRId64 ", .depth_stride = %" PRId64 ",\n", call.depth,
            call.depth_stride);
  if (shape->padded_axes) print_border(out, &call.border, shape->padded_axes);
  KD_EACH_OPERAND(operand, kd_carried(shape)) {
    fprintf(out, "      .%s = ", kd_window_operands[operand].name);
    print_tensor(out, kd_window_operands[operand].name, kd_tensor_in(&call, operand));
    fputs(",\n", out);
  }
  fputs("  };\n", out);
}

static void print_named_arguments(FILE *out, const kd_shape *shape) {
  char message[KD_MESSAGE_SIZE];
  kd_named_arguments named;
  kd_name_arguments(shape, message, &named);
  const kd_named_call *call = &named.call;
  fprintf(out, "  char message[KD_MESSAGE_SIZE] = \"\";\n  const kd_named_call call = {\n      "
               "sizeof call, ");
  print_constant(out, kd_dtypes[shape->dtype].name);
  fprintf(out, ", \"%s\", message, %d, %d, %d,\n      (const kd_named_size[]){", call->op,
          call->size_count, call->attribute_count, call->tensor_count);
  for (int i = 0; i < call->size_count; i++)
    fprintf(out, "{\"%s\", %" PRId64 "}, ", call->sizes[i].name, call->sizes[i].value);
  fputs("{0}},\n      (const kd_named_attribute[]){", out);
  for (int i = 0; i < call->attribute_count; i++)
    fprintf(out, "{\"%s\", %.17g}, ", call->attributes[i].name, call->attributes[i].value);
  fputs("{0}},\n      (const kd_named_tensor[]){\n", out);
  for (const kd_named_tensor *own = call->tensors; own < call->tensors + call->tensor_count;
       own++) {
    fprintf(out, "          {\"%s\", %d, %d, ", own->name, own->is_input, own->is_output);
    print_tensor(out, kd_c_name(own->name), &own->tensor);
    fputs("},\n", out);
  }
  fputs("      }};\n", out);
}

static void print_size_checks(FILE *out, const kd_shape *shape) {
  const int first = kd_first_sized_axis(shape);
  int64_t sizes[KD_AXES];
  kd_operand_sizes(shape, KD_Y, sizes);
  for (int axis = 0; first + axis < kd_axes_of(shape); axis++) {
    const int64_t size = sizes[first + axis];
    fprintf(out, "  EXPECT(\"output size %d\", size[%d], v == %" PRId64 ", \"%" PRId64 "\");\n",
            axis, axis, size, size);
  }
  fputs("  if (wrong) return;\n", out);
}

static void print_call(FILE *out, const kd_c_call *call) {
  const kd_shape *shape = &call->call->shape;
  const bool by_name = kd_is_formula(shape->op);
  const char *run = by_name ? "run_named" : "run";
  (by_name ? print_named_arguments : print_arguments)(out, shape);
  if (!call->blamed) {
    fprintf(out, "  kernel->%s(&call);\n", run);
    return;
  }
  fputs(by_name ? "  kd_status status = KD_OK;\n"
                : "  int64_t size[KD_MAX_RANK] = {0};\n"
                  "  kd_status status = kernel->output_size ? kernel->output_size(&call, size) : "
                  "KD_OK;\n",
        out);
  if (call->emission->finding->verdict.kind == KD_WRONG_SHAPE) print_size_checks(out, shape);
  const char *expected = shape->invalid.present ? "KD_INVALID" : "KD_OK";
  fprintf(out,
          "  if (status == KD_OK) status = kernel->%s(&call);\n"
          "  if (status != KD_OK) puts(message);\n"
          "  EXPECT(\"status\", status, v == %s, \"%d (%s)\");\n",
          run, expected, shape->invalid.present ? KD_INVALID : KD_OK, expected);
}

const kd_c_dialect kd_c_plugin = {.libraries = "-I KERNDIFF/include YOUR_TARGET",
                                  .preamble = "\n#include \"kerndiff.h\"\n#pragma weak "
                                              "kd_prepare_v1\n\nstatic const kd_target *kernel;\n",
                                  .print_start = print_start,
                                  .print_call = print_call};
