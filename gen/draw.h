/* Choices read from a fuzzer's bytes, or from a seed. Once the bytes run out every choice is the
 * first one, so the first must be the simplest.
 *
 * The order of draws must not depend on the compiler: never make two in one expression, unless
 * && , || or ?: sequences them. */
#ifndef KD_GEN_DRAW_H
#define KD_GEN_DRAW_H

#include "base/base.h"

typedef struct {
  const uint8_t *bytes;
  size_t left;
  bool seeded; /* choices come from `state`, and never run out */
  uint64_t state;
} kd_draw;

static inline kd_draw kd_draw_from_seed(uint64_t seed) {
  return (kd_draw){.seeded = true, .state = seed};
}

/* Choices that never run out, and that depend on all that `from` has left. */
static inline kd_draw kd_draw_afresh(kd_draw from, int64_t salt) {
  return kd_draw_from_seed(kd_hash(from.state + salt, from.bytes, from.left));
}

/* From 0 to limit - 1, for a limit of 1 to 2^48. */
int64_t kd_below(kd_draw *draw, int64_t limit);
/* An index, as likely as its weight is large; -1 if every weight is 0. */
int kd_weighted(kd_draw *draw, const int *weights, int count);
/* From 1 to `most`, seeking the numbers at which kernels change their ways: vector widths and tile
 * sizes, their neighbours, and the sizes of real layers. */
int64_t kd_near_edge(kd_draw *draw, int64_t most);

static inline int64_t kd_between(kd_draw *draw, int64_t least, int64_t most) {
  return least + kd_below(draw, most - least + 1);
}
static inline bool kd_one_in(kd_draw *draw, int odds) { return kd_below(draw, odds) == odds - 1; }
static inline uint64_t kd_draw_seed(kd_draw *draw) { return (uint64_t)kd_below(draw, 1 << 24); }

/* One of the numbers listed. They must not draw. */
#define KD_ONE_OF(draw, ...)                                                                       \
  ((const int64_t[]){__VA_ARGS__})[kd_below(draw, KD_COUNT(((const int64_t[]){__VA_ARGS__})))]

#endif
