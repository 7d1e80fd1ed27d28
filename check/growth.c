/* Tells a large call that hangs from one that is only slow. It is cut down by halves, and those
 * calls are timed from the smallest up. Slow work takes longer at each step; a hang comes at once.
 */
#include <math.h>

#include "check/session.h"
#include "shrink/edit.h"

enum {
  MOST_HALVINGS = 48,
  GROWTH = 32,       /* times as long, which twice the size may take */
  GRACE_SECONDS = 8, /* on top of that, as for tuning a path that only large calls take */
  SLOW_SECONDS = 1   /* from which on it would take too long to tell */
};

/* Also on top, for each element: a library may copy a whole input into memory that is new. */
#define SECONDS_PER_ELEMENT 2e-7

/* The share of a call's footprint that a step leaves; 1 if it cannot be taken. */
static double share_left(const kd_shape *from, const kd_step *step, int place, int64_t amount) {
  kd_edit edit;
  kd_error ignored;
  if (!kd_plan_step(from, step, place, amount, &edit)) return 1;
  /* Its strides are still those of the larger call. */
  edit.shape.layout = KD_CHANNELS_FIRST;
  memset(edit.shape.storage, 0, sizeof edit.shape.storage);
  if (!kd_shape_check(&edit.shape, &ignored)) return 1;
  return (double)kd_shape_footprint(&edit.shape) / (double)kd_shape_footprint(from);
}

/* Takes a step of shrinking that leaves from `least` to 3/4 of the call's footprint. It lowers the
 * largest number that will do, since the small ones choose a library's path. */
static bool cut_down(const kd_session *session, const kd_case *from, double least, kd_case *to) {
  int64_t largest = 0;
  KD_EACH_STEP(step)
  for (int place = KD_EVERY; step->has_amount && place < kd_place_count(step, &from->shape);
       place++) {
    int64_t amount = 1;
    while (amount < KD_MAX_ELEMENTS && share_left(&from->shape, step, place, amount) > 0.75)
      amount *= 2;
    const double share = share_left(&from->shape, step, place, amount);
    kd_case next;
    if (amount <= largest || share < least || share > 0.75 ||
        !kd_take_step(from, step, place, amount, &next))
      continue;
    const bool allowed = kd_session_allows(session, &(kd_sequence){&next, 1});
    if (!allowed || largest) kd_case_free(allowed ? to : &next);
    if (allowed) *to = next, largest = amount;
  }
  return largest;
}

/* Ever smaller calls, down to the first that is not large. */
static kd_sequence smaller_calls(const kd_session *session, const kd_case *call) {
  kd_sequence calls = {0};
  for (kd_case next;
       calls.count < MOST_HALVINGS && kd_has(kd_shape_features(&call->shape), KD_HAS_LARGE) &&
       (cut_down(session, call, 0.4, &next) || cut_down(session, call, 0.1, &next));
       call = kd_last_call(&calls))
    *kd_sequence_add(&calls) = next;
  return calls;
}

/* The latest call that returned. */
typedef struct {
  double seconds, least_seconds; /* the second of any so far */
  const kd_shape *shape;         /* NULL before the first */
} timing;

/* Far longer than a call of this shape should take. */
static double seconds_for(const kd_session *session, const timing *last, const kd_shape *shape) {
  if (!last->shape)
    return GROWTH * session->runner.channel->pace.usual * kd_pace_scale(kd_shape_footprint(shape));
  const double ratio = (double)kd_shape_footprint(shape) / (double)kd_shape_footprint(last->shape);
  return GROWTH * last->seconds * fmax(1, ratio * ratio / 4);
}

static bool is_hang(const kd_verdict *verdict) {
  return verdict->outcome == KD_FOUND && verdict->kind == KD_HANG;
}

/* False if the call would have to be given too long for its silence to mean anything. */
static bool run_timed(kd_session *session, const kd_sequence *sequence, double seconds,
                      kd_verdict *verdict) {
  const double timeout = session->host.timeout;
  double grace = session->large_hang_seconds > 0 ? 0 : GRACE_SECONDS;
  for (int i = 0; i < sequence->count; i++)
    grace += SECONDS_PER_ELEMENT * (double)kd_shape_footprint(&sequence->calls[i].shape);
  if (timeout > 0 ? seconds > timeout : seconds + grace > 2 * GROWTH * SLOW_SECONDS + GRACE_SECONDS)
    return false;
  session->runner.hang_seconds = timeout > 0 ? timeout : grace + seconds + 0.05;
  kd_session_progress(session, "timing a slow call");
  kd_session_run(session, sequence, NULL, verdict);
  session->runner.hang_seconds = 0;
  if (is_hang(verdict)) session->large_hang_seconds = seconds + 0.1;
  return true;
}

void kd_time_growth(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict) {
  const kd_case *call = kd_failing_call(sequence, verdict);
  const kd_patience patience = session->runner.patience;
  kd_sequence smaller = smaller_calls(session, call);
  timing last = {.least_seconds = INFINITY};
  kd_verdict trial = {.outcome = KD_GAVE_UP};
  bool quick = true;
  session->runner.patience = KD_WATCHFUL;
  for (int i = smaller.count - 1; i >= 0 && quick && !is_hang(&trial); i--) {
    const kd_shape *shape = &smaller.calls[i].shape;
    quick = run_timed(session, &(kd_sequence){&smaller.calls[i], 1},
                      seconds_for(session, &last, shape), &trial);
    if (!quick || trial.outcome != KD_PASSED) continue;
    last.seconds = session->runner.channel->seconds;
    last.least_seconds = fmin(last.least_seconds, last.seconds);
    last.shape = shape;
    quick = last.seconds - last.least_seconds < SLOW_SECONDS;
  }
  if (is_hang(&trial)) {
    /* What hangs at a part of its size is not waited for again. */
    trial.call = verdict->call;
    *verdict = trial;
  } else if (!quick ||
             !run_timed(session, sequence, seconds_for(session, &last, &call->shape), verdict) ||
             !is_hang(verdict)) {
    session->too_much_work =
        quick || !last.shape ? kd_shape_work(&call->shape) / 2 : kd_shape_work(last.shape);
  }
  session->runner.patience = patience;
  kd_sequence_free(&smaller);
}
