#include "case/feature.h"

#include <math.h>
#include <sys/param.h>

#include "case/family.h"

const char *const kd_tier_names[KD_TIERS] = {"ordinary", "extreme", "nonfinite"};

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
  kd_features features = KD_BIT(KD_HAS_OPERATOR) | KD_DTYPE_BIT(shape->dtype) |
                         kd_family_of(shape)->features(shape) |
                         kd_bit_if(shape->invalid.present, KD_HAS_INVALID) |
                         kd_bit_if(shape->repeat > 1, KD_HAS_SEQUENCE);
  if (!kd_is_formula(shape->op))
    features |=
        KD_LAYOUT_BIT(shape->layout) | KD_RANK_BIT(kd_rank_of(shape)) | size_features(shape);
  KD_EACH_OPERAND(operand, kd_placed(shape)) features |= storage_features(shape, operand);
  return features |
         kd_bit_if(features & KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1), KD_HAS_EMPTY);
}

static kd_features declared_features(const kd_formula *formula) {
  const kd_features sizes = KD_BIT(kd_min(formula->sizes, KD_FEATURED_SIZES)) - 1;
  return KD_BIT(KD_HAS_VIEWS) | sizes << KD_FIRST_SIZE | sizes << KD_FIRST_LONG_SIZE |
         (kd_features)formula->optional << KD_FIRST_OPERAND |
         KD_BITS(KD_FIRST_SETTING, KD_FIRST_SETTING + formula->attributes);
}

kd_features kd_features_for(kd_op op) {
  const kd_features common = KD_BIT(KD_HAS_HUGE) | KD_BITS(KD_HAS_LARGE, KD_HAS_SHARED + 1) |
                             KD_BITS(KD_HAS_SEQUENCE, KD_FEATURES) |
                             (kd_features)(kd_ops[op].dtypes >> 1) << KD_FIRST_DTYPE;
  if (kd_is_formula(op)) return common | declared_features(kd_ops[op].formula);
  return common | KD_ALL_LAYOUTS | (KD_ALL_RANKS & ~KD_RANK_BIT(KD_OTHER_RANK)) |
         KD_BIT(KD_HAS_EMPTY) | KD_BIT(KD_HAS_EMPTY_TENSOR) | KD_BITS(KD_HAS_BATCH, KD_HAS_LARGE) |
         kd_family_of_op(op)->own_features | (kd_ops[op].averages ? KD_ALL_DIVISORS : 0) |
         kd_bit_if(kd_reads(op, KD_BIAS), KD_HAS_BIAS);
}

kd_features kd_features_for_all(kd_op_set ops) {
  kd_features possible = 0;
  KD_EACH_OP(op, ops) possible |= kd_features_for(op);
  return possible;
}

