#include "check/command.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void kd_command_add(kd_command *command, const char *format, ...) {
  command->words = kd_reallocate(command->words, command->count + 2, sizeof(char *));
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&command->words[command->count++], format, arguments) < 0) kd_on_no_memory();
  va_end(arguments);
  command->words[command->count] = NULL;
}

void kd_command_add_split(kd_command *command, const char *text) {
  if (!text) return;
  char *word = kd_allocate(strlen(text) + 1, 1);
  while (*(text += strspn(text, " \t\r\n"))) {
    int length = 0;
    for (char quote = 0; *text && (quote || !isspace((unsigned char)*text)); text++) {
      if (*text == quote)
        quote = 0;
      else if (!quote && (*text == '"' || *text == '\''))
        quote = *text;
      else
        word[length++] = *(text += *text == '\\' && quote != '\'' && text[1]);
    }
    kd_command_add(command, "%.*s", length, word);
  }
  free(word);
}

void kd_command_free(kd_command *command) {
  for (int i = 0; i < command->count; i++) free(command->words[i]);
  free(command->words);
  *command = (kd_command){0};
}

static int start(const kd_command *command, int output, pid_t *child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  const int cause = posix_spawnp(child, command->words[0], &actions, NULL, command->words, environ);
  posix_spawn_file_actions_destroy(&actions);
  return cause;
}

bool kd_command_run(const kd_command *command, char **output) {
  int ends[2], status = 1;
  if (pipe2(ends, O_CLOEXEC) != 0) {
    *output = kd_format("cannot run %s: %s", command->words[0], strerror(errno));
    return false;
  }
  pid_t child;
  const int cause = start(command, ends[1], &child);
  close(ends[1]);
  size_t length;
  FILE *out = kd_open_text(output, &length);
  if (cause) fprintf(out, "cannot run %s: %s", command->words[0], strerror(cause));
  char block[1 << 14];
  for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], block, sizeof block))) > 0;)
    fwrite(block, 1, got, out);
  fclose(out);
  close(ends[0]);
  if (!cause) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

bool kd_on_path(const char *program) {
  bool found = false;
  for (const char *at = getenv("PATH"); at && *at && !found;) {
    const int length = (int)strcspn(at, ":");
    char *path = kd_format("%.*s/%s", length, at, program);
    found = access(path, X_OK) == 0;
    free(path);
    at += length + (at[length] == ':');
  }
  return found;
}
