/* Works out the window operators' conventions by majority, so that a fault in some calls cannot
 * pass for one.
 */
#include <stdlib.h>

#include "case/patterns.h"
#include "case/text.h"
#include "check/formulas.h"

enum {
  SHAPES = 12,
  VALUE_SETS = 2,
  MOST_DRAWS = 1500,
  MOST_PROBES = KD_FIRST_FORMULA * SHAPES * VALUE_SETS
};

#define B(name) KD_BIT(KD_HAS_##name)
#define OP(name) (1U << KD_##name | 1U << KD_ADAPTIVE_##name)
#define ROUTING (OP(MAXPOOL_ARGMAX) | OP(MAXPOOL_GRAD))
#define POOLING ((2U << KD_AVGPOOL_GRAD) - 1)

/* What shows each convention. `any` is never probed for, so it is left out of `choices`. */
static const struct {
  unsigned ops;
  kd_features dtypes, wanted;
  int choices;
} plans[KD_CONVENTIONS] = {
    [KD_LAST_WINDOW] = {POOLING & ~OP(MAXPOOL_GRAD_ARGMAX), KD_ALL_DTYPES, B(CEIL) | B(DROPPED), 2},
    [KD_INDEX] = {OP(MAXPOOL_ARGMAX) | OP(MAXPOOL_GRAD_ARGMAX), KD_ALL_DTYPES, 0, 6},
    [KD_NAN] = {OP(MAXPOOL) | ROUTING | 1U << KD_DEPTH_MAXPOOL, KD_FLOATS, 0, 3},
    [KD_NAN_INDEX] = {ROUTING, KD_FLOATS, 0, 2},
    [KD_TIES] = {ROUTING, KD_ALL_DTYPES, 0, 4},
    [KD_ROUND] = {OP(AVGPOOL), KD_DTYPE_BIT(KD_I8) | KD_DTYPE_BIT(KD_U8), 0, 4},
    [KD_CONV_PAD] = {1U << KD_CONV, KD_FLOATS, B(PADDING), 2},
};

typedef struct {
  kd_case call;
  uint32_t fits; /* the values under which it passes */
} probe;

typedef struct {
  kd_session *session;
  kd_probing probing;
  uint32_t values[KD_CONVENTIONS]; /* so far; one that is yet to be probed is open */
  kd_learner learner;
  int deaths[KD_FIRST_FORMULA], draws;
  probe probes[MOST_PROBES];
  int count;
} prober;

static uint32_t every_choice(kd_option option) {
  int count = 0;
  while (kd_options[option].choices[count]) count++;
  return (1U << count) - 1;
}

/* The values so far, with one of them changed, and then what was declared. */
static kd_profile profile_with(const prober *p, kd_option option, uint32_t value) {
  kd_profile profile = {0};
  for (kd_option each = 0; each < KD_CONVENTIONS; each++)
    kd_profile_set(&profile,
                   (kd_setting){.option = each, .value = each == option ? value : p->values[each]});
  for (int i = 0; i < p->session->declared.count; i++)
    kd_profile_set(&profile, p->session->declared.settings[i]);
  return profile;
}

static kd_outcome run(prober *p, kd_case *call, kd_option option, uint32_t value) {
  kd_runner *runner = &p->session->runner;
  kd_verdict verdict;
  kd_session_progress(p->session, "probing");
  runner->channel->profile = profile_with(p, option, value);
  runner->channel->may_ask_argmax = 0;
  kd_session_send(p->session, &(kd_sequence){call, 1}, &verdict);
  if (verdict.outcome != KD_FOUND) return verdict.outcome;
  /* A target that keeps dying is left to the run itself to report. */
  if (verdict.kind == KD_HANG) runner->patience = KD_HASTY;
  if (kd_is_fatal(verdict.kind) && option >= KD_NAN) p->deaths[call->shape.op]++;
  return KD_FOUND;
}

/* Whether a convention changes what is sent, so that no one run can leave it open. */
static bool shapes_the_call(kd_option option, kd_op op) {
  return option == KD_LAST_WINDOW || (option == KD_INDEX && kd_reads(op, KD_ARGMAX));
}

/* Takes over the call, and keeps it unless it is wrong for some other reason. */
static kd_outcome add_probe(prober *p, kd_option option, kd_case *call) {
  const bool openly = !shapes_the_call(option, call->shape.op);
  kd_outcome outcome = run(p, call, option, openly ? every_choice(option) : 1);
  uint32_t fits = 0;
  for (int choice = 0; choice < plans[option].choices; choice++)
    if ((outcome == KD_PASSED || (outcome == KD_FOUND && !openly)) &&
        run(p, call, option, 1U << choice) == KD_PASSED)
      fits |= 1U << choice;
  /* The window that `keep` adds is empty, and a target may refuse such a call. */
  if (option == KD_LAST_WINDOW && outcome == KD_FOUND &&
      run(p, call, option, KD_KEEP) == KD_REFUSED)
    fits = KD_KEEP;
  if (fits || (openly && outcome == KD_PASSED))
    p->probes[p->count++] = (probe){*call, fits};
  else
    kd_case_free(call);
  return outcome;
}

