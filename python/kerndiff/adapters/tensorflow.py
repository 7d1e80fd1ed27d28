"""TensorFlow: tf.nn and tf.pad, with gradients through a GradientTape.

Of adaptive pooling it has only the global kind, as the reductions that Keras's layers call.
"""

import os
import re
import textwrap
from collections.abc import Callable
from typing import Any

from kerndiff.adapter import Adapter, Array, Program
from kerndiff.adapters.isa import isa_preamble
from kerndiff.adapters.table import Table, gradients_of, inputs_read
from kerndiff.call import Axes, Call, Status
from kerndiff.operators import Family, operators_of
from kerndiff.options import Options

PREAMBLE = """\
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "{onednn}"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
"""

PROFILE = (
    "nan=ignore formulas.nan=propagate argmax.nan=ignore conv_pad=any "
    "accumulate=storage subnormals=flush "
    "validates=yes"
)
# Outside XLA, each operator and rank has a kernel of its own.
KERNEL_RULES = (
    "ties=first maxpool_argmax.nan=leading maxpool_grad.nan=leading "
    "maxpool_grad.3d.ties=all adaptive_maxpool.nan=propagate depth_maxpool.nan=leading"
)

# How TensorFlow says that this device has no kernel for a type, layout, rank, dilation or groups.
NO_KERNEL = re.compile(
    r"Could not find device for node|No registered '\w+' OpKernel|only supports N\w+"
    r"|not in the list of allowed values|not in list of allowed values"
    r"|CPU implementation\w* (of \w+ currently only|do not yet) support|not supported on CPU"
    r"|Only ranks up to"
)
Arguments = dict[str, Any]
FORMATS = {"channels_last": "N{}C", "channels_first": "NC{}"}
FORMULAS = {
    "softmax": "y = tf.nn.softmax(x)",
    "log_softmax": "y = tf.nn.log_softmax(x)",
    "logsumexp": "y = tf.reduce_logsumexp(x, -1)",
    "sum": "y = tf.reduce_sum(x, -1)",
    "mean": "y = tf.reduce_mean(x, -1)",
    "max": "y = tf.reduce_max(x, -1)",
    "variance": "y = tf.math.reduce_variance(x, -1)",
    "argmax": "index = tf.argmax(x, -1)",
    "cumsum": "y = tf.cumsum(x, -1)",
    "layer_norm": "y = tf.nn.batch_normalization("
    "x, *tf.nn.moments(x, [-1], keepdims=True), bias, weight, $eps)",
    "relu": "y = tf.nn.relu(x)",
    "sigmoid": "y = tf.sigmoid(x)",
    "tanh": "y = tf.tanh(x)",
    "silu": "y = tf.nn.silu(x)",
    "gelu": "y = tf.nn.gelu(x)",
    "gelu_tanh": "y = tf.nn.gelu(x, approximate=True)",
    "softplus": "y = tf.nn.softplus(x)",
    "matmul": "c = tf.matmul(a, b)",
    "linear": "y = tf.matmul(x, weight, transpose_b=True)\n"
    "y = y if bias is None else tf.nn.bias_add(y, bias)",
    "cross_entropy": "loss = tf.nn.sparse_softmax_cross_entropy_with_logits(target, logits)",
}


def _differentiate(forward: str, output: str, sources: list[str]) -> str:
    inputs = f"[{', '.join(sources)}]"
    taped = textwrap.indent(f"tape.watch({inputs})\n{forward}", "    ")
    gradients = f"tape.gradient({output}, {inputs}, output_gradients=d{output})"
    return f"with tf.GradientTape() as tape:\n{taped}\n{gradients_of(sources)} = {gradients}"


