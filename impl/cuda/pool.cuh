/* Picks a kernel for a pooling call, and launches it. Dense f32, f16 and bf16 take the tuned
 * kernels, with 32-bit offsets. All else takes the same general kernels with 64-bit offsets and no
 * vectors, as do adaptive windows that differ from each other. */
#ifndef IMPL_CUDA_POOL_CUH
#define IMPL_CUDA_POOL_CUH

#include "../answer.h"
#include "backward.cuh"
#include "forward.cuh"
#include "plan.cuh"

template <class Index>
void launch(void (*kernel)(Problem<Index>, Work<Index>), const Pass &pass,
            const Work<Index> &work) {
  launch_items(kernel, work.count, make_problem<Index>(pass), work);
}

template <Mode mode, class T, int lanes, int kernel, int stride> bool try_strips(const Pass &pass) {
  if (!has_square_window(pass, kernel, stride)) return false;
  constexpr int length = strip_length(stride, lanes);
  const int64_t strips = (pass.size(pass.pooled, 1) + length - 1) / length;
  launch(pool_strips<mode, T, lanes, kernel, stride, length>, pass,
         make_work<int32_t>(pass, lanes, 1, strips, pass.size(pass.pooled, 2)));
  return true;
}

template <Mode mode, class T, int lanes> void tuned_forward(const Pass &pass) {
  if (try_strips<mode, T, lanes, 2, 2>(pass) || try_strips<mode, T, lanes, 3, 2>(pass) ||
      try_strips<mode, T, lanes, 3, 1>(pass))
    return;
  launch(pool_windows<mode, T, lanes, int32_t>, pass, make_work<int32_t>(pass, lanes, pass.pooled));
}

template <class T> constexpr bool IS_TUNED = std::is_same<Wide<T>, float>::value;
template <class T> constexpr int LANES = VECTOR_BYTES / sizeof(T);

template <Mode mode, class T> void forward(const Pass &pass) {
  if (impl_elements(pass.pooled) == 0) return;
  if constexpr (IS_TUNED<T>) {
    if (fits_tuned_kernels(pass.call, *pass.cells, *pass.pooled)) {
      if (pools_whole_planes(pass, WARP_THREADS))
        return launch(pool_planes<mode, T>, pass, make_work<int32_t>(pass, 1, 1, 1, WARP_THREADS));
      if (can_use_vectors(pass, LANES<T>)) return tuned_forward<mode, T, LANES<T>>(pass);
      return tuned_forward<mode, T, 1>(pass);
    }
  }
  launch(pool_windows<mode, T, 1, int64_t>, pass, make_work<int64_t>(pass, 1, pass.pooled));
}

template <Mode mode, class T, int lanes, class Index> void gather(const Pass &pass) {
  launch(gather_gradient<mode, T, lanes, Index>, pass, make_work<Index>(pass, lanes, pass.cells));
}

template <Mode mode, class T> void backward(const Pass &pass) {
  if (impl_elements(pass.cells) == 0) return;
  if constexpr (IS_TUNED<T>) {
    if (fits_tuned_kernels(pass.call, *pass.cells, *pass.pooled)) {
      if (can_use_vectors(pass, LANES<T>)) return gather<mode, T, LANES<T>, int32_t>(pass);
      return gather<mode, T, 1, int32_t>(pass);
    }
  }
  gather<mode, T, 1, int64_t>(pass);
}

inline kd_cuda::Guarded workspace;

/* Finds each window's cell once, and then gathers. */
template <class T> kd_status maxpool_grad(const kd_call *call, bool propagate_nan) {
  const bool tuned = IS_TUNED<T> && fits_tuned_kernels(call, call->x, call->dy);
  kd_tensor argmax = call->dy;
  if (call->layout == KD_STRIDED) { // dy may have gaps, or elements that share memory
    int64_t stride = 1;
    for (int axis = argmax.rank - 1; axis >= 0; stride *= argmax.size[axis--])
      argmax.stride[axis] = stride;
  }
  const size_t bytes = impl_elements(&argmax) * (tuned ? sizeof(int32_t) : sizeof(int64_t));
  if (cudaError_t error = workspace.open(bytes)) return kd_cuda::allocation_status(call, error);
  argmax.data = workspace.data();
  forward<Mode::argmax, T>({call, &call->x, &argmax, &argmax, propagate_nan, true});
  backward<Mode::argmax, T>({call, &call->dx, &call->dy, &argmax, propagate_nan, true});
  return KD_OK;
}

template <class T> void depth_maxpool(const Pass &pass) {
  if (impl_elements(pass.pooled) == 0) return;
  const Work<int64_t> work = make_work<int64_t>(pass, 1, pass.pooled);
  launch_items(pool_channels<T>, work.count, make_problem<int64_t>(pass), work, pass.call->depth);
}

template <class T> kd_status pool(const kd_call *given, bool propagate_nan) {
  static const kd_tensor none = {};
  const kd_op op = impl_plain_op(given->op);
  kd_call plain = *given, *call = &plain;
  if (impl_fixed_window(given, &plain.window)) plain.op = op;
  const kd_tensor *argmax = call->argmax.rank ? &call->argmax : &none;
  const Pass ahead = {call, &call->x, &call->y, argmax, propagate_nan, false};
  const Pass back = {call, &call->dx, &call->dy, argmax, propagate_nan, false};

  if (op == KD_MAXPOOL) return forward<Mode::max, T>(ahead), KD_OK;
  if (op == KD_MAXPOOL_ARGMAX) return forward<Mode::argmax, T>(ahead), KD_OK;
  if (op == KD_DEPTH_MAXPOOL) return depth_maxpool<T>(ahead), KD_OK;
  if constexpr (!std::is_integral<T>::value || sizeof(T) == 1) {
    if (op == KD_AVGPOOL) return forward<Mode::average, T>(ahead), KD_OK;
  }
  if constexpr (!std::is_integral<T>::value) {
    if (op == KD_MAXPOOL_GRAD) return maxpool_grad<T>(call, propagate_nan);
    if (op == KD_MAXPOOL_GRAD_ARGMAX) return backward<Mode::argmax, T>(back), KD_OK;
    if (op == KD_AVGPOOL_GRAD) return backward<Mode::average, T>(back), KD_OK;
  }
  return impl_refuse(call, KD_UNSUPPORTED, "this operator has no kernel for this type");
}

#endif
