/* oneDNN's pooling primitive, working on the caller's own tensors.
 *
 * A max gradient is a training forward pass, whose workspace the backward pass then reads. The
 * workspace is private, so the operators with an argmax are not offered; nor is ceil mode, which
 * oneDNN lacks. Adaptive pooling is sent as frameworks send it: where its windows are all alike. */
#include "../../calls.h"
#include "plan.h"

static bool is_max(const kd_call *call) { return impl_plain_op(call->op) < KD_AVGPOOL; }

/* oneDNN refuses, by design, an average whose divisor it cannot prove to be above zero. */
static bool might_divide_by_zero(const kd_call *call, const kd_window *window) {
  if (is_max(call) || window->count_pad) return false;
  for (int i = 0; i < window->rank; i++) {
    const int64_t span = (window->kernel[i] - 1) * window->dilation[i] + 1;
    if (window->pad_before[i] >= span || window->pad_after[i] >= span ||
        window->dilation[i] > impl_input(call)->size[2 + i])
      return true;
  }
  return false;
}

static const char *not_offered(const kd_call *call) {
  kd_window window;
  if (call->argmax.rank) return "an argmax";
  if (!impl_fixed_window(call, &window)) return "windows of several sizes";
  if (window.ceil_mode) return "ceil mode";
  if (might_divide_by_zero(call, &window)) return "an average of windows that might hold no cell";
  return NULL;
}

/* What the backward pass takes over from the forward one. */
typedef struct forward_pass {
  operation pooling;
  layout pooled;
  dnnl_primitive_desc_t description;
  dnnl_memory_t workspace;
} forward_pass;

static dnnl_status_t plan_forward(plan *made, const kd_call *call, forward_pass *forward) {
  const dnnl_prop_kind_t purpose =
      call->dx.rank ? dnnl_forward_training : made->settings->forward_purpose;
  layout cells;
  TRY(plan_layout(made, impl_input(call), false, &cells));
  TRY(plan_layout(made, impl_output(call), false, &forward->pooled));
  dnnl_primitive_desc_t *description = plan_description(made);
  TRY(describe_pooling(description, &forward->pooling, purpose, cells, forward->pooled));
  forward->description = *description;
  if (!call->x.rank) return dnnl_success;

  dnnl_memory_t x, y;
  TRY(plan_memory(made, cells, call->x.data, &x));
  TRY(plan_memory(made, forward->pooled, call->y.rank ? call->y.data : NULL, &y));
  if (is_max(call) && purpose == dnnl_forward_training)
    TRY(plan_memory(made, dnnl_primitive_desc_query_md(*description, dnnl_query_workspace_md, 0),
                    NULL, &forward->workspace));
  const dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {
      {DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WORKSPACE, forward->workspace}};
  return plan_step(made, *description, arguments);
}

static dnnl_status_t plan_backward(plan *made, const kd_call *call, const forward_pass *forward) {
  layout cells;
  dnnl_memory_t dy, dx;
  made->set_up = made->step_count;
  TRY(plan_layout(made, &call->dx, false, &cells));
  dnnl_primitive_desc_t *description = plan_description(made);
  TRY(describe_pooling_gradient(description, &forward->pooling, forward->description, cells,
                                forward->pooled));
  TRY(plan_memory(made, forward->pooled, call->dy.data, &dy));
  TRY(plan_memory(made, cells, call->dx.data, &dx));
  const dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {
      {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}, {DNNL_ARG_WORKSPACE, forward->workspace}};
  return plan_step(made, *description, arguments);
}

static dnnl_status_t make_plan(plan *made, const kd_call *call) {
  kd_window window;
  impl_fixed_window(call, &window);
  const dnnl_alg_kind_t average =
      window.count_pad ? dnnl_pooling_avg_include_padding : dnnl_pooling_avg_exclude_padding;
  forward_pass forward = {
      .pooling = operation_of(made, &window, is_max(call) ? dnnl_pooling_max : average)};
  TRY(plan_forward(made, call, &forward));
  return call->dx.rank ? plan_backward(made, call, &forward) : dnnl_success;
}

const family pooling_family = {not_offered, make_plan};
