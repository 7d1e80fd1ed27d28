/* The formula language's errors and limits, what a --where condition means, and the search for
 * sizes that meet one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/lexer.h"
#include "case/formula/usage.h"
#include "graph/gradient.h"
#include "graph/parse.h"
#include "graph/statement.h"

#include <cmocka.h>

static kd_formula formula;

static void parse(const char *text) {
  kd_error error;
  if (!kd_parse_formula(text, 0, &formula, &error)) fail_msg("%s", error.text);
}

static void require_error(bool fine, const kd_error *error, const char *text, const char *wanted) {
  if (fine || !strstr(error->text, wanted) || (wanted[1] == ':' && *error->text != *wanted))
    fail_msg("%.200s\ngave: %s\nand not: %s", text, fine ? "no error" : error->text, wanted);
}

static void refused(const char *text, const char *wanted) {
  kd_error error;
  require_error(kd_parse_formula(text, 0, &formula, &error), &error, text, wanted);
}

#define Y "f(x[m, n], w[n]):\n  y = " /* what follows is at 2:7 */

static void errors_give_line_column_and_cause(void **state) {
  (void)state;
  static const char *const rows[][2] = {
      {"", "1:1: the operator's name is missing"},
      {"f(x[n])\n  y = x", "1:8: ':' is missing at the end of the line"},
      {"f(x[n], X[n]): y = x", "1:9: there is already something named 'x'"},
      {"f(dtype[n]): y = 1", "1:3: 'dtype' is a key of every case"},
      {"f(x[0]): y = x", "1:5: a length must be a whole number from 1"},
      {"f(x[n], w[min(n, 5)]): y = x", "1:11: a length may only add"},
      {"f(x[n ** 999]): y = x", "1:5: this length is too large"},
      {"f(x[n], a = x): y = x", "1:9: the value of a must be made of sizes"},
      {"f(x[n], i[n] in n | j): y = x", "1:21: give an attribute"},
      {"f(x[n]) -> z:\n  y = x", "1:12: no line gives the output z"},
      {"f(x[n]):\n", "2:1: there is no output"},
      {"f(x[n]):\n  n = x", "2:3: n is given by the call"},
      {"f(x[n]):\n  x = sum(x)", "2:3: x is written in place"},
      {"f(x[4]):\n  y = x[2:9]", "2:8: an index must be a whole number within"},
      {"f(x[4]):\n  y = x[-5]", "2:8: an index must be a whole number within"},
      {"# \xc3\xa9\n\nf(x[n]):\n  y = (x +\n    z)",
       "5:5: nothing is named 'z'; the names are: n x"},
      {Y "x +", "2:10: a value is missing at the end of the text"},
      {Y "(x", "2:9: ')' is missing"},
      {Y "x w", "2:9: the end of the line should come here, not 'w'"},
      {Y "x $ w", "2:9: '$' has no meaning here"},
      {Y "2x", "2:7: '2x' is not a number"},
      {Y "expp(x)", "2:7: there is no function 'expp'; they are: abs"},
      {Y "exp(x, w)", "2:7: exp takes at most 1 argument"},
      {Y "x.T + w", "2:11: [n, m] and [n] do not broadcast together"},
      {Y "x @ x", "2:9: [m, n] and [m, n] differ along the axis"},
      {Y "1 + minimum(x.T, w)", "2:11: [n, m] and [n] do not broadcast"},
      {Y "x % 2", "2:9: this is for sizes and attributes"},
      {Y "0 < x < 1", "2:13: comparisons do not chain"},
      {Y "sum(x)", "2:7: give the axis"},
      {Y "sum(x, 2)", "2:7: an axis is a number from -2 to 1"},
      {Y "argmin(x, w)", "2:7: an axis is a number"},
      {Y "sum(x, -1) * sum(x.T, 0, keepdims=False)", "2:18: [m, 1] and [m] would make an outer"},
      {Y "var(x, -1, ddof=1)", "2:18: no function takes ddof="},
      {Y "normalize(x, axis=0)", "2:7: eps= belongs in normalize(x, eps, axis)"},
      {Y "argmax(x, 0) + 1", "2:20: an argmax can only be an output"},
      {Y "reshape(x, m, m)", "2:7: [m, n] and [m, m] differ in their number of elements"},
      {Y "x[0, 0, 0]", "2:8: there are more indexes than axes"},
      {Y "x[w]", "2:8: an index must be made of sizes"},
      {Y "x[::-1]", "2:8: a step must be a whole number from 1"},
      {Y "w[:min(n, 1)]", "2:8: a length may only add"},
      {Y "m + 1", "2:3: nothing uses y, and it depends on no input"},
      {Y "x\nmistake \"m\": z = x", "3:1: a mistake stands for an earlier line"},
      {Y "x\nmistake \"m\": y = q", "3:18: nothing is named 'q'"},
  };
  for (int i = 0; i < KD_COUNT(rows); i++) refused(rows[i][0], rows[i][1]);
}

