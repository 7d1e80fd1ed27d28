/* A fuzzing worker: bytes in, sequences run, and a pause for each failure that is news. */
#include "fuzz/campaign.h"

#include <malloc.h>
#include <unistd.h>

#include "case/formula/usage.h"
#include "gen/around.h"

enum {
  MOST_CALLS = 64,
  MOST_UNSENT =
      200000, /* since one was judged, after which there is taken to be nothing left to send */
  MOST_VALUE_SETS = 32,
  HOLD_MICROSECONDS = 10000,
  KEPT_BYTES = 32 << 20,
  FORMULA_WORK_FACTOR = 4, /* by which a formula's small cases have more work than a window's */
  SMALL_CASE_WORK = 1500   /* the kd_effort_of a large case that takes as long as a small one */
};
#define LARGE_SHARE 0.11
#define COSTLY_SECONDS 4e-4

static kd_worker *worker;
static kd_campaign *campaign;
static kd_features latest_features; /* of the latest call that returned */

static void keep_sent(const kd_recipe *recipe, kd_sequence *sequence) {
  for (int i = sequence->count - 1; i >= 0; i--)
    if (i >= MOST_CALLS || recipe->left_out >> i & 1) kd_sequence_remove(sequence, i, 1);
  if (!recipe->values || !sequence->count) return;
  kd_sequence_remove(sequence, 0, sequence->count - 1);
  kd_generate_values(sequence->calls, recipe->scope.tiers, recipe->values);
}

static void generate(const kd_campaign *from, const kd_recipe *recipe, kd_sequence *sequence) {
  *sequence = (kd_sequence){0};
  if (from->origin_count)
    kd_generate_around(recipe->bytes, &from->origins[recipe->origin], recipe->scope, sequence);
  else
    kd_generate(recipe->bytes, KD_GEN_BYTES, recipe->scope, sequence);
}

static void cook(const kd_campaign *from, const kd_recipe *recipe, kd_sequence *sequence) {
  generate(from, recipe, sequence);
  keep_sent(recipe, sequence);
}

void kd_cook(const kd_campaign *from, kd_sequence *sequence) {
  cook(from, &from->recipe, sequence);
}

void kd_cook_history(const void *from, kd_sequence *history) {
  const kd_campaign *own = from;
  *history = (kd_sequence){0};
  for (int64_t i = kd_max(0, own->history_count - KD_HISTORY_CALLS); i < own->history_count; i++) {
    kd_sequence sequence;
    cook(own, &own->history[i % KD_HISTORY_CALLS], &sequence);
    kd_sequence_append(history, &sequence, 0);
    kd_sequence_free(&sequence);
  }
  kd_sequence_remove(history, 0, (int)kd_max(0, history->count - KD_HISTORY_CALLS));
}

static void add_to_history(void) {
  if (worker->channel->verdict.outcome != KD_REFUSED)
    campaign->history[campaign->history_count++ % KD_HISTORY_CALLS] = campaign->recipe;
}

static void tell_command(kd_message message) {
  if (!kd_send(worker->socket, message, NULL) || !kd_receive(worker->socket, &message, NULL))
    _exit(0);
}

static int64_t runs_left(void) {
  return campaign->runs ? campaign->runs - campaign->tally.cases - campaign->tally.skipped
                        : INT64_MAX;
}

static void note_call(const kd_case *call, kd_features features, kd_outcome outcome) {
  const kd_verdict *verdict = &worker->channel->verdict;
  latest_features = features;
  kd_learn(&campaign->learner, &call->shape, features, outcome != KD_REFUSED);
  kd_tally_call(&campaign->tally, &call->shape, features | verdict->values, outcome);
  if (outcome == KD_PASSED)
    kd_tally_resolution(&campaign->tally, &call->shape, verdict->resolution);
  if (outcome != KD_REFUSED) kd_cover_call(call, features);
}

/* A launch that is past a limit fails at once, so a call that is too slow to emulate is still
 * begun. */
static bool has_time_for(const kd_shape *shape, kd_features features) {
  if (kd_is_affordable(&campaign->costs, shape, kd_has(features, KD_HAS_LARGE),
                       kd_now() - campaign->began))
    return true;
  campaign->unsent = 0;
  return worker->channel->only_begun =
             campaign->emulated && kd_first_past_grid_limit(&campaign->costs, shape);
}

static bool should_send(const kd_case *call) {
  const kd_features features = kd_shape_features(&call->shape);
  const int64_t limit = campaign->too_much_work;
  const kd_op op = call->shape.op;
  /* A formula is huge only in its strides, which costs little. */
  if (!kd_has_op(campaign->ops, op) || !kd_within(features, campaign->allowed) ||
      (kd_has(features, KD_HAS_HUGE) && !kd_is_formula(op)) ||
      !kd_has_wanted_values(campaign->allowed, call) || !kd_fits_usage(&call->shape) ||
      (limit && kd_has(features, KD_HAS_LARGE) && kd_shape_work(&call->shape) >= limit) ||
      !kd_worth_sending(&campaign->learner, op, features, &campaign->random))
    return false;
  return (!kd_is_formula(op) || campaign->runs || has_time_for(&call->shape, features)) &&
         kd_known_lets_run(&campaign->known, call, features);
}

static void report(const kd_sequence *sequence) {
  const kd_verdict *verdict = &worker->channel->verdict;
  if (kd_is_fatal(verdict->kind) ||
      kd_known_is_news(&campaign->known, &sequence->calls[verdict->call], verdict))
    tell_command(KD_PAUSED);
}

