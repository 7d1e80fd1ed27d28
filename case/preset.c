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
              "adaptive_avgpool_grad.accumulate=storage adaptive_avgpool.3d.accumulate=storage "
              "log_softmax.accumulate=storage "
              "log_softmax_grad.accumulate=storage "
              "cross_entropy.accumulate=storage "
              "cross_entropy_grad.accumulate=storage "
              "logsumexp.accumulate=storage "
              "logsumexp_grad.accumulate=storage "
              "layer_norm_grad.accumulate=storage "
              "group_norm_grad.accumulate=storage "
              "variance_grad.accumulate=storage "
              "sigmoid_grad.accumulate=storage "
              "gemm_grad.accumulate=storage"},
    {"tensorflow",
     "nan=ignore ties=first index=hwc round=trunc conv_pad=any accumulate=storage subnormals=flush "
     "maxpool_argmax.nan=leading maxpool_grad.nan=leading maxpool_grad.3d.ties=all "
     "adaptive_maxpool.nan=propagate depth_maxpool.nan=leading "
     "formulas.nan=propagate argmax.nan=ignore"},
    {"onnx", "nan=ignore ties=first index=nchw last_window=drop round=even conv_pad=any "
             "maxpool_argmax.nan=any maxpool_argmax.nan_index=any formulas.nan=propagate "
             "argmax.nan=leading max.nan=any attention.empty_row=any group_norm.variance=one_pass"},
    {"jax",
     "nan=propagate nan_index=any ties=first conv_pad=any accumulate=storage subnormals=flush "
     "layer_norm.variance=one_pass layer_norm_grad.variance=one_pass sum.accumulate=off "
     "mean.accumulate=off variance.accumulate=off matmul.accumulate=off "
     "matmul_grad.accumulate=off"},
    {NULL, NULL},
};
