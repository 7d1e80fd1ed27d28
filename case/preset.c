/* How the big libraries behave by design on their usual CPU path: none of these excuses a defect in
 * docs/libraries.md. `onnx` is onnxruntime, whose releases differ on NaN when asked for indices. */
#include "case/profile.h"

const kd_preset kd_presets[] = {
    {"torch", "nan=propagate nan_index=last ties=first index=plane last_window=drop round=even "
              "argmax.nan_index=first conv_pad=any maxpool_grad.accumulate=storage "
              "maxpool_grad_argmax.accumulate=storage "
              "avgpool_grad.accumulate=storage conv_grad_input.accumulate=storage "
              "conv_grad_weight.accumulate=storage pad_grad.accumulate=storage "
              "adaptive_maxpool_grad.accumulate=storage "
              "adaptive_maxpool_grad_argmax.accumulate=storage "
              "adaptive_avgpool_grad.accumulate=storage adaptive_avgpool.3d.accumulate=storage"},
    {"tensorflow",
     "nan=ignore ties=first index=hwc round=trunc conv_pad=any accumulate=storage subnormals=flush "
     "maxpool_argmax.nan=leading maxpool_grad.nan=leading maxpool_grad.3d.ties=all "
     "adaptive_maxpool.nan=propagate depth_maxpool.nan=leading"},
    {"onnx", "nan=ignore ties=first index=nchw last_window=drop round=even conv_pad=any "
             "maxpool_argmax.nan=any maxpool_argmax.nan_index=any"},
    {"jax",
     "nan=propagate nan_index=any ties=first conv_pad=any accumulate=storage subnormals=flush"},
    {NULL, NULL},
};
