/* The screen for a max, its index and its gradients. */
#include <stdlib.h>

#include "ref/window/screen_parts.h"

enum { UNSURE = -1, ABREAST = 4 };
#define EACH_PLANE _Pragma("GCC unroll 4") for (int at = 0; at < planes; at++)

/* Of a window: its largest number, and the sum of its magnitudes, which shows if it holds NaN. */
typedef struct {
  double largest, mass;
} peak;

/* One plane, and the rules in the form in which its loops need them. */
typedef struct {
  const kd_screener *s;
  const double *x;
  const peak *peaks;
  uint32_t nan, nan_index, ties; /* nan_index is 0 unless it settles where a NaN's gradient goes */
  double bottom, least; /* a max up to the one, or nearer to 0 than the other, may tie loosely */
} plane;

static plane plane_of(const kd_screener *s) {
  const kd_rules *rules = &s->reference->rules;
  const kd_dtype_info *type = &kd_dtypes[s->reference->call->shape.dtype];
  const uint32_t nan = rules->of[KD_NAN], ties = rules->of[KD_TIES];
  const bool settled =
      nan == KD_PROPAGATE && !rules->of[KD_NAN_GRAD] && (ties == KD_FIRST || ties == KD_LAST);
  return (plane){.s = s,
                 .nan = nan,
                 .ties = ties,
                 .nan_index = settled ? rules->of[KD_NAN_INDEX] : 0,
                 .bottom = rules->of[KD_NEG_INF] || nan & (KD_IGNORE | KD_NAN_ANY)
                               ? (double)type->lowest
                               : NAN,
                 .least = rules->of[KD_SUBNORMALS] ? (double)type->least_normal : 0};
}

/* For one window of so many planes, from plane `number` on. */
KD_INLINE void find_peak(const kd_screener *s, int64_t number, int planes, int64_t window,
                         peak *peaks) {
  const kd_grid *grid = &s->reference->grid;
  const int64_t pitch = grid->fan_in * grid->cells;
  const double *x = s->values[KD_X] + number * pitch;
  peak found[ABREAST];
  EACH_PLANE found[at] = (peak){-INFINITY, 0};
  KD_EACH_TAP(s, &s->patches[window]) EACH_PLANE {
    const double value = x[at * pitch + cell];
    found[at].largest = value > found[at].largest ? value : found[at].largest;
    found[at].mass += fabs(value);
  }
  EACH_PLANE peaks[(number + at) * grid->windows + window] = found[at];
}

static void find_peaks(const kd_screener *s, peak *restrict peaks) {
  const int64_t windows = s->reference->grid.windows;
  int64_t number = 0;
  for (; number + ABREAST <= s->planes; number += ABREAST)
    for (int64_t window = 0; window < windows; window++)
      find_peak(s, number, ABREAST, window, peaks);
  for (; number < s->planes; number++)
    for (int64_t window = 0; window < windows; window++) find_peak(s, number, 1, window, peaks);
}

/* The one cell that the rules let win, or UNSURE. */
static inline int32_t winner_of(const plane *p, int64_t window) {
  const kd_patch *patch = &p->s->patches[window];
  const double largest = p->peaks[window].largest;
  const bool holds_nan = isnan(p->peaks[window].mass);
  if (!holds_nan && (largest <= p->bottom || fabs(largest) < p->least)) return UNSURE;
  int32_t first = INT32_MAX, last = UNSURE;
  KD_EACH_TAP(p->s, patch) {
    const bool ties = holds_nan ? isnan(p->x[cell]) : p->x[cell] == largest;
    const int32_t candidate = ties ? cell : INT32_MAX;
    first = candidate < first ? candidate : first;
    last = ties ? cell : last;
  }
  if (last == UNSURE) return UNSURE;
  if (holds_nan)
    return p->nan_index == KD_FIRST_NAN ? first : p->nan_index == KD_LAST_NAN ? last : UNSURE;
  return p->ties == KD_LAST ? last : p->ties == KD_FIRST || first == last ? first : UNSURE;
}

KD_VECTORISED void clear_maxima(uint32_t nan, const peak *peaks, const double *y, int64_t count,
                                bool *restrict cleared) {
  const bool may_keep_nan = nan & (KD_PROPAGATE | KD_NAN_ANY),
             may_skip_nan = nan & (KD_IGNORE | KD_NAN_ANY);
  for (int64_t i = 0; i < count; i++) {
    const bool holds_nan = isnan(peaks[i].mass), is_nan = isnan(y[i]);
    cleared[i] = (is_nan & holds_nan & may_keep_nan) |
                 ((y[i] == peaks[i].largest) & (!holds_nan | may_skip_nan));
  }
}

static void clear_indexes(const plane *p, int64_t first) {
  const kd_screener *s = p->s;
  const kd_grid *grid = &s->reference->grid;
  const uint32_t convention = s->reference->rules.of[KD_INDEX];
  if ((convention & -convention) >= KD_WINDOW) return;
  const kd_frame frame = kd_frame_of(grid, s->first_plane * grid->windows + first);
  const double offset = (double)kd_index_of_cell(&frame, convention, 0),
               step = (double)kd_index_of_cell(&frame, convention, 1) - offset;
  for (int64_t window = 0; window < grid->windows; window++) {
    const int32_t winner = winner_of(p, window);
    s->cleared[KD_ARGMAX][first + window] =
        s->cleared[KD_Y][first + window] && winner != UNSURE &&
        s->values[KD_ARGMAX][first + window] == offset + winner * step;
  }
}

static void route_gradients(const plane *p, int64_t first, kd_quick_sum *dx) {
  const kd_screener *s = p->s;
  const double *dy = s->values[KD_DY] + first;
  for (int64_t window = 0; window < s->reference->grid.windows; window++) {
    const int32_t winner = winner_of(p, window);
    if (winner != UNSURE)
      kd_quick_add(&dx[winner], dy[window]);
    else
      KD_EACH_TAP(s, &s->patches[window]) dx[cell].terms = NAN;
  }
}

static void follow_indexes(const kd_screener *s) {
  const kd_grid *grid = &s->reference->grid;
  const double *argmax = s->values[KD_ARGMAX], *dy = s->values[KD_DY];
  for (int64_t number = 0, i = 0; number < s->planes; number++)
    for (const int64_t end = i + grid->windows; i < end; i++)
      if (argmax[i] >= 0) kd_quick_add(&s->sums[number * grid->cells + (int64_t)argmax[i]], dy[i]);
}

void kd_screen_maxima(kd_screener *s) {
  if (!s->values[KD_X]) {
    follow_indexes(s);
    return;
  }
  const kd_grid *grid = &s->reference->grid;
  const int64_t count = s->planes * grid->windows;
  peak *peaks = kd_reallocate(NULL, count, sizeof *peaks);
  plane p = plane_of(s);
  find_peaks(s, peaks);
  if (!s->sums) clear_maxima(p.nan, peaks, s->values[KD_Y], count, s->cleared[KD_Y]);
  for (int64_t number = 0; (s->sums || s->cleared[KD_ARGMAX]) && number < s->planes; number++) {
    const int64_t base = number * grid->fan_in * grid->cells, first = number * grid->windows;
    p.x = s->values[KD_X] + base;
    p.peaks = peaks + first;
    if (s->sums)
      route_gradients(&p, first, s->sums + base);
    else
      clear_indexes(&p, first);
  }
  free(peaks);
}
