/* The operators, their operands and their attributes, as data. */
#ifndef KD_GRAPH_OP_H
#define KD_GRAPH_OP_H

#include "base/dtype.h"

enum {
  KD_OPS = KD_DEPTH_MAXPOOL + 1,
  KD_LAYOUTS = KD_STRIDED + 1,
  KD_PADDINGS = KD_PAD_SAME_LOWER + 1,
  KD_MODES = KD_WRAP + 1
};

/* An input that a case leaves out is random:N, with N its number here plus 1. So add at the end. */
typedef enum {
  KD_X,
  KD_Y,
  KD_ARGMAX,
  KD_DY,
  KD_DX,
  KD_W,
  KD_BIAS,
  KD_DW,
  KD_VALUE,
  KD_OPERANDS
} kd_operand;

/* The last two are vectors, which are empty where a call does without them. */
typedef enum { KD_LIKE_X, KD_LIKE_Y, KD_LIKE_W, KD_PER_FILTER, KD_SINGLE, KD_SIZINGS } kd_sizing;

typedef struct {
  const char *name;
  size_t place; /* of its kd_tensor in kd_call */
  kd_sizing sizing;
  bool indexes; /* it holds places of cells, as KD_I64 */
} kd_operand_info;

/* Operators of one family share their attributes and their geometry: see case/window/family.h. */
typedef enum {
  KD_POOLING,
  KD_CONVOLUTION,
  KD_BORDERING,
  KD_ADAPTIVE,
  KD_ACROSS_DEPTH,
  KD_FAMILIES
} kd_family;

/* What an operator, or the one that it is the gradient of, makes of its inputs. */
typedef enum { KD_MAXIMUM, KD_MEAN, KD_PRODUCTS, KD_COPY } kd_method;

typedef struct {
  const char *name;
  unsigned inputs, outputs; /* a bit for each kd_operand */
  unsigned dtypes;          /* a bit for each kd_dtype */
  kd_family family;
  kd_method method;
  kd_op forward; /* the one that it is the gradient of, with its argmax if it has one; or 0 */
  bool averages; /* count_pad applies */
} kd_op_info;

/* Those of a window, which has one for each axis; then others that an invalid call may get wrong.
 */
typedef enum {
  KD_KERNEL,
  KD_STRIDE,
  KD_DILATION,
  KD_PAD_BEFORE,
  KD_PAD_AFTER,
  KD_ATTRIBUTES,
  KD_GROUPS = KD_ATTRIBUTES,
  KD_DEPTH,
  KD_DEPTH_STRIDE,
  KD_ALL_ATTRIBUTES
} kd_attribute;

typedef struct {
  const char *name;
  size_t place;    /* of its array in kd_window, or else of its number in kd_call */
  int64_t minimum; /* which is also its default */
} kd_attribute_info;

typedef struct {
  const char *name, *spellings;
} kd_name;

extern const kd_operand_info kd_operands[KD_OPERANDS];
extern const kd_op_info kd_ops[KD_OPS]; /* indexed by kd_op, from 1 */
extern const kd_attribute_info kd_attributes[KD_ALL_ATTRIBUTES];
extern const kd_name kd_layouts[KD_LAYOUTS];   /* indexed by kd_layout, from 1 */
extern const kd_name kd_paddings[KD_PADDINGS]; /* indexed by kd_padding, from 1 */

extern const kd_name kd_modes[KD_MODES]; /* indexed by kd_border_mode, from 1 */

/* Each gives 0 if there is none of that name. */
kd_op kd_op_named(const char *name);
int kd_find_name(const kd_name *names, int count, const char *name);

static inline bool kd_reads(kd_op op, kd_operand operand) {
  return kd_ops[op].inputs >> operand & 1;
}
static inline bool kd_writes(kd_op op, kd_operand operand) {
  return kd_ops[op].outputs >> operand & 1;
}
static inline bool kd_uses(kd_op op, kd_operand operand) {
  return kd_reads(op, operand) || kd_writes(op, operand);
}
/* It has an element for each of y's. An output that does not is a gradient. */
static inline bool kd_like_y(kd_operand operand) {
  return kd_operands[operand].sizing == KD_LIKE_Y;
}
static inline bool kd_is_vector(kd_operand operand) {
  return kd_operands[operand].sizing >= KD_PER_FILTER;
}
static inline bool kd_is_gradient(kd_op op) { return kd_ops[op].forward; }
/* y, dx or dw. */
static inline kd_operand kd_main_output(kd_op op) { return __builtin_ctz(kd_ops[op].outputs); }
/* Whether its answers are sums, which need not come out the same each time. */
static inline bool kd_sums(kd_op op) {
  return kd_is_gradient(op) || kd_ops[op].method == KD_MEAN || kd_ops[op].method == KD_PRODUCTS;
}
static inline bool kd_takes_dtype(kd_op op, kd_dtype dtype) {
  return kd_ops[op].dtypes >> dtype & 1;
}

static inline bool kd_is_pad(kd_attribute attribute) {
  return attribute == KD_PAD_BEFORE || attribute == KD_PAD_AFTER;
}

/* An attribute's value for each spatial axis. Like strchr, it leaves const to its caller. */
static inline int64_t *kd_attribute_of(const kd_window *window, kd_attribute attribute) {
  return (int64_t *)((const char *)window + kd_attributes[attribute].place);
}

#endif
