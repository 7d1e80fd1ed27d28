/* The learner, against targets that are only a rule for which calls they take. */
#include <stdlib.h>

#include "check/learner.h"
#include "tests/unit/cases.h"

#define B(name) KD_BIT(KD_HAS_##name)

typedef bool rule(const kd_shape *shape, kd_features features);

typedef struct {
  int sent, taken;
  kd_features met; /* in the calls that were taken */
} counts;

static counts send_calls(kd_learner *learner, rule *takes, int draws) {
  kd_offers offers;
  kd_error error;
  assert_true(kd_parse_offers("maxpool f32 f16 nchw nhwc 2d padding dilation", &offers, &error));
  const kd_features allowed = offers.features & ~(B(LARGE) | B(HUGE) | B(SEQUENCE) | B(INVALID));
  counts got = {0};
  uint64_t random = draws;
  for (int i = 0; i < draws; i++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(&random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, kd_next_scope(learner, offers.named, allowed, &random),
                &sequence);
    const kd_shape *shape = &sequence.calls->shape;
    const kd_features features = kd_shape_features(shape);
    if (kd_worth_sending(learner, shape->op, features, &random)) {
      const bool taken = takes(shape, features);
      kd_learn(learner, shape, features, taken);
      got.sent++;
      got.taken += taken;
      if (taken) got.met |= features;
    }
    kd_sequence_free(&sequence);
  }
  return got;
}

static bool anything(const kd_shape *shape, kd_features features) { return shape && features; }

static bool undilated(const kd_shape *shape, kd_features features) {
  (void)shape;
  return !(features & B(DILATION));
}

static bool padded_only_in_f32(const kd_shape *shape, kd_features features) {
  return shape->dtype == KD_F32 || !(features & B(PADDING));
}

static bool five_by_five_in_vectors(const kd_shape *shape, kd_features features) {
  (void)features;
  return shape->window.kernel[0] == 5 && shape->window.kernel[1] == 5 &&
         shape->size[KD_C] % 16 == 0;
}

static int new_learner(void **state) {
  *state = kd_allocate(1, sizeof(kd_learner));
  return 0;
}

static int free_learner(void **state) {
  free(*state);
  return 0;
}

static void a_target_that_takes_everything_is_sent_everything(void **state) {
  assert_int_equal(send_calls(*state, anything, 1000).sent, 1000);
  assert_true(((kd_learner *)*state)->shunned == 0);
}

static void a_refused_feature_is_shunned_until_it_is_taken(void **state) {
  const kd_learner *learner = *state;
  send_calls(*state, undilated, 2000);
  assert_true((learner->shunned & KD_OFFERABLE) == B(DILATION));
  const counts later = send_calls(*state, undilated, 1000);
  assert_in_range(later.taken, later.sent * 95 / 100, later.sent);
  assert_true(send_calls(*state, anything, 4000).met & B(DILATION));
  assert_false(learner->shunned & B(DILATION));
}

static void a_refused_pair_costs_neither_of_its_features(void **state) {
  send_calls(*state, padded_only_in_f32, 3000);
  const counts later = send_calls(*state, padded_only_in_f32, 1000);
  assert_in_range(later.taken, later.sent * 95 / 100, later.sent);
  assert_true(kd_within(B(PADDING) | KD_DTYPE_BIT(KD_F16), later.met));
}

static void a_narrow_target_gets_calls_that_it_takes(void **state) {
  send_calls(*state, five_by_five_in_vectors, KD_DRAWS_TO_FIND_ONE);
  const counts later = send_calls(*state, five_by_five_in_vectors, 1000);
  assert_in_range(later.taken, 300, 1000);
  assert_true(kd_within(B(PADDING) | B(DILATION), later.met));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, new_learner, free_learner)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_target_that_takes_everything_is_sent_everything),
      TEST(a_refused_feature_is_shunned_until_it_is_taken),
      TEST(a_refused_pair_costs_neither_of_its_features),
      TEST(a_narrow_target_gets_calls_that_it_takes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
