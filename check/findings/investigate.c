/* From a failure to a finding: reproducing it in a fresh worker, and shrinking it. */
#include <math.h>
#include <stdlib.h>

#include "case/patterns.h"
#include "check/session.h"
#include "gen/formula/formula.h"

enum { MOST_REPEATS = 1 << 17, AFFORDABLE_SECONDS = 3, MOST_STALLS = 3, COSTLY_WORK = 1 << 24 };

typedef struct {
  kd_session *session;
  const kd_profile *profile;
  kd_verdict verdict; /* of the best case so far */
  bool fresh;         /* each trial gets a worker of its own */
  bool keeps_kind;    /* even if another placement would show a graver one */
  int least_repeat;   /* a candidate with fewer repeats is not tried */
  bool further;       /* with kd_shrink_further */
  int trials_left;    /* for cut_if_costly */
  double deadline;
} inquiry;

static void run(const inquiry *q, const kd_sequence *sequence, bool fresh, kd_verdict *verdict) {
  const kd_channel *channel = q->session->runner.channel;
  if (fresh && (channel->returns || channel->history_count)) kd_runner_stop(&q->session->runner);
  kd_session_progress(q->session, "shrinking");
  kd_session_run(q->session, sequence, q->profile, verdict);
}

/* Whether it fails in any way in a fresh worker. If so, it is cut after the call that does. */
static bool fails(inquiry *q, kd_sequence *sequence) {
  kd_verdict verdict;
  run(q, sequence, true, &verdict);
  if (verdict.outcome != KD_FOUND) return false;
  q->verdict = verdict;
  kd_sequence_cut(sequence, verdict.call);
  return true;
}

static kd_trial try_candidate(void *context, const kd_sequence *candidate) {
  inquiry *q = context;
  kd_verdict verdict;
  if (kd_interrupted || q->session->host.broken || kd_now() > q->deadline) return KD_OUT_OF_TIME;
  if (!kd_session_allows(q->session, candidate) ||
      kd_last_call(candidate)->shape.repeat < q->least_repeat)
    return KD_NEITHER;
  run(q, candidate, q->fresh, &verdict);
  if (verdict.outcome == KD_PASSED && verdict.skipped == 0) return KD_NOW_PASSES;
  return verdict.outcome == KD_FOUND && verdict.kind == q->verdict.kind &&
                 verdict.excusable <= q->verdict.excusable && verdict.call == candidate->count - 1
             ? KD_STILL_FAILS
             : KD_NEITHER;
}

static bool is_costly(const kd_sequence *sequence) {
  return kd_shape_work(&kd_last_call(sequence)->shape) >= COSTLY_WORK;
}

static kd_trial try_while_costly(void *context, const kd_sequence *candidate) {
  inquiry *q = context;
  if (q->trials_left-- <= 0) return KD_OUT_OF_TIME;
  const kd_trial trial = try_candidate(q, candidate);
  if (trial == KD_STILL_FAILS && !is_costly(candidate)) q->trials_left = 0;
  return trial;
}

/* What comes before shrinking makes the call a dozen times. So a real layer is first cut down, if a
 * few trials can do that. */
static void cut_if_costly(inquiry *q, kd_sequence *sequence) {
  enum { TRIALS = 8 };
  if (sequence->count > 1 || !q->verdict.located || q->verdict.kind == KD_NONDETERMINISTIC ||
      !is_costly(sequence) || kd_has(kd_sequence_features(sequence), KD_HAS_HUGE))
    return;
  inquiry few = *q;
  few.fresh = true;
  few.trials_left = TRIALS;
  few.deadline = kd_now() + q->session->shrink_seconds;
  kd_shrink(sequence, (kd_tester){try_while_costly, &few});
}

static bool fails_after_history(inquiry *q, kd_failure failure, kd_sequence *sequence) {
  kd_sequence history = {0};
  if (failure.recall) failure.recall(failure.source, &history);
  bool found = false;
  for (int64_t length = 1; !found && length < 8 * (int64_t)history.count; length *= 8) {
    kd_sequence longer = {0};
    kd_sequence_append(&longer, &history, (int)kd_max(0, history.count - length));
    kd_sequence_append(&longer, sequence, 0);
    found = fails(q, &longer);
    kd_sequence_free(found ? sequence : &longer);
    if (found) *sequence = longer;
  }
  kd_sequence_free(&history);
  return found;
}

