/* The screen clears only what the reference allows, and most of that. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "case/text.h"
#include "gen/gen.h"
#include "ref/window/screen.h"

#include <cmocka.h>

enum { CASES = 6000, MOST_WORK = 1500 };

static kd_rules draw_rules(uint64_t *random) {
  kd_rules rules = {0};
  for (kd_option option = 0; option < KD_CONV_ERROR; option++) {
    int choices = 1;
    while (kd_options[option].choices[choices]) choices++;
    if (option >= KD_CONVENTIONS)
      rules.of[option] = kd_random_below(random, 4) == 0;
    else
      for (int64_t open = kd_random_below(random, 6) / 5; open >= 0; open--)
        rules.of[option] |= 1U << kd_random_below(random, choices);
  }
  rules.of[KD_LAST_WINDOW] = KD_DROP;
  return rules;
}

/* An end or the middle of what some rules allow, as it is or a few steps off. */
static uint64_t draw_answer(kd_reference *source, kd_operand output, int64_t element, bool astray,
                            uint64_t *random) {
  const kd_dtype dtype = kd_operand_dtype(&source->call->shape, output);
  kd_allowed allowed;
  kd_allowed_for(source, output, element, &allowed);
  const int64_t choice = astray ? kd_random_below(random, allowed.count + allowed.nan) : 0;
  if (choice == allowed.count) return kd_encode(dtype, NAN);
  const kd_range range = allowed.ranges[choice];
  if (!astray) return kd_encode(dtype, range.low / 2 + range.high / 2);
  const uint64_t end = kd_encode(dtype, kd_random_below(random, 2) ? range.low : range.high);
  return end + (uint64_t)(kd_random_below(random, 3) - 1);
}

static bool is_allowed(kd_reference *reference, const kd_values *outputs, kd_operand output,
                       int64_t element) {
  const long double got = kd_value(&outputs[output], element);
  if (output == KD_ARGMAX) {
    const long double y = kd_value(&outputs[KD_Y], element);
    return kd_index_agrees(reference, element, (int64_t)got, &y);
  }
  kd_allowed allowed;
  kd_allowed_for(reference, output, element, &allowed);
  return kd_allows(&allowed, got);
}

typedef struct {
  int64_t seen, cleared, wrong;
} score;

/* Answers that are astray come from other rules, or lie at the edge of these. */
static void screen_call(kd_case *call, bool astray, uint64_t *random, score *total) {
  const kd_rules rules = astray ? draw_rules(random) : kd_rules_for(&(kd_profile){0}, &call->shape);
  const kd_rules others = astray && kd_random_below(random, 2) ? draw_rules(random) : rules;
  kd_reference reference = kd_reference_of(call, &rules), source = kd_reference_of(call, &others);
  kd_values outputs[KD_OPERANDS] = {0};
  for (kd_operand output = 0; output < KD_WINDOW_OPERANDS; output++) {
    if (!kd_writes(call->shape.op, output)) continue;
    kd_values_init(&outputs[output], kd_operand_dtype(&call->shape, output),
                   kd_operand_count(&call->shape, output), false);
    for (int64_t i = 0; i < outputs[output].count; i++)
      kd_set_bits(&outputs[output], i, draw_answer(&source, output, i, astray, random));
  }
  kd_screening screening = kd_screen(&reference, outputs);
  for (kd_operand output = 0; output < KD_WINDOW_OPERANDS; output++)
    for (int64_t i = 0; i < outputs[output].count; i++) {
      const bool cleared = screening.cleared[output] && screening.cleared[output][i];
      const bool allowed = is_allowed(&reference, outputs, output, i);
      if (cleared && !allowed)
        fail_msg("%s[%d] was cleared in %s", kd_window_operands[output].name, (int)i,
                 kd_sequence_text(&(kd_sequence){call, 1}));
      total->seen++;
      total->cleared += cleared;
      total->wrong += !allowed;
    }
  for (kd_operand output = 0; output < KD_WINDOW_OPERANDS; output++)
    kd_values_free(&outputs[output]);
  kd_screening_free(&screening);
  kd_reference_free(&reference);
  kd_reference_free(&source);
}

static void screen_calls(bool astray, int cases, score scores[KD_FIRST_FORMULA]) {
  uint64_t random = 1;
  for (int i = 0; i < cases; i++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(&random, bytes, sizeof bytes);
    const kd_op op = 1 + i % (KD_FIRST_FORMULA - 1);
    kd_generate(bytes, sizeof bytes, (kd_scope){KD_OP(op), .allowed = KD_ALL_FEATURES}, &sequence);
    if (kd_shape_work(&sequence.calls[0].shape) <= MOST_WORK)
      screen_call(sequence.calls, astray, &random, &scores[op]);
    kd_sequence_free(&sequence);
  }
}

static void it_clears_nothing_that_is_wrong(void **state) {
  (void)state;
  score scores[KD_FIRST_FORMULA] = {0};
  screen_calls(true, 4 * CASES, scores);
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++)
    assert_true(scores[op].wrong > scores[op].seen / 4 && scores[op].cleared > 0);
}

static void it_clears_most_of_what_is_right(void **state) {
  (void)state;
  score scores[KD_FIRST_FORMULA] = {0};
  screen_calls(false, CASES, scores);
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++)
    if (scores[op].cleared < scores[op].seen * 2 / 3)
      fail_msg("%s: %d of %d", kd_ops[op].name, (int)scores[op].cleared, (int)scores[op].seen);
}

static void it_keeps_its_place_from_slice_to_slice(void **state) {
  (void)state;
  uint64_t random = 1;
  for (kd_op op = KD_MAXPOOL; op <= KD_AVGPOOL_GRAD; op++) {
    char *text = kd_format("%s n=3 c=37 size=9x11 kernel=2 stride=2x1", kd_ops[op].name);
    kd_file file;
    kd_error error;
    kd_sequence sequence;
    assert_true(kd_parse_file("calls", text, strlen(text), &file, &error));
    kd_entry_fill(file.entries, &sequence);
    score right = {0}, astray = {0};
    screen_call(sequence.calls, false, &random, &right);
    assert_true(right.cleared > right.seen * 99 / 100);
    for (int i = 0; i < 12; i++) screen_call(sequence.calls, true, &random, &astray);
    assert_true(astray.wrong > 0 && astray.cleared > 0);
    kd_sequence_free(&sequence);
    kd_file_free(&file);
    free(text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_clears_nothing_that_is_wrong),
      cmocka_unit_test(it_clears_most_of_what_is_right),
      cmocka_unit_test(it_keeps_its_place_from_slice_to_slice),
  };
  return cmocka_run_group_tests_name("screen", tests, NULL, NULL);
}
