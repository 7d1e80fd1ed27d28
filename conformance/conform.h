/* Runs the fixed suite, or a workload, on a target. */
#ifndef KD_CONFORMANCE_CONFORM_H
#define KD_CONFORMANCE_CONFORM_H

#include "case/text.h"
#include "check/session.h"
#include "conformance/suite.h"

/* Counts of sequences. */
typedef struct {
  const char *name;
  int64_t passed, failed;
  int64_t skipped;     /* sent and not taken, or unjudged */
  int64_t unjudged;    /* for lack of time, of memory or of a bound */
  int64_t unbounded;   /* of those, a formula's whose intervals say nothing, as some always do */
  int64_t not_offered; /* or left out by --ops and --dtypes */
  int64_t avoided;     /* not run, since they would crash or hang as others did */
} kd_group_score;

static inline int64_t kd_cases_in(const kd_group_score *s) {
  return s->passed + s->failed + s->skipped + s->not_offered + s->avoided;
}

typedef struct {
  int count;
  kd_group_score groups[KD_MAX_GROUPS];
  kd_features lacking; /* what a workload's calls to an allowed operator need, and is not allowed */
} kd_scores;

void kd_conform(kd_session *session, kd_suite_size size, kd_scores *scores);
void kd_conform_workload(kd_session *session, const kd_file *workload, kd_scores *scores);

#endif
