/* The two rewrites of emulate/rewrite/cuda_source.h as a filter, `filter source` or `filter ir`.
 * The build uses it for cuda-emu; the command calls them itself for a user's file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulate/rewrite/cuda_source.h"

int main(int count, char **arguments) {
  char *text = NULL;
  size_t capacity = 0;
  char error[KD_CUDA_ERROR_SIZE] = "usage: filter source|ir <IN >OUT";
  bool fine = count == 2 && getdelim(&text, &capacity, '\0', stdin) > 0;
  if (fine && strcmp(arguments[1], "ir") == 0)
    kd_rewrite_cuda_ir(text, false, stdout);
  else if (fine)
    fine = kd_rewrite_cuda(text, stdout, error, sizeof error);
  free(text);
  if (!fine) fprintf(stderr, "%s\n", error);
  return fine && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
