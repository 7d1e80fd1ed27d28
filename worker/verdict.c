#include "worker/verdict.h"

#include <stdarg.h>

const char *const kd_kind_names[KD_KINDS] = {
    [KD_OUT_OF_BOUNDS] = "out-of-bounds",
    [KD_RACE] = "race",
    [KD_CRASH] = "crash",
    [KD_HANG] = "hang",
    [KD_CALL_FAILED] = "failed",
    [KD_REJECTED_VALID] = "rejected-valid",
    [KD_ACCEPTED_INVALID] = "accepted-invalid",
    [KD_WRONG_SHAPE] = "shape",
    [KD_INPUT_MODIFIED] = "input-modified",
    [KD_UNWRITTEN] = "unwritten",
    [KD_NONDETERMINISTIC] = "nondeterministic",
    [KD_WRONG_GRADIENT] = "gradient",
    [KD_WRONG_NAN] = "nan",
    [KD_WRONG_VALUE] = "value",
    [KD_WRONG_ARGMAX] = "argmax",
};

const char *const kd_kind_meanings[KD_KINDS] = {
    [KD_OUT_OF_BOUNDS] =
        "it read or wrote outside a tensor, as guard pages, the junk around tensors or ASan showed",
    [KD_RACE] = "two emulated CUDA threads touch one word, and nothing orders them",
    [KD_CRASH] = "it died or exited, or UBSan stopped it",
    [KD_HANG] = "it did not return",
    [KD_CALL_FAILED] = "it answered `KD_FAILED`, or raised an error that is no refusal",
    [KD_REJECTED_VALID] = "it answered `KD_INVALID` to a valid call",
    [KD_ACCEPTED_INVALID] = "under `validates=yes`, it answered `KD_OK` to an invalid call",
    [KD_WRONG_SHAPE] = "its own output size is wrong",
    [KD_INPUT_MODIFIED] = "it changed an input",
    [KD_UNWRITTEN] = "an output depends on what it held before",
    [KD_NONDETERMINISTIC] =
        "the same call gives different answers, or is taken once and then declined",
    [KD_WRONG_GRADIENT] = "a gradient is wrong",
    [KD_WRONG_NAN] =
        "an output is wrong where it or its inputs hold NaN, and right with a number there",
    [KD_WRONG_VALUE] = "an output is wrong in any other way",
    [KD_WRONG_ARGMAX] = "an index is wrong, and no values in that shape give a wrong max",
};

kd_kind kd_kind_named(const char *name) {
  kd_kind kind = 0;
  while (kind < KD_KINDS && !kd_among(name, kd_kind_names[kind])) kind++;
  return kind;
}

bool kd_found(kd_verdict *verdict, kd_kind kind, const char *format, ...) {
  verdict->outcome = KD_FOUND;
  verdict->kind = kind;
  verdict->excusable = verdict->refused = verdict->sized = verdict->located = verdict->has_near =
      false;
  verdict->output[0] = '\0';
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(verdict->message, sizeof verdict->message, format, arguments);
  va_end(arguments);
  return false;
}

kd_outcome kd_found_refusal(kd_verdict *verdict) {
  char reason[KD_MESSAGE_SIZE];
  snprintf(reason, sizeof reason, "%.*s", KD_MESSAGE_SIZE - 1, verdict->message);
  kd_found(verdict, KD_NONDETERMINISTIC, "it declines a call that it took before%s%s",
           reason[0] ? ": " : "", reason);
  verdict->refused = true;
  return KD_FOUND;
}

void kd_reclassify(kd_verdict *verdict, kd_kind kind, const char *remark) {
  verdict->kind = kind;
  kd_append(verdict->message, sizeof verdict->message, "; %s", remark);
}
