/* A convolution, or either of its gradients, as one matrix product for each group:
 *
 *     output[row][column] = the sum over `depth` of left[row][depth] * right[depth][column]
 *
 *                       row   column     depth      left   right
 *     conv              m     n, window  c, tap     w      x
 *     conv_grad_weight  m     c, tap     n, window  dy     x
 *     conv_grad_input   c     n, cell    m, tap     w      dy
 *
 * No matrix is ever stored. A column and a depth each give a part of an element's place in `right`,
 * and where the two add up to no place of that tensor there is no term. */
#ifndef IMPL_CUDA_PRODUCT_CUH
#define IMPL_CUDA_PRODUCT_CUH

#include "../calls.h"
#include "grid.cuh"
#include "problem.cuh"

/* One column, or one depth. */
struct Line {
  int64_t direct;     /* its offset in `output`, or in `left` */
  int64_t outer;      /* the offset in `right` that its batch or channel gives */
  int64_t part[AXES]; /* what it adds to the spatial place in `right` */
};

/* The columns, or the depths: a batch or channel axis, and the spatial ones. */
struct Lines {
  int64_t count;
  bool outer_fastest; /* channels that lie next to each other in memory */
  int64_t outer_size, outer_direct, outer_right;
  int64_t size[AXES], direct[AXES], origin[AXES], step[AXES];

  __device__ Line line(int64_t outer, const int64_t (&at)[AXES]) const {
    Line result = {outer * outer_direct, outer * outer_right, {}};
#pragma unroll
    for (int axis = 0; axis < AXES; axis++) {
      result.direct += at[axis] * direct[axis];
      result.part[axis] = origin[axis] + at[axis] * step[axis];
    }
    return result;
  }

  __device__ Line line(int64_t number) const {
    int64_t at[AXES];
    const int64_t fastest = outer_fastest ? take_digit(number, outer_size) : 0;
#pragma unroll
    for (int axis = AXES - 1; axis >= 0; axis--) at[axis] = take_digit(number, size[axis]);
    return line(fastest + number, at);
  }
};

struct Matrix {
  void *data;
  int64_t group_stride, row_stride;

  template <class T> __device__ T *row(int64_t group, int64_t number) const {
    return static_cast<T *>(data) + (group * group_stride + number * row_stride);
  }
};

struct Product {
  int64_t groups, rows;
  Lines columns, depths;
  Matrix output, left, right, bias; /* `right` has no rows, and `bias` may have no data */
  /* Places in `right` are multiples of `spacing`: the stride for conv_grad_input, and else 1. */
  int64_t right_size[AXES], right_stride[AXES], spacing[AXES];
  bool right_along_depth; /* whether neighbours in its memory differ in depth, or in column */

  /* The depths along one axis that keep a column's place within the bounds of `right`. */
  __device__ Range<int64_t> reach(const Line &column, int axis) const {
    const int64_t last = (right_size[axis] - 1) * spacing[axis];
    int64_t start = column.part[axis] + depths.origin[axis], step = depths.step[axis];
    if (step < 0) start = last - start, step = -step;
    return {start >= 0 ? 0 : (step - 1 - start) / step,
            start > last ? 0 : min(depths.size[axis], (last - start) / step + 1)};
  }

  __device__ bool falls_between(const Line &column, int axis, int64_t at) const {
    int64_t place = column.part[axis] + depths.origin[axis] + at * depths.step[axis];
    return take_digit(place, spacing[axis]) != 0;
  }

  /* An offset within one group of `right`, or -1 where there is no term. */
  __device__ int64_t right_offset(const Line &column, const Line &depth) const {
    int64_t offset = column.outer + depth.outer;
#pragma unroll
    for (int axis = 0; axis < AXES; axis++) {
      int64_t place = column.part[axis] + depth.part[axis];
      if (place < 0 || take_digit(place, spacing[axis]) != 0 || place >= right_size[axis])
        return -1;
      offset += place * right_stride[axis];
    }
    return offset;
  }
};

/* Spatial values for all of AXES, of which the call's own are the last. */
inline void widen(const kd_call *call, const int64_t *given, int64_t otherwise, int64_t *all,
                  int64_t sign = 1) {
  const int missing = AXES - call->window.rank;
  for (int axis = 0; axis < AXES; axis++)
    all[axis] = axis < missing ? otherwise : sign * given[axis - missing];
}

/* The lines that run over a tensor's spatial axes and over `outer_size` places of its axis
 * `outer`, which is axis `right_outer` of `right`. */
inline Lines lines_over(const kd_call *call, const kd_tensor &tensor, int outer, int64_t outer_size,
                        const kd_tensor &right, int right_outer) {
  Lines lines = {};
  lines.outer_size = outer_size;
  lines.outer_direct = tensor.stride[outer];
  lines.outer_right = right.stride[right_outer];
  widen(call, tensor.size + 2, 1, lines.size);
  widen(call, tensor.stride + 2, 0, lines.direct);
  lines.count = outer_size * lines.size[0] * lines.size[1] * lines.size[2];
  return lines;
}

/* A tensor whose axis `channels` is split among the groups, and whose rows run along `rows`. */
inline Matrix matrix_of(const kd_call *call, const kd_tensor &tensor, int channels, int rows) {
  return {tensor.data, tensor.size[channels] / call->groups * tensor.stride[channels],
          tensor.stride[rows]};
}

inline Product make_product(const kd_call *call) {
  const kd_tensor &x = *impl_input(call), &w = *impl_weights(call), &y = *impl_output(call);
  const kd_window &window = call->window;
  const bool transposed = call->op == KD_CONV_GRAD_INPUT;
  const kd_tensor &right = transposed ? y : x, &planes = transposed ? x : y;
  const int64_t m = w.size[0] / call->groups, c = w.size[1];
  const int64_t ones[AXES] = {1, 1, 1};

  Lines places = lines_over(call, planes, 0, planes.size[0], right, 0);
  Lines taps = lines_over(call, w, transposed ? 0 : 1, transposed ? m : c, right, 1);
  widen(call, transposed ? ones : window.stride, 1, places.step);
  widen(call, window.pad_before, 0, places.origin, transposed ? 1 : -1);
  widen(call, window.dilation, 1, taps.step, transposed ? -1 : 1);
  taps.outer_fastest = call->layout == KD_CHANNELS_LAST;

  Product product = {};
  product.groups = call->groups;
  product.rows = transposed ? c : m;
  product.columns = places;
  product.depths = taps;
  product.output = matrix_of(call, planes, 1, 1);
  product.left = matrix_of(call, w, 0, transposed ? 1 : 0);
  product.right = matrix_of(call, right, 1, 1);
  product.right_along_depth = taps.outer_fastest;
  if (call->bias.rank) product.bias = matrix_of(call, call->bias, 0, 0);
  widen(call, right.size + 2, 1, product.right_size);
  widen(call, right.stride + 2, 0, product.right_stride);
  widen(call, transposed ? window.stride : ones, 1, product.spacing);
  if (call->op == KD_CONV_GRAD_WEIGHT) {
    std::swap(product.columns, product.depths);
    std::swap(product.output, product.left);
    product.right_along_depth = !product.right_along_depth;
  }
  return product;
}

#endif
