#include "check/bench.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A round's first run only warms up. The others, at least one, take about ROUND_SECONDS. An entrant
 * whose runs have taken ENOUGH_SECONDS sits out the rounds after LEAST_ROUNDS. */
enum { ROUNDS = 7, LEAST_ROUNDS = 3, LARGE_SECONDS = 120 };
#define ROUND_SECONDS 0.01
#define ENOUGH_SECONDS 0.3

typedef struct {
  kd_session *session; /* NULL for the floor */
  bool running;
  kd_event event; /* of the turn that has started */
  kd_verdict verdict;
  int runs; /* in the next round */
  int count;
  double spent;
  double seconds[ROUNDS * KD_MOST_TIMED];
} entrant;

typedef struct {
  unsigned char *from, *to;
  size_t reads, writes;
  pthread_t thread;
} stream;

/* The C library's own loops are as fast as this machine streams. `from` holds no zero. */
static void *pour(void *argument) {
  const stream *s = argument;
  return memset(s->to, memchr(s->from, 0, s->reads) != NULL, s->writes);
}

/* In huge pages, as a worker's large tensors are. */
static void *map_like_a_tensor(size_t bytes) {
  void *map = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED) kd_on_no_memory();
  madvise(map, bytes, MADV_HUGEPAGE);
  return map;
}

static stream *open_streams(const kd_shape *shape, int threads) {
  size_t bytes[2] = {0};
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_carries(shape, operand))
      bytes[kd_writes(shape->op, operand)] +=
          kd_operand_count(shape, operand) * kd_dtypes[kd_operand_dtype(shape, operand)].bytes;
  stream *streams = kd_allocate(threads, sizeof *streams);
  for (stream *s = streams; s < streams + threads; s++) {
    *s = (stream){.reads = bytes[0] / threads, .writes = bytes[1] / threads};
    s->from = memset(map_like_a_tensor(s->reads + s->writes + 1), 1, s->reads);
    s->to = s->from + s->reads;
  }
  return streams;
}

static double time_streams(stream *streams, int threads) {
  const double started = kd_now();
  for (stream *s = streams + 1; s < streams + threads; s++)
    if (pthread_create(&s->thread, NULL, pour, s) != 0) kd_on_no_memory();
  pour(streams);
  for (stream *s = streams + 1; s < streams + threads; s++) pthread_join(s->thread, NULL);
  return kd_now() - started;
}

static void keep_round(entrant *e, const double *seconds) {
  for (int run = 1; run < e->runs; run++) e->seconds[e->count++] = seconds[run];
  for (int run = 0; run < e->runs; run++) e->spent += seconds[run];
  const double wanted = ROUND_SECONDS / fmax(seconds[e->runs - 1], 1e-9);
  e->runs = 1 + (int)fmin(fmax(ceil(wanted), 1), KD_MOST_TIMED - 1);
}

/* Thread pools spin for a while after their work. A target is therefore stopped, with all its
 * processes, whenever it is another's turn. */
static void signal_target(const entrant *e, int number) { kill(-e->session->host.process, number); }

static void start_turn(entrant *e, kd_message order, const kd_sequence *sequence) {
  signal_target(e, SIGCONT);
  e->running = true;
  e->event = kd_send(e->session->runner.socket, order, sequence) ? KD_SILENT : KD_DIED;
}

/* Waits until the worker pauses again, or ends the call and has a verdict. */
static void end_turn(entrant *e) {
  if (!e->running) return;
  kd_runner *runner = &e->session->runner;
  kd_event event = e->event;
  kd_message reply = KD_DONE;
  for (int which; event == KD_SILENT && !kd_interrupted;) {
    kd_session_progress(e->session, "timing");
    event = kd_runner_wait(runner, 1, &which, &reply);
  }
  e->running = event == KD_SPOKE && reply == KD_PAUSED;
  if (event == KD_SILENT)
    kd_runner_stop(runner);
  else if (!e->running)
    kd_runner_verdict(runner, event, &e->verdict);
  signal_target(e, SIGSTOP);
}

static void enter(entrant *e, kd_session *session, const kd_sequence *sequence, int threads) {
  e->verdict.outcome = KD_REFUSED;
  if (!session || !kd_session_allows(session, sequence)) return;
  kd_runner *runner = &session->runner;
  e->verdict.outcome = KD_GAVE_UP;
  if (kd_session_is_over(session) || !kd_runner_start(runner)) return;
  e->session = session;
  runner->patience = KD_PATIENT;
  runner->large_seconds = LARGE_SECONDS;
  runner->channel->stopwatch.threads = threads;
  kd_session_brief(session, NULL, runner->channel);
  start_turn(e, KD_RUN, sequence);
}

