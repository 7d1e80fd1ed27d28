/* Lays out what one thread needs for a call: its tables, its stages and its rows. */
#ifndef CPU_ROWS_WORKSPACE_H
#define CPU_ROWS_WORKSPACE_H

#include "choice.h"
#include "staging.h"
#include "tap_table.h"

/* About so much of a row makes a turn of the prefetcher. */
enum { TURN_BYTES = 1024 };
/* About so much makes a chunk that is streamed out. */
enum { STREAMED_BYTES = 8192 };

typedef struct job {
  const cpu_plan *plan;
  const cpu_row_kernels *kernels;
  cpu_action action;
  int64_t element_size, blocks, block_channels;
} job;

/* One thread's own. */
typedef struct workspace {
  const job *work;
  cpu_tap_table windows[AXES], covers[AXES];
  stage of[TENSORS], notes;
  cpu_prefetcher prefetcher;
  cpu_row pooling, spreading;
  cpu_sums sums;
  cpu_source *cell_rows, *window_rows;
  char *memory;
  int64_t used;
} workspace;

/* Before there is memory, this only counts. */
static void *take(workspace *own, int64_t bytes) {
  char *start = own->memory ? own->memory + own->used : NULL;
  own->used += cpu_divide_up(bytes, CACHE_LINE) * CACHE_LINE;
  return start;
}

static bool fill_tables(workspace *own) {
  const cpu_plan *plan = own->work->plan;
  for (int a = 0; a < AXES; a++) {
    if (!list_cells(&own->windows[a], &plan->axis[a], plan->count_pad)) return false;
    if (plan->dx) list_windows(&own->covers[a], &plan->axis[a]);
  }
  find_alike(&own->windows[WIDTH], true);
  if (plan->dx) find_alike(&own->covers[WIDTH], false);
  return true;
}

/* The most cells from a window's first to its last, or windows from a cell's first to its last. */
static int64_t extent_of(const cpu_axis *axis, bool of_windows) {
  return of_windows ? cpu_overlap_of(axis) : cpu_min(axis->span, axis->size);
}

static stage stage_of(const workspace *own, const void *data, int64_t size, bool of_windows) {
  const job *work = own->work;
  const cpu_axis *axis = work->plan->axis;
  stage made = {.data = (char *)data,
                .element_size = size,
                .depth = of_windows ? axis[DEPTH].windows : axis[DEPTH].size,
                .height = of_windows ? axis[HEIGHT].windows : axis[HEIGHT].size,
                .width = of_windows ? axis[WIDTH].windows : axis[WIDTH].size,
                .depth_step = 1};
  if (!work->plan->channels_last && work->block_channels > 1)
    made.transpose = size == work->element_size ? work->kernels->transpose_elements
                                                : work->kernels->transpose_indices;
  made.copied = made.transpose || work->block_channels < work->kernels->of[work->action].lanes;
  const int64_t chunks = made.height * made.width * work->element_size / work->kernels->chunk_bytes;
  made.chunk_rows = cpu_divide_up(made.height, cpu_max(chunks, 1));
  return made;
}

static void take_ring(workspace *own, stage *tensor, bool of_windows, bool is_output) {
  const cpu_axis *depth = &own->work->plan->axis[DEPTH], *height = depth + 1;
  const int64_t channels = own->work->block_channels;
  ring *recent = &tensor->recent;
  *recent = ring_for(tensor, channels, extent_of(depth, of_windows), extent_of(height, of_windows),
                     depth->size > 1 && (of_windows || depth->span > depth->stride));
  const int64_t slots = is_output ? 1 : recent->depths * recent->chunks;
  recent->slots = take(own, slots * recent->slot_bytes);
  recent->held = take(own, slots * sizeof *recent->held);
  if (recent->held) memset(recent->held, -1, slots * sizeof *recent->held);
}

static void take_tables(workspace *own) {
  const cpu_axis *axis = own->work->plan->axis;
  for (int a = 0; a < AXES; a++) {
    const int64_t size = axis[a].size, windows = axis[a].windows;
    float *scales = take(own, windows * sizeof *scales);
    own->windows[a] = (cpu_tap_table){take(own, windows * sizeof(cpu_taps)),
                                      scales,
                                      size,
                                      windows,
                                      cpu_min(axis[a].dilation, size),
                                      extent_of(&axis[a], false),
                                      .period = 1,
                                      .shift = cpu_min(axis[a].stride, size)};
    own->covers[a] = (cpu_tap_table){take(own, size * sizeof(cpu_taps)),
                                     scales,
                                     windows,
                                     size,
                                     cpu_min(axis[a].period, windows),
                                     extent_of(&axis[a], true),
                                     .period = cpu_min(axis[a].stride, size),
                                     .shift = 1};
  }
}

