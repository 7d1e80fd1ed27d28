/* Times one call in several targets, side by side.
 *
 * Every target holds the same inputs, and they take turns, so that a slow spell of the machine
 * falls on all of them. The outputs of a target's last run are judged, and a wrong one gets no
 * time. */
#ifndef KD_CHECK_BENCH_H
#define KD_CHECK_BENCH_H

#include "check/session.h"

typedef struct {
  double seconds; /* the median */
  double spread;  /* the distance between the quartiles, as a share of the median */
} kd_time;

typedef struct {
  kd_shape shape;
  int64_t count;      /* how often the workload makes the call; for the caller to set */
  kd_outcome outcome; /* the rest holds for KD_PASSED */
  kd_time time;
  kd_time floor; /* of reading as many bytes as the inputs have, and writing the outputs' */
  double ratio;  /* to the first target's time; 0 if that has none */
} kd_timing;

/* A session may be NULL, for a target that is not there. What fails becomes one of its session's
 * findings. */
void kd_bench(kd_session *const *sessions, int count, const kd_case *call, int threads,
              kd_timing *timings);

#endif
