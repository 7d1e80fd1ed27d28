/* A plain kernel, with nothing of kerndiff's in the file. Put yours in its place, and change --op
 * and --call to suit. `kerndiff ops` lists the operators, and `kerndiff ops NAME` the names that
 * --call may use. Without a GPU, it is emulated. */

/* One warp for each row. */
__global__ void rms_norm(float *y, const float *x, const float *weight, int cols, float eps) {
  x += (size_t)blockIdx.x * cols;
  y += (size_t)blockIdx.x * cols;
  float squares = 0;
  for (int i = threadIdx.x; i < cols; i += warpSize) squares += x[i] * x[i];
  for (int step = warpSize / 2; step > 0; step /= 2)
    squares += __shfl_xor_sync(0xffffffff, squares, step);
  const float scale = rsqrtf(squares / cols + eps);
  for (int i = threadIdx.x; i < cols; i += warpSize) y[i] = x[i] * scale * weight[i];
}
