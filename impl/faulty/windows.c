/* Geometry: how many windows an axis has, which cells each covers, and how an index names one. */
#include <math.h>

#include "faulty.h"

static int64_t divide_down(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b > 0); }

int64_t plane_size(const pool_job *job) {
  return job->axis[DEPTH].size * job->axis[HEIGHT].size * job->axis[WIDTH].size;
}

int64_t taps(const pool_job *job) {
  return job->axis[DEPTH].kernel * job->axis[HEIGHT].kernel * job->axis[WIDTH].kernel;
}

static bool drops_last_window(const pool_job *job, const pool_axis *axis, int64_t windows) {
  if (job->style.keeps_last_window || job->defect == CEIL_KEEPS_LAST) return false;
  int64_t start = (windows - 1) * axis->stride;
  if (job->defect != CEIL_DROP_FORGETS_PAD) start -= axis->before;
  return start >= axis->size + (job->defect == CEIL_DROP_OFF_BY_ONE);
}

int64_t count_windows(const pool_job *job, const pool_axis *axis) {
  if (axis->divisions > 0) return axis->divisions;
  int64_t span = (axis->kernel - 1) * axis->dilation + 1;
  if (job->defect == SIZE_SPAN_TOO_LONG) span = axis->kernel * axis->dilation;
  int64_t after = job->defect == SIZE_DOUBLES_PAD ? axis->before : axis->after;
  int64_t room = axis->size + axis->before + after - span;
  bool round_up = job->ceil_mode && job->defect != CEIL_IGNORED;
  int64_t steps = round_up ? divide_up(room, axis->stride) : divide_down(room, axis->stride);
  if (job->defect == SIZE_DIVISION_TRUNCATES && !round_up) steps = room / axis->stride;
  if (job->defect == SIZE_IN_FLOAT)
    steps = (int64_t)(round_up ? ceilf : floorf)((float)room / (float)axis->stride);
  int64_t windows = larger(0, steps + 1);
  return windows - (round_up && windows > 0 && drops_last_window(job, axis, windows));
}

/* How many of the taps from `origin` on lie before `end`. */
static int64_t taps_before(const pool_axis *axis, int64_t origin, int64_t end) {
  int64_t count = axis->dilation == 1 ? end - origin : divide_up(end - origin, axis->dilation);
  return larger(0, smaller(axis->kernel, count));
}

/* Where the `at`th of an adaptive axis's divisions falls, rounded down or up to a cell. */
static int64_t boundary(const pool_job *job, const pool_axis *axis, int64_t at, bool round_up) {
  float (*to_whole)(float) = round_up ? ceilf : floorf;
  int64_t product = at * axis->size;
  switch (job->defect) {
  case BOUNDS_IN_FLOAT: return (int64_t)to_whole((float)product / (float)axis->divisions);
  case BOUNDS_BY_FLOAT_RATIO:
    return (int64_t)to_whole((float)at * ((float)axis->size / (float)axis->divisions));
  case BOUNDS_WRAP: product = wrap(product, job->amount); break;
  default: break;
  }
  return (round_up ? divide_up : divide_down)(product, axis->divisions);
}

static pool_reach locate_division(const pool_job *job, const pool_axis *axis, int64_t at) {
  int64_t first = boundary(job, axis, at, job->defect == START_ROUNDS_UP);
  int64_t end = smaller(boundary(job, axis, at + 1, job->defect != END_ROUNDS_DOWN), axis->size);
  if (job->defect == WINDOWS_ALL_ALIKE) {
    int64_t stride = axis->size / axis->divisions;
    first = at * stride;
    end = first + axis->size - (axis->divisions - 1) * stride;
  }
  if (job->defect == LENGTH_CAPPED_AT_RATIO)
    end = smaller(end, first + divide_up(axis->size, axis->divisions));
  int64_t count = larger(end - first, 0);
  return (pool_reach){first, first, count, 1, count, count};
}

static pool_reach locate_reach(const pool_job *job, const pool_axis *axis, int64_t at) {
  if (axis->divisions > 0) return locate_division(job, axis, at);
  int64_t origin = at * axis->stride - axis->before;
  if (job->defect == ORIGIN_WRAPS) origin = wrap(origin, job->amount);
  if (job->defect == ORIGIN_IN_FLOAT) origin = (int64_t)(float)origin;
  if (job->defect == WINDOW_SLIDES_INSIDE)
    origin = smaller(origin, axis->size + axis->after - (axis->kernel - 1) * axis->dilation - 1);
  int64_t skipped = taps_before(axis, origin, 0), end = taps_before(axis, origin, axis->size);
  if (job->defect == END_ROUNDS_DOWN)
    end = larger(skipped, smaller(end, (axis->size - origin) / axis->dilation));
  return (pool_reach){
      .origin = origin,
      .first = job->defect == START_CLAMPED ? larger(origin, 0) : origin + skipped * axis->dilation,
      .count = end - skipped,
      .step = axis->dilation,
      .taps = axis->kernel,
      .padded = taps_before(axis, origin, axis->size + axis->after),
  };
}

