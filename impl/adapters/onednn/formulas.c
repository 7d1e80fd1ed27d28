/* oneDNN's primitives for formulas. A gradient runs the forward pass first, as training does. */
#include "../../named.h"
#include "formula_versions.h"
#include "plan.h"

typedef enum { ELTWISE, SOFTMAX, REDUCTION, LAYER_NORM, GROUP_NORM, MATMUL } primitive;

typedef struct row {
  const char *op;
  primitive primitive;
  unsigned algorithm; /* or a norm's flags */
} row;

static const row rows[] = {{"relu", ELTWISE, dnnl_eltwise_relu},
                           {"sigmoid", ELTWISE, dnnl_eltwise_logistic},
                           {"tanh", ELTWISE, dnnl_eltwise_tanh},
                           {"silu", ELTWISE, dnnl_eltwise_swish},
                           {"gelu", ELTWISE, dnnl_eltwise_gelu_erf},
                           {"gelu_tanh", ELTWISE, dnnl_eltwise_gelu_tanh},
                           {"softplus", ELTWISE, dnnl_eltwise_soft_relu},
                           {"softmax", SOFTMAX, dnnl_softmax_accurate},
                           {"log_softmax", SOFTMAX, dnnl_softmax_log},
                           {"sum", REDUCTION, dnnl_reduction_sum},
                           {"mean", REDUCTION, dnnl_reduction_mean},
                           {"max", REDUCTION, dnnl_reduction_max},
                           {"layer_norm", LAYER_NORM, 0},
                           {"matmul", MATMUL, 0},
                           {"linear", MATMUL, 0},
#if HAS_GROUP_AND_RMS_NORM
                           {"rms_norm", LAYER_NORM, dnnl_rms_norm},
                           {"group_norm", GROUP_NORM, 0},
#endif
                           {NULL, 0, 0}};

static bool has_gradient(const row *own) {
  return own->primitive != REDUCTION && own->primitive != MATMUL;
}

void append_formula_offers(char *text, size_t size) {
  for (const row *own = rows; own->op; own++) {
    snprintf(text + strlen(text), size - strlen(text), " %s", own->op);
    if (has_gradient(own)) snprintf(text + strlen(text), size - strlen(text), " %s_grad", own->op);
  }
}

static const row *row_of(const kd_named_call *call) {
  for (const row *own = rows; own->op; own++) {
    const size_t length = strlen(own->op);
    if (strncmp(call->op, own->op, length) == 0 &&
        (!call->op[length] || (has_gradient(own) && strcmp(call->op + length, "_grad") == 0)))
      return own;
  }
  return NULL;
}

/* A tensor as the primitives take it. Both members are NULL if the call has none. */
typedef struct operand {
  layout layout;
  dnnl_memory_t memory;
} operand;

static dnnl_status_t plan_operand(plan *made, const kd_tensor *tensor, operand *result) {
  *result = (operand){0};
  if (!tensor) return dnnl_success;
  TRY(plan_layout(made, tensor, false, &result->layout));
  return plan_memory(made, result->layout, tensor->data, &result->memory);
}

static dnnl_status_t plan_product(plan *made, const kd_named_call *call) {
  const bool linear = impl_is(call, "linear");
  const kd_tensor *given = kd_get_tensor(call, linear ? "weight" : "b");
  const kd_tensor *added = kd_get_tensor(call, "bias");
  const kd_tensor turned = {
      given->data, given->dtype, 2, {given->size[1], given->size[0]}, {1, given->size[1]}};
  const kd_tensor bias_row = {
      added ? added->data : NULL, call->dtype, 2, {1, given->size[0]}, {given->size[0], 1}};
  operand a, b, bias, c;
  TRY(plan_operand(made, kd_get_tensor(call, linear ? "x" : "a"), &a));
  TRY(plan_operand(made, linear ? &turned : given, &b));
  TRY(plan_operand(made, added ? &bias_row : NULL, &bias));
  TRY(plan_operand(made, kd_get_tensor(call, linear ? "y" : "c"), &c));
  dnnl_primitive_desc_t *product = plan_description(made);
  TRY(describe_matmul(product, made->settings->engine, a.layout, b.layout, bias.layout, c.layout));
  const dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {{DNNL_ARG_SRC, a.memory},
                                                     {DNNL_ARG_WEIGHTS, b.memory},
                                                     {DNNL_ARG_BIAS, bias.memory},
                                                     {DNNL_ARG_DST, c.memory}};
  return plan_step(made, *product, arguments);
}

static dnnl_status_t describe(dnnl_primitive_desc_t *made, const row *own, const unary *p) {
  switch (own->primitive) {
  case ELTWISE: return describe_eltwise(made, p);
  case SOFTMAX: return describe_softmax(made, p);
  case REDUCTION: return describe_reduction(made, p);
  default: return describe_norm(made, p);
  }
}

