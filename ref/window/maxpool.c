/* Max pooling of every family: which cell of a window may win, and so what its max and index are.
 */
#include <math.h>

#include "ref/window/ref.h"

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

bool kd_ties_loosely(const kd_reference *reference, const kd_contest *contest, long double value) {
  return value == contest->largest ||
         (is_bottom(reference, value) && is_bottom(reference, contest->largest)) ||
         (is_flushed(reference, value) && is_flushed(reference, contest->largest));
}

/* Notes a tap that comes after all others in `cells` by rows. */
static void note(int64_t cells[3], kd_tap *by_columns, const kd_tap *tap) {
  if (cells[FIRST] < 0 || before_by_columns(tap, by_columns)) *by_columns = *tap;
  if (cells[FIRST] < 0) cells[FIRST] = tap->cell;
  cells[LAST] = tap->cell;
  cells[FIRST_BY_COLUMNS] = by_columns->cell;
}

static void find_ties_and_nans(const kd_reference *reference, kd_contest *contest) {
  const kd_frame *frame = &contest->frame;
  kd_tap first_tie = {0}, first_nan = {0}, last_nan = {.cell = -1};
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (isnan(value)) {
      note(contest->nans, &first_nan, &tap);
      if (!last_nan.valid || before_by_columns(&last_nan, &tap)) last_nan = tap;
    } else if (value >= contest->largest) {
      if (value > contest->largest) contest->ties[FIRST] = -1;
      contest->largest = value;
      note(contest->ties, &first_tie, &tap);
    }
  }
  contest->last_nan_by_columns = last_nan.cell;
}

static bool has_loose_tie(const kd_reference *reference, const kd_contest *contest) {
  const kd_frame *frame = &contest->frame;
  if (!is_bottom(reference, contest->largest) && !is_flushed(reference, contest->largest))
    return false;
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (value != contest->largest && kd_ties_loosely(reference, contest, value)) return true;
  }
  return false;
}

void kd_hold_contest(const kd_reference *reference, int64_t element, kd_contest *contest) {
  contest->frame = kd_frame_of(&reference->grid, element);
  contest->first_cell = kd_first_tap(&contest->frame).cell;
  contest->largest = -INFINITY;
  for (int order = 0; order < 3; order++) contest->ties[order] = contest->nans[order] = -1;
  find_ties_and_nans(reference, contest);

  const uint32_t rule = reference->rules.of[KD_NAN];
  const bool holds_nan = contest->holds_nan = contest->nans[FIRST] >= 0;
  const bool nan_leads = holds_nan && contest->nans[FIRST] == contest->first_cell;
  const bool may_ignore = rule & (KD_IGNORE | KD_NAN_ANY);
  contest->may_be_nan =
      holds_nan && (rule & (KD_PROPAGATE | KD_NAN_ANY) || (rule & KD_LEADING && nan_leads));
  contest->may_be_number = !holds_nan || may_ignore || (rule & KD_LEADING && !nan_leads);
  contest->anything_wins = may_ignore && is_bottom(reference, contest->largest);
  contest->tie_is_loose = has_loose_tie(reference, contest);
}

/* A kernel that scans by columns may count its NaNs that way too. */
static bool nan_may_win(const kd_reference *reference, const kd_contest *contest, int64_t cell) {
  const uint32_t rule = reference->rules.of[KD_NAN], which = reference->rules.of[KD_NAN_INDEX];
  const bool by_columns = reference->rules.of[KD_TIES] & (KD_FIRST_COLUMN | KD_ANY_TIE);
  const bool is_first =
      cell == contest->nans[FIRST] || (by_columns && cell == contest->nans[FIRST_BY_COLUMNS]);
  const bool is_last =
      cell == contest->nans[LAST] || (by_columns && cell == contest->last_nan_by_columns);
  if (rule & KD_NAN_ANY || (rule & KD_LEADING && cell == contest->first_cell)) return true;
  return rule & KD_PROPAGATE && (which & KD_ANY_NAN || (which & KD_FIRST_NAN && is_first) ||
                                 (which & KD_LAST_NAN && is_last));
}

bool kd_may_win(const kd_reference *reference, const kd_contest *contest, uint32_t ties,
                int64_t cell) {
  if (contest->anything_wins) return true;
  const long double value = x_at(reference, &contest->frame, cell);
  if (isnan(value)) return nan_may_win(reference, contest, cell);
  if (!ties || !contest->may_be_number || !kd_ties_loosely(reference, contest, value)) return false;
  return contest->tie_is_loose || ties & (KD_ALL | KD_ANY_TIE) ||
         (ties & KD_FIRST && cell == contest->ties[FIRST]) ||
         (ties & KD_LAST && cell == contest->ties[LAST]) ||
         (ties & KD_FIRST_COLUMN && cell == contest->ties[FIRST_BY_COLUMNS]);
}

void kd_allow_max(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_dtype_info *type = type_of(reference);
  kd_contest contest;
  kd_hold_contest(reference, element, &contest);
  const kd_frame *frame = &contest.frame;
  if (frame->cells == 0) {
    if (type->digits) kd_allow(allowed, -INFINITY);
    kd_allow(allowed, type->lowest);
    return;
  }
  const bool only_nan = contest.ties[FIRST] < 0;
  allowed->nan = contest.may_be_nan || only_nan;
  if (!contest.may_be_number) return;

  kd_allow(allowed, contest.largest);
  if (reference->rules.of[KD_NEG_INF] && contest.largest == -INFINITY)
    kd_allow(allowed, type->lowest);
  if (is_flushed(reference, contest.largest)) kd_allow(allowed, 0);
  if (!contest.tie_is_loose) return;
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    const long double value = x_at(reference, frame, tap.cell);
    if (kd_ties_loosely(reference, &contest, value)) kd_allow(allowed, value);
  }
}

void kd_allow_argmax(kd_reference *reference, int64_t element, kd_allowed *allowed) {
  const kd_rules *rules = &reference->rules;
  kd_contest contest;
  kd_hold_contest(reference, element, &contest);
  const kd_frame *frame = &contest.frame;
  if (frame->cells == 0) kd_allow_range(allowed, -1, (long double)reference->grid.cells - 1);
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap))
    if (kd_may_win(reference, &contest, rules->of[KD_TIES], tap.cell))
      kd_allow(allowed, (long double)kd_index_of_cell(frame, rules->of[KD_INDEX], tap.cell));
}

static bool index_agrees(const kd_reference *reference, const kd_contest *contest,
                         uint32_t convention, int64_t index, const long double *y) {
  const kd_frame *frame = &contest->frame;
  const int64_t cell = kd_cell_of_index(frame, convention, index);
  if (frame->cells == 0) {
    const int64_t places =
        convention < KD_WINDOW ? reference->grid.cells : kd_shape_taps(frame->shape);
    return cell >= 0 || (index >= -1 && index < places);
  }
  if (!kd_tap_on_cell(frame, cell).valid ||
      !kd_may_win(reference, contest, reference->rules.of[KD_TIES], cell))
    return false;
  const bool cell_is_nan = isnan(x_at(reference, frame, cell));
  return !y || (isnan(*y) ? cell_is_nan : !cell_is_nan || contest->anything_wins);
}

bool kd_index_agrees(kd_reference *reference, int64_t element, int64_t index,
                     const long double *y) {
  kd_contest contest;
  kd_hold_contest(reference, element, &contest);
  for (uint32_t left = reference->rules.of[KD_INDEX]; left; left &= left - 1)
    if (index_agrees(reference, &contest, left & -left, index, y)) return true;
  return false;
}
