#include "case/profile.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "case/feature.h"
#include "graph/registry.h"

enum { MAX_BYTES = 4096 };

const kd_option_info kd_options[KD_OPTIONS] = {
    [KD_LAST_WINDOW] = {"last_window",
                        {"drop", "keep"},
                        "",
                        "whether ceil mode keeps a window that starts past the input"},
    [KD_INDEX] =
        {"index",
         {"plane", "nchw", "hwc", "nhwc", "window", "window_column"},
         "",
         "what an index counts. With p the row-major place in a plane of P cells: p, (nC + c)P + "
         "p, pC + c, (nP + p)C + c, or the tap's number by rows or by columns, padding counted"},
    [KD_NAN] =
        {"nan",
         {"propagate", "ignore", "leading", "any"},
         "",
         "a max, `maximum` or `relu` with NaN. `leading` gives NaN only if the first input cell "
         "is; `any` gives NaN or the largest number. Index and gradient follow the value"},
    [KD_NAN_INDEX] = {"nan_index",
                      {"first", "last", "any"},
                      "",
                      "which NaN gets the index and the gradient under `nan=propagate`. A kernel "
                      "that may scan ties by columns may count NaNs so too"},
    [KD_TIES] = {"ties",
                 {"first", "last", "first_column", "all", "any"},
                 "",
                 "which of equal maxima gets the index and the gradient. Under `all` each gets the "
                 "whole gradient of `maxpool_grad`, and an index names any"},
    [KD_ROUND] = {"round",
                  {"even", "away", "up", "trunc"},
                  "",
                  "integer averages. Rounding to nearest, an exact half may go either way unless "
                  "the divisor is a power of two"},
    [KD_CONV_PAD] = {"conv_pad",
                     {"multiply", "skip", "any"},
                     "",
                     "whether a NaN or Inf weight over padding makes a convolution NaN. Its "
                     "gradients may always do either"},
    [KD_EMPTY_ROW] = {"empty_row",
                      {"nan", "zeros", "any"},
                      "",
                      "what a softmax or an attention gives for a row that is wholly masked"},
    [KD_TIE_GRADIENT] = {"tie_gradient",
                         {"winner", "even", "any"},
                         "",
                         "whether the gradient of a formula's `max` goes where `ties` says, or is "
                         "shared among equal maxima"},
    [KD_NEG_INF] = {"neg_inf",
                    {"off", "lowest"},
                    "no",
                    "the lowest finite value in place of -inf, and a tie between the two"},
    [KD_NAN_GRAD] = {"nan_grad", {"off", "drop"}, "no", "no gradient from a window that holds NaN"},
    [KD_DIVISOR] = {"divisor",
                    {"off", "kernel"},
                    "no",
                    "`count_pad` counting the taps that ceil mode pushes past the padding"},
    [KD_ACCUMULATE] = {"accumulate",
                       {"off", "storage"},
                       "no",
                       "f16 and bf16 sums kept in that type"},
    [KD_SUBNORMALS] = {"subnormals",
                       {"off", "flush"},
                       "no",
                       "subnormals read or written as zero, and so tying with it"},
    [KD_WINDOW_SUM] =
        {"window_sum",
         {"off", "sliding"},
         "no",
         "averages by running or prefix sums, whose error and NaN come from the whole plane"},
    [KD_MULTIPLY] = {"multiply",
                     {"off", "tf32"},
                     "no",
                     "the f32 factors of a convolution or a matrix product cut to TF32's 11 bits"},
    [KD_VARIANCE] = {"variance",
                     {"off", "one_pass"},
                     "no",
                     "a variance taken as the mean of the squares less the square of the mean"},
    [KD_CONV_ERROR] = {"conv_error",
                       {NULL},
                       "",
                       "that much further error in a convolution, such as 1e-4, as Winograd and "
                       "FFT kernels have"},
    [KD_MATH_ERROR] =
        {"math_error",
         {NULL},
         "",
         "that much further error, relative and absolute, in each function of a formula"},
    [KD_OVERREAD] = {"overread",
                     {NULL},
                     "",
                     "reading this many bytes past a tensor's end, up to 4096"},
    [KD_ALIGN] = {"align",
                  {NULL},
                  "",
                  "needing tensors aligned to this many bytes: a power of two, up to 4096"},
    [KD_VALIDATES] = {"validates",
                      {"no", "yes"},
                      "off",
                      "invalid calls are sent too, and each must get `KD_INVALID`"},
};

