/* A family is a rule for every element, and perhaps an accent that then replaces a few. */
#include "gen/families.h"

#include <math.h>

typedef struct {
  kd_dtype dtype;
  const kd_dtype_info *type;
  int64_t plane, element;
  uint64_t random;
  uint64_t key; /* random, and the same for the whole tensor */
} palette;

typedef uint64_t rule(palette *from);

static int64_t below(palette *from, int64_t limit) {
  return (int64_t)((kd_random(&from->random) >> 32) * (uint64_t)limit >> 32);
}
static bool is_float(const palette *from) { return from->type->digits > 0; }
static uint64_t bits_of(const palette *from, long double value) {
  return kd_encode(from->dtype, value);
}
static uint64_t sign_bit(const palette *from) { return (uint64_t)1 << (8 * from->type->bytes - 1); }
static uint64_t random_sign(palette *from) { return below(from, 2) ? sign_bit(from) : 0; }
/* From 0 up to 1. */
static double fraction(palette *from) { return (double)(kd_random(&from->random) >> 11) * 0x1p-53; }

static uint64_t any_bits(palette *from) { return kd_random(&from->random); }

static uint64_t uniform(palette *from) {
  if (is_float(from)) return bits_of(from, 8 * fraction(from) - 4);
  return from->type->bytes == 1 ? any_bits(from) : bits_of(from, below(from, 2001) - 1000);
}

/* Whole numbers, in an order that 251 cells in a row do not repeat. */
static uint64_t distinct(palette *from) {
  const int64_t number =
      (from->element * (int64_t)(from->key % 200 + 25) + (from->key >> 56)) % 251;
  return bits_of(from, number + (from->dtype == KD_U8 ? 1 : -100));
}

/* Neighbouring values of the type for as long as it has them, so that the last cell of a window is
 * its largest, however long that is. Where there are many, they are spaced further apart. */
static uint64_t climb(const palette *from, int64_t step) {
  if (!is_float(from))
    return bits_of(from, from->type->bytes > 1 || from->plane <= 120
                             ? step + 1
                             : 1 + step * 120 / from->plane);
  if (from->type->bytes > 2) return bits_of(from, step + 1);
  const int64_t levels = 8 << (from->type->digits - 1);
  return bits_of(from, 1) +
         (from->plane <= levels ? step * (levels / from->plane) : step * levels / from->plane);
}

static uint64_t rising(palette *from) {
  return climb(from, from->element % from->plane) + from->element / from->plane % 7;
}

static uint64_t falling(palette *from) {
  return climb(from, from->plane - 1 - from->element % from->plane) +
         from->element / from->plane % 7;
}

static uint64_t negative(palette *from) {
  if (is_float(from)) return bits_of(from, -0.25 - 8 * fraction(from));
  return from->dtype == KD_U8 ? (uint64_t)below(from, 3) : bits_of(from, -1 - below(from, 128));
}

static uint64_t small_integer(palette *from) {
  return bits_of(from, below(from, 12) - (from->key & 1 ? 8 : 2));
}

static uint64_t few_levels(palette *from) {
  return bits_of(from, below(from, 2 + (from->key & 1)) + (int64_t)(from->key >> 1 & 3) - 2);
}

static uint64_t constant(palette *from) { return bits_of(from, (int64_t)(from->key % 5) - 1); }

static uint64_t signed_zero(palette *from) {
  return below(from, 4) == 0 ? bits_of(from, -1) : random_sign(from);
}

/* A few steps apart in the type, so that any narrower type ties them. */
static uint64_t near_tie(palette *from) {
  const uint64_t whole = from->key >> (from->key & 1 ? 2 : 34) << 3;
  const long double real = ((long double)(from->key >> 40) - 0x1p23L) * 0x1p-20L + 0x1p-21L;
  return (is_float(from) ? bits_of(from, real) : whole) + below(from, 4);
}

static uint64_t zero(palette *from) {
  (void)from;
  return 0;
}

