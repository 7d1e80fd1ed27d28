/* Allocation and copies. Pinned memory is treated as managed: both sides may touch it. */
#include <algorithm>

#include "runtime.h"

namespace kd_emulate {
namespace {

struct Memory {
  Pool device{reserve_space().device}, managed{space().managed};
  std::vector<Range> registered;
  Memory() { check_accesses_as_host(); }
};

/* Never destroyed, as a target's own destructors may still call cudaFree. */
Memory &memory() {
  static Memory *const instance = new Memory;
  return *instance;
}

uint64_t signature;
bool uploading;

void note_upload(size_t bytes) {
  signature = mix(uploading ? signature : 0, bytes);
  uploading = true;
}

cudaError_t allocate(Pool &pool, void **pointer, size_t bytes) {
  *pointer = bytes ? pool.allocate(bytes) : nullptr;
  if (*pointer || !bytes) return cudaSuccess;
  return set_error(cudaErrorMemoryAllocation, "%zu bytes asked for, with %zu of %zu in use", bytes,
                   pool.used(), memory_limit);
}

bool device_reaches(const void *address) {
  return space().between_threads.holds(address) || in_image(address) || is_registered(address);
}

/* The real runtime goes by the addresses where it can, so only a host address that is called
 * a device address is sure to be refused. */
cudaError_t check_side(const void *address, bool on_device, const char *side) {
  if (!address) return set_error(cudaErrorInvalidValue, "the %s is NULL", side);
  if (on_device && !device_reaches(address))
    return set_error(cudaErrorInvalidValue, "the %s is not device memory", side);
  return cudaSuccess;
}

/* The host's side of a copy is left to AddressSanitizer, whose memmove it is. */
void check_bounds(const void *start, size_t bytes, const char *noun) {
  if (space().between_threads.holds(start) && is_poisoned(start, bytes))
    fail("a %s out of bounds in device memory, by cudaMemcpy or cudaMemset", noun);
}

} // namespace

bool is_registered(const void *address) {
  for (Range range : memory().registered)
    if (range.holds(address)) return true;
  return false;
}

uint64_t upload_signature() { return signature; }
void end_upload() { uploading = false; }

} // namespace kd_emulate

using namespace kd_emulate;

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  return allocate(memory().device, pointer, bytes);
}

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned) {
  note_upload(bytes);
  return allocate(memory().managed, pointer, bytes);
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaFree(void *pointer) {
  if (!pointer || memory().device.release(pointer) || memory().managed.release(pointer))
    return cudaSuccess;
  return set_error(cudaErrorInvalidValue, "freeing what is not allocated");
}

cudaError_t cudaDeviceReset() {
  memory().device.release_all();
  memory().managed.release_all();
  memory().registered.clear();
  cudaGetLastError();
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *total = memory_limit;
  *available = memory_limit - memory().device.used();
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned) {
  memory().registered.push_back({uintptr_t(pointer), bytes});
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer) {
  std::vector<Range> &ranges = memory().registered;
  auto found = std::find_if(ranges.begin(), ranges.end(),
                            [&](Range range) { return range.start == uintptr_t(pointer); });
  if (found == ranges.end()) return set_error(cudaErrorInvalidValue, "it was not registered");
  ranges.erase(found);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (width > to_pitch || width > from_pitch)
    return set_error(cudaErrorInvalidPitchValue, "a row of %zu bytes exceeds the pitch", width);
  const bool within = kind == cudaMemcpyDeviceToDevice;
  if (cudaError_t error = check_side(to, within || kind == cudaMemcpyHostToDevice, "destination"))
    return error;
  if (cudaError_t error = check_side(from, within || kind == cudaMemcpyDeviceToHost, "source"))
    return error;

  if (space().device.holds(from))
    end_upload();
  else if (space().device.holds(to))
    note_upload(width * height);
  for (size_t row = 0; row < height; row++) {
    check_bounds((const char *)from + row * from_pitch, width, "read");
    check_bounds((char *)to + row * to_pitch, width, "write");
    memmove((char *)to + row * to_pitch, (const char *)from + row * from_pitch, width);
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (cudaError_t error = check_side(to, true, "destination")) return error;
  for (size_t row = 0; row < height; row++) {
    check_bounds((char *)to + row * pitch, width, "write");
    memset((char *)to + row * pitch, byte, width);
  }
  return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
  return cudaMemset2D(to, bytes, byte, bytes, 1);
}
