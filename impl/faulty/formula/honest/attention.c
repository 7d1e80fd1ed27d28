/* Honest attention and its gradient. The mask and lse may be NULL. A wholly masked row has an lse
 * of -inf and no gradient; its output is NaN from attention_plain and zeros from attention_flash.
 */
#include "functions.h"
#include "sums.h"

typedef enum {
  BASE_E,             /* scale on the scores, and exp */
  BASE_2_IN_SCORES,   /* scale * log2(e) on the scores, and exp2 */
  BASE_2_IN_Q,        /* scale * log2(e) on q */
  BASE_2_IN_ROUNDED_Q /* the same, rounded to the element type for the matrix unit */
} score_style;

typedef struct {
  int batch, heads, kv_heads, q_len, kv_len, dim;
  real scale;
  int causal;
} attention_shape;

attention_shape shape_of(int batch, int heads, int kv_heads, int q_len, int kv_len, int dim,
                         real scale, int causal) {
  return (attention_shape){batch, heads, kv_heads, q_len, kv_len, dim, scale, causal};
}

attention_shape one_head(int q_len, int dim) {
  return shape_of(1, 1, 1, q_len, q_len, dim, 1 / MATH(sqrt)((real)dim), 0);
}

/* One call, and the query row that is being worked on. */
typedef struct {
  attention_shape shape;
  score_style style;
  sum_order order;
  const element *q, *mask;
  int64_t queries, kv_elements;
  real *k, *v; /* k owns the memory of all four arrays */
  real *query, *scores;
  int64_t head_start; /* where the row's head begins in k and v */
  int64_t visible;    /* how many keys `causal` leaves it */
} attention;

static real largest_finite(const element *tensor, int64_t count) {
  real most = 0;
  for (int64_t i = 0; i < count; i++) {
    real magnitude = MATH(fabs)(value_or(tensor, i, 0));
    if (isfinite(magnitude) && magnitude > most) most = magnitude;
  }
  return most;
}

/* Base 2 makes the scores larger, which a mask of the type's lowest number does not survive. */
static bool base_2_fits(const attention *call, const element *k) {
  const attention_shape *shape = &call->shape;
  real query = largest_finite(call->q, call->queries * shape->dim) * MATH(fabs)(shape->scale) * 2;
  real mask = largest_finite(call->mask, (int64_t)shape->q_len * shape->kv_len) * 2;
  return (query * largest_finite(k, call->kv_elements) * (real)shape->dim) + mask < REAL_MAX;
}

static attention begin_call(const element *q, const element *k, const element *v,
                            const element *mask, attention_shape shape, score_style style,
                            sum_order order) {
  attention call = {.shape = shape, .style = style, .order = order, .q = q, .mask = mask};
  call.queries = (int64_t)shape.batch * shape.heads * shape.q_len;
  call.kv_elements = (int64_t)shape.batch * shape.kv_heads * shape.kv_len * shape.dim;
  if (!base_2_fits(&call, k)) call.style = BASE_E;
  call.k = scratch((2 * call.kv_elements) + shape.dim + shape.kv_len);
  call.v = call.k + call.kv_elements;
  call.query = call.v + call.kv_elements;
  call.scores = call.query + shape.dim;
  load_row(call.k, k, call.kv_elements);
  load_row(call.v, v, call.kv_elements);
  return call;
}

/* What a natural logarithm is multiplied by to be in the base of the scores. */
static real base_factor(const attention *call) { return call->style == BASE_E ? 1 : LOG2_E; }

static real weight_of(const attention *call, real difference) {
  return call->style == BASE_E ? MATH(exp)(difference) : hardware_exp2(difference);
}

static int64_t key_start(const attention *call, int64_t key) {
  return call->head_start + (key * call->shape.dim);
}

