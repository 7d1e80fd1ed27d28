/* A formula's group of the suite: each size swept over its edges, under fixed seeds. */
#include "case/formula/usage.h"
#include "conformance/suite_files.h"
#include "gen/formula/formula.h"

typedef struct {
  kd_size_recipe recipe;
  kd_suite_size size;
  int rounds;            /* for each size, if the recipe is about one */
  bool per_size, sweeps; /* the second: its length is the round, from 1 */
} suite_row;

static const suite_row rows[] = {
    {KD_ALL_TINY, KD_SUITE_SMALL, 400, false, false},
    {KD_ALL_SMALL, KD_SUITE_SMALL, 200, false, false},
    {KD_ONE_EDGE, KD_SUITE_SMALL, 136, true, true},
    {KD_ONE_EDGE, KD_SUITE_SMALL, 300, true, false},
    {KD_TWO_EDGES, KD_SUITE_SMALL, 100, true, false},
    {KD_ALL_EDGES, KD_SUITE_SMALL, 60, false, false},
    {KD_ONE_LONG, KD_SUITE_SMALL, 100, true, false},
    {KD_ONE_VERY_LONG, KD_SUITE_LARGE, 24, true, false},
    {KD_TWO_LONG, KD_SUITE_LARGE, 4, true, false},
    {KD_LARGE_TILES, KD_SUITE_LARGE, 6, false, false},
    {KD_WIDE_OFFSETS, KD_SUITE_LARGE, 16, false, false},
    {KD_COSTLY_LONG, KD_SUITE_HUGE, 2, true, false},
};

static bool visit_case(kd_op op, int group, kd_scope scope, kd_size_plan plan, uint64_t seed,
                       const kd_suite_visitor *visitor) {
  enum { SEQUENCE_EVERY = 8 };
  kd_draw draw = kd_draw_from_seed(seed);
  kd_sequence sequence = {0};
  kd_shape shape;
  if (!kd_draw_formula_shape(&draw, op, scope, plan, &shape)) return true;
  for (int calls = plan.recipe == KD_ALL_TINY && kd_one_in(&draw, SEQUENCE_EVERY) ? 3 : 1;
       calls > 0; calls--) {
    kd_sequence_add(&sequence)->shape = shape;
    kd_vary_formula_shape(&draw, &shape);
  }
  bool goes_on = true;
  if (kd_suite_wants(visitor, group, &sequence)) {
    for (int call = 0; call < sequence.count; call++)
      kd_fill_formula_inputs(&draw, visitor->tiers, &sequence.calls[call]);
    goes_on = visitor->visit(visitor->context, group, &sequence);
  }
  kd_sequence_free(&sequence);
  return goes_on;
}

bool kd_suite_walk_formula(kd_op op, int group, kd_suite_size size,
                           const kd_suite_visitor *visitor) {
  const kd_formula *formula = kd_ops[op].formula;
  const int sizes = __builtin_popcountll(kd_free_variables(formula) & kd_size_bits(formula));
  for (const suite_row *row = rows; row < rows + KD_COUNT(rows) && row->size <= size; row++) {
    KD_EACH_FEATURE(dtype, visitor->offered & KD_FLOATS) {
      const kd_scope scope = {.allowed = visitor->offered, .wanted = KD_BIT(dtype)};
      for (int turn = 0; turn < row->rounds * (row->per_size ? sizes : 1); turn++) {
        const kd_size_plan plan = {row->recipe, row->per_size ? turn : -1,
                                   row->sweeps ? turn / sizes + 1 : 0};
        const uint64_t seed = (uint64_t)row->recipe << 48 ^ (uint64_t)row->rounds << 32 ^
                              (uint64_t)dtype << 24 ^ turn;
        if (!visit_case(op, group, scope, plan, seed, visitor)) return false;
      }
    }
  }
  return true;
}
