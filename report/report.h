/* What a command found, and the writers that put it in each format. */
#ifndef KD_REPORT_REPORT_H
#define KD_REPORT_REPORT_H

#include "base/escape.h"
#include "check/bench.h"
#include "conformance/conform.h"

typedef struct {
  kd_session session;
  const char *argument;
  bool ready;      /* the target is loaded */
  char *unchecked; /* why it could not be checked at all, or NULL */
  bool surveyed;   /* its calls were sent only to see which it takes */
  double seconds;
  kd_scores scores;
  /* The paths of its stored findings that now pass, that pass only under other rules, and that it
   * declines. */
  kd_command fixed, allowed, declined;
  kd_command gone;    /* a line for each finding of the baseline that now passes */
  kd_timing *timings; /* from bench */
  int timing_count;
} kd_result;

typedef struct {
  const kd_result *first, *second;
  kd_difference difference;
} kd_comparison;

typedef struct {
  const char *command;
  const char *program;     /* as the user called it */
  kd_command replay_flags; /* the user's flags that a replay needs too */
  bool has_seed, interrupted;
  uint64_t seed;
  const char *engine;   /* for fuzz */
  const char *baseline; /* its path, or NULL */
  int threads;          /* for bench */
  kd_result *results;
  int count;
  kd_comparison *comparisons;
  int comparison_count;
} kd_report;

/* The terminal gets each target as it is finished, and the comparisons at the end. */
void kd_print_result(FILE *out, const kd_report *report, const kd_result *result);
void kd_print_comparisons(FILE *out, const kd_report *report);

void kd_write_json(FILE *out, const kd_report *report);
void kd_write_html(FILE *out, const kd_report *report);
void kd_write_markdown(FILE *out, const kd_report *report);
void kd_write_junit(FILE *out, const kd_report *report);

/* Why a target has not passed although it has no new finding, or NULL. */
static inline const char *kd_why_no_pass(const kd_result *result) {
  if (result->unchecked) return result->unchecked;
  return result->session.gap && !kd_findings_new(&result->session.findings) ? result->session.gap
                                                                            : NULL;
}

/* Whether a statement, or a formula of the target's own, says what there is to test. */
static inline bool kd_has_own_operator(const kd_session *session) {
  return session->plugin.wrapping.op || session->description.formula[0];
}

/* A target's name without its folder or its options, which vary between machines and builds. */
const char *kd_bare_name(const kd_result *result);

/* Texts that every writer needs. The caller frees each. */
const char *kd_result_name(const kd_result *result); /* not to be freed */
char *kd_result_version(const kd_result *result);    /* it says so if the target was emulated */
char *kd_result_profile(const kd_result *result);
char *kd_result_concessions(const kd_result *result);
char *kd_result_differences(const kd_result *result); /* from PyTorch's conventions, in words */
char *kd_result_limits(const kd_result *result); /* how narrow it is, and what was not judged */
char *kd_profile_text(const kd_profile *profile);
char *kd_result_resolution(const kd_result *result); /* "2.4e-07 in f32"; may be empty */
char *kd_features_text(kd_op op, kd_features features);
char *kd_offers_text(kd_op_set ops, kd_features features);
char *kd_identity_text(const kd_identity *identity); /* "value in maxpool with nhwc channels" */
/* A line for a shell; NULL if the finding is not stored. */
char *kd_replay_line(const kd_report *report, const kd_result *result, const kd_finding *finding);

#endif
