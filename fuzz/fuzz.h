/* Fuzzing a target. libFuzzer runs inside workers; the command watches them and looks into what
 * fails. */
#ifndef KD_FUZZ_FUZZ_H
#define KD_FUZZ_FUZZ_H

#include "check/session.h"
#include "worker/worker.h"

enum { KD_MOST_JOBS = 256, KD_POOL_INPUTS = 1024, KD_MOST_ORIGINS = 4096 };

/* Inputs that libFuzzer found worth keeping, each in the slot that its hash picks. A slot of zeros
 * is empty. */
typedef struct {
  uint8_t inputs[KD_POOL_INPUTS][KD_GEN_BYTES];
} kd_pool;

typedef struct {
  double seconds; /* 0 for no limit */
  int64_t runs;   /* calls to send; 0 for no limit. With a limit, no choice depends on the clock */
  uint64_t seed;
  int jobs;                  /* 0 for as many as the machine has room for */
  const kd_learner *learner; /* of what the target takes, so far */
  const kd_shape *origins;   /* if there are any, every case is near one of them */
  int origin_count;
  /* Gets the pool as it stands, at least once a minute and at the end. It may be NULL. */
  void (*keep)(const kd_pool *pool, void *context);
  void *context;
} kd_fuzz_plan;

/* The pool is where it starts from, and afterwards holds what it reached. */
bool kd_fuzz(kd_session *session, kd_fuzz_plan plan, kd_pool *pool, kd_error *error);

/* What a worker does when it is told to fuzz. */
void kd_run_campaign(kd_worker *worker);

/* False in a build without libFuzzer, where the generator gets seeded random bytes instead. */
bool kd_has_libfuzzer(void);

#endif
