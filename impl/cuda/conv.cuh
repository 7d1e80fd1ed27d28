/* The kernels for a Product. One thread sums each output in a fixed order, so there are no atomics
 * and every run gives the same bits. Padding is skipped, not multiplied by. */
#ifndef IMPL_CUDA_CONV_CUH
#define IMPL_CUDA_CONV_CUH

#include "elements.cuh"
#include "product.cuh"

/* One output, term by term. */
template <class T>
__device__ __attribute__((noinline)) Wide<T> sum_of_terms(const Product &product, int64_t group,
                                                          int64_t row, const Line &column) {
  const T *left = product.left.row<T>(group, row), *right = product.right.row<T>(group, 0);
  const Lines &depths = product.depths;
  Wide<T> sum = 0;
  Range<int64_t> reach[AXES];
#pragma unroll
  for (int axis = 0; axis < AXES; axis++) reach[axis] = product.reach(column, axis);
  int64_t at[AXES];
  for (at[0] = reach[0].first; at[0] < reach[0].end; at[0]++) {
    if (product.falls_between(column, 0, at[0])) continue;
    for (at[1] = reach[1].first; at[1] < reach[1].end; at[1]++) {
      if (product.falls_between(column, 1, at[1])) continue;
      for (at[2] = reach[2].first; at[2] < reach[2].end; at[2]++) {
        const Line depth = depths.line(0, at);
        const int64_t offset = product.right_offset(column, depth);
#pragma unroll 1
        for (int64_t outer = 0; offset >= 0 && outer < depths.outer_size; outer++)
          sum += Wide<T>(left[depth.direct + outer * depths.outer_direct]) *
                 Wide<T>(right[offset + outer * depths.outer_right]);
      }
    }
  }
  return sum;
}

template <class T>
__device__ void write_sum(const Product &product, int64_t group, int64_t row, const Line &column,
                          Wide<T> sum) {
  if (product.bias.data) sum += Wide<T>(*product.bias.row<T>(group, row));
  product.output.row<T>(group, row)[column.direct] = T(sum);
}

/* For groups of few rows, such as depthwise ones, which have little to share, and for products that
 * are mostly gaps. */
template <class T>
__global__ void __launch_bounds__(BLOCK_THREADS)
    multiply_directly(const __grid_constant__ Product product, const bool rows_fastest) {
  const int64_t rows = product.groups * product.rows, columns = product.columns.count;
  each_item(rows * columns, [&](int64_t item) {
    const int64_t fastest = take_digit(item, rows_fastest ? rows : columns);
    int64_t group = rows_fastest ? fastest : item;
    const int64_t row = take_digit(group, product.rows);
    const Line column = product.columns.line(rows_fastest ? item : fastest);
    write_sum<T>(product, group, row, column, sum_of_terms<T>(product, group, row, column));
  });
}

/* A block holds TILE_DEPTH depths of both matrices in shared memory at a time, and each of its
 * threads keeps PATCH x PATCH sums in registers. */
constexpr int TILE_ROWS = 32, TILE_COLUMNS = 64, TILE_DEPTH = 16, PATCH = 4;
constexpr int THREAD_ROWS = TILE_ROWS / PATCH, THREAD_COLUMNS = TILE_COLUMNS / PATCH;
constexpr int TILE_THREADS = THREAD_ROWS * THREAD_COLUMNS;
constexpr int FEWEST_TILED_ROWS = 8, MOST_TILED_CELLS = 8; /* the second is for each window */
static_assert(TILE_THREADS >= TILE_COLUMNS, "a thread works out each of a tile's lines");

/* Which part of the product a block is at. The last tile along an axis may be short. */
struct Tile {
  int64_t group, first_row;
  int rows, columns, depths;
};

template <class T> struct Staged {
  Line columns[TILE_COLUMNS], depths[TILE_DEPTH];
  /* The spare element puts the starts of the depths in different banks. */
  Wide<T> left[TILE_DEPTH][TILE_ROWS + 1], right[TILE_DEPTH][TILE_COLUMNS + 1];

  /* Neighbouring threads read neighbours in memory, as far as the layout allows. */
  __device__ void fetch(const Product &product, const Tile &tile) {
    const bool left_along_rows = product.left.row_stride == 1;
#pragma unroll 1
    for (int i = threadIdx.x; i < TILE_DEPTH * TILE_ROWS; i += TILE_THREADS) {
      const int depth = left_along_rows ? i / TILE_ROWS : i % TILE_DEPTH;
      const int row = left_along_rows ? i % TILE_ROWS : i / TILE_DEPTH;
      if (depth >= tile.depths) continue;
      const T *from = product.left.row<T>(tile.group, tile.first_row + row);
      left[depth][row] = row < tile.rows ? Wide<T>(from[depths[depth].direct]) : 0;
    }
    const T *from = product.right.row<T>(tile.group, 0);
#pragma unroll 1
    for (int i = threadIdx.x; i < TILE_DEPTH * TILE_COLUMNS; i += TILE_THREADS) {
      const int depth = product.right_along_depth ? i % TILE_DEPTH : i / TILE_COLUMNS;
      const int column = product.right_along_depth ? i / TILE_DEPTH : i % TILE_COLUMNS;
      if (depth >= tile.depths) continue;
      const int64_t offset =
          column < tile.columns ? product.right_offset(columns[column], depths[depth]) : -1;
      right[depth][column] = offset < 0 ? 0 : Wide<T>(from[offset]);
    }
  }
};

