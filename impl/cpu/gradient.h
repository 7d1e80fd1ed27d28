/* The gradients. Each row of windows is noted once (see cpu_slab); each vector of dx then adds up
 * the shares of the windows that cover it, or for a max of those that it won. */
#ifndef CPU_GRADIENT_H
#define CPU_GRADIENT_H

#include "average.h"
#include "maximum.h"

/* Notes are stored as whole vectors. Spare lanes hold zero, and fall on a margin or on notes that
 * come later. */
static void note_batch(cpu_slab *slab, const batch *restrict windows) {
  const cpu_plan *plan = slab->plan;
  if (plan->op == KD_MAXPOOL_GRAD) (plan->within ? max_one_by_one : argmax_of_batch)(slab, windows);
  const vector scale = plan->op == KD_AVGPOOL_GRAD ? reciprocals_of(windows) : splat(1);
  const element *dy = plan->pooled;
  const int64_t *argmax = plan->argmax;
  lane *shares = slab->shares;
  mask_lane *winners = slab->winners;
  for (group one = {.vectors = 1}; one.first < windows->vectors; one.first++) {
    const int64_t note = PLACE(windows, one, 0, note);
    const vector values =
        load_some(dy + PLACE(windows, one, 0, pooled), windows->lane_step.pooled, windows->lanes);
    write_vector(shares + note, 1, LANES, values * scale, false);
    if (!argmax) continue;
    const indices cells = read_indices(argmax + PLACE(windows, one, 0, argmax),
                                       windows->lane_step.argmax, windows->lanes);
    write_mask(winners + note, 1, LANES, __builtin_convertvector(cells, mask), false);
  }
}

/* Vectors of dx that the same windows cover, in different channels. */
typedef struct cells {
  cpu_cover depth, height;
  cpu_cover width[2]; /* PAIRED has one for its even cells, and one for the odd */
  int64_t column;
  cpu_place at, vector_step;
  int64_t vectors, lane_step;
  int64_t count, fresh; /* cells in each vector, or in each pair */
} cells;

/* The lanes of a BROADCAST vector that lie in a window. */
SHARED mask lanes_in_window(const cpu_axis *axis, int64_t window, int64_t column) {
  const int64_t start = cpu_start_of(axis, window) - column,
                end = cpu_end_of(axis, window) - column;
  return (lane_numbers() >= (mask_lane)cpu_clamp(start, 0, LANES)) &
         (lane_numbers() < (mask_lane)cpu_clamp(end, 0, LANES));
}

typedef struct variant {
  cpu_spread spread;
  bool routed; /* a share goes to its window's winner alone */
} variant;

INLINE vector share_at(const cpu_slab *slab, variant kind, int64_t note, mask cell) {
  const lane *share = (const lane *)slab->shares + note;
  const mask_lane *winner = (const mask_lane *)slab->winners + note;
  const bool one = kind.spread == BROADCAST;
  const vector values = one ? splat(*share) : read_vector(share, 1, LANES);
  if (!kind.routed) return values;
  return choose((one ? splat_mask(*winner) : read_mask(winner, 1, LANES)) == cell, values,
                splat(0));
}

INLINE void add_shares(const cpu_slab *slab, const cells *to, variant kind, group part, int phase,
                       vector sum[GROUP_VECTORS]) {
  const cpu_plan *plan = slab->plan;
  const cpu_axis *axis = plan->axis;
  const int gap = kind.spread == BY_CHANNEL ? 0 : kind.spread == PAIRED ? 2 : 1;
  const mask cell = add_wrapping(lane_numbers() * gap, to->at.cell + phase);
  const cpu_cover width = to->width[phase];
  const int64_t apart = kind.spread == BY_CHANNEL ? LANES : to->vector_step.note;
  const int64_t first = to->at.note + part.first * apart;
  const int64_t window_step =
      kind.spread == SHIFTED || kind.spread == PAIRED ? 1 : plan->step[WIDTH].note;
  FOR_EACH_VECTOR(part, v) sum[v] = splat(0);
  for (int64_t d = to->depth.first; d <= to->depth.last; d += axis[DEPTH].period)
    for (int64_t h = to->height.first; h <= to->height.last; h += axis[HEIGHT].period) {
      const int64_t row = first + notes_of_row(plan, d * axis[HEIGHT].windows + h);
      for (int64_t w = width.first; w <= width.last; w += axis[WIDTH].period) {
        const mask inside = kind.spread == BROADCAST ? lanes_in_window(&axis[WIDTH], w, to->column)
                                                     : splat_mask(-1);
        FOR_EACH_VECTOR(part, v) {
          const vector share = share_at(slab, kind, row + w * window_step + v * apart, cell);
          sum[v] = choose(inside, sum[v] + share, sum[v]);
        }
      }
    }
}

/* Stores lanes of a group's vectors, from cell `skipped` of each on. */
INLINE void store_cells(const cpu_plan *plan, const cells *to, group part, int64_t skipped,
                        const vector *values, bool stream) {
  const int64_t step = to->lane_step, count = cpu_min(to->count - skipped, LANES);
  store_group((element *)plan->dx + PLACE(to, part, 0, dx) + skipped * step, to->vector_step.dx,
              part, step, count, values, stream);
}

