/* The race detector: order.cc knows which accesses synchronisation has ordered, races.cc remembers
 * the latest accesses to each word, and doubts.cc finds out whether a read that races matters.
 *
 * Wherever it must simplify, it takes more for ordered than CUDA promises. So it may miss a race,
 * and does not invent one. */
#ifndef KD_EMULATE_RACES_H
#define KD_EMULATE_RACES_H

#include "runtime.h"

namespace kd_emulate {

/* Rises with each act of synchronisation, and never starts again. */
using Time = uint64_t;

struct Record {
  Time time : 47;
  Time rank : 10; /* of the thread in its block */
  Time kind : 3;  /* an Access */
  Time bytes : 4; /* of the word, a bit each */
  uint32_t block; /* its serial number */
  Site site;
};

struct WarpOrder {
  Time met;    /* when all of its lanes last met */
  Time atomic; /* when one last used an atomic that may be a lock or a flag */
  struct Lanes {
    Time heard[warpSize][warpSize]; /* [a][b]: what b did before this is ordered before a */
  } * lanes;                        /* nullptr until only some of them meet */
};

struct BlockOrder {
  uint32_t serial;
  Time barrier; /* when its threads last met */
  bool fenced;  /* since then; its accesses are not followed meanwhile */
  WarpOrder warps[max_block_threads / warpSize];
  struct BlockCopies *copies; /* that are in flight; nullptr until there is one */
};

/* The running thread. The scheduler keeps the first two up to date. */
struct Actor {
  BlockOrder *block;
  unsigned rank;
  Time now;
  Time horizon; /* all before it is ordered: the start of the launch, or the latest fence */
};
extern Actor actor;

// order.cc

void order_launch();
void order_start(BlockOrder &block, uint64_t block_rank);
void order_block();
void order_warp();
void order_lanes(unsigned lanes);
void order_atomic(bool in_shared);
void order_fence(bool across_blocks);
/* Whether the running thread is sure to come after an access of another thread. */
bool is_ordered(const Record &earlier);
/* The rank in the grid of a block of this launch. */
uint64_t block_rank_of(uint32_t serial);

// races.cc

/* Call before the access. Whether a write races depends on what it stores, so that is settled at
 * the next access, and must be before another thread runs. */
void track(Access kind, uintptr_t address, size_t bytes, Site site);
extern bool has_suspects;
void settle_suspects();
inline void settle_races() {
  if (has_suspects) settle_suspects();
}
/* An Access::copy of the running block's thread `rank` has landed. */
void land_copy(uintptr_t address, size_t bytes, unsigned rank);
/* Call between the checks of a copy's source and of its destination. Gives the bytes to copy, which
 * in a trial are not those that memory will hold by then. */
const void *as_read(const void *source, size_t bytes);

// doubts.cc

constexpr uintptr_t page_bytes = 4096;
constexpr size_t race_text_size = 2 * site_text_size + 512;
extern bool is_trial;

/* Call before a kernel writes global memory. */
void save_pages(uintptr_t address, size_t bytes);
/* Notes a read that races. Gives room for the race's description, if that is wanted. */
char *doubt(const Record &read, const void *word);
/* Whether this trial has the read get another value, and the byte that it is made of. */
bool is_tried(const Record &read, const void *word, uint8_t *byte);

} // namespace kd_emulate

#endif
