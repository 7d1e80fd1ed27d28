/* How a kernel's items are spread over a grid. */
#ifndef IMPL_CUDA_GRID_CUH
#define IMPL_CUDA_GRID_CUH

#include <cuda_runtime.h>
#include <stdint.h>

#include <algorithm>

constexpr int BLOCK_THREADS = 256, WARP_THREADS = 32;
/* Enough to fill any device many times over. Beyond it, threads take several items each. */
constexpr int64_t MAX_BLOCKS = 1 << 15;

/* Launches a kernel that calls each_item with this count. */
template <class... Arguments>
void launch_items(void (*kernel)(Arguments...), int64_t count, const Arguments &...arguments) {
  if (count == 0) return;
  const int64_t warps = (count + WARP_THREADS - 1) / WARP_THREADS;
  const int64_t threads = std::min<int64_t>(warps * WARP_THREADS, BLOCK_THREADS);
  const int64_t blocks = std::min((count + threads - 1) / threads, MAX_BLOCKS);
  kernel<<<unsigned(blocks), unsigned(threads)>>>(arguments...);
}

/* Calls visit for each of this thread's items, however small the grid is. */
template <class Index, class Visit> __device__ void each_item(Index count, Visit visit) {
  const Index step = Index(gridDim.x) * Index(blockDim.x);
  for (Index item = Index(blockIdx.x) * Index(blockDim.x) + Index(threadIdx.x); item < count;
       item += step)
    visit(item);
}

/* Splits off the last digit of a number in mixed radix. */
__device__ inline int64_t take_digit(int64_t &number, int64_t radix) {
  if (radix == 1) return 0;
  const int64_t digit = number % radix;
  number /= radix;
  return digit;
}

#endif
