/* Filling a window operator's inputs: whole if they are small, and only where it matters if they
 * are not. */
#include "case/window/border.h"
#include "case/window/window.h"
#include "gen/distributions.h"
#include "gen/gen.h"

#include <stdlib.h>

enum { PLANTED_WINDOWS = 512, PLANTED_TAPS = 32 };

typedef struct {
  int64_t *elements, count;
} element_list;

/* All of `total` things if they are at most `most`. Otherwise some at each end, and the rest at
 * random. `turn` counts up to the lesser of the two. */
static int64_t sample(uint64_t *random, int64_t turn, int64_t most, int64_t total) {
  if (total <= most || turn < most / 8) return turn;
  return turn < most / 2 ? total - 1 - (turn - most / 8) : kd_random_below(random, total);
}

static void add_cells(element_list *list, const kd_grid *grid, int64_t window, uint64_t *random) {
  if (grid->shape->padded_axes) {
    const int64_t source = kd_source_of(grid->shape, window);
    if (source >= 0) list->elements[list->count++] = source;
    return;
  }
  const kd_frame frame = kd_frame_of(grid, window);
  const int64_t channels = grid->shape->groups ? grid->fan_in : 1, terms = frame.cells * channels;
  for (int64_t turn = 0; turn < kd_min(terms, PLANTED_TAPS); turn++) {
    const int64_t term = sample(random, turn, PLANTED_TAPS, terms);
    list->elements[list->count++] =
        frame.base + term / frame.cells * grid->cells + kd_nth_tap(&frame, term % frame.cells).cell;
  }
}

/* The elements of x behind some of y's, or some of any other tensor's, in rising order. */
static element_list choose_elements(const kd_shape *shape, kd_operand operand, uint64_t random) {
  const kd_grid grid = kd_grid_of(shape);
  const int64_t total = kd_operand_count(shape, operand == KD_X ? KD_Y : operand);
  element_list list = {kd_allocate(PLANTED_WINDOWS * PLANTED_TAPS, sizeof(int64_t)), 0};
  for (int64_t turn = 0; turn < kd_min(total, PLANTED_WINDOWS); turn++) {
    const int64_t element = sample(&random, turn, PLANTED_WINDOWS, total);
    if (operand == KD_X)
      add_cells(&list, &grid, element, &random);
    else
      list.elements[list.count++] = element;
  }
  kd_sort(list.elements, list.count);
  return list;
}

/* Leaves the other elements zero. */
static void plant(kd_draw *draw, unsigned themes, kd_case *call, kd_operand operand) {
  const element_list list = choose_elements(&call->shape, operand, kd_draw_seed(draw));
  kd_values planted;
  kd_values_init(&planted, call->shape.dtype, list.count, false);
  kd_fill_values(draw, themes, kd_max(1, list.count), &planted);
  for (int64_t slot = 0; slot < list.count; slot++)
    kd_set_bits(&call->values[operand], list.elements[slot], kd_stored_bits(&planted, slot));
  kd_values_free(&planted);
  free(list.elements);
}

static void fill_numbers(kd_draw *draw, unsigned themes, kd_case *call, kd_operand operand) {
  const kd_shape *shape = &call->shape;
  kd_values *values = &call->values[operand];
  /* A sum over channels is spoilt by the worst of them, so there one distribution fills them all.
   */
  const bool per_plane = kd_ops[shape->op].method != KD_PRODUCTS &&
                         kd_axes_of(shape) > KD_SPATIAL && !kd_is_vector(operand);
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, operand, size);
  const int64_t planes = per_plane ? size[KD_N] * size[KD_C] : 1;
  if (values->sparse || (values->count >= 1 << 14 && kd_shape_terms(shape) < values->count / 16))
    plant(draw, themes, call, operand);
  else
    kd_fill_values(draw, themes, planes ? values->count / planes : 0, values);
}

/* The cell that a forward pass over random data would pick, so that neighbours often agree. */
static int64_t likely_winner(const kd_frame *frame, uint64_t key) {
  uint64_t best = 0;
  int64_t winner = -1;
  for (kd_tap tap = kd_first_tap(frame); tap.valid; kd_next_tap(frame, &tap)) {
    uint64_t state = key + (uint64_t)(frame->base + tap.cell);
    const uint64_t score = kd_random(&state);
    if (score < best) continue;
    best = score;
    winner = tap.cell;
  }
  return winner;
}

