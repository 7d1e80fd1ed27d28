/* The `onednn` target: oneDNN's pooling primitive on the CPU, working on the caller's own tensors.
 *
 * A max gradient is a training forward pass, whose workspace the backward pass then reads. The
 * workspace is private, so the operators with an argmax are not offered; nor is ceil mode, which
 * oneDNN lacks. */
#include <oneapi/dnnl/dnnl_debug.h>
#include <stdbool.h>

#include "../../answer.h"
#include "../../options.h"
#include "versions.h"

/* Null unless oneDNN was built with OpenMP. */
__attribute__((weak, visibility("default"))) void omp_set_num_threads(int count);

static dnnl_engine_t engine;
static dnnl_stream_t stream;
static dnnl_prop_kind_t forward_purpose;
static int default_threads;

static const dnnl_data_type_t types[KD_I64 + 1] = {
    [KD_F32] = dnnl_f32, [KD_F16] = dnnl_f16, [KD_BF16] = dnnl_bf16,
    [KD_I8] = dnnl_s8,   [KD_U8] = dnnl_u8,   [KD_I32] = dnnl_s32};

typedef struct pass {
  dnnl_primitive_desc_t description;
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[3];
  int count;
} pass;

/* Everything that one call creates. What is NULL was not needed, or not reached. */
typedef struct plan {
  layout x, dx, pooled;
  pass forward, backward;
  dnnl_memory_t memory[5];
  int memories;
} plan;

#define TRY(step)                                                                                  \
  do {                                                                                             \
    const dnnl_status_t step_status = (step);                                                      \
    if (step_status != dnnl_success) return step_status;                                           \
  } while (0)

static void destroy_plan(plan *made) {
  for (int i = 0; i < made->memories; i++) dnnl_memory_destroy(made->memory[i]);
  const pass *passes[] = {&made->backward, &made->forward};
  for (int i = 0; i < 2; i++) {
    dnnl_primitive_destroy(passes[i]->primitive);
    dnnl_primitive_desc_destroy(passes[i]->description);
  }
  destroy_layout(made->x);
  destroy_layout(made->dx);
  destroy_layout(made->pooled);
}

static dnnl_status_t layout_of(layout *made, const kd_tensor *tensor) {
  dnnl_dims_t size = {0}, stride = {0};
  memcpy(size, tensor->size, sizeof tensor->size);
  memcpy(stride, tensor->stride, sizeof tensor->stride);
  return create_layout(made, tensor->rank, size, types[tensor->dtype], stride);
}

static dnnl_status_t add_argument(plan *made, pass *to, int role, const_layout shape, void *data) {
  TRY(dnnl_memory_create(&made->memory[made->memories], shape, engine, data));
  to->arguments[to->count++] = (dnnl_exec_arg_t){role, made->memory[made->memories++]};
  return dnnl_success;
}

static dnnl_status_t execute(const pass *what) {
  TRY(dnnl_primitive_execute(what->primitive, stream, what->count, what->arguments));
  return dnnl_stream_wait(stream);
}

static bool is_max(const kd_call *call) {
  return call->op == KD_MAXPOOL || call->op == KD_MAXPOOL_GRAD;
}

static pooling pooling_of(const kd_call *call) {
  const kd_window *window = &call->window;
  const dnnl_alg_kind_t average =
      window->count_pad ? dnnl_pooling_avg_include_padding : dnnl_pooling_avg_exclude_padding;
  pooling result = {.engine = engine, .algorithm = is_max(call) ? dnnl_pooling_max : average};
  for (int i = 0; i < window->rank; i++) {
    result.stride[i] = window->stride[i];
    result.kernel[i] = window->kernel[i];
    result.gaps[i] = window->dilation[i] - 1;
    result.before[i] = window->pad_before[i];
    result.after[i] = window->pad_after[i];
  }
  return result;
}

/* Library-owned memory is named by the address -1. */
static void *own_memory(void) {
  return DNNL_MEMORY_ALLOCATE; // NOLINT(performance-no-int-to-ptr)
}

static dnnl_status_t plan_forward(plan *made, const kd_call *call, dnnl_prop_kind_t purpose) {
  pass *forward = &made->forward;
  TRY(dnnl_primitive_create(&forward->primitive, forward->description));
  TRY(add_argument(made, forward, DNNL_ARG_SRC, made->x, call->x.data));
  TRY(add_argument(made, forward, DNNL_ARG_DST, made->pooled,
                   call->y.rank ? call->y.data : own_memory()));
  if (!is_max(call) || purpose != dnnl_forward_training) return dnnl_success;
  const_layout workspace =
      dnnl_primitive_desc_query_md(forward->description, dnnl_query_workspace_md, 0);
  return add_argument(made, forward, DNNL_ARG_WORKSPACE, workspace, own_memory());
}

static dnnl_status_t plan_backward(plan *made, const kd_call *call, const pooling *window) {
  pass *backward = &made->backward;
  TRY(layout_of(&made->dx, &call->dx));
  TRY(describe_backward(&backward->description, window, made->forward.description, made->dx,
                        made->pooled));
  TRY(dnnl_primitive_create(&backward->primitive, backward->description));
  TRY(add_argument(made, backward, DNNL_ARG_DIFF_DST, made->pooled, call->dy.data));
  TRY(add_argument(made, backward, DNNL_ARG_DIFF_SRC, made->dx, call->dx.data));
  if (!is_max(call)) return dnnl_success;
  backward->arguments[backward->count++] = made->forward.arguments[made->forward.count - 1];
  return execute(&made->forward);
}

