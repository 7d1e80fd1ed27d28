/* The cases that passed beside a known fault.
 *
 * Features cannot tell a new fault from a known one whose features it has too. But a case that
 * passed in spite of the known fault, and now fails, fails for another reason. So a baseline's
 * entry notes which cases passed, out of a fixed sample of its operator. */
#ifndef KD_CONFORMANCE_WITNESSES_H
#define KD_CONFORMANCE_WITNESSES_H

#include "check/session.h"

enum { KD_WITNESSES = 512 };

/* A zeroed one has none. */
typedef struct {
  uint64_t sample; /* a hash of its cases, which another release or other `offers` may change */
  bool passed[KD_WITNESSES];
} kd_witnesses;

/* Runs the sample. What the session's flags leave out keeps its state from `before`. There are none
 * if a case passes only by luck. */
kd_witnesses kd_take_witnesses(kd_session *session, kd_identity known, const kd_witnesses *before);

/* The smallest witness that fails now, or NULL. It is not shrunk, since that could lead to the
 * known fault. `*stale` says that the sample is no longer the one that they were taken from. */
kd_finding *kd_question_witnesses(kd_session *session, kd_identity known,
                                  const kd_witnesses *witnesses, bool *stale);

#endif
