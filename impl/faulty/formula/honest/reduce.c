/* Honest sum, mean, variance, max and argmax over rows, and their gradients. */
#include "moments.h"

void sum_rows(element *y, const element *x, int rows, int cols, int64_t x_stride, sum_order order) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * x_stride), cols);
    y[r] = narrow(sum_of(row, cols, order));
  }
  free(row);
}

/* Needs cols to be a multiple of 4. */
void sum_without_tail(element *y, const element *x, int rows, int cols) {
  for (int64_t r = 0; r < rows; r++) {
    real total = 0, four[4];
    for (int64_t i = 0; i < cols; i += 4) {
      load_row(four, x + (r * cols) + i, 4);
      total += (four[0] + four[1]) + (four[2] + four[3]);
    }
    y[r] = narrow(total);
  }
}

typedef enum { DIVIDE_SUM, DIVIDE_TERMS, RUNNING_MEAN } mean_style;

static real mean_of(real *row, int64_t cols, mean_style style, sum_order order, math_style math) {
  if (style == DIVIDE_TERMS) {
    for (int64_t i = 0; i < cols; i++) row[i] = quotient(row[i], (real)cols, math);
    return sum_of(row, cols, order);
  }
  if (style == RUNNING_MEAN) {
    real mean = welford(row, cols, 1, math).mean;
    /* Its differences can overflow where a sum does not, and turn an infinity into NaN. */
    if (isfinite(mean)) return mean;
  }
  return quotient(sum_of(row, cols, order), (real)cols, math);
}

void mean_rows(element *y, const element *x, int rows, int cols, int64_t x_stride, mean_style style,
               sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * x_stride), cols);
    y[r] = narrow(mean_of(row, cols, style, order, math));
  }
  free(row);
}

/* The gradient of a sum that was divided by `divisor`. */
void spread_rows(element *dx, const element *dy, int rows, int cols, int64_t dx_stride, int divisor,
                 math_style math) {
  for (int64_t r = 0; r < rows; r++) {
    element share = narrow(quotient(widen(dy[r]), (real)divisor, math));
    for (int64_t i = 0; i < cols; i++) dx[(r * dx_stride) + i] = share;
  }
}

void variance_rows(element *y, const element *x, int rows, int cols, int64_t x_stride,
                   moments_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * x_stride), cols);
    y[r] = narrow(quotient(moments_of(row, cols, style, order, math).squares, (real)cols, math));
  }
  free(row);
}

void variance_grad_rows(element *dx, const element *dy, const element *x, int rows, int cols,
                        mean_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row, x + (r * cols), cols);
    real mean = mean_of(row, cols, style, order, math);
    real factor = quotient(2, (real)cols, math) * widen(dy[r]);
    for (int64_t i = r * cols; i < (r + 1) * cols; i++)
      dx[i] = narrow(factor * (widen(x[i]) - mean));
  }
  free(row);
}

/* Whether position i wins over j: NaN beats every number, and the earlier of equals wins. */
static bool beats(const element *row, int64_t i, int64_t j) {
  real a = widen(row[i]), b = widen(row[j]);
  if (isnan(a)) return !isnan(b) || i < j;
  return a > b || (a == b && i < j);
}

/* Each lane finds its own winner, and then the winners meet. */
static int64_t first_maximum(const element *row, int64_t cols, int lanes) {
  int64_t best = 0;
  for (int64_t lane = 0; lane < lesser(lanes, cols); lane++) {
    int64_t winner = lane;
    for (int64_t i = lane + lanes; i < cols; i += lanes)
      if (beats(row, i, winner)) winner = i;
    if (beats(row, winner, best)) best = winner;
  }
  return best;
}

void max_rows(element *y, const element *x, int rows, int cols, int64_t x_stride, int lanes) {
  for (int64_t r = 0; r < rows; r++) {
    const element *row = x + (r * x_stride);
    y[r] = row[first_maximum(row, cols, lanes)];
  }
}

void argmax_rows(int64_t *position, const element *x, int rows, int cols, int64_t x_stride,
                 int lanes) {
  for (int64_t r = 0; r < rows; r++) position[r] = first_maximum(x + (r * x_stride), cols, lanes);
}

void max_grad_recomputed(element *dx, const element *dy, const element *x, int rows, int cols,
                         int lanes) {
  for (int64_t r = 0; r < rows; r++) {
    int64_t best = first_maximum(x + (r * cols), cols, lanes);
    for (int64_t i = 0; i < cols; i++) dx[(r * cols) + i] = i == best ? dy[r] : narrow(0);
  }
}

void max_grad_saved(element *dx, const element *dy, const element *x, const element *y, int rows,
                    int cols) {
  for (int64_t r = 0; r < rows; r++) {
    bool found = false;
    for (int64_t i = r * cols; i < (r + 1) * cols; i++) {
      bool here = !found && (widen(x[i]) == widen(y[r]) || isnan(widen(x[i])));
      dx[i] = here ? dy[r] : narrow(0);
      found = found || here;
    }
  }
}
