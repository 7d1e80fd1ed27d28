/* Honest softmax, log-softmax, log-sum-exp and cross entropy, and their gradients.
 * A row that is all -inf gives NaN, and its log-sum-exp is -inf. */
#include "functions.h"
#include "sums.h"

typedef enum {
  MAX_THEN_SUM,
  ONLINE,        /* the sum is rescaled at each element */
  ONLINE_LANES,  /* the same in 16 lanes, merged in a tree */
  ONLINE_BLOCKS, /* the sum is rescaled once for each block of 32 */
} softmax_style;

typedef struct {
  real max;
  real sum; /* of exp(x - max) */
} normaliser;

/* What to subtract from the elements: while all are -inf, their maximum would make NaN. */
static real shift_for(real max) { return max == -INFINITY ? 0 : max; }

static normaliser merged(normaliser a, normaliser b, math_style math) {
  real max = larger(a.max, b.max), shift = shift_for(max);
  return (normaliser){
      max, multiply_add(a.sum, exp_of(a.max - shift, math), b.sum * exp_of(b.max - shift, math))};
}

static normaliser by_lanes(const real *x, int64_t count, int width, math_style math) {
  normaliser lane[16];
  for (int j = 0; j < 16; j++) lane[j] = (normaliser){-INFINITY, 0};
  for (int64_t i = 0; i < count; i++)
    lane[i % width] = merged(lane[i % width], (normaliser){x[i], 1}, math);
  for (int half = width / 2; half > 0; half /= 2)
    for (int j = 0; j < half; j++) lane[j] = merged(lane[j], lane[j + half], math);
  return lane[0];
}

static normaliser by_blocks(const real *x, int64_t count, int64_t block, sum_order order,
                            math_style math) {
  normaliser all = {-INFINITY, 0};
  real *terms = scratch(block);
  for (int64_t first = 0; first < count; first += block) {
    int64_t length = lesser(block, count - first);
    real max = larger(all.max, max_of(x + first, length)), shift = shift_for(max);
    for (int64_t i = 0; i < length; i++) terms[i] = exp_of(x[first + i] - shift, math);
    all.sum = multiply_add(all.sum, exp_of(all.max - shift, math), sum_of(terms, length, order));
    all.max = max;
  }
  free(terms);
  return all;
}

/* Loads x into row, and measures it. */
static normaliser measure(real *row, const element *x, int64_t count, softmax_style style,
                          sum_order order, math_style math) {
  load_row(row, x, count);
  if (style == ONLINE) return by_lanes(row, count, 1, math);
  if (style == ONLINE_LANES) return by_lanes(row, count, 16, math);
  return by_blocks(row, count, style == ONLINE_BLOCKS ? 32 : count, order, math);
}

static real probability(real x, normaliser row, math_style math) {
  return quotient(exp_of(x - row.max, math), row.sum, math);
}

static void load_softmax(real *row, const element *x, int64_t count, softmax_style style,
                         sum_order order, math_style math) {
  normaliser all = measure(row, x, count, style, order, math);
  for (int64_t i = 0; i < count; i++) row[i] = probability(row[i], all, math);
}

void softmax_rows(element *y, const element *x, int rows, int cols, int64_t y_stride,
                  int64_t x_stride, softmax_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_softmax(row, x + (r * x_stride), cols, style, order, math);
    store_row(y + (r * y_stride), row, cols);
  }
  free(row);
}

/* Keeps the exponentials in y, and adds them as they were before that or after. */
void softmax_in_output(element *y, const element *x, int rows, int cols, bool adds_rounded,
                       math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++, x += cols, y += cols) {
    load_row(row, x, cols);
    real max = max_of(row, cols);
    for (int64_t i = 0; i < cols; i++) row[i] = exp_of(row[i] - max, math);
    store_row(y, row, cols);
    if (adds_rounded) load_row(row, y, cols);
    real sum = sum_of(row, cols, SERIAL);
    for (int64_t i = 0; i < cols; i++) y[i] = narrow(quotient(widen(y[i]), sum, math));
  }
  free(row);
}

void log_softmax_rows(element *y, const element *x, int rows, int cols, int64_t y_stride,
                      int64_t x_stride, softmax_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    normaliser all = measure(row, x + (r * x_stride), cols, style, order, math);
    real log_sum = log_of(all.sum, math);
    for (int64_t i = 0; i < cols; i++) y[(r * y_stride) + i] = narrow((row[i] - all.max) - log_sum);
  }
  free(row);
}

