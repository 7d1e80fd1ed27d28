/* A run has time for few large cases, too few to leave to chance. So they come in a fixed order
 * that soon pairs each axis with each operator, and only the rest of each is drawn. */
#include "gen/shapes.h"

typedef struct {
  kd_op_set ops;
  kd_recipe recipe;
  int every; /* it is made on the last of so many laps, because it is costly */
} stop;

static const stop plain_stops[] = {
    {KD_WINDOW_OPS, KD_MANY_WINDOWS, 1},
    {KD_SKIMMING_OPS, KD_PAST_24_BITS, 1},
    {KD_WINDOW_OPS, KD_PAST_16_BITS, 1},
    {KD_WINDOW_OPS, KD_LARGE_ATTRIBUTE, 2},
    {KD_WINDOW_OPS, KD_LARGE_WINDOW, 2},
    {KD_WINDOW_OPS & ~KD_SKIMMING_OPS, KD_PAST_24_BITS, 23},
    {KD_WINDOW_OPS, KD_MILLION_WINDOWS, 31},
    {KD_WINDOW_OPS, KD_FULL_LAYER, 1},
};

/* Fast paths are for plain calls, and the others need attributes to go wrong. The first three stand
 * in for each other as those above do. */
static const stop varied_stops[] = {{KD_WINDOW_OPS, KD_MANY_WINDOWS, 1},
                                    {KD_SKIMMING_OPS, KD_PAST_24_BITS, 1},
                                    {KD_WINDOW_OPS, KD_PAST_16_BITS, 1},
                                    {KD_WINDOW_OPS, KD_LARGE_WINDOW, 4}};

bool kd_draw_large_shape(kd_draw *draw, kd_scope scope, int64_t turn, kd_shape *shape) {
  /* The axes that launches run out of come first. */
  static const int64_t spreads[KD_SPREADS] = {KD_OVER_N,     KD_OVER_C,      KD_OVER_OUTER,
                                              KD_OVER_INNER, KD_OVER_PLANES, KD_OVER_CELLS,
                                              KD_OVER_ALL};
  /* Attributes cost several times as much, and many operators have little time for each. */
  const int period = kd_count_ops(scope.ops) > KD_FEW_OPS ? 10 : 3;
  const bool varied = turn % period == period - 1;
  const stop *stops = varied ? varied_stops : plain_stops;
  const int length = varied ? KD_COUNT(varied_stops) : KD_COUNT(plain_stops);
  turn = varied ? turn / period : turn - turn / period;
  /* A stop that is not due gives its turn to the cheapest recipe, which has the most to gain. */
  const int64_t lap = turn / length;
  const stop *here = &stops[turn % length];
  const bool due = lap % here->every == here->every - 1;
  const int64_t visit = due ? lap / here->every : turn / 2;
  if (!due) here = &stops[1];
  /* With no skimming operator on offer, every recipe costs as much as its elements. */
  if (!(here->ops & scope.ops)) here = &stops[due ? 2 : 0];
  const kd_op_set ops = here->ops & scope.ops;
  const int count = kd_count_ops(ops);
  /* How often each operator has met each spread here. */
  const int64_t round = count ? visit / (count * KD_SPREADS) : 0;
  if (varied)
    scope.varied = (kd_variety_wanted)kd_min(KD_ALL_WITH_CEIL + round, KD_SOME_ATTRIBUTES);
  kd_scope narrowed = scope;
  if (ops) narrowed.ops = KD_OP(kd_nth_op(ops, visit));
  /* Two rotations of the same length would pair each operator with one spread alone. */
  const int64_t slip = count > 0 && count % KD_SPREADS == 0 ? visit / count : 0;
  const int64_t focus = here->recipe == KD_FULL_LAYER ? 0 : spreads[(visit + slip) % KD_SPREADS];
  /* The outermost axis is a height or a depth by turns, each time that an operator meets it. */
  if (focus == KD_OVER_OUTER && count > 0 && !(scope.wanted & KD_ALL_RANKS))
    narrowed.wanted |= KD_RANK_BIT(2 + (round + visit % count + varied) % 2);
  else if (scope.varied == KD_ALL_WITH_CEIL && !(scope.wanted & KD_ALL_RANKS))
    narrowed.wanted |= KD_RANK_BIT(3);
  return kd_draw_shape(draw, narrowed, here->recipe, focus, shape) ||
         kd_draw_shape(draw, scope, here->recipe, focus, shape);
}
