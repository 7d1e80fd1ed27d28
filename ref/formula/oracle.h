/* The allowed answers of a formula's call. A large call is worked out a block at a time, cut along
 * the sizes that nothing is summed over, so that memory stays small. */
#ifndef KD_REF_FORMULA_ORACLE_H
#define KD_REF_FORMULA_ORACLE_H

#include "case/case.h"
#include "case/profile.h"
#include "ref/allowed.h"

typedef struct kd_oracle kd_oracle;

/* It borrows the case. */
kd_oracle *kd_oracle_new(const kd_case *call, const kd_rules *rules);
void kd_oracle_free(kd_oracle *oracle);

/* Adds to `allowed`. False if the call is too large, in which case that is everything. */
bool kd_oracle_allow(kd_oracle *oracle, kd_operand output, int64_t element, kd_allowed *allowed);

typedef struct {
  /* Hears of each element that may be wrong. Returns whether to go on. */
  bool (*suspect)(void *context, kd_operand output, int64_t element);
  void *context;
  bool screens; /* a block that the screen clears is not worked out, and gives no resolution */
  /* Counts of the elements whose interval says something, and of the others. */
  int64_t judged, unjudged;
  double resolution; /* the least relative error that one of them would have shown; or 0 */
} kd_scan;

/* Goes through an output; where that would take long, through a sample of its blocks. */
void kd_oracle_scan(kd_oracle *oracle, kd_operand output, const kd_values *values, kd_scan *scan);

/* What an exact kernel would give for an output, or for one that a gradient is given as saved. The
 * caller frees it. False, with nothing to free, if the call is too large. */
bool kd_exact_values(const kd_case *call, const kd_rules *rules, kd_operand operand,
                     kd_values *values);

#endif
