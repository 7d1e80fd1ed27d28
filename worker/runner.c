#include "worker/runner.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker/crash_output.h"
#include "worker/source_lines.h"

enum { MOST_RUNNERS = 256, HUGE_SECONDS = 120, WAITING_SECONDS = 30 };

bool kd_runner_open(kd_runner *runner, kd_host *host, kd_error *error) {
  *runner = (kd_runner){.host = host, .patience = KD_WATCHFUL, .large_seconds = KD_LARGE_SECONDS};
  void *channel = MAP_FAILED;
  runner->memory = memfd_create("kerndiff", MFD_CLOEXEC);
  if (runner->memory >= 0 && ftruncate(runner->memory, sizeof(kd_channel)) == 0)
    channel = mmap(NULL, sizeof(kd_channel), PROT_READ | PROT_WRITE, MAP_SHARED, runner->memory, 0);
  if (channel == MAP_FAILED)
    return kd_fail_as(error, KD_OWN_FAILURE, "cannot share memory: %s", strerror(errno));
  runner->channel = channel;
  return true;
}

void kd_runner_close(kd_runner *runner) {
  if (!runner->channel) return;
  kd_runner_stop(runner);
  munmap(runner->channel, sizeof(kd_channel));
  close(runner->memory);
  runner->channel = NULL;
}

/* Returns how the worker ended, as waitpid gives it. */
static int reap(kd_runner *runner) {
  const int status = kd_host_ask(runner->host, (kd_host_request){KD_REAP, runner->process}, NULL);
  kd_capture_drain(&runner->capture);
  close(runner->socket);
  close(runner->capture.pipe);
  runner->process = 0;
  return status;
}

void kd_runner_stop(kd_runner *runner) {
  if (runner->process) reap(runner);
}

static bool spawn(kd_runner *runner, kd_error *error) {
  kd_channel *channel = runner->channel;
  channel->started = 0;
  channel->returns = channel->history_count = channel->history_count_before_sequence = 0;
  channel->died_explained = runner->overdue = false;
  int descriptors[KD_SPAWN_DESCRIPTORS] = {runner->memory};
  if (!kd_connect_ends(&runner->socket, &runner->capture, descriptors + 1, error)) return false;
  const pid_t process = kd_host_ask(runner->host, (kd_host_request){KD_SPAWN, 0}, descriptors);
  close(descriptors[1]);
  close(descriptors[2]);
  if (process <= 0) return kd_fail_as(error, KD_OWN_FAILURE, "cannot start a worker process");
  runner->process = process;

  const double started = kd_now();
  kd_event event = KD_SILENT;
  kd_message message;
  for (int which; event == KD_SILENT && !kd_interrupted && kd_now() < started + KD_SETUP_SECONDS;)
    event = kd_runner_wait(runner, 1, &which, &message);
  if (event == KD_SPOKE) return true;
  if (kd_interrupted)
    kd_fail_as(error, KD_UNAVAILABLE, "interrupted while it was loading");
  else
    kd_fail_with_output(error,
                        event == KD_DIED ? "it died in kd_target_v1" : "it hung in kd_target_v1",
                        &runner->capture);
  reap(runner);
  return false;
}

bool kd_runner_start(kd_runner *runner) {
  kd_host *host = runner->host;
  kd_share_operators(runner->channel);
  if (!runner->process && !host->broken) host->broken = !spawn(runner, &host->trouble);
  return runner->process;
}

#define BEGUN_SECONDS 0.3

static double time_limit(const kd_runner *runner) {
  const kd_channel *channel = runner->channel;
  const kd_host *host = runner->host;
  const double scale = kd_pace_scale(channel->work);
  /* Libraries finish setting up in their first call, and compilers run when a call needs them. */
  const double setup = 10 * host->setup_seconds, compiling = 2 * host->first_call;
  const double starting = channel->returns ? 0 : setup / 10 + compiling;
  const double hasty = 0.05 + 20 * channel->pace.usual * scale + starting;
  if (runner->hang_seconds > 0)
    return runner->hang_seconds + starting + (runner->patience != KD_HASTY);
  if (host->timeout > 0)
    return runner->patience == KD_HASTY && !channel->large ? fmin(hasty, host->timeout)
                                                           : host->timeout;
  if (channel->large && channel->only_begun) return BEGUN_SECONDS;
  if (channel->huge) return HUGE_SECONDS;
  if (channel->large) return runner->large_seconds + (channel->returns ? 0 : setup + compiling);
  if (runner->patience == KD_HASTY) return hasty;
  if (runner->patience == KD_WAITING) return WAITING_SECONDS + setup;
  if (runner->patience == KD_PATIENT)
    return 3 + setup + 2 * compiling + fmin(120, 50 * channel->pace.slowest * scale);
  return 1 + (channel->returns ? 0 : setup) + compiling +
         fmin(60, 20 * channel->pace.slowest * scale);
}

static bool is_overdue(const kd_runner *runner) {
  const double started = runner->channel->started;
  return started > 0 && !runner->channel->died_explained &&
         kd_now() - started > time_limit(runner) && runner->channel->started == started;
}

/* A huge call must not take the machine's memory. Killed, it is skipped as if the system had done
 * it. */
