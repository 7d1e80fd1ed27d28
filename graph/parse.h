/* From text to a formula. An error's text starts with its line and column. */
#ifndef KD_GRAPH_PARSE_H
#define KD_GRAPH_PARSE_H

#include "graph/formula.h"

/* The text is as kd_plain_text gives it. `mistake` counts from 1: the formula is then the one that
 * has this mistake in it. */
bool kd_parse_formula(const char *text, int mistake, kd_formula *formula, kd_error *error);
/* Adds a condition in C to the formula's usage. */
bool kd_parse_condition(const char *text, kd_formula *formula, kd_error *error);

#endif
