/* Convolution and its two gradients, one plane of the output at a time. Each output element
 * collects its products, and products.c adds them up. */
#include <string.h>

#include "faulty.h"

static int64_t group_channels(const pool_job *job) { return job->channels / job->groups; }
static int64_t group_filters(const pool_job *job) { return job->filters / job->groups; }

int64_t first_channel(const pool_job *job, int64_t m) {
  const int64_t group =
      job->defect == GROUP_BY_REMAINDER ? m % job->groups : m / group_filters(job);
  if (job->defect == GROUPS_SHARE_INPUT) return 0;
  return group * (job->defect == GROUP_OFFSET_IN_FILTERS ? group_filters : group_channels)(job);
}

/* Where a tap's weight lies in its kernel. */
static pool_cell weight_place(const pool_job *job, const int64_t tap[AXES]) {
  if (job->defect == KERNEL_TRANSPOSED) return (pool_cell){{tap[DEPTH], tap[WIDTH], tap[HEIGHT]}};
  pool_cell place = {{tap[DEPTH], tap[HEIGHT], tap[WIDTH]}};
  for (int a = 0; a < AXES && job->defect == KERNEL_FLIPPED; a++)
    place.at[a] = job->axis[a].kernel - 1 - tap[a];
  return place;
}

double weight_at(const pool_job *job, int64_t m, int64_t c, const int64_t tap[AXES]) {
  if (job->defect == GROUPS_SHARE_WEIGHTS) m %= group_filters(job);
  return load_at(job, &job->w, offset_in(job, &job->w, m, c, weight_place(job, tap).at)).real;
}

double bias_at(const pool_job *job, int64_t m) {
  if (!job->bias.data || job->defect == BIAS_DROPPED) return 0;
  if (job->defect == GROUPS_SHARE_BIAS) m %= group_filters(job);
  if (job->defect == BIAS_BROADCAST) m -= m % (int64_t)job->amount;
  const int64_t step = job->defect == BIAS_ASSUMED_DENSE ? 1 : job->bias.batch_stride;
  const double bias = load_at(job, &job->bias, m * step).real;
  return job->defect == BIAS_IN_TYPE ? round_to((kd_dtype)job->amount, bias) : bias;
}

/* Keeps a copy of the weights, and mistakes the next ones for them if they look the same. */
void pack_weights(pool_job *job) {
  static double packed[1 << 13];
  static kd_tensor key;
  if (job->defect != WEIGHTS_KEPT_BY_SHAPE && job->defect != WEIGHTS_KEPT_BY_ADDRESS) return;
  if (job->w.extent > (int64_t)sizeof packed) return;
  kd_tensor given = job->call->w;
  if (job->defect == WEIGHTS_KEPT_BY_SHAPE) given.data = NULL;
  if (memcmp(&key, &given, sizeof key) != 0) memcpy(packed, job->w.data, job->w.extent);
  key = given;
  job->w.data = (char *)packed;
}

/* The part of a reduction of `length` steps that is done. */
typedef struct {
  int64_t first, end;
} conv_range;

static conv_range reduction_of(const pool_job *job, int64_t length) {
  const int64_t lanes = (int64_t)job->amount;
  switch (job->defect) {
  case REDUCTION_TAIL_DROPPED:
    return (conv_range){0, length > lanes ? length - length % lanes : length};
  case REDUCTION_LAST_DROPPED: return (conv_range){0, length - 1};
  case REDUCTION_KEEPS_LAST: return (conv_range){larger(length - 1, 0), length};
  default: return (conv_range){0, length};
  }
}

static pool_cell kernel_of(const pool_job *job) {
  const pool_axis *axis = job->axis;
  const int64_t dropped = job->defect == LAST_TAP_DROPPED && axis[WIDTH].kernel > 1;
  return (pool_cell){{axis[DEPTH].kernel, axis[HEIGHT].kernel, axis[WIDTH].kernel - dropped}};
}

