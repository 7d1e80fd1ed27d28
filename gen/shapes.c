/* Picks a recipe and a kind of call, and tries until the shape lies within the scope. */
#include "case/family.h"
#include "gen/draft.h"

enum { TRIES = 48, FOR_CONSTRAINT = 3, FOR_VARIETY = 3 /* more bits of work */ };

typedef struct {
  void (*draw)(kd_draft *draft);
  kd_feature size;    /* KD_HAS_LARGE or KD_HAS_HUGE; 0 for small */
  int weight;         /* among the recipes of its size; tour.c picks the large ones */
  kd_layout favoured; /* the layout whose kernels have that edge, if one has */
  int most_work;      /* kd_effort_of, in bits */
  kd_feature serves;  /* when this is wanted, it is the recipe to use */
} recipe_info;

static const recipe_info recipes[KD_RECIPES] = {
    [KD_TINY] = {kd_draw_tiny, 0, 480, 0, 11, 0},
    [KD_CHANNEL_EDGE] = {kd_draw_channel_edge, 0, 190, KD_CHANNELS_LAST, 14, KD_HAS_MANY_CHANNELS},
    [KD_SIZE_EDGE] = {kd_draw_size_edge, 0, 180, KD_CHANNELS_FIRST, 14, KD_HAS_LONG_AXIS},
    [KD_BATCH_EDGE] = {kd_draw_batch_edge, 0, 15, 0, 13, 0},
    [KD_BIG_WINDOW] = {kd_draw_big_window, 0, 90, 0, 14, KD_HAS_MANY_TAPS},
    [KD_FAR_TAPS] = {kd_draw_far_taps, 0, 15, 0, 14, 0},
    [KD_TILES] = {kd_draw_tiles, 0, 7, 0, 17, 0},
    [KD_NOTHING] = {kd_draw_nothing, 0, 22, 0, 11, KD_HAS_EMPTY},
    [KD_LAYER] = {kd_draw_layer, 0, 90, 0, 15, 0},
    [KD_PAST_16_BITS] = {kd_draw_past_16_bits, KD_HAS_LARGE, 0, 0, 18, 0},
    [KD_PAST_24_BITS] = {kd_draw_past_24_bits, KD_HAS_LARGE, 0, 0, 23, 0},
    [KD_LARGE_ATTRIBUTE] = {kd_draw_large_attribute, KD_HAS_LARGE, 0, 0, 20, 0},
    [KD_LARGE_WINDOW] = {kd_draw_large_window, KD_HAS_LARGE, 0, 0, 18, 0},
    [KD_MANY_WINDOWS] = {kd_draw_many_windows, KD_HAS_LARGE, 0, 0, 19, 0},
    [KD_MILLION_WINDOWS] = {kd_draw_million_windows, KD_HAS_LARGE, 0, 0, 24, 0},
    [KD_FULL_LAYER] = {kd_draw_full_layer, KD_HAS_LARGE, 0, 0, 20, 0},
    [KD_PAST_31_BITS] = {kd_draw_past_31_bits, KD_HAS_HUGE, 1, 0, 30, 0},
    [KD_PAST_32_BITS] = {kd_draw_past_32_bits, KD_HAS_HUGE, 2, 0, 31, 0},
    [KD_DENSE_PAST_31_BITS] = {kd_draw_dense_past_31_bits, KD_HAS_HUGE, 0, 0, 35, 0},
    [KD_FULL_GRID] = {kd_draw_full_grid, KD_HAS_LARGE, 0, 0, 29, 0},
};

