/* The recipes for shapes that outgrow a narrow index or a launch limit. Each crosses its threshold
 * in one axis or in a product of axes, and spends as little as it can on anything else. */
#include "gen/draft.h"

/* The axes that share a size, as a bit for each. */
static unsigned draw_spread(kd_draft *draft) {
  const unsigned n = 1 << KD_N, c = 1 << KD_C, outer = 1 << KD_SPATIAL;
  const unsigned inner = outer << kd_last_axis(draft), plane = 2 * inner - outer;
  const unsigned spreads[KD_SPREADS] = {inner, plane, outer, n | c | plane, c, n, n | c};
  const int64_t drawn = kd_below(draft->draw, KD_SPREADS);
  unsigned spread = spreads[draft->focus > 0 ? (draft->focus - 1) % KD_SPREADS : drawn];
  if (spread == outer && kd_last_axis(draft) == 2 && kd_one_in(draft->draw, 3)) spread <<= 1;
  /* A few planes of a volume. */
  if (spread == plane && kd_last_axis(draft) == 2 && kd_one_in(draft->draw, 2)) spread &= ~outer;
  if (!kd_may_draw(draft, KD_HAS_BATCH)) spread &= ~n;
  if (!kd_may_draw(draft, KD_HAS_CHANNELS)) spread &= ~c;
  return spread ? spread : plane;
}

int64_t kd_root_above(int64_t product, int degree) {
  int64_t low = 1, high = product;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    int64_t power = 1;
    for (int i = 0; i < degree; i++) power = kd_times(power, middle);
    if (power < product)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Gives the axes of `spread` lengths whose product is at least `product`, and leaves the others.
 * The outermost is a little longer still, so that whole slices lie past the threshold. */
static void share_out(kd_draw *draw, unsigned spread, int64_t product, int64_t length[KD_AXES]) {
  for (int axis = KD_AXES - 1; axis >= 0; axis--) {
    if (!(spread >> axis & 1)) continue;
    const int sharers = __builtin_popcount(spread & ((2U << axis) - 1));
    const int64_t fair = kd_root_above(product, sharers);
    length[axis] = fair + (sharers > 1 ? kd_below(draw, fair / 4 + 2) : 1);
    product = kd_ceil_divide(product, length[axis]);
  }
}

/* A window of few taps, and at least two along the row. */
static void draw_light_taps(kd_draft *draft) {
  kd_window *window = &draft->shape.window;
  kd_draw_taps(draft, kd_one_in(draft->draw, 2));
  for (int axis = 0; axis < window->rank; axis++)
    window->kernel[axis] = kd_min(kd_max(window->kernel[axis], draft->scope.varied ? 2 : 1), 3);
  if (window->kernel[kd_last_axis(draft)] == 1)
    kd_set_attribute(draft, KD_KERNEL, kd_last_axis(draft), 2);
}

/* Makes one window span the long axes, by dilation. */
static void spread_taps(kd_draft *draft, const int64_t length[KD_AXES]) {
  kd_shape *shape = &draft->shape;
  for (int axis = 0; axis < shape->window.rank; axis++) {
    if (length[KD_SPATIAL + axis] == 0) continue;
    kd_set_attribute(draft, KD_KERNEL, axis, 2);
    kd_set_attribute(draft, KD_DILATION, axis, length[KD_SPATIAL + axis]);
  }
  if (kd_ops[shape->op].averages) shape->window.count_pad = !kd_may_draw(draft, KD_HAS_EXCLUDE_PAD);
  kd_fit_few_windows(draft, 3);
}

/* `elements` or more in x, under long strides that leave few windows. Planes cost a window each, so
 * n and c get only a small share. */
static void draw_far_apart(kd_draft *draft, int64_t elements) {
  kd_draw *draw = draft->draw;
  kd_shape *shape = &draft->shape;
  const unsigned planes = 1 << KD_N | 1 << KD_C, spread = draw_spread(draft);
  const unsigned whole_plane = ((1U << shape->window.rank) - 1) << KD_SPATIAL;
  const unsigned long_axes = spread & ~planes ? spread & ~planes : whole_plane;
  draw_light_taps(draft);
  if (spread >> KD_N & 1) shape->size[KD_N] = KD_ONE_OF(draw, 2, 3, 5, 17);
  if (spread >> KD_C & 1) shape->size[KD_C] = KD_ONE_OF(draw, 2, 3, 8, 19, 32, 65);
  /* The last batch, or else the last channel, starts past the threshold. */
  const int64_t n = shape->size[KD_N], c = shape->size[KD_C];
  const int64_t planes_before = n > 1 ? (n - 1) * c : kd_max(1, c - 1);
  const int64_t margin = KD_ONE_OF(draw, 8, 40, 1000, elements / 16, elements / 3);
  int64_t length[KD_AXES] = {0};
  share_out(draw, long_axes, kd_ceil_divide(elements + margin, planes_before), length);
  if (!draft->scope.varied && kd_opts_for(draft, KD_HAS_SPREAD_TAPS, 8)) {
    spread_taps(draft, length);
    return;
  }
  for (int axis = 0; axis < shape->window.rank; axis++) {
    if (length[KD_SPATIAL + axis] == 0) continue;
    const int64_t steps = KD_ONE_OF(draw, 1, 1, 2, 3, n * c > 1 ? 2 : 7);
    kd_set_attribute(draft, KD_STRIDE, axis, kd_ceil_divide(length[KD_SPATIAL + axis], steps));
  }
  kd_draw_padding(draft);
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const int64_t steps = kd_ceil_divide(length[KD_SPATIAL + axis], shape->window.stride[axis]);
    if (steps > 0)
      kd_fit_windows(draft, axis, steps + 1);
    else
      shape->size[KD_SPATIAL + axis] = kd_span(&shape->window, axis);
  }
}

