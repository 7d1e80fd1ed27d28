/* The single changes that make a failing case pass. A shrunk case is mostly zeros, and may pass by
 * chance, so each change must hold with other values too. */
#include <stdlib.h>

#include "case/feature.h"
#include "case/patterns.h"
#include "case/text.h"
#include "shrink/edit.h"
#include "shrink/shrink.h"

enum { MOST_TOLD = 4 };

typedef struct {
  const kd_sequence *sequence;
  kd_tester tester;
  int told;
  char text[1024];
} search;

static void tell(search *s, const char *word, const char *rest) {
  char *phrase = kd_format("; %s %s;", word, rest), *so_far = kd_format("; %s;", s->text);
  if (!strstr(so_far, phrase))
    kd_append(s->text, sizeof s->text, "%s%s %s", s->told++ ? "; " : "", word, rest);
  free(phrase);
  free(so_far);
}

/* Tries a call in place of the last one. */
static bool passes_with(const search *s, const kd_case *call) {
  kd_sequence candidate;
  kd_sequence_copy(&candidate, s->sequence);
  kd_case_free(kd_last_call(&candidate));
  kd_case_copy(kd_last_call(&candidate), call);
  const bool passes =
      s->told < MOST_TOLD && s->tester.run(s->tester.context, &candidate) == KD_NOW_PASSES;
  kd_sequence_free(&candidate);
  return passes;
}

/* Takes over `call`. It must pass as it is, and with each pattern whose values are `allowed`. */
static bool always_passes(const search *s, kd_case *call, kd_features allowed) {
  /* Each trial of a large call is dear, and has values enough. */
  const int rounds = kd_has(kd_shape_features(&call->shape), KD_HAS_LARGE) ? 1 : 2 * KD_PATTERNS;
  uint64_t random = 1;
  bool passes = passes_with(s, call);
  for (int i = 0; passes && i < rounds; i++) {
    if (!kd_pattern_suits(&call->shape, i % KD_PATTERNS)) continue;
    kd_fill_pattern(call, i % KD_PATTERNS, &random);
    passes =
        !kd_within(kd_case_features(call) & KD_VALUE_FEATURES, allowed) || passes_with(s, call);
  }
  kd_case_free(call);
  return passes;
}

static void try_without_values(search *s, kd_feature feature) {
  kd_case call;
  kd_case_copy(&call, kd_last_call(s->sequence));
  const kd_features others = kd_case_features(&call) & KD_VALUE_FEATURES & ~KD_BIT(feature);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    kd_values *values = &call.values[operand];
    if (!kd_reads_numbers(call.shape.op, operand)) continue;
    for (int64_t slot = 0; slot < values->stored; slot++)
      if (kd_has(kd_number_features(call.shape.op, values->dtype, kd_stored_bits(values, slot)),
                 feature))
        kd_set_value(values, kd_stored_element(values, slot), 1);
  }
  if (always_passes(s, &call, others)) tell(s, "without", kd_feature_phrase(0, feature));
}

static char *shape_text(const kd_shape *shape) { return KD_PRINTED(kd_print_shape, shape); }

/* Those of a shape's printed words that another shape lacks. */
static void difference(const kd_shape *shape, const kd_shape *other, char *text, size_t size) {
  char *words = shape_text(shape), *others = shape_text(other), *rest = words;
  text[0] = '\0';
  for (const char *word; (word = strtok_r(rest, " ", &rest));)
    if (!kd_among(word, others) && (!text[0] || !strstr(word, ".strides=")))
      kd_append(text, size, "%s%s", text[0] ? " " : "", word);
  free(words);
  free(others);
}

static bool try_step(search *s, const kd_step *step, int place) {
  const kd_case *last = kd_last_call(s->sequence);
  kd_case call;
  if (!kd_take_step(last, step, place, 1, &call)) return false;
  char gained[128], lost[128];
  difference(&call.shape, &last->shape, gained, sizeof gained);
  difference(&last->shape, &call.shape, lost, sizeof lost);
  if (last->shape.has_bias && !call.shape.has_bias) snprintf(lost, sizeof lost, "the bias");
  KD_EACH_OPERAND(operand, last->shape.present & ~call.shape.present) {
    gained[0] = '\0';
    snprintf(lost, sizeof lost, "%s", kd_operand_name(call.shape.op, operand));
  }
  if (step->places == KD_PER_SIZE)
    snprintf(gained, sizeof gained, "%s=%.0f", kd_ops[call.shape.op].formula->variables[place].name,
             call.shape.variable[place]);
  if (kd_is_formula(call.shape.op) && call.shape.layout != last->shape.layout &&
      step->places != KD_PER_SIZE)
    snprintf(gained, sizeof gained, "dense tensors");
  if (call.shape.groups != last->shape.groups)
    snprintf(gained, sizeof gained, "groups=%lld", (long long)call.shape.groups);
  /* That a call passes once it has nothing left to compute says nothing. */
  const kd_features gains = kd_shape_features(&call.shape) & ~kd_shape_features(&last->shape);
  if (gains & (KD_BIT(KD_HAS_EMPTY) | KD_BIT(KD_HAS_ONE_TAP))) {
    kd_case_free(&call);
    return false;
  }
  if (!always_passes(s, &call, kd_case_features(last))) return false;
  tell(s, gained[0] ? "with" : "without", gained[0] ? gained : lost);
  return true;
}

char *kd_nearest_passing(const kd_sequence *sequence, kd_tester tester) {
  search s = {.sequence = sequence, .tester = tester};
  const kd_case *last = kd_last_call(sequence);
  const kd_sequence alone = {kd_last_call(sequence), 1};
  if (sequence->count > 1 && tester.run(tester.context, &alone) == KD_NOW_PASSES)
    tell(&s, "without", "the calls before it");
  kd_features values = kd_case_features(last) & KD_VALUE_FEATURES;
  if (values & KD_ODD_VALUES) values &= KD_ODD_VALUES;
  KD_EACH_FEATURE(feature, values) try_without_values(&s, feature);
  KD_EACH_STEP(step) {
    const bool together = step->places == KD_PER_SPATIAL_AXIS;
    for (int place = together ? KD_EVERY : 0;
         step->tells && place < kd_place_count(step, &last->shape); place++)
      if (try_step(&s, step, place) && together) break;
  }
  return s.told ? kd_format("%s", s.text) : NULL;
}
