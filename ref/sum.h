/* What a correct kernel may give for a floating-point sum. docs/bounds.md derives the bound. */
#ifndef KD_REF_SUM_H
#define KD_REF_SUM_H

#include "core/profile.h"
#include "ref/allowed.h"

typedef struct {
  int64_t terms;               /* that are finite and not zero */
  long double low, high;       /* their total; these differ only if some terms are optional */
  long double magnitude;       /* the total of their magnitudes */
  long double rising, falling; /* the magnitudes of the positive and negative ones, undivided */
  unsigned certain, possible;  /* which of NaN, Inf and -Inf are among the terms */
} kd_sum;

/* The term is value / divisor. */
void kd_sum_add(kd_sum *sum, long double value, int64_t divisor);
/* A term that may be in the sum or not. */
void kd_sum_add_optional(kd_sum *sum, long double value);

/* Adds the sum's possible results to `allowed`. A sum that `divides` is granted more roundings. */
void kd_allow_sum(kd_allowed *allowed, const kd_sum *sum, bool divides, kd_dtype dtype,
                  const kd_rules *rules);

#endif