class TensorFlow(Adapter):
    name = "tensorflow"
    offers = (
        f"{operators_of('pool', 'conv', 'pad', 'depth')} adaptive_maxpool adaptive_avgpool "
        "adaptive_avgpool_grad nchw nhwc exclude_pad constant reflect symmetric "
        "padding any_padding rectangular dilation empty groups bias"
    )
    channels_last_axes = True
    takes_formulas = True

    def __init__(self, preamble: str, xla: bool, batch_index: bool) -> None:
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # workers share the GPU
        super().__init__(preamble)
        self.formulas = Table(FORMULAS, _differentiate)
        self.offers += f" {self.formulas.offers}"
        self.tf = self.scope["tf"]
        self.xla = xla
        self.profile = PROFILE if xla else f"{PROFILE} {KERNEL_RULES}"
        self.batch_index = batch_index
        self.version = f"TensorFlow {self.tf.__version__}"
        self.refusals = (self.tf.errors.InvalidArgumentError, ValueError)

    def start(self) -> None:
        self.tf.add(self.tf.ones(1), 1)  # starts the runtime, outside any call's time limit
        if self.tf.config.list_physical_devices("GPU"):
            self.profile += " multiply=tf32"

    def to_library(self, array: Array, call: Call) -> Any:
        return self.tf.constant(super().to_library(array, call))

    def input_source(self, array: str) -> str:
        return f"tf.constant({array})"

    def program(self, call: Call) -> Program:
        body, arguments = self.formulas.lines(call) if call.operands else self._window(call)
        if not self.xla:
            return Program(body, arguments)
        inputs, outputs = ", ".join(inputs_read(call)), ", ".join(call.outputs)
        setup = f"@tf.function(jit_compile=True)\ndef compiled({inputs}):\n"
        setup += textwrap.indent(f"{body}\nreturn {outputs}", "    ")
        return Program(f"{outputs} = compiled({inputs})", arguments, setup)

    def _window(self, call: Call) -> tuple[str, Arguments]:
        window, op = call.window, call.op
        if call.layout not in FORMATS or window.ceil_mode or window.count_pad:
            raise NotImplementedError("TensorFlow has no strides, ceil mode or padded divisor")
        arguments: Arguments = {
            "kernel": list(window.kernel),
            "stride": list(window.stride),
            "dilation": list(window.dilation),
            "pads": self.pad_pairs(call),
            "batch_index": self.batch_index,
            "format": FORMATS[call.layout].format("DHW"[-call.rank :]),
            **self.blank_shapes(call),
        }
        lines = [f"{name} = tf.zeros(${name}_shape, dy.dtype)" for name in call.blanks]
        forward = FORWARD[op.family](call, arguments)
        if "argmax" in op.inputs:
            arguments.update(kernel=[1, *window.kernel, 1], stride=[1, *window.stride, 1])
            lines.append(
                "dx = tf.raw_ops.MaxPoolGradWithArgmax(input=x, grad=dy, argmax=argmax, "
                "ksize=$kernel, strides=$stride, padding=$padding, "
                "include_batch_in_index=$batch_index)"
            )
        elif op.is_gradient:
            gradient = f"tape.gradient(y, {op.variable}, output_gradients=dy)"
            lines += ["with tf.GradientTape() as tape:", f"    tape.watch({op.variable})"]
            lines += [f"    y = {forward}", f"{op.outputs[0]} = {gradient}"]
        else:
            lines.append(f"{', '.join(op.outputs)} = {forward}")
        return "\n".join(lines), arguments

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if NO_KERNEL.search(str(error)):
            return Status.UNSUPPORTED
        if isinstance(error, self.tf.errors.UnimplementedError):
            # This is also how it refuses the invalid forms of pooling across channels.
            is_refusal = call.op.family == "depth" and not call.is_valid
            return Status.INVALID if is_refusal else Status.UNSUPPORTED
        return super().judge_error(error, call)


def _in_layout(call: Call, n: int, c: int, spatial: Axes) -> list[int]:
    return [n, *spatial, c] if call.layout == "channels_last" else [n, c, *spatial]


def _padding(call: Call, arguments: Arguments, takes_pads: bool) -> object:
    window = call.window
    if window.padding == "same_upper":
        return "SAME"
    if not any(window.pad_before + window.pad_after):
        if window.padding != "explicit" or not takes_pads:
            return "VALID"
    elif not takes_pads:
        raise NotImplementedError(f"this {call.rank}-D {call.op.forward} takes no explicit pads")
    return arguments["pads"]


# Each of these gives the expression for the forward pass, and adds the arguments that it needs.


