/* Runs the threads of a grid, one at a time, each until it returns or must wait.
 *
 * A fiber runs thread after thread, so a kernel that never waits is a plain loop; only a waiting
 * thread keeps a fiber to itself. Whatever was released last runs first. A thread or warp thus gets
 * as far ahead of the others as the barriers let it, which is what shows a missing one. */
#include <algorithm>

#include "races.h"

namespace kd_emulate {
namespace {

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

/* A stack. It is not a vector, as it is in the path of every switch. */
template <size_t capacity> struct Stack {
  Thread *items[capacity];
  size_t count = 0;
  bool empty() const { return !count; }
  void push(Thread *own) { items[count++] = own; }
  Thread *pop() { return items[--count]; }
  Thread **begin() { return items; }
  Thread **end() { return items + count; }
};
using Threads = Stack<max_block_threads>;

struct Warp {
  unsigned live;       /* lanes that have not returned */
  unsigned exchanging; /* lanes that wait in an exchange */
  unsigned converging; /* lanes that wait in __activemask */
  unsigned working;    /* lanes that wait in work_as_warp */
  Thread *lanes[warpSize];
  void *work[warpSize];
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
  BlockOrder order;
};

std::vector<Place> order; /* in which a block's threads start */
Stack<max_fibers> idle;
std::vector<Block *> spare_blocks, parked_blocks;
Block *block;
Thread *thread;

unsigned bit(int lane) { return 1u << lane; }
int highest(unsigned lanes) { return 31 - __builtin_clz(lanes); }
Warp &own_warp() { return block->warps[thread->place.rank / warpSize]; }
int own_lane() { return int(thread->place.rank % warpSize); }

void enter_thread() {
  threadIdx = thread->place.index;
  actor.rank = thread->place.rank;
}

/* They resume in the order in which they came. */
void release(Threads &waiting) {
  while (!waiting.empty()) block->ready.push(waiting.pop());
}

void release(Warp &warp, unsigned lanes) {
  const bool rising = order.front().rank <= order.back().rank;
  for (int lane; lanes; lanes &= ~bit(lane)) {
    lane = rising ? highest(lanes) : __builtin_ctz(lanes);
    block->ready.push(warp.lanes[lane]);
  }
}

void open_barrier_if_full() {
  if (block->at_barrier.count < block->live) return;
  for (Thread *waiting : block->at_barrier) waiting->votes = block->votes;
  block->votes = {};
  order_block();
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
  if (present == warp.live)
    order_warp();
  else
    order_lanes(present);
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
  settle_races();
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
  settle_races();
  if (!block->ready.empty()) {
    thread = block->ready.pop();
  } else if (block->started == order.size()) {
    return switch_to_fiber(nullptr);
  } else if (!idle.empty()) {
    thread = idle.pop();
  } else {
    thread = new Thread();
    thread->fiber = create_fiber(run_threads);
  }
  enter_thread();
  switch_to_fiber(thread->fiber);
}

void run_threads() {
  for (;;) {
    while (block->ready.empty() && block->started < order.size()) {
      thread->place = order[block->started++];
      enter_thread();
      running_kernel->run(running_kernel->body);
      end_thread();
    }
    idle.push(thread);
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
  actor.block = &block->order;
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
  order_start(block->order, rank);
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
  order_launch();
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
  block->at_barrier.push(thread);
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
  if (!(mask & warp.live & ~warp.exchanging)) exchange_if_complete(warp, mask);
  run_next();
  return thread->exchanged;
}

/* The lanes wait in an exchange of pointers, and the last to come does the work of all. */
void work_as_warp(void *own, void (*work)(void *const *lanes, Site site), Site site) {
  require_kernel("a matrix operation");
  Warp &warp = own_warp();
  warp.work[own_lane()] = own;
  warp.working |= bit(own_lane());
  if (!~warp.working) {
    warp.working = 0;
    order_warp();
    work(warp.work, site);
  }
  exchange(~0u, 0, 0);
  if (warp.working & bit(own_lane()))
    fail("a matrix operation at %s needs all 32 lanes of its warp", site_text(site));
}

void fence(bool across_blocks) {
  require_kernel("a fence");
  order_fence(across_blocks);
  give_way();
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
  block->giving_way.push(thread);
  run_next();
}

void give_way() {
  require_kernel("a fence or an atomic");
  block->lets_others_run = true;
  give_way_in_block();
}

} // namespace kd_emulate