#define NODE(name) ((uint64_t)1 << KD_NODE_##name)

static bool bears_on_formula(kd_option option, const kd_formula *formula) {
  static const uint64_t primitives[KD_OPTIONS] = {
      [KD_NAN] = NODE(MAXIMUM) | NODE(MAX) | NODE(WINNERS),
      [KD_NAN_INDEX] = NODE(WINNERS),
      [KD_TIES] = NODE(WINNERS) | NODE(MAX_SHARE),
      [KD_EMPTY_ROW] = NODE(SOFTMAX),
      [KD_TIE_GRADIENT] = NODE(MAX_SHARE),
      [KD_NEG_INF] = NODE(MAX),
      [KD_ACCUMULATE] = UINT64_MAX,
      [KD_SUBNORMALS] = UINT64_MAX,
      [KD_MULTIPLY] = NODE(MATMUL),
      [KD_VARIANCE] = NODE(VARIANCE),
      [KD_MATH_ERROR] = (2 * NODE(COS) - NODE(RECIPROCAL)) | NODE(SOFTMAX) | NODE(LOGSUMEXP),
      [KD_OVERREAD] = UINT64_MAX,
      [KD_ALIGN] = UINT64_MAX};
  return formula->primitives & primitives[option] &&
         !(option == KD_EMPTY_ROW && formula->is_gradient);
}

bool kd_bears_on(kd_option option, kd_op op) {
  const kd_family family = kd_ops[op].family;
  if (family == KD_FORMULAS) return bears_on_formula(option, kd_ops[op].formula);
  if (option == KD_EMPTY_ROW || option == KD_TIE_GRADIENT || option == KD_VARIANCE ||
      option == KD_MATH_ERROR)
    return false;
  if (option == KD_CONV_PAD || option == KD_MULTIPLY || option == KD_CONV_ERROR)
    return family == KD_CONVOLUTION;
  return (option >= KD_ACCUMULATE && option != KD_WINDOW_SUM) ||
         (family != KD_CONVOLUTION && family != KD_BORDERING);
}

static bool covers(const kd_setting *setting, kd_op op, kd_dtype dtype, int rank) {
  const bool has_op = !setting->op || !(kd_ops_in_scope(op) & ~kd_ops_in_scope(setting->op));
  return has_op && (!setting->dtype || setting->dtype == dtype) &&
         (!setting->rank || setting->rank == rank);
}

kd_rules kd_rules_for(const kd_profile *profile, const kd_shape *shape) {
  kd_rules rules = {0};
  for (kd_option option = 0; option < KD_CONVENTIONS; option++) rules.of[option] = 1;
  for (int i = 0; i < profile->count; i++) {
    const kd_setting *setting = &profile->settings[i];
    if (covers(setting, shape->op, shape->dtype, kd_rank_of(shape)))
      rules.of[setting->option] = setting->value;
  }
  return rules;
}

bool kd_profile_set(kd_profile *profile, kd_setting setting) {
  int kept = 0;
  for (int i = 0; i < profile->count; i++) {
    const kd_setting *old = &profile->settings[i];
    if (old->option != setting.option || !covers(&setting, old->op, old->dtype, old->rank))
      profile->settings[kept++] = *old;
  }
  if (kept == KD_MAX_SETTINGS) return false;
  profile->settings[kept] = setting;
  profile->count = kept + 1;
  return true;
}

