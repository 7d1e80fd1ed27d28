/* What a report says of a run, a target, a finding and a difference, as labelled texts. Every
 * format for people shows the same ones. */
#ifndef KD_REPORT_FIELDS_H
#define KD_REPORT_FIELDS_H

#include "report/report.h"

typedef struct {
  char *label, *text; /* an empty label goes on from the field before; no text is empty */
  bool is_grid;       /* its lines are rows of cells, with two or more spaces between them */
} kd_field;

typedef struct {
  char *title; /* one line, or NULL */
  kd_field *all;
  int count;
} kd_fields;

/* The caller frees each with kd_fields_free. */
kd_fields kd_run_fields(const kd_report *report);
kd_fields kd_result_fields(const kd_report *report, const kd_result *result);
kd_fields kd_finding_fields(const kd_report *report, const kd_result *result,
                            const kd_finding *finding);
kd_fields kd_comparison_fields(const kd_comparison *comparison);
void kd_fields_free(kd_fields *fields);

/* "FAILED, 2 findings in 900 cases (0 skipped, 1.0 s)", for the caller to free. */
char *kd_result_summary(const kd_report *report, const kd_result *result);

/* The title and the fields as a terminal shows them, for the caller to free. Frees the fields. */
char *kd_fields_text(kd_fields fields);

#endif
