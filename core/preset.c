/* How the big libraries behave by design on their usual CPU path: none of these excuses a defect in
 * docs/libraries.md. `onnx` is onnxruntime, whose releases differ on NaN when asked for indices. */
#include "core/profile.h"

const kd_preset kd_presets[] = {
    {"torch", "nan=propagate nan_index=last ties=first index=plane last_window=drop round=even "
              "maxpool_grad.accumulate=storage maxpool_grad_argmax.accumulate=storage "
              "avgpool_grad.accumulate=storage"},
    {"tensorflow",
     "nan=ignore ties=first index=hwc round=trunc accumulate=storage subnormals=flush "
     "maxpool_argmax.nan=leading maxpool_grad.nan=leading maxpool_grad.3d.ties=all"},
    {"onnx", "nan=ignore ties=first index=nchw last_window=drop round=even maxpool_argmax.nan=any "
             "maxpool_argmax.nan_index=any"},
    {"jax", "nan=propagate nan_index=any ties=first accumulate=storage subnormals=flush"},
    {NULL, NULL},
};
