/* One call as oneDNN primitives to run in order, and everything that was created for them. */
#ifndef ONEDNN_PLAN_H
#define ONEDNN_PLAN_H

#include <stdbool.h>

#include "kerndiff.h"
#include "versions.h"

#define TRY(step)                                                                                  \
  do {                                                                                             \
    const dnnl_status_t step_status = (step);                                                      \
    if (step_status != dnnl_success) return step_status;                                           \
  } while (0)

/* Which tensors of a convolution are reordered to and from a layout of oneDNN's choice. */
typedef enum { FORMATS_USUAL, FORMATS_ANY, FORMATS_GIVEN } formats;

/* What the target's options chose. */
typedef struct settings {
  dnnl_engine_t engine;
  dnnl_stream_t stream;
  dnnl_prop_kind_t forward_purpose;
  dnnl_alg_kind_t conv_algorithm;
  formats formats;
} settings;

enum { MOST_ARGUMENTS = 10, MOST_OBJECTS = 10 };

typedef struct step {
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
  int count;
} step;

/* Starts as zeros but for `settings`, and owns whatever the functions below create. */
typedef struct plan {
  const settings *settings;
  layout layouts[MOST_OBJECTS];
  dnnl_primitive_desc_t descriptions[MOST_OBJECTS];
  dnnl_memory_t memories[MOST_OBJECTS];
  step steps[MOST_OBJECTS];
  int layout_count, description_count, memory_count, step_count;
  int set_up; /* how many of the first steps are no part of the kernel's time */
} plan;

/* dnnl_data_type_undef for a type that oneDNN lacks. */
dnnl_data_type_t type_of(kd_dtype dtype);
operation operation_of(const plan *made, const kd_window *window, dnnl_alg_kind_t algorithm);

/* The tensor's own layout, or with `any` its sizes in a layout that a primitive is to choose. */
dnnl_status_t plan_layout(plan *made, const kd_tensor *tensor, bool any, layout *result);
/* A place for a description that is about to be created. */
dnnl_primitive_desc_t *plan_description(plan *made);
/* Memory over `data`, or oneDNN's own if that is NULL. */
dnnl_status_t plan_memory(plan *made, const_layout shape, void *data, dnnl_memory_t *result);
/* Of `arguments`, those with no memory are left out. */
dnnl_status_t plan_step(plan *made, dnnl_primitive_desc_t description,
                        const dnnl_exec_arg_t arguments[MOST_ARGUMENTS]);

/* Runs steps[first..end) and waits for them. */
dnnl_status_t run_steps(const plan *made, int first, int end);
void destroy_plan(plan *made);

/* A family of operators. */
typedef struct family {
  const char *(*not_offered)(const kd_call *call); /* what oneDNN lacks for the call, or NULL */
  dnnl_status_t (*make_plan)(plan *made, const kd_call *call);
} family;

extern const family pooling_family, conv_family;

/* The same for formulas. */
const char *formula_not_offered(const kd_named_call *call);
dnnl_status_t plan_formula(plan *made, const kd_named_call *call);
void append_formula_offers(char *text, size_t size);

#endif
