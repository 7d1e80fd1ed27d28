#include <stdlib.h>
#include <sys/stat.h>

#include "base/files.h"
#include "cli/cli.h"

static const char call_text[] = {
#include "examples/starter/rms_norm.c.inc"
};
static const char cuda_call_text[] = {
#include "examples/starter/rms_norm.cu.inc"
};
static const char triton_text[] = {
#include "examples/starter/swiglu.py.inc"
};
static const char torch_text[] = {
#include "examples/starter/fused.py.inc"
};
static const char c_text[] = {
#include "examples/starter/mine.c.inc"
};
static const char conv_text[] = {
#include "examples/starter/conv.c.inc"
};
static const char cuda_text[] = {
#include "examples/starter/mine.cu.inc"
};
static const char python_text[] = {
#include "examples/starter/mine.py.inc"
};

typedef struct {
  const char *names, *file, *text, *summary;
  const char *arguments; /* of `fuzz`; a word's leading @ stands for the file */
} starter;

static const starter starters[] = {
    {"call", "rms_norm.c", call_text, "a plain C function, for --call",
     "@ --op rms_norm --call 'rms_norm(y, x, weight, rows, cols, eps)'"},
    {"call-cuda", "rms_norm.cu", cuda_call_text, "a plain CUDA kernel, for --call",
     "@ --op rms_norm --call 'rms_norm<<<rows, 32>>>(y, x, weight, cols, eps)'"},
    {"triton", "swiglu.py", triton_text, "a Triton kernel and its reference, for --like",
     "@:kernel --like @:reference"},
    {"torch pytorch", "fused.py", torch_text, "a PyTorch rewrite and its reference, for --like",
     "@:kernel --like @:reference --shapes 'm k, k n, n'"},
    {"c", "mine.c", c_text, "a pooling target in C", "@"},
    {"conv", "conv.c", conv_text, "a convolution target in C", "@"},
    {"cuda cu", "mine.cu", cuda_text, "a pooling target in CUDA", "@"},
    {"python py", "mine.py", python_text, "a pooling target in NumPy", "@"},
};

static void list_starters(FILE *out) {
  for (const starter *s = starters; s < starters + KD_COUNT(starters); s++)
    fprintf(out, "  %-11.*s%-13s%s\n", (int)strcspn(s->names, " "), s->names, s->file, s->summary);
}

static bool write_starter(const starter *chosen, const char *path, kd_error *error) {
  const char *ending = strchr(chosen->file, '.'), *slash = strrchr(path, '/');
  struct stat status;
  if (!kd_ends_with(path, ending)) return kd_fail(error, "%s must end in %s", path, ending);
  if (kd_among(slash ? slash + 1 : path, "torch.py triton.py numpy.py kerndiff.py"))
    return kd_fail(error, "%s would hide the package of that name; name another", path);
  if (lstat(path, &status) == 0) return kd_fail(error, "%s is there already; name another", path);
  return kd_write_file(path, chosen->text, strlen(chosen->text), error);
}

static void print_command(const char *program, const starter *chosen, const char *path) {
  kd_command words = {0};
  kd_command_add_split(&words, chosen->arguments);
  kd_print_shell_word(stdout, program);
  fputs(" fuzz", stdout);
  for (char **word = words.words; *word; word++) {
    char *text = **word == '@' ? kd_format("%s%s%s", path[0] == '-' ? "./" : "", path, *word + 1)
                               : kd_format("%s", *word);
    putchar(' ');
    kd_print_shell_word(stdout, text);
    free(text);
  }
  putchar('\n');
  kd_command_free(&words);
}

static int init(kd_arguments *arguments) {
  if (!arguments->words.count) {
    puts("`kerndiff init STARTER` writes one of these:");
    list_starters(stdout);
    return KD_EXIT_CLEAN;
  }
  char *const *words = arguments->words.words;
  kd_error error;
  for (const starter *chosen = starters; chosen < starters + KD_COUNT(starters); chosen++) {
    if (!kd_among(words[0], chosen->names)) continue;
    const char *path = words[1] ? words[1] : chosen->file;
    if (!write_starter(chosen, path, &error)) return kd_complain(&error);
    printf("Wrote %s, which passes as it is. Put your kernel in it, and run:\n  ", path);
    print_command(arguments->program, chosen, path);
    return KD_EXIT_CLEAN;
  }
  kd_fail(&error, "there is no starter '%s'; give one of these:", words[0]);
  const int code = kd_complain(&error);
  list_starters(stderr);
  return code;
}

const kd_cli_command kd_init_command = {
    "init",
    "[STARTER [FILE]]",
    "write a starter kernel",
    "Writes a kernel that passes as it is, for you to put yours in, and prints the command that\n"
    "checks it. With no STARTER, lists them. FILE is never overwritten.",
    "init call",
    0,
    0,
    2,
    init};