static void score_row(attention *call, int64_t row) {
  const attention_shape *shape = &call->shape;
  int64_t position = row % shape->q_len,
          kv_head = row / shape->q_len / (shape->heads / shape->kv_heads);
  call->head_start = kv_head * shape->kv_len * shape->dim;
  call->visible = shape->causal ? lesser(position + 1, shape->kv_len) : shape->kv_len;
  real factor = shape->scale * base_factor(call);
  load_row(call->query, call->q + (row * shape->dim), shape->dim);
  if (call->style == BASE_2_IN_Q || call->style == BASE_2_IN_ROUNDED_Q) {
    for (int64_t d = 0; d < shape->dim; d++) {
      real scaled = call->query[d] * factor;
      bool round_it = call->style == BASE_2_IN_ROUNDED_Q && MATH(fabs)(scaled) >= ELEMENT_MIN;
      call->query[d] = round_it ? rounded(scaled) : scaled;
    }
    factor = 1;
  }
  for (int64_t j = 0; j < call->visible; j++) {
    real product = dot_of(call->query, call->k + key_start(call, j), shape->dim, call->order);
    real added = value_or(call->mask, (position * shape->kv_len) + j, 0) * base_factor(call);
    call->scores[j] = multiply_add(product, factor, added);
  }
}

static void add_scaled(real *total, real factor, const real *terms, int64_t count) {
  for (int64_t i = 0; i < count; i++) total[i] = multiply_add(factor, terms[i], total[i]);
}

static void rescale(real *values, real factor, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] *= factor;
}

typedef struct {
  real max;
  real sum; /* of the weights, relative to max */
} normaliser;

static element lse_of(const attention *call, normaliser row) {
  if (isinf(row.max)) return narrow(row.max);
  if (call->style == BASE_E) return narrow(row.max + MATH(log)(row.sum));
  return narrow((row.max + hardware_log2(row.sum)) * LN_2);
}

/* Replaces the scores by their softmax. */
static normaliser normalise_scores(const attention *call) {
  real max = max_of(call->scores, call->visible);
  for (int64_t j = 0; j < call->visible; j++)
    call->scores[j] = weight_of(call, call->scores[j] - max);
  real sum = sum_of(call->scores, call->visible, call->order);
  for (int64_t j = 0; j < call->visible; j++) call->scores[j] /= sum;
  return (normaliser){max, sum};
}

/* Whether a computed operand of a matrix product is first rounded to the element type. */
typedef enum { WIDE_OPERANDS, ROUNDED_OPERANDS } operand_style;

static real operand(real value, operand_style style) {
  return style == ROUNDED_OPERANDS ? rounded(value) : value;
}

void attention_plain(element *o, element *lse, const element *q, const element *k, const element *v,
                     const element *mask, attention_shape shape, operand_style operands,
                     sum_order order) {
  attention call = begin_call(q, k, v, mask, shape, BASE_E, order);
  real *column = scratch(shape.kv_len);
  for (int64_t row = 0; row < call.queries; row++) {
    score_row(&call, row);
    normaliser all = normalise_scores(&call);
    if (lse) lse[row] = lse_of(&call, all);
    for (int64_t j = 0; j < call.visible; j++) call.scores[j] = operand(call.scores[j], operands);
    for (int64_t d = 0; d < shape.dim; d++) {
      for (int64_t j = 0; j < call.visible; j++) column[j] = call.v[key_start(&call, j) + d];
      o[(row * shape.dim) + d] = narrow(dot_of(call.scores, column, call.visible, order));
    }
  }
  free(column);
  free(call.k);
}

/* Raises the running maximum, rescales what was summed so far, and returns what to subtract from a
 * score. That is 0 while all scores are -inf. */
static real raise_max(const attention *call, normaliser *state, real *total, real candidate) {
  real max = larger(state->max, candidate), shift = max == -INFINITY ? 0 : max;
  real factor = weight_of(call, state->max - shift);
  rescale(total, factor, call->shape.dim);
  *state = (normaliser){max, state->sum * factor};
  return shift;
}

/* Sets `total` to the weighted sum of the values from `from` up to `to`, not yet divided. */
static normaliser stream_keys(const attention *call, real *total, int64_t from, int64_t to,
                              int tile, operand_style operands) {
  normaliser state = {-INFINITY, 0};
  for (int64_t d = 0; d < call->shape.dim; d++) total[d] = 0;
  for (int64_t first = from; first < to; first += tile) {
    int64_t length = lesser(tile, to - first);
    real *weights = call->scores + first;
    real shift = raise_max(call, &state, total, max_of(weights, length));
    for (int64_t j = 0; j < length; j++) {
      weights[j] = weight_of(call, weights[j] - shift);
      add_scaled(total, operand(weights[j], operands), call->v + key_start(call, first + j),
                 call->shape.dim);
    }
    state.sum += sum_of(weights, length, call->order);
  }
  return state;
}

