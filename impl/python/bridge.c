/* The target behind torch, tensorflow, jax, onnxruntime and every FILE.py. It copies each call into
 * memory shared with a Python process, waits for the answer and copies back what changed. When that
 * process dies this one dies the same way, so the checker sees the crash as the target's own. */
#include "affinity.h"
#include "interpreter.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int64_t ELEMENT_SIZE[] = {[KD_F32] = 4, [KD_F64] = 8, [KD_F16] = 2, [KD_BF16] = 2,
                                       [KD_I8] = 1,  [KD_U8] = 1,  [KD_I32] = 4, [KD_I64] = 8};

static kd_server server = {.socket = -1};
static kd_child child;

/* Where a tensor of the running call lies, here and in the shared memory. */
typedef struct copy {
  const kd_tensor *tensor; /* in the shared call */
  char *original;
  int64_t offset, bytes;
  bool is_overwritten; /* an output without gaps, whose junk need not travel */
} copy;
static copy copies[KD_TENSORS];

static int64_t extent_in_bytes(const kd_tensor *tensor) {
  int64_t last = 0;
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->size[axis] == 0) return 0;
    last += (tensor->size[axis] - 1) * tensor->stride[axis];
  }
  return tensor->rank ? (last + 1) * ELEMENT_SIZE[tensor->dtype] : 0;
}

/* The copy keeps the original's place within a page, and so its alignment, and lies against the gap
 * on the side where the original is nearer to a guard page. Returns false if it does not fit. */
static bool place(int slot, const kd_tensor *tensor, bool is_overwritten) {
  const int64_t page = getpagesize();
  const int64_t bytes = extent_in_bytes(tensor);
  const int64_t before = (int64_t)((uintptr_t)tensor->data % page);
  const int64_t after = (page - (before + bytes) % page) % page;
  const int64_t start = before < after ? before : KD_SLOT_SIZE - after - bytes;
  copies[slot] = (copy){tensor, tensor->data, KD_SLOT_OFFSET(slot) + start, bytes, is_overwritten};
  return before + bytes + after <= KD_SLOT_SIZE;
}

static bool share(const kd_call *call) {
  kd_call *shared = &child.shared->call;
  *shared = *call;
  shared->message = NULL;
  kd_tensor *tensors[KD_TENSORS] = {&shared->x, &shared->y, &shared->argmax, &shared->dy,
                                    &shared->dx};
  for (int slot = 0; slot < KD_TENSORS; slot++) {
    kd_tensor *tensor = tensors[slot];
    const bool is_output = tensor == &shared->y || tensor == &shared->dx;
    if (!place(slot, tensor, is_output && call->layout != KD_STRIDED)) return false;
    tensor->data = NULL;
    for (int axis = 0; axis < tensor->rank; axis++)
      tensor->stride[axis] *= ELEMENT_SIZE[tensor->dtype];
    child.shared->offset[slot] = copies[slot].offset;
  }
  child.shared->offset[KD_TENSORS] = KD_ANSWER_OFFSET;
  return true;
}

/* Repeats a stray access on the original tensor, where the checker's guard page names it. */
static void repeat_fault(int64_t fault) {
  for (const copy *tensor = copies; tensor < copies + KD_TENSORS; tensor++) {
    const int64_t distance = fault - tensor->offset;
    if (tensor->original && distance >= -KD_GAP_SIZE && distance < tensor->bytes + KD_GAP_SIZE)
      (void)*(volatile char *)(tensor->original + distance);
  }
}

