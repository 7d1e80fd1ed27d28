/* A worst-case bound grows with the length of a sum, so long lines are often sparse, or small
 * integers, whose sums are exact. */
#include "gen/formula/lines.h"

#include <math.h>

/* Each element comes holding a random fraction, from 0 up to 1. */
typedef struct {
  double *at;
  int64_t count;
  kd_dtype dtype;
  uint64_t settings, random;
} line;

KD_INLINE double fraction_of(uint64_t bits) {
  return (kd_f64_view){.bits = bits >> 12 | (kd_f64_view){1}.bits}.value - 1;
}
KD_INLINE int64_t share_of(uint32_t bits, int64_t limit) {
  return (int64_t)((uint64_t)bits * (uint64_t)limit >> 32);
}
KD_INLINE double part_way(double fraction, double low, double high) {
  return low + (high - low) * fraction;
}
KD_INLINE double between(line *l, double low, double high) {
  return part_way(fraction_of(kd_random(&l->random)), low, high);
}
KD_INLINE int64_t below(line *l, int64_t limit) { return share_of(kd_random(&l->random), limit); }

/* These are the same for lines that are alike. */
KD_INLINE int64_t choose(line *l, int64_t limit) {
  return share_of(kd_random(&l->settings), limit);
}
#define PICK(l, ...)                                                                               \
  ((const double[]){__VA_ARGS__})[choose(l, KD_COUNT(((const double[]){__VA_ARGS__})))]

KD_INLINE double ordinary(double value) { return fabs(value) < KD_LEAST_ORDINARY ? 0 : value; }
KD_INLINE double in_range(line *l, double value) {
  const double highest = (double)kd_dtypes[l->dtype].highest;
  return fabs(value) <= highest ? value : copysign(highest * between(l, 0.5, 1), value);
}
/* Of a small number from 0 up. It is no call, as `floor` may be. */
KD_INLINE double whole_part(double value) { return (int)value; }

/* The value may use the element's place `i`, and its fraction by way of ANY. */
#define FILL(value)                                                                                \
  for (int64_t i = 0; i < l->count; i++) l->at[i] = (value)
#define ANY(low, high) part_way(l->at[i], low, high)

int64_t kd_telling_place(uint64_t *random, int64_t length) {
  const uint64_t bits = kd_random(random);
  const int way = bits & 7, tile = (int)share_of(bits << 16, 64 - __builtin_clzll(length));
  const int64_t coin = bits >> 3 & 1, inward = coin * share_of(bits & 0xffff0000, 3);
  const int64_t aside = (int64_t)(bits >> 4 & 1) - 1 + coin * (int64_t)(bits >> 5 & 1);
  const int64_t places[] = {inward,
                            length - 1 - inward,
                            (length >> tile << tile) + aside,
                            ((int64_t)1 << tile) + aside,
                            (share_of(bits >> 32, (length >> tile) + 1) << tile) + aside,
                            share_of(bits >> 32, length)};
  return kd_max(0, kd_min(places[kd_min(way, KD_COUNT(places) - 1)], length - 1));
}

static int64_t telling_place(line *l) { return kd_telling_place(&l->random, l->count); }
static void put_somewhere(line *l, double value) { l->at[telling_place(l)] = value; }

KD_VECTORISED void spread_evenly(double *at, int64_t count, double low, double high) {
  for (int64_t i = 0; i < count; i++) at[i] = ordinary(part_way(at[i], low, high));
}
static void around(line *l, double centre, double reach) {
  spread_evenly(l->at, l->count, centre - reach, centre + reach);
}

