/* Pooling under a window that slides. */
#include "case/family.h"

static bool is_invalid(const kd_shape *shape) {
  const kd_invalid_attribute *invalid = &shape->invalid;
  return invalid->attribute < KD_ATTRIBUTES &&
         invalid->value < kd_attributes[invalid->attribute].minimum;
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
    features |= kd_bit_if(values[axis] != values[0], KD_HAS_RECTANGULAR) |
                kd_bit_if(values[axis] >= 1 << 15, KD_HAS_LARGE);
  }
  return features | kd_bit_if(before || after, KD_HAS_PADDING) |
         kd_bit_if(before != after, KD_HAS_UNEVEN_PADS) |
         kd_bit_if(kd_max(before, after) > span / 2, KD_HAS_WIDE_PADS) |
         kd_bit_if(window->dilation[axis] > 1, KD_HAS_DILATION) |
         kd_bit_if(span > window->kernel[axis], KD_HAS_SPREAD_TAPS) |
         kd_bit_if(windows > 0 && (windows - 1) * stride > room, KD_HAS_OVERHANG) |
         kd_bit_if(rounded_up > windows, KD_HAS_DROPPED) |
         kd_bit_if(windows == 0, KD_HAS_NO_WINDOWS) |
         kd_bit_if(window->kernel[axis] > 3, KD_HAS_LONG_KERNEL) |
         kd_bit_if(span > size, KD_HAS_KERNEL_PAST) | kd_bit_if(stride > 1, KD_HAS_STRIDE) |
         kd_bit_if(stride < span, KD_HAS_OVERLAP) | kd_bit_if(stride > span, KD_HAS_GAPS);
}

static kd_features features_of(const kd_shape *shape) {
  const kd_window *window = &shape->window;
  const int64_t taps = kd_shape_taps(shape);
  kd_features features = kd_bit_if(kd_ops[shape->op].averages,
                                   window->count_pad ? KD_HAS_COUNT_PAD : KD_HAS_EXCLUDE_PAD) |
                         kd_bit_if(window->ceil_mode, KD_HAS_CEIL) |
                         kd_bit_if(window->padding == KD_PAD_EXPLICIT, KD_HAS_EXPLICIT) |
                         kd_bit_if(window->padding == KD_PAD_SAME_UPPER, KD_HAS_SAME_UPPER) |
                         kd_bit_if(window->padding == KD_PAD_SAME_LOWER, KD_HAS_SAME_LOWER) |
                         kd_bit_if(kd_has_empty_window(shape), KD_HAS_EMPTY_WINDOW) |
                         kd_bit_if(taps == 1, KD_HAS_ONE_TAP) |
                         kd_bit_if(taps > 32, KD_HAS_MANY_TAPS);
  for (int axis = 0; axis < window->rank; axis++) features |= axis_features(shape, axis);
  return features | kd_bit_if(features & KD_BITS(KD_HAS_UNEVEN_PADS, KD_HAS_WIDE_PADS + 1),
                              KD_HAS_ANY_PADDING);
}

static bool parse_padding(kd_keys *keys, kd_window *window) {
  const kd_key *key = kd_take_key(keys, "pad");
  if (!key) return true;
  const kd_word word = kd_only_word(key);
  if ((window->padding = kd_find_name(kd_paddings, KD_PADDINGS, word.text))) return true;
  if (word.text[0] >= 'A') return kd_key_fail(keys, key, "give valid, same, same_lower or numbers");
  window->padding = KD_PAD_EXPLICIT;
  return kd_key_pads(keys, key, window->rank, window->pad_before, window->pad_after);
}

bool kd_parse_window(kd_keys *keys, kd_shape *shape) {
  kd_window *window = &shape->window;
  for (kd_attribute attribute = 0; attribute < KD_PAD_BEFORE; attribute++)
    if (!kd_parse_attribute(keys, attribute, attribute == KD_KERNEL, window)) return false;
  return parse_padding(keys, window) && kd_parse_switch(keys, "ceil", &window->ceil_mode);
}

static bool parse(kd_keys *keys, kd_shape *shape) {
  if (!kd_parse_sizes(keys, shape) || !kd_parse_window(keys, shape) ||
      !kd_parse_switch(keys, "count_pad", &shape->window.count_pad))
    return false;
  shape->window.count_pad &= kd_ops[shape->op].averages;
  return true;
}

void kd_print_window(FILE *out, const kd_shape *shape) {
  const kd_window *window = &shape->window;
  kd_print_size(out, shape);
  for (kd_attribute attribute = 0; attribute < KD_PAD_BEFORE; attribute++) {
    const int64_t *values = kd_attribute_of(window, attribute);
    bool shown = attribute != KD_DILATION;
    for (int axis = 0; axis < window->rank; axis++) shown |= values[axis] != 1;
    if (!shown) continue;
    fprintf(out, " %s=", kd_attributes[attribute].name);
    kd_print_axes(out, values, window->rank);
  }
  fputs(" pad=", out);
  if (window->padding == KD_PAD_EXPLICIT)
    kd_print_pads(out, window->pad_before, window->pad_after, window->rank);
  else
    fputs(kd_paddings[window->padding].name, out);
}

static void print(FILE *out, const kd_shape *shape) {
  kd_print_planes(out, shape);
  kd_print_window(out, shape);
  if (shape->window.ceil_mode) fputs(" ceil=1", out);
  if (kd_ops[shape->op].averages) fprintf(out, " count_pad=%d", shape->window.count_pad);
}

const kd_family_info kd_pooling = {.most_work = 36,
                                   .own_features = KD_WINDOW_FEATURES | KD_BIT(KD_HAS_CEIL) |
                                                   KD_BIT(KD_HAS_OVERHANG) | KD_BIT(KD_HAS_DROPPED),
                                   .is_invalid = is_invalid,
                                   .features = features_of,
                                   .divide_channels = kd_divide_c,
                                   .parse = parse,
                                   .print = print};
