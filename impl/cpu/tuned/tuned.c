/* The tuned path: dense f32 pooling with channels first, under the few windows that networks use.
 * It spares them the transposing in rows/, which would take them some 1.7 times as long. This file
 * is compiled for AVX2 and AVX-512, and TUNED names the function that each provides.
 *
 * A call is cut into bands of rows, which threads take in contiguous lots. Each strip (strips.h)
 * walks down a band (reduce.h, gather.h), while streaming.h keeps memory busy. Global pooling has
 * loops of its own (global.h). */
#include <stdlib.h>

#include "global.h"
#include "streaming.h"
#include "walks.h"

/* Wider rows would make the list of strips and the buffers outgrow the cache. */
enum { WIDEST = 1024 };

/* A band has up to this many rows of windows, and small planes go together
 * until they have this many cells. That is a few KiB between one step of streaming and the next.
 */
enum { BAND_ROWS = 12, GROUP_CELLS = 256 };

typedef struct job {
  const cpu_plan *plan;
  walk *pool, *gather;
  band model;
  int64_t per_group; /* planes that go together */
  int64_t rows, band_rows, bands;
  int64_t cells, windows; /* the elements of a plane */
} job;

enum { FIRST, SECOND, WRITERS };

/* One thread's own. */
typedef struct workspace {
  strip *strips;
  int64_t count;
  float per_step;
  prefetcher in[2 * WRITERS]; /* the outputs too, where they are not streamed */
  writer out[WRITERS];
  int prefetchers, writers;
  int64_t bytes[WRITERS]; /* that the band gives each writer */
} workspace;

static void convey_in(workspace *own, const void *next, int64_t bytes) {
  aim_prefetcher(&own->in[own->prefetchers++], next, bytes, own->per_step);
}

static void *convey_out(const cpu_plan *plan, workspace *own, void *next, int64_t bytes) {
  if (!plan->may_stream) {
    convey_in(own, next, bytes);
    return next;
  }
  own->bytes[own->writers] = bytes;
  return open_writer(&own->out[own->writers++], next);
}

/* Points the band at its part of each tensor, or at a writer's buffer for it. */
static void place_band(const job *work, workspace *own, band *rows, int64_t plane) {
  const cpu_plan *plan = work->plan;
  const cpu_axis *height = &plan->axis[HEIGHT];
  const int64_t top = cpu_max(rows->first * height->stride - height->before, 0);
  const int64_t bottom = cpu_clamp(rows->end * height->stride - height->before, 0, height->size);
  const int64_t cell = top * rows->cell_pitch, window = rows->first * rows->window_pitch;
  if (plan->x) rows->x = (const float *)plan->x + plane * work->cells;
  if (plan->dx) {
    rows->dx = (float *)plan->dx + plane * work->cells + cell;
    rows->dy = (const float *)plan->pooled + plane * work->windows;
    if (plan->argmax) rows->winners = plan->argmax + plane * work->windows;
  } else {
    rows->y = (float *)plan->pooled + plane * work->windows + window;
    if (plan->argmax) rows->argmax = plan->argmax + plane * work->windows + window;
  }
  if (!plan->prefetch) return;
  const int64_t cell_bytes = rows->repeats * (bottom - top) * rows->cell_pitch * sizeof(float);
  const int64_t window_bytes =
      rows->repeats * (rows->end - rows->first) * rows->window_pitch * sizeof(float);
  own->prefetchers = own->writers = 0;
  if (rows->x) convey_in(own, rows->x + cell, cell_bytes);
  if (rows->dy) convey_in(own, rows->dy + window, window_bytes);
  if (rows->winners) convey_in(own, rows->winners + window, 2 * window_bytes);
  if (rows->dx) rows->dx = convey_out(plan, own, rows->dx, cell_bytes);
  if (rows->y) rows->y = convey_out(plan, own, rows->y, window_bytes);
  if (rows->argmax) rows->argmax = convey_out(plan, own, rows->argmax, 2 * window_bytes);
}

static void walk_bands(const job *work, workspace *own, band rows, int64_t first, int64_t end) {
  int64_t plane = first / work->bands * work->per_group;
  rows.first = first % work->bands * work->band_rows;
  for (int64_t number = first; number < end; number++) {
    rows.end = cpu_min(rows.first + work->band_rows, work->rows);
    rows.repeats = cpu_min(work->per_group, work->plan->channels - plane);
    place_band(work, own, &rows, plane);
    for (const strip *part = own->strips; part < own->strips + own->count; part++) {
      for (int i = 0; i < own->prefetchers; i++) step_prefetcher(&own->in[i]);
      for (int i = 0; i < own->writers; i++) step_writer(&own->out[i]);
      (part->gathers ? work->gather : work->pool)(&rows, part);
    }
    for (int i = 0; i < own->writers; i++) turn_writer(&own->out[i], own->bytes[i], own->per_step);
    rows.first = rows.end < work->rows ? rows.end : 0;
    if (rows.first == 0) plane += work->per_group;
  }
  for (int i = 0; i < own->writers; i++) close_writer(&own->out[i]);
  end_streaming();
}

static int64_t whole_lines(int64_t floats) {
  return cpu_divide_up(floats * sizeof(float), CACHE_LINE) * CACHE_LINE;
}

