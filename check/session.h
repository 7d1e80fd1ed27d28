/* One target being checked: what it offers, the rules it is held to, and what has been found. */
#ifndef KD_CHECK_SESSION_H
#define KD_CHECK_SESSION_H

#include "check/findings/known.h"
#include "check/learner.h"
#include "check/tally.h"
#include "gen/probes.h"
#include "shrink/shrink.h"
#include "worker/recheck.h"
#include "worker/runner.h"

/* What the user asked for. */
typedef struct {
  kd_loading loading;
  const char *offers; /* in place of the target's own, or NULL */
  kd_op_set only_ops; /* from --ops or --op */
  kd_features only;   /* from --dtypes and --values */
  unsigned tiers;     /* from --values */
  kd_profile profile;
  double timeout; /* for one call; 0 lets the target's pace decide */
  bool fail_fast;
} kd_settings;

typedef struct kd_session kd_session;

/* Any may be NULL. */
typedef struct {
  void (*on_progress)(kd_session *session, const char *doing);       /* many times a second */
  void (*on_findings)(kd_session *session);                          /* whenever they change */
  bool (*is_listed)(kd_session *session, const kd_finding *finding); /* in the baseline */
} kd_observer;

/* The control of an experiment: plain calls of an operator that the target gets right: their type,
 * layout and rank. */
typedef struct {
  bool sought;
  kd_features features; /* nothing if there are none */
  kd_features cleared;  /* features with which some calls pass too */
} kd_control;

struct kd_session {
  const kd_settings *settings;
  kd_observer observer;
  kd_plugin plugin;
  kd_host host;
  kd_runner runner;
  kd_description description;
  kd_op_set offered_ops, allowed_ops; /* the second of each also heeds the settings */
  kd_features offered, allowed;
  kd_op_set doubtful;  /* it answers these wrongly, and may never have heard of them */
  kd_op_set required;  /* without these the run is no pass */
  kd_profile declared; /* by the target and the user */
  kd_profile profile;  /* in force */
  kd_profile shown;    /* the same, less the conventions that no call could show */
  unsigned probed;     /* a bit for each kd_option */
  uint32_t loses_nan;  /* the value of `nan` that it follows and has not declared; or 0 */

  double shrink_seconds; /* for one finding */
  kd_findings findings;
  kd_known known;
  int fruitless[KD_OPS][KD_KINDS]; /* failures looked into for no news */
  kd_control controls[KD_OPS];
  bool hangs, waited;    /* the second: for a first call that may be setting up */
  int stalls;            /* hangs that could not be had again */
  int64_t too_much_work; /* large calls of this kd_shape_work have run out of time; or 0 */
  /* Once a large call has hung: far longer than such a call should take. */
  double large_hang_seconds;

  kd_tally tally;
  char refusal[KD_MESSAGE_SIZE]; /* the latest reason that the target gave for one */
  char *reasons[KD_OPS];         /* why it takes no call of an operator, if it said */
  kd_recheck recheck;
  kd_case kept[KD_KEPT_CALLS];
  kd_op_set values_tried; /* operators that have had every pattern of values */
  char *gap;              /* what the run lacks in order to be a pass, or NULL */
};

/* Loads the target, and takes its declared profile and then the user's. Whatever the result, the
 * caller closes the session, which borrows the settings. */
bool kd_session_open(kd_session *session, const char *target, const kd_settings *settings,
                     kd_error *error);
void kd_session_close(kd_session *session);

/* Whether to stop: Ctrl-C, no more workers, or a finding under --fail-fast. */
bool kd_session_is_over(const kd_session *session);
void kd_session_progress(kd_session *session, const char *doing);
bool kd_session_allows(const kd_session *session, const kd_sequence *sequence);

/* Whether --values leaves a call in. */
bool kd_has_wanted_values(kd_features allowed, const kd_case *call);

/* Runs a sequence, under the session's profile if `profile` is NULL. It counts nothing. A hang is
 * only a suspicion. */
void kd_session_run(kd_session *session, const kd_sequence *sequence, const kd_profile *profile,
                    kd_verdict *verdict);
