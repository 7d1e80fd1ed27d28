#include "ref/formula/oracle.h"

#include <stdlib.h>

#include "ref/formula/screen.h"

/* In units of kd_shape_work. */
enum { BLOCK_WORK = 1 << 18, WHOLE_WORK = 1 << 25, LEAST_BLOCKS = 4 };
#define MOST_EXACT_WORK 0x1p32

/* How an output is cut: into blocks like the first, but for the last along each size. */
typedef struct {
  kd_block first;
  int64_t count;
  double work; /* of one */
} cutting;

struct kd_oracle {
  kd_evaluation *evaluation;
  unsigned planned;
  cutting cuts[KD_OPERANDS];
};

static kd_oracle *oracle_in(const kd_case *call, kd_arithmetic rules) {
  kd_oracle *oracle = kd_reallocate(NULL, 1, sizeof *oracle);
  oracle->evaluation = kd_evaluation_new(call, rules);
  oracle->planned = 0;
  return oracle;
}

kd_oracle *kd_oracle_new(const kd_case *call, const kd_rules *rules) {
  return oracle_in(call, kd_arithmetic_for(call->shape.dtype, rules));
}

void kd_oracle_free(kd_oracle *oracle) {
  if (oracle) kd_evaluation_free(oracle->evaluation);
  free(oracle);
}

/* The size that an axis of an output is, if the output can be cut along it; or -1. */
static int size_to_cut(const kd_formula *formula, kd_operand output, int axis) {
  const kd_operand_declaration *own = &formula->operands[output];
  const kd_node *length = &formula->nodes[own->shape[axis]];
  return length->primitive == KD_NODE_VARIABLE &&
                 !(formula->nodes[own->node].whole_sizes >> length->number & 1)
             ? length->number
             : -1;
}

/* Halves whichever size saves most, for as long as that saves much. */
static const cutting *cutting_of(kd_oracle *oracle, kd_operand output) {
  const kd_formula *formula = oracle->evaluation->formula;
  const double *whole = oracle->evaluation->call->shape.variable;
  cutting *cut = &oracle->cuts[output];
  if (oracle->planned >> output & 1) return cut;
  oracle->planned |= 1U << output;
  *cut = (cutting){.count = 1, .work = kd_cost_of(formula, whole)};
  memcpy(cut->first.length, whole, sizeof cut->first.length);
  for (cutting before = {0}; cut->work > BLOCK_WORK && before.work != cut->work;) {
    before = *cut;
    for (int axis = 0; axis < formula->operands[output].rank; axis++) {
      const int size = size_to_cut(formula, output, axis);
      if (size < 0) continue;
      cutting half = before;
      half.first.length[size] = ceil(half.first.length[size] / 2);
      half.work = kd_cost_of(formula, half.first.length);
      if (half.work < 0.6 * before.work + (before.work > WHOLE_WORK ? 0.3 * before.work : 0) &&
          half.work < cut->work)
        *cut = half;
    }
  }
  for (int size = 0; size < formula->sizes; size++)
    cut->count *= (int64_t)ceil(whole[size] / cut->first.length[size]);
  return cut;
}

static void move_block(kd_block *block, int size, int64_t number, double whole) {
  block->first[size] = (double)number * block->length[size];
  block->length[size] = kd_lesser(block->length[size], whole - block->first[size]);
}

static kd_block nth_block(const kd_oracle *oracle, const cutting *cut, int64_t number) {
  const double *whole = oracle->evaluation->call->shape.variable;
  kd_block block = cut->first;
  for (int size = oracle->evaluation->formula->sizes - 1; size >= 0 && cut->count > 1; size--) {
    const int64_t along = (int64_t)ceil(whole[size] / block.length[size]);
    move_block(&block, size, number % along, whole[size]);
    number /= along;
  }
  return block;
}

/* The places that an argmax may name, for the element with this number in its block. */
static void allow_winners(const kd_view *view, const kd_node *node, int64_t number,
                          kd_allowed *allowed) {
  const kd_interval *first = view->first;
  for (int axis = node->rank - 1; axis >= 0; axis--) {
    if (axis == node->axis) continue;
    first += number % view->size[axis] * view->stride[axis];
    number /= view->size[axis];
  }
  for (int64_t place = 0; place < view->size[node->axis]; place++)
    if (first[place * view->stride[node->axis]].high > 0) kd_allow(allowed, (long double)place);
}

static void allow_interval(const kd_arithmetic *rules, kd_dtype dtype, kd_interval x,
                           kd_allowed *allowed) {
  const long double low = kd_round(dtype, x.low), high = kd_round(dtype, x.high);
  if (!kd_only_nan(&x)) kd_allow_range(allowed, low, high);
  if (!kd_only_nan(&x) && x.low < rules->flushed && x.high > -rules->flushed) kd_allow(allowed, 0);
  if (x.nan || isinf(low) || isinf(high)) kd_allow_nonfinite(allowed);
}

