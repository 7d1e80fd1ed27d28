/* The few calls in which oneDNN 2.x and 3.x differ, behind one set of names. */
#ifndef ONEDNN_VERSIONS_H
#define ONEDNN_VERSIONS_H

#include <oneapi/dnnl/dnnl.h>
#include <stdlib.h>

/* The arguments of a pooling primitive, in the order of oneDNN's functions. */
#define POOLING_WINDOW(p) (p)->stride, (p)->kernel, (p)->gaps, (p)->before, (p)->after

typedef struct pooling {
  dnnl_engine_t engine;
  dnnl_alg_kind_t algorithm;
  dnnl_dims_t stride, kernel, before, after;
  dnnl_dims_t gaps; /* oneDNN's dilation counts the cells between taps */
} pooling;

#if DNNL_VERSION_MAJOR >= 3
typedef dnnl_memory_desc_t layout;
typedef const_dnnl_memory_desc_t const_layout;
#define ANY_ISA dnnl_cpu_isa_default

static inline dnnl_status_t create_layout(layout *made, int rank, const int64_t *size,
                                          dnnl_data_type_t type, const int64_t *stride) {
  return dnnl_memory_desc_create_with_strides(made, rank, size, type, stride);
}

static inline void destroy_layout(layout made) { dnnl_memory_desc_destroy(made); }

static inline dnnl_status_t describe_forward(dnnl_primitive_desc_t *made, const pooling *p,
                                             dnnl_prop_kind_t purpose, layout x, layout y) {
  return dnnl_pooling_forward_primitive_desc_create(made, p->engine, purpose, p->algorithm, x, y,
                                                    POOLING_WINDOW(p), NULL);
}

static inline dnnl_status_t describe_backward(dnnl_primitive_desc_t *made, const pooling *p,
                                              dnnl_primitive_desc_t forward, layout dx, layout dy) {
  return dnnl_pooling_backward_primitive_desc_create(made, p->engine, p->algorithm, dx, dy,
                                                     POOLING_WINDOW(p), forward, NULL);
}

#else
typedef dnnl_memory_desc_t *layout;
typedef const dnnl_memory_desc_t *const_layout;
#define ANY_ISA dnnl_cpu_isa_all

static inline dnnl_status_t create_layout(layout *made, int rank, const int64_t *size,
                                          dnnl_data_type_t type, const int64_t *stride) {
  *made = malloc(sizeof **made);
  if (!*made) return dnnl_out_of_memory;
  return dnnl_memory_desc_init_by_strides(*made, rank, size, type, stride);
}

static inline void destroy_layout(layout made) { free(made); }

static inline dnnl_status_t describe_forward(dnnl_primitive_desc_t *made, const pooling *p,
                                             dnnl_prop_kind_t purpose, layout x, layout y) {
  dnnl_pooling_v2_desc_t operation;
  const dnnl_status_t status =
      dnnl_pooling_v2_forward_desc_init(&operation, purpose, p->algorithm, x, y, POOLING_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &operation, NULL, p->engine, NULL);
}

static inline dnnl_status_t describe_backward(dnnl_primitive_desc_t *made, const pooling *p,
                                              dnnl_primitive_desc_t forward, layout dx, layout dy) {
  dnnl_pooling_v2_desc_t operation;
  const dnnl_status_t status =
      dnnl_pooling_v2_backward_desc_init(&operation, p->algorithm, dx, dy, POOLING_WINDOW(p));
  return status ? status : dnnl_primitive_desc_create(made, &operation, NULL, p->engine, forward);
}
#endif

#endif
