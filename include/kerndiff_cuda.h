/* kerndiff_cuda.h: runs a call's kernel on device copies of its tensors. A whole target:
 *
 *     static void launch(const kd_call *call) { // every `data` is device memory
 *       const int64_t *size = call->y.size;
 *       const int count = size[0] * size[1] * size[2] * size[3];
 *       my_maxpool<<<(count + 255) / 256, 256>>>((float *)call->x.data, (float *)call->y.data,
 * ...);
 *     }
 *
 *     KD_TARGET(target, options) {
 *       target->name = "mine";
 *       target->offers = "maxpool f32 nchw 2d padding";
 *       target->unavailable = kd_cuda_unavailable();
 *       target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
 *     }
 *
 * It is C++14, needs only the CUDA runtime, and works alike under emulation.
 */
#ifndef KERNDIFF_CUDA_H
#define KERNDIFF_CUDA_H

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>

#include "kerndiff.h"

#ifdef KD_EMULATED
#include <sanitizer/asan_interface.h>
#endif

/* For kd_target.unavailable: NULL if there is a device to run on, or else the reason. */
static inline const char *kd_cuda_unavailable() {
  static char reason[KD_MESSAGE_SIZE];
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return nullptr;
  int driver = 0;
  cudaDriverGetVersion(&driver);
  snprintf(reason, sizeof reason, "no CUDA device: %s",
           driver ? cudaGetErrorString(error ? error : cudaErrorNoDevice)
                  : "no driver is installed");
  return reason;
}

/* KD_OK, or KD_FAILED with the error's name and text as the call's message. */
template <class Call> kd_status kd_cuda_status(const Call *call, cudaError_t error) {
  if (error == cudaSuccess) return KD_OK;
  snprintf(call->message, KD_MESSAGE_SIZE, "%s: %s", cudaGetErrorName(error),
           cudaGetErrorString(error));
  return KD_FAILED;
}

namespace kd_cuda {

/* Device memory between two guard zones. It is kept from call to call, as cudaMalloc is slow.
 * On a device a stray write shows afterwards, and a stray read gives a huge number; under
 * emulation either is caught at once. */
class Guarded {
public:
  static constexpr size_t alignment = 256, guard_bytes = 4096;
  static constexpr int guard_value = 0x7b;

  /* Makes room for `bytes`, starting `offset` bytes past an aligned address. */
  cudaError_t open(size_t bytes, size_t offset = 0) {
    if (is_exact()) return open_exactly(bytes, offset);
    const size_t needed = 2 * guard_bytes + offset + bytes;
    mark(memory_, needed_, false);
    if (needed > capacity_) {
      cudaFree(memory_);
      capacity_ = needed_ = 0;
      memory_ = nullptr;
      if (cudaError_t error = cudaMalloc(&memory_, needed)) return error;
      capacity_ = needed;
    }
    needed_ = needed;
    bytes_ = bytes;
    data_ = memory_ + guard_bytes + offset;
    mark(memory_, needed, true);
    cudaError_t error = cudaMemset(memory_, guard_value, guard_bytes + offset);
    if (!error) error = cudaMemset(data_ + bytes, guard_value, guard_bytes);
    mark(memory_, guard_bytes + offset, false);
    mark(data_ + bytes, guard_bytes, false);
    return error;
  }

  char *data() const { return data_; }

  /* KD_FAILED, with the place, if a guard zone was written to. */
  template <class Call> kd_status check(const Call *call, const char *name) const {
    if (is_exact()) return KD_OK;
    mark(memory_, needed_, true);
    const kd_status status = check_zone(call, name, data_ + bytes_);
    return status != KD_OK ? status : check_zone(call, name, data_ - guard_bytes);
  }

private:
  /* compute-sanitizer knows only whole allocations, so for it each tensor must be one. */
  static bool is_exact() {
    static const bool exact = getenv("KERNDIFF_EXACT_ALLOCATIONS") != nullptr;
    return exact;
  }

  cudaError_t open_exactly(size_t bytes, size_t offset) {
    cudaFree(memory_);
    memory_ = nullptr;
    const cudaError_t error = cudaMalloc(&memory_, offset + bytes);
    data_ = memory_ ? memory_ + offset : nullptr;
    return error;
  }

