/* Cases as text. docs/cases.md gives the format. */
#ifndef KD_CASE_TEXT_H
#define KD_CASE_TEXT_H

#include "base/lexer.h"
#include "case/case.h"
#include "case/profile.h"

enum { KD_FORMAT = 1, KD_MAX_TEXT = 1 << 26, KD_MAX_CALLS = 1 << 13 };
enum { KD_MAX_FILE_VALUES = 1 << 26 };

/* What a file says about one call besides its kd_case. */
typedef struct {
  int line;
  int64_t count; /* how often a recorded program made the call */
  /* Inputs that are yet to be filled in: a bit for each kd_operand. */
  unsigned ramps, randoms;
  uint64_t seed[KD_OPERANDS];
  bool wants_size;
  int64_t want_size[KD_AXES];
} kd_remarks;

/* One case of a file, with the calls that `then` joins to it. */
typedef struct {
  kd_sequence sequence;
  kd_remarks *remarks; /* one for each call */
  int profile;         /* which of the file's profiles its `want.` values are under */
} kd_entry;

typedef struct {
  kd_entry *entries;
  int count;
  kd_profile *profiles; /* the first is for cases under none, and each `profile` line adds one */
  int profile_count;
  char *kind, *target; /* from a `finding` line, or NULL */
  char *rules;         /* likewise: valid settings that the finding was judged by, and broke */
  char *call;          /* likewise: its --call. It tells whose finding it is, and is never run */
  bool newer;          /* set when parsing fails because the format is a later one */
} kd_file;

/* `name` is for messages. The text may be UTF-8 or UTF-16, and need not end with a NUL. On failure
 * there is nothing to free. */
bool kd_parse_file(const char *name, const char *text, size_t length, kd_file *file,
                   kd_error *error);
/* The same, as if each `profile` line ended with these settings. */
bool kd_parse_file_under(const kd_profile *override, const char *name, const char *text,
                         size_t length, kd_file *file, kd_error *error);
/* The same for a part of a file, already plain. The parts share one allowance of values. */
bool kd_parse_part(const char *name, kd_lexer part, const kd_profile *override,
                   int64_t *values_left, kd_file *file, kd_error *error);
void kd_file_free(kd_file *file);

/* A parsed entry lacks the inputs that are `ramp`, `random:SEED` or left out, so that a file of
 * large layers takes little memory. This gives a whole copy, for the caller to free. */
void kd_entry_fill(const kd_entry *entry, kd_sequence *sequence);
/* Divides the channels, rounding down to at least 1, in the calls that list no values. */
void kd_entry_divide_channels(kd_entry *entry, int64_t divisor);

/* The operator and its keys, on one line and without a line end. */
void kd_print_shape(FILE *out, const kd_shape *shape);
/* Whole lines, which leave nothing to be filled in. The second starts with a user's formula. */
void kd_print_calls(FILE *out, const kd_sequence *sequence);
void kd_print_sequence(FILE *out, const kd_sequence *sequence);
char *kd_sequence_text(const kd_sequence *sequence);
/* "3x4" */
void kd_print_axes(FILE *out, const int64_t *values, int count);
/* In double quotes, with escapes, if the text would not be read back as one value. */
void kd_print_quoted(FILE *out, const char *text);

#endif
