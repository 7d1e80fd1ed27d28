/* Most groups are rounds of the generator's recipes under fixed seeds. A round has one case for
 * each operator in f32, 2-D and either dense layout, which is what most kernels are written for;
 * the other kinds of call take turns. A group keeps to the features that it is named for, so that
 * a kernel which lacks or breaks one still gets a verdict on the others. */
#include "conformance/suite.h"

#include "conformance/suite_files.h"
#include "gen/distributions.h"
#include "gen/shapes.h"

#define HAS(name) KD_BIT(KD_HAS_##name)
#define OP(name) KD_OP(KD_##name)
#define GRADIENTS KD_WINDOW_GRADIENTS
#define MAXIMA                                                                                     \
  (KD_OPS_FROM(KD_MAXPOOL, KD_MAXPOOL_GRAD) |                                                      \
   KD_OPS_FROM(KD_ADAPTIVE_MAXPOOL, KD_ADAPTIVE_MAXPOOL_GRAD) | OP(DEPTH_MAXPOOL))
#define CONVOLUTIONS KD_OPS_FROM(KD_CONV, KD_CONV_GRAD_WEIGHT)
#define SUMS (OP(AVGPOOL) | OP(ADAPTIVE_AVGPOOL) | CONVOLUTIONS)
#define FORWARD (KD_WINDOW_OPS & ~GRADIENTS)
#define ANY_PADS (HAS(PADDING) | HAS(ANY_PADDING))
#define SAME (HAS(SAME_UPPER) | HAS(SAME_LOWER))
#define ANY_WINDOW (ANY_PADS | SAME | HAS(RECTANGULAR) | HAS(DILATION) | HAS(CEIL))
#define STRIDED KD_LAYOUT_BIT(KD_STRIDED)
#define COMMONEST (KD_DTYPE_BIT(KD_F32) | KD_RANK_BIT(2) | (KD_ALL_LAYOUTS & ~STRIDED))
/* What a case has only if its row names it. */
#define SPECIAL                                                                                    \
  ((KD_OPTIONAL & ~HAS(BIAS)) | SAME | HAS(OFFSET) | HAS(SHARED) | HAS(INVALID) | HAS(SEQUENCE))

typedef enum {
  REGRESSIONS,
  BASICS,
  NEGATIVES,
  NAN_VALUES,
  TIES,
  EXTREMES,
  PADDING,
  SAME_PADDING,
  CEIL,
  DILATION,
  RECTANGLES,
  GROUPED,
  BORDERS,
  RAGGED,
  LAYOUTS,
  GRADIENT,
  TYPES,
  EMPTY,
  INVALID,
  SEQUENCES,
  TAILS,
  WINDOWS,
  MIXED,
  TILES,
  LAYERS,
  SIZES,
  LAUNCHES,
  COMBINED,
  NETWORKS,
  HUGE_SIZES,
  GROUPS
} suite_group;

static const char *const group_names[GROUPS] = {
    "regressions", "basics",    "negatives", "nan",       "ties",        "extremes",
    "padding",     "same",      "ceil",      "dilation",  "rectangular", "groups",
    "borders",     "adaptive",  "layouts",   "gradients", "types",       "empty",
    "invalid",     "sequences", "tails",     "windows",   "mixed",       "tiles",
    "layers",      "sizes",     "launches",  "combined",  "networks",    "huge"};

typedef struct {
  suite_group group;
  kd_recipe recipe;
  int rounds;
  unsigned themes;
  kd_op_set ops;      /* 0 for all */
  kd_features wanted; /* of every case; here a type or layout rules out the others */
  kd_features spice;  /* two cases in three may have these too */
  int sweep_from;     /* the recipe's focus in the first round, rising by 1; or 0 */
  int rarity;         /* a type other than f32 gets one round in this many; 0 means 6 */
  bool varied; /* it sweeps once for each kd_variety_wanted, and has volumes as often as planes */
} suite_row;

