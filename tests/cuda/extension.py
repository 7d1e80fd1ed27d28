"""A solution as models write them, for test_cuda_extension.py."""

import torch
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

template <class T> __global__ void normalise(T *y, const T *x, int cols, int fault) {
  __shared__ T total;
  if (threadIdx.x == 0) {
    total = 0;
    for (int i = 0; i < cols + (fault == 1); i++) total += x[blockIdx.x * cols + i];
  }
  if (fault != 2) __syncthreads();
  for (int i = threadIdx.x; i < cols; i += blockDim.x)
    y[blockIdx.x * cols + i] = x[blockIdx.x * cols + i] / total;
}

torch::Tensor softmax(torch::Tensor x, int fault) {
  TORCH_CHECK(x.is_cuda() && x.dim() == 2, "x has the sizes ", x.sizes());
  auto powers = (x - std::get<0>(x.max(1, true))).exp_().contiguous();
  auto y = torch::empty_like(powers);
  AT_DISPATCH_FLOATING_TYPES(x.type(), "softmax", [&] {
    normalise<<<x.size(0), fault == 3 ? 2000 : 4, 0, at::cuda::getCurrentCUDAStream()>>>(
        y.data_ptr<scalar_t>(), powers.data_ptr<scalar_t>(), x.size(1), fault);
  });
  return y;
}
"""

CPP = r"""
torch::Tensor softmax(torch::Tensor x, int fault);

std::tuple<torch::Tensor, std::vector<int64_t>, double> fill(
    torch::Tensor &x, c10::optional<torch::Tensor> from, std::vector<int64_t> sizes, float value) {
  from.has_value() ? x.copy_(*from) : x.fill_(value);
  return {x.view(sizes).t(), x.strides().vec(), x.to(torch::kHalf)[0][0].item<double>()};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("softmax", &softmax, "of each row", py::arg("x"), py::arg("fault") = 0);
  m.def("fill", &fill);
}
"""

built = load_inline("rows", CPP, CUDA, extra_cuda_cflags=["-O3", "--use_fast_math"])


def softmax(x, fault=0):
    assert x.is_cuda
    assert torch.cuda.is_available()
    return built.softmax(x.cuda() + torch.zeros(1, device="cuda", dtype=x.dtype), fault=fault)