static _Noreturn void die_as_child_did(void) {
  const int status = kd_child_wait(&child);
  if (child.shared->fault) repeat_fault(child.shared->fault);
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

static kd_status ask(char request, const kd_call *call) {
  if (write(child.requests, &request, 1) != 1) die_as_child_did();
  const kd_status status = await_reply();
  if (status != KD_OK)
    snprintf(call->message, KD_MESSAGE_SIZE, "%.*s", KD_MESSAGE_SIZE - 1, child.shared->text);
  return status;
}

static kd_status too_big(const kd_call *call) {
  snprintf(call->message, KD_MESSAGE_SIZE, "a tensor for Python takes at most 1 GiB");
  return KD_UNSUPPORTED;
}

static const void *long_answer(void) { return (char *)child.shared + KD_ANSWER_OFFSET; }

typedef void transfer(char *original, char *shared, int64_t bytes);

static void send_bytes(char *original, char *shared, int64_t bytes) {
  memcpy(shared, original, bytes);
}

static void fetch_bytes(char *original, char *shared, int64_t bytes) {
  memcpy(original, shared, bytes);
}

static void fetch_changes(char *original, char *shared, int64_t bytes) {
  if (memcmp(original, shared, bytes) != 0) memcpy(original, shared, bytes);
}

/* Gaps travel too, so that a function that reads them gets junk; but not when they are vast. */
static void move(int slot, transfer *how) {
  enum { VAST = 1 << 20, BYTES_FOR_EACH = 256 };
  const kd_tensor *tensor = copies[slot].tensor;
  char *original = copies[slot].original, *shared = (char *)child.shared + copies[slot].offset;
  const int64_t bytes = copies[slot].bytes;
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->size[axis];
  if (bytes < VAST || bytes / BYTES_FOR_EACH < count) {
    if (bytes) how(original, shared, bytes);
    return;
  }
  for (int64_t element = 0; element < count; element++) {
    int64_t offset = 0, rest = element;
    for (int axis = tensor->rank - 1; axis >= 0; rest /= tensor->size[axis--])
      offset += rest % tensor->size[axis] * tensor->stride[axis];
    how(original + offset, shared + offset, ELEMENT_SIZE[tensor->dtype]);
  }
}

/* Inputs come back too, so that the checker sees a function that changed one. */
static kd_status ask_with_tensors(char request, const kd_call *call) {
  if (!share(call)) return too_big(call);
  for (int slot = 0; slot < KD_TENSORS; slot++)
    if (!copies[slot].is_overwritten) move(slot, send_bytes);
  const kd_status status = ask(request, call);
  for (int slot = 0; slot < KD_TENSORS; slot++)
    if (!copies[slot].is_overwritten)
      move(slot, fetch_changes);
    else if (status == KD_OK)
      move(slot, fetch_bytes);
  return status;
}

static kd_status run(const kd_call *call) {
  kd_stay_together((pid_t)child.shared->thread);
  return ask_with_tensors(KD_ASK_RUN, call);
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  if (!share(call)) return too_big(call);
  const kd_status status = ask(KD_ASK_SIZE, call);
  if (status == KD_OK) memcpy(size, long_answer(), (size_t)call->window.rank * sizeof *size);
  return status;
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  kd_come_apart((pid_t)child.shared->thread);
  child.shared->threads = threads;
  child.shared->count = count;
  const kd_status status = ask_with_tensors(KD_ASK_TIMES, call);
  if (status == KD_OK) memcpy(seconds, long_answer(), (size_t)count * sizeof *seconds);
  return status;
}

/* For emit/python.c, after kd_target_v1: a script that shows a finding on this call.
 * kerndiff/script.py says what `finding` holds; with "" the call is kept, to come before the next.
 * Returns NULL with the call's message set. */
__attribute__((visibility("default"))) const char *kd_python_script(const kd_call *call,
                                                                    const char *finding) {
  snprintf(child.shared->text, KD_TEXT_SIZE, "%s", finding);
  return ask_with_tensors(KD_ASK_SCRIPT, call) == KD_OK ? long_answer() : NULL;
}

/* The child's first reply is these texts, each ended by a zero byte. An empty one is not given. */
static void read_description(kd_target *target) {
  static char description[KD_TEXT_SIZE + 8];
  const char **fields[] = {&target->name,   &target->version,     &target->profile,
                           &target->offers, &target->unavailable, &target->bad_options};
  await_reply();
  memcpy(description, child.shared->text, KD_TEXT_SIZE);
  const char *text = description;
  for (size_t field = 0; field < sizeof fields / sizeof *fields; field++) {
    if (*text) *fields[field] = text;
    text += strlen(text) + 1;
  }
}

void kd_prepare_v1(const char *options) { kd_server_start(&server, options); }

KD_TARGET(target, options) {
  target->name = "python";
  target->run = run;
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
