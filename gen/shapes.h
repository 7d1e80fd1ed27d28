/* Drawing the window operators' shapes. A recipe aims at one kind of edge, and keeps the rest of
 * the shape cheap. */
#ifndef KD_GEN_SHAPES_H
#define KD_GEN_SHAPES_H

#include "gen/draw.h"
#include "gen/gen.h"

typedef enum {
  KD_TINY,
  KD_CHANNEL_EDGE, /* its focus is c */
  KD_SIZE_EDGE,    /* its focus is the size of one axis */
  KD_BATCH_EDGE,   /* its focus is n */
  KD_BIG_WINDOW,   /* its focus is the kernel */
  KD_FAR_TAPS,     /* a stride, dilation or pad past 8 bits */
  KD_TILES,        /* several axes are long at once */
  KD_NOTHING,      /* an empty tensor or output */
  KD_LAYER,        /* a network's layer, in miniature */
  /* Large. The focus, from 1 to KD_SPREADS, picks the axes that share the size. */
  KD_PAST_16_BITS,
  KD_PAST_24_BITS,
  KD_LARGE_ATTRIBUTE,
  KD_LARGE_WINDOW,
  KD_MANY_WINDOWS,
  KD_MILLION_WINDOWS,
  KD_FULL_LAYER, /* its focus is the number of windows, in bits */
  /* Huge. */
  KD_PAST_31_BITS,
  KD_PAST_32_BITS,
  KD_DENSE_PAST_31_BITS, /* its focus is the stride */
  KD_FULL_GRID,          /* large, but as costly as a huge case */
  KD_RECIPES,
  KD_ANY_RECIPE = KD_RECIPES /* small, unless the scope wants a huge case */
} kd_recipe;

/* The axes that share a large size: one spatial axis, all of them, n, c, both of those, or all. */
enum {
  KD_OVER_INNER = 1,
  KD_OVER_CELLS,
  KD_OVER_OUTER,
  KD_OVER_ALL,
  KD_OVER_C,
  KD_OVER_N,
  KD_OVER_PLANES,
  KD_SPREADS = KD_OVER_PLANES
};

/* Under long strides these cost little however large x is. The others touch all of it, or of dx. */
#define KD_SKIMMING_OPS                                                                            \
  ((KD_POOLING_OPS & ~KD_WINDOW_GRADIENTS) | KD_OP(KD_CONV) | KD_OP(KD_CONV_GRAD_WEIGHT))

/* Gives a checked shape: within the scope if some dozens of tries find one, or else the nearest.
 * A `focus` above 0 fixes the number that the recipe is about. False if no call is allowed. */
bool kd_draw_shape(kd_draw *draw, kd_scope scope, kd_recipe recipe, int64_t focus, kd_shape *shape);

/* The same for the large case that has this place in a run's tour of them. */
bool kd_draw_large_shape(kd_draw *draw, kd_scope scope, int64_t turn, kd_shape *shape);

/* Changes one thing about a checked shape, as the next call of a sequence, staying within
 * `ops` and `allowed`. It leaves the shape as it is when it finds no such change, and at times on
 * purpose. */
void kd_vary_shape(kd_draw *draw, kd_op_set ops, kd_features allowed, kd_shape *shape);

#endif
