/* The few calls in which oneDNN 2.x and 3.x differ, behind one set of names. create_layout
 * leaves the order in memory to a primitive if `stride` is NULL. */
#ifndef ONEDNN_VERSIONS_H
#define ONEDNN_VERSIONS_H

#include <oneapi/dnnl/dnnl.h>
#include <stdlib.h>

/* A window's attributes, in the order of oneDNN's functions. */
#define POOLING_WINDOW(p) (p)->stride, (p)->kernel, (p)->gaps, (p)->before, (p)->after
#define CONV_WINDOW(p) (p)->stride, (p)->gaps, (p)->before, (p)->after

typedef struct operation {
  dnnl_engine_t engine;
  dnnl_alg_kind_t algorithm;
  dnnl_dims_t stride, kernel, before, after;
  dnnl_dims_t gaps; /* oneDNN's dilation counts the cells between taps */
} operation;

#if DNNL_VERSION_MAJOR >= 3
typedef dnnl_memory_desc_t layout;
typedef const_dnnl_memory_desc_t const_layout;
#define ANY_ISA dnnl_cpu_isa_default

static inline dnnl_status_t allow_tf32(void) {
  return dnnl_set_default_fpmath_mode(dnnl_fpmath_mode_tf32);
}

static inline dnnl_status_t create_layout(layout *made, int rank, const int64_t *size,
                                          dnnl_data_type_t type, const int64_t *stride) {
  if (!stride) return dnnl_memory_desc_create_with_tag(made, rank, size, type, dnnl_format_tag_any);
  return dnnl_memory_desc_create_with_strides(made, rank, size, type, stride);
}

static inline void destroy_layout(layout made) { dnnl_memory_desc_destroy(made); }

static inline dnnl_status_t describe_pooling(dnnl_primitive_desc_t *made, const operation *p,
                                             dnnl_prop_kind_t purpose, layout x, layout y) {
  return dnnl_pooling_forward_primitive_desc_create(made, p->engine, purpose, p->algorithm, x, y,
                                                    POOLING_WINDOW(p), NULL);
}

static inline dnnl_status_t describe_pooling_gradient(dnnl_primitive_desc_t *made,
                                                      const operation *p,
                                                      dnnl_primitive_desc_t forward, layout dx,
                                                      layout dy) {
  return dnnl_pooling_backward_primitive_desc_create(made, p->engine, p->algorithm, dx, dy,
                                                     POOLING_WINDOW(p), forward, NULL);
}

static inline dnnl_status_t describe_conv(dnnl_primitive_desc_t *made, const operation *p,
                                          dnnl_prop_kind_t purpose, layout x, layout w, layout bias,
                                          layout y) {
  return dnnl_convolution_forward_primitive_desc_create(made, p->engine, purpose, p->algorithm, x,
                                                        w, bias, y, CONV_WINDOW(p), NULL);
}

static inline dnnl_status_t describe_input_gradient(dnnl_primitive_desc_t *made, const operation *p,
                                                    dnnl_primitive_desc_t forward, layout dx,
                                                    layout w, layout dy) {
  return dnnl_convolution_backward_data_primitive_desc_create(made, p->engine, p->algorithm, dx, w,
                                                              dy, CONV_WINDOW(p), forward, NULL);
}

static inline dnnl_status_t describe_weight_gradient(dnnl_primitive_desc_t *made,
                                                     const operation *p,
                                                     dnnl_primitive_desc_t forward, layout x,
                                                     layout dw, layout dy) {
  return dnnl_convolution_backward_weights_primitive_desc_create(
      made, p->engine, p->algorithm, x, dw, NULL, dy, CONV_WINDOW(p), forward, NULL);
}

#else
typedef dnnl_memory_desc_t *layout;
typedef const dnnl_memory_desc_t *const_layout;
#define ANY_ISA dnnl_cpu_isa_all

static inline dnnl_status_t allow_tf32(void) { return dnnl_unimplemented; }

static inline dnnl_status_t create_layout(layout *made, int rank, const int64_t *size,
                                          dnnl_data_type_t type, const int64_t *stride) {
  *made = malloc(sizeof **made);
  if (!*made) return dnnl_out_of_memory;
  if (!stride) return dnnl_memory_desc_init_by_tag(*made, rank, size, type, dnnl_format_tag_any);
  return dnnl_memory_desc_init_by_strides(*made, rank, size, type, stride);
}

static inline void destroy_layout(layout made) { free(made); }

static inline dnnl_status_t describe_pooling(dnnl_primitive_desc_t *made, const operation *p,
                                             dnnl_prop_kind_t purpose, layout x, layout y) {
  dnnl_pooling_v2_desc_t pooling;
  const dnnl_status_t status =
      dnnl_pooling_v2_forward_desc_init(&pooling, purpose, p->algorithm, x, y, POOLING_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &pooling, NULL, p->engine, NULL);
}

static inline dnnl_status_t describe_pooling_gradient(dnnl_primitive_desc_t *made,
                                                      const operation *p,
                                                      dnnl_primitive_desc_t forward, layout dx,
                                                      layout dy) {
  dnnl_pooling_v2_desc_t pooling;
  const dnnl_status_t status =
      dnnl_pooling_v2_backward_desc_init(&pooling, p->algorithm, dx, dy, POOLING_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &pooling, NULL, p->engine, forward);
}

static inline dnnl_status_t describe_conv(dnnl_primitive_desc_t *made, const operation *p,
                                          dnnl_prop_kind_t purpose, layout x, layout w, layout bias,
                                          layout y) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_forward_desc_init(
      &conv, purpose, p->algorithm, x, w, bias, y, CONV_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &conv, NULL, p->engine, NULL);
}

static inline dnnl_status_t describe_input_gradient(dnnl_primitive_desc_t *made, const operation *p,
                                                    dnnl_primitive_desc_t forward, layout dx,
                                                    layout w, layout dy) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_backward_data_desc_init(
      &conv, p->algorithm, dx, w, dy, CONV_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &conv, NULL, p->engine, forward);
}

static inline dnnl_status_t describe_weight_gradient(dnnl_primitive_desc_t *made,
                                                     const operation *p,
                                                     dnnl_primitive_desc_t forward, layout x,
                                                     layout dw, layout dy) {
  dnnl_convolution_desc_t conv;
  const dnnl_status_t status = dnnl_dilated_convolution_backward_weights_desc_init(
      &conv, p->algorithm, x, dw, NULL, dy, CONV_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &conv, NULL, p->engine, forward);
}
#endif

#endif
