/* Rotary position embedding and its gradient. -DFAULT=name plants one fault. */
#include "storage.h"

enum {
  none,
  rope_position_runs_across_batch,
  rope_position_by_head,
  rope_position_in_f16,
  rope_interleaved_tail_unrotated,
  rope_table_step_of_64,
  rope_fixed_point_tables,
  rope_grad_interleaved_rotates_forward,
};

#ifndef FAULT
#define FAULT none
#endif

static double table_value(float value) {
  return FAULT == rope_fixed_point_tables ? nearbyint(value * 32768.0) / 32768 : value;
}

/* Turns each pair by its angle, or back by it if `direction` is -1. */
static void rotate(float *y, const float *x, const float *cosines, const float *sines, int batch,
                   int seq, int heads, int dim, int interleaved, int direction) {
  int pairs = dim / 2, step = FAULT == rope_table_step_of_64 && pairs > 64 ? 64 : pairs;
  for (int64_t row = 0; row < (int64_t)batch * seq * heads; row++, x += dim, y += dim) {
    int64_t position = row / heads % seq;
    if (FAULT == rope_position_runs_across_batch) position = row / heads;
    if (FAULT == rope_position_by_head) position = row % seq;
    if (FAULT == rope_position_in_f16) position = (int64_t)leading_bits(position, 11);
    for (int i = 0; i < pairs; i++) {
      int first = interleaved ? 2 * i : i, second = interleaved ? first + 1 : first + pairs;
      double cosine = table_value(cosines[position * step + i]);
      double sine = direction * table_value(sines[position * step + i]);
      if (FAULT == rope_interleaved_tail_unrotated && interleaved && pairs > 8 &&
          i >= pairs / 8 * 8) {
        cosine = 1;
        sine = 0;
      }
      y[first] = x[first] * cosine - x[second] * sine;
      y[second] = x[second] * cosine + x[first] * sine;
    }
  }
}

void rope(float *y, const float *x, const float *cosines, const float *sines, int batch, int seq,
          int heads, int dim, int interleaved) {
  rotate(y, x, cosines, sines, batch, seq, heads, dim, interleaved, 1);
}

void rope_grad(float *dx, const float *dy, const float *cosines, const float *sines, int batch,
               int seq, int heads, int dim, int interleaved) {
  int direction = FAULT == rope_grad_interleaved_rotates_forward && interleaved ? 1 : -1;
  rotate(dx, dy, cosines, sines, batch, seq, heads, dim, interleaved, direction);
}
