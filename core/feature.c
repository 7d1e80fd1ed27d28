#include "core/feature.h"

#include <math.h>

static kd_features bit_if(bool condition, kd_feature feature) {
  return condition ? KD_BIT(feature) : 0;
}

static kd_features axis_features(const kd_shape *shape, int axis) {
  const kd_window *window = &shape->window;
  const int64_t size = shape->size[KD_SPATIAL + axis], span = kd_span(window, axis);
  const int64_t before = window->pad_before[axis], after = window->pad_after[axis];
  const int64_t stride = window->stride[axis], room = size + before + after - span;
  const int64_t windows = kd_pooled_size(shape, axis);
  const int64_t rounded_up = window->ceil_mode ? kd_max(0, kd_ceil_divide(room, stride) + 1) : 0;
  kd_features features = 0;
  for (kd_attribute attribute = 0; attribute < KD_ATTRIBUTES; attribute++) {
    const int64_t *values = kd_attribute_of(window, attribute);
    features |= bit_if(values[axis] != values[0], KD_HAS_RECTANGULAR) |
                bit_if(values[axis] >= 1 << 15, KD_HAS_LARGE);
  }
  return features | bit_if(before || after, KD_HAS_PADDING) |
         bit_if(before != after, KD_HAS_UNEVEN_PADS) |
         bit_if(kd_max(before, after) > span / 2, KD_HAS_WIDE_PADS) |
         bit_if(window->dilation[axis] > 1, KD_HAS_DILATION) |
         bit_if(span > window->kernel[axis], KD_HAS_SPREAD_TAPS) |
         bit_if(windows > 0 && (windows - 1) * stride > room, KD_HAS_OVERHANG) |
         bit_if(rounded_up > windows, KD_HAS_DROPPED) | bit_if(windows == 0, KD_HAS_NO_WINDOWS) |
         bit_if(window->kernel[axis] > 3, KD_HAS_LONG_KERNEL) |
         bit_if(span > size, KD_HAS_KERNEL_PAST) | bit_if(stride > 1, KD_HAS_STRIDE) |
         bit_if(stride < span, KD_HAS_OVERLAP) | bit_if(stride > span, KD_HAS_GAPS) |
         bit_if(size != shape->size[KD_SPATIAL], KD_HAS_OBLONG) |
         bit_if(size >= 16, KD_HAS_LONG_AXIS);
}

static kd_features storage_features(const kd_shape *shape, kd_operand operand) {
  const kd_storage *storage = &shape->storage[operand];
  int64_t elements = kd_operand_count(shape, operand);
  kd_features features = bit_if(storage->place > 0, KD_HAS_OFFSET);
  if (shape->layout == KD_STRIDED) {
    elements = kd_max(elements, kd_operand_extent(shape, operand));
    for (int axis = 0; storage->has_strides && axis < KD_SPATIAL + shape->window.rank; axis++)
      features |= bit_if(storage->stride[axis] == 0, KD_HAS_SHARED);
  }
  return features | bit_if(elements >= 1 << 15, KD_HAS_LARGE) |
         bit_if(elements >= (int64_t)1 << 31, KD_HAS_HUGE);
}

