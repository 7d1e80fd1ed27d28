#include "case/feature.h"

#include <math.h>

#include "case/window/family.h"

static kd_features storage_features(const kd_shape *shape, kd_operand operand) {
  const kd_storage *storage = &shape->storage[operand];
  int64_t elements = kd_operand_count(shape, operand);
  kd_features features = kd_bit_if(storage->place > 0, KD_HAS_OFFSET);
  if (shape->layout == KD_STRIDED) {
    elements = kd_max(elements, kd_operand_extent(shape, operand));
    for (int axis = 0; storage->has_strides && axis < kd_operand_axes(shape, operand); axis++)
      features |= kd_bit_if(storage->stride[axis] == 0, KD_HAS_SHARED);
  }
  return features | kd_bit_if(elements >= 1 << 15, KD_HAS_LARGE) |
         kd_bit_if(elements >= (int64_t)1 << 31, KD_HAS_HUGE);
}

static kd_features size_features(const kd_shape *shape) {
  const int axes = kd_axes_of(shape), first = axes > KD_SPATIAL ? KD_SPATIAL : 0;
  const int64_t *size = shape->size;
  kd_features features = kd_bit_if(kd_operand_count(shape, KD_X) == 0, KD_HAS_EMPTY_TENSOR);
  for (int axis = first; axis < axes; axis++)
    features |= kd_bit_if(size[axis] != size[first], KD_HAS_OBLONG) |
                kd_bit_if(size[axis] >= 16, KD_HAS_LONG_AXIS);
  if (!first) return features;
  return features | kd_bit_if(size[KD_N] > 1, KD_HAS_BATCH) |
         kd_bit_if(size[KD_C] > 1, KD_HAS_CHANNELS) |
         kd_bit_if(size[KD_C] >= 4, KD_HAS_MANY_CHANNELS) |
         kd_bit_if(size[KD_C] % 4 != 0, KD_HAS_CHANNEL_TAIL);
}

kd_features kd_shape_features(const kd_shape *shape) {
  kd_shape dropping;
  if (shape->keep_last) {
    dropping = *shape;
    dropping.keep_last = false;
    shape = &dropping;
  }
  kd_features features = KD_OP_BIT(shape->op) | KD_DTYPE_BIT(shape->dtype) |
                         KD_LAYOUT_BIT(shape->layout) | KD_RANK_BIT(kd_rank_of(shape)) |
                         size_features(shape) | kd_family_of(shape)->features(shape) |
                         kd_bit_if(shape->invalid.present, KD_HAS_INVALID) |
                         kd_bit_if(shape->repeat > 1, KD_HAS_SEQUENCE);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_carries(shape, operand)) features |= storage_features(shape, operand);
  return features |
         kd_bit_if(features & KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1), KD_HAS_EMPTY);
}

kd_features kd_features_for(kd_op op) {
  const kd_features common =
      KD_ALL_LAYOUTS | (KD_ALL_RANKS & ~KD_RANK_BIT(KD_OTHER_RANK)) | KD_BIT(KD_HAS_EMPTY) |
      KD_BIT(KD_HAS_HUGE) | KD_BIT(KD_HAS_EMPTY_TENSOR) | KD_BITS(KD_HAS_BATCH, KD_HAS_SHARED + 1) |
      KD_BITS(KD_HAS_SEQUENCE, KD_FEATURES);
  return common | KD_OP_BIT(op) | (kd_features)(kd_ops[op].dtypes >> 1) << KD_FIRST_DTYPE |
         kd_family_of_op(op)->own_features | (kd_ops[op].averages ? KD_ALL_DIVISORS : 0) |
         kd_bit_if(kd_reads(op, KD_BIAS), KD_HAS_BIAS);
}

kd_features kd_features_for_all(kd_features features, bool kindred) {
  unsigned families = 0;
  kd_features possible = 0;
  for (kd_op op = 1; op < KD_OPS && kindred; op++)
    if (features & KD_OP_BIT(op)) families |= 1U << kd_ops[op].family;
  for (kd_op op = 1; op < KD_OPS; op++)
    if (features & KD_OP_BIT(op) || families >> kd_ops[op].family & 1)
      possible |= kd_features_for(op);
  return possible;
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

kd_features kd_number_features(kd_dtype dtype, uint64_t bits) {
  return kd_value_features(
      &(kd_values){dtype, .count = 1, .stored = 1, .data = (unsigned char *)&bits});
}

kd_features kd_case_features(const kd_case *call) {
  kd_features features = kd_shape_features(&call->shape);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(call->shape.op, operand) && !kd_operands[operand].indexes)
      features |= kd_value_features(&call->values[operand]);
  return features;
}

kd_features kd_sequence_features(const kd_sequence *sequence) {
  kd_features features = kd_bit_if(sequence->count > 1, KD_HAS_SEQUENCE);
  for (int call = 0; call < sequence->count; call++)
    features |= kd_case_features(&sequence->calls[call]);
  return features;
}

kd_features kd_group_of(kd_feature feature) {
  const kd_features groups[] = {KD_ALL_OPS,   KD_ALL_DTYPES,   KD_ALL_LAYOUTS,
                                KD_ALL_RANKS, KD_ALL_DIVISORS, KD_ALL_MODES};
  for (int group = 0; group < KD_COUNT(groups); group++)
    if (kd_has(groups[group], feature)) return groups[group];
  return 0;
}

kd_features kd_evidence_for(kd_feature feature) {
  switch (feature) {
  case KD_HAS_DILATION: return KD_BIT(KD_HAS_SPREAD_TAPS);
  case KD_HAS_CEIL: return KD_BIT(KD_HAS_OVERHANG);
  case KD_HAS_ANY_PADDING: return KD_BIT(KD_HAS_PADDING) | KD_BIT(KD_HAS_UNEVEN_PADS);
  case KD_HAS_COUNT_PAD:
  case KD_HAS_EXCLUDE_PAD: return KD_BIT(KD_HAS_PADDING);
  default: return 0;
  }
}

bool kd_may_be_refused(const kd_shape *shape) {
  const kd_features features = kd_shape_features(shape);
  return kd_has(features, KD_HAS_EMPTY_TENSOR) || kd_operand_count(shape, KD_Y) == 0 ||
         kd_has_empty_window(shape) || kd_has(features, KD_HAS_LAPS);
}