INLINE void gather_group(cpu_slab *slab, const cells *to, variant kind, group part) {
  const cpu_plan *plan = slab->plan;
  if (plan->prefetch) cpu_sweep_on(&slab->by_cells, part.vectors * to->fresh);
  vector even[GROUP_VECTORS], odd[GROUP_VECTORS];
  add_shares(slab, to, kind, part, 0, even);
  if (kind.spread != PAIRED) {
    store_cells(plan, to, part, 0, even, kind.spread == BY_CHANNEL && plan->stream);
    return;
  }
  add_shares(slab, to, kind, part, 1, odd);
  const mask in_turn = lane_numbers() / 2 + lane_numbers() % 2 * LANES;
  vector mixed[GROUP_VECTORS];
  FOR_EACH_VECTOR(part, v) mixed[v] = shuffle(even[v], odd[v], in_turn);
  store_cells(plan, to, part, 0, mixed, false);
  if (to->count <= LANES) return;
  FOR_EACH_VECTOR(part, v) mixed[v] = shuffle(even[v], odd[v], in_turn + LANES / 2);
  store_cells(plan, to, part, LANES, mixed, false);
}

SHARED void gather_one(cpu_slab *slab, const cells *to, int64_t number) {
  const variant kind = {slab->plan->spread, slab->plan->op != KD_AVGPOOL_GRAD};
  gather_group(slab, to, kind, (group){.first = number, .vectors = 1});
}

INLINE void gather_groups(cpu_slab *slab, const cells *to, cpu_spread spread) {
  int64_t first = 0;
  for (; first + GROUP_VECTORS <= to->vectors; first += GROUP_VECTORS) {
    const variant kind = {spread, slab->plan->op != KD_AVGPOOL_GRAD};
    gather_group(slab, to, kind, (group){.first = first, .vectors = GROUP_VECTORS});
  }
  for (; first < to->vectors; first++) gather_one(slab, to, first);
}

INLINE void move_to_column(cells *to, const cpu_plan *plan, const cpu_place *row, int64_t column) {
  to->column = column;
  to->at.dx = row->dx + column * plan->step[WIDTH].dx;
  to->at.cell = row->cell + column;
  to->at.note = row->note;
}

static void gather_by_channel(cpu_slab *slab, cells to) {
  const cpu_plan *plan = slab->plan;
  const cpu_place row = to.at;
  to.count = cpu_min(slab->channels, LANES);
  to.lane_step = plan->channel_step.dx;
  cpu_advance(&to.vector_step, &plan->channel_step, LANES);
  const int64_t rest = slab->channels % to.count;
  for (int64_t column = 0; column < plan->axis[WIDTH].size; column++) {
    move_to_column(&to, plan, &row, column);
    to.width[0] = cpu_cover_of(&plan->axis[WIDTH], column, 0);
    to.vectors = cpu_max(slab->channels / LANES, 1);
    to.fresh = to.count;
    gather_groups(slab, &to, BY_CHANNEL);
    if (rest == 0) continue;
    cpu_advance(&to.at, &plan->channel_step, slab->channels - LANES);
    to.fresh = rest;
    gather_one(slab, &to, 0);
  }
}

static void gather_along_width(cpu_slab *slab, cells to) {
  const cpu_plan *plan = slab->plan;
  const cpu_axis *axis = &plan->axis[WIDTH];
  const cpu_place row = to.at;
  const int phases = plan->spread == PAIRED ? 2 : 1;
  to.count = cpu_min(axis->size, phases * LANES);
  to.lane_step = plan->step[WIDTH].dx;
  to.vectors = slab->channels;
  to.vector_step = plan->channel_step;
  for (int64_t next = 0; next < axis->size; next += to.count) {
    const int64_t column = cpu_min(next, axis->size - to.count);
    move_to_column(&to, plan, &row, column);
    to.fresh = column + to.count - next;
    if (plan->spread == BROADCAST)
      to.width[0] = (cpu_cover){cpu_max(cpu_first_reaching(axis, column), 0),
                                cpu_last_started(axis, column + to.count - 1)};
    else /* The first lane's window may lie in the margin, as long as the last one's does not. */
      for (int phase = 0; phase < phases; phase++)
        to.width[phase] = cpu_cover_of(axis, column + phase, 1 - LANES);
    if (plan->spread == BROADCAST)
      gather_groups(slab, &to, BROADCAST);
    else
      gather_groups(slab, &to, phases == 2 ? PAIRED : SHIFTED);
  }
}

static void gradient(cpu_slab *slab) {
  const cpu_plan *plan = slab->plan;
  const cpu_axis *depth = &plan->axis[DEPTH], *height = &plan->axis[HEIGHT];
  int64_t d = slab->first_row / height->size, h = slab->first_row % height->size;
  int64_t noted = cpu_max(cpu_first_reaching(depth, d), 0) * height->windows;
  if (depth->size == 1) noted += cpu_max(cpu_first_reaching(height, h), 0);
  for (int64_t number = slab->first_row; number < slab->end_row; number++) {
    cells row = {.depth = cpu_cover_of(depth, d, 0),
                 .height = cpu_cover_of(height, h, 0),
                 .at = slab->origin};
    cpu_advance(&row.at, &plan->step[DEPTH], d);
    cpu_advance(&row.at, &plan->step[HEIGHT], h);
    for (; noted <= row.depth.last * height->windows + row.height.last; noted++)
      pool_row(slab, noted, note_batch);
    (plan->spread == BY_CHANNEL ? gather_by_channel : gather_along_width)(slab, row);
    h = h + 1 < height->size ? h + 1 : 0;
    d += h == 0;
  }
  if (plan->stream) end_streaming();
}

#endif
