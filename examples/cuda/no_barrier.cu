/* Faulty: a block shares out each window's cells, and thread 0 combines the parts without waiting
 * for them. On a device it takes a window of more than one warp to go wrong. */
#include <math_constants.h>

#include "shape.cuh"

__global__ void forward(const float *x, float *y, Shape shape) {
  __shared__ float parts[THREADS];
  float best = -CUDART_INF_F;
  int count = 0;
  shape.each_cell(blockIdx.x, [&](int cell) {
    if (count++ % THREADS == threadIdx.x) best = fmaxf(best, x[cell]);
  });
  parts[threadIdx.x] = best;
  // __syncthreads() belongs here.
  if (threadIdx.x != 0) return;
  for (int part = 1; part < min(count, THREADS); part++) best = fmaxf(best, parts[part]);
  y[blockIdx.x] = best;
}

static void launch(const kd_call *call) {
  const Shape shape(call);
  forward<<<shape.windows(), THREADS>>>(floats(call->x), floats(call->y), shape);
}

KD_TARGET(target, options) {
  target->name = "no_barrier";
  target->offers = "maxpool f32 nchw 2d padding";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
