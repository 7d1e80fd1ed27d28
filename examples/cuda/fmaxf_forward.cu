/* Faulty: fmaxf passes over a NaN, but no number is `>` one. When a window starts with NaN, the
 * forward pass returns a number and the backward pass sends that number's gradient to the NaN. */
#include "shape.cuh"

__global__ void forward(const float *x, float *y, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  if (window >= shape.windows()) return;
  float best = -INFINITY;
  shape.each_cell(window, [&](int cell) { best = fmaxf(best, x[cell]); });
  y[window] = best;
}

__global__ void backward(const float *x, const float *dy, float *dx, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  if (window >= shape.windows()) return;
  int best = -1;
  shape.each_cell(window, [&](int cell) {
    if (best < 0 || x[cell] > x[best]) best = cell;
  });
  atomicAdd(&dx[best], dy[window]);
}

static void launch(const kd_call *call) {
  const Shape shape(call);
  const int blocks = blocks_for(shape.windows());
  if (call->op == KD_MAXPOOL) {
    forward<<<blocks, THREADS>>>(floats(call->x), floats(call->y), shape);
  } else {
    cudaMemset(call->dx.data, 0, shape.input_bytes());
    backward<<<blocks, THREADS>>>(floats(call->x), floats(call->dy), floats(call->dx), shape);
  }
}

KD_TARGET(target, options) {
  target->name = "fmaxf_forward";
  target->offers = "maxpool maxpool_grad f32 nchw 2d padding";
  target->profile = "nan=ignore"; // as fmaxf does
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
