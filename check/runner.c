#include "check/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/worker.h"
#include "core/files.h"

enum { TICK_MILLISECONDS = 20, MOST_RUNNERS = 256, SETUP_SECONDS = 300, HUGE_SECONDS = 120 };

volatile sig_atomic_t kd_interrupted;

/* When the text is full, its first quarter stays, since a report says most at its start. */
static void drain(kd_capture *capture) {
  enum { HEAD = KD_OUTPUT_SIZE / 4, CUT = KD_OUTPUT_SIZE / 4, MOST_READS = 256 };
  static const char gap[] = "\n[...]\n";
  for (int reads = 0; reads < MOST_READS; reads++) {
    if (capture->length == sizeof capture->text - 1) {
      capture->length -= CUT;
      memmove(capture->text + HEAD, capture->text + HEAD + CUT, capture->length - HEAD);
      memcpy(capture->text + HEAD, gap, sizeof gap - 1);
    }
    const ssize_t got = read(capture->pipe, capture->text + capture->length,
                             sizeof capture->text - 1 - capture->length);
    if (got <= 0) break;
    capture->length += (size_t)got;
  }
  capture->text[capture->length] = '\0';
}

/* Our ends go in `socket` and `capture`, and the other process's in `theirs`. */
static bool connect_ends(int *socket, kd_capture *capture, int theirs[2], kd_error *error) {
  int sockets[2], pipes[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
      pipe2(pipes, O_CLOEXEC) != 0) {
    kd_fail_as(error, KD_OWN_FAILURE, "cannot connect to a process: %s", strerror(errno));
    return false;
  }
  fcntl(pipes[0], F_SETFL, O_NONBLOCK);
  *socket = sockets[0];
  capture->pipe = pipes[0];
  capture->length = 0;
  theirs[0] = sockets[1];
  theirs[1] = pipes[1];
  return true;
}

static void prepend_variable(const char *name, const char *first) {
  const char *old = getenv(name);
  setenv(name, kd_format("%s%s%s", first, old && *old ? ":" : "", old ? old : ""), 1);
}

/* The host has a process group of its own, so that Ctrl-C reaches only the command. */
static _Noreturn void become_host(const kd_plugin *plugin, const char *runtime, const int ends[2]) {
  setpgid(0, 0);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(ends[1], STDOUT_FILENO);
  dup2(ends[1], STDERR_FILENO);
  fcntl(ends[0], F_SETFD, 0);
  for (int i = 0; i < plugin->environment.count; i++) putenv(plugin->environment.words[i]);
  if (runtime) {
    const char *preload = getenv("LD_PRELOAD");
    setenv("KERNDIFF_USER_PRELOAD", preload ? preload : "", 1);
    /* gcc's ASan looks for __cxa_throw once, at the start, and does not load it itself. */
    if (strstr(runtime, "libasan")) prepend_variable("LD_PRELOAD", "libstdc++.so.6");
    prepend_variable("LD_PRELOAD", runtime);
  }
  prepend_variable("ASAN_OPTIONS",
                   "detect_leaks=0:protect_shadow_gap=0:allow_addr2line=1:print_legend=0:"
                   "allocator_may_return_null=1:detect_odr_violation=0:quarantine_size_mb=8:"
                   "malloc_context_size=2:verify_asan_link_order=0");
  prepend_variable("UBSAN_OPTIONS", "print_summary=0");
  execl(kd_program(), kd_program(), KD_HOST_ARGUMENT, kd_format("%d", ends[0]), plugin->path,
        plugin->options, NULL);
  perror(kd_program());
  _exit(EXIT_FAILURE);
}

static bool fail_with_output(kd_error *error, const char *what, kd_capture *capture) {
  drain(capture);
  return kd_fail(error, "%s%s%s", what, capture->length ? ", and printed:\n" : "", capture->text);
}

static bool await_host(kd_host *host, double started, kd_error *error) {
  struct pollfd watched[] = {{host->socket, POLLIN, 0}, {host->capture.pipe, POLLIN, 0}};
  while (!watched[0].revents) {
    if (kd_interrupted)
      return kd_fail_as(error, KD_UNAVAILABLE, "interrupted while it was loading");
    if (kd_now() > started + SETUP_SECONDS)
      return fail_with_output(error, "it did not finish loading", &host->capture);
    poll(watched, KD_COUNT(watched), TICK_MILLISECONDS);
    drain(&host->capture);
  }
  char trouble[KD_TEXT_SIZE];
  if (!kd_read_all(host->socket, trouble, sizeof trouble))
    return fail_with_output(error, "it died while it was loading", &host->capture);
  host->setup_seconds = kd_now() - started;
  return !trouble[0] || kd_fail(error, "it %s", trouble);
}