/* In `each`, a # stands for the turn, from 1. */
static char *repeated(const char *head, const char *each, const char *tail, const char *closing,
                      int count) {
  char *text;
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  fputs(head, out);
  for (int turn = 1; turn <= count; turn++)
    for (const char *at = each; *at; at++) *at == '#' ? fprintf(out, "%d", turn) : fputc(*at, out);
  fputs(tail, out);
  for (int turn = 1; turn <= count; turn++) fputs(closing, out);
  fclose(out);
  return text;
}

static void each_limit_is_reached_and_not_passed(void **state) {
  (void)state;
  static const struct {
    const char *head, *each, *tail, *closing;
    int most;
    const char *error;
  } rows[] = {
      {"f(x[n]): y = x", " ", "", "", 16384 - 15, "limited to 16 KiB"},
      {"f(x[n]): y = x", " + x", "", "", 1020, "limited to 1024 steps"},
      {"f(x[n]", ", x#[n]", "): y = x", "", 14, "at most 16 tensors"},
      {"f(x[n]", ", n#", "): y = x", "", 15, "at most 16 sizes"},
      {"f(x[n]", ", a# = 1", "): y = x", "", 8, "at most 8 attributes"},
      {"f(x[n], a = 0", " | #", "): y = x", "", 63, "at most 64 values"},
      {"f(x[n", ", n#", "]): y = x", "", 7, "at most 8 axes"},
      {"f(x[n]): y = x[", "None, ", ":]", "", 7, "at most 8 axes"},
      {"f(x[n]) -> y: y = x", "; t# = x", "", "", 509, "limited to 512 names"},
      {"f(x[n]): y = x", "\nmistake \"#\": y = x", "", "", 8, "at most 8 mistakes"},
      {"f(x[n]): ", "y", " = x", "", 31, "more than 31 letters"},
      {"f(x[n]): y = ", "(", "x", ")", 31, "nest at most 32 deep"},
      {"f(x[n]): y = ", "exp(", "x", ")", 31, "nest at most 32 deep"},
      {"f(x[n]): y = ", "-", "x", "", 62, "nest at most 32 deep"},
      {"f(x[n]): y = ", "n ? x : ", "x", "", 62, "nest at most 32 deep"},
  };
  for (int i = 0; i < KD_COUNT(rows); i++) {
    const int counts[] = {rows[i].most, rows[i].most + 1, 100000};
    for (int turn = 0; turn < KD_COUNT(counts); turn++) {
      char *text =
          repeated(rows[i].head, rows[i].each, rows[i].tail, rows[i].closing, counts[turn]);
      if (turn == 0)
        parse(text);
      else
        refused(text, turn == 1 ? rows[i].error : "limited to 16 KiB");
      free(text);
    }
  }
}

/* Each line doubles the paths to n or to x, so following them all would never end. */
static void shared_steps_are_followed_once(void **state) {
  (void)state;
  char *text = repeated("f(x[n]):\n  k = n; t = x", "\n  k = (k + k) / 2; t = t * t",
                        "\n  y = t[:k - 1]", "", 60);
  kd_error error;
  parse(text);
  free(text);
  assert_true(kd_differentiate(&formula, &error));
  assert_int_equal(kd_broken_condition(&formula, (const double[KD_VARIABLES]){5}), KD_ZERO);
}

/* For all but small n this start is lost in rounding, so its length passes for that of w. */
static void no_call_may_slice_past_the_end(void **state) {
  (void)state;
  parse("f(x[n], w[n - 1]): y = x[64 / n ** 5 : n - 1] * w");
  assert_int_not_equal(kd_broken_condition(&formula, (const double[KD_VARIABLES]){2}), KD_ZERO);
}

static void a_gradient_has_limits_of_its_own(void **state) {
  (void)state;
  static const char *const rows[][2] = {
      {"f(x[n], dx[n]): y = x", "needs the name dx, which is taken"},
      {"f(x[n]): i = argmax(x)", "f has no gradient"},
      {"f(a[n], b[n], c[n], e[n], g[n], h[n], i[n], j[n]): y = a", "limit of 16 tensors"},
  };
  kd_error error;
  for (int i = 0; i < KD_COUNT(rows); i++) {
    parse(rows[i][0]);
    require_error(kd_differentiate(&formula, &error), &error, rows[i][0], rows[i][1]);
  }
}

