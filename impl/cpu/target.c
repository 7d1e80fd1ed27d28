/* The `cpu` target: what it offers and claims, and the choice of instruction set. */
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
EACH_TYPE(DECLARE, avx2)
#define AVX2_KERNELS EACH_TYPE(ENTRY, avx2)
#else
static bool has_avx2(void) { return false; }
#define AVX2_KERNELS NULL
#endif

/* From the slowest to the fastest, in the order of the `isa` option's values. */
static const instruction_set sets[] = {
    {"portable", always, NULL, {EACH_TYPE(ENTRY, portable)}},
    {"avx2", has_avx2, "this processor lacks AVX2 or F16C", {AVX2_KERNELS}},
};
static const instruction_set *chosen;

static kd_status run(const kd_call *call) {
  const bool known = call->dtype >= KD_F32 && call->dtype <= KD_I64 && call->op >= KD_MAXPOOL &&
                     call->op <= KD_AVGPOOL_GRAD;
  if (known && chosen->kernels[call->dtype]->pool[call->op])
    return cpu_pool(call, chosen->kernels[call->dtype]);
  snprintf(call->message, KD_MESSAGE_SIZE, "this operator has no kernel for this type");
  return KD_UNSUPPORTED;
}

static kd_status output_size(const kd_call *call, int64_t size[KD_MAX_SPATIAL]) {
  cpu_axis axis[AXES];
  const kd_status status = cpu_read_axes(call, axis);
  if (status != KD_OK) return status;
  for (int i = 0; i < call->window.rank; i++) size[i] = axis[AXES - call->window.rank + i].windows;
  return KD_OK;
}

KD_TARGET(target, options) {
  impl_option isa = {"isa", "portable|avx2", sizeof sets / sizeof *sets - 1};
  while (!sets[isa.chosen].present()) isa.chosen--;
  target->bad_options = impl_read_options(options, &isa, 1);
  chosen = &sets[isa.chosen];
  target->unavailable = chosen->present() ? NULL : chosen->missing;
  target->name = "cpu";
  target->version = chosen->name;
  target->offers = "any_padding padding rectangular dilation ceil empty huge";
  target->profile = "nan=propagate nan_index=first ties=first index=plane last_window=drop "
                    "round=even validates=yes";
  target->run = run;
  target->output_size = output_size;
}
