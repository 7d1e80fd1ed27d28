/* Attention, streamed over blocks of keys, and its gradient. -DFAULT=name plants one fault. A row
 * that is wholly masked gives zeros. */
#include "storage.h"

#include <stddef.h>
#include <stdlib.h>

enum {
  none,
  attention_causal_sees_next_key,
  attention_causal_skips_diagonal_block,
  attention_causal_replaces_mask,
  attention_causal_is_minus_1e4,
  attention_mask_is_scaled,
  attention_mask_step_is_q_len,
  attention_mask_clamped,
  attention_skips_block_by_first_mask,
  attention_leading_masked_block,
  attention_padded_keys_score_zero,
  attention_drops_dims_past_64,
  attention_tail_output_not_rescaled,
  attention_total_not_rescaled,
  attention_kv_head_by_remainder,
  attention_kv_batch_of_first,
  attention_ignores_scale,
  attention_short_scale,
  attention_peak_before_scale,
  attention_lse_omits_peak,
  attention_decode_drops_last_split,
  attention_grad_dk_omits_scale,
  attention_grad_group_overwrites,
  attention_grad_causal_skips_seam,
  attention_grad_delta_of_first_32_dims,
};

#ifndef FAULT
#define FAULT none
#endif

enum { block_size = 32 };

/* One query, and all that it attends to. `mask` is its row of the mask, or NULL. */
typedef struct {
  const float *q, *k, *v, *mask;
  int position, kv_len, dim, causal;
  double scale;
} query;

static int smaller(int a, int b) { return a < b ? a : b; }

/* Unlike fmax, this keeps NaN. */
static double larger(double a, double b) { return a > b || isnan(a) ? a : b; }

static double dot(const float *a, const float *b, int count) {
  double total = 0;
  for (int i = 0; i < count; i++) total += (double)a[i] * b[i];
  return total;
}

static double *zeros(int count) {
  double *values = calloc(count, sizeof *values);
  if (!values) abort();
  return values;
}

static double score_of(const query *at, int64_t key) {
  int dim = at->dim;
  if (FAULT == attention_drops_dims_past_64 && dim > 64) dim = dim / 32 * 32;
  double score = at->scale * dot(at->q, at->k + key * at->dim, dim);
  if (at->mask && !(FAULT == attention_causal_replaces_mask && at->causal)) {
    double bias = at->mask[key];
    if (FAULT == attention_mask_is_scaled) bias *= at->scale;
    if (FAULT == attention_mask_clamped && isfinite(bias)) bias = fmax(bias, -1e4);
    score += bias;
  }
  if (at->causal && key > at->position + (FAULT == attention_causal_sees_next_key))
    return FAULT == attention_causal_is_minus_1e4 ? -1e4 : -INFINITY;
  return score;
}

static int skips_block(const query *at, int start) {
  if (FAULT == attention_causal_skips_diagonal_block)
    return at->causal && start > 0 && start >= at->position;
  if (FAULT == attention_skips_block_by_first_mask)
    return start > 0 && at->mask && at->mask[start] == -INFINITY;
  return 0;
}

/* Writes the query's row of the output, and returns its logsumexp. `sum` is room for one row. */
static double attend(float *o, double *sum, const query *at) {
  double peak = -INFINITY, total = 0;
  for (int d = 0; d < at->dim; d++) sum[d] = 0;
  for (int start = 0; start < at->kv_len; start += block_size) {
    if (skips_block(at, start)) continue;
    int count = smaller(block_size, at->kv_len - start);
    double score[block_size], next = peak;
    for (int j = 0; j < count; j++) {
      score[j] = score_of(at, start + j);
      next = larger(next, FAULT == attention_peak_before_scale ? score[j] / at->scale : score[j]);
    }
    if (next == -INFINITY && (FAULT != attention_leading_masked_block || count == at->kv_len))
      continue;
    /* The peak may lag by up to 8, which saves most of the rescaling. */
    if (next < peak + 8) next = peak;
    double rescale = exp(peak - next);
    if (FAULT != attention_total_not_rescaled) total *= rescale;
    if (FAULT != attention_tail_output_not_rescaled || count == block_size)
      for (int d = 0; d < at->dim; d++) sum[d] *= rescale;
    peak = next;
    for (int64_t j = 0; j < count; j++) {
      double share = exp(score[j] - peak);
      if (FAULT == attention_peak_before_scale) share = (float)share;
      total += share;
      for (int d = 0; d < at->dim; d++) sum[d] += share * at->v[(start + j) * at->dim + d];
    }
    if (FAULT == attention_padded_keys_score_zero && !at->causal && start > 0 && count < block_size)
      total += (block_size - count) * exp(-peak);
  }
  for (int d = 0; d < at->dim; d++) o[d] = total == 0 ? 0 : sum[d] / total;
  return log(total) + (FAULT == attention_lse_omits_peak ? 0 : peak);
}

