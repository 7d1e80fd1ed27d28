/* Keeps a slow target's dear calls from taking a timed run over. What makes a call dear differs:
 * an emulator pays for each block, and an interpreter for each turn of a loop. So a formula's calls
 * are timed in classes, by which size is the longest and how long it is. It holds no pointers. */
#ifndef KD_FUZZ_COSTS_H
#define KD_FUZZ_COSTS_H

#include "case/shape.h"

enum { KD_COST_ROWS = 251, KD_LENGTH_CLASSES = 6 };

typedef struct {
  double seconds, lengths; /* the totals over its calls */
} kd_class_cost;

/* A zeroed one knows nothing. */
typedef struct {
  kd_class_cost classes[KD_COST_ROWS][KD_LENGTH_CLASSES];
  double quickest; /* call so far, in seconds */
  bool past_grid_limit[KD_COST_ROWS];
} kd_costs;

void kd_note_cost(kd_costs *costs, const kd_shape *shape, double seconds);
/* Whether it is cheap, or its class has had less than its share of the seconds that have passed. */
bool kd_is_affordable(const kd_costs *costs, const kd_shape *shape, bool large, double elapsed);
/* True once for each size: for the first call in which it is more than a CUDA grid's y or z. */
bool kd_first_past_grid_limit(kd_costs *costs, const kd_shape *shape);

#endif
