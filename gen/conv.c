/* Drawing a convolution's channels, groups and bias. */
#include "gen/draft.h"

typedef struct {
  int64_t groups, inputs, outputs; /* the last two of each group */
} channels;

/* The commonest layers, which have kernels of their own: 1x1, and 3x3 that keeps the size. */
static void make_usual(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const bool pointwise = kd_one_in(draft->draw, 2),
             pads = !pointwise && kd_allows(draft, KD_HAS_PADDING);
  const int64_t stride = kd_opts_for(draft, KD_HAS_STRIDE, 4) ? 2 : 1;
  int64_t windows[KD_MAX_SPATIAL];
  kd_take_window(draft, windows);
  draft->square = true;
  kd_set_attribute(draft, KD_KERNEL, 0, pointwise ? 1 : 3);
  kd_set_attribute(draft, KD_STRIDE, 0, stride);
  kd_set_attribute(draft, KD_PAD_BEFORE, 0, pads);
  kd_set_attribute(draft, KD_PAD_AFTER, 0, pads);
  if (pads)
    shape->window.padding =
        kd_opts_for(draft, KD_HAS_SAME_UPPER, 4) ? KD_PAD_SAME_UPPER : KD_PAD_EXPLICIT;
  for (int axis = KD_SPATIAL; axis < kd_axes_of(shape) && !pointwise && !pads; axis++)
    shape->size[axis] = kd_max(shape->size[axis], 3);
}

/* Mostly a few; at times enough to fill a vector or a register block, and leave a tail. */
static int64_t draw_width(kd_draft *draft, int odds) {
  if (!kd_is_large(draft) && kd_one_in(draft->draw, odds)) return kd_near_edge(draft->draw, 40);
  return kd_is_large(draft) ? kd_between(draft->draw, 1, 2)
                            : KD_ONE_OF(draft->draw, 1, 2, 2, 2, 3, 3, 4);
}

/* The recipe's c goes to the groups, to the channels of each, to its filters, or to both of those.
 */
static channels draw_channels(kd_draft *draft) {
  enum { INPUTS, OUTPUTS, BOTH, GROUPS, WAYS };
  kd_draw *draw = draft->draw;
  const int64_t edge = kd_max(1, draft->shape.size[KD_C]);
  const bool mixes = kd_allows(draft, KD_HAS_MIXING), filters = kd_allows(draft, KD_HAS_FILTERS);
  const int weights[WAYS] = {mixes ? 3 : 0, filters ? 3 : 0, mixes && filters && edge <= 72 ? 2 : 0,
                             kd_allows(draft, KD_HAS_GROUPS) ? 2 : 0};
  const int way = kd_weighted(draw, weights, WAYS), odds = draft->recipe == KD_TILES ? 1 : 5;
  channels drawn = {1, 1, 1};
  if (way == GROUPS) {
    drawn.groups = kd_max(2, edge);
    if (kd_opts_for(draft, KD_HAS_FILTERS, 3)) drawn.outputs = kd_between(draw, 2, 3);
    if (kd_opts_for(draft, KD_HAS_MIXING, 8)) drawn.inputs = KD_ONE_OF(draw, 2, 4);
    return drawn;
  }
  if (kd_opts_for(draft, KD_HAS_GROUPS, 4)) drawn.groups = KD_ONE_OF(draw, 2, 2, 3, 4);
  if (mixes) drawn.inputs = way == OUTPUTS ? draw_width(draft, odds) : edge;
  if (filters) drawn.outputs = way == INPUTS ? draw_width(draft, odds) : edge;
  return drawn;
}

static void set_channels(kd_shape *shape, channels drawn) {
  shape->groups = drawn.groups;
  shape->size[KD_C] = drawn.groups * drawn.inputs;
  shape->filters = drawn.groups * drawn.outputs;
}

/* For a target that takes only whole vectors of channels, or of filters. */
static void round_up(kd_draft *draft, kd_feature tail, kd_feature several, int64_t *each,
                     int64_t *groups) {
  if (kd_allows(draft, tail) || *each * *groups % 4 == 0) return;
  int64_t *count = kd_allows(draft, several) ? each : groups;
  *count = kd_ceil_divide(*count, 4) * KD_ONE_OF(draft->draw, 4, 4, 8, 16);
}

static void adapt(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const kd_recipe recipe = draft->recipe;
  const bool any_window = recipe < KD_BIG_WINDOW || recipe == KD_TILES;
  if (any_window && kd_one_in(draft->draw, 3)) make_usual(draft);
  if (shape->size[KD_C] == 0) shape->size[KD_N] = 0;
  channels drawn = draw_channels(draft);
  round_up(draft, KD_HAS_CHANNEL_TAIL, KD_HAS_MIXING, &drawn.inputs, &drawn.groups);
  round_up(draft, KD_HAS_FILTER_TAIL, KD_HAS_FILTERS, &drawn.outputs, &drawn.groups);
  set_channels(shape, drawn);
  shape->has_bias = kd_reads(shape->op, KD_BIAS) && kd_opts_for(draft, KD_HAS_BIAS, 2);
}

static void vary(kd_draft *draft) {
  enum { BIAS, REGROUP, GROUPS, INPUTS, OUTPUTS, WAYS };
  kd_shape *shape = &draft->shape;
  channels next = {shape->groups, shape->size[KD_C] / shape->groups,
                   shape->filters / shape->groups};
  const int64_t way = kd_below(draft->draw, WAYS), step = KD_ONE_OF(draft->draw, 1, -1);
  next.groups += way == GROUPS ? step : 0;
  next.inputs = kd_max(1, next.inputs + (way == INPUTS ? step : 0));
  next.outputs += way == OUTPUTS ? step : 0;
  set_channels(shape, next);
  if (way == REGROUP)
    shape->groups = shape->groups > 1 ? 1 : KD_ONE_OF(draft->draw, 2, 3, shape->filters);
  if (way == BIAS) shape->has_bias = !shape->has_bias;
}

const kd_family_draws kd_conv_draws = {adapt, vary, .has_window = true, .more_work = 2};