static pool_cell windows_of(const pool_job *job) {
  return (pool_cell){
      {job->axis[DEPTH].windows, job->axis[HEIGHT].windows, job->axis[WIDTH].windows}};
}

static bool has_windows(const pool_job *job) {
  return job->axis[DEPTH].windows * job->axis[HEIGHT].windows * job->axis[WIDTH].windows > 0;
}

/* The input cell under one tap of one window. False if that is padding. */
static bool find_cell(const pool_job *job, const int64_t window[AXES], const int64_t tap[AXES],
                      pool_cell *cell) {
  bool inside = true;
  for (int a = 0; a < AXES; a++) {
    const pool_axis *axis = &job->axis[a];
    int64_t at = window[a] * axis->stride - axis->before + tap[a] * axis->dilation;
    if (job->defect == ORIGIN_WRAPS) at = wrap(at, job->amount);
    if (job->defect == PADDING_IS_EDGE) at = larger(0, smaller(at, axis->size - 1));
    cell->at[a] = at;
    inside &= at >= 0 && at < axis->size;
  }
  if (inside || job->defect != PADDING_IS_NEXT_ROW) return inside;
  const int64_t place = place_of(job, *cell);
  if (place < 0 || place >= plane_size(job)) return false;
  *cell = cell_of(job, place);
  return true;
}

static bool multiplies_padding(const pool_job *job) {
  if (job->style.conv_pad == PAD_ANY) return (job->c + job->at[WIDTH]) % 2;
  return job->style.conv_pad == PAD_MULTIPLY || job->defect == PADDING_MULTIPLIED ||
         job->defect == PADDING_IS_STALE;
}

/* Multiplies `factor` by the input under one tap of one window. */
static void add_tap(const pool_job *job, int64_t n, int64_t c, const int64_t window[AXES],
                    const int64_t tap[AXES], double factor) {
  static double last_read;
  pool_cell cell;
  if (find_cell(job, window, tap, &cell)) {
    last_read = load_at(job, &job->x, offset_in(job, &job->x, n, c, cell.at)).real;
    add_product(job, last_read, factor);
  } else if (multiplies_padding(job)) {
    add_product(job, job->defect == PADDING_IS_STALE ? last_read : 0, factor);
  }
}

static void store_total(const pool_job *job, const pool_view *view, const int64_t at[AXES],
                        double bias) {
  pool_value value = {.real = total_of_products(job, bias)};
  if (job->defect == OUTPUT_SCALED) value.real += job->amount * load(job, view, at).real;
  store(job, view, at, value);
}

static void convolve_window(const pool_job *job) {
  const int64_t first = first_channel(job, job->c);
  const conv_range channels = reduction_of(job, group_channels(job));
  const pool_cell kernel = kernel_of(job);
  /* Channels-first kernels finish one channel before the next; im2col of channels-last, one tap. */
  const int64_t run = job->style.order == BY_COLUMNS ? larger(channels.end, 1) : 1;
  int64_t tap[AXES] = {0};
  for (int64_t start = channels.first; start < channels.end; start += run) do {
      for (int64_t c = start; c < start + run; c++)
        add_tap(job, job->n, first + c, job->at, tap, weight_at(job, job->c, c, tap));
    } while (advance(tap, kernel.at, AXES));
  if (job->defect == REDUCTION_MASKS_NEIGHBOUR && first + channels.end < job->channels)
    add_tap(job, job->n, first + channels.end, job->at, tap, 0);
  store_total(job, &job->y, job->at, bias_at(job, job->c));
}

void convolve(pool_job *job, const pool_fault *fault) {
  if (!has_windows(job)) return;
  arm(job, fault);
  const bool winograd = job->defect >= USES_WINOGRAD && job->defect <= TRANSFORM_IN_TYPE;
  if ((winograd || job->style.uses_winograd) && suits_winograd(job)) {
    convolve_by_winograd(job);
    return;
  }
  const pool_cell windows = windows_of(job);
  do {
    arm(job, fault);
    if (job->defect != WINDOW_SKIPPED) convolve_window(job);
  } while (advance(job->at, windows.at, AXES));
}