static const suite_row small_rows[] = {
    {BASICS, KD_TINY, 16, KD_PLAIN, .wanted = 0},
    {NEGATIVES, KD_TINY, 24, KD_BELOW_ZERO, .ops = MAXIMA, .spice = HAS(PADDING)},
    {NEGATIVES, KD_CHANNEL_EDGE, 24, KD_BELOW_ZERO, .ops = MAXIMA, .spice = HAS(PADDING)},
    {NAN_VALUES, KD_TINY, 32, KD_WITH_NAN, .spice = HAS(PADDING)},
    {NAN_VALUES, KD_CHANNEL_EDGE, 32, KD_WITH_NAN, .ops = MAXIMA},
    {NAN_VALUES, KD_SIZE_EDGE, 16, KD_WITH_NAN, .wanted = 0},
    {NAN_VALUES, KD_BIG_WINDOW, 8, KD_WITH_NAN, .ops = MAXIMA},
    {TIES, KD_TINY, 32, KD_TYING, .ops = MAXIMA, .spice = HAS(PADDING)},
    {TIES, KD_CHANNEL_EDGE, 12, KD_TYING, .ops = MAXIMA},
    {TIES, KD_SIZE_EDGE, 12, KD_TYING, .ops = MAXIMA},
    {EXTREMES, KD_TINY, 40, KD_EXTREME, .spice = HAS(PADDING), .rarity = 3},
    {PADDING, KD_TINY, 32, KD_PLAIN | KD_BELOW_ZERO, .wanted = HAS(PADDING), .spice = ANY_PADS},
    {SAME_PADDING, KD_TINY, 20, KD_PLAIN, .wanted = HAS(SAME_UPPER) | HAS(PADDING),
     .spice = ANY_WINDOW},
    {SAME_PADDING, KD_TINY, 8, KD_PLAIN, .wanted = HAS(SAME_LOWER) | ANY_PADS, .spice = ANY_WINDOW},
    {SAME_PADDING, KD_TINY, 12, KD_PLAIN, .wanted = HAS(SAME_UPPER) | HAS(GAPS),
     .spice = HAS(RECTANGULAR)},
    {CEIL, KD_TINY, 24, KD_PLAIN | KD_BELOW_ZERO, .wanted = HAS(CEIL) | HAS(OVERHANG),
     .spice = HAS(PADDING)},
    {CEIL, KD_TINY, 12, KD_PLAIN, .wanted = HAS(CEIL) | HAS(DROPPED), .spice = HAS(PADDING)},
    {DILATION, KD_TINY, 32, KD_PLAIN, .wanted = HAS(DILATION) | HAS(SPREAD_TAPS),
     .spice = ANY_WINDOW},
    {RECTANGLES, KD_TINY, 24, KD_PLAIN, .wanted = HAS(RECTANGULAR), .spice = ANY_WINDOW},
    {GROUPED, KD_TINY, 48, KD_PLAIN, .wanted = HAS(GROUPS), .spice = ANY_WINDOW},
    {GROUPED, KD_CHANNEL_EDGE, 48, KD_PLAIN, .wanted = HAS(GROUPS), .spice = HAS(PADDING)},
    {GROUPED, KD_CHANNEL_EDGE, 71, KD_PLAIN, .wanted = HAS(GROUPS), .spice = HAS(PADDING),
     .sweep_from = 2, .rarity = 12},
    {BORDERS, KD_TINY, 64, KD_PLAIN, .wanted = HAS(LOPSIDED)},
    {BORDERS, KD_TINY, 24, KD_PLAIN, .wanted = HAS(OUTER_PADS)},
    {BORDERS, KD_TINY, 24, KD_PLAIN, .wanted = HAS(LAPS), .spice = ANY_PADS},
    {RAGGED, KD_SIZE_EDGE, 96, KD_PLAIN, .wanted = HAS(RAGGED), .spice = HAS(RECTANGULAR)},
    {RAGGED, KD_TINY, 16, KD_PLAIN, .wanted = HAS(UPSAMPLING), .spice = HAS(RECTANGULAR)},
    {LAYOUTS, KD_TINY, 64, KD_PLAIN, .wanted = STRIDED | HAS(CHANNELS),
     .spice = HAS(SHARED) | HAS(OFFSET)},
    {LAYOUTS, KD_CHANNEL_EDGE, 12, KD_PLAIN, .wanted = HAS(OFFSET)},
    {GRADIENT, KD_TINY, 40, KD_ANY_THEME, .ops = GRADIENTS, .wanted = HAS(OVERLAP),
     .spice = HAS(PADDING)},
    {GRADIENT, KD_TINY, 8, KD_PLAIN, .ops = GRADIENTS, .wanted = HAS(GAPS), .spice = HAS(PADDING)},
    {TYPES, KD_TINY, 12, KD_SUMMING | KD_TYING, .spice = HAS(PADDING), .rarity = 1},
    {TYPES, KD_BIG_WINDOW, 32, KD_SUMMING, .ops = SUMS, .rarity = 1},
    {TYPES, KD_CHANNEL_EDGE, 8, KD_PLAIN | KD_SUMMING, .ops = FORWARD, .rarity = 1},
    {TYPES, KD_SIZE_EDGE, 16, KD_SUMMING, .ops = SUMS, .rarity = 2},
    {EMPTY, KD_NOTHING, 12, KD_PLAIN, .wanted = HAS(EMPTY), .spice = ANY_WINDOW},
    {EMPTY, KD_TINY, 8, KD_PLAIN, .wanted = HAS(EMPTY) | HAS(EMPTY_WINDOW) | ANY_PADS,
     .spice = ANY_WINDOW},
    {INVALID, KD_TINY, 24, KD_PLAIN, .wanted = HAS(INVALID), .spice = HAS(PADDING)},
    {SEQUENCES, KD_TINY, 32, KD_PLAIN, .wanted = HAS(SEQUENCE), .spice = ANY_WINDOW},
    {TAILS, KD_CHANNEL_EDGE, 130, KD_PLAIN, .spice = HAS(PADDING), .sweep_from = 1, .rarity = 12},
    {TAILS, KD_SIZE_EDGE, 130, KD_PLAIN, .spice = HAS(PADDING), .sweep_from = 2, .rarity = 12},
    {TAILS, KD_CHANNEL_EDGE, 129, KD_PLAIN, .wanted = HAS(FILTERS), .spice = HAS(PADDING),
     .sweep_from = 2, .rarity = 12},
    {TAILS, KD_CHANNEL_EDGE, 64, KD_PLAIN, .ops = OP(CONV), .spice = HAS(PADDING), .rarity = 12},
    {TILES, KD_CHANNEL_EDGE, 32, KD_PLAIN, .wanted = HAS(MANY_FILTERS), .spice = HAS(PADDING),
     .rarity = 12},
    {TILES, KD_CHANNEL_EDGE, 48, KD_WITH_NAN | KD_SUMMING, .ops = OP(CONV),
     .wanted = HAS(MANY_FILTERS), .spice = HAS(PADDING), .rarity = 12},
    {TAILS, KD_CHANNEL_EDGE, 64, KD_ANY_THEME, .spice = HAS(PADDING)},
    {TAILS, KD_SIZE_EDGE, 40, KD_PLAIN, .spice = HAS(PADDING)},
    {TAILS, KD_BATCH_EDGE, 6, KD_PLAIN, .spice = HAS(PADDING)},
    {WINDOWS, KD_BIG_WINDOW, 32, KD_PLAIN, .spice = HAS(PADDING), .sweep_from = 2, .rarity = 12},
    {WINDOWS, KD_BIG_WINDOW, 24, KD_PLAIN, .spice = ANY_WINDOW},
    {WINDOWS, KD_FAR_TAPS, 8, KD_PLAIN, .spice = ANY_WINDOW},
    {MIXED, KD_ANY_RECIPE, 120, KD_ANY_THEME, .spice = ANY_WINDOW | HAS(EMPTY) | HAS(OFFSET)},
    {TILES, KD_TILES, 12, KD_PLAIN | KD_WITH_NAN | KD_TYING, .ops = KD_POOLING_OPS,
     .wanted = COMMONEST, .spice = HAS(PADDING) | HAS(CEIL)},
    {MIXED, KD_ANY_RECIPE, 360, KD_ANY_THEME, .ops = CONVOLUTIONS, .wanted = COMMONEST,
     .spice = ANY_WINDOW},
    {LAYERS, KD_LAYER, 96, KD_PLAIN | KD_WITH_NAN | KD_BELOW_ZERO,
     .spice = ANY_PADS | HAS(CEIL) | HAS(SAME_UPPER), .rarity = 3},
    {LAYERS, KD_LAYER, 32, KD_SUMMING, .ops = SUMS, .spice = HAS(PADDING), .rarity = 2},
    {TILES, KD_TILES, 6, KD_PLAIN, .spice = HAS(PADDING), .rarity = 12},
};

