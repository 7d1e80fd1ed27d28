/* A call in oneDNN's C API, as impl/adapters/onednn makes it. */
#include <stdlib.h>

#include "check/buffer.h"
#include "emit/c.h"

static const char preamble[] =
    "\n#include <oneapi/dnnl/dnnl.h>\n\n"
    "#define TRY(call) do { dnnl_status_t s = (call); if (s) printf(\"status %d from %s\\n\", s, "
    "#call), exit(1); } while (0)\n"
    "static dnnl_engine_t engine;\n"
    "static dnnl_stream_t stream;\n\n"
    "static dnnl_exec_arg_t argument(int role, const void *layout, void *data) {\n"
    "  dnnl_exec_arg_t made = {role, NULL};\n"
    "  TRY(dnnl_memory_create(&made.memory, layout, engine, data));\n"
    "  return made;\n"
    "}\n\n"
    "static void execute(dnnl_primitive_desc_t description, int count, const dnnl_exec_arg_t "
    "*arguments) {\n"
    "  dnnl_primitive_t primitive;\n"
    "  TRY(dnnl_primitive_create(&primitive, description));\n"
    "  TRY(dnnl_primitive_execute(primitive, stream, count, arguments));\n"
    "  TRY(dnnl_stream_wait(stream));\n"
    "}\n";

static bool is_version_2(const kd_emission *emission) {
  return strtol(emission->session->description.version, NULL, 10) == 2;
}

static void print_start(FILE *out, const kd_emission *emission) {
  const char *isa = kd_c_option(emission, "isa", "best");
  if (kd_among(isa, "sse41 avx avx2 avx512"))
    fprintf(out, "  TRY(dnnl_set_max_cpu_isa(dnnl_cpu_isa_%s));\n",
            kd_among(isa, "avx512") ? "avx512_core" : isa);
  fputs("  TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));\n"
        "  TRY(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));\n",
        out);
}

static void print_layout(FILE *out, const kd_c_call *call, const char *name, kd_operand operand) {
  static const char *const types[KD_DTYPES] = {
      [KD_F32] = "f32", [KD_F16] = "f16", [KD_BF16] = "bf16",
      [KD_I8] = "s8",   [KD_U8] = "u8",   [KD_I32] = "s32"};
  const kd_tensor tensor = kd_tensor_of(&call->call->shape, operand);
  if (is_version_2(call->emission))
    fprintf(out, "  dnnl_memory_desc_t %s[1];\n  TRY(dnnl_memory_desc_init_by_strides(%s", name,
            name);
  else
    fprintf(out, "  dnnl_memory_desc_t %s;\n  TRY(dnnl_memory_desc_create_with_strides(&%s", name,
            name);
  fprintf(out, ", %d, (dnnl_dims_t)", tensor.rank);
  kd_c_print_list(out, tensor.size, tensor.rank);
  fprintf(out, ", dnnl_%s, (dnnl_dims_t)", types[tensor.dtype]);
  kd_c_print_list(out, tensor.stride, tensor.rank);
  fputs("));\n", out);
}

static void print_window(FILE *out, const kd_window *window) {
  static const char *const names[KD_ATTRIBUTES] = {"kernel", "stride", "dilation", "before",
                                                   "after"};
  kd_window given = *window;
  for (int axis = 0; axis < window->rank; axis++) given.dilation[axis]--;
  for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++) {
    fprintf(out, "%s%s = ", attribute ? ", " : "  const dnnl_dims_t ", names[attribute]);
    kd_c_print_list(out, kd_attribute_of(&given, attribute), window->rank);
  }
  fputs(";\n", out);
}

/* `pass` names the variable and the function. A forward pass has a purpose, a backward one a hint.
 */
static void print_description(FILE *out, const kd_c_call *call, const char *pass,
                              const char *purpose, const char *source) {
  const kd_shape *shape = &call->call->shape;
  char *arguments =
      kd_format("%s%sdnnl_pooling_%s,\n      %s, dst, stride, kernel, dilation, before, after",
                purpose ? purpose : "", purpose ? ", " : "",
                !kd_ops[shape->op].averages ? "max"
                : shape->window.count_pad   ? "avg_include_padding"
                                            : "avg_exclude_padding",
                source);
  fprintf(out, "  dnnl_primitive_desc_t %s;\n", pass);
  if (is_version_2(call->emission))
    fprintf(out,
            "  dnnl_pooling_v2_desc_t %s_pooling;\n"
            "  TRY(dnnl_pooling_v2_%s_desc_init(&%s_pooling, %s));\n"
            "  TRY(dnnl_primitive_desc_create(&%s, &%s_pooling, NULL, engine, %s));\n",
            pass, pass, pass, arguments, pass, pass, purpose ? "NULL" : "forward");
  else
    fprintf(out, "  TRY(dnnl_pooling_%s_primitive_desc_create(&%s, engine, %s, %sNULL));\n", pass,
            pass, arguments, purpose ? "" : "forward, ");
  free(arguments);
}

static void print_call(FILE *out, const kd_c_call *call) {
  const kd_op op = call->call->shape.op;
  const bool gradient = kd_writes(op, KD_DX);
  const bool training =
      gradient || kd_among(kd_c_option(call->emission, "forward", "inference"), "training");
  const bool workspace = training && !kd_ops[op].averages;
  const int count = 2 + workspace;
  print_window(out, &call->call->shape.window);
  print_layout(out, call, "src", kd_reads(op, KD_X) ? KD_X : KD_DX);
  print_layout(out, call, "dst", gradient ? KD_DY : KD_Y);
  print_description(out, call, "forward",
                    training ? "dnnl_forward_training" : "dnnl_forward_inference", "src");
  if (workspace)
    fputs("  const dnnl_exec_arg_t workspace = argument(DNNL_ARG_WORKSPACE,\n"
          "      dnnl_primitive_desc_query_md(forward, dnnl_query_workspace_md, 0), "
          "DNNL_MEMORY_ALLOCATE);\n",
          out);
  const char *last = workspace ? ", workspace" : "";
  if (kd_reads(op, KD_X))
    fprintf(out,
            "  execute(forward, %d, (dnnl_exec_arg_t[]){argument(DNNL_ARG_SRC, src, x),\n"
            "      argument(DNNL_ARG_DST, dst, %s)%s});\n",
            count, gradient ? "DNNL_MEMORY_ALLOCATE" : "y", last);
  if (!gradient) return;
  print_layout(out, call, "diff_src", KD_DX);
  print_description(out, call, "backward", NULL, "diff_src");
  fprintf(out,
          "  execute(backward, %d, (dnnl_exec_arg_t[]){argument(DNNL_ARG_DIFF_DST, dst, dy),\n"
          "      argument(DNNL_ARG_DIFF_SRC, diff_src, dx)%s});\n",
          count, last);
}

const kd_c_dialect kd_c_onednn = {"onednn", "-ldnnl", preamble, print_start, print_call};
