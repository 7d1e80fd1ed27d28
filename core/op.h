/* The operators, their operands and their attributes, as data. */
#ifndef KD_CORE_OP_H
#define KD_CORE_OP_H

#include "core/dtype.h"

enum { KD_OPS = KD_AVGPOOL_GRAD + 1, KD_LAYOUTS = KD_STRIDED + 1, KD_PADDINGS = 5 };

typedef enum { KD_X, KD_Y, KD_ARGMAX, KD_DY, KD_DX, KD_OPERANDS } kd_operand;

typedef struct {
  const char *name;
  size_t place; /* of its kd_tensor in kd_call */
  bool pooled;  /* it has an element for each window, not for each cell */
  bool indexes; /* it holds places of cells, as KD_I64 */
} kd_operand_info;

typedef struct {
  const char *name;
  unsigned inputs, outputs; /* a bit for each kd_operand */
  unsigned dtypes;          /* a bit for each kd_dtype */
  bool averages;            /* count_pad applies */
} kd_op_info;

typedef enum {
  KD_KERNEL,
  KD_STRIDE,
  KD_DILATION,
  KD_PAD_BEFORE,
  KD_PAD_AFTER,
  KD_ATTRIBUTES
} kd_attribute;

typedef struct {
  const char *name;
  size_t place;    /* of its array in kd_window */
  int64_t minimum; /* which is also its default */
} kd_attribute_info;

typedef struct {
  const char *name, *spellings;
} kd_name;

extern const kd_operand_info kd_operands[KD_OPERANDS];
extern const kd_op_info kd_ops[KD_OPS]; /* indexed by kd_op, from 1 */
extern const kd_attribute_info kd_attributes[KD_ATTRIBUTES];
extern const kd_name kd_layouts[KD_LAYOUTS];   /* indexed by kd_layout, from 1 */
extern const kd_name kd_paddings[KD_PADDINGS]; /* indexed by kd_padding, from 1 */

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
static inline bool kd_takes_dtype(kd_op op, kd_dtype dtype) {
  return kd_ops[op].dtypes >> dtype & 1;
}

/* An attribute's value for each spatial axis. Like strchr, it leaves const to its caller. */
static inline int64_t *kd_attribute_of(const kd_window *window, kd_attribute attribute) {
  return (int64_t *)((const char *)window + kd_attributes[attribute].place);
}

#endif
