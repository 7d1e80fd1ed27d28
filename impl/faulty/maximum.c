/* Max pooling, its two gradients and the max across channels, for one window. */
#include <math.h>

#include "faulty.h"

typedef struct {
  pool_value value;
  pool_cell cell;
  bool found; /* whether any cell has beaten the starting value */
  bool saw_nan;
} pool_winner;

/* The rules that a style leaves open change from one channel to the next, as they do between the
 * vector lanes and the scalar tail of a real kernel. */
static nan_rule nan_rule_at(const pool_job *job) {
  if (job->defect == NAN_IGNORED) return NAN_IGNORE;
  return job->style.nan == NAN_ANY ? (nan_rule)(job->c % 3) : job->style.nan;
}

static bool last_nan_wins(const pool_job *job) {
  if (job->style.nan_index == NAN_INDEX_ANY) return job->c % 2;
  return job->style.nan_index == NAN_INDEX_LAST || job->defect == LAST_NAN_WINS;
}

static tie_rule tie_rule_at(const pool_job *job) {
  if (job->defect == LAST_TIE_WINS) return TIES_LAST;
  if (job->defect == COLUMN_TIE_WINS) return TIES_FIRST_COLUMN;
  if (job->defect == EVERY_TIE_GETS_GRADIENT) return TIES_ALL;
  return job->style.ties == TIES_ANY ? (tie_rule)((job->c + job->at[WIDTH]) % 3) : job->style.ties;
}

static pool_value load_x(const pool_job *job, pool_cell cell) {
  pool_value value = load(job, &job->x, cell.at);
  if (job->style.clamps_minus_inf && value.real == -INFINITY)
    value.real = lowest_finite(job->dtype);
  return value;
}

/* Positive, zero or negative as `a` is above, equal to or below `b`. Neither is NaN. */
static int compare(const pool_job *job, pool_value a, pool_value b) {
  if (job->defect == NEAR_TIES_ARE_TIES && fabs(a.real - b.real) < job->amount * fabs(b.real))
    return 0;
  if (job->defect == POSITIVE_ZERO_WINS && a.real == 0 && b.real == 0)
    return !signbit(a.real) - !signbit(b.real);
  if (job->defect == NEGATIVES_COMPARE_AS_BITS && a.real < 0 && b.real < 0)
    return (a.real < b.real) - (a.real > b.real);
  if (a.real != b.real) return a.real > b.real ? 1 : -1;
  return (a.whole > b.whole) - (a.whole < b.whole);
}

static bool precedes_by_columns(pool_cell a, pool_cell b) {
  for (int axis = WIDTH; axis >= 0; axis--)
    if (a.at[axis] != b.at[axis]) return a.at[axis] < b.at[axis];
  return false;
}

static bool nan_wins(const pool_job *job, const pool_window *window, const pool_winner *best,
                     double nan, int64_t number) {
  if (job->defect == NAN_IGNORED_WITH_SIGN && copysign(1, nan) == job->amount) return false;
  if (job->defect == NAN_IGNORED_IN_CELL && number > 0 &&
      number == (job->amount < 0 ? window->cells - 1 : (int64_t)job->amount))
    return false;
  switch (nan_rule_at(job)) {
  case NAN_PROPAGATE: return !best->found || !isnan(best->value.real) || last_nan_wins(job);
  case NAN_LEADING: return number == 0;
  default: return !best->found && !job->style.starts_at_minus_inf;
  }
}

static bool number_wins(const pool_job *job, const pool_winner *best, pool_value value,
                        pool_cell cell) {
  if (!best->found) {
    if (job->defect == INDEX_STARTS_AT) return value.real > -INFINITY;
    return compare(job, value, best->value) >= 0;
  }
  if (isnan(best->value.real))
    return nan_rule_at(job) == NAN_IGNORE || job->defect == NAN_OVERWRITTEN;
  int order = compare(job, value, best->value);
  if (order != 0) return order > 0;
  tie_rule ties = tie_rule_at(job);
  return ties == TIES_LAST || (ties == TIES_FIRST_COLUMN && precedes_by_columns(cell, best->cell));
}

