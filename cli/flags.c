/* The flags of every command, as one table. */
#include <math.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "fuzz/fuzz.h"
#include "graph/registry.h"

typedef struct flag flag;
typedef bool reader(const flag *f, const char *value, void *place, kd_error *error);

struct flag {
  const char *name, *value; /* a switch has no value */
  const char *help;
  reader *read;
  size_t place; /* in kd_arguments */
  unsigned sets;
  bool replayed; /* a replay needs it too */
  int64_t least, most;
};

static bool read_switch(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f, (void)value, (void)error;
  return *(bool *)place = true;
}

static bool read_text(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f, (void)error;
  return (*(const char **)place = value);
}

static bool read_name(const flag *f, const char *value, void *place, kd_error *error) {
  return value[0] ? read_text(f, value, place, error) : kd_fail(error, "its %s is empty", f->value);
}

static bool read_integer(const flag *f, const char *value, void *place, kd_error *error) {
  int64_t *number = place;
  return (kd_parse_integer(value, number) && *number >= f->least && *number <= f->most) ||
         kd_fail(error, "'%s' is not a whole number from %lld to %lld", value, (long long)f->least,
                 (long long)f->most);
}

static bool read_seconds(const flag *f, const char *value, void *place, kd_error *error) {
  char *end;
  const double seconds = *(double *)place = strtod(value, &end);
  return (end != value && !*end && isfinite(seconds) &&
          (seconds > 0 || (seconds == 0 && !f->least))) ||
         kd_fail(error, "'%s' is not a number of seconds%s", value, f->least ? " above 0" : "");
}

/* Calls `take` with each word of a list. */
static bool read_list(const char *value,
                      bool (*take)(const char *word, kd_settings *settings, kd_error *error),
                      kd_settings *settings, kd_error *error) {
  char *copy = kd_format("%s", value), *rest = copy;
  bool fine = true, any = false;
  for (const char *word; fine && (word = strtok_r(rest, " ,\t\r\n", &rest)); any = true)
    fine = take(word, settings, error);
  free(copy);
  return any ? fine : kd_fail(error, "the list is empty");
}

/* The first word of each of these narrows the run to itself, and later ones add to that. */
static kd_op_set built_in_formulas(void) {
  kd_op_set ops = 0;
  for (const kd_operator_file *file = kd_operator_files; file->name; file++) {
    char *gradient = kd_format("%s_grad", file->name);
    ops |= KD_OP(kd_op_named(file->name));
    ops |= KD_OP(kd_op_named(gradient));
    free(gradient);
  }
  return ops & KD_EVERY_OP;
}

static bool take_op(const char *word, kd_settings *settings, kd_error *error) {
  const kd_op_set ops = kd_among(word, "windows")    ? KD_WINDOW_OPS
                        : kd_among(word, "formulas") ? built_in_formulas()
                                                     : KD_OP(kd_need_op(word, error)) & KD_EVERY_OP;
  if (settings->only_ops == KD_EVERY_OP) settings->only_ops = 0;
  settings->only_ops |= ops;
  return ops != 0;
}

static bool take_dtype(const char *word, kd_settings *settings, kd_error *error) {
  static char types[KD_TEXT_SIZE];
  const char *equals = strchr(word, '='), *name = equals ? equals + 1 : word;
  const kd_dtype dtype = kd_dtype_named(name);
  if (!dtype) return kd_fail(error, "'%.40s' is not one of: f32 f64 f16 bf16 i8 u8 i32 i64", name);
  if (equals) {
    kd_append(types, sizeof types, "%s ", word);
    return (settings->loading.restriction.types = types);
  }
  if (kd_within(KD_ALL_DTYPES, settings->only)) settings->only &= ~KD_ALL_DTYPES;
  settings->only |= KD_DTYPE_BIT(dtype);
  return true;
}

static bool take_tier(const char *word, kd_settings *settings, kd_error *error) {
  kd_tier tier = 0;
  while (tier < KD_TIERS && !kd_among(word, kd_tier_names[tier])) tier++;
  settings->tiers |= 1U << tier;
  return tier < KD_TIERS ||
         kd_fail(error, "'%.40s' is not one of: ordinary extreme nonfinite", word);
}

static bool read_ops(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f;
  return read_list(value, take_op, place, error);
}

static bool read_dtypes(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f;
  return read_list(value, take_dtype, place, error);
}

static bool read_values(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f;
  return read_list(value, take_tier, place, error);
}

/* A formula's file is read at once, so that later flags and files can name it. Its errors wait,
 * since a stored finding may bring the formula instead. */
static bool read_op(const flag *f, const char *value, void *place, kd_error *error) {
  if (strpbrk(value, "./")) kd_read_operator(value, error);
  return read_name(f, value, place, error);
}

