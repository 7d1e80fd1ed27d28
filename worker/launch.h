/* The command's side of a host: starting it, asking it for workers, and ending it. */
#ifndef KD_WORKER_LAUNCH_H
#define KD_WORKER_LAUNCH_H

#include <signal.h>
#include <sys/types.h>

#include "loader/plugin.h"
#include "worker/channel.h"

enum { KD_TICK_MILLISECONDS = 20, KD_SETUP_SECONDS = 300 };

/* Set by a signal handler to make all work wind up. */
extern volatile sig_atomic_t kd_interrupted;

/* The first and the last of what a process printed. */
typedef struct {
  int pipe;
  size_t length;
  char text[KD_OUTPUT_SIZE];
} kd_capture;

typedef struct {
  pid_t process; /* 0 if it is not running */
  int socket;
  kd_capture capture;
  double setup_seconds; /* that the target took to load and describe itself */
  double first_call;    /* the longest that a worker's has taken; 0 until one has returned */
  double timeout;       /* the user's limit for one call, or 0 */
  bool broken;          /* no more workers can be had */
  kd_error trouble;     /* why not */
} kd_host;

bool kd_host_start(kd_host *host, const kd_plugin *plugin, kd_error *error);
void kd_host_stop(kd_host *host);
/* -1 if the host has gone. */
int32_t kd_host_ask(kd_host *host, kd_host_request request, const int *descriptors);

/* Our ends go in `socket` and `capture`, and the other process's in `theirs`. */
bool kd_connect_ends(int *socket, kd_capture *capture, int theirs[2], kd_error *error);
/* Takes in what has been printed, without waiting. */
void kd_capture_drain(kd_capture *capture);
bool kd_fail_with_output(kd_error *error, const char *what, kd_capture *capture);

#endif
