#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "fuzz/fuzz.h"
#include "loader/isa.h"
#include "report/topics.h"

static const kd_cli_command *const commands[] = {
    &kd_init_command,     &kd_fuzz_command,    &kd_conform_command, &kd_replay_command,
    &kd_minimize_command, &kd_eval_command,    &kd_probe_command,   &kd_corpus_command,
    &kd_harness_command,  &kd_targets_command, &kd_bench_command,   &kd_record_command,
    &kd_ops_command,
};

static void print_overview(FILE *out) {
  fputs("kerndiff finds the smallest input that breaks a neural-network kernel.\n\n"
        "usage: kerndiff COMMAND [ARGUMENT...]\n\n",
        out);
  for (int i = 0; i < KD_COUNT(commands); i++)
    fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
  fputs("\nexample: kerndiff fuzz mine.c --op softmax --call 'softmax(y, x, rows, cols)'\n\n"
        "`kerndiff help NAME` tells more of a command, or of:",
        out);
  kd_list_topics(out);
  fputs("\nExit codes: 0 checked and clean, 1 findings, 2 wrong usage or input, 3 kerndiff itself\n"
        "failed, 77 too little could be checked.\n",
        out);
}

static void print_help(const kd_cli_command *command) {
  printf("usage: kerndiff %s %s\n\n%s\n", command->name, command->usage, command->details);
  if (command->flags) putchar('\n');
  kd_print_flags(stdout, command->flags);
  printf("\nexample: kerndiff %s\n", command->example);
}

static bool asks_for_help(char **words) {
  for (; *words && strcmp(*words, "--") != 0; words++)
    if (kd_among(*words, "--help -h")) return true;
  return false;
}

static void out_of_memory(void) {
  kd_clear_progress();
  fputs("kerndiff: out of memory\n", stderr);
  _exit(KD_EXIT_FAILURE);
}

static int run_command(char **words) {
  static kd_arguments arguments;
  kd_error error;
  const bool helping = strcmp(words[1], "help") == 0;
  const char *name = helping ? words[2] : words[1];
  if (!name || kd_among(name, "--help -h")) {
    print_overview(stdout);
    return KD_EXIT_CLEAN;
  }
  if (strcmp(name, "--version") == 0) return puts("kerndiff " KD_VERSION) < 0;
  for (int i = 0; i < KD_COUNT(commands); i++) {
    if (strcmp(name, commands[i]->name) != 0) continue;
    if (helping || asks_for_help(words + 2)) {
      print_help(commands[i]);
      return KD_EXIT_CLEAN;
    }
    arguments.program = words[0];
    return kd_parse_arguments(commands[i], words + 2, &arguments, &error) &&
                   kd_expand_isas(&arguments.words, &error) &&
                   (commands[i]->flags & KD_READS_CASES ||
                    kd_settle_operator(&arguments, 0, &error))
               ? commands[i]->run(&arguments)
               : kd_complain(&error);
  }
  if (helping && kd_print_topic(stdout, name)) return KD_EXIT_CLEAN;
  kd_fail(&error, "there is no command '%s'; see `kerndiff --help`", name);
  return kd_complain(&error);
}

/* Prints the library's path, or why there is none. */
static int build_extension(const char *source, const char *cflags) {
  char *path = NULL;
  kd_error error;
  const bool built = kd_compile_extension(source, cflags, &path, &error);
  puts(built ? path : error.text);
  free(path);
  return built ? EXIT_SUCCESS : KD_EXIT_USAGE;
}

int main(int count, char **words) {
  if (count == 5 && strcmp(words[1], KD_HOST_ARGUMENT) == 0)
    return kd_host_main(words + 2, kd_run_campaign);
  if (count == 4 && strcmp(words[1], KD_EXTENSION_ARGUMENT) == 0)
    return build_extension(words[2], words[3]);
  if (count < 2) {
    print_overview(stderr);
    return KD_EXIT_USAGE;
  }
  kd_on_no_memory = out_of_memory;
  signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
  const int code = run_command(words);
  if (fflush(stdout) == 0 && !ferror(stdout)) return code;
  kd_error error;
  kd_fail_as(&error, KD_OWN_FAILURE, "cannot write the output: %s", strerror(errno));
  return kd_first_code(code, kd_complain(&error));
}
