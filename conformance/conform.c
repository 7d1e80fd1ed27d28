#include "conformance/conform.h"

#include <math.h>
#include <stdlib.h>

#include "check/first_cases.h"
#include "gen/gen.h"

enum { WORKLOAD_SECONDS = 120, HUGE_SHRINK_SECONDS = 15 };

typedef struct {
  kd_session *session;
  kd_scores *scores;
} conforming;

static bool wants(void *context, int group, const kd_shape *shape) {
  const conforming *c = context;
  const bool allowed =
      kd_session_allows(c->session, &(kd_sequence){&(kd_case){.shape = *shape}, 1});
  c->scores->groups[group].not_offered += !allowed;
  return allowed;
}

static bool visit(void *context, int group, const kd_sequence *sequence) {
  const conforming *c = context;
  kd_session *session = c->session;
  kd_group_score *score = &c->scores->groups[group];
  kd_session_progress(session, score->name);
  for (int i = 0; i < sequence->count; i++)
    if (!kd_has_wanted_values(session->allowed, &sequence->calls[i])) return ++score->not_offered;
  if (kd_session_avoids(session, sequence)) {
    score->avoided++;
    return true;
  }
  const double shrink_seconds = session->shrink_seconds;
  if (strcmp(score->name, "huge") == 0 && !session->findings.exact)
    session->shrink_seconds = fmin(shrink_seconds, HUGE_SHRINK_SECONDS);
  const kd_outcome outcome = kd_session_examine(session, sequence);
  session->shrink_seconds = shrink_seconds;
  ++*(outcome == KD_PASSED  ? &score->passed
      : outcome == KD_FOUND ? &score->failed
                            : &score->skipped);
  score->unjudged += outcome == KD_GAVE_UP;
  score->unbounded +=
      outcome == KD_GAVE_UP && kd_is_formula(sequence->calls->shape.op) && session->runner.process;
  return !kd_session_is_over(session);
}

/* A kernel for one window or one size refuses nearly all of the suite. It gets a group of its own,
 * drawn under a fixed seed from what it turns out to take. */
static void run_fitted(conforming *c) {
  enum { TOO_FEW = 250, CASES = 1000, MOST_DRAWS = 4 * KD_DRAWS_TO_FIND_ONE };
  kd_session *session = c->session;
  int64_t judged = 0, skipped = 0;
  for (const kd_group_score *s = c->scores->groups; s < c->scores->groups + c->scores->count; s++) {
    judged += s->passed + s->failed;
    skipped += s->skipped;
  }
  if (judged >= TOO_FEW || skipped <= 8 * judged) return;
  const int group = c->scores->count++;
  kd_group_score *score = &c->scores->groups[group];
  score->name = "fitted";
  kd_learner *learner = kd_allocate(1, sizeof *learner);
  uint64_t random = 1;
  for (int draw = 0; draw < (learner->taken ? MOST_DRAWS : KD_DRAWS_TO_FIND_ONE) &&
                     score->passed + score->failed < CASES && !kd_session_is_over(session);
       draw++) {
    kd_sequence sequence;
    if (!kd_draw_advised(session, learner, &random, &sequence)) continue;
    skipped = score->skipped;
    const kd_shape *shape = &sequence.calls->shape;
    visit(c, group, &sequence);
    kd_learn(learner, shape, kd_shape_features(shape), score->skipped == skipped);
    kd_sequence_free(&sequence);
  }
  free(learner);
}

void kd_conform(kd_session *session, kd_suite_size size, kd_scores *scores) {
  conforming c = {session, scores};
  const kd_suite_visitor visitor = {&c,
                                    wants,
                                    visit,
                                    kd_with_kindred(session->allowed_ops),
                                    session->offered,
                                    session->settings->tiers};
  scores->count = visitor.ops & KD_WINDOW_OPS || !visitor.ops ? kd_suite_groups() : 0;
  for (int group = 0; group < scores->count; group++)
    scores->groups[group].name = kd_suite_group_name(group);
  if (scores->count && !kd_session_is_over(session)) kd_suite_walk(size, &visitor);
  KD_EACH_OP(op, visitor.ops & ~KD_WINDOW_OPS) {
    scores->groups[scores->count].name = kd_ops[op].name;
    if (kd_session_is_over(session) || !kd_suite_walk_formula(op, scores->count++, size, &visitor))
      break;
  }
  run_fitted(&c);
  /* The suite has found what the target gets wrong. These show what it avoids being asked. */
  const kd_first_plan plan = {.seed = 1};
  kd_learner *learner = kd_allocate(1, sizeof *learner);
  kd_run_first_cases(session, plan, learner);
  kd_find_gaps(session, plan);
  free(learner);
}

/* Values that the file leaves to chance may be thinned. */
static void fill_entry(const kd_entry *entry, kd_sequence *sequence) {
  kd_entry_fill(entry, sequence);
  for (int i = 0; i < sequence->count; i++)
    if ((kd_ops[sequence->calls[i].shape.op].inputs & ~entry->remarks[i].randoms &
         ~(1U << KD_BIAS)) == 0)
      kd_thin_sums(&sequence->calls[i], 1);
}

void kd_conform_workload(kd_session *session, const kd_file *workload, kd_scores *scores) {
  conforming c = {session, scores};
  scores->count = 1;
  scores->groups[0].name = "workload";
  session->runner.large_seconds = WORKLOAD_SECONDS;
  for (int i = 0; i < workload->count && !kd_session_is_over(session); i++) {
    const kd_entry *entry = &workload->entries[i];
    if (!kd_session_allows(session, &entry->sequence)) {
      const kd_features lacking =
          kd_shape_features(&entry->sequence.calls->shape) & ~session->allowed;
      if (kd_has_op(session->allowed_ops, entry->sequence.calls->shape.op))
        scores->lacking |= lacking & ~KD_OWN_FEATURES;
      scores->groups[0].not_offered++;
      continue;
    }
    kd_sequence sequence;
    fill_entry(entry, &sequence);
    visit(&c, 0, &sequence);
    kd_sequence_free(&sequence);
  }
  if (scores->groups[0].unjudged)
    kd_session_lacks(session, "%lld of the workload's calls could not be judged",
                     (long long)scores->groups[0].unjudged);
}
