/* Valid CUDA in many styles, with the results that a device is documented to give. */
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <device_launch_parameters.h>
#include <math_constants.h>

#include <algorithm>
#include <cfloat>
#include <cuda/std/limits>
#include <vector>

#include "scenario.cuh"

using namespace std;
namespace cg = cooperative_groups;

struct Amount {
  int a, b;
};
namespace nested {
template <class T, int factor = 1> __global__ void add(T *sum, const T *unused, Amount amount) {
  amount.a *= factor; // each thread has its own copy
  atomicAdd(sum, T(amount.a + amount.b + (unused != nullptr)));
}
} // namespace nested
extern "C" __global__ void __launch_bounds__(64, 1) tally(int *sum, int by = 1);
extern "C" __global__ void __launch_bounds__(64, 1) tally(int *sum, int by) { atomicAdd(sum, by); }
#define LAUNCH(kernel, threads, ...) kernel<<<1, threads>>>(__VA_ARGS__)

SCENARIO(launches) {
  int *sum = device_zeros<int>(1), evaluated = 0;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  nested::add<int, 2><<<dim3(2, 3, 2), // 12 blocks
                        dim3{2, 2, 2}, 0, stream>>>(sum, NULL, {1, 1});
  cudaStreamSynchronize(stream);
  EXPECT(fetch(sum) == 96 * 3);
  LAUNCH(tally, 16 >> 1, sum, ++evaluated);
  if (evaluated == 1)
    tally<<<1, 1>>>(sum);
  else
    tally<<<1, 2>>>(sum);
  evaluated ? tally<<<1, 3>>>(sum) : tally<<<1, 5>>>(sum);
  void (*kernels[])(int *, int) = {tally};
  kernels[0]<<<1, 4>>>(sum, 1);
  void *arguments[] = {&sum, &evaluated};
  cudaLaunchKernel((const void *)tally, 1, 2, arguments, 0, nullptr);
  EXPECT(fetch(sum) == 96 * 3 + 8 + 1 + 3 + 4 + 2);
}

SCENARIO(launch_limits) {
  int *sum = device_zeros<int>(1);
  for (dim3 grid : {dim3(0), dim3(1, 65536), dim3(1, 1, 65536)}) {
    tally<<<grid, 1>>>(sum);
    EXPECT(cudaGetLastError() != cudaSuccess);
  }
  for (dim3 block : {dim3(0), dim3(1025), dim3(1, 1, 65), dim3(33, 32)}) {
    nested::add<<<1, block>>>(sum, sum, {1, 1});
    EXPECT(cudaGetLastError() != cudaSuccess);
  }
  tally<<<1, 65>>>(sum);
  EXPECT(cudaGetLastError() != cudaSuccess);
  tally<<<1, 1, 48 * 1024 + 1>>>(sum);
  EXPECT(cudaGetLastError() != cudaSuccess);
  tally<<<dim3(1, 65535), 1, 0>>>(sum);
  EXPECT(fetch(sum) == 65535);
}

extern __shared__ __align__(16) unsigned char any_kernel_bytes[];

template <class T, int size> __global__ void reverse_and_sum(T *sums) {
  static __shared__ T tile[size][2], total;
  __shared__ Amount amount;
  extern __shared__ int words[];
  const int me = threadIdx.x;
  tile[me][0] = words[me] = me + blockIdx.x;
  if (me == 0) total = 0, amount = {1, 2};
  __syncthreads();
  EXPECT([=] { return tile[size - 1 - me][0]; }() == size - 1 - me + blockIdx.x && amount.b == 2);
  EXPECT((void *)words == any_kernel_bytes);
  EXPECT(__syncthreads_count(me % 4 == 0) == size / 4 && !__syncthreads_and(me));
#pragma unroll size
  for (int step = size / 2; step > 0; step /= 2) {
    if (me >= step) return;
    words[me] += words[me + step];
    __nanosleep(1); // lets other blocks run, which must not disturb `words`
    __syncthreads();
  }
  sums[blockIdx.x * size] = total + words[0];
}

SCENARIO(shared_memory) {
  float *sums = device_zeros<float>(100 * 128);
  reverse_and_sum<float, 128><<<100, 128, 128 * sizeof(int)>>>(sums);
  for (int block = 0; block < 100; block++) EXPECT(fetch(sums + block * 128) == 8128 + 128 * block);
}