  static void mark(char *start, size_t bytes, bool usable) {
#ifdef KD_EMULATED
    (usable ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
#else
    (void)start, (void)bytes, (void)usable;
#endif
  }

  template <class Call>
  kd_status check_zone(const Call *call, const char *name, const char *zone) const {
    static char seen[guard_bytes];
    if (cudaError_t error = cudaMemcpy(seen, zone, guard_bytes, cudaMemcpyDeviceToHost))
      return kd_cuda_status(call, error);
    if (seen[0] == guard_value && memcmp(seen, seen + 1, guard_bytes - 1) == 0) return KD_OK;
    size_t at = 0;
    while (seen[at] == guard_value) at++;
    snprintf(call->message, KD_MESSAGE_SIZE,
             "a write out of bounds on the CUDA device, at byte %td of %s, which has %zu",
             zone + at - data_, name, bytes_);
    return KD_FAILED;
  }

  char *memory_ = nullptr, *data_ = nullptr;
  size_t capacity_ = 0, needed_ = 0, bytes_ = 0;
};

/* From a tensor's first element to the end of its last, gaps included. */
inline size_t extent_in_bytes(const kd_tensor &tensor) {
  static const size_t element_bytes[] = {0, 4, 8, 2, 2, 1, 1, 4, 8}; // by kd_dtype
  int64_t last = 0;
  for (int axis = 0; axis < tensor.rank; axis++) {
    if (tensor.size[axis] == 0) return 0;
    last += (tensor.size[axis] - 1) * tensor.stride[axis];
  }
  return size_t(last + 1) * element_bytes[tensor.dtype];
}

/* One tensor's copy. It has the host's alignment, and an output starts with the host's junk. */
struct Mirror {
  Guarded memory;

  cudaError_t upload(kd_tensor &tensor) {
    const size_t bytes = extent_in_bytes(tensor);
    const void *host = tensor.data;
    if (cudaError_t error = memory.open(bytes, uintptr_t(host) % Guarded::alignment)) return error;
    tensor.data = memory.data();
    return cudaMemcpy(tensor.data, host, bytes, cudaMemcpyHostToDevice);
  }

