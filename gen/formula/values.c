/* A formula's inputs. A worst-case bound grows with the length of a sum, so long lines are often
 * sparse, or small integers, whose sums are exact. */
#include <math.h>

#include "case/formula/usage.h"
#include "gen/formula/formula.h"

/* The elements of one input along one axis. */
typedef struct {
  kd_draw *draw;
  kd_values *values;
  int64_t first, step, count;
  uint64_t random;
} line;

static double fraction(line *l) { return (double)(kd_random(&l->random) >> 11) * 0x1p-53; }
static double between(line *l, double low, double high) { return low + (high - low) * fraction(l); }
static double sign(line *l) { return kd_random(&l->random) & 1 ? 1 : -1; }
static int64_t below(line *l, int64_t limit) { return (int64_t)(fraction(l) * (double)limit); }

#define PICK(l, ...)                                                                               \
  ((const double[]){__VA_ARGS__})[kd_below((l)->draw, KD_COUNT(((const double[]){__VA_ARGS__})))]

static void put_bits(line *l, int64_t place, uint64_t bits) {
  const int bytes = kd_dtypes[l->values->dtype].bytes;
  kd_store(l->values->data + (l->first + place * l->step) * bytes, bytes, bits);
}
static void put(line *l, int64_t place, double value) {
  put_bits(l, place, kd_encode_double(l->values->dtype, value));
}
static void put_ordinary(line *l, int64_t place, double value) {
  put(l, place, fabs(value) < KD_LEAST_ORDINARY && value != 0 ? 0 : value);
}
static void put_finite(line *l, int64_t place, double value) {
  const double highest = (double)kd_dtypes[l->values->dtype].highest;
  put(l, place, fabs(value) <= highest ? value : copysign(highest * between(l, 0.5, 1), value));
}

#define FILL(put, value)                                                                           \
  for (int64_t i = 0; i < l->count; i++) put(l, i, value)

/* The ends, the sides of a tile's boundary, or anywhere. */
static int64_t telling_place(line *l) {
  const int64_t way = below(l, 8), tile = (int64_t)1 << below(l, 64 - __builtin_clzll(l->count));
  const int64_t boundary = way == 2   ? l->count / tile * tile
                           : way == 3 ? tile
                                      : below(l, l->count / tile + 1) * tile;
  const int64_t place = way == 0   ? below(l, 2) * below(l, 3)
                        : way == 1 ? l->count - 1 - below(l, 2) * below(l, 3)
                        : way <= 4 ? boundary - 1 + below(l, 2) + below(l, 2) * below(l, 2)
                                   : below(l, l->count);
  return kd_max(0, kd_min(place, l->count - 1));
}

static void uniform(line *l) {
  const double reach = PICK(l, 1, 1, 2, 4, 4, 10);
  FILL(put_ordinary, between(l, -reach, reach));
}
static void one_sign(line *l) {
  const double level = PICK(l, 1, -1, 5, -5, 0.25, 3);
  FILL(put_ordinary, level * between(l, 0.5, 2));
}
static void off_centre(line *l) {
  const double centre = PICK(l, 1, 3, -3, 8, -8);
  FILL(put_ordinary, centre + between(l, -2, 2));
}
static void faint(line *l) {
  const double reach = PICK(l, 0.1, 0.01, 0.003);
  FILL(put_ordinary, between(l, -reach, reach));
}
static void integers(line *l) {
  const double reach = PICK(l, 1, 1, 1, 2, 3, 8);
  FILL(put, sign(l) * (1 + floor(reach * fraction(l))));
}
/* Where a rounding ties, and where thresholds lie. */
static void halves(line *l) {
  const double step = PICK(l, 0.5, 0.5, 0.25), steps = PICK(l, 3, 8, 20);
  FILL(put, sign(l) * step * floor((steps + 1) * fraction(l)));
}
static void few_levels(line *l) {
  const double lowest = PICK(l, 0, 0, 1, -1, -3), levels = PICK(l, 2, 2, 3, 5);
  FILL(put, lowest + floor(levels * fraction(l)));
}
static void constant(line *l) {
  const double any = between(l, -10, 10), value = PICK(l, 0, 0, 1, 1, -1, 0.1, any, any);
  FILL(put_ordinary, value);
}
static void signed_zeros(line *l) { FILL(put, below(l, 4) ? sign(l) * 0.0 : -1); }
static void ramp(line *l) {
  const double from = PICK(l, -10, 10, 0, 1), to = from == 10 ? -10 : PICK(l, 10, 2);
  FILL(put_ordinary, from + (to - from) * (double)i / (double)l->count);
}

