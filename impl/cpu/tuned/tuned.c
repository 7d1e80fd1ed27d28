/* The tuned path: dense f32 pooling under the few windows that networks use, at the pace of memory.
 * This file is compiled for AVX2 and AVX-512, and TUNED names the function that each provides.
 *
 * A call is cut into bands of rows, which threads take in contiguous lots. Each strip (strips.h)
 * walks down a band (reduce.h, gather.h). With channels last, the rows of a band are so many
 * streams, and stores fill whole lines (store_buffer.h). With channels first, streaming.h
 * brings both about. Global pooling has loops of its own (global.h). */
#include <stdlib.h>

#include "global.h"
#include "streaming.h"
#include "walks.h"

/* Wider rows would make the list of strips and the buffers outgrow the cache. */
enum { WIDEST = 1024 };

/* With channels first, a band has up to this many rows of windows, and small planes go together
 * until they have this many cells. That is a few KiB between one step of streaming and the next.
 */
enum { BAND_ROWS = 12, GROUP_CELLS = 256 };

typedef struct job {
  const cpu_plan *plan;
  walk *pool, *gather;
  band model;
  int64_t items, per_group; /* images or planes, and how many of them go together */
  int64_t rows, band_rows, bands;
  int64_t cells, windows; /* the elements of an item */
  bool conveyed;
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
static void place_band(const job *work, workspace *own, band *rows, int64_t item) {
  const cpu_plan *plan = work->plan;
  const cpu_axis *height = &plan->axis[HEIGHT];
  const int64_t top = cpu_max(rows->first * height->stride - height->before, 0);
  const int64_t bottom = cpu_clamp(rows->end * height->stride - height->before, 0, height->size);
  const int64_t cell = top * rows->cell_pitch, window = rows->first * rows->window_pitch;
  if (plan->x) rows->x = (const float *)plan->x + item * work->cells;
  if (plan->dx) {
    rows->dx = (float *)plan->dx + item * work->cells + cell;
    rows->dy = (const float *)plan->pooled + item * work->windows;
    if (plan->argmax) rows->winners = plan->argmax + item * work->windows;
  } else {
    rows->y = (float *)plan->pooled + item * work->windows + window;
    if (plan->argmax) rows->argmax = plan->argmax + item * work->windows + window;
  }
  if (!work->conveyed) return;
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
  int64_t item = first / work->bands * work->per_group;
  rows.first = first % work->bands * work->band_rows;
  for (int64_t number = first; number < end; number++) {
    rows.end = cpu_min(rows.first + work->band_rows, work->rows);
    if (!work->plan->channels_last) rows.repeats = cpu_min(work->per_group, work->items - item);
    place_band(work, own, &rows, item);
    for (const strip *part = own->strips; part < own->strips + own->count; part++) {
      for (int i = 0; i < own->prefetchers; i++) step_prefetcher(&own->in[i]);
      for (int i = 0; i < own->writers; i++) step_writer(&own->out[i]);
      (part->gathers ? work->gather : work->pool)(&rows, part);
    }
    for (int i = 0; i < own->writers; i++) turn_writer(&own->out[i], own->bytes[i], own->per_step);
    flush_store_buffer(rows.values);
    flush_store_buffer(rows.indices);
    rows.first = rows.end < work->rows ? rows.end : 0;
    if (rows.first == 0) item += work->per_group;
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
  const int64_t buffer = work->conveyed ? whole_lines(band_floats) + 2 * CACHE_LINE : 0;
  const int64_t notes =
      plan->x && plan->dx
          ? whole_lines(work->per_group * (work->band_rows + rows.halo) * rows.note_pitch)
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
  store_buffer values, argmax;
  open_store_buffer(&values, (plan->dx ? rows.cell_pitch : rows.window_pitch) * sizeof(float),
                    plan->stream);
  open_store_buffer(&argmax, rows.window_pitch * sizeof(int64_t), plan->stream);
  rows.values = &values;
  rows.indices = &argmax;
  const int64_t bands = cpu_divide_up(work->items, work->per_group) * work->bands;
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
  const int64_t channels = plan->channels_last ? plan->channels : 1;
  work->items = plan->channels_last ? plan->images : plan->channels;
  work->cells = height->size * width->size * channels;
  work->windows = height->windows * width->windows * channels;
  work->rows =
      plan->dx ? cpu_divide_up(height->size + height->before, height->stride) : height->windows;
  const int64_t streams = plan->dx ? STREAMS : FORWARD_STREAMS;
  const int64_t most = plan->channels_last ? streams / height->stride : BAND_ROWS;
  work->bands = cpu_divide_up(work->rows, most);
  work->band_rows = cpu_divide_up(work->rows, work->bands);
  work->per_group =
      plan->channels_last || work->bands > 1 ? 1 : cpu_divide_up(GROUP_CELLS, work->cells);
  work->conveyed = plan->prefetch && !plan->channels_last;

  band *rows = &work->model;
  *rows = (band){.plan = plan,
                 .halo = plan->dx ? (height->kernel - 1) / height->stride : 0,
                 .repeats = cpu_divide_up(channels, LINE_LANES),
                 .last_channels = cpu_max(channels - LINE_LANES, 0),
                 .cell_plane = work->cells,
                 .window_plane = work->windows,
                 .cell_pitch = width->size * channels,
                 .window_pitch = width->windows * channels,
                 .note_pitch = plan->channels_last ? NOTED_COLUMNS * note_width(plan) + LINE_LANES
                                                   : width->windows};
  rows->note_plane = (work->band_rows + rows->halo) * rows->note_pitch;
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
  if (!plan->dense) return false;
  if (is_global(plan))
    return cpu_in_parallel(plan->channels_last ? pool_blocks : pool_planes, plan, threads);
  const struct tuned_window *window = window_of(plan);
  if (!window || (plan->channels_last && plan->channels < FEWEST_CHANNELS)) return false;
  walk *const *walks = window->walks[plan->channels_last];
  job work = {.plan = plan, .pool = walks[pools[plan->op]], .gather = walks[gathers[plan->op]]};
  cut_into_bands(&work);
  return cpu_in_parallel(pool_lot, &work, threads);
}
