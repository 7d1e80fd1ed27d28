/* Adaptive pooling, where the number of windows is given and their bounds follow: see kd_reach_of.
 */
#include "case/family.h"

static bool check(const kd_shape *shape, kd_error *error) {
  for (int axis = 0; axis < shape->window.rank; axis++) {
    if (!kd_check_range("out", shape->out[axis], 1, error)) return false;
    if (kd_times(shape->out[axis], shape->size[KD_SPATIAL + axis]) > (int64_t)1 << 62)
      return kd_fail(error, "size times out is past the limit of 2^62");
  }
  return true;
}

static kd_features features_of(const kd_shape *shape) {
  const int64_t taps = kd_shape_taps(shape);
  kd_features features =
      kd_bit_if(taps == 1, KD_HAS_ONE_TAP) | kd_bit_if(taps > 32, KD_HAS_MANY_TAPS);
  for (int axis = 0; axis < shape->window.rank; axis++) {
    const int64_t size = shape->size[KD_SPATIAL + axis], out = shape->out[axis];
    features |= kd_bit_if(out != shape->out[0], KD_HAS_RECTANGULAR) |
                kd_bit_if(out > 1, KD_HAS_WINDOWS) | kd_bit_if(size % out != 0, KD_HAS_RAGGED) |
                kd_bit_if(out > size, KD_HAS_UPSAMPLING);
  }
  return features;
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  if (!kd_parse_sizes(keys, shape)) return false;
  const kd_key *key = kd_need_key(keys, "out");
  return key && kd_key_axes(keys, key, shape->window.rank, true, shape->out) &&
         kd_at_least(keys, key, "an output size", shape->out, shape->window.rank, 1);
}

static void print(FILE *out, const kd_shape *shape) {
  kd_print_planes(out, shape);
  kd_print_size(out, shape);
  fputs(" out=", out);
  kd_print_axes(out, shape->out, shape->window.rank);
}

const kd_family_info kd_adaptive = {
    .most_work = 36,
    .own_features = KD_BIT(KD_HAS_RECTANGULAR) | KD_BIT(KD_HAS_ONE_TAP) | KD_BIT(KD_HAS_MANY_TAPS) |
                    KD_BITS(KD_HAS_WINDOWS, KD_HAS_UPSAMPLING + 1),
    .check = check,
    .features = features_of,
    .divide_channels = kd_divide_c,
    .parse = parse,
    .print = print};
