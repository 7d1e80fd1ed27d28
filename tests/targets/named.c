/* Formula operators through run_named. With the option `dense`, it ignores the stride of weight. */
#include <math.h>

#include "kerndiff.h"

static int takes_weight_as_dense;

static float *at(const kd_tensor *tensor, int64_t row, int64_t column) {
  return (float *)tensor->data + row * tensor->stride[0] + column * tensor->stride[1];
}

static kd_status run(const kd_named_call *call) {
  const kd_tensor *x = kd_get_tensor(call, "x"), *y = kd_get_tensor(call, "y");
  const kd_tensor *weight = kd_get_tensor(call, "weight"), *rstd = kd_get_tensor(call, "rstd");
  const int64_t cols = kd_get_size(call, "cols");
  const int64_t step = !weight || takes_weight_as_dense ? 1 : weight->stride[0];
  for (int64_t row = 0; row < kd_get_size(call, "rows"); row++) {
    double squares = 0;
    for (int64_t i = 0; i < cols; i++) squares += (double)*at(x, row, i) * *at(x, row, i);
    const double scale = 1 / sqrt(squares / (double)cols + kd_get_attribute(call, "eps"));
    if (rstd) ((float *)rstd->data)[row * rstd->stride[0]] = (float)scale;
    for (int64_t i = 0; i < cols; i++)
      *at(y, row, i) =
          (float)(*at(x, row, i) * scale * (weight ? ((float *)weight->data)[i * step] : 1));
  }
  return KD_OK;
}

KD_TARGET(target, options) {
  takes_weight_as_dense = strcmp(options, "dense") == 0;
  target->name = "named";
  target->offers = "rms_norm f32 views";
  target->run_named = run;
}
