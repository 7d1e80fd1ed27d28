/* Invoking the target: its arguments, its status, and what it did to memory. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "case/text.h"
#include "worker/worker.h"

kd_float_mode kd_swap_float_mode(const kd_float_mode *mode) {
#ifdef __SSE__
  const kd_float_mode before = __builtin_ia32_stmxcsr();
  if (mode) __builtin_ia32_ldmxcsr(*mode);
#else
  kd_float_mode before;
  fegetenv(&before);
  if (mode) fesetenv(mode);
#endif
  return before;
}

/* Calls output_size if given `size`, run_named if given `named`, and otherwise run. The target gets
 * a copy of the arguments. */
static kd_status enter(kd_worker *worker, kd_call call, const kd_named_call *named, int64_t *size) {
  kd_channel *channel = worker->channel;
  const double started = kd_now();
  channel->started = started;
  const bool timed = channel->stopwatch.threads;
  errno = 0;
  kd_swap_float_mode(&worker->target_mode);
  const kd_status status = size    ? worker->target.output_size(&call, size)
                           : timed ? kd_run_timed(worker, &call, named)
                           : named ? worker->target.run_named(named)
                                   : worker->target.run(&call);
  worker->target_mode = kd_swap_float_mode(&worker->own_mode);
  if (status == KD_FAILED) kd_give_up_if_starved(worker);
  channel->started = 0;
  if (size || timed || status != KD_OK) return status;

  const double seconds = kd_now() - started, pace = seconds / kd_pace_scale(channel->work);
  channel->seconds = seconds;
  /* A worker's first call may set up a library, and is given time for that apart. */
  if (channel->returns++ == 0) {
    if (!channel->large) channel->first_call = seconds;
    return status;
  }
  if (pace > channel->pace.slowest) channel->pace.slowest = pace;
  channel->pace.usual += (pace - channel->pace.usual) / 32;
  return status;
}

/* False, with a finding, if the target works out another size than the right one. */
static bool check_size(kd_worker *worker, const kd_shape *shape, const kd_call *call,
                       kd_status *status, kd_verdict *verdict) {
  int64_t got[KD_AXES] = {-1, -1, -1, -1, -1, -1, -1, -1}, right[KD_AXES];
  *status = enter(worker, *call, NULL, got);
  if (*status != KD_OK || shape->invalid.present) return true;
  kd_operand_sizes(shape, KD_Y, right);
  const int first = kd_first_sized_axis(shape), axes = kd_axes_of(shape) - first;
  if (memcmp(got, right + first, axes * sizeof *got) == 0) return true;
  char *got_text = KD_PRINTED(kd_print_axes, got, axes);
  char *right_text = KD_PRINTED(kd_print_axes, right + first, axes);
  kd_found(verdict, KD_WRONG_SHAPE, "the output size is %s, and should be %s", got_text,
           right_text);
  free(got_text);
  free(right_text);
  verdict->sized = true;
  memcpy(verdict->size, got, sizeof got);
  return false;
}

/* A target that has seen a fault for itself may start its message with the kind. */
static kd_kind kind_told(const char *message) {
  static const kd_kind kinds[] = {KD_OUT_OF_BOUNDS, KD_WRONG_SHAPE, KD_INPUT_MODIFIED};
  for (int i = 0; i < KD_COUNT(kinds); i++) {
    const size_t length = strlen(kd_kind_names[kinds[i]]);
    if (!strncmp(message, kd_kind_names[kinds[i]], length) && !strncmp(message + length, ": ", 2))
      return kinds[i];
  }
  return KD_CALL_FAILED;
}

static kd_outcome judge_status(const kd_shape *shape, kd_status status, char *message,
                               kd_verdict *verdict) {
  message[KD_MESSAGE_SIZE - 1] = '\0';
  const char *colon = message[0] ? ": " : "";
  const bool may_refuse =
      status == KD_INVALID && !shape->invalid.present && kd_may_be_refused(shape);
  if (status == KD_UNSUPPORTED || may_refuse) {
    snprintf(verdict->message, sizeof verdict->message, "%s", message);
    return KD_REFUSED;
  }
  if (status == (shape->invalid.present ? KD_INVALID : KD_OK)) return KD_PASSED;
  if (status == KD_OK)
    kd_found(verdict, KD_ACCEPTED_INVALID, "a call with %s=%" PRId64 " got KD_OK, not KD_INVALID",
             kd_attributes[shape->invalid.attribute].name, shape->invalid.value);
  else if (status == KD_INVALID)
    kd_found(verdict, KD_REJECTED_VALID, "a valid call was refused%s%s", colon, message);
  else if (status == KD_FAILED && kind_told(message) != KD_CALL_FAILED)
    kd_found(verdict, kind_told(message), "%s", strchr(message, ':') + 2);
  else if (status == KD_FAILED)
    kd_found(verdict,
             strstr(message, "out of bounds") && strstr(message, "CUDA") ? KD_OUT_OF_BOUNDS
                                                                         : KD_CALL_FAILED,
             "the call failed%s%s", colon, message);
  else
    kd_found(verdict, KD_CALL_FAILED, "the call returned %d, which is no kd_status", status);
  return KD_FOUND;
}

typedef struct {
  const kd_worker *worker;
  const kd_sample *samples;
  unsigned operands;
  _Atomic bool stop;
} thinning;

static void *thin(void *argument) {
  const thinning *job = argument;
  for (; !job->stop; usleep(20000))
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
      if (job->operands >> operand & 1)
        kd_buffer_thin(&job->worker->buffers[operand], &job->samples[operand]);
  return NULL;
}

