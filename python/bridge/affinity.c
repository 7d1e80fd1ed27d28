#include "affinity.h"

#include <sched.h>
#include <stdbool.h>

/* The first calls run free, since they may start compilers and thread pools that would inherit the
 * binding. */
enum { FREE_CALLS = 32, CALLS_BETWEEN_CHOICES = 512 };

static cpu_set_t allowed;
static bool bound;
static int calls_left = FREE_CALLS;

static void move_both(pid_t python, const cpu_set_t *processors) {
  sched_setaffinity(0, sizeof *processors, processors);
  sched_setaffinity(python, sizeof *processors, processors);
}

void kd_come_apart(pid_t python) {
  if (bound) move_both(python, &allowed);
  bound = false;
  calls_left = 1;
}

void kd_stay_together(pid_t python) {
  if (--calls_left > 0) return;
  if (bound) {
    kd_come_apart(python);
    return;
  }
  calls_left = CALLS_BETWEEN_CHOICES;
  const int processor = sched_getcpu();
  if (processor < 0 || sched_getaffinity(0, sizeof allowed, &allowed)) return;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(processor, &one);
  move_both(python, &one);
  bound = true;
}
