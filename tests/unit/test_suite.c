/* The fixed suite: its groups, its sizes, and that it is the same wherever it is built. */
#include <setjmp.h>
#include <stdarg.h>

#include "conformance/suite.h"

#include <cmocka.h>

typedef struct {
  kd_features allowed;
  int stop_after;
  int visits, in_group[KD_MAX_GROUPS];
  kd_features seen;
  uint64_t hash;
} tally;

static bool wants(void *context, int group, const kd_shape *shape) {
  (void)group;
  return kd_within(kd_shape_features(shape), ((tally *)context)->allowed);
}

static uint64_t hash_call(uint64_t hash, const kd_case *call) {
  hash = kd_hash(hash, call->shape.size, sizeof call->shape.size);
  hash = kd_hash(hash, &call->shape.window, sizeof call->shape.window);
  for (kd_operand operand = 0; operand < KD_WINDOW_OPERANDS; operand++) {
    const kd_values *values = &call->values[operand];
    const kd_storage *storage = &call->shape.storage[operand];
    hash = kd_hash(hash + storage->place, storage->stride, sizeof storage->stride);
    hash = kd_hash(hash, values->data, values->stored * kd_dtypes[values->dtype].bytes);
  }
  return hash;
}

static bool visit(void *context, int group, const kd_sequence *sequence) {
  tally *sums = context;
  const bool generated = !kd_among(kd_suite_group_name(group), "regressions networks");
  for (int call = 0; call < sequence->count; call++) {
    kd_shape shape = sequence->calls[call].shape;
    kd_error error;
    if (!kd_shape_check(&shape, &error)) fail_msg("%s", error.text);
    sums->seen |= kd_shape_features(&shape);
    if (generated) sums->hash = hash_call(sums->hash, &sequence->calls[call]);
  }
  sums->in_group[group]++;
  return ++sums->visits != sums->stop_after;
}

static tally walk(kd_suite_size size, const char *offers, int stop_after) {
  tally sums = {.allowed = KD_ALL_FEATURES, .stop_after = stop_after};
  kd_error error;
  kd_offers parsed = {KD_WINDOW_OPS, 0, KD_ALL_FEATURES};
  if (offers) assert_true(kd_parse_offers(offers, &parsed, &error));
  sums.allowed = parsed.features;
  kd_suite_walk(size, &(kd_suite_visitor){&sums, wants, visit, parsed.named, sums.allowed, 0});
  return sums;
}

/* The hash covers the window generator, which released baselines rely on: see gen/gen.h. */
static void the_whole_suite_is_fixed_and_fills_every_group(void **state) {
  (void)state;
  const tally all = walk(KD_SUITE_HUGE, NULL, 0);
  for (int group = 0; group < kd_suite_groups(); group++)
    if (all.in_group[group] == 0) fail_msg("%s is empty", kd_suite_group_name(group));
  assert_true(
      kd_within(kd_features_for_all(KD_WINDOW_OPS) & ~KD_VALUE_FEATURES & ~KD_BIT(KD_HAS_SEQUENCE),
                all.seen));
  assert_int_equal(all.hash, 0x7f51423d59bbd61cU);
}

static void a_narrow_target_gets_cases_of_each_size(void **state) {
  (void)state;
  const char *offers = "maxpool f32 nhwc 2d huge";
  const tally small = walk(KD_SUITE_SMALL, offers, 0), large = walk(KD_SUITE_LARGE, offers, 0);
  const tally huge = walk(KD_SUITE_HUGE, offers, 0);
  assert_true(small.visits > 400 && large.visits > small.visits && huge.visits > large.visits);
  assert_true(kd_has(large.seen, KD_HAS_LARGE) && !kd_has(large.seen, KD_HAS_HUGE));
  assert_true(kd_has(huge.seen, KD_HAS_HUGE));
}

static void the_visitor_can_stop_the_walk(void **state) {
  (void)state;
  assert_int_equal(walk(KD_SUITE_HUGE, NULL, 1).visits, 1);
  assert_int_equal(walk(KD_SUITE_HUGE, NULL, 1000).visits, 1000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_whole_suite_is_fixed_and_fills_every_group),
      cmocka_unit_test(a_narrow_target_gets_cases_of_each_size),
      cmocka_unit_test(the_visitor_can_stop_the_walk),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