/* The bits of floats rise with their magnitudes, and a loop over those can be vectorised. */
#define FEATURES_OF_FLOATS(width)                                                                  \
  KD_VECTORISED kd_features features_of_floats_##width(const kd_values *values, double least,      \
                                                       double most, kd_feature too_small) {        \
    typedef int##width##_t word;                                                                   \
    typedef uint##width##_t natural;                                                               \
    const word low = (word)kd_encode_double(values->dtype, least),                                 \
               high = (word)kd_encode_double(values->dtype, most),                                 \
               infinite = (word)kd_encode_double(values->dtype, INFINITY);                         \
    word largest = 0, largest_finite = 0, highest = 0;                                             \
    natural lowest = 0, least_but_one = UINT##width##_MAX;                                         \
    for (int64_t i = 0; i < values->stored; i++) {                                                 \
      word bits;                                                                                   \
      memcpy(&bits, values->data + i * sizeof bits, sizeof bits);                                  \
      const word size = bits & INT##width##_MAX, number = size > infinite ? 0 : bits;              \
      const word finite = size < infinite ? size : 0;                                              \
      largest = MAX(largest, size);                                                                \
      largest_finite = MAX(largest_finite, finite);                                                \
      highest = MAX(highest, number);                                                              \
      lowest = MAX(lowest, (natural)number);                                                       \
      least_but_one = MIN(least_but_one, (natural)(size - 1));                                     \
    }                                                                                              \
    return kd_bit_if(largest > infinite, KD_HAS_NAN) |                                             \
           kd_bit_if(highest == infinite, KD_HAS_INFINITY) |                                       \
           kd_bit_if((word)lowest == (infinite | INT##width##_MIN), KD_HAS_NEGATIVE_INFINITY) |    \
           kd_bit_if(largest_finite > high, KD_HAS_EXTREME) |                                      \
           kd_bit_if(least_but_one < (natural)(low - 1), too_small) |                              \
           kd_bit_if(lowest > (natural)INT##width##_MIN, KD_HAS_NEGATIVE);                         \
  }
FEATURES_OF_FLOATS(16)
FEATURES_OF_FLOATS(32)
FEATURES_OF_FLOATS(64)

static kd_features features_of_integers(const kd_values *values, double most) {
  bool large = false, negative = false;
  for (int64_t slot = 0; slot < values->stored; slot++) {
    const double value = kd_decode_double(values->dtype, kd_stored_bits(values, slot));
    large |= fabs(value) > most;
    negative |= value < 0;
  }
  return kd_bit_if(large, KD_HAS_EXTREME) | kd_bit_if(negative, KD_HAS_NEGATIVE);
}

static kd_features features_of_values(kd_op op, const kd_values *values) {
  const kd_dtype_info *type = &kd_dtypes[values->dtype];
  const bool by_tier = kd_is_formula(op);
  const double most = by_tier                      ? KD_MOST_ORDINARY
                      : kd_is_float(values->dtype) ? fmin((double)type->highest / 2, 0x1p127)
                      : type->lowest < 0           ? fmin((double)type->highest, 0x1p24)
                                                   : (double)type->highest;
  if (!kd_is_float(values->dtype)) return features_of_integers(values, most);
  const double least = by_tier ? KD_LEAST_ORDINARY : (double)type->least_normal;
  const kd_feature too_small = by_tier ? KD_HAS_EXTREME : KD_HAS_SUBNORMAL;
  return type->bytes == 2   ? features_of_floats_16(values, least, most, too_small)
         : type->bytes == 4 ? features_of_floats_32(values, least, most, too_small)
                            : features_of_floats_64(values, least, most, too_small);
}

kd_features kd_number_features(kd_op op, kd_dtype dtype, uint64_t bits) {
  return features_of_values(
      op, &(kd_values){dtype, .count = 1, .stored = 1, .data = (unsigned char *)&bits});
}

kd_features kd_value_features(const kd_case *call) {
  const kd_op op = call->shape.op;
  kd_features features = 0;
  KD_EACH_OPERAND(operand, kd_ops[op].inputs) {
    if (!kd_holds_indexes(op, operand)) features |= features_of_values(op, &call->values[operand]);
  }
  return features;
}

kd_features kd_case_features(const kd_case *call) {
  return kd_shape_features(&call->shape) | kd_value_features(call);
}

kd_features kd_sequence_features(const kd_sequence *sequence) {
  kd_features features = kd_bit_if(sequence->count > 1, KD_HAS_SEQUENCE);
  for (int call = 0; call < sequence->count; call++)
    features |= kd_case_features(&sequence->calls[call]);
  return features;
}

kd_features kd_group_of(kd_feature feature) {
  const kd_features groups[] = {KD_ALL_DTYPES, KD_ALL_LAYOUTS, KD_ALL_RANKS, KD_ALL_DIVISORS,
                                KD_ALL_MODES};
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

bool kd_is_huge_and_dense(const kd_shape *shape) {
  enum { MANY = 1 << 28 };
  return !kd_is_formula(shape->op) && kd_has(kd_shape_features(shape), KD_HAS_HUGE) &&
         kd_max(kd_shape_terms(shape), kd_operand_count(shape, kd_main_output(shape->op))) >= MANY;
}

bool kd_may_be_refused(const kd_shape *shape) {
  if (kd_is_formula(shape->op)) return false;
  const kd_features features = kd_shape_features(shape);
  return kd_has(features, KD_HAS_EMPTY_TENSOR) || kd_operand_count(shape, KD_Y) == 0 ||
         kd_has_empty_window(shape) || kd_has(features, KD_HAS_LAPS);
}
