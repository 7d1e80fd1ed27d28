/* Drawing a convolution's channels, groups and bias. */
#include "gen/draft.h"

typedef struct {
  int64_t groups, inputs, outputs; /* the last two of each group */
} channels;

/* The windows that networks use, and that have kernels of their own. Each is padded to keep the
 * size, unless it cuts the input into patches. */
static const struct {
  int64_t kernel, stride;
  bool starts_network; /* it is usually given the three channels of an image */
  int weight;
} layers[] = {{1, 1, false, 22}, {3, 1, false, 22}, {3, 2, false, 8}, {1, 2, false, 4},
              {5, 1, false, 3},  {5, 2, false, 2},  {7, 1, false, 1}, {3, 2, true, 2},
              {7, 2, true, 2},   {4, 4, true, 1}};

/* Keeps the number of windows. Returns whether the layer starts a network. */
static bool make_usual(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  int weights[KD_COUNT(layers)];
  for (int i = 0; i < KD_COUNT(layers); i++)
    weights[i] = layers[i].stride == 1 || kd_may_draw(draft, KD_HAS_STRIDE) ? layers[i].weight : 0;
  const int layer = kd_weighted(draft->draw, weights, KD_COUNT(layers));
  const int64_t kernel = layers[layer].kernel, row = shape->size[KD_SPATIAL + kd_last_axis(draft)];
  const bool pads =
      kernel % 2 && kernel > 1 && kd_may_draw(draft, KD_HAS_PADDING) && !kd_one_in(draft->draw, 6);
  int64_t windows[KD_MAX_SPATIAL];
  kd_take_window(draft, windows);
  draft->square = true;
  kd_set_attribute(draft, KD_KERNEL, 0, kernel);
  kd_set_attribute(draft, KD_STRIDE, 0, layers[layer].stride);
  kd_set_attribute(draft, KD_PAD_BEFORE, 0, pads ? kernel / 2 : 0);
  kd_set_attribute(draft, KD_PAD_AFTER, 0, pads ? kernel / 2 : 0);
  if (pads)
    shape->window.padding =
        kd_opts_for(draft, KD_HAS_SAME_UPPER, 4) ? KD_PAD_SAME_UPPER : KD_PAD_EXPLICIT;
  for (int axis = 0; axis <= kd_last_axis(draft); axis++) {
    /* Over a single cell, a padded window has one tap that counts. */
    kd_fit_windows(draft, axis,
                   pads && axis == kd_last_axis(draft) ? kd_max(windows[axis], 2) : windows[axis]);
  }
  if (draft->recipe == KD_SIZE_EDGE && draft->focus > 0)
    shape->size[KD_SPATIAL + kd_last_axis(draft)] = kd_max(row, pads ? 1 : kernel);
  kd_shape_resolve(shape);
  return layers[layer].starts_network;
}

/* How many pairs of an input and an output channel a call can afford. Most calls are kept cheap, so
 * that a run has many; a few are rich enough to be long in several ways at once. */
static int64_t draw_room(kd_draft *draft) {
  static const int weights[] = {46, 32, 16, 6};
  const int bits =
      draft->recipe == KD_TILES ? 18 : 9 + 2 * kd_weighted(draft->draw, weights, KD_COUNT(weights));
  int64_t terms = kd_max(1, draft->shape.size[KD_N]) * kd_shape_taps(&draft->shape);
  for (int axis = 0; axis <= kd_last_axis(draft); axis++)
    terms = kd_times(terms, kd_max(1, kd_pooled_size(&draft->shape, axis)));
  return ((int64_t)1 << bits) / terms;
}

/* A few; or with room for it, often enough to fill a register block and leave a tail. */
static int64_t draw_width(kd_draft *draft, int64_t room) {
  if (kd_is_large(draft)) room = kd_min(room, 2);
  if (room >= 9 &&
      (draft->recipe == KD_TILES || kd_one_in(draft->draw, draft->recipe == KD_TINY ? 12 : 2)))
    return kd_near_edge(draft->draw, kd_min(room, 136));
  return kd_min(kd_max(room, 1), KD_ONE_OF(draft->draw, 1, 2, 2, 2, 3, 3, 4));
}

/* Blocked, tensor-core and Winograd paths take only whole vectors of both kinds of channel. */
static channels draw_whole_vectors(kd_draft *draft) {
  channels drawn = {1, 1, 1};
  drawn.inputs = KD_ONE_OF(draft->draw, 4, 8, 8, 8, 16, 16, 16, 32);
  drawn.outputs =
      kd_one_in(draft->draw, 2) ? drawn.inputs : KD_ONE_OF(draft->draw, 4, 8, 8, 16, 16, 32);
  if (kd_shape_taps(&draft->shape) == 1 && kd_one_in(draft->draw, 4))
    drawn.inputs = drawn.outputs = 64;
  if (kd_opts_for(draft, KD_HAS_GROUPS, 8)) drawn.groups = 2;
  return drawn;
}

