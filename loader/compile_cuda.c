/* Builds a user's .cu file into a plugin: with nvcc for a GPU, or with clang++ for the emulator. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "emulate/rewrite/cuda_source.h"
#include "loader/plugin.h"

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

/* Runs one stage of clang++ on a file, with `scratch` for its output, and gives that as text. */
static bool run_stage(const char *stage, const kd_command *flags, const char *file,
                      const char *scratch, char **text, kd_error *error) {
  kd_command command = {0};
  add_emulating_compiler(&command);
  for (int i = 0; i < flags->count; i++)
    if (!is_host_input(flags->words[i])) kd_command_add(&command, "%s", flags->words[i]);
  kd_command_add_split(&command, stage);
  add_file(&command, file);
  kd_command_add(&command, "-o%s", scratch);
  char *output;
  bool fine = kd_command_run(&command, &output) ||
              kd_fail_as(error, strstr(output, strerror(ENOSPC)) ? KD_OWN_FAILURE : KD_BAD_INPUT,
                         "it does not compile:\n%s", output);
  FILE *in = fine ? fopen(scratch, "r") : NULL;
  size_t capacity = 0;
  if (fine && (!in || getdelim(text, &capacity, '\0', in) <= 0))
    fine = kd_fail_as(error, KD_OWN_FAILURE, "cannot read %s: %s", scratch, strerror(errno));
  if (in) fclose(in);
  unlink(scratch);
  free(output);
  kd_command_free(&command);
  return fine;
}

/* Takes preprocessed CUDA through both rewrites, to a file of LLVM IR. */
static bool lower(const char *cuda, const kd_command *flags, const char *scratch, const char *path,
                  kd_error *error) {
  char *cplusplus, *ir = NULL, *checked, cause[KD_CUDA_ERROR_SIZE];
  char *file = kd_format("%s.ii", scratch);
  size_t length;
  FILE *out = kd_open_text(&cplusplus, &length);
  bool fine = kd_rewrite_cuda(cuda, out, cause, sizeof cause) || kd_fail(error, "%s", cause);
  fclose(out);
  fine = fine && kd_write_file(file, cplusplus, length, error) &&
         run_stage(KD_CUDA_IR_FLAGS, flags, file, scratch, &ir, error);
  unlink(file);
  out = kd_open_text(&checked, &length);
  if (fine) kd_check_cuda_copies(ir, out);
  fclose(out);
  fine = fine && kd_write_file(path, checked, length, error);
  free(cplusplus);
  free(ir);
  free(checked);
  free(file);
  return fine;
}

/* Adds a source's IR to `link`. That is kept in the cache, under a hash of the preprocessed text,
 * the flags and `key`. */
static bool add_cuda_file(const char *source, const kd_command *flags, uint64_t key,
                          kd_command *link, kd_error *error) {
  char *cuda = NULL, *folder = kd_cache_folder();
  char *scratch = kd_format("%s/%d.scratch", folder, (int)getpid());
  bool fine = run_stage("-include cuda_runtime.h -E -xc++", flags, source, scratch, &cuda, error);
  if (fine && cuda) {
    for (int i = 0; i < flags->count; i++)
      key = kd_hash(key, flags->words[i], strlen(flags->words[i]));
    kd_command_add(link, "%s/%016llx.ll", folder,
                   (unsigned long long)kd_hash(key, cuda, strlen(cuda)));
    const char *path = link->words[link->count - 1];
    fine = access(path, R_OK) == 0 || lower(cuda, flags, scratch, path, error);
  }
  free(cuda);
  free(scratch);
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
  struct stat built = {0}; /* another build of the emulator may rewrite in another way */
  stat(runtime, &built);
  bool fine = true;
  for (int i = 0; i < sources.count && fine; i++)
    fine = add_cuda_file(sources.words[i], &flags, built.st_mtime, &link, error);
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
