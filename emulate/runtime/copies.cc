/* Asynchronous copies to shared memory, and the barriers that live there.
 *
 * A copy moves its bytes at once. Until it is waited for, the race detector takes any other access
 * to them for a race, so a missing wait is found whatever the order of threads. */
#include <algorithm>

#include "races.h"

namespace kd_emulate {
namespace {

struct Copy {
  uintptr_t to;
  size_t bytes;
  const void *barrier; /* that it is bound to, or nullptr */
  unsigned group;
};

struct Copies {
  uint32_t block;
  unsigned groups; /* committed so far */
  std::vector<Copy> flying;
};

} // namespace

struct BlockCopies {
  Copies threads[max_block_threads];
};

namespace {

Copies &copies_of(unsigned rank) {
  if (!actor.block->copies) actor.block->copies = new BlockCopies();
  Copies &copies = actor.block->copies->threads[rank];
  if (copies.block != actor.block->serial) {
    copies.block = actor.block->serial;
    copies.flying.clear();
  }
  return copies;
}

template <class Test> void land(unsigned rank, Test has_landed) {
  std::vector<Copy> &flying = copies_of(rank).flying;
  const auto landed = [&](const Copy &copy) {
    if (has_landed(copy)) land_copy(copy.to, copy.bytes, rank);
    return has_landed(copy);
  };
  flying.erase(std::remove_if(flying.begin(), flying.end(), landed), flying.end());
}

} // namespace

void copy_async(void *to, const void *from, size_t bytes, size_t from_bytes, size_t alignment,
                const void *barrier) {
  require_kernel("an asynchronous copy");
  const Site site = KD_CALLER;
  const bool flies = space().shared.holds(to); // any other copy is made at once on a device too
  from_bytes = min(from_bytes, bytes);
  check_alignment(to, alignment, site);
  if (from_bytes) check_alignment(from, alignment, site);
  check_access(Access::read, from, from_bytes, site);
  if (from_bytes) from = as_read(from, from_bytes);
  check_access(flies ? Access::copy : Access::write, to, bytes, site);
  if (from_bytes) memmove(to, from, from_bytes);
  if (from_bytes < bytes) memset(static_cast<char *>(to) + from_bytes, 0, bytes - from_bytes);
  Copies &own = copies_of(actor.rank);
  if (flies) own.flying.push_back({uintptr_t(to), bytes, barrier, own.groups});
}

void commit_copies() {
  require_kernel("an asynchronous copy");
  copies_of(actor.rank).groups++;
}

void wait_for_copies(unsigned groups_left) {
  require_kernel("an asynchronous copy");
  const unsigned groups = copies_of(actor.rank).groups;
  land(actor.rank,
       [=](const Copy &copy) { return !copy.barrier && groups - copy.group > groups_left; });
}

unsigned arrive_at_barrier(Barrier *barrier, unsigned count, unsigned leaving) {
  require_kernel("a cuda::barrier");
  check_access(Access::atomic, barrier, sizeof *barrier, KD_CALLER); // it may race with `init`
  const unsigned phase = barrier->phase;
  barrier->expected -= leaving;
  barrier->missing -= count;
  if (barrier->missing) return phase;
  barrier->missing = barrier->expected;
  barrier->phase++;
  for (unsigned rank = 0; rank < blockDim.x * blockDim.y * blockDim.z; rank++)
    land(rank, [=](const Copy &copy) { return copy.barrier == barrier; });
  if (space().shared.holds(barrier))
    order_block();
  else
    order_fence(true);
  return phase;
}

void wait_at_barrier(const Barrier *barrier, unsigned phase) {
  while (barrier->phase % 2 == phase % 2)
    if (space().shared.holds(barrier))
      give_way_in_block();
    else
      give_way();
}

} // namespace kd_emulate
