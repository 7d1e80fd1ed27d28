/* The emulated device's address space. Keeping it in one piece lets a single comparison tell
 * device memory from host memory, on every access. */
#include <errno.h>
#include <sys/mman.h>

#include <algorithm>

#include "runtime.h"

namespace kd_emulate {
namespace {

constexpr uintptr_t alignment = 256; /* as cudaMalloc promises */
constexpr uintptr_t gap = 16 << 10;  /* of poison between two pieces */
constexpr uintptr_t growth = 256 << 10;
/* Past this many pieces the target is leaking, and looking for a hole would slow every call. */
constexpr size_t max_pieces_searched = 64;

uintptr_t round_up(uintptr_t value, uintptr_t unit) { return (value + unit - 1) / unit * unit; }

Space reserve() {
  const uintptr_t heap = 4 * memory_limit, shared = 256 << 20;
  const uintptr_t stacks = max_fibers * fiber_stack_bytes, bytes = 2 * heap + shared + stacks;
  void *memory =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail("cannot reserve the device's address space: %s", strerror(errno));
  annotate_reports();

  const uintptr_t start = uintptr_t(memory);
  Space result;
  result.device = {start, heap};
  result.managed = {start + heap, heap};
  result.shared = {start + 2 * heap, shared};
  result.stacks = {start + 2 * heap + shared, stacks};
  result.between_threads = {start, 2 * heap + shared};
  result.whole = {start, bytes};
  map_poison(result.whole);
  return result;
}

} // namespace

Space reserved_space;

const Space &reserve_space() {
  if (!reserved_space.whole.bytes) reserved_space = reserve();
  return reserved_space;
}

void *reserve_zeros(size_t bytes) {
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail("cannot allocate its own memory: %s", strerror(errno));
  return memory;
}

bool Pool::map_until(uintptr_t end) {
  if (end <= mapped_) return true;
  const uintptr_t bytes = round_up(end - mapped_, growth);
  if (mapped_ + bytes > range_.start + range_.bytes) return false;
  if (mprotect(pointer(mapped_), bytes, PROT_READ | PROT_WRITE) != 0) return false;
  poison(pointer(mapped_), bytes);
  mapped_ += bytes;
  return true;
}

void *Pool::allocate(size_t bytes) {
  if (bytes > memory_limit - used_) return nullptr;
  auto after = [](Range piece) { return round_up(piece.start + piece.bytes + gap, alignment); };
  auto next = pieces_.size() > max_pieces_searched ? pieces_.end() - 1 : pieces_.begin();
  uintptr_t start = next == pieces_.begin() ? range_.start + gap : after(next[-1]);
  for (; next != pieces_.end() && start + bytes + gap > next->start; ++next) start = after(*next);
  if (!map_until(start + bytes + gap)) return nullptr;

  pieces_.insert(next, {start, bytes});
  used_ += bytes;
  unpoison(pointer(start), bytes);
  return memset(pointer(start), junk_byte, bytes);
}

bool Pool::release(void *address) {
  auto piece = std::lower_bound(pieces_.begin(), pieces_.end(), uintptr_t(address),
                                [](Range range, uintptr_t start) { return range.start < start; });
  if (piece == pieces_.end() || piece->start != uintptr_t(address)) return false;
  poison(address, round_up(piece->bytes, alignment));
  used_ -= piece->bytes;
  pieces_.erase(piece);
  return true;
}

void Pool::release_all() {
  while (!pieces_.empty()) release(pointer(pieces_.back().start));
}

} // namespace kd_emulate
