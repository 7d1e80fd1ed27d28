/* The command's side of a worker: starting it, watching it, and finding out why it died. */
#ifndef KD_WORKER_RUNNER_H
#define KD_WORKER_RUNNER_H

#include "worker/launch.h"

enum { KD_LARGE_SECONDS = 10 };

/* How long a call may take before it is taken for a hang. */
typedef enum {
  KD_HASTY,    /* the target is known to hang, so that another suspicion costs little */
  KD_WATCHFUL, /* enough to raise a suspicion */
  KD_PATIENT,  /* enough to confirm one */
  KD_WAITING   /* enough for a compiler or a tuner, where no call has ever returned */
} kd_patience;

/* One worker at a time, and the channel that outlives it. */
typedef struct {
  kd_host *host;
  kd_channel *channel;
  int memory, socket;
  pid_t process; /* 0 if there is no worker */
  kd_capture capture;
  kd_patience patience;
  double large_seconds; /* the limit for a large call, which is unjudged if it runs out */
  double hang_seconds;  /* if not 0, a call of any size that outlasts this has hung */
  bool overdue;
  double waited; /* for the call that was overdue */
} kd_runner;

bool kd_runner_open(kd_runner *runner, kd_host *host, kd_error *error);
void kd_runner_close(kd_runner *runner);
/* Starts a worker unless there is one. On failure the host is broken. */
bool kd_runner_start(kd_runner *runner);
void kd_runner_stop(kd_runner *runner);

typedef enum { KD_SILENT, KD_SPOKE, KD_DIED } kd_event;

/* Waits a short while for a message from any of the workers, and gives the first that has news. One
 * that died, or that was ended for taking too long, has KD_DIED. */
kd_event kd_runner_wait(kd_runner *runners, int count, int *which, kd_message *message);
/* The verdict after KD_SPOKE or KD_DIED. A worker that may have come to harm is ended. */
void kd_runner_verdict(kd_runner *runner, kd_event event, kd_verdict *verdict);

/* Runs a sequence under the channel's profile. */
void kd_runner_run(kd_runner *runner, const kd_sequence *sequence, kd_verdict *verdict);

#endif