/* Does all that comes before the pass which the call asks for. */
static dnnl_status_t make_plan(plan *made, const kd_call *call) {
  const bool gradient = call->dx.rank;
  const dnnl_prop_kind_t purpose = gradient ? dnnl_forward_training : forward_purpose;
  const pooling window = pooling_of(call);
  TRY(layout_of(&made->x, call->x.rank ? &call->x : &call->dx));
  TRY(layout_of(&made->pooled, gradient ? &call->dy : &call->y));
  TRY(describe_forward(&made->forward.description, &window, purpose, made->x, made->pooled));
  if (call->x.rank) TRY(plan_forward(made, call, purpose));
  return gradient ? plan_backward(made, call, &window) : dnnl_success;
}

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

/* oneDNN refuses, by design, an average whose divisor it cannot prove to be above zero. */
static bool might_divide_by_zero(const kd_call *call) {
  const kd_window *window = &call->window;
  const kd_tensor *input = call->x.rank ? &call->x : &call->dx;
  if (is_max(call) || window->count_pad) return false;
  for (int i = 0; i < window->rank; i++) {
    const int64_t span = (window->kernel[i] - 1) * window->dilation[i] + 1;
    if (window->pad_before[i] >= span || window->pad_after[i] >= span ||
        window->dilation[i] > input->size[2 + i])
      return true;
  }
  return false;
}

static const char *not_offered(const kd_call *call) {
  if (call->argmax.rank) return "an argmax";
  if (!types[call->dtype]) return "this type";
  if (call->window.ceil_mode) return "ceil mode";
  if (might_divide_by_zero(call)) return "an average of windows that might hold no cell";
  const kd_tensor *tensors[] = {&call->x, &call->y, &call->dy, &call->dx};
  for (int i = 0; i < 4 && call->layout == KD_STRIDED; i++)
    if (!has_nested_strides(tensors[i])) return "axes that overlap in memory";
  return NULL;
}

static kd_status status_of(const kd_call *call, dnnl_status_t status) {
  if (status == dnnl_success) return KD_OK;
  const bool unsupported = status == dnnl_unimplemented || status == dnnl_out_of_memory;
  const kd_status refusal = status == dnnl_invalid_arguments ? KD_INVALID : KD_FAILED;
  return impl_refuse(call, unsupported ? KD_UNSUPPORTED : refusal, "oneDNN answers dnnl_%s",
                     dnnl_status2str(status));
}

static kd_status measure(const kd_call *call, int32_t threads, int32_t count, double *seconds) {
  const char *missing = not_offered(call);
  if (missing) return impl_refuse(call, KD_UNSUPPORTED, "oneDNN does not offer %s", missing);
  if (omp_set_num_threads) omp_set_num_threads(threads);
  plan made = {0};
  dnnl_status_t status = make_plan(&made, call);
  for (int i = 0; i < count && status == dnnl_success; i++) {
    const double start = impl_seconds();
    status = execute(call->dx.rank ? &made.backward : &made.forward);
    seconds[i] = impl_seconds() - start;
  }
  destroy_plan(&made);
  return status_of(call, status);
}

static kd_status run(const kd_call *call) {
  double seconds;
  return measure(call, default_threads, 1, &seconds);
}

static dnnl_status_t start(int isa) {
  static const dnnl_cpu_isa_t isas[] = {ANY_ISA, dnnl_cpu_isa_sse41, dnnl_cpu_isa_avx,
                                        dnnl_cpu_isa_avx2, dnnl_cpu_isa_avx512_core};
  if (isas[isa] != ANY_ISA) TRY(dnnl_set_max_cpu_isa(isas[isa]));
  TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));
  return dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
}

KD_TARGET(target, options) {
  enum { ISA, FORWARD, THREADS, OPTIONS };
  impl_option choices[OPTIONS] = {[ISA] = {"isa", "best|sse41|avx|avx2|avx512", 0},
                                  [FORWARD] = {"forward", "inference|training", 0},
                                  [THREADS] = {"threads", IMPL_COUNT, 1}};
  target->bad_options = impl_read_options(options, choices, OPTIONS);
  forward_purpose = choices[FORWARD].chosen ? dnnl_forward_training : dnnl_forward_inference;
  default_threads = choices[THREADS].chosen;
  if (start(choices[ISA].chosen) != dnnl_success)
    target->unavailable = "oneDNN could not start a CPU engine with that instruction set";

  static char version[48];
  const dnnl_version_t *found = dnnl_version();
  snprintf(version, sizeof version, "%d.%d.%d", found->major, found->minor, found->patch);
  target->name = "onednn";
  target->version = version;
  target->offers = "maxpool maxpool_grad avgpool avgpool_grad f32 f16 bf16 i8 u8 i32 "
                   "any_padding rectangular dilation empty huge";
  /* oneDNN converts to bf16 as the processor's instruction does, which flushes subnormals. */
  target->profile = "bf16.subnormals=flush";
  target->run = run;
  target->measure = measure;
}
