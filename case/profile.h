/* The rules that a target is held to. A profile is a list of settings, of which the last one that
 * covers a call wins. It holds no pointers, so it may be copied, and shared between processes. */
#ifndef KD_CASE_PROFILE_H
#define KD_CASE_PROFILE_H

#include "case/shape.h"

/* The conventions come first, in the order in which they are probed. */
typedef enum {
  KD_LAST_WINDOW,
  KD_INDEX,
  KD_NAN,
  KD_NAN_INDEX,
  KD_TIES,
  KD_ROUND,
  KD_CONV_PAD,
  KD_EMPTY_ROW,
  KD_TIE_GRADIENT,
  KD_CONVENTIONS,
  KD_NEG_INF = KD_CONVENTIONS,
  KD_NAN_GRAD,
  KD_DIVISOR,
  KD_ACCUMULATE,
  KD_SUBNORMALS,
  KD_WINDOW_SUM,
  KD_MULTIPLY,
  KD_VARIANCE,
  KD_CONV_ERROR, /* the value of these two is the bits of a float */
  KD_MATH_ERROR,
  KD_OVERREAD,
  KD_ALIGN,
  KD_VALIDATES,
  KD_OPTIONS
} kd_option;

/* A convention's value is a set, so that probing can leave several possibilities open. */
enum { KD_DROP = 1, KD_KEEP = 2 };
enum { KD_PLANE = 1, KD_NCHW = 2, KD_HWC = 4, KD_NHWC = 8, KD_WINDOW = 16, KD_WINDOW_COLUMN = 32 };
enum { KD_PROPAGATE = 1, KD_IGNORE = 2, KD_LEADING = 4, KD_NAN_ANY = 8 };
enum { KD_FIRST_NAN = 1, KD_LAST_NAN = 2, KD_ANY_NAN = 4 };
enum { KD_FIRST = 1, KD_LAST = 2, KD_FIRST_COLUMN = 4, KD_ALL = 8, KD_ANY_TIE = 16 };
enum { KD_EVEN = 1, KD_AWAY = 2, KD_UP = 4, KD_TRUNC = 8 };
enum { KD_MULTIPLY_PADS = 1, KD_SKIP_PADS = 2, KD_ANY_PADS = 4 };
enum { KD_EMPTY_NAN = 1, KD_EMPTY_ZEROS = 2, KD_ANY_EMPTY = 4 };
enum { KD_TO_WINNER = 1, KD_SHARED_EVENLY = 2, KD_ANY_SHARE = 4 };

enum { KD_MAX_CHOICES = 6, KD_MAX_SETTINGS = 160 };

typedef struct {
  const char *name;
  /* For a convention, choice i is the value 1 << i; for any other option it is the value i, and
   * the first turns the option off. An option with no choices takes a number. */
  const char *choices[KD_MAX_CHOICES + 1];
  const char *alternative; /* another word for the first choice */
  const char *meaning;     /* what a convention decides, or what a concession allows */
} kd_option_info;

extern const kd_option_info kd_options[KD_OPTIONS];

static inline bool kd_is_fraction(kd_option option) {
  return option == KD_CONV_ERROR || option == KD_MATH_ERROR;
}
/* Whether an option can have to do with an operator's calls, or with others of its family. */
bool kd_bears_on(kd_option option, kd_op op);

typedef struct {
  kd_option option;
  uint32_t value;
  kd_op op; /* these three narrow the setting, unless they are 0 */
  kd_dtype dtype;
  int32_t rank;
} kd_setting;

/* A setting's `op` may also be one of these. */
enum { KD_ANY_WINDOW_OP = -1, KD_ANY_FORMULA_OP = -2 };

static inline kd_op_set kd_ops_in_scope(kd_op scope) {
  if (scope >= 0) return scope ? KD_OP(scope) : KD_EVERY_OP;
  return scope == KD_ANY_WINDOW_OP ? KD_WINDOW_OPS : KD_EVERY_OP & ~KD_WINDOW_OPS;
}

typedef struct {
  int count;
  kd_setting settings[KD_MAX_SETTINGS];
} kd_profile;

/* The value of each option for one call. */
typedef struct {
  uint32_t of[KD_OPTIONS];
} kd_rules;

/* A convention that no setting covers takes its first value. */
kd_rules kd_rules_for(const kd_profile *profile, const kd_shape *shape);

/* Adds a setting, in place of those that it wholly overrides. False if the profile is full. */
bool kd_profile_set(kd_profile *profile, kd_setting setting);
bool kd_profile_merge(kd_profile *profile, const kd_profile *later, kd_error *error);
/* Adds the settings and presets that the text names. */
bool kd_profile_parse(kd_profile *profile, const char *text, kd_error *error);
/* Whether a setting of this option covers every call. */
bool kd_profile_settles(const kd_profile *profile, kd_option option);

/* Text that kd_profile_parse reads. Of a set of values it gives the first. */
void kd_print_setting(FILE *out, const kd_setting *setting);
char *kd_setting_text(const kd_setting *setting); /* for the caller to free */
void kd_print_profile(FILE *out, const kd_profile *profile);

/* A preset says "behave as this library does". Its text starts from no concessions. */
typedef struct {
  const char *name, *text;
} kd_preset;

extern const kd_preset kd_presets[]; /* ends with a NULL name */

#endif