void logsumexp_rows(element *y, const element *x, int rows, int cols, int64_t x_stride,
                    softmax_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    normaliser all = measure(row, x + (r * x_stride), cols, style, order, math);
    y[r] = narrow(isinf(all.max) ? all.max : all.max + log_of(all.sum, math));
  }
  free(row);
}

void cross_entropy_rows(element *loss, const element *logits, const int64_t *target, int rows,
                        int cols, int64_t logits_stride, int64_t ignore_index, softmax_style style,
                        sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    loss[r] = narrow(0);
    if (target[r] == ignore_index) continue;
    normaliser all = measure(row, logits + (r * logits_stride), cols, style, order, math);
    loss[r] = narrow(log_of(all.sum, math) - (row[target[r]] - all.max));
  }
  free(row);
}

/* Whether a gradient is one product, as in y * (dy - sum), or is multiplied out. */
typedef enum { FACTORED, MULTIPLIED_OUT } gradient_form;

/* Uses the saved y, or if that is NULL recomputes it from x. */
void softmax_grad_rows(element *dx, const element *dy, const element *x, const element *y, int rows,
                       int cols, gradient_form form, sum_order order, math_style math) {
  real *p = scratch(cols), *incoming = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    if (y)
      load_row(p, y + (r * cols), cols);
    else
      load_softmax(p, x + (r * cols), cols, ONLINE_BLOCKS, order, math);
    load_row(incoming, dy + (r * cols), cols);
    real total = dot_of(p, incoming, cols, order);
    for (int64_t i = 0; i < cols; i++)
      dx[(r * cols) + i] =
          narrow(form == FACTORED ? p[i] * (incoming[i] - total)
                                  : multiply_add(-p[i], total, p[i] * incoming[i]));
  }
  free(p);
  free(incoming);
}

/* Uses the saved y, or if that is NULL recomputes the softmax from x. */
void log_softmax_grad_rows(element *dx, const element *dy, const element *x, const element *y,
                           int rows, int cols, sum_order order, math_style math) {
  real *p = scratch(cols), *incoming = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    if (y)
      for (int64_t i = 0; i < cols; i++) p[i] = exp_of(widen(y[(r * cols) + i]), math);
    else
      load_softmax(p, x + (r * cols), cols, ONLINE_LANES, order, math);
    load_row(incoming, dy + (r * cols), cols);
    real total = sum_of(incoming, cols, order);
    for (int64_t i = 0; i < cols; i++)
      dx[(r * cols) + i] = narrow(multiply_add(-p[i], total, incoming[i]));
  }
  free(p);
  free(incoming);
}

/* PyTorch's form. */
void logsumexp_grad_saved(element *dx, const element *dy, const element *x, const element *y,
                          int rows, int cols, math_style math) {
  for (int64_t r = 0; r < rows; r++)
    for (int64_t i = r * cols; i < (r + 1) * cols; i++)
      dx[i] = narrow(widen(dy[r]) * exp_of(widen(x[i]) - widen(y[r]), math));
}

void logsumexp_grad_recomputed(element *dx, const element *dy, const element *x, int rows, int cols,
                               softmax_style style, sum_order order, math_style math) {
  real *row = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    normaliser all = measure(row, x + (r * cols), cols, style, order, math);
    if (all.max == INFINITY) all.sum = 1; /* PyTorch gives the finite elements 0, not NaN. */
    for (int64_t i = 0; i < cols; i++)
      dx[(r * cols) + i] = narrow(widen(dy[r]) * probability(row[i], all, math));
  }
  free(row);
}

void cross_entropy_grad_rows(element *dlogits, const element *dloss, const element *logits,
                             const int64_t *target, int rows, int cols, int64_t ignore_index,
                             gradient_form form, softmax_style style, sum_order order,
                             math_style math) {
  real *p = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    element *out = dlogits + (r * cols);
    if (target[r] == ignore_index) {
      for (int64_t i = 0; i < cols; i++) out[i] = narrow(0);
      continue;
    }
    load_softmax(p, logits + (r * cols), cols, style, order, math);
    real incoming = widen(dloss[r]), hit = p[target[r]];
    for (int64_t i = 0; i < cols; i++) out[i] = narrow(p[i] * incoming);
    out[target[r]] =
        narrow(form == FACTORED ? (hit - 1) * incoming : multiply_add(hit, incoming, -incoming));
  }
  free(p);
}
