/* Remembers the latest write and two reads of each word, and reports two accesses that nothing
 * orders. A write that leaves memory as it was races with nothing. */
#include "races.h"

namespace kd_emulate {

bool has_suspects;

namespace {

constexpr Time in_flight = (Time(1) << 47) - 1; /* the time of a copy that nobody has waited for */

struct Word {
  Record write;
  uint32_t before; /* what it held before that write */
  Record reads[2]; /* the latest, and if possible one by another warp */
};

/* Global memory is followed by pages, from a launch's first write to each. So inputs cost nothing,
 * and memory is bounded: a page takes the place of the one 2 MiB away. */
constexpr uintptr_t page_words = page_bytes / 4, followed_pages = 512;
struct Page {
  uintptr_t number;
  Time since;
} pages[followed_pages];
Word *global_words, *shared_words;

/* A write that races if it changes these bits. */
struct Suspect {
  const uint32_t *memory;
  uint32_t before, bits;
  Record earlier, later;
};
std::vector<Suspect> suspects;

/* In a trial, the words that hold another value for the sake of one read. */
struct Altered {
  uint32_t *memory;
  uint32_t value;
};
std::vector<Altered> altered;

uint32_t bits_of(unsigned bytes) { return (bytes * 0x204081 & 0x1010101) * 0xff; }

/* Threads that work out one value in different orders may get different NaNs here, where a device
 * has only one, or zeros of either sign. Neither counts as a change. */
bool has_changed(uint32_t now, uint32_t before, uint32_t bits) {
  const float a = same_bits<float>(now), b = same_bits<float>(before);
  return (now ^ before) & bits && (~bits || !(a == b || (isnan(a) && isnan(b))));
}

void describe(const Record &access, char *text, size_t size) {
  static const char *const verbs[] = {"reads", "writes", "adds atomically to", "atomically updates",
                                      "starts a copy to"};
  const unsigned rank = access.rank;
  const uint64_t block = block_rank_of(access.block);
  snprintf(text, size, "thread (%u,%u,%u) of block (%u,%u,%u) %s it at %s", rank % blockDim.x,
           rank / blockDim.x % blockDim.y, rank / blockDim.x / blockDim.y,
           unsigned(block % gridDim.x), unsigned(block / gridDim.x % gridDim.y),
           unsigned(block / gridDim.x / gridDim.y), verbs[access.kind], site_text(access.site));
}

void report(const void *address, const Record &earlier, const Record &later) {
  const Record *read = Access(earlier.kind) == Access::read ? &earlier
                       : Access(later.kind) == Access::read ? &later
                                                            : nullptr;
  char certain[race_text_size], *text = read ? doubt(*read, address) : certain;
  if (!text) return;
  char first[site_text_size + 128], second[sizeof first];
  describe(earlier, first, sizeof first);
  describe(later, second, sizeof second);
  const char *lack = earlier.time == in_flight      ? "before the copy is waited for"
                     : earlier.block != later.block ? "and nothing orders two blocks"
                     : earlier.rank / warpSize == later.rank / warpSize
                         ? "with no __syncwarp or __syncthreads between"
                         : "with no __syncthreads between";
  snprintf(text, race_text_size, "a race on a word of %s memory: %s, and %s, %s",
           space().shared.holds(address) ? "shared" : "global", first, second, lack);
  if (!read) fail_kernel("%s", is_trial ? race_in_doubt : text);
}

/* Records older than `since` are another page's or known to be ordered. In shared memory, another
 * block's are of its own copy. */
template <bool in_shared> bool races(const Record &earlier, const Record &later, Time since) {
  if (earlier.time < since || !(earlier.bytes & later.bytes)) return false;
  if (earlier.block != later.block) return !in_shared && !is_ordered(earlier);
  return earlier.time == in_flight || (earlier.rank != later.rank && !is_ordered(earlier));
}

template <bool in_shared>
void check_against_write(const Word &word, const uint32_t *memory, const Record &own, Time since) {
  if (races<in_shared>(word.write, own, since) &&
      has_changed(*memory, word.before, bits_of(word.write.bytes & own.bytes)))
    report(memory, word.write, own);
}

/* A read beside an atomic other than a sum is how a loop of atomicCAS begins. */
template <bool in_shared>
void note_read(Word &word, const uint32_t *memory, const Record &own, Time since) {
  if (Access(word.write.kind) != Access::atomic)
    check_against_write<in_shared>(word, memory, own, since);
  const Record &last = word.reads[0];
  const bool by_another = last.rank != own.rank || last.block != own.block;
  if (last.time >= since && by_another &&
      (word.reads[1].time < since || (last.rank ^ own.rank) >= warpSize))
    word.reads[1] = last;
  word.reads[0] = own;
}

template <bool in_shared>
void note_write(Word &word, const uint32_t *memory, const Record &own, Time since) {
  const auto suspect = [&](const Record &earlier) {
    if (!races<in_shared>(earlier, own, since)) return;
    suspects.push_back({memory, *memory, bits_of(earlier.bytes & own.bytes), earlier, own});
    has_suspects = true;
  };
  if (!is_atomic(Access(own.kind)))
    suspect(word.write);
  else if (!is_atomic(Access(word.write.kind)))
    check_against_write<in_shared>(word, memory, own, since);
  if (Access(own.kind) != Access::atomic) suspect(word.reads[0]), suspect(word.reads[1]);

  const Record &last = word.write;
  if (last.time == own.time && last.rank == own.rank && last.site == own.site &&
      last.block == own.block) {
    word.write.bytes |= own.bytes;
  } else {
    word.write = own;
    word.before = *memory;
  }
}

void try_read(uintptr_t at, const Record &own) {
  auto *memory = static_cast<uint32_t *>(pointer(at));
  uint8_t byte;
  if (!is_tried(own, memory, &byte)) return;
  altered.push_back({memory, *memory});
  *memory = byte * 0x1010101u;
  has_suspects = true;
}

template <bool in_shared> void note(Word &word, uintptr_t at, const Record &own, Time since) {
  const auto *memory = static_cast<const uint32_t *>(pointer(at));
  if (Access(own.kind) == Access::read && is_trial)
    try_read(at, own);
  else if (Access(own.kind) == Access::read)
    note_read<in_shared>(word, memory, own, since);
  else
    note_write<in_shared>(word, memory, own, since);
}

Word &shared_word(uintptr_t at) { return shared_words[(at - space().shared.start) / 4]; }

void note_global(uintptr_t at, const Record &own) {
  const uintptr_t number = at / page_bytes, place = number % followed_pages;
  Page &page = pages[place];
  if (page.number != number || page.since < actor.horizon) {
    if (Access(own.kind) == Access::read) return;
    page = {number, ++actor.now};
  }
  Record now = own;
  now.time = actor.now;
  note<false>(global_words[place * page_words + at / 4 % page_words], at, now, page.since);
}

} // namespace

void track(Access kind, uintptr_t address, size_t bytes, Site site) {
  settle_races();
  const bool in_shared = space().shared.holds(pointer(address));
  if (!in_shared && kind != Access::read) save_pages(address, bytes);
  if (actor.block->fenced) return;
  if (!shared_words) {
    shared_words = static_cast<Word *>(reserve_zeros(space().shared.bytes / 4 * sizeof(Word)));
    global_words = static_cast<Word *>(reserve_zeros(followed_pages * page_words * sizeof(Word)));
  }
  const Time time = kind == Access::copy ? in_flight : actor.now;
  const uintptr_t end = address + bytes;
  unsigned mask = 15 << address % 4 & 15;
  for (uintptr_t at = address & -4; at < end; at += 4, mask = 15) {
    if (end - at < 4) mask &= (1 << (end - at)) - 1;
    const Record own = {time, actor.rank, Time(kind), mask, actor.block->serial, site};
    if (in_shared)
      note<true>(shared_word(at), at, own, actor.block->barrier);
    else
      note_global(at, own);
  }
}

const void *as_read(const void *source, size_t bytes) {
  static void *copy;
  if (altered.empty()) return source;
  free(copy);
  if (!(copy = malloc(bytes + 1))) fail("cannot allocate its own memory");
  return memcpy(copy, source, bytes);
}

void settle_suspects() {
  for (const Altered &word : altered) *word.memory = word.value;
  altered.clear();
  for (const Suspect &suspect : suspects)
    if (has_changed(*suspect.memory, suspect.before, suspect.bits))
      report(suspect.memory, suspect.earlier, suspect.later);
  suspects.clear();
  has_suspects = false;
}

void land_copy(uintptr_t address, size_t bytes, unsigned rank) {
  for (uintptr_t at = address & -4; shared_words && at < address + bytes; at += 4) {
    Record &write = shared_word(at).write;
    if (write.time == in_flight && write.rank == rank && write.block == actor.block->serial)
      write.time = actor.now;
  }
}

} // namespace kd_emulate
