/* Cuts a call into rows of outputs, which threads take in contiguous lots, and lists the sources of
 * each for a kernel. */
#include <immintrin.h>
#include <stdlib.h>

#include "workspace.h"

/* A call is left to the general loops if a thread would need more bytes than this, or if its row of
 * columns could be far larger than the cache. */
enum { MOST_SCRATCH = 64 << 20, LONGEST_AXIS = 1 << 16 };

/* With channels first, fewer planes fill too few lanes, and go one by one if their outputs are
 * alike. A longer window fills the lanes of the general loops by itself. */
enum { FEWEST_PLANES = 8, LONGEST_WINDOW = 256 };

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

/* While a gradient routes one row of windows, it prefetches the next one's new rows of x. */
static void name_next_rows(workspace *own, int64_t depth, int64_t height) {
  enum { PART = 4 * CACHE_LINE, MOST_BYTES = 1 << 18 };
  stage *x = &own->of[OF_X];
  const cpu_taps depths = own->windows[DEPTH].taps[depth], rows = own->windows[HEIGHT].taps[height];
  const int64_t count = cpu_min(cpu_min(depths.count, x->depth_step), DEPTHS_AHEAD);
  const int64_t bytes = rows_to_next(&own->windows[HEIGHT], height) * row_bytes(x);
  if (x->copied || !x->ahead || count * bytes > MOST_BYTES) return;
  for (int64_t i = 0; i < count; i++)
    cpu_name_parts(x->ahead + i, (uintptr_t)input_row(x, depths.reach - 1 - i, rows.reach), PART,
                   PART, bytes / PART);
}

static const int32_t *winners_of(workspace *own, int64_t d, int64_t h) {
  char *slot;
  if (!claim_slot(&own->notes, d, h, &slot)) return (int32_t *)slot;
  if (own->work->plan->x) {
    own->pooling.indices = slot;
    pool_row(own, NOTE, d, h);
    name_next_rows(own, d, h);
  } else {
    own->work->kernels->note_given((int32_t *)slot, input_row(&own->of[OF_ARGMAX], d, h),
                                   own->notes.width * own->notes.channels);
  }
  return (int32_t *)slot;
}

static void spread_row(workspace *own, cpu_action action, int64_t depth, int64_t height) {
  const stage *dx = &own->of[OF_DX];
  own->spreading.cell = (depth * dx->height + height) * dx->width;
  if (own->sums.pitch) {
    own->work->kernels->write_sums(&own->sums, &own->spreading);
    return;
  }
  cpu_source *source = own->window_rows;
  FOR_EACH_TAP (d, own->covers[DEPTH], depth)
    FOR_EACH_TAP (h, own->covers[HEIGHT], height)
      *source++ = (cpu_source){input_row(&own->of[OF_POOLED], d, h),
                               action == ROUTE ? winners_of(own, d, h) : NULL,
                               .scale = scale_of(own, d, h)};
  own->spreading.source_count = source - own->window_rows;
  make_row(own->work, action, &own->spreading);
}

static void scatter_block(workspace *own) {
  stage *dy = &own->of[OF_POOLED];
  memset(own->sums.first, 0, bytes_of(own->sums));
  for (int64_t d = 0; d < dy->depth; d++)
    for (int64_t h = 0; h < dy->height; h++) {
      if (own->spreading.prefetcher) cpu_step_prefetcher(own->spreading.prefetcher);
      own->work->kernels->scatter_row(
          &own->sums, &(cpu_source){input_row(dy, d, h), .winners = winners_of(own, d, h)},
          dy->width, dy->channels);
    }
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
    if (own.sums.pitch) scatter_block(&own);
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

/* For a global window whose cells are long enough. */
static bool take_cells_as_rows(cpu_plan *plan, const cpu_kernels *kernels) {
  cpu_axis *axis = plan->axis;
  if (!plan->channels_last || plan->dx || plan->channels * kernels->element_size < LONG_CELL ||
      axis[HEIGHT].windows != 1 || !cpu_join_rows(axis))
    return false;
  const cpu_axis one_cell = axis[DEPTH];
  memmove(axis, axis + 1, (AXES - 1) * sizeof *axis);
  axis[WIDTH] = one_cell;
  return true;
}

bool cpu_pool_by_rows(const cpu_plan *plan, const cpu_kernels *kernels, int threads) {
  static const cpu_action actions[] = {
      [KD_MAXPOOL] = MAXIMUM,           [KD_MAXPOOL_ARGMAX] = LOCATE, [KD_MAXPOOL_GRAD] = ROUTE,
      [KD_MAXPOOL_GRAD_ARGMAX] = ROUTE, [KD_AVGPOOL] = AVERAGE,       [KD_AVGPOOL_GRAD] = SHARE};
  cpu_plan by_cells = *plan;
  if (take_cells_as_rows(&by_cells, kernels)) plan = &by_cells;
  if (!suits(plan, kernels)) return false;
  job work = {plan,         kernels->rows, actions[plan->op], kernels->element_size,
              plan->images, plan->channels};
  if (!plan->channels_last) {
    /* Memory follows few planes best. The actions that have more to do need whole groups. */
    const int64_t planes = work.action == MAXIMUM || work.action == AVERAGE
                               ? work.kernels->planes
                               : GROUP_VECTORS * work.kernels->of[work.action].lanes;
    work.block_channels = plan->channels < FEWEST_PLANES ? 1 : cpu_min(planes, plan->channels);
    work.blocks = cpu_divide_up(plan->channels, work.block_channels);
  }
  return cpu_in_parallel(make_lot, &work, threads);
}
