#include "base/command.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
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

static void print_cannot_run(FILE *out, const kd_command *command) {
  fprintf(out, "cannot run %s: %s", command->words[0], strerror(errno));
  fflush(out);
}

/* The program ends with this process, however that ends. */
static pid_t start(const kd_command *command, int output) {
  const pid_t parent = getpid(), child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  signal(SIGTERM, SIG_DFL);
  if (getppid() == parent) execvp(command->words[0], command->words);
  print_cannot_run(stderr, command);
  _exit(EXIT_FAILURE);
}

bool kd_command_run(const kd_command *command, char **output) {
  int ends[2], status = 1;
  if (pipe2(ends, O_CLOEXEC) != 0) {
    *output = kd_format("cannot run %s: %s", command->words[0], strerror(errno));
    return false;
  }
  size_t length;
  FILE *out = kd_open_text(output, &length);
  const pid_t child = start(command, ends[1]);
  if (child < 0) print_cannot_run(out, command);
  close(ends[1]);
  char block[1 << 14];
  for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(ends[0], block, sizeof block))) > 0;)
    fwrite(block, 1, got, out);
  fclose(out);
  close(ends[0]);
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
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
