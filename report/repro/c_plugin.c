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
  kd_c_print_string(out, emission->session->plugin.options);
  fputs(";\n"
        "  if (kd_prepare_v1) kd_prepare_v1(options);\n"
        "  target = kd_target_v1(options);\n"
        "  if (target->unavailable) return puts(target->unavailable), 77;\n",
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
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    const kd_tensor *tensor = kd_tensor_in(&call, operand);
    if (!tensor->rank) continue;
    fprintf(out, "      .%s = {%s, ", kd_operands[operand].name, kd_operands[operand].name);
    print_constant(out, kd_dtypes[tensor->dtype].name);
    fprintf(out, ", %d, .size = ", tensor->rank);
    kd_c_print_list(out, tensor->size, tensor->rank);
    fputs(", .stride = ", out);
    kd_c_print_list(out, tensor->stride, tensor->rank);
    fputs("},\n", out);
  }
  fputs("  };\n", out);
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
  print_arguments(out, shape);
  if (!call->blamed) {
    fputs("  target->run(&call);\n", out);
    return;
  }
  fputs("  int64_t size[KD_MAX_RANK] = {0};\n"
        "  kd_status status = target->output_size ? target->output_size(&call, size) : KD_OK;\n",
        out);
  if (call->emission->finding->verdict.kind == KD_WRONG_SHAPE) print_size_checks(out, shape);
  const char *expected = shape->invalid.present ? "KD_INVALID" : "KD_OK";
  fprintf(out,
          "  if (status == KD_OK) status = target->run(&call);\n"
          "  if (status != KD_OK) puts(message);\n"
          "  EXPECT(\"status\", status, v == %s, \"%d (%s)\");\n",
          expected, shape->invalid.present ? KD_INVALID : KD_OK, expected);
}

const kd_c_dialect kd_c_plugin = {.libraries = "-I KERNDIFF/include YOUR_TARGET",
                                  .preamble = "\n#include \"kerndiff.h\"\n#pragma weak "
                                              "kd_prepare_v1\n\nstatic const kd_target *target;\n",
                                  .print_start = print_start,
                                  .print_call = print_call};
