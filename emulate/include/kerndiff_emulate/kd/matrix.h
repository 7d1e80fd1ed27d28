/* What WMMA and PTX's matrix instructions have in common. */
#ifndef KD_EMULATE_MATRIX_H
#define KD_EMULATE_MATRIX_H

#include <stdint.h>

namespace kd_emulate {

enum class Element { f16, bf16, tf32, f32 };

struct Cell {
  int row, column;
};

/* How many neighbours in a row of an operand one register holds. An accumulator has runs of 2. */
constexpr int run_of(Element type) { return type == Element::tf32 ? 1 : 2; }

/* Where an element of a lane's fragment lies, as PTX lays out mma.m16n8k16 and its kin. A matrix is
 * cut into tiles of 8 rows and 4 runs, which go down and then across, and a lane has one run of
 * each tile. The second operand is held transposed. */
constexpr Cell cell_of(int lane, int element, int rows, int run) {
  const int tile = element / run, down = rows / 8;
  return {tile % down * 8 + lane / 4, (tile / down * 4 + lane % 4) * run + element % run};
}

/* d = a * b + c, with the calling lane's fragments. d may be c. */
struct Product {
  int m, n, k;
  Element result, operands, addend;
  void *d;
  const void *a, *b, *c;
};
void multiply_as_warp(const Product &product);

/* ldmatrix or stmatrix, of `count` matrices of 8 x 8 16-bit elements. */
void transfer_matrices(void *row, uint32_t *registers, int count, bool transposed, bool stores);

} // namespace kd_emulate

#endif
