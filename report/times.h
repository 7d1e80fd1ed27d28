/* What `bench` prints. */
#ifndef KD_REPORT_TIMES_H
#define KD_REPORT_TIMES_H

#include "report/report.h"

/* The machine and the targets, then the means and the worst layers, then every layer. */
void kd_print_times(FILE *out, const kd_report *report);

#endif
