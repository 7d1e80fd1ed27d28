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

#define NO_EMULATOR "emulation needs clang++ 14 or later, here and when kerndiff is built"

/* Keeps a compiler from taking the name for a flag. */
static void add_file(kd_command *command, const char *file) {
  kd_command_add(command, "%s%s", strchr("-@", file[0]) ? "./" : "", file);
}

/* The compute capability of the first device, as 86 for sm_86, or 0. */
static int ask_driver(void) {
  enum { MAJOR = 75, MINOR = 76 }; /* of CUdevice_attribute */
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) return 0;
  int (*start)(unsigned), (*get_device)(int *, int), (*get_attribute)(int *, int, int);
  *(void **)&start = dlsym(driver, "cuInit");
  *(void **)&get_device = dlsym(driver, "cuDeviceGet");
  *(void **)&get_attribute = dlsym(driver, "cuDeviceGetAttribute");
  int device, major, minor;
  return start && get_device && get_attribute && start(0) == 0 && get_device(&device, 0) == 0 &&
                 get_attribute(&major, MAJOR, device) == 0 &&
                 get_attribute(&minor, MINOR, device) == 0
             ? 10 * major + minor
             : 0;
}

/* Asks in a child, as a process that has started the driver cannot fork safely. */
static int gpu_architecture(void) {
  static int known = -1;
  if (known >= 0) return known;
  const pid_t child = fork();
  if (child == 0) _exit(ask_driver());
  int status = 0;
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return known = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static bool names_architecture(const char *cflags) {
  const char *const flags[] = {"-arch", "-gencode", "--generate-code"};
  for (int i = 0; cflags && i < KD_COUNT(flags); i++)
    if (strstr(cflags, flags[i])) return true;
  return false;
}

/* Without a GPU the file is still compiled, so that its errors are not taken for a skip. */
static bool compile_natively(const char *source, const char *cflags, char **path, kd_error *error) {
  const int gpu = gpu_architecture();
  if (!kd_on_path("nvcc"))
    return kd_fail_as(error, KD_UNAVAILABLE, "%s",
                      gpu ? "nvcc is not on the PATH; add --emulate to run it on the CPU"
                          : "no CUDA device, and " NO_EMULATOR);
  kd_command command = {0};
  kd_command_add_split(&command, "nvcc -shared -Xcompiler=-fPIC -std=c++17 -O2 -lineinfo "
                                 "--expt-relaxed-constexpr --extended-lambda");
  if (!names_architecture(cflags)) kd_command_add(&command, "-arch=%s", gpu ? "native" : "sm_80");
  kd_command_add(&command, "-DKD_DEVICE_ARCHITECTURE=%d", gpu); /* for the cache's key */
  kd_command_add(&command, "-I%s/include", kd_home());
  add_file(&command, source);
  kd_command_add_split(&command, cflags);
  const bool fine = kd_compile(&command, path, error);
  kd_command_free(&command);
  return fine && (gpu || kd_fail_as(error, KD_UNAVAILABLE, "no CUDA device, and " NO_EMULATOR));
}

/* How many words at the start are a flag that only nvcc knows, or that would undo clang.cfg.
 * Leaving these out lets one --cflags serve with and without a GPU. */
static int words_for_nvcc(char *const *words) {
  static const char with_value[] =
      "-arch -code -gencode -ccbin -Xcompiler -Xptxas -cudart -rdc -maxrregcount -ftz -fmad "
      "-prec-div -prec-sqrt --gpu-architecture --generate-code --compiler-options --ptxas-options "
      "--maxrregcount --ftz --fmad --prec-div --prec-sqrt --default-stream -t --threads "
      "-Xcudafe -diag-suppress --diag-suppress -Xfatbin";
  static const char alone[] =
      "-lineinfo -use_fast_math --use_fast_math --expt-relaxed-constexpr "
      "--expt-extended-lambda --extended-lambda -lcudart -lcuda -G "
      "-lcublas -lcublasLt -O0 -O2 -O3 -Ofast -ffast-math -std=c++11 -std=c++14";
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
  bool fine = kd_command_run(&command, &output) || kd_fail_to_compile(output, error);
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
static bool lower(const char *cuda, const kd_command *flags, bool is_alone, const char *scratch,
                  const char *path, kd_error *error) {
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
  if (fine) kd_rewrite_cuda_ir(ir, is_alone, out);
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
static bool add_cuda_file(const char *source, const kd_command *flags, bool is_alone, uint64_t key,
                          kd_command *link, kd_error *error) {
  char *cuda = NULL, *folder = kd_cache_folder();
  char *scratch = kd_format("%s/%d.scratch", folder, (int)getpid());
  bool fine = run_stage("-include cuda_runtime.h -E -xc++", flags, source, scratch, &cuda, error);
  if (fine && cuda) {
    for (int i = 0; i < flags->count; i++)
      key = kd_hash(key, flags->words[i], strlen(flags->words[i]));
    kd_command_add(link, "%s/%016llx.ll", folder,
                   (unsigned long long)kd_hash(key + is_alone, cuda, strlen(cuda)));
    const char *path = link->words[link->count - 1];
    fine = access(path, R_OK) == 0 || lower(cuda, flags, is_alone, scratch, path, error);
  }
  free(cuda);
  free(scratch);
  free(folder);
  return fine;
}

/* An extension's C++ files call the stand-ins too. */
static void sort_flags(const char *cflags, bool is_extension, kd_command *sources,
                       kd_command *flags) {
  kd_command all = {0};
  kd_command_add_split(&all, cflags);
  for (int i = 0; i < all.count;) {
    const int skipped = words_for_nvcc(&all.words[i]);
    const char *ending = all.words[i][0] == '-' ? NULL : strrchr(all.words[i], '.');
    const bool is_source = ending && kd_among(ending, is_extension ? ".cu .cc .cpp .cxx" : ".cu");
    if (!skipped) kd_command_add(is_source ? sources : flags, "%s", all.words[i]);
    i += skipped ? skipped : 1;
  }
  kd_command_free(&all);
}

/* Python's process has no AddressSanitizer, so an extension keeps only the emulator's own hooks. */
#define EXTENSION_LINK_FLAGS                                                                       \
  "-mllvm -asan-stack=0 -mllvm -asan-globals=0 -mllvm -asan-guard-against-version-mismatch=0 "     \
  "-fno-sanitize-coverage=inline-8bit-counters,pc-table -Wl,--gc-sections "                        \
  "-Wl,-u,kd_emulate_nothing -Wl,-z,defs "                                                         \
  "-Wl,--defsym=__asan_init=kd_emulate_nothing "                                                   \
  "-Wl,--defsym=__asan_handle_no_return=kd_emulate_nothing"

static char *runtime_path(void) { return kd_format("%s/libkerndiff_emulate.a", kd_home()); }

static bool has_emulator(void) {
  char *runtime = runtime_path();
  const bool has = access(runtime, R_OK) == 0 && kd_on_path("clang++");
  free(runtime);
  return has;
}

static bool compile_emulated(const char *source, const char *cflags, bool is_extension, char **path,
                             kd_error *error) {
  if (!has_emulator()) return kd_fail_as(error, KD_UNAVAILABLE, NO_EMULATOR);
  char *runtime = runtime_path();
  kd_command sources = {0}, flags = {0}, link = {0};
  kd_command_add(&sources, "%s", source);
  sort_flags(cflags, is_extension, &sources, &flags);
  if (is_extension) kd_command_add(&flags, "-DKD_EXTENSION");
  bool is_alone = sources.count == 1;
  for (int i = 0; i < flags.count; i++)
    is_alone &= !is_host_input(flags.words[i]) && strncmp(flags.words[i], "-l", 2) != 0;
  add_emulating_compiler(&link);
  kd_command_add_split(&link, is_extension ? "-shared " EXTENSION_LINK_FLAGS : "-shared");
  struct stat built = {0}; /* another build of the emulator may rewrite in another way */
  stat(runtime, &built);
  bool fine = true;
  for (int i = 0; i < sources.count && fine; i++)
    fine = add_cuda_file(sources.words[i], &flags, is_alone, built.st_mtime, &link, error);
  for (int i = 0; i < flags.count; i++) kd_command_add(&link, "%s", flags.words[i]);
  kd_command_add(&link, "%s", runtime);
  fine = fine && kd_compile(&link, path, error);
  if (!fine && error->blame == KD_BAD_INPUT)
    kd_append(error->text, sizeof error->text,
              "\nIt was built for emulation; docs/cuda.md lists the parts of CUDA that this has.");
  kd_command_free(&sources);
  kd_command_free(&flags);
  kd_command_free(&link);
  free(runtime);
  return fine;
}

bool kd_must_emulate(void) { return !gpu_architecture() && has_emulator(); }

bool kd_compile_cuda(const char *source, const kd_loading *loading, char **path, kd_error *error) {
  return loading->emulate || kd_must_emulate()
             ? compile_emulated(source, loading->cflags, false, path, error)
             : compile_natively(source, loading->cflags, path, error);
}

bool kd_compile_extension(const char *source, const char *cflags, char **path, kd_error *error) {
  return compile_emulated(source, cflags, true, path, error);
}
