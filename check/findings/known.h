/* What a run knows of a target's failures, so that it spends no time on them. It holds no pointers.
 */
#ifndef KD_CHECK_FINDINGS_KNOWN_H
#define KD_CHECK_FINDINGS_KNOWN_H

#include "check/findings/finding.h"

enum { KD_MOST_KNOWN = 256 };

/* The features that some calls had and lacked, and the powers of two that their sizes reached. */
typedef struct {
  kd_features with, without;
  uint64_t sizes[5];
} kd_variety;

typedef struct {
  kd_identity identity;
  int hits;
  int64_t rest;      /* cases like it that are yet to be passed over, after one killed a worker */
  kd_variety shrunk; /* of the failures like it that have been shrunk */
} kd_known_failure;

typedef struct {
  int count;
  kd_known_failure failures[KD_MOST_KNOWN];
  /* Under a baseline a known failure may hide a new one, so those like it go on being shrunk. Each
   * call earns credit for that, and each shrinking spends some. */
  bool doubts;
  int64_t credit;
  kd_features dropped[KD_OPS]; /* every call with one of these fails */
  bool has_dropped;
  /* Failures yet to be passed over, after looking into some brought no news. */
  int64_t wait[KD_OPS][KD_KINDS];
} kd_known;

/* Whether to run a call, given its shape's features. */
bool kd_known_lets_run(kd_known *known, const kd_case *call, kd_features features);
/* The operators of which every call fails. */
kd_op_set kd_known_hopeless(const kd_known *known);
/* Whether the failure of this call deserves a look. It changes nothing if so. */
bool kd_known_is_news(kd_known *known, const kd_case *call, const kd_verdict *verdict);
/* Notes that a failure was shrunk, and needs these features. False if it was expected. */
bool kd_known_add(kd_known *known, const kd_case *call, const kd_verdict *verdict,
                  kd_identity shrunk);

#endif
