/* Max pooling and its gradient, correct. Each other file of this folder has one fault.
 *
 *     kerndiff fuzz examples/cuda/maxpool.cu              # on a GPU
 *     kerndiff fuzz examples/cuda/maxpool.cu --emulate    # anywhere
 */
#include "shape.cuh"

__global__ void forward(const float *x, float *y, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  if (window < shape.windows()) y[window] = x[shape.argmax(x, window)];
}

__global__ void backward(const float *x, const float *dy, float *dx, Shape shape) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  if (window < shape.windows()) atomicAdd(&dx[shape.argmax(x, window)], dy[window]);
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
  target->name = "maxpool";
  target->offers = "maxpool maxpool_grad f32 nchw 2d padding";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
