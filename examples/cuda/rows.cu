/* Softmax, layer norm and RMS norm, with a block for each row. The block's size is a power of two.
 *
 *     kerndiff fuzz examples/cuda/rows.cu --op softmax --call 'softmax<<<rows, 64>>>(y, x, cols)'
 */
#include <math.h>
#include <stddef.h>

/* Every thread of the block gets the result. */
template <class Combine> __device__ float over_block(float own, Combine combine) {
  __shared__ float parts[1024];
  parts[threadIdx.x] = own;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half)
      parts[threadIdx.x] = combine(parts[threadIdx.x], parts[threadIdx.x + half]);
    __syncthreads();
  }
  const float result = parts[0];
  __syncthreads(); // the next call writes there
  return result;
}

__device__ float block_sum(float own) {
  return over_block(own, [](float a, float b) { return a + b; });
}

__global__ void softmax(float *y, const float *x, int cols) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  float top = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) top = fmaxf(top, x[i]);
  top = over_block(top, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += expf(x[i] - top);
  sum = block_sum(sum);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] = expf(x[i] - top) / sum;
}

__global__ void layer_norm(float *y, const float *x, const float *weight, const float *bias,
                           int cols, float eps) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += x[i];
  const float mean = block_sum(sum) / cols;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) squares += (x[i] - mean) * (x[i] - mean);
  const float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int i = threadIdx.x; i < cols; i += blockDim.x)
    y[i] = (x[i] - mean) * scale * weight[i] + bias[i];
}

__global__ void rms_norm(float *y, const float *x, const float *weight, int cols, float eps) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  float squares = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) squares += x[i] * x[i];
  const float scale = rsqrtf(block_sum(squares) / cols + eps);
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[i] = x[i] * scale * weight[i];
}
