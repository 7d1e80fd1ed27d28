/* The features' names, and the lists of them that people write. */
#include <stdlib.h>
#include <strings.h>

#include "case/feature.h"
#include "graph/registry.h"

static const struct {
  const char *word, *phrase;
  const char *allows; /* if `offers` names it */
} names[KD_FEATURES] = {
    [KD_FIRST_RANK] = {"1d", .phrase = "one spatial axis"},
    {"2d", .phrase = "two spatial axes"},
    {"3d", .phrase = "three spatial axes"},
    {"nd", .phrase = "a rank below 3 or above 5"},
    [KD_HAS_EXCLUDE_PAD] = {"exclude_pad", .phrase = "padding and count_pad=0"},
    [KD_HAS_COUNT_PAD] = {"count_pad", .phrase = "padding and count_pad=1"},
    [KD_HAS_PADDING] = {"padding", "padding",
                        "the same pad on both sides, up to half the kernel's span. SAME counts as "
                        "the pads that it resolves to"},
    [KD_HAS_ANY_PADDING] =
        {"any_padding", "uneven or wide padding",
         "uneven pads, and wider ones; for `pad`, borders that need more cells than the axis has"},
    [KD_HAS_RECTANGULAR] = {"rectangular", "a rectangular window",
                            "a kernel, stride, dilation, pad or `out` that differs between axes"},
    [KD_HAS_DILATION] = {"dilation", "dilation > 1", "dilation above 1"},
    [KD_HAS_CEIL] = {"ceil", "a window added by ceil=1", "ceil mode"},
    [KD_HAS_EMPTY] = {"empty", "an empty tensor or window",
                      "an empty tensor, or a window with no input cell"},
    [KD_HAS_HUGE] = {"huge", "2^31 elements", "2^31 elements or more"},
    [KD_HAS_GROUPS] = {"groups", "groups > 1", "a convolution with more than one group"},
    [KD_HAS_BIAS] = {"bias", "a bias", "a convolution with a bias"},
    [KD_HAS_VIEWS] = {"views", "strided views",
                      "a formula's tensors transposed, sliced or broadcast"},
    [KD_HAS_EXPLICIT] = {.word = "explicit"},
    [KD_HAS_SAME_UPPER] = {.word = "same"},
    [KD_HAS_SAME_LOWER] = {.word = "same_lower"},
    [KD_HAS_UNEVEN_PADS] = {.word = "uneven_pads"},
    [KD_HAS_WIDE_PADS] = {.word = "wide_pads"},
    [KD_HAS_SPREAD_TAPS] = {.word = "spread_taps"},
    [KD_HAS_OVERHANG] = {.word = "overhang"},
    [KD_HAS_DROPPED] = {.word = "dropped_window"},
    [KD_HAS_EMPTY_TENSOR] = {.word = "empty_tensor"},
    [KD_HAS_NO_WINDOWS] = {.word = "no_windows"},
    [KD_HAS_EMPTY_WINDOW] = {.word = "empty_window"},
    [KD_HAS_ONE_TAP] = {.word = "one_tap"},
    [KD_HAS_LONG_KERNEL] = {.word = "long_kernel"},
    [KD_HAS_MANY_TAPS] = {.word = "many_taps"},
    [KD_HAS_KERNEL_PAST] = {.word = "kernel_past_input"},
    [KD_HAS_STRIDE] = {.word = "stride"},
    [KD_HAS_OVERLAP] = {.word = "overlap"},
    [KD_HAS_GAPS] = {.word = "gaps"},
    [KD_HAS_BATCH] = {.word = "batch"},
    [KD_HAS_CHANNELS] = {.word = "channels"},
    [KD_HAS_MANY_CHANNELS] = {.word = "many_channels"},
    [KD_HAS_CHANNEL_TAIL] = {.word = "channel_tail"},
    [KD_HAS_OBLONG] = {.word = "oblong"},
    [KD_HAS_LONG_AXIS] = {.word = "long_axis"},
    [KD_HAS_LARGE] = {.word = "large"},
    [KD_HAS_OFFSET] = {.word = "offset"},
    [KD_HAS_SHARED] = {.word = "zero_stride"},
    [KD_HAS_MIXING] = {.word = "mixing"},
    [KD_HAS_FILTERS] = {.word = "filters"},
    [KD_HAS_MANY_FILTERS] = {.word = "many_filters"},
    [KD_HAS_FILTER_TAIL] = {.word = "filter_tail"},
    [KD_HAS_LAPS] = {.word = "laps"},
    [KD_HAS_OUTER_PADS] = {.word = "outer_pads"},
    [KD_HAS_LOPSIDED] = {.word = "lopsided"},
    [KD_HAS_WINDOWS] = {.word = "windows"},
    [KD_HAS_RAGGED] = {.word = "ragged"},
    [KD_HAS_UPSAMPLING] = {.word = "upsampling"},
    [KD_HAS_INVALID] = {.word = "invalid"},
    [KD_HAS_SEQUENCE] = {.word = "sequence"},
    [KD_HAS_NAN] = {"nan", .phrase = "NaN"},
    [KD_HAS_INFINITY] = {"inf", .phrase = "inf"},
    [KD_HAS_NEGATIVE_INFINITY] = {"-inf", .phrase = "-inf"},
    [KD_HAS_EXTREME] = {"extreme", .phrase = "extreme values"},
    [KD_HAS_SUBNORMAL] = {"subnormal", .phrase = "subnormals"},
    [KD_HAS_NEGATIVE] = {"negative", .phrase = "negative values"},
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

const char *kd_feature_allows(kd_feature feature) { return names[feature].allows; }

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