static const suite_row large_rows[] = {
    {SIZES, KD_PAST_16_BITS, KD_SPREADS, KD_PLAIN, .spice = ANY_WINDOW, .sweep_from = 1,
     .rarity = 12},
    {SIZES, KD_PAST_24_BITS, 3 * KD_SPREADS, KD_PLAIN, .ops = KD_SKIMMING_OPS, .spice = ANY_WINDOW,
     .sweep_from = 1},
    {SIZES, KD_LARGE_ATTRIBUTE, 2, KD_PLAIN, .spice = ANY_WINDOW, .rarity = 24},
    {SIZES, KD_LARGE_WINDOW, 2, KD_PLAIN, .spice = HAS(RECTANGULAR), .rarity = 24},
    {SIZES, KD_FULL_LAYER, 4, KD_PLAIN, .wanted = COMMONEST, .spice = HAS(PADDING) | HAS(OFFSET)},
    {LAUNCHES, KD_MANY_WINDOWS, KD_SPREADS, KD_PLAIN, .spice = HAS(RECTANGULAR), .sweep_from = 1,
     .rarity = 96},
    {LAUNCHES, KD_MILLION_WINDOWS, 1, KD_PLAIN, .ops = (FORWARD & KD_POOLING_OPS),
     .wanted = COMMONEST, .spice = HAS(RECTANGULAR), .sweep_from = KD_OVER_ALL},
    {COMBINED, KD_PAST_16_BITS, 2 * KD_SPREADS, KD_PLAIN, .sweep_from = 1, .rarity = 96,
     .varied = true},
    {COMBINED, KD_PAST_24_BITS, 3 * KD_SPREADS, KD_PLAIN, .ops = KD_SKIMMING_OPS, .sweep_from = 1,
     .rarity = 24, .varied = true},
    {COMBINED, KD_LARGE_ATTRIBUTE, 2, KD_PLAIN, .rarity = 24, .varied = true},
    {COMBINED, KD_LARGE_WINDOW, 2, KD_PLAIN, .rarity = 24, .varied = true},
    {COMBINED, KD_MANY_WINDOWS, 2 * KD_SPREADS, KD_PLAIN, .sweep_from = 1, .rarity = 96,
     .varied = true},
};