/* Adds to what is wanted what that needs, and takes from what is allowed what cannot be had. */
static kd_scope close_scope(kd_scope scope) {
  static const kd_feature needs[][2] = {
      {KD_HAS_HUGE, KD_HAS_LARGE},
      {KD_HAS_UNEVEN_PADS, KD_HAS_ANY_PADDING},
      {KD_HAS_WIDE_PADS, KD_HAS_ANY_PADDING},
      {KD_HAS_ANY_PADDING, KD_HAS_PADDING},
      {KD_HAS_SPREAD_TAPS, KD_HAS_DILATION},
      {KD_HAS_OVERHANG, KD_HAS_CEIL},
      {KD_HAS_DROPPED, KD_HAS_CEIL},
      {KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY},
      {KD_HAS_NO_WINDOWS, KD_HAS_EMPTY},
      {KD_HAS_EMPTY_WINDOW, KD_HAS_EMPTY},
      {KD_HAS_MANY_CHANNELS, KD_HAS_CHANNELS},
      {KD_HAS_LAPS, KD_HAS_ANY_PADDING},
      {KD_HAS_UPSAMPLING, KD_HAS_RAGGED},
      {KD_HAS_RAGGED, KD_HAS_WINDOWS},
      {KD_HAS_SHARED, KD_FIRST_LAYOUT + KD_STRIDED - 1},
  };
  for (int i = KD_COUNT(needs) - 1; i >= 0; i--)
    if (!kd_has(scope.allowed, needs[i][1])) scope.allowed &= ~KD_BIT(needs[i][0]);
  scope.wanted &= scope.allowed & ~KD_VALUE_FEATURES & ~KD_BIT(KD_HAS_SEQUENCE);
  for (int i = 0; i < KD_COUNT(needs); i++)
    if (kd_has(scope.wanted, needs[i][0]) && needs[i][0] != KD_HAS_LAPS)
      scope.wanted |= KD_BIT(needs[i][1]);
  KD_EACH_FEATURE(feature, scope.wanted & KD_GROUPED) {
    scope.allowed &= scope.wanted | ~kd_group_of(feature);
  }
  return scope;
}

static kd_recipe draw_recipe(kd_draft *draft) {
  const kd_feature size = kd_wants(draft, KD_HAS_HUGE) ? KD_HAS_HUGE : 0;
  int weights[KD_RECIPES];
  for (kd_recipe recipe = 0; recipe < KD_RECIPES; recipe++) {
    const recipe_info *info = &recipes[recipe];
    weights[recipe] = info->size == size ? info->weight : 0;
    if (info->serves && !kd_may_draw(draft, info->serves)) weights[recipe] /= 16;
    if (info->serves && kd_wants(draft, info->serves)) weights[recipe] *= 32;
  }
  if (draft->scope.picky && !draft->scope.constraint.bound) weights[KD_LAYER] *= 16;
  return kd_weighted(draft->draw, weights, KD_RECIPES);
}

/* Members of groups count from 1. Gives 0 if none that has a weight is allowed. */
static int draw_member(kd_draft *draft, kd_feature first, int *weights, int count) {
  for (int member = 1; member < count; member++)
    if (!kd_may_draw(draft, first + member - 1)) weights[member] = 0;
  return kd_max(0, kd_weighted(draft->draw, weights, count));
}

/* Whether the scope leaves the operator a member of each of its groups, and wants nothing that it
 * lacks. */
static bool can_run(const kd_draft *draft, kd_op op) {
  const kd_features groups[] = {KD_ALL_DTYPES, KD_ALL_RANKS, KD_ALL_DIVISORS, KD_ALL_MODES};
  if (!kd_has_op(draft->scope.ops, op)) return false;
  const kd_features possible = kd_features_for(op);
  for (int i = 0; i < KD_COUNT(groups); i++)
    if (possible & groups[i] && !(possible & groups[i] & draft->scope.allowed)) return false;
  return kd_within(draft->scope.wanted, possible);
}

