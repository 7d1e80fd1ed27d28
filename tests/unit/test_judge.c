/* The judge, on answers that are worked out by hand. */
#include <math.h>

#include "tests/unit/cases.h"
#include "worker/judge.h"

#define PAIRS " size=4 kernel=2 stride=2 "
#define RIGHT KD_KINDS, 0
/* The f32 that four bytes of junk make. */
#define JUNK 0x1.f6f6f6p119
enum { JUNK_BYTE = 0x7b };

typedef struct {
  const char *text, *profile;
  double output[4], argmax[4];
  kd_kind kind;
  int64_t element; /* that is to be blamed */
} example;

static void check(const example *e) {
  kd_sequence sequence = sequence_of(e->text);
  const kd_shape *shape = &sequence.calls->shape;
  kd_profile profile = {0};
  kd_error error;
  assert_true(kd_profile_parse(&profile, e->profile, &error));
  kd_values outputs[KD_OPERANDS] = {0};
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (!kd_writes(shape->op, operand)) continue;
    kd_values *values = &outputs[operand];
    kd_values_init(values, kd_operand_dtype(shape, operand), kd_operand_count(shape, operand),
                   false);
    for (int64_t i = 0; i < values->count; i++)
      kd_set_value(values, i, (operand == KD_ARGMAX ? e->argmax : e->output)[i]);
  }
  const kd_rules rules = kd_rules_for(&profile, shape);
  kd_reference reference = kd_reference_of(sequence.calls, &rules);
  kd_verdict verdict = {.kind = KD_KINDS};
  assert_int_equal(kd_judge(&reference, outputs, NULL, JUNK_BYTE, &verdict),
                   verdict.kind == KD_KINDS);
  assert_false(reference.unjudged);
  if (verdict.kind != e->kind || verdict.element != e->element)
    fail_msg("%s under '%s': %s", e->text, e->profile,
             verdict.message[0] ? verdict.message : "passed");
  kd_reference_free(&reference);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) kd_values_free(&outputs[operand]);
  kd_sequence_free(&sequence);
}

#define CHECK(...)                                                                                 \
  do {                                                                                             \
    (void)state;                                                                                   \
    const example all[] = {__VA_ARGS__};                                                           \
    for (int i = 0; i < KD_COUNT(all); i++) check(&all[i]);                                        \
  } while (0)

static void a_max_is_exact_and_an_average_is_rounded(void **state) {
  CHECK({"maxpool" PAIRS "x=1,2,-3,-4", "", {2, -3}, {0}, RIGHT},
        {"maxpool" PAIRS "x=1,2,-3,-4", "", {2, 0}, {0}, KD_WRONG_VALUE, 1},
        {"maxpool" PAIRS "x=1,2,-3,-4", "", {2 + 0x1p-22, -3}, {0}, KD_WRONG_VALUE, 0},
        {"avgpool size=3 kernel=3 x=0.1,0.2,0.4", "", {0.7 / 3}, {0}, RIGHT},
        {"avgpool size=3 kernel=3 x=0.1,0.2,0.4", "", {0.7 / 3 + 1e-6}, {0}, KD_WRONG_VALUE, 0});
}

static void a_lost_nan_needs_its_setting(void **state) {
  CHECK({"maxpool" PAIRS "x=1,2,3,nan", "", {2, NAN}, {0}, RIGHT},
        {"maxpool" PAIRS "x=1,2,3,nan", "", {2, 3}, {0}, KD_WRONG_NAN, 1},
        {"maxpool" PAIRS "x=1,2,3,nan", "nan=ignore", {2, 3}, {0}, RIGHT},
        {"maxpool" PAIRS "x=1,2,3,nan", "nan=ignore", {2, NAN}, {0}, KD_WRONG_NAN, 1},
        {"maxpool" PAIRS "x=1,2,3,4", "nan=any", {NAN, 4}, {0}, KD_WRONG_NAN, 0});
}

static void an_index_follows_the_rule_for_ties(void **state) {
  CHECK({"maxpool_argmax" PAIRS "x=1,2,3,3", "ties=first", {2, 3}, {1, 2}, RIGHT},
        {"maxpool_argmax" PAIRS "x=1,2,3,3", "ties=first", {2, 3}, {1, 3}, KD_WRONG_ARGMAX, 1},
        {"maxpool_argmax" PAIRS "x=1,2,3,3", "ties=any", {2, 3}, {1, 3}, RIGHT},
        {"maxpool_argmax" PAIRS "x=1,2,3,3", "ties=any", {2, 3}, {0, 3}, KD_WRONG_ARGMAX, 0});
}

static void a_gradient_goes_to_one_tied_cell(void **state) {
  CHECK({"maxpool_grad" PAIRS "x=1,2,3,3 dy=1,4", "ties=any", {0, 1, 4, 0}, {0}, RIGHT},
        {"maxpool_grad" PAIRS "x=1,2,3,3 dy=1,4", "ties=any", {0, 1, 0, 4}, {0}, RIGHT},
        {"maxpool_grad" PAIRS "x=1,2,3,3 dy=1,4",
         "ties=any",
         {0, 1, 4, 4},
         {0},
         KD_WRONG_GRADIENT,
         2},
        {"maxpool_grad" PAIRS "x=1,2,3,3 dy=1,4",
         "ties=any",
         {0, 1, 0, 0},
         {0},
         KD_WRONG_GRADIENT,
         2});
}

static void junk_is_blamed_first_and_then_the_earlier_kind(void **state) {
  CHECK({"maxpool" PAIRS "x=1,2,3,4", "", {0, 0}, {0}, KD_WRONG_VALUE, 0},
        {"maxpool" PAIRS "x=1,2,3,4", "", {0, JUNK}, {0}, KD_WRONG_VALUE, 1},
        {"maxpool" PAIRS "x=1,2,3,4", "", {0, NAN}, {0}, KD_WRONG_NAN, 1});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_max_is_exact_and_an_average_is_rounded),
      cmocka_unit_test(a_lost_nan_needs_its_setting),
      cmocka_unit_test(an_index_follows_the_rule_for_ties),
      cmocka_unit_test(a_gradient_goes_to_one_tied_cell),
      cmocka_unit_test(junk_is_blamed_first_and_then_the_earlier_kind),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
