#include "report/repro/emit.h"

#include "case/text.h"
#include "report/repro/c.h"

static bool emit_case(FILE *out, const kd_emission *emission, kd_error *error) {
  (void)error;
  const kd_finding *finding = emission->finding;
  fprintf(out, "# %s: ", kd_kind_names[finding->identity.kind]);
  for (const char *at = finding->message; *at; at++)
    fputc(*at >= ' ' && *at < 0x7f ? *at : ' ', out);
  fputc('\n', out);
  kd_print_sequence(out, &finding->sequence);
  return true;
}

const kd_emitter kd_emitters[] = {
    {"case", emit_case},
    {"c", kd_emit_c},
    {"python", kd_emit_python},
    {NULL, NULL},
};
