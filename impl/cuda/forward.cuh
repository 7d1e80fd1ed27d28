/* The forward kernels. Each serves the max, the max with its index, and the average. */
#ifndef IMPL_CUDA_FORWARD_CUH
#define IMPL_CUDA_FORWARD_CUH

#include "elements.cuh"
#include "problem.cuh"

/* One window's results, for the channels of one thread. */
template <Mode mode, class T, int lanes, class Index> struct Window {
  Running<mode, T, Index> lane[lanes];

  __device__ void take(const Problem<Index> &problem, const Pack<T, lanes> &pack, Index cell) {
#pragma unroll
    for (int i = 0; i < lanes; i++)
      lane[i].take(Wide<T>(pack.lane[i]), cell, problem.propagate_nan);
  }

  __device__ void take(const Problem<Index> &problem, const Window &later) {
#pragma unroll
    for (int i = 0; i < lanes; i++)
      lane[i].take(later.lane[i].value, later.lane[i].cell, problem.propagate_nan);
  }

  __device__ void write(const Problem<Index> &problem, const Place<Index> &place) const {
    if constexpr (mode == Mode::argmax) {
      if (problem.private_argmax) return write_cells<Index>(problem, place);
      write_cells<int64_t>(problem, place);
    }
    Pack<T, lanes> y;
    if constexpr (mode == Mode::average) {
      const Mean<Wide<T>> mean(problem.divisor(place));
#pragma unroll
      for (int i = 0; i < lanes; i++) y.lane[i] = T(mean.of(lane[i].value));
    } else {
#pragma unroll
      for (int i = 0; i < lanes; i++)
        y.lane[i] = T(only_nan(problem, i) ? LOWEST<T> : lane[i].value);
    }
    store(problem.pooled.template address<T>(place), y);
  }

private:
  /* Whether NaN is ignored and the window held nothing else. */
  __device__ bool only_nan(const Problem<Index> &problem, int i) const {
    return mode == Mode::argmax && !problem.propagate_nan && is_nan(lane[i].value);
  }

  template <class Stored>
  __device__ void write_cells(const Problem<Index> &problem, const Place<Index> &place) const {
    Pack<Stored, lanes> cells;
#pragma unroll
    for (int i = 0; i < lanes; i++)
      cells.lane[i] = problem.private_argmax && only_nan(problem, i) ? -1 : lane[i].cell;
    store(problem.argmax.template address<Stored>(place), cells);
  }
};

/* Any window: a thread for each. */
template <Mode mode, class T, int lanes, class Index>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    pool_windows(const Problem<Index> problem, const Work<Index> work) {
  work.each([&](const Place<Index> &window) {
    Range<Index> cells[AXES];
#pragma unroll
    for (int i = 0; i < AXES; i++) cells[i] = problem.axis[i].cells_inside(window.at[i]);
    Window<mode, T, lanes, Index> result;
    for (Index d = cells[0].first; d < cells[0].end; d += problem.axis[0].dilation.value)
      for (Index h = cells[1].first; h < cells[1].end; h += problem.axis[1].dilation.value) {
        const T *row = problem.cells.template address<T>({window.n, window.c, {d, h, 0}});
        const Index first_cell = problem.cell_number(d, h, 0);
#pragma unroll 4
        for (Index w = cells[2].first; w < cells[2].end; w += problem.axis[2].dilation.value)
          result.take(problem, load<lanes>(row + w * problem.cells.stride[2]), first_cell + w);
      }
    result.write(problem, window);
  });
}

/* How many windows a thread of pool_strips takes. Vectors leave fewer registers. */
constexpr int strip_length(int stride, int lanes) { return stride > 1 && lanes > 1 ? 2 : 4; }

/* Square 2-D windows of a fixed size: a thread for each strip of windows, one below the other.
 * Every input row is read and reduced once for all the windows of the strip that share it. No load
 * is conditional (padding reads the nearest cell), so that all can be in flight together. */
template <Mode mode, class T, int lanes, int kernel, int stride, int length>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    pool_strips(const Problem<int32_t> problem, const Work<int32_t> work) {
  work.each([&](Place<int32_t> window) {
    const Axis<int32_t> &rows = problem.axis[1], &columns = problem.axis[2];
    window.at[1] *= length;
    const int top = rows.start(window.at[1]), left = columns.start(window.at[2]);
    const T *plane = problem.cells.template address<T>({window.n, window.c, {0, 0, 0}});
    Window<mode, T, lanes, int32_t> results[length];
#pragma unroll
    for (int row = 0; row < (length - 1) * stride + kernel; row++) {
      const int h = min(max(top + row, 0), rows.size - 1);
      Window<mode, T, lanes, int32_t> across;
#pragma unroll
      for (int tap = 0; tap < kernel; tap++) {
        const int w = min(max(left + tap, 0), columns.size - 1);
        const auto pack =
            load<lanes>(plane + (h * problem.cells.stride[1] + w * problem.cells.stride[2]));
        if (h == top + row && w == left + tap) across.take(problem, pack, h * columns.size + w);
      }
#pragma unroll
      for (int i = 0; i < length; i++)
        if (row >= i * stride && row < i * stride + kernel) results[i].take(problem, across);
    }
#pragma unroll
    for (int i = 0; i < length; i++, window.at[1]++)
      if (window.at[1] < rows.windows) results[i].write(problem, window);
  });
}

/* One window over each whole plane, channels first: a warp for each, as a thread for each would
 * read with a stride of a plane. The work's last axis counts the warp's threads. */
template <Mode mode, class T>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    pool_planes(const Problem<int32_t> problem, const Work<int32_t> work) {
  work.each([&](const Place<int32_t> &item) {
    const Place<int32_t> window = {item.n, item.c, {0, 0, 0}};
    const T *plane = problem.cells.template address<T>(window);
    const int cells = problem.cell_number(problem.axis[0].size, 0, 0);
    Window<mode, T, 1, int32_t> result;
#pragma unroll 4
    for (int cell = item.at[2]; cell < cells; cell += WARP_THREADS)
      result.take(problem, load<1>(plane + cell), cell);
#pragma unroll
    for (int flip = WARP_THREADS / 2; flip > 0; flip /= 2) {
      auto &mine = result.lane[0], other = mine;
      other.value = __shfl_xor_sync(~0u, mine.value, flip);
      if constexpr (mode == Mode::argmax) other.cell = __shfl_xor_sync(~0u, mine.cell, flip);
      const auto later = other.cell < mine.cell ? mine : other;
      if (other.cell < mine.cell) mine = other;
      mine.take(later.value, later.cell, problem.propagate_nan);
    }
    if (item.at[2] == 0) result.write(problem, window);
  });
}

/* The max of each `depth` channels: a thread for each. */
template <class T>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    pool_channels(const Problem<int64_t> problem, const Work<int64_t> work, const int64_t depth) {
  work.each([&](const Place<int64_t> &window) {
    Place<int64_t> first = window;
    first.c *= depth;
    const T *channels = problem.cells.template address<T>(first);
    Window<Mode::max, T, 1, int64_t> result;
#pragma unroll 1
    for (int64_t i = 0; i < depth; i++)
      result.take(problem, load<1>(channels + i * problem.cells.c), i);
    result.write(problem, window);
  });
}

#endif
