/* The features' names, and the lists of them that people write. */
#include <stdlib.h>
#include <strings.h>

#include "case/feature.h"

static const struct {
  const char *word, *phrase;
} names[KD_FEATURES] = {
    [KD_FIRST_RANK] = {"1d", "one spatial axis"},
    {"2d", "two spatial axes"},
    {"3d", "three spatial axes"},
    {"nd", "a rank below 3 or above 5"},
    [KD_HAS_EXCLUDE_PAD] = {"exclude_pad", "padding and count_pad=0"},
    [KD_HAS_COUNT_PAD] = {"count_pad", "padding and count_pad=1"},
    [KD_HAS_PADDING] = {"padding", "padding"},
    [KD_HAS_ANY_PADDING] = {"any_padding", "uneven or wide padding"},
    [KD_HAS_RECTANGULAR] = {"rectangular", "a rectangular window"},
    [KD_HAS_DILATION] = {"dilation", "dilation > 1"},
    [KD_HAS_CEIL] = {"ceil", "a window added by ceil=1"},
    [KD_HAS_EMPTY] = {"empty", "an empty tensor or window"},
    [KD_HAS_HUGE] = {"huge", "2^31 elements"},
    [KD_HAS_GROUPS] = {"groups", "groups > 1"},
    [KD_HAS_BIAS] = {"bias", "a bias"},
    [KD_HAS_EXPLICIT] = {"explicit", NULL},
    [KD_HAS_SAME_UPPER] = {"same", NULL},
    [KD_HAS_SAME_LOWER] = {"same_lower", NULL},
    [KD_HAS_UNEVEN_PADS] = {"uneven_pads", NULL},
    [KD_HAS_WIDE_PADS] = {"wide_pads", NULL},
    [KD_HAS_SPREAD_TAPS] = {"spread_taps", NULL},
    [KD_HAS_OVERHANG] = {"overhang", NULL},
    [KD_HAS_DROPPED] = {"dropped_window", NULL},
    [KD_HAS_EMPTY_TENSOR] = {"empty_tensor", NULL},
    [KD_HAS_NO_WINDOWS] = {"no_windows", NULL},
    [KD_HAS_EMPTY_WINDOW] = {"empty_window", NULL},
    [KD_HAS_ONE_TAP] = {"one_tap", NULL},
    [KD_HAS_LONG_KERNEL] = {"long_kernel", NULL},
    [KD_HAS_MANY_TAPS] = {"many_taps", NULL},
    [KD_HAS_KERNEL_PAST] = {"kernel_past_input", NULL},
    [KD_HAS_STRIDE] = {"stride", NULL},
    [KD_HAS_OVERLAP] = {"overlap", NULL},
    [KD_HAS_GAPS] = {"gaps", NULL},
    [KD_HAS_BATCH] = {"batch", NULL},
    [KD_HAS_CHANNELS] = {"channels", NULL},
    [KD_HAS_MANY_CHANNELS] = {"many_channels", NULL},
    [KD_HAS_CHANNEL_TAIL] = {"channel_tail", NULL},
    [KD_HAS_OBLONG] = {"oblong", NULL},
    [KD_HAS_LONG_AXIS] = {"long_axis", NULL},
    [KD_HAS_LARGE] = {"large", NULL},
    [KD_HAS_OFFSET] = {"offset", NULL},
    [KD_HAS_SHARED] = {"zero_stride", NULL},
    [KD_HAS_MIXING] = {"mixing", NULL},
    [KD_HAS_FILTERS] = {"filters", NULL},
    [KD_HAS_MANY_FILTERS] = {"many_filters", NULL},
    [KD_HAS_FILTER_TAIL] = {"filter_tail", NULL},
    [KD_HAS_LAPS] = {"laps", NULL},
    [KD_HAS_OUTER_PADS] = {"outer_pads", NULL},
    [KD_HAS_LOPSIDED] = {"lopsided", NULL},
    [KD_HAS_WINDOWS] = {"windows", NULL},
    [KD_HAS_RAGGED] = {"ragged", NULL},
    [KD_HAS_UPSAMPLING] = {"upsampling", NULL},
    [KD_HAS_INVALID] = {"invalid", NULL},
    [KD_HAS_SEQUENCE] = {"sequence", NULL},
    [KD_HAS_NAN] = {"nan", "NaN"},
    [KD_HAS_INFINITY] = {"inf", "inf"},
    [KD_HAS_NEGATIVE_INFINITY] = {"-inf", "-inf"},
    [KD_HAS_EXTREME] = {"extreme", "extreme values"},
    [KD_HAS_SUBNORMAL] = {"subnormal", "subnormals"},
    [KD_HAS_NEGATIVE] = {"negative", "negative values"},
};

