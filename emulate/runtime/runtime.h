/* How the parts of the emulator's runtime see each other.
 *
 * The runtime is linked into each emulated plugin and is itself built without instrumentation.
 * Everything runs on one host thread; a CUDA thread that must wait is a fiber. */
#ifndef KD_EMULATE_RUNTIME_H
#define KD_EMULATE_RUNTIME_H

#include <stdint.h>

#include <vector>

#include "cuda_runtime.h"

#define KD_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

namespace kd_emulate {

/* Fills memory that CUDA leaves undefined. In every floating-point type it makes a large finite
 * number, which shows in a max and in a sum alike. */
constexpr int junk_byte = 0x7b;

constexpr int max_block_threads = 1024;

inline void *pointer(uintptr_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

// The linker's names for the two ends of the plugin.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

/* Whether the address belongs to one of the plugin's globals. */
inline bool in_image(const void *address) { return address >= __ehdr_start && address < _end; }

/* An instruction of the emulated source, by its offset in the plugin. */
using Site = uint32_t;
#define KD_CALLER                                                                                  \
  kd_emulate::Site(static_cast<char *>(__builtin_return_address(0)) - 1 - kd_emulate::__ehdr_start)

// errors.cc

/* Sets the last error, with what caused it, and returns it. */
cudaError_t set_error(cudaError_t error, const char *format, ...) KD_PRINTF(2);
/* Ends the process for what would crash, hang or be undefined on a device. */
[[noreturn]] void fail(const char *format, ...) KD_PRINTF(1);
/* The same, for what is not one thread's doing. */
[[noreturn]] void fail_kernel(const char *format, ...) KD_PRINTF(1);
void require_kernel(const char *what);
/* "{{PLUGIN+0xOFFSET}}", in whose place the command puts a file and a line. It lasts until the next
 * call. */
const char *site_text(Site site);
constexpr size_t site_text_size = 1024;
/* Has AddressSanitizer's reports followed by the kernel, block and thread. */
void annotate_reports();

// space.cc: one reservation holds all that a kernel may address, but for the plugin's globals.

struct Range {
  uintptr_t start, bytes; /* may wrap around the end of the address space */
  bool holds(const void *address) const { return uintptr_t(address) - start < bytes; }
  Range complement() const { return {start + bytes, -bytes}; }
};

struct Space {
  Range device, managed, shared, stacks;
  Range between_threads; /* device, managed and shared */
  Range whole;
};
extern Space reserved_space; /* empty until the first allocation or launch */
inline const Space &space() { return reserved_space; }
const Space &reserve_space();
/* Memory that costs nothing until it is touched. */
void *reserve_zeros(size_t bytes);

/* Hands out junk-filled pieces of a range, with poison all around them. */
class Pool {
public:
  explicit Pool(Range range) : range_(range), mapped_(range.start) {}
  /* nullptr when there is no room. */
  void *allocate(size_t bytes);
  /* false unless allocate returned this address. */
  bool release(void *address);
  void release_all();
  bool holds(const void *address) const { return range_.holds(address); }
  size_t used() const { return used_; }

private:
  bool map_until(uintptr_t end);

  Range range_;
  uintptr_t mapped_;
  size_t used_ = 0;
  std::vector<Range> pieces_; /* by address */
};

// poison.cc: a byte stands for eight, of which all (0), the first few or none (below 0) are usable.

extern uintptr_t poison_offset;
void map_poison(Range whole);
/* Both start at a multiple of 8. */
void poison(const void *start, size_t bytes);
void unpoison(const void *start, size_t bytes);

inline int8_t *poison_of(uintptr_t address) {
  return static_cast<int8_t *>(pointer(address / 8 + poison_offset));
}

inline bool is_poisoned(const void *start, size_t bytes) {
  const uintptr_t last = uintptr_t(start) + bytes - 1;
  for (uintptr_t at = uintptr_t(start); (at | 7) < last; at += 8)
    if (*poison_of(at)) return true;
  return *poison_of(last) && int(last % 8) >= *poison_of(last);
}

// memory.cc

/* Whether cudaHostRegister has opened this host address to kernels. */
bool is_registered(const void *address);
/* A hash of the sizes last sent to the device: the same whenever a case is run again. */
uint64_t upload_signature();
void end_upload();

// access.cc

/* Chooses whose memory instrumented code may touch from now on. */
void check_accesses_as_host();
void check_accesses_as_device();

/* A sum is an atomicAdd of floating-point numbers, which unlike other atomics orders nothing. */
enum class Access { read, write, sum, atomic, copy };
inline bool is_atomic(Access kind) { return kind == Access::sum || kind == Access::atomic; }
/* For an access that the runtime is about to make on behalf of the source. */
void check_access(Access kind, const void *address, size_t bytes, Site site);
void check_alignment(const void *address, size_t alignment, Site site);

// shared.cc: there is one copy of shared memory, which belongs to the running block.

struct SavedShared {
  struct Byte { /* a type of our own, so that no instrumented vector code is linked in its place */
    char value;
  };
  std::vector<Byte> bytes;
};
/* false, with the error set, if the launch asks for too much. */
bool begin_shared(KernelBody kernel, size_t dynamic_bytes);
void clear_shared();
void save_shared(SavedShared &saved);
void restore_shared(const SavedShared &saved);

// fiber.cc

constexpr int max_fibers = 4096;
constexpr size_t fiber_stack_bytes = 256 << 10;

struct Fiber;
/* A fiber that will call entry, which never returns. It lives as long as the process. */
Fiber *create_fiber(void (*entry)());
/* Returns when something switches back. nullptr is the host's own stack. */
void switch_to_fiber(Fiber *fiber);

// launch.cc and schedule.cc

struct Kernel {
  const char *name;
  unsigned max_threads;
  KernelBody run;
  const void *body;
};
/* The kernel that is running, or nullptr in host code. */
extern const Kernel *running_kernel;

/* The kernel that was staged last, which is then staged no more. */
Kernel take_staged();

/* Runs gridDim blocks of blockDim threads of running_kernel, in an order that the seed picks. */
void run_grid(uint64_t seed);
/* The same, and then reports a read that raced and mattered; this is in doubts.cc. */
void run_and_settle_doubts(uint64_t seed);
/* A race that is taken for the cause of any failure meanwhile, or nullptr. */
extern const char *race_in_doubt;
/* Waits for the whole warp, and then has `work` called once, with each lane's `own`. */
void work_as_warp(void *own, void (*work)(void *const *lanes, Site site), Site site);
/* Lets the other threads of the block run. */
void give_way_in_block();

inline uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
  return hash ^ hash >> 29;
}

} // namespace kd_emulate

#endif