static void files_read_alike_however_they_are_saved(void **state) {
  (void)state;
  static const char *const texts[] = {
      "f(x[n]):\n    y = x - 1\n", "\357\273\277f(x[n]):\r\n\ty = x - 1\r\n",
      "f(x[n]):\r  y = x - 1", "\n\ndef f(x[n],):  # note\n\n y = x \\\r\n - 1;",
      "f(x[n]):\n\xc2\xa0y = x \xe2\x88\x92 1"};
  parse(texts[0]);
  const int nodes = formula.node_count;
  for (int i = 1; i < KD_COUNT(texts); i++) {
    int line;
    char *plain = kd_plain_text(texts[i], strlen(texts[i]), &line);
    parse(plain);
    free(plain);
    assert_int_equal(formula.node_count, nodes);
    assert_int_equal(formula.nodes[nodes - 1].primitive, KD_NODE_SUBTRACT);
  }
}

#define PRODUCT "f(a[m, k], b[k, n], eps = 0.5 | 0.25, flag = 0 | 1): c = a @ b"

static void restrict_to(const char *statement, const char *where) {
  kd_error error;
  parse(PRODUCT);
  if (!kd_restrict(&formula, (kd_restriction){statement, where, NULL}, &error))
    fail_msg("%s: %s", where, error.text);
}

static bool all_hold(const double *variables) {
  bool hold = true;
  for (int i = 0; i < formula.condition_count + formula.usage.conditions; i++)
    hold &= fabs(kd_number_of(&formula, formula.conditions[i], variables)) > 0;
  return hold;
}

/* The compiler says what each means. */
// clang-format off
#define CONDITIONS(X) \
  X(n % 8 == 0 && m <= 4) X(m < 3 || n > 9 && k == 2) X(!(n & (n - 1))) X(n & 1 == 0) \
  X(n / 4 * 4 == n) X(n / 4.0 * 4 == n) X(n / 2 > 1e0 * m / 2) X((m - n) / 2 == -1) \
  X((m - n) % 3 == -1) X((n & ~3) == n) X(~n + m < -4) X((m | n) % 2 == 0) X(m ^ n & k | 1 ^ m) \
  X(n >> 1 == m) X((m - n) >> 1 == -1) X(1 << m + 1 > n * k) X((1 << m) / 3 == n) X(!m + 1 == n) \
  X(m < n < k) X(m == n == k) X(m < n == n < k) X(m - n - k > -5) X(m / n / k * 2 % 3) \
  X((m > 2 && n) == 1) X((m > 2 || n) + (k && m) == 2) X(m && (n > 3 && k - 2)) \
  X(m > 3 ? n % 2 : k > 3 ? n % 3 : 0) X((m && (n > 2 ? k : 0)) == 1) X(n >= 0x8 && m != 2UL) \
  X((size_t)m * n < 20u) X((int)(n * 0.3) == 1) X((long)(n * eps) / 2 == 1) X((eps > 0) / 2 + n > 3) \
  X(eps * n >= 2.5f) X((eps ? n : m) / 2 == 1) X(-n / 2 == -m) X(n % k == 0 && true)
// clang-format on

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wlogical-not-parentheses"

static void conditions_mean_what_they_do_in_c(void **state) {
  (void)state;
#define TEXT(condition) #condition,
#define TRUTH(condition) (condition) != 0,
  static const char *const texts[] = {CONDITIONS(TEXT)};
  for (int i = 0; i < KD_COUNT(texts); i++) {
    restrict_to(NULL, texts[i]);
    for (int sizes = 0; sizes < 12 * 12 * 4; sizes++) {
      const int m = 1 + sizes % 12, n = 1 + sizes / 12 % 12, k = 1 + sizes / 144;
      const double eps = 0.5, variables[KD_VARIABLES] = {m, k, n, [KD_FIRST_ATTRIBUTE] = eps};
      const bool truths[] = {CONDITIONS(TRUTH)}; // NOLINT: they are odd on purpose
      if (all_hold(variables) != truths[i])
        fail_msg("%s is %d in C at m=%d n=%d k=%d", texts[i], truths[i], m, n, k);
    }
  }
}

