/* Drawing where each tensor lies in memory, and its strides. */
#include "gen/draft.h"

/* From the innermost axis to the outermost: channels first, channels last, or shuffled. */
static void draw_order(kd_draw *draw, int axes, bool channels_last, int order[KD_AXES]) {
  for (int turn = 0; turn < axes; turn++) order[turn] = axes - 1 - turn;
  for (int turn = axes - 2; channels_last && turn > 0; turn--) {
    order[turn] = order[turn - 1];
    order[turn - 1] = KD_C;
  }
  for (int turn = kd_one_in(draw, 5) ? axes - 1 : 0; turn > 0; turn--) {
    const int64_t other = kd_below(draw, turn + 1);
    const int moved = order[turn];
    order[turn] = order[other];
    order[other] = moved;
  }
}

/* A view as slicing, transposing and broadcasting make them. Many are dense but for one axis, since
 * kernels test some strides for a fast path and then assume the others. */
static void draw_strides(kd_draft *draft, kd_draw *draw, kd_operand operand, bool channels_last) {
  kd_shape *shape = &draft->shape;
  kd_storage *storage = &shape->storage[operand];
  const int axes = kd_operand_axes(shape, operand);
  int order[KD_AXES] = {0};
  int64_t size[KD_AXES], step = 1;
  draw_order(draw, axes, channels_last != kd_one_in(draw, 4), order);
  kd_operand_sizes(shape, operand, size);
  const int64_t only_gap = kd_below(draw, axes + 2);
  const bool many_gaps = kd_one_in(draw, 4);
  const bool shares = kd_reads_numbers(shape->op, operand) && kd_may_draw(draft, KD_HAS_SHARED) &&
                      kd_operand_count(shape, operand) < 1 << 15 &&
                      (kd_wants(draft, KD_HAS_SHARED) || kd_one_in(draw, 6));
  storage->has_strides = true;
  for (int turn = 0; turn < axes; turn++) {
    const int axis = order[turn];
    if (turn == only_gap || (many_gaps && kd_one_in(draw, 2)))
      step += KD_ONE_OF(draw, 1, 1, 2, 3, kd_min(step, 64));
    storage->stride[axis] = shares && kd_one_in(draw, 2) ? 0 : step;
    if (storage->stride[axis]) step = kd_times(step, kd_max(1, size[axis]));
    step = kd_min(step, KD_MAX_ELEMENTS);
  }
}

void kd_draw_storage(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  shape->junk = (uint8_t)KD_ONE_OF(draft->draw, KD_DEFAULT_JUNK, KD_DEFAULT_JUNK, KD_DEFAULT_JUNK,
                                   KD_DEFAULT_JUNK, 0xdb, 0xff);
  const bool offsets = kd_opts_for(draft, KD_HAS_OFFSET, draft->recipe == KD_FULL_LAYER ? 2 : 5);
  /* Strides would use up the fuzzer's bytes, so they come from a seed. */
  kd_draw details = kd_draw_from_seed(kd_draw_seed(draft->draw));
  const bool channels_last = kd_one_in(&details, 2);
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    kd_storage *storage = &shape->storage[operand];
    *storage = (kd_storage){.place = kd_one_in(draft->draw, 2) ? KD_AT_END : KD_AT_START};
    if (offsets && !kd_one_in(&details, 3))
      storage->place = KD_ONE_OF(&details, 1, 1, 2, 3, 4, 5, 7, 8);
    if (shape->layout == KD_STRIDED) draw_strides(draft, &details, operand, channels_last);
  }
}

void kd_stretch_operand(kd_shape *shape, kd_operand operand, int64_t extent) {
  int64_t size[KD_AXES], *stride = shape->storage[operand].stride;
  kd_operand_sizes(shape, operand, size);
  int outermost = -1;
  for (int axis = 0; axis < kd_operand_axes(shape, operand); axis++)
    if (size[axis] > 1 && (outermost < 0 || stride[axis] > stride[outermost])) outermost = axis;
  if (outermost >= 0 && stride[outermost] > 0) stride[outermost] += extent / (size[outermost] - 1);
}

void kd_stretch_storage(kd_draft *draft, int64_t extent) {
  kd_operand operand = kd_below(
      draft->draw, kd_ops[draft->shape.op].family == KD_CONVOLUTION ? KD_WINDOW_OPERANDS : KD_W);
  while (!kd_uses(draft->shape.op, operand) || kd_is_vector(operand))
    operand = (operand + 1) % KD_WINDOW_OPERANDS;
  kd_stretch_operand(&draft->shape, operand, extent);
}