static bool pool_lot(const void *context, int lot, int lots) {
  const job *work = context;
  const cpu_plan *plan = work->plan;
  band rows = work->model;
  const int64_t band_floats =
      work->per_group * work->band_rows * 2 * cpu_max(rows.cell_pitch, rows.window_pitch);
  const int64_t buffer = plan->prefetch ? whole_lines(band_floats) + 2 * CACHE_LINE : 0;
  const int64_t notes =
      plan->x && plan->dx
          ? whole_lines(work->per_group * (work->band_rows + rows.halo) * rows.window_pitch)
          : 0;
  const int64_t scales = whole_lines(plan->axis[HEIGHT].windows);
  const int64_t strips = whole_lines(most_strips(plan) * sizeof(strip) / sizeof(float));
  char *memory = aligned_alloc(CACHE_LINE, strips + scales + notes + 2 * WRITERS * buffer);
  if (!memory) return false;
  workspace own = {.strips = (strip *)memory};
  own.count = list_strips(own.strips, plan);
  own.per_step = 1 / (float)own.count;
  float *scale = (float *)(memory + strips);
  for (int64_t row = 0; row < plan->axis[HEIGHT].windows; row++)
    scale[row] = 1 / (float)counted_taps(plan, &plan->axis[HEIGHT], row);
  rows.scales = scale;
  if (notes) rows.notes = (float *)(memory + strips + scales);
  for (int i = 0; i < WRITERS; i++) {
    own.out[i].filling = memory + strips + scales + notes + 2 * i * buffer;
    own.out[i].draining = own.out[i].filling + buffer;
  }
  const int64_t bands = cpu_divide_up(plan->channels, work->per_group) * work->bands;
  walk_bands(work, &own, rows, bands * lot / lots, bands * (lot + 1) / lots);
  free(memory);
  return true;
}

/* Each window must hold a cell. */
static bool fits_axis(const cpu_axis *axis, const struct tuned_window *window) {
  return axis->kernel == window->kernel && axis->stride == window->stride && axis->dilation == 1 &&
         !axis->adaptive && axis->before < axis->kernel && axis->windows > 0 &&
         cpu_start_of(axis, axis->windows - 1) < axis->size;
}

static const struct tuned_window *window_of(const cpu_plan *plan) {
  const cpu_axis *axis = plan->axis;
  const bool flat = axis[DEPTH].size == 1 && axis[DEPTH].windows == 1 && axis[DEPTH].span == 1 &&
                    axis[DEPTH].before == 0;
  if (!flat || axis[WIDTH].size > WIDEST || axis[HEIGHT].size > INT32_MAX / 2 / WIDEST) return NULL;
  for (size_t i = 0; i < sizeof tuned_windows / sizeof *tuned_windows; i++)
    if (fits_axis(&axis[HEIGHT], &tuned_windows[i]) && fits_axis(&axis[WIDTH], &tuned_windows[i]))
      return &tuned_windows[i];
  return NULL;
}

static void cut_into_bands(job *work) {
  const cpu_plan *plan = work->plan;
  const cpu_axis *height = &plan->axis[HEIGHT], *width = &plan->axis[WIDTH];
  work->cells = height->size * width->size;
  work->windows = height->windows * width->windows;
  work->rows =
      plan->dx ? cpu_divide_up(height->size + height->before, height->stride) : height->windows;
  work->bands = cpu_divide_up(work->rows, BAND_ROWS);
  work->band_rows = cpu_divide_up(work->rows, work->bands);
  work->per_group = work->bands > 1 ? 1 : cpu_divide_up(GROUP_CELLS, work->cells);

  const int64_t halo = plan->dx ? (height->kernel - 1) / height->stride : 0;
  work->model = (band){.plan = plan,
                       .halo = halo,
                       .cell_plane = work->cells,
                       .window_plane = work->windows,
                       .note_plane = (work->band_rows + halo) * width->windows,
                       .cell_pitch = width->size,
                       .window_pitch = width->windows};
}

bool TUNED(const cpu_plan *plan, int threads) {
  static const action pools[] = {[KD_MAXPOOL] = MAXIMUM,
                                 [KD_MAXPOOL_ARGMAX] = LOCATE,
                                 [KD_MAXPOOL_GRAD] = NOTE,
                                 [KD_AVGPOOL] = AVERAGE,
                                 [KD_AVGPOOL_GRAD] = AVERAGE};
  static const action gathers[] = {[KD_MAXPOOL_GRAD] = ROUTE_NOTED,
                                   [KD_MAXPOOL_GRAD_ARGMAX] = ROUTE_GIVEN,
                                   [KD_AVGPOOL_GRAD] = SHARE};
  if (!plan->dense || plan->channels_last) return false;
  if (is_global(plan)) return cpu_in_parallel(pool_planes, plan, threads);
  const struct tuned_window *window = window_of(plan);
  if (!window) return false;
  walk *const *walks = window->walks;
  job work = {.plan = plan, .pool = walks[pools[plan->op]], .gather = walks[gathers[plan->op]]};
  cut_into_bands(&work);
  return cpu_in_parallel(pool_lot, &work, threads);
}
