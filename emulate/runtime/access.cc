/* Sees every load and store of the emulated source, through clang's trace-loads and trace-stores.
 *
 * It keeps host code out of device memory and kernels out of host memory. And it interrupts a
 * thread that is about to store where it has just loaded, so that `dx[i] += dy` without an atomic
 * loses updates as it does on a device. That is a schedule which CUDA allows, so it can make only
 * a faulty kernel give a wrong answer. */
#include "runtime.h"

// The linker's names for the two ends of the plugin.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

namespace kd_emulate {
namespace {

Range foreign;       /* what the running code may not touch, with exceptions for a kernel */
Range interruptible; /* where a store may be interrupted */

constexpr size_t remembered_loads = 256;
const void *loaded[remembered_loads];

const void *&load_slot(const void *address) {
  return loaded[uintptr_t(address) / 4 % remembered_loads];
}

__attribute__((noinline)) void check_foreign(const void *address, const char *verb) {
  if (!running_kernel) fail("host code %s device memory; copy it with cudaMemcpy", verb);
  if (is_registered(address)) return;
  fail("it %s what is not device memory: a host pointer, or an index far out of bounds", verb);
}

inline void on_load(const void *address) {
  if (in_image(address)) return;
  if (interruptible.holds(address))
    load_slot(address) = address;
  else if (foreign.holds(address))
    check_foreign(address, "reads");
}

inline void on_store(const void *address) {
  if (foreign.holds(address) && !in_image(address)) check_foreign(address, "writes");
  if (!interruptible.holds(address) || load_slot(address) != address) return;
  load_slot(address) = nullptr;
  if (space().shared.holds(address))
    give_way_in_block();
  else
    give_way();
}

} // namespace

bool in_image(const void *address) { return address >= __ehdr_start && address < _end; }

void check_accesses_as_host() {
  foreign = space().device;
  interruptible = {};
}

void check_accesses_as_device() {
  foreign = space().whole.complement();
  interruptible = space().between_threads;
  memset(loaded, 0, sizeof loaded);
}

void report_misaligned(const void *address, size_t alignment) {
  if (running_kernel && space().between_threads.holds(address))
    fail("a misaligned access: the address is not a multiple of %zu", alignment);
}

void begin_atomic() { interruptible = {}; }
void end_atomic() { interruptible = running_kernel ? space().between_threads : Range{}; }

} // namespace kd_emulate

#define KD_HOOKS(bytes)                                                                            \
  extern "C" void __sanitizer_cov_load##bytes(const void *at) { kd_emulate::on_load(at); }         \
  extern "C" void __sanitizer_cov_store##bytes(const void *at) { kd_emulate::on_store(at); }
KD_HOOKS(1)
KD_HOOKS(2)
KD_HOOKS(4)
KD_HOOKS(8)
KD_HOOKS(16)