/* A strided tensor can span that much with a handful of elements. */
static void draw_past(kd_draft *draft, int64_t elements) {
  if (draft->shape.layout != KD_STRIDED ||
      (kd_has_op(KD_SKIMMING_OPS, draft->shape.op) && kd_one_in(draft->draw, 4))) {
    draw_far_apart(draft, elements);
    return;
  }
  kd_draw_tiny(draft);
  draft->extent = elements + elements / 8;
}

void kd_draw_past_16_bits(kd_draft *draft) {
  draw_past(draft, kd_one_in(draft->draw, 5) ? 1 << 15 : 1 << 16);
}
void kd_draw_past_24_bits(kd_draft *draft) { draw_past(draft, 1 << 24); }
void kd_draw_past_31_bits(kd_draft *draft) { draw_past(draft, (int64_t)1 << 31); }
void kd_draw_past_32_bits(kd_draft *draft) { draw_past(draft, (int64_t)1 << 32); }

void kd_draw_large_attribute(kd_draft *draft) {
  kd_draw_long_attribute(draft, kd_one_in(draft->draw, 5) ? 1 << 15 : 1 << 16);
}

void kd_draw_large_window(kd_draft *draft) {
  kd_draw *draw = draft->draw;
  kd_shape *shape = &draft->shape;
  draw_light_taps(draft);
  const int rank = shape->window.rank;
  const unsigned spread = draft->square || kd_one_in(draw, 2) ? (1U << rank) - 1 : 1U << (rank - 1);
  const int64_t taps = KD_ONE_OF(draw, 1 << 16, 3 << 15, 3 << 15, 1 << 17, 3 << 14);
  int64_t kernel[KD_AXES] = {1, 1, 1};
  share_out(draw, spread, taps, kernel);
  for (int axis = 0; axis < rank; axis++) {
    kd_set_attribute(draft, KD_DILATION, axis, 1 + kd_wants(draft, KD_HAS_DILATION));
    kd_set_attribute(draft, KD_KERNEL, axis,
                     draft->square ? kd_root_above(taps, rank) + 1 : kernel[axis]);
    shape->size[KD_SPATIAL + axis] = shape->window.kernel[axis];
  }
  if (kd_ops[shape->op].averages) shape->window.count_pad = !kd_may_draw(draft, KD_HAS_EXCLUDE_PAD);
  if (!draft->scope.varied) return;
  for (int axis = 0; axis < rank && kd_may_draw(draft, KD_HAS_STRIDE); axis++)
    kd_set_attribute(draft, KD_STRIDE, axis, kd_span(&shape->window, axis));
  kd_draw_padding(draft);
  kd_fit_few_windows(draft, 1);
}

