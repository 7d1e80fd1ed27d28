/* A call in oneDNN's C API, as impl/adapters/onednn makes it. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/repro/c.h"
#include "worker/buffer.h"

static const char preamble[] =
    "\n#include <oneapi/dnnl/dnnl.h>\n\n"
    "#define TRY(call) do { dnnl_status_t s = (call); if (s) printf(\"status %d from %s\\n\", s, "
    "#call), exit(1); } while (0)\n"
    "__attribute__((weak)) void omp_set_num_threads(int count);\n"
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
    "}\n\n"
    "static inline void reorder(const void *from, dnnl_memory_t source, const void *to, "
    "dnnl_memory_t destination) {\n"
    "  if (source == destination) return;\n"
    "  dnnl_primitive_desc_t copy;\n"
    "  TRY(dnnl_reorder_primitive_desc_create(&copy, from, engine, to, engine, NULL));\n"
    "  execute(copy, 2, (dnnl_exec_arg_t[]){{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, "
    "destination}});\n"
    "}\n";

static bool is_version_2(const kd_emission *emission) {
  return strtol(emission->session->description.version, NULL, 10) == 2;
}

static void print_start(FILE *out, const kd_emission *emission) {
  int64_t threads; /* oneDNN divides its work by them, and some of its defects follow */
  if (kd_parse_integer(kd_plugin_option(&emission->session->plugin, "threads", "1"), &threads))
    fprintf(out, "  if (omp_set_num_threads) omp_set_num_threads(%" PRId64 ");\n", threads);
  const char *isa = kd_plugin_option(&emission->session->plugin, "isa", "best");
  if (kd_among(isa, "sse41 avx avx2 avx512"))
    fprintf(out, "  TRY(dnnl_set_max_cpu_isa(dnnl_cpu_isa_%s));\n",
            kd_among(isa, "avx512") ? "avx512_core" : isa);
  if (kd_among(kd_plugin_option(&emission->session->plugin, "math", "strict"), "tf32"))
    fputs("  TRY(dnnl_set_default_fpmath_mode(dnnl_fpmath_mode_tf32));\n", out);
  fputs("  TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));\n"
        "  TRY(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));\n",
        out);
}

/* With `any`, a primitive is to choose the order in memory. */
static void print_layout(FILE *out, const kd_c_call *call, const char *name, kd_tensor tensor,
                         bool any) {
  static const char *const types[KD_DTYPES] = {
      [KD_F32] = "f32", [KD_F16] = "f16", [KD_BF16] = "bf16",
      [KD_I8] = "s8",   [KD_U8] = "u8",   [KD_I32] = "s32"};
  const char *way = any ? "tag" : "strides";
  if (is_version_2(call->emission))
    fprintf(out, "  dnnl_memory_desc_t %s[1];\n  TRY(dnnl_memory_desc_init_by_%s(%s", name, way,
            name);
  else
    fprintf(out, "  dnnl_memory_desc_t %s;\n  TRY(dnnl_memory_desc_create_with_%s(&%s", name, way,
            name);
  fprintf(out, ", %d, (dnnl_dims_t)", tensor.rank);
  kd_c_print_list(out, tensor.size, tensor.rank);
  fprintf(out, ", dnnl_%s, %s", types[tensor.dtype], any ? "dnnl_format_tag_any" : "(dnnl_dims_t)");
  if (!any) kd_c_print_list(out, tensor.stride, tensor.rank);
  fputs("));\n", out);
}

static void print_window(FILE *out, const kd_shape *shape) {
  static const char *const names[KD_ATTRIBUTES] = {"kernel", "stride", "dilation", "before",
                                                   "after"};
  const kd_family family = kd_ops[shape->op].family;
  const kd_attribute first = family == KD_CONVOLUTION ? KD_STRIDE : KD_KERNEL;
  kd_window given = shape->window;
  for (int axis = 0; axis < given.rank; axis++) {
    given.dilation[axis]--;
    if (family == KD_ADAPTIVE)
      given.kernel[axis] = given.stride[axis] = shape->size[KD_SPATIAL + axis] / shape->out[axis];
  }
  for (kd_attribute attribute = first; attribute < KD_ATTRIBUTES; attribute++) {
    fprintf(out, "%s%s = ", attribute > first ? ", " : "  const dnnl_dims_t ", names[attribute]);
    kd_c_print_list(out, kd_attribute_of(&given, attribute), given.rank);
  }
  fputs(";\n", out);
}

