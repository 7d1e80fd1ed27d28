/* Types, window geometry and the text form, each against a second way of working it out. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "case/text.h"
#include "case/window/index.h"
#include "gen/gen.h"

#include <cmocka.h>

enum { CASES = 3000 };

static kd_sequence generate(uint64_t seed, kd_features wanted) {
  uint8_t bytes[KD_GEN_BYTES];
  kd_sequence sequence = {0};
  kd_random_bytes(&seed, bytes, sizeof bytes);
  kd_generate(bytes, sizeof bytes,
              (kd_scope){KD_WINDOW_OPS, .allowed = KD_ALL_FEATURES, .wanted = wanted}, &sequence);
  return sequence;
}

static void short_floats_round_to_nearest_even(void **state) {
  (void)state;
  for (kd_dtype dtype = KD_F16; dtype <= KD_BF16; dtype++) {
    const uint64_t infinity = kd_encode(dtype, INFINITY);
    assert_true(kd_decode(dtype, infinity - 1) == kd_dtypes[dtype].highest);
    assert_true(kd_decode(dtype, 1) == kd_dtypes[dtype].least_subnormal);
    for (uint64_t bits = 0; bits < infinity; bits++) {
      const long double value = kd_decode(dtype, bits);
      const long double gap = bits + 1 < infinity ? kd_decode(dtype, bits + 1) - value
                                                  : value - kd_decode(dtype, bits - 1);
      assert_int_equal(kd_encode(dtype, -value), bits | 0x8000);
      assert_int_equal(kd_encode(dtype, value + gap * 0.499L), bits);
      assert_int_equal(kd_encode(dtype, value + gap / 2), bits + bits % 2);
      assert_int_equal(kd_encode(dtype, value + gap * 0.501L), bits + 1);
    }
  }
}

static void numbers_survive_as_text(void **state) {
  (void)state;
  uint64_t random = 1;
  for (kd_dtype dtype = 1; dtype < KD_DTYPES; dtype++) {
    for (int i = 0; i < 20000; i++) {
      const uint64_t wide = kd_random(&random), bits = kd_load(&wide, kd_dtypes[dtype].bytes);
      char text[KD_NUMBER_SIZE];
      uint64_t read;
      kd_error error;
      assert_true(kd_parse_number(dtype, kd_number_text(dtype, bits, text), &read, &error));
      assert_int_equal(read, bits);
    }
  }
}

static int64_t window_start(const kd_shape *shape, int axis, int64_t window) {
  const int64_t size = shape->size[KD_SPATIAL + axis];
  if (shape->out[axis]) return (int64_t)floorl((long double)(window * size) / shape->out[axis]);
  return window * shape->window.stride[axis] - shape->window.pad_before[axis];
}

static int64_t window_taps(const kd_shape *shape, int axis, int64_t window) {
  const int64_t size = shape->size[KD_SPATIAL + axis];
  if (!shape->out[axis]) return shape->window.kernel[axis];
  return (int64_t)ceill((long double)((window + 1) * size) / shape->out[axis]) -
         window_start(shape, axis, window);
}

/* The cell under a tap, from the definition; -1 for padding, or past the last tap. */
static int64_t cell_under(const kd_shape *shape, const int64_t *window, int64_t tap) {
  int64_t taps[KD_MAX_SPATIAL], at[KD_MAX_SPATIAL];
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++)
    taps[axis] = window_taps(shape, axis, window[KD_SPATIAL + axis]);
  kd_unravel_axes(KD_MAX_SPATIAL, taps, tap, at);
  if (at[0] >= taps[0]) return -1;
  for (int axis = 0; axis < KD_MAX_SPATIAL; axis++) {
    at[axis] = window_start(shape, axis, window[KD_SPATIAL + axis]) +
               at[axis] * shape->window.dilation[axis];
    if (at[axis] < 0 || at[axis] >= shape->size[KD_SPATIAL + axis]) return -1;
  }
  return kd_ravel_axes(KD_MAX_SPATIAL, shape->size + KD_SPATIAL, at);
}

