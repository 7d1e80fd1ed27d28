/* The `xnnpack` target: XNNPACK's operators. */
#include <cpuinfo.h>

#include "../../answer.h"
#include "../../options.h"
#include "adapter.h"

#define TEXT_OF(value) #value
#define TEXT(macro) TEXT_OF(macro)

static int default_threads;

static const family *const families[KD_DEPTH_MAXPOOL + 1] = {
    [KD_MAXPOOL] = &pooling_family, [KD_MAXPOOL_ARGMAX] = &pooling_family,
    [KD_AVGPOOL] = &pooling_family, [KD_ADAPTIVE_AVGPOOL] = &global_family,
    [KD_CONV] = &conv_family,       [KD_CONV_GRAD_INPUT] = &conv_family,
    [KD_PAD] = &pad_family};

static const char *not_offered(const family *operators, const kd_call *call) {
  if (!operators || !operators->find(call)) return "this operator for this type and layout";
  if (impl_elements(impl_input(call)) == 0 || impl_elements(impl_output(call)) == 0)
    return "an empty tensor";
  return operators->not_offered(call);
}

static kd_status status_of(char *message, enum xnn_status status) {
  if (status == xnn_status_success) return KD_OK;
  const bool unsupported = status == xnn_status_unsupported_parameter ||
                           status == xnn_status_unsupported_hardware ||
                           status == xnn_status_out_of_memory;
  const kd_status refusal = status == xnn_status_invalid_parameter ? KD_INVALID : KD_FAILED;
  snprintf(message, KD_MESSAGE_SIZE, "XNNPACK answers xnn_status %d", status);
  return unsupported ? KD_UNSUPPORTED : refusal;
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  const family *operators = families[call->op];
  const char *missing = not_offered(operators, call);
  if (missing) return impl_refuse(call, KD_UNSUPPORTED, "XNNPACK does not offer %s", missing);
  pthreadpool_t pool = threads > 1 ? pthreadpool_create(threads) : NULL;
  xnn_operator_t op = NULL;
  enum xnn_status status = operators->find(call)(call, pool, &op);
  for (int i = 0; i < count && status == xnn_status_success; i++) {
    const double start = impl_seconds();
    status = xnn_run_operator(op, pool);
    seconds[i] = impl_seconds() - start;
  }
  if (status == xnn_status_success && operators->finish) operators->finish(call);
  if (op) xnn_delete_operator(op);
  pthreadpool_destroy(pool);
  return status_of(call->message, status);
}

static kd_status run(const kd_call *call) {
  double seconds;
  return measure(call, default_threads, 1, &seconds);
}

static kd_status run_named(const kd_named_call *call) {
  xnn_operator_t op = NULL;
  enum xnn_status status = prepare_formula(call, &op);
  if (status == xnn_status_success) status = xnn_run_operator(op, NULL);
  if (op) xnn_delete_operator(op);
  return status_of(call->message, status);
}

/* XNNPACK has no switch for this, but picks its kernels once, by what cpuinfo says. */
static void hide_newer_than(__attribute__((unused)) int isa) {
#ifdef __x86_64__
  enum { SSE41 = 1, AVX, AVX2 };
  if (!isa) return;
  if (isa <= AVX2) cpuinfo_isa.avx512f = false;
  if (isa <= AVX) cpuinfo_isa.avx2 = cpuinfo_isa.fma3 = cpuinfo_isa.f16c = false;
  if (isa <= SSE41) cpuinfo_isa.avx = cpuinfo_isa.xop = false;
#endif
}

/* Reading the processor's features is slow, and survives fork(). Failure shows again below. */
void kd_prepare_v1(__attribute__((unused)) const char *options) { cpuinfo_initialize(); }

KD_TARGET(target, options) {
  impl_option choices[] = {{"threads", IMPL_COUNT, 1}, {"isa", IMPL_ISAS, 0}};
  target->bad_options = impl_read_options(options, choices, 2);
  default_threads = choices[0].chosen;
  if (cpuinfo_initialize()) hide_newer_than(choices[1].chosen);
  if (xnn_initialize(NULL) != xnn_status_success)
    target->unavailable = "XNNPACK does not run on this processor";
  target->name = "xnnpack";
  target->offers =
      "maxpool maxpool_argmax avgpool adaptive_avgpool conv conv_grad_input pad f32 f16 bf16 i8 u8 "
      "i32 nchw nhwc any_padding rectangular dilation groups bias constant softmax sigmoid relu "
      "linear";
  /* xnnpack.h asks for XNN_EXTRA_BYTES of readable memory after each tensor, and xnn_run_operator
   * turns subnormals off by design. Its f16 operators compute in that type. Its max keeps a NaN or
   * not by where it stands. Two conventions are declared because probing cannot find them: the
   * clamp hides the NaN that shows conv_pad, and the global average rounds in a way of its own. */
  target->profile = "nan=any conv_pad=multiply adaptive_avgpool.round=even subnormals=flush "
                    "f16.accumulate=storage overread=" TEXT(XNN_EXTRA_BYTES);
  target->run = run;
  target->run_named = run_named;
  target->measure = measure;
}
