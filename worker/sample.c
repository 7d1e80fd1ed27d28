/* Which elements of a very large output to judge: those that the case's data bears on, the ends,
 * and those around each power of two, where offsets wrap. */
#include <stdlib.h>

#include "case/window/border.h"
#include "worker/judge.h"

enum { ALWAYS_WHOLE = 1 << 16, WHOLE_PER_VALUE = 64, TAP_BUDGET = 1 << 22, PER_VALUE = 16 };
enum { WHOLE_PRODUCTS = 1 << 24, MOST_SPARE = 1 << 18 };

typedef struct {
  kd_sample sample;
  int64_t capacity, elements;
  int64_t per_value;
  uint64_t random;
} collection;

static void add(collection *c, int64_t element) {
  if (element < 0 || element >= c->elements) return;
  if (c->sample.count == c->capacity) {
    c->capacity = 2 * c->capacity + 1024;
    c->sample.elements = kd_reallocate(c->sample.elements, c->capacity, sizeof(int64_t));
  }
  c->sample.elements[c->sample.count++] = element;
}

static void add_windows_of(collection *c, const kd_grid *grid, int64_t element) {
  kd_cover cover = kd_first_cover(grid, element);
  for (int i = 0; i < c->per_value && cover.valid; i++, kd_next_cover(&cover))
    add(c, cover.element + kd_random_below(&c->random, grid->fan_out) * grid->windows);
}

static void add_cells_of(collection *c, const kd_case *call, const kd_grid *grid, int64_t element) {
  const kd_frame frame = kd_frame_of(grid, element);
  const int64_t count = kd_min(frame.cells, c->per_value);
  for (int64_t i = 0; i < count; i++)
    add(c, frame.base + kd_random_below(&c->random, grid->fan_in) * grid->cells +
               kd_nth_tap(&frame, i ? (frame.cells - 1) * i / (count - 1) : 0).cell);
  if (kd_reads(call->shape.op, KD_ARGMAX))
    add(c, frame.base + (int64_t)kd_bits(&call->values[KD_ARGMAX], element));
}

static void add_related(collection *c, const kd_case *call, const kd_grid *grid, kd_operand input,
                        kd_operand output, int64_t element) {
  const kd_shape *shape = &call->shape;
  if (kd_like_y(input) == kd_like_y(output))
    add(c, element);
  else if (shape->padded_axes)
    add(c, kd_like_y(output) ? kd_image_of(shape, element) : kd_source_of(shape, element));
  else if (kd_like_y(output))
    add_windows_of(c, grid, element);
  else
    add_cells_of(c, call, grid, element);
}

static void add_for_input(collection *c, const kd_case *call, kd_operand input, kd_operand output,
                          int64_t most) {
  const kd_grid grid = kd_grid_of(&call->shape);
  const kd_values *values = &call->values[input];
  int64_t left = 0;
  for (int64_t slot = 0; slot < values->stored; slot++) left += kd_stored_bits(values, slot) != 0;
  const int64_t step = left / most + 1;
  for (int64_t slot = 0; slot < values->stored; slot++)
    if (kd_stored_bits(values, slot) != 0 && --left % step == 0)
      add_related(c, call, &grid, input, output, kd_stored_element(values, slot));
}

/* The most elements that the data which a case holds can bear on. */
static int64_t reach_of_data(const kd_case *call) {
  int64_t stored = 0;
  KD_EACH_OPERAND(input, kd_ops[call->shape.op].inputs) stored += call->values[input].stored;
  return kd_min(ALWAYS_WHOLE + WHOLE_PER_VALUE * stored, KD_MAX_STORED);
}

kd_sample kd_sample_of(const kd_case *call, kd_operand output) {
  return kd_sample_beyond(call, output, reach_of_data(call));
}

kd_sample kd_sample_beyond(const kd_case *call, kd_operand output, int64_t whole) {
  const kd_shape *shape = &call->shape;
  if (kd_is_formula(shape->op)) return (kd_sample){0}; /* the oracle takes its own */
  const int64_t elements = kd_operand_count(shape, output);
  const bool multiplies = kd_ops[shape->op].method == KD_PRODUCTS;
  const bool costly = multiplies && elements > 0 && kd_shape_terms(shape) > WHOLE_PRODUCTS;
  if (elements <= whole && !costly) return (kd_sample){0};

  collection c = {
      .elements = elements, .per_value = costly ? 2 : PER_VALUE, .random = (uint64_t)elements};
  const int64_t terms = multiplies ? kd_shape_terms(shape) / elements + 1 : kd_shape_taps(shape);
  const int64_t most = kd_max(16, kd_min(4096, TAP_BUDGET / terms));
  c.sample.mostly_zero = !kd_like_y(output) && elements > reach_of_data(call);
  c.sample.spare = costly ? most : MOST_SPARE;
  for (kd_operand input = 0; input < KD_OPERANDS && output != KD_DW; input++)
    if (kd_reads(shape->op, input) && kd_window_operands[input].sizing <= KD_LIKE_Y &&
        !kd_holds_indexes(shape->op, input))
      add_for_input(&c, call, input, output, most);
  for (int64_t power = 1; power <= elements; power *= 2) {
    add(&c, power - 1);
    add(&c, power);
    add(&c, elements - power);
  }
  for (int64_t i = 0; i < (costly ? 2 * most : most / 4); i++)
    add(&c, kd_random_below(&c.random, elements));

  kd_sort(c.sample.elements, c.sample.count);
  int64_t kept = 1;
  for (int64_t i = 1; i < c.sample.count; i++)
    if (c.sample.elements[i] != c.sample.elements[kept - 1])
      c.sample.elements[kept++] = c.sample.elements[i];
  c.sample.count = kept;
  return c.sample;
}
