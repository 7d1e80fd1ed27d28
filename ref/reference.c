#include "ref/reference.h"

#include <stdlib.h>

#include "ref/window/answers.h"

typedef void answer(kd_reference *reference, int64_t element, kd_allowed *allowed);

static answer *const answers[KD_FIRST_FORMULA][KD_WINDOW_OPERANDS] = {
    [KD_MAXPOOL] = {[KD_Y] = kd_allow_max},
    [KD_MAXPOOL_ARGMAX] = {[KD_Y] = kd_allow_max, [KD_ARGMAX] = kd_allow_argmax},
    [KD_MAXPOOL_GRAD] = {[KD_DX] = kd_allow_max_gradient},
    [KD_MAXPOOL_GRAD_ARGMAX] = {[KD_DX] = kd_allow_indexed_gradient},
    [KD_AVGPOOL] = {[KD_Y] = kd_allow_average},
    [KD_AVGPOOL_GRAD] = {[KD_DX] = kd_allow_average_gradient},
    [KD_CONV] = {[KD_Y] = kd_allow_convolution},
    [KD_CONV_GRAD_INPUT] = {[KD_DX] = kd_allow_convolution},
    [KD_CONV_GRAD_WEIGHT] = {[KD_DW] = kd_allow_convolution},
    [KD_PAD] = {[KD_Y] = kd_allow_padded},
    [KD_PAD_GRAD] = {[KD_DX] = kd_allow_padding_gradient},
    [KD_ADAPTIVE_MAXPOOL] = {[KD_Y] = kd_allow_max},
    [KD_ADAPTIVE_MAXPOOL_ARGMAX] = {[KD_Y] = kd_allow_max, [KD_ARGMAX] = kd_allow_argmax},
    [KD_ADAPTIVE_MAXPOOL_GRAD] = {[KD_DX] = kd_allow_max_gradient},
    [KD_ADAPTIVE_MAXPOOL_GRAD_ARGMAX] = {[KD_DX] = kd_allow_indexed_gradient},
    [KD_ADAPTIVE_AVGPOOL] = {[KD_Y] = kd_allow_average},
    [KD_ADAPTIVE_AVGPOOL_GRAD] = {[KD_DX] = kd_allow_average_gradient},
    [KD_DEPTH_MAXPOOL] = {[KD_Y] = kd_allow_max},
};

kd_reference kd_reference_of(const kd_case *call, const kd_rules *rules) {
  if (kd_is_formula(call->shape.op))
    return (kd_reference){.call = call, .rules = *rules, .oracle = kd_oracle_new(call, rules)};
  return (kd_reference){.call = call, .rules = *rules, .grid = kd_grid_of(&call->shape)};
}

void kd_reference_free(kd_reference *reference) {
  free(reference->memo);
  reference->memo = NULL;
  kd_oracle_free(reference->oracle);
  reference->oracle = NULL;
}

void kd_allowed_for(kd_reference *reference, kd_operand output, int64_t element,
                    kd_allowed *allowed) {
  kd_allow_nothing(allowed);
  if (reference->oracle)
    reference->unjudged |= !kd_oracle_allow(reference->oracle, output, element, allowed);
  else
    answers[reference->call->shape.op][output](reference, element, allowed);
}
