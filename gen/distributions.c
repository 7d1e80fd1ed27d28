/* A distribution is a rule for every element, and perhaps an accent that then replaces a few. */
#include "gen/distributions.h"

#include <math.h>

/* Places in a type's list of marks. The extremes are those before the last. */
enum { MINUS_INFINITY, PLUS_INFINITY, LOWEST, HIGHEST, LOWEST_BUT_ONE = 12, MARKS };

static const uint64_t *marks_of(kd_dtype dtype) {
  static uint64_t marks[KD_DTYPES][MARKS];
  const kd_dtype_info *type = &kd_dtypes[dtype];
  if (marks[dtype][1]) return marks[dtype];
  const long double values[MARKS] = {-INFINITY,
                                     INFINITY,
                                     type->lowest,
                                     type->highest,
                                     type->highest / 2,
                                     type->lowest / 2,
                                     type->least_normal,
                                     -type->least_normal,
                                     type->least_subnormal,
                                     0,
                                     1,
                                     -1,
                                     type->lowest + 1};
  for (int mark = 0; mark < MARKS; mark++) marks[dtype][mark] = kd_encode(dtype, values[mark]);
  return marks[dtype];
}

typedef struct {
  const uint64_t *marks;
  kd_dtype dtype;
  const kd_dtype_info *type;
  int64_t plane, element;
  int64_t cell, planes_before; /* the element over the plane: remainder and quotient */
  uint64_t random;
  uint64_t key; /* random, and the same for the whole tensor */
} palette;

typedef uint64_t rule(palette *from);

KD_INLINE int64_t below(palette *from, int64_t limit) {
  return (int64_t)((kd_random(&from->random) >> 32) * (uint64_t)limit >> 32);
}
/* By its number, so that the loops for f32 know it as they are compiled. */
static bool is_float(const palette *from) { return from->dtype <= KD_BF16; }
/* For a value that is not NaN. */
KD_INLINE uint64_t bits_of(const palette *from, double value) {
  return from->dtype == KD_F32 ? (kd_f32_view){(float)value}.bits
                               : kd_encode_any_double(from->dtype, value);
}
/* For a value that fits in 32 bits. */
KD_INLINE uint64_t bits_of_whole(const palette *from, int64_t value) {
  return from->dtype == KD_I64 ? (uint64_t)value : bits_of(from, (int32_t)value);
}
static uint64_t sign_bit(const palette *from) { return (uint64_t)1 << (8 * from->type->bytes - 1); }
KD_INLINE uint64_t random_sign(palette *from) { return below(from, 2) ? sign_bit(from) : 0; }
static int top_exponent(const palette *from) {
  return (1 << (8 * from->type->bytes - 1 - from->type->digits)) - 1;
}
/* For an exponent that a normal double has. */
static double two_to(int exponent) {
  return (kd_f64_view){.bits = (uint64_t)(exponent + 1023) << 52}.value;
}
/* From 0 up to 1. */
KD_INLINE double fraction(palette *from) {
  return (double)(int64_t)(kd_random(&from->random) >> 11) * 0x1p-53;
}

KD_INLINE uint64_t any_bits(palette *from) { return kd_random(&from->random); }

KD_INLINE uint64_t uniform(palette *from) {
  if (is_float(from)) return bits_of(from, 8 * fraction(from) - 4);
  return from->type->bytes == 1 ? any_bits(from) : bits_of_whole(from, below(from, 2001) - 1000);
}

/* Whole numbers, in an order that 251 cells in a row do not repeat. */
KD_INLINE uint64_t distinct(palette *from) {
  const uint32_t start = from->key >> 56, step = from->key % 200 + 25;
  const int64_t number = ((uint32_t)from->element % 251 * step + start) % 251;
  return bits_of_whole(from, number + (from->dtype == KD_U8 ? 1 : -100));
}

/* Neighbouring values of the type for as long as it has them, so that the last cell of a window is
 * its largest, however long that is. Where there are many, they are spaced further apart. */
KD_INLINE uint64_t climb(const palette *from, int64_t step) {
  if (!is_float(from))
    return bits_of_whole(from, from->type->bytes > 1 || from->plane <= 120
                                   ? step + 1
                                   : 1 + step * 120 / from->plane);
  if (from->type->bytes > 2) return bits_of_whole(from, step + 1);
  const int64_t levels = 8 << (from->type->digits - 1);
  return bits_of(from, 1) +
         (from->plane <= levels ? step * (levels / from->plane) : step * levels / from->plane);
}

