/* Experiments that say more about a formula's finding: which sizes it needs, what about its values
 * matters, and which known mistake it behaves like. Each says only what all of its trials bear out.
 */
#include <math.h>
#include <stdlib.h>

#include "case/formula/usage.h"
#include "check/findings/trials.h"
#include "gen/formula/formula.h"
#include "gen/formula/least.h"
#include "graph/registry.h"

enum { MOST_POINTS = 160, NEAR = 34, FIRST_LOOK = 5, WORK_FOR_SIZES = 1 << 25 };

typedef struct {
  kd_trials trials;
  char text[1024];
} inquiry;

static void say(inquiry *q, const char *text) {
  kd_append(q->text, sizeof q->text, "%s%s", q->text[0] ? "; " : "", text);
}

/* The usual sizes may be far too large to try. Others stand in for them that are no shorter than
 * the finding's, and have the same remainders by as large a power of two as there is time for. */
static void try_usual_sizes(inquiry *q) {
  enum { MOST_WORK = 1 << 21, MOST_ELEMENTS_WHEN_SLOW = 1 << 12 };
  const kd_formula *formula = kd_formula_of(&q->trials.call->shape);
  kd_shape shape = q->trials.call->shape;
  kd_outcome outcome = KD_REFUSED;
  bool exact = true, any = false;
  char lengths[512] = "";
  for (int modulus = 1 << 12; modulus >= 2 && outcome == KD_REFUSED; modulus /= 2) {
    exact = true, lengths[0] = '\0';
    for (int size = 0; size < formula->sizes; size++) {
      const double usual = formula->variables[size].usual,
                   own = q->trials.call->shape.variable[size];
      if (usual == 0) continue;
      shape.variable[size] = kd_like_usual(usual, modulus, own);
      exact &= shape.variable[size] == usual;
      kd_append(lengths, sizeof lengths, " %s=%.0f", formula->variables[size].name,
                shape.variable[size]);
      any = true;
    }
    const bool slow = q->trials.session->runner.channel->seconds > 0.002;
    if (!any) return;
    if (kd_shape_work(&shape) <= kd_max(MOST_WORK, 4 * kd_shape_work(&q->trials.call->shape)) &&
        (!slow ||
         kd_shape_elements(&shape) <=
             kd_max(MOST_ELEMENTS_WHEN_SLOW, 4 * kd_shape_elements(&q->trials.call->shape))))
      outcome = kd_try_resized(&q->trials, &shape);
  }
  char *text = outcome != KD_FOUND && outcome != KD_PASSED
                   ? kd_format("the problem's own sizes could not be tried")
               : exact
                   ? kd_format("the problem's own sizes %s",
                               outcome == KD_FOUND ? "are affected too" : "pass")
                   : kd_format("the problem's own sizes are likely %s, as the like of them %s:%s",
                               outcome == KD_FOUND ? "affected too" : "not affected",
                               outcome == KD_FOUND ? "fails" : "passes", lengths);
  say(q, text);
  free(text);
}

typedef struct {
  int count, failures;
  int64_t lengths[MOST_POINTS];
  bool fails[MOST_POINTS];
  /* Of FIRST_LOOK fresh sets of values, those that fail at the finding's own sizes. With few, other
   * lengths may pass by chance. */
  int fresh_failures;
} sweep;

static void add_point(inquiry *q, int size, int64_t length, sweep *s) {
  for (int i = 0; i < s->count; i++)
    if (s->lengths[i] == length) return;
  const kd_outcome outcome =
      length >= 1 && s->count < MOST_POINTS ? kd_try_length(&q->trials, size, length) : KD_REFUSED;
  if (outcome != KD_PASSED && outcome != KD_FOUND) return;
  s->lengths[s->count] = length;
  s->failures += s->fails[s->count++] = outcome == KD_FOUND;
}

/* It holds from `least` on, where the remainder is `rest`; or is not 0, if `rest` is negative. */
typedef struct {
  int64_t least, modulus, rest;
} condition;