/* The operator, type, layout and rank, weighted towards those that most kernels are written for. */
static bool draw_kind(kd_draft *draft, const recipe_info *recipe) {
  int ops[KD_FIRST_FORMULA] = {[KD_MAXPOOL] = 40,
                               40,
                               28,
                               20,
                               [KD_AVGPOOL] = 44,
                               24,
                               [KD_CONV] = 24,
                               12,
                               12,
                               [KD_PAD] = 14,
                               7,
                               [KD_ADAPTIVE_MAXPOOL] = 5,
                               5,
                               4,
                               3,
                               [KD_ADAPTIVE_AVGPOOL] = 8,
                               5,
                               [KD_DEPTH_MAXPOOL] = 4};
  int dtypes[KD_DTYPES] = {[KD_F32] = 14, [KD_F64] = 2, [KD_F16] = 3, [KD_BF16] = 3,
                           [KD_I8] = 3,   [KD_U8] = 3,  [KD_I32] = 1, [KD_I64] = 1};
  int layouts[KD_LAYOUTS] = {[KD_CHANNELS_FIRST] = 2, [KD_CHANNELS_LAST] = 2, [KD_STRIDED] = 1};
  int ranks[KD_RANKS] = {0, 2, 6, 2, [KD_OTHER_RANK] = recipe->size ? 2 : 8};
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++) {
    if (!can_run(draft, op)) ops[op] = 0;
    if (recipe->size == KD_HAS_HUGE && !kd_has_op(KD_SKIMMING_OPS, op))
      ops[op] = (ops[op] + 19) / 20;
  }
  const kd_op op = kd_weighted(draft->draw, ops, KD_FIRST_FORMULA);
  if (op <= 0) return false;
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
    if (!kd_takes_dtype(op, dtype)) dtypes[dtype] = 0;
  layouts[recipe->favoured] *= 3;
  /* Each type has fast paths of its own. */
  if (draft->recipe == KD_LAYER) dtypes[KD_F32] /= 2;
  /* These are too few to share out evenly, and tuned paths are for dense 2-D tensors. */
  if (draft->recipe == KD_FULL_LAYER) {
    dtypes[KD_F32] *= 3;
    ranks[2] *= 3;
    layouts[KD_CHANNELS_FIRST] *= 2;
    layouts[KD_CHANNELS_LAST] *= 3;
  }
  if (draft->scope.varied) ranks[3] = ranks[2];
  if (kd_wants(draft, KD_HAS_RECTANGULAR) || kd_wants(draft, KD_HAS_OBLONG))
    ranks[1] *= !kd_may_draw(draft, KD_FIRST_RANK + 1) && !kd_may_draw(draft, KD_FIRST_RANK + 2);
  if (!(kd_features_for(op) & KD_RANK_BIT(KD_OTHER_RANK))) ranks[KD_OTHER_RANK] = 0;
  const int rank = draw_member(draft, KD_FIRST_RANK, ranks, KD_RANKS);
  draft->other_rank = rank == KD_OTHER_RANK;
  draft->shape =
      kd_shape_default(op, draft->other_rank ? (int)kd_between(draft->draw, 1, 2) : rank);
  draft->shape.dtype = draw_member(draft, KD_FIRST_DTYPE, dtypes, KD_DTYPES);
  draft->shape.layout = draw_member(draft, KD_FIRST_LAYOUT, layouts, KD_LAYOUTS);
  return draft->shape.window.rank && draft->shape.layout;
}

static void want_attributes(kd_draft *draft, kd_draw *draw) {
  static const kd_feature others[] = {KD_HAS_SPREAD_TAPS, KD_HAS_STRIDE,     KD_HAS_GROUPS,
                                      KD_HAS_BIAS,        KD_HAS_OUTER_PADS, KD_HAS_RAGGED};
  const kd_variety_wanted varied = draft->scope.varied;
  const bool all = varied != KD_SOME_ATTRIBUTES;
  const kd_features possible = kd_features_for(draft->shape.op) & draft->scope.allowed;
  kd_features wanted = kd_bit_if(all || !kd_one_in(draw, 6), KD_HAS_PADDING);
  for (int i = 0; i < KD_COUNT(others); i++)
    wanted |= kd_bit_if(all || kd_one_in(draw, 2), others[i]);
  if (varied == KD_ALL_WITH_CEIL)
    wanted |= KD_BIT(KD_HAS_OVERHANG) | KD_BIT(KD_HAS_EXPLICIT) | KD_BIT(KD_HAS_COUNT_PAD);
  if (varied == KD_ALL_WITH_SAME) wanted |= KD_BIT(KD_HAS_SAME_UPPER) | KD_BIT(KD_HAS_EXCLUDE_PAD);
  if (!all)
    wanted |= KD_BIT(KD_ONE_OF(draw, KD_HAS_OVERHANG, KD_HAS_SAME_UPPER, KD_HAS_SAME_LOWER,
                               KD_HAS_PADDING, KD_HAS_PADDING));
  draft->scope.wanted |= wanted & possible;
  draft->scope = close_scope(draft->scope);
}

