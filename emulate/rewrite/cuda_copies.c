/* clang's alignment sanitizer passes over the copy of a whole struct, which is just how CUDA code
 * loads a float4. In unoptimised LLVM IR each such copy is a call that states both alignments:
 *
 *   call void @llvm.memcpy.p0.p0.i64(ptr align 16 %to, ptr align 16 %from, i64 16, i1 false) */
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

void kd_check_cuda_copies(const char *ir, FILE *out) {
  static const char copy[] = "  call void @llvm.memcpy.";
  while (*ir) {
    const size_t length = strcspn(ir, "\n");
    char *line = strncmp(ir, copy, strlen(copy)) == 0 ? strndup(ir, length) : NULL;
    const char *operands = line ? strchr(line, '(') : NULL;
    if (operands) {
      const char *location = strstr(line, ", !dbg ");
      const char *second = check_operand(operands + 1, location, out);
      if (second) check_operand(second, location, out);
    }
    free(line);
    fwrite(ir, 1, length, out);
    fputc('\n', out);
    ir += length + (ir[length] == '\n');
  }
}
