/* What sets one family of operators apart: its sizes, its rules, its features and its keys. Each is
 * a family_*.c in window/ or formula/. A function may be NULL where the family has nothing to add.
 *
 * Window operators have references of their own, since intervals cannot tie an index to a value or
 * route a gradient. A new one needs a row in graph/op.c, its constant in kerndiff.h, its answers in
 * ref/window/ with a row in ref/reference.c, and a weight in gen/shapes.c. A new family also needs
 * a file in case/window/, one in gen/window/, and its steps in shrink/window/edit.c. */
#ifndef KD_CASE_FAMILY_H
#define KD_CASE_FAMILY_H

#include "case/feature.h"
#include "case/keys.h"

typedef struct {
  int most_work;            /* the limit on kd_shape_work, in bits */
  kd_features own_features; /* that its calls can have, besides those that any call can */

  /* Finishes y's sizes, which come with x's n and c and with the number of windows. */
  void (*size_output)(const kd_shape *shape, int64_t size[KD_AXES]);
  bool (*check)(const kd_shape *shape, kd_error *error);
  /* Whether shape->invalid makes the call invalid. */
  bool (*is_invalid)(const kd_shape *shape);
  kd_features (*features)(const kd_shape *shape);
  /* For --divide-channels. It keeps the shape valid. */
  void (*divide_channels)(kd_shape *shape, int64_t divisor);

  /* The keys from the sizes on, but for those that every call has. */
  bool (*parse)(kd_keys *keys, kd_shape *shape);
  void (*print)(FILE *out, const kd_shape *shape);
} kd_family_info;

extern const kd_family_info kd_pooling, kd_convolution, kd_bordering, kd_adaptive, kd_across_depth,
    kd_formulas;

static inline const kd_family_info *kd_family_of_op(kd_op op) {
  static const kd_family_info *const families[KD_FAMILIES] = {
      &kd_pooling, &kd_convolution, &kd_bordering, &kd_adaptive, &kd_across_depth, &kd_formulas};
  return families[kd_ops[op].family];
}
static inline const kd_family_info *kd_family_of(const kd_shape *shape) {
  return kd_family_of_op(shape->op);
}

/* What the families' files share. */

/* Within the minimum and the limit of 2^34. */
bool kd_check_range(const char *name, int64_t value, int64_t minimum, kd_error *error);
/* " n=1 c=2" and " size=3x4" */
void kd_print_planes(FILE *out, const kd_shape *shape);
void kd_print_size(FILE *out, const kd_shape *shape);
/* "1:2x3" */
void kd_print_pads(FILE *out, const int64_t *before, const int64_t *after, int count);

/* Rounds down, but not to 0. */
static inline int64_t kd_divided(int64_t count, int64_t divisor) {
  return count > 0 ? kd_max(1, count / divisor) : 0;
}
static inline void kd_divide_c(kd_shape *shape, int64_t divisor) {
  shape->size[KD_C] = kd_divided(shape->size[KD_C], divisor);
}

/* A sliding window, which convolution has as pooling does. */
#define KD_WINDOW_FEATURES                                                                         \
  (KD_BITS(KD_HAS_PADDING, KD_HAS_CEIL) | KD_BITS(KD_HAS_EXPLICIT, KD_HAS_OVERHANG) |              \
   KD_BITS(KD_HAS_NO_WINDOWS, KD_HAS_BATCH) | KD_BIT(KD_HAS_INVALID))
bool kd_parse_window(kd_keys *keys, kd_shape *shape);
void kd_print_window(FILE *out, const kd_shape *shape);

#endif