static pool_value starting_value(const pool_job *job, const pool_window *window) {
  if (job->defect == MAX_STARTS_AT) return value_of(job->dtype, job->amount);
  if (job->defect == PADDING_IS_ZERO && window->cells < taps(job)) return value_of(job->dtype, 0);
  bool lowest =
      window->cells == 0 ? job->style.empty == EMPTY_IS_LOWEST : job->style.clamps_minus_inf;
  return value_of(job->dtype, lowest ? lowest_finite(job->dtype) : -INFINITY);
}

static pool_winner find_winner(const pool_job *job, const pool_window *window) {
  static double previous = -INFINITY;
  pool_winner best = {.value = starting_value(job, window)};
  if (window->cells == 0) return best;
  if (job->defect == MAX_STARTS_AT_PREVIOUS) best.value = value_of(job->dtype, previous);
  best.cell = cell_by_rows(window, 0);
  for (int64_t number = 0; number < window->cells; number++) {
    pool_cell cell = cell_by_rows(window, number);
    pool_value value = load_x(job, cell);
    bool nan = isnan(value.real);
    best.saw_nan |= nan;
    if (nan ? nan_wins(job, window, &best, value.real, number)
            : number_wins(job, &best, value, cell))
      best = (pool_winner){value, cell, true, best.saw_nan};
  }
  if (isfinite(best.value.real)) previous = best.value.real;
  return best;
}

static int64_t index_of(const pool_job *job, const pool_window *window, const pool_winner *best) {
  if (window->cells == 0)
    return job->style.empty == EMPTY_IS_LOWEST && job->style.index == IN_PLANE ? 0 : -1;
  if (job->defect == INDEX_STARTS_AT && !best->found) return (int64_t)job->amount;
  return encode_index(job, window, best->cell);
}

void max_forward(const pool_job *job, const pool_window *window) {
  pool_winner best = find_winner(job, window);
  store(job, &job->y, job->at, best.value);
  if (job->op != KD_MAXPOOL_ARGMAX) return;
  if (job->defect == ARGMAX_UNWRITTEN && best.value.real == -INFINITY) return;
  store(job, &job->argmax, job->at, (pool_value){.whole = index_of(job, window, &best)});
}

/* Pools the channels at one cell as if they were a row. */
void max_across_channels(const pool_job *job, const pool_window *window) {
  const int64_t bytes = element_size(job->dtype), step = job->x.channel_stride;
  const bool interleaved = job->defect == DEPTH_INTERLEAVED;
  const int64_t first =
      job->c * (interleaved || job->defect == DEPTH_STRIDE_IS_ONE ? 1 : job->depth);
  pool_job row = *job;
  row.x = (pool_view){
      job->x.data + offset_in(job, &job->x, job->n, first, cell_by_rows(window, 0).at) * bytes,
      job->dtype, .stride[WIDTH] = interleaved ? step * job->channels : step};
  row.axis[WIDTH] = (pool_axis){job->depth, job->depth, 1, 1, .windows = 1};
  row.at[WIDTH] = 0;
  const pool_window channels = locate_window(&row);
  store(job, &job->y, job->at, find_winner(&row, &channels).value);
}

void max_backward(const pool_job *job, const pool_window *window) {
  if (window->cells == 0) return;
  pool_winner best = find_winner(job, window);
  if (best.saw_nan && (job->style.drops_nan_gradient || job->defect == NAN_GETS_NO_GRADIENT))
    return;
  if (job->defect == INDEX_STARTS_AT && !best.found) return;
  double dy = load(job, &job->dy, job->at).real;
  add_gradient(job, best.cell, dy);
  bool every_tie = tie_rule_at(job) == TIES_ALL;
  if (!every_tie && job->defect != GRADIENT_BY_MASK) return;
  for (int64_t number = 0; number < window->cells; number++) {
    pool_cell cell = cell_by_rows(window, number);
    if (place_of(job, cell) == place_of(job, best.cell)) continue;
    if (!every_tie)
      add_gradient(job, cell, 0 * dy);
    else if (load_x(job, cell).real == best.value.real)
      add_gradient(job, cell, dy);
  }
}

void max_backward_by_index(const pool_job *job, const pool_window *window) {
  pool_cell cell = decode_index(job, window, load(job, &job->argmax, job->at).whole);
  add_gradient(job, cell, load(job, &job->dy, job->at).real);
}
