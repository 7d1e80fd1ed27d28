/* --op, and what --call, --where and --dtypes make of it. */
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/lexer.h"
#include "case/formula/usage.h"
#include "cli/cli.h"
#include "corpus/corpus.h"
#include "gen/formula/formula.h"
#include "graph/registry.h"

static kd_op read_file(const char *path, kd_error *error) {
  char *text, *plain = NULL;
  size_t length;
  int line;
  kd_op op = 0;
  if (!kd_read_packed(path, &text, &length, error)) return 0;
  if (!(plain = kd_plain_text(text, length, &line))) {
    kd_fail(error, "%s:%d: a NUL byte: this is not a text file", path, line);
  } else if (!(op = kd_add_formula(plain, true, error))) {
    char *cause = kd_format("%s", error->text);
    kd_fail(error, "%s:%s", path, cause);
    free(cause);
  }
  free(plain);
  free(text);
  return op;
}

/* FILE, or FILE:grad for its gradient. */
kd_op kd_read_operator(const char *given, kd_error *error) {
  if (!strpbrk(given, "./")) return kd_need_op(given, error);
  const bool gradient = kd_ends_with(given, ":grad");
  char *path = kd_format("%.*s", (int)(strlen(given) - (gradient ? strlen(":grad") : 0)), given);
  kd_op op = read_file(path, error);
  char *name = op ? kd_format("%s_grad", kd_ops[op].name) : NULL;
  if (op && gradient) op = kd_op_or_gradient(op, name, error);
  free(name);
  free(path);
  return op;
}

/* The cases that a command has read may bring the formula, or be of one operator. */
static kd_op find_operator(const kd_arguments *arguments, kd_op_set in_cases, kd_error *error) {
  const kd_op_set listed =
      arguments->settings.only_ops == KD_EVERY_OP ? in_cases : arguments->settings.only_ops;
  const char *given = arguments->op;
  if (given && !(strpbrk(given, "./") && access(given, F_OK) != 0 && in_cases &&
                 !kd_ends_with(given, ":grad"))) {
    KD_EACH_OP(op, in_cases) {
      if (kd_among(given, kd_ops[op].name)) return op;
    }
    return kd_read_operator(given, error);
  }
  if (listed && kd_with_namesakes(KD_OP(kd_nth_op(listed, 0))) == kd_with_namesakes(listed))
    return kd_nth_op(listed, 0);
  return given ? kd_read_operator(given, error)
               : kd_fail(error, "%s needs --op, the operator that it is about; see `kerndiff ops`",
                         arguments->settings.loading.restriction.statement ? "--call"
                         : arguments->settings.loading.restriction.where   ? "--where"
                                                                           : "a tensor's own type");
}

static bool has_calls(kd_op op, kd_error *error) {
  enum { TRIES = 16 };
  kd_draw draw = kd_draw_from_seed(0);
  kd_shape shape;
  for (int try = 0; try < TRIES; try++)
    if (kd_draw_formula_shape(&draw, op, (kd_scope){.allowed = KD_ALL_FEATURES},
                              kd_draw_size_plan(&draw), &shape))
      return true;
  return kd_fail(error, "no sizes were found that meet %s's conditions%s%s", kd_ops[op].name,
                 kd_ops[op].formula->usage.conditions ? " and --where" : "",
                 kd_ops[op].formula->usage.by_statement
                     ? "; a size that --call does not name is not varied"
                     : "");
}

/* A target may be sent a formula only because --ops names it, and so in a replay too. */
static void replay_listed_formulas(kd_arguments *arguments) {
  const kd_op_set listed = arguments->settings.only_ops;
  if (listed == KD_EVERY_OP || !(listed & ~KD_WINDOW_OPS)) return;
  for (int i = 0; i < arguments->listed_ops.count; i++) {
    kd_command_add(&arguments->replay_flags, "--ops");
    kd_command_add(&arguments->replay_flags, "%s", arguments->listed_ops.words[i]);
  }
}

/* The target works out its own formula, and the flags go to it. */
static bool leave_to_target(kd_arguments *arguments, kd_error *error) {
  kd_loading *loading = &arguments->settings.loading;
  const kd_features only = arguments->settings.only;
  loading->dtypes = kd_within(KD_ALL_DTYPES, only) ? 0 : (unsigned)(only & KD_ALL_DTYPES) << 1;
  KD_EACH_BIT(dtype, loading->dtypes) {
    kd_command_add(&arguments->replay_flags, "--dtypes");
    kd_command_add(&arguments->replay_flags, "%s", kd_dtypes[dtype].name);
  }
  return !(arguments->op || loading->restriction.statement || loading->restriction.types) ||
         kd_fail(error, "--like says what the kernel computes, so it goes without --op, --call and "
                        "a tensor's own type");
}

bool kd_settle_operator(kd_arguments *arguments, kd_op_set in_cases, kd_error *error) {
  kd_settings *settings = &arguments->settings;
  kd_loading *loading = &settings->loading;
  const kd_restriction restriction = loading->restriction;
  if (loading->like) return leave_to_target(arguments, error);
  if (loading->shapes) return kd_fail(error, "--shapes goes with --like");
  if (!arguments->op && !restriction.statement && !restriction.where && !restriction.types) {
    replay_listed_formulas(arguments);
    return true;
  }
  const kd_op op = loading->op = find_operator(arguments, in_cases, error);
  if (!op)
    return arguments->op && !strpbrk(arguments->op, "./") ? kd_fail_in(error, "--op") : false;
  settings->only_ops = KD_OP(op) | (kd_with_namesakes(KD_OP(op)) & in_cases);
  loading->dtypes = kd_within(KD_ALL_DTYPES, settings->only)
                        ? 1U << KD_F32
                        : (unsigned)(settings->only & KD_ALL_DTYPES) << 1;
  if (restriction.statement && loading->dtypes & ~kd_ops[op].dtypes)
    return kd_fail(error, "--dtypes: %s does not take %s", kd_ops[op].name,
                   kd_dtypes[__builtin_ctz(loading->dtypes & ~kd_ops[op].dtypes)].name);
  kd_command_add(&arguments->replay_flags, "--op");
  kd_command_add(&arguments->replay_flags, "%s", kd_ops[op].name);
  if (restriction.types || (restriction.statement && loading->dtypes != 1U << KD_F32)) {
    char types[KD_TEXT_SIZE] = "";
    KD_EACH_BIT(dtype, restriction.statement ? loading->dtypes : 0)
    kd_append(types, sizeof types, "%s ", kd_dtypes[dtype].name);
    kd_append(types, sizeof types, "%s", restriction.types ? restriction.types : "");
    kd_command_add(&arguments->replay_flags, "--dtypes");
    kd_command_add(&arguments->replay_flags, "%.*s", (int)strlen(types) - 1, types);
  }
  if (!kd_is_formula(op))
    return (!restriction.types && (restriction.statement || !restriction.where)) ||
           kd_fail(error, "%s takes --where only with --call, and one type for all of its tensors",
                   kd_ops[op].name);
  KD_EACH_OP(each, settings->only_ops) {
    if (!kd_restrict(kd_ops[each].formula, restriction, error)) return false;
  }
  return has_calls(op, error);
}
