/* What rewritten source calls in place of kernels, launches and shared declarations.
 * emulate/rewrite/cuda_source.h shows each rewrite. */
#ifndef KD_EMULATE_LAUNCH_H
#define KD_EMULATE_LAUNCH_H

#include <stddef.h>
#include <stdint.h>

#include <new>
#include <utility>

#include "../cuda_runtime_api.h"

namespace kd_emulate {

constexpr size_t max_parameter_bytes = 32764;

/* Runs one thread. Each kernel has its own. */
using KernelBody = void (*)(const void *body);

/* Notes the kernel that the next launch runs, and returns room for its body. */
void *stage_kernel(const char *name, unsigned max_threads, KernelBody run);

/* Runs the staged kernel to its end, or sets the error that a device would give. */
void launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);

constexpr unsigned launch_bounds(unsigned max_threads = 1024, unsigned = 0, unsigned = 0) {
  return max_threads;
}

/* body holds the kernel's arguments. Each thread runs a copy, as it may assign to them. */
template <class Body> void stage(const char *name, unsigned max_threads, const Body &body) {
  static_assert(sizeof(Body) <= max_parameter_bytes, "a kernel's parameters are too large");
  auto run = [](const void *staged) { Body (*static_cast<const Body *>(staged))(); };
  new (stage_kernel(name, max_threads, run)) Body(body);
}

struct SharedVariable {
  void *data;
  size_t bytes;
  unsigned long long last_launch; /* the launch that last used it */
};
void allocate_shared(SharedVariable *variable, size_t bytes);
bool use_shared(SharedVariable *variable);
void *dynamic_shared();

template <class T> struct StaticShared : SharedVariable {
  StaticShared() { allocate_shared(this, sizeof(T)); }
  T &get() { return *(T *)data; }
  bool use() { return use_shared(this); }
};

template <class T> struct DynamicShared {
  T &get() { return *(T *)dynamic_shared(); }
  bool use() { return true; }
};

template <class... Parameters, size_t... place>
void stage_packed(void (*kernel)(Parameters...), void **arguments, std::index_sequence<place...>) {
  kernel(*static_cast<Parameters *>(arguments[place])...);
}

void report_misaligned(const void *address, size_t alignment);

/* Returns, unless this is host code. */
void divided_by_zero();

// emulate/rewrite/cuda_ir.c adds the calls to these. Some of those have no source line, and for a
// callee that had lines, clang would then drop all of the file's.

/* A device does not trap, and its result is unspecified. */
#define KD_DIVISION(name, T, by_minus_one, op)                                                     \
  extern "C" __attribute__((used, always_inline, nodebug)) inline T kd_emulate_##name(T a, T b) {  \
    if (b == 0) return divided_by_zero(), T(-1);                                                   \
    return std::is_signed<T>::value && b == T(-1) ? (by_minus_one) : a op b;                       \
  }
#define KD_DIVISIONS(bits)                                                                         \
  KD_DIVISION(sdiv_i##bits, int##bits##_t, 0 - a, /)                                               \
  KD_DIVISION(udiv_i##bits, uint##bits##_t, 0, /)                                                  \
  KD_DIVISION(srem_i##bits, int##bits##_t, 0, %)                                                   \
  KD_DIVISION(urem_i##bits, uint##bits##_t, 0, %)
KD_DIVISIONS(32)
KD_DIVISIONS(64)
#undef KD_DIVISIONS
#undef KD_DIVISION

extern "C" __attribute__((used, always_inline, nodebug)) inline void
kd_emulate_require_alignment(const void *address, size_t alignment) {
  if (size_t(address) & (alignment - 1)) report_misaligned(address, alignment);
}

} // namespace kd_emulate

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  kd_emulate::stage_packed(kernel, arguments, std::index_sequence_for<Parameters...>());
  kd_emulate::launch(grid, block, shared_bytes, stream);
  return cudaPeekAtLastError();
}

inline cudaError_t cudaLaunchKernel(const void *, dim3, dim3, void **, size_t = 0,
                                    cudaStream_t = nullptr) {
  KD_REFUSE("a kernel kept as void *; pass the kernel itself, or use <<< >>>");
}
KD_REFUSED_FUNCTION(cudaError_t, cudaLaunchCooperativeKernel, "cooperative launches")

#endif
