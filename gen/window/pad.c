/* Drawing a padded tensor's rank and borders. */
#include "case/window/border.h"
#include "gen/draft.h"

/* Keeps the recipe's longest axis, and its last. A large shape keeps all its elements. */
static void give_other_rank(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const int had = shape->padded_axes,
            axes = shape->padded_axes = KD_ONE_OF(draft->draw, 1, 1, 2, 2, 2, 6, 7, 8);
  int64_t old[KD_AXES], longest = 1;
  memcpy(old, shape->size, sizeof old);
  for (int axis = 0; axis < KD_AXES; axis++) {
    if (axis < had - 1) longest = old[axis] && longest ? kd_max(longest, old[axis]) : 0;
    shape->size[axis] =
        axis < axes - 1 && kd_one_in(draft->draw, kd_is_large(draft) ? 8 : 2) ? 2 : 1;
  }
  int64_t outer = 1;
  for (int axis = 0; axis < had - 1; axis++) outer *= old[axis];
  if (kd_is_large(draft)) longest = outer;
  shape->size[axes - 1] = old[had - 1] * (axes == 1 && kd_is_large(draft) ? outer : 1);
  if (axes > 1) shape->size[kd_below(draft->draw, axes - 1)] = longest;
}

static kd_border_mode draw_mode(kd_draft *draft) {
  int weights[KD_MODES] = {
      [KD_CONSTANT] = 3, [KD_REFLECT] = 3, [KD_SYMMETRIC] = 2, [KD_EDGE] = 2, [KD_WRAP] = 2};
  for (kd_border_mode mode = 1; mode < KD_MODES; mode++)
    if (!kd_may_draw(draft, KD_FIRST_MODE + mode - 1)) weights[mode] = 0;
  return kd_max(KD_CONSTANT, kd_weighted(draft->draw, weights, KD_MODES));
}

/* Often the widest that takes one lap, which is where libraries stop. */
static int64_t draw_width(kd_draft *draft, int64_t size, int64_t usual, bool laps) {
  const kd_border_mode mode = draft->shape.border.mode;
  const int64_t lap = kd_one_lap(mode, size), whole = kd_min(kd_min(lap, size), kd_max(usual, 12));
  if (size == 0 && mode != KD_CONSTANT) return 0;
  if (laps && size <= 12) return kd_between(draft->draw, 0, 2 * size + 2);
  return kd_min(lap, KD_ONE_OF(draft->draw, 1, 1, 1, 2, 2, 3, 0, whole, usual));
}

/* The axis on which the window reaches furthest, by its span, its stride or its pad. */
static int furthest_axis(const kd_window *window, int64_t *reach) {
  int furthest = 0;
  *reach = 0;
  for (int axis = 0; axis < window->rank; axis++) {
    const int64_t here =
        kd_max(kd_max(kd_span(window, axis) - 1, window->stride[axis]), window->pad_before[axis]);
    if (here < *reach) continue;
    *reach = here;
    furthest = axis;
  }
  return furthest;
}

/* One border is `width` wide, on an axis just long enough to give it in one lap. */
static void widen_border(kd_draft *draft, int64_t axis, int64_t width, bool lopsided) {
  kd_border *border = &draft->shape.border;
  const int64_t extra = kd_between(draft->draw, 1, 3);
  draft->shape.size[axis] = kd_one_lap(border->mode, 1) > 1 ? extra : width + extra;
  if (!lopsided)
    border->before[axis] = border->after[axis] = width;
  else
    (kd_one_in(draft->draw, 3) ? border->after : border->before)[axis] = width;
}

/* In a large tensor each side of a short axis adds as much again, so it gets one cell or none. */
static void border_short_axis(kd_draft *draft, int axis, bool lopsided) {
  kd_shape *shape = &draft->shape;
  enum { BEFORE = 1, AFTER, BOTH };
  const int64_t one = draft->scope.varied == KD_ALL_WITH_CEIL
                          ? BEFORE
                          : KD_ONE_OF(draft->draw, BEFORE, AFTER, AFTER);
  const int64_t sides = !lopsided || kd_one_in(draft->draw, 4) ? BOTH : one;
  if (kd_one_lap(shape->border.mode, shape->size[axis]) == 0) shape->size[axis]++;
  shape->border.before[axis] = sides != AFTER;
  shape->border.after[axis] = sides != BEFORE;
}

static void adapt(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  kd_draw *draw = draft->draw;
  kd_border *border = &shape->border;
  /* A recipe's long window stands for a wide border. */
  int64_t usual;
  const int furthest = KD_SPATIAL + furthest_axis(&shape->window, &usual);
  const bool far = draft->recipe == KD_FAR_TAPS || draft->recipe == KD_LARGE_ATTRIBUTE ||
                   (draft->recipe == KD_BIG_WINDOW && kd_one_in(draw, 2));
  if (far) shape->size[furthest] = 2;
  if (kd_is_large(draft) && !far) usual = kd_min(usual, 3);
  if (draft->recipe == KD_CHANNEL_EDGE && kd_one_in(draw, 4)) usual = kd_near_edge(draw, 36);
  shape->padded_axes = kd_axes_of(shape);
  shape->window = kd_shape_default(shape->op, 0).window;
  if (draft->other_rank) give_other_rank(draft);
  border->mode = draw_mode(draft);

  const int axes = shape->padded_axes;
  const bool outer = axes <= KD_SPATIAL || kd_opts_for(draft, KD_HAS_OUTER_PADS, 3);
  const bool lopsided = kd_may_draw(draft, KD_HAS_LOPSIDED) && !kd_one_in(draw, 4);
  const bool laps = kd_opts_for(draft, KD_HAS_LAPS, 6), sparing = outer || kd_one_in(draw, 3);
  const bool all = draft->scope.varied != KD_SOME_ATTRIBUTES;
  const int64_t main = kd_between(draw, outer ? 0 : KD_SPATIAL, axes - 1);
  for (int axis = outer ? 0 : KD_SPATIAL; axis < axes; axis++) {
    if (draft->scope.varied && shape->size[axis] < 16 &&
        (axis >= KD_SPATIAL && axes <= KD_WINDOWED_AXES ? all || kd_one_in(draw, 2)
                                                        : kd_one_in(draw, 3))) {
      border_short_axis(draft, axis, lopsided);
      continue;
    }
    /* Each padded axis multiplies the cost, and kernels merge those that are not. */
    if (axis != main &&
        (kd_is_large(draft) ? shape->size[axis] < 16 : sparing && kd_below(draw, axes) > 1))
      continue;
    const int64_t width = axis == main && !far ? usual : 1;
    border->before[axis] = draw_width(draft, shape->size[axis], width, laps);
    border->after[axis] =
        lopsided ? draw_width(draft, shape->size[axis], width, laps) : border->before[axis];
  }
  if (far) widen_border(draft, draft->other_rank ? axes - 1 : furthest, usual, lopsided);
}

static void vary(kd_draft *draft) {
  kd_border *border = &draft->shape.border;
  const int64_t axis = kd_below(draft->draw, draft->shape.padded_axes);
  const int64_t step = KD_ONE_OF(draft->draw, 1, -1), way = kd_below(draft->draw, 3);
  if (way == 0) {
    border->mode = draw_mode(draft);
    return;
  }
  border->before[axis] += step;
  border->after[axis] += way == 1 ? -step : step;
}

const kd_family_draws kd_pad_draws = {adapt, vary, .has_window = false, .more_work = 0};
