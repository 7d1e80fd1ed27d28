/* Kernels on 16-bit tensors, each for both types: the last argument is `as_f16` or `as_bf16`.
 * -DFAULT=name plants one fault. Most lose or repeat a single term of a long sum. */
#include "storage.h"

enum {
  none,
  half_sum_drops_odd_last,
  half_sum_repeats_seam,
  half_sum_drops_term_65535,
  half_sum_narrow_accumulator,
  half_mean_drops_middle,
  half_mean_narrow_count,
  half_softmax_total_drops_last,
  half_softmax_peak_starts_at_minus_1e4,
  half_logsumexp_repeats_first,
  half_rms_norm_drops_seam,
  half_rms_norm_narrow_squares,
  half_layer_norm_mean_repeats_last,
  half_matmul_split_drops_one,
  half_matmul_narrow_between_panels,
  half_linear_repeats_prefetched,
  half_attention_drops_page_end,
  half_cumsum_carries_stored_value,
  half_silu_narrow_exponential,
};

#ifndef FAULT
#define FAULT none
#endif

typedef enum { as_f16, as_bf16 } storage;

static double load(uint16_t stored, storage type) {
  return type == as_f16 ? from_f16(stored) : from_bf16(stored);
}

static uint16_t store(double value, storage type) {
  return type == as_f16 ? to_f16(value) : to_bf16(value);
}

static double narrow(double value, storage type) { return load(store(value, type), type); }

/* Unlike fmax, this keeps NaN. */
static double larger(double a, double b) { return a > b || isnan(a) ? a : b; }

static double peak_of(const uint16_t *x, int cols, storage type) {
  double peak = FAULT == half_softmax_peak_starts_at_minus_1e4 ? -1e4 : -INFINITY;
  for (int i = 0; i < cols; i++) peak = larger(peak, load(x[i], type));
  return peak;
}

void half_sum(uint16_t *y, const uint16_t *x, int rows, int cols, storage type) {
  for (int row = 0; row < rows; row++, x += cols) {
    int count = FAULT == half_sum_drops_odd_last && cols > 512 ? cols / 2 * 2 : cols;
    double total = 0;
    for (int i = 0; i < count; i++) {
      if (FAULT == half_sum_drops_term_65535 && i == 65535) continue;
      total += load(x[i], type);
      if (FAULT == half_sum_repeats_seam && i == 4096) total += load(x[i], type);
      if (FAULT == half_sum_narrow_accumulator) total = narrow(total, type);
    }
    y[row] = store(total, type);
  }
}

void half_mean(uint16_t *y, const uint16_t *x, int rows, int cols, storage type) {
  for (int row = 0; row < rows; row++, x += cols) {
    double total = 0;
    for (int i = 0; i < cols; i++) {
      /* Two halves, walked from the two ends, do not meet in a row of odd length. */
      if (FAULT == half_mean_drops_middle && cols > 2048 && 2 * i + 1 == cols) continue;
      total += load(x[i], type);
    }
    y[row] = store(total / (FAULT == half_mean_narrow_count ? narrow(cols, type) : cols), type);
  }
}

void half_softmax(uint16_t *y, const uint16_t *x, int rows, int cols, storage type) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    int count = cols;
    if (FAULT == half_softmax_total_drops_last && cols > 1024 && cols % 8 == 1) count--;
    double peak = peak_of(x, cols, type), total = 0;
    for (int i = 0; i < count; i++) total += exp(load(x[i], type) - peak);
    for (int i = 0; i < cols; i++) y[i] = store(exp(load(x[i], type) - peak) / total, type);
  }
}

void half_logsumexp(uint16_t *y, const uint16_t *x, int rows, int cols, storage type) {
  for (int row = 0; row < rows; row++, x += cols) {
    double peak = peak_of(x, cols, type), total = 0;
    if (FAULT == half_logsumexp_repeats_first && cols > 768) total = exp(load(x[0], type) - peak);
    for (int i = 0; i < cols; i++) total += exp(load(x[i], type) - peak);
    y[row] = store(isfinite(peak) ? peak + log(total) : peak, type);
  }
}

void half_rms_norm(uint16_t *y, const uint16_t *x, const uint16_t *weight, int rows, int cols,
                   float eps, storage type) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    double total = 0;
    for (int i = 0; i < cols; i++) {
      if (FAULT == half_rms_norm_drops_seam && i == 2047 && cols > 2048) continue;
      double square = load(x[i], type) * load(x[i], type);
      total += FAULT == half_rms_norm_narrow_squares ? narrow(square, type) : square;
    }
    double scale = 1 / sqrt(total / cols + eps);
    for (int i = 0; i < cols; i++)
      y[i] = store(load(x[i], type) * scale * load(weight[i], type), type);
  }
}

