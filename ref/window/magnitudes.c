/* How large an input's values are, for the errors that do not follow an element's own terms. Each
 * answer is kept, since neighbouring elements ask the same. */
#include <math.h>

#include "ref/window/answers.h"

static void include(kd_magnitudes *magnitudes, long double value) {
  if (isfinite(value))
    magnitudes->largest = fmaxl(magnitudes->largest, fabsl(value));
  else
    magnitudes->nonfinite = true;
}

static kd_magnitudes measure(const kd_values *values, kd_planes planes,
                             kd_known_magnitudes *known) {
  if (memcmp(&planes, &known->planes, sizeof planes) == 0) return known->magnitudes;
  *known = (kd_known_magnitudes){.planes = planes};
  const int64_t first = values->sparse ? kd_find_slot(values, planes.first * planes.length) : 0;
  for (int64_t slot = first; values->sparse && slot < values->stored; slot++) {
    const int64_t plane = values->element[slot] / planes.length - planes.first;
    if (plane / planes.step >= planes.count) break;
    if (plane % planes.step == 0)
      include(&known->magnitudes, kd_decode(values->dtype, kd_stored_bits(values, slot)));
  }
  for (int64_t i = 0; !values->sparse && i < planes.count; i++)
    for (int64_t cell = 0; cell < planes.length; cell++)
      include(&known->magnitudes,
              kd_value(values, (planes.first + i * planes.step) * planes.length + cell));
  return known->magnitudes;
}

kd_magnitudes kd_magnitudes_of(kd_reference *reference, kd_operand input) {
  const kd_values *values = &reference->call->values[input];
  return measure(values, (kd_planes){0, 1, 1, values->count}, &reference->whole[input]);
}

kd_magnitudes kd_magnitudes_in(kd_reference *reference, kd_operand input, kd_planes planes) {
  return measure(&reference->call->values[input], planes, &reference->part[input]);
}