bool kd_host_start(kd_host *host, const kd_plugin *plugin, kd_error *error) {
  int ends[2];
  if (!connect_ends(&host->socket, &host->capture, ends, error)) return false;
  char *runtime = kd_runtime_for(plugin->path);
  const double started = kd_now();
  fflush(NULL);
  const pid_t parent = getpid(), child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    become_host(plugin, runtime, ends);
  }
  const int cause = errno;
  free(runtime);
  close(ends[0]);
  close(ends[1]);
  if (child < 0)
    return kd_fail_as(error, KD_OWN_FAILURE, "cannot start a process: %s", strerror(cause));
  host->process = child;
  return await_host(host, started, error);
}

void kd_host_stop(kd_host *host) {
  if (!host->process) return;
  kill(-host->process, SIGKILL);
  kill(host->process, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(host->process, NULL, 0));
  close(host->socket);
  close(host->capture.pipe);
  host->process = 0;
}

/* -1 if the host has gone. */
static int32_t ask_host(kd_host *host, kd_host_request request, const int *descriptors) {
  int32_t answer;
  if (!kd_send_request(host->socket, request, descriptors) ||
      !kd_read_all(host->socket, &answer, sizeof answer))
    return -1;
  return answer;
}

bool kd_runner_open(kd_runner *runner, kd_host *host, kd_error *error) {
  *runner = (kd_runner){.host = host, .patience = KD_WATCHFUL, .large_seconds = 10};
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
  const int status = ask_host(runner->host, (kd_host_request){KD_REAP, runner->process}, NULL);
  drain(&runner->capture);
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
  channel->returns = channel->journaled = channel->journaled_before_sequence = 0;
  channel->died_explained = runner->overdue = false;
  int descriptors[KD_SPAWN_DESCRIPTORS] = {runner->memory};
  if (!connect_ends(&runner->socket, &runner->capture, descriptors + 1, error)) return false;
  const pid_t process = ask_host(runner->host, (kd_host_request){KD_SPAWN, 0}, descriptors);
  close(descriptors[1]);
  close(descriptors[2]);
  if (process <= 0) return kd_fail_as(error, KD_OWN_FAILURE, "cannot start a worker process");
  runner->process = process;

  const double started = kd_now();
  kd_event event = KD_SILENT;
  kd_message message;
  for (int which; event == KD_SILENT && !kd_interrupted && kd_now() < started + SETUP_SECONDS;)
    event = kd_runner_wait(runner, 1, &which, &message);
  if (event == KD_SPOKE) return true;
  if (kd_interrupted)
    kd_fail_as(error, KD_UNAVAILABLE, "interrupted while it was loading");
  else
    fail_with_output(error,
                     event == KD_DIED ? "it died in kd_target_v1" : "it hung in kd_target_v1",
                     &runner->capture);
  reap(runner);
  return false;
}

bool kd_runner_start(kd_runner *runner) {
  kd_host *host = runner->host;
  if (!runner->process && !host->broken) host->broken = !spawn(runner, &host->trouble);
  return runner->process;
}

static double time_limit(const kd_runner *runner) {
  const kd_channel *channel = runner->channel;
  const kd_host *host = runner->host;
  const double scale = kd_pace_scale(channel->work);
  /* Libraries finish setting up in their first call, and compilers run when a call needs them. */
  const double setup = 10 * host->setup_seconds;
  const double hasty =
      0.05 + 20 * channel->pace.usual * scale + (channel->returns ? 0 : setup / 10);
  if (host->timeout > 0)
    return runner->patience == KD_HASTY && !channel->large ? fmin(hasty, host->timeout)
                                                           : host->timeout;
  if (channel->huge) return HUGE_SECONDS;
  if (channel->large) return runner->large_seconds + (channel->returns ? 0 : setup);
  if (runner->patience == KD_HASTY) return hasty;
  if (runner->patience == KD_PATIENT)
    return 3 + setup + fmin(120, 50 * channel->pace.slowest * scale);
  return 1 + (channel->returns ? 0 : setup) + fmin(60, 20 * channel->pace.slowest * scale);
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
  const bool quiet = poll(watched, end + 1 - watched, TICK_MILLISECONDS) <= 0;
  if (end->revents) drain(&host->capture);

  const struct pollfd *own = watched;
  for (*which = 0; *which < count; ++*which, own += 2) {
    kd_runner *runner = &runners[*which];
    if (!runner->process) continue;
    if (own[1].revents) drain(&runner->capture);
    if (own[0].revents) return kd_receive(runner->socket, message, NULL) ? KD_SPOKE : KD_DIED;
    if ((runner->overdue = is_overdue(runner))) return KD_DIED;
    limit_memory(runner);
    /* A child of the target's may hold the socket open after the worker has died. */
    if (quiet && ask_host(host, (kd_host_request){KD_IS_ALIVE, runner->process}, NULL) != 1)
      return KD_DIED;
  }
  return KD_SILENT;
}