/* About how long it takes to make the last call this often. */
static double seconds_for(const inquiry *q, const kd_sequence *sequence, int64_t repeat) {
  const double scale = kd_pace_scale(kd_shape_work(&kd_last_call(sequence)->shape));
  return (q->session->runner.channel->pace.usual + 1e-5) * scale * (double)repeat;
}

static bool can_afford(const inquiry *q, const kd_sequence *sequence, int64_t repeat) {
  return repeat <= MOST_REPEATS && seconds_for(q, sequence, repeat) < AFFORDABLE_SECONDS;
}

static bool fails_when_repeated(inquiry *q, kd_sequence *sequence, int repeat) {
  if (!can_afford(q, sequence, repeat)) return false;
  kd_last_call(sequence)->shape.repeat = repeat;
  return fails(q, sequence);
}

/* The failure may need luck, or what earlier calls left behind. */
static bool reproduce(inquiry *q, kd_failure failure, kd_sequence *sequence) {
  if (fails(q, sequence)) return true;
  const int repeat = kd_last_call(sequence)->shape.repeat;
  if (fails_when_repeated(q, sequence, 64) ||
      (q->verdict.refused && fails_when_repeated(q, sequence, 1 << 9)))
    return true;
  kd_last_call(sequence)->shape.repeat = repeat;
  return fails_after_history(q, failure, sequence) || fails_when_repeated(q, sequence, 1 << 12) ||
         fails_when_repeated(q, sequence, MOST_REPEATS);
}

/* A wrong value may come from a stray access that a guard page on the right side would show. */
static void try_guards(inquiry *q, kd_sequence *sequence) {
  const int places[] = {KD_AT_END, KD_AT_START};
  for (int i = 0; i < KD_COUNT(places) && q->verdict.kind > KD_CALL_FAILED; i++) {
    kd_shape *shape = &kd_last_call(sequence)->shape;
    const kd_shape before = *shape;
    kd_verdict verdict;
    KD_EACH_OPERAND(operand, kd_placed(shape)) shape->storage[operand].place = places[i];
    run(q, sequence, q->fresh, &verdict);
    if (verdict.outcome == KD_FOUND && verdict.kind == KD_OUT_OF_BOUNDS &&
        verdict.call == sequence->count - 1)
      q->verdict = verdict;
    else
      *shape = before;
  }
}

/* Whether it fails in the same way in each of several fresh workers. */
static bool holds(inquiry *q, const kd_sequence *sequence, int times) {
  kd_verdict verdict;
  for (int i = 0; i < times; i++) {
    run(q, sequence, true, &verdict);
    if (verdict.outcome != KD_FOUND || verdict.kind != q->verdict.kind) return false;
  }
  q->verdict = verdict;
  return true;
}

/* Most failures need none of the calls before them, which would cost each trial a fresh worker. */
static void try_alone(inquiry *q, kd_sequence *sequence) {
  if (sequence->count == 1 || q->verdict.refused || q->verdict.kind == KD_HANG) return;
  if (holds(q, &(kd_sequence){kd_last_call(sequence), 1}, 1))
    kd_sequence_remove(sequence, 0, sequence->count - 1);
}

/* A race can give one wrong answer in all of a worker's few reruns. */
static void try_for_race(inquiry *q, kd_sequence *sequence) {
  enum { REPEAT = 16, SHARE_OF_AFFORDABLE = 8 };
  kd_shape *shape = &kd_last_call(sequence)->shape;
  if (!q->verdict.located || q->verdict.kind == KD_NONDETERMINISTIC || sequence->count > 1 ||
      shape->repeat > 1 || !can_afford(q, sequence, SHARE_OF_AFFORDABLE * REPEAT))
    return;
  kd_verdict verdict;
  shape->repeat = REPEAT;
  run(q, sequence, false, &verdict);
  if (verdict.outcome == KD_FOUND && verdict.kind == KD_NONDETERMINISTIC)
    q->verdict = verdict;
  else
    shape->repeat = 1;
}

