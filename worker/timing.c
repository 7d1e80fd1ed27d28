/* A worker's side of a benchmark: one call, made again for each round that the command asks for. */
#include <stdlib.h>
#include <unistd.h>

#include "worker/worker.h"

static kd_status time_round(const kd_target *target, const kd_call *call,
                            const kd_named_call *named, kd_stopwatch *watch) {
  if (target->measure && !named)
    return target->measure(call, watch->threads, watch->count, watch->seconds);
  if (target->measure_named && named)
    return target->measure_named(named, watch->threads, watch->count, watch->seconds);
  kd_status status = KD_OK;
  for (int i = 0; i < watch->count && status == KD_OK; i++) {
    const double started = kd_now();
    status = named ? target->run_named(named) : target->run(call);
    watch->seconds[i] = kd_now() - started;
  }
  return status;
}

/* A kernel that works in place gets its input back before each run. */
static kd_status time_in_place(const kd_worker *worker, const kd_named_call *named,
                               void *const inputs[KD_OPERANDS], kd_stopwatch *watch) {
  kd_status status = KD_OK;
  for (int i = 0; i < watch->count && status == KD_OK; i++) {
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
      const kd_buffer *buffer = &worker->buffers[operand];
      if (inputs[operand]) memcpy(buffer->data, inputs[operand], buffer->extent);
    }
    kd_stopwatch once = {.threads = watch->threads, .count = 1};
    status = time_round(&worker->target, NULL, named, &once);
    watch->seconds[i] = once.seconds[0];
  }
  return status;
}

/* Copies the inputs that are also outputs, and says whether there are any. */
static bool keep_inputs(const kd_worker *worker, const kd_named_call *named,
                        void *inputs[KD_OPERANDS]) {
  bool any = false;
  for (int i = 0; named && i < named->tensor_count; i++)
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
      const kd_named_tensor *own = &named->tensors[i];
      const kd_buffer *buffer = &worker->buffers[operand];
      if (!own->is_input || !own->is_output || !buffer->region.map ||
          buffer->data != own->tensor.data)
        continue;
      inputs[operand] = memcpy(kd_allocate(buffer->extent, 1), buffer->data, buffer->extent);
      any = true;
    }
  return any;
}

kd_status kd_run_timed(kd_worker *worker, const kd_call *call, const kd_named_call *named) {
  void *inputs[KD_OPERANDS] = {NULL};
  const bool in_place = keep_inputs(worker, named, inputs);
  kd_channel *channel = worker->channel;
  kd_status status = KD_OK;
  while (status == KD_OK) {
    kd_message message;
    channel->started = 0;
    if (!kd_send(worker->socket, KD_PAUSED, NULL) || !kd_receive(worker->socket, &message, NULL))
      _exit(0);
    if (channel->stopwatch.count == 0) break;
    channel->started = kd_now();
    status = in_place ? time_in_place(worker, named, inputs, &channel->stopwatch)
                      : time_round(&worker->target, call, named, &channel->stopwatch);
  }
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) free(inputs[operand]);
  channel->stopwatch.threads = 0;
  return status;
}