static bool covers(const kd_grid *grid, int64_t cell, int64_t window) {
  kd_cover cover = kd_first_cover(grid, cell);
  while (cover.valid && cover.element != window) kd_next_cover(&cover);
  return cover.valid;
}

static void check_window(const kd_grid *grid, const kd_frame *frame) {
  kd_tap tap = kd_first_tap(frame);
  int64_t cells = 0;
  for (int64_t number = 0; number < kd_shape_taps(grid->shape); number++) {
    const int64_t cell = cell_under(grid->shape, frame->at, number);
    if (cell < 0) continue;
    assert_true(tap.valid && tap.cell == cell && covers(grid, cell, frame->element));
    assert_int_equal(kd_nth_tap(frame, cells++).cell, cell);
    assert_int_equal(kd_index_of_cell(frame, KD_WINDOW, cell), number);
    for (uint32_t convention = KD_PLANE; convention <= KD_WINDOW_COLUMN; convention *= 2)
      assert_int_equal(
          kd_cell_of_index(frame, convention, kd_index_of_cell(frame, convention, cell)), cell);
    kd_next_tap(frame, &tap);
  }
  assert_false(tap.valid);
  assert_int_equal(frame->cells, cells);
}

static void walks_agree_with_the_definition(void **state) {
  (void)state;
  int checked = 0;
  for (uint64_t seed = 0; seed < CASES; seed++) {
    kd_sequence sequence = generate(seed, 0);
    const kd_shape shape = sequence.calls[0].shape;
    kd_sequence_free(&sequence);
    if (kd_shape_work(&shape) > 3000 || kd_operand_count(&shape, KD_X) == 0 || shape.padded_axes ||
        shape.depth)
      continue;
    const kd_grid grid = kd_grid_of(&shape);
    int64_t pairs = 0;
    bool empty = false;
    for (int64_t window = 0; window < grid.windows; window++) {
      const kd_frame frame = kd_frame_of(&grid, window);
      check_window(&grid, &frame);
      pairs += frame.cells;
      empty |= frame.cells == 0;
    }
    for (int64_t cell = 0; cell < grid.cells; cell++)
      for (kd_cover cover = kd_first_cover(&grid, cell); cover.valid; kd_next_cover(&cover))
        pairs--;
    assert_int_equal(pairs, 0);
    assert_int_equal(kd_has_empty_window(&shape), empty);
    checked++;
  }
  assert_true(checked > CASES / 2);
}

static void assert_same_inputs(const kd_case *a, const kd_case *b) {
  assert_true(kd_case_features(a) == kd_case_features(b));
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
    const kd_values *values = &a->values[operand];
    assert_int_equal(values->count, b->values[operand].count);
    for (int64_t slot = 0; slot < values->stored; slot++)
      assert_int_equal(kd_stored_bits(values, slot),
                       kd_bits(&b->values[operand], kd_stored_element(values, slot)));
  }
}

static void cases_survive_as_text(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < CASES / 4; seed++) {
    kd_sequence sequence = generate(seed, seed % 100 ? 0 : KD_BIT(KD_HAS_HUGE)), read;
    char *text = kd_sequence_text(&sequence);
    kd_file file;
    kd_error error;
    if (!kd_parse_file("generated", text, strlen(text), &file, &error)) fail_msg("%s", error.text);
    assert_int_equal(file.count, 1);
    kd_entry_fill(file.entries, &read);
    char *again = kd_sequence_text(&read);
    assert_string_equal(again, text);
    for (int i = 0; i < sequence.count; i++) assert_same_inputs(&sequence.calls[i], &read.calls[i]);
    free(text);
    free(again);
    kd_file_free(&file);
    kd_sequence_free(&sequence);
    kd_sequence_free(&read);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(short_floats_round_to_nearest_even),
      cmocka_unit_test(numbers_survive_as_text),
      cmocka_unit_test(walks_agree_with_the_definition),
      cmocka_unit_test(cases_survive_as_text),
  };
  return cmocka_run_group_tests_name("core", tests, NULL, NULL);
}