def _pool(call: Call, arguments: Arguments) -> str:
    window, reduction = call.window, call.op.reduction
    is_dense = set(window.dilation) == {1}
    takes_pads = call.op.forward == "maxpool" and call.rank < 3 and is_dense
    arguments["padding"] = _padding(call, arguments, takes_pads)
    sides = zip(map(max, window.pad_before, window.pad_after), window.kernel, strict=True)
    if call.is_valid and window.padding != "same_upper" and any(pad >= k for pad, k in sides):
        raise NotImplementedError("a pad must be smaller than the kernel")
    if call.op.forward == "maxpool_argmax":
        if call.rank != 2 or call.layout != "channels_last" or not is_dense:
            raise NotImplementedError("indices are for NHWC without dilation")
        rest = "$kernel, $stride, $padding, include_batch_in_index=$batch_index"
        return f"tf.nn.max_pool_with_argmax(x, {rest})"
    if is_dense:
        return f"tf.nn.{reduction}_pool{call.rank}d(x, $kernel, $stride, $padding, $format)"
    if max(window.stride) > 1 or window.padding == "same_upper":
        raise NotImplementedError("dilation goes with a stride of 1 and no padding")
    return f"tf.nn.pool(x, $kernel, '{reduction.upper()}', $stride, $padding, $format, $dilation)"


def _pool_depth(call: Call, arguments: Arguments) -> str:
    if call.layout != "channels_last" or call.rank == 3:
        raise NotImplementedError("pooling across channels is for NWC and NHWC")
    if call.depth == call.depth_stride == 1:
        raise NotImplementedError("with a depth of 1 this is ordinary pooling")
    arguments["kernel"] = _in_layout(call, 1, call.depth, call.window.kernel)
    arguments["stride"] = _in_layout(call, 1, call.depth_stride, call.window.stride)
    return f"tf.nn.max_pool{call.rank}d(x, $kernel, $stride, 'VALID', $format)"


def _pool_globally(call: Call, arguments: Arguments) -> str:
    if set(call.window.output_size) != {1}:
        raise NotImplementedError("of adaptive pooling TensorFlow has only the global kind")
    if call.op.reduction == "max" and call.op.name != "adaptive_maxpool":
        raise NotImplementedError("reduce_max has no indices, and splits a gradient between ties")
    if call.op.reduction == "avg" and "int" in call.dtype:
        raise NotImplementedError("reduce_mean sums integers in their own type")
    first = 1 if call.layout == "channels_last" else 2
    arguments["axes"] = list(range(first, first + call.rank))
    return f"tf.reduce_{'max' if call.op.reduction == 'max' else 'mean'}(x, $axes, keepdims=True)"


def _convolve(call: Call, arguments: Arguments) -> str:
    window, rank, channels = call.window, call.rank, call.shape[1]
    if window.kernel != call.weight_shape[2:] or call.groups * call.weight_shape[1] != channels:
        raise NotImplementedError("the kernel's size and the groups follow from the weights")
    if rank == 3 and call.groups != 1:
        raise NotImplementedError("conv3d has no groups")
    arguments["padding"] = _padding(call, arguments, takes_pads=rank == 2)
    arguments["stride"] = _in_layout(call, 1, 1, window.stride)
    arguments["dilation"] = _in_layout(call, 1, 1, window.dilation)
    last = call.layout == "channels_last"
    arguments["order"] = [*range(1, rank + 2), 0] if last else [*range(2, rank + 2), 1, 0]
    weights = "tf.transpose(w, $order)"
    y = f"tf.nn.conv{rank}d(x, {weights}, $stride, $padding, $format, $dilation)"
    is_plain = len(set(window.stride)) == 1 and set(window.dilation) == {1}
    if rank == 2 and call.groups == channels > 1 and is_plain and call.is_valid:
        arguments["filters"] = [*window.kernel, channels, call.weight_shape[0] // channels]
        filters = f"tf.reshape({weights}, $filters)"
        y = f"tf.nn.depthwise_conv2d(x, {filters}, $stride, $padding, $format)"
    return f"tf.nn.bias_add({y}, bias, $format)" if call.has_bias else y


def _pad(call: Call, arguments: Arguments) -> str:
    mode = call.border.mode
    if mode == "constant":
        return "tf.pad(x, $pads, constant_values=value[0])"
    if mode not in ("reflect", "symmetric"):
        raise NotImplementedError(f"TensorFlow has no {mode} padding")
    return f"tf.pad(x, $pads, '{mode.upper()}')"


FORWARD: dict[Family, Callable[[Call, Arguments], str]] = {
    "pool": _pool,
    "depth": _pool_depth,
    "adaptive": _pool_globally,
    "conv": _convolve,
    "pad": _pad,
}


def load(options: Options) -> Adapter:
    preamble = PREAMBLE.format(onednn=int(options.flag("onednn", default=True)))
    return TensorFlow(
        isa_preamble(options, "ONEDNN_MAX_CPU_ISA", "XLA_FLAGS") + preamble,
        options.flag("xla", default=False),
        options.flag("batch_index", default=False),
    )
