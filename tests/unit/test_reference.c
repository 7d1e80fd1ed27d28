/* The reference's gradients against finite differences of its own forward pass, and its bound on
 * sums against ways of summing that it must and must not allow. */
#include <setjmp.h>
#include <stdarg.h>

#include "gen/gen.h"
#include "ref/reference.h"
#include "ref/sum.h"
#include "ref/window/answers.h"

#include <cmocka.h>

enum { CASES = 250, MOST_TERMS = 64 };
#define STEP 0.125L

static long double answer(const kd_case *call, kd_operand output, int64_t element) {
  const kd_rules rules = kd_rules_for(&(kd_profile){0}, &call->shape);
  kd_reference reference = kd_reference_of(call, &rules);
  kd_allowed allowed;
  kd_allowed_for(&reference, output, element, &allowed);
  kd_reference_free(&reference);
  assert_true(allowed.count == 1 && !allowed.nan);
  return (allowed.ranges[0].low + allowed.ranges[0].high) / 2;
}

static long double loss(const kd_case *forward, const kd_values *dy) {
  long double total = 0;
  for (int64_t i = 0; i < dy->count; i++) total += kd_value(dy, i) * answer(forward, KD_Y, i);
  return total;
}

/* Distinct whole numbers, so that a step never changes a winner. */
static void shuffle_ramp(kd_case *call, uint64_t *random) {
  kd_values *x = &call->values[KD_X];
  kd_fill_ramp(call, KD_X);
  for (int64_t i = 1; i < x->count; i++) {
    const int64_t other = kd_random_below(random, i + 1);
    const uint64_t bits = kd_bits(x, i);
    kd_set_bits(x, i, kd_bits(x, other));
    kd_set_bits(x, other, bits);
  }
}

static void check_gradient(kd_shape shape, uint64_t *random) {
  const kd_op op = shape.op;
  const kd_operand output = kd_main_output(op);
  kd_case forward, backward;
  kd_case_init(&backward, &shape);
  kd_fill_random(&backward, KD_DY, kd_random(random));
  shape.op = kd_ops[op].forward;
  kd_case_init(&forward, &shape);
  shuffle_ramp(&forward, random);
  if (kd_reads(shape.op, KD_W)) kd_fill_random(&forward, KD_W, kd_random(random));
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    for (int64_t i = 0; kd_reads(shape.op, operand) && i < backward.values[operand].count; i++)
      kd_set_bits(&backward.values[operand], i, kd_bits(&forward.values[operand], i));
  for (int64_t i = 0; i < backward.values[KD_ARGMAX].count; i++)
    kd_set_value(&backward.values[KD_ARGMAX], i, answer(&forward, KD_ARGMAX, i));

  kd_values *varied = &forward.values[output == KD_DW ? KD_W : KD_X], *dy = &backward.values[KD_DY];
  for (int64_t i = 0; i < varied->count; i++) {
    const long double value = kd_value(varied, i);
    kd_set_value(varied, i, value + STEP);
    const long double above = loss(&forward, dy);
    kd_set_value(varied, i, value - STEP);
    const long double below = loss(&forward, dy);
    kd_set_value(varied, i, value);
    assert_true(fabsl((above - below) / (2 * STEP) - answer(&backward, output, i)) < 1e-8L);
  }
  kd_case_free(&forward);
  kd_case_free(&backward);
}

static kd_features check_gradients_of(kd_op op) {
  const kd_scope scope = {KD_OP(op), .allowed = KD_ALL_FEATURES,
                          .wanted = KD_DTYPE_BIT(KD_F64) | KD_LAYOUT_BIT(KD_CHANNELS_FIRST)};
  kd_features seen = 0;
  uint64_t random = 1;
  for (int checked = 0; checked < CASES;) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(&random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, &sequence);
    const kd_shape shape = sequence.calls[0].shape;
    kd_sequence_free(&sequence);
    if (kd_shape_work(&shape) > 300 || kd_has_empty_window(&shape)) continue;
    check_gradient(shape, &random);
    seen |= kd_shape_features(&shape);
    checked++;
  }
  return seen;
}