kd_features kd_shape_features(const kd_shape *shape) {
  kd_shape dropping;
  if (shape->keep_last) {
    dropping = *shape;
    dropping.keep_last = false;
    shape = &dropping;
  }
  const kd_window *window = &shape->window;
  const int64_t n = shape->size[KD_N], c = shape->size[KD_C], taps = kd_shape_taps(shape);
  kd_features features =
      KD_OP_BIT(shape->op) | KD_DTYPE_BIT(shape->dtype) | KD_LAYOUT_BIT(shape->layout) |
      KD_RANK_BIT(window->rank) |
      bit_if(kd_ops[shape->op].averages,
             window->count_pad ? KD_HAS_COUNT_PAD : KD_HAS_EXCLUDE_PAD) |
      bit_if(window->ceil_mode, KD_HAS_CEIL) |
      bit_if(window->padding == KD_PAD_EXPLICIT, KD_HAS_EXPLICIT) |
      bit_if(window->padding == KD_PAD_SAME_UPPER, KD_HAS_SAME_UPPER) |
      bit_if(window->padding == KD_PAD_SAME_LOWER, KD_HAS_SAME_LOWER) |
      bit_if(n == 0 || c == 0, KD_HAS_EMPTY_TENSOR) |
      bit_if(kd_has_empty_window(shape), KD_HAS_EMPTY_WINDOW) | bit_if(taps == 1, KD_HAS_ONE_TAP) |
      bit_if(taps > 32, KD_HAS_MANY_TAPS) | bit_if(n > 1, KD_HAS_BATCH) |
      bit_if(c > 1, KD_HAS_CHANNELS) | bit_if(c >= 4, KD_HAS_MANY_CHANNELS) |
      bit_if(c % 4 != 0, KD_HAS_CHANNEL_TAIL) | bit_if(shape->flaw.present, KD_HAS_INVALID) |
      bit_if(shape->repeat > 1, KD_HAS_SEQUENCE);
  for (int axis = 0; axis < window->rank; axis++) features |= axis_features(shape, axis);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_uses(shape->op, operand)) features |= storage_features(shape, operand);

  const kd_features odd_pads = KD_BIT(KD_HAS_UNEVEN_PADS) | KD_BIT(KD_HAS_WIDE_PADS);
  const kd_features empty = KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1);
  return features | bit_if(features & odd_pads, KD_HAS_ANY_PADDING) |
         bit_if(features & empty, KD_HAS_EMPTY);
}

kd_features kd_value_features(const kd_values *values) {
  const kd_dtype_info *type = &kd_dtypes[values->dtype];
  const long double extreme = kd_is_float(values->dtype) ? fminl(type->highest / 2, 0x1p127L)
                              : type->lowest < 0         ? fminl(type->highest, 0x1p24L)
                                                         : type->highest;
  unsigned found = 0;
  for (int64_t slot = 0; slot < values->stored; slot++) {
    const long double value = kd_decode(values->dtype, kd_stored_bits(values, slot));
    const long double magnitude = fabsl(value);
    kd_feature feature = KD_FEATURES;
    if (isnan(value))
      feature = KD_HAS_NAN;
    else if (magnitude > extreme)
      feature = !isinf(value) ? KD_HAS_EXTREME
                : value > 0   ? KD_HAS_INFINITY
                              : KD_HAS_NEGATIVE_INFINITY;
    else if (magnitude < type->least_normal && value != 0)
      feature = KD_HAS_SUBNORMAL;
    found |= 1U << (feature - KD_HAS_NAN) | (unsigned)(value < 0) << (KD_HAS_NEGATIVE - KD_HAS_NAN);
  }
  return (kd_features)found << KD_HAS_NAN & KD_VALUE_FEATURES;
}

kd_features kd_case_features(const kd_case *call) {
  kd_features features = kd_shape_features(&call->shape);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(call->shape.op, operand) && !kd_operands[operand].indexes)
      features |= kd_value_features(&call->values[operand]);
  return features;
}

kd_features kd_sequence_features(const kd_sequence *sequence) {
  kd_features features = bit_if(sequence->count > 1, KD_HAS_SEQUENCE);
  for (int call = 0; call < sequence->count; call++)
    features |= kd_case_features(&sequence->calls[call]);
  return features;
}

kd_features kd_group_of(kd_feature feature) {
  const kd_features groups[] = {KD_ALL_OPS, KD_ALL_DTYPES, KD_ALL_LAYOUTS, KD_ALL_RANKS,
                                KD_ALL_DIVISORS};
  for (int group = 0; group < KD_COUNT(groups); group++)
    if (kd_has(groups[group], feature)) return groups[group];
  return 0;
}
