/* oneDNN's convolution primitives. As its manual advises, a primitive may choose each tensor's
 * layout, and oneDNN's reorders then copy the caller's tensors to and from it. */
#include "../../calls.h"
#include "plan.h"

enum { INPUT, WEIGHTS, OUTPUT, OPERANDS };

/* How one operand is passed to one of the primitives. */
typedef struct role {
  int argument;
  dnnl_query_t query;
} role;

static const role values[OPERANDS] = {{DNNL_ARG_SRC, dnnl_query_src_md},
                                      {DNNL_ARG_WEIGHTS, dnnl_query_weights_md},
                                      {DNNL_ARG_DST, dnnl_query_dst_md}};
static const role gradients[OPERANDS] = {{DNNL_ARG_DIFF_SRC, dnnl_query_diff_src_md},
                                         {DNNL_ARG_DIFF_WEIGHTS, dnnl_query_diff_weights_md},
                                         {DNNL_ARG_DIFF_DST, dnnl_query_diff_dst_md}};

typedef struct operand {
  kd_tensor tensor;
  const role *role;
  layout given, asked;
  const_layout chosen;
  dnnl_memory_t callers, used; /* the same, where no reorder is needed */
} operand;

/* oneDNN documents that a primitive with an empty tensor computes nothing. */
static const char *not_offered(const kd_call *call) {
  const bool empty_batch = impl_input(call)->size[0] == 0;
  if (impl_elements(impl_weights(call)) == 0) return "weights with no element";
  return empty_batch && call->dw.rank ? "the weights' gradient over an empty batch" : NULL;
}

/* oneDNN learns of groups from an axis in front of the weights' own. */
static kd_tensor grouped(const kd_tensor *weights, int64_t groups) {
  kd_tensor result = *weights;
  if (groups == 1) return result;
  for (int axis = result.rank++; axis > 0; axis--) {
    result.size[axis] = weights->size[axis - 1];
    result.stride[axis] = weights->stride[axis - 1];
  }
  result.size[0] = groups;
  result.size[1] /= groups;
  result.stride[0] *= result.size[1];
  return result;
}

/* Frameworks keep channels-last activations as they are, which oneDNN has tuned kernels for. */
static bool lets_onednn_choose(formats chosen, kd_layout given, int which) {
  if (chosen != FORMATS_USUAL) return chosen == FORMATS_ANY;
  return which == WEIGHTS || given != KD_CHANNELS_LAST;
}

static dnnl_status_t describe(plan *made, const kd_call *call, const operand *operands, layout bias,
                              dnnl_primitive_desc_t *result) {
  const settings *chosen = made->settings;
  const operation conv = operation_of(made, &call->window, chosen->conv_algorithm);
  layout x = operands[INPUT].asked, w = operands[WEIGHTS].asked, y = operands[OUTPUT].asked;
  dnnl_primitive_desc_t *forward = plan_description(made), *last = forward;
  TRY(describe_conv(forward, &conv,
                    call->op == KD_CONV ? chosen->forward_purpose : dnnl_forward_training, x, w,
                    bias, y));
  if (call->op != KD_CONV) last = plan_description(made);
  if (call->dx.rank) TRY(describe_input_gradient(last, &conv, *forward, x, w, y));
  if (call->dw.rank) TRY(describe_weight_gradient(last, &conv, *forward, x, w, y));
  *result = *last;
  return dnnl_success;
}

static dnnl_status_t plan_memories(plan *made, dnnl_primitive_desc_t conv, operand *it) {
  it->chosen = dnnl_primitive_desc_query_md(conv, it->role->query, 0);
  TRY(plan_memory(made, it->given, it->tensor.data, &it->callers));
  it->used = it->callers;
  if (dnnl_memory_desc_equal(it->given, it->chosen)) return dnnl_success;
  return plan_memory(made, it->chosen, NULL, &it->used);
}

static dnnl_status_t plan_reorder(plan *made, const operand *it, bool inward) {
  if (it->used == it->callers) return dnnl_success;
  dnnl_engine_t engine = made->settings->engine;
  dnnl_primitive_desc_t *description = plan_description(made);
  TRY(dnnl_reorder_primitive_desc_create(description, inward ? it->given : it->chosen, engine,
                                         inward ? it->chosen : it->given, engine, NULL));
  const dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {
      {DNNL_ARG_FROM, inward ? it->callers : it->used},
      {DNNL_ARG_TO, inward ? it->used : it->callers}};
  return plan_step(made, *description, arguments);
}

/* Weights that are read are reordered once, as in inference. Every other reorder is timed. */
static dnnl_status_t plan_steps(plan *made, dnnl_primitive_desc_t conv, const operand *operands,
                                int written, dnnl_memory_t bias) {
  if (written != WEIGHTS) TRY(plan_reorder(made, &operands[WEIGHTS], true));
  made->set_up = made->step_count;
  if (written != INPUT) TRY(plan_reorder(made, &operands[INPUT], true));
  if (written != OUTPUT) TRY(plan_reorder(made, &operands[OUTPUT], true));
  dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {[OPERANDS] = {DNNL_ARG_BIAS, bias}};
  for (int i = 0; i < OPERANDS; i++)
    arguments[i] = (dnnl_exec_arg_t){operands[i].role->argument, operands[i].used};
  TRY(plan_step(made, conv, arguments));
  return plan_reorder(made, &operands[written], false);
}

static dnnl_status_t make_plan(plan *made, const kd_call *call) {
  operand operands[OPERANDS] = {
      {*impl_input(call), .role = &(call->dx.rank ? gradients : values)[INPUT]},
      {grouped(impl_weights(call), call->groups),
       .role = &(call->dw.rank ? gradients : values)[WEIGHTS]},
      {*impl_output(call), .role = &(call->dy.rank ? gradients : values)[OUTPUT]}};
  for (int i = 0; i < OPERANDS; i++) {
    const bool any = lets_onednn_choose(made->settings->formats, call->layout, i);
    TRY(plan_layout(made, &operands[i].tensor, false, &operands[i].given));
    TRY(plan_layout(made, &operands[i].tensor, any, &operands[i].asked));
  }
  layout bias_layout = NULL;
  dnnl_memory_t bias = NULL;
  if (call->bias.rank) {
    TRY(plan_layout(made, &call->bias, false, &bias_layout));
    TRY(plan_memory(made, bias_layout, call->bias.data, &bias));
  }
  dnnl_primitive_desc_t conv;
  TRY(describe(made, call, operands, bias_layout, &conv));
  for (int i = 0; i < OPERANDS; i++) TRY(plan_memories(made, conv, &operands[i]));
  const int written = call->dx.rank ? INPUT : call->dw.rank ? WEIGHTS : OUTPUT;
  return plan_steps(made, conv, operands, written, bias);
}

const family conv_family = {not_offered, make_plan};
