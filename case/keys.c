#include "case/keys.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

kd_key *kd_take_key(kd_keys *keys, const char *format, ...) {
  char name[KD_WORD_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  for (kd_key *key = keys->keys; key < keys->keys + keys->count; key++) {
    if (strcasecmp(name, key->name.text) != 0) continue;
    key->used = true;
    keys->line = key->name.line;
    return key;
  }
  return NULL;
}

const kd_key *kd_need_key(kd_keys *keys, const char *name) {
  keys->line = keys->call_line;
  const kd_key *key = kd_take_key(keys, "%s", name);
  if (!key) kd_fail(keys->error, "%s= is missing", name);
  return key;
}

bool kd_key_fail(kd_keys *keys, const kd_key *key, const char *format, ...) {
  enum { SHOWN = 5 };
  char cause[256], value[256] = "";
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  kd_lexer lexer = key->value;
  for (int i = 0; i < kd_min(key->words, SHOWN); i++)
    kd_append(value, sizeof value, "%s%.40s", i ? "," : "", kd_next_word(&lexer).text);
  return kd_fail(keys->error, "%s=%s%s: %s", key->name.text, value,
                 key->words > SHOWN ? ",..." : "", cause);
}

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
