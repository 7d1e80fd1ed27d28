/* Max pooling of every family: which cell of a window may win, and so what its max and index are.
 */
#include <math.h>

#include "ref/window/answers.h"

enum { FIRST, LAST, FIRST_BY_COLUMNS };

static long double x_at(const kd_reference *reference, const kd_frame *frame, int64_t cell) {
  return kd_value(&reference->call->values[KD_X], frame->base + cell);
}

static const kd_dtype_info *type_of(const kd_reference *reference) {
  return &kd_dtypes[reference->call->shape.dtype];
}

/* Whether a scan by columns, with the first axis changing fastest, meets tap a before tap b. */
static bool before_by_columns(const kd_tap *a, const kd_tap *b) {
  for (int axis = KD_MAX_SPATIAL - 1; axis >= 0; axis--)
    if (a->at[axis] != b->at[axis]) return a->at[axis] < b->at[axis];
  return false;
}

static bool is_flushed(const kd_reference *reference, long double value) {
  return reference->rules.of[KD_SUBNORMALS] && fabsl(value) < type_of(reference)->least_normal;
}

/* -inf, or the lowest finite value where that may stand for it. */
static bool is_bottom(const kd_reference *reference, long double value) {
  return value == -INFINITY || (reference->rules.of[KD_NEG_INF] && type_of(reference)->digits &&
                                value == type_of(reference)->lowest);
}

bool kd_ties_loosely(const kd_reference *reference, const kd_candidates *candidates,
                     long double value) {
  return value == candidates->largest ||
         (is_bottom(reference, value) && is_bottom(reference, candidates->largest)) ||
         (is_flushed(reference, value) && is_flushed(reference, candidates->largest));
}

/* Notes a tap that comes after all others in `cells` by rows. */
static void note(int64_t cells[3], kd_tap *by_columns, const kd_tap *tap) {
  if (cells[FIRST] < 0 || before_by_columns(tap, by_columns)) *by_columns = *tap;
  if (cells[FIRST] < 0) cells[FIRST] = tap->cell;
  cells[LAST] = tap->cell;
  cells[FIRST_BY_COLUMNS] = by_columns->cell;
}

static void find_ties_and_nans(const kd_reference *reference, kd_candidates *candidates) {
  const kd_frame *frame = &candidates->frame;
  kd_tap first_tie = {0}, first_nan = {0}, last_nan = {.cell = -1};
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (isnan(value)) {
      note(candidates->nans, &first_nan, &tap);
      if (!last_nan.valid || before_by_columns(&last_nan, &tap)) last_nan = tap;
    } else if (value >= candidates->largest) {
      if (value > candidates->largest) candidates->ties[FIRST] = -1;
      candidates->largest = value;
      note(candidates->ties, &first_tie, &tap);
    }
  }
  candidates->last_nan_by_columns = last_nan.cell;
}

static bool has_loose_tie(const kd_reference *reference, const kd_candidates *candidates) {
  const kd_frame *frame = &candidates->frame;
  if (!is_bottom(reference, candidates->largest) && !is_flushed(reference, candidates->largest))
    return false;
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (value != candidates->largest && kd_ties_loosely(reference, candidates, value)) return true;
  }
  return false;
}

void kd_find_candidates(const kd_reference *reference, int64_t element, kd_candidates *candidates) {
  candidates->frame = kd_frame_of(&reference->grid, element);
  candidates->first_cell = kd_first_tap(&candidates->frame).cell;
  candidates->largest = -INFINITY;
  for (int order = 0; order < 3; order++) candidates->ties[order] = candidates->nans[order] = -1;
  find_ties_and_nans(reference, candidates);

  const uint32_t rule = reference->rules.of[KD_NAN];
  const bool holds_nan = candidates->holds_nan = candidates->nans[FIRST] >= 0;
  const bool nan_leads = holds_nan && candidates->nans[FIRST] == candidates->first_cell;
  const bool may_ignore = rule & (KD_IGNORE | KD_NAN_ANY);
  candidates->may_be_nan =
      holds_nan && (rule & (KD_PROPAGATE | KD_NAN_ANY) || (rule & KD_LEADING && nan_leads));
  candidates->may_be_number = !holds_nan || may_ignore || (rule & KD_LEADING && !nan_leads);
  candidates->anything_wins = may_ignore && is_bottom(reference, candidates->largest);
  candidates->tie_is_loose = has_loose_tie(reference, candidates);
}

