#include "shrink/shrink.h"

#include <math.h>
#include <stdlib.h>

#include "case/feature.h"
#include "case/text.h"
#include "shrink/edit.h"

enum { MOST_TRIALS = 6000, FEW_CALLS = 4, FEW_VALUES = 48, SEEN = 1 << 12, EVERY_CALL = -1 };

typedef struct {
  kd_sequence *best;
  kd_tester tester;
  int trials, gains;
  bool spent;
  int arrangements;    /* of the values, to try in each smaller shape */
  uint64_t seen[SEEN]; /* hashes of candidates that did not help */
} shrinker;

static uint64_t hash_sequence(const kd_sequence *sequence) {
  uint64_t hash = 0;
  for (const kd_case *call = sequence->calls; call < sequence->calls + sequence->count; call++) {
    char *shape = KD_PRINTED(kd_print_shape, &call->shape);
    hash = kd_hash(hash, shape, strlen(shape));
    free(shape);
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
      const kd_values *values = &call->values[operand];
      hash = kd_hash(hash, values->data, values->stored * kd_dtypes[values->dtype].bytes);
      if (values->sparse) hash = kd_hash(hash, values->element, values->stored * sizeof(int64_t));
    }
  }
  return hash;
}

/* Takes over the candidate. */
static bool offer(shrinker *s, kd_sequence *candidate) {
  const uint64_t hash = hash_sequence(candidate);
  kd_trial trial = KD_NEITHER;
  if (!s->spent && s->seen[hash % SEEN] != hash) {
    trial = s->tester.run(s->tester.context, candidate);
    s->spent = trial == KD_OUT_OF_TIME || ++s->trials == MOST_TRIALS;
    s->seen[hash % SEEN] = hash;
  }
  kd_sequence_free(trial == KD_STILL_FAILS ? s->best : candidate);
  if (trial != KD_STILL_FAILS) return false;
  *s->best = *candidate;
  s->gains++;
  return true;
}

static void remove_calls(shrinker *s) {
  for (int length = s->best->count - 1; length > 0; length /= 2) {
    for (int first = 0; first + length < s->best->count && !s->spent;) {
      kd_sequence candidate;
      kd_sequence_copy(&candidate, s->best);
      kd_sequence_remove(&candidate, first, length);
      if (!offer(s, &candidate)) first += length;
    }
  }
}

/* A step must not bring in an oddity that could fail for reasons of its own, nor much more work. */
static bool is_plainer(const kd_shape *after, const kd_shape *before) {
  const kd_features oddities = KD_BIT(KD_HAS_PADDING) | KD_BIT(KD_HAS_ANY_PADDING) |
                               KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1);
  return kd_within(kd_shape_features(after) & oddities, kd_shape_features(before)) &&
         kd_shape_terms(after) <= kd_max(4096, kd_shape_terms(before));
}

static int64_t count_nonzero(const kd_values *values) {
  int64_t count = 0;
  for (int64_t slot = 0; slot < values->stored; slot++) count += kd_stored_bits(values, slot) != 0;
  return count;
}

/* Gives half of the elements one of the values that are not zero, and the others zero. */
static void scatter(const kd_values *from, kd_values *to, uint64_t *random) {
  const int64_t choices = count_nonzero(from);
  for (int64_t element = 0; choices && element < to->count; element++) {
    int64_t slot = 0;
    for (int64_t left = kd_random_below(random, choices); !kd_stored_bits(from, slot) || left--;)
      slot++;
    const long double value = kd_decode(from->dtype, kd_stored_bits(from, slot));
    kd_set_value(to, element, kd_random_below(random, 2) ? value : 0);
  }
}

static bool offer_rearranged(shrinker *s, const kd_case *next) {
  enum { MOST_WORK = 1 << 14 };
  uint64_t random = 0;
  for (int i = 0; i < s->arrangements && s->best->count == 1 &&
                  kd_shape_work(&s->best->calls->shape) <= MOST_WORK;
       i++) {
    kd_sequence candidate = {0};
    kd_case *call = kd_sequence_add(&candidate);
    kd_case_copy(call, next);
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
      if (kd_reads_numbers(call->shape.op, operand))
        scatter(&s->best->calls->values[operand], &call->values[operand], &random);
    kd_case_share(call);
    if (offer(s, &candidate)) return true;
  }
  return false;
}

static bool try_step(shrinker *s, int which, const kd_step *step, int place, int64_t amount) {
  kd_sequence candidate = {0};
  for (int i = 0; i < s->best->count; i++) {
    const kd_case *call = &s->best->calls[i];
    kd_case next;
    if ((which != EVERY_CALL && which != i) || !kd_take_step(call, step, place, amount, &next))
      continue;
    if (!is_plainer(&next.shape, &call->shape)) {
      kd_case_free(&next);
      continue;
    }
    if (!candidate.count) kd_sequence_copy(&candidate, s->best);
    kd_case_free(&candidate.calls[i]);
    candidate.calls[i] = next;
  }
  if (!candidate.count) return false;
  kd_case next = {0};
  if (s->arrangements) kd_case_copy(&next, candidate.calls);
  const bool gained = offer(s, &candidate) || offer_rearranged(s, &next);
  kd_case_free(&next);
  return gained;
}

/* Powers of two keep a size's remainder by any vector width, and so keep a fault in a tail alive.
 */
static int64_t next_amount(int64_t amount) { return amount > 8 ? amount / 2 : amount - 1; }

/* A large window mostly fails for being past a threshold. Where taking a little does not help,
 * taking more will not either, and each trial is dear. */