/* In order of cost, since a target that runs out of time is spared what costs as much. */
static const suite_row huge_rows[] = {
    {HUGE_SIZES, KD_PAST_32_BITS, 2 * KD_SPREADS, KD_PLAIN, .ops = KD_SKIMMING_OPS,
     .wanted = HAS(HUGE), .spice = HAS(PADDING), .sweep_from = 1},
    {HUGE_SIZES, KD_PAST_31_BITS, 4, KD_PLAIN, .ops = KD_SKIMMING_OPS, .wanted = HAS(HUGE),
     .spice = HAS(PADDING), .sweep_from = 1},
    {HUGE_SIZES, KD_PAST_32_BITS, 8, KD_PLAIN, .ops = (KD_WINDOW_OPS & ~KD_SKIMMING_OPS),
     .wanted = STRIDED | HAS(HUGE)},
    {HUGE_SIZES, KD_PAST_32_BITS, 3, KD_PLAIN, .ops = KD_SKIMMING_OPS,
     .wanted = HAS(HUGE) | HAS(DILATION) | HAS(SPREAD_TAPS), .spice = HAS(RECTANGULAR),
     .sweep_from = 1, .rarity = 12},
    {HUGE_SIZES, KD_FULL_GRID, 1, KD_PLAIN, .wanted = COMMONEST, .spice = HAS(RECTANGULAR),
     .sweep_from = KD_OVER_ALL},
    /* These write every element. Many planes keep a kernel's scratch plane small. */
    {HUGE_SIZES, KD_PAST_31_BITS, 1, KD_PLAIN, .ops = (GRADIENTS & KD_POOLING_OPS) | OP(PAD),
     .wanted = KD_RANK_BIT(2) | HAS(HUGE), .sweep_from = KD_OVER_ALL, .rarity = 96},
    /* These read every element. */
    {HUGE_SIZES, KD_DENSE_PAST_31_BITS, 1, KD_PLAIN, .ops = OP(MAXPOOL) | OP(AVGPOOL),
     .wanted = COMMONEST | KD_DTYPE_BIT(KD_U8) | HAS(HUGE), .sweep_from = 2, .rarity = 1},
    {HUGE_SIZES, KD_DENSE_PAST_31_BITS, 1, KD_PLAIN, .ops = OP(MAXPOOL),
     .wanted = COMMONEST | KD_DTYPE_BIT(KD_U8) | HAS(HUGE), .sweep_from = 1, .rarity = 1},
};

