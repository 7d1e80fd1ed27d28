/* A matrix product in tiles of shared memory.
 *
 *     kerndiff fuzz examples/cuda/matmul.cu --op matmul --call 'matmul(c, a, b, m, n, k)'
 */
#include <stddef.h>

constexpr int TILE = 16;

__host__ __device__ int tiles(int length) { return (length + TILE - 1) / TILE; }

__global__ void multiply_tiles(float *c, const float *a, const float *b, int m, int n, int k) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  const int y = threadIdx.y, x = threadIdx.x;
  const int row = blockIdx.x / tiles(n) * TILE + y, col = blockIdx.x % tiles(n) * TILE + x;
  float sum = 0;
  for (int first = 0; first < k; first += TILE) {
    left[y][x] = row < m && first + x < k ? a[(size_t)row * k + first + x] : 0;
    right[y][x] = first + y < k && col < n ? b[(size_t)(first + y) * n + col] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; i++) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  if (row < m && col < n) c[(size_t)row * n + col] = sum;
}

/* Only a grid's x may exceed 65,535, so it counts the tiles of both axes. */
void matmul(float *c, const float *a, const float *b, int m, int n, int k) {
  multiply_tiles<<<tiles(m) * tiles(n), dim3(TILE, TILE)>>>(c, a, b, m, n, k);
}
