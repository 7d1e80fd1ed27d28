/* Compiles a user's source into a plugin, once. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "loader/plugin.h"

char *kd_cache_folder(void) {
  const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  char *folder = cache && *cache ? kd_format("%s/kerndiff", cache)
                                 : kd_format("%s/.cache/kerndiff", home ? home : "/nonexistent");
  kd_error error;
  if (kd_make_folder(folder, &error) && access(folder, W_OK) == 0) return folder;
  free(folder);
  static char scratch[] = "/tmp/kerndiff-XXXXXX";
  if (kd_ends_with(scratch, "XXXXXX") && !mkdtemp(scratch)) return kd_format(".");
  return kd_format("%s", scratch);
}

static void add_compiler(kd_command *command, bool cplusplus, bool for_speed) {
  const bool clang = kd_on_path(cplusplus ? "clang++" : "clang");
  kd_command_add(command, "%s",
                 clang       ? cplusplus ? "clang++" : "clang"
                 : cplusplus ? "g++"
                             : "gcc");
  kd_command_add_split(command, "-shared -fPIC -g");
  kd_command_add_split(command, for_speed ? "-O3 -fno-semantic-interposition" : "-O1 " KD_CHECKS);
  if (cplusplus) kd_command_add(command, "-std=gnu++17");
  if (clang) kd_command_add_split(command, "-fno-sanitize=function -Qunused-arguments");
#ifdef KD_LIBFUZZER
  if (clang && !for_speed)
    kd_command_add(command, "-fsanitize-coverage=inline-8bit-counters,pc-table");
#endif
#ifdef __x86_64__
  /* So that a kernel written with intrinsics compiles as it is. It runs only here. */
  kd_command_add(command, "-march=native");
#endif
  kd_command_add(command, "-I%s/include", kd_home());
}

/* What to do about the commonest messages of clang, gcc and their linkers. */
static const char *advice_on(const char *output) {
  static const char header[] = "Name the header's folder, as in --cflags -Iinclude.";
  static const char symbol[] =
      "Add the source file or the library that defines it, as in --cflags 'helpers.c -lblas'.";
  static const struct {
    const char *sign, *advice;
  } signs[] = {
      {"cannot run ", "Checking a source file takes a compiler: install clang, or gcc."},
      {"libclang_rt", "Install clang's sanitizers, which Debian has in libclang-rt-dev."},
      {"' file not found", header},
      {".h: No such file", header},
      {"undefined reference to", symbol},
      {"undefined hidden symbol", symbol},
      {"cannot find -l", "Name the library's folder, as in --cflags '-Llib -lmine'."},
  };
  for (int i = 0; i < KD_COUNT(signs); i++)
    if (strstr(output, signs[i].sign)) return signs[i].advice;
  return "";
}

/* The advice comes first, since a long message is cut short. */
bool kd_fail_to_compile(const char *output, kd_error *error) {
  const char *advice = advice_on(output);
  return kd_fail_as(error, strstr(output, strerror(ENOSPC)) ? KD_OWN_FAILURE : KD_BAD_INPUT,
                    "it does not compile%s%s\n%s", advice[0] ? ". " : ":", advice, output);
}

static bool run_with(const kd_command *command, const char *flag, const char *value, char **output,
                     kd_error *error) {
  kd_command longer = {0};
  for (int i = 0; i < command->count; i++) kd_command_add(&longer, "%s", command->words[i]);
  kd_command_add(&longer, "%s", flag);
  if (value) kd_command_add(&longer, "%s", value);
  const bool fine = kd_command_run(&longer, output);
  kd_command_free(&longer);
  if (fine) return true;
  for (size_t length = strlen(*output); length && (*output)[length - 1] == '\n';)
    (*output)[--length] = '\0';
  return kd_fail_to_compile(*output, error);
}

static uint64_t hash_file(uint64_t hash, const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return hash;
  hash = kd_hash(hash, &status.st_mtim, sizeof status.st_mtim);
  return kd_hash(hash, &status.st_size, sizeof status.st_size);
}

/* Covers the files that the command names, and static libraries that -L and -l name between them.
 */
static uint64_t hash_command(const kd_command *command) {
  uint64_t hash = 0;
  for (char **word = command->words; *word; word++) {
    hash = hash_file(kd_hash(hash, *word, strlen(*word)), *word);
    for (char **folder = command->words; strncmp(*word, "-l", 2) == 0 && *folder; folder++) {
      if (strncmp(*folder, "-L", 2) != 0) continue;
      char *archive =
          kd_format("%s/lib%s.a", (*folder)[2] || !folder[1] ? *folder + 2 : folder[1], *word + 2);
      hash = hash_file(hash, archive);
      free(archive);
    }
  }
  return hash;
}

/* The compiler's own macros say what -march=native means on this machine. */
static bool lists_macros(const kd_command *command) {
  for (char **word = command->words; *word; word++)
    if (strcmp(*word, "-march=native") == 0) return strcmp(command->words[0], "nvcc") != 0;
  return false;
}

bool kd_compile(const kd_command *command, char **path, kd_error *error) {
  char *output, *folder = kd_cache_folder();
  /* If this fails, so will compiling, with a better message. */
  const bool keyed = run_with(command, "-E", lists_macros(command) ? "-dD" : NULL, &output, error);
  *path = kd_format("%s/%016llx.so", folder,
                    (unsigned long long)kd_hash(hash_command(command), output, strlen(output)));
  free(output);
  free(folder);
  if (keyed && access(*path, R_OK) == 0) return true;

  char *draft = kd_format("%s.%d.so", *path, (int)getpid());
  bool fine = run_with(command, "-o", draft, &output, error);
  if (fine && rename(draft, *path) != 0)
    fine = kd_fail_as(error, KD_OWN_FAILURE, "cannot write %s: %s", *path, strerror(errno));
  unlink(draft);
  free(draft);
  free(output);
  return fine;
}

bool kd_compile_c(const char *source, const kd_loading *loading, char **path, kd_error *error) {
  kd_command command = {0};
  add_compiler(&command, !kd_ends_with(source, ".c"), loading->for_speed);
  kd_command_add(&command, "%s%s", strchr("-@", source[0]) ? "./" : "", source);
  /* So that a `main`, and whatever else the statement does not reach, may lack its libraries. */
  if (loading->restriction.statement)
    kd_command_add_split(
        &command, "-fvisibility=hidden -ffunction-sections -Wl,--gc-sections,-z,start-stop-gc");
  kd_command_add_split(&command, loading->cflags);
  kd_command_add(&command, "-lm");
  const bool fine = kd_compile(&command, path, error);
  kd_command_free(&command);
  return fine;
}