static bool set_or_fail(kd_profile *profile, kd_setting setting, kd_error *error) {
  /* The rest are for probing, and for an explanation to try. */
  const int limit = 120;
  return (kd_profile_set(profile, setting) && profile->count <= limit) ||
         kd_fail(error, "a profile is limited to %d settings", limit);
}

bool kd_profile_merge(kd_profile *profile, const kd_profile *later, kd_error *error) {
  for (int i = 0; i < later->count; i++)
    if (!set_or_fail(profile, later->settings[i], error)) return false;
  return true;
}

bool kd_profile_settles(const kd_profile *profile, kd_option option) {
  for (int i = 0; i < profile->count; i++)
    if (profile->settings[i].option == option && covers(&profile->settings[i], 0, 0, 0))
      return true;
  return false;
}

static bool parse_scope(kd_setting *setting, const char *word, kd_error *error) {
  const kd_feature feature = kd_feature_named(0, word);
  if (!setting->op && kd_among(word, "windows formulas"))
    setting->op = kd_among(word, "windows") ? KD_ANY_WINDOW_OP : KD_ANY_FORMULA_OP;
  else if (!setting->op && kd_op_named(word))
    setting->op = kd_op_named(word);
  else if (kd_has(KD_ALL_DTYPES, feature) && !setting->dtype)
    setting->dtype = kd_dtype_named(word);
  else if (kd_has(KD_ALL_RANKS, feature) && !setting->rank)
    setting->rank = (int)feature - KD_FIRST_RANK + 1;
  else
    return kd_fail(error,
                   "'%.40s' cannot narrow an option: give an operator (or windows, or formulas), "
                   "a type or a rank, "
                   "each at most once",
                   word);
  return true;
}

static bool parse_key(kd_setting *setting, char *key, kd_error *error) {
  for (char *dot; (dot = strchr(key, '.')); key = dot + 1) {
    *dot = '\0';
    if (!parse_scope(setting, key, error)) return false;
  }
  for (setting->option = 0; setting->option < KD_OPTIONS; setting->option++)
    if (strcasecmp(key, kd_options[setting->option].name) == 0) return true;
  kd_fail(error, "'%.40s' is not a profile option; they are:", key);
  for (kd_option option = 0; option < KD_OPTIONS; option++)
    kd_append(error->text, sizeof error->text, " %s", kd_options[option].name);
  return false;
}

static bool parse_bytes(kd_setting *setting, const char *value, kd_error *error) {
  const char *name = kd_options[setting->option].name;
  int64_t bytes;
  if (!kd_parse_integer(value, &bytes) || bytes < 0 || bytes > MAX_BYTES)
    return kd_fail(error, "%s=%.40s: give a number of bytes from 0 to %d", name, value, MAX_BYTES);
  setting->value = (uint32_t)bytes;
  return setting->option != KD_ALIGN || (bytes & (bytes - 1)) == 0 ||
         kd_fail(error, "%s=%.40s: an alignment must be a power of two", name, value);
}

static bool parse_fraction(kd_setting *setting, const char *value, kd_error *error) {
  char *end;
  const float fraction = strtof(value, &end);
  setting->value = fraction > 0 ? (kd_f32_view){fraction}.bits : 0;
  return (end != value && !*end && fraction >= 0 && fraction < 1) ||
         kd_fail(error, "%s=%.40s: give a number from 0 to below 1, such as 1e-4",
                 kd_options[setting->option].name, value);
}

