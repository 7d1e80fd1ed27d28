/* The target behind torch, tensorflow, jax, onnxruntime and every FILE.py. It copies each call into
 * memory shared with a Python process, waits for the answer and copies back what changed. When that
 * process dies this one dies the same way, so the checker sees the crash as the target's own. */
#include "affinity.h"
#include "call.h"
#include "interpreter.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static kd_server server = {.socket = -1};
static kd_child child;
static kd_copies copies; /* of the running call */

static bool has_run; /* the call in the shared memory was the last to run, and went well */

/* It is given one of the two calls. */
static bool share(const kd_call *call, const kd_named_call *named) {
  kd_shared_call next;
  if (!(named ? kd_place_named_tensors(&copies, named) : kd_place_tensors(&copies, call)))
    return false;
  const size_t length =
      named ? kd_write_named_call(&next, named, &copies) : kd_write_call(&next, call, &copies);
  has_run = has_run && memcmp(&child.shared->call, &next, length) == 0;
  memcpy(&child.shared->call, &next, length);
  return true;
}

static _Noreturn void die_as_child_did(void) {
  const int status = kd_child_wait(&child);
  if (child.shared->fault) kd_repeat_fault(&copies, child.shared->fault);
  if (WIFSIGNALED(status)) {
    sigset_t all;
    sigfillset(&all);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

static kd_status await_reply(void) {
  char status;
  ssize_t got;
  do got = read(child.replies, &status, 1);
  while (got < 0 && errno == EINTR);
  if (got != 1) die_as_child_did();
  return status;
}

static void take_text(char *message) {
  snprintf(message, KD_MESSAGE_SIZE, "%.*s", KD_MESSAGE_SIZE - 1, child.shared->text);
}

static kd_status ask(char request, char *message) {
  if (request == KD_ASK_RUN && has_run) request = KD_ASK_AGAIN;
  if (write(child.requests, &request, 1) != 1) die_as_child_did();
  const kd_status status = await_reply();
  has_run = status == KD_OK && (request == KD_ASK_RUN || request == KD_ASK_AGAIN);
  if (status != KD_OK) take_text(message);
  return status;
}

static kd_status too_big(char *message) {
  snprintf(message, KD_MESSAGE_SIZE, "a tensor for Python takes at most 1 GiB");
  return KD_UNSUPPORTED;
}

static const void *long_answer(void) { return (char *)child.shared + KD_ANSWER_OFFSET; }

static kd_status ask_with_tensors(char request, const kd_call *call, const kd_named_call *named,
                                  char *message) {
  if (!share(call, named)) return too_big(message);
  kd_send_tensors(&copies, child.shared);
  if (named) kd_send_junk(&copies, child.shared);
  const kd_status status = ask(request, message);
  kd_fetch_tensors(&copies, child.shared, status == KD_OK);
  return status;
}

static kd_status run(const kd_call *call) {
  kd_stay_together((pid_t)child.shared->thread);
  return ask_with_tensors(KD_ASK_RUN, call, NULL, call->message);
}

static kd_status run_named(const kd_named_call *call) {
  kd_stay_together((pid_t)child.shared->thread);
  child.shared->text[0] = '\0';
  const kd_status status = ask_with_tensors(KD_ASK_RUN, NULL, call, call->message);
  if (status == KD_OK) take_text(call->message);
  return status;
}

static kd_status run_reference(const kd_named_call *call) {
  return ask_with_tensors(KD_ASK_REFERENCE, NULL, call, call->message);
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  if (!share(call, NULL)) return too_big(call->message);
  const kd_status status = ask(KD_ASK_SIZE, call->message);
  const size_t axes = call->border.mode ? copies.shapes[KD_LIKE_Y]->rank : call->window.rank;
  if (status == KD_OK) memcpy(size, long_answer(), axes * sizeof *size);
  return status;
}

static kd_status ask_for_times(const kd_call *call, const kd_named_call *named, char *message,
                               int32_t threads, int32_t count, double *seconds) {
  kd_come_apart((pid_t)child.shared->thread);
  child.shared->threads = threads;
  child.shared->count = count;
  const kd_status status = ask_with_tensors(KD_ASK_TIMES, call, named, message);
  if (status == KD_OK) memcpy(seconds, long_answer(), (size_t)count * sizeof *seconds);
  return status;
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  return ask_for_times(call, NULL, call->message, threads, count, seconds);
}

static kd_status measure_named(const kd_named_call *call, int32_t threads, int32_t count,
                               double *seconds) {
  return ask_for_times(NULL, call, call->message, threads, count, seconds);
}

/* For report/repro/python.c, after kd_target_v1: a script that shows a finding on either call.
 * kerndiff/script.py says what `finding` holds; with "" the call is kept, to come before the next.
 * Returns NULL with the call's message set. */
__attribute__((visibility("default"))) const char *
kd_python_script(const kd_call *call, const kd_named_call *named, const char *finding) {
  snprintf(child.shared->text, KD_TEXT_SIZE, "%s", finding);
  char *message = named ? named->message : call->message;
  return ask_with_tensors(KD_ASK_SCRIPT, call, named, message) == KD_OK ? long_answer() : NULL;
}

/* The child's first reply is these texts, each ended by a zero byte. An empty one is not given. */
static void read_description(kd_target *target) {
  static char description[KD_TEXT_SIZE + 8];
  const char **fields[] = {&target->name,    &target->version,        &target->profile,
                           &target->offers,  &target->unavailable,    &target->bad_options,
                           &target->formula, &target->instruction_set};
  await_reply();
  if (!child.shared->thread) {
    target->unavailable = "the Python package kerndiff is older than the command; install it again";
    return;
  }
  memcpy(description, child.shared->text, KD_TEXT_SIZE);
  const char *text = description;
  for (size_t field = 0; field < sizeof fields / sizeof *fields; field++) {
    if (*text) *fields[field] = text;
    text += strlen(text) + 1;
  }
  if (target->formula) target->run_reference = run_reference;
  /* Traced code has no program whose last line could be timed. */
  if (!target->formula) target->measure_named = measure_named;
}

void kd_prepare_v1(const char *options) { kd_server_start(&server, options); }

KD_TARGET(target, options) {
  target->name = "python";
  target->run = run;
  target->run_named = run_named;
  target->output_size = output_size;
  target->size_after_run = 1;
  target->measure = measure;
  if (server.socket < 0 && !*server.problem) kd_server_start(&server, options);
  if (!*server.problem && !kd_child_start(&child, &server))
    snprintf(server.problem, KD_TEXT_SIZE, "cannot start a Python process: %s", strerror(errno));
  if (!*server.problem)
    read_description(target);
  else if (server.user_error)
    target->bad_options = server.problem;
  else
    target->unavailable = server.problem;
}
