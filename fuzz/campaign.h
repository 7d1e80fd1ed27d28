/* The state of one fuzzing job. It lies in the channel, so that it outlives a worker that dies. */
#ifndef KD_FUZZ_CAMPAIGN_H
#define KD_FUZZ_CAMPAIGN_H

#include <math.h>

#include "fuzz/costs.h"
#include "fuzz/fuzz.h"

/* All that it takes to make a sequence again. */
typedef struct {
  uint8_t bytes[KD_GEN_BYTES];
  kd_scope scope;
  int origin;        /* which of the campaign's, if it has any */
  uint64_t left_out; /* a bit for each generated call that is not sent */
  uint64_t values;   /* if not 0, only the last call is sent, with values from this seed */
} kd_recipe;

typedef struct {
  /* From the command, which changes `known` only while the worker waits or is dead. */
  kd_op_set ops;
  kd_features allowed;
  unsigned tiers;
  int64_t runs;
  bool emulated;
  kd_known known;
  _Atomic bool stop;
  _Atomic bool hold; /* no call is to start, while the command times another */

  uint64_t random;
  kd_learner learner;
  kd_pool pool;
  kd_recipe recipe; /* of the sequence in progress, or the latest */
  /* A ring of those before it that this worker's target took. */
  kd_recipe history[KD_HISTORY_CALLS];
  int64_t history_count;
  kd_recheck recheck;
  kd_recipe kept[KD_KEPT_CALLS];
  kd_tally tally;
  kd_costs costs;
  int64_t unsent; /* sequences passed over since the last one that was judged */

  /* What large cases have cost, in seconds or, under `runs`, in a count of their work. The
   * costliest is left out, or one slow case could be a short run's last. */
  double began, large_began, large_cost, costliest;
  int64_t large_cases;
  int64_t too_much_work; /* as in kd_session */

  int origin_count; /* as in kd_fuzz_plan, from the command */
  kd_shape origins[KD_MOST_ORIGINS];
} kd_campaign;

/* Makes the campaign's latest sequence again. */
void kd_cook(const kd_campaign *from, kd_sequence *sequence);
/* Likewise up to KD_HISTORY_CALLS calls before it, oldest first. `from` is a kd_campaign. */
void kd_cook_history(const void *from, kd_sequence *history);

_Static_assert(sizeof(kd_campaign) <= KD_CAMPAIGN_BYTES, "a campaign must fit in its channel");

static inline kd_campaign *kd_campaign_in(kd_channel *channel) {
  return (kd_campaign *)channel->campaign;
}

/* Ends the large case in progress, if there is one. Until the tour has paired each operator with
 * each axis a few times, large cases have the most to find, and are charged a third. Those of few
 * operators have more attributes and take twice as long, so of their time less still is charged. */
static inline void kd_charge_large_case(kd_campaign *campaign, int64_t work) {
  enum { EARLY_TURNS_PER_OP = 300, MOST_EARLY_TURNS = 1800 };
  if (campaign->large_began == 0) return;
  const int64_t ops = kd_count_ops(campaign->learner.taken_ops);
  const bool early = campaign->large_cases <= kd_min(ops * EARLY_TURNS_PER_OP, MOST_EARLY_TURNS);
  const double discount = !early ? 1 : ops <= KD_FEW_OPS && !campaign->runs ? 4.5 : 3;
  const double cost = (campaign->runs ? (double)work : kd_now() - campaign->large_began) / discount;
  campaign->large_cost += fmin(cost, campaign->costliest);
  campaign->costliest = fmax(cost, campaign->costliest);
  campaign->large_began = 0;
}

/* The engine gives `step` KD_GEN_BYTES bytes at a time, for ever. */
void kd_run_engine(kd_campaign *campaign, void (*step)(const uint8_t *bytes));
/* Tells the engine what a call that the target took was like. */
void kd_cover_call(const kd_case *call, kd_features features);
/* libFuzzer gives up unless its first inputs cover something. */
void kd_cover_something(void);
/* From now on, tells it each point once, so that common points hide no rare ones. A corpus cannot
 * be merged or pruned on such coverage. */
void kd_cover_news_only(void);
/* Counts an edge of a target that was built with -fsanitize-coverage=trace-pc. */
void kd_cover_edge(uintptr_t address);

#endif
