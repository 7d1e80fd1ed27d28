#include "worker/crash_output.h"

#include <stdlib.h>
#include <string.h>

#include "worker/source_lines.h"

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
  char *account = kd_with_source_lines(found);
  account[strcspn(account, "\n")] = '\0';
  kd_found(verdict,
           strstr(account, ": a race on ")    ? KD_RACE
           : strstr(account, "out of bounds") ? KD_OUT_OF_BOUNDS
                                              : KD_CRASH,
           "%s", account);
  free(account);
  return true;
}

bool kd_ran_out_of_memory(const kd_verdict *verdict) {
  const char *const signs[] = {"out of memory",     "bad_alloc", "MemoryError",
                               "allocate",          "no memory", "ResourceExhausted",
                               "RESOURCE_EXHAUSTED"};
  for (int i = 0; i < KD_COUNT(signs); i++)
    if (strcasestr(verdict->message, signs[i]) || strcasestr(verdict->output, signs[i]))
      return true;
  return false;
}

bool kd_read_crash_output(const char *output, bool explained, kd_verdict *verdict) {
  if (!explained) return blame_emulated(output, verdict) || blame_undefined(output, verdict);
  const kd_kind kind = verdict->kind;
  blame_emulated(output, verdict);
  verdict->kind = kind;
  return true;
}
