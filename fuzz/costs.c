#include "fuzz/costs.h"

#include <math.h>

enum { CHEAP_FACTOR = 10, GRID_LIMIT = 65535 };
#define CHEAP_SECONDS 0.005
#define CHEAP_LARGE_SECONDS 0.3 /* since large calls have a budget of their own as well */
#define DEAR_SHARE 0.2          /* for one class of length, among all sizes */

typedef struct {
  int row, column;
  double length;
} call_class;

static call_class class_of(const kd_shape *shape) {
  static const double limits[KD_LENGTH_CLASSES - 1] = {4, 20, 70, 300, 4000};
  int longest = 0, column = 0;
  for (int size = 1; size < kd_ops[shape->op].formula->sizes; size++)
    if (shape->variable[size] > shape->variable[longest]) longest = size;
  while (column < KD_COUNT(limits) && shape->variable[longest] > limits[column]) column++;
  return (call_class){(int)(shape->op * KD_SIZES + longest) % KD_COST_ROWS, column,
                      fmax(1, shape->variable[longest])};
}

void kd_note_cost(kd_costs *costs, const kd_shape *shape, double seconds) {
  if (!kd_is_formula(shape->op)) return;
  const call_class own = class_of(shape);
  costs->classes[own.row][own.column].seconds += seconds;
  costs->classes[own.row][own.column].lengths += own.length;
  if (costs->quickest == 0 || seconds < costs->quickest) costs->quickest = seconds;
}

/* In proportion to its length, from the nearest class that has been timed. Tiny calls say nothing
 * of that proportion, so a class of which only they are known is taken to cost a few of them. */
static double estimate(const kd_costs *costs, call_class own) {
  const kd_class_cost *row = costs->classes[own.row];
  for (int column = own.column; column > 0; column--)
    if (row[column].lengths > 0) return row[column].seconds / row[column].lengths * own.length;
  return costs->quickest * own.length / 16;
}

bool kd_is_affordable(const kd_costs *costs, const kd_shape *shape, bool large, double elapsed) {
  if (!kd_is_formula(shape->op)) return true;
  const call_class own = class_of(shape);
  const double seconds = estimate(costs, own);
  const double share = DEAR_SHARE / (double)kd_max(2, kd_ops[shape->op].formula->sizes);
  return seconds <= fmax(large ? CHEAP_LARGE_SECONDS : CHEAP_SECONDS,
                         CHEAP_FACTOR * costs->quickest) ||
         costs->classes[own.row][own.column].seconds + seconds / 2 <= share * elapsed;
}

bool kd_first_past_grid_limit(kd_costs *costs, const kd_shape *shape) {
  const call_class own = class_of(shape);
  if (own.length <= GRID_LIMIT || costs->past_grid_limit[own.row]) return false;
  return costs->past_grid_limit[own.row] = true;
}