/* The call is not counted again. */
static void resend(const kd_recipe *taken) {
  kd_verdict *verdict = &worker->channel->verdict;
  const kd_recipe latest = campaign->recipe;
  kd_sequence sequence;
  campaign->recipe = *taken;
  kd_cook(campaign, &sequence);
  kd_run_sequence(worker, &sequence, NULL);
  if (verdict->outcome == KD_REFUSED) {
    kd_found_refusal(verdict);
    verdict->call = 0;
  }
  if (verdict->outcome == KD_FOUND) report(&sequence);
  add_to_history();
  kd_sequence_free(&sequence);
  campaign->recipe = latest;
}

static kd_outcome run(const kd_sequence *sequence) {
  const kd_verdict *verdict = &worker->channel->verdict;
  kd_run_sequence(worker, sequence, note_call);
  const kd_outcome outcome = verdict->outcome;
  if (verdict->judged) campaign->unsent = 0;
  kd_tally_count(&campaign->tally, verdict);
  int slot;
  if (outcome == KD_FOUND) report(sequence);
  add_to_history();
  if (outcome == KD_PASSED && sequence->count == 1 &&
      (slot = kd_slot_for_taken(&campaign->recheck, latest_features)) >= 0)
    campaign->kept[slot] = campaign->recipe;
  if (outcome == KD_REFUSED && (slot = kd_slot_to_resend(&campaign->recheck, latest_features)) >= 0)
    resend(&campaign->kept[slot]);
  return outcome;
}

/* A target that compiles or plans for each shape gets as long again with other values. */
static void run_other_values(kd_sequence *sequence, double seconds) {
  const double until = kd_now() + seconds;
  kd_sequence_remove(sequence, 0, sequence->count - 1);
  for (int set = 0; set < MOST_VALUE_SETS && kd_now() < until && !campaign->stop; set++) {
    campaign->recipe.values = kd_random(&campaign->random) | 1;
    kd_generate_values(sequence->calls, campaign->tiers, campaign->recipe.values);
    if (should_send(sequence->calls) && run(sequence) != KD_PASSED) return;
  }
}

/* Returns the work of what it sent. */
static int64_t send_case(const uint8_t *bytes, kd_scope scope) {
  kd_recipe *recipe = &campaign->recipe;
  kd_sequence sequence;
  *recipe = (kd_recipe){.scope = scope};
  memcpy(recipe->bytes, bytes, KD_GEN_BYTES);
  if (campaign->origin_count)
    recipe->origin = (int)kd_random_below(&campaign->random, campaign->origin_count);
  generate(campaign, recipe, &sequence);
  /* Nothing at all is a sign that no operator, type, layout and rank are allowed together. */
  if (!sequence.count) campaign->unsent += MOST_UNSENT / 256;
  int64_t work = 0, left = runs_left();
  for (int i = 0; i < kd_min(sequence.count, MOST_CALLS); i++) {
    if (left > 0 && should_send(&sequence.calls[i])) {
      const kd_shape *shape = &sequence.calls[i].shape;
      work += kd_effort_of(shape) / (kd_is_formula(shape->op) ? FORMULA_WORK_FACTOR : 1);
      left--;
    } else {
      recipe->left_out |= (uint64_t)1 << i;
    }
  }
  keep_sent(recipe, &sequence);
  campaign->unsent += !sequence.count;

  const double started = kd_now();
  if (sequence.count && run(&sequence) == KD_PASSED && !campaign->runs) {
    const double seconds = kd_now() - started;
    const kd_shape *shape = &sequence.calls->shape;
    /* A worker's first call may set up a library. */
    if (sequence.count == 1 && worker->channel->returns > shape->repeat)
      kd_note_cost(&campaign->costs, shape, seconds / shape->repeat);
    if (work < 4096 && seconds > COSTLY_SECONDS && !kd_is_formula(shape->op))
      run_other_values(&sequence, seconds);
  }
  worker->channel->only_begun = false;
  kd_sequence_free(&sequence);
  return work;
}

static void send_large_case(kd_scope scope) {
  const double now = kd_now();
  const double budget = campaign->runs
                            ? (double)campaign->tally.cases * SMALL_CASE_WORK * LARGE_SHARE - 1e5
                            : (now - campaign->began) * LARGE_SHARE - 0.01;
  if (campaign->large_cost >= budget || !kd_has(scope.allowed, KD_HAS_LARGE)) return;
  uint8_t bytes[KD_GEN_BYTES];
  kd_random_bytes(&campaign->random, bytes, sizeof bytes);
  kd_set_turn(bytes, campaign->large_cases++);
  scope.wanted = KD_BIT(KD_HAS_LARGE);
  campaign->large_began = now;
  /* The command settles the account itself if it is called in. */
  kd_charge_large_case(campaign, send_case(bytes, scope) + SMALL_CASE_WORK);
}

static void step(const uint8_t *bytes) {
  while (campaign->stop || runs_left() <= 0 || campaign->unsent > MOST_UNSENT)
    tell_command(KD_DONE);
  while (campaign->hold) usleep(HOLD_MICROSECONDS);
  const kd_op_set ops = campaign->ops & ~kd_known_hopeless(&campaign->known);
  kd_scope scope = kd_next_scope(&campaign->learner, ops, campaign->allowed, &campaign->random);
  scope.tiers = campaign->tiers;
  scope.slow = kd_is_slow(&campaign->costs);
  send_case(bytes, scope);
  if (!campaign->stop) send_large_case(scope);
}

void kd_run_campaign(kd_worker *own) {
  /* Or each large case would give its memory back, for the next to ask for. */
  mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 2);
  mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
  worker = own;
  campaign = kd_campaign_in(own->channel);
  campaign->history_count = 0;
  kd_run_engine(campaign, step);
}