static void uniform(line *l) { around(l, 0, PICK(l, 1, 1, 2, 4, 4, 10)); }
static void one_sign(line *l) {
  const double level = PICK(l, 1, -1, 5, -5, 0.25, 3);
  around(l, 1.25 * level, 0.75 * level);
}
static void off_centre(line *l) { around(l, PICK(l, 1, 3, -3, 8, -8), 2); }
static void faint(line *l) { around(l, 0, PICK(l, 0.1, 0.01, 0.003)); }
static void integers(line *l) {
  const double reach = PICK(l, 1, 1, 1, 2, 3, 8);
  FILL(copysign(1 + whole_part(fabs(ANY(-reach, reach))), ANY(-1, 1)));
}
/* Where a rounding ties, and where thresholds lie. */
static void halves(line *l) {
  const double step = PICK(l, 0.5, 0.5, 0.25), steps = PICK(l, 3, 8, 20);
  FILL(copysign(step * whole_part(fabs(ANY(-steps - 1, steps + 1))), ANY(-1, 1)));
}
static void few_levels(line *l) {
  const double lowest = PICK(l, 0, 0, 1, -1, -3), levels = PICK(l, 2, 2, 3, 5);
  FILL(lowest + whole_part(ANY(0, levels)));
}
static void constant(line *l) {
  const double any = between(l, -10, 10), value = PICK(l, 0, 0, 1, 1, -1, 0.1, any, any);
  FILL(ordinary(value));
}
static void signed_zeros(line *l) { FILL(ANY(0, 8) < 2 ? -1 : copysign(0, ANY(-5, 3))); }
static void ramp(line *l) {
  const double from = PICK(l, -10, 10, 0, 1), to = from == 10 ? -10 : PICK(l, 10, 2);
  FILL(ordinary(from + (to - from) * (double)i / (double)l->count));
}

/* A few elements stand out from zero, or from a floor that a softmax ignores. */
static void spikes(line *l) {
  const double ground = PICK(l, 0, 0, 0, -10, -10), height = ground < 0 ? 10 : PICK(l, 1, 4, 10);
  const bool equal = choose(l, 3) == 0, signs = ground == 0 && choose(l, 3) == 0;
  FILL(ground);
  for (int64_t left = kd_min((int64_t)PICK(l, 1, 2, 3, 6, 12, 24, 48, 96), l->count / 2 + 1);
       left > 0; left--) {
    const double value = equal ? height : height - between(l, 0, 0.5);
    put_somewhere(l, signs && below(l, 2) ? -value : value);
  }
}
/* Ordinary values, of which a few are the largest. */
static void tied_peaks(line *l) {
  around(l, 0, 4);
  for (int64_t left = 1 + choose(l, 3); left > 0; left--) put_somewhere(l, 10);
}

