/* A formula's sizes, attributes, optional operands and storage. */
#include <math.h>

#include "case/formula/usage.h"
#include "gen/draft.h"
#include "gen/formula/formula.h"
#include "gen/formula/least.h"

enum { LONGEST = 1 << 17, TRIES = 24, CHEAP_REGULAR_WORK = 1 << 16, MOST_REGULAR_WORK = 1 << 24 };

static const struct {
  int weight;    /* among the small recipes */
  int most_work; /* in bits */
  int sought;    /* sizes that seek an edge; KD_SIZES for all */
} recipes[KD_SIZE_RECIPES] = {
    [KD_ALL_TINY] = {300, 13, 0},         [KD_ALL_SMALL] = {100, 15, KD_SIZES},
    [KD_ONE_EDGE] = {380, 16, 1},         [KD_TWO_EDGES] = {90, 17, 2},
    [KD_ALL_EDGES] = {20, 19, KD_SIZES},  [KD_ONE_LONG] = {40, 18, 1},
    [KD_ONE_VERY_LONG] = {0, 23, 1},      [KD_TWO_LONG] = {0, 23, 2},
    [KD_LARGE_TILES] = {0, 23, KD_SIZES}, [KD_COSTLY_LONG] = {0, 28, 1},
    [KD_WIDE_OFFSETS] = {0, 13, 0},
};

kd_size_plan kd_draw_size_plan(kd_draw *draw) {
  int weights[KD_SIZE_RECIPES];
  for (int recipe = 0; recipe < KD_SIZE_RECIPES; recipe++) weights[recipe] = recipes[recipe].weight;
  return (kd_size_plan){kd_weighted(draw, weights, KD_SIZE_RECIPES), -1, 0};
}

kd_size_plan kd_large_size_plan(int64_t turn) {
  enum { COSTLY_EVERY = 199, FIRST_COSTLY = 60 };
  static const kd_size_recipe stops[] = {KD_WIDE_OFFSETS,  KD_ONE_VERY_LONG, KD_ONE_VERY_LONG,
                                         KD_ONE_VERY_LONG, KD_TWO_LONG,      KD_ONE_VERY_LONG,
                                         KD_LARGE_TILES};
  return (kd_size_plan){turn % COSTLY_EVERY == FIRST_COSTLY ? KD_COSTLY_LONG
                                                            : stops[turn % KD_COUNT(stops)],
                        turn + turn / KD_COUNT(stops) / 2, 0};
}

static int64_t beside(kd_draw *draw, int64_t edge) {
  const int64_t by = kd_one_in(draw, 4) ? kd_between(draw, -40, edge / 2)
                                        : KD_ONE_OF(draw, 0, 0, 1, 1, 1, -1, 2, 3, 8, 17, 33);
  return kd_min(edge + by, LONGEST);
}

/* Tile boundaries, and the widths of real models. */
static int64_t long_length(kd_draw *draw) {
  if (kd_one_in(draw, 4))
    return KD_ONE_OF(draw, 384, 640, 768, 1000, 1280, 1536, 1600, 2560, 3072, 3584, 5120, 6144,
                     7168);
  const int64_t tile = KD_ONE_OF(draw, 256, 256, 512, 512, 1024, 1024, 1024, 2048, 4096);
  return beside(draw, tile * KD_ONE_OF(draw, 1, 1, 1, 2, 2, 3));
}

static int64_t very_long_length(kd_draw *draw) {
  if (kd_one_in(draw, 6))
    return KD_ONE_OF(draw, 11008, 12288, 14336, 32000, 50257, 100000, 128256, LONGEST, LONGEST - 1);
  return beside(draw, (int64_t)1 << KD_ONE_OF(draw, 12, 13, 13, 14, 14, 15, 15, 16, 16, 16, 17));
}

static int64_t sought_length(kd_draw *draw, kd_size_recipe recipe, int turn) {
  switch (recipe) {
  case KD_ALL_SMALL: return kd_between(draw, 1, KD_ONE_OF(draw, 6, 10, 20));
  case KD_ALL_EDGES: return kd_near_edge(draw, 140);
  case KD_ONE_LONG: return long_length(draw);
  case KD_ONE_VERY_LONG: return very_long_length(draw);
  case KD_COSTLY_LONG: return beside(draw, 4096);
  case KD_TWO_LONG: return turn ? 16 + kd_near_edge(draw, 300) : long_length(draw);
  case KD_LARGE_TILES: return beside(draw, KD_ONE_OF(draw, 64, 64, 128, 128, 256));
  default: return kd_near_edge(draw, 1100);
  }
}