/* `lse` and `mask` may be NULL. */
void attention(float *o, float *lse, const float *q, const float *k, const float *v,
               const float *mask, int batch, int heads, int kv_heads, int q_len, int kv_len,
               int dim, float scale, int causal) {
  if (FAULT == attention_ignores_scale) scale = 1 / sqrt(dim);
  if (FAULT == attention_short_scale) scale = leading_bits(scale, 16);
  int64_t mask_step = FAULT == attention_mask_step_is_q_len ? smaller(q_len, kv_len) : kv_len;
  int keys = kv_len;
  if (FAULT == attention_decode_drops_last_split && q_len == 1 && kv_len > 512) keys -= kv_len % 8;
  double *sum = zeros(dim);
  for (int64_t row = 0; row < (int64_t)batch * heads * q_len; row++) {
    int64_t position = row % q_len, head = row / q_len % heads, item = row / q_len / heads;
    int64_t kv_head = head / (heads / kv_heads);
    if (FAULT == attention_kv_head_by_remainder) kv_head = head % kv_heads;
    if (FAULT == attention_kv_batch_of_first && kv_heads == 1 && heads > 1) item = 0;
    int64_t kv_offset = (item * kv_heads + kv_head) * kv_len * dim;
    query at = {.q = q + row * dim,
                .k = k + kv_offset,
                .v = v + kv_offset,
                .mask = mask ? mask + position * mask_step : NULL,
                .position = position,
                .kv_len = keys,
                .dim = dim,
                .causal = causal,
                .scale = scale};
    double log_total = attend(o + row * dim, sum, &at);
    if (lse) lse[row] = log_total;
  }
  free(sum);
}

/* The softmax of the query's scores. */
static void shares_of(double *share, const query *at) {
  double peak = -INFINITY, total = 0;
  for (int j = 0; j < at->kv_len; j++) {
    share[j] = score_of(at, j);
    peak = larger(peak, share[j]);
  }
  for (int j = 0; j < at->kv_len; j++) {
    share[j] = peak == -INFINITY ? 0 : exp(share[j] - peak);
    total += share[j];
  }
  if (total != 0)
    for (int j = 0; j < at->kv_len; j++) share[j] /= total;
}

/* Writes the query's row of dq, and adds its part to dk and dv. */
static void attend_grad(float *dq, float *dk, float *dv, const float *incoming, double *share,
                        const query *at) {
  int dim = at->dim;
  int delta_dims = FAULT == attention_grad_delta_of_first_32_dims ? smaller(dim, 32) : dim;
  double delta = 0, dk_scale = FAULT == attention_grad_dk_omits_scale ? 1 : at->scale;
  shares_of(share, at);
  for (int64_t j = 0; j < at->kv_len; j++)
    delta += share[j] * dot(incoming, at->v + j * dim, delta_dims);
  for (int d = 0; d < dim; d++) dq[d] = 0;
  for (int64_t j = 0; j < at->kv_len; j++) {
    double dscore = share[j] * (dot(incoming, at->v + j * dim, dim) - delta);
    for (int d = 0; d < dim; d++) dq[d] += at->scale * dscore * at->k[j * dim + d];
    /* Each later block of keys starts its walk over the queries one too late. */
    if (FAULT == attention_grad_causal_skips_seam && at->causal && j > 0 && j % block_size == 0 &&
        j == at->position)
      continue;
    for (int d = 0; d < dim; d++) {
      dk[j * dim + d] += dk_scale * dscore * at->q[d];
      dv[j * dim + d] += share[j] * incoming[d];
    }
  }
}

void attention_grad(float *dq, float *dk, float *dv, const float *incoming, const float *q,
                    const float *k, const float *v, int batch, int heads, int kv_heads, int q_len,
                    int kv_len, int dim, float scale, int causal) {
  int group = heads / kv_heads;
  int64_t kv_size = (int64_t)kv_len * dim;
  double *share = zeros(kv_len);
  for (int64_t head = 0; head < (int64_t)batch * heads; head++) {
    int64_t kv_offset = head / group * kv_size;
    if (FAULT == attention_grad_group_overwrites || head % group == 0)
      for (int64_t i = kv_offset; i < kv_offset + kv_size; i++) dk[i] = dv[i] = 0;
    for (int position = 0; position < q_len; position++) {
      int64_t offset = (head * q_len + position) * dim;
      query at = {.q = q + offset,
                  .k = k + kv_offset,
                  .v = v + kv_offset,
                  .position = position,
                  .kv_len = kv_len,
                  .dim = dim,
                  .causal = causal,
                  .scale = scale};
      attend_grad(dq + offset, dk + kv_offset, dv + kv_offset, incoming + offset, share, &at);
    }
  }
  free(share);
}