KD_INLINE uint64_t rising(palette *from) {
  return climb(from, from->cell) + from->planes_before % 7;
}

KD_INLINE uint64_t falling(palette *from) {
  return climb(from, from->plane - 1 - from->cell) + from->planes_before % 7;
}

KD_INLINE uint64_t negative(palette *from) {
  if (is_float(from)) return bits_of(from, -0.25 - 8 * fraction(from));
  return from->dtype == KD_U8 ? (uint64_t)below(from, 3)
                              : bits_of_whole(from, -1 - below(from, 128));
}

KD_INLINE uint64_t small_integer(palette *from) {
  return bits_of_whole(from, below(from, 12) - (from->key & 1 ? 8 : 2));
}

KD_INLINE uint64_t few_levels(palette *from) {
  return bits_of_whole(from, below(from, 2 + (from->key & 1)) + (int64_t)(from->key >> 1 & 3) - 2);
}

KD_INLINE uint64_t constant(palette *from) {
  return bits_of_whole(from, (int64_t)(from->key % 5) - 1);
}

KD_INLINE uint64_t signed_zero(palette *from) {
  return below(from, 4) == 0 ? bits_of(from, -1) : random_sign(from);
}

/* A few steps apart in the type, so that any narrower type ties them. */
KD_INLINE uint64_t near_tie(palette *from) {
  const uint64_t whole = from->key >> (from->key & 1 ? 2 : 34) << 3;
  const double real = ((double)(from->key >> 40) - 0x1p23) * 0x1p-20 + 0x1p-21;
  return (is_float(from) ? bits_of(from, real) : whole) + below(from, 4);
}

KD_INLINE uint64_t zero(palette *from) {
  (void)from;
  return 0;
}

KD_INLINE uint64_t lowest(palette *from) { return from->marks[MINUS_INFINITY]; }

/* The bottom of the type, and numbers below those that people start a maximum at. */
KD_INLINE uint64_t very_low(palette *from) {
  const double share = 0.5 + fraction(from) / 2;
  const int64_t choice = (int64_t)(from->key & 1) + below(from, 2 + (from->key >> 1 & 1));
  const int marks[] = {MINUS_INFINITY, LOWEST, LOWEST_BUT_ONE};
  return choice < 3 ? from->marks[marks[choice]]
                    : bits_of(from, (double)from->type->lowest * share);
}

KD_INLINE uint64_t extreme(palette *from) { return from->marks[below(from, LOWEST_BUT_ONE)]; }

KD_INLINE uint64_t subnormal(palette *from) {
  const uint64_t magnitude = any_bits(from) >> (64 - from->type->digits + from->key % 4);
  return magnitude | (from->key & 4 ? random_sign(from) : 0);
}

/* The upper part of the type's range, where sums overflow. */
KD_INLINE uint64_t high(palette *from) {
  const double end =
      from->key % 3 || from->type->lowest == 0 ? from->type->highest : from->type->lowest;
  return bits_of(from, end * (1 - fraction(from) / (from->key & 8 ? 2 : 32)));
}

/* One sign and one magnitude: rounding errors pile up, and no cancellation widens the bound. */
KD_INLINE uint64_t level(palette *from) {
  return bits_of(from, (1 + fraction(from)) * (is_float(from) && from->key & 1 ? 1 : 60));
}

/* Ordinary numbers times one power of two, which may be any that the type has. */
KD_INLINE uint64_t scaled(palette *from) {
  const int range = top_exponent(from) - 3;
  return bits_of(from, (8 * fraction(from) - 4) * two_to((int)(from->key % (2 * range)) - range));
}

KD_INLINE uint64_t any_magnitude(palette *from) {
  const int range = (int)kd_min(top_exponent(from), 40);
  const double digits = 1 + fraction(from);
  const uint64_t magnitude = bits_of(from, digits * two_to((int)below(from, 2 * range) - range));
  return magnitude | random_sign(from);
}

/* No more different ones than the type can add exactly. */
KD_INLINE uint64_t power_of_two(palette *from) {
  return bits_of_whole(from, (int64_t)1 << (from->element + from->key % 8) %
                                               kd_min(from->type->digits, 16));
}

KD_INLINE uint64_t nan_of_any_kind(palette *from) {
  const uint64_t infinity = from->marks[PLUS_INFINITY];
  const uint64_t quiet = infinity | (uint64_t)1 << (from->type->digits - 2);
  const uint64_t payload = any_bits(from) >> (65 - from->type->digits);
  const uint64_t kinds[] = {
      quiet, quiet, quiet, quiet, quiet, infinity | 1, infinity | payload | 1, sign_bit(from) - 1};
  return kinds[from->key >> 8 & 7] | (from->key >> 11 & 1 ? random_sign(from) : 0);
}

