"""TensorFlow: the pooling functions of tf.nn, with gradients through a GradientTape."""

import re
import textwrap
from typing import Any

from kerndiff.adapter import Adapter, Array, Program
from kerndiff.call import Call, Status
from kerndiff.options import Options

PREAMBLE = """\
import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "{onednn}"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
"""

PROFILE = "accumulate=storage subnormals=flush validates=yes"
# Outside XLA, each operator and rank has a kernel of its own.
KERNEL_RULES = (
    "nan=ignore ties=first maxpool_argmax.nan=leading maxpool_grad.nan=leading "
    "maxpool_grad.3d.ties=all"
)

# How TensorFlow says that this device has no kernel for a type or a layout.
NO_KERNEL = re.compile(
    r"Could not find device for node|No registered '\w+' OpKernel|only supports N\w+ on device"
    r"|not in the list of allowed values|not in list of allowed values"
)
FORMATS = {"channels_last": "N{}C", "channels_first": "NC{}"}


class TensorFlow(Adapter):
    name = "tensorflow"
    offers = "nchw nhwc exclude_pad padding any_padding rectangular dilation empty"
    channels_last_axes = True

    def __init__(self, onednn: bool, xla: bool, batch_index: bool) -> None:
        super().__init__(PREAMBLE.format(onednn=int(onednn)))
        self.tf = self.scope["tf"]
        self.xla = xla
        self.profile = PROFILE if xla else f"{PROFILE} {KERNEL_RULES}"
        self.batch_index = batch_index
        self.version = f"TensorFlow {self.tf.__version__}"
        self.refusals = (self.tf.errors.InvalidArgumentError, ValueError)

    def start(self) -> None:
        self.tf.add(self.tf.ones(1), 1)  # starts the runtime, outside any call's time limit

    def to_library(self, array: Array, call: Call) -> Any:
        return self.tf.constant(super().to_library(array, call))

    def input_source(self, array: str) -> str:
        return f"tf.constant({array})"

    def program(self, call: Call) -> Program:
        window, op = call.window, call.op
        if call.layout not in FORMATS or window.ceil_mode or window.count_pad:
            raise NotImplementedError("TensorFlow has no strides, ceil mode or padded divisor")
        arguments = {
            "kernel": list(window.kernel),
            "stride": list(window.stride),
            "dilation": list(window.dilation),
            "padding": _padding(call),
            "batch_index": self.batch_index,
            "format": FORMATS[call.layout].format("DHW"[-call.rank :]),
            "shape": _in_layout(call, call.shape[0], call.shape[1], window.size),
        }
        lines = [] if "x" in op.inputs else ["x = tf.zeros($shape, dy.dtype)"]
        if op.name == "maxpool_grad_argmax":
            _check_argmax(call)
            arguments.update(kernel=[1, *window.kernel, 1], stride=[1, *window.stride, 1])
            lines.append(
                "dx = tf.raw_ops.MaxPoolGradWithArgmax(input=x, grad=dy, argmax=argmax, "
                "ksize=$kernel, strides=$stride, padding=$padding, "
                "include_batch_in_index=$batch_index)"
            )
        elif op.is_gradient:
            lines += ["with tf.GradientTape() as tape:", "    tape.watch(x)"]
            lines += [f"    y = {_pool(call)}", "dx = tape.gradient(y, x, output_gradients=dy)"]
        else:
            lines.append(f"{', '.join(op.outputs)} = {_pool(call)}")
        body = "\n".join(lines)
        if not self.xla:
            return Program(body, arguments)
        inputs, outputs = ", ".join(op.inputs), ", ".join(op.outputs)
        setup = f"@tf.function(jit_compile=True)\ndef pool({inputs}):\n"
        setup += textwrap.indent(f"{body}\nreturn {outputs}", "    ")
        return Program(f"{outputs} = pool({inputs})", arguments, setup)

    def judge_error(self, error: BaseException, call: Call) -> Status:
        if isinstance(error, self.tf.errors.UnimplementedError) or NO_KERNEL.search(str(error)):
            return Status.UNSUPPORTED
        return super().judge_error(error, call)


def _in_layout(call: Call, n: object, c: object, spatial: Any) -> list[object]:
    return [n, *spatial, c] if call.layout == "channels_last" else [n, c, *spatial]


def _padding(call: Call) -> object:
    window = call.window
    if window.padding == "same_upper":
        return "SAME"
    takes_pads = call.op.forward == "maxpool" and call.rank < 3 and max(window.dilation) == 1
    if not any(window.pad_before + window.pad_after):
        if window.padding != "explicit" or not takes_pads:
            return "VALID"
    elif not takes_pads:
        raise NotImplementedError("only a 1-D or 2-D max without indices takes explicit pads")
    pads = [list(sides) for sides in zip(window.pad_before, window.pad_after, strict=True)]
    if call.is_valid and any(max(sides) >= k for sides, k in zip(pads, window.kernel, strict=True)):
        raise NotImplementedError("a pad must be smaller than the kernel")
    return _in_layout(call, [0, 0], [0, 0], pads)


def _check_argmax(call: Call) -> None:
    if call.rank != 2 or call.layout != "channels_last" or set(call.window.dilation) != {1}:
        raise NotImplementedError("indices are for NHWC without dilation")


def _pool(call: Call) -> str:
    window, reduction = call.window, call.op.reduction
    if call.op.forward == "maxpool_argmax":
        _check_argmax(call)
        arguments = "x, $kernel, $stride, $padding, include_batch_in_index=$batch_index"
        return f"tf.nn.max_pool_with_argmax({arguments})"
    if set(window.dilation) == {1}:
        return f"tf.nn.{reduction}_pool{call.rank}d(x, $kernel, $stride, $padding, $format)"
    if max(window.stride) > 1 or window.padding == "same_upper":
        raise NotImplementedError("dilation goes with a stride of 1 and no padding")
    return f"tf.nn.pool(x, $kernel, '{reduction.upper()}', $stride, $padding, $format, $dilation)"


def load(options: Options) -> Adapter:
    return TensorFlow(
        options.flag("onednn", default=True),
        options.flag("xla", default=False),
        options.flag("batch_index", default=False),
    )
