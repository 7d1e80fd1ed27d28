#include "core/op.h"

#include <strings.h>

const kd_operand_info kd_operands[KD_OPERANDS] = {
    [KD_X] = {"x", offsetof(kd_call, x), false, false},
    [KD_Y] = {"y", offsetof(kd_call, y), true, false},
    [KD_ARGMAX] = {"argmax", offsetof(kd_call, argmax), true, true},
    [KD_DY] = {"dy", offsetof(kd_call, dy), true, false},
    [KD_DX] = {"dx", offsetof(kd_call, dx), false, false},
};

enum {
  X = 1 << KD_X,
  Y = 1 << KD_Y,
  ARGMAX = 1 << KD_ARGMAX,
  DY = 1 << KD_DY,
  DX = 1 << KD_DX,
  FLOATS = 1 << KD_F32 | 1 << KD_F64 | 1 << KD_F16 | 1 << KD_BF16,
  BYTES = 1 << KD_I8 | 1 << KD_U8,
  WIDE_INTEGERS = 1 << KD_I32 | 1 << KD_I64
};

const kd_op_info kd_ops[KD_OPS] = {
    [KD_MAXPOOL] = {"maxpool", X, Y, FLOATS | BYTES | WIDE_INTEGERS, false},
    [KD_MAXPOOL_ARGMAX] = {"maxpool_argmax", X, Y | ARGMAX, FLOATS | BYTES | WIDE_INTEGERS, false},
    [KD_MAXPOOL_GRAD] = {"maxpool_grad", X | DY, DX, FLOATS, false},
    [KD_MAXPOOL_GRAD_ARGMAX] = {"maxpool_grad_argmax", ARGMAX | DY, DX, FLOATS, false},
    [KD_AVGPOOL] = {"avgpool", X, Y, FLOATS | BYTES, true},
    [KD_AVGPOOL_GRAD] = {"avgpool_grad", DY, DX, FLOATS, true},
};

const kd_attribute_info kd_attributes[KD_ATTRIBUTES] = {
    [KD_KERNEL] = {"kernel", offsetof(kd_window, kernel), 1},
    [KD_STRIDE] = {"stride", offsetof(kd_window, stride), 1},
    [KD_DILATION] = {"dilation", offsetof(kd_window, dilation), 1},
    [KD_PAD_BEFORE] = {"pad_before", offsetof(kd_window, pad_before), 0},
    [KD_PAD_AFTER] = {"pad_after", offsetof(kd_window, pad_after), 0},
};

const kd_name kd_layouts[KD_LAYOUTS] = {
    [KD_CHANNELS_FIRST] = {"nchw", "nchw ncw ncl ncdhw channels_first"},
    [KD_CHANNELS_LAST] = {"nhwc", "nhwc nwc nlc ndhwc channels_last"},
    [KD_STRIDED] = {"strided", "strided"},
};

const kd_name kd_paddings[KD_PADDINGS] = {
    [KD_PAD_EXPLICIT] = {"explicit", ""},
    [KD_PAD_VALID] = {"valid", "valid"},
    [KD_PAD_SAME_UPPER] = {"same", "same same_upper"},
    [KD_PAD_SAME_LOWER] = {"same_lower", "same_lower"},
};

kd_op kd_op_named(const char *name) {
  for (kd_op op = 1; op < KD_OPS; op++)
    if (strcasecmp(name, kd_ops[op].name) == 0) return op;
  return 0;
}

int kd_find_name(const kd_name *names, int count, const char *name) {
  for (int i = 1; i < count; i++)
    if (kd_among(name, names[i].spellings)) return i;
  return 0;
}