int kd_suite_groups(void) { return GROUPS; }
const char *kd_suite_group_name(int group) { return group_names[group]; }

/* Each operator, type, layout and rank has a number, which new ones do not change. Gives nothing
 * for those that do not exist. */
enum { PER_OP = 16 * 4 * 8, KINDS = KD_FIRST_FORMULA * PER_OP };

static kd_features kind_numbered(int number) {
  const kd_op op = number / PER_OP;
  const kd_dtype dtype = number / 32 % 16;
  const kd_layout layout = number / 8 % 4;
  const int rank = number % 8;
  if (!op || !dtype || dtype >= KD_DTYPES || !layout || !rank || rank >= KD_RANKS) return 0;
  const kd_features kind = KD_DTYPE_BIT(dtype) | KD_LAYOUT_BIT(layout) | KD_RANK_BIT(rank);
  return kd_within(kind, kd_features_for(op)) ? kind : 0;
}

static bool is_in_row(const suite_row *row, kd_op op, kd_features kind) {
  KD_EACH_FEATURE(feature, kind & ~row->wanted) {
    if (row->wanted & kd_group_of(feature)) return false;
  }
  return kind && (!row->ops || kd_has_op(row->ops, op)) &&
         kd_within(row->wanted & ~KD_GROUPED, kd_features_for(op));
}

/* A kind of call gets one round in this many. */
static int rarity_of(const suite_row *row, kd_op op, kd_features kind) {
  const int rarity = row->rarity ? row->rarity : 6, costly = rarity >= 12 ? 2 : 1;
  if (row->varied)
    return (kind & KD_DTYPE_BIT(KD_F32) ? 1 : 2 * rarity) * (kind & STRIDED ? 8 : 1) *
           (kind & (KD_RANK_BIT(1) | KD_RANK_BIT(KD_OTHER_RANK)) ? 5 : 1) *
           (op >= KD_ADAPTIVE_MAXPOOL ? 9 : 1);
  /* Padding and adaptive pooling have few paths, so outside their own groups and the sweeps they
   * get half as many rounds. */
  const bool halved = op >= KD_PAD && op <= KD_ADAPTIVE_AVGPOOL_GRAD && row->group != BORDERS &&
                      row->group != RAGGED && !(row->sweep_from && kd_within(kind, COMMONEST));
  return (halved ? 2 : 1) * (kind & KD_DTYPE_BIT(KD_F32) ? 1 : rarity) *
         (kind & (KD_RANK_BIT(2) | KD_RANK_BIT(KD_OTHER_RANK)) ? 1 : 4 * costly) *
         (kind & STRIDED ? 2 * costly : 1);
}

/* Adds the shapes of a case, and no values. */
static void draw_calls(kd_draw *draw, const suite_row *row, kd_op op, kd_features kind,
                       kd_features offered, int round, kd_sequence *sequence) {
  enum { SEQUENCE_CALLS = 4 };
  const kd_features others =
      KD_ALL_FEATURES & ~SPECIAL & ~(KD_GROUPED & ~KD_ALL_DIVISORS & ~KD_ALL_MODES);
  const kd_features wanted = row->wanted & ~KD_GROUPED;
  kd_features spice = kd_one_in(draw, 3) ? 0 : row->spice | (row->spice ? HAS(GROUPS) : 0);
  if (row->varied) spice = offered & (ANY_WINDOW | HAS(GROUPS));
  const int per_variety = row->sweep_from ? KD_SPREADS : 1;
  const kd_scope scope = {
      .ops = KD_OP(op),
      .allowed =
          (others | kind | wanted | spice) & (row->varied ? offered | kind : KD_ALL_FEATURES),
      .wanted = wanted,
      .varied = row->varied ? kd_min(KD_ALL_WITH_CEIL + round / per_variety, KD_SOME_ATTRIBUTES)
                            : KD_PLAIN_SHAPE};
  kd_shape shape;
  if (!kd_draw_shape(draw, scope, row->recipe, row->sweep_from ? row->sweep_from + round : 0,
                     &shape))
    return;
  kd_sequence_add(sequence)->shape = shape;
  /* A sequence is left out whole, so only some may stray into other kinds of call. */
  const kd_features strays = kd_one_in(draw, 2) ? KD_GROUPED : 0;
  while (wanted & HAS(SEQUENCE) && sequence->count < SEQUENCE_CALLS) {
    kd_vary_shape(draw, strays ? KD_WINDOW_OPS : scope.ops, scope.allowed | strays, &shape);
    kd_sequence_add(sequence)->shape = shape;
  }
}

