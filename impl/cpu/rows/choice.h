/* Chooses among one pass, two and scattering, and how far ahead each prefetches. It is tuned on
 * Zen 5. */
#ifndef CPU_ROWS_CHOICE_H
#define CPU_ROWS_CHOICE_H

#include "row.h"

/* How many bytes one pass asks for ahead, in f32 and in narrower types; and the first of two
 * passes, in all and of one source. */
enum { F32_AHEAD = 6144, NARROW_AHEAD = 10240, ALL_AHEAD_DOWN = 12288, SOURCE_AHEAD = 2048 };

/* A window of more bytes has left the nearest cache when the next one needs its taps. */
enum { MOST_REREAD = 20000 };

/* From so many bytes on, the cells of a global window are taken as its rows, and in batches. */
enum { LONG_CELL = 2048 };

typedef struct row_shape {
  const cpu_axis *axis;
  int64_t channels, element_size, lanes;
  bool copied; /* so its sources are in the cache */
} row_shape;

/* A column costs about as much as this many taps, to store and to load again. A tap costs more if
 * it must be converted, or if nothing else holds the loop up. */
static inline int64_t column_cost(row_shape shape) {
  return shape.copied || shape.element_size == 2 ? 1 : 3;
}

static inline int64_t taps_of(const cpu_axis *axis) { return cpu_min(axis->kernel, axis->size); }

/* The cells from one window to the next, or to the end of the axis. */
static inline int64_t step_of(const cpu_axis *axis) {
  return axis->windows > 1 ? cpu_min(axis->stride, axis->size) : axis->size;
}

static inline int64_t new_taps_of(const cpu_axis *axis) {
  return cpu_max(cpu_min(step_of(axis), taps_of(axis)), 1);
}

static inline bool goes_abreast(row_shape shape, int64_t taps) {
  return shape.channels <= (GROUP_VECTORS - 1) * shape.lanes && taps <= MOST_LISTED_TAPS;
}

static inline void choose_pooling(cpu_row *row, row_shape shape) {
  const cpu_axis *axis = shape.axis, *width = &axis[WIDTH];
  const int64_t rows = taps_of(&axis[DEPTH]) * taps_of(&axis[HEIGHT]), taps = rows * taps_of(width);
  const int64_t step = step_of(width), channels = shape.channels, size = shape.element_size;
  row->in_one_pass = taps <= (rows + column_cost(shape)) * step + taps_of(width) &&
                     taps * channels * size <= MOST_REREAD;
  row->abreast = goes_abreast(shape, taps);
  row->in_batches = width->size == 1 && channels * size >= LONG_CELL;
  if (shape.copied) return;
  const int64_t new_taps =
      new_taps_of(&axis[DEPTH]) * new_taps_of(&axis[HEIGHT]) * new_taps_of(width);
  const int64_t all_ahead = (size == sizeof(float) ? F32_AHEAD : NARROW_AHEAD) / size;
  const int64_t ahead = cpu_divide_up(all_ahead, new_taps * shape.lanes) * shape.lanes;
  row->lead = (cpu_lead){
      .down = cpu_min(SOURCE_AHEAD, cpu_divide_up(ALL_AHEAD_DOWN, rows * CACHE_LINE) * CACHE_LINE) /
              size,
      .taps = new_taps_of(width),
      .elements = ahead / channels * step * channels + ahead % channels,
      .wrap = channels - ahead % channels,
      .after_wrap = (step - 1) * channels,
      .end = width->windows * channels - ahead,
      .after_end = (width->size - width->windows * step) * channels};
}

/* A winner may be any cell of its window, so ROUTE has one pass, over all the windows. */
static inline void choose_spreading(cpu_row *row, row_shape shape, cpu_action action) {
  const cpu_axis *axis = shape.axis;
  const int64_t rows = cpu_overlap_of(&axis[DEPTH]) * cpu_overlap_of(&axis[HEIGHT]);
  const int64_t across = cpu_overlap_of(&axis[WIDTH]), ahead = SOURCE_AHEAD / shape.element_size;
  row->in_one_pass = action == ROUTE || rows * across <= rows + column_cost(shape) + across;
  /* A vector that is wider than a cell of dx would write over one that an earlier group made. */
  row->abreast = goes_abreast(shape, rows * across) &&
                 (shape.channels >= shape.lanes || axis[WIDTH].stride == 1);
  if (!shape.copied) row->lead = (cpu_lead){.down = ahead, .taps = 1, .elements = ahead};
}

/* To scatter costs about as much as so many taps for each window and for each cell. A pitch of an
 * odd count of lines spreads the cells over the whole cache. */
static inline cpu_sums choose_scattering(row_shape shape, cpu_action action) {
  enum { FOR_WINDOW = 12, FOR_CELL = 3, MOST_SUMS = 4 << 20, LINE = CACHE_LINE / sizeof(float) };
  int64_t cells = 1, windows = 1, taps = 1;
  for (const cpu_axis *axis = shape.axis; axis < shape.axis + AXES; axis++)
    cells *= axis->size, windows *= axis->windows, taps *= taps_of(axis);
  const int64_t pitch = (cpu_divide_up(shape.channels, LINE) | 1) * LINE;
  const bool gains = action == ROUTE && cells * pitch <= MOST_SUMS &&
                     windows * (taps - FOR_WINDOW) >= FOR_CELL * cells;
  return gains ? (cpu_sums){NULL, cells, pitch} : (cpu_sums){0};
}

#endif