/* Where exp, a square or a 16-bit type gives out. */
static double large(line *l) {
  if (l->dtype == KD_F16) return PICK(l, 12, 20, 44, 88, 100, 256, 300, 1e3, 1e4, 3e4, 6e4);
  if (l->dtype == KD_F64 && choose(l, 2) == 0)
    return PICK(l, 355, 710, 1e3, 1e39, 1e155, 1e300, 1e308);
  return PICK(l, 12, 20, 44, 88, 100, 128, 300, 1e3, 1e4, 7e4, 1e6, 3e9, 1e13, 1e18, 1e30, 3e38);
}
static void wide(line *l) {
  const double reach = large(l);
  FILL(in_range(l, reach * ANY(-1.25, 1.25)));
}
static void far(line *l) {
  const double side = PICK(l, -1, -1, 1), level = side * large(l);
  FILL(in_range(l, level * ANY(1, 3)));
}
static void far_and_close(line *l) {
  const double side = PICK(l, -1, 1), spread = PICK(l, 1, 1, 4, 0.01, 0);
  const double centre = side * between(l, 1, 2) * PICK(l, 30, 100, 1e3, 1e4, 5e4, 1e5, 1e7);
  FILL(in_range(l, centre + spread * ANY(-1, 1)));
}
/* Each exponential, or each square, only just fits, and their sum does not. */
static void brink(line *l) {
  const double highest = (double)kd_dtypes[choose(l, 2) ? l->dtype : KD_F32].highest;
  const double logarithm = log(highest), root = sqrt(highest);
  const double limit = PICK(l, logarithm, logarithm, logarithm / 2, -logarithm, root);
  const double margin = PICK(l, 0.003, 0.01, 0.03, -0.01);
  FILL(in_range(l, limit * (1 - margin * ANY(0.5, 1.5))));
}
static void tiny(line *l) {
  const double least = (double)kd_dtypes[l->dtype].least_normal;
  const double reach = PICK(l, 1e-3, 1e-4, 1e-5, 1e-7, 1e-10, 1e-20, 8 * least, least / 2);
  FILL(reach * ANY(-1, 1));
}
static void outliers(line *l) {
  const double side = PICK(l, 1, 1, -1), value = side * large(l);
  uniform(l);
  for (int64_t left = 1 + choose(l, 3); left > 0; left--)
    put_somewhere(l, in_range(l, value * between(l, 1, 1.25)));
}
static void any_magnitude(line *l) {
  const double bits = PICK(l, 8, 16, 40);
  FILL(in_range(l, copysign(exp2(ANY(-bits, bits)), i % 3 ? 1 : -1)));
}
/* Neighbouring numbers of the type, which in time go through all 16-bit ones. */
static void neighbours(line *l) {
  const uint64_t start = kd_random(&l->random);
  const bool in_order = choose(l, 3);
  for (int64_t i = 0; i < l->count; i++) {
    const double value =
        kd_decode_double(l->dtype, in_order ? start + (uint64_t)i : kd_random(&l->random));
    l->at[i] = isfinite(value) ? value : 0;
  }
}

/* Masks: a run at the start or at the end, every few, or all but one. */
static void put_run(line *l, double value) {
  const int64_t way = choose(l, 6), period = (int64_t)PICK(l, 2, 2, 3, 4, 8, 16, 32);
  const int64_t edge = telling_place(l), phase = below(l, period);
  const int64_t end = way <= 1 ? kd_max(1, edge) : l->count;
  const double kept = l->at[edge];
  for (int64_t i = way == 2 ? edge : way == 3 ? phase : 0; i < end; i += way == 3 ? period : 1)
    l->at[i] = value;
  if (way == 4) l->at[edge] = kept;
}
static void masked_by_number(line *l) {
  const double value = fmin(PICK(l, 1e4, 6e4, 1e9, 1e30), (double)kd_dtypes[l->dtype].highest);
  uniform(l);
  put_run(l, -value);
}
static void masked(line *l) {
  (choose(l, 3) == 0 ? constant : uniform)(l);
  put_run(l, -INFINITY);
}
static void odd_ones(line *l) {
  const double value = PICK(l, NAN, NAN, NAN, INFINITY, -INFINITY);
  (choose(l, 4) == 0 ? few_levels : uniform)(l);
  for (int64_t left = (int64_t)PICK(l, 1, 1, 1, 2, 3); left > 0; left--) put_somewhere(l, value);
}
static void odd_run(line *l) {
  uniform(l);
  put_run(l, PICK(l, NAN, NAN, INFINITY));
}

