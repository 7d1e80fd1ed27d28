/* The toolkit's libraries and inline PTX, with the results that a device is documented to give. */
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/scan.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include <cub/cub.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

#include "scenario.cuh"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using namespace nvcuda;

/* Nothing reaches these, so they must not keep the file from loading. */
void unused_library(cublasLtMatmulDesc_t description) { cublasLtMatmulDescDestroy(description); }
__global__ void unused_kernel() { asm volatile("pmevent 1;"); }

struct Larger {
  __device__ int operator()(int a, int b) const { return max(a, b); }
};

struct RunningTotal {
  int total;
  __device__ int operator()(int more) { return (total += more) - more; }
};

__global__ void collect(int *numbers) {
  const int me = threadIdx.x;
  using Reduce = cub::BlockReduce<int, 80>;
  using Scan = cub::BlockScan<int, 80>;
  __shared__ Reduce::TempStorage reducing;
  __shared__ Scan::TempStorage scanning;
  const int sum = Reduce(reducing).Sum(me);
  __syncthreads();
  const int largest = Reduce(reducing).Reduce(me, Larger(), 50);
  EXPECT(me != 0 || (sum == 3160 && largest == 49));

  int before, total, pair[] = {1, 2};
  Scan(scanning).ExclusiveSum(me, before, total);
  EXPECT(before == me * (me - 1) / 2 && total == 3160);
  __syncthreads();
  RunningTotal running = {100};
  Scan(scanning).InclusiveSum(pair, pair, running);
  EXPECT(pair[0] == 101 + 3 * me && pair[1] == 103 + 3 * me);
  cub::BlockStore<int, 80, 2>().Store(numbers, pair, 159);
  __syncthreads();
  cub::BlockLoad<int, 80, 2, cub::BLOCK_LOAD_STRIPED>().Load(numbers, pair, 100, -1);
  EXPECT(pair[0] == 101 + me / 2 * 3 + me % 2 * 2 && (pair[1] == -1) == (me >= 20));

  if (me >= 64) return;
  __shared__ cub::WarpReduce<int, 8>::TempStorage eighths[8];
  const int part = cub::WarpReduce<int, 8>(eighths[me / 8]).Sum(me);
  EXPECT(me % 8 || part == 8 * me + 28);
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  EXPECT(cg::inclusive_scan(tile, 2) == 2 * (me % 16 + 1) &&
         cg::exclusive_scan(tile, 1) == me % 16);
  cuda::atomic_ref<int, cuda::thread_scope_device>(numbers[159]).fetch_add(1);
}

SCENARIO(collectives) {
  int *numbers = device_zeros<int>(160);
  collect<<<1, 80>>>(numbers);
  EXPECT(fetch(numbers + 159) == 64);
}

__device__ unsigned shared_address(const void *pointer) {
  unsigned address;
  asm("{ .reg .u64 wide; cvta.to.shared.u64 wide, %1; cvt.u32.u64 %0, wide; }"
      : "=r"(address)
      : "l"(pointer));
  return address;
}

__global__ void copy_in_every_way(int *numbers) {
  __shared__ __align__(16) int tiles[6][256];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  const auto block = cg::this_thread_block();
  const int me = threadIdx.x, own = 4 * me, other = 255 - me;
  for (int i = own; i < own + 4; i++) numbers[i] = i + 1;
  if (me == 0) init(&barrier, 64);
  auto pipeline = cuda::make_pipeline(block, &state);
  block.sync();

  __pipeline_memcpy_async(&tiles[0][own], numbers + own, 16);
  __pipeline_commit();
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], %2, %3;\n"
               "cp.async.commit_group;" ::"r"(shared_address(&tiles[1][own])),
               "l"(numbers + own), "n"(16), "r"(8)
               : "memory");
  __pipeline_wait_prior(1);
  EXPECT(tiles[0][own + 3] == own + 4);
  asm volatile("cp.async.wait_all;" ::: "memory");
  EXPECT(tiles[1][own + 1] == own + 2 && tiles[1][own + 2] == 0);

  cuda::memcpy_async(&tiles[2][own], numbers + own, cuda::aligned_size_t<16>(16), barrier);
  barrier.arrive_and_wait();
  EXPECT(tiles[2][other] == other + 1);
  cg::memcpy_async(block, tiles[3], numbers, sizeof tiles[3]);
  cg::wait(block);
  EXPECT(tiles[3][other] == other + 1);
  for (int stage = 4; stage < 6; stage++) {
    pipeline.producer_acquire();
    cuda::memcpy_async(block, tiles[stage], numbers, sizeof tiles[stage], pipeline);
    pipeline.producer_commit();
  }
  for (int stage = 4; stage < 6; stage++) {
    pipeline.consumer_wait();
    EXPECT(tiles[stage][other] == other + 1);
    pipeline.consumer_release();
  }
}

SCENARIO(asynchronous_copies) { copy_in_every_way<<<1, 64>>>(device_zeros<int>(256)); }

__host__ __device__ int left(int row, int k) { return (3 * row + k) % 7 - 3; }
__host__ __device__ int right(int k, int column) { return (k + 5 * column) % 9 - 4; }
__host__ __device__ int product(int row, int column, int depth) {
  int sum = 0;
  for (int k = 0; k < depth; k++) sum += left(row, k) * right(k, column);
  return sum;
}

