/* Everything about a call but its values, and the geometry that follows from it.
 *
 * A formula's call is its variables and the operands that are present. The rest is about windows.
 *
 * A window operator's shape always has KD_AXES sizes and a window of KD_MAX_SPATIAL axes. Those
 * past its rank have size 1 and each attribute at its minimum, so code may loop over all of them. A
 * "cell" is a row-major place in one plane of the input; an "element" is a row-major place in a
 * whole tensor.
 */
#ifndef KD_CASE_SHAPE_H
#define KD_CASE_SHAPE_H

#include "graph/op.h"

enum {
  KD_N,
  KD_C,
  KD_SPATIAL,
  KD_WINDOWED_AXES = KD_SPATIAL + KD_MAX_SPATIAL,
  KD_AXES = KD_MAX_RANK
};

/* The rank of a padded tensor that has not one to three axes after N and C. */
enum { KD_OTHER_RANK = KD_MAX_SPATIAL + 1, KD_RANKS };

enum { KD_AT_START = 0, KD_AT_END = -1, KD_MAX_PLACE = 4096, KD_MAX_REPEAT = 1 << 20 };
enum { KD_DEFAULT_JUNK = 0x7b }; /* a large positive number in every signed type */

/* Values are dense up to KD_DENSE_ELEMENTS. Past that they are sparse, unless a file or a workload
 * asks for a value in every element, which it may up to KD_MAX_STORED. */
enum { KD_DENSE_ELEMENTS = 1 << 20, KD_MAX_STORED = 1 << 27 };

/* Of one tensor, gaps included, and of any attribute. */
#define KD_MAX_ELEMENTS ((int64_t)1 << 34)

typedef struct {
  bool has_strides; /* only under KD_STRIDED, where the default leaves a gap after each row */
  /* Against the guard page before it (KD_AT_START), against the one after it (KD_AT_END), or this
   * many elements from the one before. */
  int32_t place;
  int64_t stride[KD_AXES];
} kd_storage;

/* What makes a call invalid: one attribute is sent with a value that it must not have. */
typedef struct {
  bool present;
  kd_attribute attribute;
  int32_t axis;
  int64_t value;
} kd_invalid_attribute;

typedef struct {
  kd_op op;
  kd_dtype dtype;
  kd_layout layout;
  bool keep_last; /* the pooled tensors are sized by last_window=keep */
  uint8_t junk;   /* the byte in outputs before the call, and around every tensor */
  int32_t repeat;
  int64_t size[KD_AXES]; /* of x or dx */
  kd_window window;
  /* Each of these is zero outside its family. */
  int64_t filters, groups; /* m, and what divides both it and c */
  bool has_bias;
  int64_t out[KD_MAX_SPATIAL]; /* adaptive windows along each axis */
  int64_t depth;
  int32_t padded_axes; /* the tensors' rank, where the window's is 0 */
  kd_border border;
  kd_invalid_attribute invalid;
  unsigned present;               /* a formula's operands, a bit for each */
  double variable[KD_VARIABLES];  /* its sizes and attributes */
  uint8_t own_dtype[KD_OPERANDS]; /* of an operand that has another type than the call; else 0 */
  kd_storage storage[KD_OPERANDS];
} kd_shape;

/* One f32 cell, channels first, under a window of one tap. Its family has yet to fill in the rest.
 */
kd_shape kd_shape_default(kd_op op, int rank);
/* Fills in the pads of VALID and SAME. Call it after any change to sizes or attributes. */
void kd_shape_resolve(kd_shape *shape);
/* Resolves the shape, if it is a valid one within the limits. Only such a shape may go further. */
bool kd_shape_check(kd_shape *shape, kd_error *error);

static inline int64_t kd_span(const kd_window *window, int axis) {
  return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}
static inline bool kd_pads_same(const kd_window *window) {
  return window->padding == KD_PAD_SAME_UPPER || window->padding == KD_PAD_SAME_LOWER;
}
static inline kd_dtype kd_operand_dtype(const kd_shape *shape, kd_operand operand) {
  if (shape->own_dtype[operand]) return shape->own_dtype[operand];
  return kd_holds_indexes(shape->op, operand) ? KD_I64 : shape->dtype;
}

/* The rank of x. */
static inline int kd_axes_of(const kd_shape *shape) {
  return shape->padded_axes ? shape->padded_axes : KD_SPATIAL + shape->window.rank;
}
/* As in `2d`, or KD_OTHER_RANK. */
static inline int kd_rank_of(const kd_shape *shape) {
  const int rank = kd_axes_of(shape) - KD_SPATIAL;
  return rank >= 1 && rank <= KD_MAX_SPATIAL ? rank : KD_OTHER_RANK;
}
/* The first axis that `output_size` and `want.size` give. */
static inline int kd_first_sized_axis(const kd_shape *shape) {
  return shape->padded_axes ? 0 : KD_SPATIAL;
}
static inline int kd_operand_axes(const kd_shape *shape, kd_operand operand) {
  if (kd_is_formula(shape->op)) return kd_ops[shape->op].formula->operands[operand].rank;
  return kd_is_vector(operand) ? 1 : kd_axes_of(shape);
}
/* The operands that the operator uses and the call does not do without, a bit for each. */
static inline unsigned kd_carried(const kd_shape *shape) {
  if (kd_is_formula(shape->op)) return shape->present;
  return (kd_ops[shape->op].inputs | kd_ops[shape->op].outputs) &
         ~((unsigned)!shape->has_bias << KD_BIAS | (unsigned)(shape->border.mode != KD_CONSTANT)
                                                       << KD_VALUE);
}
static inline bool kd_carries(const kd_shape *shape, kd_operand operand) {
  return kd_carried(shape) >> operand & 1;
}
/* Those with memory of their own, which an input that is written in place leaves to its output. */
static inline unsigned kd_placed(const kd_shape *shape) {
  return kd_carried(shape) &
         (kd_is_formula(shape->op) ? ~kd_ops[shape->op].formula->overwritten : ~0U);
}
/* The operand whose values another's memory holds before the call, or -1. */
static inline kd_operand kd_filled_from(kd_op op, kd_operand operand) {
  if (!kd_writes(op, operand)) return operand;
  return kd_is_formula(op) ? kd_ops[op].formula->operands[operand].overwrites - 1 : -1;
}

