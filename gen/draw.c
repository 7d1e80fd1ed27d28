#include "gen/draw.h"

int64_t kd_below(kd_draw *draw, int64_t limit) {
  if (draw->seeded) return kd_random_below(&draw->state, limit);
  /* Three spare bits keep the remainder nearly uniform. */
  int64_t number = 0;
  for (int64_t scale = 1; scale < 8 * limit && draw->left > 0; scale *= 256, draw->left--)
    number += scale * *draw->bytes++;
  return number % limit;
}

int kd_weighted(kd_draw *draw, const int *weights, int count) {
  int total = 0;
  for (int i = 0; i < count; i++) total += weights[i];
  if (total == 0) return -1;
  int chosen = 0;
  for (int64_t rest = kd_below(draw, total); rest >= weights[chosen]; chosen++)
    rest -= weights[chosen];
  return chosen;
}

int64_t kd_near_edge(kd_draw *draw, int64_t most) {
  enum { SMALL, MEDIUM, ANY, VECTORS, LAYER, WAYS };
  static const int weights[WAYS] = {30, 28, 10, 22, 10};
  int64_t number;
  switch (kd_weighted(draw, weights, WAYS)) {
  case SMALL: number = kd_between(draw, 1, 36); break;
  case MEDIUM: number = kd_between(draw, 17, 72); break;
  case ANY:
    number = kd_between(draw, 65, 136);
    if (kd_one_in(draw, 3))
      number = kd_one_in(draw, 3) ? 10 * kd_between(draw, 10, 32) : kd_between(draw, 129, 320);
    break;
  case VECTORS:
    number = KD_ONE_OF(draw, 4, 8, 8, 8, 16, 16, 16, 32, 32, 32, 64, 64, 128, 256);
    number *= KD_ONE_OF(draw, 1, 1, 1, 2, 2, 3, 4);
    number += KD_ONE_OF(draw, 0, 0, 0, 1, 1, -1, 2, 3);
    break;
  default:
    number = KD_ONE_OF(draw, 2, 3, 3, 5, 7);
    number <<= kd_one_in(draw, 6) ? kd_between(draw, 7, 10) : kd_between(draw, 2, 6);
    number += kd_one_in(draw, 6);
  }
  return (number - 1) % most + 1;
}
