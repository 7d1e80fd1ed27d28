/* The features' names, and the lists of them that people write. */
#include <stdlib.h>
#include <strings.h>

#include "case/feature.h"
#include "graph/registry.h"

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
    [KD_HAS_VIEWS] = {"views", "strided views"},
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

static const char *own_word(const kd_formula *formula, kd_feature feature) {
  static char word[2 * KD_NAME_SIZE];
  if (feature >= KD_FIRST_SETTING)
    return formula->variables[KD_FIRST_ATTRIBUTE + feature - KD_FIRST_SETTING].name;
  if (feature >= KD_FIRST_OPERAND) return formula->operands[feature - KD_FIRST_OPERAND].name;
  snprintf(word, sizeof word, "%s>%d",
           formula->variables[(feature - KD_FIRST_SIZE) % KD_FEATURED_SIZES].name,
           feature >= KD_FIRST_LONG_SIZE ? KD_SHORT_SIZE : 1);
  return word;
}

const char *kd_feature_word(kd_op op, kd_feature feature) {
  if (feature == KD_HAS_OPERATOR) return op ? kd_ops[op].name : "";
  if (kd_has(KD_OWN_FEATURES, feature))
    return kd_is_formula(op) ? own_word(kd_ops[op].formula, feature) : "";
  if (feature < KD_FIRST_LAYOUT) return kd_dtypes[feature - KD_FIRST_DTYPE + 1].name;
  if (feature < KD_FIRST_RANK) return kd_layouts[feature - KD_FIRST_LAYOUT + 1].name;
  if (kd_has(KD_ALL_MODES, feature)) return kd_modes[feature - KD_FIRST_MODE + 1].name;
  return names[feature].word;
}

const char *kd_feature_phrase(kd_op op, kd_feature feature) {
  return names[feature].phrase ? names[feature].phrase : kd_feature_word(op, feature);
}

kd_feature kd_feature_named(kd_op op, const char *word) {
  KD_EACH_FEATURE(feature, op ? kd_features_for(op) & KD_OWN_FEATURES : 0) {
    if (strcasecmp(word, kd_feature_word(op, feature)) == 0) return feature;
  }
  const kd_dtype dtype = kd_dtype_named(word);
  const kd_layout layout = kd_find_name(kd_layouts, KD_LAYOUTS, word);
  const kd_border_mode mode = kd_find_name(kd_modes, KD_MODES, word);
  if (mode) return KD_FIRST_MODE + mode - 1;
  if (dtype) return KD_FIRST_DTYPE + dtype - 1;
  if (layout) return KD_FIRST_LAYOUT + layout - 1;
  KD_EACH_FEATURE(feature, word[0] ? KD_ALL_FEATURES & ~KD_OWN_FEATURES : 0) {
    if (strcasecmp(word, kd_feature_word(op, feature)) == 0) return feature;
  }
  return KD_FEATURES;
}

void kd_print_features(FILE *out, kd_op op, kd_features features) {
  const char *space = "";
  KD_EACH_FEATURE(feature, features) {
    fprintf(out, "%s%s", space, kd_feature_word(op, feature));
    space = " ";
  }
}

void kd_print_offers(FILE *out, kd_op_set ops, kd_features features) {
  const char *space = "";
  KD_EACH_OP(op, ops) {
    fprintf(out, "%s%s", space, kd_ops[op].name);
    space = " ";
  }
  if (features & KD_OFFERABLE) fputs(space, out);
  kd_print_features(out, 0, features & KD_OFFERABLE);
}

static bool unknown_word(const char *word, kd_error *error) {
  kd_fail(error, "'%.40s' is not one of:", word);
  KD_EACH_OP(op, KD_WINDOW_OPS) kd_append(error->text, sizeof error->text, " %s", kd_ops[op].name);
  for (const kd_operator_file *file = kd_operator_files; file->name; file++)
    kd_append(error->text, sizeof error->text, " %s", file->name);
  KD_EACH_FEATURE(feature, KD_OFFERABLE) {
    kd_append(error->text, sizeof error->text, " %s", kd_feature_word(0, feature));
  }
  return false;
}

/* An operator's name may end in "?". */
static bool parse_word(char *word, kd_offers *offers, kd_error *error) {
  char *last = word + strlen(word) - 1;
  const bool marked = *last == '?';
  if (marked) *last = '\0';
  const kd_op op = kd_op_named(word);
  /* A formula may be past the limits for a gradient. */
  const bool lacks_gradient = marked && !op && strlen(word) > 5 && strcmp(last - 5, "_grad") == 0 &&
                              offers->named & ~KD_WINDOW_OPS;
  if (marked) *last = '?';
  if (lacks_gradient) return true;
  if (op) {
    offers->named |= KD_OP(op);
    offers->promised |= marked ? 0 : KD_OP(op);
    return true;
  }
  const kd_feature feature = kd_feature_named(0, word);
  offers->features |= KD_BIT(feature);
  return kd_has(KD_OFFERABLE, feature) || unknown_word(word, error);
}

bool kd_parse_offers(const char *text, kd_offers *offers, kd_error *error) {
  char *copy = kd_format("%s", text), *rest = copy;
  bool fine = true;
  *offers = (kd_offers){0};
  for (char *word; fine && (word = strtok_r(rest, " ,\t\r\n", &rest));)
    fine = parse_word(word, offers, error);
  free(copy);
  const kd_features named = offers->features;
  offers->features |= (KD_ALL_FEATURES & ~KD_OFFERABLE) |
                      kd_bit_if(kd_has(named, KD_HAS_ANY_PADDING), KD_HAS_PADDING) |
                      kd_bit_if(named & KD_LAYOUT_BIT(KD_STRIDED), KD_HAS_VIEWS);
  KD_EACH_FEATURE(feature, KD_GROUPED) {
    if (!(named & kd_group_of(feature))) offers->features |= KD_BIT(feature);
  }
  return fine;
}