pool_window locate_window(const pool_job *job) {
  pool_window window;
  for (int a = 0; a < AXES; a++) window.reach[a] = locate_reach(job, &job->axis[a], job->at[a]);
  pool_reach *row = &window.reach[WIDTH];
  if (job->defect == LAST_COLUMN_DROPPED && row->count > 1) row->count--;
  if (job->defect == EXTRA_COLUMN_READ && row->count > 0 &&
      row->first + row->count * row->step < job->axis[WIDTH].size)
    row->count++;
  window.cells = window.reach[DEPTH].count * window.reach[HEIGHT].count * row->count;
  if (job->defect == CELLS_CAPPED) window.cells = smaller(window.cells, (int64_t)job->amount);
  return window;
}

/* Removes the lowest digit of `*number` in base `base`, and returns it. */
static int64_t take_digit(int64_t *number, int64_t base) {
  int64_t whole = *number;
  /* Division is most of this kernel's time, and is quicker in 32 bits. */
  *number = whole < base                      ? 0
            : whole <= UINT32_MAX && base > 0 ? (uint32_t)whole / (uint32_t)base
                                              : whole / base;
  return whole - *number * base;
}

static pool_cell numbered_cell(const pool_window *window, int64_t number, bool by_columns) {
  pool_cell cell;
  for (int i = 0; i < AXES; i++) {
    int a = by_columns ? i : WIDTH - i;
    const pool_reach *reach = &window->reach[a];
    cell.at[a] = reach->first + take_digit(&number, reach->count) * reach->step;
  }
  return cell;
}

pool_cell cell_by_rows(const pool_window *window, int64_t number) {
  return numbered_cell(window, number, false);
}

pool_cell cell_by_columns(const pool_window *window, int64_t number) {
  return numbered_cell(window, number, true);
}

int64_t place_of(const pool_job *job, pool_cell cell) {
  int64_t row = cell.at[DEPTH] * job->axis[HEIGHT].size + cell.at[HEIGHT];
  return row * job->axis[WIDTH].size + cell.at[WIDTH];
}

pool_cell cell_of(const pool_job *job, int64_t place) {
  pool_cell cell;
  for (int a = WIDTH; a >= 0; a--) cell.at[a] = take_digit(&place, job->axis[a].size);
  return cell;
}

static int64_t tap_of(const pool_window *window, pool_cell cell, bool by_columns) {
  int64_t tap = 0;
  for (int i = 0; i < AXES; i++) {
    int a = by_columns ? WIDTH - i : i;
    const pool_reach *reach = &window->reach[a];
    tap = tap * reach->taps + (cell.at[a] - reach->origin) / reach->step;
  }
  return tap;
}

static pool_cell cell_of_tap(const pool_window *window, int64_t tap, bool by_columns) {
  pool_cell cell;
  for (int i = 0; i < AXES; i++) {
    int a = by_columns ? i : WIDTH - i;
    const pool_reach *reach = &window->reach[a];
    cell.at[a] = reach->origin + take_digit(&tap, reach->taps) * reach->step;
  }
  return cell;
}

/* The place of `cell` as a kernel with a defect in its index arithmetic sees it. */
static int64_t reported_place(const pool_job *job, const pool_window *window, pool_cell cell) {
  const pool_reach *row = &window->reach[WIDTH];
  switch (job->defect) {
  case INDEX_WRAPS: return wrap(place_of(job, cell), job->amount);
  case DISTANCE_WRAPS: {
    const int64_t first = place_of(job, cell_by_rows(window, 0));
    return first + wrap(place_of(job, cell) - first, job->amount);
  }
  case INDEX_IN_TYPE:
    return value_of(KD_I64, round_to((kd_dtype)job->amount, (double)place_of(job, cell))).whole;
  case INDEX_USES_HEIGHT: return cell.at[HEIGHT] * job->axis[HEIGHT].size + cell.at[WIDTH];
  case TAP_NUMBER_WRAPS:
    cell = cell_of_tap(window, wrap(tap_of(window, cell, false), job->amount), false);
    break;
  case INDEX_FORGETS_DEPTH: cell.at[DEPTH] = 0; break;
  case INDEX_FORGETS_DILATION:
    cell.at[WIDTH] = row->first + (cell.at[WIDTH] - row->first) / row->step;
    break;
  case INDEX_COUNTS_PADDING: cell.at[WIDTH] += job->axis[WIDTH].before; break;
  default: break;
  }
  return place_of(job, cell);
}

int64_t encode_index(const pool_job *job, const pool_window *window, pool_cell cell) {
  int64_t place = reported_place(job, window, cell);
  switch (job->style.index) {
  case IN_PLANE: return place;
  case IN_NCHW: return (job->n * job->channels + job->c) * plane_size(job) + place;
  case IN_HWC: return place * job->channels + job->c;
  case IN_NHWC: return (job->n * plane_size(job) + place) * job->channels + job->c;
  default: return tap_of(window, cell, job->style.index == IN_WINDOW_COLUMN);
  }
}

pool_cell decode_index(const pool_job *job, const pool_window *window, int64_t index) {
  index_rule rule = job->style.index;
  if (rule == IN_WINDOW || rule == IN_WINDOW_COLUMN)
    return cell_of_tap(window, index, rule == IN_WINDOW_COLUMN);
  if (rule == IN_HWC || rule == IN_NHWC) index /= job->channels;
  pool_cell cell = cell_of(job, index % plane_size(job));
  return cell_of(job, reported_place(job, window, cell));
}
