/* The recipes for small shapes. */
#include "gen/draft.h"

static void draw_window(kd_draft *draft, int usual_in_ten) {
  kd_draw_taps(draft, kd_below(draft->draw, 10) < usual_in_ten);
  kd_draw_padding(draft);
}

static void draw_planes(kd_draft *draft, int odds) {
  kd_draw *draw = draft->draw;
  int64_t *size = draft->shape.size;
  if (kd_opts_for(draft, KD_HAS_BATCH, 2 * odds)) size[KD_N] = KD_ONE_OF(draw, 2, 2, 2, 3);
  if (kd_opts_for(draft, KD_HAS_CHANNELS, odds))
    size[KD_C] = KD_ONE_OF(draw, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8);
}

static int64_t focus_or_edge(kd_draft *draft, int64_t most) {
  return draft->focus > 0 ? draft->focus : kd_near_edge(draft->draw, most);
}

/* Rows are where kernels have most edges. */
static int draw_axis(kd_draft *draft) {
  const int last = kd_last_axis(draft);
  return kd_one_in(draft->draw, 3) ? (int)kd_below(draft->draw, last + 1) : last;
}

/* The more a shape's cost is multiplied by its edge, the rarer are its other luxuries. */
static int rarity(int64_t edge) { return 4 + (int)(edge / 6); }

/* Often just enough windows to have a first and a last. */
static void fit_cheaply(kd_draft *draft, int64_t edge) {
  const bool roomy = kd_one_in(draft->draw, rarity(edge));
  kd_fit_few_windows(draft, roomy ? 3 : 1);
  kd_fit_windows(draft, kd_last_axis(draft), kd_between(draft->draw, 1, 2) + roomy);
}

/* As in a network's last layers: a padded window a little longer than the input, so that some
 * windows are cut at one end and some at both. */
static void outgrow_input(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  const int axis = draw_axis(draft);
  const int64_t kernel = kd_between(draw, 3, 8);
  const kd_features wanted = draft->scope.wanted;
  kd_set_attribute(draft, KD_KERNEL, axis, kernel);
  if (kd_one_in(draw, 2)) draft->scope.wanted |= KD_BIT(KD_HAS_SAME_UPPER) & draft->scope.allowed;
  kd_draw_padding(draft);
  draft->scope.wanted = wanted;
  kd_fit_few_windows(draft, 2);
  draft->shape.size[KD_SPATIAL + axis] = kernel - KD_ONE_OF(draw, 1, 1, 2);
}

void kd_draw_tiny(kd_draft *draft) {
  enum { FITTED, FREE, EQUAL_SIZES, CUBE, GLOBAL, SHORT, WAYS };
  static const int weights[WAYS] = {54, 20, 9, 5, 4, 8};
  kd_draw *draw = draft->draw;
  int64_t *size = draft->shape.size;
  const int last = kd_last_axis(draft);
  draw_window(draft, 2);
  draw_planes(draft, 2);
  const int way = kd_weighted(draw, weights, WAYS);
  kd_fit_few_windows(draft, 7 - 2 * last + last / 2);
  for (int axis = 0; axis <= last; axis++) {
    if (way == FREE) size[KD_SPATIAL + axis] = kd_between(draw, 1, 10 - 2 * last);
    if (way == EQUAL_SIZES || way == CUBE) size[KD_SPATIAL + axis] = size[KD_SPATIAL];
  }
  if (way == CUBE) size[KD_C] = size[KD_SPATIAL];
  if (way == CUBE && kd_one_in(draw, 4)) size[KD_N] = size[KD_C];
  if (way == GLOBAL) kd_make_global(draft);
  if (way == SHORT && kd_may_draw(draft, KD_HAS_KERNEL_PAST)) outgrow_input(draft);
}

void kd_draw_channel_edge(kd_draft *draft) {
  draw_window(draft, 6);
  draft->shape.size[KD_C] = focus_or_edge(draft, 4200);
  if (kd_opts_for(draft, KD_HAS_BATCH, 2 * rarity(draft->shape.size[KD_C])))
    draft->shape.size[KD_N] = 2;
  fit_cheaply(draft, draft->shape.size[KD_C]);
  if (kd_one_in(draft->draw, 12)) kd_make_global(draft);
}

void kd_draw_size_edge(kd_draft *draft) {
  draw_window(draft, 6);
  const int64_t length = focus_or_edge(draft, 4200);
  draw_planes(draft, rarity(length));
  fit_cheaply(draft, length);
  const int axis = draft->focus > 0 ? kd_last_axis(draft) : draw_axis(draft);
  if (draft->focus == 0 && kd_one_in(draft->draw, 3))
    kd_fit_windows(draft, axis, length);
  else
    draft->shape.size[KD_SPATIAL + axis] = length;
}

void kd_draw_batch_edge(kd_draft *draft) {
  draw_window(draft, 6);
  const int64_t batches = focus_or_edge(draft, 1100);
  draw_planes(draft, rarity(batches));
  fit_cheaply(draft, batches);
  draft->shape.size[KD_N] = batches;
}

static int64_t draw_long_kernel(kd_draft *draft, int long_axes) {
  kd_draw *draw = draft->draw;
  if (long_axes == 1)
    return kd_one_in(draw, 2) ? kd_near_edge(draw, 4200) : kd_between(draw, 4, 33);
  if (long_axes == 3) return kd_between(draw, 3, kd_one_in(draw, 4) ? 11 : 7);
  return kd_one_in(draw, 8) ? kd_between(draw, 18, 66) : kd_between(draw, 4, 17);
}