static void a_bad_condition_is_refused(void **state) {
  (void)state;
  char *deep = repeated("", "(", "n", ")", 100000), *many = repeated("m", " && n != #", "", "", 48);
  const char *const rows[][2] = {
      {"", "--where:1:1: a value is missing"},
      {"n % 8 = 0", "--where:1:7: an operator such as == or && should come here"},
      {"cols > 1", "--where:1:1: nothing is named 'cols'; the names are: m k n eps flag"},
      {"a > 1", "nothing is named 'a'"},
      {"n == 010", "--where:1:6: write 010 without its leading 0"},
      {deep, "nest at most 32 deep"},
      {many, "at most 48 conditions"},
  };
  for (int i = 0; i < KD_COUNT(rows); i++) {
    kd_error error;
    parse(PRODUCT);
    require_error(kd_restrict(&formula, (kd_restriction){.where = rows[i][0]}, &error), &error,
                  rows[i][0], rows[i][1]);
  }
  free(deep);
  free(many);
}

/* The share of starts, in percent, from which it finds sizes that meet the condition. */
static int share_met(const char *statement, const char *where) {
  enum { STARTS = 100 };
  restrict_to(statement, where);
  uint64_t random = 1;
  int met = 0;
  for (int start = 0; start < STARTS; start++) {
    double variables[KD_VARIABLES] = {[KD_FIRST_ATTRIBUTE] = 0.5}, again[KD_VARIABLES];
    for (int size = 0; size < formula.sizes; size++)
      variables[size] = (double)(1 + kd_random_below(&random, 4 << kd_random_below(&random, 10)));
    if (!kd_fit_variables(&formula, variables, 1 << start % 3, false)) continue;
    met++;
    assert_true(all_hold(variables));
    memcpy(again, variables, sizeof again);
    assert_true(kd_fit_variables(&formula, again, 0, false));
    assert_memory_equal(again, variables, sizeof again);
    for (int size = 0; size < formula.sizes; size++)
      assert_true(variables[size] >= 1 && variables[size] == floor(variables[size]));
  }
  return met;
}

static void sizes_are_found_for_typical_conditions(void **state) {
  (void)state;
  static const char *const conditions[] = {
      "n % 8 == 0",
      "m % 128 == 0 && n % 128 == 0 && k % 32 == 0",
      "n % 6 == 0 && n % 4 == 0",
      "n % 32 == 1",
      "n % 4 != 0",
      "(n & 15) == 0",
      "(n & ~7) == n",
      "n / 16 * 16 == n",
      "m * n % 4 == 0",
      "n % m == 0",
      "n % (4 * k) == 0",
      "(n & (n - 1)) == 0",
      "!(n & (n - 1)) && n >= 32 && n <= 1024",
      "m == n",
      "m == n && n == k",
      "m == n && n % 16 == 0",
      "n == 2 * m",
      "k == m + n",
      "m <= n && n <= k",
      "n > 4096",
      "n <= 1024 && n % 32 == 0",
      "n >= 100 && n < 110",
      "m * n <= 1024",
      "n == 64 || n == 128 || n == 256",
      "n <= 32 || n % 32 == 0",
      "(m == 16 || m == 32) && n == 256 / m",
      "flag == 1 && eps < 0.3",
      "flag ? m == n : k == 7",
  };
  int missed = 0;
  for (int i = 0; i < KD_COUNT(conditions); i++) {
    const int share = share_met(NULL, conditions[i]);
    if (share < 75) print_error("%s is met from %d%% of starts\n", conditions[i], share), missed++;
  }
  assert_int_equal(missed, 0);
  assert_int_equal(share_met("f(c, a, b, m, n, k)", "m % 2 == 0 && k == n"), 100);
  assert_int_equal(share_met(NULL, "n % 2 == 0 && n % 4 == 1"), 0);
  assert_int_equal(share_met(NULL, "n < 1"), 0);
}

static void lowering_raises_no_size(void **state) {
  (void)state;
  restrict_to(NULL, "n % 8 == 0");
  double variables[KD_VARIABLES] = {3, 5, 23}, too_small[KD_VARIABLES] = {3, 5, 7};
  assert_true(kd_fit_variables(&formula, variables, 0, true));
  assert_true(variables[0] == 3 && variables[1] == 5 && variables[2] == 16);
  assert_false(kd_fit_variables(&formula, too_small, 0, true));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(errors_give_line_column_and_cause),
      cmocka_unit_test(each_limit_is_reached_and_not_passed),
      cmocka_unit_test(shared_steps_are_followed_once),
      cmocka_unit_test(no_call_may_slice_past_the_end),
      cmocka_unit_test(a_gradient_has_limits_of_its_own),
      cmocka_unit_test(files_read_alike_however_they_are_saved),
      cmocka_unit_test(conditions_mean_what_they_do_in_c),
      cmocka_unit_test(a_bad_condition_is_refused),
      cmocka_unit_test(sizes_are_found_for_typical_conditions),
      cmocka_unit_test(lowering_raises_no_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
