#include "fuzz/costs.h"

#include <math.h>

#include "gen/formula/least.h"

enum { CHEAP_FACTOR = 6, MANY = 64, TILE = 16, GRID_LIMIT = 65535 };
#define CHEAP_SECONDS 0.005
#define CHEAP_LARGE_SECONDS 0.3 /* since large calls have a budget of their own as well */
#define DEAR_SHARE 0.25         /* for one class of length, among all sizes */

/* A size counts from the least that it can have. */
static int longest_size(const kd_shape *shape) {
  const double *least = kd_least_call_of(shape->op)->length;
  int longest = 0;
  for (int size = 1; size < kd_ops[shape->op].formula->sizes; size++)
    if (shape->variable[size] - least[size] > shape->variable[longest] - least[longest])
      longest = size;
  return longest;
}

static double *spent_on(kd_costs *costs, const kd_shape *shape) {
  static const double limits[KD_LENGTH_CLASSES - 1] = {4, 20, 70, 300, 4000};
  const int size = longest_size(shape);
  int column = 0;
  while (column < KD_COUNT(limits) && shape->variable[size] > limits[column]) column++;
  return &costs->of[shape->op].spent[size][column];
}

/* Gives the logarithm of the call's time, and how many terms went into it. */
static double predict(const kd_operator_costs *own, const kd_shape *shape, double *terms,
                      int *count) {
  double sum = 0;
  *count = 0;
  terms[(*count)++] = 1;
  for (int size = 0; size < kd_ops[shape->op].formula->sizes; size++) {
    terms[(*count)++] = log(fmin(shape->variable[size], TILE));
    terms[(*count)++] = log(fmax(shape->variable[size] / TILE, 1));
  }
  for (int i = 0; i < *count; i++) sum += own->powers[i] * terms[i];
  return sum;
}

/* Normalised least mean squares. Until it is known better, time grows with each long size. */
void kd_note_cost(kd_costs *costs, const kd_shape *shape, double seconds) {
  if (!kd_is_formula(shape->op) || !(seconds > 0)) return;
  kd_operator_costs *own = &costs->of[shape->op];
  double terms[KD_COST_TERMS], norm = 0;
  int count;
  for (int i = 1; !own->is_timed && i < KD_COST_TERMS; i++) own->powers[i] = i % 2 ? 0.4 : 0.9;
  const double error = log(seconds) - predict(own, shape, terms, &count);
  for (int i = 0; i < count; i++) norm += terms[i] * terms[i];
  own->powers[0] += own->is_timed ? error / norm / 2 : error;
  for (int i = 1; own->is_timed && i < count; i++)
    own->powers[i] = fmax(0, own->powers[i] + error * terms[i] / norm / 2);
  own->is_timed = true;
  *spent_on(costs, shape) += seconds;
  if (costs->quickest == 0 || seconds < costs->quickest) costs->quickest = seconds;
}

bool kd_is_affordable(kd_costs *costs, const kd_shape *shape, bool large, double elapsed) {
  const kd_operator_costs *own = &costs->of[shape->op];
  double terms[KD_COST_TERMS];
  int count;
  /* The first call is to be a small one. */
  const double seconds =
      own->is_timed ? exp(predict(own, shape, terms, &count)) : (double)kd_shape_work(shape) * 1e-5;
  const double share = DEAR_SHARE / (double)kd_max(2, kd_ops[shape->op].formula->sizes);
  const double cheap = large && !kd_is_slow(costs) ? CHEAP_LARGE_SECONDS : CHEAP_SECONDS;
  const bool affordable =
      seconds <= fmax(cheap, CHEAP_FACTOR * costs->quickest) ||
      *spent_on(costs, shape) + seconds / 2 <= share * elapsed ||
      (costs->passed_over >= MANY && seconds <= 2 * costs->cheapest_passed_over);
  costs->cheapest_passed_over =
      costs->passed_over ? fmin(costs->cheapest_passed_over, seconds) : seconds;
  costs->passed_over = affordable ? 0 : costs->passed_over + 1;
  return affordable;
}

bool kd_first_past_grid_limit(kd_costs *costs, const kd_shape *shape) {
  const int size = longest_size(shape);
  bool *tried = &costs->of[shape->op].past_grid_limit[size];
  if (shape->variable[size] <= GRID_LIMIT || *tried) return false;
  return *tried = true;
}
