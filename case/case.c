#include "case/case.h"

#include <stdlib.h>

#include "case/window/window.h"

/* Points each window's index at a cell: a random one, or else the one `step` further each time. */
static void fill_indexes(kd_case *call, kd_operand operand, uint64_t *random, int64_t step) {
  kd_values *values = &call->values[operand];
  if (kd_is_formula(call->shape.op)) {
    const int64_t bound = kd_max(1, kd_index_bound(&call->shape, operand));
    for (int64_t element = 0; element < values->count; element++)
      kd_set_bits(values, element,
                  random ? kd_random_below(random, bound) : element * step % bound);
    return;
  }
  const kd_grid grid = kd_grid_of(&call->shape);
  for (int64_t element = 0; element < values->count; element++) {
    const kd_frame frame = kd_frame_of(&grid, element);
    int64_t cell = -1;
    if (frame.cells > 0) {
      const int64_t tap = random ? kd_random_below(random, frame.cells) : element * step;
      cell = kd_nth_tap(&frame, tap % frame.cells).cell;
    }
    kd_set_bits(values, element, (uint64_t)cell);
  }
}

static kd_values *clear_input(kd_case *call, kd_operand operand, int64_t dense_limit) {
  const int64_t count = kd_operand_count(&call->shape, operand);
  kd_values *values = &call->values[operand];
  kd_values_free(values);
  kd_values_init(values, kd_operand_dtype(&call->shape, operand), count,
                 count > dense_limit && !kd_holds_indexes(call->shape.op, operand) &&
                     !kd_is_formula(call->shape.op));
  return values;
}

void kd_case_init(kd_case *call, const kd_shape *shape) {
  *call = (kd_case){.shape = *shape};
  kd_case_clear(call);
}

void kd_case_clear(kd_case *call) {
  kd_case_free(call);
  KD_EACH_OPERAND(operand, kd_ops[call->shape.op].inputs) {
    clear_input(call, operand, KD_DENSE_ELEMENTS);
    if (kd_holds_indexes(call->shape.op, operand)) fill_indexes(call, operand, NULL, 0);
  }
}

void kd_case_copy(kd_case *to, const kd_case *from) {
  to->shape = from->shape;
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    kd_values_copy(&to->values[operand], &from->values[operand]);
}

void kd_case_free(kd_case *call) {
  for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
    if (call->values[operand].dtype) kd_values_free(&call->values[operand]);
}

static bool share_input(const kd_shape *shape, kd_operand operand, kd_values *values) {
  int64_t size[KD_AXES], stride[KD_AXES], at[KD_AXES];
  kd_sizes_and_strides(shape, operand, size, stride);
  bool shared = false, changed = false;
  for (int axis = 0; axis < KD_AXES; axis++) shared |= stride[axis] == 0 && size[axis] > 1;
  for (int64_t element = 0; shared && element < values->count; element++) {
    kd_unravel(size, element, at);
    for (int axis = 0; axis < KD_AXES; axis++) at[axis] = stride[axis] ? at[axis] : 0;
    const uint64_t bits = kd_bits(values, kd_ravel(size, at));
    if (bits == kd_bits(values, element)) continue;
    kd_set_bits(values, element, bits);
    changed = true;
  }
  return changed;
}

bool kd_case_share(kd_case *call) {
  bool changed = false;
  for (kd_operand operand = 0; call->shape.layout == KD_STRIDED && operand < KD_OPERANDS; operand++)
    if (kd_reads(call->shape.op, operand) && call->values[operand].dtype)
      changed |= share_input(&call->shape, operand, &call->values[operand]);
  return changed;
}

void kd_fill_ramp(kd_case *call, kd_operand operand) {
  kd_values *values = clear_input(call, operand, INT64_MAX);
  if (kd_holds_indexes(call->shape.op, operand)) {
    fill_indexes(call, operand, NULL, 1);
    return;
  }
  /* Floats round. The 8-bit integers wrap, since stopping at the top would tie everything. */
  const bool wraps = kd_dtypes[values->dtype].bytes == 1;
  for (int64_t element = 0; element < values->count; element++)
    kd_set_bits(values, element,
                wraps ? (uint64_t)element + 1 : kd_encode(values->dtype, (long double)element + 1));
}

/* Floats are uniform from -4 to 4, and integers over their whole range. */
static uint64_t random_bits(kd_dtype dtype, uint64_t *state) {
  const uint64_t bits = kd_random(state);
  return kd_is_float(dtype) ? kd_encode_double(dtype, (double)(bits >> 11) * 0x1p-50 - 4) : bits;
}

void kd_fill_random(kd_case *call, kd_operand operand, uint64_t seed) {
  enum { SPARSE_RUNS = 1024, SPARSE_RUN = 64 };
  kd_values *values = clear_input(call, operand, KD_MAX_STORED);
  if (kd_holds_indexes(call->shape.op, operand)) {
    fill_indexes(call, operand, &seed, 0);
    return;
  }
  /* A tensor too large to fill gets evenly spaced runs, from its start to its end. */
  const int64_t runs = values->sparse ? SPARSE_RUNS : 1;
  const int64_t length = values->sparse ? SPARSE_RUN : values->count;
  for (int64_t run = 0; run < runs; run++) {
    const int64_t start = run ? (values->count - length) * run / (runs - 1) : 0;
    for (int64_t element = start; element < start + length; element++)
      kd_set_bits(values, element, random_bits(values->dtype, &seed));
  }
}

kd_case *kd_sequence_add(kd_sequence *sequence) {
  sequence->calls = kd_reallocate(sequence->calls, ++sequence->count, sizeof(kd_case));
  *kd_last_call(sequence) = (kd_case){0};
  return kd_last_call(sequence);
}

void kd_sequence_copy(kd_sequence *to, const kd_sequence *from) {
  *to = (kd_sequence){kd_allocate(from->count, sizeof(kd_case)), from->count};
  for (int call = 0; call < from->count; call++) kd_case_copy(&to->calls[call], &from->calls[call]);
}

void kd_sequence_append(kd_sequence *to, const kd_sequence *from, int first) {
  for (int call = first; call < from->count; call++)
    kd_case_copy(kd_sequence_add(to), &from->calls[call]);
}

void kd_sequence_remove(kd_sequence *sequence, int first, int count) {
  if (count == 0) return;
  for (int call = first; call < first + count; call++) kd_case_free(&sequence->calls[call]);
  sequence->count -= count;
  memmove(sequence->calls + first, sequence->calls + first + count,
          (sequence->count - first) * sizeof(kd_case));
}

void kd_sequence_cut(kd_sequence *sequence, int last) {
  if (last < sequence->count) kd_sequence_remove(sequence, last + 1, sequence->count - last - 1);
}

void kd_sequence_free(kd_sequence *sequence) {
  kd_sequence_remove(sequence, 0, sequence->count);
  free(sequence->calls);
  *sequence = (kd_sequence){0};
}
