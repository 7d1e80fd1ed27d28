/* The formulas' screen clears nothing that the oracle forbids, and nearly all that is right. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "case/text.h"
#include "gen/gen.h"
#include "graph/registry.h"
#include "ref/formula/oracle.h"
#include "ref/formula/screen.h"

#include <cmocka.h>

enum { CASES = 5000, MOST_WORK = 1 << 14, ELEMENTS_TRIED = 6 };

typedef struct {
  int64_t calls, cleared, wrong_answers;
} score;

static kd_rules draw_rules(const kd_shape *shape, uint64_t *random) {
  static const kd_option concessions[] = {KD_ACCUMULATE, KD_SUBNORMALS, KD_MULTIPLY};
  kd_rules rules = kd_rules_for(&(kd_profile){0}, shape);
  rules.of[KD_EMPTY_ROW] = 1 + kd_random_below(random, 7);
  for (int i = 0; i < KD_COUNT(concessions); i++)
    rules.of[concessions[i]] = kd_random_below(random, 16) == 0;
  return rules;
}

static bool is_cleared(const kd_case *call, const kd_rules *rules, kd_operand output,
                       const kd_values *values) {
  kd_evaluation *e = kd_evaluation_new(call, kd_arithmetic_for(call->shape.dtype, rules));
  kd_block whole = {.first = {0}};
  memcpy(whole.length, call->shape.variable, sizeof whole.length);
  const int64_t cleared = kd_screen_block(e, &whole, output, values, &(int64_t){0});
  kd_evaluation_free(e);
  return cleared;
}

/* The nearest numbers that the oracle forbids, and some far ones. */
static void try_wrong_answers(const kd_case *call, const kd_rules *rules, kd_oracle *oracle,
                              kd_values *values, int64_t element, score *total) {
  const kd_operand output = kd_main_output(call->shape.op);
  const kd_dtype dtype = values->dtype;
  kd_allowed allowed = {0};
  assert_true(kd_oracle_allow(oracle, output, element, &allowed));
  const uint64_t right = kd_bits(values, element), low = kd_encode(dtype, allowed.ranges[0].low),
                 high = kd_encode(dtype, allowed.ranges[0].high);
  const uint64_t answers[] = {low - 1,
                              low + 1,
                              high - 1,
                              high + 1,
                              0,
                              kd_encode(dtype, NAN),
                              kd_encode(dtype, -INFINITY),
                              kd_encode(dtype, -0.0) + 1,
                              1};
  for (int i = 0; i < KD_COUNT(answers); i++) {
    kd_set_bits(values, element, answers[i]);
    if (kd_allows(&allowed, kd_value(values, element))) continue;
    total->wrong_answers++;
    if (is_cleared(call, rules, output, values))
      fail_msg("%Lg was cleared for element %d of %s", kd_value(values, element), (int)element,
               kd_sequence_text(&(kd_sequence){(kd_case *)call, 1}));
  }
  kd_set_bits(values, element, right);
}

static void screen_call(const kd_case *call, uint64_t *random, score *total) {
  const kd_rules rules = draw_rules(&call->shape, random);
  const kd_operand output = kd_main_output(call->shape.op);
  kd_values values;
  assert_true(kd_exact_values(call, &rules, output, &values));
  total->calls++;
  if (is_cleared(call, &rules, output, &values)) {
    kd_oracle *oracle = kd_oracle_new(call, &rules);
    total->cleared++;
    for (int i = 0; i < kd_min(ELEMENTS_TRIED, values.count); i++)
      try_wrong_answers(call, &rules, oracle, &values, kd_random_below(random, values.count),
                        total);
    kd_oracle_free(oracle);
  }
  kd_values_free(&values);
}

static score screen_calls(const char *formula, int cases) {
  kd_error error;
  const kd_op op = kd_add_formula(formula, true, &error);
  if (!op) fail_msg("%s", error.text);
  const kd_scope scope = {KD_OP(op), .allowed = KD_ALL_FEATURES & ~KD_DTYPE_BIT(KD_F64)};
  score total = {0};
  uint64_t random = 1;
  for (int i = 0; i < cases; i++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(&random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, &sequence);
    if (sequence.count && kd_shape_work(&sequence.calls->shape) <= MOST_WORK)
      screen_call(sequence.calls, &random, &total);
    kd_sequence_free(&sequence);
  }
  return total;
}

static void it_clears_what_is_right_and_nothing_else(void **state) {
  (void)state;
  static const char *const formulas[] = {
      "rows(x[rows, cols]):\n    y = softmax(x, -1)\n",
      "batched(a[batch, m, k], b[batch, k, n]):\n    c = a @ b\n",
      "by_rows(a[m, k], b[n, k]):\n    c = a @ b.T\n",
      "biased(a[m, k], b[n, k], bias[n] = 0):\n    c = a @ b.T + bias\n",
      "by_columns(a[batch, k, m], b[batch, k, n]):\n    c = a.T @ b\n"};
  for (int i = 0; i < KD_COUNT(formulas); i++) {
    const score total = screen_calls(formulas[i], CASES);
    if (total.cleared < total.calls * 8 / 10 || total.wrong_answers < 4 * total.cleared)
      fail_msg("%s: %d of %d were cleared, and %d wrong answers tried", formulas[i],
               (int)total.cleared, (int)total.calls, (int)total.wrong_answers);
  }
}

static void it_leaves_other_formulas_to_the_oracle(void **state) {
  (void)state;
  static const char *const formulas[] = {
      "columns(x[rows, cols]):\n    y = softmax(x, 0)\n",
      "scaled(x[rows, cols]):\n    y = softmax(2 * x, -1)\n",
      "shared(a[batch, m, k], b[k, n]):\n    c = a @ b\n",
      "row_bias(a[m, k], b[k, n], bias[m, 1]):\n    c = a @ b + bias\n",
      "one_bias(a[m, k], b[k, n], bias[1]):\n    c = a @ b + bias\n",
      "swapped(a[m, batch, k], b[batch, k, n]):\n    c = transpose(a, 0, 1) @ b\n"};
  for (int i = 0; i < KD_COUNT(formulas); i++) {
    const score total = screen_calls(formulas[i], 100);
    assert_true(total.calls > 50 && total.cleared == 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_clears_what_is_right_and_nothing_else),
      cmocka_unit_test(it_leaves_other_formulas_to_the_oracle),
  };
  return cmocka_run_group_tests_name("formula screen", tests, NULL, NULL);
}
