/* Findings, and telling one from another. */
#ifndef KD_CHECK_FINDINGS_FINDING_H
#define KD_CHECK_FINDINGS_FINDING_H

#include "case/feature.h"
#include "worker/verdict.h"

typedef struct {
  kd_features features; /* that the shrunk case could not lose */
  kd_op op;
  kd_kind kind;
  bool excusable; /* as in kd_verdict */
} kd_identity;

/* It owns its sequence and texts, any of which but `message` may be NULL. */
typedef struct kd_finding {
  kd_identity identity;
  kd_sequence sequence; /* its last call is the wrong one */
  kd_verdict verdict;
  char *message;
  char *drawing;            /* whole lines */
  char *passes;             /* the nearest cases that do */
  char *diagnosis;          /* what else experiments have shown */
  char *option;             /* a setting that would allow it */
  char *rules;              /* the settings that it breaks, which are stored with it */
  struct kd_extent *extent; /* from kd_measure_extents; or NULL */
  bool stands_alone; /* it speaks of more than its own case, so that no other may stand for it */
  /* Another finding that is likely to be the same fault, under which this one is reported. */
  struct kd_finding *leader;
  bool leads; /* it is another's leader */
  /* From kd_find_causes, if it is reported: */
  const struct kd_finding *cause; /* the first that is likely to have its cause; perhaps itself */
  int place;                      /* among those that are reported */
  char *file;                     /* where it is stored */
  int64_t stamp;                  /* of that file, if this run made it */
  bool replaced; /* a simpler finding covers it; it is kept only until its file is dealt with */
  bool known;    /* the baseline lists it */
} kd_finding;

typedef struct {
  kd_finding **all; /* in the order in which they were found, until kd_find_causes */
  int count;
  bool groups; /* not all of them stand alone */
  bool exact;  /* one covers another only if they are the same fault, as a baseline needs */
} kd_findings;

/* Takes over the sequence, and leaves it empty. */
kd_finding *kd_finding_new(kd_sequence *sequence, const kd_verdict *verdict);
void kd_finding_free(kd_finding *finding);
/* Replaces its message, which the arguments may include. */
void kd_finding_say(kd_finding *finding, const char *format, ...) KD_PRINTF(2, 3);
/* As kd_shape_elements. */
int64_t kd_finding_elements(const kd_finding *finding);
static inline kd_tier kd_finding_tier(const kd_finding *finding) {
  return kd_tier_of(kd_value_features(kd_last_call(&finding->sequence)));
}
static inline bool kd_is_reported(const kd_finding *finding) {
  return !finding->leader && !finding->replaced;
}

/* Whether a failure with these features is to be expected, given that identity. */
static inline bool kd_explains(const kd_identity *identity, kd_op op, kd_kind kind,
                               kd_features features) {
  return identity->op == op && identity->kind == kind && kd_within(identity->features, features);
}

/* Whether a shrunk failure is not much larger than an earlier one's shape. One that stays larger is
 * another fault, even if it has the features of the first. */
bool kd_needs_no_more(const kd_finding *finding, const kd_shape *earlier);

/* Whether the list has a finding that makes this one no news. */
bool kd_findings_cover(const kd_findings *findings, const kd_finding *finding);
/* Takes over the finding, and marks those that it replaces. The list then needs regrouping. */
void kd_findings_add(kd_findings *findings, kd_finding *finding);
void kd_findings_regroup(kd_findings *findings);
int kd_findings_reported(const kd_findings *findings);
/* One fault often shows in several operators and kinds. Once the list is complete, this guesses
 * which, and puts the gravest first, for readers. */
void kd_find_causes(kd_findings *findings);
/* Of those that are reported, how many no baseline lists. */
static inline int kd_findings_new(const kd_findings *findings) {
  int count = 0;
  for (int i = 0; i < findings->count; i++)
    count += kd_is_reported(findings->all[i]) && !findings->all[i]->known;
  return count;
}
void kd_findings_free(kd_findings *findings);

#endif