/* Streams tiles of keys. With several splits, each streams its own keys, as in flash decoding. */
void attention_flash(element *o, element *lse, const element *q, const element *k, const element *v,
                     const element *mask, attention_shape shape, int tile, int splits,
                     score_style style, operand_style operands, sum_order order) {
  attention call = begin_call(q, k, v, mask, shape, style, order);
  real *total = scratch(shape.dim), *partial = scratch(shape.dim);
  for (int64_t row = 0; row < call.queries; row++) {
    score_row(&call, row);
    normaliser all = stream_keys(&call, total, 0, call.visible / splits, tile, operands);
    for (int split = 1; split < splits; split++) {
      normaliser part = stream_keys(&call, partial, call.visible * split / splits,
                                    call.visible * (split + 1) / splits, tile, operands);
      real factor = weight_of(&call, part.max - raise_max(&call, &all, total, part.max));
      all.sum = multiply_add(part.sum, factor, all.sum);
      add_scaled(total, factor, partial, shape.dim);
    }
    if (lse) lse[row] = lse_of(&call, all);
    rescale(total, all.sum == 0 ? 0 : quotient(1, all.sum, style == BASE_E ? LIBM : HARDWARE),
            shape.dim);
    store_row(o + (row * shape.dim), total, shape.dim);
  }
  free(total);
  free(partial);
  free(call.k);
}

/* Replaces the scores by their softmax, or by zeros in a wholly masked row, for which it returns
 * false. The saved lse serves unless it is absent (NaN), or so coarse or so far from these scores
 * as to lose them. */
static bool recover_weights(const attention *call, real lse) {
  real max = max_of(call->scores, call->visible), shift = lse * base_factor(call);
  if (max == -INFINITY) {
    for (int64_t j = 0; j < call->visible; j++) call->scores[j] = 0;
    return false;
  }
  if (MATH(fabs)(lse) * ELEMENT_EPSILON <= 1 && max <= shift + 1 && max >= shift - 32)
    for (int64_t j = 0; j < call->visible; j++)
      call->scores[j] = weight_of(call, call->scores[j] - shift);
  else
    normalise_scores(call);
  return true;
}

/* Uses the saved o and lse as flash attention does, and recomputes whichever is NULL. */
void attention_grad_rows(element *dq, element *dk, element *dv, const element *d_o,
                         const element *q, const element *k, const element *v, const element *mask,
                         const element *o, const element *lse, attention_shape shape,
                         score_style style, operand_style operands, sum_order order) {
  attention call = begin_call(q, k, v, mask, shape, style, order);
  int64_t dim = shape.dim;
  real *k_total = scratch((2 * call.kv_elements) + (3 * dim) + shape.kv_len);
  real *v_total = k_total + call.kv_elements, *q_total = v_total + call.kv_elements;
  real *incoming = q_total + dim, *output = incoming + dim, *dweights = output + dim;
  for (int64_t row = 0; row < call.queries; row++) {
    score_row(&call, row);
    bool use_o = recover_weights(&call, value_or(lse, row, NAN)) && o;
    load_row(call.query, q + (row * dim), dim);
    load_row(incoming, d_o + (row * dim), dim);
    if (use_o) load_row(output, o + (row * dim), dim);
    for (int64_t j = 0; j < call.visible; j++)
      dweights[j] = dot_of(incoming, call.v + key_start(&call, j), dim, order);
    real average = use_o ? dot_of(incoming, output, dim, order)
                         : dot_of(call.scores, dweights, call.visible, order);
    for (int64_t d = 0; d < dim; d++) q_total[d] = 0;
    for (int64_t j = 0; j < call.visible; j++) {
      int64_t key = key_start(&call, j);
      real dscore = operand(call.scores[j] * (dweights[j] - average), operands);
      add_scaled(v_total + key, operand(call.scores[j], operands), incoming, dim);
      add_scaled(k_total + key, dscore, call.query, dim);
      add_scaled(q_total, dscore, call.k + key, dim);
    }
    rescale(q_total, shape.scale, dim);
    store_row(dq + (row * dim), q_total, dim);
  }
  rescale(k_total, shape.scale, call.kv_elements);
  store_row(dk, k_total, call.kv_elements);
  store_row(dv, v_total, call.kv_elements);
  free(k_total);
  free(call.k);
}
