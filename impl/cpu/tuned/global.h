/* Pooling whose one window takes the whole plane, a plane at a time. */
#ifndef CPU_TUNED_GLOBAL_H
#define CPU_TUNED_GLOBAL_H

#include "../pool.h"
#include "partial.h"
#include "streaming.h"

static int64_t cells_of(const cpu_plan *plan) {
  return plan->axis[DEPTH].size * plan->axis[HEIGHT].size * plan->axis[WIDTH].size;
}

/* A plane is `whole` cells in full vectors, and then from 1 to LANES more. */
typedef struct plane_shape {
  int64_t whole;
  chosen rest;
} plane_shape;

INLINE vector plane_maximum(const float *x, plane_shape shape) {
  vector best = blend(shape.rest, load_chosen(x + shape.whole, shape.rest), splat(LOWEST));
  for (int64_t cell = 0; cell < shape.whole; cell += LANES) best = larger(load(x + cell), best);
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
    best = larger(best, exchange(best, distance));
  }
  return best;
}

/* The first cell that the maximum does not beat, found with no branch on the data. */
INLINE mask plane_winner(const float *x, plane_shape shape, vector best) {
  mask cells = lane_numbers() + (mask_lane)shape.whole;
  const vector none = (vector)splat_mask(INT32_MAX);
  vector found = blend(beats(best, load_chosen(x + shape.whole, shape.rest)), none, (vector)cells);
  for (int64_t cell = shape.whole - LANES; cell >= 0; cell -= LANES)
    found = blend(beats(best, load(x + cell)), found, (vector)(cells -= LANES));
  mask first = (mask)found;
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) {
    const mask other = (mask)exchange((vector)first, distance);
    first = (mask)blend(chosen_of(other < first), (vector)other, (vector)first);
  }
  return first;
}

INLINE float plane_sum(const float *x, plane_shape shape) {
  vector sum = load_chosen(x + shape.whole, shape.rest);
  for (int64_t cell = 0; cell < shape.whole; cell += LANES) sum += load(x + cell);
  return sum_of_lanes(sum);
}

/* Gives the share to the winner alone if it is `routed`, and otherwise to every cell. */
INLINE void spread_over_plane(float *dx, plane_shape shape, float share, bool routed, mask winner) {
  const vector shares = splat(share);
  mask cells = lane_numbers();
  for (int64_t cell = 0; cell < shape.whole; cell += LANES, cells += LANES)
    write_vector(dx + cell, 1, LANES,
                 routed ? blend(equal(cells, winner), shares, splat(0)) : shares, false);
  store_chosen(dx + shape.whole, shape.rest,
               routed ? blend(equal(cells, winner), shares, splat(0)) : shares);
}

static bool pool_planes(const void *context, int lot, int lots) {
  const cpu_plan *plan = context;
  const kd_op op = plan->op;
  const int64_t cells = cells_of(plan), whole = (cells - 1) / LANES * LANES;
  const int64_t first = plan->channels * lot / lots, end = plan->channels * (lot + 1) / lots;
  const plane_shape shape = {whole, first_lanes(cells - whole)};
  const float scale = 1 / (float)cells, *x = plan->x;
  float *pooled = plan->pooled, *dx = plan->dx;
  int64_t *argmax = plan->argmax;
  prefetcher ahead = {0}, behind = {0};
  if (x) aim_prefetcher(&ahead, x + first * cells, cells * sizeof *x, 1);
  if (dx) aim_prefetcher(&behind, dx + first * cells, cells * sizeof *dx, 1);
  for (int64_t plane = first; plane < end; plane++) {
    if (x) step_prefetcher(&ahead);
    if (dx) step_prefetcher(&behind);
    if (op == KD_AVGPOOL) {
      pooled[plane] = plane_sum(x + plane * cells, shape) * scale;
    } else if (op == KD_AVGPOOL_GRAD) {
      spread_over_plane(dx + plane * cells, shape, pooled[plane] * scale, false, splat_mask(0));
    } else if (op == KD_MAXPOOL_GRAD_ARGMAX) {
      spread_over_plane(dx + plane * cells, shape, pooled[plane], true, splat_mask(argmax[plane]));
    } else {
      const vector best = plane_maximum(x + plane * cells, shape);
      if (!dx) pooled[plane] = best[0];
      if (op == KD_MAXPOOL) continue;
      const mask winner = plane_winner(x + plane * cells, shape, best);
      if (dx)
        spread_over_plane(dx + plane * cells, shape, pooled[plane], true, winner);
      else
        argmax[plane] = winner[0];
    }
  }
  return true;
}

/* Larger planes gain nothing from this path. */
static bool is_global(const cpu_plan *plan) {
  enum { LARGEST_PLANE = 4096 };
  for (const cpu_axis *axis = plan->axis; axis < plan->axis + AXES; axis++)
    if (axis->windows != 1 || axis->before != 0 || axis->kernel != axis->size ||
        axis->dilation != 1)
      return false;
  return cells_of(plan) <= LARGEST_PLANE;
}

#endif
