/* What the libFuzzer harnesses share. */
#ifndef KD_TESTS_FUZZ_HARNESS_H
#define KD_TESTS_FUZZ_HARNESS_H

#include <stdlib.h>

#include "graph/op.h"

static inline void require(bool condition, const char *what, const char *detail) {
  if (condition) return;
  fprintf(stderr, "%s:\n%s\n", what, detail);
  abort();
}

/* The registry is small, and what one input leaves in it would change how the next is read. */
static inline void forget_formulas(void) {
  while (kd_op_count > KD_FIRST_FORMULA) {
    kd_op_info *info = &kd_ops[--kd_op_count];
    if (info->origin != KD_BUILT_IN && !info->forward) free((char *)info->source);
    free(info->formula);
    *info = (kd_op_info){0};
  }
}

#endif
