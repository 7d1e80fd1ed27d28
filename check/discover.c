/* A target may take an operator that it does not know for one that it does. So one that names no
 * operator is sent more than pooling only if the user asks for that, or it shows that it knows it.
 */
#include "check/session.h"

enum { ENOUGH_PASSES = 3, MOST_DRAWS = 40, MOST_DOUBTS = 3 };

static kd_scope plain_scope(const kd_session *session, kd_op op) {
  const kd_features odd = (KD_OPTIONAL & ~KD_BIT(KD_HAS_GROUPS)) | KD_BIT(KD_HAS_OFFSET) |
                          KD_BIT(KD_HAS_SAME_UPPER) | KD_BIT(KD_HAS_SAME_LOWER);
  return (kd_scope){KD_OP(op), .allowed = session->offered & ~odd};
}

/* KD_PASSED if several plain calls do; KD_FOUND at the first that is wrong; otherwise KD_REFUSED.
 */
static kd_outcome try_operator(kd_session *session, kd_op op, int passes) {
  /* No convention is known yet, and plain values need none but the index. */
  kd_profile profile = {0};
  kd_profile_set(&profile, (kd_setting){.option = KD_INDEX, .value = 2 * KD_WINDOW_COLUMN - 1});
  kd_error error;
  kd_profile_merge(&profile, &session->profile, &error);
  uint64_t random = (uint64_t)op;
  kd_scope scope = plain_scope(session, op);
  kd_case call;
  for (int draw = 0; draw < MOST_DRAWS && !kd_session_is_over(session); draw++) {
    if (!kd_draw_call(scope, &random, &call)) continue;
    kd_verdict verdict;
    kd_session_run(session, &(kd_sequence){&call, 1}, &profile, &verdict);
    const kd_features kind = kd_shape_features(&call.shape) & KD_GROUPED;
    kd_case_free(&call);
    if (verdict.outcome == KD_FOUND && verdict.kind == KD_HANG) session->hangs = true;
    if (verdict.outcome == KD_FOUND || (verdict.outcome == KD_PASSED && --passes == 0))
      return verdict.outcome;
    if (verdict.outcome == KD_PASSED) scope.wanted = kind;
  }
  return scope.wanted ? KD_PASSED : KD_REFUSED;
}

static bool takes_pooling(kd_session *session) {
  for (kd_op op = KD_MAXPOOL; op <= KD_AVGPOOL_GRAD; op++)
    if (!kd_reads(op, KD_ARGMAX) && try_operator(session, op, 1) != KD_REFUSED) return true;
  return false;
}

void kd_discover(kd_session *session) {
  const kd_op_set later = session->offered_ops & KD_WINDOW_OPS & ~KD_POOLING_OPS;
  if (!later) return;
  if (session->settings->only_ops != KD_EVERY_OP) {
    session->offered_ops &= ~later | session->settings->only_ops;
    return;
  }
  session->runner.patience = KD_WATCHFUL;
  kd_op_set passed = 0, failed = 0;
  KD_EACH_OP(op, later) {
    if (session->hangs || (!passed && kd_count_ops(failed) >= MOST_DOUBTS)) break;
    const kd_outcome outcome = try_operator(session, op, ENOUGH_PASSES);
    if (outcome != KD_REFUSED) *(outcome == KD_PASSED ? &passed : &failed) |= KD_OP(op);
  }
  /* One that knows some of them, or has no use but them, is left to refuse the rest itself. */
  if (!passed && takes_pooling(session)) {
    session->offered_ops &= ~later;
    session->doubtful = failed;
  }
  session->hangs = false;
  kd_runner_stop(&session->runner);
}