/* A few elements stand out from zero, or from a floor that a softmax ignores. */
static void spikes(line *l) {
  const double ground = PICK(l, 0, 0, 0, -10, -10), height = ground < 0 ? 10 : PICK(l, 1, 4, 10);
  const bool equal = kd_one_in(l->draw, 3), signs = ground == 0 && kd_one_in(l->draw, 3);
  FILL(put, ground);
  for (int64_t left = kd_min(KD_ONE_OF(l->draw, 1, 2, 3, 6, 12, 24, 48, 96), l->count / 2 + 1);
       left > 0; left--) {
    const double value = equal ? height : height - between(l, 0, 0.5);
    put(l, telling_place(l), signs ? sign(l) * value : value);
  }
}
/* Ordinary values, of which a few are the largest. */
static void tied_peaks(line *l) {
  FILL(put_ordinary, between(l, -4, 4));
  for (int64_t left = kd_between(l->draw, 1, 3); left > 0; left--) put(l, telling_place(l), 10);
}

/* Where exp, a square or a 16-bit type gives out. */
static double large(line *l) {
  if (l->values->dtype == KD_F16) return PICK(l, 12, 20, 44, 88, 100, 256, 300, 1e3, 1e4, 3e4, 6e4);
  if (l->values->dtype == KD_F64 && kd_one_in(l->draw, 2))
    return PICK(l, 355, 710, 1e3, 1e39, 1e155, 1e300, 1e308);
  return PICK(l, 12, 20, 44, 88, 100, 128, 300, 1e3, 1e4, 7e4, 1e6, 3e9, 1e13, 1e18, 1e30, 3e38);
}
static void wide(line *l) {
  const double reach = large(l);
  FILL(put_finite, reach * between(l, -1.25, 1.25));
}
static void far(line *l) {
  const double side = PICK(l, -1, -1, 1), level = side * large(l);
  FILL(put_finite, level * between(l, 1, 3));
}
static void far_and_close(line *l) {
  const double side = PICK(l, -1, 1), spread = PICK(l, 1, 1, 4, 0.01, 0);
  const double centre = side * between(l, 1, 2) * PICK(l, 30, 100, 1e3, 1e4, 5e4, 1e5, 1e7);
  FILL(put_finite, centre + spread * between(l, -1, 1));
}
/* Each exponential, or each square, only just fits, and their sum does not. */
static void brink(line *l) {
  const long double highest = kd_dtypes[kd_one_in(l->draw, 2) ? KD_F32 : l->values->dtype].highest;
  const double logarithm = (double)logl(highest), root = (double)sqrtl(highest);
  const double limit = PICK(l, logarithm, logarithm, logarithm / 2, -logarithm, root);
  const double margin = PICK(l, 0.003, 0.01, 0.03, -0.01);
  FILL(put_finite, limit * (1 - margin * between(l, 0.5, 1.5)));
}
static void tiny(line *l) {
  const double least = (double)kd_dtypes[l->values->dtype].least_normal;
  const double reach = PICK(l, 1e-3, 1e-4, 1e-5, 1e-7, 1e-10, 1e-20, 8 * least, least / 2);
  FILL(put, reach * between(l, -1, 1));
}
static void outliers(line *l) {
  const double side = PICK(l, 1, 1, -1), value = side * large(l);
  uniform(l);
  for (int64_t left = kd_between(l->draw, 1, 3); left > 0; left--)
    put_finite(l, telling_place(l), value * between(l, 1, 1.25));
}
static void any_magnitude(line *l) {
  const double bits = PICK(l, 8, 16, 40);
  FILL(put_finite, copysign(exp2(between(l, -bits, bits)), i % 3 ? 1 : -1));
}
/* Neighbouring numbers of the type, which in time go through all 16-bit ones. */
static void neighbours(line *l) {
  const uint64_t start = kd_random(&l->random), step = KD_ONE_OF(l->draw, 1, 1, 0);
  for (int64_t i = 0; i < l->count; i++) {
    const uint64_t bits = step ? start + (uint64_t)i : kd_random(&l->random);
    put_bits(l, i, bits);
    if (!isfinite(kd_value(l->values, l->first + i * l->step))) put(l, i, 0);
  }
}

