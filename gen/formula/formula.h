/* Drawing the calls of any formula, from its declaration. */
#ifndef KD_GEN_FORMULA_FORMULA_H
#define KD_GEN_FORMULA_FORMULA_H

#include "gen/draw.h"
#include "gen/gen.h"

/* Which sizes seek an edge. The others stay short. */
typedef enum {
  KD_ALL_TINY,
  KD_ALL_SMALL,
  KD_ONE_EDGE,
  KD_TWO_EDGES,
  KD_ALL_EDGES,
  KD_ONE_LONG,
  /* Large. */
  KD_ONE_VERY_LONG,
  KD_TWO_LONG,
  KD_LARGE_TILES,
  KD_COSTLY_LONG,
  KD_WIDE_OFFSETS, /* a row stride takes offsets past 32 bits */
  KD_SIZE_RECIPES
} kd_size_recipe;

typedef struct {
  kd_size_recipe recipe;
  int64_t focus;  /* picks the size that the recipe is about; or it is drawn, if this is negative */
  int64_t length; /* of that size; or it is drawn, if this is 0 */
} kd_size_plan;

/* Gives a checked shape that fits the run's usage. False if some tries find none. */
bool kd_draw_formula_shape(kd_draw *draw, kd_op op, kd_scope scope, kd_size_plan plan,
                           kd_shape *shape);
kd_size_plan kd_draw_size_plan(kd_draw *draw);
/* The plan with this place in a run's tour of large cases. */
kd_size_plan kd_large_size_plan(int64_t turn);
/* Changes one size or attribute, or nothing, as the next call of a sequence. */
void kd_vary_formula_shape(kd_draw *draw, kd_shape *shape);
/* Cuts a real call's sizes down until its work is within the budget, as far as they go. */
void kd_cut_formula_shape(kd_draw *draw, int64_t budget, kd_shape *shape);

/* Gives a call, of which only the shape need be set, its inputs from one of these tiers. */
void kd_fill_formula_inputs(kd_draw *draw, unsigned tiers, kd_case *call);

#endif
