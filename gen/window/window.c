/* Drawing a pooling window, and sizes that go with it. */
#include "gen/draft.h"

void kd_set_attribute(kd_draft *draft, kd_attribute attribute, int axis, int64_t value) {
  int64_t *values = kd_attribute_of(&draft->shape.window, attribute);
  for (int other = 0; other <= kd_last_axis(draft); other++)
    if (other == axis || draft->square) values[other] = value;
}

static int axes_to_draw(const kd_draft *draft) {
  return draft->square ? 1 : draft->shape.window.rank;
}

static void draw_usual_taps(kd_draft *draft) {
  static const struct {
    int64_t kernel, stride;
  } usual[] = {{2, 2}, {2, 2}, {2, 2}, {2, 2}, {3, 2}, {3, 2}, {3, 2}, {3, 2},
               {3, 1}, {3, 1}, {3, 1}, {2, 1}, {2, 1}, {3, 3}, {4, 4}, {4, 2}};
  const int64_t chosen = kd_below(draft->draw, KD_COUNT(usual));
  kd_set_attribute(draft, KD_KERNEL, 0, usual[chosen].kernel);
  if (kd_may_draw(draft, KD_HAS_STRIDE))
    kd_set_attribute(draft, KD_STRIDE, 0, usual[chosen].stride);
}

static void draw_axis_taps(kd_draft *draft, int axis, bool dilated) {
  kd_draw *draw = draft->draw;
  const int64_t kernel = kd_opts_for(draft, KD_HAS_LONG_KERNEL, 3 + 2 * kd_last_axis(draft))
                             ? KD_ONE_OF(draw, 4, 4, 4, 5, 5, 6, 7, 8)
                             : KD_ONE_OF(draw, 2, 2, 2, 2, 3, 3, 3, 1, 1);
  const int64_t stride = KD_ONE_OF(draw, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5, kernel, kernel + 1);
  kd_set_attribute(draft, KD_KERNEL, axis, kd_wants(draft, KD_HAS_ONE_TAP) ? 1 : kernel);
  if (kd_may_draw(draft, KD_HAS_STRIDE)) kd_set_attribute(draft, KD_STRIDE, axis, stride);
  if (dilated && (axes_to_draw(draft) == 1 || !kd_one_in(draw, 3)))
    kd_set_attribute(draft, KD_DILATION, axis, KD_ONE_OF(draw, 2, 2, 2, 2, 3, 3, 4, 5));
}

void kd_draw_taps(kd_draft *draft, bool usual) {
  usual &= !kd_wants(draft, KD_HAS_RECTANGULAR);
  draft->square = usual || !kd_may_draw(draft, KD_HAS_RECTANGULAR) ||
                  (kd_one_in(draft->draw, 5) && !kd_wants(draft, KD_HAS_RECTANGULAR));
  const bool dilated = kd_opts_for(draft, KD_HAS_DILATION, usual ? 10 : 3);
  if (usual) {
    draw_usual_taps(draft);
    if (dilated) kd_set_attribute(draft, KD_DILATION, 0, KD_ONE_OF(draft->draw, 2, 2, 3));
  } else {
    for (int axis = 0; axis < axes_to_draw(draft); axis++) draw_axis_taps(draft, axis, dilated);
  }
}

typedef enum { NONE, ZEROS, EVEN, UNEVEN, WIDE, UPPER, LOWER, PAD_STYLES } pad_style;

static pad_style draw_pad_style(kd_draft *draft) {
  const kd_features explicit = KD_BIT(KD_HAS_EXPLICIT), padding = KD_BIT(KD_HAS_PADDING);
  const kd_features any = padding | KD_BIT(KD_HAS_ANY_PADDING);
  const kd_features uneven = KD_BIT(KD_HAS_UNEVEN_PADS), wide = KD_BIT(KD_HAS_WIDE_PADS);
  const kd_features upper = KD_BIT(KD_HAS_SAME_UPPER), lower = KD_BIT(KD_HAS_SAME_LOWER);
  const struct {
    int weight;
    kd_features needs, may_give;
  } styles[PAD_STYLES] = {
      [NONE] = {28, 0, 0},
      [ZEROS] = {8, explicit, 0},
      [EVEN] = {28, explicit | padding, 0},
      [UNEVEN] = {13, explicit | any | uneven, 0},
      [WIDE] = {8, explicit | any | wide, uneven},
      [UPPER] = {10, upper, any | uneven},
      [LOWER] = {5, lower, any | uneven},
  };
  const kd_features wanted = draft->scope.wanted & (explicit | any | uneven | wide | upper | lower);
  int weights[PAD_STYLES];
  for (pad_style style = 0; style < PAD_STYLES; style++) {
    const bool fits = kd_within(styles[style].needs, draft->scope.allowed) &&
                      kd_within(wanted, styles[style].needs | styles[style].may_give);
    weights[style] = fits ? styles[style].weight : 0;
  }
  return kd_max(NONE, kd_weighted(draft->draw, weights, PAD_STYLES));
}

