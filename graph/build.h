/* Adding nodes to a formula, and working out their shapes. A node that is there already is used
 * again. After the first error every function gives KD_ZERO. Private to graph/. */
#ifndef KD_GRAPH_BUILD_H
#define KD_GRAPH_BUILD_H

#include "graph/formula.h"

typedef struct {
  kd_formula *formula;
  char trouble[512]; /* the first error, or empty */
} kd_builder;

/* Gives the formula its first nodes. */
kd_builder kd_start_formula(kd_formula *formula);
/* Works out what follows from the operands, once their nodes are set. */
void kd_finish_formula(kd_builder *b);
int kd_refuse(kd_builder *b, const char *format, ...) KD_PRINTF(2, 3);

static inline const kd_node *kd_node_at(const kd_builder *b, int node) {
  return &b->formula->nodes[node];
}
static inline bool kd_is_number(const kd_builder *b, int node) {
  return kd_node_at(b, node)->is_number;
}
/* Whether it is a number that depends on no variable. Its value is then its `trial`. */
static inline bool kd_is_fixed(const kd_builder *b, int node) {
  return kd_is_number(b, node) && !kd_node_at(b, node)->variables;
}

/* The caller has set the members up to the shape. */
int kd_add_node(kd_builder *b, kd_node node);
int kd_constant(kd_builder *b, double value);
int kd_variable(kd_builder *b, int variable);
void kd_require(kd_builder *b, int condition);
/* The node that stands for a number as an axis. Every call must make it a whole number from 1. */
int kd_as_axis(kd_builder *b, int number);
/* An axis of a tensor, given by its number from either end or by its size. */
int kd_axis_given(kd_builder *b, int tensor, int node);

/* Any primitive of elements or of numbers, with NumPy's broadcasting. */
int kd_apply3(kd_builder *b, kd_primitive primitive, int first, int second, int third);
static inline int kd_apply(kd_builder *b, kd_primitive primitive, int first, int second) {
  return kd_apply3(b, primitive, first, second, KD_ZERO);
}
static inline int kd_apply1(kd_builder *b, kd_primitive primitive, int input) {
  return kd_apply3(b, primitive, input, KD_ZERO, KD_ZERO);
}

/* Shapes are of axes, as kd_as_axis gives them. */
int kd_broadcast(kd_builder *b, int input, const int16_t *shape, int rank);
int kd_reshaped(kd_builder *b, int input, const int16_t *shape, int rank);
int kd_with_axis(kd_builder *b, int input, int axis); /* of length 1, put in before this one */
int kd_without_axis(kd_builder *b, int input, int axis);
int kd_transposed(kd_builder *b, int input, int first, int second);
/* A slice or its reverse, whose result has this length along the axis. */
int kd_sliced(kd_builder *b, kd_primitive primitive, int input, int axis, int start, int step,
              int length);
int kd_along(kd_builder *b, kd_primitive primitive, int input, int axis);
int kd_matmul(kd_builder *b, int first, int second);

#endif
