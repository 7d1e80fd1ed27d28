/* What a correct kernel may give for a floating-point sum. docs/bounds.md derives the bound. */
#ifndef KD_REF_SUM_H
#define KD_REF_SUM_H

#include "case/profile.h"
#include "ref/allowed.h"

typedef struct {
  int64_t terms;               /* that are finite and not zero */
  long double low, high;       /* their total; these differ only if some terms are optional */
  long double magnitude;       /* the total of their magnitudes */
  long double rising, falling; /* the magnitudes of the positive and negative ones, undivided */
  unsigned certain, possible;  /* which of NaN, Inf and -Inf are among the terms */
  long double slack;           /* a further error that a concession allows */
} kd_sum;

/* How a sum's terms came about. The value is how many roundings it is granted, less its terms. */
typedef enum { KD_AS_GIVEN = -1, KD_MULTIPLIED = 0, KD_DIVIDED = 6 } kd_terms;

/* The term is value / divisor. */
void kd_sum_add(kd_sum *sum, long double value, int64_t divisor);
/* A term that may be in the sum or not. */
void kd_sum_add_optional(kd_sum *sum, long double value);

/* The type in which a kernel may keep a sum. */
static inline kd_dtype kd_accumulator(kd_dtype dtype, const kd_rules *rules) {
  return kd_dtypes[dtype].bytes == 2 && !rules->of[KD_ACCUMULATE] ? KD_F32 : dtype;
}
static inline bool kd_uses_tf32(kd_dtype dtype, const kd_rules *rules) {
  return dtype == KD_F32 && rules->of[KD_MULTIPLY];
}

/* (1 + u)^m - 1: the relative error of m roundings. */
double kd_growth(double u, int64_t m);

/* Adds the sum's possible results to `allowed`.  */
void kd_allow_sum(kd_allowed *allowed, const kd_sum *sum, kd_terms terms, kd_dtype dtype,
                  const kd_rules *rules);

#endif
