/* Sees every load and store of the emulated source; clang.cfg has the compiler call these hooks.
 * It keeps them in bounds, host code out of device memory and kernels out of host memory, and
 * passes what threads may share to the race detector. */
#include <signal.h>

#include "races.h"

extern "C" __attribute__((weak)) void __asan_loadN(uintptr_t, uintptr_t),
    __asan_storeN(uintptr_t, uintptr_t);

namespace kd_emulate {
namespace {

Range foreign;      /* what the running code may not touch, with exceptions for a kernel */
Range tracked;      /* what the race detector hears of */
bool has_sanitizer; /* and `poison_of` is good for any address */

const char *noun(Access kind) { return kind == Access::read ? "read" : "write"; }

[[noreturn]] void report_bounds(Access kind, const void *address, Site site) {
  fail("a %s out of bounds in %s memory, at %s", noun(kind),
       space().shared.holds(address) ? "shared" : "device", site_text(site));
}

void check_foreign(Access kind, const void *address, Site site) {
  if (!running_kernel)
    fail("host code %ss device memory at %s; copy it with cudaMemcpy", noun(kind), site_text(site));
  if (!is_registered(address))
    fail("it %ss what is not device memory, at %s: a host pointer, or an index far out of bounds",
         noun(kind), site_text(site));
}

__attribute__((noinline)) void check_other(Access kind, const void *address, size_t bytes,
                                           Site site) {
  if (foreign.holds(address) && !in_image(address)) check_foreign(kind, address, site);
  if (space().between_threads.holds(address)) {
    if (is_poisoned(address, bytes)) report_bounds(kind, address, site);
  } else if (__asan_loadN) {
    (kind == Access::read ? __asan_loadN : __asan_storeN)(uintptr_t(address), bytes);
  }
}

__attribute__((noinline)) void check_tracked(Access kind, const void *address, size_t bytes,
                                             Site site) {
  if (is_poisoned(address, bytes)) report_bounds(kind, address, site);
  track(kind, uintptr_t(address), bytes, site);
}

KD_INLINE void check(Access kind, const void *address, size_t bytes, Site site) {
  if (tracked.holds(address)) return check_tracked(kind, address, bytes, site);
  const bool is_private = space().stacks.holds(address) || (has_sanitizer && in_image(address));
  if (!is_private || is_poisoned(address, bytes)) check_other(kind, address, bytes, site);
}

} // namespace

void check_access(Access kind, const void *address, size_t bytes, Site site) {
  if (bytes) check(kind, address, bytes, site);
}

void check_alignment(const void *address, size_t alignment, Site site) {
  if (uintptr_t(address) % alignment && running_kernel && space().between_threads.holds(address))
    fail("a misaligned access at %s: the address is not a multiple of %zu", site_text(site),
         alignment);
}

void check_accesses_as_host() {
  foreign = space().device;
  tracked = {};
}

void check_accesses_as_device() {
  foreign = space().whole.complement();
  has_sanitizer = __asan_loadN;
  tracked = space().between_threads;
}

void report_misaligned(const void *address, size_t alignment) {
  check_alignment(address, alignment, KD_CALLER);
}

void begin_atomic(const void *address, size_t bytes, bool is_sum) {
  if (!running_kernel) return;
  check_alignment(address, bytes, KD_CALLER);
  check(is_sum ? Access::sum : Access::atomic, address, bytes, KD_CALLER);
  if (!is_sum) order_atomic(space().shared.holds(address));
  tracked = {};
}

void end_atomic() {
  if (running_kernel) tracked = space().between_threads;
}

void divided_by_zero() {
  if (!running_kernel) raise(SIGFPE);
}

} // namespace kd_emulate

using kd_emulate::Access;

#define KD_HOOKS(bytes)                                                                            \
  extern "C" void kd_emulate_load##bytes(const void *at) {                                         \
    kd_emulate::check(Access::read, at, bytes, KD_CALLER);                                         \
  }                                                                                                \
  extern "C" void kd_emulate_store##bytes(const void *at) {                                        \
    kd_emulate::check(Access::write, at, bytes, KD_CALLER);                                        \
  }
KD_HOOKS(1)
KD_HOOKS(2)
KD_HOOKS(4)
KD_HOOKS(8)
KD_HOOKS(16)

extern "C" void kd_emulate_loadN(const void *at, size_t bytes) {
  check_access(Access::read, at, bytes, KD_CALLER);
}

extern "C" void kd_emulate_storeN(const void *at, size_t bytes) {
  check_access(Access::write, at, bytes, KD_CALLER);
}

/* The sizes of vectors are copied in line. */
extern "C" void *kd_emulate_memmove(void *to, const void *from, size_t bytes) {
  check_access(Access::read, from, bytes, KD_CALLER);
  if (kd_emulate::is_trial) from = kd_emulate::as_read(from, bytes);
  check_access(Access::write, to, bytes, KD_CALLER);
  if (bytes == sizeof(float)) return __builtin_memmove(to, from, sizeof(float));
  if (bytes == sizeof(float2)) return __builtin_memmove(to, from, sizeof(float2));
  if (bytes != sizeof(float4)) return memmove(to, from, bytes);
  return __builtin_memmove(to, from, sizeof(float4));
}

extern "C" void *kd_emulate_memcpy(void *, const void *, size_t)
    __attribute__((alias("kd_emulate_memmove")));

extern "C" void *kd_emulate_memset(void *to, int byte, size_t bytes) {
  check_access(Access::write, to, bytes, KD_CALLER);
  return memset(to, byte, bytes);
}

/* The alignment sanitizer's handler, in place of its runtime's. */
struct TypeMismatch {
  const char *file;
  uint32_t line, column;
  const void *type;
  uint8_t log_alignment;
};

extern "C" void __ubsan_handle_type_mismatch_v1_abort(const TypeMismatch *what, const void *) {
  kd_emulate::fail("a misaligned access at %s: its type requires %d byte alignment",
                   kd_emulate::site_text(KD_CALLER), 1 << what->log_alignment);
}
