/* A call in XNNPACK's operator API, as impl/adapters/xnnpack makes it. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/repro/c.h"

static const char preamble[] = "\n#include <xnnpack.h>\n\n"
                               "#define TRY(call) do { enum xnn_status s = (call); if (s) "
                               "printf(\"status %d from %s\\n\", s, #call), exit(1); } while (0)\n"
                               "static pthreadpool_t pool;\n";

/* What operators' names end in. Max pooling calls its 8-bit types otherwise. */
static const char *const types[KD_DTYPES] = {
    [KD_F32] = "f32", [KD_F16] = "f16", [KD_I8] = "qs8", [KD_U8] = "qu8"};

static void print_start(FILE *out, const kd_emission *emission) {
  int64_t threads;
  fputs("  TRY(xnn_initialize(NULL));\n", out);
  if (kd_parse_integer(kd_plugin_option(&emission->session->plugin, "threads", "1"), &threads) &&
      threads > 1)
    fprintf(out, "  pool = pthreadpool_create(%" PRId64 ");\n", threads);
}

static void print_pair(FILE *out, const char *name, const int64_t *pair) {
  fprintf(out, " /* %s */ %" PRId64 ", %" PRId64 ",", name, pair[0], pair[1]);
}

/* Starts the call that creates an operator with a 2-D window, and returns its flags. */
static const char *print_window(FILE *out, const kd_shape *shape, const char *name) {
  const kd_window *window = &shape->window;
  const bool same = window->padding == KD_PAD_SAME_UPPER && !kd_is_gradient(shape->op);
  const int64_t pads[] = {window->pad_before[0], window->pad_after[1], window->pad_after[0],
                          window->pad_before[1]};
  fprintf(out, "  TRY(xnn_create_%s(\n      /* top, right, bottom, left */", name);
  for (int i = 0; i < KD_COUNT(pads); i++) fprintf(out, " %" PRId64 ",", same ? 0 : pads[i]);
  fputs("\n     ", out);
  print_pair(out, "kernel", window->kernel);
  if (shape->op != KD_MAXPOOL_ARGMAX) print_pair(out, "stride", window->stride);
  if (shape->op != KD_MAXPOOL_ARGMAX && shape->op != KD_AVGPOOL)
    print_pair(out, "dilation", window->dilation);
  fputs("\n      ", out);
  return same ? "XNN_FLAG_TENSORFLOW_SAME_PADDING" : "0";
}

static void print_channels(FILE *out, int64_t channels) {
  fprintf(out, "/* channels, pixel strides */ %" PRId64 ", %" PRId64 ", %" PRId64 ", ", channels,
          channels, channels);
}

/* Ends the call that creates an operator, leaving its outputs unscaled and unclamped. */
static void print_range(FILE *out, const kd_shape *shape, const char *flags) {
  const bool scaled = !kd_is_float(shape->dtype) && kd_ops[shape->op].method == KD_MEAN;
  const char *range = shape->dtype == KD_I8   ? "-128, 127, "
                      : shape->dtype == KD_U8 ? "0, 255, "
                                              : "-INFINITY, INFINITY, ";
  fprintf(out, "%s%s%s, &op));\n", scaled ? "0, 1.0f, 0, 1.0f, " : "",
          shape->op == KD_MAXPOOL_ARGMAX ? "" : range, flags);
}

/* Starts the call that sets up an operator with a 2-D window, whose input is `operand`. */
static void print_setup(FILE *out, const kd_shape *shape, const char *name, kd_operand operand) {
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  fprintf(out,
          "  TRY(xnn_setup_%s(op, /* n, height, width */ %" PRId64 ", %" PRId64 ", %" PRId64 ",",
          name, size[KD_N], size[KD_SPATIAL], size[KD_SPATIAL + 1]);
}

static void print_pooling(FILE *out, const kd_shape *shape) {
  const bool indexes = shape->op == KD_MAXPOOL_ARGMAX, averages = shape->op == KD_AVGPOOL;
  const char *type = types[shape->dtype];
  char *name = kd_format("%s_pooling2d_nhwc_%s",
                         indexes    ? "argmax"
                         : averages ? "average"
                                    : "max",
                         type + (!averages && type[0] == 'q'));
  const char *flags = print_window(out, shape, name);
  print_channels(out, shape->size[KD_C]);
  print_range(out, shape, flags);
  if (indexes)
    fprintf(out, "  uint32_t *indices = calloc(%" PRId64 ", sizeof *indices);\n",
            kd_operand_count(shape, KD_Y));
  print_setup(out, shape, name, KD_X);
  fprintf(out, " x, y, %spool));\n", indexes ? "indices, " : "");
  free(name);
}

static void print_global_average(FILE *out, const kd_shape *shape) {
  const bool last = shape->layout == KD_CHANNELS_LAST;
  const int64_t *size = shape->size;
  char *name = kd_format("global_average_pooling_%s_%s", last ? "nwc" : "ncw", types[shape->dtype]);
  fprintf(out, "  TRY(xnn_create_%s(\n      ", name);
  if (last)
    print_channels(out, size[KD_C]);
  else
    fprintf(out, "/* channels */ %" PRId64 ", ", size[KD_C]);
  print_range(out, shape, "0");
  fprintf(out, "  TRY(xnn_setup_%s(op, /* n, cells */ %" PRId64 ", %" PRId64 ", x, y, pool));\n",
          name, size[KD_N], size[KD_SPATIAL] * size[KD_SPATIAL + 1] * size[KD_SPATIAL + 2]);
  free(name);
}

