/* What came of running a sequence. It holds no pointers, since it crosses between processes. */
#ifndef KD_WORKER_VERDICT_H
#define KD_WORKER_VERDICT_H

#include "case/case.h"
#include "case/feature.h"
#include "ref/allowed.h"

/* In the order in which they apply. */
typedef enum {
  KD_OUT_OF_BOUNDS,
  KD_RACE,
  KD_CRASH,
  KD_HANG,
  KD_CALL_FAILED,
  KD_REJECTED_VALID,
  KD_ACCEPTED_INVALID,
  KD_WRONG_SHAPE,
  KD_INPUT_MODIFIED,
  KD_UNWRITTEN,
  KD_NONDETERMINISTIC,
  KD_WRONG_GRADIENT,
  KD_WRONG_NAN,
  KD_WRONG_VALUE,
  KD_WRONG_ARGMAX,
  KD_KINDS
} kd_kind;

extern const char *const kd_kind_names[KD_KINDS], *const kd_kind_meanings[KD_KINDS];
/* KD_KINDS if there is none of that name. */
kd_kind kd_kind_named(const char *name);
/* Whether it costs the worker its life. */
static inline bool kd_is_fatal(kd_kind kind) { return kind <= KD_CALL_FAILED; }

typedef enum {
  KD_PASSED,  /* at least one call was judged, and none was wrong */
  KD_REFUSED, /* the target took no call */
  KD_GAVE_UP, /* unjudged: for lack of time, of memory or of a bound, or the run was interrupted */
  KD_FOUND
} kd_outcome;

enum {
  KD_NEAR = 3,
  KD_NEAR_SPAN = 2 * KD_NEAR + 1,
  KD_OUTPUT_SIZE = 4096,
  KD_DISPUTE_SIZE = 1024,
  KD_LIMIT_SIZE = 160
};

typedef struct {
  kd_outcome outcome;
  int judged, skipped; /* calls */
  int unjudged;        /* of the skipped ones, those that the target did not refuse */
  int disputed;        /* of those, the ones on which the target's own reference was wrong too */
  char dispute[KD_DISPUTE_SIZE]; /* the latest of them */
  char limit[KD_LIMIT_SIZE];     /* that the target told of in the latest call; or empty */
  /* The least relative error that the latest call would have shown, if it passed on ordinary values
   * and that was worked out; or 0. */
  double resolution;
  kd_features values; /* of the latest call */

  /* The rest holds for KD_FOUND. The message also gives the reason for a refusal. */
  kd_kind kind;
  int call; /* in the sequence */
  char message[KD_MESSAGE_SIZE + 256];
  /* A concession would allow it. Such a failure is common where it occurs at all, so it must never
   * stand for one that no concession allows. */
  bool excusable;
  bool refused; /* it is a call that the target took before, and its worker may take no more */
  bool sized;   /* the target worked out these pooled sizes */
  int64_t size[KD_MAX_RANK];
  bool located; /* one output element is to blame */
  kd_operand operand;
  int64_t element;
  uint64_t got;
  kd_allowed allowed;
  /* The output up to KD_NEAR places from that element along each axis that is drawn, if it is
   * known. */
  bool has_near;
  uint64_t near[KD_NEAR_SPAN][KD_NEAR_SPAN][KD_NEAR_SPAN];
  char output[KD_OUTPUT_SIZE]; /* the last that the target printed, after a fatal kind */
} kd_verdict;

/* Three axes from this one are drawn: the spatial ones, or a padded tensor's last. Of a formula's
 * output it is the last two. */
static inline int kd_first_drawn_axis(const kd_shape *shape, kd_operand output) {
  if (kd_is_formula(shape->op))
    return (int)kd_min(kd_max(0, kd_operand_axes(shape, output) - 2), KD_AXES - KD_MAX_SPATIAL);
  return shape->padded_axes ? (int)kd_max(0, shape->padded_axes - KD_MAX_SPATIAL) : KD_SPATIAL;
}

/* A worker that dies after its last call has counted past it. */
static inline const kd_case *kd_failing_call(const kd_sequence *sequence,
                                             const kd_verdict *verdict) {
  return &sequence->calls[kd_min(verdict->call, sequence->count - 1)];
}

/* Sets the outcome to KD_FOUND, with nothing located. Returns false, for `return kd_found(...)`. */
bool kd_found(kd_verdict *verdict, kd_kind kind, const char *format, ...) KD_PRINTF(3, 4);
/* Turns a refusal into a finding, for a call that the target has taken before. Returns KD_FOUND. */
kd_outcome kd_found_refusal(kd_verdict *verdict);
/* Gives a finding another kind, and puts a remark after its message. */
void kd_reclassify(kd_verdict *verdict, kd_kind kind, const char *remark);

#endif
