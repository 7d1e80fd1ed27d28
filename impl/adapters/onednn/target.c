/* The `onednn` target: oneDNN's primitives on the CPU. */
#include <oneapi/dnnl/dnnl_debug.h>

#include "../../answer.h"
#include "../../calls.h"
#include "../../options.h"
#include "plan.h"

/* Null unless oneDNN was built with OpenMP. */
__attribute__((weak, visibility("default"))) void omp_set_num_threads(int count);

static settings chosen;
static int default_threads;

/* oneDNN takes only strides under which each axis steps over the whole of the faster ones. */
static bool has_nested_strides(const kd_tensor *tensor) {
  for (int i = 0; i < tensor->rank; i++) {
    if (tensor->stride[i] == 0) return false;
    for (int j = 0; j < tensor->rank; j++)
      if (i != j && tensor->size[i] > 1 && tensor->stride[i] <= tensor->stride[j] &&
          tensor->stride[i] * tensor->size[i] > tensor->stride[j] &&
          (tensor->stride[i] < tensor->stride[j] || tensor->size[j] > 1))
        return false;
  }
  return true;
}

static const family *family_of(const kd_call *call) {
  return impl_is_conv(call->op) ? &conv_family : &pooling_family;
}

static const char *not_offered(const kd_call *call) {
  if (impl_is_pad(call->op) || call->op == KD_DEPTH_MAXPOOL) return "this operator";
  if (!type_of(call->dtype)) return "this type";
  const kd_tensor *tensors[] = {&call->x, &call->y,  &call->dy,   &call->dx,
                                &call->w, &call->dw, &call->bias, NULL};
  for (int i = 0; tensors[i] && call->layout == KD_STRIDED; i++)
    if (!has_nested_strides(tensors[i])) return "axes that overlap in memory";
  return family_of(call)->not_offered(call);
}

static kd_status status_of(char *message, dnnl_status_t status) {
  if (status == dnnl_success) return KD_OK;
  const bool unsupported = status == dnnl_unimplemented || status == dnnl_out_of_memory;
  const kd_status refusal = status == dnnl_invalid_arguments ? KD_INVALID : KD_FAILED;
  snprintf(message, KD_MESSAGE_SIZE, "oneDNN answers dnnl_%s", dnnl_status2str(status));
  return unsupported ? KD_UNSUPPORTED : refusal;
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  const char *missing = not_offered(call);
  if (missing) return impl_refuse(call, KD_UNSUPPORTED, "oneDNN does not offer %s", missing);
  if (omp_set_num_threads) omp_set_num_threads(threads);
  plan made = {.settings = &chosen};
  dnnl_status_t status = family_of(call)->make_plan(&made, call);
  if (status == dnnl_success) status = run_steps(&made, 0, made.set_up);
  for (int i = 0; i < count && status == dnnl_success; i++) {
    const double start = impl_seconds();
    status = run_steps(&made, made.set_up, made.step_count);
    seconds[i] = impl_seconds() - start;
  }
  destroy_plan(&made);
  return status_of(call->message, status);
}

static kd_status run(const kd_call *call) {
  double seconds;
  return measure(call, default_threads, 1, &seconds);
}

static kd_status run_named(const kd_named_call *call) {
  const char *missing = formula_not_offered(call);
  if (missing) {
    snprintf(call->message, KD_MESSAGE_SIZE, "oneDNN does not offer %s", missing);
    return KD_UNSUPPORTED;
  }
  if (omp_set_num_threads) omp_set_num_threads(default_threads);
  plan made = {.settings = &chosen};
  dnnl_status_t status = plan_formula(&made, call);
  if (status == dnnl_success) status = run_steps(&made, 0, made.step_count);
  destroy_plan(&made);
  return status_of(call->message, status);
}

static dnnl_status_t start(int isa) {
  static const dnnl_cpu_isa_t isas[] = {ANY_ISA, dnnl_cpu_isa_sse41, dnnl_cpu_isa_avx,
                                        dnnl_cpu_isa_avx2, dnnl_cpu_isa_avx512_core};
  if (isas[isa] != ANY_ISA) TRY(dnnl_set_max_cpu_isa(isas[isa]));
  TRY(dnnl_engine_create(&chosen.engine, dnnl_cpu, 0));
  return dnnl_stream_create(&chosen.stream, chosen.engine, dnnl_stream_default_flags);
}

/* Each set has the bits of those before it. */
static const char *instruction_set(void) {
  const dnnl_cpu_isa_t isa = dnnl_get_effective_cpu_isa();
  if ((isa & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core) return "avx512";
  if ((isa & dnnl_cpu_isa_avx2) == dnnl_cpu_isa_avx2) return "avx2";
  return isa == dnnl_cpu_isa_avx ? "avx" : isa == dnnl_cpu_isa_sse41 ? "sse41" : NULL;
}

KD_TARGET(target, options) {
  enum { ISA, FORWARD, THREADS, FORMATS, ALGORITHM, MATH, OPTIONS };
  impl_option choices[OPTIONS] = {[ISA] = {"isa", IMPL_ISAS, 0},
                                  [FORWARD] = {"forward", "inference|training", 0},
                                  [THREADS] = {"threads", IMPL_COUNT, 1},
                                  [FORMATS] = {"formats", "usual|any|given", 0},
                                  [ALGORITHM] = {"algorithm", "direct|winograd", 0},
                                  [MATH] = {"math", "strict|tf32", 0}};
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  const bool winograd = choices[ALGORITHM].chosen, tf32 = choices[MATH].chosen;
  chosen.forward_purpose = choices[FORWARD].chosen ? dnnl_forward_training : dnnl_forward_inference;
  chosen.conv_algorithm = winograd ? dnnl_convolution_winograd : dnnl_convolution_direct;
  chosen.formats = choices[FORMATS].chosen;
  default_threads = choices[THREADS].chosen;
  if (start(choices[ISA].chosen) != dnnl_success)
    target->unavailable = "oneDNN could not start a CPU engine with that instruction set";
  if (tf32 && allow_tf32() != dnnl_success) target->unavailable = "this oneDNN has no TF32 mode";

  static char version[48], profile[320];
  const dnnl_version_t *found = dnnl_version();
  snprintf(version, sizeof version, "%d.%d.%d", found->major, found->minor, found->patch);
  /* oneDNN's max passes over NaN. It converts to bf16 as the processor's instruction does, which
   * flushes subnormals. Its direct convolutions skip padding, and those by way of a matrix product
   * multiply by it. Its logarithm is a table and a polynomial, which give 1.4e-6 at 1.
   * Its softplus adds a multiple of log 2 to a logarithm of the opposite sign. */
  snprintf(
      profile, sizeof profile,
      "nan=ignore max.nan=any conv_pad=any bf16.subnormals=flush "
      "log_softmax.math_error=2e-6 log_softmax_grad.math_error=2e-6 softplus.math_error=1e-5%s%s",
      winograd ? " conv_error=1e-4" : "", tf32 ? " multiply=tf32" : "");
  target->name = "onednn";
  target->version = version;
  target->instruction_set = instruction_set();
  static char offers[1024] = "maxpool maxpool_grad avgpool avgpool_grad adaptive_maxpool "
                             "adaptive_maxpool_grad adaptive_avgpool adaptive_avgpool_grad conv "
                             "conv_grad_input conv_grad_weight f32 f16 bf16 i8 u8 i32 "
                             "any_padding rectangular dilation empty huge groups bias";
  append_formula_offers(offers, sizeof offers);
  target->offers = offers;
  target->profile = profile;
  target->run = run;
  target->run_named = run_named;
  target->measure = measure;
}
