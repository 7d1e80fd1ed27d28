/* Drawing how many windows adaptive pooling has. */
#include "gen/draft.h"

typedef enum { AS_DRAWN, EVEN, ANY, MORE, GLOBAL, WAYS } division;

static division draw_division(kd_draft *draft, const int64_t windows[KD_MAX_SPATIAL]) {
  const kd_recipe recipe = draft->recipe;
  const bool several = kd_may_draw(draft, KD_HAS_WINDOWS), small = !kd_is_large(draft);
  const bool ragged = several && kd_may_draw(draft, KD_HAS_RAGGED);
  /* Where size times out passes 2^24 or 2^31, bounds in a float or an int go wrong. */
  const bool any_out = small || recipe == KD_PAST_16_BITS || recipe == KD_LARGE_ATTRIBUTE;
  const bool needs_windows = several && !small && windows[0] * windows[1] * windows[2] >= 1 << 10;
  const int weights[WAYS] = {ragged ? 6 : 0, several ? 3 : 0, ragged && any_out ? 6 : 0,
                             ragged && small && kd_may_draw(draft, KD_HAS_UPSAMPLING) ? 2 : 0,
                             needs_windows ? 0 : 3};
  return kd_weighted(draft->draw, weights, WAYS);
}

static void adapt(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  kd_draw *draw = draft->draw;
  int64_t windows[KD_MAX_SPATIAL], fewest = INT64_MAX;
  kd_take_window(draft, windows);
  const division way = draw_division(draft, windows);
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const int64_t size = shape->size[KD_SPATIAL + axis];
    shape->out[axis] = way == GLOBAL ? 1
                       : way == ANY  ? kd_between(draw, 1, size)
                       : way == MORE ? kd_between(draw, size, 2 * size + 2)
                                     : windows[axis];
    fewest = kd_min(fewest, shape->out[axis]);
  }
  const bool square =
      !kd_may_draw(draft, KD_HAS_RECTANGULAR) || (!kd_is_large(draft) && kd_one_in(draw, 4));
  /* Every axis is made as long as its windows need, which a long side would make costly. */
  const int64_t side = kd_min(shape->out[kd_last_axis(draft)], kd_max(fewest, 24));
  for (int axis = 0; axis < shape->window.rank; axis++) {
    int64_t *size = &shape->size[KD_SPATIAL + axis], *out = &shape->out[axis];
    if (square) *out = side;
    if (way == EVEN || (way != MORE && *size < *out)) *size = kd_ceil_divide(*size, *out) * *out;
  }
}

static void vary(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const int64_t changed = kd_below(draft->draw, shape->window.rank),
                step = KD_ONE_OF(draft->draw, 1, -1);
  for (int axis = 0; axis < shape->window.rank; axis++)
    if (axis == changed || draft->square) shape->out[axis] += step;
}

const kd_family_draws kd_adaptive_draws = {adapt, vary, .has_window = false, .more_work = 0};
