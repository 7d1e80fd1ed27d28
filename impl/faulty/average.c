/* Everything that sums: average pooling and its gradient for one window, in each style's order and
 * precision, and the accumulation that all gradients share. */
#include <math.h>

#include "faulty.h"

static kd_dtype arithmetic_type(const pool_job *job) {
  return job->dtype == KD_F64 || job->style.sums_in_double ? KD_F64 : KD_F32;
}

double held(const pool_job *job, double real) {
  kd_dtype type = job->style.sums_in_storage ? job->dtype : arithmetic_type(job);
  if (job->defect == SUMS_IN_TYPE) type = (kd_dtype)job->amount;
  real = round_to(type, real);
  return job->style.flush == FLUSH_NOTHING ? real : flush_subnormal(type, real);
}

static double axis_divisor(const pool_job *job, const pool_window *window, int a) {
  bool count_pad = job->count_pad;
  if (job->defect == DIVISOR_COUNTS_PAD) count_pad = true;
  if (job->defect == DIVISOR_EXCLUDES_PAD) count_pad = false;
  if (job->defect == DIVISOR_FORGETS_DEPTH && a == DEPTH) return 1;
  if (job->defect == DIVISOR_IS_RATIO) return (double)job->axis[a].size / job->axis[a].windows;
  if (job->axis[a].divisions > 0) return (double)window->reach[a].count;
  if (job->defect == DIVISOR_IS_KERNEL || (count_pad && job->style.divides_by_kernel))
    return (double)job->axis[a].kernel;
  return (double)(count_pad ? window->reach[a].padded : window->reach[a].count);
}

static double divisor_of(const pool_job *job, const pool_window *window) {
  double divisor = 1;
  for (int a = 0; a < AXES; a++) divisor *= axis_divisor(job, window, a);
  if (job->defect == DIVISOR_WRAPS) return (double)wrap((int64_t)divisor, job->amount);
  return job->defect == DIVISOR_CAPPED ? fmin(divisor, job->amount) : divisor;
}

static double reciprocal(const pool_job *job, double divisor) {
  return round_to(arithmetic_type(job), 1 / round_to(arithmetic_type(job), divisor));
}

static double scaled(const pool_job *job, double real, double divisor) {
  if (job->defect == RECIPROCAL_IN_TYPE)
    return held(job, real * round_to((kd_dtype)job->amount, 1 / divisor));
  if (job->style.scaling == DIVIDE || job->style.scaling == DIVIDE_EACH)
    return held(job, real / round_to(arithmetic_type(job), divisor));
  return held(job, real * reciprocal(job, divisor));
}

static bool scales_each_term(const pool_job *job) { return job->style.scaling >= DIVIDE_EACH; }

/* `sum` plus the window's cell `number`, counted in the style's order. */
static double add_cell(const pool_job *job, const pool_window *window, double sum, int64_t number) {
  if (job->style.order == BACKWARDS) number = window->cells - 1 - number;
  pool_cell cell =
      (job->style.order == BY_COLUMNS ? cell_by_columns : cell_by_rows)(window, number);
  double term = load(job, &job->x, cell.at).real;
  if (job->defect == SUM_SKIPS_NAN && isnan(term)) return sum;
  if (!scales_each_term(job)) return held(job, sum + term);
  double divisor = divisor_of(job, window);
  if (job->style.scaling != FUSED) return held(job, sum + scaled(job, term, divisor));
  if (job->dtype == KD_F64) return fma(term, reciprocal(job, divisor), sum);
  return fmaf((float)term, (float)reciprocal(job, divisor), (float)sum);
}

static double sum_every(const pool_job *job, const pool_window *window, int first, int step) {
  double sum = 0;
  for (int64_t number = first; number < window->cells; number += step)
    sum = add_cell(job, window, sum, number);
  return sum;
}

static double sum_pairwise(const pool_job *job, const pool_window *window, int64_t first,
                           int64_t count) {
  if (count == 1) return add_cell(job, window, 0, first);
  int64_t half = count / 2;
  return held(job, sum_pairwise(job, window, first, half) +
                       sum_pairwise(job, window, first + half, count - half));
}

static double sum_in_lanes(const pool_job *job, const pool_window *window) {
  double even = held(job, sum_every(job, window, 0, 4) + sum_every(job, window, 2, 4));
  double odd = held(job, sum_every(job, window, 1, 4) + sum_every(job, window, 3, 4));
  return held(job, even + odd);
}

/* The mean along axis `a` of the means along the axes inside it. */
static double separable_mean(const pool_job *job, const pool_window *window, pool_cell cell,
                             int a) {
  if (a == AXES) return load(job, &job->x, cell.at).real;
  const pool_reach *reach = &window->reach[a];
  double sum = 0;
  for (int64_t i = 0; i < reach->count; i++) {
    cell.at[a] = reach->first + i * reach->step;
    sum = held(job, sum + separable_mean(job, window, cell, a + 1));
  }
  return scaled(job, sum, axis_divisor(job, window, a));
}

