/* A kerndiff target. Put your kernel in the place of maxpool, say in `offers` which calls it takes,
 * and run `kerndiff fuzz` on this file. Without a GPU, it is emulated. */
#include "kerndiff_cuda.h"

/* Max pooling of NCHW planes with a square window, one thread for each output. */
__global__ void maxpool(const float *x, int height, int width, float *y, int rows, int columns,
                        int outputs, int kernel, int stride, int pad) {
  const int output = blockIdx.x * blockDim.x + threadIdx.x;
  if (output >= outputs) return;
  const float *plane = x + output / columns / rows * height * width;
  const int top = output / columns % rows * stride - pad, left = output % columns * stride - pad;
  float best = -INFINITY;
  for (int h = max(top, 0); h < min(top + kernel, height); h++)
    for (int w = max(left, 0); w < min(left + kernel, width); w++)
      if (plane[h * width + w] > best || isnan(plane[h * width + w])) best = plane[h * width + w];
  y[output] = best;
}

/* The tensors are on the device by now. Sizes are N, C, H, W whatever the layout. */
static void launch(const kd_call *call) {
  const int64_t *in = call->x.size, *out = call->y.size;
  const kd_window *window = &call->window;
  const int outputs = out[0] * out[1] * out[2] * out[3], threads = 128;
  maxpool<<<(outputs + threads - 1) / threads, threads>>>(
      static_cast<const float *>(call->x.data), in[2], in[3], static_cast<float *>(call->y.data),
      out[2], out[3], outputs, window->kernel[0], window->stride[0], window->pad_before[0]);
}

KD_TARGET(target, options) {
  target->name = "mine";
  /* Other words: avgpool, f16, nhwc, 3d, any_padding, rectangular, dilation, ceil, empty... */
  target->offers = "maxpool f32 nchw 2d padding";
  /* Leave this out, and kerndiff works out how the kernel treats NaN and holds it to that. */
  target->profile = "nan=propagate";
  target->unavailable = kd_cuda_unavailable();
  target->run = [](const kd_call *call) { return kd_cuda_run(call, launch); };
}
