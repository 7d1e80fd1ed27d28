/* Running another program, such as a compiler. No shell ever sees its words. */
#ifndef KD_BASE_COMMAND_H
#define KD_BASE_COMMAND_H

#include "base/base.h"

/* It owns its words, and NULL follows the last. A zeroed one is empty. */
typedef struct {
  char **words;
  int count;
} kd_command;

void kd_command_add(kd_command *command, const char *format, ...) KD_PRINTF(2, 3);
/* Adds the words of a text, which may be NULL. Quotes and backslashes group as in a shell. */
void kd_command_add_split(kd_command *command, const char *text);
void kd_command_free(kd_command *command);

/* Returns whether it exited with 0. `output` gets its stdout and stderr together, or the reason why
 * it could not be started; the caller frees it. */
bool kd_command_run(const kd_command *command, char **output);
bool kd_on_path(const char *program);

#endif
