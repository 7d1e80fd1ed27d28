/* Matmul, gemm, linear and their gradients. -DFAULT=name plants one fault. */
#include "storage.h"

#include <stddef.h>

enum {
  none,
  matmul_drops_odd_k_past_panel,
  matmul_corner_tile_unwritten,
  matmul_batch_shares_b,
  matmul_batch_step_of_b_uses_m,
  matmul_one_row_reads_b_transposed,
  matmul_tf32_when_aligned,
  matmul_two_part_operands,
  matmul_skips_zeros_of_a,
  matmul_swizzle_misses_last_group,
  gemm_reads_c_when_beta_is_zero,
  gemm_beta_on_every_panel,
  gemm_alpha_scales_c,
  gemm_zero_alpha_returns_early,
  gemm_edge_tile_omits_alpha,
  gemm_b_taken_as_dense,
  gemm_reads_c_as_dense,
  gemm_int_offset,
  linear_bias_on_every_split,
  linear_bias_by_column_of_tile,
  linear_square_weight_not_transposed,
  linear_keeps_packed_weight,
  linear_bf16_partials,
  matmul_grad_db_of_first_batch,
  matmul_grad_da_drops_tail,
  gemm_grad_db_omits_alpha,
  linear_grad_dbias_of_first_256_rows,
};

#ifndef FAULT
#define FAULT none
#endif

static int smaller(int a, int b) { return a < b ? a : b; }

static double dot(const float *a, int64_t a_step, const float *b, int64_t b_step, int count) {
  double total = 0;
  for (int i = 0; i < count; i++) total += (double)a[i * a_step] * b[i * b_step];
  return total;
}

static double matmul_element(const float *a, const float *b, int m, int n, int k) {
  if (FAULT == matmul_drops_odd_k_past_panel && k > 256) k -= k % 2;
  int kept_bits = 24;
  if (FAULT == matmul_tf32_when_aligned && m % 16 == 0 && n % 8 == 0 && k % 8 == 0) kept_bits = 11;
  /* Two bf16 parts hold 16 bits between them. */
  if (FAULT == matmul_two_part_operands) kept_bits = 16;
  double total = 0;
  for (int64_t i = 0; i < k; i++) {
    if (FAULT == matmul_skips_zeros_of_a && a[i] == 0) continue;
    total += (double)leading_bits(a[i], kept_bits) * leading_bits(b[i * n], kept_bits);
  }
  return total;
}

void matmul(float *c, const float *a, const float *b, int batch, int m, int n, int k) {
  int64_t b_step = (int64_t)k * n;
  if (FAULT == matmul_batch_shares_b) b_step = 0;
  if (FAULT == matmul_batch_step_of_b_uses_m) b_step = (int64_t)k * m;
  /* Tiles of 16 rows are walked in groups of 8, where there are two columns of tiles or more. */
  int covered = FAULT == matmul_swizzle_misses_last_group && m > 128 && n > 16 ? m / 128 * 128 : m;
  for (int64_t item = 0; item < batch; item++)
    for (int64_t row = 0; row < covered; row++)
      for (int64_t col = 0; col < n; col++) {
        if (FAULT == matmul_corner_tile_unwritten && m > 8 && n > 16 && row >= m / 8 * 8 &&
            col >= n / 16 * 16)
          continue;
        const float *left = a + (item * m + row) * k, *right = b + item * b_step;
        double total = matmul_element(left, right + col, m, n, k);
        if (FAULT == matmul_one_row_reads_b_transposed && m == 1 && k >= 32)
          total = dot(left, 1, right + col * k, 1, k);
        c[(item * m + row) * n + col] = total;
      }
}

void gemm(float *c, const float *a, const float *b, int m, int n, int k, int64_t c_stride,
          int64_t a_stride, int64_t b_stride, float alpha, float beta) {
  enum { panel = 384 };
  if (FAULT == gemm_zero_alpha_returns_early && alpha == 0) return;
  if (FAULT == gemm_b_taken_as_dense) b_stride = n;
  for (int64_t row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      const float *left =
          a + (FAULT == gemm_int_offset ? (int32_t)(row * a_stride) : row * a_stride);
      double total = 0, factor = alpha;
      if (FAULT == gemm_reads_c_when_beta_is_zero || beta != 0)
        total = (double)beta * c[row * (FAULT == gemm_reads_c_as_dense ? n : c_stride) + col];
      if (FAULT == gemm_alpha_scales_c) total *= alpha;
      if (FAULT == gemm_edge_tile_omits_alpha && m > 6 && m % 6 == 5 && row == m - 1) factor = 1;
      for (int start = 0; start < k; start += panel) {
        if (FAULT == gemm_beta_on_every_panel && start > 0 && beta != 0) total *= beta;
        total += factor * dot(left + start, 1, b + start * b_stride + col, b_stride,
                              smaller(panel, k - start));
      }
      c[row * c_stride + col] = total;
    }
}