static uint64_t lowest(palette *from) { return bits_of(from, -INFINITY); }

/* The bottom of the type, and numbers below those that people start a maximum at. */
static uint64_t very_low(palette *from) {
  const long double least = from->type->lowest;
  const long double choices[] = {-INFINITY, least, least + 1,
                                 (double)least * (0.5 + fraction(from) / 2)};
  return bits_of(from, choices[(from->key & 1) + below(from, 2 + (from->key >> 1 & 1))]);
}

static uint64_t extreme(palette *from) {
  const kd_dtype_info *type = from->type;
  const long double choices[] = {-INFINITY,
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
                                 -1};
  return bits_of(from, choices[below(from, KD_COUNT(choices))]);
}

static uint64_t subnormal(palette *from) {
  const uint64_t magnitude = any_bits(from) >> (64 - from->type->digits + from->key % 4);
  return magnitude | (from->key & 4 ? random_sign(from) : 0);
}

/* The upper part of the type's range, where sums overflow. */
static uint64_t high(palette *from) {
  const double end =
      from->key % 3 || from->type->lowest == 0 ? from->type->highest : from->type->lowest;
  return bits_of(from, end * (1 - fraction(from) / (from->key & 8 ? 2 : 32)));
}

/* One sign and one magnitude: rounding errors pile up, and no cancellation widens the bound. */
static uint64_t level(palette *from) {
  return bits_of(from, (1 + fraction(from)) * (is_float(from) && from->key & 1 ? 1 : 60));
}

/* Ordinary numbers times one power of two, which may be any that the type has. */
static uint64_t scaled(palette *from) {
  const int range = ilogbl(from->type->highest) - 3;
  return bits_of(from, ldexp(8 * fraction(from) - 4, (int)(from->key % (2 * range)) - range));
}

static uint64_t any_magnitude(palette *from) {
  const int range = (int)kd_min(ilogbl(from->type->highest), 40);
  const double digits = 1 + fraction(from);
  const uint64_t magnitude = bits_of(from, ldexp(digits, (int)below(from, 2 * range) - range));
  return magnitude | random_sign(from);
}

/* No more different ones than the type can add exactly. */
static uint64_t power_of_two(palette *from) {
  return bits_of(from,
                 (int64_t)1 << (from->element + from->key % 8) % kd_min(from->type->digits, 16));
}

static uint64_t nan_of_any_kind(palette *from) {
  const uint64_t quiet = bits_of(from, NAN), infinity = bits_of(from, INFINITY);
  const uint64_t payload = any_bits(from) >> (65 - from->type->digits);
  const uint64_t kinds[] = {
      quiet, quiet, quiet, quiet, quiet, infinity | 1, infinity | payload | 1, sign_bit(from) - 1};
  return kinds[from->key >> 8 & 7] | (from->key >> 11 & 1 ? random_sign(from) : 0);
}

static uint64_t infinite(palette *from) { return bits_of(from, INFINITY) | random_sign(from); }

/* Large enough to swallow the rest of a sum, or to win any window. */
static uint64_t spike(palette *from) {
  if (!is_float(from)) return bits_of(from, from->type->highest - below(from, 8));
  return bits_of(from, fmin(from->type->highest / 4, 0x1p60) * (1 + fraction(from)));
}