/* Shrinking keeps a lucky trial, so a failure that needs luck is given repeats to spare. */
static bool settle(inquiry *q, kd_sequence *sequence) {
  kd_shape *shape = &kd_last_call(sequence)->shape;
  const bool chancy =
      !q->verdict.refused && (q->verdict.kind == KD_NONDETERMINISTIC || shape->repeat > 1);
  if (holds(q, sequence, chancy ? 12 : 1)) return true;
  while (chancy && can_afford(q, sequence, 8 * (int64_t)shape->repeat) && !kd_interrupted) {
    shape->repeat *= 8;
    if (!holds(q, sequence, 4)) continue;
    if (can_afford(q, sequence, 8 * (int64_t)shape->repeat)) shape->repeat *= 8;
    return true;
  }
  return false;
}

/* A worker that is kept is quicker, but what it remembers can mislead. */
static void shrink(inquiry *q, kd_sequence *sequence) {
  kd_runner *runner = &q->session->runner;
  const kd_patience patience = runner->patience;
  for (bool done = false; !done; q->fresh = true) {
    kd_sequence smaller;
    kd_sequence_copy(&smaller, sequence);
    q->deadline = kd_now() + q->session->shrink_seconds;
    runner->patience = q->verdict.kind == KD_HANG || q->session->hangs ? KD_HASTY : KD_WATCHFUL;
    (q->further ? kd_shrink_further : kd_shrink)(&smaller, (kd_tester){try_candidate, q});
    runner->patience = q->verdict.kind == KD_HANG ? KD_WATCHFUL : patience;
    runner->channel->explains = true;
    const bool settled = settle(q, &smaller);
    runner->channel->explains = false;
    kd_sequence_free(settled ? sequence : &smaller);
    if (settled) *sequence = smaller;
    done = settled || q->fresh || kd_interrupted;
  }
}

/* With few repeats, a step that helps can be lost to bad luck. So the steps are tried again under
 * the repeats that were settled on, if that is quick. */
static void shrink_with_repeats(inquiry *q, kd_sequence *sequence) {
  enum { TRIALS = 64 };
  const int repeat = kd_last_call(sequence)->shape.repeat;
  if (repeat <= 1 || seconds_for(q, sequence, repeat) * TRIALS > AFFORDABLE_SECONDS) return;
  q->least_repeat = repeat;
  q->fresh = sequence->count > 1 || q->verdict.refused;
  shrink(q, sequence);
  q->least_repeat = 0;
}

/* Puts numbers that weigh as much in the place of those that are not finite. */
static void use_numbers(kd_case *call, long double for_nan) {
  enum { LARGE = 64 };
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    kd_values *values = &call->values[operand];
    for (int64_t slot = 0; kd_reads(call->shape.op, operand) && slot < values->stored; slot++) {
      const long double value = kd_decode(values->dtype, kd_stored_bits(values, slot));
      if (!isfinite(value))
        kd_set_value(values, kd_stored_element(values, slot),
                     isnan(value) ? for_nan * LARGE
                     : value > 0  ? LARGE
                                  : -LARGE / 3.0L);
    }
  }
}

/* A misplaced window loses a NaN as it loses any number that would win, and moves an index as it
 * moves a value. Such a failure is a wrong value, if it shows as one in the same shape. */
static bool shows_as_value(inquiry *q, kd_sequence *sequence) {
  const kd_kind kind = q->verdict.kind;
  const kd_shape *shape = &kd_last_call(sequence)->shape;
  const bool compares = kd_ops[shape->op].method == KD_MAXIMUM;
  const bool nan_loses = compares && !(kd_rules_for(q->profile, shape).of[KD_NAN] & KD_PROPAGATE);
  const int swaps = kind == KD_WRONG_NAN ? 1 + nan_loses : 0;
  /* A max that starts at 0 and drops NaN has two faults, which other values would mix up. */
  const bool refills = kind == (compares ? KD_WRONG_ARGMAX : KD_WRONG_NAN) &&
                       kd_pattern_suits(shape, KD_PATTERN_POSITIVE);
  uint64_t random = 1;
  for (int i = 0; i < swaps + (refills ? KD_POSITIVE_PATTERNS : 0); i++) {
    kd_sequence plain;
    kd_verdict verdict;
    kd_sequence_copy(&plain, sequence);
    if (i < swaps)
      use_numbers(kd_last_call(&plain), i ? -INFINITY : 1);
    else
      kd_fill_pattern(kd_last_call(&plain), i - swaps, &random);
    run(q, &plain, sequence->count > 1, &verdict);
    const bool shows = verdict.outcome == KD_FOUND && verdict.kind == KD_WRONG_VALUE &&
                       verdict.call == plain.count - 1;
    kd_sequence_free(shows ? sequence : &plain);
    if (!shows) continue;
    *sequence = plain;
    q->verdict = verdict;
    return true;
  }
  return false;
}

