/* WMMA, for half, bfloat16 and TF32 operands. */
#ifndef KD_EMULATE_MMA_H
#define KD_EMULATE_MMA_H

#include "cuda_bf16.h"
#include "kd/matrix.h"

namespace nvcuda {
namespace wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major, mem_col_major };

inline float __float_to_tf32(float value) { return kd_emulate::round_to_tf32(value); }

template <class Use, int m, int n, int k, class T, class Layout = void> struct fragment {
  static constexpr bool is_tf32 = std::is_same<T, precision::tf32>::value;
  using element_type = T;
  using storage_element_type = std::conditional_t<is_tf32, float, T>;

  static constexpr bool is_b = std::is_same<Use, matrix_b>::value;
  static constexpr int rows = is_b ? n : m, columns = std::is_same<Use, accumulator>::value ? n : k;
  static constexpr int num_elements = rows * columns / warpSize;
  static constexpr int num_storage_elements = num_elements;
  static constexpr kd_emulate::Element type =
      is_tf32                                 ? kd_emulate::Element::tf32
      : std::is_same<T, __half>::value        ? kd_emulate::Element::f16
      : std::is_same<T, __nv_bfloat16>::value ? kd_emulate::Element::bf16
                                              : kd_emulate::Element::f32;

  storage_element_type x[num_elements];

  /* Calls move(element, its offset in memory). Which lane touches which cell is not specified, so
   * the warp meets on both sides. */
  template <class Move> KD_INLINE static void visit(unsigned stride, bool by_rows, Move move) {
    if constexpr (type == kd_emulate::Element::f32 && !std::is_same<T, float>::value)
      KD_REFUSE("WMMA on integers or doubles");
    __syncwarp();
    const int lane = kd_emulate::lane();
    for (int at = 0; at < num_elements; at++) {
      const kd_emulate::Cell cell = kd_emulate::cell_of(lane, at, rows, kd_emulate::run_of(type));
      move(at, by_rows != is_b ? size_t(cell.row) * stride + cell.column
                               : size_t(cell.column) * stride + cell.row);
    }
    __syncwarp();
  }
};

template <class Fragment, class Value> void fill_fragment(Fragment &to, Value value) {
  for (auto &element : to.x) element = typename Fragment::storage_element_type(value);
}

template <class Fragment>
KD_INLINE void load_matrix_sync(Fragment &to, const typename Fragment::storage_element_type *from,
                                unsigned stride, layout_t layout) {
  Fragment::visit(stride, layout == mem_row_major,
                  [&](int at, size_t offset) KD_INLINE_LAMBDA { to.x[at] = from[offset]; });
}

template <class Use, int m, int n, int k, class T, class Layout, class Stored>
KD_INLINE void load_matrix_sync(fragment<Use, m, n, k, T, Layout> &to, const Stored *from,
                                unsigned stride) {
  load_matrix_sync(to, from, stride,
                   std::is_same<Layout, row_major>::value ? mem_row_major : mem_col_major);
}

template <class Fragment>
KD_INLINE void store_matrix_sync(typename Fragment::storage_element_type *to, const Fragment &from,
                                 unsigned stride, layout_t layout) {
  Fragment::visit(stride, layout == mem_row_major,
                  [&](int at, size_t offset) KD_INLINE_LAMBDA { to[offset] = from.x[at]; });
}

template <class D, class A, class B, class C>
KD_INLINE void mma_sync(D &d, const A &a, const B &b, const C &c) {
  kd_emulate::multiply_as_warp(
      {A::rows, B::rows, A::columns, D::type, A::type, C::type, d.x, a.x, b.x, c.x});
}

} // namespace wmma
} // namespace nvcuda

#endif
