/* The backward kernel. A thread gathers one cell's gradient from the windows over it, in a fixed
 * order, so there are no atomics, dx needs no clearing, and every run gives the same bits. */
#ifndef IMPL_CUDA_BACKWARD_CUH
#define IMPL_CUDA_BACKWARD_CUH

#include "forward.cuh"

template <class Stored, class T, int lanes, class Index>
__device__ void add_where_chosen(const Problem<Index> &problem, const Place<Index> &window,
                                 Index cell, const Pack<T, lanes> &dy, Wide<T> (&sum)[lanes]) {
  const auto chosen = load<lanes>(problem.argmax.template address<Stored>(window));
#pragma unroll
  for (int i = 0; i < lanes; i++)
    if (chosen.lane[i] == cell) sum[i] += Wide<T>(dy.lane[i]);
}

template <Mode mode, class T, int lanes, class Index>
__device__ void add_window(const Problem<Index> &problem, const Place<Index> &window, Index cell,
                           Wide<T> (&sum)[lanes]) {
  const auto dy = load<lanes>(problem.pooled.template address<T>(window));
  if constexpr (mode == Mode::average) {
    const Mean<Wide<T>> mean(problem.divisor(window));
#pragma unroll
    for (int i = 0; i < lanes; i++) sum[i] += mean.of(Wide<T>(dy.lane[i]));
  } else if (problem.private_argmax) {
    add_where_chosen<Index>(problem, window, cell, dy, sum);
  } else {
    add_where_chosen<int64_t>(problem, window, cell, dy, sum);
  }
}

template <Mode mode, class T, int lanes, class Index>
__global__ void __launch_bounds__(BLOCK_THREADS, 2)
    gather_gradient(const Problem<Index> problem, const Work<Index> work) {
  work.each([&](const Place<Index> &place) {
    const Axis<Index>(&axis)[AXES] = problem.axis;
    const Index cell = problem.cell_number(place.at[0], place.at[1], place.at[2]);
    Range<Index> over[AXES];
#pragma unroll
    for (int i = 0; i < AXES; i++) over[i] = axis[i].windows_over(place.at[i]);

    Wide<T> sum[lanes] = {};
    for (Index d = over[0].first; d < over[0].end; d++) {
      if (!axis[0].has_tap_on(d, place.at[0])) continue;
      for (Index h = over[1].first; h < over[1].end; h++) {
        if (!axis[1].has_tap_on(h, place.at[1])) continue;
        for (Index w = over[2].first; w < over[2].end; w++)
          if (axis[2].has_tap_on(w, place.at[2]))
            add_window<mode, T, lanes, Index>(problem, {place.n, place.c, {d, h, w}}, cell, sum);
      }
    }
    Pack<T, lanes> dx;
#pragma unroll
    for (int i = 0; i < lanes; i++) dx.lane[i] = T(sum[i]);
    store(problem.cells.template address<T>(place), dx);
  });
}

#endif
