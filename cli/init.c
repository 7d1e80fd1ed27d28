#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "cli/cli.h"

static const char c_text[] = {
#include "examples/starter/mine.c.inc"
};
static const char cuda_text[] = {
#include "examples/starter/mine.cu.inc"
};
static const char python_text[] = {
#include "examples/starter/mine.py.inc"
};

typedef struct {
  const char *names, *file, *text, *remark;
} starter;

static const starter starters[] = {
    {"c", "mine.c", c_text, ""},
    {"cuda cu", "mine.cu", cuda_text, "    # without a GPU, it is emulated"},
    {"python py", "mine.py", python_text, ""},
};

static bool write_starter(const starter *chosen, const char *path, kd_error *error) {
  const char *ending = strchr(chosen->file, '.');
  struct stat status;
  if (!kd_ends_with(path, ending)) return kd_fail(error, "%s must end in %s", path, ending);
  if (lstat(path, &status) == 0) return kd_fail(error, "%s is there already; name another", path);
  return kd_write_file(path, chosen->text, strlen(chosen->text), error);
}

static int init(kd_arguments *arguments) {
  char *const *words = arguments->words.words;
  kd_error error;
  kd_fail(&error, "'%s' is not c, cuda or python", words[0]);
  for (const starter *chosen = starters; chosen < starters + KD_COUNT(starters); chosen++) {
    if (!kd_among(words[0], chosen->names)) continue;
    const char *path = words[1] ? words[1] : chosen->file;
    if (!write_starter(chosen, path, &error)) break;
    printf("Wrote %s, which passes as it is. Put your kernel in it, and run:\n  ", path);
    kd_print_shell_word(stdout, arguments->program);
    fputs(" fuzz ", stdout);
    kd_print_shell_word(stdout, path);
    puts(chosen->remark);
    return KD_EXIT_CLEAN;
  }
  return kd_complain(&error);
}

const kd_cli_command kd_init_command = {"init",
                                        "c|cuda|python [FILE]",
                                        "write a starter target",
                                        "Writes a target that passes as it is, for you to put your "
                                        "kernel in. FILE is mine.c, mine.cu or\n"
                                        "mine.py unless you name one, and is never overwritten.",
                                        "init c",
                                        0,
                                        1,
                                        2,
                                        init};