#define KD_EACH_OPERAND(operand, operands)                                                         \
  for (kd_operand operand##s_left = (kd_operand)(operands), operand;                               \
       operand##s_left && ((operand) = __builtin_ctz(operand##s_left), true);                      \
       operand##s_left &= operand##s_left - 1)

/* The number of windows along a spatial axis. */
int64_t kd_pooled_size(const kd_shape *shape, int axis);
/* These two work for any operand of the family. One that a call does without may be empty. */
void kd_operand_sizes(const kd_shape *shape, kd_operand operand, int64_t size[KD_AXES]);
int64_t kd_operand_count(const kd_shape *shape, kd_operand operand);
void kd_sizes_and_strides(const kd_shape *shape, kd_operand operand, int64_t size[KD_AXES],
                          int64_t stride[KD_AXES]);
/* Elements from a tensor's first to its last in memory, gaps included. */
int64_t kd_operand_extent(const kd_shape *shape, kd_operand operand);
/* The axes from the shortest stride to the longest. */
void kd_order_axes(const int64_t stride[KD_AXES], int order[KD_AXES]);

/* A formula's input of indexes holds numbers below this. */
static inline int64_t kd_index_bound(const kd_shape *shape, kd_operand operand) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  return kd_length_of(formula, formula->operands[operand].bound, shape->variable);
}
/* The elements of x; or of a formula's largest input. */
int64_t kd_shape_elements(const kd_shape *shape);
/* The most taps that one window has in one channel. */
int64_t kd_shape_taps(const kd_shape *shape);
/* The terms of all elements of y together, at most. */
int64_t kd_shape_terms(const kd_shape *shape);
/* A measure of a call's cost: its cells, plus its terms; or the like for a formula's steps. */
int64_t kd_shape_work(const kd_shape *shape);
/* The same for a kernel that first writes out x with its padding. */
int64_t kd_shape_footprint(const kd_shape *shape);
/* Whether some element of y is made of several cells, or of a border. A call with none shows little
 * of a kernel. */
bool kd_has_real_window(const kd_shape *shape);

/* Between an element and its place along the first `axes` axes, after which all sizes are 1. */
static inline void kd_unravel_axes(int axes, const int64_t *size, int64_t element, int64_t *at) {
  for (int axis = axes - 1; axis > 0; axis--) {
    const int64_t rest = size[axis] <= 1 ? element : element / size[axis];
    at[axis] = size[axis] <= 1 ? 0 : element - rest * size[axis];
    element = rest;
  }
  at[0] = element;
}

static inline int64_t kd_ravel_axes(int axes, const int64_t *size, const int64_t *at) {
  int64_t element = 0;
  for (int axis = 0; axis < axes; axis++) element = element * size[axis] + at[axis];
  return element;
}

static inline void kd_unravel(const int64_t size[KD_AXES], int64_t element, int64_t at[KD_AXES]) {
  kd_unravel_axes(KD_AXES, size, element, at);
}

static inline int64_t kd_ravel(const int64_t size[KD_AXES], const int64_t at[KD_AXES]) {
  return kd_ravel_axes(KD_AXES, size, at);
}

/* One window along one axis. Tap t lies at start + t * dilation, and is an input cell, not padding,
 * if first <= t < end. */
typedef struct {
  int64_t start, first, end;
} kd_reach;

/* The number of taps, from one at `start`, that lie before `limit`. */
static inline int64_t kd_taps_before(const kd_window *window, int axis, int64_t start,
                                     int64_t limit) {
  if (start >= limit) return 0;
  if (start + kd_span(window, axis) <= limit) return window->kernel[axis];
  return window->dilation[axis] == 1 ? limit - start
                                     : kd_ceil_divide(limit - start, window->dilation[axis]);
}

static inline kd_reach kd_reach_of(const kd_shape *shape, int axis, int64_t window) {
  if (shape->out[axis]) {
    const int64_t size = shape->size[KD_SPATIAL + axis], start = window * size / shape->out[axis];
    return (kd_reach){start, 0, kd_ceil_divide((window + 1) * size, shape->out[axis]) - start};
  }
  const int64_t start = window * shape->window.stride[axis] - shape->window.pad_before[axis];
  return (kd_reach){start, kd_taps_before(&shape->window, axis, start, 0),
                    kd_taps_before(&shape->window, axis, start, shape->size[KD_SPATIAL + axis])};
}

bool kd_has_empty_window(const kd_shape *shape);

#endif
