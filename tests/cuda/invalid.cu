/* Mistakes that emulation must catch, of which a device would let most pass unseen. */
#include "scenario.cuh"

__global__ void poke(int *memory, int at) { memory[at] = 1; }

SCENARIO(write_past_the_end) { poke<<<1, 1>>>(device_zeros<int>(3), 3); }
SCENARIO(write_before_the_start) { poke<<<1, 1>>>(device_zeros<int>(3), -1000); }
SCENARIO(host_reads_the_device) { EXPECT(*device_zeros<int>(1) == 0); }

SCENARIO(write_after_free) {
  int *memory = device_zeros<int>(3);
  cudaFree(memory);
  poke<<<1, 1>>>(memory, 0);
}

SCENARIO(kernel_writes_the_host) {
  int host;
  poke<<<1, 1>>>(&host, 0);
}

SCENARIO(copy_too_much) {
  int host[4] = {};
  cudaMemcpy(device_zeros<int>(3), host, sizeof host, cudaMemcpyHostToDevice);
}

SCENARIO(copy_the_wrong_way) {
  int host = 0;
  cudaMemcpy(&host, device_zeros<int>(1), sizeof host, cudaMemcpyHostToDevice);
}

template <class T> __global__ void fill_static() {
  __shared__ T tile[32];
  tile[threadIdx.x] = 1;
}
SCENARIO(static_shared_overflow) { fill_static<float><<<1, 33>>>(); }

__global__ void fill_dynamic() {
  extern __shared__ float tile[];
  tile[threadIdx.x] = 1;
}
SCENARIO(dynamic_shared_overflow) { fill_dynamic<<<1, 32, 32>>>(); }

__global__ void trust_shared() {
  __shared__ int never_set;
  EXPECT(never_set == 0);
}
SCENARIO(shared_is_not_cleared) { trust_shared<<<1, 1>>>(); }

__global__ void load_vector(float *memory) { EXPECT(((float4 *)(memory + 1))->x == 0); }
SCENARIO(misaligned_vector) { load_vector<<<1, 1>>>(device_zeros<float>(8)); }

struct __align__(8) Two {
  float first, second;
};
__global__ void copy_whole(Two *to, const Two *from) { *to = *from; }
SCENARIO(misaligned_struct) {
  float *memory = device_zeros<float>(8);
  copy_whole<<<1, 1>>>((Two *)memory, (Two *)(memory + 3));
}

__global__ void shuffle_in_half_a_warp() {
  if (threadIdx.x < 16) __shfl_down_sync(~0u, 1, 1);
  __syncthreads();
}
SCENARIO(deadlock) { shuffle_in_half_a_warp<<<1, 32>>>(); }

__global__ void shuffle_from_outside() { __shfl_sync(1, 1, 0); }
SCENARIO(lane_outside_its_mask) { shuffle_from_outside<<<1, 2>>>(); }

__global__ void increment(int *sum) { *sum += 1; }
static void count_without_atomics(int blocks, int threads) {
  int *sum = device_zeros<int>(1);
  increment<<<blocks, threads>>>(sum);
  EXPECT(fetch(sum) == blocks * threads);
}
SCENARIO(race_in_a_block) { count_without_atomics(1, 2); }
SCENARIO(race_between_blocks) { count_without_atomics(2, 1); }

/* Right as long as threads run in rising order, so only a varied order shows it. */
__global__ void read_the_thread_before() {
  __shared__ int values[64];
  values[threadIdx.x] = 1;
  if (threadIdx.x > 0) EXPECT(values[threadIdx.x - 1] == 1);
}
SCENARIO(order_of_threads) {
  for (int threads = 40; threads < 50; threads++) read_the_thread_before<<<1, threads>>>();
}
