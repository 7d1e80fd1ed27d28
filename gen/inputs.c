/* Filling a call's inputs: whole if they are small, and only where it matters if they are not. */
#include "core/window.h"
#include "gen/families.h"

#include <stdlib.h>

enum { PLANTED_WINDOWS = 512, PLANTED_TAPS = 32 };

typedef struct {
  int64_t *elements, count;
} element_list;

static int compare_elements(const void *a, const void *b) {
  const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
  return (first > second) - (first < second);
}

/* All of `total` things if they are at most `most`. Otherwise some at each end, and the rest at
 * random. `turn` counts up to the lesser of the two. */
static int64_t sample(uint64_t *random, int64_t turn, int64_t most, int64_t total) {
  if (total <= most || turn < most / 8) return turn;
  return turn < most / 2 ? total - 1 - (turn - most / 8) : kd_random_below(random, total);
}

/* Some elements of a pooled tensor, or the cells under some windows, in rising order. */
static element_list choose_elements(const kd_shape *shape, kd_operand operand, uint64_t random) {
  const kd_grid grid = kd_grid_of(shape);
  const int64_t windows = kd_operand_count(shape, KD_Y);
  element_list list = {kd_allocate(PLANTED_WINDOWS * PLANTED_TAPS, sizeof(int64_t)), 0};
  for (int64_t turn = 0; turn < kd_min(windows, PLANTED_WINDOWS); turn++) {
    const kd_frame frame = kd_frame_of(&grid, sample(&random, turn, PLANTED_WINDOWS, windows));
    if (kd_operands[operand].pooled) {
      list.elements[list.count++] = frame.element;
      continue;
    }
    for (int64_t tap = 0; tap < kd_min(frame.cells, PLANTED_TAPS); tap++)
      list.elements[list.count++] =
          frame.base + kd_nth_tap(&frame, sample(&random, tap, PLANTED_TAPS, frame.cells)).cell;
  }
  qsort(list.elements, list.count, sizeof(int64_t), compare_elements);
  return list;
}

/* Leaves the other elements zero. */
static void plant(kd_draw *draw, unsigned themes, kd_case *call, kd_operand operand) {
  const element_list list = choose_elements(&call->shape, operand, kd_draw_seed(draw));
  kd_values planted;
  kd_values_init(&planted, call->shape.dtype, list.count, false);
  kd_fill_family(draw, themes, kd_max(1, list.count), &planted);
  for (int64_t slot = 0; slot < list.count; slot++)
    kd_set_bits(&call->values[operand], list.elements[slot], kd_stored_bits(&planted, slot));
  kd_values_free(&planted);
  free(list.elements);
}

static void fill_numbers(kd_draw *draw, unsigned themes, kd_case *call, kd_operand operand) {
  const kd_shape *shape = &call->shape;
  kd_values *values = &call->values[operand];
  const int64_t planes = shape->size[KD_N] * shape->size[KD_C];
  const int64_t taps = kd_times(kd_operand_count(shape, KD_Y), kd_shape_taps(shape));
  if (values->sparse || (values->count >= 1 << 14 && taps < values->count / 16))
    plant(draw, themes, call, operand);
  else
    kd_fill_family(draw, themes, planes ? values->count / planes : 0, values);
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

void kd_fill_inputs(kd_draw *draw, unsigned themes, kd_case *call) {
  const kd_shape *shape = &call->shape;
  kd_case_free(call);
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    if (!kd_reads(shape->op, operand)) continue;
    const bool indexes = kd_operands[operand].indexes;
    const int64_t count = kd_operand_count(shape, operand);
    kd_values_init(&call->values[operand], kd_operand_dtype(shape, operand), count,
                   count > KD_DENSE_ELEMENTS && !indexes);
    if (indexes)
      fill_indexes(draw, call, operand);
    else
      fill_numbers(draw, themes_of(draw, themes, shape->op, operand), call, operand);
  }
  kd_case_share(call);
}
