#include "conformance/layers.h"

#include <stdlib.h>

#include "conformance/suite_files.h"
#include "gen/formula/grown.h"

/* An emulator is some hundred times as slow. */
enum { FORMULA_ELEMENTS = 1 << 22, EMULATED_ELEMENTS = 1 << 14 };

/* For the operators and the rank that networks.case lacks. */
static const char other_layers[] =
    "maxpool layout=nhwc n=32 c=128 size=4096 kernel=3 stride=2 pad=1\n"
    "avgpool layout=nhwc n=32 c=128 size=4096 kernel=4 stride=4\n"
    "conv layout=nhwc n=2 c=3 m=64 size=224x224 kernel=7 stride=2 pad=3\n"
    "conv layout=nhwc n=2 c=64 m=64 size=56x56 kernel=3 pad=1\n"
    "conv layout=nhwc n=2 c=64 m=256 size=56x56 kernel=1\n"
    "conv layout=nhwc n=2 c=144 m=144 groups=144 size=56x56 kernel=3 pad=1\n"
    "conv layout=nhwc n=2 c=35 m=67 size=28x28 kernel=5\n"
    "conv layout=nhwc n=1 c=32 m=32 size=8x28x28 kernel=3 pad=1\n"
    "conv layout=nhwc n=2 c=80 m=128 size=3000 kernel=3 pad=1\n"
    "pad shape=8x64x112x112 pad=0:0x0:0x1:1x1:1\n"
    "pad shape=8x64x112x112 pad=0:0x0:0x3:3x3:3 mode=reflect\n"
    "adaptive_maxpool layout=nhwc n=32 c=256 size=13x13 out=6x6\n"
    "adaptive_maxpool layout=nhwc n=32 c=512 size=14x14 out=1x1\n"
    "adaptive_avgpool layout=nhwc n=32 c=256 size=13x13 out=6x6\n"
    "adaptive_avgpool layout=nhwc n=32 c=512 size=14x14 out=1x1\n"
    "depth_maxpool layout=nhwc n=32 c=192 size=28x28 depth=4\n";

typedef struct {
  const kd_session *session;
  kd_layout layout;
  FILE *out;
} listing;

static bool is_allowed(const listing *l, const kd_shape *shape) {
  return kd_session_allows(l->session, &(kd_sequence){&(kd_case){.shape = *shape}, 1});
}

static void list(const listing *l, const kd_shape *shape) {
  kd_print_shape(l->out, shape);
  fputc('\n', l->out);
}

/* Every type that --dtypes names; or else the first that the target takes. */
static bool wants_every_type(const listing *l) {
  return !kd_within(KD_ALL_DTYPES, l->session->settings->only);
}

/* Says whether the target takes any form of the layer. */
static bool list_layer(const listing *l, kd_shape layer) {
  bool any = false;
  for (layer.dtype = 1; layer.dtype < KD_DTYPES && (!any || wants_every_type(l)); layer.dtype++) {
    kd_shape shape = layer;
    if (l->layout && !shape.padded_axes) shape.layout = l->layout;
    if (!l->layout && !is_allowed(l, &shape)) shape.layout = KD_CHANNELS_FIRST;
    if (!kd_takes_dtype(shape.op, shape.dtype) || !is_allowed(l, &shape)) continue;
    list(l, &shape);
    any = true;
  }
  return any;
}

/* A layer serves the gradients of its operator too, and its form with an argmax. Gives the
 * operators that got none. */
static kd_op_set list_windows(const listing *l, const kd_file *layers, kd_op_set ops) {
  kd_op_set left = ops;
  for (int i = 0; i < layers->count; i++) {
    kd_shape shape = layers->entries[i].sequence.calls->shape;
    const kd_op_info *own = &kd_ops[shape.op];
    KD_EACH_OP(op, ops) {
      shape.op = op;
      if (kd_ops[op].family == own->family && kd_ops[op].method == own->method &&
          list_layer(l, shape))
        left &= ~KD_OP(op);
    }
  }
  return left;
}

static bool same_sizes(const kd_shape *a, const kd_shape *b) {
  for (int i = 0; i < KD_COUNT(a->variable); i++)
    if (a->variable[i] != b->variable[i]) return false;
  return true;
}

static void list_formula(const listing *l, kd_op op) {
  const int64_t elements = l->session->plugin.emulated ? EMULATED_ELEMENTS : FORMULA_ELEMENTS;
  bool any = false;
  for (kd_dtype dtype = 1; dtype < KD_DTYPES && (!any || wants_every_type(l)); dtype++) {
    kd_shape shapes[KD_PROPORTIONS] = {0};
    for (kd_proportions kind = 0; kd_takes_dtype(op, dtype) && kind < KD_PROPORTIONS; kind++) {
      bool fresh = kd_grown_shape(op, dtype, kind, elements, &shapes[kind]);
      for (kd_proportions earlier = 0; earlier < kind; earlier++)
        fresh &= !same_sizes(&shapes[earlier], &shapes[kind]);
      if (!fresh || !is_allowed(l, &shapes[kind])) continue;
      list(l, &shapes[kind]);
      any = true;
    }
  }
}

/* The texts are part of the source, or were printed from checked shapes. */
static void parse(const char *text, kd_file *file) {
  kd_error error;
  if (!kd_parse_file("the default layers", text, strlen(text), file, &error)) abort();
}

void kd_default_layers(const kd_session *session, kd_layout layout, kd_file *file) {
  const kd_op_set forward_pooling = KD_OP(KD_MAXPOOL) | KD_OP(KD_AVGPOOL);
  kd_op_set windows = session->allowed_ops & KD_WINDOW_OPS;
  if (session->settings->only_ops == KD_EVERY_OP && windows & forward_pooling)
    windows &= forward_pooling;
  char *text;
  size_t length;
  const listing l = {session, layout, kd_open_text(&text, &length)};
  kd_file networks, others;
  kd_suite_networks(&networks);
  parse(other_layers, &others);
  list_windows(&l, &others, list_windows(&l, &networks, windows));
  KD_EACH_OP(op, session->allowed_ops & ~KD_WINDOW_OPS) list_formula(&l, op);
  fclose(l.out);
  *file = (kd_file){0};
  if (length) parse(text, file);
  kd_file_free(&networks);
  kd_file_free(&others);
  free(text);
}
