/* Calls that are drawn in order to learn something about a target. */
#ifndef KD_GEN_PROBES_H
#define KD_GEN_PROBES_H

#include "case/profile.h"
#include "gen/gen.h"

/* A small plain call with random inputs, within the scope and with all that it wants. False, with
 * nothing to free, if the generator keeps missing. */
bool kd_draw_call(kd_scope scope, uint64_t *random, kd_case *call);
/* Gives a call the values that bring out a convention. */
void kd_fill_probe(kd_case *call, kd_option option, uint64_t *random);

#endif