void half_layer_norm(uint16_t *y, const uint16_t *x, int rows, int cols, float eps, storage type) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    double total = 0, squares = 0;
    for (int i = 0; i < cols; i++) total += load(x[i], type);
    /* The index of the second lane of the last pair is clamped, and the lane is not masked. */
    if (FAULT == half_layer_norm_mean_repeats_last && cols > 256 && cols % 2)
      total += load(x[cols - 1], type);
    double mean = total / cols;
    for (int i = 0; i < cols; i++) squares += (load(x[i], type) - mean) * (load(x[i], type) - mean);
    double scale = 1 / sqrt(squares / cols + eps);
    for (int i = 0; i < cols; i++) y[i] = store((load(x[i], type) - mean) * scale, type);
  }
}

void half_matmul(uint16_t *c, const uint16_t *a, const uint16_t *b, int m, int n, int k,
                 storage type) {
  int count = FAULT == half_matmul_split_drops_one && k > 4096 && k % 3 == 1 ? k - 1 : k;
  for (int64_t row = 0; row < m; row++)
    for (int col = 0; col < n; col++) {
      double total = 0;
      for (int64_t i = 0; i < count; i++) {
        total += load(a[row * k + i], type) * load(b[i * n + col], type);
        if (FAULT == half_matmul_narrow_between_panels && i % 64 == 63) total = narrow(total, type);
      }
      c[row * n + col] = store(total, type);
    }
}

void half_linear(uint16_t *y, const uint16_t *x, const uint16_t *weight, const uint16_t *bias,
                 int m, int n, int k, storage type) {
  for (int64_t row = 0; row < m; row++)
    for (int64_t col = 0; col < n; col++) {
      double total = load(bias[col], type);
      for (int i = 0; i < k; i++) {
        double term = load(x[row * k + i], type) * load(weight[col * k + i], type);
        total += term;
        /* The first term after the whole panels is fetched ahead, and then fetched again. */
        if (FAULT == half_linear_repeats_prefetched && k > 512 && i == k / 128 * 128) total += term;
      }
      y[row * n + col] = store(total, type);
    }
}

static double score_of(const uint16_t *q, const uint16_t *key, int dim, storage type) {
  double total = 0;
  for (int d = 0; d < dim; d++) total += load(q[d], type) * load(key[d], type);
  return total / sqrt(dim);
}

/* One head with no mask. The output is made 64 columns at a time. */
void half_attention(uint16_t *o, const uint16_t *q, const uint16_t *k, const uint16_t *v, int q_len,
                    int kv_len, int dim, storage type) {
  enum { tile = 64 };
  for (int row = 0; row < q_len; row++, q += dim, o += dim) {
    double peak = -INFINITY;
    for (int64_t j = 0; j < kv_len; j++) peak = larger(peak, score_of(q, k + j * dim, dim, type));
    for (int start = 0; start < dim; start += tile) {
      int count = dim - start < tile ? dim - start : tile;
      double total = 0, sum[tile] = {0};
      for (int64_t j = 0; j < kv_len && peak != -INFINITY; j++) {
        if (FAULT == half_attention_drops_page_end && j == 511 && kv_len > 512) continue;
        double share = exp(score_of(q, k + j * dim, dim, type) - peak);
        total += share;
        for (int d = 0; d < count; d++) sum[d] += share * load(v[j * dim + start + d], type);
      }
      for (int d = 0; d < count; d++) o[start + d] = store(total == 0 ? 0 : sum[d] / total, type);
    }
  }
}

void half_cumsum(uint16_t *y, const uint16_t *x, int rows, int cols, storage type) {
  for (int row = 0; row < rows; row++, x += cols, y += cols) {
    double total = 0;
    for (int i = 0; i < cols; i++) {
      total += load(x[i], type);
      y[i] = store(total, type);
      if (FAULT == half_cumsum_carries_stored_value && i % 32 == 31) total = load(y[i], type);
    }
  }
}

void half_silu(uint16_t *y, const uint16_t *x, int n, storage type) {
  for (int i = 0; i < n; i++) {
    double value = load(x[i], type), power = exp(-value);
    if (FAULT == half_silu_narrow_exponential) power = narrow(power, type);
    y[i] = store(value / (1 + power), type);
  }
}
