/* Builds a user's .cu file into a plugin: with nvcc for a GPU, or with clang++ for the emulator. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check/cuda_source.h"
#include "check/plugin.h"
#include "core/files.h"

#define TRY_EMULATION "; add --emulate to run it on the CPU"

/* Keeps a compiler from taking the name for a flag. */
static void add_file(kd_command *command, const char *file) {
  kd_command_add(command, "%s%s", strchr("-@", file[0]) ? "./" : "", file);
}

static bool driver_finds_device(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return false;
  int (*start)(unsigned), (*count_devices)(int *), count = 0;
  *(void **)&start = dlsym(driver, "cuInit");
  *(void **)&count_devices = dlsym(driver, "cuDeviceGetCount");
  return start && count_devices && start(0) == 0 && count_devices(&count) == 0 && count > 0;
}

/* Asks in a child, as a process that has started the driver cannot fork safely. */
static bool has_gpu(void) {
  const pid_t child = fork();
  if (child == 0) _exit(driver_finds_device() ? EXIT_SUCCESS : EXIT_FAILURE);
  int status = 1;
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

static bool names_architecture(const char *cflags) {
  const char *const flags[] = {"-arch", "-gencode", "--generate-code"};
  for (int i = 0; cflags && i < KD_COUNT(flags); i++)
    if (strstr(cflags, flags[i])) return true;
  return false;
}

/* Without a GPU the file is still compiled, so that its errors are not taken for a skip. */
static bool compile_natively(const char *source, const char *cflags, char **path, kd_error *error) {
  const bool gpu = has_gpu();
  if (!kd_on_path("nvcc"))
    return kd_fail_as(error, KD_UNAVAILABLE, "%snvcc is not on the PATH" TRY_EMULATION,
                      gpu ? "" : "no CUDA device, and ");
  kd_command command = {0};
  kd_command_add_split(&command, "nvcc -shared -Xcompiler=-fPIC -std=c++17 -O2 -lineinfo "
                                 "--expt-relaxed-constexpr --extended-lambda");
  if (!names_architecture(cflags)) kd_command_add(&command, "-arch=%s", gpu ? "native" : "sm_80");
  kd_command_add(&command, "-I%s/include", kd_home());
  add_file(&command, source);
  kd_command_add_split(&command, cflags);
  const bool fine = kd_compile(&command, path, error);
  kd_command_free(&command);
  return fine && (gpu || kd_fail_as(error, KD_UNAVAILABLE, "no CUDA device" TRY_EMULATION));
}

/* How many words at the start are a flag that only nvcc knows. Leaving these out lets one --cflags
 * serve with and without --emulate. */
static int words_for_nvcc(char *const *words) {
  static const char with_value[] =
      "-arch -code -gencode -ccbin -Xcompiler -Xptxas -cudart -rdc -maxrregcount -ftz -fmad "
      "-prec-div -prec-sqrt --gpu-architecture --generate-code --compiler-options --ptxas-options "
      "--maxrregcount --ftz --fmad --prec-div --prec-sqrt --default-stream";
  static const char alone[] = "-lineinfo -use_fast_math --use_fast_math --expt-relaxed-constexpr "
                              "--expt-extended-lambda --extended-lambda -lcudart -lcuda -G";
  char *name = kd_format("%.*s", (int)strcspn(words[0], "="), words[0]);
  const bool takes_value = kd_among(name, with_value);
  free(name);
  if (takes_value) return strchr(words[0], '=') || !words[1] ? 1 : 2;
  return kd_among(words[0], alone);
}

static bool is_host_input(const char *word) {
  const char *ending = strrchr(word, '.');
  return word[0] != '-' && ending && kd_among(ending, ".c .cc .cpp .cxx .o .a .so");
}

static void add_emulating_compiler(kd_command *command) {
  kd_command_add_split(command, "clang++ -w -Qunused-arguments -ferror-limit=4 --config");
  kd_command_add(command, "%s/include/kerndiff_emulate/clang.cfg", kd_home());
  kd_command_add(command, "-isystem%s/include/kerndiff_emulate", kd_home());
  kd_command_add(command, "-I%s/include", kd_home());
}

static bool rewrite_file(const char *path, FILE *out, kd_error *error) {
  FILE *in = fopen(path, "r");
  char *text = NULL, cause[KD_CUDA_ERROR_SIZE];
  size_t capacity = 0;
  bool fine = (in && getdelim(&text, &capacity, '\0', in) > 0) ||
              kd_fail_as(error, KD_OWN_FAILURE, "cannot read %s: %s", path, strerror(errno));
  if (fine && !kd_rewrite_cuda(text, out, cause, sizeof cause)) fine = kd_fail(error, "%s", cause);
  if (in) fclose(in);
  free(text);
  return fine;
}

static bool preprocess(const char *source, const kd_command *flags, const char *into,
                       kd_error *error) {
  kd_command command = {0};
  add_emulating_compiler(&command);
  for (int i = 0; i < flags->count; i++)
    if (!is_host_input(flags->words[i])) kd_command_add(&command, "%s", flags->words[i]);
  kd_command_add_split(&command, "-include cuda_runtime.h -E -xc++");
  add_file(&command, source);
  kd_command_add(&command, "-o%s", into);
  char *output;
  const bool fine =
      kd_command_run(&command, &output) ||
      kd_fail_as(error, strstr(output, strerror(ENOSPC)) ? KD_OWN_FAILURE : KD_BAD_INPUT,
                 "it does not compile:\n%s", output);
  free(output);
  kd_command_free(&command);
  return fine;
}

/* Rewrites a source into a file of the cache, named by its text, and adds that to `link`. One that
 * is already there is left alone, as its date is part of the library's key. */
static bool add_cuda_file(const char *source, const kd_command *flags, kd_command *link,
                          kd_error *error) {
  char *text, *folder = kd_cache_folder(), *draft = kd_format("%s/%d.ii", folder, (int)getpid());
  size_t length;
  FILE *out = kd_open_text(&text, &length);
  bool fine = preprocess(source, flags, draft, error) && rewrite_file(draft, out, error);
  fclose(out);
  unlink(draft);
  kd_command_add(link, "%s/%016llx.ii", folder, (unsigned long long)kd_hash(0, text, length));
  const char *path = link->words[link->count - 1];
  if (fine && access(path, R_OK) != 0) fine = kd_write_file(path, text, length, error);
  free(text);
  free(draft);
  free(folder);
  return fine;
}

static void sort_flags(const char *cflags, kd_command *sources, kd_command *flags) {
  kd_command all = {0};
  kd_command_add_split(&all, cflags);
  for (int i = 0; i < all.count;) {
    const int skipped = words_for_nvcc(&all.words[i]);
    if (!skipped)
      kd_command_add(kd_ends_with(all.words[i], ".cu") ? sources : flags, "%s", all.words[i]);
    i += skipped ? skipped : 1;
  }
  kd_command_free(&all);
}

static bool compile_emulated(const char *source, const char *cflags, const char *runtime,
                             char **path, kd_error *error) {
  kd_command sources = {0}, flags = {0}, link = {0};
  kd_command_add(&sources, "%s", source);
  sort_flags(cflags, &sources, &flags);
  add_emulating_compiler(&link);
  kd_command_add(&link, "-shared");
  bool fine = true;
  for (int i = 0; i < sources.count && fine; i++)
    fine = add_cuda_file(sources.words[i], &flags, &link, error);
  for (int i = 0; i < flags.count; i++) kd_command_add(&link, "%s", flags.words[i]);
  kd_command_add(&link, "%s", runtime);
  fine = fine && kd_compile(&link, path, error);
  if (!fine && error->blame == KD_BAD_INPUT)
    kd_append(error->text, sizeof error->text,
              "\nIt was built for emulation; docs/cuda.md lists the parts of CUDA that this has.");
  kd_command_free(&sources);
  kd_command_free(&flags);
  kd_command_free(&link);
  return fine;
}

bool kd_compile_cuda(const char *source, const kd_loading *loading, char **path, kd_error *error) {
  if (!loading->emulate) return compile_natively(source, loading->cflags, path, error);
  char *runtime = kd_format("%s/libkerndiff_emulate.a", kd_home());
  const bool fine =
      access(runtime, R_OK) == 0 && kd_on_path("clang++")
          ? compile_emulated(source, loading->cflags, runtime, path, error)
          : kd_fail_as(error, KD_UNAVAILABLE,
                       "--emulate needs clang++ 14 or later, here and when kerndiff is built");
  free(runtime);
  return fine;
}
