/* The keys of a case file that give a call's shape. */
#include <stdlib.h>
#include <strings.h>

#include "case/window/family.h"

/* What a key gives for each axis, such as "7" or "0:1", however the axes were separated. */
typedef struct {
  int count;
  char text[KD_AXES + 1][KD_WORD_SIZE];
} axis_words;

static axis_words split_axes(const kd_key *key) {
  axis_words axes = {0};
  kd_lexer lexer = key->value;
  for (int64_t i = 0; i < key->words && axes.count <= KD_AXES; i++) {
    kd_word word = kd_next_word(&lexer);
    /* Only between words may an x stand at an end, as in "4 x 4". */
    const size_t length = strlen(word.text);
    if ((i == 0 && strchr("xX", word.text[0])) || strcasestr(word.text, "xx") ||
        (i == key->words - 1 && strchr("xX", word.text[length - 1])))
      return (axis_words){.count = 1};
    char *rest = word.text;
    for (char *part; axes.count <= KD_AXES && (part = strtok_r(rest, "xX", &rest));)
      snprintf(axes.text[axes.count++], KD_WORD_SIZE, "%s", part);
  }
  return axes;
}

int kd_count_axes(const kd_key *key) { return split_axes(key).count; }

static bool check_count(kd_keys *keys, const kd_key *key, int given, int count, bool broadcast) {
  return given == count || (given == 1 && broadcast) ||
         kd_key_fail(keys, key, "give %d number%s%s", count,
                     count == 1 ? "" : "s, one for each axis",
                     broadcast && count > 1 ? ", or one for all" : "");
}

static bool whole_number(kd_keys *keys, const kd_key *key, const char *text, int64_t *value) {
  if (kd_parse_integer(text, value)) return true;
  return *value == INT64_MAX ? kd_key_fail(keys, key, "%.40s is past the limit of 2^34", text)
                             : kd_key_fail(keys, key, "'%.40s' is not a whole number", text);
}

bool kd_key_axes(kd_keys *keys, const kd_key *key, int count, bool broadcast, int64_t *values) {
  const axis_words axes = split_axes(key);
  for (int axis = 0; axis < kd_min(count, axes.count); axis++)
    if (!whole_number(keys, key, axes.text[axis], &values[axis])) return false;
  if (!check_count(keys, key, axes.count, count, broadcast)) return false;
  for (int axis = axes.count; axis < count; axis++) values[axis] = values[0];
  return true;
}

bool kd_at_least(kd_keys *keys, const kd_key *key, const char *noun, const int64_t *values,
                 int count, int64_t minimum) {
  for (int axis = 0; axis < count; axis++)
    if (values[axis] < minimum)
      return kd_key_fail(keys, key, "%s must be at least %lld", noun, (long long)minimum);
  return true;
}

kd_word kd_only_word(const kd_key *key) {
  kd_lexer lexer = key->value;
  return key->words == 1 ? kd_next_word(&lexer) : (kd_word){0};
}

bool kd_parse_count(kd_keys *keys, const char *name, int64_t minimum, int64_t *value) {
  const kd_key *key = kd_take_key(keys, "%s", name);
  return !key || (kd_key_axes(keys, key, 1, false, value) &&
                  kd_at_least(keys, key, name, value, 1, minimum));
}

bool kd_parse_switch(kd_keys *keys, const char *name, int32_t *value) {
  const kd_key *key = kd_take_key(keys, "%s", name);
  if (!key) return true;
  const kd_word word = kd_only_word(key);
  *value = kd_among(word.text, "1 true yes on");
  return *value || kd_among(word.text, "0 false no off") || kd_key_fail(keys, key, "give 0 or 1");
}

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
  return shape->layout || kd_key_fail(keys, key, "a layout is nchw, nhwc or strided");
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

bool kd_key_pads(kd_keys *keys, const kd_key *key, int count, int64_t *before, int64_t *after) {
  const axis_words axes = split_axes(key);
  if (!check_count(keys, key, axes.count, count, true)) return false;
  for (int axis = 0; axis < count; axis++) {
    char text[KD_WORD_SIZE];
    memcpy(text, axes.text[axes.count == 1 ? 0 : axis], sizeof text);
    char *colon = strchr(text, ':');
    if (colon) *colon = '\0';
    if (!whole_number(keys, key, text, &before[axis]) ||
        !whole_number(keys, key, colon ? colon + 1 : text, &after[axis]))
      return false;
  }
  return kd_at_least(keys, key, "a pad", before, count, 0) &&
         kd_at_least(keys, key, "a pad", after, count, 0);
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
  const kd_key *key = kd_take_key(keys, "%s.strides", kd_operands[operand].name);
  storage->has_strides = key;
  if (key && shape->layout != KD_STRIDED) return kd_key_fail(keys, key, "needs layout=strided");
  if (key && !(kd_key_axes(keys, key, axes, false, storage->stride) &&
               kd_at_least(keys, key, "a tensor's stride", storage->stride, axes, 0)))
    return false;

  if (!(key = kd_take_key(keys, "%s.place", kd_operands[operand].name))) return true;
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
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_carries(shape, operand) && !parse_storage(keys, shape, operand)) return false;
  shape->keep_last = kd_rules_for(profile, shape).of[KD_LAST_WINDOW] == KD_KEEP;
  keys->line = keys->call_line;
  return kd_shape_check(shape, keys->error);
}