static void take_stages(workspace *own) {
  const job *work = own->work;
  const cpu_plan *plan = work->plan;
  const void *data[TENSORS] = {plan->pooled, plan->argmax, plan->dx, plan->x};
  for (int t = 0; t < TENSORS; t++) {
    const bool of_windows = t == OF_POOLED || t == OF_ARGMAX;
    stage *tensor = &own->of[t];
    *tensor =
        stage_of(own, data[t], t == OF_ARGMAX ? (int64_t)sizeof *plan->argmax : work->element_size,
                 of_windows);
    if (plan->prefetch) tensor->ahead = &own->prefetcher.of[t];
    /* Its vectors straddle lines, so they cannot bypass the cache themselves. */
    if (t == OF_DX && plan->channels_last && plan->may_stream && !plan->stream) {
      tensor->copied = tensor->streamed = true;
      tensor->chunk_rows =
          cpu_divide_up(STREAMED_BYTES, tensor->width * plan->channels * work->element_size);
    }
    if (data[t] && tensor->copied)
      take_ring(own, tensor, of_windows, t == OF_DX || (of_windows && !plan->dx));
  }
  own->of[OF_X].depth_step = plan->axis[DEPTH].stride;
  own->prefetcher.count = OF_X + cpu_min(plan->axis[DEPTH].stride, DEPTHS_AHEAD);
  own->notes = stage_of(own, NULL, sizeof(int32_t), true);
  own->notes.chunk_rows = 1;
  if (work->action == ROUTE) take_ring(own, &own->notes, true, false);
}

static cpu_source *take_sources(workspace *own, bool of_windows) {
  const cpu_axis *axis = own->work->plan->axis;
  const int64_t rows = extent_of(&axis[DEPTH], of_windows) * extent_of(&axis[HEIGHT], of_windows);
  return take(own, rows * sizeof(cpu_source));
}

static int64_t bytes_of(cpu_sums sums) { return (sums.cells + 1) * sums.pitch * sizeof(float); }

static void lay_out(workspace *own) {
  const job *work = own->work;
  const cpu_plan *plan = work->plan;
  const cpu_axis *axis = plan->axis;
  own->used = 0;
  take_tables(own);
  take_stages(own);
  own->cell_rows = take_sources(own, false);
  own->window_rows = take_sources(own, true);
  const int64_t widest = cpu_max(axis[WIDTH].size, axis[WIDTH].windows);
  const int64_t column_bytes = widest * work->block_channels * sizeof(float) + ROW_SLACK;
  const int64_t cell_bytes = work->block_channels * work->element_size;
  const int64_t turn_bytes = plan->channels_last ? work->kernels->turn_bytes : TURN_BYTES;
  cpu_row row = {.columns = take(own, column_bytes),
                 .column_cells = take(own, column_bytes),
                 .stream = plan->stream,
                 .turn = cpu_divide_up(turn_bytes, cell_bytes),
                 .prefetcher = plan->prefetch && own->of[OF_X].transpose ? &own->prefetcher : NULL};
  own->pooling = own->spreading = row;
  own->pooling.sources = own->cell_rows;
  own->pooling.width = own->windows[WIDTH];
  own->pooling.turn = cpu_divide_up(row.turn, axis[WIDTH].stride);
  if (plan->prefetch && plan->x && !own->of[OF_X].copied) {
    own->spreading.prefetcher = &own->prefetcher;
    own->spreading.turn = cpu_divide_up(TURN_BYTES, cell_bytes);
  }
  own->spreading.sources = own->window_rows;
  own->spreading.width = own->covers[WIDTH];
  const row_shape shape = {axis, work->block_channels, work->element_size,
                           work->kernels->of[work->action].lanes, own->of[OF_X].copied};
  choose_pooling(&own->pooling, shape);
  choose_spreading(&own->spreading, shape, work->action);
  own->sums = choose_scattering(shape, work->action);
  own->sums.first = take(own, bytes_of(own->sums));
}

#endif