/* `pass` names the variable and the function. Every pass but "forward" has that one as its hint. */
static void print_description(FILE *out, const kd_c_call *call, const char *pass, char *arguments) {
  const bool conv = kd_ops[call->call->shape.op].family == KD_CONVOLUTION;
  const bool hinted = !kd_among(pass, "forward");
  fprintf(out, "  dnnl_primitive_desc_t %s;\n", pass);
  if (is_version_2(call->emission))
    fprintf(out,
            "  dnnl_%s_desc_t %s_operation;\n"
            "  TRY(dnnl_%s_%s_desc_init(&%s_operation, %s));\n"
            "  TRY(dnnl_primitive_desc_create(&%s, &%s_operation, NULL, engine, %s));\n",
            conv ? "convolution" : "pooling_v2", pass, conv ? "dilated_convolution" : "pooling_v2",
            pass, pass, arguments, pass, pass, hinted ? "forward" : "NULL");
  else
    fprintf(out, "  TRY(dnnl_%s_%s_primitive_desc_create(&%s, engine, %s, %sNULL));\n",
            conv ? "convolution" : "pooling", pass, pass, arguments, hinted ? "forward, " : "");
  free(arguments);
}

static bool is_training(const kd_c_call *call) {
  return kd_is_gradient(call->call->shape.op) ||
         kd_among(kd_plugin_option(&call->emission->session->plugin, "forward", "inference"),
                  "training");
}

static const char *purpose_of(const kd_c_call *call) {
  return is_training(call) ? "dnnl_forward_training, " : "dnnl_forward_inference, ";
}

static char *pooling_arguments(const kd_shape *shape, const char *purpose, const char *source) {
  const char *average = shape->window.count_pad ? "avg_include_padding" : "avg_exclude_padding";
  return kd_format("%sdnnl_pooling_%s,\n      %s, dst, stride, kernel, dilation, before, after",
                   purpose, kd_ops[shape->op].method == KD_MAXIMUM ? "max" : average, source);
}

static void print_pooling(FILE *out, const kd_c_call *call) {
  const kd_shape *shape = &call->call->shape;
  const kd_op op = shape->op;
  const bool gradient = kd_is_gradient(op);
  const bool workspace = is_training(call) && kd_ops[op].method == KD_MAXIMUM;
  const int count = 2 + workspace;
  print_layout(out, call, "src", kd_tensor_of(shape, kd_reads(op, KD_X) ? KD_X : KD_DX), false);
  print_layout(out, call, "dst", kd_tensor_of(shape, gradient ? KD_DY : KD_Y), false);
  print_description(out, call, "forward", pooling_arguments(shape, purpose_of(call), "src"));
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
  print_layout(out, call, "diff_src", kd_tensor_of(shape, KD_DX), false);
  print_description(out, call, "backward", pooling_arguments(shape, "", "diff_src"));
  fprintf(out,
          "  execute(backward, %d, (dnnl_exec_arg_t[]){argument(DNNL_ARG_DIFF_DST, dst, dy),\n"
          "      argument(DNNL_ARG_DIFF_SRC, diff_src, dx)%s});\n",
          count, last);
}

/* A convolution's three tensors, in the order of oneDNN's arguments. */
static const struct {
  const char *name, *argument;
  kd_operand value, gradient;
} roles[] = {
    {"src", "SRC", KD_X, KD_DX}, {"weights", "WEIGHTS", KD_W, KD_DW}, {"dst", "DST", KD_Y, KD_DY}};

static kd_operand operand_in(kd_op op, int role) {
  return kd_uses(op, roles[role].value) ? roles[role].value : roles[role].gradient;
}

