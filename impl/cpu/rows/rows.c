/* Cuts a call into rows of outputs, which threads take in contiguous lots, and lists the sources of
 * each for a kernel. */
#include <immintrin.h>
#include <stdlib.h>

#include "choice.h"
#include "staging.h"
#include "tap_table.h"

/* A call is left to the general loops if a thread would need more bytes than this, or if its row of
 * columns could be far larger than the cache. */
enum { MOST_SCRATCH = 64 << 20, LONGEST_AXIS = 1 << 16 };

/* With channels first, fewer planes fill too few lanes, and go one by one if their outputs are
 * alike. A longer window fills the lanes of the general loops by itself. */
enum { FEWEST_PLANES = 8, LONGEST_WINDOW = 256 };

/* Of transposed planes, about so much of each makes a chunk, and so much of a row a turn. */
enum { CHUNK_BYTES = 512, TURN_BYTES = 1024 };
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
  find_alike(plan->dx ? &own->covers[WIDTH] : &own->windows[WIDTH], !plan->dx);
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
                .depth_step = 1,
                .transposed = !work->plan->channels_last && work->block_channels > 1};
  made.copied = made.transposed || work->block_channels < work->kernels->of[work->action].lanes;
  const int64_t chunks = made.height * made.width * work->element_size / CHUNK_BYTES;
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
                                      extent_of(&axis[a], false)};
    own->covers[a] = (cpu_tap_table){
        take(own, size * sizeof(cpu_taps)), scales, windows, size, cpu_min(axis[a].period, windows),
        extent_of(&axis[a], true)};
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
                 .prefetcher =
                     plan->prefetch && own->of[OF_X].transposed ? &own->prefetcher : NULL};
  own->pooling = own->spreading = row;
  own->pooling.sources = own->cell_rows;
  own->pooling.width = own->windows[WIDTH];
  own->pooling.turn = cpu_divide_up(row.turn, axis[WIDTH].stride);
  own->spreading.sources = own->window_rows;
  own->spreading.width = own->covers[WIDTH];
  const row_shape shape = {axis, work->block_channels, work->element_size,
                           work->kernels->of[work->action].lanes, own->of[OF_X].copied};
  choose_pooling(&own->pooling, shape);
  choose_spreading(&own->spreading, shape, work->action);
}

static float scale_of(const workspace *own, int64_t d, int64_t h) {
  return own->windows[DEPTH].scales[d] * own->windows[HEIGHT].scales[h];
}

static int64_t rows_to_next(const cpu_tap_table *table, int64_t output) {
  const cpu_taps *taps = &table->taps[output];
  return output + 1 < table->outputs ? taps[1].reach - taps->reach : table->inputs - taps->first;
}

static void make_row(const job *work, cpu_action action, const cpu_row *row) {
  if (row->in_one_pass || !row->source_count)
    work->kernels->of[action].in_one_pass(row);
  else
    work->kernels->of[action].in_two_passes(row);
}

static void pool_row(workspace *own, cpu_action action, int64_t depth, int64_t height) {
  stage *x = &own->of[OF_X];
  cpu_source *source = own->cell_rows;
  FOR_EACH_TAP (d, own->windows[DEPTH], depth)
    FOR_EACH_TAP (h, own->windows[HEIGHT], height)
      *source++ = (cpu_source){input_row(x, d, h), .cell = (d * x->height + h) * x->width};
  own->pooling.source_count = source - own->cell_rows;
  own->pooling.skipped = (rows_to_next(&own->windows[HEIGHT], height) - 1) * x->width * x->channels;
  own->pooling.scale = scale_of(own, depth, height);
  make_row(own->work, action, &own->pooling);
}

static const int32_t *winners_of(workspace *own, int64_t d, int64_t h) {
  char *slot;
  if (!claim_slot(&own->notes, d, h, &slot)) return (int32_t *)slot;
  if (own->work->plan->x) {
    own->pooling.indices = slot;
    pool_row(own, NOTE, d, h);
  } else {
    own->work->kernels->note_given((int32_t *)slot, input_row(&own->of[OF_ARGMAX], d, h),
                                   own->notes.width * own->notes.channels);
  }
  return (int32_t *)slot;
}

static void spread_row(workspace *own, cpu_action action, int64_t depth, int64_t height) {
  const stage *dx = &own->of[OF_DX];
  cpu_source *source = own->window_rows;
  FOR_EACH_TAP (d, own->covers[DEPTH], depth)
    FOR_EACH_TAP (h, own->covers[HEIGHT], height)
      *source++ = (cpu_source){input_row(&own->of[OF_POOLED], d, h),
                               action == ROUTE ? winners_of(own, d, h) : NULL,
                               .scale = scale_of(own, d, h)};
  own->spreading.source_count = source - own->window_rows;
  own->spreading.cell = (depth * dx->height + height) * dx->width;
  make_row(own->work, action, &own->spreading);
}