/* Running sums and van Herk's maxima carry state along a row, in blocks as long as the kernel. */
static void slide_far(kd_draft *draft, int axis) {
  const int64_t kernel = draft->shape.window.kernel[axis];
  if (kernel > 48) return;
  kd_set_attribute(draft, KD_STRIDE, axis, 1);
  kd_fit_few_windows(draft, 1);
  kd_fit_windows(draft, axis, kd_between(draft->draw, kernel, 3 * kernel));
}

void kd_draw_big_window(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  const int rank = draft->shape.window.rank;
  kd_draw_taps(draft, !kd_one_in(draw, 2));
  const bool every_axis = draft->square || kd_one_in(draw, 3);
  const int only = draw_axis(draft);
  for (int axis = 0; axis < rank; axis++) {
    if (axis != only && (draft->square || !every_axis)) continue;
    const int64_t kernel =
        draft->focus > 0 ? draft->focus : draw_long_kernel(draft, every_axis ? rank : 1);
    kd_set_attribute(draft, KD_KERNEL, axis, kernel);
    if (kd_may_draw(draft, KD_HAS_STRIDE))
      kd_set_attribute(draft, KD_STRIDE, axis, KD_ONE_OF(draw, 1, 1, 2, 3, kernel, kernel));
  }
  kd_draw_padding(draft);
  draw_planes(draft, 5);
  if (kd_opts_for(draft, KD_HAS_MANY_CHANNELS, 16))
    draft->shape.size[KD_C] = kd_near_edge(draw, 36);
  fit_cheaply(draft, kd_shape_taps(&draft->shape));
  /* Padding must not keep the window from ever being whole. */
  for (int axis = 0; axis < rank; axis++) {
    int64_t *size = &draft->shape.size[KD_SPATIAL + axis];
    if (!kd_one_in(draw, 4)) *size = kd_max(*size, kd_span(&draft->shape.window, axis));
  }
  if (kd_one_in(draw, 4))
    kd_make_global(draft);
  else if (kd_one_in(draw, 4))
    slide_far(draft, only);
}

void kd_draw_long_attribute(kd_draft *draft, int64_t length) {
  kd_draw *draw = draft->draw;
  kd_draw_taps(draft, kd_one_in(draw, 4));
  const int axis = draw_axis(draft);
  const kd_attribute attribute = KD_ONE_OF(draw, KD_STRIDE, KD_DILATION, KD_PAD_BEFORE);
  length += KD_ONE_OF(draw, 0, 0, 1, 2, 3, 44);
  if (attribute == KD_DILATION && kd_may_draw(draft, KD_HAS_DILATION))
    kd_set_attribute(draft, KD_DILATION, axis, length);
  else
    kd_set_attribute(draft, KD_STRIDE, axis, length - kd_below(draw, 2) * (attribute != KD_STRIDE));
  /* A pad that long needs a span to match, unless windows may be empty. */
  const bool pads = attribute == KD_PAD_BEFORE && kd_may_draw(draft, KD_HAS_PADDING);
  if (pads && !kd_opts_for(draft, KD_HAS_EMPTY_WINDOW, 3))
    kd_set_attribute(draft, KD_KERNEL, axis, 2 * length + 1);
  kd_draw_padding(draft);
  if (pads) {
    draft->shape.window.padding = KD_PAD_EXPLICIT;
    kd_set_attribute(draft, KD_PAD_BEFORE, axis, length);
    kd_set_attribute(draft, KD_PAD_AFTER, axis, length);
  }
  kd_fit_few_windows(draft, 1);
  kd_fit_windows(draft, axis, KD_ONE_OF(draw, 2, 2, 3));
}

void kd_draw_far_taps(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  kd_draw_long_attribute(draft, kd_one_in(draw, 2) ? KD_ONE_OF(draw, 128, 256, 256)
                                                   : kd_between(draw, 5, 33));
}

void kd_draw_tiles(kd_draft *draft) {
  /* The most channels, and the most cells along a side, by rank. */
  static const struct {
    int64_t channels, side[KD_MAX_SPATIAL];
  } blocks[] = {{18, {70, 20, 8}}, {2, {300, 72, 18}}, {72, {40, 12, 5}}, {48, {140, 40, 10}}};
  kd_draw *draw = draft->draw;
  int64_t *size = draft->shape.size;
  draw_window(draft, 7);
  const int64_t block = KD_ONE_OF(draw, 0, 0, 1, 1, 2, 2, 3, 3);
  const int64_t channels = blocks[block].channels, side = blocks[block].side[kd_last_axis(draft)];
  if (kd_opts_for(draft, KD_HAS_BATCH, 8)) size[KD_N] = 2;
  size[KD_C] = kd_between(draw, kd_max(1, channels / 3), channels);
  if (kd_one_in(draw, 2) && size[KD_C] > 4) size[KD_C] = kd_ceil_divide(size[KD_C], 8) * 8;
  const bool equal = kd_one_in(draw, 2);
  for (int axis = KD_SPATIAL; axis <= KD_SPATIAL + kd_last_axis(draft); axis++)
    size[axis] = equal && axis > KD_SPATIAL ? size[KD_SPATIAL] : kd_between(draw, side / 3, side);
}

void kd_draw_nothing(kd_draft *draft) {
  kd_draw_tiny(draft);
  const kd_window *window = &draft->shape.window;
  if (!kd_wants(draft, KD_HAS_NO_WINDOWS) && kd_opts_for(draft, KD_HAS_EMPTY_TENSOR, 2)) {
    draft->shape.size[KD_ONE_OF(draft->draw, KD_N, KD_C)] = 0;
    return;
  }
  const int axis = draw_axis(draft);
  const int64_t needed = kd_span(window, axis) - window->pad_before[axis] - window->pad_after[axis];
  draft->shape.size[KD_SPATIAL + axis] = kd_between(draft->draw, 1, kd_max(1, needed - 1));
}
