/* Catches a worker's bad accesses and sanitizer errors while it still knows where its tensors are.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "worker/worker.h"

static kd_worker *current;

/* The sanitizers' functions are there only if the target brought a sanitizer. */
static void (*symbolize)(void *pc, const char *format, char *text, size_t size);
static const char *(*report_description)(void);
static void *(*report_address)(void);
static int (*report_writes)(void);
static void (*poison)(const void *start, size_t bytes),
    (*unpoison)(const void *start, size_t bytes);

static const char *access_word(const ucontext_t *context) {
#ifdef __x86_64__
  return context->uc_mcontext.gregs[REG_ERR] & 2 ? "a write" : "a read";
#else
  (void)context;
  return "an access";
#endif
}

static void *program_counter(const ucontext_t *context) {
  void *counter = NULL;
#ifdef __x86_64__
  memcpy(&counter, &context->uc_mcontext.gregs[REG_RIP], sizeof counter);
#elif defined(__aarch64__)
  memcpy(&counter, &context->uc_mcontext.pc, sizeof counter);
#endif
  return counter;
}

bool kd_may_lack_memory(const kd_shape *shape) {
  enum { VAST = 1 << 27, BYTES_PER_ELEMENT = 32 };
  int64_t elements = kd_shape_footprint(shape);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_carries(shape, operand)) elements = kd_max(elements, kd_operand_extent(shape, operand));
  if (elements >= VAST) return true;
  const size_t bytes = (size_t)(elements + 1) * BYTES_PER_ELEMENT;
  void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial == MAP_FAILED || munmap(trial, bytes) != 0;
}

void kd_give_up_if_starved(kd_worker *worker) {
  if (!worker->channel->may_starve || errno != ENOMEM) return;
  worker->channel->started = 0;
  _exit(KD_NO_MEMORY_EXIT);
}

void kd_guard_slack(const kd_buffer *buffer, const kd_rules *rules, bool guarded) {
  const unsigned char *end = buffer->data + buffer->extent + rules->of[KD_OVERREAD];
  if (poison && end < buffer->region.end)
    (guarded ? poison
             : unpoison)(end, kd_min(buffer->region.end - end, kd_max(64, rules->of[KD_ALIGN])));
}

static bool describe_address(const void *address, char *text, size_t size) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_buffer_describe(&current->buffers[operand], address, text, size)) return true;
  return false;
}

static void on_abort(int number) {
  kd_give_up_if_starved(current);
  raise(number);
}

/* It calls what a signal handler may not, but the process is ending, and the command would report
 * a second fault here as the crash that it is. */
static void on_fault(int number, siginfo_t *info, void *context) {
  kd_give_up_if_starved(current);
  kd_verdict *verdict = &current->channel->verdict;
  const bool has_address = info->si_code > 0 && (number == SIGSEGV || number == SIGBUS);
  char place[256] = "";
  if (has_address && describe_address(info->si_addr, place, sizeof place))
    kd_found(verdict, KD_OUT_OF_BOUNDS, "%s %s", access_word(context), place);
  else
    kd_found(verdict, KD_CRASH, "the target died of SIG%s (%s)", sigabbrev_np(number),
             sigdescr_np(number));
  current->channel->died_explained = true;

  char *counter = program_counter(context);
  if (current->channel->explains && symbolize && counter && info->si_code > 0) {
    symbolize(counter + 1, "%s:%l", place, sizeof place); /* it expects a return address */
    const char *name = strrchr(place, '/');
    if (place[0] && place[0] != '<')
      kd_append(verdict->message, sizeof verdict->message, ", at %s", name ? name + 1 : place);
  }
  _exit(EXIT_FAILURE);
}

/* AddressSanitizer calls this before its report, which takes long to write. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
KD_EXPORTED void __asan_on_error(void) {
  if (!current || !report_description) return;
  const char *what = report_description();
  const bool outside = strstr(what, "flow") || strstr(what, "use-after");
  char place[256];
  if (describe_address(report_address(), place, sizeof place))
    kd_found(&current->channel->verdict, KD_OUT_OF_BOUNDS, "%s %s",
             report_writes() ? "a write" : "a read", place);
  else
    kd_found(&current->channel->verdict, outside ? KD_OUT_OF_BOUNDS : KD_CRASH,
             "AddressSanitizer found a %s", what);
  current->channel->died_explained = true;
  if (!current->channel->explains) _exit(EXIT_FAILURE);
}

void kd_catch_faults(kd_worker *worker) {
  enum { STACK_BYTES = 1 << 18 };
  static char stack[STACK_BYTES];
  current = worker;
  *(void **)&symbolize = dlsym(RTLD_DEFAULT, "__sanitizer_symbolize_pc");
  *(void **)&report_description = dlsym(RTLD_DEFAULT, "__asan_get_report_description");
  *(void **)&report_address = dlsym(RTLD_DEFAULT, "__asan_get_report_address");
  *(void **)&report_writes = dlsym(RTLD_DEFAULT, "__asan_get_report_access_type");
  *(void **)&poison = dlsym(RTLD_DEFAULT, "__asan_poison_memory_region");
  *(void **)&unpoison = dlsym(RTLD_DEFAULT, "__asan_unpoison_memory_region");
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  const struct sigaction action = {.sa_sigaction = on_fault,
                                   .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
  const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (int i = 0; i < KD_COUNT(signals); i++) sigaction(signals[i], &action, NULL);
  sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort, .sa_flags = (int)SA_RESETHAND},
            NULL);
}
