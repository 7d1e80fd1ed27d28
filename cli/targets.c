#include <stdlib.h>

#include "cli/cli.h"

static void print_state(const kd_builtin *builtin, const kd_settings *settings) {
  kd_session *session = kd_allocate(1, sizeof *session);
  kd_error error;
  const bool ready = kd_session_open(session, builtin->name, settings, &error);
  const char *version = session->description.version;
  error.text[ready ? 0 : strcspn(error.text, "\n")] = '\0';
  char *line = ready ? kd_format("ready%s%s", version[0] ? ": " : "", version)
                     : kd_format("unavailable: %s", error.text);
  printf("%-12s %s\n%-12s ", builtin->name, builtin->summary, "");
  kd_print_plain(stdout, line, 0);
  putchar('\n');
  free(line);
  kd_session_close(session);
  free(session);
}

static int targets(kd_arguments *arguments) {
  for (const kd_builtin *builtin = kd_builtins; builtin->name; builtin++)
    print_state(builtin, &arguments->settings);
  return KD_EXIT_CLEAN;
}

const kd_cli_command kd_targets_command = {"targets",
                                           "[--python PATH]",
                                           "list the targets that come with kerndiff",
                                           "Loads each target that comes with kerndiff, and says "
                                           "whether it can run here, or why not. Your\n"
                                           "own target is a .c, .cc, .cu, .so or .py file.",
                                           "targets",
                                           KD_LOADS,
                                           0,
                                           0,
                                           targets};