template <int m, int n, int k, class Operand, class Stored> __global__ void multiply_by_wmma() {
  __shared__ __align__(32) Stored a[m][k], b[n][k];
  __shared__ __align__(32) float c[m][n];
  for (int i = threadIdx.x; i < m * k; i += 32) a[i / k][i % k] = float(left(i / k, i % k));
  for (int i = threadIdx.x; i < n * k; i += 32) b[i / k][i % k] = float(right(i % k, i / k));
  __syncwarp();
  wmma::fragment<wmma::matrix_a, m, n, k, Operand, wmma::row_major> from_a;
  wmma::fragment<wmma::matrix_b, m, n, k, Operand, wmma::col_major> from_b;
  wmma::fragment<wmma::accumulator, m, n, k, float> sums;
  wmma::load_matrix_sync(from_a, a[0], k);
  wmma::load_matrix_sync(from_b, b[0], k);
  wmma::fill_fragment(sums, 1);
  wmma::mma_sync(sums, from_a, from_b, sums);
  for (int i = 0; i < sums.num_elements; i++) sums.x[i] *= 2;
  wmma::store_matrix_sync(c[0], sums, n, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < m * n; i += 32)
    EXPECT(c[i / n][i % n] == 2 + 2 * product(i / n, i % n, k));
}

__global__ void multiply_by_ptx() {
  __shared__ __align__(16) half a[16][16], b[16][8];
  const int lane = threadIdx.x, group = lane / 4, pair = lane % 4 * 2;
  for (int i = lane; i < 256; i += 32) a[i / 16][i % 16] = float(left(i / 16, i % 16));
  for (int i = lane; i < 128; i += 32) b[i / 8][i % 8] = float(right(i / 8, i % 8));
  __syncwarp();
  unsigned x[4], y[2];
  float d[4] = {1, 1, 1, 1};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(unsigned(__cvta_generic_to_shared(&a[lane % 16][lane / 16 * 8]))));
  asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];"
               : "=r"(y[0]), "=r"(y[1])
               : "r"(shared_address(b[lane % 16])));
  EXPECT(__high2float(*reinterpret_cast<half2 *>(&x[1])) == left(group + 8, pair + 1));
  EXPECT(__high2float(*reinterpret_cast<half2 *>(&y[1])) == right(pair + 9, group));
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
               "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  for (int i = 0; i < 4; i++) EXPECT(d[i] == 1 + product(group + i / 2 * 8, pair + i % 2, 16));
}

SCENARIO(tensor_cores) {
  multiply_by_wmma<16, 16, 16, half, half><<<1, 32>>>();
  multiply_by_wmma<32, 8, 16, nv_bfloat16, nv_bfloat16><<<1, 32>>>();
  multiply_by_wmma<16, 16, 8, wmma::precision::tf32, float><<<1, 32>>>();
  multiply_by_ptx<<<1, 32>>>();
}

__global__ void use_ptx(float *numbers) {
  unsigned lane, packed, next;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  EXPECT(lane == threadIdx.x);
  float *own = numbers + 4 * lane, a = -1, b = -1;
  asm volatile("st.global.cs.v2.f32 [%0+8], {%1, 0f40000000};" ::"l"(own), "f"(3.0f) : "memory");
  asm volatile("{\n .reg .pred odd;\n setp.ne.b32 odd, %3, 0;\n"
               " @odd ld.global.L1::no_allocate.v2.f32 {%0, %1}, [%2];\n}"
               : "+f"(a), "+f"(b)
               : "l"(own + 2), "r"(lane % 2)
               : "memory");
  EXPECT(lane % 2 ? a == 3 && b == 2 : a == -1 && b == -1);
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(a) : "f"(-130.0f));
  asm("tanh.approx.f32 %0, %1;" : "=f"(b) : "f"(0.5f));
  EXPECT(a == 0 && fabsf(b - 0.46211716f) < 0.00025f);
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(2.0f), "f"(1.0f));
  asm volatile("shfl.sync.down.b32 %0, %1, 1, 0x1f, -1;" : "=r"(next) : "r"(lane));
  EXPECT(packed == 0x40003c00 && next == min(lane + 1, 31u));
}

SCENARIO(inline_ptx) { use_ptx<<<1, 32>>>(device_zeros<float>(128)); }

SCENARIO(cublas) {
  float a[3][4], b[4][2], one = 1, zero = 0, *memory = device_zeros<float>(26);
  for (int i = 0; i < 12; i++) a[i / 4][i % 4] = left(i / 4, i % 4);
  for (int i = 0; i < 8; i++) b[i / 2][i % 2] = right(i / 2, i % 2);
  cudaMemcpy(memory, a, sizeof a, cudaMemcpyHostToDevice);
  cudaMemcpy(memory + 12, b, sizeof b, cudaMemcpyHostToDevice);
  cublasHandle_t handle;
  cublasCreate(&handle);
  EXPECT(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_T, 3, 2, 4, &one, memory, 4, memory + 12, 2,
                     &zero, memory + 20, 3) == CUBLAS_STATUS_SUCCESS);
  for (int i = 0; i < 6; i++) EXPECT(fetch(memory + 20 + i) == product(i % 3, i / 3, 4));
  cublasDestroy(handle);
}
