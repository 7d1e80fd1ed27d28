#include "worker/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "worker/worker.h"

volatile sig_atomic_t kd_interrupted;

/* When the text is full, its first quarter stays, since a report says most at its start. */
void kd_capture_drain(kd_capture *capture) {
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

bool kd_connect_ends(int *socket, kd_capture *capture, int theirs[2], kd_error *error) {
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

bool kd_fail_with_output(kd_error *error, const char *what, kd_capture *capture) {
  kd_capture_drain(capture);
  return kd_fail(error, "%s%s%s", what, capture->length ? ", and printed:\n" : "", capture->text);
}

static bool await_host(kd_host *host, double started, kd_error *error) {
  struct pollfd watched[] = {{host->socket, POLLIN, 0}, {host->capture.pipe, POLLIN, 0}};
  while (!watched[0].revents) {
    if (kd_interrupted)
      return kd_fail_as(error, KD_UNAVAILABLE, "interrupted while it was loading");
    if (kd_now() > started + KD_SETUP_SECONDS)
      return kd_fail_with_output(error, "it did not finish loading", &host->capture);
    poll(watched, KD_COUNT(watched), KD_TICK_MILLISECONDS);
    kd_capture_drain(&host->capture);
  }
  char trouble[KD_TEXT_SIZE];
  if (!kd_read_all(host->socket, trouble, sizeof trouble))
    return kd_fail_with_output(error, "it died while it was loading", &host->capture);
  host->setup_seconds = kd_now() - started;
  return !trouble[0] || kd_fail(error, "it %s", trouble);
}

bool kd_host_start(kd_host *host, const kd_plugin *plugin, kd_error *error) {
  int ends[2];
  if (!kd_connect_ends(&host->socket, &host->capture, ends, error)) return false;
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

int32_t kd_host_ask(kd_host *host, kd_host_request request, const int *descriptors) {
  int32_t answer;
  if (!kd_send_request(host->socket, request, descriptors) ||
      !kd_read_all(host->socket, &answer, sizeof answer))
    return -1;
  return answer;
}
