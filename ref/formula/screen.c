/* Finds the screen's rule for an output, feeds it, and holds its ranges against the target's. */
#include "ref/formula/screen.h"

#include <float.h>

#include "ref/formula/screen_parts.h"

/* The rules' margins hold for lines up to LONGEST_LINE, and for an accumulator like f32. */
enum { MOST_ELEMENTS = 1 << 19, LONGEST_LINE = 1 << 18, ROOM = 4 * MOST_ELEMENTS };

/* Mapped as it is touched. */
static double room[ROOM + KD_SCREEN_LANES];
static double lows[MOST_ELEMENTS + KD_SCREEN_LANES], highs[MOST_ELEMENTS + KD_SCREEN_LANES];

typedef struct {
  const kd_evaluation *e;
  const kd_block *block;
} screening;

/* An axis counts from the end if it is negative. */
static int64_t length_of(screening s, const kd_node *node, int axis) {
  return kd_length_of(s.e->formula, node->shape[axis < 0 ? node->rank + axis : axis],
                      s.block->length);
}

/* Over all of its axes but so many at the end. */
static int64_t count_of(screening s, const kd_node *node, int left_out) {
  int64_t count = 1;
  for (int axis = 0; axis < node->rank - left_out; axis++)
    count = kd_times(count, length_of(s, node, axis));
  return count;
}

static const kd_node *input_of(screening s, const kd_node *node, int which) {
  return &s.e->formula->nodes[node->input[which]];
}

static bool is_tensor(screening s, const kd_node *node) {
  return node->primitive == KD_NODE_INPUT && kd_carries(&s.e->call->shape, node->number);
}

static void load_numbers(screening s, const kd_node *input, double *numbers) {
  const kd_case *call = s.e->call;
  kd_reader reader;
  kd_start_reading(&call->shape, input->number, s.block, &call->values[input->number], &reader);
  for (int64_t count; (count = kd_read_on(&reader, numbers));) numbers += count;
}

static bool screen_softmax(screening s, const kd_node *node, kd_ranges ranges) {
  const int64_t length = length_of(s, node, -1);
  if (node->axis != node->rank - 1 || length > LONGEST_LINE || !is_tensor(s, input_of(s, node, 0)))
    return false;
  load_numbers(s, input_of(s, node, 0), ranges.high);
  kd_screen_softmax(&s.e->rules, count_of(s, node, 1), length, ranges);
  return true;
}

static void transpose(const double *from, int64_t count, int64_t rows, int64_t columns,
                      double *to) {
  for (const double *end = from + count; from < end; to += rows * columns)
    for (int64_t row = 0; row < rows; row++)
      for (int64_t column = 0; column < columns; column++) to[column * rows + row] = *from++;
}

/* Takes an input as it is, or with its last two axes swapped, and moves `next` past it. */
static const double *load_factor(screening s, const kd_node *node, double **next) {
  const bool swapped = node->primitive == KD_NODE_TRANSPOSE &&
                       kd_min(node->axis, node->number) == node->rank - 2 &&
                       node->axis != node->number;
  if (swapped) node = input_of(s, node, 0);
  const int64_t count = count_of(s, node, 0);
  double *factor = *next;
  if (!is_tensor(s, node) || count > (room + ROOM - factor) >> swapped) return NULL;
  *next += count;
  load_numbers(s, node, swapped ? *next : factor);
  if (swapped) transpose(*next, count, length_of(s, node, -2), length_of(s, node, -1), factor);
  return factor;
}

/* The input that a sum adds to each row of a product, or NULL if it is no such sum. */
static const kd_node *bias_of(screening s, const kd_node *sum) {
  if (sum->primitive != KD_NODE_ADD || input_of(s, sum, 0)->primitive != KD_NODE_MATMUL ||
      input_of(s, sum, 1)->primitive != KD_NODE_BROADCAST)
    return NULL;
  const kd_node *bias = input_of(s, input_of(s, sum, 1), 0);
  const bool fits = bias->primitive == KD_NODE_INPUT && bias->rank == 1 &&
                    bias->shape[0] == sum->shape[sum->rank - 1];
  return fits && (is_tensor(s, bias) || s.e->formula->operands[bias->number].absent == 0) ? bias
                                                                                          : NULL;
}

static bool screen_product(screening s, const kd_node *node, int64_t count, kd_ranges ranges,
                           int64_t *unjudged) {
  const kd_node *bias = bias_of(s, node);
  if (bias) node = input_of(s, node, 0);
  if (node->primitive != KD_NODE_MATMUL || s.e->rules.tf32 || s.e->rules.has_padding) return false;
  kd_screened_product product = {.batch = count_of(s, node, 2),
                                 .rows = length_of(s, node, -2),
                                 .depth = length_of(s, input_of(s, node, 0), -1),
                                 .columns = length_of(s, node, -1),
                                 .terms = room};
  double *next = room + count + KD_SCREEN_LANES;
  if (product.depth > LONGEST_LINE ||
      !(product.left = load_factor(s, input_of(s, node, 0), &next)) ||
      !(product.right = load_factor(s, input_of(s, node, 1), &next)) ||
      (bias && is_tensor(s, bias) && !(product.bias = load_factor(s, bias, &next))))
    return false;
  *unjudged = kd_screen_product(&s.e->rules, &product, ranges);
  return true;
}

KD_INLINE bool lies_in(double got, double low, double high) {
  return ((low <= got) & (got <= high)) | (!(high < INFINITY) & !(fabs(got) < INFINITY));
}

KD_VECTORISED bool all_lie_in(const double *got, kd_ranges ranges, int64_t count) {
  int64_t outside = 0;
  for (int64_t i = 0; i < count; i++) outside |= !lies_in(got[i], ranges.low[i], ranges.high[i]);
  return !outside;
}

/* The same, with the ends rounded to the output's type. */
static bool all_round_in(const double *got, kd_ranges ranges, int64_t count, kd_dtype dtype) {
  for (int64_t i = 0; i < count; i++) {
    const double low = ranges.low[i], high = ranges.high[i];
    if (!lies_in(got[i], low, high) && !kd_is_rounded_end(dtype, got[i], low, high)) return false;
  }
  return true;
}

static bool clears(screening s, kd_operand output, const kd_values *values, kd_ranges ranges) {
  double got[KD_DECODED_AT_ONCE];
  kd_reader reader;
  kd_start_reading(&s.e->call->shape, output, s.block, values, &reader);
  for (int64_t count; (count = kd_read_on(&reader, got));) {
    if (!all_lie_in(got, ranges, count) && !all_round_in(got, ranges, count, values->dtype))
      return false;
    ranges.low += count, ranges.high += count;
  }
  return true;
}

int64_t kd_screen_block(const kd_evaluation *evaluation, const kd_block *block, kd_operand output,
                        const kd_values *values, int64_t *unjudged) {
  const screening s = {evaluation, block};
  const kd_formula *formula = evaluation->formula;
  const kd_node *node = &formula->nodes[formula->operands[output].node];
  const kd_ranges ranges = {lows, highs};
  const int64_t count = count_of(s, node, 0);
  int64_t vague = 0;
  if (count == 0 || count > MOST_ELEMENTS || ilogb(evaluation->rules.u) != -FLT_MANT_DIG) return 0;
  const bool has_ranges = node->primitive == KD_NODE_SOFTMAX
                              ? screen_softmax(s, node, ranges)
                              : screen_product(s, node, count, ranges, &vague);
  if (!has_ranges || !clears(s, output, values, ranges)) return 0;
  *unjudged += vague;
  return count;
}
