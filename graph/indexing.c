/* The functions that pick elements by their places. */
#include "graph/indexing.h"

#include <string.h>

int kd_build_arange(kd_builder *b, const kd_function *f, const kd_function_call *call) {
  (void)f;
  const int16_t length = (int16_t)kd_as_axis(b, call->nodes[0]);
  return kd_add_node(b, (kd_node){.primitive = KD_NODE_ARANGE, .rank = 1, .shape = {length}});
}

/* The sum of what is left once the other places are zero. */
int kd_build_take_along_axis(kd_builder *b, const kd_function *f, const kd_function_call *call) {
  const int input = call->nodes[0], axis = kd_axis_given(b, input, call->nodes[2]);
  const kd_node *from = kd_node_at(b, input);
  if (kd_node_at(b, call->nodes[1])->rank != from->rank)
    return kd_refuse(b, "the indexes need as many axes as the tensor");
  int places = kd_build_arange(b, f, &(kd_function_call){.count = 1, .nodes = {from->shape[axis]}});
  for (int after = axis; after < from->rank; after++) places = kd_with_axis(b, places, 1);
  const int chosen = kd_apply(b, KD_NODE_EQUAL, places, kd_with_axis(b, call->nodes[1], axis));
  const int left = kd_apply3(b, KD_NODE_WHERE, chosen, kd_with_axis(b, input, axis + 1), KD_ZERO);
  return kd_without_axis(b, kd_along(b, KD_NODE_SUM, left, axis), axis);
}

static bool is_index(kd_builder *b, const kd_node *index) {
  if (!index->rank || index->primitive == KD_NODE_WINNERS)
    kd_refuse(b, "the indexes must be a tensor, and not an argmax");
  return !b->trouble[0];
}

/* The node's input, with `count` of its axes from `axis` on replaced by these. */
static int with_axes(kd_builder *b, kd_node node, int count, const int16_t *axes, int rank) {
  const kd_node *from = kd_node_at(b, node.input[0]);
  const int after = from->rank - node.axis - count;
  if (from->primitive == KD_NODE_WINNERS) return kd_refuse(b, "an argmax can only be an output");
  if (node.axis + rank + after > KD_MAX_RANK)
    return kd_refuse(b, "a tensor has at most %d axes", KD_MAX_RANK);
  node.rank = (int16_t)(node.axis + rank + after);
  memcpy(node.shape, from->shape, node.axis * sizeof *axes);
  memcpy(node.shape + node.axis, axes, rank * sizeof *axes);
  memcpy(node.shape + node.axis + rank, from->shape + node.axis + count, after * sizeof *axes);
  return kd_add_node(b, node);
}

/* take(x, index, axis, outside = 0) */
int kd_build_take(kd_builder *b, const kd_function *f, const kd_function_call *call) {
  const int *given = call->nodes, outside = call->count > 3 ? given[3] : KD_ZERO;
  const int axis = kd_axis_given(b, given[0], given[2]);
  const kd_node *index = kd_node_at(b, given[1]);
  if (!kd_is_number(b, outside)) kd_refuse(b, "give a number for the places outside the tensor");
  if (!is_index(b, index)) return KD_ZERO;
  const kd_node node = {.primitive = (int16_t)f->primitive,
                        .input = {(int16_t)given[0], (int16_t)given[1], (int16_t)outside},
                        .axis = (int16_t)axis};
  return with_axes(b, node, 1, index->shape, index->rank);
}

/* add_at(x, index, axis, length) */
int kd_build_add_at(kd_builder *b, const kd_function *f, const kd_function_call *call) {
  const int *given = call->nodes, axis = kd_axis_given(b, given[0], given[2]);
  const kd_node *from = kd_node_at(b, given[0]), *index = kd_node_at(b, given[1]);
  const int16_t length = (int16_t)kd_as_axis(b, given[3]);
  if (!is_index(b, index)) return KD_ZERO;
  if (axis + index->rank > from->rank ||
      memcmp(from->shape + axis, index->shape, index->rank * sizeof length) != 0)
    return kd_refuse(b, "from that axis on, the tensor must have the axes of the indexes");
  const kd_node node = {.primitive = (int16_t)f->primitive,
                        .input = {(int16_t)given[0], (int16_t)given[1]},
                        .axis = (int16_t)axis};
  return with_axes(b, node, index->rank, &length, 1);
}
