/* The shrinker, against faults that are only a condition on the case. */
#include <math.h>
#include <stdlib.h>

#include "gen/gen.h"
#include "shrink/shrink.h"
#include "tests/unit/cases.h"

#define LAYER "maxpool n=2 c=24 size=9x11 kernel=3x3 stride=2x2 pad=1 x=ramp"

typedef struct {
  bool (*fails)(const kd_sequence *sequence);
  kd_trial otherwise;
  int trials, limit; /* 0 for none */
} fault;

static kd_trial try_fault(void *context, const kd_sequence *candidate) {
  fault *f = context;
  for (int i = 0; i < candidate->count; i++) {
    kd_shape shape = candidate->calls[i].shape;
    kd_error error;
    if (!kd_shape_check(&shape, &error)) fail_msg("an invalid candidate: %s", error.text);
  }
  if (++f->trials > f->limit && f->limit) return KD_OUT_OF_TIME;
  return f->fails(candidate) ? KD_STILL_FAILS : f->otherwise;
}

static void shrink(kd_sequence *sequence, fault f) {
  assert_true(f.fails(sequence));
  kd_shrink(sequence, (kd_tester){try_fault, &f});
  assert_true(f.fails(sequence));
}

static int64_t elements(const kd_sequence *sequence) {
  return kd_operand_count(&kd_last_call(sequence)->shape, KD_X);
}

static bool has_nan(const kd_sequence *sequence) {
  const kd_values *x = &kd_last_call(sequence)->values[KD_X];
  for (int64_t i = 0; i < x->count; i++)
    if (isnan(kd_value(x, i))) return true;
  return false;
}

static bool has_nine_channels(const kd_sequence *sequence) {
  return kd_last_call(sequence)->shape.size[KD_C] >= 9 && elements(sequence) > 0;
}

static bool follows_an_average(const kd_sequence *sequence) {
  for (int i = 0; i < sequence->count - 1; i++)
    if (sequence->calls[i].shape.op == KD_AVGPOOL) return true;
  return false;
}

static bool has_input(const kd_sequence *sequence) { return elements(sequence) > 0; }

static void one_bad_value_is_all_that_stays(void **state) {
  (void)state;
  for (int64_t place = 0; place < 2 * 24 * 9 * 11; place += 397) {
    kd_sequence sequence = sequence_of(LAYER);
    kd_set_value(&sequence.calls->values[KD_X], place, NAN);
    shrink(&sequence, (fault){has_nan, KD_NOW_PASSES, 0, 0});
    assert_int_equal(elements(&sequence), 1);
    kd_sequence_free(&sequence);
  }
}

static void a_threshold_is_met_exactly_and_named(void **state) {
  (void)state;
  fault f = {has_nine_channels, KD_NOW_PASSES, 0, 0};
  kd_sequence sequence = sequence_of(LAYER);
  shrink(&sequence, f);
  assert_int_equal(elements(&sequence), 9);
  char *passes = kd_nearest_passing(&sequence, (kd_tester){try_fault, &f});
  assert_string_equal(passes, "with c=8");
  free(passes);
  kd_sequence_free(&sequence);
}

static void a_refusal_is_neither_a_failure_nor_a_pass(void **state) {
  (void)state;
  fault f = {has_nine_channels, KD_NEITHER, 0, 0};
  kd_sequence sequence = sequence_of(LAYER);
  shrink(&sequence, f);
  assert_int_equal(elements(&sequence), 9);
  assert_null(kd_nearest_passing(&sequence, (kd_tester){try_fault, &f}));
  kd_sequence_free(&sequence);
}

static void only_the_earlier_call_that_matters_stays(void **state) {
  (void)state;
  kd_sequence sequence = sequence_of(LAYER " then avgpool size=4x4 kernel=2x2 then " LAYER
                                           " then " LAYER " then " LAYER);
  shrink(&sequence, (fault){follows_an_average, KD_NOW_PASSES, 0, 0});
  assert_int_equal(sequence.count, 2);
  kd_sequence_free(&sequence);
}

static void out_of_time_it_stops_at_a_case_that_fails(void **state) {
  (void)state;
  for (int limit = 1; limit < 20; limit++) {
    fault f = {has_nine_channels, KD_NOW_PASSES, 0, limit};
    kd_sequence sequence = sequence_of(LAYER);
    kd_shrink(&sequence, (kd_tester){try_fault, &f});
    assert_true(has_nine_channels(&sequence));
    assert_in_range(f.trials, 1, limit + 1);
    kd_sequence_free(&sequence);
  }
}

static void any_case_of_a_kernel_that_is_always_wrong_gets_tiny(void **state) {
  (void)state;
  const kd_scope scope = {KD_WINDOW_OPS, .allowed = KD_ALL_FEATURES & ~KD_BIT(KD_HAS_LARGE) &
                                                    ~KD_BIT(KD_HAS_HUGE) & ~KD_BIT(KD_HAS_INVALID)};
  uint64_t random = 1;
  for (int i = 0; i < 400; i++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(&random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, &sequence);
    if (kd_reads(kd_last_call(&sequence)->shape.op, KD_X) && has_input(&sequence)) {
      shrink(&sequence, (fault){has_input, KD_NOW_PASSES, 0, 0});
      assert_int_equal(sequence.count, 1);
      if (elements(&sequence) > 1) fail_msg("%s", kd_sequence_text(&sequence));
    }
    kd_sequence_free(&sequence);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(one_bad_value_is_all_that_stays),
      cmocka_unit_test(a_threshold_is_met_exactly_and_named),
      cmocka_unit_test(a_refusal_is_neither_a_failure_nor_a_pass),
      cmocka_unit_test(only_the_earlier_call_that_matters_stays),
      cmocka_unit_test(out_of_time_it_stops_at_a_case_that_fails),
      cmocka_unit_test(any_case_of_a_kernel_that_is_always_wrong_gets_tiny),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
