/* The forms in which `minimize` can write a finding. */
#ifndef KD_REPORT_REPRO_EMIT_H
#define KD_REPORT_REPRO_EMIT_H

#include "check/session.h"

/* The session is still open, and its profile is the one that the finding fails under. A call's
 * rules come from kd_rules_for, its sizes from kd_sized_for, its arguments from kd_call_of and
 * kd_indexes_for, and its right answers from kd_allowed_for. */
typedef struct {
  kd_session *session;
  const kd_finding *finding;
} kd_emission;

typedef struct {
  const char *name;
  /* False if it cannot write for this target; what it wrote is then dropped. */
  bool (*emit)(FILE *out, const kd_emission *emission, kd_error *error);
} kd_emitter;

extern const kd_emitter kd_emitters[]; /* ends with a NULL name */

bool kd_emit_python(FILE *out, const kd_emission *emission, kd_error *error);

#endif