/* Meets the limits on sizes that trying again would seldom meet. */
static void restrict_sizes(kd_draft *draft) {
  int64_t *size = draft->shape.size, *spatial = size + KD_SPATIAL;
  if (!kd_may_draw(draft, KD_HAS_BATCH)) size[KD_N] = kd_min(size[KD_N], 1);
  if (!kd_may_draw(draft, KD_HAS_CHANNELS)) size[KD_C] = kd_min(size[KD_C], 1);
  if (!kd_may_draw(draft, KD_HAS_CHANNEL_TAIL))
    size[KD_C] = kd_ceil_divide(size[KD_C], 4) * KD_ONE_OF(draft->draw, 4, 4, 8, 16);
  for (int axis = 0; !kd_may_draw(draft, KD_HAS_OBLONG) && axis < kd_last_axis(draft); axis++)
    spatial[axis] = spatial[kd_last_axis(draft)];
}

/* Takes the first that the family calls invalid. A window's attribute is mostly just below its
 * minimum; a count of channels may also divide one side and not the other. */
static void draw_invalid(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  kd_shape *shape = &draft->shape;
  kd_invalid_attribute *invalid = &shape->invalid;
  const bool pooling = kd_ops[shape->op].family == KD_POOLING;
  const bool own = !pooling && kd_one_in(draw, 2);
  for (int try = 0; try < TRIES && kd_family_of(shape)->is_invalid && !invalid->present; try++) {
    invalid->attribute = own ? kd_between(draw, KD_ATTRIBUTES, KD_ALL_ATTRIBUTES - 1)
                             : kd_below(draw, KD_ATTRIBUTES);
    invalid->axis = own ? 0 : kd_below(draw, shape->window.rank);
    invalid->value = kd_attributes[invalid->attribute].minimum - KD_ONE_OF(draw, 1, 1, 1, 2, 2, 4);
    if (!pooling && !kd_one_in(draw, 3))
      invalid->value =
          KD_ONE_OF(draw, 1, 2, 2, 3, 5, shape->size[KD_C], shape->size[KD_C], shape->filters);
    invalid->present = kd_family_of(shape)->is_invalid(shape);
  }
  /* VALID and SAME make a target ignore the pads that it is sent. */
  if (!invalid->present)
    *invalid = (kd_invalid_attribute){0};
  else if (kd_is_pad(invalid->attribute))
    shape->window.padding = KD_PAD_EXPLICIT;
}

/* The reference looks through the borders for each cell's copies. */
static int64_t searched_places(const kd_shape *shape) {
  int64_t places = 0;
  for (int axis = 0; shape->op == KD_PAD_GRAD && axis < shape->padded_axes; axis++)
    places += shape->border.before[axis] + shape->border.after[axis];
  return shape->border.mode == KD_CONSTANT ? 0 : places;
}

int64_t kd_effort_of(const kd_shape *shape) {
  if (kd_is_formula(shape->op)) return kd_shape_work(shape);
  /* In a large tensor an element costs a quarter of a tap, and in a sparse input nothing. */
  const int64_t elements = kd_operand_count(shape, KD_X), terms = kd_shape_terms(shape);
  if (elements <= KD_DENSE_ELEMENTS)
    return terms + (elements >= 1 << 15 ? elements / 4 : elements) +
           elements * searched_places(shape) / 16;
  if (kd_ops[shape->op].method == KD_COPY) return terms / 4;
  return terms + (kd_writes(shape->op, KD_DX) ? elements / 4 : 0);
}

