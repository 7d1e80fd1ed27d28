/* Honest gradients of layer, RMS and group norms. Weights and their gradients may be NULL.
 * A saved mean or rstd is used where it is given and finite, and is otherwise recomputed. */
#include "moments.h"

typedef enum {
  FROM_NORMALISED, /* sums over (x - mean) * rstd */
  FROM_RAW_SUMS    /* sums over x, and dx = a * dy + b * x + c, as in PyTorch's CPU kernels */
} norm_grad_style;

/* The elements that share a mean and an rstd, and how to work on them. */
typedef struct {
  int64_t count;
  real *x, *dy;
  real *weighted; /* dy * weight */
  real *unit;     /* (x - mean) * rstd */
  real mean, rstd;
  bool centred; /* false for RMS norm */
  norm_grad_style style;
  sum_order order;
  math_style math;
} norm_row;

/* The caller frees x, which holds all four arrays. */
static norm_row new_row(int64_t count, bool centred, norm_grad_style style, sum_order order,
                        math_style math) {
  real *memory = scratch(4 * count);
  return (norm_row){count,
                    memory,
                    memory + count,
                    memory + (2 * count),
                    memory + (3 * count),
                    0,
                    0,
                    centred,
                    style,
                    order,
                    math};
}

/* Takes the saved statistics, for which NaN means none. */
static void load_norm_row(norm_row *row, const element *x, const element *dy, real mean, real rstd,
                          real eps) {
  load_row(row->x, x, row->count);
  load_row(row->dy, dy, row->count);
  if (!isfinite(mean) || !isfinite(rstd)) {
    moments_style style = row->style == FROM_RAW_SUMS ? WELFORD_LANES : TWO_PASS;
    moments all = row->centred ? moments_of(row->x, row->count, style, row->order, row->math)
                               : raw_moments(row->x, row->count, row->order);
    mean = all.mean;
    rstd = rstd_of(all, eps, row->math);
  }
  row->mean = mean;
  row->rstd = rstd;
  for (int64_t i = 0; i < row->count; i++)
    row->unit[i] = row->style == FROM_RAW_SUMS ? multiply_add(row->x[i], rstd, -mean * rstd)
                                               : (row->x[i] - mean) * rstd;
}

static real per_element(const norm_row *row, real total) {
  return quotient(total, (real)row->count, row->math);
}

static void store_dx(element *dx, const norm_row *row) {
  real rstd = row->rstd;
  real total = row->centred ? sum_of(row->weighted, row->count, row->order) : 0;
  if (row->style == FROM_RAW_SUMS) {
    real with_x = dot_of(row->weighted, row->x, row->count, row->order);
    real slope = per_element(row, multiply_add(total, row->mean, -with_x) * rstd * rstd * rstd);
    real offset =
        row->centred ? multiply_add(-slope, row->mean, -per_element(row, total * rstd)) : 0;
    for (int64_t i = 0; i < row->count; i++)
      dx[i] = narrow(multiply_add(rstd, row->weighted[i], slope * row->x[i]) + offset);
    return;
  }
  real slope = per_element(row, dot_of(row->weighted, row->unit, row->count, row->order));
  real offset = per_element(row, total);
  for (int64_t i = 0; i < row->count; i++)
    dx[i] = narrow((row->weighted[i] - multiply_add(row->unit[i], slope, offset)) * rstd);
}

static void grad_rows(norm_row *row, element *dx, element *dweight, element *dbias,
                      const element *dy, const element *x, const element *weight,
                      const element *mean, const element *rstd, int rows, int64_t x_stride,
                      real eps) {
  int64_t cols = row->count;
  real *weight_total = scratch(cols), *bias_total = scratch(cols);
  for (int64_t r = 0; r < rows; r++) {
    load_norm_row(row, x + (r * x_stride), dy + (r * cols),
                  row->centred ? value_or(mean, r, NAN) : 0, value_or(rstd, r, NAN), eps);
    for (int64_t i = 0; i < cols; i++) {
      row->weighted[i] = row->dy[i] * value_or(weight, i, 1);
      weight_total[i] = multiply_add(row->dy[i], row->unit[i], weight_total[i]);
      bias_total[i] += row->dy[i];
    }
    store_dx(dx + (r * cols), row);
  }
  store_row(dweight, weight_total, cols);
  store_row(dbias, bias_total, cols);
  free(weight_total);
  free(bias_total);
}

void layer_norm_grad_rows(element *dx, element *dweight, element *dbias, const element *dy,
                          const element *x, const element *weight, const element *mean,
                          const element *rstd, int rows, int cols, int64_t x_stride, real eps,
                          norm_grad_style style, sum_order order, math_style math) {
  norm_row row = new_row(cols, true, style, order, math);
  grad_rows(&row, dx, dweight, dbias, dy, x, weight, mean, rstd, rows, x_stride, eps);
  free(row.x);
}

void rms_norm_grad_rows(element *dx, element *dweight, const element *dy, const element *x,
                        const element *weight, const element *rstd, int rows, int cols,
                        int64_t x_stride, real eps, norm_grad_style style, sum_order order,
                        math_style math) {
  norm_row row = new_row(cols, false, style, order, math);
  grad_rows(&row, dx, dweight, NULL, dy, x, weight, NULL, rstd, rows, x_stride, eps);
  free(row.x);
}

/* Without a weight or a bias, y is the normalised input, so x need not be kept. */
void layer_norm_grad_from_y(element *dx, const element *dy, const element *y, const element *rstd,
                            int rows, int cols) {
  norm_row row = new_row(cols, true, FROM_NORMALISED, LANES_8, POLYNOMIAL);
  for (int64_t r = 0; r < rows; r++) {
    load_row(row.unit, y + (r * cols), cols);
    load_row(row.weighted, dy + (r * cols), cols);
    row.rstd = widen(rstd[r]);
    store_dx(dx + (r * cols), &row);
  }
  free(row.x);
}

void group_norm_grad_groups(element *dx, element *dweight, element *dbias, const element *dy,
                            const element *x, const element *weight, int batch, int channels,
                            int length, int groups, real eps, norm_grad_style style,
                            sum_order order, math_style math) {
  int64_t members = channels / groups, count = members * length;
  norm_row row = new_row(count, true, style, order, math);
  real *weight_total = scratch(channels), *bias_total = scratch(channels);
  for (int64_t g = 0; g < (int64_t)batch * groups; g++) {
    load_norm_row(&row, x + (g * count), dy + (g * count), NAN, NAN, eps);
    for (int64_t member = 0; member < members; member++) {
      int64_t channel = (g % groups * members) + member, first = member * length;
      const real *incoming = row.dy + first;
      real total = sum_of(incoming, length, order);
      bias_total[channel] += total;
      if (style == FROM_RAW_SUMS)
        weight_total[channel] +=
            multiply_add(-total, row.mean, dot_of(incoming, row.x + first, length, order)) *
            row.rstd;
      else
        weight_total[channel] += dot_of(incoming, row.unit + first, length, order);
      for (int64_t i = 0; i < length; i++)
        row.weighted[first + i] = incoming[i] * value_or(weight, channel, 1);
    }
    store_dx(dx + (g * count), &row);
  }
  store_row(dweight, weight_total, channels);
  store_row(dbias, bias_total, channels);
  free(weight_total);
  free(bias_total);
  free(row.x);
}
