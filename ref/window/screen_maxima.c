/* The screen for a max, its index and its gradients. */
#include "ref/window/screen_parts.h"

enum { UNSURE = -1 };

/* One plane, and the rules in the form in which its loops need them. */
typedef struct {
  const kd_screener *s;
  const double *x;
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
                 .x = s->values[KD_X],
                 .nan = nan,
                 .ties = ties,
                 .nan_index = settled ? rules->of[KD_NAN_INDEX] : 0,
                 .bottom = rules->of[KD_NEG_INF] || nan & (KD_IGNORE | KD_NAN_ANY)
                               ? (double)type->lowest
                               : NAN,
                 .least = rules->of[KD_SUBNORMALS] ? (double)type->least_normal : 0};
}

/* Of the window's numbers. */
static inline double largest_in(const plane *p, const kd_patch *patch, bool *holds_nan) {
  double largest = -INFINITY, magnitude = 0;
  KD_EACH_TAP(p->s, patch) {
    largest = largest < p->x[cell] ? p->x[cell] : largest;
    magnitude += fabs(p->x[cell]);
  }
  *holds_nan = isnan(magnitude);
  return largest;
}

/* The one cell that the rules let win, or UNSURE. */
static inline int32_t winner_of(const plane *p, const kd_patch *patch) {
  bool holds_nan;
  const double largest = largest_in(p, patch, &holds_nan);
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

static void clear_maxima(const plane *p, int64_t first) {
  const kd_screener s = *p->s; /* which no store can then seem to change */
  const plane own = {&s, p->x, .nan = 0};
  const bool may_keep_nan = p->nan & (KD_PROPAGATE | KD_NAN_ANY),
             may_skip_nan = p->nan & (KD_IGNORE | KD_NAN_ANY);
  const double *y = s.values[KD_Y] + first;
  bool *cleared = s.cleared[KD_Y] + first;
  for (int64_t window = 0, windows = s.reference->grid.windows; window < windows; window++) {
    bool holds_nan;
    const double largest = largest_in(&own, &s.patches[window], &holds_nan);
    cleared[window] = ((bool)isnan(y[window]) & holds_nan & may_keep_nan) |
                      ((y[window] == largest) & (!holds_nan | may_skip_nan));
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
    const int32_t winner = winner_of(p, &s->patches[window]);
    s->cleared[KD_ARGMAX][first + window] =
        s->cleared[KD_Y][first + window] && winner != UNSURE &&
        s->values[KD_ARGMAX][first + window] == offset + winner * step;
  }
}

static void route_gradients(const plane *p, int64_t first, kd_quick_sum *dx) {
  const kd_screener *s = p->s;
  const double *dy = s->values[KD_DY] + first;
  for (int64_t window = 0; window < s->reference->grid.windows; window++) {
    const kd_patch *patch = &s->patches[window];
    const int32_t winner = winner_of(p, patch);
    if (winner != UNSURE)
      kd_quick_add(&dx[winner], dy[window]);
    else
      KD_EACH_TAP(s, patch) dx[cell].terms = NAN;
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
  plane p = plane_of(s);
  for (int64_t number = 0; number < s->planes; number++) {
    const int64_t base = number * grid->fan_in * grid->cells;
    p.x = s->values[KD_X] + base;
    if (s->sums)
      route_gradients(&p, number * grid->windows, s->sums + base);
    else
      clear_maxima(&p, number * grid->windows);
    if (s->cleared[KD_ARGMAX]) clear_indexes(&p, number * grid->windows);
  }
}
