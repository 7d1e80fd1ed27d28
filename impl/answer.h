/* What targets written in C share when they answer a call: a status with its reason, and a clock.
 */
#ifndef IMPL_ANSWER_H
#define IMPL_ANSWER_H

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "kerndiff.h"

/* Puts the reason in call->message, and returns `status`. */
__attribute__((format(printf, 3, 4))) static inline kd_status
impl_refuse(const kd_call *call, kd_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(call->message, KD_MESSAGE_SIZE, format, arguments);
  va_end(arguments);
  return status;
}

static inline double impl_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
