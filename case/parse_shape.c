/* The keys of a case file that give a call's shape. */
#include <stdlib.h>
#include <strings.h>

#include "case/family.h"

/* What a key gives for each axis, such as "7" or "0:1", however the axes were separated. */
static bool parse_types(kd_keys *keys, kd_shape *shape) {
  const kd_key *key = kd_take_key(keys, "dtype");
  if (key) shape->dtype = kd_dtype_named(kd_only_word(key).text);
  if (key && !kd_takes_dtype(shape->op, shape->dtype)) {
    char names[128] = "";
    for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++)
      if (kd_takes_dtype(shape->op, dtype))
        kd_append(names, sizeof names, " %s", kd_dtypes[dtype].name);
    return kd_key_fail(keys, key, "%s takes:%s", kd_ops[shape->op].name, names);
  }
  if (!(key = kd_take_key(keys, "layout"))) return true;
  shape->layout = kd_find_name(kd_layouts, KD_LAYOUTS, kd_only_word(key).text);
  return shape->layout ||
         kd_key_fail(keys, key,
                     kd_is_formula(shape->op) ? "a layout is dense or strided"
                                              : "a layout is nchw, nhwc or strided");
}

bool kd_parse_sizes(kd_keys *keys, kd_shape *shape) {
  const kd_key *key = kd_need_key(keys, "size");
  if (!key) return false;
  const int rank = shape->window.rank = kd_count_axes(key);
  if (rank < 1 || rank > KD_MAX_SPATIAL)
    return kd_key_fail(keys, key, "give 1 to %d spatial axes, without n and c", KD_MAX_SPATIAL);
  int64_t *size = shape->size + KD_SPATIAL;
  return kd_key_axes(keys, key, rank, false, size) &&
         kd_at_least(keys, key, "a size", size, rank, 1) &&
         kd_parse_count(keys, "n", 0, &shape->size[KD_N]) &&
         kd_parse_count(keys, "c", 0, &shape->size[KD_C]);
}

bool kd_parse_attribute(kd_keys *keys, kd_attribute attribute, bool needed, kd_window *window) {
  const kd_attribute_info *info = &kd_attributes[attribute];
  int64_t *values = kd_attribute_of(window, attribute);
  char noun[KD_WORD_SIZE];
  snprintf(noun, sizeof noun, "a %s", info->name);
  const kd_key *key = needed ? kd_need_key(keys, info->name) : kd_take_key(keys, "%s", info->name);
  if (!key) return !needed;
  return kd_key_axes(keys, key, window->rank, true, values) &&
         kd_at_least(keys, key, noun, values, window->rank, info->minimum);
}

static bool parse_storage(kd_keys *keys, kd_shape *shape, kd_operand operand) {
  kd_storage *storage = &shape->storage[operand];
  const int axes = kd_operand_axes(shape, operand);
  const kd_key *key = kd_take_key(keys, "%s.strides", kd_operand_name(shape->op, operand));
  storage->has_strides = key;
  if (key && shape->layout != KD_STRIDED) return kd_key_fail(keys, key, "needs layout=strided");
  if (key && !(kd_key_axes(keys, key, axes, false, storage->stride) &&
               kd_at_least(keys, key, "a tensor's stride", storage->stride, axes, 0)))
    return false;

  if (!(key = kd_take_key(keys, "%s.place", kd_operand_name(shape->op, operand)))) return true;
  const kd_word word = kd_only_word(key);
  int64_t place = kd_among(word.text, "end") ? KD_AT_END : KD_AT_START;
  if (!kd_among(word.text, "start end") &&
      !(kd_parse_integer(word.text, &place) && place >= 0 && place <= KD_MAX_PLACE))
    return kd_key_fail(keys, key, "give start, end or 0 to %d elements", KD_MAX_PLACE);
  storage->place = (int32_t)place;
  return true;
}

/* invalid=ATTRIBUTE:VALUE or invalid=ATTRIBUTE:VALUE@AXIS */
static bool parse_invalid(kd_keys *keys, kd_invalid_attribute *invalid) {
  const kd_key *key = kd_take_key(keys, "invalid");
  if (!key) return true;
  kd_word word = kd_only_word(key);
  char *rest = word.text;
  const char *name = strsep(&rest, ":"), *value = strsep(&rest, "@");
  int64_t axis = 0;
  while (invalid->attribute < KD_ALL_ATTRIBUTES &&
         !kd_among(name, kd_attributes[invalid->attribute].name))
    invalid->attribute++;
  invalid->present = invalid->attribute < KD_ALL_ATTRIBUTES && value &&
                     kd_parse_integer(value, &invalid->value) &&
                     (!rest || kd_parse_integer(rest, &axis)) && axis >= 0 && axis < KD_MAX_SPATIAL;
  invalid->axis = (int32_t)axis;
  return invalid->present ||
         kd_key_fail(keys, key,
                     "give an attribute, a value that it must not have and perhaps an axis "
                     "from 0, as in stride:0 or pad_before:-1@1");
}

static bool parse_running(kd_keys *keys, kd_shape *shape) {
  int64_t repeat = 1;
  if (!kd_parse_count(keys, "repeat", 1, &repeat)) return false;
  if (repeat > KD_MAX_REPEAT) return kd_fail(keys->error, "repeat is past the limit of 2^20");
  shape->repeat = (int32_t)repeat;
  const kd_key *key = kd_take_key(keys, "junk");
  if (!key) return true;
  const kd_word word = kd_only_word(key);
  char *end;
  const unsigned long junk = strtoul(word.text, &end, 0);
  shape->junk = (uint8_t)junk;
  return (end != word.text && !*end && junk <= UINT8_MAX) ||
         kd_key_fail(keys, key, "give one byte, such as 0xff");
}

bool kd_parse_shape(kd_keys *keys, kd_op op, const kd_profile *profile, kd_shape *shape) {
  *shape = kd_shape_default(op, 1);
  if (!kd_family_of(shape)->parse(keys, shape) || !parse_types(keys, shape) ||
      !parse_invalid(keys, &shape->invalid) || !parse_running(keys, shape))
    return false;
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    if (!parse_storage(keys, shape, operand)) return false;
  }
  shape->keep_last = kd_rules_for(profile, shape).of[KD_LAST_WINDOW] == KD_KEEP;
  keys->line = keys->call_line;
  return kd_shape_check(shape, keys->error);
}