static const struct {
  rule *every, *accent;
  bool needs_float;
  int weight;
  unsigned themes;
} families[] = {
    {distinct, NULL, false, 10, KD_PLAIN},
    {uniform, NULL, false, 12, KD_PLAIN | KD_IDENTIFYING | KD_FACTORS},
    {rising, NULL, false, 9, KD_PLAIN},
    {falling, NULL, false, 4, KD_PLAIN},
    {zero, level, false, 4, KD_SUMMING | KD_IDENTIFYING},
    {power_of_two, NULL, true, 20, KD_IDENTIFYING},
    {negative, NULL, false, 7, KD_BELOW_ZERO},
    {lowest, NULL, false, 4, KD_BELOW_ZERO | KD_EXTREME},
    {lowest, negative, false, 2, KD_BELOW_ZERO | KD_EXTREME},
    {very_low, NULL, false, 4, KD_BELOW_ZERO | KD_EXTREME},
    {few_levels, NULL, false, 6, KD_TYING},
    {constant, NULL, false, 2, KD_TYING},
    {signed_zero, NULL, true, 2, KD_TYING},
    {near_tie, NULL, false, 4, KD_TYING},
    {small_integer, NULL, false, 4, KD_TYING | KD_SUMMING},
    {uniform, nan_of_any_kind, true, 12, KD_WITH_NAN},
    {nan_of_any_kind, NULL, true, 1, KD_WITH_NAN},
    {nan_of_any_kind, uniform, true, 1, KD_WITH_NAN},
    {very_low, nan_of_any_kind, true, 1, KD_WITH_NAN},
    {extreme, nan_of_any_kind, true, 1, KD_WITH_NAN},
    {uniform, infinite, true, 3, KD_EXTREME},
    {extreme, NULL, false, 3, KD_EXTREME},
    {subnormal, NULL, true, 2, KD_EXTREME},
    {scaled, NULL, true, 2, KD_EXTREME},
    {any_bits, NULL, false, 2, KD_EXTREME},
    {high, NULL, false, 4, KD_SUMMING | KD_EXTREME},
    {level, NULL, false, 4, KD_SUMMING | KD_IDENTIFYING},
    {uniform, spike, false, 3, KD_SUMMING},
    {any_magnitude, NULL, true, 2, KD_SUMMING},
};

static int draw_family(kd_draw *draw, unsigned themes, kd_dtype dtype) {
  int weights[KD_COUNT(families)];
  for (int family = 0; family < KD_COUNT(families); family++) {
    const bool suits = kd_is_float(dtype) || !families[family].needs_float;
    weights[family] = suits && families[family].themes & themes ? families[family].weight : 0;
  }
  return (int)kd_max(0, kd_weighted(draw, weights, KD_COUNT(families)));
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

static void fill_with_one(kd_draw *draw, unsigned themes, int64_t plane, kd_values *values) {
  const int family = draw_family(draw, themes, values->dtype);
  palette from = {.dtype = values->dtype, .type = &kd_dtypes[values->dtype], .plane = plane};
  from.random = kd_draw_seed(draw);
  from.key = kd_random(&from.random);
  for (int64_t element = 0; element < values->count; element++)
    put(&from, families[family].every, element, values);
  if (families[family].accent) put_accents(draw, &from, families[family].accent, values);
}

void kd_fill_family(kd_draw *draw, unsigned themes, int64_t plane, kd_values *values) {
  enum { MANY_PLANES = 4, MOST_PATCHES = 64 };
  if (values->count == 0) return;
  const int64_t planes = values->count / plane, bytes = plane * kd_dtypes[values->dtype].bytes;
  if (planes < MANY_PLANES || kd_one_in(draw, 4)) {
    fill_with_one(draw, themes, plane, values);
    /* Identical channels show lanes that disagree with each other. */
    for (int64_t copy = kd_one_in(draw, 8) ? planes - 1 : 0; copy > 0; copy--)
      memcpy(values->data + copy * bytes, values->data, bytes);
    return;
  }
  /* A family for each few planes, so that one call tries many of them on its lanes and its tail. */
  kd_draw patches = kd_draw_from_seed(kd_draw_seed(draw));
  const int64_t each = kd_ceil_divide(planes, MOST_PATCHES);
  for (int64_t first = 0; first < planes; first += each) {
    kd_values patch = {.dtype = values->dtype, .count = kd_min(each, planes - first) * plane};
    patch.data = values->data + first * bytes;
    fill_with_one(&patches, themes, plane, &patch);
  }
}