/* A formula's finding is to have the mildest values that show it, so its shape is tried with fresh
 * ones of each milder tier. */
static bool shows_on_milder_values(inquiry *q, kd_sequence *sequence) {
  enum { TRIES = 24, MOST_WORK = 1 << 22 };
  const kd_tier own = kd_tier_of(kd_value_features(kd_last_call(sequence)));
  const int64_t tries =
      kd_min(TRIES, 2 + MOST_WORK / kd_shape_work(&kd_last_call(sequence)->shape));
  for (int turn = 0; turn < (int)own * tries && !kd_interrupted; turn++) {
    kd_sequence milder;
    kd_verdict verdict;
    kd_draw draw = kd_draw_from_seed(turn);
    kd_sequence_copy(&milder, sequence);
    kd_fill_formula_inputs(&draw, 1U << turn / tries, kd_last_call(&milder));
    run(q, &milder, q->fresh, &verdict);
    const bool shows = verdict.outcome == KD_FOUND && verdict.call == milder.count - 1 &&
                       verdict.excusable <= q->verdict.excusable;
    kd_sequence_free(shows ? sequence : &milder);
    if (!shows) continue;
    *sequence = milder;
    q->verdict = verdict;
    return true;
  }
  return false;
}

/* A wrong answer was seen, even if it cannot be had again. A stall may have been the machine's. */
static kd_finding *unrepeatable(inquiry *q, kd_sequence *sequence) {
  if (q->verdict.kind == KD_HANG) {
    q->session->large_hang_seconds = 0;
    if (!kd_interrupted && ++q->session->stalls == MOST_STALLS)
      kd_session_lacks(q->session,
                       "%d calls did not return in time, though each did when it was run again; if "
                       "the machine is that busy, raise --timeout",
                       MOST_STALLS);
    kd_sequence_free(sequence);
    return NULL;
  }
  if (!kd_interrupted)
    kd_reclassify(&q->verdict, kd_is_fatal(q->verdict.kind) ? q->verdict.kind : KD_NONDETERMINISTIC,
                  "it did not happen again");
  return kd_finding_new(sequence, &q->verdict);
}

static kd_finding *find_smallest(inquiry *q, kd_failure failure, kd_sequence *original) {
  kd_session *session = q->session;
  kd_sequence sequence;
  kd_sequence_copy(&sequence, failure.sequence);
  kd_sequence_cut(&sequence, failure.verdict->call);
  session->runner.patience = session->hangs ? KD_WATCHFUL : KD_PATIENT;
  /* That a large call hangs was told from its growth, and the limits for small ones do not fit. */
  if (q->verdict.kind == KD_HANG && kd_has(kd_sequence_features(&sequence), KD_HAS_LARGE))
    session->runner.hang_seconds = session->large_hang_seconds;
  cut_if_costly(q, &sequence);
  if (!reproduce(q, failure, &sequence)) return unrepeatable(q, &sequence);

  session->hangs |= q->verdict.kind == KD_HANG && session->runner.hang_seconds == 0;
  try_alone(q, &sequence);
  try_for_race(q, &sequence);
  q->fresh = sequence.count > 1 || q->verdict.refused;
  if (!q->keeps_kind) try_guards(q, &sequence);
  kd_sequence_copy(original, &sequence);
  shrink(q, &sequence);
  const bool is_formula = kd_is_formula(kd_last_call(&sequence)->shape.op);
  if (!q->keeps_kind && (is_formula ? shows_on_milder_values : shows_as_value)(q, &sequence)) {
    kd_sequence_free(original);
    kd_sequence_copy(original, &sequence);
    shrink(q, &sequence);
  }
  shrink_with_repeats(q, &sequence);
  return kd_finding_new(&sequence, &q->verdict);
}

