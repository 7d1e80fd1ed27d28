#include "check/findings/known.h"

#define B(name) KD_BIT(KD_HAS_##name)

/* Shrinking costs about as much as a thousand calls. A failure of a new variety may go into debt.
 */
enum { SHRINKING_COST = 1000, MOST_DEBT = 32 * SHRINKING_COST };

bool kd_known_lets_run(kd_known *known, const kd_case *call, kd_features features) {
  const kd_op op = call->shape.op;
  known->credit += known->credit < MOST_DEBT;
  if (features & known->dropped[op]) return false;
  for (int i = 0; i < known->count; i++) {
    const kd_identity *identity = &known->failures[i].identity;
    /* The values cost a pass over them, so they are looked at last. */
    if (known->failures[i].rest == 0 ||
        !kd_explains(identity, op, identity->kind, features | B(SEQUENCE) | KD_VALUE_FEATURES) ||
        (identity->features & KD_VALUE_FEATURES &&
         !kd_within(identity->features & KD_VALUE_FEATURES, kd_case_features(call))))
      continue;
    known->failures[i].rest--;
    return false;
  }
  return true;
}

kd_op_set kd_known_hopeless(const kd_known *known) {
  kd_op_set ops = 0;
  KD_EACH_OP(op, known->has_dropped ? KD_EVERY_OP : 0)
  ops |= kd_has(known->dropped[op], KD_HAS_OPERATOR) ? KD_OP(op) : 0;
  return ops;
}

static kd_known_failure *explanation(kd_known *known, kd_op op, const kd_verdict *verdict,
                                     kd_features features) {
  for (kd_known_failure *each = known->failures; each < known->failures + known->count; each++)
    if (each->identity.excusable <= verdict->excusable &&
        kd_explains(&each->identity, op, verdict->kind, features | B(SEQUENCE)))
      return each;
  return NULL;
}

static kd_variety widened(kd_variety variety, const kd_shape *shape, kd_features features) {
  const int64_t sizes[] = {shape->size[KD_N], shape->size[KD_C], shape->size[kd_axes_of(shape) - 1],
                           kd_shape_taps(shape), kd_shape_work(shape)};
  variety.with |= features;
  variety.without |= ~features;
  for (int i = 0; i < KD_COUNT(sizes); i++)
    variety.sizes[i] |= (uint64_t)1 << __builtin_clzll((uint64_t)sizes[i] + 1);
  return variety;
}

static bool is_doubtful(const kd_known *known, const kd_known_failure *failure,
                        const kd_shape *shape, kd_features features) {
  const kd_identity *identity = &failure->identity;
  /* These take seconds to shrink, and seldom twice to the same case. */
  if (!known->doubts || identity->kind == KD_HANG || identity->kind == KD_NONDETERMINISTIC ||
      identity->features & (B(SEQUENCE) | B(LARGE)))
    return false;
  const kd_variety *old = &failure->shrunk, now = widened(*old, shape, features);
  const bool is_new = now.with != old->with || now.without != old->without ||
                      memcmp(now.sizes, old->sizes, sizeof now.sizes) != 0;
  return is_new ? known->credit > -MOST_DEBT : known->credit >= 0 && !(features & B(LARGE));
}

bool kd_known_is_news(kd_known *known, const kd_case *call, const kd_verdict *verdict) {
  enum { MOST_DOUBLINGS = 13, HANG_DOUBLINGS = 6 };
  const kd_op op = call->shape.op;
  const kd_kind kind = verdict->kind;
  const kd_features features = kd_case_features(call);
  if (features & known->dropped[op]) return false;
  kd_known_failure *failure = explanation(known, op, verdict, features);
  if (failure && is_doubtful(known, failure, &call->shape, features)) return true;
  if (failure && kd_is_fatal(kind))
    failure->rest = (int64_t)1 << (kd_min(++failure->hits, MOST_DOUBLINGS) +
                                   (kind == KD_HANG ? HANG_DOUBLINGS : 0));
  if (failure) return false;
  if (kd_is_fatal(kind) || known->wait[op][kind] == 0) return true;
  known->wait[op][kind]--;
  return false;
}

bool kd_known_add(kd_known *known, const kd_case *call, const kd_verdict *verdict,
                  kd_identity shrunk) {
  const kd_features features = kd_case_features(call);
  kd_known_failure *failure = explanation(known, call->shape.op, verdict, features);
  if (failure) {
    failure->shrunk = widened(failure->shrunk, &call->shape, features);
    known->credit -= SHRINKING_COST;
    return false;
  }
  /* Shrinking can add a feature, so only those that the failure had are expected of others. */
  shrunk.features &= features | B(SEQUENCE);
  shrunk.kind = verdict->kind;
  if (known->count < KD_MOST_KNOWN)
    known->failures[known->count++] =
        (kd_known_failure){shrunk, .shrunk = widened((kd_variety){0}, &call->shape, features)};
  return true;
}
