/* The keys of one call in a case file, shared by the files that parse them. */
#ifndef KD_CASE_KEYS_H
#define KD_CASE_KEYS_H

#include "base/lexer.h"
#include "case/text.h"

enum { KD_MAX_KEYS = 48 };

typedef struct {
  kd_word name;
  kd_lexer value; /* where its words start */
  int64_t words;
  bool used;
} kd_key;

typedef struct {
  kd_key keys[KD_MAX_KEYS];
  int count;
  int call_line, line; /* the second is the one to blame for an error */
  int64_t *values_left;
  kd_error *error;
} kd_keys;

/* The key with this name, which is then marked as used and blamed for errors; or NULL. */
kd_key *kd_take_key(kd_keys *keys, const char *format, ...) KD_PRINTF(2, 3);
/* The same, but NULL comes with an error. */
const kd_key *kd_need_key(kd_keys *keys, const char *name);
/* Fails with "KEY=VALUE: " before the cause. */
bool kd_key_fail(kd_keys *keys, const kd_key *key, const char *format, ...) KD_PRINTF(3, 4);
/* One whole number for each of `count` axes. If `broadcast`, one number serves them all. */
bool kd_key_axes(kd_keys *keys, const kd_key *key, int count, bool broadcast, int64_t *values);

/* How many axes a key gives; more than KD_AXES stands for any greater number. */
int kd_count_axes(const kd_key *key);
/* BOTH or BEFORE:AFTER for each of `count` axes, or once for all. */
bool kd_key_pads(kd_keys *keys, const kd_key *key, int count, int64_t *before, int64_t *after);
bool kd_at_least(kd_keys *keys, const kd_key *key, const char *noun, const int64_t *values,
                 int count, int64_t minimum);
/* The key's only word. It is empty if there is not exactly one. */
kd_word kd_only_word(const kd_key *key);

/* These take keys by name, and leave a value alone if its key is absent. */
bool kd_parse_count(kd_keys *keys, const char *name, int64_t minimum, int64_t *value);
bool kd_parse_switch(kd_keys *keys, const char *name, int32_t *value);
bool kd_parse_attribute(kd_keys *keys, kd_attribute attribute, bool needed, kd_window *window);
/* n, c and size, which gives the window its rank. */
bool kd_parse_sizes(kd_keys *keys, kd_shape *shape);

/* Gives a checked shape. */
bool kd_parse_shape(kd_keys *keys, kd_op op, const kd_profile *profile, kd_shape *shape);
bool kd_parse_values(kd_keys *keys, const kd_profile *profile, kd_case *call, kd_remarks *remarks);

#endif