static void limit_memory(const kd_runner *runner) {
  const long long most_bytes = 3840LL << 20;
  if (!runner->channel->huge || !runner->channel->started) return;
  char text[128] = "";
  snprintf(text, sizeof text, "/proc/%d/statm", (int)runner->process);
  FILE *file = fopen(text, "re");
  if (!file) return;
  const char *resident = fgets(text, sizeof text, file) ? strchr(text, ' ') : NULL;
  fclose(file);
  if (resident && strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) > most_bytes)
    kill(runner->process, SIGKILL);
}

kd_event kd_runner_wait(kd_runner *runners, int count, int *which, kd_message *message) {
  struct pollfd watched[2 * MOST_RUNNERS + 1], *end = watched;
  kd_host *host = runners[0].host;
  for (const kd_runner *runner = runners; runner < runners + count; runner++) {
    *end++ = (struct pollfd){runner->process ? runner->socket : -1, POLLIN, 0};
    *end++ = (struct pollfd){runner->process ? runner->capture.pipe : -1, POLLIN, 0};
  }
  *end = (struct pollfd){host->capture.pipe, POLLIN, 0};
  const bool quiet = poll(watched, end + 1 - watched, KD_TICK_MILLISECONDS) <= 0;
  if (end->revents) kd_capture_drain(&host->capture);

  const struct pollfd *own = watched;
  for (*which = 0; *which < count; ++*which, own += 2) {
    kd_runner *runner = &runners[*which];
    if (!runner->process) continue;
    host->first_call = fmax(host->first_call, runner->channel->first_call);
    if (own[1].revents) kd_capture_drain(&runner->capture);
    if (own[0].revents) return kd_receive(runner->socket, message, NULL) ? KD_SPOKE : KD_DIED;
    if ((runner->overdue = is_overdue(runner))) return KD_DIED;
    limit_memory(runner);
    /* A child of the target's may hold the socket open after the worker has died. */
    if (quiet && kd_host_ask(host, (kd_host_request){KD_IS_ALIVE, runner->process}, NULL) != 1)
      return KD_DIED;
  }
  return KD_SILENT;
}

static void give_up(kd_verdict *verdict) {
  verdict->outcome = KD_GAVE_UP;
  verdict->skipped++;
  verdict->unjudged++;
}

static void explain_death(kd_runner *runner, kd_verdict *verdict) {
  const kd_channel *channel = runner->channel;
  const double limit = runner->waited = time_limit(runner);
  const int status = reap(runner);
  *verdict = channel->verdict;
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  const bool starved =
      WIFEXITED(status) && WEXITSTATUS(status) == KD_NO_MEMORY_EXIT && !channel->started;
  const bool hung = runner->overdue && runner->hang_seconds > 0;
  if (status < 0 || starved || (channel->large && !hung && (runner->overdue || killed))) {
    give_up(verdict);
    return;
  }
  verdict->judged++;
  if (hung)
    kd_found(verdict, KD_HANG,
             "the call did not return in %.3g s, far longer than smaller calls take", limit);
  else if (runner->overdue)
    kd_found(verdict, KD_HANG,
             "the call did not return in %.3g s; if it is only slow, raise --timeout", limit);
  else if (kd_read_crash_output(runner->capture.text, channel->died_explained, verdict))
    verdict->outcome = KD_FOUND;
  else if (WIFSIGNALED(status))
    kd_found(verdict, KD_CRASH, "the target died of signal %d (%s)", WTERMSIG(status),
             strsignal(WTERMSIG(status)));
  else
    kd_found(verdict, KD_CRASH, "the target exited with status %d", WEXITSTATUS(status));
  if (!channel->started && !runner->overdue)
    kd_reclassify(verdict, verdict->kind, "this was after the call, so it may have damaged memory");
}

void kd_runner_verdict(kd_runner *runner, kd_event event, kd_verdict *verdict) {
  const kd_verdict *shared = &runner->channel->verdict;
  if (event == KD_DIED)
    explain_death(runner, verdict);
  else
    memcpy(verdict, shared,
           shared->outcome == KD_FOUND ? sizeof *verdict : offsetof(kd_verdict, sized));
  if (verdict->outcome != KD_FOUND || !kd_is_fatal(verdict->kind)) return;

  kd_runner_stop(runner);
  char *output = kd_with_source_lines(runner->capture.text);
  snprintf(verdict->output, sizeof verdict->output, "%s", output);
  free(output);
  if (runner->channel->may_starve && verdict->kind != KD_OUT_OF_BOUNDS &&
      kd_ran_out_of_memory(verdict)) {
    verdict->judged--;
    give_up(verdict);
  }
}

void kd_runner_run(kd_runner *runner, const kd_sequence *sequence, kd_verdict *verdict) {
  verdict->outcome = KD_GAVE_UP;
  verdict->judged = verdict->skipped = verdict->unjudged = verdict->disputed = 0;
  verdict->resolution = 0;
  verdict->limit[0] = '\0';
  if (kd_interrupted || !kd_runner_start(runner)) return;
  runner->capture.length = 0;
  runner->channel->verdict.call = runner->channel->verdict.judged = 0;
  runner->channel->verdict.skipped = runner->channel->verdict.unjudged = 0;
  kd_event event = kd_send(runner->socket, KD_RUN, sequence) ? KD_SILENT : KD_DIED;
  kd_message message;
  for (int which; event == KD_SILENT && !kd_interrupted;)
    event = kd_runner_wait(runner, 1, &which, &message);
  if (event == KD_SILENT)
    kd_runner_stop(runner);
  else
    kd_runner_verdict(runner, event, verdict);
}
