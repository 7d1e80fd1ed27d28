/* Checks one call in a worker: runs it, judges it, and reruns a wrong one to learn why it is. */
#include <math.h>
#include <stdlib.h>

#include "case/reshape.h"
#include "case/text.h"
#include "worker/worker.h"

enum { MOST_RERUNS = 64 };
#define LIMIT "limit: "

/* A benchmark samples outputs of more elements, which would take longer to judge than to time. */
enum { TIMED_WHOLE = 1 << 20 };

typedef struct {
  kd_worker *worker;
  const kd_case *call;
  kd_features features;
  kd_rules rules;
  kd_sample samples[KD_OPERANDS];
  bool is_rerun; /* so that all that counts is which element is wrong, and what it holds */
} checking;

/* Large and negative where the usual junk is large and positive, and the other way round. */
static uint8_t other_junk(uint8_t junk) { return junk == KD_DEFAULT_JUNK ? 0xdb : KD_DEFAULT_JUNK; }

/* Of a max and its index, which must come out the same each time. Sums need not. */
static uint64_t hash_outputs(const checking *c, const kd_values outputs[KD_OPERANDS]) {
  uint64_t hash = 0;
  if (kd_sums(c->call->shape.op)) return hash;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    const kd_values *values = &outputs[operand];
    for (int64_t slot = 0; slot < values->stored; slot++) {
      uint64_t bits = kd_stored_bits(values, slot);
      const long double value = kd_decode(values->dtype, bits);
      bits = isnan(value) ? UINT64_MAX : value == 0 ? 0 : bits;
      hash = kd_hash(hash, &bits, sizeof bits);
    }
  }
  return hash;
}

/* Asks the target for its argmax of the same x. False unless it gives one that is right. */
static bool ask_argmax(const checking *c, kd_values *argmax) {
  kd_case forward = {.shape = c->call->shape, .values[KD_X] = c->call->values[KD_X]};
  forward.shape.op = kd_ops[c->call->shape.op].forward;
  forward.shape.storage[KD_Y] = forward.shape.storage[KD_ARGMAX] = (kd_storage){0};
  const kd_channel *channel = c->worker->channel;
  const kd_rules rules = kd_rules_for(&channel->profile, &forward.shape);
  if (memcmp(&rules, &c->rules, sizeof rules) != 0 || kd_has(c->features, KD_HAS_LARGE) ||
      !kd_has_op(channel->argmax_ops, forward.shape.op) ||
      !kd_within(kd_shape_features(&forward.shape), channel->may_ask_argmax))
    return false;

  const kd_sample whole[KD_OPERANDS] = {{0}};
  kd_invocation invocation = {
      .input_junk = KD_DEFAULT_JUNK, .output_junk = KD_DEFAULT_JUNK, .samples = whole};
  kd_reference reference = kd_reference_of(&forward, &rules);
  kd_verdict ignored;
  const bool right = kd_invoke(c->worker, &forward, &rules, &invocation, &ignored) == KD_PASSED &&
                     kd_judge(&reference, invocation.outputs, NULL, KD_DEFAULT_JUNK, &ignored);
  if (right) kd_values_copy(argmax, &invocation.outputs[KD_ARGMAX]);
  kd_invocation_end(c->worker, &invocation);
  return right;
}

/* Where the rules leave a gradient's route open, it must still follow the target's own index.
 * `so_far` is the outcome without that index. */
static kd_outcome follow_own_argmax(const checking *c, const kd_values *dx, kd_outcome so_far,
                                    kd_verdict *verdict) {
  kd_values argmax;
  if (!ask_argmax(c, &argmax)) return so_far;
  kd_reference reference = kd_reference_of(c->call, &c->rules);
  reference.own_argmax = &argmax;
  const kd_values outputs[KD_OPERANDS] = {[KD_DX] = *dx};
  const bool follows = kd_judge(&reference, outputs, c->samples, c->call->shape.junk, verdict);
  if (!follows)
    kd_reclassify(verdict, verdict->kind, "that is where the target's own argmax points");
  kd_reference_free(&reference);
  kd_values_free(&argmax);
  return !follows ? KD_FOUND : reference.unjudged ? so_far : KD_PASSED;
}

static bool is_excusable(const checking *c, const kd_values outputs[KD_OPERANDS]) {
  kd_rules lenient = c->rules;
  for (kd_option option = KD_NEG_INF; option <= KD_VARIANCE; option++) lenient.of[option] = 1;
  kd_reference reference = kd_reference_of(c->call, &lenient);
  kd_verdict ignored;
  const bool passes = kd_judge(&reference, outputs, c->samples, c->call->shape.junk, &ignored);
  kd_reference_free(&reference);
  return passes && (!reference.unjudged || kd_is_formula(c->call->shape.op));
}

