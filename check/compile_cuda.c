/* Compiles a user's .cu file into a plugin. */
#include "check/plugin.h"
#include "core/files.h"

bool kd_compile_cuda(const char *source, const kd_loading *loading, char **path, kd_error *error) {
  if (loading->emulate || !kd_on_path("nvcc"))
    return kd_fail_as(error, KD_UNAVAILABLE, "it needs nvcc and a GPU");
  kd_command command = {0};
  kd_command_add_split(&command, "nvcc -shared -Xcompiler -fPIC");
  kd_command_add(&command, "-I%s/include", kd_home());
  kd_command_add(&command, "%s", source);
  kd_command_add_split(&command, loading->cflags);
  const bool fine = kd_compile(&command, path, error);
  kd_command_free(&command);
  return fine;
}
