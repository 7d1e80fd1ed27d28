/* Host code that turns a call into a kernel's arguments, and decides which path may take it. */
#ifndef IMPL_CUDA_PLAN_CUH
#define IMPL_CUDA_PLAN_CUH

#include <algorithm>

#include "../calls.h"
#include "elements.cuh"
#include "kerndiff_cuda.h"
#include "problem.cuh"

/* One kernel's share of a call. maxpool_grad has two. */
struct Pass {
  const kd_call *call;
  const kd_tensor *cells, *pooled, *argmax;
  bool propagate_nan, private_argmax;

  /* A call of fewer than three spatial axes gets axes of one cell in front. Negative for those. */
  int given_axis(int axis) const { return axis - (AXES - call->window.rank); }

  int64_t size(const kd_tensor *tensor, int axis) const {
    return given_axis(axis) < 0 ? 1 : tensor->size[2 + given_axis(axis)];
  }

  bool channels_last() const { return call->layout == KD_CHANNELS_LAST; }
};

/* Whether the tuned kernels may take the call: dense, and with room in 32 bits for every offset,
 * padded coordinate and divisor, and for an item's number plus one whole grid. */
inline bool fits_tuned_kernels(const kd_call *call, const kd_tensor &cells,
                               const kd_tensor &pooled) {
  constexpr int64_t max_elements = (int64_t(1) << 31) - (1 << 24), max_extent = 1 << 28;
  const kd_window &window = call->window;
  double taps = 1;
  for (int i = 0; i < window.rank; i++) {
    taps *= double(window.kernel[i]);
    const double span = double(window.kernel[i]) * double(window.dilation[i]);
    const int64_t longest =
        std::max({cells.size[2 + i], window.stride[i], window.pad_before[i], window.pad_after[i]});
    if (span > max_extent || longest > max_extent) return false;
  }
  return call->layout != KD_STRIDED && !impl_is_adaptive(call->op) && taps <= max_extent &&
         std::max(impl_elements(&cells), impl_elements(&pooled)) <= max_elements;
}

inline bool can_use_vectors(const Pass &pass, int lanes) {
  const uintptr_t addresses =
      uintptr_t(pass.cells->data) | uintptr_t(pass.pooled->data) | uintptr_t(pass.argmax->data);
  return pass.channels_last() && pass.cells->size[1] % lanes == 0 && addresses % VECTOR_BYTES == 0;
}

template <class Index> Tensor<Index> make_tensor(const Pass &pass, const kd_tensor &tensor) {
  Tensor<Index> result = {tensor.data, Index(tensor.stride[0]), Index(tensor.stride[1]), {}};
  for (int axis = 0; axis < AXES; axis++)
    if (pass.given_axis(axis) >= 0) result.stride[axis] = tensor.stride[2 + pass.given_axis(axis)];
  return result;
}

template <class Index> Problem<Index> make_problem(const Pass &pass) {
  const kd_window &window = pass.call->window;
  Problem<Index> problem;
  for (int axis = 0; axis < AXES; axis++) {
    const int given = pass.given_axis(axis);
    problem.axis[axis] = {Index(pass.size(pass.cells, axis)),
                          Index(pass.size(pass.pooled, axis)),
                          Index(given < 0 ? 1 : window.kernel[given]),
                          Index(given < 0 ? 0 : window.pad_before[given]),
                          Index(given < 0 ? 0 : window.pad_after[given]),
                          Divisor<Index>(given < 0 ? 1 : window.stride[given]),
                          Divisor<Index>(given < 0 ? 1 : window.dilation[given]),
                          impl_is_adaptive(pass.call->op)};
  }
  problem.cells = make_tensor<Index>(pass, *pass.cells);
  problem.pooled = make_tensor<Index>(pass, *pass.pooled);
  problem.argmax = make_tensor<Index>(pass, *pass.argmax);
  problem.count_pad = window.count_pad;
  problem.propagate_nan = pass.propagate_nan;
  problem.private_argmax = pass.private_argmax;
  return problem;
}

/* Items for every batch, every `lanes` channels, and d x h x w places. None of them may be 0. */
template <class Index>
Work<Index> make_work(const Pass &pass, int lanes, int64_t d, int64_t h, int64_t w) {
  const int64_t groups = pass.pooled->size[1] / lanes;
  return {Index(pass.cells->size[0] * groups * d * h * w),
          lanes,
          pass.channels_last(),
          Divisor<Index>(groups),
          {Divisor<Index>(d), Divisor<Index>(h), Divisor<Index>(w)}};
}

template <class Index> Work<Index> make_work(const Pass &pass, int lanes, const kd_tensor *output) {
  return make_work<Index>(pass, lanes, pass.size(output, 0), pass.size(output, 1),
                          pass.size(output, 2));
}

inline bool has_square_window(const Pass &pass, int kernel, int stride) {
  const kd_window &window = pass.call->window;
  bool square = window.rank == 2;
  for (int i = 0; i < window.rank; i++)
    square &= window.kernel[i] == kernel && window.stride[i] == stride && window.dilation[i] == 1;
  return square;
}

/* Whether each plane is one window, dense in memory and of at least `cells` cells. */
inline bool pools_whole_planes(const Pass &pass, int cells) {
  const kd_window &window = pass.call->window;
  int64_t plane = 1;
  for (int i = 0; i < window.rank; i++) {
    const int64_t size = pass.cells->size[2 + i];
    const bool covered = window.kernel[i] - window.pad_before[i] >= size && window.dilation[i] == 1;
    if (!covered || pass.pooled->size[2 + i] != 1) return false;
    plane *= size;
  }
  return !pass.channels_last() && plane >= cells;
}

#endif
