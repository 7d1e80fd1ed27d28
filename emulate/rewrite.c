/* A filter that rewrites preprocessed CUDA source for emulation. The build uses it for cuda-emu;
 * the command calls the same rewriter for a user's file. */
#include <stdio.h>
#include <stdlib.h>

#include "check/cuda_source.h"

int main(void) {
  char *source = NULL;
  size_t capacity = 0;
  char error[KD_CUDA_ERROR_SIZE] = "nothing to read";
  const bool ok = getdelim(&source, &capacity, '\0', stdin) > 0 &&
                  kd_rewrite_cuda(source, stdout, error, sizeof error);
  free(source);
  if (!ok) fprintf(stderr, "%s\n", error);
  return ok && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