static bool is_ordinary(const checking *c) {
  return kd_tier_of(c->worker->channel->verdict.values) == KD_ORDINARY;
}

/* It costs time, so of each operator and type only the first calls and a few others get one. */
static bool is_due_a_resolution(const checking *c) {
  enum { FIRST = 32, EVERY = 128 };
  int64_t *calls = &c->worker->ordinary_calls[c->call->shape.op][c->call->shape.dtype];
  if (!is_ordinary(c)) return false;
  if (kd_has(c->features, KD_HAS_LARGE)) return kd_is_formula(c->call->shape.op) && *calls < FIRST;
  return ++*calls <= FIRST || *calls % EVERY == 0;
}

static double resolution_of(const checking *c, kd_reference *reference) {
  if (reference->oracle) return is_ordinary(c) ? reference->resolution : 0;
  return reference->seeks_resolution ? kd_window_resolution(reference) : 0;
}

static kd_outcome attempt(const checking *c, uint8_t input_junk, uint8_t output_junk,
                          uint64_t *hash, kd_verdict *verdict) {
  kd_invocation invocation = {
      .input_junk = input_junk, .output_junk = output_junk, .samples = c->samples};
  kd_outcome outcome = kd_invoke(c->worker, c->call, &c->rules, &invocation, verdict);
  if (strncmp(invocation.remark, LIMIT, strlen(LIMIT)) == 0) {
    snprintf(verdict->limit, KD_LIMIT_SIZE, "%.*s", KD_LIMIT_SIZE - 1,
             invocation.remark + strlen(LIMIT));
    invocation.remark[0] = '\0';
  }
  kd_values dx = {0};
  if (outcome == KD_PASSED && !c->call->shape.invalid.present) {
    kd_reference reference = kd_reference_of(c->call, &c->rules);
    reference.seeks_resolution = is_due_a_resolution(c);
    if (!kd_judge(&reference, invocation.outputs, c->samples, c->call->shape.junk, verdict)) {
      outcome = KD_FOUND;
      verdict->excusable = !c->is_rerun && is_excusable(c, invocation.outputs);
      kd_channel *channel = c->worker->channel;
      if (channel->maps && !channel->map.wrong_count)
        kd_map_errors(&reference, invocation.outputs, verdict->operand, &channel->map);
      if (invocation.remark[0]) kd_reclassify(verdict, verdict->kind, invocation.remark);
    } else if (reference.met_open_route && c->worker->channel->may_ask_argmax) {
      kd_values_copy(&dx, &invocation.outputs[KD_DX]);
    }
    if (outcome == KD_PASSED && reference.unjudged) outcome = KD_GAVE_UP;
    if (outcome == KD_PASSED) verdict->resolution = resolution_of(c, &reference);
    if (hash) *hash = hash_outputs(c, invocation.outputs);
    kd_reference_free(&reference);
  }
  kd_invocation_end(c->worker, &invocation);
  if (dx.dtype) outcome = follow_own_argmax(c, &dx, outcome, verdict);
  kd_values_free(&dx);
  return outcome;
}

typedef enum { ALIKE, WRONG_OTHERWISE, NOT_WRONG } comparison;

static comparison rerun(const checking *c, uint8_t input_junk, uint8_t output_junk,
                        const kd_verdict *first) {
  checking same = *c;
  same.is_rerun = true;
  kd_verdict again;
  if (attempt(&same, input_junk, output_junk, NULL, &again) != KD_FOUND) return NOT_WRONG;
  return again.located && again.operand == first->operand && again.element == first->element &&
                 again.got == first->got
             ? ALIKE
             : WRONG_OTHERWISE;
}

/* A wrong element may be a sign of another kind of fault. What it depends on tells which. */
static void diagnose(const checking *c, kd_verdict *verdict) {
  enum { CONFIRMATIONS = 4 };
  const kd_shape *shape = &c->call->shape;
  const uint8_t junk = shape->junk;
  const bool sums = kd_sums(shape->op);
  const int reruns = kd_has(c->features, KD_HAS_LARGE) ? 1 : 2;
  for (int i = 0; i < kd_max(reruns, kd_min(shape->repeat, MOST_RERUNS)); i++) {
    const comparison again = rerun(c, junk, junk, verdict);
    if (again == WRONG_OTHERWISE && sums) return;
    if (again != ALIKE) {
      kd_reclassify(verdict, KD_NONDETERMINISTIC, "the same call then gave another answer");
      return;
    }
  }
  const bool reads_outside = rerun(c, other_junk(junk), junk, verdict) != ALIKE;
  if (!reads_outside && rerun(c, junk, other_junk(junk), verdict) == ALIKE) return;
  /* A race can look like that by chance, but not several times in a row. */
  bool follows_junk = rerun(c, junk, junk, verdict) == ALIKE;
  for (int i = 0; follows_junk && reruns > 1 && i < CONFIRMATIONS; i++)
    follows_junk = rerun(c, reads_outside ? other_junk(junk) : junk,
                         reads_outside ? junk : other_junk(junk), verdict) != ALIKE &&
                   rerun(c, junk, junk, verdict) == ALIKE;
  if (!follows_junk)
    kd_reclassify(verdict, KD_NONDETERMINISTIC, "the same call then gave another answer");
  else if (reads_outside)
    kd_reclassify(verdict, KD_OUT_OF_BOUNDS, "it depends on memory outside the inputs");
  else
    kd_reclassify(verdict, KD_UNWRITTEN, "it depends on what the output held before the call");
}

