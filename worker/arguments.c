/* A call as a target gets it. */
#include "worker/worker.h"

static void put_invalid(const kd_invalid_attribute *invalid, kd_call *call) {
  if (invalid->attribute < KD_ATTRIBUTES)
    kd_attribute_of(&call->window, invalid->attribute)[invalid->axis] = invalid->value;
  else
    memcpy((char *)call + kd_attributes[invalid->attribute].place, &invalid->value,
           sizeof invalid->value);
  if (kd_is_pad(invalid->attribute)) call->window.padding = KD_PAD_EXPLICIT;
  if (invalid->attribute == KD_DEPTH) call->depth_stride = invalid->value;
}

kd_call kd_call_of(const kd_shape *shape, char message[KD_MESSAGE_SIZE]) {
  kd_call call = {.struct_size = sizeof call,
                  .op = shape->op,
                  .dtype = shape->dtype,
                  .layout = shape->layout,
                  .message = message,
                  .window = shape->window,
                  .groups = shape->groups,
                  .depth = shape->depth,
                  .depth_stride = shape->depth,
                  .border = shape->border};
  message[0] = '\0';
  KD_EACH_OPERAND(operand, kd_carried(shape)) * kd_tensor_in(&call, operand) =
      kd_tensor_of(shape, operand);
  if (shape->invalid.present) put_invalid(&shape->invalid, &call);
  return call;
}

void kd_indexes_for(const kd_case *call, const kd_rules *rules, kd_values *indexes) {
  kd_values_copy(indexes, &call->values[KD_ARGMAX]);
  if (rules->of[KD_INDEX] & KD_PLANE) return;
  const kd_grid grid = kd_grid_of(&call->shape);
  for (int64_t element = 0; element < indexes->count; element++) {
    const kd_frame frame = kd_frame_of(&grid, element);
    const int64_t cell = (int64_t)kd_bits(indexes, element);
    kd_set_bits(indexes, element, (uint64_t)kd_index_of_cell(&frame, rules->of[KD_INDEX], cell));
  }
}

void kd_name_arguments(const kd_shape *shape, char message[KD_MESSAGE_SIZE],
                       kd_named_arguments *named) {
  const kd_formula *formula = kd_ops[shape->op].formula;
  named->call = (kd_named_call){sizeof named->call,
                                shape->dtype,
                                formula->name,
                                message,
                                formula->sizes,
                                formula->attributes,
                                0,
                                named->sizes,
                                named->attributes,
                                named->tensors};
  message[0] = '\0';
  for (int size = 0; size < formula->sizes; size++)
    named->sizes[size] =
        (kd_named_size){formula->variables[size].name, (int64_t)shape->variable[size]};
  for (int i = 0; i < formula->attributes; i++)
    named->attributes[i] = (kd_named_attribute){formula->variables[KD_FIRST_ATTRIBUTE + i].name,
                                                shape->variable[KD_FIRST_ATTRIBUTE + i]};
  KD_EACH_OPERAND(operand, kd_placed(shape)) {
    named->tensors[named->call.tensor_count++] =
        (kd_named_tensor){formula->operands[operand].name, kd_filled_from(shape->op, operand) >= 0,
                          kd_writes(shape->op, operand), kd_tensor_of(shape, operand)};
  }
}

const kd_case *kd_with_saved(const kd_case *call, const kd_rules *rules, kd_case *spare) {
  const kd_formula *formula = kd_ops[call->shape.op].formula;
  KD_EACH_OPERAND(operand, formula ? formula->saved & call->shape.present : 0) {
    if (call != spare) kd_case_copy(spare, call);
    call = spare;
    kd_values_free(&spare->values[operand]);
    if (!kd_exact_values(call, rules, operand, &spare->values[operand])) return NULL;
  }
  return call;
}