const char *kd_feature_word(kd_feature feature) {
  if (feature < KD_FIRST_DTYPE) return kd_ops[feature - KD_FIRST_OP + 1].name;
  if (feature < KD_FIRST_LAYOUT) return kd_dtypes[feature - KD_FIRST_DTYPE + 1].name;
  if (feature < KD_FIRST_RANK) return kd_layouts[feature - KD_FIRST_LAYOUT + 1].name;
  if (kd_has(KD_ALL_MODES, feature)) return kd_modes[feature - KD_FIRST_MODE + 1].name;
  return names[feature].word;
}

const char *kd_feature_phrase(kd_feature feature) {
  return names[feature].phrase ? names[feature].phrase : kd_feature_word(feature);
}

kd_feature kd_feature_named(const char *word) {
  const kd_dtype dtype = kd_dtype_named(word);
  const kd_layout layout = kd_find_name(kd_layouts, KD_LAYOUTS, word);
  const kd_border_mode mode = kd_find_name(kd_modes, KD_MODES, word);
  if (mode) return KD_FIRST_MODE + mode - 1;
  if (dtype) return KD_FIRST_DTYPE + dtype - 1;
  if (layout) return KD_FIRST_LAYOUT + layout - 1;
  kd_feature feature = 0;
  while (feature < KD_FEATURES && strcasecmp(word, kd_feature_word(feature)) != 0) feature++;
  return feature;
}

void kd_print_features(FILE *out, kd_features features) {
  const char *space = "";
  KD_EACH_FEATURE(feature, features) {
    fprintf(out, "%s%s", space, kd_feature_word(feature));
    space = " ";
  }
}

/* An operator's name may end in "?" where `optional` is not NULL, which gets those operators. */
static bool parse_words(const char *text, kd_features known, kd_features *named,
                        kd_features *optional, kd_error *error) {
  char *copy = kd_format("%s", text), *rest = copy, *word;
  *named = 0;
  while ((word = strtok_r(rest, " ,\t\r\n", &rest))) {
    char *last = word + strlen(word) - 1;
    const bool marked = optional && *last == '?';
    if (marked) *last = '\0';
    const kd_feature feature = kd_feature_named(word);
    if (marked) *last = '?';
    if (!kd_has(marked ? KD_ALL_OPS : known, feature)) break;
    *named |= KD_BIT(feature);
    if (marked) *optional |= KD_BIT(feature);
  }
  const bool understood = !word;
  if (word) {
    kd_fail(error, "'%.40s' is not one of:", word);
    KD_EACH_FEATURE(feature, known) {
      kd_append(error->text, sizeof error->text, " %s", kd_feature_word(feature));
    }
  }
  free(copy);
  return understood;
}

bool kd_parse_offers(const char *text, kd_features *allowed, kd_error *error) {
  kd_features named, optional = 0;
  if (!parse_words(text, KD_OFFERABLE, &named, &optional, error)) return false;
  *allowed = named | (KD_ALL_FEATURES & ~KD_OFFERABLE);
  if (kd_has(named, KD_HAS_ANY_PADDING)) *allowed |= KD_BIT(KD_HAS_PADDING);
  KD_EACH_FEATURE(feature, KD_GROUPED) {
    if (!(named & kd_group_of(feature))) *allowed |= KD_BIT(feature);
  }
  return true;
}

bool kd_names_operator(const char *offers) {
  kd_features named, optional = 0;
  kd_error error;
  return parse_words(offers, KD_OFFERABLE, &named, &optional, &error) && named & KD_ALL_OPS;
}

kd_features kd_promised_operators(const char *offers) {
  kd_features named, optional = 0;
  kd_error error;
  parse_words(offers, KD_OFFERABLE, &named, &optional, &error);
  return named & KD_ALL_OPS & ~optional;
}

bool kd_parse_group(const char *text, kd_features group, kd_features *allowed, kd_error *error) {
  kd_features named;
  if (!parse_words(text, group, &named, NULL, error)) return false;
  *allowed = named | (KD_ALL_FEATURES & ~group);
  return named || kd_fail(error, "the list is empty");
}
