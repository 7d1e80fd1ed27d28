/* The cases that passed beside a known fault.
 *
 * Shrinking cannot tell a new fault from a known one that it leads to. But a case that passed in
 * spite of the known fault, and now fails, fails for another reason. So a baseline's entry keeps
 * such cases of its operator, each as one line of text. */
#ifndef KD_CONFORMANCE_WITNESSES_H
#define KD_CONFORMANCE_WITNESSES_H

#include "check/session.h"

enum { KD_WITNESSES = 512 };

/* How a baseline of release 93782bf has them: as places in a sample that has to be drawn again. */
typedef struct {
  uint64_t hash; /* of the sample, which other `offers` change; 0 if there is none */
  bool passed[KD_WITNESSES];
} kd_sample_marks;

typedef struct {
  kd_identity known;
  const char *rules; /* that it was stored with, or NULL */
  kd_command *lines; /* each is a valid case */
  const kd_sample_marks *marks;
} kd_witnesses;

/* Adds a new sample to the lines. Half of it has the known fault's features; the other half is the
 * same for each entry of an operator, and is added only if `general`. */
void kd_draw_witnesses(const kd_session *session, kd_witnesses witnesses, bool general,
                       kd_command *drawn);
/* Keeps those of `drawn`, and of the old lines, that pass. What the session's flags leave out stays
 * as it was. None are kept if one passes only by luck. */
void kd_keep_witnesses(kd_session *session, kd_witnesses witnesses, const kd_command *drawn);

/* The smallest witness that fails now, or NULL. It is not shrunk, since that could lead to the
 * known fault. `*lost` says that the marks fit no sample that can be drawn. */
kd_finding *kd_question_witnesses(kd_session *session, kd_witnesses witnesses, bool *lost);

#endif
