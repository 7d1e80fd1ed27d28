/* The host process, which loads a plugin and forks workers, and a worker's own loop. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "worker/worker.h"

enum { OLDEST_ABI = 3 };

typedef struct {
  int socket;
  const char *options;
  const kd_target *(*entry)(const char *options);
  void (*campaign)(kd_worker *);
  kd_float_mode own_mode;
} host;

static void out_of_memory(void) { _exit(KD_NO_MEMORY_EXIT); }

static void describe(kd_worker *worker, const kd_target *given) {
  kd_description *text = &worker->channel->description;
  kd_target *target = &worker->target;
  if (given)
    memcpy(target, given,
           given->struct_size < sizeof *target ? given->struct_size : sizeof *target);
#define COPY(member)                                                                               \
  snprintf(text->member, sizeof text->member, "%s", target->member ? target->member : "")
  COPY(name);
  COPY(version);
  COPY(profile);
  COPY(offers);
  COPY(unavailable);
  COPY(bad_options);
  COPY(formula);
  COPY(instruction_set);
#undef COPY
  text->has_offers = target->offers;
  text->has_run = target->run;
  text->has_run_named = target->run_named;
  if (target->unavailable && !text->unavailable[0])
    snprintf(text->unavailable, sizeof text->unavailable, "it cannot run here");
  if (!target->unavailable && !target->bad_options &&
      (!target->name || !(target->run || target->run_named)))
    snprintf(text->bad_options, sizeof text->bad_options, "kd_target_v1 must give a target with %s",
             !given                ? "struct_size, name and run, and gave NULL"
             : !given->struct_size ? "its struct_size"
             : target->name        ? "a run function"
                                   : "a name");
  else if (target->abi ? target->abi < OLDEST_ABI
                       : target->struct_size < offsetof(kd_target, run_named))
    snprintf(text->bad_options, sizeof text->bad_options,
             "it was built against a kerndiff.h that is too old; recompile it");
}

/* The command shares its operators before it speaks, and a sequence is unpacked by them. */
static bool take_order(kd_worker *worker, kd_message *message, kd_sequence *sequence) {
  TEMP_FAILURE_RETRY(recv(worker->socket, &(char){0}, 1, MSG_PEEK));
  kd_adopt_operators(worker->channel);
  return kd_receive(worker->socket, message, sequence);
}

static _Noreturn void work(const host *h, const int descriptors[KD_SPAWN_DESCRIPTORS]) {
  static kd_worker worker;
  close(h->socket);
  worker.channel =
      mmap(NULL, sizeof(kd_channel), PROT_READ | PROT_WRITE, MAP_SHARED, descriptors[0], 0);
  if (worker.channel == MAP_FAILED) out_of_memory();
  worker.socket = descriptors[1];
  dup2(descriptors[2], STDOUT_FILENO);
  dup2(descriptors[2], STDERR_FILENO);
  close(descriptors[0]);
  close(descriptors[2]);

  describe(&worker, h->entry(h->options));
  worker.own_mode = h->own_mode;
  worker.target_mode = kd_swap_float_mode(&worker.own_mode);
  kd_catch_faults(&worker);
  kd_message reply = KD_READY, message;
  for (kd_sequence sequence = {0};
       kd_send(worker.socket, reply, NULL) && take_order(&worker, &message, &sequence);
       reply = KD_DONE) {
    if (message == KD_FUZZ) h->campaign(&worker);
    worker.keeps_history = true;
    kd_run_sequence(&worker, &sequence, NULL);
    kd_sequence_free(&sequence);
  }
  _exit(EXIT_SUCCESS);
}

static int32_t spawn(const host *h, const int descriptors[KD_SPAWN_DESCRIPTORS]) {
  fflush(NULL);
  const pid_t parent = getpid(), child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    work(h, descriptors);
  }
  for (int i = 0; i < KD_SPAWN_DESCRIPTORS; i++) close(descriptors[i]);
  return child;
}

static int32_t is_alive(pid_t process) {
  siginfo_t info = {0};
  return waitid(P_PID, process, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

static int32_t reap(pid_t process) {
  int status = 0;
  kill(process, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  return status;
}

/* Programs that the target starts get the user's LD_PRELOAD, not the sanitizer's. */
static void restore_environment(void) {
  const char *preload = getenv("KERNDIFF_USER_PRELOAD");
  if (preload && *preload)
    setenv("LD_PRELOAD", preload, 1);
  else if (preload)
    unsetenv("LD_PRELOAD");
}

static void tell_why_not_loaded(const char *cause, char trouble[KD_TEXT_SIZE]) {
  const char *symbol = strstr(cause, "undefined symbol: ");
  if (symbol)
    snprintf(trouble, KD_TEXT_SIZE,
             "cannot be loaded: %s. Add the source file or the library that defines it, as in "
             "--cflags 'helpers.c -lblas'",
             symbol);
  else
    snprintf(trouble, KD_TEXT_SIZE, "cannot be loaded: %s%s", cause,
             strstr(cause, "cannot open shared object")
                 ? ". Install that library, or add its folder to LD_LIBRARY_PATH"
                 : "");
}

/* Its first message is KD_TEXT_SIZE bytes: why the plugin cannot be used, or an empty text. */
int kd_host_main(char **arguments, void (*campaign)(kd_worker *)) {
  host h = {.socket = (int)strtol(arguments[0], NULL, 10),
            .options = arguments[2],
            .campaign = campaign,
            .own_mode = kd_swap_float_mode(NULL)};
  kd_on_no_memory = out_of_memory;
  fcntl(h.socket, F_SETFD, FD_CLOEXEC);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setvbuf(stdout, NULL, _IOLBF, 0);
  restore_environment();

  char trouble[KD_TEXT_SIZE] = "";
  void *plugin = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
  void (*prepare)(const char *) = NULL;
  if (!plugin)
    tell_why_not_loaded(dlerror(), trouble);
  else if (!(*(void **)&h.entry = dlsym(plugin, "kd_target_v1")))
    snprintf(trouble, sizeof trouble,
             "has no entry point kd_target_v1: give --op and --call, or define it with KD_TARGET, "
             "from kerndiff.h");
  else if ((*(void **)&prepare = dlsym(plugin, "kd_prepare_v1")))
    prepare(h.options);
  if (!kd_write_all(h.socket, trouble, sizeof trouble) || !h.entry) _exit(EXIT_FAILURE);

  kd_host_request request;
  int descriptors[KD_SPAWN_DESCRIPTORS];
  while (kd_receive_request(h.socket, &request, descriptors)) {
    const int32_t answer = request.verb == KD_SPAWN      ? spawn(&h, descriptors)
                           : request.verb == KD_IS_ALIVE ? is_alive(request.process)
                                                         : reap(request.process);
    if (!kd_write_all(h.socket, &answer, sizeof answer)) break;
  }
  _exit(EXIT_SUCCESS);
}