/* A thread's sums. Its rows and columns are spread over the tile, so that a warp reads shared
 * memory without conflicts. */
template <class T> struct Patch {
  int first_row, first_column;
  Wide<T> sum[PATCH][PATCH];

  __device__ void add(const Staged<T> &staged, const Tile &tile) {
    if (first_row >= tile.rows || first_column >= tile.columns) return;
    for (int depth = 0; depth < tile.depths; depth++) {
      Wide<T> left[PATCH], right[PATCH];
#pragma unroll
      for (int i = 0; i < PATCH; i++) {
        left[i] = staged.left[depth][first_row + i * THREAD_ROWS];
        right[i] = staged.right[depth][first_column + i * THREAD_COLUMNS];
      }
#pragma unroll
      for (int i = 0; i < PATCH * PATCH; i++)
        sum[i / PATCH][i % PATCH] += left[i / PATCH] * right[i % PATCH];
    }
  }

  /* Where there is no term the tile holds 0, which makes NaN of an infinite factor. So a sum that
   * is NaN is worked out again. */
  __device__ void write(const Product &product, const Staged<T> &staged, const Tile &tile) const {
#pragma unroll
    for (int i = 0; i < PATCH * PATCH; i++) {
      const int row = first_row + i / PATCH * THREAD_ROWS,
                column = first_column + i % PATCH * THREAD_COLUMNS;
      if (row >= tile.rows || column >= tile.columns) continue;
      const Line &line = staged.columns[column];
      Wide<T> total = sum[i / PATCH][i % PATCH];
      if (is_nan(total)) total = sum_of_terms<T>(product, tile.group, tile.first_row + row, line);
      write_sum<T>(product, tile.group, tile.first_row + row, line, total);
    }
  }
};

__host__ __device__ inline int64_t tiles_for(int64_t count, int length) {
  return (count + length - 1) / length;
}

__device__ inline int part_from(int64_t first, int64_t count, int length) {
  return int(min(count - first, int64_t(length)));
}

template <class T>
__global__ void __launch_bounds__(TILE_THREADS)
    multiply_tiles(const __grid_constant__ Product product, const int64_t tiles) {
  __shared__ Staged<T> staged;
  const int thread = int(threadIdx.x);
  for (int64_t number = blockIdx.x; number < tiles; number += gridDim.x) {
    Tile tile = {number, 0, 0, 0, 0};
    tile.first_row = take_digit(tile.group, tiles_for(product.rows, TILE_ROWS)) * TILE_ROWS;
    const int64_t first_column =
        take_digit(tile.group, tiles_for(product.columns.count, TILE_COLUMNS)) * TILE_COLUMNS;
    tile.rows = part_from(tile.first_row, product.rows, TILE_ROWS);
    tile.columns = part_from(first_column, product.columns.count, TILE_COLUMNS);
    if (thread < tile.columns) staged.columns[thread] = product.columns.line(first_column + thread);

    Patch<T> patch = {thread / THREAD_COLUMNS, thread % THREAD_COLUMNS, {}};
    for (int64_t first = 0; first < product.depths.count; first += TILE_DEPTH) {
      tile.depths = part_from(first, product.depths.count, TILE_DEPTH);
      if (thread < tile.depths) staged.depths[thread] = product.depths.line(first + thread);
      __syncthreads(); // the lines are there, and the last elements have been used
      staged.fetch(product, tile);
      __syncthreads();
      patch.add(staged, tile);
    }
    patch.write(product, staged, tile);
    __syncthreads();
  }
}

template <class T> void convolve(const kd_call *call) {
  const Product product = make_product(call);
  const int64_t outputs = product.groups * product.rows * product.columns.count;
  /* In conv_grad_input, a tile has terms only in the ratio of windows to cells. */
  const bool sparse =
      call->dx.rank && impl_elements(&call->dx) * call->dy.size[1] >
                           MOST_TILED_CELLS * impl_elements(&call->dy) * call->dx.size[1];
  if (product.rows < FEWEST_TILED_ROWS || sparse || product.depths.count == 0 || outputs == 0)
    return launch_items(multiply_directly<T>, outputs, product, product.output.row_stride == 1);
  const int64_t tiles = product.groups * tiles_for(product.rows, TILE_ROWS) *
                        tiles_for(product.columns.count, TILE_COLUMNS);
  multiply_tiles<T><<<unsigned(std::min(tiles, MAX_BLOCKS)), TILE_THREADS>>>(product, tiles);
}

#endif