KD_INLINE uint64_t infinite(palette *from) {
  return from->marks[PLUS_INFINITY] | random_sign(from);
}

/* Large enough to swallow the rest of a sum, or to win any window. */
KD_INLINE uint64_t spike(palette *from) {
  if (!is_float(from)) return from->marks[HIGHEST] - below(from, 8);
  return bits_of(from, fmin(from->type->highest / 4, 0x1p60) * (1 + fraction(from)));
}

/* A loop of its own for each rule, and within that for f32, lets the compiler inline the rule. It
 * vectorises the loop only if nothing comes out of it, so the accent's place in the random stream
 * is worked out apart: a rule that has an accent draws equally often for each element. */
KD_INLINE void put_all(palette *shared, rule *make, kd_dtype dtype, int bytes,
                       const kd_values *values) {
  palette start = *shared;
  const kd_dtype_info type = *start.type; /* which no store can then seem to change */
  unsigned char *restrict data = values->data;
  start.dtype = dtype;
  start.type = &type;
  const int64_t count = values->count,
                run = make == rising || make == falling ? start.plane : count;
  for (int64_t first = 0; first < count; first += run, start.planes_before++) {
    palette from = start;
    const int64_t cells = kd_min(run, count - first);
    for (from.cell = 0; from.cell < cells; from.cell++) {
      from.element = first + from.cell;
      kd_store(data + from.element * bytes, bytes, make(&from));
    }
  }
  make(&start);
  shared->random += (start.random - shared->random) * (uint64_t)count;
}

#define FILLER(make)                                                                               \
  KD_VECTORISED void all_##make(palette *from, const kd_values *values) {                          \
    if (from->dtype == KD_F32)                                                                     \
      put_all(from, make, KD_F32, sizeof(float), values);                                          \
    else                                                                                           \
      put_all(from, make, from->dtype, from->type->bytes, values);                                 \
  }
FILLER(distinct)
FILLER(uniform)
FILLER(rising)
FILLER(falling)
FILLER(zero)
FILLER(power_of_two)
FILLER(negative)
FILLER(lowest)
FILLER(very_low)
FILLER(few_levels)
FILLER(constant)
FILLER(signed_zero)
FILLER(near_tie)
FILLER(small_integer)
FILLER(nan_of_any_kind)
FILLER(extreme)
FILLER(subnormal)
FILLER(scaled)
FILLER(any_bits)
FILLER(high)
FILLER(level)
FILLER(any_magnitude)

enum { HEAVIEST = 20 };

static const struct {
  void (*every)(palette *from, const kd_values *values);
  rule *accent;
  bool needs_float;
  int weight;
  unsigned themes;
} distributions[] = {
    {all_distinct, NULL, false, 10, KD_PLAIN},
    {all_uniform, NULL, false, 12, KD_PLAIN | KD_IDENTIFYING | KD_FACTORS},
    {all_rising, NULL, false, 9, KD_PLAIN},
    {all_falling, NULL, false, 4, KD_PLAIN},
    {all_zero, level, false, 4, KD_SUMMING | KD_IDENTIFYING},
    {all_power_of_two, NULL, true, HEAVIEST, KD_IDENTIFYING},
    {all_negative, NULL, false, 7, KD_BELOW_ZERO},
    {all_lowest, NULL, false, 4, KD_BELOW_ZERO | KD_EXTREME},
    {all_lowest, negative, false, 2, KD_BELOW_ZERO | KD_EXTREME},
    {all_very_low, NULL, false, 4, KD_BELOW_ZERO | KD_EXTREME},
    {all_few_levels, NULL, false, 6, KD_TYING},
    {all_constant, NULL, false, 2, KD_TYING},
    {all_signed_zero, NULL, true, 2, KD_TYING},
    {all_near_tie, NULL, false, 4, KD_TYING},
    {all_small_integer, NULL, false, 4, KD_TYING | KD_SUMMING},
    {all_uniform, nan_of_any_kind, true, 12, KD_WITH_NAN},
    {all_nan_of_any_kind, NULL, true, 1, KD_WITH_NAN},
    {all_nan_of_any_kind, uniform, true, 1, KD_WITH_NAN},
    {all_very_low, nan_of_any_kind, true, 1, KD_WITH_NAN},
    {all_extreme, nan_of_any_kind, true, 1, KD_WITH_NAN},
    {all_uniform, infinite, true, 3, KD_EXTREME},
    {all_extreme, NULL, false, 3, KD_EXTREME},
    {all_subnormal, NULL, true, 2, KD_EXTREME},
    {all_scaled, NULL, true, 2, KD_EXTREME},
    {all_any_bits, NULL, false, 2, KD_EXTREME},
    {all_high, NULL, false, 4, KD_SUMMING | KD_EXTREME},
    {all_level, NULL, false, 4, KD_SUMMING | KD_IDENTIFYING},
    {all_uniform, spike, false, 3, KD_SUMMING},
    {all_any_magnitude, NULL, true, 2, KD_SUMMING},
};