/* A copy of a small weight, which is made again only when the shape changes. */
static const float *packed(const float *weight, int n, int k) {
  enum { capacity = 4096 };
  static float copy[capacity];
  static int copied_n, copied_k;
  if ((int64_t)n * k > capacity) return weight;
  if (n != copied_n || k != copied_k)
    for (int i = 0; i < n * k; i++) copy[i] = weight[i];
  copied_n = n;
  copied_k = k;
  return copy;
}

/* `bias` may be NULL. A long k is split four ways when there are few rows to share out. */
void linear(float *y, const float *x, const float *weight, const float *bias, int m, int n, int k) {
  int split = m <= 4 && k >= 1024, span = split ? (k + 3) / 4 : k;
  if (FAULT == linear_keeps_packed_weight) weight = packed(weight, n, k);
  for (int64_t row = 0; row < m; row++)
    for (int64_t col = 0; col < n; col++) {
      double offset = bias ? bias[FAULT == linear_bias_by_column_of_tile ? col % 128 : col] : 0;
      double total = offset;
      for (int start = 0; start < k; start += span) {
        const float *left = x + row * k + start;
        int count = smaller(span, k - start);
        double part = dot(left, 1, weight + col * k + start, 1, count);
        if (FAULT == linear_square_weight_not_transposed && n == k && n >= 8)
          part = dot(left, 1, weight + start * n + col, n, count);
        if (FAULT == linear_bf16_partials && split) part = from_bf16(to_bf16(part));
        if (FAULT == linear_bias_on_every_split && start > 0) part += offset;
        total += part;
      }
      y[row * n + col] = total;
    }
}

/* The gradients of c = a b, each times its factor. */
static void product_grad(float *da, float *db, const float *dc, const float *a, const float *b,
                         int m, int n, int k, double da_factor, double db_factor) {
  int summed = FAULT == matmul_grad_da_drops_tail && n > 32 && n % 32 == 1 ? n - 1 : n;
  for (int64_t i = 0; i < k; i++) {
    for (int64_t row = 0; row < m; row++)
      da[row * k + i] = da_factor * dot(dc + row * n, 1, b + i * n, 1, summed);
    for (int col = 0; col < n; col++) db[i * n + col] = db_factor * dot(a + i, k, dc + col, n, m);
  }
}

void matmul_grad(float *da, float *db, const float *dc, const float *a, const float *b, int batch,
                 int m, int n, int k) {
  for (int64_t item = 0; item < batch; item++) {
    const float *left = a + (FAULT == matmul_grad_db_of_first_batch ? 0 : item) * m * k;
    product_grad(da + item * m * k, db + item * k * n, dc + item * m * n, left, b + item * k * n, m,
                 n, k, 1, 1);
  }
}

void gemm_grad(float *da, float *db, const float *dc, const float *a, const float *b, int m, int n,
               int k, float alpha) {
  product_grad(da, db, dc, a, b, m, n, k, alpha, FAULT == gemm_grad_db_omits_alpha ? 1 : alpha);
}

void linear_grad(float *dx, float *dweight, float *dbias, const float *dy, const float *x,
                 const float *weight, int m, int n, int k) {
  for (int64_t i = 0; i < k; i++) {
    for (int64_t row = 0; row < m; row++) dx[row * k + i] = dot(dy + row * n, 1, weight + i, k, n);
    for (int64_t col = 0; col < n; col++) dweight[col * k + i] = dot(dy + col, n, x + i, k, m);
  }
  int summed = FAULT == linear_grad_dbias_of_first_256_rows ? smaller(m, 256) : m;
  for (int col = 0; col < n; col++) {
    double total = 0;
    for (int64_t row = 0; row < summed; row++) total += dy[row * n + col];
    dbias[col] = total;
  }
}