__global__ void exchange() {
  const int lane = (threadIdx.y * blockDim.x + threadIdx.x) % warpSize;
  EXPECT(__shfl_sync(~0u, lane, 11, 8) == lane / 8 * 8 + 3);
  EXPECT(__shfl_up_sync(~0u, lane, 3, 16) == (lane % 16 < 3 ? lane : lane - 3));
  EXPECT(__shfl_down_sync(~0u, 0.5 * lane, 5) == 0.5 * (lane < 27 ? lane + 5 : lane));
  EXPECT(__half2float(__shfl_xor_sync(~0u, __int2half_rn(lane), 6)) == (lane ^ 6));
  const unsigned odd = __ballot_sync(~0u, lane % 2);
  EXPECT(odd == 0xaaaaaaaa && __any_sync(~0u, lane == 7) && !__all_sync(~0u, lane));
  EXPECT(__shfl_sync(lane % 2 ? odd : ~odd, lane, lane % 2 + 2) == lane % 2 + 2);
  EXPECT(__match_any_sync(~0u, lane / 16) == (lane < 16 ? 0xffff : 0xffff0000));
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  EXPECT(cg::reduce(tile, lane, cg::greater<int>()) == (lane | 7) && tile.ballot(lane % 8) == 0xfe);
  if (lane >= 20) return;
  EXPECT(__ballot_sync(~0u, true) == 0xfffff);
  EXPECT(__activemask() >> lane & 1);
}

SCENARIO(warps) { exchange<<<2, dim3(16, 4)>>>(); }