bool kd_oracle_allow(kd_oracle *oracle, kd_operand output, int64_t element, kd_allowed *allowed) {
  kd_evaluation *e = oracle->evaluation;
  const kd_shape *shape = &e->call->shape;
  const kd_operand_declaration *own = &e->formula->operands[output];
  kd_block block = cutting_of(oracle, output)->first;
  int64_t size[KD_AXES], at[KD_AXES];
  kd_operand_sizes(shape, output, size);
  kd_unravel(size, element, at);
  for (int axis = 0; axis < own->rank; axis++) {
    const int cut = size_to_cut(e->formula, output, axis);
    if (cut < 0) continue;
    move_block(&block, cut, at[axis] / (int64_t)block.length[cut], shape->variable[cut]);
    at[axis] -= (int64_t)block.first[cut];
    size[axis] = (int64_t)block.length[cut];
  }
  const kd_interval *intervals = kd_evaluate_in_order(e, &block, own->node);
  if (intervals && kd_holds_indexes(shape->op, output))
    allow_winners(&e->views[own->node], &e->formula->nodes[own->node], kd_ravel(size, at), allowed);
  else
    allow_interval(&e->rules, kd_operand_dtype(shape, output),
                   intervals ? intervals[kd_ravel(size, at)] : KD_ANY_INTERVAL, allowed);
  return intervals;
}

/* `rounding` is the output type's u. */
static void count_in(const kd_interval *x, int64_t count, double rounding, kd_scan *scan) {
  int64_t unjudged = 0;
  double finest = scan->resolution > 0 ? scan->resolution : INFINITY;
  for (const kd_interval *end = x + count; x < end; x++) {
    const double size = fabs(x->low / 2 + x->high / 2), radius = x->high / 2 - x->low / 2;
    unjudged += (x->low < x->high) & kd_says_nothing(radius, x->mass);
    if (radius + 2 * rounding * size < finest * size &&
        (size > 0x1p-14) & (radius >= 0) & (radius < size))
      finest = radius / size + 2 * rounding;
  }
  scan->unjudged += unjudged;
  scan->judged += count - unjudged;
  scan->resolution = finest < INFINITY ? finest : 0;
}

/* Whether the value is plainly allowed. */
static bool clears(const kd_interval *x, kd_dtype dtype, double got) {
  if ((x->low <= got) & (got <= x->high)) return true;
  if (!isfinite(got) || kd_only_nan(x)) return x->nan && !isfinite(got);
  return kd_is_rounded_end(dtype, got, x->low, x->high);
}

static bool scan_block(kd_oracle *oracle, kd_operand output, const kd_block *block,
                       const kd_values *values, kd_scan *scan) {
  kd_evaluation *e = oracle->evaluation;
  const kd_interval *x = kd_evaluate_in_order(e, block, e->formula->operands[output].node);
  const kd_dtype dtype = values->dtype;
  const bool indexes = kd_holds_indexes(e->call->shape.op, output);
  const double rounding = ldexp(1, -kd_dtypes[dtype].digits);
  double got[KD_DECODED_AT_ONCE];
  if (!x) {
    scan->unjudged += values->count;
    return false;
  }
  kd_reader reader;
  kd_start_reading(&e->call->shape, output, block, values, &reader);
  for (int64_t count; (count = kd_read_on(&reader, got));) {
    if (indexes)
      scan->judged += count;
    else
      count_in(x, count, rounding, scan);
    for (int64_t i = 0; i < count; i++)
      if ((indexes || !clears(x++, dtype, got[i])) &&
          !scan->suspect(scan->context, output, reader.first + i))
        return false;
  }
  return true;
}

void kd_oracle_scan(kd_oracle *oracle, kd_operand output, const kd_values *values, kd_scan *scan) {
  const cutting *cut = cutting_of(oracle, output);
  const int64_t most = kd_min(cut->count, LEAST_BLOCKS + (int64_t)(WHOLE_WORK / cut->work));
  uint64_t random = (uint64_t)cut->count;
  for (int64_t turn = 0; turn < most; turn++) {
    const int64_t number = most == cut->count || turn == 0 ? turn
                           : turn == 1                     ? cut->count - 1
                                                           : kd_random_below(&random, cut->count);
    const kd_block block = nth_block(oracle, cut, number);
    int64_t unjudged = 0;
    const int64_t cleared =
        scan->screens ? kd_screen_block(oracle->evaluation, &block, output, values, &unjudged) : 0;
    scan->judged += cleared - unjudged;
    scan->unjudged += unjudged;
    if (!cleared && !scan_block(oracle, output, &block, values, scan)) return;
  }
}

static double likeliest(const kd_interval *x) {
  if (x->low == x->high) return x->low;
  return x->nan ? NAN : x->low / 2 + x->high / 2;
}

bool kd_exact_values(const kd_case *call, const kd_rules *rules, kd_operand operand,
                     kd_values *values) {
  const kd_shape *shape = &call->shape;
  if ((double)kd_shape_work(shape) > MOST_EXACT_WORK) return false;
  kd_oracle *oracle = oracle_in(call, kd_exact_arithmetic(rules));
  kd_evaluation *e = oracle->evaluation;
  const cutting *cut = cutting_of(oracle, operand);
  kd_values_init(values, kd_operand_dtype(shape, operand), kd_operand_count(shape, operand), false);
  for (int64_t number = 0; number < cut->count && values->dtype; number++) {
    const kd_block block = nth_block(oracle, cut, number);
    const kd_interval *x = kd_evaluate_in_order(e, &block, e->formula->operands[operand].node);
    kd_operand_walk rows;
    kd_start_operand_walk(shape, operand, &block, &rows);
    if (!x) kd_values_free(values);
    for (bool more = x; more; more = kd_walk_on(&rows.walk))
      for (int64_t i = rows.walk.offset[0], end = i + rows.row; i < end; i++)
        kd_set_bits(values, i, kd_encode_double(values->dtype, likeliest(x++)));
  }
  kd_oracle_free(oracle);
  return values->dtype;
}