/* Each distribution that suits, once for each unit of its weight. */
typedef struct {
  int count;
  uint8_t distributions[KD_COUNT(distributions) * HEAVIEST];
} urn;

static const urn *urn_for(unsigned themes, kd_dtype dtype) {
  static urn urns[2][KD_ALL_THEMES + 1];
  urn *made = &urns[kd_is_float(dtype)][themes];
  for (int distribution = made->count ? KD_COUNT(distributions) : 0;
       distribution < KD_COUNT(distributions); distribution++) {
    const bool suits = kd_is_float(dtype) || !distributions[distribution].needs_float;
    for (int i = 0; suits && distributions[distribution].themes & themes &&
                    i < distributions[distribution].weight;
         i++)
      made->distributions[made->count++] = (uint8_t)distribution;
  }
  return made;
}

static void put(palette *from, rule *make, int64_t element, kd_values *values) {
  from->element = element;
  kd_store(values->data + element * from->type->bytes, from->type->bytes, make(from));
}

/* One accent in all; one in each plane, at a place that moves on with the plane; or a scattering.
 */
static void put_accents(kd_draw *draw, palette *from, rule *accent, kd_values *values) {
  enum { ONE, EACH_PLANE };
  const int64_t way = KD_ONE_OF(draw, ONE, EACH_PLANE, EACH_PLANE, 2, 3, 5, 9, 24);
  const int64_t first = below(from, from->plane);
  put(from, accent, way == ONE ? below(from, values->count) : first, values);
  for (int64_t plane = 1; way == EACH_PLANE && plane < values->count / from->plane; plane++)
    put(from, accent, plane * from->plane + (first + plane) % from->plane, values);
  for (int64_t element = 0; way > EACH_PLANE && element < values->count; element++)
    if (below(from, way) == 0) put(from, accent, element, values);
}

static void fill_with_one(kd_draw *draw, const urn *choices, int64_t plane, kd_values *values) {
  const int distribution =
      choices->count ? choices->distributions[kd_below(draw, choices->count)] : 0;
  palette from = {marks_of(values->dtype), values->dtype, &kd_dtypes[values->dtype],
                  .plane = plane};
  from.random = kd_draw_seed(draw);
  from.key = kd_random(&from.random);
  distributions[distribution].every(&from, values);
  if (distributions[distribution].accent)
    put_accents(draw, &from, distributions[distribution].accent, values);
}

void kd_fill_values(kd_draw *draw, unsigned themes, int64_t plane, kd_values *values) {
  enum { MANY_PLANES = 4, MOST_PATCHES = 64 };
  if (values->count == 0) return;
  const urn *choices = urn_for(themes, values->dtype);
  const int64_t planes = values->count / plane, bytes = plane * kd_dtypes[values->dtype].bytes;
  if (planes < MANY_PLANES || kd_one_in(draw, 4)) {
    fill_with_one(draw, choices, plane, values);
    /* Identical channels show lanes that disagree with each other. */
    for (int64_t copy = kd_one_in(draw, 8) ? planes - 1 : 0; copy > 0; copy--)
      memcpy(values->data + copy * bytes, values->data, bytes);
    return;
  }
  /* A distribution for each few planes, so that one call tries many of them on its lanes and its
   * tail. */
  kd_draw patches = kd_draw_from_seed(kd_draw_seed(draw));
  const int64_t each = kd_ceil_divide(planes, MOST_PATCHES);
  for (int64_t first = 0; first < planes; first += each) {
    kd_values patch = {.dtype = values->dtype, .count = kd_min(each, planes - first) * plane};
    patch.data = values->data + first * bytes;
    fill_with_one(&patches, choices, plane, &patch);
  }
}