/* The sum over the window's rows, from column `first` to just before column `end`. */
static double sum_columns(const pool_job *job, pool_window window, int64_t first, int64_t end) {
  window.reach[WIDTH].first = first;
  window.reach[WIDTH].count = end - first;
  window.cells = window.reach[DEPTH].count * window.reach[HEIGHT].count * (end - first);
  return sum_every(job, &window, 0, 1);
}

/* Updates the sum of the window to the left by the columns that enter and leave. */
static double running_sum(const pool_job *job, const pool_window *window) {
  static double sum;
  static int64_t first, end;
  const pool_reach *row = &window->reach[WIDTH];
  if (row->first <= 0 || job->at[WIDTH] == 0) sum = first = end = 0;
  sum = held(job, sum + sum_columns(job, *window, end, row->first + row->count));
  sum = held(job, sum - sum_columns(job, *window, first, row->first));
  first = row->first;
  end = row->first + row->count;
  return sum;
}

static double compensated_sum(const pool_job *job, const pool_window *window) {
  double sum = 0, lost = 0;
  for (int64_t number = 0; number < window->cells; number++) {
    double term = add_cell(job, window, -lost, number), next = held(job, sum + term);
    lost = held(job, held(job, next - sum) - term);
    sum = next;
  }
  return sum;
}

static double sum_window(const pool_job *job, const pool_window *window) {
  const pool_reach *row = &window->reach[WIDTH];
  int64_t end = row->first + row->count;
  if (job->defect == RUNNING_SUM) return running_sum(job, window);
  if (job->defect == SUM_IS_COMPENSATED) return compensated_sum(job, window);
  if (job->defect == PREFIX_SUM)
    return sum_columns(job, *window, 0, end) - sum_columns(job, *window, 0, row->first);
  if (job->defect == SUM_MASKS_NEIGHBOUR && end < job->axis[WIDTH].size)
    return sum_every(job, window, 0, 1) + 0 * sum_columns(job, *window, end, end + 1);
  if (job->style.order == PAIRWISE) return sum_pairwise(job, window, 0, window->cells);
  return job->style.order == FOUR_LANES ? sum_in_lanes(job, window) : sum_every(job, window, 0, 1);
}

static double real_mean(const pool_job *job, const pool_window *window) {
  if (job->style.order == SEPARABLE) return separable_mean(job, window, (pool_cell){{0}}, 0);
  double sum = sum_window(job, window);
  return scales_each_term(job) ? sum : scaled(job, sum, divisor_of(job, window));
}

static double integer_mean(const pool_job *job, const pool_window *window) {
  int64_t sum = 0;
  for (int64_t number = 0; number < window->cells; number++)
    sum += load(job, &job->x, cell_by_rows(window, number).at).whole;
  if (job->defect == SUM_WRAPS) sum = wrap(sum, job->amount);
  double divisor = divisor_of(job, window), mean = (double)sum / divisor;
  if (job->style.scaling == RECIPROCAL) mean = (float)sum * (1 / (float)divisor);
  if (job->defect == RECIPROCAL_FIXED_POINT)
    mean = (double)sum * rint(exp2(job->amount) / divisor) / exp2(job->amount);
  if (job->defect == ROUNDS_BY_ADDING_HALF && mean < 0) return trunc(mean + 0.5);
  switch (job->defect == ROUNDS_BY_RULE ? (round_rule)job->amount : job->style.round) {
  case ROUND_EVEN: return rint(mean);
  case ROUND_AWAY: return round(mean);
  case ROUND_UP: return floor(mean + 0.5);
  default: return trunc(mean);
  }
}

void average_forward(const pool_job *job, const pool_window *window) {
  double mean = 0;
  if (window->cells > 0)
    mean = (is_integer(job->dtype) ? integer_mean : real_mean)(job, window);
  else if (!is_integer(job->dtype) && job->style.empty == EMPTY_IS_LOWEST)
    mean = 0 / divisor_of(job, window);
  store(job, &job->y, job->at, value_of(job->dtype, mean));
}

void add_gradient(const pool_job *job, pool_cell cell, double term) {
  int64_t place = place_of(job, cell);
  if (place < 0 || place >= plane_size(job)) return; /* only a defect points there */
  if (job->defect == GRADIENT_SKIPS_BELOW && fabs(term) < job->amount) return;
  if (job->defect == GRADIENT_SKIPS_NEGATIVE && term < 0) return;
  double *sum = &job->gradient[place];
  *sum = job->defect == GRADIENT_OVERWRITES ? term : held(job, *sum + term);
}

void average_backward(const pool_job *job, const pool_window *window) {
  if (window->cells == 0) return;
  double share = load(job, &job->dy, job->at).real;
  if (job->style.order == SEPARABLE)
    for (int a = 0; a < AXES; a++) share = scaled(job, share, axis_divisor(job, window, a));
  else
    share = scaled(job, share, divisor_of(job, window));
  for (int64_t number = 0; number < window->cells; number++)
    add_gradient(job, cell_by_rows(window, number), share);
}