static bool read_offers(const flag *f, const char *value, void *place, kd_error *error) {
  kd_offers offers;
  return kd_parse_offers(value, &offers, error) && read_text(f, value, place, error);
}

static bool read_profile(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f;
  return kd_profile_parse(place, value, error);
}

static bool read_layout(const flag *f, const char *value, void *place, kd_error *error) {
  (void)f;
  for (kd_layout layout = 1; layout < KD_STRIDED; layout++)
    if (kd_among(value, kd_layouts[layout].name)) return (*(kd_layout *)place = layout);
  return kd_fail(error, "'%s' is not nchw or nhwc", value);
}

#define AT(member) offsetof(kd_arguments, member)

static const flag flags[] = {
    {"--op", "NAME", "the operator, or a formula's file; see `kerndiff ops`", read_op, AT(op),
     .sets = KD_JUDGES},
    {"--call", "STATEMENT", "calls the kernel of a .c, .cc or .cu file, with the operator's names",
     read_name, AT(settings.loading.restriction.statement), KD_LOADS, .replayed = true},
    {"--where", "CONDITION", "the sizes that the kernel takes, in C; in Python with --like",
     read_name, AT(settings.loading.restriction.where), KD_LOADS, .replayed = true},
    {"--values", "A,B", "only these of ordinary, extreme and nonfinite", read_values, AT(settings),
     .sets = KD_FUZZES | KD_CONFORMS},
    {"--time", "SECONDS", "for each target; default 10, and 0 is until stopped", read_seconds,
     AT(time), .sets = KD_FUZZES},
    {"--runs", "N", "calls to send; alone, it lifts the time limit", read_integer, AT(runs),
     KD_FUZZES, .least = 1, .most = INT64_MAX / 2},
    {"--seed", "N", "default random, and printed", read_integer, AT(seed), KD_FUZZES,
     .most = INT64_MAX},
    {"--jobs", "N", "workers at once; default the idle cores, or 1 with --runs or --seed",
     read_integer, AT(jobs), KD_FUZZES, .least = 1, .most = KD_MOST_JOBS},
    {"--size", "SIZE", "small, large (the default) or huge; each includes the last", read_name,
     AT(size), .sets = KD_CONFORMS},
    {"--workload", "FILE", "the calls of a case file; fuzz explores around them", read_name,
     AT(workload), .sets = KD_WORKLOADS},
    {"--divide-channels", "N", "of the workload, rounding down to at least 1", read_integer,
     AT(divide_channels), KD_WORKLOADS, .least = 1, .most = KD_MAX_ELEMENTS},
    {"--layout", "LAYOUT", "nchw or nhwc, in place of the layers' own", read_layout, AT(layout),
     .sets = KD_WORKLOADS},
    {"--threads", "N", "for each target; default 1", read_integer, AT(threads), KD_TIMES,
     .least = 1, .most = 999},
    {"--emit", "FORM", "case (the default), c or python", read_name, AT(emit), .sets = KD_EMITS},
    {"-o", "FILE", "the file to write", read_name, AT(output), .sets = KD_EMITS | KD_WRITES},
    {"--dim", "NAME=N,...", "sizes for an ONNX model's symbolic axes; the batch is 1 by default",
     read_name, AT(dimensions), .sets = KD_RECORDS},
    {"--fail-fast", NULL, "stop at the first finding", read_switch, AT(settings.fail_fast),
     .sets = KD_REPORTS},
    {"--ops", "A,B", "only these operators; or windows, or formulas", read_ops, AT(settings),
     .sets = KD_LOADS},
    {"--dtypes", "A,B", "only these types; TENSOR=TYPE gives one its own", read_dtypes,
     AT(settings), .sets = KD_LOADS},
    {"--offers", "TEXT", "the calls to send, in place of the target's own `offers`", read_offers,
     AT(settings.offers), KD_LOADS, .replayed = true},
    {"--profile", "TEXT", "rules to hold to, such as nan=propagate, or a preset such as torch",
     read_profile, AT(settings.profile), KD_JUDGES, .replayed = true},
    {"--timeout", "SECONDS", "for one call; by default it follows the target's pace", read_seconds,
     AT(settings.timeout), KD_LOADS, true, .least = 1},
    {"--cflags", "TEXT", "more flags, sources and libraries for a .c, .cc or .cu target", read_text,
     AT(settings.loading.cflags), KD_LOADS, .replayed = true},
    {"--emulate", NULL, "run CUDA on the host even if there is a GPU", read_switch,
     AT(settings.loading.emulate), KD_LOADS, .replayed = true},
    {"--python", "PATH", "the interpreter; default the active environment's", read_name,
     AT(settings.loading.python), KD_LOADS | KD_RECORDS, .replayed = true},
    {"--like", "FUNCTION", "the PyTorch code that a .py target stands in for", read_name,
     AT(settings.loading.like), KD_LOADS, .replayed = true},
    {"--shapes", "TEXT", "the axes of each tensor that it takes, as in 'm k, k n, n'", read_name,
     AT(settings.loading.shapes), KD_LOADS, .replayed = true},
    {"--device", "NAME", "where a .py target's tensors go, such as cuda", read_name,
     AT(settings.loading.device), KD_LOADS, .replayed = true},
    {"--corpus", "DIR", "where findings are stored; default kerndiff-corpus", read_name, AT(corpus),
     .sets = KD_STORES},
    {"--baseline", "FILE", "findings that are known; only new ones fail the run", read_name,
     AT(baseline), .sets = KD_REPORTS},
    {"--update-baseline", NULL, "add the new findings to it, and remove those that are gone",
     read_switch, AT(update_baseline), .sets = KD_REPORTS},
    {"--json", "FILE", "also write the report as JSON", read_name, AT(json), .sets = KD_REPORTS},
    {"--html", "FILE", "as one self-contained page", read_name, AT(html), .sets = KD_REPORTS},
    {"--markdown", "FILE", "as Markdown, for a pull request or a job summary", read_name,
     AT(markdown), .sets = KD_REPORTS},
    {"--junit", "FILE", "as JUnit XML", read_name, AT(junit), .sets = KD_REPORTS},
};

