/* A group's asynchronous copies. */
#ifndef KD_EMULATE_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H
#define KD_EMULATE_COOPERATIVE_GROUPS_MEMCPY_ASYNC_H

#include "../cooperative_groups.h"
#include "../cuda/barrier"

namespace cooperative_groups {

template <class Group>
KD_INLINE void memcpy_async(const Group &group, void *to, const void *from, size_t bytes) {
  kd_emulate::copy_as_group(group, to, from, bytes);
  kd_emulate::commit_copies();
}

template <class Group, class T>
KD_INLINE void memcpy_async(const Group &group, T *to, size_t room, const T *from, size_t count) {
  memcpy_async(group, to, from, ::min(room, count) * sizeof(T));
}

template <unsigned copies_left, class Group> void wait_prior(const Group &group) {
  kd_emulate::wait_for_copies(copies_left);
  group.sync();
}

template <class Group> void wait(const Group &group) { wait_prior<0>(group); }

} // namespace cooperative_groups

#endif
