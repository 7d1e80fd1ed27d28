/* A read that races does no harm if its value is thrown away, as when an index is clamped. So it is
 * only a doubt until the launch has ended. The launch is then undone and run again with other
 * values given to such reads, and the race is reported if that changes what ends up in global
 * memory. */
#include <algorithm>

#include "races.h"

namespace kd_emulate {

const char *race_in_doubt;
bool is_trial;

namespace {

constexpr size_t most_pages = 4096, most_reads = 1 << 16, most_sites = 8;

struct SavedPage {
  uintptr_t start;
  uint64_t words[page_bytes / 8];
} * saved;
size_t saved_count; /* past most_pages, the launch cannot be undone */

/* Which pages this run has saved, as far as that is remembered. */
struct Mark {
  uintptr_t start;
  uint64_t run;
} marks[1024];
uint64_t run_number;
Time started;

/* The racing reads of one instruction, and the first of their races. */
struct Doubt {
  Site site;
  char race[race_text_size];
} doubts[most_sites];
size_t doubt_count;

struct Read {
  uint64_t key;
  bool operator<(Read other) const { return key < other.key; }
};
std::vector<Read> reads;

Site tried_site;
uint8_t tried_byte;

/* The same in each run of a launch, as long as they go the same way. */
Read identify(const Record &read, const void *word) {
  uint64_t key = mix(0, uintptr_t(word));
  for (uint64_t part :
       {uint64_t(read.site), uint64_t(read.rank), read.time - started, block_rank_of(read.block)})
    key = mix(key, part);
  return {key};
}

/* A page has poison in it, which AddressSanitizer's memcpy would object to. */
void copy_page(volatile uint64_t *to, const uint64_t *from) {
  for (size_t at = 0; at < page_bytes / 8; at++) to[at] = from[at];
}

uint64_t hash_of_written_pages() {
  uint64_t hash = 0;
  for (const SavedPage *page = saved; page < saved + min(saved_count, most_pages); page++)
    for (size_t at = 0; at < page_bytes; at += 8)
      hash = mix(hash, *static_cast<const uint64_t *>(pointer(page->start + at)));
  return hash;
}

void run_once(uint64_t seed) {
  run_number++;
  saved_count = 0;
  started = actor.now;
  run_grid(seed);
}

void undo() {
  for (size_t left = saved_count; left-- > 0;)
    copy_page(static_cast<uint64_t *>(pointer(saved[left].start)), saved[left].words);
}

} // namespace

void save_pages(uintptr_t address, size_t bytes) {
  for (uintptr_t start = address & -page_bytes; start < address + bytes; start += page_bytes) {
    Mark &mark = marks[start / page_bytes % std::size(marks)];
    if (mark.start == start && mark.run == run_number) continue;
    mark = {start, run_number};
    if (!saved) saved = static_cast<SavedPage *>(reserve_zeros(most_pages * sizeof *saved));
    if (saved_count++ >= most_pages) continue;
    saved[saved_count - 1].start = start;
    copy_page(saved[saved_count - 1].words, static_cast<const uint64_t *>(pointer(start)));
  }
}

char *doubt(const Record &read, const void *word) {
  if (is_trial) return nullptr;
  if (reads.size() < most_reads) reads.push_back(identify(read, word));
  const auto is_known = [&](const Doubt &each) { return each.site == read.site; };
  if (doubt_count == most_sites || std::any_of(doubts, doubts + doubt_count, is_known))
    return nullptr;
  doubts[doubt_count].site = read.site;
  race_in_doubt = doubts[0].race;
  return doubts[doubt_count++].race;
}

bool is_tried(const Record &read, const void *word, uint8_t *byte) {
  *byte = tried_byte;
  return read.site == tried_site &&
         std::binary_search(reads.begin(), reads.end(), identify(read, word));
}

void run_and_settle_doubts(uint64_t seed) {
  run_once(seed);
  if (!doubt_count) return;
  std::sort(reads.begin(), reads.end());
  const uint64_t first_result = hash_of_written_pages();
  is_trial = true;
  for (size_t at = 0; at < doubt_count && saved_count <= most_pages; at++) {
    race_in_doubt = doubts[at].race;
    tried_site = doubts[at].site;
    // In any floating-point type: NaN, and a large number of each sign.
    for (uint8_t byte : {0xff, 0x7b, 0xfb}) {
      tried_byte = byte;
      undo();
      run_once(seed);
      if (saved_count > most_pages || hash_of_written_pages() != first_result)
        fail_kernel("%s", race_in_doubt);
    }
  }
  is_trial = false;
  race_in_doubt = nullptr;
  doubt_count = 0;
  reads.clear();
}

} // namespace kd_emulate
