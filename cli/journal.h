/* The command's side of a recording: it starts the file that the recorded processes fill, and
 * tidies it when they are done. */
#ifndef KD_CLI_JOURNAL_H
#define KD_CLI_JOURNAL_H

#include "base/base.h"

/* A zeroed one may be closed. */
typedef struct {
  const char *output; /* as the user named it */
  char *draft;
  char *destination; /* where a process moves the draft at the first call; NULL if it stays */
  char *first_line;  /* which tells this recording from any other */
} kd_journal;

bool kd_journal_open(kd_journal *journal, const char *output, kd_error *error);
/* Puts in the environment what a process needs in order to write to it. */
void kd_journal_announce(const kd_journal *journal);
/* Writes the workload and prints the summary. A program that failed before its first call leaves
 * the output as it was. */
bool kd_journal_finish(const kd_journal *journal, bool succeeded, kd_error *error);
void kd_journal_close(kd_journal *journal);

#endif
