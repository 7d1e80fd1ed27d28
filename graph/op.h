/* The operators, their operands and their attributes, as data. The window operators are always
 * there, with kerndiff.h's numbers. A formula gets a number once a run names it: see registry.h. */
#ifndef KD_GRAPH_OP_H
#define KD_GRAPH_OP_H

#include "graph/formula.h"

enum {
  KD_FIRST_FORMULA = KD_DEPTH_MAXPOOL + 1,
  KD_OPS = 128, /* that one run can name */
  KD_LAYOUTS = KD_STRIDED + 1,
  KD_PADDINGS = KD_PAD_SAME_LOWER + 1,
  KD_MODES = KD_WRAP + 1
};

/* A formula numbers its operands as it declares them, and the window operators share these. An
 * input that a case leaves out is random:N, with N its number plus 1. */
typedef int kd_operand;
enum { KD_X, KD_Y, KD_ARGMAX, KD_DY, KD_DX, KD_W, KD_BIAS, KD_DW, KD_VALUE, KD_WINDOW_OPERANDS };

/* The last two are vectors, which are empty where a call does without them. */
typedef enum { KD_LIKE_X, KD_LIKE_Y, KD_LIKE_W, KD_PER_FILTER, KD_SINGLE, KD_SIZINGS } kd_sizing;

typedef struct {
  const char *name;
  size_t place; /* of its kd_tensor in kd_call */
  kd_sizing sizing;
} kd_window_operand;

/* Operators of one family share their attributes and their geometry: see case/family.h. */
typedef enum {
  KD_POOLING,
  KD_CONVOLUTION,
  KD_BORDERING,
  KD_ADAPTIVE,
  KD_ACROSS_DEPTH,
  KD_FORMULAS,
  KD_FAMILIES
} kd_family;

/* What an operator, or the one that it is the gradient of, makes of its inputs. */
typedef enum { KD_MAXIMUM, KD_MEAN, KD_PRODUCTS, KD_COPY, KD_BY_FORMULA } kd_method;

typedef struct {
  const char *name;
  unsigned inputs, outputs; /* a bit for each kd_operand */
  unsigned dtypes;          /* a bit for each kd_dtype */
  kd_family family;
  kd_method method;
  kd_op forward; /* the one that it is the gradient of, with its argmax if it has one; or 0 */
  bool averages; /* count_pad applies */
  /* The rest is for a formula. */
  kd_formula *formula;
  const char *source;
  enum { KD_BUILT_IN, KD_FROM_USER, KD_FROM_CASE, KD_FROM_TARGET } origin;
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

extern const kd_window_operand kd_window_operands[KD_OPERANDS];
extern kd_op_info kd_ops[KD_OPS]; /* indexed by kd_op, from 1 */
extern kd_op kd_op_count;         /* one more than the last */
extern const kd_attribute_info kd_attributes[KD_ALL_ATTRIBUTES];
extern const kd_name kd_layouts[KD_LAYOUTS];   /* indexed by kd_layout, from 1 */
extern const kd_name kd_paddings[KD_PADDINGS]; /* indexed by kd_padding, from 1 */

extern const kd_name kd_modes[KD_MODES]; /* indexed by kd_border_mode, from 1 */

__extension__ typedef unsigned __int128 kd_op_set;

#define KD_OP(op) ((kd_op_set)1 << (op))
#define KD_OPS_FROM(first, last) (2 * KD_OP(last) - KD_OP(first))
#define KD_EVERY_OP (~(kd_op_set)1)
#define KD_WINDOW_OPS KD_OPS_FROM(KD_MAXPOOL, KD_DEPTH_MAXPOOL)
#define KD_POOLING_OPS KD_OPS_FROM(KD_MAXPOOL, KD_AVGPOOL_GRAD)
#define KD_WINDOW_GRADIENTS                                                                        \
  (KD_OPS_FROM(KD_MAXPOOL_GRAD, KD_MAXPOOL_GRAD_ARGMAX) | KD_OP(KD_AVGPOOL_GRAD) |                 \
   KD_OPS_FROM(KD_CONV_GRAD_INPUT, KD_CONV_GRAD_WEIGHT) | KD_OP(KD_PAD_GRAD) |                     \
   KD_OPS_FROM(KD_ADAPTIVE_MAXPOOL_GRAD, KD_ADAPTIVE_MAXPOOL_GRAD_ARGMAX) |                        \
   KD_OP(KD_ADAPTIVE_AVGPOOL_GRAD))
#define KD_EACH_OP(op, ops)                                                                        \
  for (kd_op op = 1; (op) < kd_op_count; (op)++)                                                   \
    if (kd_has_op(ops, op))

static inline bool kd_has_op(kd_op_set ops, kd_op op) { return ops >> op & 1; }
static inline int kd_count_ops(kd_op_set ops) {
  return __builtin_popcountll((uint64_t)ops) + __builtin_popcountll((uint64_t)(ops >> 64));
}
/* One of a set that is not empty, counting from 0 and round again. */
static inline kd_op kd_nth_op(kd_op_set ops, int64_t n) {
  for (n %= kd_count_ops(ops); n > 0; n--) ops &= ops - 1;
  return kd_count_ops((ops & -ops) - 1);
}
/* With each window operator, the others of its family. */
kd_op_set kd_with_kindred(kd_op_set ops);

/* 0 if there is none of that name. */
int kd_find_name(const kd_name *names, int count, const char *name);

static inline bool kd_reads(kd_op op, kd_operand operand) {
  return kd_ops[op].inputs >> operand & 1;
}
static inline bool kd_writes(kd_op op, kd_operand operand) {
  return kd_ops[op].outputs >> operand & 1;
}
static inline bool kd_is_formula(kd_op op) { return op >= KD_FIRST_FORMULA; }
static inline const char *kd_operand_name(kd_op op, kd_operand operand) {
  return kd_is_formula(op) ? kd_ops[op].formula->operands[operand].name
                           : kd_window_operands[operand].name;
}
/* It holds places, as KD_I64. */
static inline bool kd_holds_indexes(kd_op op, kd_operand operand) {
  return kd_is_formula(op) ? kd_ops[op].formula->indexes >> operand & 1 : operand == KD_ARGMAX;
}
static inline bool kd_reads_numbers(kd_op op, kd_operand operand) {
  return kd_reads(op, operand) && !kd_holds_indexes(op, operand);
}
/* It takes the cell that won each window. */
static inline bool kd_reads_argmax(kd_op op) {
  return !kd_is_formula(op) && kd_reads(op, KD_ARGMAX);
}

/* These three are for the window operators. */
static inline bool kd_uses(kd_op op, kd_operand operand) {
  return kd_reads(op, operand) || kd_writes(op, operand);
}
/* It has an element for each of y's. An output that does not is a gradient. */
static inline bool kd_like_y(kd_operand operand) {
  return kd_window_operands[operand].sizing == KD_LIKE_Y;
}
static inline bool kd_is_vector(kd_operand operand) {
  return kd_window_operands[operand].sizing >= KD_PER_FILTER;
}

static inline bool kd_is_gradient(kd_op op) { return kd_ops[op].forward; }
/* The first: y, dx or dw, for a window operator. */
static inline kd_operand kd_main_output(kd_op op) { return __builtin_ctz(kd_ops[op].outputs); }
/* Whether its answers are sums, which need not come out the same each time. */
static inline bool kd_sums(kd_op op) {
  return kd_is_gradient(op) || (kd_ops[op].method != KD_MAXIMUM && kd_ops[op].method != KD_COPY);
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
