/* Picks a kernel for a call, and launches it. Dense f32, f16 and bf16 take the tuned kernels, with
 * 32-bit offsets. All else takes the same general kernels with 64-bit offsets and no vectors. */
#include "pool.h"

#include "../answer.h"
#include "backward.cuh"
#include "forward.cuh"
#include "plan.cuh"

namespace {

/* Enough to fill any device many times over. Beyond it, threads take several items each. */
constexpr int64_t MAX_BLOCKS = 1 << 15;

template <class Index>
void launch(void (*kernel)(Problem<Index>, Work<Index>), const Pass &pass,
            const Work<Index> &work) {
  const int64_t warps = (int64_t(work.count) + WARP_THREADS - 1) / WARP_THREADS;
  const int64_t threads = std::min<int64_t>(warps * WARP_THREADS, BLOCK_THREADS);
  const int64_t blocks = std::min((work.count + threads - 1) / threads, MAX_BLOCKS);
  kernel<<<unsigned(blocks), unsigned(threads)>>>(make_problem<Index>(pass), work);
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
  if (element_count(*pass.pooled) == 0) return;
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
  if (element_count(*pass.cells) == 0) return;
  if constexpr (IS_TUNED<T>) {
    if (fits_tuned_kernels(pass.call, *pass.cells, *pass.pooled)) {
      if (can_use_vectors(pass, LANES<T>)) return gather<mode, T, LANES<T>, int32_t>(pass);
      return gather<mode, T, 1, int32_t>(pass);
    }
  }
  gather<mode, T, 1, int64_t>(pass);
}

kd_cuda::Guarded workspace;

/* Finds each window's cell once, and then gathers. */
template <class T> kd_status maxpool_grad(const kd_call *call, bool propagate_nan) {
  const bool tuned = IS_TUNED<T> && fits_tuned_kernels(call, call->x, call->dy);
  kd_tensor argmax = call->dy;
  if (call->layout == KD_STRIDED) { // dy may have gaps, or elements that share memory
    int64_t stride = 1;
    for (int axis = argmax.rank - 1; axis >= 0; stride *= argmax.size[axis--])
      argmax.stride[axis] = stride;
  }
  const size_t bytes = element_count(argmax) * (tuned ? sizeof(int32_t) : sizeof(int64_t));
  if (cudaError_t error = workspace.open(bytes)) return kd_cuda::allocation_status(call, error);
  argmax.data = workspace.data();
  forward<Mode::argmax, T>({call, &call->x, &argmax, &argmax, propagate_nan, true});
  backward<Mode::argmax, T>({call, &call->dx, &call->dy, &argmax, propagate_nan, true});
  return KD_OK;
}

template <class T> kd_status pool(const kd_call *call, bool propagate_nan) {
  static const kd_tensor none = {};
  const kd_tensor *argmax = call->argmax.rank ? &call->argmax : &none;
  const Pass ahead = {call, &call->x, &call->y, argmax, propagate_nan, false};
  const Pass back = {call, &call->dx, &call->dy, argmax, propagate_nan, false};

  if (call->op == KD_MAXPOOL) return forward<Mode::max, T>(ahead), KD_OK;
  if (call->op == KD_MAXPOOL_ARGMAX) return forward<Mode::argmax, T>(ahead), KD_OK;
  if constexpr (!std::is_integral<T>::value || sizeof(T) == 1) {
    if (call->op == KD_AVGPOOL) return forward<Mode::average, T>(ahead), KD_OK;
  }
  if constexpr (!std::is_integral<T>::value) {
    if (call->op == KD_MAXPOOL_GRAD) return maxpool_grad<T>(call, propagate_nan);
    if (call->op == KD_MAXPOOL_GRAD_ARGMAX) return backward<Mode::argmax, T>(back), KD_OK;
    if (call->op == KD_AVGPOOL_GRAD) return backward<Mode::average, T>(back), KD_OK;
  }
  return impl_refuse(call, KD_UNSUPPORTED, "this operator has no kernel for this type");
}

} // namespace

kd_status cuda_pool(const kd_call *call, bool propagate_nan) {
  switch (call->dtype) {
  case KD_F32: return pool<float>(call, propagate_nan);
  case KD_F16: return pool<__half>(call, propagate_nan);
  case KD_BF16: return pool<__nv_bfloat16>(call, propagate_nan);
  case KD_F64: return pool<double>(call, propagate_nan);
  case KD_I8: return pool<int8_t>(call, propagate_nan);
  case KD_U8: return pool<uint8_t>(call, propagate_nan);
  case KD_I32: return pool<int32_t>(call, propagate_nan);
  case KD_I64: return pool<int64_t>(call, propagate_nan);
  default: return impl_refuse(call, KD_UNSUPPORTED, "this type has no kernel");
  }
}
