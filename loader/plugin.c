#include "loader/plugin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "loader/declare.h"

const kd_builtin kd_builtins[] = {
    {"cpu", "our optimised CPU kernels", "a C compiler", false},
    {"cuda", "our CUDA kernels", "nvcc", false},
    {"cuda-emu", "our CUDA kernels, emulated on the host", "clang++ and its sanitizer runtime",
     false},
    {"onednn", "oneDNN", "oneDNN's headers (libdnnl-dev, or DNNL_PREFIX=DIR)", true},
    {"xnnpack", "XNNPACK", "XNNPACK's headers (libxnnpack-dev, libcpuinfo-dev)", true},
    {"openblas", "OpenBLAS", "a C compiler", true},
    {"blis", "BLIS", "a C compiler", true},
    {"cblas", "any CBLAS, as cblas:library=FILE", "a C compiler", false},
    {"cudnn", "cuDNN", "nvcc and cuDNN's headers", false},
    {"cublas", "cuBLAS", "nvcc and cuBLAS's headers", false},
    {"torch", "PyTorch", "Python", true},
    {"tensorflow", "TensorFlow", "Python", true},
    {"jax", "JAX", "Python", true},
    {"onnxruntime", "onnxruntime", "Python", false},
    {"faulty", "planted faults and correct styles, which measure kerndiff", "a C compiler", false},
    {0},
};

static bool find_builtin(const char *name, kd_plugin *plugin, kd_error *error) {
  plugin->path = kd_format("%s/targets/%s.so", kd_home(), name);
  if (access(plugin->path, F_OK) == 0) return true;
  for (const kd_builtin *builtin = kd_builtins; builtin->name; builtin++)
    if (strcmp(name, builtin->name) == 0)
      return kd_fail_as(error, KD_UNAVAILABLE, "it was left out of this build, since it needs %s",
                        builtin->needs);
  kd_fail(error, "no such target. Give a .c, .cc, .cu, .so or .py file, or one of:");
  for (const kd_builtin *builtin = kd_builtins; builtin->name; builtin++)
    kd_append(error->text, sizeof error->text, " %s", builtin->name);
  return false;
}

static bool use_library(const char *file, const kd_loading *loading, char **path, kd_error *error) {
  (void)loading;
  *path = realpath(file, NULL);
  return *path || kd_fail(error, "%s", strerror(errno));
}

static const struct {
  const char *ending;
  bool (*build)(const char *file, const kd_loading *loading, char **path, kd_error *error);
} forms[] = {{".so", use_library},   {".c", kd_compile_c},   {".cc", kd_compile_c},
             {".cpp", kd_compile_c}, {".cxx", kd_compile_c}, {".cu", kd_compile_cuda},
             {".py", NULL}};

static int form_of(const char *stem) {
  for (int form = 0; form < KD_COUNT(forms); form++)
    if (kd_ends_with(stem, forms[form].ending)) return form;
  return strstr(stem, ".so.") ? 0 : -1;
}

/* The options follow the first colon that follows a name or a file of a known form. */
static void split(const char *argument, kd_plugin *plugin) {
  for (const char *end = argument;; end++) {
    end += strcspn(end, ":");
    plugin->stem = kd_format("%.*s", (int)(end - argument), argument);
    const bool is_name = !strpbrk(plugin->stem, "./") && access(argument, F_OK) != 0;
    if (!*end || is_name || form_of(plugin->stem) >= 0) {
      plugin->options = kd_format("%s", end + (*end == ':'));
      return;
    }
    free(plugin->stem);
  }
}

static void pass_on(kd_plugin *plugin, const char *name, const char *value) {
  if (value) kd_command_add(&plugin->environment, "%s=%s", name, value);
}

static void pass_on_restriction(kd_plugin *plugin, const kd_loading *loading) {
  char types[KD_NAME_SIZE] = "";
  KD_EACH_BIT(dtype, loading->dtypes) kd_append(types, sizeof types, "%s ", kd_dtypes[dtype].name);
  pass_on(plugin, "KERNDIFF_DTYPES", types);
  pass_on(plugin, "KERNDIFF_WHERE", loading->restriction.where);
}

/* One plugin serves every Python target, and its file name says which. */
static void declare_operators(kd_plugin *plugin, kd_op_set asked) {
  const char *file = strrchr(plugin->path, '/') + 1;
  char *name = kd_format("%.*s", (int)strcspn(file, "."), file);
  bool is_python = strcmp(name, "python") == 0;
  for (const kd_builtin *builtin = kd_builtins; builtin->name; builtin++)
    is_python |= strcmp(name, builtin->name) == 0 && strcmp(builtin->needs, "Python") == 0;
  char *text = is_python ? KD_PRINTED(kd_print_declarations, asked) : NULL;
  pass_on(plugin, "KERNDIFF_OPERATORS", text);
  free(text);
  free(name);
}