static void fill_indexes(kd_draw *draw, kd_case *call, kd_operand operand) {
  enum { WINNER, ANY, LAST };
  const kd_grid grid = kd_grid_of(&call->shape);
  const int64_t way = KD_ONE_OF(draw, WINNER, WINNER, ANY, ANY, LAST);
  uint64_t random = kd_draw_seed(draw);
  kd_values *values = &call->values[operand];
  for (int64_t element = 0; element < values->count; element++) {
    const kd_frame frame = kd_frame_of(&grid, element);
    int64_t cell = -1;
    if (way == WINNER)
      cell = likely_winner(&frame, random);
    else if (frame.cells > 0)
      cell =
          kd_nth_tap(&frame, way == LAST ? frame.cells - 1 : kd_random_below(&random, frame.cells))
              .cell;
    kd_set_bits(values, element, (uint64_t)cell);
  }
}

/* Beside x, dy mostly serves to show where each window's gradient went. */
static unsigned themes_of(kd_draw *draw, unsigned themes, kd_op op, kd_operand operand) {
  if (operand != KD_DY) return themes;
  if (kd_reads(op, KD_X))
    return themes & KD_SUMMING && kd_one_in(draw, 4) ? themes : KD_IDENTIFYING;
  return themes & KD_PLAIN ? themes | KD_IDENTIFYING : themes;
}

/* The inputs of a sum of products that get the call's themes, a bit for each. Odd values in one
 * input show best beside ordinary ones in the others. */
static unsigned draw_themed(kd_draw *draw, kd_op op) {
  return kd_ops[op].inputs & KD_ONE_OF(draw, 1 << KD_X, 1 << KD_X | 1 << KD_BIAS, 1 << KD_W,
                                       1 << KD_W | 1 << KD_X, 1 << KD_DY, 1 << KD_DY | 1 << KD_X,
                                       1 << KD_DY | 1 << KD_W);
}

void kd_thin_sums(kd_case *call, uint64_t random) {
  enum { MOST_TERMS = 1024, KEPT_TERMS = 256, KEPT_ENDS = 4 };
  const kd_shape *shape = &call->shape;
  if (kd_ops[shape->op].method != KD_PRODUCTS) return;
  const kd_operand output = kd_main_output(shape->op), factor = output == KD_DW ? KD_DY : KD_W;
  const int64_t terms = kd_shape_terms(shape) / kd_max(1, kd_operand_count(shape, output));
  kd_values *values = &call->values[factor];
  if (terms <= MOST_TERMS || values->sparse || !values->count) return;
  /* A sum runs over all of the factor's axes but one. Split up, it goes wrong at its ends. */
  int64_t size[KD_AXES];
  kd_operand_sizes(shape, factor, size);
  const int64_t outer = output == KD_Y ? 1 : size[0], sums = size[output == KD_Y ? 0 : 1];
  const int64_t inner = values->count / outer / sums;
  for (int64_t element = 0; element < values->count; element++) {
    const int64_t term = element / (sums * inner) * inner + element % inner;
    if (term >= KEPT_ENDS && term < outer * inner - KEPT_ENDS &&
        kd_random_below(&random, terms) >= KEPT_TERMS)
      kd_set_bits(values, element, 0);
  }
  kd_case_share(call);
}

void kd_fill_inputs(kd_draw *draw, unsigned themes, kd_case *call) {
  const kd_shape *shape = &call->shape;
  kd_case_free(call);
  const bool multiplies = kd_ops[shape->op].method == KD_PRODUCTS;
  const unsigned themed = multiplies ? draw_themed(draw, shape->op) : 0;
  KD_EACH_OPERAND(operand, kd_ops[shape->op].inputs) {
    const bool indexes = kd_holds_indexes(shape->op, operand);
    const int64_t count = kd_operand_count(shape, operand);
    kd_values_init(&call->values[operand], kd_operand_dtype(shape, operand), count,
                   count > KD_DENSE_ELEMENTS && !indexes);
    if (indexes)
      fill_indexes(draw, call, operand);
    else if (multiplies)
      fill_numbers(draw, themed >> operand & 1 ? themes : KD_FACTORS, call, operand);
    else
      fill_numbers(draw, themes_of(draw, themes, shape->op, operand), call, operand);
  }
  if (multiplies && !kd_one_in(draw, 4)) kd_thin_sums(call, kd_draw_seed(draw));
  kd_case_share(call);
}
