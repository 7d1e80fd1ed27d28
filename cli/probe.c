#include <limits.h>

#include "cli/cli.h"

/* Sends small calls, to see which the target takes. Whether it gets them right is not asked. */
static void survey(kd_run *run, kd_result *result, void *context) {
  enum { DRAWS = 3000, MOST_DEATHS = 5, ENOUGH_IF_DECLARED = 8 };
  (void)run, (void)context;
  kd_session *session = &result->session;
  const bool declared = session->description.has_offers || session->settings->offers;
  static kd_learner learner;
  learner = (kd_learner){0};
  uint64_t random = 1;
  for (int draw = 0, deaths = 0;
       draw < DRAWS && deaths < MOST_DEATHS && !kd_session_is_over(session) &&
       !(declared && session->tally.cases >= ENOUGH_IF_DECLARED);
       draw++) {
    kd_sequence sequence;
    kd_verdict verdict;
    if (!kd_draw_advised(session, &learner, &random, &sequence)) continue;
    kd_session_progress(session, "probing");
    kd_session_check(session, &sequence, &verdict);
    const kd_shape *shape = &sequence.calls->shape;
    kd_learn(&learner, shape, kd_shape_features(shape), verdict.outcome != KD_REFUSED);
    deaths += verdict.outcome == KD_FOUND && kd_is_fatal(verdict.kind);
    kd_sequence_free(&sequence);
  }
}

static int probe(kd_arguments *arguments) {
  kd_run run;
  if (kd_run_open(&run, arguments, arguments->words.count, false))
    kd_run_each(&run, KD_SURVEY, survey, NULL);
  return kd_run_finish(&run);
}

const kd_cli_command kd_probe_command = {
    "probe",
    "TARGET... [FLAG...]",
    "print what a target offers, and the profile that it follows",
    "Prints the calls that a target offers or is seen to take, and its profile: what it declares,\n"
    "and for each other convention the value that most probes fit. It does not check the target.",
    "probe onednn",
    KD_LOADS | KD_JUDGES | KD_REPORTS | KD_STORES,
    1,
    INT_MAX,
    probe};