/* A kernel that scans by columns may count its NaNs that way too. */
static bool nan_may_win(const kd_reference *reference, const kd_candidates *candidates,
                        int64_t cell) {
  const uint32_t rule = reference->rules.of[KD_NAN], which = reference->rules.of[KD_NAN_INDEX];
  const bool by_columns = reference->rules.of[KD_TIES] & (KD_FIRST_COLUMN | KD_ANY_TIE);
  const bool is_first =
      cell == candidates->nans[FIRST] || (by_columns && cell == candidates->nans[FIRST_BY_COLUMNS]);
  const bool is_last =
      cell == candidates->nans[LAST] || (by_columns && cell == candidates->last_nan_by_columns);
  if (rule & KD_NAN_ANY || (rule & KD_LEADING && cell == candidates->first_cell)) return true;
  return rule & KD_PROPAGATE && (which & KD_ANY_NAN || (which & KD_FIRST_NAN && is_first) ||
                                 (which & KD_LAST_NAN && is_last));
}

bool kd_may_win(const kd_reference *reference, const kd_candidates *candidates, uint32_t ties,
                int64_t cell) {
  if (candidates->anything_wins) return true;
  const long double value = x_at(reference, &candidates->frame, cell);
  if (isnan(value)) return nan_may_win(reference, candidates, cell);
  if (!ties || !candidates->may_be_number || !kd_ties_loosely(reference, candidates, value))
    return false;
  return candidates->tie_is_loose || ties & (KD_ALL | KD_ANY_TIE) ||
         (ties & KD_FIRST && cell == candidates->ties[FIRST]) ||
         (ties & KD_LAST && cell == candidates->ties[LAST]) ||
         (ties & KD_FIRST_COLUMN && cell == candidates->ties[FIRST_BY_COLUMNS]);
}

void kd_allow_max(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_dtype_info *type = type_of(reference);
  kd_candidates candidates;
  kd_find_candidates(reference, element, &candidates);
  const kd_frame *frame = &candidates.frame;
  if (frame->cells == 0) {
    if (type->digits) kd_allow(allowed, -INFINITY);
    kd_allow(allowed, type->lowest);
    return;
  }
  const bool only_nan = candidates.ties[FIRST] < 0;
  allowed->nan = candidates.may_be_nan || only_nan;
  if (!candidates.may_be_number) return;

  kd_allow(allowed, candidates.largest);
  if (reference->rules.of[KD_NEG_INF] && candidates.largest == -INFINITY)
    kd_allow(allowed, type->lowest);
  if (is_flushed(reference, candidates.largest)) kd_allow(allowed, 0);
  if (!candidates.tie_is_loose) return;
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (kd_ties_loosely(reference, &candidates, value)) kd_allow(allowed, value);
  }
}

void kd_allow_argmax(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_rules *rules = &reference->rules;
  kd_candidates candidates;
  kd_find_candidates(reference, element, &candidates);
  const kd_frame *frame = &candidates.frame;
  if (frame->cells == 0) kd_allow_range(allowed, -1, (long double)reference->grid.cells - 1);
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap))
    if (kd_may_win(reference, &candidates, rules->of[KD_TIES], tap.cell))
      kd_allow(allowed, (long double)kd_index_of_cell(frame, rules->of[KD_INDEX], tap.cell));
}

static bool index_agrees(const kd_reference *reference, const kd_candidates *candidates,
                         uint32_t convention, int64_t index, const long double *y) {
  const kd_frame *frame = &candidates->frame;
  const int64_t cell = kd_cell_of_index(frame, convention, index);
  if (frame->cells == 0) {
    const int64_t places =
        convention < KD_WINDOW ? reference->grid.cells : kd_shape_taps(frame->shape);
    return cell >= 0 || (index >= -1 && index < places);
  }
  if (!kd_tap_on_cell(frame, cell).valid ||
      !kd_may_win(reference, candidates, reference->rules.of[KD_TIES], cell))
    return false;
  const bool cell_is_nan = isnan(x_at(reference, frame, cell));
  return !y || (isnan(*y) ? cell_is_nan : !cell_is_nan || candidates->anything_wins);
}

bool kd_index_agrees(kd_reference *reference, int64_t element, int64_t index,
                     const long double *y) {
  kd_candidates candidates;
  kd_find_candidates(reference, element, &candidates);
  for (uint32_t left = reference->rules.of[KD_INDEX]; left; left &= left - 1)
    if (index_agrees(reference, &candidates, left & -left, index, y)) return true;
  return false;
}
