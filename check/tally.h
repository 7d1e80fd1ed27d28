/* What a target was sent, and what came of it. It holds no pointers. */
#ifndef KD_CHECK_TALLY_H
#define KD_CHECK_TALLY_H

#include "case/feature.h"
#include "worker/verdict.h"

/* The values of one size or attribute in the calls that were taken. */
typedef struct {
  int64_t least, most, step; /* each is a multiple of the step */
  int64_t refusals;          /* of calls outside that, since it last widened */
} kd_span_taken;

typedef struct {
  int64_t passed, failed;
} kd_judged;

enum { KD_SPANS = 11, KD_RESOLUTION_STEPS = 160 /* three to an octave, down from 1 */ };

typedef struct {
  int64_t cases, skipped;
  int64_t unjudged;              /* of the skipped calls, those that the target did not refuse */
  int64_t disputed;              /* as in kd_verdict */
  char dispute[KD_DISPUTE_SIZE]; /* the shortest of them that has its values */
  char limit[KD_LIMIT_SIZE];
  kd_op spanned; /* the formula whose sizes are in `spans`, which is the first that was taken */
  kd_features tested, failed; /* of the calls that were judged, and of the wrong ones */
  kd_op_set tested_ops, failed_ops;
  kd_judged judged[KD_OPS][KD_DTYPES][KD_TIERS];
  kd_features passed[KD_OPS]; /* of each operator's right ones that were not empty */
  /* For each operator, a judged call with a real window, in a float type if any had one. Its
   * operator is 0 if there was none. */
  kd_shape examples[KD_OPS];
  unsigned families; /* that have spans, a bit for each */
  kd_span_taken spans[KD_FAMILIES][KD_SPANS];
  /* How many calls had each resolution, for each operator and float type. */
  uint32_t resolutions[KD_OPS][KD_BF16][KD_RESOLUTION_STEPS];
} kd_tally;

/* Adds a verdict's counts. */
void kd_tally_count(kd_tally *tally, const kd_verdict *verdict);
/* Notes what one call was like. `features` are those of its shape and, if it was judged, its
 * values. */
void kd_tally_call(kd_tally *tally, const kd_shape *shape, kd_features features,
                   kd_outcome outcome);
/* Notes a call's resolution, as its verdict gives it. */
void kd_tally_resolution(kd_tally *tally, const kd_shape *shape, double resolution);
/* The relative error that one call in ten would have shown, in the operator where that is largest.
 * 0 if no call of those operators and that type had a resolution. */
double kd_resolution_of(const kd_tally *tally, kd_op_set ops, kd_dtype dtype);
void kd_tally_merge(kd_tally *total, const kd_tally *part);

/* "rows from 1 to 9 and cols=4": the sizes of the judged calls. The caller frees the text, which is
 * empty if there were none. */
char *kd_tally_sizes(const kd_tally *tally);
/* "in pooling it took only kernel=3": the limits outside which it went on refusing calls. The
 * caller frees the text, which is empty if there are none. */
char *kd_tally_limits(const kd_tally *tally);

#endif
