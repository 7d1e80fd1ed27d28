/* A call's tensors as C: placed in memory as the checker placed them, and with the same bits. */
#include <inttypes.h>
#include <math.h>

#include "report/repro/c.h"
#include "worker/worker.h"

/* PAGE is the program's own constant: a multiple of every system's page size. */
enum { PAGE = 1 << 16, MOST_JUNK = 1 << 26, LINE = 88 };

static const char *const type_names[KD_DTYPES] = {
    [KD_F32] = "float", [KD_F64] = "double", [KD_F16] = "uint16_t", [KD_BF16] = "uint16_t",
    [KD_I8] = "int8_t", [KD_U8] = "uint8_t", [KD_I32] = "int32_t",  [KD_I64] = "int64_t"};

int64_t kd_c_offset(const kd_shape *shape, kd_operand operand, int64_t element) {
  int64_t size[KD_AXES], stride[KD_AXES], at[KD_AXES], offset = 0;
  kd_sizes_and_strides(shape, operand, size, stride);
  kd_unravel(size, element, at);
  for (int axis = 0; axis < KD_AXES; axis++) offset += at[axis] * stride[axis];
  return offset;
}

void kd_c_print_list(FILE *out, const int64_t *values, int count) {
  for (int i = 0; i < count; i++) fprintf(out, "%s%" PRId64, i ? ", " : "{", values[i]);
  fputc('}', out);
}

void kd_c_print_number(FILE *out, kd_dtype dtype, long double value) {
  const kd_dtype exact = kd_dtypes[dtype].bytes == 2 ? KD_F32 : dtype;
  char text[KD_NUMBER_SIZE];
  kd_number_text(exact, kd_encode(exact, value), text);
  if (isinf(value))
    fputs(value < 0 ? "-INFINITY" : "INFINITY", out);
  else if (value == 0 && signbit(value) && kd_is_float(dtype))
    fputs("-0.0", out);
  else if (dtype == KD_I64 && value == INT64_MIN)
    fputs("INT64_MIN", out);
  else
    fprintf(out, "%s%s", text, exact == KD_F32 && strpbrk(text, ".e") ? "f" : "");
}

static void print_nan(FILE *out, kd_dtype dtype, uint64_t bits) {
  const uint64_t quiet = (uint64_t)1 << (kd_dtypes[dtype].digits - 2), payload = bits & (quiet - 1);
  if (bits >> (8 * kd_dtypes[dtype].bytes - 1)) fputc('-', out);
  if (payload == 0)
    fputs("NAN", out);
  else
    fprintf(out, "__builtin_nan%s%s(\"0x%" PRIx64 "\")", bits & quiet ? "" : "s",
            dtype == KD_F32 ? "f" : "", payload);
}

static void print_element(FILE *out, kd_dtype dtype, uint64_t bits) {
  const long double value = kd_decode(dtype, bits);
  if (kd_dtypes[dtype].bytes == 2)
    fprintf(out, "0x%04" PRIx64, bits);
  else if (isnan(value))
    print_nan(out, dtype, bits);
  else
    kd_c_print_number(out, dtype, value);
}

/* Whether an input reads best as one list, rather than as assignments. */
static bool is_listed(const kd_shape *shape, const kd_values *values) {
  if (values->sparse || shape->layout == KD_STRIDED) return false;
  int64_t nonzero = 0;
  for (int64_t slot = 0; slot < values->stored; slot++)
    nonzero += kd_stored_bits(values, slot) != 0;
  return values->count <= 32 || nonzero > values->count / 8;
}

static void print_listed(FILE *out, const kd_shape *shape, kd_operand operand,
                         const kd_values *values) {
  kd_values in_memory;
  kd_values_init(&in_memory, values->dtype, values->count, false);
  for (int64_t element = 0; element < values->count; element++)
    kd_set_bits(&in_memory, kd_c_offset(shape, operand, element), kd_bits(values, element));
  const char *name = kd_c_name(kd_operand_name(shape->op, operand));
  long line_start = ftell(out);
  fprintf(out, "  static const %s %s_values[] = {", type_names[values->dtype], name);
  for (int64_t offset = 0; offset < values->count; offset++) {
    const bool wraps = ftell(out) - line_start > LINE;
    if (wraps) line_start = ftell(out);
    if (offset) fputs(wraps ? ",\n      " : ", ", out);
    print_element(out, values->dtype, kd_bits(&in_memory, offset));
  }
  fprintf(out, "};\n  memcpy(%s, %s_values, sizeof %s_values);\n", name, name, name);
  kd_values_free(&in_memory);
}

static void print_assigned(FILE *out, const kd_shape *shape, kd_operand operand,
                           const kd_values *values, bool zeroed) {
  for (int64_t slot = 0; slot < values->stored; slot++) {
    const uint64_t bits = kd_stored_bits(values, slot);
    if (zeroed && bits == 0) continue;
    fprintf(out, "  %s[%" PRId64 "] = ", kd_c_name(kd_operand_name(shape->op, operand)),
            kd_c_offset(shape, operand, kd_stored_element(values, slot)));
    print_element(out, values->dtype, bits);
    fputs(";\n", out);
  }
}

kd_c_memory kd_c_memory_of(const kd_c_call *call, kd_operand operand) {
  const kd_shape *shape = &call->call->shape;
  const kd_operand input = kd_filled_from(shape->op, operand);
  const int64_t bytes = kd_dtypes[kd_operand_dtype(shape, operand)].bytes;
  const int64_t align = kd_max(bytes, call->rules.of[KD_ALIGN]);
  const int64_t extent = kd_operand_extent(shape, operand) * bytes;
  const int64_t reach = kd_ceil_divide(extent + call->rules.of[KD_OVERREAD], align) * align;
  const int place = shape->storage[operand].place;
  int64_t before = kd_ceil_divide(kd_max(place, 0) * bytes, align) * align;
  const int64_t whole = kd_ceil_divide(kd_max(before + reach, 1), PAGE) * PAGE;
  if (place == KD_AT_END) before = whole - reach;
  const bool zeroed = extent > MOST_JUNK || (input >= 0 && call->call->values[input].sparse);
  return (kd_c_memory){before, extent, whole - before - extent, zeroed};
}

void kd_c_print_tensor(FILE *out, const kd_c_call *call, kd_operand operand) {
  const kd_shape *shape = &call->call->shape;
  const kd_c_memory memory = kd_c_memory_of(call, operand);
  const char *name = kd_c_name(kd_operand_name(shape->op, operand));
  fprintf(out, "  %s *%s = allocate(%" PRId64 ", %" PRId64 ", %" PRId64 ", %s);\n",
          type_names[kd_operand_dtype(shape, operand)], name, memory.before, memory.extent,
          memory.after, memory.zeroed ? "0" : "JUNK");
  const kd_operand input = kd_filled_from(shape->op, operand);
  if (input < 0 || memory.extent == 0) return;

  kd_values indexes = {0};
  if (operand == KD_ARGMAX && kd_reads_argmax(shape->op))
    kd_indexes_for(call->call, &call->rules, &indexes);
  const kd_values *values = indexes.dtype ? &indexes : &call->call->values[input];
  if (is_listed(shape, values)) {
    print_listed(out, shape, operand, values);
  } else {
    const bool cleared = !memory.zeroed && shape->layout != KD_STRIDED;
    if (cleared) fprintf(out, "  memset(%s, 0, %" PRId64 ");\n", name, memory.extent);
    print_assigned(out, shape, operand, values, memory.zeroed || cleared);
  }
  kd_values_free(&indexes);
}
