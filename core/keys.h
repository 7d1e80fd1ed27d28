/* The keys of one call in a case file, shared by the files that parse them. */
#ifndef KD_CORE_KEYS_H
#define KD_CORE_KEYS_H

#include "core/lexer.h"
#include "core/text.h"

enum { KD_MAX_KEYS = 40 };

typedef struct {
  kd_word name;
  kd_lexer value; /* where its words start */
  int64_t words;
  bool used;
} kd_key;

typedef struct {
  kd_key keys[KD_MAX_KEYS];
  int count;
  int line; /* the one to blame for an error */
  int64_t *values_left;
  kd_error *error;
} kd_keys;

/* The key with this name, which is then marked as used and blamed for errors; or NULL. */
kd_key *kd_take_key(kd_keys *keys, const char *format, ...) KD_PRINTF(2, 3);
/* Fails with "KEY=VALUE: " before the cause. */
bool kd_key_fail(kd_keys *keys, const kd_key *key, const char *format, ...) KD_PRINTF(3, 4);
/* One whole number for each of `count` axes. If `broadcast`, one number serves them all. */
bool kd_key_axes(kd_keys *keys, const kd_key *key, int count, bool broadcast, int64_t *values);

/* Gives a checked shape. */
bool kd_parse_shape(kd_keys *keys, kd_op op, const kd_profile *profile, kd_shape *shape);
bool kd_parse_values(kd_keys *keys, const kd_profile *profile, kd_case *call, kd_remarks *remarks);

#endif
