/* A call as the kernels see it: always three spatial axes, in 32-bit or 64-bit arithmetic. */
#ifndef IMPL_CUDA_PROBLEM_CUH
#define IMPL_CUDA_PROBLEM_CUH

#include "grid.cuh"
#include "kerndiff.h"

constexpr int AXES = KD_MAX_SPATIAL;

/* Divides numbers of at least 0 by one that is known before the launch. */
template <class Index> struct Divisor {
  Index value;
  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(divisor) {}
  __device__ Index into(Index dividend) const { return dividend / value; }
};

/* A device has no divider. Granlund and Montgomery's multiplication is exact below 2^31. */
template <> struct Divisor<int32_t> {
  int32_t value;
  uint32_t shift, multiplier;
  Divisor() = default;
  explicit Divisor(int64_t divisor) : value(int32_t(divisor)), shift(0) {
    while ((int64_t(1) << shift) < divisor) shift++;
    multiplier = uint32_t((((int64_t(1) << shift) - divisor) << 32) / divisor + 1);
  }
  __device__ int32_t into(int32_t dividend) const {
    return int32_t((__umulhi(uint32_t(dividend), multiplier) + uint32_t(dividend)) >> shift);
  }
};

template <class Index> struct Range { Index first, end; };

template <class Index> struct Axis {
  Index size, windows, kernel, before, after;
  Divisor<Index> stride, dilation;
  bool adaptive; /* windows follow from `size` and `windows` alone, and dilation is 1 */

  /* The 32-bit kernels get no such windows, and carry no code for them. */
  __device__ bool is_adaptive() const { return sizeof(Index) > 4 && adaptive; }

  /* The part of `to` that overlaps one of `from` equal parts of the same length. */
  __device__ static Range<Index> overlap(Index part, Index from, Index to) {
    return {part * to / from, ((part + 1) * to + from - 1) / from};
  }

  __device__ Index start(Index window) const { return window * stride.value - before; }

  /* How many of the window's taps lie before the cell at `limit`. */
  __device__ Index taps_before(Index window, Index limit) const {
    const Index distance = limit - start(window);
    return distance <= 0 ? 0 : min(kernel, dilation.into(distance - 1) + 1);
  }

  /* A window's cells are every `dilation`th of these. */
  __device__ Range<Index> cells_inside(Index window) const {
    if (is_adaptive()) return overlap(window, windows, size);
    return {start(window) + taps_before(window, 0) * dilation.value,
            start(window) + taps_before(window, size) * dilation.value};
  }

  /* This axis's factor in an average's divisor. */
  __device__ Index taps_counted(Index window, bool count_pad) const {
    if (is_adaptive()) return cells_inside(window).end - cells_inside(window).first;
    if (count_pad) return taps_before(window, size + after);
    return taps_before(window, size) - taps_before(window, 0);
  }

  /* The windows whose span covers a cell. With dilation, only some of them have a tap on it. */
  __device__ Range<Index> windows_over(Index cell) const {
    if (is_adaptive()) return overlap(cell, size, windows);
    const Index place = cell + before, span = (kernel - 1) * dilation.value + 1;
    return {place < span ? 0 : stride.into(place - span) + 1, min(windows, stride.into(place) + 1)};
  }

  __device__ bool has_tap_on(Index window, Index cell) const {
    const Index distance = cell - start(window);
    return dilation.value == 1 || dilation.into(distance) * dilation.value == distance;
  }
};

template <class Index> struct Place { Index n, c, at[AXES]; };

template <class Index> struct Tensor {
  void *data; /* NULL if the kernel is not to touch it */
  Index n, c, stride[AXES];

  template <class T> __device__ T *address(const Place<Index> &place) const {
    return static_cast<T *>(data) + (place.n * n + place.c * c + place.at[0] * stride[0] +
                                     place.at[1] * stride[1] + place.at[2] * stride[2]);
  }
};

/* Numbers the threads' items in the order of memory, so that a warp's accesses coalesce. */
template <class Index> struct Work {
  Index count, lanes; /* an item covers `lanes` channels */
  bool channels_last;
  Divisor<Index> channel_groups, size[AXES];

  __device__ Place<Index> locate(Index item) const {
    Place<Index> place;
    if (channels_last) place.c = take(item, channel_groups) * lanes;
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; axis--) place.at[axis] = take(item, size[axis]);
    if (!channels_last) place.c = take(item, channel_groups);
    place.n = item;
    return place;
  }

  template <class Visit> __device__ void each(Visit visit) const {
    each_item(count, [&](Index item) { visit(locate(item)); });
  }

private:
  __device__ static Index take(Index &item, const Divisor<Index> &divisor) {
    const Index quotient = divisor.into(item), remainder = item - quotient * divisor.value;
    item = quotient;
    return remainder;
  }
};

template <class Index> struct Problem {
  Axis<Index> axis[AXES];
  Tensor<Index> cells;  /* x, or dx */
  Tensor<Index> pooled; /* y, or dy */
  Tensor<Index> argmax;
  bool count_pad, propagate_nan;
  /* The argmax only passes from our forward kernel to our backward one. It then holds Index, not
   * int64_t, and -1 for a window that is to pass no gradient. */
  bool private_argmax;

  __device__ Index cell_number(Index d, Index h, Index w) const {
    return (d * axis[1].size + h) * axis[2].size + w;
  }

  __device__ Index divisor(const Place<Index> &window) const {
    return axis[0].taps_counted(window.at[0], count_pad) *
           axis[1].taps_counted(window.at[1], count_pad) *
           axis[2].taps_counted(window.at[2], count_pad);
  }
};

#endif
