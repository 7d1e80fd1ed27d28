/* The command's side of fuzzing: it keeps the workers going, and looks into what they find. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/machine.h"
#include "fuzz/campaign.h"

enum { LARGE_SECONDS = 2, LARGE_FAILURE_WORK = 1 << 20, MOST_IDLE_DEATHS = 200, KEEP_SECONDS = 60 };
#define BUSY_SECONDS 0.04

typedef struct {
  kd_session *session;
  kd_fuzz_plan plan;
  kd_runner *runners;
  double deadline;
  kd_tally before; /* the campaigns */
  int idle_deaths; /* in a row, with no call judged */
  int64_t judged;  /* at the latest of them */
} fuzzer;

static kd_campaign *campaign_of(const kd_runner *runner) { return kd_campaign_in(runner->channel); }

/* A target that is slow to start gets its time all the same. */
static bool is_late(const fuzzer *f) {
  return kd_now() > f->deadline + f->session->host.first_call;
}

static void launch(fuzzer *f, kd_runner *runner) {
  runner->patience = f->session->hangs ? KD_HASTY : f->session->stalls ? KD_PATIENT : KD_WATCHFUL;
  if (kd_session_is_over(f->session) || is_late(f)) {
    kd_runner_stop(runner);
    return;
  }
  const bool paused = runner->process;
  if (kd_runner_start(runner)) kd_send(runner->socket, paused ? KD_GO_ON : KD_FUZZ, NULL);
}

/* A large call that ran out of time may have hung. */
static void time_large_case(fuzzer *f, kd_runner *runner, kd_verdict *verdict) {
  kd_session *session = f->session;
  kd_sequence sequence;
  kd_cook(campaign_of(runner), &sequence);
  session->runner.channel->pace = runner->channel->pace;
  if (sequence.count) kd_time_growth(session, &sequence, verdict);
  /* One that came back may have been tuned or compiled for, as the next worker's will be. */
  if (verdict->outcome == KD_PASSED && runner->large_seconds < KD_LARGE_SECONDS) {
    runner->large_seconds = KD_LARGE_SECONDS;
    session->too_much_work = campaign_of(runner)->too_much_work;
  }
  campaign_of(runner)->too_much_work = session->too_much_work;
  kd_sequence_free(&sequence);
}

static void look_into(fuzzer *f, kd_runner *runner, const kd_verdict *verdict) {
  kd_session *session = f->session;
  kd_campaign *campaign = campaign_of(runner);
  kd_sequence sequence;
  kd_cook(campaign, &sequence);
  if (!sequence.count) return;
  const kd_case *call = kd_failing_call(&sequence, verdict);
  if (!runner->process) /* a worker that lives has noted the call itself */
    kd_tally_call(&campaign->tally, &call->shape, kd_case_features(call), KD_FOUND);
  /* The worker's counts are the fresher, and the session's list the fuller. */
  memcpy(session->known.wait, campaign->known.wait, sizeof session->known.wait);
  memcpy(session->known.failures, campaign->known.failures,
         campaign->known.count * sizeof campaign->known.failures[0]);
  session->known.credit = campaign->known.credit;
  if (kd_known_is_news(&session->known, call, verdict)) {
    session->runner.channel->pace = runner->channel->pace;
    kd_investigate(session, (kd_failure){&sequence, verdict, kd_cook_history, campaign});
  }
  campaign->known = session->known;
  kd_sequence_free(&sequence);
}

/* Whether a call hangs is settled with the other workers at rest, since they may have slowed it. */
static void hold_workers(const fuzzer *f, bool hold) {
  for (int job = 0; job < f->plan.jobs; job++) campaign_of(&f->runners[job])->hold = hold;
}

/* While the command is busy, a worker that prints may have to wait for it. Its call starts anew. */
static void restart_clocks(const fuzzer *f) {
  for (int job = 0; job < f->plan.jobs; job++) {
    _Atomic double *clock = &f->runners[job].channel->started;
    double started = *clock;
    if (f->runners[job].process && started > 0)
      atomic_compare_exchange_strong(clock, &started, kd_now());
  }
}

static void attend(fuzzer *f, kd_runner *runner, kd_event event) {
  kd_campaign *campaign = campaign_of(runner);
  kd_verdict verdict;
  kd_runner_verdict(runner, event, &verdict);
  kd_charge_large_case(campaign, LARGE_FAILURE_WORK);
  const double started = kd_now();
  hold_workers(f, runner->overdue);
  if (verdict.outcome == KD_GAVE_UP && runner->overdue && !runner->channel->only_begun)
    time_large_case(f, runner, &verdict);
  if (event == KD_DIED) {
    campaign->unsent = 0;
    runner->channel->only_begun = false;
    kd_tally_count(&campaign->tally, &verdict);
  }
  if (verdict.outcome == KD_FOUND) look_into(f, runner, &verdict);
  hold_workers(f, false);
  if (kd_now() - started > BUSY_SECONDS) restart_clocks(f);
  campaign->began += kd_now() - started;
  if (verdict.outcome == KD_FOUND && verdict.kind == KD_HANG && !f->session->hangs &&
      f->session->large_hang_seconds == 0)
    f->deadline += kd_now() - started;
  const bool idle = verdict.outcome == KD_GAVE_UP && f->judged == f->session->tally.cases;
  f->idle_deaths = idle ? f->idle_deaths + 1 : 0;
  f->judged = f->session->tally.cases;
  if (f->idle_deaths > MOST_IDLE_DEATHS) {
    f->session->host.broken = true;
    kd_fail_as(&f->session->host.trouble, KD_OWN_FAILURE, "its workers keep running out of memory");
  }
  launch(f, runner);
}

