/* Convolution: pooling's window, over the channels of a group, once for each filter. */
#include <inttypes.h>

#include "case/family.h"

static void size_output(const kd_shape *shape, int64_t size[KD_AXES]) {
  size[KD_C] = shape->filters;
}

static bool divides_channels(const kd_shape *shape, int64_t groups) {
  return groups >= 1 && shape->size[KD_C] % groups == 0 && shape->filters % groups == 0;
}

static bool check(const kd_shape *shape, kd_error *error) {
  if (!kd_check_range("groups", shape->groups, 1, error) ||
      !kd_check_range("m", shape->filters, 1, error))
    return false;
  if (shape->window.ceil_mode) return kd_fail(error, "a convolution has no ceil mode");
  if (!divides_channels(shape, shape->groups))
    return kd_fail(error, "groups=%" PRId64 " must divide both c=%" PRId64 " and m=%" PRId64,
                   shape->groups, shape->size[KD_C], shape->filters);
  return kd_operand_count(shape, KD_W) <= KD_MAX_STORED ||
         kd_fail(error, "w is past the limit of 2^27 elements");
}

static bool is_invalid(const kd_shape *shape) {
  return shape->invalid.attribute == KD_GROUPS ? !divides_channels(shape, shape->invalid.value)
                                               : kd_pooling.is_invalid(shape);
}

static kd_features features_of(const kd_shape *shape) {
  return kd_pooling.features(shape) | kd_bit_if(shape->groups > 1, KD_HAS_GROUPS) |
         kd_bit_if(shape->has_bias, KD_HAS_BIAS) |
         kd_bit_if(shape->size[KD_C] > shape->groups, KD_HAS_MIXING) |
         kd_bit_if(shape->filters > shape->groups, KD_HAS_FILTERS) |
         kd_bit_if(shape->filters >= 4, KD_HAS_MANY_FILTERS) |
         kd_bit_if(shape->filters % 4 != 0, KD_HAS_FILTER_TAIL);
}

/* A depthwise convolution loses groups, and any other the channels within each. */
static void divide_channels(kd_shape *shape, int64_t divisor) {
  const int64_t inputs = shape->size[KD_C] / shape->groups,
                outputs = shape->filters / shape->groups;
  const bool depthwise = inputs == 1 && shape->groups > 1;
  if (depthwise) shape->groups = kd_divided(shape->groups, divisor);
  shape->size[KD_C] = shape->groups * kd_divided(inputs, divisor);
  shape->filters = shape->groups * (depthwise ? outputs : kd_divided(outputs, divisor));
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  shape->groups = 1;
  if (!kd_parse_sizes(keys, shape) || !kd_parse_count(keys, "groups", 1, &shape->groups))
    return false;
  shape->filters = shape->groups;
  shape->has_bias = kd_reads(shape->op, KD_BIAS) && kd_take_key(keys, "bias");
  return kd_parse_count(keys, "m", 1, &shape->filters) && kd_parse_window(keys, shape);
}

static void print(FILE *out, const kd_shape *shape) {
  kd_print_planes(out, shape);
  fprintf(out, " m=%" PRId64, shape->filters);
  if (shape->groups > 1) fprintf(out, " groups=%" PRId64, shape->groups);
  kd_print_window(out, shape);
}

const kd_family_info kd_convolution = {.most_work = 44, /* a costly output is judged at a sample */
                                       .own_features =
                                           KD_WINDOW_FEATURES | KD_BIT(KD_HAS_GROUPS) |
                                           KD_BITS(KD_HAS_MIXING, KD_HAS_FILTER_TAIL + 1),
                                       .size_output = size_output,
                                       .check = check,
                                       .is_invalid = is_invalid,
                                       .features = features_of,
                                       .divide_channels = divide_channels,
                                       .parse = parse,
                                       .print = print};