/* Every other shape is asked to be rich enough to tell all indexes and scan orders apart. */
static kd_scope scope_for(prober *p, kd_option option, kd_op op, bool rich, uint64_t *random) {
  const kd_features offered = p->session->offered;
  kd_scope scope = kd_next_scope(&p->learner, KD_OP(op), offered, random);
  scope.ops = KD_OP(op);
  /* Floats where there are any, so that the options share shapes, which may be costly to set up. */
  const kd_features dtypes =
      plans[option].dtypes & scope.allowed & KD_FLOATS ? KD_FLOATS : plans[option].dtypes;
  scope.allowed &= dtypes | ~KD_ALL_DTYPES;
  scope.allowed |= plans[option].wanted & offered;
  scope.wanted = plans[option].wanted;
  if (!rich) return scope;
  scope.wanted |= (B(BATCH) | B(CHANNELS)) & scope.allowed;
  if (scope.allowed & (KD_RANK_BIT(2) | KD_RANK_BIT(3))) scope.allowed &= ~KD_RANK_BIT(1);
  return scope;
}

static void gather(prober *p, kd_option option, kd_op op) {
  enum { MOST_DEATHS = 4, MOST_MISSES = 40 };
  const int shapes = option == KD_LAST_WINDOW ? 2 : SHAPES;
  uint64_t random = (uint64_t)op, values = (uint64_t)option;
  for (int draw = 0, taken = 0, misses = 0;
       (draw < MOST_DRAWS || (!p->learner.taken && p->draws < KD_DRAWS_TO_FIND_ONE)) &&
       taken < shapes && misses < MOST_MISSES && p->deaths[op] < MOST_DEATHS &&
       !kd_session_is_over(p->session);
       draw++, p->draws++) {
    kd_case call, copy;
    if (!kd_draw_call(scope_for(p, option, op, draw % 2 == 0, &random), &random, &call)) {
      misses++;
      continue;
    }
    const kd_features features = kd_shape_features(&call.shape);
    kd_outcome outcome =
        kd_worth_sending(&p->learner, op, features, &random) ? KD_PASSED : KD_GAVE_UP;
    for (int set = 0;
         set < (option < KD_NAN ? 1 : VALUE_SETS) && (outcome == KD_PASSED || outcome == KD_FOUND);
         set++) {
      kd_case_copy(&copy, &call);
      kd_fill_probe(&copy, option, &values);
      outcome = add_probe(p, option, &copy);
    }
    if (outcome != KD_GAVE_UP) kd_learn(&p->learner, &call.shape, features, outcome != KD_REFUSED);
    taken += outcome == KD_PASSED || outcome == KD_FOUND;
    kd_case_free(&call);
  }
}

/* Of the probes of these operators that not every value fits, how many this value does. Given all
 * values, how many such probes there are. */
static int votes(const prober *p, kd_option option, uint32_t value, unsigned ops) {
  const uint32_t all = (1U << plans[option].choices) - 1;
  int count = 0;
  for (const probe *each = p->probes; each < p->probes + p->count; each++)
    count +=
        ops >> each->call.shape.op & 1 && each->fits != all && (value == all || each->fits & value);
  return count;
}

static uint32_t favourite(const prober *p, kd_option option, uint32_t among, unsigned ops) {
  uint32_t best = among & -among;
  for (uint32_t left = among; left; left &= left - 1)
    if (votes(p, option, left & -left, ops) > votes(p, option, best, ops)) best = left & -left;
  return best;
}

/* The value that most probes fit, with any that no probe tells from it. */
static uint32_t elect(const prober *p, kd_option option) {
  uint32_t among = (1U << plans[option].choices) - 1;
  /* Any index fits ties=all, so only gradients can speak for it. */
  if (option == KD_TIES && favourite(p, option, among, OP(MAXPOOL_GRAD)) != KD_ALL)
    among &= ~KD_ALL;
  const uint32_t best = favourite(p, option, among, ~0U);
  for (const probe *each = p->probes; each < p->probes + p->count; each++)
    among &= each->fits & best ? each->fits : ~each->fits;
  return among;
}

static bool has_majority(const prober *p, kd_option option, uint32_t value) {
  const uint32_t all = (1U << plans[option].choices) - 1;
  bool contested = false;
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++) {
    const int cast = votes(p, option, all, 1U << op);
    if (2 * votes(p, option, value, 1U << op) > cast) return true;
    contested |= cast > 0 && !shapes_the_call(option, op);
  }
  return !contested;
}

/* The first probe that fails under `value`, shrunk. One that fits another value is preferred. */
static kd_finding *counterexample(prober *p, kd_option option, uint32_t value, uint32_t *fits) {
  const kd_profile profile = profile_with(p, option, value);
  for (int round = 0; round < 2; round++) {
    for (probe *each = p->probes; each < p->probes + p->count; each++) {
      const kd_sequence sequence = {&each->call, 1};
      kd_verdict verdict;
      if (each->fits & value || (!each->fits && round == 0)) continue;
      kd_session_run(p->session, &sequence, &profile, &verdict);
      if (verdict.outcome != KD_FOUND) continue;
      *fits = each->fits;
      return kd_minimize(p->session, (kd_failure){&sequence, &verdict, .recall = NULL}, &profile);
    }
  }
  return NULL;
}

