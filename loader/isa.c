#include "loader/isa.h"

#include <string.h>

/* Each has the ones before it. */
static const char *const isas[] = {"sse41", "avx", "avx2", "avx512"};

static int count_runnable(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return 4;
  if (__builtin_cpu_supports("avx2")) return 3;
  return __builtin_cpu_supports("avx") ? 2 : __builtin_cpu_supports("sse4.1") != 0;
#else
  return 0;
#endif
}

/* Where the option's value starts, or NULL. */
static const char *find_isa(const char *target) {
  const size_t stem = strcspn(target, ":");
  const char *option = strstr(target + stem, "isa=");
  for (const kd_builtin *builtin = kd_builtins; option && builtin->name; builtin++)
    if (builtin->takes_isa && strlen(builtin->name) == stem &&
        strncmp(target, builtin->name, stem) == 0)
      return option + strlen("isa=");
  return NULL;
}

static bool starts_with_word(const char *text, const char *word) {
  return text && strcspn(text, ", ") == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

bool kd_expand_isas(kd_command *targets, kd_error *error) {
  kd_command given = *targets;
  const int runnable = count_runnable();
  bool fine = true;
  *targets = (kd_command){0};
  for (int i = 0; i < given.count; i++) {
    const char *target = given.words[i], *value = find_isa(target);
    for (int isa = runnable; isa < KD_COUNT(isas); isa++)
      if (starts_with_word(value, isas[isa]))
        fine = kd_fail_as(error, KD_UNAVAILABLE, "%s: this processor has no %s", target, isas[isa]);
    if (!starts_with_word(value, "all")) {
      kd_command_add(targets, "%s", target);
      continue;
    }
    for (int isa = kd_max(runnable, 1) - 1; isa >= 0; isa--)
      kd_command_add(targets, "%.*s%s%s", (int)(value - target), target,
                     runnable ? isas[isa] : "best", value + strlen("all"));
  }
  kd_command_free(&given);
  return fine;
}
