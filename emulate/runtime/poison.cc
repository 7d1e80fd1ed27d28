/* Which bytes of the device's space may be touched. The map is AddressSanitizer's where that is in
 * the process. Python's has none, and there it is one of our own in the same format. */
#include "runtime.h"

extern "C" __attribute__((weak)) void __asan_get_shadow_mapping(size_t *scale, size_t *offset),
    __asan_poison_memory_region(const volatile void *, size_t),
    __asan_unpoison_memory_region(const volatile void *, size_t);

namespace kd_emulate {

uintptr_t poison_offset;

void map_poison(Range whole) {
  size_t scale;
  if (__asan_get_shadow_mapping)
    __asan_get_shadow_mapping(&scale, &poison_offset);
  else
    poison_offset = uintptr_t(reserve_zeros(whole.bytes / 8)) - whole.start / 8;
}

void poison(const void *start, size_t bytes) {
  if (__asan_poison_memory_region) return __asan_poison_memory_region(start, (bytes + 7) & -8);
  memset(poison_of(uintptr_t(start)), -1, (bytes + 7) / 8);
}

void unpoison(const void *start, size_t bytes) {
  if (__asan_unpoison_memory_region) return __asan_unpoison_memory_region(start, bytes);
  memset(poison_of(uintptr_t(start)), 0, bytes / 8);
  if (bytes % 8) *poison_of(uintptr_t(start) + bytes) = int8_t(bytes % 8);
}

} // namespace kd_emulate

/* An extension is linked with this in place of the calls that would start AddressSanitizer. */
extern "C" void kd_emulate_nothing() {}
