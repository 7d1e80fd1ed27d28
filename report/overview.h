/* A report at a glance: how each target did on each operator, type and group of the suite. */
#ifndef KD_REPORT_OVERVIEW_H
#define KD_REPORT_OVERVIEW_H

#include "report/report.h"

typedef enum {
  KD_STATE_PASSED,
  KD_STATE_FAILED,
  KD_STATE_KNOWN,      /* it failed, and the baseline lists every finding */
  KD_STATE_INCOMPLETE, /* none failed, but some were not run or not judged, or the run has a gap */
  KD_STATE_UNTESTED,   /* offered, but no call was judged */
  KD_STATE_NOT_OFFERED,
  KD_STATE_UNCHECKED,
  KD_STATES
} kd_state;

extern const char *const kd_state_words[KD_STATES];

typedef struct {
  const char *section, *name;
  kd_op op;       /* or 0 */
  kd_dtype dtype; /* likewise */
} kd_row;

typedef struct {
  kd_state state;
  char counts[64]; /* "(3 of 40 cases)"; may be empty */
} kd_cell;

/* Gives row `number`, from 0, or false after the last. A section's rows are together. */
bool kd_overview_row(const kd_report *report, int number, kd_row *row);
kd_cell kd_overview_cell(const kd_result *result, const kd_row *row);
kd_state kd_result_state(const kd_result *result);

#endif