/* What the forward pass of a norm leaves for the backward one. */
static dnnl_status_t plan_statistic(plan *made, dnnl_primitive_desc_t forward, int argument,
                                    dnnl_memory_t *memory) {
  const_layout shape = dnnl_primitive_desc_query_md(forward, dnnl_query_exec_arg_md, argument);
  return shape ? plan_memory(made, shape, NULL, memory) : dnnl_success;
}

static dnnl_status_t plan_unary(plan *made, const kd_named_call *call, const row *own) {
  enum { X, WEIGHT, BIAS, DY, DX, DWEIGHT, DBIAS, Y, OPERANDS };
  static const char *const names[] = {"x", "weight", "bias", "dy", "dx", "dweight", "dbias"};
  operand t[OPERANDS];
  for (int i = 0; i < Y; i++) TRY(plan_operand(made, kd_get_tensor(call, names[i]), &t[i]));
  const bool backward = t[DY].memory, is_norm = own->primitive >= LAYER_NORM;
  kd_tensor y = *kd_get_tensor(call, backward ? "dy" : "y");
  if (backward) y.data = NULL;
  if (own->primitive == REDUCTION) y.rank = 2, y.size[1] = y.stride[1] = 1;
  TRY(plan_operand(made, &y, &t[Y]));
  unary p = {.engine = made->settings->engine,
             .purpose = backward ? dnnl_forward_training : made->settings->forward_purpose,
             .algorithm = own->algorithm | (t[WEIGHT].memory ? dnnl_use_scale : 0) |
                          (t[BIAS].memory ? dnnl_use_shift : 0),
             .alpha = is_norm ? (float)kd_get_attribute(call, "eps")
                              : own->algorithm != dnnl_eltwise_relu,
             .groups = kd_get_size(call, "groups"),
             .x = t[X].layout,
             .y = t[Y].layout};
  dnnl_primitive_desc_t *forward = plan_description(made);
  TRY(describe(forward, own, &p));
  dnnl_memory_t mean = NULL, variance = NULL;
  if (is_norm && p.purpose == dnnl_forward_training) {
    TRY(plan_statistic(made, *forward, DNNL_ARG_MEAN, &mean));
    TRY(plan_statistic(made, *forward, DNNL_ARG_VARIANCE, &variance));
  }
  dnnl_exec_arg_t arguments[MOST_ARGUMENTS] = {{DNNL_ARG_SRC, t[X].memory},
                                               {DNNL_ARG_DST, t[Y].memory},
                                               {DNNL_ARG_SCALE, t[WEIGHT].memory},
                                               {DNNL_ARG_SHIFT, t[BIAS].memory},
                                               {DNNL_ARG_MEAN, mean},
                                               {DNNL_ARG_VARIANCE, variance}};
  TRY(plan_step(made, *forward, arguments));
  if (!backward) return dnnl_success;
  p.forward = *forward;
  p.purpose = t[WEIGHT].memory || t[BIAS].memory ? dnnl_backward : dnnl_backward_data;
  dnnl_primitive_desc_t *gradient = plan_description(made);
  TRY(describe(gradient, own, &p));
  arguments[6] = (dnnl_exec_arg_t){DNNL_ARG_DIFF_DST, t[DY].memory};
  arguments[7] = (dnnl_exec_arg_t){DNNL_ARG_DIFF_SRC, t[DX].memory};
  arguments[8] = (dnnl_exec_arg_t){DNNL_ARG_DIFF_SCALE, t[DWEIGHT].memory};
  arguments[9] = (dnnl_exec_arg_t){DNNL_ARG_DIFF_SHIFT, t[DBIAS].memory};
  return plan_step(made, *gradient, arguments);
}

const char *formula_not_offered(const kd_named_call *call) {
  const row *own = row_of(call);
  if (!own) return "this operator";
  if (!type_of(call->dtype)) return "this type";
  const bool backward = kd_get_tensor(call, "dy");
  if (!backward && (kd_get_tensor(call, "mean") || kd_get_tensor(call, "rstd")))
    return "those statistics";
  const bool weight = kd_get_tensor(call, "weight"), bias = kd_get_tensor(call, "bias");
  if (own->primitive != MATMUL && (weight || bias) && call->dtype != KD_F32)
    return "a norm's weights in 16 bits";
  if (backward &&
      (weight != !!kd_get_tensor(call, "dweight") || bias != !!kd_get_tensor(call, "dbias")))
    return "some of a norm's gradients without the others";
  if (own->primitive == REDUCTION && kd_get_size(call, "cols") == 1) return "to reduce no axis";
  return NULL;
}

dnnl_status_t plan_formula(plan *made, const kd_named_call *call) {
  const row *own = row_of(call);
  return own->primitive == MATMUL ? plan_product(made, call) : plan_unary(made, call, own);
}
