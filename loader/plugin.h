/* From a TARGET argument to the shared library that stands for it. */
#ifndef KD_LOADER_PLUGIN_H
#define KD_LOADER_PLUGIN_H

#include "base/command.h"
#include "loader/wrap.h"

/* The flags that bear on how a target is built and started. Texts may be NULL. */
typedef struct {
  const char *cflags, *python, *like, *shapes, *device;
  bool emulate;
  bool for_speed; /* C and C++ are optimised, and not instrumented */
  /* With a statement, a source needs no target of its own. */
  kd_restriction restriction;
  kd_op op;
  unsigned dtypes;
  kd_op_set asked; /* the operators that --op, --ops or --offers name */
} kd_loading;

/* It owns its texts. A zeroed one may be freed. */
typedef struct {
  char *argument; /* as typed */
  char *stem;     /* the argument without its options */
  char *options;
  char *path;             /* of the shared library */
  kd_command environment; /* NAME=VALUE, for the process that loads it */
  bool emulated;
  const char *defaults; /* a profile that its own overrides, or NULL */
  kd_wrapping wrapping; /* its operator is 0 unless the target is a statement */
  char *wrapper;        /* the path of that target's source */
} kd_plugin;

/* Compiles the target if it is source. The error blames KD_UNAVAILABLE for one of ours that was
 * left out of the build. Either way the caller frees the plugin. */
bool kd_find_plugin(const char *argument, const kd_loading *loading, kd_plugin *plugin,
                    kd_error *error);
void kd_plugin_free(kd_plugin *plugin);

typedef struct {
  const char *name, *summary, *needs;
  bool takes_isa; /* see loader/isa.h */
} kd_builtin;

extern const kd_builtin kd_builtins[]; /* ends with a NULL name */

/* Undefined behaviour that correct kernels commonly have, and that does them no harm, is let be. */
#define KD_CHECKS                                                                                  \
  "-fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize="                          \
  "alignment,shift-base,float-cast-overflow,pointer-overflow,nonnull-attribute,vla-bound,vptr"

/* These give the path of a library in the cache, for the caller to free. */
bool kd_compile_c(const char *source, const kd_loading *loading, char **path, kd_error *error);
bool kd_compile_cuda(const char *source, const kd_loading *loading, char **path, kd_error *error);
/* A PyTorch extension for the emulator; python/kerndiff/extensions/ loads it. It needs no
 * sanitizer's runtime. `cflags` names its other sources. */
bool kd_compile_extension(const char *source, const char *cflags, char **path, kd_error *error);
#define KD_EXTENSION_ARGUMENT "--internal-extension"
/* Whether a .cu file is to be emulated though nobody asked: there is an emulator, and no GPU. */
bool kd_must_emulate(void);
const char *kd_cuda_defaults(const char *source);
/* Runs a whole command that makes a shared library, with `-o` added, unless the cache has the
 * result. The key is the command, what it gives with `-E`, and the state of each file that it
 * names. */
bool kd_compile(const kd_command *command, char **path, kd_error *error);
/* Fails with a compiler's words, and with what to do if that is known. Returns false. */
bool kd_fail_to_compile(const char *output, kd_error *error);
/* The cache folder, made if need be, for the caller to free. */
char *kd_cache_folder(void);

/* The sanitizer runtime that a process must start with to load this library, or NULL. The caller
 * frees it. */
char *kd_runtime_for(const char *path);

/* The value of KEY=VALUE among the target's options, or `otherwise`. It lasts until the next call.
 */
const char *kd_plugin_option(const kd_plugin *plugin, const char *key, const char *otherwise);

#endif
