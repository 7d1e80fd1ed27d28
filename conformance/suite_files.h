/* The part of the suite that is written out in corpus/cases, and built into the command. */
#ifndef KD_CONFORMANCE_SUITE_FILES_H
#define KD_CONFORMANCE_SUITE_FILES_H

#include "case/text.h"
#include "conformance/suite.h"

/* Visits networks.case with its channels divided, or else all the other files, as far as their
 * cases are of `size`. False if the visitor stopped the walk. */
bool kd_suite_walk_files(bool networks, kd_suite_size size, int group,
                         const kd_suite_visitor *visitor);

/* networks.case, as it is. The caller frees it. */
void kd_suite_networks(kd_file *file);

/* Whether there are calls, and the visitor wants each of them. */
bool kd_suite_wants(const kd_suite_visitor *visitor, int group, const kd_sequence *sequence);

#endif
