/* The Python side's processes, as the plugin sees them: one fork server for the target, which has
 * imported the library, and one child of it for each worker. kerndiff/server.py is the other end.
 */
#ifndef KD_PYTHON_INTERPRETER_H
#define KD_PYTHON_INTERPRETER_H

#include "shared.h"

#include <stdbool.h>

typedef struct kd_server {
  int socket;
  bool user_error;            /* `problem` lies in the command line, not in the machine */
  char problem[KD_TEXT_SIZE]; /* why there is no server, or "" */
} kd_server;

typedef struct kd_child {
  kd_shared *shared;
  int requests, replies;
  int life; /* closing it ends the child; the server answers a byte on it with the wait status */
} kd_child;

/* Returns once the server has imported what it checks, or has `problem` set. */
void kd_server_start(kd_server *server, const char *options);

/* Returns false, with errno set, if the child could not be asked for. */
bool kd_child_start(kd_child *child, const kd_server *server);

/* Ends the child if it still runs, and returns its wait status. */
int kd_child_wait(const kd_child *child);

#endif
