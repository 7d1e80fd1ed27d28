/* Which accesses are ordered: by barriers, warp operations, atomics and fences. */
#include "races.h"

namespace kd_emulate {

Actor actor;

namespace {

struct Stamp {
  Time time;
};

uint32_t first_serial, next_serial;
bool fenced_across_blocks;
/* By a block's rank, when it last used an atomic in global memory that may be a lock or a flag. */
std::vector<Stamp> block_atomics;

WarpOrder &warp_of(unsigned rank) { return actor.block->warps[rank / warpSize]; }

Time last_atomic(uint32_t serial) {
  const uint64_t rank = block_rank_of(serial);
  return rank < block_atomics.size() ? block_atomics[rank].time : 0;
}

} // namespace

uint64_t block_rank_of(uint32_t serial) { return serial - first_serial; }

void order_launch() {
  actor.horizon = ++actor.now;
  first_serial = next_serial;
  next_serial += gridDim.x * gridDim.y * gridDim.z;
  fenced_across_blocks = false;
  block_atomics.clear();
}

void order_start(BlockOrder &block, uint64_t block_rank) {
  block.serial = first_serial + block_rank;
  block.barrier = ++actor.now;
  block.fenced = false;
}

void order_block() {
  actor.block->barrier = ++actor.now;
  actor.block->fenced = false;
}

void order_warp() { warp_of(actor.rank).met = ++actor.now; }

/* Each of the lanes learns all that any of them had heard. */
void order_lanes(unsigned lanes) {
  WarpOrder &warp = warp_of(actor.rank);
  if (!warp.lanes) warp.lanes = new WarpOrder::Lanes();
  Time joined[warpSize];
  actor.now++;
  for (int other = 0; other < warpSize; other++) {
    joined[other] = lanes >> other & 1 ? actor.now : 0;
    for (unsigned left = joined[other] ? 0 : lanes; left; left &= left - 1)
      joined[other] = max(joined[other], warp.lanes->heard[__builtin_ctz(left)][other]);
  }
  for (; lanes; lanes &= lanes - 1)
    __builtin_memcpy(warp.lanes->heard[__builtin_ctz(lanes)], joined, sizeof joined);
}

/* It counts as a release and an acquire, whatever its address, for its warp or its block. */
void order_atomic(bool in_shared) {
  warp_of(actor.rank).atomic = ++actor.now;
  if (in_shared) return;
  const uint64_t rank = block_rank_of(actor.block->serial);
  if (rank >= block_atomics.size()) block_atomics.resize(rank + 1);
  block_atomics[rank].time = actor.now;
}

/* A fence goes with a flag that plain accesses carry, and these race by design. */
void order_fence(bool across_blocks) {
  actor.horizon = ++actor.now;
  actor.block->fenced = true;
  fenced_across_blocks |= across_blocks;
}

bool is_ordered(const Record &earlier) {
  const Time time = earlier.time;
  if (time < actor.horizon) return true;
  if (earlier.block != actor.block->serial)
    return fenced_across_blocks ||
           time < min(last_atomic(earlier.block), last_atomic(actor.block->serial));
  const WarpOrder &own = warp_of(actor.rank), &other = warp_of(earlier.rank);
  if (time < actor.block->barrier || time < min(own.atomic, other.atomic)) return true;
  if (&own != &other) return false;
  return time < own.met ||
         (own.lanes && time < own.lanes->heard[actor.rank % warpSize][earlier.rank % warpSize]);
}

} // namespace kd_emulate
