/* The calls that `bench` times when it is given no workload. */
#ifndef KD_CONFORMANCE_LAYERS_H
#define KD_CONFORMANCE_LAYERS_H

#include "case/text.h"
#include "check/session.h"

/* Layers for the operators that the session allows, in a type and a layout that it takes, or in
 * `layout` if that is not 0. The caller frees the file. */
void kd_default_layers(const kd_session *session, kd_layout layout, kd_file *file);

#endif