static void describe(inquiry *q, kd_finding *finding, const kd_sequence *original) {
  q->session->runner.patience =
      q->session->hangs || q->verdict.kind == KD_HANG ? KD_HASTY : KD_WATCHFUL;
  q->fresh = kd_has(finding->identity.features, KD_HAS_SEQUENCE);
  q->deadline = kd_now() + q->session->shrink_seconds;
  if (finding->identity.kind != KD_NONDETERMINISTIC)
    finding->passes = kd_nearest_passing(&finding->sequence, (kd_tester){try_candidate, q});
  kd_explain(q->session, finding, original->count ? original : NULL, q->profile);
  finding->diagnosis = kd_diagnose(q->session, finding, q->profile);
}

kd_finding *kd_minimize(kd_session *session, kd_failure failure, const kd_profile *profile) {
  inquiry q = {
      .session = session, .profile = profile, .verdict = *failure.verdict, .keeps_kind = true};
  kd_sequence original = {0};
  kd_finding *finding = find_smallest(&q, failure, &original);
  if (finding) describe(&q, finding, &original);
  session->runner.hang_seconds = 0;
  kd_sequence_free(&original);
  return finding;
}

static bool is_listed(kd_session *session, const kd_finding *finding) {
  return session->observer.is_listed && session->observer.is_listed(session, finding);
}

/* Before a failure is called new to the baseline, it gets every chance to shrink to a known one. */
static kd_finding *hold_against_baseline(inquiry *q, kd_finding *finding) {
  kd_session *session = q->session;
  if ((finding->known = is_listed(session, finding)) || !session->findings.exact ||
      kd_findings_cover(&session->findings, finding) || finding->identity.kind == KD_HANG ||
      finding->identity.features & (KD_BIT(KD_HAS_SEQUENCE) | KD_BIT(KD_HAS_LARGE)))
    return finding;
  q->further = true;
  q->fresh = false;
  shrink(q, &finding->sequence);
  kd_finding *further = kd_finding_new(&finding->sequence, &q->verdict);
  kd_finding_free(finding);
  further->known = is_listed(session, further);
  return further;
}

bool kd_shrinks_to_listed(kd_session *session, const kd_finding *finding,
                          const kd_profile *profile) {
  if (!session->findings.exact || is_listed(session, finding)) return session->findings.exact;
  inquiry q = {.session = session, .profile = profile, .verdict = finding->verdict};
  kd_sequence original = {0};
  kd_finding *shrunk = find_smallest(
      &q, (kd_failure){&finding->sequence, &finding->verdict, .recall = NULL}, &original);
  if (shrunk) shrunk = hold_against_baseline(&q, shrunk);
  const bool listed = shrunk && shrunk->known;
  if (shrunk) kd_finding_free(shrunk);
  session->runner.hang_seconds = 0;
  kd_sequence_free(&original);
  return listed;
}

static void take_in(inquiry *q, kd_finding *finding, const kd_sequence *original) {
  kd_session *session = q->session;
  if (kd_findings_cover(&session->findings, finding) ||
      kd_sequence_features(&finding->sequence) & session->known.dropped[finding->identity.op]) {
    kd_finding_free(finding);
    return;
  }
  describe(q, finding, original);
  kd_generalize(session, finding);
  kd_session_add_finding(session, finding);
}

void kd_investigate(kd_session *session, kd_failure failure) {
  enum { MOST_DOUBLINGS = 40 };
  inquiry q = {.session = session, .profile = &session->profile, .verdict = *failure.verdict};
  const kd_case *call = kd_failing_call(failure.sequence, failure.verdict);
  kd_sequence original = {0};
  kd_finding *finding = find_smallest(&q, failure, &original);
  if (finding) {
    finding = hold_against_baseline(&q, finding);
    const bool unexpected = kd_known_add(&session->known, call, failure.verdict, finding->identity);
    const int reported = kd_findings_reported(&session->findings);
    take_in(&q, finding, &original);
    /* Under a baseline, a failure that no known one explains is never passed over. */
    if (unexpected && kd_findings_reported(&session->findings) == reported &&
        (!session->known.doubts || session->known.count == KD_MOST_KNOWN))
      session->known.wait[call->shape.op][failure.verdict->kind] =
          (int64_t)1 << kd_min(++session->fruitless[call->shape.op][failure.verdict->kind],
                               MOST_DOUBLINGS);
  }
  session->runner.hang_seconds = 0;
  kd_sequence_free(&original);
}