  /* Inputs come back too, so that the checker sees a change to one. Only what differs is stored,
   * which leaves a large tensor's untouched pages unbacked. */
  cudaError_t download(const kd_tensor &tensor) const {
    static char piece[1 << 20];
    const size_t bytes = extent_in_bytes(tensor);
    for (size_t done = 0; done < bytes; done += sizeof piece) {
      const size_t length = bytes - done < sizeof piece ? bytes - done : sizeof piece;
      char *host = static_cast<char *>(tensor.data) + done;
      const cudaError_t error =
          cudaMemcpy(piece, memory.data() + done, length, cudaMemcpyDeviceToHost);
      if (error) return error;
      if (memcmp(host, piece, length) != 0) memcpy(host, piece, length);
    }
    return cudaSuccess;
  }
};

/* A call too large for the device is skipped; it is no fault of the kernel's. */
template <class Call> kd_status allocation_status(const Call *call, cudaError_t error) {
  const kd_status status = kd_cuda_status(call, error);
  if (error != cudaErrorMemoryAllocation) return status;
  cudaGetLastError();
  return KD_UNSUPPORTED;
}

// `launch` takes the call by pointer or reference, and gives nothing, a kd_status or a cudaError_t.

template <class Launch, class Call>
auto invoke(Launch &launch, const Call *call, int) -> decltype(launch(call)) {
  return launch(call);
}
template <class Launch, class Call>
auto invoke(Launch &launch, const Call *call, long) -> decltype(launch(*call)) {
  return launch(*call);
}
template <class Call> kd_status as_status(const Call *, kd_status status) { return status; }
template <class Call> kd_status as_status(const Call *call, cudaError_t error) {
  return kd_cuda_status(call, error);
}
template <class Launch, class Call>
kd_status status_of(Launch &launch, const Call *call, std::false_type) {
  return as_status(call, invoke(launch, call, 0));
}
template <class Launch, class Call>
kd_status status_of(Launch &launch, const Call *call, std::true_type) {
  invoke(launch, call, 0);
  return KD_OK;
}
template <class Launch, class Call> kd_status start(Launch &launch, const Call *call) {
  const kd_status status =
      status_of(launch, call, std::is_void<decltype(invoke(launch, call, 0))>());
  const cudaError_t error = cudaGetLastError();
  return status != KD_OK ? status : kd_cuda_status(call, error);
}

constexpr int most_tensors = 16;

inline Mirror *mirrors() {
  static Mirror all[most_tensors];
  return all;
}

struct Copied {
  const char *name;
  kd_tensor *device; // in the call that the launch gets
  kd_tensor host;
};

template <class Call, class Launch>
kd_status run(const Call *device, const Copied *tensors, int count, Launch &launch) {
  for (int i = 0; i < count; i++)
    if (cudaError_t error = mirrors()[i].upload(*tensors[i].device))
      return allocation_status(device, error);
  // A stream made with cudaStreamNonBlocking would not wait for the copies.
  kd_status status = kd_cuda_status(device, cudaDeviceSynchronize());
  if (status == KD_OK) status = start(launch, device);
  if (status == KD_OK) status = kd_cuda_status(device, cudaDeviceSynchronize());
  for (int i = 0; i < count && status == KD_OK; i++) {
    status = mirrors()[i].memory.check(device, tensors[i].name);
    if (status == KD_OK) status = kd_cuda_status(device, mirrors()[i].download(tensors[i].host));
  }
  return status;
}

} // namespace kd_cuda

/* Copies the call's tensors to the device, calls launch with a call that points at the copies,
 * waits for every stream, and copies them back. A CUDA error or a write beside a tensor gives
 * KD_FAILED, after which the checker starts a new process, and so a clean context. */
template <class Launch> kd_status kd_cuda_run(const kd_call *call, Launch launch) {
  kd_call device = *call;
  kd_cuda::Copied tensors[kd_cuda::most_tensors];
  int count = 0;
  const kd_cuda::Copied all[] = {{"x", &device.x, call->x},
                                 {"y", &device.y, call->y},
                                 {"argmax", &device.argmax, call->argmax},
                                 {"dy", &device.dy, call->dy},
                                 {"dx", &device.dx, call->dx},
                                 {"w", &device.w, call->w},
                                 {"bias", &device.bias, call->bias},
                                 {"dw", &device.dw, call->dw},
                                 {"value", &device.value, call->value}};
  for (const kd_cuda::Copied &each : all)
    if (each.host.rank) tensors[count++] = each;
  return kd_cuda::run(&device, tensors, count, launch);
}

/* The same for a formula's call. */
template <class Launch> kd_status kd_cuda_run(const kd_named_call *call, Launch launch) {
  kd_named_call device = *call;
  kd_named_tensor named[kd_cuda::most_tensors];
  kd_cuda::Copied tensors[kd_cuda::most_tensors];
  if (call->tensor_count > kd_cuda::most_tensors) return KD_UNSUPPORTED;
  for (int i = 0; i < call->tensor_count; i++) {
    named[i] = call->tensors[i];
    tensors[i] = {named[i].name, &named[i].tensor, named[i].tensor};
  }
  device.tensors = named;
  return kd_cuda::run(&device, tensors, call->tensor_count, launch);
}

/* Calls launch `count` times, and stores the time of each between two events on the default
 * stream. `call` is one whose tensors are on the device. */
template <class Call, class Launch>
kd_status kd_cuda_time(const Call *call, Launch launch, int32_t count, double *seconds) {
  cudaEvent_t before = nullptr, after = nullptr;
  kd_status status = kd_cuda_status(call, cudaEventCreate(&before));
  if (status == KD_OK) status = kd_cuda_status(call, cudaEventCreate(&after));
  for (int32_t i = 0; i < count && status == KD_OK; i++) {
    float milliseconds = 0;
    cudaEventRecord(before);
    status = kd_cuda::start(launch, call);
    cudaEventRecord(after);
    if (status == KD_OK) status = kd_cuda_status(call, cudaEventSynchronize(after));
    cudaEventElapsedTime(&milliseconds, before, after);
    seconds[i] = 1e-3 * milliseconds;
  }
  if (before) cudaEventDestroy(before);
  if (after) cudaEventDestroy(after);
  return status;
}

/* For kd_target.measure: kd_cuda_run, with the launch repeated and timed. */
template <class Call, class Launch>
kd_status kd_cuda_measure(const Call *call, Launch launch, int32_t count, double *seconds) {
  return kd_cuda_run(
      call, [&](const Call *device) { return kd_cuda_time(device, launch, count, seconds); });
}

#endif
