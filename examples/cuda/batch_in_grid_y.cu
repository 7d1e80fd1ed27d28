/* Faulty: the batch is the grid's second dimension, which ends at 65535. */
#include "shape.cuh"

__global__ void forward(const float *x, float *y, Shape shape) {
  const int per_image = shape.windows() / gridDim.y;
  const int place = blockIdx.x * blockDim.x + threadIdx.x, window = blockIdx.y * per_image + place;
  if (place < per_image) y[window] = x[shape.argmax(x, window)];
}

static void launch(const kd_call *call) {
  const Shape shape(call);
  const int batch = call->x.size[0], per_image = shape.windows() / batch;
  const dim3 grid(blocks_for(per_image), batch);
  forward<<<grid, min(per_image, THREADS)>>>(floats(call->x), floats(call->y), shape);
}

KD_TARGET(target, options) {
  target->name = "batch_in_grid_y";
  target->offers = "maxpool f32 nchw 2d padding";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
