/* The generator: its cases are valid and repeatable, keep to their scope, and reach the edges. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "case/text.h"
#include "case/window/window.h"
#include "gen/gen.h"

#include <cmocka.h>

#define HAS(name) KD_BIT(KD_HAS_##name)

static const kd_scope anything = {KD_WINDOW_OPS, .allowed = KD_ALL_FEATURES};

static kd_sequence generate(uint64_t seed, size_t length, kd_scope scope) {
  uint8_t bytes[KD_GEN_BYTES];
  kd_sequence sequence = {0};
  kd_random_bytes(&seed, bytes, sizeof bytes);
  kd_generate(bytes, length, scope, &sequence);
  return sequence;
}

static kd_features features_of(uint64_t seed, kd_scope scope) {
  kd_sequence sequence = generate(seed, KD_GEN_BYTES, scope);
  const kd_features features = kd_sequence_features(&sequence);
  kd_sequence_free(&sequence);
  return features;
}

static kd_scope offered(const char *text) {
  kd_offers offers;
  kd_error error;
  assert_true(kd_parse_offers(text, &offers, &error));
  return (kd_scope){offers.named, .allowed = offers.features};
}

static void assert_valid(kd_case *call) {
  kd_error error;
  if (!kd_shape_check(&call->shape, &error)) fail_msg("%s", error.text);
  assert_false(kd_case_share(call));
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (kd_reads(call->shape.op, operand))
      assert_int_equal(call->values[operand].count, kd_operand_count(&call->shape, operand));
  const kd_grid grid = kd_grid_of(&call->shape);
  for (int64_t element = 0; element < call->values[KD_ARGMAX].count; element++) {
    const kd_frame frame = kd_frame_of(&grid, element);
    assert_true(kd_tap_on_cell(&frame, kd_bits(&call->values[KD_ARGMAX], element)).valid);
  }
}

static void any_bytes_give_a_valid_case(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 20000; seed++) {
    const kd_features size = seed % 200 == 0 ? HAS(LARGE) : seed % 200 == 1 ? HAS(HUGE) : 0;
    kd_sequence sequence =
        generate(seed, seed % (KD_GEN_BYTES + 1),
                 (kd_scope){KD_WINDOW_OPS, .allowed = KD_ALL_FEATURES, .wanted = size});
    assert_true(sequence.count > 0);
    for (int call = 0; call < sequence.count; call++) assert_valid(&sequence.calls[call]);
    assert_true(kd_within(size, kd_sequence_features(&sequence)));
    kd_sequence_free(&sequence);
  }
}

static void no_bytes_give_a_tiny_case(void **state) {
  (void)state;
  kd_sequence sequence = {0};
  kd_generate(NULL, 0, anything, &sequence);
  assert_int_equal(sequence.count, 1);
  assert_in_range(kd_operand_count(&sequence.calls[0].shape, KD_X), 1, 4);
  kd_sequence_free(&sequence);
}

static char *text_of(kd_sequence sequence) {
  char *text = kd_sequence_text(&sequence);
  kd_sequence_free(&sequence);
  return text;
}

static void a_case_repeats_and_reads_back_from_its_text(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 500; seed++) {
    char *first = text_of(generate(seed, KD_GEN_BYTES, anything));
    char *second = text_of(generate(seed, KD_GEN_BYTES, anything));
    assert_string_equal(first, second);
    kd_file file;
    kd_error error;
    if (!kd_parse_file("case", first, strlen(first), &file, &error)) fail_msg("%s", error.text);
    kd_sequence read;
    kd_entry_fill(&file.entries[0], &read);
    char *third = text_of(read);
    assert_string_equal(first, third);
    kd_file_free(&file);
    free(first), free(second), free(third);
  }
}

static void cases_keep_to_what_is_allowed(void **state) {
  (void)state;
  kd_scope scopes[] = {offered("maxpool f32 nhwc 2d"),
                       offered("avgpool_grad bf16 strided 3d count_pad padding ceil"),
                       offered("conv_grad_weight f16 2d groups padding"),
                       offered("pad nd reflect wrap"),
                       offered("adaptive_avgpool depth_maxpool nhwc"),
                       offered("maxpool avgpool u8 rectangular dilation")};
  scopes[KD_COUNT(scopes) - 1].allowed &= ~(HAS(BATCH) | HAS(CHANNEL_TAIL) | HAS(OBLONG));
  for (int scope = 0; scope < KD_COUNT(scopes); scope++)
    for (uint64_t seed = 0; seed < 2000; seed++) {
      const kd_features size = seed % 50 == 0 && scope < 5 ? HAS(LARGE) : 0;
      const kd_features features = features_of(
          seed, (kd_scope){scopes[scope].ops, .allowed = scopes[scope].allowed, .wanted = size});
      if (!features || !kd_within(features, scopes[scope].allowed) || !kd_within(size, features))
        fail_msg("scope %d, seed %d: %s", scope, (int)seed,
                 KD_PRINTED(kd_print_features, 0, features));
    }
}

static void an_impossible_scope_gives_no_call(void **state) {
  (void)state;
  assert_true(features_of(1, offered("avgpool_grad i64")) == 0);
}

static void every_feature_comes_when_it_is_wanted(void **state) {
  (void)state;
  enum { CASES = 40 };
  for (kd_feature feature = 0; feature < KD_HAS_NAN; feature++) {
    int found = 0;
    for (uint64_t seed = 0; seed < CASES; seed++)
      found += kd_has(features_of(seed, (kd_scope){KD_WINDOW_OPS, .allowed = KD_ALL_FEATURES,
                                                   .wanted = KD_BIT(feature)}),
                      feature);
    if (found < CASES * 3 / 4 && kd_has(kd_features_for_all(KD_WINDOW_OPS), feature))
      fail_msg("%s: %d of %d", kd_feature_word(0, feature), found, CASES);
  }
}

static void chance_reaches_every_feature_and_size_but_huge(void **state) {
  (void)state;
  enum { EVERY_SIZE_TO = 100 };
  bool channels[EVERY_SIZE_TO + 1] = {0}, widths[EVERY_SIZE_TO + 1] = {0};
  kd_features seen = 0;
  for (uint64_t seed = 0; seed < 50000; seed++) {
    kd_sequence sequence = generate(seed, KD_GEN_BYTES, anything);
    const kd_shape *shape = &sequence.calls[0].shape;
    const int64_t c = shape->size[KD_C], width = shape->size[kd_axes_of(shape) - 1];
    channels[c <= EVERY_SIZE_TO ? c : 0] = widths[width <= EVERY_SIZE_TO ? width : 0] = true;
    seen |= kd_sequence_features(&sequence);
    kd_sequence_free(&sequence);
  }
  assert_true(seen == (kd_features_for_all(KD_WINDOW_OPS) & ~HAS(HUGE)));
  for (int size = 1; size <= EVERY_SIZE_TO; size++) assert_true(channels[size] && widths[size]);
}

static void other_values_keep_the_case_valid(void **state) {
  (void)state;
  int changed = 0;
  for (uint64_t seed = 0; seed < 500; seed++) {
    kd_sequence sequence = generate(seed, KD_GEN_BYTES, anything);
    char *before = kd_sequence_text(&sequence);
    kd_generate_values(&sequence.calls[0], 0, seed);
    assert_valid(&sequence.calls[0]);
    char *after = text_of(sequence);
    changed += strcmp(before, after) != 0;
    free(before), free(after);
  }
  assert_in_range(changed, 400, 500);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_bytes_give_a_valid_case),
      cmocka_unit_test(no_bytes_give_a_tiny_case),
      cmocka_unit_test(a_case_repeats_and_reads_back_from_its_text),
      cmocka_unit_test(cases_keep_to_what_is_allowed),
      cmocka_unit_test(an_impossible_scope_gives_no_call),
      cmocka_unit_test(every_feature_comes_when_it_is_wanted),
      cmocka_unit_test(chance_reaches_every_feature_and_size_but_huge),
      cmocka_unit_test(other_values_keep_the_case_valid),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
