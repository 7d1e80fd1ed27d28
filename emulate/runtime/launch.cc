/* A launch: the limits that a device enforces, then the grid. */
#include "runtime.h"

namespace kd_emulate {

const Kernel *running_kernel;

namespace {

Kernel staged;
alignas(256) char staged_body[max_parameter_bytes];

bool within(const Kernel &kernel, const char *name, dim3 size, const int (&limits)[3]) {
  const unsigned sizes[] = {size.x, size.y, size.z};
  for (int axis = 0; axis < 3; axis++) {
    if (sizes[axis] >= 1 && sizes[axis] <= unsigned(limits[axis])) continue;
    set_error(cudaErrorInvalidConfiguration, "%s is launched with %s.%c = %u, outside 1 to %d",
              kernel.name, name, "xyz"[axis], sizes[axis], limits[axis]);
    return false;
  }
  return true;
}

bool can_launch(const Kernel &kernel, dim3 grid, dim3 block) {
  static constexpr cudaDeviceProp device;
  if (!within(kernel, "gridDim", grid, device.maxGridSize)) return false;
  if (!within(kernel, "blockDim", block, device.maxThreadsDim)) return false;
  const unsigned threads = block.x * block.y * block.z;
  const unsigned limit = min(kernel.max_threads, device.maxThreadsPerBlock);
  if (threads <= limit) return true;
  set_error(cudaErrorInvalidConfiguration, "%s is launched with %u threads a block, over its %u",
            kernel.name, threads, limit);
  return false;
}

} // namespace

void *stage_kernel(const char *name, unsigned max_threads, KernelBody run) {
  if (running_kernel) fail("it launches %s; kerndiff cannot emulate dynamic parallelism", name);
  staged = {name, max_threads, run, staged_body};
  return staged_body;
}

Kernel take_staged() { return std::exchange(staged, {}); }

void launch(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t) {
  // `c ? a<<<>>>() : b<<<>>>()` is rewritten so that b's launch follows a's, with nothing staged.
  const Kernel kernel = take_staged();
  if (!kernel.run) return;
  end_upload();
  if (!can_launch(kernel, grid, block) || !begin_shared(kernel.run, shared_bytes)) return;

  // The order of threads varies from shape to shape, and never between two runs of one case.
  uint64_t seed = upload_signature();
  for (unsigned size : {grid.x, grid.y, grid.z, block.x, block.y, block.z}) seed = mix(seed, size);

  gridDim = grid;
  blockDim = block;
  running_kernel = &kernel;
  check_accesses_as_device();
  run_and_settle_doubts(mix(seed, shared_bytes));
  check_accesses_as_host();
  running_kernel = nullptr;
}

} // namespace kd_emulate
