/* Honest matmul, gemm and linear, and their gradients, all through one product of two views. */
#include "sums.h"

typedef enum {
  EPILOGUE,     /* alpha * sum + beta * addend, after the sum */
  FOLDED_ALPHA, /* alpha goes into the left operand, and the sum starts from beta * addend */
  PANELS        /* starts from beta * addend, and adds alpha times the sum of each 32 products */
} product_style;

typedef struct {
  const element *data;
  int64_t row_step, col_step;
} matrix;

static matrix by_rows(const element *data, int64_t stride) { return (matrix){data, stride, 1}; }

static matrix transposed(const element *data, int64_t stride) { return (matrix){data, 1, stride}; }

static real entry(matrix view, int64_t row, int64_t col) {
  return value_or(view.data, (row * view.row_step) + (col * view.col_step), 0);
}

/* alpha * left[m, k] @ right[k, n] + beta * addend[m, n]. The addend is not read if beta is 0. */
typedef struct {
  matrix left, right;
  int64_t m, n, k;
  real alpha, beta;
  matrix addend;
} product;

static product product_of(matrix left, matrix right, int64_t m, int64_t n, int64_t k, real alpha) {
  return (product){left, right, m, n, k, alpha, 0, {NULL, 0, 0}};
}

static real by_panels(real total, real alpha, const real *row, const real *column, int64_t k,
                      sum_order order) {
  for (int64_t first = 0; first < k; first += 32)
    total = multiply_add(alpha, dot_of(row + first, column + first, lesser(32, k - first), order),
                         total);
  return total;
}

static void multiply(element *out, int64_t out_stride, product p, product_style style,
                     sum_order order) {
  real *columns = scratch(p.n * p.k), *row = scratch(p.k), *scaled = scratch(p.k);
  for (int64_t j = 0; j < p.n; j++)
    for (int64_t t = 0; t < p.k; t++) columns[(j * p.k) + t] = entry(p.right, t, j);
  for (int64_t i = 0; i < p.m; i++) {
    for (int64_t t = 0; t < p.k; t++) {
      row[t] = entry(p.left, i, t);
      scaled[t] = p.alpha * row[t];
    }
    for (int64_t j = 0; j < p.n; j++) {
      const real *column = columns + (j * p.k);
      real start = p.beta == 0 ? 0 : p.beta * entry(p.addend, i, j), total = NAN;
      if (style == FOLDED_ALPHA) total = dot_from(start, scaled, column, p.k, order);
      if (style == PANELS) total = by_panels(start, p.alpha, row, column, p.k, order);
      /* The epilogue also stands in where an early alpha overflows. */
      if (!isfinite(total)) total = multiply_add(p.alpha, dot_of(row, column, p.k, order), start);
      out[(i * out_stride) + j] = narrow(total);
    }
  }
  free(columns);
  free(row);
  free(scaled);
}

void matmul_batches(element *c, const element *a, const element *b, int batch, int m, int n, int k,
                    product_style style, sum_order order) {
  for (int64_t i = 0; i < batch; i++)
    multiply(c + (i * m * n), n,
             product_of(by_rows(a + (i * m * k), k), by_rows(b + (i * k * n), n), m, n, k, 1),
             style, order);
}

/* Outer products into a tile of registers. Needs m and n to be even. */
void matmul_tiles(element *c, const element *a, const element *b, int m, int n, int k) {
  for (int64_t i = 0; i < m; i += 2)
    for (int64_t j = 0; j < n; j += 2) {
      real tile[4] = {0};
      for (int64_t t = 0; t < k; t++)
        for (int cell = 0; cell < 4; cell++)
          tile[cell] = multiply_add(widen(a[((i + (cell / 2)) * k) + t]),
                                    widen(b[(t * n) + j + (cell % 2)]), tile[cell]);
      store_row(c + (i * n) + j, tile, 2);
      store_row(c + ((i + 1) * n) + j, tile + 2, 2);
    }
}

void gemm_strided(element *c, const element *a, const element *b, int m, int n, int k,
                  int64_t c_stride, int64_t a_stride, int64_t b_stride, real alpha, real beta,
                  product_style style, sum_order order) {
  product p = {by_rows(a, a_stride), by_rows(b, b_stride), m, n, k, alpha, beta,
               by_rows(c, c_stride)};
  multiply(c, c_stride, p, style, order);
}

void linear_strided(element *y, const element *x, const element *weight, const element *bias, int m,
                    int n, int k, int64_t x_stride, int64_t weight_stride, product_style style,
                    sum_order order) {
  product p = {by_rows(x, x_stride), transposed(weight, weight_stride), m, n, k, 1, 1,
               by_rows(bias, 0)};
  multiply(y, n, p, style, order);
}

void gemm_grad_dense(element *da, element *db, const element *dc, const element *a,
                     const element *b, int m, int n, int k, real alpha, product_style style,
                     sum_order order) {
  multiply(da, k, product_of(by_rows(dc, n), transposed(b, n), m, k, n, alpha), style, order);
  multiply(db, n, product_of(transposed(a, k), by_rows(dc, n), k, n, m, alpha), style, order);
}

void matmul_grad_batches(element *da, element *db, const element *dc, const element *a,
                         const element *b, int batch, int m, int n, int k, product_style style,
                         sum_order order) {
  for (int64_t i = 0; i < batch; i++)
    gemm_grad_dense(da + (i * m * k), db + (i * k * n), dc + (i * m * n), a + (i * m * k),
                    b + (i * k * n), m, n, k, 1, style, order);
}

void linear_grad_dense(element *dx, element *dweight, element *dbias, const element *dy,
                       const element *x, const element *weight, int m, int n, int k,
                       product_style style, sum_order order) {
  multiply(dx, k, product_of(by_rows(dy, n), by_rows(weight, k), m, k, n, 1), style, order);
  multiply(dweight, k, product_of(transposed(dy, n), by_rows(x, k), n, k, m, 1), style, order);
  if (!dbias) return;
  element one = narrow(1);
  multiply(dbias, n, product_of((matrix){&one, 0, 0}, by_rows(dy, n), 1, n, m, 1), style, order);
}