/* A round of no runs ends the call. */
static void start_round(entrant *e, int runs) {
  if (!e->running) return;
  e->session->runner.channel->stopwatch.count = runs;
  start_turn(e, KD_GO_ON, NULL);
}

static void run_round(entrant *e) {
  start_round(e, e->runs);
  end_turn(e);
  if (e->running) keep_round(e, e->session->runner.channel->stopwatch.seconds);
}

/* A failure may need the benchmark's threads or repeats. It is then reported as it stands. */
static void report_failure(entrant *e, const kd_sequence *sequence) {
  kd_session *session = e->session;
  kd_investigate(session, (kd_failure){sequence, &e->verdict, .recall = NULL});
  if (session->findings.count > 0 || kd_interrupted) return;
  kd_sequence copy;
  kd_sequence_copy(&copy, sequence);
  kd_session_add_finding(session, kd_finding_new(&copy, &e->verdict));
}

static void leave(entrant *e, const kd_sequence *sequence) {
  kd_session *session = e->session;
  signal_target(e, SIGCONT);
  session->runner.channel->stopwatch.threads = 0;
  const kd_outcome outcome = e->verdict.outcome;
  ++*(outcome == KD_PASSED || outcome == KD_FOUND ? &session->tally.cases
                                                  : &session->tally.skipped);
  session->tally.unjudged += outcome == KD_GAVE_UP;
  if (outcome == KD_REFUSED)
    snprintf(session->refusal, sizeof session->refusal, "%.*s", KD_MESSAGE_SIZE - 1,
             e->verdict.message);
  if (outcome == KD_FOUND) report_failure(e, sequence);
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static kd_time time_of(entrant *e) {
  if (e->count == 0) return (kd_time){0};
  qsort(e->seconds, e->count, sizeof *e->seconds, compare_seconds);
  const double median = fmax(e->seconds[e->count / 2], 1e-9);
  return (kd_time){median, (e->seconds[e->count * 3 / 4] - e->seconds[e->count / 4]) / median};
}

static bool sits_out(const entrant *e, int round) {
  return round >= LEAST_ROUNDS && e->spent >= ENOUGH_SECONDS;
}

static void race(entrant *entrants, int count, const kd_shape *shape, int threads) {
  entrant *floor = &entrants[count];
  stream *streams = open_streams(shape, threads);
  for (int round = 0; round < ROUNDS && !kd_interrupted; round++) {
    for (entrant *e = entrants; e < floor; e++)
      if (!sits_out(e, round)) run_round(e);
    if (sits_out(floor, round)) continue;
    double seconds[KD_MOST_TIMED] = {0};
    for (int run = 0; run < floor->runs; run++) seconds[run] = time_streams(streams, threads);
    keep_round(floor, seconds);
  }
  for (entrant *e = entrants; e < floor; e++) start_round(e, 0);
  for (entrant *e = entrants; e < floor; e++) end_turn(e);
  for (stream *s = streams; s < streams + threads; s++) munmap(s->from, s->reads + s->writes + 1);
  free(streams);
}

void kd_bench(kd_session *const *sessions, int count, const kd_case *call, int threads,
              kd_timing *timings) {
  kd_case once = *call;
  once.shape.repeat = 1;
  const kd_sequence sequence = {&once, 1};
  entrant *entrants = kd_allocate(count + 1, sizeof *entrants);
  bool any = false;
  for (int i = 0; i <= count; i++) entrants[i].runs = 2;
  /* Targets lay out their tensors at the same time, and later are judged so. */
  for (int i = 0; i < count; i++) enter(&entrants[i], sessions[i], &sequence, threads);
  for (int i = 0; i < count; i++) {
    end_turn(&entrants[i]);
    any |= entrants[i].running;
  }
  if (any) race(entrants, count, &call->shape, threads);
  for (int i = 0; i < count; i++) {
    entrant *e = &entrants[i];
    if (e->session) leave(e, &sequence);
    timings[i] = (kd_timing){.shape = call->shape, .outcome = e->verdict.outcome};
    if (e->verdict.outcome != KD_PASSED) continue;
    timings[i].time = time_of(e);
    timings[i].floor = time_of(&entrants[count]);
    if (timings[0].outcome == KD_PASSED)
      timings[i].ratio = timings[i].time.seconds / timings[0].time.seconds;
  }
  free(entrants);
}