static const struct {
  void (*fill)(line *l);
  int weights[KD_LINE_USES];
  bool by_element; /* so that lines which are alike can be filled as one */
} distributions[] = {
    {uniform,
     .weights = {[KD_ORDINARY] = 8, [KD_PLAIN_LINE] = 6, [KD_UNIFORM_LINE] = 1, [KD_LONG_SUM] = 1},
     .by_element = true},
    {one_sign, .weights = {[KD_ORDINARY] = 5, [KD_PLAIN_LINE] = 2, [KD_LONG_SUM] = 2},
     .by_element = true},
    {off_centre, .weights = {[KD_ORDINARY] = 3}, .by_element = true},
    {faint, .weights = {[KD_ORDINARY] = 3}, .by_element = true},
    {integers, .weights = {[KD_ORDINARY] = 3, [KD_EXACT_LINE] = 6, [KD_LONG_SUM] = 2},
     .by_element = true},
    {halves, .weights = {[KD_ORDINARY] = 2}, .by_element = true},
    {few_levels, .weights = {[KD_ORDINARY] = 3, [KD_EXACT_LINE] = 2, [KD_LONG_SUM] = 1},
     .by_element = true},
    {constant, .weights = {[KD_ORDINARY] = 3, [KD_LONG_SUM] = 1}},
    {signed_zeros, .weights = {[KD_ORDINARY] = 1}, .by_element = true},
    {ramp, .weights = {[KD_ORDINARY] = 2, [KD_LONG_SUM] = 1}},
    {spikes, .weights = {[KD_ORDINARY] = 5, [KD_LONG_SUM] = 12}},
    {tied_peaks, .weights = {[KD_ORDINARY] = 2, [KD_LONG_SUM] = 1}},
    {wide, .weights = {[KD_EXTREME_TIER] = 5}, .by_element = true},
    {far, .weights = {[KD_EXTREME_TIER] = 5}, .by_element = true},
    {far_and_close, .weights = {[KD_EXTREME_TIER] = 5}},
    {brink, .weights = {[KD_EXTREME_TIER] = 2}, .by_element = true},
    {tiny, .weights = {[KD_EXTREME_TIER] = 2}, .by_element = true},
    {outliers, .weights = {[KD_EXTREME_TIER] = 3}},
    {any_magnitude, .weights = {[KD_EXTREME_TIER] = 1}},
    {neighbours, .weights = {[KD_EXTREME_TIER] = 1}},
    {masked_by_number, .weights = {[KD_EXTREME_TIER] = 2}},
    {masked, .weights = {[KD_NONFINITE_TIER] = 5}},
    {odd_ones, .weights = {[KD_NONFINITE_TIER] = 5}},
    {odd_run, .weights = {[KD_NONFINITE_TIER] = 1}},
};

/* As kd_weighted would draw it, from a table, since a tensor may have a million lines. */
static int draw_distribution(line *l, int use) {
  static uint8_t tickets[KD_LINE_USES][UINT8_MAX];
  static int totals[KD_LINE_USES];
  for (int i = totals[use] ? KD_COUNT(distributions) : 0; i < KD_COUNT(distributions); i++)
    for (int left = distributions[i].weights[use]; left > 0; left--)
      tickets[use][totals[use]++] = (uint8_t)i;
  return tickets[use][choose(l, totals[use])];
}

/* Two share a random number, and each leads with its own half of that. */
KD_VECTORISED uint64_t draw_fractions(uint64_t random, int64_t count, double *fractions) {
  for (int64_t pair = 0; pair < count / 2; pair++) {
    const uint64_t bits = kd_random(&random);
    fractions[2 * pair] = fraction_of(bits);
    fractions[2 * pair + 1] = fraction_of(bits << 32 | bits >> 32);
  }
  fractions[count - 1] = fraction_of(kd_random(&random));
  return random;
}

void kd_draw_lines(kd_lines *lines, int64_t count, double *numbers) {
  const double *end = numbers + count * lines->length;
  line l = {numbers, .dtype = lines->dtype,
            .random = draw_fractions(lines->random, end - numbers, numbers)};
  while (l.at < end) {
    l.settings = lines->settings;
    const int distribution = draw_distribution(&l, lines->use);
    const uint64_t settings = l.settings;
    const int64_t length = kd_min(lines->run * lines->length, end - l.at);
    l.count = distributions[distribution].by_element ? length : lines->length;
    for (const double *run_end = l.at + length; l.at < run_end; l.at += l.count) {
      l.settings = settings;
      distributions[distribution].fill(&l);
    }
    if (!lines->alike) lines->settings = l.settings;
  }
  lines->random = l.random;
}
