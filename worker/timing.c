/* A worker's side of a benchmark: one call, made again for each round that the command asks for. */
#include <unistd.h>

#include "worker/worker.h"

static kd_status time_round(const kd_target *target, const kd_call *call,
                            const kd_named_call *named, kd_stopwatch *watch) {
  if (target->measure && !named)
    return target->measure(call, watch->threads, watch->count, watch->seconds);
  kd_status status = KD_OK;
  for (int i = 0; i < watch->count && status == KD_OK; i++) {
    const double started = kd_now();
    status = named ? target->run_named(named) : target->run(call);
    watch->seconds[i] = kd_now() - started;
  }
  return status;
}

kd_status kd_run_timed(kd_worker *worker, const kd_call *call, const kd_named_call *named) {
  kd_channel *channel = worker->channel;
  kd_status status = KD_OK;
  while (status == KD_OK) {
    kd_message message;
    channel->started = 0;
    if (!kd_send(worker->socket, KD_PAUSED, NULL) || !kd_receive(worker->socket, &message, NULL))
      _exit(0);
    if (channel->stopwatch.count == 0) break;
    channel->started = kd_now();
    status = time_round(&worker->target, call, named, &channel->stopwatch);
  }
  channel->stopwatch.threads = 0;
  return status;
}
