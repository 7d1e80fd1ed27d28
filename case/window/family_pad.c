/* Padding a tensor of any rank. */
#include "case/family.h"
#include "case/window/border.h"

static void size_output(const kd_shape *shape, int64_t size[KD_AXES]) {
  for (int axis = 0; axis < shape->padded_axes; axis++)
    size[axis] += shape->border.before[axis] + shape->border.after[axis];
}

static int64_t wider_pad(const kd_border *border, int axis) {
  return kd_max(border->before[axis], border->after[axis]);
}

static bool check(const kd_shape *shape, kd_error *error) {
  const kd_border *border = &shape->border;
  int64_t pads = 0;
  for (int axis = 0; axis < shape->padded_axes; axis++) {
    if (!kd_check_range("a size", shape->size[axis], 0, error) ||
        !kd_check_range("a pad", border->before[axis], 0, error) ||
        !kd_check_range("a pad", border->after[axis], 0, error))
      return false;
    if (border->mode != KD_CONSTANT && shape->size[axis] == 0 && wider_pad(border, axis) > 0)
      return kd_fail(error, "mode=%s cannot pad an empty axis", kd_modes[border->mode].name);
    pads += border->before[axis] + border->after[axis];
  }
  /* The reference searches the borders for each cell's copies. */
  return !kd_is_gradient(shape->op) || border->mode == KD_CONSTANT ||
         kd_times(kd_operand_count(shape, KD_X), pads) <= (int64_t)1 << kd_bordering.most_work ||
         kd_fail(error, "the elements times the pads are past the limit of 2^%d",
                 kd_bordering.most_work);
}

static kd_features features_of(const kd_shape *shape) {
  const kd_border *border = &shape->border;
  kd_features features = KD_MODE_BIT(border->mode);
  for (int axis = 0; axis < shape->padded_axes; axis++) {
    const int64_t pad = wider_pad(border, axis);
    const bool laps = pad > kd_one_lap(border->mode, shape->size[axis]);
    features |=
        kd_bit_if(laps, KD_HAS_LAPS) | kd_bit_if(laps, KD_HAS_ANY_PADDING) |
        kd_bit_if(pad && axis < KD_SPATIAL && shape->padded_axes > KD_SPATIAL, KD_HAS_OUTER_PADS) |
        kd_bit_if(border->before[axis] != border->after[axis], KD_HAS_LOPSIDED);
  }
  return features;
}

static void divide_channels(kd_shape *shape, int64_t divisor) {
  if (shape->padded_axes > KD_SPATIAL && !wider_pad(&shape->border, KD_C))
    kd_divide_c(shape, divisor);
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  kd_border *border = &shape->border;
  const kd_key *key = kd_need_key(keys, "shape");
  if (!key) return false;
  const int axes = shape->padded_axes = kd_count_axes(key);
  shape->window.rank = 0;
  if (axes < 1 || axes > KD_AXES) return kd_key_fail(keys, key, "give 1 to %d axes", KD_AXES);
  if (!kd_key_axes(keys, key, axes, false, shape->size) ||
      !kd_at_least(keys, key, "a size", shape->size, axes, 0))
    return false;
  key = kd_take_key(keys, "pad");
  if (key && !kd_key_pads(keys, key, axes, border->before, border->after)) return false;
  key = kd_take_key(keys, "mode");
  border->mode = key ? kd_find_name(kd_modes, KD_MODES, kd_only_word(key).text) : KD_CONSTANT;
  if (!border->mode)
    return kd_key_fail(keys, key, "a mode is constant, reflect, symmetric, edge or wrap");
  /* People pass the value whatever the mode or direction, as libraries let them. */
  if (!kd_carries(shape, KD_VALUE)) kd_take_key(keys, "value");
  return true;
}

static void print(FILE *out, const kd_shape *shape) {
  fputs(" shape=", out);
  kd_print_axes(out, shape->size, shape->padded_axes);
  fputs(" pad=", out);
  kd_print_pads(out, shape->border.before, shape->border.after, shape->padded_axes);
  fprintf(out, " mode=%s", kd_modes[shape->border.mode].name);
}

const kd_family_info kd_bordering = {.most_work = 36,
                                     .own_features = KD_RANK_BIT(KD_OTHER_RANK) | KD_ALL_MODES |
                                                     KD_BIT(KD_HAS_ANY_PADDING) |
                                                     KD_BITS(KD_HAS_LAPS, KD_HAS_LOPSIDED + 1),
                                     .size_output = size_output,
                                     .check = check,
                                     .features = features_of,
                                     .divide_channels = divide_channels,
                                     .parse = parse,
                                     .print = print};
