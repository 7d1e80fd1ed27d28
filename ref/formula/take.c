#include "ref/formula/take.h"

#include <stdlib.h>

#include "ref/formula/lines.h"

enum { OUTSIDE = -1, UNKNOWN = -2 };

static int64_t place_of(kd_taking t, int64_t which) {
  const kd_interval *index = &t.index[which];
  if (!kd_is_finite(index) || index->high - index->low >= 0.5) return UNKNOWN;
  const double place = round(index->low / 2 + index->high / 2);
  return place >= 0 && place < (double)t.length ? (int64_t)place : OUTSIDE;
}

/* A transposed convolution may spread its input out with zeros, which then meet any NaN or infinity
 * along that axis. */
static void spread_nan(kd_taking t, const kd_interval *from, int64_t from_length, kd_interval *to,
                       int64_t to_length) {
  for (int64_t outer = 0; outer < t.outer; outer++) {
    bool finite = true;
    for (int64_t i = 0; i < from_length * t.inner; i++) finite &= kd_is_finite(from++);
    for (int64_t i = 0; i < to_length * t.inner; i++) to++->nan |= !finite;
  }
}

void kd_take(const kd_arithmetic *rules, kd_taking t, const kd_interval *from, kd_interval outside,
             kd_interval *to) {
  for (int64_t which = 0; which < t.places; which++) {
    const int64_t place = place_of(t, which);
    for (int64_t outer = 0; outer < t.outer; outer++)
      for (int64_t inner = 0; inner < t.inner; inner++)
        to[(outer * t.places + which) * t.inner + inner] =
            place >= 0         ? from[(outer * t.length + place) * t.inner + inner]
            : place == OUTSIDE ? outside
                               : KD_ANY_INTERVAL;
  }
  if (rules->is_gradient && rules->u > 0) spread_nan(t, from, t.length, to, t.places);
}

void kd_add_at(const kd_arithmetic *rules, kd_taking t, const kd_interval *from, kd_interval *to) {
  /* For each element of the axis, a list of the places that add to it. Both count from 1. */
  int64_t *first = kd_allocate(t.length + t.places + 1, sizeof *first), *next = first + t.length;
  kd_interval *terms = kd_reallocate(NULL, t.places, sizeof *terms);
  bool known = true;
  for (int64_t which = 0; which < t.places; which++) {
    const int64_t place = place_of(t, which);
    known &= place != UNKNOWN;
    if (place >= 0) next[which + 1] = first[place], first[place] = which + 1;
  }
  for (int64_t outer = 0; outer < t.outer; outer++)
    for (int64_t place = 0; place < t.length; place++)
      for (int64_t inner = 0; inner < t.inner; inner++) {
        int64_t count = 0;
        for (int64_t which = first[place]; which; which = next[which])
          terms[count++] = from[(outer * t.places + which - 1) * t.inner + inner];
        to[(outer * t.length + place) * t.inner + inner] =
            known ? kd_sum_of_line(rules, (kd_line){terms, 1, count}) : KD_ANY_INTERVAL;
      }
  if (rules->u > 0) spread_nan(t, from, t.places, to, t.length);
  free(terms);
  free(first);
}