static bool build_wrapper(int form, const kd_loading *loading, kd_plugin *plugin, kd_error *error) {
  char *text, *folder = kd_cache_folder();
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  const bool printed = kd_print_wrapper(out, &plugin->wrapping, error);
  fclose(out);
  free(plugin->wrapper);
  free(plugin->path);
  plugin->path = NULL;
  plugin->wrapper = kd_format("%s/%016llx%s", folder, (unsigned long long)kd_hash(0, text, length),
                              forms[form].ending);
  const bool fine =
      printed &&
      (access(plugin->wrapper, R_OK) == 0 || kd_write_file(plugin->wrapper, text, length, error)) &&
      forms[form].build(plugin->wrapper, loading, &plugin->path, error);
  free(text);
  free(folder);
  return fine;
}

/* The compiler's own words name a wrong name best, so it goes first. */
static bool build_statement(int form, const kd_loading *loading, kd_plugin *plugin,
                            kd_error *error) {
  kd_wrapping *wrapping = &plugin->wrapping;
  *wrapping =
      (kd_wrapping){plugin->stem, loading->op, loading->restriction, loading->dtypes, false};
  const bool built = build_wrapper(form, loading, plugin, error);
  if (built || error->blame == KD_UNAVAILABLE) return kd_check_statement(wrapping, error) && built;
  if (!strstr(error->text, "--call") && !strstr(error->text, "--where")) return false;
  kd_error ignored;
  wrapping->other_types = true;
  if (build_wrapper(form, loading, plugin, &ignored)) return kd_check_statement(wrapping, error);
  kd_list_names(wrapping, error);
  kd_append(
      error->text, sizeof error->text,
      "\nElements are f32 unless --dtypes says otherwise, as in --dtypes f16 or f16,rstd=f32.");
  return false;
}

static bool find_library(const kd_loading *loading, kd_plugin *plugin, kd_error *error) {
  const char *stem = plugin->stem;
  const bool is_cuda = kd_ends_with(stem, ".cu");
  plugin->emulated =
      strcmp(stem, "cuda-emu") == 0 || (is_cuda && (loading->emulate || kd_must_emulate()));
  if (is_cuda) plugin->defaults = kd_cuda_defaults(stem);
  const int form = form_of(stem);
  if (loading->restriction.statement && (form <= 0 || !forms[form].build))
    return kd_fail(error, "--call is for a .c, .cc or .cu file");
  if (!strpbrk(stem, "./")) return find_builtin(stem, plugin, error);
  if (access(stem, R_OK) != 0) return kd_fail(error, "cannot read %s: %s", stem, strerror(errno));
  if (kd_is_folder(stem)) return kd_fail(error, "it is a folder");
  if (form < 0) return kd_fail(error, "a target's file must end in .c, .cc, .cu, .so or .py");
  if (loading->restriction.statement) return build_statement(form, loading, plugin, error);
  if (forms[form].build) return forms[form].build(stem, loading, &plugin->path, error);
  pass_on(plugin, "KERNDIFF_SOURCE", stem);
  pass_on(plugin, "KERNDIFF_COMMAND", kd_program());
  pass_on(plugin, "KERNDIFF_EMULATE", loading->emulate ? "1" : NULL);
  return find_builtin("python", plugin, error);
}

bool kd_find_plugin(const char *argument, const kd_loading *loading, kd_plugin *plugin,
                    kd_error *error) {
  *plugin = (kd_plugin){.argument = kd_format("%s", argument)};
  split(argument, plugin);
  pass_on(plugin, "KERNDIFF_PYTHON", loading->python);
  pass_on(plugin, "KERNDIFF_LIKE", loading->like);
  pass_on(plugin, "KERNDIFF_SHAPES", loading->shapes);
  if (loading->like) pass_on_restriction(plugin, loading);
  pass_on(plugin, "KERNDIFF_DEVICE", loading->device);
  if (!find_library(loading, plugin, error)) return false;
  declare_operators(plugin, loading->asked);
  return true;
}

void kd_plugin_free(kd_plugin *plugin) {
  free(plugin->argument);
  free(plugin->stem);
  free(plugin->options);
  free(plugin->path);
  free(plugin->wrapper);
  kd_command_free(&plugin->environment);
  *plugin = (kd_plugin){0};
}

const char *kd_plugin_option(const kd_plugin *plugin, const char *key, const char *otherwise) {
  static char value[32];
  const size_t length = strlen(key);
  for (const char *item = plugin->options; *item; item += strspn(item, ", ")) {
    const size_t end = strcspn(item, ", ");
    if (end > length && strncmp(item, key, length) == 0 && item[length] == '=') {
      snprintf(value, sizeof value, "%.*s", (int)(end - length - 1), item + length + 1);
      otherwise = value;
    }
    item += end;
  }
  return otherwise;
}
