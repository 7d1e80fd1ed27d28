/* Faulty: the last block's spare threads run on past the end of the tensors. */
#include "shape.cuh"

__global__ void forward(const float *x, float *y, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  y[window] = x[shape.argmax(x, window)];
}

static void launch(const kd_call *call) {
  const Shape shape(call);
  forward<<<blocks_for(shape.windows()), THREADS>>>(floats(call->x), floats(call->y), shape);
}

KD_TARGET(target, options) {
  target->name = "no_bounds_check";
  target->offers = "maxpool f32 nchw 2d padding";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