static void enter_block(workspace *own, int64_t block) {
  const job *work = own->work;
  const int64_t skipped = block * work->block_channels;
  const int64_t channels = work->plan->channels_last
                               ? work->block_channels
                               : cpu_min(work->block_channels, work->plan->channels - skipped);
  for (stage *tensor = own->of; tensor < own->of + TENSORS; tensor++) {
    if (!tensor->data) continue;
    tensor->block = block;
    tensor->channels = channels;
    tensor->start = tensor->data + skipped * cells_of(tensor) * tensor->element_size;
  }
  own->notes.block = block;
  own->notes.channels = own->pooling.channels = own->spreading.channels = channels;
}

static void make_rows(workspace *own, int64_t first, int64_t end) {
  const cpu_plan *plan = own->work->plan;
  stage *values = &own->of[plan->dx ? OF_DX : OF_POOLED], *argmax = &own->of[OF_ARGMAX];
  cpu_row *row = plan->dx ? &own->spreading : &own->pooling;
  int64_t d = first / values->height, h = first % values->height;
  for (int64_t number = first; number < end; number++) {
    row->values = output_row(values, number);
    if (plan->op == KD_MAXPOOL_ARGMAX) row->indices = output_row(argmax, number);
    (plan->dx ? spread_row : pool_row)(own, own->work->action, d, h);
    h = h + 1 < values->height ? h + 1 : 0;
    d += h == 0;
  }
  write_back(values);
  write_back(argmax);
}

static bool make_lot(const void *context, int lot, int lots) {
  const job *work = context;
  workspace own = {.work = work};
  lay_out(&own);
  if (own.used > MOST_SCRATCH) return false;
  own.memory = aligned_alloc(CACHE_LINE, own.used);
  if (!own.memory) return false;
  lay_out(&own);
  const bool fits = fill_tables(&own);
  const int64_t rows = work->plan->rows, all = work->blocks * rows;
  const int64_t first = all * lot / lots, end = all * (lot + 1) / lots;
  for (int64_t block = first / rows; fits && block * rows < end; block++) {
    enter_block(&own, block);
    make_rows(&own, cpu_max(first - block * rows, 0), cpu_min(end - block * rows, rows));
  }
  _mm_sfence(); /* streamed stores, before the thread says that it is done */
  free(own.memory);
  return fits;
}

static bool suits(const cpu_plan *plan, const cpu_kernels *kernels) {
  double cells = 1, taps = 1;
  for (const cpu_axis *axis = plan->axis; axis < plan->axis + AXES; axis++) {
    if (axis->windows == 0 || cpu_max(axis->size, axis->windows) > LONGEST_AXIS) return false;
    cells *= (double)axis->size;
    taps *= (double)axis->kernel;
  }
  if (cells > INT32_MAX) return false;
  if (plan->op == KD_AVGPOOL && kernels->integer && taps > MOST_INTEGER_TAPS) return false;
  if (!plan->dense || plan->channels_last) return plan->dense;
  const bool runs_alike = plan->axis[WIDTH].stride == 1 && plan->axis[WIDTH].windows > 1 &&
                          !plan->argmax && plan->op != KD_MAXPOOL_GRAD;
  return plan->axis[WIDTH].kernel <= LONGEST_WINDOW &&
         (plan->channels >= FEWEST_PLANES || runs_alike);
}

bool cpu_pool_by_rows(const cpu_plan *plan, const cpu_kernels *kernels, int threads) {
  static const cpu_action actions[] = {
      [KD_MAXPOOL] = MAXIMUM,           [KD_MAXPOOL_ARGMAX] = LOCATE, [KD_MAXPOOL_GRAD] = ROUTE,
      [KD_MAXPOOL_GRAD_ARGMAX] = ROUTE, [KD_AVGPOOL] = AVERAGE,       [KD_AVGPOOL_GRAD] = SHARE};
  if (!suits(plan, kernels)) return false;
  job work = {plan,         kernels->rows, actions[plan->op], kernels->element_size,
              plan->images, plan->channels};
  if (!plan->channels_last) {
    /* Memory follows few planes best. The actions that have more to do need whole groups. */
    const int64_t planes = work.action == MAXIMUM || work.action == AVERAGE
                               ? CACHE_LINE / work.element_size
                               : GROUP_VECTORS * work.kernels->of[work.action].lanes;
    work.block_channels = plan->channels < FEWEST_PLANES ? 1 : cpu_min(planes, plan->channels);
    work.blocks = cpu_divide_up(plan->channels, work.block_channels);
  }
  return cpu_in_parallel(make_lot, &work, threads);
}
