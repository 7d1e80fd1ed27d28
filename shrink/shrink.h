/* Makes a failing sequence as small and plain as single steps can, without drawing new data. */
#ifndef KD_SHRINK_SHRINK_H
#define KD_SHRINK_SHRINK_H

#include "case/case.h"

typedef enum {
  KD_STILL_FAILS, /* in the way that matters */
  KD_NOW_PASSES,
  KD_NEITHER, /* it was refused, or it fails in another way */
  KD_OUT_OF_TIME
} kd_trial;

typedef struct {
  kd_trial (*run)(void *context, const kd_sequence *candidate);
  void *context;
} kd_tester;

/* The sequence fails at its last call, and still does afterwards. */
void kd_shrink(kd_sequence *sequence, kd_tester tester);
/* The same, but a smaller shape is also tried with the values in other places. That takes several
 * times as long, and gets past a step that only crops the wrong cell. */
void kd_shrink_further(kd_sequence *sequence, kd_tester tester);

/* "without NaN; with c=7": single changes after which it passes. NULL if there are none; otherwise
 * the caller frees it. */
char *kd_nearest_passing(const kd_sequence *sequence, kd_tester tester);

#endif
