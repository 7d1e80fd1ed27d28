/* Writes cases in the form that kd_parse_file reads. */
#include <inttypes.h>

#include "case/family.h"

void kd_print_axes(FILE *out, const int64_t *values, int count) {
  for (int axis = 0; axis < count; axis++)
    fprintf(out, "%s%" PRId64, axis ? "x" : "", values[axis]);
}

void kd_print_quoted(FILE *out, const char *text) {
  bool plain = *text;
  for (const char *at = text; *at; at++) plain &= *at > ' ' && *at < 0x7f && !strchr("\"#\\", *at);
  if (plain) {
    fputs(text, out);
    return;
  }
  fputc('"', out);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    fprintf(out, *at < ' ' || *at >= 0x7f || *at == '"' || *at == '\\' ? "\\x%02x" : "%c", *at);
  fputc('"', out);
}

void kd_print_planes(FILE *out, const kd_shape *shape) {
  fprintf(out, " n=%" PRId64 " c=%" PRId64, shape->size[KD_N], shape->size[KD_C]);
}

void kd_print_size(FILE *out, const kd_shape *shape) {
  fputs(" size=", out);
  kd_print_axes(out, shape->size + KD_SPATIAL, shape->window.rank);
}

void kd_print_pads(FILE *out, const int64_t *before, const int64_t *after, int count) {
  for (int axis = 0; axis < count; axis++) {
    fprintf(out, "%s%" PRId64, axis ? "x" : "", before[axis]);
    if (after[axis] != before[axis]) fprintf(out, ":%" PRId64, after[axis]);
  }
}

static void print_storage(FILE *out, const kd_shape *shape, kd_operand operand) {
  const char *name = kd_operand_name(shape->op, operand);
  const int place = shape->storage[operand].place;
  if (shape->layout == KD_STRIDED) {
    int64_t size[KD_AXES], stride[KD_AXES];
    kd_sizes_and_strides(shape, operand, size, stride);
    fprintf(out, " %s.strides=", name);
    kd_print_axes(out, stride, kd_operand_axes(shape, operand));
  }
  if (place == KD_AT_END) fprintf(out, " %s.place=end", name);
  if (place > 0) fprintf(out, " %s.place=%d", name, place);
}

void kd_print_shape(FILE *out, const kd_shape *shape) {
  fprintf(out, "%s dtype=%s", kd_ops[shape->op].name, kd_dtypes[shape->dtype].name);
  if (!kd_is_formula(shape->op) || shape->layout == KD_STRIDED)
    fprintf(out, " layout=%s", kd_layouts[shape->layout].name);
  kd_family_of(shape)->print(out, shape);
  KD_EACH_OPERAND(operand, kd_placed(shape)) print_storage(out, shape, operand);
  if (shape->invalid.present)
    fprintf(out, " invalid=%s:%" PRId64 "@%d", kd_attributes[shape->invalid.attribute].name,
            shape->invalid.value, shape->invalid.axis);
  if (shape->junk != KD_DEFAULT_JUNK) fprintf(out, " junk=0x%02x", shape->junk);
  if (shape->repeat > 1) fprintf(out, " repeat=%d", shape->repeat);
}

/* How many elements from this one on have its bits. `slot` follows along, from 0. */
static int64_t run_length(const kd_values *values, int64_t element, int64_t *slot) {
  const uint64_t bits = kd_bits(values, element);
  int64_t end = element;
  while (end < values->count && kd_bits(values, end) == bits) {
    while (*slot < values->stored && kd_stored_element(values, *slot) <= end) ++*slot;
    const int64_t next_stored =
        *slot < values->stored ? kd_stored_element(values, *slot) : values->count;
    end = bits ? end + 1 : next_stored;
  }
  return end - element;
}

static void print_values(FILE *out, const kd_values *values, int64_t row) {
  enum { SHORTEST_RUN = 4, WIDTH = 88 };
  char text[KD_NUMBER_SIZE];
  int column = 0;
  for (int64_t element = 0, slot = 0; element < values->count;) {
    const int64_t length = run_length(values, element, &slot);
    kd_number_text(values->dtype, kd_bits(values, element), text);
    for (const int64_t end = element + length; element < end;) {
      if (element)
        fputs(column > WIDTH ? ",\n    " : row > 1 && element % row == 0 ? ", " : ",", out);
      column = column > WIDTH ? 0 : column + 1;
      column += length < SHORTEST_RUN ? fprintf(out, "%s", text)
                                      : fprintf(out, "%s*%" PRId64, text, length);
      element += length < SHORTEST_RUN ? 1 : length;
    }
  }
}

void kd_print_calls(FILE *out, const kd_sequence *sequence) {
  if (sequence->count && sequence->calls[0].shape.keep_last)
    fputs("profile last_window=keep\n", out);
  for (const kd_case *call = sequence->calls; call < sequence->calls + sequence->count; call++) {
    if (call > sequence->calls) fputs("then ", out);
    kd_print_shape(out, &call->shape);
    for (kd_operand operand = 0; operand < KD_OPERANDS; operand++) {
      if (!kd_reads(call->shape.op, operand) || call->values[operand].count == 0) continue;
      int64_t size[KD_AXES];
      kd_operand_sizes(&call->shape, operand, size);
      fprintf(out, "\n  %s=", kd_operand_name(call->shape.op, operand));
      print_values(out, &call->values[operand], size[kd_operand_axes(&call->shape, operand) - 1]);
    }
    fputc('\n', out);
  }
}

void kd_print_sequence(FILE *out, const kd_sequence *sequence) {
  const char *printed = NULL;
  for (int i = 0; i < sequence->count; i++) {
    const kd_op_info *op = &kd_ops[sequence->calls[i].shape.op];
    if (op->origin == KD_BUILT_IN || op->source == printed) continue;
    for (const char *line = printed = op->source; *line; line += strcspn(line, "\n") + 1)
      fprintf(out, "formula %.*s\n", (int)strcspn(line, "\n"), line);
  }
  kd_print_calls(out, sequence);
}

char *kd_sequence_text(const kd_sequence *sequence) {
  return KD_PRINTED(kd_print_sequence, sequence);
}