/* The products that one tap of a window sends to channel job->c; with no window, those of zero. */
static void add_filters(const pool_job *job, const int64_t *window, const int64_t tap[AXES]) {
  const int64_t group = job->c / group_channels(job), c = job->c % group_channels(job);
  const conv_range filters = reduction_of(job, group_filters(job));
  for (int64_t i = filters.first; i < filters.end; i++) {
    const int64_t m = group * group_filters(job) + i;
    const int64_t read = job->defect == GROUPS_SHARE_INPUT ? i : m;
    const double dy =
        window ? load_at(job, &job->dy, offset_in(job, &job->dy, job->n, read, window)).real : 0;
    add_product(job, dy, weight_at(job, m, c, tap));
  }
}

/* The window that has this tap on `cell`. False if there is none. */
static bool find_window(const pool_job *job, pool_cell cell, const int64_t tap[AXES],
                        int64_t window[AXES]) {
  for (int a = 0; a < AXES; a++) {
    const pool_axis *axis = &job->axis[a];
    const int64_t distance = cell.at[a] + axis->before - tap[a] * axis->dilation;
    window[a] = distance / axis->stride;
    if (distance < 0 || distance % axis->stride != 0 || window[a] >= axis->windows) return false;
  }
  return true;
}

static void gather_gradient(const pool_job *job) {
  const pool_cell kernel = kernel_of(job);
  for (int64_t place = 0; place < plane_size(job); place++) {
    const pool_cell cell = cell_of(job, place);
    int64_t tap[AXES] = {0}, window[AXES];
    do {
      const bool found = find_window(job, cell, tap, window);
      if (found || job->style.gradient == TRANSPOSED) add_filters(job, found ? window : NULL, tap);
    } while (advance(tap, kernel.at, AXES));
    job->gradient[place] = total_of_products(job, 0);
  }
}

void convolve_backward(pool_job *job, const pool_fault *fault) {
  if (!has_windows(job)) return;
  /* Gathering visits every cell, which is too slow where long strides leave most of them zero. */
  if (job->style.gradient != COL2IM && plane_size(job) * taps(job) < 1 << 20) {
    gather_gradient(job);
    return;
  }
  const pool_cell windows = windows_of(job);
  do {
    arm(job, fault);
    const pool_cell kernel = kernel_of(job);
    int64_t tap[AXES] = {0};
    pool_cell cell;
    do {
      if (job->defect == WINDOW_SKIPPED || !find_cell(job, job->at, tap, &cell)) continue;
      add_filters(job, job->at, tap);
      add_gradient(job, cell, total_of_products(job, 0));
    } while (advance(tap, kernel.at, AXES));
  } while (advance(job->at, windows.at, AXES));
}

/* Here job->n is the filter, job->c a channel of its group, and job->at the tap. */
void correlate(pool_job *job, const pool_fault *fault) {
  const pool_cell kernel = {
      {job->axis[DEPTH].kernel, job->axis[HEIGHT].kernel, job->axis[WIDTH].kernel}};
  do {
    arm(job, fault);
    if (job->defect == WINDOW_SKIPPED) continue;
    const conv_range images = reduction_of(job, has_windows(job) ? job->batches : 0);
    const int64_t c = first_channel(job, job->n) + job->c;
    pool_cell windows = windows_of(job);
    windows.at[WIDTH] -= job->defect == LAST_COLUMN_DROPPED;
    int64_t window[AXES] = {0};
    for (int64_t n = images.first; n < images.end; n++) do {
        const double dy = load_at(job, &job->dy, offset_in(job, &job->dy, n, job->n, window)).real;
        add_tap(job, n, c, window, job->at, dy);
      } while (advance(window, windows.at, AXES));
    store_total(job, &job->dw, weight_place(job, job->at).at, 0);
  } while (advance(job->at, kernel.at, AXES));
}
