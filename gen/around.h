/* Cases near a call that a real program makes. */
#ifndef KD_GEN_AROUND_H
#define KD_GEN_AROUND_H

#include "gen/draw.h"
#include "gen/gen.h"

/* As kd_generate, but the call is `origin`, cut down along some axes until it is cheap, and often
 * changed in a thing or two. It stays nearer to its true size if the scope wants a large case. */
void kd_generate_around(const uint8_t bytes[KD_GEN_BYTES], const kd_shape *origin, kd_scope scope,
                        kd_sequence *sequence);
/* The same for a formula's shape alone. False if it stays too costly. */
bool kd_draw_around_formula(kd_draw *draw, kd_scope scope, kd_shape *shape);

#endif
