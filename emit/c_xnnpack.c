/* A call in XNNPACK's operator API, as impl/adapters/xnnpack makes it. */
#include <inttypes.h>

#include "emit/c.h"

static const char preamble[] = "\n#include <xnnpack.h>\n\n"
                               "#define TRY(call) do { enum xnn_status s = (call); if (s) "
                               "printf(\"status %d from %s\\n\", s, #call), exit(1); } while (0)\n"
                               "static pthreadpool_t pool;\n";

typedef struct {
  const char *name;
  const char *range; /* the arguments that leave outputs unscaled and unclamped */
} pooling;

static const pooling poolings[KD_OPS][KD_DTYPES] = {
    [KD_MAXPOOL] = {[KD_F32] = {"max_pooling2d_nhwc_f32", "-INFINITY, INFINITY, "},
                    [KD_F16] = {"max_pooling2d_nhwc_f16", "-INFINITY, INFINITY, "},
                    [KD_I8] = {"max_pooling2d_nhwc_s8", "-128, 127, "},
                    [KD_U8] = {"max_pooling2d_nhwc_u8", "0, 255, "}},
    [KD_MAXPOOL_ARGMAX] = {[KD_F32] = {"argmax_pooling2d_nhwc_f32", ""}},
    [KD_AVGPOOL] = {[KD_F32] = {"average_pooling2d_nhwc_f32", "-INFINITY, INFINITY, "},
                    [KD_U8] = {"average_pooling2d_nhwc_qu8", "0, 1.0f, 0, 1.0f, 0, 255, "}}};

static void print_start(FILE *out, const kd_emission *emission) {
  int64_t threads;
  fputs("  TRY(xnn_initialize(NULL));\n", out);
  if (kd_parse_integer(kd_c_option(emission, "threads", "1"), &threads) && threads > 1)
    fprintf(out, "  pool = pthreadpool_create(%" PRId64 ");\n", threads);
}

static void print_pair(FILE *out, const char *name, const int64_t *pair) {
  fprintf(out, " /* %s */ %" PRId64 ", %" PRId64 ",", name, pair[0], pair[1]);
}

static void print_creation(FILE *out, const kd_shape *shape, const pooling *called) {
  const kd_window *window = &shape->window;
  const bool same = window->padding == KD_PAD_SAME_UPPER;
  const int64_t pads[] = {window->pad_before[0], window->pad_after[1], window->pad_after[0],
                          window->pad_before[1]};
  fprintf(out, "  xnn_operator_t op;\n  TRY(xnn_create_%s(\n      /* top, right, bottom, left */",
          called->name);
  for (int i = 0; i < KD_COUNT(pads); i++) fprintf(out, " %" PRId64 ",", same ? 0 : pads[i]);
  fputs("\n     ", out);
  print_pair(out, "kernel", window->kernel);
  if (shape->op != KD_MAXPOOL_ARGMAX) print_pair(out, "stride", window->stride);
  if (shape->op == KD_MAXPOOL) print_pair(out, "dilation", window->dilation);
  const int64_t channels = shape->size[KD_C];
  fprintf(
      out,
      "\n      /* channels, pixel strides */ %" PRId64 ", %" PRId64 ", %" PRId64 ", %s%s, &op));\n",
      channels, channels, channels, called->range, same ? "XNN_FLAG_TENSORFLOW_SAME_PADDING" : "0");
}

static void print_call(FILE *out, const kd_c_call *call) {
  const kd_shape *shape = &call->call->shape;
  const pooling *called = &poolings[shape->op][shape->dtype];
  const bool indexes = shape->op == KD_MAXPOOL_ARGMAX;
  const int64_t outputs = kd_operand_count(shape, KD_Y);
  print_creation(out, shape, called);
  if (indexes)
    fprintf(out, "  uint32_t *indices = calloc(%" PRId64 ", sizeof *indices);\n", outputs);
  fprintf(out,
          "  TRY(xnn_setup_%s(op, /* n, height, width */ %" PRId64 ", %" PRId64 ", %" PRId64
          ", x, y, %spool));\n"
          "  TRY(xnn_run_operator(op, pool));\n",
          called->name, shape->size[KD_N], shape->size[KD_SPATIAL], shape->size[KD_SPATIAL + 1],
          indexes ? "indices, " : "");
  if (indexes)
    fprintf(out, "  for (long i = 0; i < %" PRId64 "; i++) argmax[i] = indices[i];\n", outputs);
}

const kd_c_dialect kd_c_xnnpack = {"xnnpack", "-lXNNPACK -lpthreadpool", preamble, print_start,
                                   print_call};
