/* Mistakes that emulation must catch, of which a device would let most pass unseen. */
#include <cuda_fp16.h>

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

__global__ void overrun_local(int at) {
  volatile int local[4];
  local[at] = 1;
}
SCENARIO(local_overflow) { overrun_local<<<1, 1>>>(4); }

__global__ void multiply_in_half_a_warp() {
  __shared__ __align__(16) half rows[8][8];
  unsigned pair;
  if (threadIdx.x >= 16) return;
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
               : "=r"(pair)
               : "r"(unsigned(__cvta_generic_to_shared(rows[threadIdx.x % 8]))));
}
SCENARIO(matrix_in_half_a_warp) { multiply_in_half_a_warp<<<1, 32>>>(); }
