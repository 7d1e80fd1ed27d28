/* Element types, vectors of them, and the running result of a window. */
#ifndef IMPL_CUDA_ELEMENTS_CUH
#define IMPL_CUDA_ELEMENTS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include <limits>
#include <type_traits>

constexpr int VECTOR_BYTES = 16;

/* The type in which T is compared and summed. */
template <class T>
using Wide = std::conditional_t<std::is_integral<T>::value, int64_t,
                                std::conditional_t<std::is_same<T, double>::value, double, float>>;

/* Neighbouring channels, moved by the widest loads and stores that there are. */
template <class T, int lanes> struct alignas(lanes > 1 ? VECTOR_BYTES : sizeof(T)) Pack {
  T lane[lanes];
};

template <int lanes, class T> __device__ Pack<T, lanes> load(const T *address) {
  return *reinterpret_cast<const Pack<T, lanes> *>(address);
}

template <int lanes, class T> __device__ void store(T *address, const Pack<T, lanes> &pack) {
  *reinterpret_cast<Pack<T, lanes> *>(address) = pack;
}

template <class T> constexpr Wide<T> lowest_value() {
  if constexpr (std::is_integral<T>::value)
    return std::numeric_limits<T>::min();
  else
    return -std::numeric_limits<Wide<T>>::infinity();
}
template <class T> constexpr Wide<T> LOWEST = lowest_value<T>();

template <class Number> __device__ bool is_nan(Number value) {
  if constexpr (std::is_integral<Number>::value)
    return false;
  else
    return isnan(value);
}

/* Divides the lanes of a window by one divisor. A window with no cell has the average 0. */
template <class Number> struct Mean {
  Number reciprocal;
  template <class Index>
  __device__ explicit Mean(Index divisor) : reciprocal(divisor ? 1 / Number(divisor) : 0) {}
  __device__ Number of(Number sum) const { return sum * reciprocal; }
};

/* Halves round away from zero. */
template <> struct Mean<int64_t> {
  int64_t divisor;
  __device__ explicit Mean(int64_t count) : divisor(count ? count : 1) {}
  __device__ int64_t of(int64_t sum) const {
    return (2 * sum + (sum < 0 ? -divisor : divisor)) / (2 * divisor);
  }
};

enum class Mode { max, argmax, average };

/* Cells must be taken in row-major order, for the first of equals to win. */
template <Mode mode, class T, class Index> struct Running {
  Wide<T> value = mode == Mode::average ? 0 : LOWEST<T>;
  Index cell = -1; /* kept for Mode::argmax alone */

  /* Takes a cell, or the result of later cells. `at` is -1 if there were none. */
  __device__ void take(Wide<T> other, Index at, bool propagate_nan) {
    if constexpr (mode == Mode::average) {
      value += other;
    } else if constexpr (mode == Mode::max) {
      if (other > value || (propagate_nan && is_nan(other))) value = other;
    } else {
      const bool wins_by_nan = is_nan(other) != is_nan(value) && is_nan(other) == propagate_nan;
      if (at >= 0 && (cell < 0 || other > value || wins_by_nan)) value = other, cell = at;
    }
  }
};

#endif
