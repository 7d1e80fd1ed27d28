/* The `cblas`, `openblas` and `blis` targets: sgemm and dgemm of a library with 32-bit sizes. */
#include <dlfcn.h>

#include "../../named.h"
#include "../../options.h"

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 }; /* as every cblas.h has them */
#define GEMM(type)                                                                                 \
  int, int, int, int, int, int, type, const void *, int, const void *, int, type, void *, int

static void (*sgemm)(GEMM(float));
static void (*dgemm)(GEMM(double));

static kd_status run_named(const kd_named_call *call) {
  impl_product p;
  const char *reason = impl_product_of(call, &p);
  if (reason) return impl_decline(call, reason);
  if (call->dtype > KD_F64) return impl_decline(call, "BLAS has only f32 and f64");
  const int64_t bytes = call->dtype == KD_F32 ? 4 : 8;
#define MATRIX(x) (x).data + i *(x).batch_stride *bytes, (int)(x).leading
#define ARGUMENTS(type)                                                                            \
  ROW_MAJOR, NO_TRANSPOSE + p.a.transposed, NO_TRANSPOSE + p.b.transposed, (int)p.m, (int)p.n,     \
      (int)p.k, (type)p.alpha, MATRIX(p.a), MATRIX(p.b), (type)p.beta, MATRIX(p.c)
  for (int64_t i = 0; i < p.batch; i++) {
    if (call->dtype == KD_F32) sgemm(ARGUMENTS(float));
    if (call->dtype == KD_F64) dgemm(ARGUMENTS(double));
  }
  return KD_OK;
}

/* BLIS takes the number of a set of kernels, which differs between its releases. */
static void choose_for_blis(void *library, const char *name) {
  const char *(*name_of)(int);
  *(void **)&name_of = dlsym(library, "bli_arch_string");
  for (int number = 0; name_of && strcmp(name_of(number), "generic") != 0; number++) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    if (strcmp(name_of(number), name) == 0) setenv("BLIS_ARCH_TYPE", text, 1);
  }
}

static const char *version_of(void *library) {
  const char *(*tell)(void);
  *(void **)&tell = dlsym(library, "openblas_get_config");
  if (!tell) *(void **)&tell = dlsym(library, "bli_info_get_version_str");
  return tell ? tell() : NULL;
}

KD_TARGET(target, options) {
  static const char *const openblas[] = {NULL, "Nehalem", "Sandybridge", "Haswell", "SkylakeX"};
  static const char *const blis[] = {NULL, "penryn", "sandybridge", "haswell", "skx"};
  impl_option isa = {"isa", IMPL_ISAS, 0};
  const bool names_file = strncmp(options, "library=", strlen("library=")) == 0;
  target->name = NAME;
  if (strcmp(NAME, "cblas") != 0)
    target->bad_options = impl_read_options(options, &isa, 1);
  else if (*options && !names_file)
    target->bad_options = "its one option is library=FILE";
  setenv("OMP_NUM_THREADS", "1", 0);
  if (isa.chosen) setenv("OPENBLAS_CORETYPE", openblas[isa.chosen], 1);
  void *library = dlopen(names_file ? options + strlen("library=") : LIBRARY, RTLD_NOW);
  if (library) *(void **)&sgemm = dlsym(library, "cblas_sgemm");
  if (sgemm) *(void **)&dgemm = dlsym(library, "cblas_dgemm");
  target->offers = "gemm matmul linear f32 f64 views";
  target->run_named = run_named;
  if (!dgemm) {
    static char reason[KD_MESSAGE_SIZE];
    snprintf(reason, sizeof reason, "%s", dlerror());
    target->unavailable = reason;
    return;
  }
  if (isa.chosen) choose_for_blis(library, blis[isa.chosen]);
  target->version = version_of(library);
}
