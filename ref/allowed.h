/* A set of allowed answers for one output element. A zeroed one allows nothing. */
#ifndef KD_REF_ALLOWED_H
#define KD_REF_ALLOWED_H

#include "base/dtype.h"

enum { KD_MAX_RANGES = 16 };

typedef struct {
  long double low, high;
} kd_range;

typedef struct {
  bool nan;
  bool
      abridged; /* it was given more ranges than it can hold, so that its last one covers several */
  int count;
  kd_range ranges[KD_MAX_RANGES];
} kd_allowed;

/* Cheaper than zeroing it. */
static inline void kd_allow_nothing(kd_allowed *allowed) {
  allowed->nan = allowed->abridged = false;
  allowed->count = 0;
}
void kd_allow_range(kd_allowed *allowed, long double low, long double high);
/* One value, which may be NaN. */
void kd_allow(kd_allowed *allowed, long double value);
void kd_allow_nonfinite(kd_allowed *allowed); /* NaN and both infinities */
/* +0 equals -0, and all NaNs are alike. */
bool kd_allows(const kd_allowed *allowed, long double value);

/* "3", "3 or nan", "0.99 to 1.01" */
void kd_print_allowed(FILE *out, kd_dtype dtype, const kd_allowed *allowed);
/* The same for a list or a grid: "3|nan", and "~1" for a range, by the shortest number in it. */
void kd_print_briefly(FILE *out, kd_dtype dtype, const kd_allowed *allowed);

#endif
