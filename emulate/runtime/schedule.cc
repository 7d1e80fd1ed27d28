/* Runs the threads of a grid, one at a time, each until it returns or must wait.
 *
 * A fiber runs thread after thread, so a kernel that never waits is a plain loop; only a waiting
 * thread keeps a fiber to itself. Whatever was released last runs first. A thread or warp thus gets
 * as far ahead of the others as the barriers let it, which is what shows a missing one. */
#include <algorithm>

#include "runtime.h"

namespace kd_emulate {
namespace {

constexpr int max_block_threads = 1024;

struct Place {
  uint3 index;
  unsigned rank;
};

struct Thread {
  Fiber *fiber;
  Place place;
  unsigned mask;  /* of the exchange that it waits in */
  int source;     /* the lane that it wants the value of */
  int line;       /* of the __activemask that it waits in */
  uint64_t value; /* that it offers */
  Exchanged exchanged;
  Votes votes;
};
using Threads = std::vector<Thread *>;

struct Warp {
  unsigned live;       /* lanes that have not returned */
  unsigned exchanging; /* lanes that wait in an exchange */
  unsigned converging; /* lanes that wait in __activemask */
  Thread *lanes[warpSize];
};

struct Block {
  uint3 index;
  unsigned started, live;
  Threads ready; /* the last runs next */
  Threads at_barrier, giving_way;
  Votes votes;
  bool lets_others_run;
  Warp warps[max_block_threads / warpSize];
  SavedShared shared;
};

std::vector<Place> order; /* in which a block's threads start */
Threads idle;
std::vector<Block *> spare_blocks, parked_blocks;
Block *block;
Thread *thread;

unsigned bit(int lane) { return 1u << lane; }
int highest(unsigned lanes) { return 31 - __builtin_clz(lanes); }
Warp &own_warp() { return block->warps[thread->place.rank / warpSize]; }
int own_lane() { return int(thread->place.rank % warpSize); }

void require_kernel(const char *what) {
  if (!running_kernel) fail("host code calls %s", what);
}

/* They resume in the order in which they came. */
void release(Threads &waiting) {
  block->ready.insert(block->ready.end(), waiting.rbegin(), waiting.rend());
  waiting.clear();
}

void release(Warp &warp, unsigned lanes) {
  const size_t before = block->ready.size();
  for (; lanes; lanes &= ~bit(highest(lanes))) block->ready.push_back(warp.lanes[highest(lanes)]);
  if (order.front().rank > order.back().rank)
    std::reverse(block->ready.begin() + before, block->ready.end());
}

void open_barrier_if_full() {
  if (block->at_barrier.size() < block->live) return;
  for (Thread *waiting : block->at_barrier) waiting->votes = block->votes;
  block->votes = {};
  release(block->at_barrier);
}

void exchange_if_complete(Warp &warp, unsigned mask) {
  const unsigned present = mask & warp.live;
  if (present & ~warp.exchanging) return;
  unsigned nonzero = 0;
  for (unsigned left = present; left; left &= left - 1) {
    const Thread *lane = warp.lanes[__builtin_ctz(left)];
    if ((lane->mask & warp.live) != present) return; // it waits in another exchange
    if (lane->value) nonzero |= left & -left;
  }
  constexpr uint64_t junk = junk_byte * (~uint64_t(0) / 0xff);
  for (unsigned left = present; left; left &= left - 1) {
    Thread *lane = warp.lanes[__builtin_ctz(left)];
    const uint64_t value = present & bit(lane->source) ? warp.lanes[lane->source]->value : junk;
    lane->exchanged = {value, present, nonzero};
  }
  warp.exchanging &= ~present;
  release(warp, present);
}

/* Once nothing else can run, the lanes that stand at one __activemask count as converged. */
bool release_converged() {
  for (unsigned number = 0; number * warpSize < order.size(); number++) {
    Warp &warp = block->warps[number];
    if (!warp.converging) continue;
    int line = INT_MAX;
    for (unsigned left = warp.converging; left; left &= left - 1)
      line = min(line, warp.lanes[__builtin_ctz(left)]->line);
    unsigned together = 0;
    for (unsigned left = warp.converging; left; left &= left - 1)
      if (warp.lanes[__builtin_ctz(left)]->line == line) together |= left & -left;
    for (unsigned left = together; left; left &= left - 1)
      warp.lanes[__builtin_ctz(left)]->mask = together;
    warp.converging &= ~together;
    release(warp, together);
    return true;
  }
  return false;
}

/* A thread that has returned no longer holds up a barrier or an exchange. */
void end_thread() {
  Warp &warp = own_warp();
  warp.live &= ~bit(own_lane());
  block->live--;
  for (unsigned left = warp.exchanging; left; left &= (left - 1) & warp.exchanging)
    exchange_if_complete(warp, warp.lanes[__builtin_ctz(left)]->mask);
  if (!block->at_barrier.empty()) open_barrier_if_full();
}

void run_threads();

/* Passes control to a ready thread, or else to a new one, or else back to the host. */
void run_next() {
  Threads *from = &block->ready;
  if (from->empty()) {
    if (block->started == order.size()) return switch_to_fiber(nullptr);
    from = &idle;
    if (idle.empty()) {
      idle.push_back(new Thread());
      idle.back()->fiber = create_fiber(run_threads);
    }
  }
  thread = from->back();
  from->pop_back();
  threadIdx = thread->place.index;
  switch_to_fiber(thread->fiber);
}

void run_threads() {
  for (;;) {
    while (block->ready.empty() && block->started < order.size()) {
      thread->place = order[block->started++];
      threadIdx = thread->place.index;
      running_kernel->run(running_kernel->body);
      end_thread();
    }
    idle.push_back(thread);
    run_next();
  }
}

[[noreturn]] void report_deadlock() {
  for (const Warp &warp : block->warps) {
    if (!warp.exchanging) continue;
    const Thread *stuck = warp.lanes[__builtin_ctz(warp.exchanging)];
    threadIdx = stuck->place.index;
    fail("deadlock: it waits in a warp operation with mask 0x%08x, but some of those lanes wait at "
         "__syncthreads or with another mask",
         stuck->mask);
  }
  fail("deadlock");
}

/* Runs the block until it ends (true) or gives way to other blocks (false). */
bool advance() {
  blockIdx = block->index;
  block->lets_others_run = false;
  release(block->giving_way);
  for (run_next(); block->live; run_next()) {
    if (block->lets_others_run) {
      save_shared(block->shared);
      return false;
    } else if (!block->giving_way.empty()) {
      release(block->giving_way);
    } else if (!release_converged()) {
      report_deadlock();
    }
  }
  return true;
}

void start_block(uint64_t rank) {
  if (spare_blocks.empty()) spare_blocks.push_back(new Block());
  block = spare_blocks.back();
  spare_blocks.pop_back();
  block->index = {unsigned(rank % gridDim.x), unsigned(rank / gridDim.x % gridDim.y),
                  unsigned(rank / gridDim.x / gridDim.y)};
  block->started = 0;
  block->live = order.size();
  for (unsigned first = 0; first < block->live; first += warpSize)
    block->warps[first / warpSize].live = ~0u >> (warpSize - min(warpSize, block->live - first));
  clear_shared();
  (advance() ? spare_blocks : parked_blocks).push_back(block);
}

void advance_parked_blocks() {
  size_t kept = 0;
  for (Block *parked : parked_blocks) {
    block = parked;
    restore_shared(block->shared);
    if (advance())
      spare_blocks.push_back(block);
    else
      parked_blocks[kept++] = block;
  }
  parked_blocks.resize(kept);
}

/* Rising, falling or shuffled. */
void choose_order(uint64_t seed) {
  order.resize(blockDim.x * blockDim.y * blockDim.z);
  unsigned rank = 0;
  for (unsigned z = 0; z < blockDim.z; z++)
    for (unsigned y = 0; y < blockDim.y; y++)
      for (unsigned x = 0; x < blockDim.x; x++, rank++) order[rank] = {{x, y, z}, rank};
  if (seed % 3 == 1) std::reverse(order.begin(), order.end());
  if (seed % 3 != 2) return;
  for (uint64_t left = order.size(); left > 1; left--) {
    seed = mix(seed, left);
    std::swap(order[left - 1], order[(seed >> 32) * left >> 32]);
  }
}

} // namespace

void run_grid(uint64_t seed) {
  choose_order(seed >> 8);
  const uint64_t blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
  const size_t max_resident = min(size_t(64), max_fibers / order.size());
  const bool falling = seed & 16;
  for (uint64_t done = 0; done < blocks; done++) {
    while (parked_blocks.size() >= max_resident) advance_parked_blocks();
    start_block(falling ? blocks - 1 - done : done);
  }
  while (!parked_blocks.empty()) advance_parked_blocks();
}

Votes block_barrier(bool vote) {
  require_kernel("__syncthreads");
  (vote ? block->votes.yes : block->votes.no)++;
  block->at_barrier.push_back(thread);
  open_barrier_if_full();
  run_next();
  return thread->votes;
}

Exchanged exchange(unsigned mask, uint64_t value, int source) {
  require_kernel("a warp operation");
  if (!(mask & bit(own_lane())))
    fail("lane %d calls a warp operation with mask 0x%08x, which leaves it out", own_lane(), mask);
  Warp &warp = own_warp();
  thread->mask = mask;
  thread->value = value;
  thread->source = source & (warpSize - 1);
  warp.lanes[own_lane()] = thread;
  warp.exchanging |= bit(own_lane());
  exchange_if_complete(warp, mask);
  run_next();
  return thread->exchanged;
}

unsigned converged_lanes(int line) {
  require_kernel("__activemask");
  thread->line = line;
  own_warp().lanes[own_lane()] = thread;
  own_warp().converging |= bit(own_lane());
  run_next();
  return thread->mask;
}

void give_way_in_block() {
  block->giving_way.push_back(thread);
  run_next();
}

void give_way() {
  require_kernel("a fence or an atomic");
  block->lets_others_run = true;
  give_way_in_block();
}

} // namespace kd_emulate
