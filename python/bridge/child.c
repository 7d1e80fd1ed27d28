/* What a Python process cannot do for itself. It loads this plugin with ctypes and calls these. */
#include "shared.h"

#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define EXPORT __attribute__((visibility("default")))

enum { JUNK = 0x7b };

static kd_shared *shared;
static struct sigaction earlier_handler;

/* Returning repeats the access, which then meets the handler that Python had. */
static void note_fault(int number, siginfo_t *info, __attribute__((unused)) void *context) {
  const uintptr_t offset = (uintptr_t)info->si_addr - (uintptr_t)shared;
  const int was_sent = info->si_code <= 0;
  if (!was_sent && offset < (uintptr_t)KD_SHARED_SIZE) shared->fault = (int64_t)offset;
  sigaction(number, &earlier_handler, NULL);
  if (was_sent) raise(number);
}

/* Makes the gaps around the slots fatal to touch, and tells the worker where that happened. Also
 * has malloc give out junk, so that an unwritten output does not hold an earlier, right answer. */
EXPORT void kd_python_guard(char *memory) {
  shared = (kd_shared *)memory;
  mallopt(M_PERTURB, JUNK ^ 0xff);
  for (int slot = 0; slot <= KD_SLOTS; slot++)
    mprotect(memory + KD_SLOT_OFFSET(slot) - KD_GAP_SIZE, KD_GAP_SIZE, PROT_NONE);
  const struct sigaction handler = {.sa_sigaction = note_fault,
                                    .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaction(SIGSEGV, &handler, &earlier_handler);
}

EXPORT void kd_python_end_with_parent(int number) { prctl(PR_SET_PDEATHSIG, number); }
