/* As versions.h, for the primitives of formulas. */
#ifndef ONEDNN_FORMULA_VERSIONS_H
#define ONEDNN_FORMULA_VERSIONS_H

#include "versions.h"

#define HAS_GROUP_AND_RMS_NORM (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 309)

/* A primitive with one source. */
typedef struct unary {
  dnnl_engine_t engine;
  dnnl_prop_kind_t purpose;
  dnnl_primitive_desc_t forward; /* of a backward one; otherwise NULL */
  unsigned algorithm;            /* or a norm's flags */
  float alpha;                   /* or a norm's epsilon */
  int64_t groups;                /* of a group norm; otherwise 0 */
  layout x, y;
} unary;

#if DNNL_VERSION_MAJOR >= 3
#define CREATE(name, ...) dnnl_##name##_primitive_desc_create(made, p->engine, __VA_ARGS__, NULL)

static inline dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *made, const unary *p) {
  return p->forward
             ? CREATE(eltwise_backward, p->algorithm, p->x, p->y, p->x, p->alpha, 0, p->forward)
             : CREATE(eltwise_forward, p->purpose, p->algorithm, p->x, p->y, p->alpha, 0);
}

static inline dnnl_status_t describe_softmax(dnnl_primitive_desc_t *made, const unary *p) {
  return p->forward ? CREATE(softmax_backward, p->algorithm, p->x, p->y, p->y, 1, p->forward)
                    : CREATE(softmax_forward, p->purpose, p->algorithm, p->x, p->y, 1);
}

static inline dnnl_status_t describe_reduction(dnnl_primitive_desc_t *made, const unary *p) {
  return CREATE(reduction, p->algorithm, p->x, p->y, 0, 0);
}

static inline dnnl_status_t describe_norm(dnnl_primitive_desc_t *made, const unary *p) {
#if HAS_GROUP_AND_RMS_NORM
  if (p->groups)
    return p->forward ? CREATE(group_normalization_backward, p->purpose, p->x, p->y, p->x,
                               p->groups, p->alpha, p->algorithm, p->forward)
                      : CREATE(group_normalization_forward, p->purpose, p->x, p->y, p->groups,
                               p->alpha, p->algorithm);
#endif
  return p->forward ? CREATE(layer_normalization_backward, p->purpose, p->x, p->y, p->x, NULL,
                             p->alpha, p->algorithm, p->forward)
                    : CREATE(layer_normalization_forward, p->purpose, p->x, p->y, NULL, p->alpha,
                             p->algorithm);
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, dnnl_engine_t engine,
                                            layout a, layout b, layout bias, layout c) {
  return dnnl_matmul_primitive_desc_create(made, engine, a, b, bias, c, NULL);
}
#else
#define CREATE(status)                                                                             \
  ((status) ? (status) : dnnl_primitive_desc_create(made, &op, NULL, p->engine, p->forward))

static inline dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *made, const unary *p) {
  dnnl_eltwise_desc_t op;
  const dnnl_status_t status =
      p->forward ? dnnl_eltwise_backward_desc_init(&op, p->algorithm, p->y, p->x, p->alpha, 0)
                 : dnnl_eltwise_forward_desc_init(&op, p->purpose, p->algorithm, p->x, p->alpha, 0);
  return CREATE(status);
}

static inline dnnl_status_t describe_softmax(dnnl_primitive_desc_t *made, const unary *p) {
  dnnl_softmax_v2_desc_t op;
  const dnnl_status_t status =
      p->forward ? dnnl_softmax_v2_backward_desc_init(&op, p->algorithm, p->x, p->y, p->y, 1)
                 : dnnl_softmax_v2_forward_desc_init(&op, p->purpose, p->algorithm, p->x, p->y, 1);
  return CREATE(status);
}

static inline dnnl_status_t describe_reduction(dnnl_primitive_desc_t *made, const unary *p) {
  dnnl_reduction_desc_t op;
  const dnnl_status_t status = dnnl_reduction_desc_init(&op, p->algorithm, p->x, p->y, 0, 0);
  return CREATE(status);
}

static inline dnnl_status_t describe_norm(dnnl_primitive_desc_t *made, const unary *p) {
  dnnl_layer_normalization_desc_t op;
  const dnnl_status_t status =
      p->forward ? dnnl_layer_normalization_backward_desc_init(&op, p->purpose, p->y, p->x, NULL,
                                                               p->alpha, p->algorithm)
                 : dnnl_layer_normalization_forward_desc_init(&op, p->purpose, p->x, NULL, p->alpha,
                                                              p->algorithm);
  return CREATE(status);
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, dnnl_engine_t engine,
                                            layout a, layout b, layout bias, layout c) {
  dnnl_matmul_desc_t op;
  const dnnl_status_t status = dnnl_matmul_desc_init(&op, a, b, bias, c);
  return status ? status : dnnl_primitive_desc_create(made, &op, NULL, engine, NULL);
}
#endif

#endif
