/* Private to graph/. Each is the `build` of a kd_function. */
#ifndef KD_GRAPH_INDEXING_H
#define KD_GRAPH_INDEXING_H

#include "graph/functions.h"

int kd_build_arange(kd_builder *b, const kd_function *f, const kd_function_call *call);
int kd_build_take_along_axis(kd_builder *b, const kd_function *f, const kd_function_call *call);
int kd_build_take(kd_builder *b, const kd_function *f, const kd_function_call *call);
int kd_build_add_at(kd_builder *b, const kd_function *f, const kd_function_call *call);

#endif