static void print_transposed_weights(FILE *out, const kd_shape *shape) {
  fprintf(out,
          "  /* A deconvolution's weights start with its own output channels. */\n"
          "  const long count = %" PRId64 ", rows = %" PRId64 ", taps = %" PRId64
          ", columns = %" PRId64 ";\n"
          "  __typeof__(w) transposed = malloc(count * sizeof *w + XNN_EXTRA_BYTES);\n"
          "  for (long i = 0; i < count; i++) {\n"
          "    const long c = i %% columns, tap = i / columns %% taps, m = i / columns / taps;\n"
          "    transposed[((m / rows * columns + c) * taps + tap) * rows + m %% rows] = w[i];\n"
          "  }\n",
          kd_operand_count(shape, KD_W), shape->filters / shape->groups, kd_shape_taps(shape),
          shape->size[KD_C] / shape->groups);
}

static void print_adjustment(FILE *out, const kd_shape *shape) {
  const kd_window *window = &shape->window;
  int64_t beyond[2];
  for (int i = 0; i < 2; i++)
    beyond[i] = (window->pad_before[i] + shape->size[KD_SPATIAL + i] + window->pad_after[i] -
                 kd_span(window, i)) %
                window->stride[i];
  print_pair(out, "adjustment", beyond);
}

static void print_conv(FILE *out, const kd_shape *shape) {
  const bool transposed = kd_is_gradient(shape->op);
  const int64_t from = transposed ? shape->filters : shape->size[KD_C],
                to = transposed ? shape->size[KD_C] : shape->filters;
  char *name = kd_format("%sconvolution2d_%s_%s", transposed ? "de" : "",
                         shape->layout == KD_CHANNELS_LAST ? "nhwc" : "nchw", types[shape->dtype]);
  if (transposed) print_transposed_weights(out, shape);
  const char *flags = print_window(out, shape, name);
  fprintf(out, "/* groups */ %" PRId64 ",", shape->groups);
  print_pair(out, "channels of one", (int64_t[]){from / shape->groups, to / shape->groups});
  print_pair(out, "of all", (int64_t[]){from, to});
  fprintf(out, "\n      %s, %s, ", transposed ? "transposed" : "w",
          kd_carries(shape, KD_BIAS) ? "bias" : "NULL");
  print_range(out, shape, flags);
  print_setup(out, shape, name, transposed ? KD_DY : KD_X);
  if (transposed) print_adjustment(out, shape);
  fprintf(out, " %s, pool));\n", transposed ? "dy, dx" : "x, y");
  free(name);
}

static void print_in_memory_order(FILE *out, const kd_shape *shape, const char *name,
                                  const int64_t *values) {
  const int rank = kd_axes_of(shape);
  int64_t ordered[KD_AXES] = {values[0]};
  for (int i = 1; i < rank; i++)
    ordered[i] = values[shape->layout == KD_CHANNELS_LAST ? i % (rank - 1) + 1 : i];
  fprintf(out, "  const size_t %s[] = ", name);
  kd_c_print_list(out, ordered, rank);
  fputs(";\n", out);
}

static void print_pad(FILE *out, const kd_shape *shape) {
  const int bits = 8 * (int)kd_dtypes[shape->dtype].bytes;
  print_in_memory_order(out, shape, "size", shape->size);
  print_in_memory_order(out, shape, "before", shape->border.before);
  print_in_memory_order(out, shape, "after", shape->border.after);
  fprintf(out,
          "  TRY(xnn_create_constant_pad_nd_x%d(value, 0, &op));\n"
          "  TRY(xnn_setup_constant_pad_nd_x%d(op, %d, size, before, after, x, y, pool));\n",
          bits, bits, kd_axes_of(shape));
}

static void print_call(FILE *out, const kd_c_call *call) {
  static void (*const print_operator[KD_FAMILIES])(FILE *, const kd_shape *) = {
      [KD_POOLING] = print_pooling,
      [KD_ADAPTIVE] = print_global_average,
      [KD_CONVOLUTION] = print_conv,
      [KD_BORDERING] = print_pad};
  const kd_shape *shape = &call->call->shape;
  fputs("  xnn_operator_t op;\n", out);
  print_operator[kd_ops[shape->op].family](out, shape);
  fputs("  TRY(xnn_run_operator(op, pool));\n", out);
  if (shape->op == KD_MAXPOOL_ARGMAX)
    fprintf(out, "  for (long i = 0; i < %" PRId64 "; i++) argmax[i] = indices[i];\n",
            kd_operand_count(shape, KD_Y));
}

const kd_c_dialect kd_c_xnnpack = {
    "xnnpack", "-lXNNPACK -lpthreadpool", preamble, NULL, print_start, print_call};