/* Masks: a run at the start or at the end, every few, or all but one. */
static void put_run(line *l, double value) {
  const int64_t way = kd_below(l->draw, 6), period = KD_ONE_OF(l->draw, 2, 2, 3, 4, 8, 16, 32);
  const int64_t edge = telling_place(l), phase = below(l, period);
  for (int64_t i = 0; i < l->count; i++)
    if (way <= 1   ? i < kd_max(1, edge)
        : way == 2 ? i >= edge
        : way == 3 ? i % period == phase
        : way == 4 ? i != edge
                   : true)
      put(l, i, value);
}
static void masked_by_number(line *l) {
  const double value =
      fmin(PICK(l, 1e4, 6e4, 1e9, 1e30), (double)kd_dtypes[l->values->dtype].highest);
  uniform(l);
  put_run(l, -value);
}
static void masked(line *l) {
  (kd_one_in(l->draw, 3) ? constant : uniform)(l);
  put_run(l, -INFINITY);
}
static void odd_ones(line *l) {
  const double value = PICK(l, NAN, NAN, NAN, INFINITY, -INFINITY);
  (kd_one_in(l->draw, 4) ? few_levels : uniform)(l);
  for (int64_t left = KD_ONE_OF(l->draw, 1, 1, 1, 2, 3); left > 0; left--)
    put(l, telling_place(l), value);
}
static void odd_run(line *l) {
  uniform(l);
  put_run(l, PICK(l, NAN, NAN, INFINITY));
}

/* What a line is for: one of the tiers, or being unremarkable beside an input that is not. */
enum { PLAIN = KD_TIERS, EXACT, LONG_SUM, USES };

static const struct {
  void (*fill)(line *l);
  int weights[USES];
} distributions[] = {
    {uniform, {[KD_ORDINARY] = 8, [PLAIN] = 6, [LONG_SUM] = 1}},
    {one_sign, {[KD_ORDINARY] = 5, [PLAIN] = 2, [LONG_SUM] = 2}},
    {off_centre, {[KD_ORDINARY] = 3}},
    {faint, {[KD_ORDINARY] = 3}},
    {integers, {[KD_ORDINARY] = 3, [EXACT] = 6, [LONG_SUM] = 2}},
    {halves, {[KD_ORDINARY] = 2}},
    {few_levels, {[KD_ORDINARY] = 3, [EXACT] = 2, [LONG_SUM] = 1}},
    {constant, {[KD_ORDINARY] = 3, [LONG_SUM] = 1}},
    {signed_zeros, {[KD_ORDINARY] = 1}},
    {ramp, {[KD_ORDINARY] = 2, [LONG_SUM] = 1}},
    {spikes, {[KD_ORDINARY] = 5, [LONG_SUM] = 12}},
    {tied_peaks, {[KD_ORDINARY] = 2, [LONG_SUM] = 1}},
    {wide, {[KD_EXTREME_TIER] = 5}},
    {far, {[KD_EXTREME_TIER] = 5}},
    {far_and_close, {[KD_EXTREME_TIER] = 5}},
    {brink, {[KD_EXTREME_TIER] = 2}},
    {tiny, {[KD_EXTREME_TIER] = 2}},
    {outliers, {[KD_EXTREME_TIER] = 3}},
    {any_magnitude, {[KD_EXTREME_TIER] = 1}},
    {neighbours, {[KD_EXTREME_TIER] = 1}},
    {masked_by_number, {[KD_EXTREME_TIER] = 2}},
    {masked, {[KD_NONFINITE_TIER] = 5}},
    {odd_ones, {[KD_NONFINITE_TIER] = 5}},
    {odd_run, {[KD_NONFINITE_TIER] = 1}},
};

/* As kd_weighted would draw it, from a table, since a tensor may have a million lines. */
static int draw_distribution(kd_draw *draw, int use) {
  static uint8_t tickets[USES][UINT8_MAX];
  static int totals[USES];
  for (int i = totals[use] ? KD_COUNT(distributions) : 0; i < KD_COUNT(distributions); i++)
    for (int left = distributions[i].weights[use]; left > 0; left--)
      tickets[use][totals[use]++] = (uint8_t)i;
  return tickets[use][kd_below(draw, totals[use])];
}

