/* Padding and its gradient, a thread for each output element. The gradient gathers in a fixed
 * order, so it needs no atomics and every run gives the same bits. */
#ifndef IMPL_CUDA_PAD_CUH
#define IMPL_CUDA_PAD_CUH

#include "../calls.h"
#include "elements.cuh"
#include "grid.cuh"

__device__ inline int64_t modulo(int64_t number, int64_t period) {
  const int64_t rest = number % period;
  return rest < 0 ? rest + period : rest;
}

/* Places are counted from the first cell, so those of the border before it are negative. */
struct BorderAxis {
  int64_t size, before, padded_size, stride, padded_stride;

  /* After how many places the pattern of KD_REFLECT, KD_SYMMETRIC or KD_WRAP repeats. */
  __device__ int64_t period(kd_border_mode mode) const {
    if (mode == KD_WRAP) return size;
    return mode == KD_SYMMETRIC ? 2 * size : max(2 * size - 2, int64_t(1));
  }

  /* Where, within a period, a place has its mirror image. */
  __device__ int64_t mirrored(kd_border_mode mode, int64_t place) const {
    return mode == KD_WRAP ? place : period(mode) - place - (mode == KD_SYMMETRIC);
  }

  /* The cell that a place copies, or -1 for the constant. */
  __device__ int64_t cell_at(kd_border_mode mode, int64_t place) const {
    if (place >= 0 && place < size) return place;
    if (mode == KD_CONSTANT) return -1;
    if (mode == KD_EDGE) return place < 0 ? 0 : size - 1;
    const int64_t phase = modulo(place, period(mode));
    return phase < size ? phase : mirrored(mode, phase);
  }

  /* The first place from `from` on that copies a cell. There is none if it is end() or more. */
  __device__ int64_t copy_of(kd_border_mode mode, int64_t cell, int64_t from) const {
    if (mode == KD_CONSTANT || mode == KD_EDGE || padded_size == size) {
      const bool spreads = mode == KD_EDGE;
      if (from > cell) return spreads && cell == size - 1 ? from : end();
      return spreads && cell == 0 ? from : cell;
    }
    return from + min(modulo(cell - from, period(mode)),
                      modulo(mirrored(mode, cell) - from, period(mode)));
  }

  __device__ int64_t end() const { return padded_size - before; }
};

/* The axes start with the fastest in the output's memory, so that a warp's stores coalesce. */
struct Border {
  kd_border_mode mode;
  int rank;
  int64_t outputs;
  BorderAxis axis[KD_MAX_RANK];
  void *cells, *padded, *constant;
};

/* Copies bits, so one instance serves every type of a size. */
template <class Bits>
__global__ void __launch_bounds__(BLOCK_THREADS) copy_padded(const Border border) {
  each_item(border.outputs, [&](int64_t item) {
    int64_t from = 0, to = 0;
    bool outside = false;
#pragma unroll 1
    for (int i = 0; i < border.rank; i++) {
      const BorderAxis &axis = border.axis[i];
      const int64_t at = take_digit(item, axis.padded_size);
      const int64_t cell = axis.cell_at(border.mode, at - axis.before);
      outside |= cell < 0;
      from += cell * axis.stride;
      to += at * axis.padded_stride;
    }
    static_cast<Bits *>(border.padded)[to] = outside
                                                 ? *static_cast<const Bits *>(border.constant)
                                                 : static_cast<const Bits *>(border.cells)[from];
  });
}

template <class T>
__global__ void __launch_bounds__(BLOCK_THREADS) gather_copies(const Border border) {
  each_item(border.outputs, [&](int64_t item) {
    int64_t cell[KD_MAX_RANK], first[KD_MAX_RANK], place[KD_MAX_RANK], from = 0, to = 0;
#pragma unroll 1
    for (int i = 0; i < border.rank; i++) {
      const BorderAxis &axis = border.axis[i];
      cell[i] = take_digit(item, axis.size);
      place[i] = first[i] = axis.copy_of(border.mode, cell[i], -axis.before);
      from += (place[i] + axis.before) * axis.padded_stride;
      to += cell[i] * axis.stride;
    }
    /* Counts through the cell's copies as an odometer does. */
    Wide<T> sum = 0;
    for (int turned = 0; turned < border.rank;) {
      sum += Wide<T>(static_cast<const T *>(border.padded)[from]);
#pragma unroll 1
      for (turned = 0; turned < border.rank; turned++) {
        const BorderAxis &axis = border.axis[turned];
        const int64_t next = axis.copy_of(border.mode, cell[turned], place[turned] + 1);
        const int64_t moved = next < axis.end() ? next : first[turned];
        from += (moved - place[turned]) * axis.padded_stride;
        place[turned] = moved;
        if (next < axis.end()) break;
      }
    }
    static_cast<T *>(border.cells)[to] = T(sum);
  });
}

inline Border make_border(const kd_call *call) {
  const kd_tensor &cells = *impl_input(call), &padded = *impl_output(call);
  const bool forward = call->op == KD_PAD;
  Border border = {
      call->border.mode, cells.rank,      impl_elements(forward ? &padded : &cells), {}, cells.data,
      padded.data,       call->value.data};
  const auto is_faster = [&](const BorderAxis &a, const BorderAxis &b) {
    return forward ? a.padded_stride < b.padded_stride : a.stride < b.stride;
  };
  for (int i = 0; i < border.rank; i++) {
    BorderAxis *added = border.axis + i;
    *added = {cells.size[i], call->border.before[i], padded.size[i], cells.stride[i],
              padded.stride[i]};
    for (; added > border.axis && is_faster(*added, added[-1]); added--)
      std::swap(*added, added[-1]);
  }
  return border;
}

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) <= 2, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                       std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

template <class T> void pad(const kd_call *call) {
  const Border border = make_border(call);
  launch_items(copy_padded<BitsOf<T>>, border.outputs, border);
}

template <class T> void pad_gradient(const kd_call *call) {
  const Border border = make_border(call);
  launch_items(gather_copies<T>, border.outputs, border);
}

#endif
