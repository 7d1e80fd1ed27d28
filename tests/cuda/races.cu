/* Races. Nothing here checks a result, so only the tracking of accesses can find them. The lines of
 * each are marked with its name. */
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include <cub/block/block_reduce.cuh>
#include <cuda/barrier>

#include "scenario.cuh"

#define RACE(name, blocks, threads)                                                                \
  __global__ void name##_kernel(float *out, int me);                                               \
  SCENARIO(name) { name##_kernel<<<blocks, threads>>>(device_zeros<float>(1024), 0); }             \
  __global__ void name##_kernel(float *out, int me)

/* It copies its parameter at no line of the source, which must not cost the file its lines. */
__device__ int along_x(dim3 place) { return place.x; }

RACE(update_in_a_block, 1, 64) {
  if (along_x(threadIdx) % 32 == 0) *out += 1; // update_in_a_block
}

RACE(update_between_blocks, 2, 1) {
  *out += 1; // update_between_blocks
}

RACE(different_values, 1, 64) {
  if (threadIdx.x % 32 == 0) *out = 1 + threadIdx.x; // different_values
}

RACE(read_too_soon, 1, 64) {
  __shared__ half tile[64];
  me = threadIdx.x;
  tile[me] = me; // read_too_soon
  __syncwarp();
  out[me] = tile[63 - me]; // read_too_soon
}

RACE(overwrite_too_soon, 1, 64) {
  __shared__ float4 tile[64];
  me = threadIdx.x;
  tile[me] = make_float4(me, 1, 2, 3);
  __syncthreads();
  const float4 seen = tile[63 - me]; // overwrite_too_soon
  tile[me] = ((float4 *)out)[me];    // overwrite_too_soon
  out[512 + me] = seen.x;
}

RACE(warp_lockstep, 1, 32) {
  __shared__ volatile float tile[32];
  me = threadIdx.x;
  tile[me] = me;          // warp_lockstep
  out[me] = tile[me ^ 1]; // warp_lockstep
}

RACE(outside_the_mask, 1, 32) {
  __shared__ float tile[32];
  me = threadIdx.x;
  tile[me] = me; // outside_the_mask
  __syncwarp(me < 16 ? 0xffff : 0xffff0000);
  out[me] = tile[me ^ 16]; // outside_the_mask
}

RACE(sum_read_too_soon, 1, 64) {
  __shared__ float total;
  total = 0;
  __syncthreads();
  atomicAdd(&total, 1); // sum_read_too_soon
  __syncwarp();
  out[threadIdx.x] = total; // sum_read_too_soon
}

RACE(largest_read_too_soon, 1, 64) {
  __shared__ float4 tile[64], copies[64];
  me = threadIdx.x;
  tile[me] = make_float4(me, 0, 0, 0); // largest_read_too_soon
  copies[me] = tile[63 - me];          // largest_read_too_soon
  __syncthreads();
  out[me] = fminf(copies[me].x, -1);
}

RACE(sum_cleared_too_late, 2, 1) {
  if (blockIdx.x == 0) *out = 5;          // sum_cleared_too_late
  if (blockIdx.x == 1) atomicAdd(out, 1); // sum_cleared_too_late
}

RACE(copy_not_waited_for, 1, 1) {
  __shared__ float tile[2];
  __pipeline_memcpy_async(tile, out, 4);
  __pipeline_commit();
  __pipeline_memcpy_async(tile + 1, out, 4); // copy_not_waited_for
  __pipeline_commit();
  __pipeline_wait_prior(1);
  __syncthreads();
  out[1] = tile[0];
  out[2] = tile[1]; // copy_not_waited_for
}

RACE(barrier_used_too_soon, 1, 64) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, 64); // barrier_used_too_soon
  barrier.arrive_and_wait();                // barrier_used_too_soon
}

RACE(storage_used_again, 1, 64) {
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ Reduce::TempStorage storage;
  out[threadIdx.x] = Reduce(storage).Sum(1);  // storage_used_again
  out[threadIdx.x] += Reduce(storage).Sum(2); // storage_used_again
}
