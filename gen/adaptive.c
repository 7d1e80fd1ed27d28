/* Drawing how many windows adaptive pooling has. */
#include "gen/draft.h"

static void adapt(kd_draft *draft) {
  enum { AS_DRAWN, EVEN, ANY, MORE, GLOBAL, WAYS };
  kd_shape *shape = &draft->shape;
  kd_draw *draw = draft->draw;
  const bool several = kd_allows(draft, KD_HAS_WINDOWS), small = !kd_is_large(draft);
  const bool ragged = several && kd_allows(draft, KD_HAS_RAGGED);
  /* Where size times out passes 2^24 or 2^31, bounds in a float or an int go wrong. */
  const bool any_out =
      small || draft->recipe == KD_PAST_16_BITS || draft->recipe == KD_LARGE_ATTRIBUTE;
  const int weights[WAYS] = {ragged ? 6 : 0, several ? 3 : 0, ragged && any_out ? 6 : 0,
                             ragged && small && kd_allows(draft, KD_HAS_UPSAMPLING) ? 2 : 0, 3};
  const int way = kd_weighted(draw, weights, WAYS);
  int64_t windows[KD_MAX_SPATIAL];
  kd_take_window(draft, windows);
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const int64_t size = shape->size[KD_SPATIAL + axis];
    shape->out[axis] = way == GLOBAL ? 1
                       : way == ANY  ? kd_between(draw, 1, size)
                       : way == MORE ? kd_between(draw, size, 2 * size + 2)
                                     : windows[axis];
  }
  const bool square = !kd_allows(draft, KD_HAS_RECTANGULAR) || (small && kd_one_in(draw, 4));
  for (int axis = 0; axis < shape->window.rank; axis++) {
    int64_t *size = &shape->size[KD_SPATIAL + axis], *out = &shape->out[axis];
    if (square)
      *out = kd_min(shape->out[kd_last_axis(draft)], shape->window.rank > 1 ? 24 : INT64_MAX);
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
