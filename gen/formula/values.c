/* A formula's inputs: which get what kind of values, and along which axis. */
#include <stdlib.h>

#include "case/formula/usage.h"
#include "gen/formula/formula.h"
#include "gen/formula/lines.h"

/* Lines `first` up to `end`, whose elements lie `step` apart. */
static void fill_lines(kd_lines *lines, int64_t first, int64_t end, int64_t step,
                       kd_values *values) {
  enum { AT_ONCE = 2048 };
  const int64_t length = lines->length, most = kd_min(end - first, kd_ceil_divide(AT_ONCE, length));
  double *numbers = kd_reallocate(NULL, most * length, sizeof(double));
  for (int64_t count; first < end; first += count) {
    count = kd_min(most, end - first);
    kd_draw_lines(lines, count, numbers);
    if (step == 1) kd_encode_values(values, first * length, 1, count * length, numbers);
    for (int64_t line = first; step > 1 && line < first + count; line++)
      kd_encode_values(values, line / step * step * length + line % step, step, length,
                       numbers + (line - first) * length);
  }
  free(numbers);
}

/* Lines run along the last axis, or at times along the longest. Each run of them may have a
 * distribution of its own, and odd values are often in only some of them. */
static void fill_numbers(kd_draw *draw, int use, const kd_shape *shape, kd_operand operand,
                         kd_values *values) {
  enum { MOST_RUNS = 32 };
  int64_t size[KD_AXES], step = 1;
  kd_operand_sizes(shape, operand, size);
  int axis = kd_operand_axes(shape, operand) - 1;
  const bool longest = use == KD_LONG_SUM || kd_one_in(draw, 4);
  for (int other = axis; longest && other >= 0; other--)
    if (size[other] > size[axis]) axis = other;
  for (int after = axis + 1; after < KD_AXES; after++) step *= size[after];
  const int64_t count = values->count / size[axis];
  const bool odd = use == KD_EXTREME_TIER || use == KD_NONFINITE_TIER;
  uint64_t seed = kd_draw_seed(draw);
  kd_lines lines = {values->dtype, size[axis], use, .alike = kd_one_in(draw, 2)};
  lines.run = lines.alike ? count : kd_ceil_divide(count, MOST_RUNS);
  lines.settings = kd_random(&seed);
  lines.random = kd_random(&seed);
  if (!odd || !kd_one_in(draw, 3)) {
    fill_lines(&lines, 0, count, step, values);
    return;
  }
  const int64_t chosen = kd_random_below(&seed, count);
  fill_lines(&lines, chosen, chosen + 1, step, values);
  lines.use = KD_UNIFORM_LINE;
  fill_lines(&lines, 0, chosen, step, values);
  fill_lines(&lines, chosen + 1, count, step, values);
}

static void fill_indexes(kd_draw *draw, const kd_shape *shape, kd_operand operand,
                         kd_values *values) {
  const kd_formula *formula = kd_formula_of(shape);
  const int spare = formula->operands[operand].spare_index;
  /* A target that is not known to take the attribute takes only its default. */
  const bool may_skip = spare && kd_free_variables(formula) >> spare & 1 &&
                        (formula->usage.by_statement ||
                         shape->variable[spare] != kd_default_of(formula, spare, shape->variable));
  const int64_t bound = kd_index_bound(shape, operand);
  uint64_t random = kd_draw_seed(draw);
  for (int64_t element = 0; element < values->count; element++)
    kd_set_value(values, element,
                 may_skip && kd_random_below(&random, 4) == 0
                     ? shape->variable[spare]
                     : (double)kd_telling_place(&random, bound));
}

static kd_tier draw_tier(kd_draw *draw, unsigned tiers, bool costly) {
  int weights[KD_TIERS] = {costly ? 24 : 10, 5, 4};
  for (kd_tier tier = 0; tier < KD_TIERS; tier++) weights[tier] *= !tiers || tiers >> tier & 1;
  return kd_weighted(draw, weights, KD_TIERS);
}

/* The inputs that get the telling values: mostly one, which shows best beside plain ones. */
static unsigned draw_chosen(kd_draw *draw, const kd_case *call, unsigned inputs, bool by_size) {
  int weights[KD_OPERANDS] = {0};
  KD_EACH_OPERAND(operand, inputs) {
    weights[operand] = by_size   ? (int)kd_min(call->values[operand].count, 1 << 12)
                       : operand ? 2
                                 : 3;
  }
  const unsigned one = 1U << kd_weighted(draw, weights, KD_OPERANDS);
  const int64_t way = kd_below(draw, 6);
  return way < 4 ? one : way == 4 ? one | 1U << kd_weighted(draw, weights, KD_OPERANDS) : inputs;
}

void kd_fill_formula_inputs(kd_draw *draw, unsigned tiers, kd_case *call) {
  enum { LONG_SIZE = 96 };
  const kd_shape *shape = &call->shape;
  const kd_formula *formula = kd_formula_of(shape);
  kd_case_clear(call);
  const unsigned inputs = formula->inputs & shape->present, numbers = inputs & ~formula->indexes;
  bool is_long = false;
  for (int size = 0; size < formula->sizes; size++) is_long |= shape->variable[size] > LONG_SIZE;
  const kd_tier tier = draw_tier(draw, tiers, kd_shape_work(shape) >= 1 << 16);
  const bool exact = tier == KD_ORDINARY && kd_one_in(draw, is_long ? 4 : 10);
  const int use = tier == KD_ORDINARY && is_long && !kd_one_in(draw, 4) ? KD_LONG_SUM : (int)tier;
  const unsigned chosen = numbers ? draw_chosen(draw, call, numbers, use == KD_LONG_SUM) : 0;
  kd_draw rest = kd_draw_from_seed(kd_draw_seed(draw));
  KD_EACH_OPERAND(operand, inputs & ~numbers)
  fill_indexes(&rest, shape, operand, &call->values[operand]);
  KD_EACH_OPERAND(operand, numbers) {
    const int beside = kd_one_in(&rest, 5) ? KD_ORDINARY : KD_PLAIN_LINE;
    fill_numbers(&rest,
                 exact                   ? KD_EXACT_LINE
                 : chosen >> operand & 1 ? use
                                         : beside,
                 shape, operand, &call->values[operand]);
    kd_values *values = &call->values[operand];
    for (int64_t i = 0; formula->operands[operand].not_negative && i < values->count; i++)
      if (kd_value(values, i) < 0) kd_set_value(values, i, -kd_value(values, i));
  }
  kd_case_share(call);
}