static int nth_bit(uint64_t bits, int64_t n) {
  for (n %= __builtin_popcountll(bits); n > 0; n--) bits &= bits - 1;
  return __builtin_ctzll(bits);
}

static int any_bit(kd_draw *draw, uint64_t bits) {
  return nth_bit(bits, kd_below(draw, __builtin_popcountll(bits)));
}

static uint64_t sizes_above(const kd_shape *shape, uint64_t among, double least) {
  KD_EACH_BIT(size, among) among &= ~((uint64_t)(shape->variable[size] <= least) << size);
  return among;
}

/* The sought sizes are cut last, and the others stay above 1 for as long as they can. */
static void cut_down(kd_draw *draw, uint64_t sought, int64_t budget, kd_shape *shape) {
  enum { MOST_CUTS = 96 };
  const kd_formula *formula = kd_formula_of(shape);
  uint64_t free = kd_free_variables(formula) & kd_size_bits(formula);
  for (int cut = 0; cut < MOST_CUTS && kd_shape_work(shape) > budget; cut++) {
    uint64_t choices = sizes_above(shape, free & ~sought, 2);
    if (!choices) choices = sizes_above(shape, free & ~sought, 1);
    if (!choices && !(choices = sizes_above(shape, free, 1))) return;
    const int size = any_bit(draw, choices);
    double variables[KD_VARIABLES];
    memcpy(variables, shape->variable, sizeof variables);
    /* Half of it, with the same remainder by a vector's width. */
    const double length = variables[size];
    variables[size] = length >= 32 ? length - 16 * floor(length / 32) : ceil(length / 2);
    if (kd_fit_variables(formula, variables, (uint64_t)1 << size, true))
      memcpy(shape->variable, variables, sizeof variables);
    else
      free &= ~((uint64_t)1 << size);
  }
}

/* Gives the sizes that were sought. */
static uint64_t draw_sizes(kd_draft *draft, kd_size_plan plan) {
  kd_draw *draw = draft->draw;
  const kd_formula *formula = kd_formula_of(&draft->shape);
  double *variables = draft->shape.variable;
  uint64_t free = kd_free_variables(formula) & kd_size_bits(formula), sought = 0;
  for (int size = 0; size < kd_min(formula->sizes, KD_FEATURED_SIZES); size++)
    if (!kd_may_draw(draft, KD_FIRST_SIZE + size)) free &= ~((uint64_t)1 << size);
  const kd_least_call *least = kd_least_call_of(draft->shape.op);
  KD_EACH_BIT(size, free) {
    const double nth =
        (double)(draft->scope.slow && plan.recipe != KD_WIDE_OFFSETS
                     ? KD_ONE_OF(draw, 1, 1, 1, 2, 2, 3)
                 : plan.recipe == KD_ALL_TINY     ? kd_between(draw, 1, 4)
                 : plan.recipe == KD_WIDE_OFFSETS ? kd_between(draw, 3, 4)
                 : plan.recipe >= KD_ONE_LONG     ? KD_ONE_OF(draw, 1, 1, 2, 2, 3)
                                                  : KD_ONE_OF(draw, 1, 2, 2, 3, 3, 4, 5, 8));
    variables[size] = least->length[size] + (nth - 1) * least->step[size];
  }
  for (int turn = 0; turn < recipes[plan.recipe].sought && free & ~sought; turn++) {
    const int size =
        turn == 0 && plan.focus >= 0 ? nth_bit(free, plan.focus) : any_bit(draw, free & ~sought);
    variables[size] =
        (double)(turn == 0 && plan.length ? plan.length : sought_length(draw, plan.recipe, turn));
    if (variables[size] < least->length[size]) variables[size] += least->length[size] - 1;
    sought |= (uint64_t)1 << size;
  }
  /* Kernels have paths of their own for a size that has its default, as for equal sizes. */
  KD_EACH_BIT(size, free & ~(recipes[plan.recipe].sought < KD_SIZES ? sought : 0)) {
    if (formula->variables[size].count &&
        kd_one_in(draw, recipes[plan.recipe].sought < KD_SIZES ? 4 : 2))
      variables[size] = kd_default_of(formula, (int)size, variables);
  }
  return sought;
}

/* For a target that refuses most calls: the lengths that it is known to take; or else powers of
 * two, or lengths like the usual ones. */