static void draw_plain_window(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  /* One tap is enough to show a window that was skipped, but may take a path of its own. */
  const int last = kd_last_axis(draft);
  draft->square = !kd_may_draw(draft, KD_HAS_RECTANGULAR) || kd_one_in(draft->draw, 8);
  if (!kd_may_draw(draft, KD_HAS_ONE_TAP) || !(draft->square && kd_one_in(draft->draw, 4 - last)))
    kd_set_attribute(draft, KD_KERNEL, last, 2);
  if (kd_opts_for(draft, KD_HAS_STRIDE, 3)) kd_set_attribute(draft, KD_STRIDE, last, 2);
  if (kd_ops[shape->op].averages) shape->window.count_pad = !kd_may_draw(draft, KD_HAS_EXCLUDE_PAD);
}

static void draw_windows(kd_draft *draft, int64_t count) {
  kd_shape *shape = &draft->shape;
  kd_window *window = &shape->window;
  const unsigned spread = draw_spread(draft);
  /* The other families keep only the sizes. */
  const bool varied = draft->scope.varied && kd_draws_for(shape->op)->has_window;
  if (varied) {
    draw_light_taps(draft);
    for (int axis = 0; axis < window->rank; axis++)
      window->stride[axis] = kd_min(window->stride[axis], 2);
    kd_draw_padding(draft);
  } else {
    draw_plain_window(draft);
  }
  int64_t length[KD_AXES] = {1, 1, 1, 1, 1};
  share_out(draft->draw, spread, count + KD_ONE_OF(draft->draw, 0, 1, 7, 300), length);
  for (int axis = 0; axis < KD_SPATIAL; axis++) shape->size[axis] = length[axis];
  for (int axis = 0; axis < window->rank; axis++) {
    if (varied && kd_pads_same(window))
      shape->size[KD_SPATIAL + axis] = length[KD_SPATIAL + axis] * window->stride[axis];
    else if (varied && length[KD_SPATIAL + axis] == 1 && axis < kd_last_axis(draft))
      shape->size[KD_SPATIAL + axis] = /* no room for ceil mode to double the cost */
          kd_max(1, kd_span(window, axis) - window->pad_before[axis] - window->pad_after[axis]);
    else if (varied)
      kd_fit_windows(draft, axis, length[KD_SPATIAL + axis]);
    else
      shape->size[KD_SPATIAL + axis] =
          (length[KD_SPATIAL + axis] - 1) * window->stride[axis] + window->kernel[axis];
  }
}

void kd_draw_many_windows(kd_draft *draft) { draw_windows(draft, 1 << 16); }
void kd_draw_million_windows(kd_draft *draft) { draw_windows(draft, 1 << 21); }

/* Past 65535 blocks of 1024 threads; or of 256, where that many cost kerndiff itself too much. */
void kd_draw_full_grid(kd_draft *draft) {
  const kd_op op = draft->shape.op;
  draw_windows(draft,
               kd_ops[op].family == KD_POOLING && !kd_reads(op, KD_ARGMAX) ? 1 << 26 : 1 << 24);
}

/* A batch of ordinary images under a usual window, so that a kernel takes its fast path and reads
 * every cell. The last image starts past 2^31 elements, or past 2^32 where y stays within 1 GiB. */
void kd_draw_dense_past_31_bits(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const int64_t stride = kd_max(1, draft->focus), side = shape->window.rank < 3 ? 512 : 64;
  draft->square = true;
  kd_set_attribute(draft, KD_KERNEL, 0, 2);
  kd_set_attribute(draft, KD_STRIDE, 0, stride);
  int64_t image = shape->size[KD_C] = 32;
  for (int axis = 0; axis < shape->window.rank; axis++)
    image *= shape->size[KD_SPATIAL + axis] = side;
  const int bits = stride > 1 && kd_dtypes[shape->dtype].bytes == 1 ? 32 : 31;
  shape->size[KD_N] = ((int64_t)1 << bits) / image + 1;
}
