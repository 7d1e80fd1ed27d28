/* Reductions over a part of a warp. */
#ifndef KD_EMULATE_COOPERATIVE_GROUPS_REDUCE_H
#define KD_EMULATE_COOPERATIVE_GROUPS_REDUCE_H

#include "../cooperative_groups.h"

namespace cooperative_groups {

#define KD_OPERATOR(name, expression)                                                              \
  template <class T> struct name {                                                                 \
    T operator()(T a, T b) const { return expression; }                                            \
  };
KD_OPERATOR(plus, a + b)
KD_OPERATOR(less, b < a ? b : a)
KD_OPERATOR(greater, a < b ? b : a)
KD_OPERATOR(bit_and, (a & b))
KD_OPERATOR(bit_or, a | b)
KD_OPERATOR(bit_xor, a ^ b)
#undef KD_OPERATOR

template <unsigned width, class Parent, class T, class Combine>
T reduce(const thread_block_tile<width, Parent> &tile, T value, Combine combine) {
  for (int flip = width / 2; flip > 0; flip /= 2)
    value = combine(value, tile.shfl_xor(value, flip));
  return value;
}

template <class T, class Combine> T reduce(const coalesced_group &group, T value, Combine combine) {
  return kd_emulate::reduce_lanes(group.lanes, value, combine);
}

} // namespace cooperative_groups

#endif