/* The same, under whatever the channel holds. */
void kd_session_send(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict);
/* Runs and counts a sequence, and confirms a hang. */
void kd_session_check(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict);
/* The same, and then looks into a failure that is news, and into a refusal. */
kd_outcome kd_session_examine(kd_session *session, const kd_sequence *sequence);
/* Whether the sequence would crash or hang as others have, and is therefore not to be run. */
bool kd_session_avoids(kd_session *session, const kd_sequence *sequence);
/* The profile for a case that was stored with `rules`, which may be NULL. They outrank what was
 * probed, since a fault that spreads sways the probes; and if `over_declared`, what was declared.
 */
kd_profile kd_profile_for_stored(const kd_session *session, const char *rules, bool over_declared);
/* Says why the run is no pass, unless there is a reason already. */
void kd_session_lacks(kd_session *session, const char *format, ...) KD_PRINTF(2, 3);

/* A large sequence ran out of time, and `verdict` says so. This times smaller ones, and makes the
 * verdict a hang if their time does not account for that. Otherwise it sets `too_much_work`, and
 * may give the verdict of a longer try. */
void kd_time_growth(kd_session *session, const kd_sequence *sequence, kd_verdict *verdict);
/* Copies into a channel what its worker needs. */
void kd_session_brief(const kd_session *session, const kd_profile *profile, kd_channel *channel);

/* For a target that names no operator, takes from `offered` those newer than pooling that it does
 * not show that it knows. */
void kd_discover(kd_session *session);
/* What to do where no value of a convention fits: report that and leave the option open, or take
 * the best. KD_SURVEY is the first, and also takes a rule for NaN that a check would not. */
typedef enum { KD_REPORT_CONFLICTS, KD_TAKE_BEST, KD_SURVEY } kd_probing;

/* Works out the conventions that the profile leaves unset. */
void kd_probe(kd_session *session, kd_probing probing);

/* Any small call that the session allows, as the learner advises. False leaves nothing to free. */
bool kd_draw_advised(const kd_session *session, kd_learner *learner, uint64_t *random,
                     kd_sequence *sequence);

/* A failure as it was met. */
typedef struct {
  const kd_sequence *sequence;
  const kd_verdict *verdict;
  /* Unless NULL, it gives the worker's calls before the sequence, oldest first. */
  void (*recall)(const void *source, kd_sequence *history);
  const void *source;
} kd_failure;

/* Reproduces, shrinks and explains a failure under a profile. NULL if it was a false suspicion. */
kd_finding *kd_minimize(kd_session *session, kd_failure failure, const kd_profile *profile);
/* The same, and then adds it to the session's findings if it is news. */
void kd_investigate(kd_session *session, kd_failure failure);
/* Whether there is a baseline, and a failure that was not shrunk is one of its faults. */
bool kd_shrinks_to_listed(kd_session *session, const kd_finding *finding,
                          const kd_profile *profile);
void kd_session_add_finding(kd_session *session, kd_finding *finding);

/* Fills in a finding's drawing and, given `original`, its rules and the option that would allow
 * them both. */
void kd_explain(kd_session *session, kd_finding *finding, const kd_sequence *original,
                const kd_profile *profile);
/* What experiments show about a formula's finding, for the caller to free; or NULL. */
char *kd_diagnose(kd_session *session, const kd_finding *finding, const kd_profile *profile);
/* If every call with some feature of the finding fails, makes the finding say so, and drops that
 * feature from the run. */
void kd_generalize(kd_session *session, kd_finding *finding);

/* Where two targets follow different rules. It owns its sequence and texts. */
typedef struct {
  kd_option option;
  kd_sequence sequence; /* the smallest call on which they give different answers */
  char *settings[2];    /* what each follows there */
  char *message;        /* what the second gives, and what the first's rules ask for */
} kd_difference;

/* Looks for a call that each passes under its own profile, and one fails under the other's value of
 * the option. If `*swapped`, the difference tells of the two the other way round. */
bool kd_find_difference(kd_session *first, kd_session *second, kd_option option,
                        kd_difference *difference, bool *swapped);
void kd_difference_free(kd_difference *difference);

#endif
