/* The sizes that a summary gives, from the tallies of several workers. */
#include <stdlib.h>

#include "case/formula/usage.h"
#include "check/tally.h"
#include "graph/registry.h"
#include "tests/unit/cases.h"

static void add_call(kd_tally *tally, const char *op, double length) {
  kd_shape shape = kd_formula_shape(kd_op_named(op));
  shape.dtype = KD_F32;
  shape.variable[0] = length;
  kd_tally_call(tally, &shape, kd_shape_features(&shape), KD_PASSED);
}

static void a_worker_that_starts_with_the_gradient_counts_too(void **state) {
  (void)state;
  kd_tally *total = kd_allocate(2, sizeof *total), *worker = total + 1;
  add_call(total, "relu", 2);
  add_call(worker, "relu_grad", 3);
  add_call(worker, "relu", 500);
  kd_tally_merge(total, worker);
  char *sizes = kd_tally_sizes(total);
  assert_string_equal(sizes, "n from 2 to 500");
  free(sizes);
  free(total);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_worker_that_starts_with_the_gradient_counts_too)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
