/* Reads the text after the colon in "name:options", for targets whose options are each a choice
 * from a fixed list, or a count. */
#ifndef IMPL_OPTIONS_H
#define IMPL_OPTIONS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kerndiff.h"

/* The `values` of an option that takes a number; `chosen` is then that number. */
#define IMPL_COUNT "1..999"

/* Those of a library's option `isa`. */
#define IMPL_ISAS "best|sse41|avx|avx2|avx512"

typedef struct impl_option {
  const char *key;
  const char *values; /* "portable|avx2" */
  int chosen;         /* the place in `values` of the one given; untouched if none was */
} impl_option;

/* The place of word[0..length) in a list such as "a|b", or -1. */
static inline int impl_place_in_list(const char *list, const char *word, size_t length) {
  for (int place = 0; *list; place++) {
    const size_t entry = strcspn(list, "|");
    if (entry == length && strncmp(list, word, length) == 0) return place;
    list += entry + (list[entry] == '|');
  }
  return -1;
}

/* The number that word[0..length) spells, or -1 if it is not among IMPL_COUNT. */
static inline int impl_count(const char *word, size_t length) {
  if (length < 1 || length > 3 || word[0] == '0' || strspn(word, "0123456789") != length) return -1;
  return (int)strtol(word, NULL, 10);
}

static inline int impl_choose(impl_option *option, const char *item, size_t length) {
  const size_t key = strlen(option->key);
  if (length <= key || strncmp(item, option->key, key) != 0 || item[key] != '=') return 0;
  const char *word = item + key + 1;
  const int place = strcmp(option->values, IMPL_COUNT) == 0
                        ? impl_count(word, length - key - 1)
                        : impl_place_in_list(option->values, word, length - key - 1);
  if (place >= 0) option->chosen = place;
  return place >= 0;
}

/* Sets `chosen` in each option that the text names. Returns NULL, or a static message fit for
 * kd_target.bad_options. */
static inline const char *impl_read_options(const char *text, impl_option *options, int count) {
  static char message[KD_MESSAGE_SIZE];
  for (text += strspn(text, ", "); *text; text += strspn(text, ", ")) {
    const size_t length = strcspn(text, ", ");
    int known = 0;
    for (int i = 0; i < count; i++) known |= impl_choose(&options[i], text, length);
    if (!known) {
      snprintf(message, sizeof message, "'%.*s' is not an option; this target takes%s",
               (int)(length < 64 ? length : 64), text, count ? "" : " none");
      for (int i = 0; i < count; i++) {
        const size_t used = strlen(message);
        snprintf(message + used, sizeof message - used, "%s %s=%s", i ? "," : "", options[i].key,
                 options[i].values);
      }
      return message;
    }
    text += length;
  }
  return NULL;
}

#endif
