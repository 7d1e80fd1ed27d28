/* Starts the fork server, and asks it for children. The same plugin serves every Python target: its
 * file name says which, and the `kerndiff` package lies in the folder python/ beside it. */
#include "interpreter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_EXECUTE = 127 };

/* The package takes the place of the working directory on the module path. */
static const char BOOTSTRAP[] = "import os, sys\n"
                                "sys.path = [path for path in sys.path if path]\n"
                                "sys.path.insert(0, os.path.dirname(sys.argv[1]) + '/python')\n"
                                "from kerndiff.server import main\n"
                                "main(*sys.argv[1:])\n";

static char plugin[PATH_MAX];

static void find_plugin(void) {
  Dl_info info;
  if (!dladdr(plugin, &info) || !realpath(info.dli_fname, plugin)) plugin[0] = '\0';
}

/* That of the virtual environment in which pip installed this plugin, if it did. */
static const char *own_python(void) {
  static char path[PATH_MAX];
  const char *end = strstr(plugin, "/lib/kerndiff/targets/");
  const int prefix = end ? (int)(end - plugin) : 0;
  snprintf(path, sizeof path, "%.*s/pyvenv.cfg", prefix, plugin);
  if (!end || access(path, F_OK) != 0) return "python3";
  snprintf(path, sizeof path, "%.*s/bin/python", prefix, plugin);
  return path;
}

static const char *choose_python(void) {
  static char active[PATH_MAX];
  const char *chosen = getenv("KERNDIFF_PYTHON");
  const char *environment = getenv("VIRTUAL_ENV");
  if (chosen) return chosen;
  if (!environment || !*environment) return own_python();
  snprintf(active, sizeof active, "%s/bin/python", environment);
  return active;
}

/* A session of its own keeps Ctrl-C for the checker to handle. */
static _Noreturn void become_server(const char *python, const char *options, int socket, int log) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  signal(SIGTERM, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  setsid();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  char number[16];
  snprintf(number, sizeof number, "%d", dup(socket));
  execlp(python, python, "-u", "-c", BOOTSTRAP, plugin, options, number, (char *)NULL);
  dprintf(STDERR_FILENO, "%s", strerror(errno));
  _exit(CANNOT_EXECUTE);
}

static void explain_early_end(kd_server *server, const char *python, pid_t process, int log) {
  int status = 0;
  waitpid(process, &status, 0);
  char last_words[2048] = "";
  const off_t start = lseek(log, 0, SEEK_END) - (off_t)(sizeof last_words - 1);
  if (pread(log, last_words, sizeof last_words - 1, start > 0 ? start : 0) < 0) last_words[0] = 0;

  char *problem = server->problem;
  server->user_error = getenv("KERNDIFF_PYTHON") || getenv("KERNDIFF_SOURCE");
  if (WIFSIGNALED(status))
    snprintf(problem, KD_TEXT_SIZE, "%s died while importing: %s\n%s", python,
             strsignal(WTERMSIG(status)), last_words);
  else if (WEXITSTATUS(status) != CANNOT_EXECUTE)
    snprintf(problem, KD_TEXT_SIZE, "%s exited with status %d while importing\n%s", python,
             WEXITSTATUS(status), last_words);
  else {
    snprintf(problem, KD_TEXT_SIZE, "cannot run %s: %s; --python names the interpreter", python,
             last_words);
    server->user_error = getenv("KERNDIFF_PYTHON");
  }
}

/* Returns the bytes read: 0 when the other end is gone. */
static ssize_t receive(int socket, void *data, size_t size) {
  ssize_t got;
  do got = recv(socket, data, size, 0);
  while (got < 0 && errno == EINTR);
  return got < 0 ? 0 : got;
}

void kd_server_start(kd_server *server, const char *options) {
  find_plugin();
  const char *callers_server = getenv("KERNDIFF_SERVER"); /* set by kerndiff.check */
  if (callers_server) {
    server->socket = (int)strtol(callers_server, NULL, 10);
    return;
  }

  const char *python = choose_python();
  const int log = memfd_create("python output", MFD_CLOEXEC);
  int ends[2];
  pid_t process = -1;
  if (log >= 0 && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) process = fork();
  if (process < 0) {
    snprintf(server->problem, KD_TEXT_SIZE, "cannot start %s: %s", python, strerror(errno));
    return;
  }
  if (process == 0) become_server(python, options, ends[1], log);
  close(ends[1]);
  server->socket = ends[0];
  char ready;
  if (!receive(server->socket, &ready, 1)) explain_early_end(server, python, process, log);
  close(log);
}

enum { SENT_FILES = 6 };

/* They go with the plugin's path. A caller of kerndiff.check, which lacks this environment, also
 * learns the operators from it. */
static bool send_files(int socket, const int files[SENT_FILES]) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(SENT_FILES * sizeof(int))] = {0};
  char *operators = getenv("KERNDIFF_SERVER") ? getenv("KERNDIFF_OPERATORS") : NULL;
  struct iovec texts[] = {{plugin, strlen(plugin) + 1},
                          {operators, operators ? strlen(operators) : 0}};
  struct msghdr message = {
      .msg_iov = texts, .msg_iovlen = 2, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(SENT_FILES * sizeof(int));
  memcpy(CMSG_DATA(header), files, SENT_FILES * sizeof(int));
  return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

bool kd_child_start(kd_child *child, const kd_server *server) {
  int requests[2], replies[2], life[2];
  const int memory = memfd_create("tensors", MFD_CLOEXEC);
  if (memory < 0 || ftruncate(memory, KD_SHARED_SIZE) || pipe2(requests, O_CLOEXEC) ||
      pipe2(replies, O_CLOEXEC) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, life))
    return false;
  kd_shared *shared = mmap(NULL, KD_SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  const int files[] = {life[1], memory, requests[0], replies[1], STDOUT_FILENO, STDERR_FILENO};
  if (shared == MAP_FAILED) return false;
  shared->protocol = KD_PROTOCOL;
  shared->answer = KD_ANSWER_OFFSET;
  if (!send_files(server->socket, files)) return false;

  /* requests[0] stays open, so that asking a dead child raises no SIGPIPE. */
  close(life[1]);
  close(memory);
  close(replies[1]);
  *child = (kd_child){shared, .requests = requests[1], .replies = replies[0], .life = life[0]};
  return true;
}

int kd_child_wait(const kd_child *child) {
  int status = SIGKILL; /* what the child gets when its server goes */
  send(child->life, "?", 1, MSG_NOSIGNAL);
  receive(child->life, &status, sizeof status);
  return status;
}
