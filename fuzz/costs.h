/* Keeps a slow target's dear calls from taking a timed run over. What makes a call dear differs:
 * an emulator pays for each block, and an interpreter for each turn of a loop. So a formula's time
 * is learned as a product of powers of its sizes. It holds no pointers. */
#ifndef KD_FUZZ_COSTS_H
#define KD_FUZZ_COSTS_H

#include "case/shape.h"

/* A constant; and for each size one term up to a tile's length, and one beyond. */
enum { KD_COST_TERMS = 1 + 2 * KD_SIZES, KD_LENGTH_CLASSES = 6 };

typedef struct {
  bool is_timed;
  double powers[KD_COST_TERMS];
  /* Calls are classed by which size is the longest, and how long that is. */
  double spent[KD_SIZES][KD_LENGTH_CLASSES];
  bool past_grid_limit[KD_SIZES];
} kd_operator_costs;

/* A zeroed one knows nothing. */
typedef struct {
  kd_operator_costs of[KD_OPS];
  double quickest; /* call so far, in seconds */
  int passed_over; /* in a row */
  double cheapest_passed_over;
} kd_costs;

static inline bool kd_is_slow(const kd_costs *costs) { return costs->quickest > 0.002; }

/* These are for formulas. */
void kd_note_cost(kd_costs *costs, const kd_shape *shape, double seconds);
/* Whether it is cheap, or its class has had less than its share of the seconds that have passed; or
 * else whether it is about the cheapest of many that were passed over. */
bool kd_is_affordable(kd_costs *costs, const kd_shape *shape, bool large, double elapsed);
/* True once for each size: for the first call in which it is more than a CUDA grid's y or z. */
bool kd_first_past_grid_limit(kd_costs *costs, const kd_shape *shape);

#endif
