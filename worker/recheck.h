/* When to send again a call that the target took. A target that has worn out, or run out of
 * handles, refuses it now, where an honest one only refuses other calls. */
#ifndef KD_WORKER_RECHECK_H
#define KD_WORKER_RECHECK_H

#include "case/feature.h"

enum { KD_KEPT_CALLS = 24 };

/* Picks ever fewer of the refusals, down to one in 32. A zeroed one has met none. */
typedef struct {
  int refusals, picked;
} kd_backoff;

static inline bool kd_picks(kd_backoff *backoff) {
  enum { MOST_DOUBLINGS = 5 };
  if (++backoff->refusals < 1 << backoff->picked) return false;
  *backoff = (kd_backoff){0, backoff->picked + (backoff->picked < MOST_DOUBLINGS)};
  return true;
}

/* Its owner keeps the calls, in KD_KEPT_CALLS slots. A zeroed one has none. */
typedef struct {
  kd_backoff backoff;
  int count;
  kd_features kept[KD_KEPT_CALLS], any;
} kd_recheck;

/* Notes a call that passed. Gives the slot to keep it in if it is unlike the others, or else -1. */
static inline int kd_slot_for_taken(kd_recheck *recheck, kd_features features) {
  if (recheck->count == KD_KEPT_CALLS || kd_within(features, recheck->any) ||
      kd_has(features, KD_HAS_LARGE))
    return -1;
  recheck->any |= recheck->kept[recheck->count] = features;
  return recheck->count++;
}

/* Notes a refusal. Gives the slot of the most similar call if it is time to send one, or else -1.
 */
static inline int kd_slot_to_resend(kd_recheck *recheck, kd_features features) {
  if (!recheck->count || !kd_picks(&recheck->backoff)) return -1;
  int best = 0;
  for (int slot = 1; slot < recheck->count; slot++)
    if (kd_count_features(features ^ recheck->kept[slot]) <
        kd_count_features(features ^ recheck->kept[best]))
      best = slot;
  return best;
}

#endif