static kd_status run_target(kd_worker *worker, const kd_call *call, const kd_sample *samples) {
  thinning job = {worker, samples, 0, false};
  KD_EACH_OPERAND(operand, kd_ops[call->op].outputs) {
    if (kd_buffer_needs_thinning(&worker->buffers[operand])) job.operands |= 1U << operand;
  }
  pthread_t thread = 0;
  if (job.operands && pthread_create(&thread, NULL, thin, &job) != 0) kd_on_no_memory();
  const kd_status status = enter(worker, *call, NULL, NULL);
  job.stop = true;
  if (job.operands) pthread_join(thread, NULL);
  return status;
}

/* Reads the outputs. A stray write outranks any outcome so far, and a changed input a pass. */
static kd_outcome inspect_memory(kd_worker *worker, const kd_shape *shape,
                                 const kd_values *const inputs[KD_OPERANDS],
                                 kd_invocation *invocation, kd_outcome outcome,
                                 kd_verdict *verdict) {
  char place[128];
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    kd_buffer *buffer = &worker->buffers[operand];
    const bool written = kd_writes(shape->op, operand);
    const int64_t changed = !written ? kd_buffer_changed(buffer, inputs[operand]) : -1;
    if (changed >= 0 && outcome == KD_PASSED) {
      kd_element_text(shape, operand, changed, place, sizeof place);
      kd_found(verdict, KD_INPUT_MODIFIED, "the call changed its input %s", place);
      outcome = KD_FOUND;
    }
    if (written && kd_buffer_read(buffer, kd_operand_dtype(shape, operand),
                                  &invocation->samples[operand], &invocation->outputs[operand]))
      invocation->owned |= 1U << operand;
    const unsigned char *stray = kd_buffer_strayed(buffer);
    if (stray && kd_buffer_describe(buffer, stray, place, sizeof place)) {
      kd_found(verdict, KD_OUT_OF_BOUNDS, "a write %s", place);
      return KD_FOUND;
    }
  }
  return outcome;
}

static void *open_buffer(kd_worker *worker, const kd_shape *shape, kd_operand operand,
                         const kd_rules *rules, const kd_values *input,
                         const kd_invocation *invocation) {
  kd_buffer_open(&worker->buffers[operand], shape, operand, rules,
                 input ? invocation->input_junk : invocation->output_junk, input,
                 &invocation->samples[operand]);
  return worker->buffers[operand].data;
}

static kd_outcome invoke_by_name(kd_worker *worker, const kd_case *call, const kd_rules *rules,
                                 kd_invocation *invocation, kd_verdict *verdict) {
  const kd_shape *shape = &call->shape;
  char *message = invocation->remark;
  const kd_values *inputs[KD_OPERANDS] = {NULL};
  kd_named_arguments named;
  kd_name_arguments(shape, message, &named);
  kd_named_tensor *tensor = named.tensors;
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    const kd_operand input = kd_filled_from(shape->op, operand);
    if (input >= 0) inputs[operand] = &call->values[input];
    tensor++->tensor.data = open_buffer(worker, shape, operand, rules, inputs[operand], invocation);
    kd_guard_slack(&worker->buffers[operand], rules, true);
  }
  kd_status (*const run_named)(const kd_named_call *) = worker->target.run_named;
  if (invocation->of_reference) worker->target.run_named = worker->target.run_reference;
  const kd_status status = enter(worker, (kd_call){0}, &named.call, NULL);
  worker->target.run_named = run_named;
  KD_EACH_OPERAND(operand, kd_placed(shape))
  kd_guard_slack(&worker->buffers[operand], rules, false);
  const kd_outcome outcome = judge_status(shape, status, message, verdict);
  return outcome == KD_REFUSED
             ? outcome
             : inspect_memory(worker, shape, inputs, invocation, outcome, verdict);
}

kd_outcome kd_invoke(kd_worker *worker, const kd_case *call, const kd_rules *rules,
                     kd_invocation *invocation, kd_verdict *verdict) {
  const kd_shape *shape = &call->shape;
  const kd_target *target = &worker->target;
  if (kd_is_formula(shape->op)) return invoke_by_name(worker, call, rules, invocation, verdict);
  char message[KD_MESSAGE_SIZE];
  const kd_call bare = kd_call_of(shape, message);
  kd_status status = KD_OK;
  if (target->output_size && !target->size_after_run &&
      !check_size(worker, shape, &bare, &status, verdict))
    return KD_FOUND;
  if (status != KD_OK) return judge_status(shape, status, message, verdict);

  kd_call arguments = bare;
  kd_values indexes = {0};
  const kd_values *inputs[KD_OPERANDS] = {NULL};
  KD_EACH_OPERAND(operand, kd_carried(shape)) {
    if (kd_reads(shape->op, operand)) inputs[operand] = &call->values[operand];
    if (inputs[operand] && operand == KD_ARGMAX) {
      kd_indexes_for(call, rules, &indexes);
      inputs[operand] = &indexes;
    }
    kd_tensor_in(&arguments, operand)->data =
        open_buffer(worker, shape, operand, rules, inputs[operand], invocation);
  }
  status = run_target(worker, &arguments, invocation->samples);
  kd_outcome outcome = judge_status(shape, status, message, verdict);
  /* The trouble may be that the target's output has another size. */
  if (outcome == KD_FOUND && target->output_size && target->size_after_run &&
      !shape->invalid.present)
    check_size(worker, shape, &bare, &status, verdict);
  if (outcome != KD_REFUSED)
    outcome = inspect_memory(worker, shape, inputs, invocation, outcome, verdict);
  kd_values_free(&indexes);
  return outcome;
}

void kd_invocation_end(kd_worker *worker, kd_invocation *invocation) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (invocation->owned >> operand & 1) kd_values_free(&invocation->outputs[operand]);
    if (worker->buffers[operand].region.map) kd_buffer_close(&worker->buffers[operand]);
  }
}
