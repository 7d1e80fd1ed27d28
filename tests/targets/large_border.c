/* Constant padding that forgets its input where large planes meet a border in depth. */
#include "kerndiff.h"

static kd_status run(const kd_call *call) {
  const kd_tensor *x = &call->x, *y = &call->y;
  const int forgets = x->rank == 5 && call->border.before[2] && x->stride[2] >= 1 << 16;
  for (int64_t to = 0; to < y->size[0] * y->stride[0]; to++) {
    const float *from = forgets ? 0 : x->data;
    for (int axis = 0; axis < y->rank && from; axis++) {
      const int64_t at = to / y->stride[axis] % y->size[axis] - call->border.before[axis];
      from = at >= 0 && at < x->size[axis] ? from + at * x->stride[axis] : 0;
    }
    ((float *)y->data)[to] = *(from ? from : (const float *)call->value.data);
  }
  return KD_OK;
}

KD_TARGET(target, options) {
  target->name = "large_border";
  target->offers = "pad constant f32 nchw";
  target->run = run;
}
