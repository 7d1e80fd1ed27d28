/* What a run tested and what it left out, in words. The caller frees each text. */
#ifndef KD_REPORT_COVERAGE_H
#define KD_REPORT_COVERAGE_H

#include "report/report.h"

/* "softmax in f32, with rows from 1 to 9 and cols from 1 to 4096"; empty if nothing was judged. */
char *kd_result_tested(const kd_result *result);
/* What `offers` could name and no judged call had. */
char *kd_result_untested(const kd_result *result);
/* Of that, what the target says that it takes and no flag has left out. */
char *kd_result_gaps(const kd_result *result);

#endif
