/* Reads expressions into a formula's graph. Private to graph/. */
#ifndef KD_GRAPH_EXPRESSION_H
#define KD_GRAPH_EXPRESSION_H

#include "graph/parser_state.h"

int kd_parse_expression(kd_parser *p);
/* The same, but it stops at `|`, at a comparison and at what binds less than those. */
int kd_parse_arithmetic(kd_parser *p);

#endif
