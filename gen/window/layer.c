/* The recipes for layers as networks have them. A fast path is written for one window, one type and
 * one kind of channel count at once, and has all its edges only where every axis has several
 * windows. */
#include "gen/draft.h"

static void draw_layer_window(kd_draft *draft, int rarer_one_in) {
  static const struct {
    int64_t kernel, stride;
  } rarer[] = {{1, 1}, {1, 2}, {4, 2}, {5, 1}, {5, 1}, {5, 2},
               {5, 2}, {5, 3}, {7, 1}, {7, 2}, {8, 8}, {9, 1}};
  kd_draw_taps(draft, true);
  if (kd_one_in(draft->draw, rarer_one_in) && draft->square) {
    const int64_t chosen = kd_below(draft->draw, KD_COUNT(rarer));
    kd_set_attribute(draft, KD_KERNEL, 0, rarer[chosen].kernel);
    if (kd_may_draw(draft, KD_HAS_STRIDE))
      kd_set_attribute(draft, KD_STRIDE, 0, rarer[chosen].stride);
  }
  kd_draw_padding(draft);
}

/* Those of an image, which bytes often hold; or whole vectors, at times with a tail. */
static int64_t draw_layer_channels(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  if (kd_one_in(draw, kd_dtypes[draft->shape.dtype].bytes == 1 ? 2 : 4))
    return KD_ONE_OF(draw, 3, 3, 3, 3, 4, 4, 1, 2);
  const int64_t vectors = KD_ONE_OF(draw, 8, 8, 8, 16, 16, 16, 16, 24, 32, 32, 48, 64);
  return vectors + KD_ONE_OF(draw, 0, 0, 0, 0, 0, 0, 1, 3, 4);
}

/* One window over a plane of about that many cells. */
static void draw_global_layer(kd_draft *draft, int64_t cells) {
  const int64_t side = kd_root_above(cells, draft->shape.window.rank);
  kd_draw_taps(draft, true);
  kd_draw_padding(draft);
  for (int axis = 0; axis <= kd_last_axis(draft); axis++)
    kd_set_attribute(draft, KD_KERNEL, axis, side);
  if (kd_opts_for(draft, KD_HAS_STRIDE, 2)) kd_set_attribute(draft, KD_STRIDE, 0, side);
  kd_make_global(draft);
}

static bool opts_for_global(kd_draft *draft) {
  const kd_op_info *op = &kd_ops[draft->shape.op];
  return (op->method == KD_MAXIMUM || op->method == KD_MEAN) &&
         kd_one_in(draft->draw, op->method == KD_MEAN ? 5 : 10);
}

void kd_draw_layer(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  int64_t *size = draft->shape.size;
  size[KD_C] = draw_layer_channels(draft);
  if (kd_opts_for(draft, KD_HAS_BATCH, 6)) size[KD_N] = 2;
  if (opts_for_global(draft)) {
    draw_global_layer(draft, KD_ONE_OF(draw, 16, 36, 49, 49, 49, 64, 169, 196, 289, 784, 1024));
    return;
  }
  draw_layer_window(draft, 4);
  const int64_t terms = (int64_t)1 << KD_ONE_OF(draw, 9, 10, 11, 11, 12, 13);
  int64_t room = terms / (size[KD_N] * size[KD_C] * kd_shape_taps(&draft->shape));
  for (int axis = kd_last_axis(draft); axis >= 0; axis--) {
    const int64_t most = axis == kd_last_axis(draft) ? kd_max(9, kd_min(room >> axis, 36))
                                                     : kd_max(2, kd_min(room >> axis, 12));
    const int64_t windows = kd_between(draw, 2, most);
    kd_fit_windows(draft, axis, windows);
    room /= windows;
  }
}

/* Past the sizes at which kernels start threads, split a sum, or store around the cache. */
void kd_draw_full_layer(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  int64_t *size = draft->shape.size;
  const int64_t bits = draft->focus > 0 ? draft->focus : KD_ONE_OF(draw, 13, 14, 15, 16, 16, 17);
  size[KD_C] = kd_one_in(draw, 3) ? kd_near_edge(draw, 520) : draw_layer_channels(draft);
  if (kd_opts_for(draft, KD_HAS_BATCH, 2)) size[KD_N] = KD_ONE_OF(draw, 2, 3, 5, 8, 9);
  int64_t windows = kd_ceil_divide((int64_t)1 << bits, size[KD_N] * size[KD_C]);
  if (opts_for_global(draft)) {
    draw_global_layer(draft, 4 * windows);
    return;
  }
  draw_layer_window(draft, 12);
  const bool long_rows = kd_one_in(draw, 3);
  for (int axis = 0; axis <= kd_last_axis(draft); axis++) {
    const int sharers = kd_last_axis(draft) + 1 - axis;
    const int64_t fair = long_rows && sharers > 1 ? 2 : kd_root_above(windows, sharers);
    const int64_t here = fair + kd_below(draw, 3);
    kd_fit_windows(draft, axis, here);
    windows = kd_ceil_divide(windows, here);
  }
}