/* Lines run along the last axis, or at times along the longest. Each may have a distribution of its
 * own, and odd values are often in only some of them. */
static void fill_numbers(kd_draw *draw, int use, const kd_shape *shape, kd_operand operand,
                         kd_values *values) {
  int64_t size[KD_AXES], step = 1;
  kd_operand_sizes(shape, operand, size);
  int axis = kd_operand_axes(shape, operand) - 1;
  const bool longest = use == LONG_SUM || kd_one_in(draw, 4);
  for (int other = axis; longest && other >= 0; other--)
    if (size[other] > size[axis]) axis = other;
  for (int after = axis + 1; after < KD_AXES; after++) step *= size[after];
  const int64_t lines = values->count / size[axis], seed = (int64_t)kd_draw_seed(draw);
  const bool odd = use == KD_EXTREME_TIER || use == KD_NONFINITE_TIER;
  const bool alike = kd_one_in(draw, 2), alone = odd && kd_one_in(draw, 3);
  const int shared = draw_distribution(draw, use);
  kd_draw each = kd_draw_from_seed(seed);
  line l = {&each, values, .step = step, .count = size[axis], .random = ~(uint64_t)seed};
  const int64_t chosen = below(&l, lines);
  for (int64_t number = 0; number < lines; number++) {
    l.first = number / step * step * size[axis] + number % step;
    if (alike) each = kd_draw_from_seed(seed);
    distributions[alone && number != chosen ? 0
                  : alike                   ? shared
                                            : draw_distribution(&each, use)]
        .fill(&l);
  }
}

static void fill_indexes(kd_draw *draw, const kd_shape *shape, kd_operand operand,
                         kd_values *values) {
  const kd_formula *formula = kd_formula_of(shape);
  const int spare = formula->operands[operand].spare_index;
  /* A target that is not known to take the attribute takes only its default. */
  const bool may_skip = spare && kd_free_variables(formula) >> spare & 1 &&
                        (formula->usage.by_statement ||
                         shape->variable[spare] != kd_default_of(formula, spare, shape->variable));
  line places = {.count = kd_index_bound(shape, operand), .random = kd_draw_seed(draw)};
  for (int64_t element = 0; element < values->count; element++)
    kd_set_value(values, element,
                 may_skip && below(&places, 4) == 0 ? shape->variable[spare]
                                                    : (double)telling_place(&places));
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
  const kd_shape shape = call->shape;
  const kd_formula *formula = kd_formula_of(&shape);
  kd_case_free(call);
  kd_case_init(call, &shape);
  const unsigned inputs = formula->inputs & shape.present, numbers = inputs & ~formula->indexes;
  bool is_long = false;
  for (int size = 0; size < formula->sizes; size++) is_long |= shape.variable[size] > LONG_SIZE;
  const kd_tier tier = draw_tier(draw, tiers, kd_shape_work(&shape) >= 1 << 16);
  const bool exact = tier == KD_ORDINARY && kd_one_in(draw, is_long ? 4 : 10);
  const int use = tier == KD_ORDINARY && is_long && !kd_one_in(draw, 4) ? LONG_SUM : (int)tier;
  const unsigned chosen = numbers ? draw_chosen(draw, call, numbers, use == LONG_SUM) : 0;
  kd_draw rest = kd_draw_from_seed(kd_draw_seed(draw));
  KD_EACH_OPERAND(operand, inputs & ~numbers)
  fill_indexes(&rest, &shape, operand, &call->values[operand]);
  KD_EACH_OPERAND(operand, numbers) {
    const int beside = kd_one_in(&rest, 5) ? KD_ORDINARY : PLAIN;
    fill_numbers(&rest,
                 exact                   ? EXACT
                 : chosen >> operand & 1 ? use
                                         : beside,
                 &shape, operand, &call->values[operand]);
    kd_values *values = &call->values[operand];
    for (int64_t i = 0; formula->operands[operand].not_negative && i < values->count; i++)
      if (kd_value(values, i) < 0) kd_set_value(values, i, -kd_value(values, i));
  }
  kd_case_share(call);
}
