/* Draws a wrong answer as grids of text. */
#ifndef KD_CHECK_FINDINGS_DRAW_H
#define KD_CHECK_FINDINGS_DRAW_H

#include "ref/reference.h"
#include "worker/verdict.h"

/* Whole lines, for the caller to free; or NULL if no one element is to blame. */
char *kd_draw_failure(const kd_case *call, const kd_rules *rules, const kd_verdict *verdict);

#endif