static int64_t draw_pad(kd_draft *draft, pad_style style, int64_t span) {
  kd_draw *draw = draft->draw;
  if (style == WIDE)
    return kd_below(draw, kd_opts_for(draft, KD_HAS_EMPTY_WINDOW, 3) ? span + 3 : span);
  if (style == EVEN && !kd_one_in(draw, 3)) return KD_ONE_OF(draw, span / 2, kd_min(1, span / 2));
  return kd_between(draw, 0, span / 2);
}

void kd_draw_padding(kd_draft *draft) {
  static const kd_padding modes[PAD_STYLES] = {KD_PAD_VALID,     KD_PAD_EXPLICIT, KD_PAD_EXPLICIT,
                                               KD_PAD_EXPLICIT,  KD_PAD_EXPLICIT, KD_PAD_SAME_UPPER,
                                               KD_PAD_SAME_LOWER};
  kd_window *window = &draft->shape.window;
  const pad_style style = draw_pad_style(draft);
  window->padding = modes[style];
  for (int axis = 0; style >= EVEN && style <= WIDE && axis < axes_to_draw(draft); axis++) {
    const int64_t span = kd_span(window, axis), least = draft->scope.varied && span > 1;
    const int64_t before = kd_max(least, draw_pad(draft, style, span));
    const bool even =
        style == EVEN || (style == WIDE && !kd_opts_for(draft, KD_HAS_UNEVEN_PADS, 2));
    kd_set_attribute(draft, KD_PAD_BEFORE, axis, before);
    kd_set_attribute(draft, KD_PAD_AFTER, axis, even ? before : draw_pad(draft, style, span));
  }
  window->ceil_mode = kd_opts_for(draft, KD_HAS_CEIL, 3) && !kd_pads_same(window) &&
                      kd_ops[draft->shape.op].family == KD_POOLING;
  if (kd_ops[draft->shape.op].averages && !kd_wants(draft, KD_HAS_EXCLUDE_PAD))
    window->count_pad =
        kd_opts_for(draft, KD_HAS_COUNT_PAD, 2) || !kd_may_draw(draft, KD_HAS_EXCLUDE_PAD);
}

void kd_fit_windows(kd_draft *draft, int axis, int64_t windows) {
  const kd_window *window = &draft->shape.window;
  const int64_t stride = window->stride[axis], any = kd_below(draft->draw, stride);
  const int64_t slack = KD_ONE_OF(draft->draw, 0, 0, stride - 1, kd_min(1, stride - 1), any);
  int64_t covered = kd_span(window, axis) - window->pad_before[axis] - window->pad_after[axis];
  if (kd_pads_same(window) && kd_one_in(draft->draw, 3)) covered = 1;
  draft->shape.size[KD_SPATIAL + axis] = kd_max(1, (windows - 1) * stride + covered + slack);
}

void kd_fit_few_windows(kd_draft *draft, int64_t most) {
  for (int axis = 0; axis <= kd_last_axis(draft); axis++)
    kd_fit_windows(draft, axis, kd_between(draft->draw, 1, most));
}

void kd_make_global(kd_draft *draft) {
  kd_window *window = &draft->shape.window;
  if (window->padding != KD_PAD_EXPLICIT) window->padding = KD_PAD_VALID;
  for (int axis = 0; axis < window->rank; axis++) {
    window->dilation[axis] = 1;
    window->pad_before[axis] = window->pad_after[axis] = 0;
    draft->shape.size[KD_SPATIAL + axis] = window->kernel[axis];
  }
}

void kd_take_window(kd_draft *draft, int64_t windows[KD_MAX_SPATIAL]) {
  kd_shape *shape = &draft->shape;
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
    windows[axis] = kd_max(1, kd_pooled_size(shape, axis));
  shape->window = kd_shape_default(shape->op, shape->window.rank).window;
}
