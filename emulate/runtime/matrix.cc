/* Tensor cores: the warp's matrix product, and the loads and stores that go with it. */
#include "kd/matrix.h"

#include "runtime.h"

namespace kd_emulate {
namespace {

constexpr int most_rows = 32, most_depth = 16;

/* Calls visit(row, column, element of the fragment) for all that a lane holds of a matrix. */
template <class Visit> void visit_fragment(int lane, int rows, int columns, int run, Visit visit) {
  for (int element = 0; element < rows * columns / warpSize; element++) {
    const Cell cell = cell_of(lane, element, rows, run);
    visit(cell.row, cell.column, element);
  }
}

float get(const void *fragment, Element type, int at) {
  if (type == Element::f16 || type == Element::bf16)
    return widen(static_cast<const uint16_t *>(fragment)[at], type == Element::f16 ? 10 : 7);
  const uint32_t bits = static_cast<const uint32_t *>(fragment)[at];
  return same_bits<float>(type == Element::tf32 ? bits & ~0x1fffu : bits);
}

/* The products are exact, and their sum is rounded once. A device's is a little worse. */
void multiply_fragments(void *const *lanes, Site) {
  const Product shape = *static_cast<const Product *>(lanes[0]);
  const int run = run_of(shape.operands);
  float a[most_rows][most_depth], b[most_rows][most_depth];
  for (int lane = 0; lane < warpSize; lane++) {
    const Product &own = *static_cast<const Product *>(lanes[lane]);
    visit_fragment(lane, shape.m, shape.k, run,
                   [&](int row, int k, int at) { a[row][k] = get(own.a, shape.operands, at); });
    visit_fragment(lane, shape.n, shape.k, run, [&](int column, int k, int at) {
      b[column][k] = get(own.b, shape.operands, at);
    });
  }
  for (int lane = 0; lane < warpSize; lane++) {
    const Product &own = *static_cast<const Product *>(lanes[lane]);
    visit_fragment(lane, shape.m, shape.n, 2, [&](int row, int column, int at) {
      double sum = get(own.c, shape.addend, at);
      for (int k = 0; k < shape.k; k++) sum += double(a[row][k]) * b[column][k];
      if (shape.result == Element::f16)
        static_cast<uint16_t *>(own.d)[at] = narrow(sum, 10, Rounding::nearest);
      else
        static_cast<float *>(own.d)[at] = float(sum);
    });
  }
}

struct Transfer {
  void *row;
  uint32_t *registers;
  int count;
  bool transposed, stores;
};

/* Lane 8 * i + r gives the address of row r of matrix i, and each lane holds two of its elements.
 */
void transfer_rows(void *const *lanes, Site site) {
  const auto of = [=](int lane) -> Transfer & { return *static_cast<Transfer *>(lanes[lane]); };
  const Transfer shape = of(0);
  for (int giver = 0; giver < 8 * shape.count; giver++) {
    auto *row = static_cast<uint16_t *>(of(giver).row);
    check_alignment(row, 16, site);
    check_access(shape.stores ? Access::write : Access::read, row, 16, site);
    for (int column = 0; column < 8; column++) {
      const int at = shape.transposed ? column * 8 + giver % 8 : giver % 8 * 8 + column;
      auto *held = reinterpret_cast<char *>(&of(at / 2).registers[giver / 8]) + at % 2 * 2;
      if (shape.stores)
        __builtin_memcpy(&row[column], held, 2);
      else
        __builtin_memcpy(held, &row[column], 2);
    }
  }
}

} // namespace

void multiply_as_warp(const Product &product) {
  Product own = product;
  work_as_warp(&own, multiply_fragments, KD_CALLER);
}

void transfer_matrices(void *row, uint32_t *registers, int count, bool transposed, bool stores) {
  Transfer own = {row, registers, count, transposed, stores};
  work_as_warp(&own, transfer_rows, KD_CALLER);
}

} // namespace kd_emulate
