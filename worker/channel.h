/* What the command and one worker process share: a block of memory, and messages over a socket.
 *
 * The command never loads a target. It starts a host, which loads it once and forks workers, which
 * call it. Whatever the command needs after a worker's death is therefore kept here. */
#ifndef KD_WORKER_CHANNEL_H
#define KD_WORKER_CHANNEL_H

#include "case/feature.h"
#include "case/profile.h"
#include "ref/error_map.h"
#include "worker/verdict.h"

enum { KD_HISTORY_CALLS = 2048, KD_HISTORY_BYTES = 1 << 14, KD_CAMPAIGN_BYTES = 1 << 24 };
enum { KD_TEXT_SIZE = 4096, KD_NO_MEMORY_EXIT = 75 };

/* A kd_target's texts. Those that it left NULL are empty. */
typedef struct {
  char name[256], version[512], profile[KD_TEXT_SIZE], offers[KD_TEXT_SIZE];
  char unavailable[KD_TEXT_SIZE], bad_options[KD_TEXT_SIZE];
  char formula[KD_MAX_FORMULA], instruction_set[64];
  bool has_offers, has_run, has_run_named;
} kd_description;

/* Seconds for a call, per unit of kd_pace_scale. */
typedef struct {
  double slowest, usual;
} kd_pace;

static inline double kd_pace_scale(int64_t work) { return 1 + (double)work / 1000; }

enum { KD_MOST_TIMED = 64 };

/* While `threads` is set, a call pauses before each round of `count` timed runs. A count of 0 ends
 * the call, which is then judged. */
typedef struct {
  int32_t threads, count;
  double seconds[KD_MOST_TIMED];
} kd_stopwatch;

typedef struct {
  /* From the command. */
  kd_profile profile;
  /* Calls with these features may be put to the target for their argmax, to see where their
   * gradients must go. */
  kd_features may_ask_argmax;
  kd_op_set argmax_ops; /* and these operators */
  bool explains;        /* a sanitizer may take the time to write its report */
  bool maps;            /* a wrong output is to be mapped */

  kd_stopwatch stopwatch;

  /* From the worker. */
  kd_description description;
  kd_verdict verdict;
  bool died_explained;      /* the verdict gives the cause of its death */
  _Atomic double started;   /* when the call in progress began; 0 outside the target */
  _Atomic int64_t work;     /* of the call in progress */
  _Atomic bool large, huge; /* likewise */
  _Atomic bool may_starve;  /* likewise: running out of memory would be no fault */
  _Atomic double seconds;   /* that the latest call took */
  _Atomic int64_t returns;  /* calls that came back */
  kd_pace pace;
  _Atomic double first_call; /* seconds that it took, unless it was large */

  kd_error_map map; /* of the latest sequence, under `maps` */

  /* The latest calls that came with KD_RUN. A failure may depend on what they left behind. */
  int64_t history_count, history_count_before_sequence;
  bool has_values[KD_HISTORY_CALLS];
  unsigned char history[KD_HISTORY_CALLS][KD_HISTORY_BYTES];

  /* From the command: its formulas, by their numbers. */
  kd_op op_count;
  struct {
    const kd_formula *origin; /* where the command has it */
    kd_op forward;
    kd_formula formula;
  } operators[KD_OPS];

  bool only_begun; /* the call is too slow to be waited for, and is sent to see it start */
  _Alignas(16) unsigned char campaign[KD_CAMPAIGN_BYTES]; /* for fuzz/ */
} kd_channel;

/* To a worker: KD_RUN, with a packed sequence; KD_FUZZ; KD_GO_ON. From one: the others. */
typedef enum { KD_RUN, KD_FUZZ, KD_GO_ON, KD_READY, KD_DONE, KD_PAUSED } kd_message;

/* Each returns false if the other end has gone. `sequence` goes with KD_RUN alone. */
bool kd_send(int socket, kd_message message, const kd_sequence *sequence);
bool kd_receive(int socket, kd_message *message, kd_sequence *sequence);
bool kd_write_all(int descriptor, const void *bytes, size_t length);
bool kd_read_all(int descriptor, void *bytes, size_t length);

/* The command's side and the worker's of keeping to the same operators. */
void kd_share_operators(kd_channel *channel);
void kd_adopt_operators(kd_channel *channel);

void kd_history_add(kd_channel *channel, const kd_case *call);
/* The calls before the latest sequence but huge ones, oldest first. The larger ones hold zeros. */
void kd_history_read(const kd_channel *channel, kd_sequence *history);

/* To a host. KD_SPAWN comes with three descriptors: the channel, the socket and the output pipe. */
typedef struct {
  enum { KD_SPAWN, KD_IS_ALIVE, KD_REAP } verb;
  int32_t process;
} kd_host_request;

enum { KD_SPAWN_DESCRIPTORS = 3 };
bool kd_send_request(int socket, kd_host_request request, const int *descriptors);
bool kd_receive_request(int socket, kd_host_request *request, int *descriptors);

#endif