static bool parse_value(kd_setting *setting, const char *value, kd_error *error) {
  const kd_option_info *info = &kd_options[setting->option];
  if (kd_is_fraction(setting->option)) return parse_fraction(setting, value, error);
  if (!info->choices[0]) return parse_bytes(setting, value, error);
  if (kd_among(value, info->alternative)) value = info->choices[0];
  if (setting->option == KD_VALIDATES && kd_among(value, "true 1")) value = "yes";
  if (setting->option == KD_VALIDATES && kd_among(value, "false 0")) value = "no";
  for (uint32_t choice = 0; info->choices[choice]; choice++) {
    setting->value = setting->option < KD_CONVENTIONS ? 1U << choice : choice;
    if (strcasecmp(value, info->choices[choice]) == 0) return true;
  }
  kd_fail(error, "%s=%.40s: the values are:", info->name, value);
  for (int choice = 0; info->choices[choice]; choice++)
    kd_append(error->text, sizeof error->text, " %s", info->choices[choice]);
  return false;
}

static bool add_preset(kd_profile *profile, const char *name, kd_error *error) {
  for (const kd_preset *preset = kd_presets; preset->name; preset++) {
    if (strcasecmp(name, preset->name) != 0) continue;
    for (kd_option option = KD_CONVENTIONS; option < KD_OVERREAD; option++)
      if (!set_or_fail(profile, (kd_setting){.option = option}, error)) return false;
    return kd_profile_parse(profile, preset->text, error);
  }
  kd_fail(error, "'%.40s' is neither OPTION=VALUE nor a preset:", name);
  for (const kd_preset *preset = kd_presets; preset->name; preset++)
    kd_append(error->text, sizeof error->text, " %s", preset->name);
  return false;
}

/* A copy without the blanks around each `=`. */
static char *tighten(const char *text) {
  char *copy = kd_allocate(strlen(text) + 1, 1), *end = copy;
  while (*text) {
    const char *next = text + strspn(text, " \t");
    if (*next == '=') {
      *end++ = '=';
      text = next + 1 + strspn(next + 1, " \t");
    } else {
      *end++ = *text;
      text = next > text ? next : text + 1;
    }
  }
  return copy;
}

bool kd_profile_parse(kd_profile *profile, const char *text, kd_error *error) {
  char *copy = tighten(text), *rest = copy;
  bool fine = true;
  for (char *word; fine && (word = strtok_r(rest, " ,\t\r\n", &rest));) {
    char *equals = strchr(word, '=');
    kd_setting setting = {0};
    if (equals) *equals = '\0';
    fine = equals ? parse_key(&setting, word, error) && parse_value(&setting, equals + 1, error) &&
                        set_or_fail(profile, setting, error)
                  : add_preset(profile, word, error);
  }
  free(copy);
  return fine;
}

void kd_print_setting(FILE *out, const kd_setting *setting) {
  const kd_option_info *info = &kd_options[setting->option];
  if (setting->op > 0) fprintf(out, "%s.", kd_ops[setting->op].name);
  if (setting->op < 0) fputs(setting->op == KD_ANY_WINDOW_OP ? "windows." : "formulas.", out);
  if (setting->dtype) fprintf(out, "%s.", kd_dtypes[setting->dtype].name);
  if (setting->rank) fprintf(out, "%s.", kd_feature_word(0, KD_FIRST_RANK + setting->rank - 1));
  char number[KD_NUMBER_SIZE];
  if (setting->option < KD_CONVENTIONS)
    fprintf(out, "%s=%s", info->name, info->choices[__builtin_ctz(setting->value)]);
  else if (info->choices[0])
    fprintf(out, "%s=%s", info->name, info->choices[setting->value]);
  else if (kd_is_fraction(setting->option))
    fprintf(out, "%s=%s", info->name, kd_number_text(KD_F32, setting->value, number));
  else
    fprintf(out, "%s=%u", info->name, setting->value);
}

char *kd_setting_text(const kd_setting *setting) { return KD_PRINTED(kd_print_setting, setting); }

void kd_print_profile(FILE *out, const kd_profile *profile) {
  const char *space = "";
  for (int i = 0; i < profile->count; i++) {
    const kd_setting *setting = &profile->settings[i];
    if (setting->value == 0 && covers(setting, 0, 0, 0)) continue;
    fputs(space, out);
    kd_print_setting(out, setting);
    space = " ";
  }
}
