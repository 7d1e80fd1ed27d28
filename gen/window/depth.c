/* Drawing how many channels a max across depth takes. */
#include "gen/draft.h"

/* The recipe's c is the number of windows, or now and then the depth. */
static void adapt(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  int64_t *c = &shape->size[KD_C];
  shape->depth = kd_one_in(draft->draw, 2) ? shape->window.kernel[kd_last_axis(draft)]
                                           : KD_ONE_OF(draft->draw, 2, 2, 3, 4);
  if (*c > 1 && kd_one_in(draft->draw, 3)) {
    shape->depth = *c;
    *c = KD_ONE_OF(draft->draw, 1, 2, 3);
  }
  *c = (kd_may_draw(draft, KD_HAS_WINDOWS) ? *c : 1) * shape->depth;
  int64_t windows[KD_MAX_SPATIAL];
  kd_take_window(draft, windows);
  if (draft->recipe != KD_SIZE_EDGE && !kd_is_large(draft))
    memcpy(shape->size + KD_SPATIAL, windows, sizeof windows);
}

static void vary(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const int64_t windows = shape->size[KD_C] / shape->depth;
  if (windows > 0 && kd_one_in(draft->draw, 2))
    shape->depth = windows;
  else
    shape->size[KD_C] = windows * ++shape->depth;
}

const kd_family_draws kd_depth_draws = {adapt, vary, .has_window = false, .more_work = 0};