static void draw_regular_sizes(kd_draft *draft) {
  const kd_formula *formula = kd_formula_of(&draft->shape);
  const kd_constraint *constraint = &draft->scope.constraint;
  const double modulus =
      (double)KD_ONE_OF(draft->draw, 8, 16, 16, 16, 32, 32, 64, 64, 128, 256, 1024);
  const int64_t way = kd_below(draft->draw, 3);
  KD_EACH_BIT(size, kd_free_variables(formula) & kd_size_bits(formula)) {
    double *length = &draft->shape.variable[size];
    const double usual = formula->variables[size].usual;
    if (constraint->bound)
      *length =
          (double)kd_constrained_size(constraint, draft->shape.op, (int)size, (int64_t)*length);
    else if (way >= 1 && (usual == 0 || way == 2) && kd_one_in(draft->draw, 2))
      continue;
    else if (usual > 0)
      *length = way == 1 && kd_one_in(draft->draw, 3) ? fmin(usual, LONGEST)
                                                      : kd_like_usual(usual, modulus, 1);
    else
      *length = modulus;
  }
}

/* A formula whose smallest call is large gets as much more. */
static int64_t budget_for(kd_op op, kd_size_recipe recipe) {
  enum { MOST_BITS = 24, ORDINARY_BITS = 10 };
  const double least = kd_least_call_of(op)->work, own = ldexp(1, recipes[recipe].most_work);
  return (int64_t)fmax(fmax(own, 4 * least),
                       fmin(ldexp(least * own, -ORDINARY_BITS), ldexp(1, MOST_BITS)));
}

static void draw_attributes(kd_draft *draft) {
  const kd_formula *formula = kd_formula_of(&draft->shape);
  KD_EACH_BIT(attribute, kd_attribute_bits(formula) & kd_free_variables(formula)) {
    const kd_variable_declaration *own = &formula->variables[attribute];
    const int64_t choice = kd_below(draft->draw, own->count);
    const bool varies = kd_may_draw(draft, KD_FIRST_SETTING + attribute - KD_FIRST_ATTRIBUTE);
    draft->shape.variable[attribute] =
        kd_number_of(formula, own->values[varies ? choice : 0], draft->shape.variable);
  }
}

/* A gradient of an optional input comes with that input. */
static void draw_operands(kd_draft *draft) {
  kd_shape *shape = &draft->shape;
  const kd_formula *formula = kd_formula_of(shape);
  KD_EACH_OPERAND(operand, formula->usage.by_statement ? 0 : formula->optional) {
    const bool follows = formula->is_gradient && formula->outputs >> operand & 1;
    const bool wanted =
        follows ? kd_carries(shape, kd_operand_named(formula, formula->operands[operand].name + 1))
                : !kd_one_in(draft->draw, 3);
    shape->present |= (unsigned)(wanted && kd_may_draw(draft, KD_FIRST_OPERAND + operand))
                      << operand;
  }
}

/* A row stride that fits in 32 bits, and a last row that does not. */
static void draw_wide_gap(kd_draw *draw, const kd_shape *shape, int64_t gaps[KD_OPERANDS]) {
  const kd_operand operand =
      any_bit(draw, kd_padded_operands(kd_formula_of(shape)) & shape->present);
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  const int rank = kd_operand_axes(shape, operand);
  const int64_t rows = kd_operand_count(shape, operand) / (rank > 1 ? size[rank - 1] : 1);
  const int64_t reach = (int64_t)1 << (rows > 3 && !kd_one_in(draw, 4) ? 32 : 31);
  if (rows > 2) gaps[operand] = reach / (rows - 1) + 64;
}

static bool draw_gaps(kd_draft *draft, bool wide) {
  kd_draw *draw = draft->draw;
  const unsigned padded = kd_padded_operands(kd_formula_of(&draft->shape)) & draft->shape.present;
  int64_t gaps[KD_OPERANDS] = {0};
  KD_EACH_OPERAND(operand, kd_may_draw(draft, KD_HAS_VIEWS) ? padded : 0)
  gaps[operand] = KD_ONE_OF(draw, 0, 0, 1, 1, 2, 3, 4, 8, 16, 61);
  if (wide && padded) draw_wide_gap(draw, &draft->shape, gaps);
  return kd_pad_rows(&draft->shape, gaps);
}

static bool draw_memory(kd_draft *draft, kd_size_recipe recipe) {
  kd_shape *shape = &draft->shape;
  const kd_formula *formula = kd_formula_of(shape);
  const bool wide = recipe == KD_WIDE_OFFSETS && kd_may_draw(draft, KD_HAS_HUGE) &&
                    kd_may_draw(draft, KD_HAS_VIEWS);
  const bool views = !formula->usage.by_statement && (kd_opts_for(draft, KD_HAS_VIEWS, 3) || wide);
  shape->layout = views ? KD_STRIDED : KD_CHANNELS_FIRST;
  kd_draw_storage(draft);
  if (formula->usage.by_statement) return draw_gaps(draft, wide);
  if (wide) kd_stretch_operand(shape, any_bit(draft->draw, kd_placed(shape)), (int64_t)9 << 29);
  return true;
}

