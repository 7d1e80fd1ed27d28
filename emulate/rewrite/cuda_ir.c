/* The second rewrite, of unoptimised LLVM IR, a line at a time. */
#include <stdlib.h>
#include <string.h>

#include "emulate/rewrite/cuda_source.h"

/* Checks the operand at `at`, and returns the one after it, or NULL. */
static const char *check_operand(const char *at, const char *location, FILE *out) {
  char type[16], alignment[16], value[256];
  int length = 0;
  if (sscanf(at, "%15s align %15[0-9] %255[^ ,],%n", type, alignment, value, &length) != 3 ||
      !length)
    return NULL;
  if (value[0] == '%' && strcmp(alignment, "1") != 0)
    fprintf(out, "  call void @kd_emulate_require_alignment(%s %s, i64 %s)%.*s\n", type, value,
            alignment, location ? (int)strcspn(location + 1, ",") + 1 : 0,
            location ? location : "");
  return at + length;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* clang's alignment sanitizer passes over the copy of a whole struct, which is just how CUDA code
 * loads a float4. Each such copy is a call that states both alignments:
 *
 *   call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 16, i1 false) */
static void check_copy(const char *line, FILE *out) {
  const char *operands = strchr(line, '('), *location = strstr(line, ", !dbg ");
  const char *second = operands ? check_operand(operands + 1, location, out) : NULL;
  if (second) check_operand(second, location, out);
}

/* `%q = sdiv i32 %a, %b` becomes a call of kd/launch.h, unless the divisor is a constant. */
static bool replace_division(const char *line, FILE *out) {
  char result[64], operation[8], type[8], dividend[64], divisor[64];
  int length = 0;
  const char *equals = strstr(line, " = ");
  if (!equals || (equals[3] != 's' && equals[3] != 'u') ||
      sscanf(line, " %63s = %7s %7s %63[^ ,], %63[^ ,]%n", result, operation, type, dividend,
             divisor, &length) != 5 ||
      divisor[0] != '%' ||
      (strcmp(operation + 1, "div") != 0 && strcmp(operation + 1, "rem") != 0) ||
      (strcmp(type, "i32") != 0 && strcmp(type, "i64") != 0))
    return false;
  fprintf(out, "  %s = call %s @kd_emulate_%s_%s(%s %s, %s %s)%s\n", result, type, operation, type,
          type, dividend, type, divisor, line + length);
  return true;
}

void kd_rewrite_cuda_ir(const char *ir, bool is_alone, FILE *out) {
  static const char hidden[] = "define hidden ";
  bool in_division = false; /* one of those that replace_division calls */
  while (*ir) {
    const size_t length = strcspn(ir, "\n");
    char *line = strndup(ir, length);
    if (!line) abort();
    if (starts_with(line, "define ")) in_division = strstr(line, " @kd_emulate_");
    if (starts_with(line, "  call void @llvm.memcpy.")) check_copy(line, out);
    if (is_alone && starts_with(line, hidden))
      fprintf(out, "define internal %s\n", line + strlen(hidden));
    else if (in_division || !replace_division(line, out))
      fprintf(out, "%s\n", line);
    free(line);
    ir += length + (ir[length] == '\n');
  }
}
