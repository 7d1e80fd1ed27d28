/* maxpool_grad and maxpool_grad_argmax: a cell's gradient is the sum of dy over the windows that
 * route theirs to it. Where the rules leave a window several routes, each is allowed. */
#include <math.h>
#include <stdlib.h>

#include "ref/sum.h"
#include "ref/window/answers.h"

enum { MAX_MEMOS = 1 << 15, MAX_LISTED_TERMS = 4 };

/* What is known of one window. It is kept because each of its cells asks again. */
struct kd_memo {
  int64_t element; /* plus 1, so that 0 means none */
  int64_t route;   /* the only one, or KD_OPEN */
  kd_candidates candidates;
};

static bool route_is_allowed(const kd_reference *reference, const kd_candidates *candidates,
                             int64_t route) {
  const kd_rules *rules = &reference->rules;
  const bool to_all = rules->of[KD_TIES] & KD_ALL;
  const bool has_ties = candidates->may_be_number && candidates->ties[0] >= 0;
  if (route == KD_TO_NONE) return rules->of[KD_NAN_GRAD] && candidates->holds_nan;
  if (route == KD_TO_ALL_TIES) return to_all && has_ties;
  if (route == KD_TO_LOOSE_TIES) return to_all && has_ties && candidates->tie_is_loose;
  if (route == KD_TO_NANS)
    return to_all && candidates->may_be_nan &&
           (rules->of[KD_NAN] & KD_NAN_ANY || rules->of[KD_NAN_INDEX] & KD_ANY_NAN);
  if (!kd_may_win(reference, candidates, rules->of[KD_TIES] & ~KD_ALL, route)) return false;
  if (!reference->own_argmax || to_all) return true;
  const int64_t index = (int64_t)kd_bits(reference->own_argmax, candidates->frame.element);
  for (uint32_t left = rules->of[KD_INDEX]; left; left &= left - 1)
    if (kd_cell_of_index(&candidates->frame, left, index) == route) return true;
  return false;
}

/* The window's allowed routes, one after another, from KD_OPEN and back to it. */
static int64_t next_route(const kd_reference *reference, const kd_candidates *candidates,
                          int64_t route) {
  const kd_frame *frame = &candidates->frame;
  while (route < KD_TO_NONE)
    if (route_is_allowed(reference, candidates, ++route)) return route;
  kd_tap tap = route < 0 ? kd_first_tap(frame) : kd_tap_on_cell(frame, route);
  if (route >= 0) kd_next_tap(frame, &tap);
  for (; tap.valid; kd_next_tap(frame, &tap))
    if (route_is_allowed(reference, candidates, tap.cell)) return tap.cell;
  return KD_OPEN;
}

static bool route_reaches(const kd_reference *reference, const kd_candidates *candidates,
                          int64_t route, int64_t cell) {
  if (route >= KD_TO_NONE) return route == cell;
  const long double value = kd_value(&reference->call->values[KD_X], candidates->frame.base + cell);
  if (route == KD_TO_NANS) return isnan(value);
  return route == KD_TO_ALL_TIES ? value == candidates->largest
                                 : kd_ties_loosely(reference, candidates, value);
}

static bool some_route_reaches(const kd_reference *reference, const kd_candidates *candidates,
                               int64_t cell) {
  for (int64_t route = KD_OPEN + 1; route < KD_TO_NONE; route++)
    if (route_is_allowed(reference, candidates, route) &&
        route_reaches(reference, candidates, route, cell))
      return true;
  return route_is_allowed(reference, candidates, cell);
}

/* Valid until the next call. */
static const kd_memo *recall(kd_reference *reference, int64_t window) {
  const kd_grid *grid = &reference->grid;
  const int64_t memos = kd_min(MAX_MEMOS, grid->windows);
  if (!reference->memo) reference->memo = kd_allocate(memos, sizeof(kd_memo));
  kd_memo *memo = &reference->memo[window % memos];
  if (memo->element == window + 1) return memo;

  memo->element = window + 1;
  kd_find_candidates(reference, window, &memo->candidates);
  memo->route = next_route(reference, &memo->candidates, KD_OPEN);
  if (memo->route == KD_OPEN) {
    memo->route = KD_TO_NONE;
  } else if (next_route(reference, &memo->candidates, memo->route) != KD_OPEN) {
    memo->route = KD_OPEN;
    reference->met_open_route = true;
  }
  return memo;
}