/* How far a drawn shape is from what was asked: 0 is a fit, and INT32_MAX is of no use. */
static int distance_of(kd_draft *draft, const recipe_info *recipe) {
  enum { FOR_WANTED = 1, FOR_COST = 100, FOR_ALLOWED = 1000 };
  kd_error error;
  if (!kd_shape_check(&draft->shape, &error)) return INT32_MAX;
  const kd_op op = draft->shape.op;
  const int more_work = recipe->size ? (draft->scope.varied ? FOR_VARIETY : 0)
                                     : kd_draws_for(op)->more_work +
                                           (draft->scope.constraint.bound ? FOR_CONSTRAINT : 0);
  const int64_t overrun = kd_effort_of(&draft->shape) >> (recipe->most_work + more_work);
  /* Windows that leave no cell out would have the reference read all of a huge x. */
  if (kd_ops[op].method != KD_COPY && kd_shape_terms(&draft->shape) >> 26 &&
      kd_ops[op].family != KD_POOLING)
    return INT32_MAX;
  const kd_features features = kd_shape_features(&draft->shape);
  const kd_features size = recipe->size ? KD_BIT(recipe->size) : 0;
  const kd_features allowed = draft->scope.allowed & ~(KD_BIT(KD_HAS_HUGE) & ~size);
  if (overrun >= 8 ||
      (kd_has(features, KD_HAS_EMPTY_WINDOW) && kd_reads(draft->shape.op, KD_ARGMAX)))
    return INT32_MAX;
  return FOR_WANTED * kd_count_features((draft->scope.wanted | size) & ~features) +
         FOR_COST * (int)overrun + FOR_ALLOWED * kd_count_features(features & ~allowed);
}

bool kd_draw_shape(kd_draw *draw, kd_scope scope, kd_recipe recipe, int64_t focus,
                   kd_shape *shape) {
  const kd_draw start = *draw;
  kd_draft blank = {.draw = draw, .scope = close_scope(scope), .focus = focus};
  kd_draw retries;
  kd_recipe chosen = recipe;
  int nearest = INT32_MAX;
  for (int try = 0; try < TRIES && nearest > 0; try++) {
    if (try == 1) retries = kd_draw_afresh(start, 0);
    /* A recipe gets several tries, or those that often miss would be crowded out. */
    if (recipe == KD_ANY_RECIPE && try % 8 == 0) chosen = draw_recipe(&blank);
    kd_draft draft = blank;
    draft.recipe = chosen;
    if (!draw_kind(&draft, &recipes[chosen])) return false;
    /* The same wishes for several tries, or the costly ones would be crowded out. */
    if (scope.varied) {
      kd_draw wishes = kd_draw_afresh(start, try / 12);
      want_attributes(&draft, &wishes);
    }
    recipes[chosen].draw(&draft);
    restrict_sizes(&draft);
    kd_shape_resolve(&draft.shape);
    const kd_family_draws *family = kd_draws_for(draft.shape.op);
    if (family->adapt) family->adapt(&draft);
    kd_shape_resolve(&draft.shape);
    kd_apply_constraint(&draft);
    kd_draw_storage(&draft);
    if (draft.extent) kd_stretch_storage(&draft, draft.extent);
    if (kd_opts_for(&draft, KD_HAS_INVALID, 24) &&
        (chosen == KD_TINY || kd_wants(&draft, KD_HAS_INVALID)))
      draw_invalid(&draft);
    const int distance = distance_of(&draft, &recipes[chosen]);
    if (distance < nearest) {
      nearest = distance;
      *shape = draft.shape;
    }
    blank.draw = &retries;
  }
  return nearest < INT32_MAX;
}
