/* Tells a large call that hangs from one that is only slow. It is cut down by halves, and those
 * calls are timed from the smallest up. Slow work takes longer at each step; a hang comes at once.
 */
#include <math.h>

#include "check/session.h"
#include "shrink/window/edit.h"

enum {
  MOST_HALVINGS = 24,
  GROWTH = 32,       /* times as long, which twice the size may take */
  GRACE_SECONDS = 8, /* on top of that, as for tuning a path that only large calls take */
  SLOW_SECONDS = 1   /* from which on it would take too long to tell */
};

/* Takes the first step of shrinking that leaves from `least` to 3/4 of the call's footprint. */
static bool cut_down(const kd_session *session, const kd_case *from, double least, kd_case *to) {
  const double before = (double)kd_shape_footprint(&from->shape);
  for (const kd_step *step = kd_steps; step < kd_steps + kd_step_count; step++)
    for (int place = KD_EVERY; step->has_amount && place < kd_place_count(step, &from->shape);
         place++)
      for (int64_t amount = KD_MAX_ELEMENTS; amount > 0; amount /= 2) {
        kd_edit edit;
        kd_error ignored;
        if (!kd_plan_step(&from->shape, step, place, amount, &edit)) continue;
        /* Its strides are still those of the larger call. */
        kd_shape dense = edit.shape;
        dense.layout = KD_CHANNELS_FIRST;
        memset(dense.storage, 0, sizeof dense.storage);
        if (!kd_shape_check(&dense, &ignored)) continue;
        const double share = (double)kd_shape_footprint(&dense) / before;
        if (share < least || share > 0.75 || !kd_reshape(from, &edit.shape, &edit.cropping, to))
          continue;
        if (kd_session_allows(session, &(kd_sequence){to, 1})) return true;
        kd_case_free(to);
      }
  return false;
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
  const double grace = session->large_hang_seconds > 0 ? 0 : GRACE_SECONDS;
  if (seconds > (timeout > 0 ? timeout : 2 * GROWTH * SLOW_SECONDS)) return false;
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