/* Unless the target's own reference gives an allowed answer, the call is unjudged: either the
 * oracle or that reference is at fault. */
static bool reference_agrees(const checking *c, kd_verdict *verdict) {
  const kd_shape *shape = &c->call->shape;
  if (!c->worker->target.run_reference || !kd_is_formula(shape->op)) return true;
  kd_invocation invocation = {shape->junk, shape->junk, c->samples, .of_reference = true};
  kd_reference reference = kd_reference_of(c->call, &c->rules);
  kd_verdict own;
  const kd_outcome outcome = kd_invoke(c->worker, c->call, &c->rules, &invocation, &own);
  const bool agrees = outcome == KD_PASSED &&
                      kd_judge(&reference, invocation.outputs, c->samples, shape->junk, &own);
  kd_reference_free(&reference);
  kd_invocation_end(c->worker, &invocation);
  if (agrees || outcome == KD_REFUSED) return agrees;
  char *text = kd_sequence_text(&(kd_sequence){(kd_case *)c->call, 1});
  const char *call = text;
  while (strncmp(call, "formula ", strlen("formula ")) == 0) call = strchr(call, '\n') + 1;
  const size_t length = strlen(call) - 1, room = sizeof verdict->dispute - 160;
  snprintf(verdict->dispute, sizeof verdict->dispute, "%.140s, in\n%.*s", own.message,
           (int)kd_min((int64_t)room, (int64_t)(length < room ? length : strcspn(call, "\n"))),
           call);
  verdict->disputed++;
  free(text);
  return false;
}

static kd_outcome check_repeats(const checking *c, kd_verdict *verdict) {
  const kd_shape *shape = &c->call->shape;
  uint64_t first_hash = 0, hash = 0;
  kd_outcome outcome =
      attempt(c, shape->junk, shape->junk, shape->repeat > 1 ? &first_hash : NULL, verdict);
  if (outcome == KD_FOUND && verdict->located && !reference_agrees(c, verdict)) return KD_GAVE_UP;
  if (outcome == KD_FOUND && verdict->located && !kd_is_huge_and_dense(shape)) diagnose(c, verdict);
  for (int i = 1; i < shape->repeat && outcome == KD_PASSED; i++) {
    outcome = attempt(c, shape->junk, shape->junk, &hash, verdict);
    if (outcome == KD_FOUND && verdict->located)
      kd_reclassify(verdict, KD_NONDETERMINISTIC, "the same call was right before");
    if (outcome == KD_REFUSED) return kd_found_refusal(verdict);
    if (outcome == KD_PASSED && hash != first_hash) {
      kd_found(verdict, KD_NONDETERMINISTIC, "the same call gave two different maxima or indexes");
      return KD_FOUND;
    }
  }
  return outcome;
}

/* IEEE's max, and so fmaxf, ignores a quiet NaN and not a signalling one; and TF32 may cut the
 * latter to Inf. A target that may do either gets only quiet ones. Gives the call itself, or
 * `spare`. */
static const kd_case *with_quiet_nans(const kd_case *call, const kd_rules *rules, kd_case *spare) {
  const kd_op_info *op = &kd_ops[call->shape.op];
  unsigned quietened = op->method == KD_PRODUCTS && rules->of[KD_MULTIPLY] ? op->inputs : 0;
  if (op->formula && (rules->of[KD_MULTIPLY] || rules->of[KD_NAN] & ~KD_PROPAGATE))
    quietened = op->inputs & ~op->formula->indexes;
  if (op->method == KD_MAXIMUM && rules->of[KD_NAN] & (KD_IGNORE | KD_NAN_ANY))
    quietened = 1U << KD_X;
  for (kd_operand operand = 0; quietened >> operand; operand++) {
    const kd_values *values = &call->values[operand];
    for (int64_t slot = 0; quietened >> operand & 1 && slot < values->stored; slot++) {
      const uint64_t bits = kd_stored_bits(values, slot), quiet = kd_quieten(values->dtype, bits);
      if (quiet == bits) continue;
      if (call != spare) kd_case_copy(spare, call);
      call = spare;
      kd_set_bits(&spare->values[operand], kd_stored_element(values, slot), quiet);
    }
  }
  return call;
}

