/* Asynchronous copies and the barriers that wait for them, under cp.async, __pipeline_memcpy_async,
 * cuda::memcpy_async and cooperative groups alike. */
#ifndef KD_EMULATE_COPIES_H
#define KD_EMULATE_COPIES_H

#include <stddef.h>

#include "macros.h"

namespace kd_emulate {

/* Bytes past from_bytes become zero. Without a barrier, the copy joins the thread's open group. */
void copy_async(void *to, const void *from, size_t bytes, size_t from_bytes, size_t alignment,
                const void *barrier = nullptr);
void commit_copies();
/* Waits for all of the thread's committed groups but the latest few. */
void wait_for_copies(unsigned groups_left);

/* Each thread of a group copies its share. */
template <class Group>
KD_INLINE void copy_as_group(const Group &group, void *to, const void *from, size_t bytes,
                             const void *barrier = nullptr) {
  const size_t share = ((bytes + group.size() - 1) / group.size() + 15) / 16 * 16;
  const size_t start = share * group.thread_rank();
  if (start >= bytes) return;
  const size_t own = bytes - start < share ? bytes - start : share;
  copy_async((char *)to + start, (const char *)from + start, own, own, 1, barrier);
}

struct alignas(8) Barrier {
  unsigned short expected, missing;
  unsigned phase;
};
/* Returns the phase in which the thread came. `leaving` threads are not expected again. */
unsigned arrive_at_barrier(Barrier *barrier, unsigned count, unsigned leaving);
void wait_at_barrier(const Barrier *barrier, unsigned phase);

} // namespace kd_emulate

#endif
