/* The max across channels. Its window has one tap in space. */
#include <inttypes.h>

#include "case/family.h"

static void size_output(const kd_shape *shape, int64_t size[KD_AXES]) {
  size[KD_C] /= shape->depth;
}

static bool check(const kd_shape *shape, kd_error *error) {
  if (!kd_check_range("depth", shape->depth, 1, error)) return false;
  if (shape->size[KD_C] % shape->depth != 0)
    return kd_fail(error, "depth=%" PRId64 " must divide c=%" PRId64, shape->depth,
                   shape->size[KD_C]);
  for (int axis = 0; axis < shape->window.rank; axis++)
    if (shape->window.kernel[axis] > 1 || shape->window.stride[axis] > 1)
      return kd_fail(error, "kernel and stride must be 1: a window spans depth or space, not both");
  return true;
}

static bool is_invalid(const kd_shape *shape) {
  const int64_t value = shape->invalid.value;
  switch (shape->invalid.attribute) {
  case KD_DEPTH: return value < 1 || shape->size[KD_C] % value != 0;
  case KD_DEPTH_STRIDE: return value != shape->depth;
  case KD_KERNEL:
  case KD_STRIDE: return value < 1 || (value > 1 && shape->depth > 1);
  default: return false;
  }
}

static kd_features features_of(const kd_shape *shape) {
  return kd_bit_if(shape->depth == 1, KD_HAS_ONE_TAP) |
         kd_bit_if(shape->depth > 3, KD_HAS_LONG_KERNEL) |
         kd_bit_if(shape->depth > 32, KD_HAS_MANY_TAPS) |
         kd_bit_if(shape->size[KD_C] > shape->depth, KD_HAS_WINDOWS);
}

static void divide_channels(kd_shape *shape, int64_t divisor) {
  shape->size[KD_C] = kd_divided(shape->size[KD_C] / shape->depth, divisor) * shape->depth;
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  return kd_parse_sizes(keys, shape) && kd_need_key(keys, "depth") &&
         kd_parse_count(keys, "depth", 1, &shape->depth) &&
         kd_parse_attribute(keys, KD_KERNEL, false, &shape->window) &&
         kd_parse_attribute(keys, KD_STRIDE, false, &shape->window);
}

static void print(FILE *out, const kd_shape *shape) {
  kd_print_planes(out, shape);
  kd_print_size(out, shape);
  fprintf(out, " depth=%" PRId64, shape->depth);
}

const kd_family_info kd_across_depth = {.most_work = 36,
                                        .own_features =
                                            KD_BITS(KD_HAS_ONE_TAP, KD_HAS_MANY_TAPS + 1) |
                                            KD_BIT(KD_HAS_WINDOWS) | KD_BIT(KD_HAS_INVALID),
                                        .size_output = size_output,
                                        .check = check,
                                        .is_invalid = is_invalid,
                                        .features = features_of,
                                        .divide_channels = divide_channels,
                                        .parse = parse,
                                        .print = print};
