/* A library picks its code by the processor. Its option `isa` caps that choice. */
#ifndef KD_LOADER_ISA_H
#define KD_LOADER_ISA_H

#include "loader/plugin.h"

/* Puts a target for each set that this processor runs in the place of one with `isa=all`. Fails if
 * a target names a set that it does not run. */
bool kd_expand_isas(kd_command *targets, kd_error *error);

#endif