/* A threshold needs a length just under it that passes, and a remainder one above it. */
static bool fits(const sweep *s, condition c) {
  bool bounded = c.least == 1, needs_rest = c.modulus == 1;
  for (int i = 0; i < s->count; i++) {
    const int64_t length = s->lengths[i], rest = length % c.modulus;
    bounded |= length < c.least && length >= c.least - kd_max(c.modulus, NEAR);
    needs_rest |= length >= c.least && !s->fails[i];
    if (s->fails[i] != (length >= c.least && (c.rest < 0 ? rest != 0 : rest == c.rest)))
      return false;
  }
  return bounded && needs_rest;
}

static void describe(const sweep *s, const char *name, int64_t found, char *text, size_t size) {
  enum { LEAST_FAILURES = 3, LARGEST_MODULUS = 2048 };
  const char *and = text[0] ? " and " : "";
  int64_t least = found;
  for (int i = 0; i < s->count; i++) least = s->fails[i] ? kd_min(least, s->lengths[i]) : least;
  if (s->failures == 1 && s->count > 16 && s->fresh_failures == FIRST_LOOK)
    kd_append(text, size, "%s%s = %lld", and, name, (long long)found);
  for (int64_t modulus = 1; modulus <= LARGEST_MODULUS && s->failures >= LEAST_FAILURES;
       modulus = modulus < 4 ? modulus + 1 : 2 * modulus)
    for (int form = 0; form < 4; form++) {
      const condition c = {form / 2 ? least : 1, modulus, form % 2 ? -1 : found % modulus};
      if (!fits(s, c) || (modulus == 1 && s->fresh_failures < 2)) continue;
      if (c.least > 1) kd_append(text, size, "%s%s > %lld", and, name, (long long)c.least - 1);
      if (modulus > 1)
        kd_append(text, size, "%s%s %% %lld %s %lld", c.least > 1 ? " and " : and, name,
                  (long long)modulus, c.rest < 0 ? "!=" : "=", (long long)kd_max(0, c.rest));
      return;
    }
}

/* The lengths nearest to the finding's come first, since the work may run out. */
static void try_size(inquiry *q, int size, char *text, size_t room) {
  const int64_t found = (int64_t)q->trials.call->shape.variable[size];
  sweep s = {1, 1, {found}, {true}, 0};
  for (int64_t by = 1; by <= NEAR; by++) {
    add_point(q, size, found - by, &s);
    add_point(q, size, found + by, &s);
    const int64_t far = (int64_t)2 << by;
    /* Much further on, a longer sum may hide the same error. */
    if (far <= kd_max(4 * found, 64)) add_point(q, size, found + far, &s);
    add_point(q, size, found - far, &s);
    if (by <= 7) add_point(q, size, (int64_t)1 << by, &s);
    if (by <= 4) add_point(q, size, found * (by + 1), &s);
    if (by == FIRST_LOOK && s.failures == s.count) return;
  }
  for (int seed = 0; seed < FIRST_LOOK; seed++)
    s.fresh_failures +=
        kd_try_fresh(&q->trials, &q->trials.call->shape,
                     kd_tier_of(q->trials.finding->identity.features), seed) == KD_FOUND;
  describe(&s, kd_formula_of(&q->trials.call->shape)->variables[size].name, found, text, room);
}

static void find_sizes(inquiry *q) {
  const kd_formula *formula = kd_formula_of(&q->trials.call->shape);
  const uint64_t sizes = kd_free_variables(formula) & kd_size_bits(formula);
  char conditions[512] = "";
  KD_EACH_BIT(size, sizes) {
    /* A size of 1 was seldom needed, so it gets only the short lengths. */
    q->trials.work_left = WORK_FOR_SIZES / __builtin_popcountll(sizes) /
                          (q->trials.call->shape.variable[size] > 1 ? 1 : 64);
    try_size(q, (int)size, conditions, sizeof conditions);
  }
  if (!conditions[0] || kd_now() > q->trials.deadline) return;
  char *text = kd_format("wrong only when %s", conditions);
  say(q, text);
  free(text);
}

