/* What the tuned loops do, and how those that pool combine their taps. */
#ifndef CPU_TUNED_PARTIAL_H
#define CPU_TUNED_PARTIAL_H

#include "masked.h"

typedef enum action {
  MAXIMUM,
  LOCATE, /* the maximum and its cell */
  NOTE,   /* that cell alone, for a gradient */
  AVERAGE,
  ROUTE_NOTED, /* dy to the cells that were noted */
  ROUTE_GIVEN, /* dy to the cells of an argmax */
  SHARE,       /* dy among all the cells */
  ACTIONS
} action;

/* Of some taps: their sum, or their maximum and its cell. */
typedef struct partial {
  vector value;
  mask cell;
} partial;

INLINE partial join(partial earlier, partial later, action what) {
  if (what == AVERAGE) return (partial){.value = earlier.value + later.value};
  if (what == MAXIMUM) return (partial){.value = larger(earlier.value, later.value)};
  const chosen wins = beats(later.value, earlier.value);
  return (partial){blend(wins, later.value, earlier.value),
                   (mask)blend(wins, (vector)later.cell, (vector)earlier.cell)};
}

#endif
