/* A finding's extent as HTML. Its style is in page.html. */
#ifndef KD_REPORT_PICTURES_H
#define KD_REPORT_PICTURES_H

#include "check/findings/extent.h"

/* Prints nothing if the finding has none. */
void kd_print_pictures(FILE *out, const kd_finding *finding);

#endif