__device__ float atomicMax(float *address, float value) {
  int *word = reinterpret_cast<int *>(address), old = *word, assumed;
  do {
    assumed = old;
    old = atomicCAS(word, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (old != assumed);
  return __int_as_float(old);
}

__global__ void contend(float *largest, __half *halves, int *lock, volatile int *guarded) {
  atomicMax(largest, float(cg::this_grid().thread_rank()));
  atomicAdd(halves, __float2half(1));
  while (atomicCAS(lock, 0, 1) != 0) continue;
  *guarded = *guarded + 1;
  __threadfence();
  atomicExch(lock, 0);
}

SCENARIO(atomics) {
  float *largest = device_zeros<float>(1);
  __half *halves = device_zeros<__half>(1);
  int *words = device_zeros<int>(2);
  contend<<<3, 40>>>(largest, halves, words, words + 1);
  EXPECT(fetch(largest) == 119 && __half2float(fetch(halves)) == 120 && fetch(words + 1) == 120);
}

__global__ void calculate(const float4 *__restrict__ vectors) {
  const __half nan = __float2half(CUDART_NAN_F), one = 1.0f;
  EXPECT(__hmax(nan, one) == one && __hisnan(__hmax_nan(one, nan)) && !__hne(nan, one));
  EXPECT(__hgtu(nan, one) && max(CUDART_NAN_F, 2.0f) == 2 && fmaxf(-FLT_MAX, NAN) == -FLT_MAX);
  EXPECT(__half(2048.0f) + one == __half(2048.0f) && __hisinf(-CUDART_INF_FP16) == -1);
  union {
    uint2 words;
    half2 pairs[2];
  } packed = {make_uint2(0x40003c00, 0x38004200)};
  const float2 larger = __half22float2(__hmax2(packed.pairs[0], packed.pairs[1]));
  EXPECT(larger.x == 3 && larger.y == 2);
  nv_bfloat16 sum = __float2bfloat16(256);
  sum += __float2bfloat16(1);
  EXPECT(float(sum) == 256 && __bfloat16_as_ushort(__float2bfloat16_ru(257)) == 0x4381);
  EXPECT(__float2int_rn(2.5f) == 2 && __float2int_rz(1e20f) == INT_MAX && __expf(0) == 1);
  EXPECT(__ldg(vectors + 1).w == 0 && __vmaxs4(0x80017f00, 0x7f00ff01) == 0x7f017f01);
  EXPECT(cuda::std::numeric_limits<float>::lowest() == fminf(-FLT_MAX, one));
}

SCENARIO(numbers) { calculate<<<1, 1>>>(device_zeros<float4>(2)); }

/* Every finite number survives the trip through float, and a tie goes to the even neighbour. */
template <class T> __device__ void check_rounding(unsigned short bits, unsigned short infinity) {
  if (bits >= infinity) return;
  const auto make = [](unsigned short word) { return *reinterpret_cast<const T *>(&word); };
  const float low = make(bits), step = bits + 1 < infinity ? float(make(bits + 1)) - low
                                                           : low - float(make(bits - 1));
  const float tie = low + step / 2;
  EXPECT(step > 0 && T(low) == make(bits) && T(-low) == make(bits | 0x8000));
  EXPECT(T(tie) == make(bits + bits % 2));
  EXPECT(T(nextafterf(tie, 0)) == make(bits) && T(nextafterf(tie, INFINITY)) == make(bits + 1));
}

__global__ void round_all() {
  check_rounding<half>(blockIdx.x * blockDim.x + threadIdx.x, 0x7c00);
  check_rounding<nv_bfloat16>(blockIdx.x * blockDim.x + threadIdx.x, 0x7f80);
  EXPECT(float(__ushort_as_half(1)) == 0x1p-24f && float(__ushort_as_bfloat16(1)) == 0x1p-133f);
  EXPECT(float(__float2half_rz(1e9f)) == 65504 && float(__float2half_rd(-1e-30f)) == -0x1p-24f);
}

SCENARIO(rounding) { round_all<<<128, 256>>>(); }

__constant__ int table[2];
__global__ void look_up(int *managed, int *pinned) { *managed = *pinned + table[1]; }

SCENARIO(memory) {
  int *managed, *pinned, *device, host[2] = {1, 2};
  cudaMallocManaged(&managed, sizeof(int));
  cudaMallocHost(&pinned, sizeof(int));
  *pinned = 40;
  cudaMemcpyToSymbol(table, host, sizeof host);
  look_up<<<1, 1>>>(managed, pinned);
  cudaDeviceSynchronize();
  EXPECT(*managed == 42);
  EXPECT(cudaMalloc(&device, size_t(1) << 50) == cudaErrorMemoryAllocation);
  EXPECT(cudaFree(managed) == cudaSuccess && cudaFree(host) == cudaErrorInvalidValue);
  cudaGetLastError();
}

/* Threads share memory here in every way that is no race. */
__global__ void share_safely(int *flag, float *sums, unsigned *done) {
  __shared__ float partial[64], same, total;
  __shared__ half halves[64];
  __shared__ char bytes[64];
  __shared__ bool is_last;
  const int me = threadIdx.x;
  *flag = 1;
  same = 2;
  EXPECT(same == 2 && *flag == 1);
  halves[me] = partial[me] = bytes[me] = me;
  if (me == 0) total = 0;
  __syncwarp();
  EXPECT(partial[me ^ 31] == (me ^ 31) && bytes[me ^ 1] == (me ^ 1));
  __syncthreads();
  partial[me] = 1;
  if (me % 32 < 2) __syncwarp(3);
  if (me % 32 == 1 || me % 32 == 2) __syncwarp(6);
  if (me % 32 == 2) EXPECT(partial[me - 2] == 1); // by way of lane 1
  atomicAdd(&total, float(halves[63 - me]));
  __syncthreads();
  if (me == 0) {
    sums[blockIdx.x] = total;
    __threadfence();
    is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && me < gridDim.x) EXPECT(sums[me] == 2016);
}

SCENARIO(benign_sharing) {
  for (int blocks = 1; blocks < 8; blocks++)
    share_safely<<<blocks, 64>>>(device_zeros<int>(1), device_zeros<float>(8),
                                 device_zeros<unsigned>(1));
}

__global__ void act_as_a_device(float *sums, int zero, float large) {
  __shared__ float in_shared;
  in_shared = 0;
  atomicAdd(&in_shared, 1e-40f);
  atomicAdd(sums, 1e-40f);
  EXPECT(in_shared > 0 && *sums == 0);
  sums[1] = 1 / zero + INT_MIN % (zero - 1); // unspecified, and no trap
  EXPECT(int(large) == INT_MAX && unsigned(-large) == 0 && __fdividef(1e30f, large) == 0);
  EXPECT(__half_as_ushort(__hmax(-half(0.0f), half(0.0f))) == 0);
  EXPECT(__half_as_ushort(__hmin(half(0.0f), -half(0.0f))) == 0x8000);
  EXPECT(__half_as_ushort(__hmax_nan(__ushort_as_half(0xfe01), half(1.0f))) == 0x7fff);
  int inexact = 0;
  for (float x = -80; x < 80; x += 0.37f) {
    const double exact = exp(double(x)), ulp = ldexp(1.0, ilogb(exact) - 23);
    EXPECT(fabs(__expf(x) - exact) <= (2 + floor(fabs(1.173 * x))) * ulp);
    inexact += fabs(__expf(x) - exact) > 2 * ulp;
  }
  EXPECT(inexact > 100);
}

SCENARIO(device_arithmetic) { act_as_a_device<<<1, 1>>>(device_zeros<float>(2), 0, 3e38f); }

template <int> __global__ void use_much_shared(int) {}

SCENARIO(shared_memory_on_request) {
  cudaFuncSetAttribute(use_much_shared<1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
  use_much_shared<1><<<1, 1, 60000>>>(0);
  EXPECT(cudaGetLastError() == cudaSuccess);
  use_much_shared<2><<<1, 1, 60000>>>(0);
  EXPECT(cudaGetLastError() != cudaSuccess);
}

/* The spare threads read the last element while its own thread changes it, and use nothing of it.
 */
__global__ void double_with_clamped_reads(float *numbers, int count) {
  const volatile float number = numbers[min(int(threadIdx.x), count - 1)];
  if (threadIdx.x < count) numbers[threadIdx.x] = 2 * number + 1;
}

SCENARIO(discarded_reads) {
  float *numbers = device_zeros<float>(40);
  for (int threads = 60; threads < 66; threads++)
    double_with_clamped_reads<<<1, threads>>>(numbers, 40);
  EXPECT(fetch(numbers) == 63 && fetch(numbers + 39) == 63);
}
