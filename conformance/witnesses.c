#include "conformance/witnesses.h"

#include <stdlib.h>

#include "core/text.h"
#include "gen/gen.h"

#define B(name) KD_BIT(KD_HAS_##name)

enum { MOST_WORK = 2000, ATTEMPTS = 16, MOST_DEATHS = 64, TAKING_SECONDS = 2, CONFIRMATIONS = 3 };

/* Each case is one call, or none where the generator kept missing. */
typedef struct {
  kd_sequence cases[KD_WITNESSES];
  uint64_t hash;
} sample;

static void draw_case(kd_scope scope, uint64_t *random, kd_sequence *sequence) {
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_random_bytes(random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, sequence);
    if (!sequence->count) return;
    kd_sequence_cut(sequence, 0);
    const kd_shape *shape = &sequence->calls->shape;
    if (kd_within(kd_shape_features(shape), scope.allowed) && kd_effort_of(shape) <= MOST_WORK)
      return;
    kd_sequence_free(sequence);
  }
}

/* Every other case has the known fault's features, since that is where it hides others. */
static sample *draw_sample(const kd_session *session, kd_identity known) {
  const kd_features allowed =
      (session->offered & ~KD_ALL_OPS & ~B(LARGE) & ~B(HUGE) & ~B(SEQUENCE) & ~B(INVALID)) |
      KD_OP_BIT(known.op);
  sample *drawn = kd_allocate(1, sizeof *drawn);
  uint64_t random = 0;
  for (int i = 0; i < KD_WITNESSES; i++) {
    draw_case((kd_scope){.allowed = allowed, .wanted = i % 2 ? known.features & allowed : 0},
              &random, &drawn->cases[i]);
    if (!drawn->cases[i].count) continue;
    char *text = kd_sequence_text(&drawn->cases[i]);
    drawn->hash = kd_hash(drawn->hash, text, strlen(text));
    free(text);
  }
  return drawn;
}

static void free_sample(sample *drawn) {
  for (int i = 0; i < KD_WITNESSES; i++) kd_sequence_free(&drawn->cases[i]);
  free(drawn);
}

static bool can_run(const kd_session *session, const kd_sequence *sequence) {
  return sequence->count && !kd_session_is_over(session) && kd_session_allows(session, sequence);
}

static kd_outcome run(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict) {
  kd_session_progress(session, "comparing with the baseline");
  kd_session_run(session, sequence, NULL, verdict);
  return verdict->outcome;
}

/* In a new worker, and in the opposite order. */
static bool pass_again(kd_session *session, const sample *drawn, const kd_witnesses *witnesses) {
  kd_verdict verdict;
  kd_runner_stop(&session->runner);
  for (int i = KD_WITNESSES - 1; i >= 0; i--)
    if (witnesses->passed[i] && can_run(session, &drawn->cases[i]) &&
        run(session, &drawn->cases[i], &verdict) == KD_FOUND)
      return false;
  return true;
}

kd_witnesses kd_take_witnesses(kd_session *session, kd_identity known, const kd_witnesses *before) {
  sample *drawn = draw_sample(session, known);
  kd_witnesses taken = before->sample == drawn->hash ? *before : (kd_witnesses){drawn->hash, {0}};
  const double deadline = kd_now() + TAKING_SECONDS;
  for (int i = 0, deaths = 0; i < KD_WITNESSES; i++) {
    const bool costly = deaths >= MOST_DEATHS || kd_now() > deadline;
    if (!can_run(session, &drawn->cases[i]) || (costly && !taken.passed[i])) continue;
    kd_verdict verdict;
    taken.passed[i] = run(session, &drawn->cases[i], &verdict) == KD_PASSED;
    deaths += verdict.outcome == KD_FOUND && kd_is_fatal(verdict.kind);
  }
  if (!memchr(taken.passed, true, KD_WITNESSES) || !pass_again(session, drawn, &taken))
    taken = (kd_witnesses){0};
  kd_runner_stop(&session->runner);
  free_sample(drawn);
  return taken;
}

static kd_finding *confirm(kd_session *session, kd_sequence *sequence) {
  const kd_tally tally = session->tally;
  kd_verdict verdict = {.outcome = KD_FOUND};
  session->runner.channel->explains = true;
  for (int i = 0; i < CONFIRMATIONS && verdict.outcome == KD_FOUND; i++) {
    kd_runner_stop(&session->runner);
    kd_session_check(session, sequence, &verdict);
  }
  session->runner.channel->explains = false;
  session->tally = tally;
  if (verdict.outcome != KD_FOUND) return NULL;
  kd_finding *finding = kd_finding_new(sequence, &verdict);
  kd_explain(session, finding, &finding->sequence, &session->profile);
  kd_finding_say(finding, "this case passed when the baseline was written: %s", finding->message);
  finding->stands_alone = true;
  return finding;
}

kd_finding *kd_question_witnesses(kd_session *session, kd_identity known,
                                  const kd_witnesses *witnesses, bool *stale) {
  sample *drawn = draw_sample(session, known);
  kd_finding *smallest = NULL;
  *stale = drawn->hash != witnesses->sample;
  for (int i = 0; i < KD_WITNESSES && !*stale; i++) {
    kd_sequence *sequence = &drawn->cases[i];
    kd_verdict verdict;
    if (!witnesses->passed[i] || !can_run(session, sequence) ||
        (smallest &&
         kd_effort_of(&sequence->calls->shape) >= kd_effort_of(&smallest->sequence.calls->shape)) ||
        run(session, sequence, &verdict) != KD_FOUND)
      continue;
    kd_finding *finding = confirm(session, sequence);
    if (!finding) continue;
    if (smallest) kd_finding_free(smallest);
    smallest = finding;
  }
  free_sample(drawn);
  return smallest;
}
