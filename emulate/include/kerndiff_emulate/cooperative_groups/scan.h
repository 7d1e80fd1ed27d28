/* Scans over a part of a warp. */
#ifndef KD_EMULATE_COOPERATIVE_GROUPS_SCAN_H
#define KD_EMULATE_COOPERATIVE_GROUPS_SCAN_H

#include "reduce.h"

namespace cooperative_groups {

template <class Group, class T, class Combine = plus<T>>
T inclusive_scan(const Group &group, T value, Combine combine = {}) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    const T earlier = group.shfl_up(value, by);
    if (group.thread_rank() >= by) value = combine(earlier, value);
  }
  return value;
}

template <class Group, class T, class Combine = plus<T>>
T exclusive_scan(const Group &group, T value, Combine combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : T{};
}

} // namespace cooperative_groups

#endif