static bool visit_case(const suite_row *row, kd_op op, kd_features kind, int round, uint64_t seed,
                       const kd_suite_visitor *visitor) {
  kd_draw draw = kd_draw_from_seed(seed);
  kd_sequence sequence = {0};
  draw_calls(&draw, row, op, kind, visitor->offered, round, &sequence);
  bool goes_on = true;
  if (kd_suite_wants(visitor, row->group, &sequence)) {
    for (int call = 0; call < sequence.count; call++)
      kd_fill_inputs(&draw, row->themes, &sequence.calls[call]);
    goes_on = visitor->visit(visitor->context, row->group, &sequence);
  }
  kd_sequence_free(&sequence);
  return goes_on;
}

/* Seeds depend on what a row is and not on where it stands, so adding one changes no other. */
static uint64_t seed_of(const suite_row *row, int kind, int round) {
  const char *name = group_names[row->group];
  const uint64_t parts[] = {row->recipe, row->rounds, row->themes, kind, round};
  uint64_t seed = 0;
  for (; *name; name++) seed = seed * 31 + (unsigned char)*name;
  for (int part = 0; part < KD_COUNT(parts); part++) seed = kd_random(&seed) + parts[part];
  return kd_random(&seed);
}

/* A target with both dense layouts gets the costly cases in each by turns. */
static bool is_other_layouts_turn(kd_features kind, int round, kd_features offered) {
  const bool last = kind & KD_LAYOUT_BIT(KD_CHANNELS_LAST), volume = kind & KD_RANK_BIT(3);
  return kd_within(KD_ALL_LAYOUTS & ~STRIDED, offered) && !(kind & STRIDED) &&
         (round + last + volume) % 2;
}

static bool walk_row(const suite_row *row, const kd_suite_visitor *visitor) {
  int numbers[KINDS], count = 0;
  for (int number = 0; number < KINDS; number++)
    if (kd_has_op(visitor->ops, number / PER_OP) &&
        is_in_row(row, number / PER_OP, kind_numbered(number)))
      numbers[count++] = number;
  for (int round = 0; round < row->rounds; round++)
    for (const int *number = numbers; number < numbers + count; number++) {
      const kd_features kind = kind_numbered(*number);
      if ((seed_of(row, *number, -1) + round) % rarity_of(row, *number / PER_OP, kind) ||
          (row->varied && is_other_layouts_turn(kind, round, visitor->offered)))
        continue;
      if (!visit_case(row, *number / PER_OP, kind, round, seed_of(row, *number, round), visitor))
        return false;
    }
  return true;
}

static bool walk_rows(const suite_row *rows, int count, const kd_suite_visitor *visitor) {
  for (int row = 0; row < count; row++)
    if (!walk_row(&rows[row], visitor)) return false;
  return true;
}

void kd_suite_walk(kd_suite_size size, const kd_suite_visitor *visitor) {
  if (!kd_suite_walk_files(false, size, REGRESSIONS, visitor) ||
      !walk_rows(small_rows, KD_COUNT(small_rows), visitor) || size == KD_SUITE_SMALL)
    return;
  if (!walk_rows(large_rows, KD_COUNT(large_rows), visitor) ||
      !kd_suite_walk_files(true, size, NETWORKS, visitor) || size == KD_SUITE_LARGE)
    return;
  walk_rows(huge_rows, KD_COUNT(huge_rows), visitor);
}