static bool draw_dtype(kd_draft *draft) {
  int weights[KD_DTYPES] = {[KD_F32] = 5, [KD_F64] = 1, [KD_F16] = 3, [KD_BF16] = 3};
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++) {
    const kd_feature feature = KD_FIRST_DTYPE + dtype - 1;
    if (!kd_may_draw(draft, feature) ||
        (draft->scope.wanted & KD_ALL_DTYPES && !kd_wants(draft, feature)))
      weights[dtype] = 0;
  }
  return (draft->shape.dtype = kd_weighted(draft->draw, weights, KD_DTYPES)) > 0;
}

bool kd_draw_formula_shape(kd_draw *draw, kd_op op, kd_scope scope, kd_size_plan plan,
                           kd_shape *shape) {
  const kd_draw start = *draw;
  kd_draw retries;
  kd_draft draft = {.draw = draw, .scope = scope};
  const kd_formula *formula = kd_ops[op].formula;
  for (int try = 0; try < TRIES; try++, draft.draw = &retries) {
    if (try == 1) retries = kd_draw_afresh(start, 0);
    draft.shape = kd_formula_shape(op);
    if (!draw_dtype(&draft)) return false;
    const uint64_t sought = draw_sizes(&draft, plan);
    const bool regular = scope.picky && (scope.constraint.bound || !kd_one_in(draft.draw, 4));
    if (regular) draw_regular_sizes(&draft);
    draw_attributes(&draft);
    if (try >= TRIES / 2) plan = kd_draw_size_plan(draft.draw);
    if (!kd_fit_variables(formula, draft.shape.variable, sought, false)) continue;
    const int64_t budget = budget_for(op, plan.recipe);
    /* Most tries stay cheap, for a target that is slow too. */
    const bool dear =
        regular && (scope.constraint.bound || (!scope.slow && kd_one_in(draft.draw, 4)));
    if (regular && !dear &&
        (double)kd_shape_work(&draft.shape) > CHEAP_REGULAR_WORK + 16 * kd_least_call_of(op)->work)
      continue;
    cut_down(draft.draw, sought, regular ? kd_max(budget, MOST_REGULAR_WORK) : budget,
             &draft.shape);
    /* They may follow the sizes. */
    draw_attributes(&draft);
    draw_operands(&draft);
    kd_error error;
    if (!kd_fit_variables(formula, draft.shape.variable, sought, false) ||
        !draw_memory(&draft, plan.recipe) || !kd_shape_check(&draft.shape, &error))
      continue;
    *shape = draft.shape;
    return true;
  }
  return false;
}

/* Takes the changed shape, made dense, if the run may make such a call. */
static void take_if_valid(kd_shape next, kd_shape *shape) {
  kd_error error;
  if (kd_pad_rows(&next, (const int64_t[KD_OPERANDS]){0}) && kd_shape_check(&next, &error) &&
      kd_fits_usage(&next))
    *shape = next;
}

void kd_vary_formula_shape(kd_draw *draw, kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  if (!kd_free_variables(formula) || kd_one_in(draw, 3)) return;
  kd_shape next = *shape;
  const int variable = any_bit(draw, kd_free_variables(formula));
  const kd_variable_declaration *own = &formula->variables[variable];
  if (variable < KD_SIZES)
    next.variable[variable] =
        fmax(1, next.variable[variable] + (double)KD_ONE_OF(draw, 1, -1, 2, -2));
  else
    next.variable[variable] =
        kd_number_of(formula, own->values[kd_below(draw, own->count)], next.variable);
  if (kd_fit_variables(formula, next.variable, (uint64_t)1 << variable, false))
    take_if_valid(next, shape);
}

void kd_cut_formula_shape(kd_draw *draw, int64_t budget, kd_shape *shape) {
  const kd_formula *formula = kd_formula_of(shape);
  kd_shape next = *shape;
  if (!formula->sizes || !kd_fit_variables(formula, next.variable, 0, false)) return;
  /* One size keeps its true length if it can, since kernels choose their path by it. */
  cut_down(draw, (uint64_t)1 << any_bit(draw, kd_size_bits(formula)), budget, &next);
  take_if_valid(next, shape);
}
