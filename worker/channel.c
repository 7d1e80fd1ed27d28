#include "worker/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "graph/registry.h"

bool kd_write_all(int descriptor, const void *bytes, size_t length) {
  for (const char *at = bytes, *end = at + length; at < end;) {
    const ssize_t written = send(descriptor, at, end - at, MSG_NOSIGNAL);
    if (written < 0 && errno != EINTR) return false;
    at += written > 0 ? written : 0;
  }
  return true;
}

bool kd_read_all(int descriptor, void *bytes, size_t length) {
  for (char *at = bytes, *end = at + length; at < end;) {
    const ssize_t got = read(descriptor, at, end - at);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    at += got > 0 ? got : 0;
  }
  return true;
}

/* A packed call is its shape, then for each input a kd_values and the arrays that it points to. */

static size_t data_bytes(const kd_values *values) {
  return values->stored * kd_dtypes[values->dtype].bytes;
}
static size_t element_bytes(const kd_values *values) {
  return values->sparse ? values->stored * sizeof(int64_t) : 0;
}

static size_t packed_size(const kd_case *call) {
  size_t size = sizeof call->shape;
  KD_EACH_OPERAND(operand, kd_ops[call->shape.op].inputs) {
    const kd_values *values = &call->values[operand];
    size += sizeof *values + data_bytes(values) + element_bytes(values);
  }
  return size;
}

static unsigned char *pack(const kd_case *call, unsigned char *to) {
  to = mempcpy(to, &call->shape, sizeof call->shape);
  KD_EACH_OPERAND(operand, kd_ops[call->shape.op].inputs) {
    const kd_values *values = &call->values[operand];
    to = mempcpy(to, values, sizeof *values);
    if (values->sparse) to = mempcpy(to, values->element, element_bytes(values));
    to = mempcpy(to, values->data, data_bytes(values));
  }
  return to;
}

static const unsigned char *unpack(const unsigned char *from, kd_case *call) {
  memcpy(&call->shape, from, sizeof call->shape);
  from += sizeof call->shape;
  KD_EACH_OPERAND(operand, kd_ops[call->shape.op].inputs) {
    kd_values view;
    memcpy(&view, from, sizeof view);
    view.element = (int64_t *)(from + sizeof view);
    view.data = (unsigned char *)from + sizeof view + element_bytes(&view);
    kd_values_copy(&call->values[operand], &view);
    from = view.data + data_bytes(&view);
  }
  return from;
}

typedef struct {
  uint64_t message, bytes;
} header;

bool kd_send(int socket, kd_message message, const kd_sequence *sequence) {
  header head = {message, 0};
  for (int i = 0; sequence && i < sequence->count; i++)
    head.bytes += packed_size(&sequence->calls[i]);
  unsigned char *packet = kd_reallocate(NULL, sizeof head + head.bytes, 1);
  unsigned char *end = mempcpy(packet, &head, sizeof head);
  for (int i = 0; sequence && i < sequence->count; i++) end = pack(&sequence->calls[i], end);
  const bool sent = kd_write_all(socket, packet, end - packet);
  free(packet);
  return sent;
}

bool kd_receive(int socket, kd_message *message, kd_sequence *sequence) {
  header head;
  if (!kd_read_all(socket, &head, sizeof head) || head.message > KD_PAUSED) return false;
  *message = (kd_message)head.message;
  if (!head.bytes || !sequence) return !head.bytes;
  unsigned char *packet = kd_reallocate(NULL, head.bytes, 1);
  const bool whole = kd_read_all(socket, packet, head.bytes);
  for (const unsigned char *at = packet; whole && at < packet + head.bytes;)
    at = unpack(at, kd_sequence_add(sequence));
  free(packet);
  return whole;
}

void kd_share_operators(kd_channel *channel) {
  KD_EACH_OP(op, ~KD_WINDOW_OPS) {
    const kd_formula *formula = kd_ops[op].formula;
    if (channel->operators[op].origin == formula) continue;
    channel->operators[op].origin = formula;
    channel->operators[op].forward = kd_ops[op].forward;
    memcpy(&channel->operators[op].formula, formula,
           offsetof(kd_formula, nodes) + formula->node_count * sizeof(kd_node));
  }
  channel->op_count = kd_op_count;
}

void kd_adopt_operators(kd_channel *channel) {
  for (kd_op op = KD_FIRST_FORMULA; op < channel->op_count; op++)
    kd_set_formula(op, &channel->operators[op].formula, channel->operators[op].forward);
}

/* A call with too many values is kept as its shape, which is what a cache goes by. */
void kd_history_add(kd_channel *channel, const kd_case *call) {
  const int64_t slot = channel->history_count++ % KD_HISTORY_CALLS;
  if ((channel->has_values[slot] = packed_size(call) <= KD_HISTORY_BYTES))
    pack(call, channel->history[slot]);
  else
    memcpy(channel->history[slot], &call->shape, sizeof call->shape);
}

void kd_history_read(const kd_channel *channel, kd_sequence *history) {
  *history = (kd_sequence){0};
  for (int64_t i = kd_max(0, channel->history_count - KD_HISTORY_CALLS);
       i < channel->history_count_before_sequence; i++) {
    const unsigned char *kept = channel->history[i % KD_HISTORY_CALLS];
    kd_shape shape;
    memcpy(&shape, kept, sizeof shape);
    if (channel->has_values[i % KD_HISTORY_CALLS])
      unpack(kept, kd_sequence_add(history));
    else if (!kd_has(kd_shape_features(&shape), KD_HAS_HUGE))
      kd_case_init(kd_sequence_add(history), &shape);
  }
}

typedef union {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(KD_SPAWN_DESCRIPTORS * sizeof(int))];
} control_block;

bool kd_send_request(int socket, kd_host_request request, const int *descriptors) {
  control_block control = {.bytes = {0}};
  struct iovec part = {&request, sizeof request};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  if (descriptors) {
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(KD_SPAWN_DESCRIPTORS * sizeof(int));
    memcpy(CMSG_DATA(&control.header), descriptors, KD_SPAWN_DESCRIPTORS * sizeof(int));
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == sizeof request;
}

bool kd_receive_request(int socket, kd_host_request *request, int *descriptors) {
  control_block control;
  struct iovec part = {request, sizeof *request};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != sizeof *request)
    return false;
  if (request->verb != KD_SPAWN) return true;
  if (!CMSG_FIRSTHDR(&message)) return false;
  memcpy(descriptors, CMSG_DATA(&control.header), KD_SPAWN_DESCRIPTORS * sizeof(int));
  return true;
}