static kd_outcome check_call(kd_worker *worker, const kd_case *call, kd_features features,
                             kd_verdict *verdict) {
  kd_channel *channel = worker->channel;
  checking c = {.worker = worker,
                .call = call,
                .features = features,
                .rules = kd_rules_for(&channel->profile, &call->shape)};
  kd_case spare = {0};
  if (!(call = kd_sized_for(call, &c.rules, &spare))) return KD_REFUSED;
  const kd_op op = call->shape.op;
  c.call = call = kd_with_saved(with_quiet_nans(call, &c.rules, &spare), &c.rules, &spare);
  kd_outcome outcome = call ? KD_REFUSED : KD_GAVE_UP;
  verdict->message[0] = verdict->limit[0] = '\0';
  verdict->resolution = 0;
  /* An argmax that is an input must lie in its window, which an empty window rules out. */
  if (call && (!call->shape.invalid.present || c.rules.of[KD_VALIDATES]) &&
      !(kd_reads_argmax(op) && kd_has_empty_window(&call->shape))) {
    channel->work = kd_shape_work(&call->shape);
    channel->large = kd_has(c.features, KD_HAS_LARGE);
    channel->huge = kd_has(c.features, KD_HAS_HUGE);
    channel->may_starve = channel->large && kd_may_lack_memory(&call->shape);
    KD_EACH_OPERAND(operand, kd_ops[op].outputs)
    c.samples[operand] = channel->stopwatch.threads ? kd_sample_beyond(call, operand, TIMED_WHOLE)
                                                    : kd_sample_of(call, operand);
    outcome = check_repeats(&c, verdict);
    KD_EACH_OPERAND(operand, kd_ops[op].outputs) free(c.samples[operand].elements);
  }
  kd_case_free(&spare);
  return outcome;
}

static bool same_call(const kd_case *a, const kd_case *b) {
  if (a->shape.op != b->shape.op || memcmp(a->shape.size, b->shape.size, sizeof a->shape.size) != 0)
    return false;
  char *first = kd_sequence_text(&(kd_sequence){(kd_case *)a, 1});
  char *second = kd_sequence_text(&(kd_sequence){(kd_case *)b, 1});
  const bool same = strcmp(first, second) == 0;
  free(first);
  free(second);
  return same;
}

static bool was_taken(const kd_sequence *sequence, const bool *taken, int call) {
  for (int earlier = 0; earlier < call; earlier++)
    if (taken[earlier] && same_call(&sequence->calls[earlier], &sequence->calls[call])) return true;
  return false;
}

/* Now and then a refused call is sent again at once. */
static bool is_taken_now(kd_worker *worker, const kd_case *call, kd_features features) {
  kd_verdict ignored;
  return !kd_has(features, KD_HAS_LARGE) && !worker->channel->stopwatch.threads &&
         kd_picks(&worker->retries) && check_call(worker, call, features, &ignored) != KD_REFUSED;
}

void kd_run_sequence(kd_worker *worker, const kd_sequence *sequence,
                     void (*each)(const kd_case *call, kd_features features, kd_outcome outcome)) {
  kd_channel *channel = worker->channel;
  kd_verdict *verdict = &channel->verdict;
  bool taken[KD_MAX_CALLS + KD_HISTORY_CALLS];
  memset(taken, false, sequence->count);
  channel->history_count_before_sequence = channel->history_count;
  channel->map.wrong_count = 0;
  verdict->judged = verdict->skipped = verdict->unjudged = verdict->disputed = 0;
  for (verdict->call = 0; verdict->call < sequence->count; verdict->call++) {
    const kd_case *call = &sequence->calls[verdict->call];
    const kd_features features = kd_shape_features(&call->shape);
    verdict->values = kd_value_features(call);
    kd_outcome outcome = check_call(worker, call, features, verdict);
    if (outcome == KD_REFUSED &&
        (was_taken(sequence, taken, verdict->call) || is_taken_now(worker, call, features)))
      outcome = kd_found_refusal(verdict);
    taken[verdict->call] = outcome != KD_REFUSED;
    if (taken[verdict->call] && worker->keeps_history) kd_history_add(channel, call);
    ++*(outcome == KD_PASSED || outcome == KD_FOUND ? &verdict->judged : &verdict->skipped);
    verdict->unjudged += outcome == KD_GAVE_UP;
    if (each) each(call, features, outcome);
    if (outcome == KD_FOUND) return;
  }
  verdict->outcome = verdict->unjudged ? KD_GAVE_UP : verdict->judged ? KD_PASSED : KD_REFUSED;
}