static bool is_worth_bisecting(shrinker *s, int which, const kd_step *step, int place) {
  const kd_shape *shape = &kd_last_call(s->best)->shape;
  return kd_is_formula(shape->op) || !kd_has(kd_shape_features(shape), KD_HAS_LARGE) ||
         try_step(s, which, step, place, 64) || try_step(s, which, step, place, 2) ||
         try_step(s, which, step, place, 1);
}

static void repeat_step(shrinker *s, int which, const kd_step *step, int place) {
  while (try_step(s, which, step, place, step->has_amount ? KD_ALL_THE_WAY : 1)) continue;
  if (!step->has_amount || !is_worth_bisecting(s, which, step, place)) return;
  for (int64_t amount = KD_MAX_ELEMENTS; amount > 0 && !s->spent;)
    if (!try_step(s, which, step, place, amount)) amount = next_amount(amount);
}

static int most_places(const shrinker *s, const kd_step *step) {
  int64_t most = KD_EVERY;
  for (int i = 0; i < s->best->count; i++) {
    const int places = kd_place_count(step, &s->best->calls[i].shape);
    if (places > 0) most = kd_max(most, places);
  }
  return (int)most;
}

static void shrink_shapes(shrinker *s, int which) {
  KD_EACH_STEP(step)
  for (int place = KD_EVERY; place < most_places(s, step) && !s->spent; place++)
    repeat_step(s, which, step, place);
}

/* Gives these bits to the stored values from `first` on, of `length` in all, that are not zero. */
static bool try_values(shrinker *s, int which, kd_operand operand, int64_t first, int64_t length,
                       uint64_t bits) {
  const kd_values *old = &s->best->calls[which].values[operand];
  kd_sequence candidate = {0};
  for (int64_t slot = first; slot < kd_min(first + length, old->stored); slot++) {
    if (kd_stored_bits(old, slot) == 0 || kd_stored_bits(old, slot) == bits) continue;
    if (!candidate.count) kd_sequence_copy(&candidate, s->best);
    kd_set_bits(&candidate.calls[which].values[operand], kd_stored_element(old, slot), bits);
  }
  if (!candidate.count) return false;
  kd_case_share(&candidate.calls[which]);
  return offer(s, &candidate);
}

/* Halves the runs for as long as that pays, or there are few of them. */
static void flatten_values(shrinker *s, int which, kd_operand operand, uint64_t bits) {
  const int64_t stored = s->best->calls[which].values[operand].stored;
  for (int64_t length = stored; length > 0; length = length == 1 ? 0 : (length + 1) / 2) {
    const int trials = s->trials, gains = s->gains;
    for (int64_t first = 0; first < stored && !s->spent; first += length)
      try_values(s, which, operand, first, length, bits);
    if (s->gains == gains && s->trials - trials > FEW_VALUES) return;
  }
}

/* Tries plainer numbers in order, up to the first that is the value itself. */
static void simplify_value(shrinker *s, int which, kd_operand operand, int64_t slot) {
  const kd_values *values = &s->best->calls[which].values[operand];
  const kd_dtype dtype = values->dtype;
  const uint64_t bits = kd_stored_bits(values, slot);
  const long double value = kd_decode(dtype, bits), sign = signbit(value) ? -1 : 1;
  const bool ordinary = isfinite(value) && value != 0;
  const long double unit = ordinary ? powl(10, floorl(log10l(fabsl(value)))) : 1;
  const long double plainer[] = {1,
                                 sign,
                                 2 * sign,
                                 3 * sign,
                                 isnan(value) ? NAN : 4 * sign,
                                 unit > 10 ? 10 * sign : 1,
                                 unit > 100 ? 100 * sign : 1,
                                 unit > 1e3L ? 1e3L * sign : 1,
                                 unit > 1e5L ? 1e5L * sign : 1,
                                 roundl(value / unit) * unit,
                                 roundl(value / unit * 100) * unit / 100};
  for (int i = 0; i < KD_COUNT(plainer) && bits; i++) {
    const uint64_t plain = kd_encode(dtype, plainer[i]);
    if (plain == bits || try_values(s, which, operand, slot, 1, plain)) return;
  }
}

static void shrink_values(shrinker *s, int which) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    const kd_shape shape = s->best->calls[which].shape;
    if (!kd_reads_numbers(shape.op, operand)) continue;
    flatten_values(s, which, operand, 0);
    flatten_values(s, which, operand, kd_encode(kd_operand_dtype(&shape, operand), 1));
    if (count_nonzero(&s->best->calls[which].values[operand]) > FEW_VALUES) continue;
    for (int64_t slot = 0; slot < s->best->calls[which].values[operand].stored; slot++)
      if (kd_stored_bits(&s->best->calls[which].values[operand], slot))
        simplify_value(s, which, operand, slot);
  }
}

static void shrink(kd_sequence *sequence, kd_tester tester, int arrangements) {
  shrinker *s = kd_allocate(1, sizeof *s);
  s->arrangements = arrangements;
  s->best = sequence;
  s->tester = tester;
  for (int gains = -1; gains != s->gains && !s->spent;) {
    gains = s->gains;
    remove_calls(s);
    const int first = sequence->count > FEW_CALLS ? sequence->count - 1 : 0;
    if (sequence->count > 1) shrink_shapes(s, EVERY_CALL);
    for (int which = first; which < sequence->count; which++) shrink_shapes(s, which);
    /* Rich values keep more steps on the shape alive, so they go only once those have run out. */
    const int after_shapes = s->gains;
    for (int which = first; which < sequence->count && after_shapes == gains; which++)
      shrink_values(s, which);
  }
  free(s);
}

void kd_shrink(kd_sequence *sequence, kd_tester tester) { shrink(sequence, tester, 0); }

void kd_shrink_further(kd_sequence *sequence, kd_tester tester) {
  enum { ARRANGEMENTS = 12 };
  shrink(sequence, tester, ARRANGEMENTS);
}
