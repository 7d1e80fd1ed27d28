/* The rules that a .cu file is held to where it declares none. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "loader/plugin.h"

enum { DEEPEST_INCLUDE = 4 };

/* Looks in the file and in those beside it that it includes. */
static bool mentions(const char *path, const char *name, int depth) {
  FILE *in = fopen(path, "r");
  char *line = NULL, *folder = kd_folder_of(path), included[256];
  size_t capacity = 0;
  bool found = false;
  while (in && !found && getline(&line, &capacity, in) > 0) {
    char *comment = strstr(line, "//");
    if (comment) *comment = '\0';
    found = strstr(line, name) != NULL;
    if (found || depth == DEEPEST_INCLUDE || sscanf(line, " # include \"%255[^\"]", included) != 1)
      continue;
    char *next = kd_format("%s%s", folder, included);
    found = mentions(next, name, depth + 1);
    free(next);
  }
  if (in) fclose(in);
  free(line);
  free(folder);
  return found;
}

const char *kd_cuda_defaults(const char *source) {
  return mentions(source, "atomicAdd", 0) ? "align=256 f32.subnormals=flush" : "align=256";
}
