/* The side of kerndiff that lives in the target's own process. */
#ifndef KD_WORKER_WORKER_H
#define KD_WORKER_WORKER_H

#include <fenv.h>

#include "worker/buffer.h"
#include "worker/channel.h"
#include "worker/recheck.h"

#define KD_HOST_ARGUMENT "--internal-host"

/* A target may switch to flushing subnormals and stay so. The reference must not follow it. */
#ifdef __SSE__
typedef unsigned kd_float_mode;
#else
typedef fenv_t kd_float_mode;
#endif
/* Sets the mode, unless it is NULL, and returns the one before. */
kd_float_mode kd_swap_float_mode(const kd_float_mode *mode);

typedef struct {
  kd_target target; /* members that the target is too old to have are zero */
  kd_channel *channel;
  int socket;
  kd_float_mode own_mode, target_mode;
  bool keeps_history; /* in the channel */
  kd_backoff retries;
  int64_t ordinary_calls[KD_OPS][KD_DTYPES];
  kd_buffer buffers[KD_OPERANDS]; /* of the call in progress */
} kd_worker;

/* The main function of a host: `kerndiff --internal-host SOCKET PLUGIN OPTIONS`. A worker that is
 * told to fuzz runs `campaign`, which does not return. */
int kd_host_main(char **arguments, void (*campaign)(kd_worker *));

/* Turns faults and sanitizer errors into a verdict in the channel, and ends the worker. */
void kd_catch_faults(kd_worker *worker);
/* Whether a correct kernel could run out of memory on a call of this shape, here and now. */
bool kd_may_lack_memory(const kd_shape *shape);
/* Ends the worker, so that the call is unjudged, if such a one went wrong after it was denied
 * memory. */
void kd_give_up_if_starved(kd_worker *worker);

/* Runs calls up to the first that is wrong, and leaves the verdict in the channel. `each`, unless
 * it is NULL, hears of every call that returned, with its shape's features. */
void kd_run_sequence(kd_worker *worker, const kd_sequence *sequence,
                     void (*each)(const kd_case *call, kd_features features, kd_outcome outcome));

/* The kd_call for a shape, with its invalid attribute if it has one, and with no data. */
kd_call kd_call_of(const kd_shape *shape, char message[KD_MESSAGE_SIZE]);
static inline kd_tensor *kd_tensor_in(kd_call *call, kd_operand operand) {
  return (kd_tensor *)((char *)call + kd_window_operands[operand].place);
}

/* The same for a formula's shape. It points into itself. */
typedef struct {
  kd_named_call call;
  kd_named_size sizes[KD_SIZES];
  kd_named_attribute attributes[KD_NAMED_ATTRIBUTES];
  kd_named_tensor tensors[KD_OPERANDS]; /* one for each of kd_placed, in order */
} kd_named_arguments;

void kd_name_arguments(const kd_shape *shape, char message[KD_MESSAGE_SIZE],
                       kd_named_arguments *named);
/* The call with the forward outputs that its gradient reads, in `spare` as for kd_sized_for. NULL
 * if it is too large to work those out. */
const kd_case *kd_with_saved(const kd_case *call, const kd_rules *rules, kd_case *spare);
/* While the target runs, AddressSanitizer guards the bytes that alignment leaves after a tensor. */
void kd_guard_slack(const kd_buffer *buffer, const kd_rules *rules, bool guarded);
/* A call's argmax input as a target with these rules wants it. The caller frees it. */
void kd_indexes_for(const kd_case *call, const kd_rules *rules, kd_values *indexes);

/* Stands in for the target's `run`, or given `named` its `run_named`, while the channel's stopwatch
 * is set. */
kd_status kd_run_timed(kd_worker *worker, const kd_call *call, const kd_named_call *named);

/* One invocation of the target, with its memory checked and its outputs not yet judged. */
typedef struct {
  uint8_t input_junk, output_junk;
  const kd_sample *samples;
  bool of_reference; /* the target's run_reference is called */
  char remark[KD_MESSAGE_SIZE];
  /* On KD_PASSED, these last until kd_invocation_end. */
  kd_values outputs[KD_OPERANDS];
  unsigned owned;
} kd_invocation;

/* The call is sized by the rules' last_window. A finding goes into `verdict`. */
kd_outcome kd_invoke(kd_worker *worker, const kd_case *call, const kd_rules *rules,
                     kd_invocation *invocation, kd_verdict *verdict);
void kd_invocation_end(kd_worker *worker, kd_invocation *invocation);

#endif