/* Depthwise, at times with several filters for each channel; or small groups, as in ResNeXt. */
static channels draw_many_groups(kd_draft *draft, int64_t groups) {
  channels drawn = {kd_max(2, groups), 1, 1};
  if (kd_is_large(draft)) return drawn;
  if (kd_opts_for(draft, KD_HAS_FILTERS, 3)) drawn.outputs = KD_ONE_OF(draft->draw, 2, 2, 3, 4);
  if (kd_opts_for(draft, KD_HAS_MIXING, 8)) drawn.inputs = KD_ONE_OF(draft->draw, 2, 4, 4, 8);
  if (drawn.inputs > 1 && kd_opts_for(draft, KD_HAS_FILTERS, 2)) drawn.outputs = drawn.inputs;
  return drawn;
}

/* The recipe's c goes to the channels of each group, to its filters, or to the groups. */
static channels draw_channels(kd_draft *draft, bool starts_network) {
  enum { INPUTS, OUTPUTS, GROUPS, VECTORS, WAYS };
  kd_draw *draw = draft->draw;
  const bool mixes = kd_may_draw(draft, KD_HAS_MIXING),
             filters = kd_may_draw(draft, KD_HAS_FILTERS);
  const bool has_edge = draft->recipe == KD_CHANNEL_EDGE || kd_is_large(draft);
  const bool free_edge = draft->recipe == KD_CHANNEL_EDGE && draft->focus == 0;
  int weights[WAYS] = {mixes && !starts_network ? 6 : 0, filters ? 6 : 0,
                       kd_may_draw(draft, KD_HAS_GROUPS) ? 4 : 0,
                       mixes && filters && free_edge && !starts_network ? 3 : 0};
  /* A launch is laid out over the channels that are written, seldom over those summed. */
  if (kd_is_large(draft) && draft->shape.op != KD_CONV_GRAD_WEIGHT)
    weights[draft->shape.op == KD_CONV ? INPUTS : OUTPUTS] /= 4;
  int way = kd_weighted(draw, weights, WAYS);
  if (weights[VECTORS] && kd_wants(draft, KD_HAS_MANY_FILTERS)) way = VECTORS;
  /* A sweep says which count it is about by the feature that it wants. */
  if (draft->recipe == KD_CHANNEL_EDGE && draft->focus > 0)
    way = kd_wants(draft, KD_HAS_GROUPS)    ? GROUPS
          : kd_wants(draft, KD_HAS_FILTERS) ? OUTPUTS
                                            : INPUTS;
  int64_t room = draw_room(draft), edge = kd_max(1, draft->shape.size[KD_C]);
  if (!has_edge && edge == 1) edge = draw_width(draft, room);
  if (way == VECTORS) return draw_whole_vectors(draft);
  if (way == GROUPS) return draw_many_groups(draft, edge);
  channels drawn = {1, 1, 1};
  if (kd_opts_for(draft, KD_HAS_GROUPS, room >= 2 * edge ? 4 : 16))
    drawn.groups = KD_ONE_OF(draw, 2, 2, 3, 4);
  room /= edge * drawn.groups;
  if (mixes) drawn.inputs = way == INPUTS ? edge : starts_network ? 3 : draw_width(draft, room);
  if (filters) drawn.outputs = way == OUTPUTS ? edge : draw_width(draft, room);
  return drawn;
}

/* A first layer, a depthwise one, or one that mixes whole vectors. */
static channels draw_layer(kd_draft *draft) {
  const int64_t c = draft->shape.size[KD_C];
  if (c > 4 && kd_opts_for(draft, KD_HAS_GROUPS, 3)) return draw_many_groups(draft, c);
  if (!kd_may_draw(draft, KD_HAS_MIXING) || !kd_may_draw(draft, KD_HAS_FILTERS))
    return draw_channels(draft, false);
  return (channels){1, c, KD_ONE_OF(draft->draw, 4, 8, 8, 16, 16, 16, 32, kd_max(c, 8))};
}

static void set_channels(kd_shape *shape, channels drawn) {
  shape->groups = drawn.groups;
  shape->size[KD_C] = drawn.groups * drawn.inputs;
  shape->filters = drawn.groups * drawn.outputs;
}

/* For a target that takes only whole vectors of channels, or of filters. */
static void round_up(kd_draft *draft, kd_feature tail, kd_feature several, int64_t *each,
                     int64_t *groups) {
  if (kd_may_draw(draft, tail) || *each * *groups % 4 == 0) return;
  int64_t *count = kd_may_draw(draft, several) ? each : groups;
  *count = kd_ceil_divide(*count, 4) * KD_ONE_OF(draft->draw, 4, 4, 8, 16);
}

static void adapt(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const kd_recipe recipe = draft->recipe;
  const bool any_window = recipe < KD_BIG_WINDOW || recipe == KD_TILES || recipe == KD_LAYER;
  const bool starts_network =
      any_window && kd_one_in(draft->draw, recipe == KD_TINY ? 5 : 2) && make_usual(draft);
  if (shape->size[KD_C] == 0) shape->size[KD_N] = 0;
  if (recipe == KD_LAYER && starts_network) shape->size[KD_C] = 3;
  channels drawn = recipe == KD_LAYER ? draw_layer(draft) : draw_channels(draft, starts_network);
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