/* UndefinedBehaviorSanitizer prints "FILE:LINE: runtime error: WHAT", and exits. */
static bool blame_undefined(const char *output, kd_verdict *verdict) {
  static const char mark[] = ": runtime error: ";
  const char *found = strstr(output, mark), *place = found;
  if (!found) return false;
  while (place > output && place[-1] != '\n' && place[-1] != '/') place--;
  const char *what = found + strlen(mark);
  const bool outside = strstr(what, "out of bounds") || strstr(what, "insufficient space");
  kd_found(verdict, outside ? KD_OUT_OF_BOUNDS : KD_CRASH, "undefined behaviour at %.*s: %.*s",
           (int)(found - place), place, (int)strcspn(what, "\n"), what);
  return true;
}

/* The CUDA emulator prints its own account before it aborts. */
static bool blame_emulated(const char *output, kd_verdict *verdict) {
  const char *found = strstr(output, "emulated CUDA: ");
  if (!found) return false;
  const int length = (int)strcspn(found, "\n");
  const bool outside = memmem(found, length, "out of bounds", strlen("out of bounds"));
  kd_found(verdict, outside ? KD_OUT_OF_BOUNDS : KD_CRASH, "%.*s", length, found);
  return true;
}

static void take_emulator_words(const char *output, kd_verdict *verdict) {
  const kd_kind kind = verdict->kind;
  blame_emulated(output, verdict);
  verdict->kind = kind;
}

static void explain_death(kd_runner *runner, kd_verdict *verdict) {
  const kd_channel *channel = runner->channel;
  const double limit = time_limit(runner);
  const int status = reap(runner);
  *verdict = channel->verdict;
  const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
  const bool starved =
      WIFEXITED(status) && WEXITSTATUS(status) == KD_NO_MEMORY_EXIT && !channel->started;
  if (status < 0 || starved || (channel->large && (runner->overdue || killed))) {
    verdict->outcome = KD_GAVE_UP;
    verdict->skipped++;
    return;
  }
  verdict->judged++;
  if (runner->overdue)
    kd_found(verdict, KD_HANG, "the call did not return in %.3g s", limit);
  else if (channel->died_explained)
    take_emulator_words(runner->capture.text, verdict);
  else if (blame_emulated(runner->capture.text, verdict) ||
           blame_undefined(runner->capture.text, verdict))
    verdict->outcome = KD_FOUND;
  else if (WIFSIGNALED(status))
    kd_found(verdict, KD_CRASH, "the target died of signal %d (%s)", WTERMSIG(status),
             strsignal(WTERMSIG(status)));
  else
    kd_found(verdict, KD_CRASH, "the target exited with status %d", WEXITSTATUS(status));
  if (!channel->started && !runner->overdue)
    kd_reclassify(verdict, verdict->kind, "this was after the call, so it may have damaged memory");
}

static bool ran_out_of_memory(const kd_verdict *verdict) {
  const char *const signs[] = {"out of memory",     "bad_alloc", "MemoryError",
                               "allocate",          "no memory", "ResourceExhausted",
                               "RESOURCE_EXHAUSTED"};
  for (int i = 0; i < KD_COUNT(signs); i++)
    if (strcasestr(verdict->message, signs[i]) || strcasestr(verdict->output, signs[i]))
      return true;
  return false;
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
  memcpy(verdict->output, runner->capture.text, sizeof verdict->output);
  if (runner->channel->large && verdict->kind != KD_OUT_OF_BOUNDS && ran_out_of_memory(verdict)) {
    verdict->outcome = KD_GAVE_UP;
    verdict->judged--;
    verdict->skipped++;
  }
}

void kd_runner_run(kd_runner *runner, const kd_sequence *sequence, kd_verdict *verdict) {
  verdict->outcome = KD_GAVE_UP;
  verdict->judged = verdict->skipped = 0;
  if (kd_interrupted || !kd_runner_start(runner)) return;
  runner->capture.length = 0;
  runner->channel->verdict.call = runner->channel->verdict.judged = 0;
  runner->channel->verdict.skipped = 0;
  kd_event event = kd_send(runner->socket, KD_RUN, sequence) ? KD_SILENT : KD_DIED;
  kd_message message;
  for (int which; event == KD_SILENT && !kd_interrupted;)
    event = kd_runner_wait(runner, 1, &which, &message);
  if (event == KD_SILENT)
    kd_runner_stop(runner);
  else
    kd_runner_verdict(runner, event, verdict);
}
