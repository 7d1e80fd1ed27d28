#include "gen/probes.h"

#include <math.h>

#define B(name) KD_BIT(KD_HAS_##name)

bool kd_draw_call(kd_scope scope, uint64_t *random, kd_case *call) {
  enum { ATTEMPTS = 24, MOST_WORK = 4000 };
  scope.allowed &= ~(B(ONE_TAP) | B(LARGE) | B(HUGE) | B(INVALID) | B(SHARED) | B(SEQUENCE) |
                     B(EMPTY) | KD_BITS(KD_HAS_EMPTY_TENSOR, KD_HAS_EMPTY_WINDOW + 1));
  for (int attempt = 0; attempt < ATTEMPTS && kd_within(scope.wanted, scope.allowed); attempt++) {
    uint8_t bytes[KD_GEN_BYTES];
    kd_sequence sequence = {0};
    kd_random_bytes(random, bytes, sizeof bytes);
    kd_generate(bytes, sizeof bytes, scope, &sequence);
    if (!sequence.count) return false;
    const kd_shape shape = sequence.calls[0].shape;
    const kd_features features = kd_shape_features(&shape);
    kd_sequence_free(&sequence);
    if (!kd_within(features, scope.allowed) || !kd_within(scope.wanted, features) ||
        kd_shape_work(&shape) > MOST_WORK << (scope.picky ? 5 : 0) ||
        (!kd_is_formula(shape.op) && kd_operand_count(&shape, KD_Y) < 4))
      continue;
    *call = (kd_case){.shape = shape};
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++)
      if (kd_reads(shape.op, operand)) kd_fill_random(call, operand, kd_random(random));
    return true;
  }
  return false;
}

void kd_fill_probe(kd_case *call, kd_option option, uint64_t *random) {
  kd_values *x = &call->values[KD_X];
  if (!kd_reads_numbers(call->shape.op, KD_X)) return;
  kd_fill_random(call, KD_X, kd_random(random));
  kd_values *w = &call->values[KD_W];
  if (option == KD_CONV_PAD && w->count) {
    kd_set_value(w, 0, NAN);
    kd_set_value(w, w->count - 1, INFINITY);
  }
  for (int64_t element = 0; element < x->count; element++) {
    const int64_t roll = kd_random_below(random, 10);
    if ((option == KD_NAN && roll < 3) ||
        ((option == KD_NAN_INDEX || option == KD_NAN_GRAD) && roll < 6))
      kd_set_value(x, element, NAN);
    if (option == KD_TIES || option == KD_TIE_GRADIENT) kd_set_value(x, element, roll < 5 ? 1 : 2);
    if (option == KD_NEG_INF && roll < 9) kd_set_value(x, element, -INFINITY);
  }
}