/* Whether its shape is also wrong on values that no convention bears on. */
static bool is_plainly_wrong(prober *p, kd_option option, const kd_finding *finding) {
  kd_case call;
  kd_case_copy(&call, kd_last_call(&finding->sequence));
  uint64_t random = 1;
  bool wrong = false;
  for (kd_pattern pattern = 0; pattern < KD_PATTERN_TIED && !wrong; pattern++) {
    kd_fill_pattern(&call, pattern, &random);
    wrong = !shapes_the_call(option, call.shape.op) &&
            run(p, &call, option, every_choice(option)) == KD_FOUND;
  }
  kd_case_free(&call);
  return wrong;
}

/* One finding: a call that rules out the runner-up, and then one that rules out the best value. */
static bool report_conflict(prober *p, kd_option option, uint32_t best) {
  const kd_option_info *info = &kd_options[option];
  uint32_t fits = 0;
  kd_finding *finding = counterexample(p, option, best, &fits);
  if (!finding) return false;
  if (is_plainly_wrong(p, option, finding)) {
    kd_finding_free(finding);
    return false;
  }
  const uint32_t rival =
      favourite(p, option, fits ? fits : ((1U << plans[option].choices) - 1) & ~best, ~0U);
  kd_finding *other = rival ? counterexample(p, option, rival, &fits) : NULL;
  kd_finding_say(finding, "no one value of %s fits every call: under %s=%s, %s", info->name,
                 info->name, info->choices[__builtin_ctz(best)], finding->message);
  if (other) {
    kd_finding_say(finding, "%s; under %s=%s, in the call before it, %s", finding->message,
                   info->name, info->choices[__builtin_ctz(rival)], other->message);
    kd_sequence both = other->sequence;
    kd_sequence_append(&both, &finding->sequence, 0);
    other->sequence = finding->sequence;
    finding->sequence = both;
    kd_finding_free(other);
  }
  finding->stands_alone = true;
  /* Any one value would mend it, and under each of them one of its calls fails. */
  free(finding->rules);
  finding->rules = NULL;
  if (!kd_session_allows(p->session, &finding->sequence)) {
    kd_finding_free(finding);
    return true;
  }
  kd_session_add_finding(p->session, finding);
  return true;
}

static void choose(prober *p, kd_option option) {
  const uint32_t best = elect(p, option);
  /* To lose a NaN is no harmless convention. What it does instead only tells what to declare. */
  if (option == KD_NAN && !(best & KD_PROPAGATE) && has_majority(p, option, best))
    p->session->loses_nan = best & -best;
  if (option == KD_NAN && p->probing != KD_SURVEY) return;
  p->session->probed |= 1U << option;
  kd_profile_set(&p->session->shown, (kd_setting){.option = option, .value = best});
  if (p->probing == KD_TAKE_BEST || has_majority(p, option, best) ||
      !report_conflict(p, option, best))
    p->values[option] = best;
}

static void probe_option(prober *p, kd_option option) {
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++)
    /* A wrong guess at an index that is an input can crash a target, so that is a last resort. */
    if (plans[option].ops >> op & 1 && kd_has_op(p->session->offered_ops, op) &&
        !(kd_reads(op, KD_ARGMAX) && p->count))
      gather(p, option, op);
  if (option == KD_NAN && p->probing != KD_SURVEY) {
    p->values[option] = KD_PROPAGATE;
    if (p->count)
      kd_profile_set(&p->session->shown, (kd_setting){.option = option, .value = KD_PROPAGATE});
  }
  if (p->count) choose(p, option);
  while (p->count) kd_case_free(&p->probes[--p->count].call);
}

static bool may_propagate(const prober *p) {
  const kd_profile profile = profile_with(p, KD_OPTIONS, 0);
  for (int i = 0; i < profile.count; i++)
    if (profile.settings[i].option == KD_NAN && profile.settings[i].value & KD_PROPAGATE)
      return true;
  return false;
}

void kd_probe(kd_session *session, kd_probing probing) {
  prober *p = kd_allocate(1, sizeof *p);
  p->session = session;
  p->probing = probing;
  for (kd_option option = 0; option < KD_CONVENTIONS; option++)
    p->values[option] = every_choice(option);
  session->shown.count = 0;
  session->runner.patience = KD_WATCHFUL;
  for (kd_option option = 0; option < KD_CONVENTIONS; option++)
    if (!kd_profile_settles(&p->session->declared, option) &&
        (option != KD_NAN_INDEX || may_propagate(p)))
      probe_option(p, option);
  session->profile = profile_with(p, KD_OPTIONS, 0);
  for (int i = 0; i < p->session->declared.count; i++)
    kd_profile_set(&session->shown, p->session->declared.settings[i]);
  kd_probe_formulas(session);
  kd_runner_stop(&session->runner);
  free(p);
}