static void try_centring(inquiry *q) {
  const kd_shape *shape = &q->trials.call->shape;
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, 0, size);
  const int64_t length = size[kd_operand_axes(shape, 0) - 1];
  if (kd_tier_of(q->trials.finding->identity.features) != KD_EXTREME_TIER || length == 1 ||
      !kd_reads_numbers(shape->op, 0) || kd_operand_axes(shape, 0) == 1)
    return;
  kd_case call;
  kd_case_copy(&call, q->trials.call);
  kd_values *values = &call.values[0];
  for (int64_t first = 0; first < values->count; first += length) {
    long double mean = 0;
    for (int64_t i = first; i < first + length; i++) mean += kd_value(values, i) / length;
    for (int64_t i = first; i < first + length; i++)
      kd_set_value(values, i, kd_value(values, i) - mean);
  }
  kd_case_share(&call);
  if (kd_try(&q->trials, &call) == KD_PASSED)
    say(q, "passes once the row is shifted to a mean of 0");
}

/* Whether the finding and fresh cases all pass under the formula that the operator has now. */
static bool always_passes(inquiry *q) {
  enum { CASES = 24 };
  kd_case call;
  kd_case_copy(&call, q->trials.call);
  int passed = kd_try(&q->trials, &call) == KD_PASSED;
  kd_draw draw = kd_draw_from_seed(1);
  const kd_scope scope = {.allowed = q->trials.session->allowed,
                          .wanted = KD_DTYPE_BIT(q->trials.call->shape.dtype)};
  const kd_op op = q->trials.call->shape.op;
  for (int turn = 0; passed && turn < CASES; turn++) {
    kd_shape shape;
    if (!kd_draw_formula_shape(&draw, op, scope, (kd_size_plan){KD_ALL_SMALL, -1, 0}, &shape))
      continue;
    const kd_outcome outcome = kd_try_fresh(&q->trials, &shape, KD_ORDINARY, turn);
    passed = outcome == KD_FOUND ? 0 : passed + (outcome == KD_PASSED);
  }
  return passed > CASES / 4;
}

static bool find_mistake(inquiry *q) {
  const kd_op op = q->trials.call->shape.op;
  kd_formula *own = kd_ops[op].formula;
  bool matches = false;
  for (int mistake = 1; mistake <= own->mistake_count && !matches; mistake++) {
    kd_formula *mistaken = kd_mistaken_formula(op, mistake);
    if (!mistaken) continue;
    kd_set_formula(op, mistaken, kd_ops[op].forward);
    matches = always_passes(q);
    kd_set_formula(op, own, kd_ops[op].forward);
    kd_share_operators(q->trials.session->runner.channel);
    free(mistaken);
    if (matches) kd_append(q->text, sizeof q->text, "matches %s", own->mistakes[mistake - 1]);
  }
  return matches;
}

static void tell_error(inquiry *q) {
  const kd_verdict *verdict = &q->trials.finding->verdict;
  if (!verdict->located || verdict->allowed.count != 1 ||
      kd_holds_indexes(q->trials.call->shape.op, verdict->operand))
    return;
  const long double right =
      verdict->allowed.ranges[0].low / 2 + verdict->allowed.ranges[0].high / 2;
  const long double got =
      kd_decode(kd_operand_dtype(&q->trials.call->shape, verdict->operand), verdict->got);
  const double error = (double)fabsl(got / right - 1);
  char text[64];
  snprintf(text, sizeof text, "off by %.1e of its value", error);
  if (error < 0.05) say(q, text);
}

char *kd_diagnose(kd_session *session, const kd_finding *finding, const kd_profile *profile) {
  enum { MOST_SECONDS = 3 };
  const kd_kind kind = finding->identity.kind;
  inquiry q = {kd_trials_of(session, finding, profile, fmin(session->shrink_seconds, MOST_SECONDS)),
               ""};
  if (!kd_is_formula(q.trials.call->shape.op) || kind == KD_HANG || kind == KD_NONDETERMINISTIC ||
      kd_has(finding->identity.features, KD_HAS_SEQUENCE))
    return NULL;
  if (kind < KD_WRONG_GRADIENT || !find_mistake(&q)) {
    tell_error(&q);
    try_centring(&q);
    try_usual_sizes(&q);
    find_sizes(&q);
  }
  return q.text[0] ? kd_format("%s", q.text) : NULL;
}
