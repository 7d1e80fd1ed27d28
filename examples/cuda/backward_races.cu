/* Faulty: two threads that add to one cell without an atomic can lose an update. */
#include "shape.cuh"

__global__ void backward(const float *x, const float *dy, float *dx, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  if (window < shape.windows()) dx[shape.argmax(x, window)] += dy[window];
}

static void launch(const kd_call *call) {
  const Shape shape(call);
  cudaMemset(call->dx.data, 0, shape.input_bytes());
  backward<<<blocks_for(shape.windows()), THREADS>>>(floats(call->x), floats(call->dy),
                                                     floats(call->dx), shape);
}

KD_TARGET(target, options) {
  target->name = "backward_races";
  target->offers = "maxpool_grad f32 nchw 2d padding";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
