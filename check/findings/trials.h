/* Running a finding's call again with other sizes or values. No trial is counted. */
#ifndef KD_CHECK_FINDINGS_TRIALS_H
#define KD_CHECK_FINDINGS_TRIALS_H

#include "check/session.h"

typedef struct {
  kd_session *session;
  const kd_finding *finding;
  const kd_case *call;       /* the finding's */
  const kd_profile *profile; /* or NULL for the session's */
  double deadline;           /* after which each trial is KD_GAVE_UP */
  int64_t work_left;         /* for kd_try_length */
  kd_kind kind;              /* of the latest trial that failed */
} kd_trials;

kd_trials kd_trials_of(kd_session *session, const kd_finding *finding, const kd_profile *profile,
                       double seconds);

/* Takes over the call. */
kd_outcome kd_try(kd_trials *trials, kd_case *call);
/* A checked shape, with fresh values. The tier bears only on a formula. */
kd_outcome kd_try_fresh(kd_trials *trials, const kd_shape *shape, kd_tier tier, uint64_t seed);
/* With other sizes: the case's own values at the start, then at the end, then fresh ones. */
kd_outcome kd_try_resized(kd_trials *trials, const kd_shape *shape);
/* The same with one size changed. KD_REFUSED if there is no such call, or no work left for it. */
kd_outcome kd_try_length(kd_trials *trials, int size, int64_t length);

/* A size is a formula's variable, or an axis of a window operator's x. */
int64_t kd_length_in(const kd_shape *shape, int size);
/* Changes that size alone. False, with the shape unchanged, if the run may make no such call. */
bool kd_set_length(kd_shape *shape, int size, int64_t length);

#endif