/* `chosen` has a route, or KD_OPEN, for each window of the cell's plane. It may be NULL. */
static void allow_gradient(kd_reference *reference, int64_t element, const int64_t *chosen,
                           kd_allowed *allowed) {
  const kd_grid *grid = &reference->grid;
  const int64_t cell = element % grid->cells;
  long double listed[MAX_LISTED_TERMS];
  int optional = 0;
  kd_sum sum = {0};
  for (kd_cover cover = kd_first_cover(grid, element); cover.valid; kd_next_cover(&cover)) {
    const long double dy = kd_value(&reference->call->values[KD_DY], cover.element);
    if (dy == 0) continue;
    const kd_memo *memo = recall(reference, cover.element);
    const int64_t route = chosen ? chosen[cover.element % grid->windows] : memo->route;
    if (route != KD_OPEN) {
      if (route_reaches(reference, &memo->candidates, route, cell)) kd_sum_add(&sum, dy, 1);
    } else if (some_route_reaches(reference, &memo->candidates, cell)) {
      if (optional < MAX_LISTED_TERMS)
        listed[optional++] = dy;
      else
        kd_sum_add_optional(&sum, dy);
    }
  }
  for (unsigned subset = 0; subset < 1U << optional; subset++) {
    kd_sum with = sum;
    for (int term = 0; term < optional; term++)
      if (subset >> term & 1) kd_sum_add(&with, listed[term], 1);
    kd_allow_sum(allowed, &with, KD_AS_GIVEN, reference->call->shape.dtype, &reference->rules);
  }
}

void kd_allow_max_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  allow_gradient(reference, element, NULL, allowed);
}

/* Whether every cell that the window could reach still has an allowed gradient. */
static bool choice_fits(kd_reference *reference, const kd_candidates *candidates,
                        const int64_t *chosen, const kd_values *dx, int64_t *budget) {
  const kd_frame *frame = &candidates->frame;
  const int64_t route = chosen[frame->element % reference->grid.windows];
  kd_allowed allowed;
  /* The chosen cell goes first, since most wrong choices fail there. */
  for (int round = route < 0; round < 2; round++) {
    kd_tap tap = round ? kd_first_tap(frame) : kd_tap_on_cell(frame, route);
    for (; tap.valid && (round || tap.cell == route); kd_next_tap(frame, &tap)) {
      if (!some_route_reaches(reference, candidates, tap.cell)) continue;
      --*budget;
      kd_allow_nothing(&allowed);
      allow_gradient(reference, frame->base + tap.cell, chosen, &allowed);
      if (!kd_allows(&allowed, kd_value(dx, frame->base + tap.cell))) return false;
    }
  }
  return true;
}

bool kd_find_routing(kd_reference *reference, const kd_values *dx, int64_t plane, int64_t *budget,
                     int64_t *window) {
  const int64_t windows = reference->grid.windows, first = plane * windows;
  int64_t *chosen = kd_allocate(2 * windows, sizeof(int64_t)), *open = chosen + windows;
  int64_t count = 0;
  for (int64_t i = 0; i < windows; i++) {
    const bool silent = kd_value(&reference->call->values[KD_DY], first + i) == 0;
    chosen[i] = silent ? KD_TO_NONE : recall(reference, first + i)->route;
    if (chosen[i] == KD_OPEN) open[count++] = i;
  }

  /* Depth first. A window whose routes are spent is open again, and the one before it moves on. */
  int64_t depth = 0, deepest = 0;
  while (depth >= 0 && depth != count && *budget > 0) {
    const kd_candidates candidates = recall(reference, first + open[depth])->candidates;
    int64_t *route = &chosen[open[depth]];
    deepest = kd_max(deepest, depth);
    *route = next_route(reference, &candidates, *route);
    if (*route == KD_OPEN)
      depth--;
    else if (choice_fits(reference, &candidates, chosen, dx, budget))
      depth++;
  }
  reference->unjudged |= depth >= 0 && depth != count;
  *window = count ? first + open[deepest] : first;
  free(chosen);
  return depth >= 0;
}

void kd_allow_indexed_gradient(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_grid *grid = &reference->grid;
  const kd_values *inputs = reference->call->values;
  kd_sum sum = {0};
  for (kd_cover cover = kd_first_cover(grid, element); cover.valid; kd_next_cover(&cover))
    if ((int64_t)kd_bits(&inputs[KD_ARGMAX], cover.element) == element % grid->cells)
      kd_sum_add(&sum, kd_value(&inputs[KD_DY], cover.element), 1);
  kd_allow_sum(allowed, &sum, KD_AS_GIVEN, reference->call->shape.dtype, &reference->rules);
}
