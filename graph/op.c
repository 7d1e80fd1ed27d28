#include "graph/op.h"

const kd_window_operand kd_window_operands[KD_OPERANDS] = {
    [KD_X] = {"x", offsetof(kd_call, x), KD_LIKE_X},
    [KD_Y] = {"y", offsetof(kd_call, y), KD_LIKE_Y},
    [KD_ARGMAX] = {"argmax", offsetof(kd_call, argmax), KD_LIKE_Y},
    [KD_DY] = {"dy", offsetof(kd_call, dy), KD_LIKE_Y},
    [KD_DX] = {"dx", offsetof(kd_call, dx), KD_LIKE_X},
    [KD_W] = {"w", offsetof(kd_call, w), KD_LIKE_W},
    [KD_BIAS] = {"bias", offsetof(kd_call, bias), KD_PER_FILTER},
    [KD_DW] = {"dw", offsetof(kd_call, dw), KD_LIKE_W},
    [KD_VALUE] = {"value", offsetof(kd_call, value), KD_SINGLE},
};

enum {
  X = 1 << KD_X,
  Y = 1 << KD_Y,
  ARGMAX = 1 << KD_ARGMAX,
  DY = 1 << KD_DY,
  DX = 1 << KD_DX,
  W = 1 << KD_W,
  BIAS = 1 << KD_BIAS,
  DW = 1 << KD_DW,
  VALUE = 1 << KD_VALUE,
  FLOATS = 1 << KD_F32 | 1 << KD_F64 | 1 << KD_F16 | 1 << KD_BF16,
  BYTES = 1 << KD_I8 | 1 << KD_U8,
  ANY = FLOATS | BYTES | 1 << KD_I32 | 1 << KD_I64
};

kd_op kd_op_count = KD_FIRST_FORMULA;

kd_op_info kd_ops[KD_OPS] = {
    [KD_MAXPOOL] = {"maxpool", X, Y, ANY, KD_POOLING, KD_MAXIMUM, 0, .averages = false},
    {"maxpool_argmax", X, Y | ARGMAX, ANY, KD_POOLING, KD_MAXIMUM, 0, .averages = false},
    {"maxpool_grad", X | DY, DX, FLOATS, KD_POOLING, KD_MAXIMUM, KD_MAXPOOL_ARGMAX,
     .averages = false},
    {"maxpool_grad_argmax", ARGMAX | DY, DX, FLOATS, KD_POOLING, KD_MAXIMUM, KD_MAXPOOL_ARGMAX,
     .averages = false},
    {"avgpool", X, Y, FLOATS | BYTES, KD_POOLING, KD_MEAN, 0, .averages = true},
    {"avgpool_grad", DY, DX, FLOATS, KD_POOLING, KD_MEAN, KD_AVGPOOL, .averages = true},

    [KD_CONV] = {"conv", X | W | BIAS, Y, FLOATS, KD_CONVOLUTION, KD_PRODUCTS, 0,
                 .averages = false},
    {"conv_grad_input", W | DY, DX, FLOATS, KD_CONVOLUTION, KD_PRODUCTS, KD_CONV,
     .averages = false},
    {"conv_grad_weight", X | DY, DW, FLOATS, KD_CONVOLUTION, KD_PRODUCTS, KD_CONV,
     .averages = false},

    [KD_PAD] = {"pad", X | VALUE, Y, ANY, KD_BORDERING, KD_COPY, 0, .averages = false},
    {"pad_grad", DY, DX, FLOATS, KD_BORDERING, KD_COPY, KD_PAD, .averages = false},

    [KD_ADAPTIVE_MAXPOOL] = {"adaptive_maxpool", X, Y, ANY, KD_ADAPTIVE, KD_MAXIMUM, 0,
                             .averages = false},
    {"adaptive_maxpool_argmax", X, Y | ARGMAX, ANY, KD_ADAPTIVE, KD_MAXIMUM, 0, .averages = false},
    {"adaptive_maxpool_grad", X | DY, DX, FLOATS, KD_ADAPTIVE, KD_MAXIMUM,
     KD_ADAPTIVE_MAXPOOL_ARGMAX, .averages = false},
    {"adaptive_maxpool_grad_argmax", ARGMAX | DY, DX, FLOATS, KD_ADAPTIVE, KD_MAXIMUM,
     KD_ADAPTIVE_MAXPOOL_ARGMAX, .averages = false},
    {"adaptive_avgpool", X, Y, FLOATS | BYTES, KD_ADAPTIVE, KD_MEAN, 0, .averages = false},
    {"adaptive_avgpool_grad", DY, DX, FLOATS, KD_ADAPTIVE, KD_MEAN, KD_ADAPTIVE_AVGPOOL,
     .averages = false},

    [KD_DEPTH_MAXPOOL] = {"depth_maxpool", X, Y, ANY, KD_ACROSS_DEPTH, KD_MAXIMUM, 0,
                          .averages = false},
};

const kd_attribute_info kd_attributes[KD_ALL_ATTRIBUTES] = {
    [KD_KERNEL] = {"kernel", offsetof(kd_window, kernel), 1},
    [KD_STRIDE] = {"stride", offsetof(kd_window, stride), 1},
    [KD_DILATION] = {"dilation", offsetof(kd_window, dilation), 1},
    [KD_PAD_BEFORE] = {"pad_before", offsetof(kd_window, pad_before), 0},
    [KD_PAD_AFTER] = {"pad_after", offsetof(kd_window, pad_after), 0},
    [KD_GROUPS] = {"groups", offsetof(kd_call, groups), 1},
    [KD_DEPTH] = {"depth", offsetof(kd_call, depth), 1},
    [KD_DEPTH_STRIDE] = {"depth_stride", offsetof(kd_call, depth_stride), 1},
};

const kd_name kd_layouts[KD_LAYOUTS] = {
    [KD_CHANNELS_FIRST] = {"nchw", "nchw ncw ncl ncdhw channels_first dense"},
    [KD_CHANNELS_LAST] = {"nhwc", "nhwc nwc nlc ndhwc channels_last"},
    [KD_STRIDED] = {"strided", "strided"},
};

const kd_name kd_paddings[KD_PADDINGS] = {
    [KD_PAD_EXPLICIT] = {"explicit", ""},
    [KD_PAD_VALID] = {"valid", "valid"},
    [KD_PAD_SAME_UPPER] = {"same", "same same_upper"},
    [KD_PAD_SAME_LOWER] = {"same_lower", "same_lower"},
};

const kd_name kd_modes[KD_MODES] = {
    [KD_CONSTANT] = {"constant", "constant zeros"}, [KD_REFLECT] = {"reflect", "reflect"},
    [KD_SYMMETRIC] = {"symmetric", "symmetric"},    [KD_EDGE] = {"edge", "edge replicate"},
    [KD_WRAP] = {"wrap", "wrap circular"},
};

kd_op_set kd_with_kindred(kd_op_set ops) {
  unsigned families = 0;
  KD_EACH_OP(op, ops) families |= 1U << kd_ops[op].family;
  KD_EACH_OP(op, KD_WINDOW_OPS) ops |= families >> kd_ops[op].family & 1 ? KD_OP(op) : 0;
  return ops;
}

int kd_find_name(const kd_name *names, int count, const char *name) {
  for (int i = 1; i < count; i++)
    if (kd_among(name, names[i].spellings)) return i;
  return 0;
}
