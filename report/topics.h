/* The help that is not about one command, printed from the tables in the code. */
#ifndef KD_REPORT_TOPICS_H
#define KD_REPORT_TOPICS_H

#include "base/base.h"

/* False, with nothing printed, if there is no such topic. A row of a table starts with two spaces,
 * and has two or more between its cells. */
bool kd_print_topic(FILE *out, const char *name);
/* Their names, each with a space before it. */
void kd_list_topics(FILE *out);

#endif