static void count(fuzzer *f) {
  f->session->tally = f->before;
  for (int job = 0; job < f->plan.jobs; job++)
    kd_tally_merge(&f->session->tally, &campaign_of(&f->runners[job])->tally);
}

/* When time is up a call is still waited for, since it may turn out to be a hang. */
static bool any_at_work(fuzzer *f) {
  bool working = false;
  for (kd_runner *runner = f->runners; runner < f->runners + f->plan.jobs; runner++) {
    const bool late = is_late(f);
    if (late) campaign_of(runner)->stop = true;
    if (kd_session_is_over(f->session) ||
        (late && campaign_of(runner)->large_began > 0 && !runner->channel->started))
      kd_runner_stop(runner);
    working |= runner->process != 0;
  }
  return working;
}

static void prepare(const fuzzer *f, int job, const kd_pool *pool) {
  kd_runner *runner = &f->runners[job];
  kd_campaign *campaign = campaign_of(runner);
  uint64_t seed = f->plan.seed;
  campaign->ops = f->session->allowed_ops;
  campaign->allowed =
      f->session->allowed & ~kd_bit_if(!(campaign->ops & ~KD_WINDOW_OPS), KD_HAS_HUGE);
  campaign->tiers = f->session->settings->tiers;
  campaign->runs = (f->plan.runs + job) / f->plan.jobs;
  campaign->emulated = f->session->plugin.emulated;
  campaign->known = f->session->known;
  campaign->random = kd_random(&seed) + ((uint64_t)job << 48);
  campaign->pool = *pool;
  campaign->learner = *f->plan.learner;
  for (const kd_shape *origin = f->plan.origins;
       origin && origin < f->plan.origins + f->plan.origin_count; origin++)
    if (kd_has_op(campaign->ops, origin->op)) campaign->origins[campaign->origin_count++] = *origin;
  if (f->plan.origin_count && !campaign->origin_count) campaign->stop = true;
  campaign->began = kd_now();
  runner->large_seconds = f->plan.runs ? f->session->runner.large_seconds : LARGE_SECONDS;
  runner->channel->pace = f->session->runner.channel->pace;
  kd_session_brief(f->session, NULL, runner->channel);
}

/* A worker may be writing a slot meanwhile, which does no harm: any bytes are an input. */
static void keep_pool(const fuzzer *f, kd_pool *pool) {
  for (int slot = 0; slot < KD_POOL_INPUTS; slot++)
    memcpy(pool->inputs[slot], campaign_of(&f->runners[slot % f->plan.jobs])->pool.inputs[slot],
           KD_GEN_BYTES);
  if (f->plan.keep && f->session->tally.cases) f->plan.keep(pool, f->plan.context);
}

static void supervise(fuzzer *f, kd_pool *pool) {
  const double began = kd_now();
  double next_keep = began + 1; /* sooner at first, when coverage grows fastest */
  for (int job = 0; job < f->plan.jobs; job++) launch(f, &f->runners[job]);
  while (any_at_work(f)) {
    int job;
    kd_message message;
    const kd_event event = kd_runner_wait(f->runners, f->plan.jobs, &job, &message);
    count(f);
    if (event == KD_SPOKE && message == KD_DONE)
      kd_runner_stop(&f->runners[job]);
    else if (event != KD_SILENT)
      attend(f, &f->runners[job], event);
    kd_session_progress(f->session, "fuzzing");
    if (kd_now() < next_keep) continue;
    keep_pool(f, pool);
    next_keep = kd_now() + fmin(kd_now() - began, KEEP_SECONDS);
  }
  count(f);
  keep_pool(f, pool);
}

/* The first cases have shown what one job takes. Large cases need more memory than those did, and
 * half of what is free is left to others. Jobs would only queue for a GPU, and share its memory. */
static int jobs_with_room(const kd_session *session) {
  enum { MOST = 16, LARGE_CASE_BYTES = 1 << 29 };
  const kd_holdings one = kd_holdings_of(session->host.process);
  if (one.has_gpu) return 1;
  const int64_t by_memory = (int64_t)(kd_free_memory() / 2 / (one.bytes + LARGE_CASE_BYTES));
  return (int)kd_max(1, kd_min(kd_min(MOST, by_memory), kd_idle_cores() / one.busy_threads));
}

bool kd_fuzz(kd_session *session, kd_fuzz_plan plan, kd_pool *pool, kd_error *error) {
  if (!plan.jobs) plan.jobs = jobs_with_room(session);
  if (plan.runs) plan.jobs = (int)kd_min(plan.jobs, plan.runs);
  fuzzer f = {.session = session,
              .plan = plan,
              .before = session->tally,
              .runners = kd_allocate(plan.jobs, sizeof(kd_runner)),
              .deadline = plan.seconds > 0 ? kd_now() + plan.seconds : INFINITY};
  bool opened = true;
  for (int job = 0; job < plan.jobs && opened; job++)
    if ((opened = kd_runner_open(&f.runners[job], &session->host, error))) prepare(&f, job, pool);
  if (opened) {
    supervise(&f, pool);
    const kd_verdict *last = &f.runners[0].channel->verdict;
    if (last->outcome == KD_REFUSED)
      snprintf(session->refusal, sizeof session->refusal, "%.*s", KD_MESSAGE_SIZE - 1,
               last->message);
  }
  for (int job = 0; job < plan.jobs; job++) kd_runner_close(&f.runners[job]);
  free(f.runners);
  return opened;
}