static void gradients_match_finite_differences(void **state) {
  (void)state;
  const kd_features geometry =
      KD_ALL_RANKS | KD_ALL_DIVISORS | KD_ALL_MODES | KD_BIT(KD_HAS_GROUPS) |
      KD_BITS(KD_HAS_EXPLICIT, KD_HAS_OVERHANG + 1) | KD_BITS(KD_HAS_MIXING, KD_HAS_UPSAMPLING + 1);
  for (kd_op op = 1; op < KD_FIRST_FORMULA; op++) {
    assert_int_equal(kd_is_gradient(op), kd_has_op(KD_WINDOW_GRADIENTS, op));
    if (kd_is_gradient(op))
      assert_true(kd_within(geometry & kd_features_for(op), check_gradients_of(op)));
  }
}

typedef float averager(const float *terms, int count);

static float in_order(const float *terms, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum += terms[i];
  return sum / (float)count;
}

static float scaling_each(const float *terms, int count) {
  float sum = 0;
  for (int i = count - 1; i >= 0; i--) sum = fmaf(terms[i], 1 / (float)count, sum);
  return sum;
}

static float in_pairs(const float *terms, int count) {
  float sums[MOST_TERMS] = {0};
  memcpy(sums, terms, count * sizeof *terms);
  for (int width = MOST_TERMS / 2; width > 0; width /= 2)
    for (int i = 0; i < width; i++) sums[i] += sums[i + width];
  return sums[0] * (1 / (float)count);
}

static float in_bf16(const float *terms, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++) sum = (float)kd_round(KD_BF16, sum + terms[i]);
  return sum / (float)count;
}

static float without_the_last(const float *terms, int count) {
  return in_order(terms, count - 1) * (float)(count - 1) / (float)count;
}

/* Of many sums, from subnormal to overflowing, the percentage that the bound allows. */
static int percent_allowed(averager *average) {
  enum { SUMS = 20000 };
  uint64_t random = 1;
  int allowed_sums = 0;
  for (int round = 0; round < SUMS; round++) {
    const int count = 2 + (int)kd_random_below(&random, MOST_TERMS - 1);
    const int exponent = (int)kd_random_below(&random, 270) - 165;
    float terms[MOST_TERMS];
    kd_sum sum = {0};
    for (int i = 0; i < count; i++) {
      terms[i] =
          ldexpf((float)(kd_random_below(&random, 1 << 24) - (round % 2 ? 1 << 23 : 0)), exponent);
      kd_sum_add(&sum, terms[i], count);
    }
    kd_allowed allowed = {0};
    kd_allow_sum(&allowed, &sum, KD_DIVIDED, KD_F32, &(kd_rules){0});
    allowed_sums += kd_allows(&allowed, average(terms, count));
  }
  return allowed_sums * 100 / SUMS;
}

static void the_bound_admits_any_order_and_no_more(void **state) {
  (void)state;
  assert_int_equal(percent_allowed(in_order), 100);
  assert_int_equal(percent_allowed(scaling_each), 100);
  assert_int_equal(percent_allowed(in_pairs), 100);
  assert_in_range(percent_allowed(in_bf16), 0, 10);
  assert_in_range(percent_allowed(without_the_last), 0, 10);
}

static void sparse_planes_have_the_magnitudes_of_dense_ones(void **state) {
  (void)state;
  enum { PLANES = 12, LENGTH = 3 };
  uint64_t random = 1;
  for (int round = 0; round < CASES; round++) {
    kd_case calls[2] = {0};
    for (int sparse = 0; sparse < 2; sparse++)
      kd_values_init(&calls[sparse].values[KD_X], KD_F32, (int64_t)PLANES * LENGTH, sparse);
    for (int value = 1; value <= PLANES; value++) {
      const int64_t element = kd_random_below(&random, (int64_t)PLANES * LENGTH);
      for (int sparse = 0; sparse < 2; sparse++)
        kd_set_value(&calls[sparse].values[KD_X], element, value == 3 ? NAN : -(double)value);
    }
    const kd_planes planes = {round % 5, 1 + round % 3, 1 + round / 15 % 3, LENGTH};
    const kd_magnitudes dense = kd_magnitudes_in(&(kd_reference){.call = calls}, KD_X, planes),
                        sparse = kd_magnitudes_in(&(kd_reference){.call = calls + 1}, KD_X, planes);
    assert_true(dense.largest == sparse.largest && dense.nonfinite == sparse.nonfinite);
    for (int i = 0; i < 2; i++) kd_case_free(&calls[i]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gradients_match_finite_differences),
      cmocka_unit_test(the_bound_admits_any_order_and_no_more),
      cmocka_unit_test(sparse_planes_have_the_magnitudes_of_dense_ones),
  };
  return cmocka_run_group_tests_name("reference", tests, NULL, NULL);
}
