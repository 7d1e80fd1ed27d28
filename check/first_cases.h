/* The least that a pass rests on: a few dozen small cases that cover what the target offers, chosen
 * by a seed alone and all run, however long they take. */
#ifndef KD_CHECK_FIRST_CASES_H
#define KD_CHECK_FIRST_CASES_H

#include "check/session.h"

typedef struct {
  uint64_t seed;
  const kd_shape *origins; /* if there are any, every case is near one of them */
  int origin_count;
} kd_first_plan;

/* The learner starts zeroed, and ends knowing what they showed. */
void kd_run_first_cases(kd_session *session, kd_first_plan plan, kd_learner *learner);
/* At the end of a run, makes up for what they could not find a call for, and tells the session what
 * it still lacks. */
void kd_find_gaps(kd_session *session, kd_first_plan plan);

#endif
