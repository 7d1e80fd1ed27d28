/* Questions about a call that the CUDA kernels and the adapters share. */
#ifndef IMPL_CALLS_H
#define IMPL_CALLS_H

#include <stdbool.h>

#include "kerndiff.h"

static inline bool impl_is_conv(kd_op op) { return op >= KD_CONV && op <= KD_CONV_GRAD_WEIGHT; }

static inline bool impl_is_pad(kd_op op) { return op == KD_PAD || op == KD_PAD_GRAD; }

static inline bool impl_is_adaptive(kd_op op) {
  return op >= KD_ADAPTIVE_MAXPOOL && op <= KD_ADAPTIVE_AVGPOOL_GRAD;
}

/* The operator that does over fixed windows what an adaptive one does; any other is itself. */
static inline kd_op impl_plain_op(kd_op op) {
  return impl_is_adaptive(op) ? op - KD_ADAPTIVE_MAXPOOL + KD_MAXPOOL : op;
}

/* The forward operator's input, weights and output, or the gradients that stand in for them. */
static inline const kd_tensor *impl_input(const kd_call *call) {
  return call->x.rank ? &call->x : &call->dx;
}
static inline const kd_tensor *impl_weights(const kd_call *call) {
  return call->w.rank ? &call->w : &call->dw;
}
static inline const kd_tensor *impl_output(const kd_call *call) {
  return call->y.rank ? &call->y : &call->dy;
}

static inline int64_t impl_elements(const kd_tensor *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->size[axis];
  return count;
}

/* Whether a pooling call's windows are all alike, as adaptive ones are where each output size
 * divides the input's. If so, `window` describes them. */
static inline bool impl_fixed_window(const kd_call *call, kd_window *window) {
  *window = call->window;
  if (!impl_is_adaptive(call->op)) return true;
  window->padding = KD_PAD_VALID;
  window->ceil_mode = window->count_pad = 0;
  bool alike = true;
  for (int i = 0; i < window->rank; i++) {
    const int64_t cells = impl_input(call)->size[2 + i], windows = impl_output(call)->size[2 + i];
    alike = alike && windows > 0 && cells % windows == 0;
    window->kernel[i] = window->stride[i] = alike ? cells / windows : 1;
    window->dilation[i] = 1;
    window->pad_before[i] = window->pad_after[i] = 0;
  }
  return alike;
}

#endif