/* Declares NAME_given, as the caller has the tensor, and NAME, as the primitive is asked for it. */
static void print_conv_layouts(FILE *out, const kd_c_call *call, int role) {
  const kd_shape *shape = &call->call->shape;
  const bool weights = roles[role].value == KD_W;
  kd_tensor tensor = kd_tensor_of(shape, operand_in(shape->op, role));
  if (weights && shape->groups > 1) { /* the groups are an axis in front */
    memmove(tensor.size + 1, tensor.size, tensor.rank * sizeof *tensor.size);
    memmove(tensor.stride + 1, tensor.stride, tensor.rank * sizeof *tensor.stride);
    tensor.rank++;
    tensor.size[0] = shape->groups;
    tensor.size[1] /= shape->groups;
    tensor.stride[0] *= tensor.size[1];
  }
  const char *formats = kd_plugin_option(&call->emission->session->plugin, "formats", "usual");
  const bool any = kd_among(formats, "usual") ? weights || shape->layout != KD_CHANNELS_LAST
                                              : kd_among(formats, "any");
  char *given = kd_format("%s_given", roles[role].name);
  print_layout(out, call, given, tensor, false);
  print_layout(out, call, roles[role].name, tensor, any);
  free(given);
}

/* `bias` is that argument and a comma, or "" for a pass that takes none. */
static char *conv_arguments(const kd_c_call *call, const char *purpose, const char *bias) {
  const bool winograd = kd_among(
      kd_plugin_option(&call->emission->session->plugin, "algorithm", "direct"), "winograd");
  return kd_format(
      "%sdnnl_convolution_%s,\n      src, weights, %sdst, stride, dilation, before, after", purpose,
      winograd ? "winograd" : "direct", bias);
}

/* Declares NAME_own, the caller's memory, and NAME_used, which has the layout that `pass` chose. */
static void print_conv_memories(FILE *out, kd_op op, const char *pass, int role) {
  const char *name = roles[role].name;
  const kd_operand operand = operand_in(op, role);
  const bool gradient = operand == roles[role].gradient;
  fprintf(out,
          "  const void *%s_chosen = dnnl_primitive_desc_query_md(%s, dnnl_query_%s%s_md, 0);\n",
          name, pass, gradient ? "diff_" : "", name);
  fprintf(out, "  const dnnl_exec_arg_t %s_own = argument(DNNL_ARG_%s%s, %s_given, %s);\n", name,
          gradient ? "DIFF_" : "", roles[role].argument, name, kd_window_operands[operand].name);
  fprintf(out,
          "  const dnnl_exec_arg_t %s_used = dnnl_memory_desc_equal(%s_given, %s_chosen)\n"
          "      ? %s_own : argument(%s_own.arg, %s_chosen, DNNL_MEMORY_ALLOCATE);\n",
          name, name, name, name, name, name);
  if (kd_reads(op, operand))
    fprintf(out, "  reorder(%s_given, %s_own.memory, %s_chosen, %s_used.memory);\n", name, name,
            name, name);
}

static void print_conv(FILE *out, const kd_c_call *call) {
  const kd_shape *shape = &call->call->shape;
  const kd_op op = shape->op;
  const bool bias = kd_carries(shape, KD_BIAS);
  const char *pass = op == KD_CONV          ? "forward"
                     : kd_writes(op, KD_DX) ? "backward_data"
                                            : "backward_weights";
  for (int role = 0; role < KD_COUNT(roles); role++) print_conv_layouts(out, call, role);
  if (bias) print_layout(out, call, "bias_given", kd_tensor_of(shape, KD_BIAS), false);
  print_description(out, call, "forward",
                    conv_arguments(call, purpose_of(call), bias ? "bias_given, " : "NULL, "));
  if (op != KD_CONV)
    print_description(out, call, pass,
                      conv_arguments(call, "", kd_writes(op, KD_DW) ? "NULL, " : ""));
  for (int role = 0; role < KD_COUNT(roles); role++) print_conv_memories(out, op, pass, role);
  fprintf(out, "  execute(%s, %d, (dnnl_exec_arg_t[]){src_used, weights_used, dst_used%s});\n",
          pass, KD_COUNT(roles) + bias,
          bias ? ",\n      argument(DNNL_ARG_BIAS, bias_given, bias)" : "");
  for (int role = 0; role < KD_COUNT(roles); role++) {
    const char *name = roles[role].name;
    if (kd_writes(op, operand_in(op, role)))
      fprintf(out, "  reorder(%s_chosen, %s_used.memory, %s_given, %s_own.memory);\n", name, name,
              name, name);
  }
}

static void print_call(FILE *out, const kd_c_call *call) {
  print_window(out, &call->call->shape);
  (kd_ops[call->call->shape.op].family == KD_CONVOLUTION ? print_conv : print_pooling)(out, call);
}

const kd_c_dialect kd_c_onednn = {"onednn", "-ldnnl", preamble, NULL, print_start, print_call};
