/* The `cpu` target: what it offers and claims, and the choice of instruction set. */
#include "../answer.h"
#include "../options.h"
#include "cpu.h"

/* build.mk compiles kernels.c once for each of these, for each instruction set. */
#define EACH_TYPE(APPLY, isa)                                                                      \
  APPLY(isa, F32)                                                                                  \
  APPLY(isa, F64)                                                                                  \
  APPLY(isa, F16) APPLY(isa, BF16) APPLY(isa, I8) APPLY(isa, U8) APPLY(isa, I32) APPLY(isa, I64)
#define DECLARE(isa, type) extern const cpu_kernels cpu_##isa##_##type;
#define ENTRY(isa, type) [KD_##type] = &cpu_##isa##_##type,

typedef struct instruction_set {
  const char *name;
  bool (*present)(void);
  const char *missing;
  const cpu_kernels *kernels[KD_I64 + 1];
} instruction_set;

static bool always(void) { return true; }
EACH_TYPE(DECLARE, portable)

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx2(void) {
  unsigned eax, ebx, ecx, edx;
  return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
         (ecx & bit_F16C);
}

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

EACH_TYPE(DECLARE, avx2)
EACH_TYPE(DECLARE, avx512)
#define X86_KERNELS(isa) EACH_TYPE(ENTRY, isa)
#else
static bool has_avx2(void) { return false; }
static bool has_avx512(void) { return false; }
#define X86_KERNELS(isa) NULL
#endif

/* From the slowest to the fastest, in the order of the `isa` option's values. */
static const instruction_set sets[] = {
    {"portable", always, NULL, {EACH_TYPE(ENTRY, portable)}},
    {"avx2", has_avx2, "this processor lacks AVX2 or F16C", {X86_KERNELS(avx2)}},
    {"avx512", has_avx512, "this processor lacks AVX-512 BW, DQ or VL", {X86_KERNELS(avx512)}},
};
static const instruction_set *chosen;
static cpu_settings settings;

#ifdef _OPENMP
static const char *const no_threads = NULL;
#else
static const char *const no_threads =
    "this build lacks OpenMP (install libomp-dev, and make again)";
#endif

static kd_status run_with(const kd_call *call, cpu_settings how) {
  const bool known = call->dtype >= KD_F32 && call->dtype <= KD_I64 && call->op >= KD_MAXPOOL &&
                     call->op <= KD_AVGPOOL_GRAD;
  if (!known || !chosen->kernels[call->dtype]->pool[call->op])
    return impl_refuse(call, KD_UNSUPPORTED, "this operator has no kernel for this type");
  return cpu_pool(call, chosen->kernels[call->dtype], how);
}

static kd_status run(const kd_call *call) { return run_with(call, settings); }

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  if (threads > 1 && no_threads) return impl_refuse(call, KD_UNSUPPORTED, "%s", no_threads);
  kd_status status = KD_OK;
  for (int i = 0; i < count && status == KD_OK; i++) {
    const double start = impl_seconds();
    status = run_with(call, (cpu_settings){threads, settings.bypass_cache});
    seconds[i] = impl_seconds() - start;
  }
  return status;
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  cpu_axis axis[AXES];
  const kd_status status = cpu_read_axes(call, axis);
  if (status != KD_OK) return status;
  for (int i = 0; i < call->window.rank; i++) size[i] = axis[AXES - call->window.rank + i].windows;
  return KD_OK;
}

KD_TARGET(target, options) {
  enum { ISA, THREADS, CACHE, OPTIONS };
  impl_option choices[OPTIONS] = {
      [ISA] = {"isa", "portable|avx2|avx512", sizeof sets / sizeof *sets - 1},
      [THREADS] = {"threads", IMPL_COUNT, 1},
      [CACHE] = {"cache", "auto|bypass", 0}};
  while (!sets[choices[ISA].chosen].present()) choices[ISA].chosen--;
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  chosen = &sets[choices[ISA].chosen];
  settings = (cpu_settings){choices[THREADS].chosen, choices[CACHE].chosen};
  if (settings.threads > 1) target->unavailable = no_threads;
  if (!chosen->present()) target->unavailable = chosen->missing;
  target->name = "cpu";
  target->version = chosen->name;
  target->offers = "any_padding padding rectangular dilation ceil empty huge";
  target->profile = "nan=propagate nan_index=first ties=first index=plane last_window=drop "
                    "round=even validates=yes";
  target->run = run;
  target->measure = measure;
  target->output_size = output_size;
}
