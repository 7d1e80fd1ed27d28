/* The `cpu` target: what it offers and claims, the choice of instruction set, and its threads. */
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
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

/* One core of a Skylake server, or of its two successors, streams no faster than it stores. */
static bool gains_by_streaming(void) {
  enum { MODEL_BITS = 0xf0ff0, SKYLAKE_SERVER = 0x50650 };
  unsigned eax, ebx, ecx, edx;
  return !__get_cpuid(1, &eax, &ebx, &ecx, &edx) || (eax & MODEL_BITS) != SKYLAKE_SERVER;
}

EACH_TYPE(DECLARE, avx2)
EACH_TYPE(DECLARE, avx512)
#define X86_KERNELS(isa) EACH_TYPE(ENTRY, isa)
#else
static bool has_avx2(void) { return false; }
static bool has_avx512(void) { return false; }
static bool gains_by_streaming(void) { return true; }
#define X86_KERNELS(isa) NULL
#endif

/* From the slowest to the fastest, in the order of the `isa` option's values. */
static const instruction_set sets[] = {
    {"portable", always, NULL, {EACH_TYPE(ENTRY, portable)}},
    {"avx2", has_avx2, "this processor lacks AVX2, FMA or F16C", {X86_KERNELS(avx2)}},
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

bool cpu_in_parallel(bool work(const void *context, int lot, int lots), const void *context,
                     int lots) {
  bool done = true;
#ifdef _OPENMP
#pragma omp parallel for num_threads(lots) reduction(&& : done) if (lots > 1)
#endif
  for (int lot = 0; lot < lots; lot++) done = work(context, lot, lots) && done;
  return done;
}

static const cpu_family *family_of(const kd_call *call) {
  if (call->dtype < KD_F32 || call->dtype > KD_I64) return NULL;
  const cpu_kernels *kernels = chosen->kernels[call->dtype];
  const kd_op op = cpu_plain_pooling(call->op);
  if (op >= KD_MAXPOOL && op <= KD_AVGPOOL_GRAD) return kernels->pool[op] ? &cpu_pooling : NULL;
  if (op == KD_DEPTH_MAXPOOL) return &cpu_depth_pooling;
  if (op == KD_PAD || (op == KD_PAD_GRAD && !kernels->integer)) return &cpu_padding;
  return op >= KD_CONV && op <= KD_CONV_GRAD_WEIGHT && !kernels->integer ? &cpu_convolution : NULL;
}

static kd_status lacks_kernel(const kd_call *call) {
  return impl_refuse(call, KD_UNSUPPORTED, "this operator has no kernel for this type");
}

static kd_status run_with(const kd_call *call, cpu_settings how) {
  const cpu_family *family = family_of(call);
  return family ? family->run(call, chosen->kernels[call->dtype], how) : lacks_kernel(call);
}

static kd_status run(const kd_call *call) { return run_with(call, settings); }

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  if (threads > 1 && no_threads) return impl_refuse(call, KD_UNSUPPORTED, "%s", no_threads);
  kd_status status = KD_OK;
  for (int i = 0; i < count && status == KD_OK; i++) {
    const double start = impl_seconds();
    status = run_with(call, (cpu_settings){threads, settings.beyond_cache, settings.streams});
    seconds[i] = impl_seconds() - start;
  }
  return status;
}

static kd_status output_size(const kd_call *call, int64_t *size) {
  const cpu_family *family = family_of(call);
  return family ? family->output_size(call, size) : lacks_kernel(call);
}

KD_TARGET(target, options) {
  enum { ISA, THREADS, CACHE, OPTIONS };
  enum { AUTO, BYPASS, PREFETCH };
  impl_option choices[OPTIONS] = {
      [ISA] = {"isa", "portable|avx2|avx512", sizeof sets / sizeof *sets - 1},
      [THREADS] = {"threads", IMPL_COUNT, 1},
      [CACHE] = {"cache", "auto|bypass|prefetch", AUTO}};
  while (!sets[choices[ISA].chosen].present()) choices[ISA].chosen--;
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  chosen = &sets[choices[ISA].chosen];
  const int cache = choices[CACHE].chosen;
  settings = (cpu_settings){choices[THREADS].chosen, cache != AUTO,
                            cache == AUTO ? gains_by_streaming() : cache == BYPASS};
  if (settings.threads > 1) target->unavailable = no_threads;
  if (!chosen->present()) target->unavailable = chosen->missing;
  target->name = "cpu";
  target->version = target->instruction_set = chosen->name;
  target->offers = "maxpool maxpool_argmax maxpool_grad maxpool_grad_argmax avgpool avgpool_grad "
                   "conv conv_grad_input conv_grad_weight pad pad_grad depth_maxpool "
                   "adaptive_maxpool adaptive_maxpool_argmax adaptive_maxpool_grad "
                   "adaptive_maxpool_grad_argmax adaptive_avgpool adaptive_avgpool_grad "
                   "any_padding padding rectangular dilation ceil groups bias empty huge";
  target->profile = "nan=propagate nan_index=first ties=first index=plane last_window=drop "
                    "round=even conv_pad=skip validates=yes";
  target->run = run;
  target->measure = measure;
  target->output_size = output_size;
}
