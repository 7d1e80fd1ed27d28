#include "plan.h"

#include <string.h>

dnnl_data_type_t type_of(kd_dtype dtype) {
  static const dnnl_data_type_t types[KD_I64 + 1] = {
      [KD_F32] = dnnl_f32, [KD_F16] = dnnl_f16, [KD_BF16] = dnnl_bf16,
      [KD_I8] = dnnl_s8,   [KD_U8] = dnnl_u8,   [KD_I32] = dnnl_s32};
  return types[dtype];
}

operation operation_of(const plan *made, const kd_window *window, dnnl_alg_kind_t algorithm) {
  operation result = {.engine = made->settings->engine, .algorithm = algorithm};
  for (int i = 0; i < window->rank; i++) {
    result.stride[i] = window->stride[i];
    result.kernel[i] = window->kernel[i];
    result.gaps[i] = window->dilation[i] - 1;
    result.before[i] = window->pad_before[i];
    result.after[i] = window->pad_after[i];
  }
  return result;
}

dnnl_status_t plan_layout(plan *made, const kd_tensor *tensor, bool any, layout *result) {
  dnnl_dims_t size = {0}, stride = {0};
  memcpy(size, tensor->size, sizeof tensor->size);
  memcpy(stride, tensor->stride, sizeof tensor->stride);
  layout *slot = &made->layouts[made->layout_count++];
  TRY(create_layout(slot, tensor->rank, size, type_of(tensor->dtype), any ? NULL : stride));
  *result = *slot;
  return dnnl_success;
}

dnnl_primitive_desc_t *plan_description(plan *made) {
  return &made->descriptions[made->description_count++];
}

dnnl_status_t plan_memory(plan *made, const_layout shape, void *data, dnnl_memory_t *result) {
  void *own = DNNL_MEMORY_ALLOCATE; // NOLINT(performance-no-int-to-ptr): it is the address -1
  TRY(dnnl_memory_create(result, shape, made->settings->engine, data ? data : own));
  made->memories[made->memory_count++] = *result;
  return dnnl_success;
}

dnnl_status_t plan_step(plan *made, dnnl_primitive_desc_t description,
                        const dnnl_exec_arg_t arguments[MOST_ARGUMENTS]) {
  step *added = &made->steps[made->step_count++];
  for (int i = 0; i < MOST_ARGUMENTS; i++)
    if (arguments[i].memory) added->arguments[added->count++] = arguments[i];
  return dnnl_primitive_create(&added->primitive, description);
}

dnnl_status_t run_steps(const plan *made, int first, int end) {
  dnnl_stream_t stream = made->settings->stream;
  for (const step *next = made->steps + first; next < made->steps + end; next++)
    TRY(dnnl_primitive_execute(next->primitive, stream, next->count, next->arguments));
  return dnnl_stream_wait(stream);
}

void destroy_plan(plan *made) {
  for (int i = 0; i < made->memory_count; i++) dnnl_memory_destroy(made->memories[i]);
  for (int i = 0; i < made->step_count; i++) dnnl_primitive_destroy(made->steps[i].primitive);
  for (int i = made->description_count; i--;) dnnl_primitive_desc_destroy(made->descriptions[i]);
  for (int i = 0; i < made->layout_count; i++) destroy_layout(made->layouts[i]);
}