void kd_print_flags(FILE *out, unsigned sets) {
  enum { WIDTH = 24 };
  for (const flag *f = flags; f < flags + KD_COUNT(flags); f++) {
    if (!(f->sets & sets)) continue;
    const int used = fprintf(out, "  %s %s", f->name, f->value ? f->value : "");
    fprintf(out, "%*s%s\n", WIDTH - used, "", f->help);
  }
}

static const flag *find_flag(const kd_cli_command *command, const char *word, kd_error *error) {
  const int length = (int)strcspn(word, "=");
  for (const flag *f = flags; f < flags + KD_COUNT(flags); f++)
    if (f->sets & command->flags && (int)strlen(f->name) == length &&
        strncmp(f->name, word, length) == 0)
      return f;
  kd_fail(error, "%s has no flag %.*s; see `kerndiff %s --help`", command->name, length, word,
          command->name);
  return NULL;
}

/* Takes the flag at **words, and the word after it if that is its value. */
static bool parse_flag(const kd_cli_command *command, char ***words, kd_arguments *arguments,
                       kd_error *error) {
  const flag *f = find_flag(command, **words, error);
  if (!f) return false;
  const char *value = strchr(**words, '=');
  if (value && !f->value) return kd_fail(error, "%s takes no value", f->name);
  if (f->value && !value && !(*words)[1])
    return kd_fail(error, "%s needs a value: %s", f->name, f->value);
  if (f->value) value = value ? value + 1 : *++*words;
  if (f->replayed) kd_command_add(&arguments->replay_flags, "%s", f->name);
  if (f->replayed && value) kd_command_add(&arguments->replay_flags, "%s", value);
  if (f->read == read_ops) kd_command_add(&arguments->listed_ops, "%s", value);
  return f->read(f, value, (char *)arguments + f->place, error) || kd_fail_in(error, "%s", f->name);
}

bool kd_parse_arguments(const kd_cli_command *command, char **words, kd_arguments *arguments,
                        kd_error *error) {
  arguments->command = command->name;
  kd_settings *settings = &arguments->settings;
  settings->only_ops = KD_EVERY_OP;
  settings->only = KD_ALL_FEATURES;
  arguments->time = -1;
  arguments->threads = -1;
  arguments->runs = arguments->seed = arguments->jobs = arguments->divide_channels = -1;
  for (bool flags_ended = false; *words; words++) {
    if (flags_ended || (*words)[0] != '-' || !(*words)[1])
      kd_command_add(&arguments->words, "%s", *words);
    else if (strcmp(*words, "--") == 0)
      flags_ended = true;
    else if (!parse_flag(command, &words, arguments, error))
      return false;
  }
  if (!settings->tiers) settings->tiers = (1U << KD_TIERS) - 1;
  if (!(settings->tiers >> KD_NONFINITE_TIER & 1)) settings->only &= ~KD_NONFINITE;
  if (!(settings->tiers >> KD_EXTREME_TIER & 1)) settings->only &= ~KD_ODD_VALUES | KD_NONFINITE;
  const int count = arguments->words.count;
  return (count >= command->least_words && count <= command->most_words) ||
         kd_fail(error, "too %s arguments; usage: kerndiff %s %s",
                 count < command->least_words ? "few" : "many", command->name, command->usage);
}
