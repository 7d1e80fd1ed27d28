"""TensorFlow's operators, as calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import calls, formulas
from .calls import Call, Inexpressible, Tensor, Window


@dataclass(frozen=True)
class Use:
    """One use of an operator."""

    attributes: Mapping[str, Any]
    dtype: str
    inputs: Sequence[Any]  # for each its shape, or its value if it is one of the small ones

    @property
    def channels_last(self) -> bool:
        order = self.attributes.get("data_format", "NHWC")
        if order not in ("NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW", "CHANNELS_FIRST"):
            raise Inexpressible(f"its data_format is {order}")
        return order in ("NHWC", "NDHWC", "CHANNELS_LAST")

    def ordered(self, values: Sequence[int]) -> list[int]:
        """From the order of the operator's axes to N, C, spatial."""
        return calls.channels_first(values) if self.channels_last else list(values)

    def tensor(self, shape: Sequence[int]) -> Tensor:
        return Tensor(self.ordered(shape), self.dtype, "nhwc" if self.channels_last else "nchw")

    def window(self, kernel: Sequence[int], strides: Sequence[int]) -> Window:
        strides = self.ordered(strides)
        dilations = self.ordered(self.attributes.get("dilations") or [1] * len(strides))
        pad: calls.Pads | str = self.attributes["padding"].lower()
        if pad == "explicit":
            flat = self.attributes["explicit_paddings"]
            before, after = self.ordered(flat[0::2]), self.ordered(flat[1::2])
            pad = [(before[axis], after[axis]) for axis in range(2, len(strides))]
        return Window(kernel, strides[2:], dilations[2:], pad)


@dataclass(frozen=True)
class Operator:
    translate: Callable[[Use], list[Call]]
    small: Sequence[int] = ()  # the inputs that are arguments, whose values are needed


def _conv(op: str, depthwise: bool, use: Use) -> list[Call]:
    """Each of the three takes the shapes of x and of the filter first, in one way or another."""
    x, (*kernel, inputs, outputs) = list(use.inputs[0]), use.inputs[1]
    rank = len(kernel) + 2
    if len(x) == 2 and op == "conv_grad_input":  # the spatial sizes alone
        batch = use.inputs[2][0]
        x = [batch, *x, inputs] if use.channels_last else [batch, inputs, *x]
    while len(x) > rank:  # more than one axis for the batch
        x[:2] = [x[0] * x[1]]
    w = [inputs * outputs, 1, *kernel] if depthwise else [outputs, inputs, *kernel]
    window = use.window(kernel, use.attributes["strides"])
    return [calls.conv(use.tensor(x), w, window).gradient(op)]


def _pool(op: str, use: Use) -> list[Call]:
    """The V2 operators take the window as their last two inputs."""
    attributes = use.attributes
    fixed = "ksize" in attributes
    sizes, strides = (attributes["ksize"], attributes["strides"]) if fixed else use.inputs[-2:]
    x, (batch, depth, *kernel) = use.tensor(use.inputs[0]), use.ordered(sizes)
    if batch != 1 or (depth != 1 and op != "maxpool"):
        raise Inexpressible("its window spans the batch or the channels")
    if depth != 1:
        return [x.call("depth_maxpool", depth=depth)]
    return [calls.pool(op, x, use.window(kernel, strides))]


def _pad(use: Use) -> list[Call]:
    shape, pads, *value = use.inputs
    mode = use.attributes.get("mode", "constant").lower()
    return [calls.pad(Tensor(shape, use.dtype), pads, mode, *value)]


def _pad_gradient(use: Use) -> list[Call]:
    padded, pads = use.inputs
    shape = [size - sum(pads[axis]) for axis, size in enumerate(padded)]
    return [_pad(Use(use.attributes, use.dtype, [shape, pads]))[0].gradient()]


def _reduction(op: str, use: Use) -> list[Call]:
    shape, axes = use.inputs
    if "float" not in use.dtype or not isinstance(axes, list):
        return []
    return calls.reduction(op, Tensor(shape, use.dtype), axes)


def _softmax(op: str, use: Use) -> list[Call]:
    return [formulas.softmax(op, Tensor(use.inputs[0], use.dtype))]


def _activation(op: str, is_gradient: bool, use: Use) -> list[Call]:
    call = formulas.activation(op, Tensor(use.inputs[0], use.dtype))
    return [call.gradient() if is_gradient else call]


def _matmul(flags: Sequence[str], use: Use) -> list[Call]:
    a, b = (Tensor(shape, use.dtype) for shape in use.inputs)
    turns_a, turns_b = map(use.attributes.get, flags)
    return [formulas.matmul(formulas.transposed(a, turns_a), formulas.transposed(b, turns_b))]


def _operators() -> dict[str, Operator]:
    table = {
        "Pad": Operator(_pad, [1]),
        "PadV2": Operator(_pad, [1, 2]),
        "MirrorPad": Operator(_pad, [1]),
        "MirrorPadGrad": Operator(_pad_gradient, [1]),
        "Mean": Operator(partial(_reduction, "adaptive_avgpool"), [1]),
        "Max": Operator(partial(_reduction, "adaptive_maxpool"), [1]),
        "Softmax": Operator(partial(_softmax, "softmax")),
        "LogSoftmax": Operator(partial(_softmax, "log_softmax")),
        "MatMul": Operator(partial(_matmul, ["transpose_a", "transpose_b"])),
    }
    for name in ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"):
        table[name] = Operator(partial(_matmul, ["adj_x", "adj_y"]))
    for name in ("Relu", "Sigmoid", "Tanh", "Softplus"):
        table[name] = Operator(partial(_activation, name.lower(), False))
        table[f"{name}Grad"] = Operator(partial(_activation, name.lower(), True))
    pools: list[tuple[str, str, list[int]]] = [
        ("MaxPool MaxPool3D", "maxpool", []),
        ("MaxPoolV2", "maxpool", [1, 2]),
        ("MaxPoolWithArgmax", "maxpool_argmax", []),
        ("MaxPoolGrad MaxPool3DGrad", "maxpool_grad", []),
        ("MaxPoolGradV2", "maxpool_grad", [3, 4]),
        ("MaxPoolGradWithArgmax", "maxpool_grad_argmax", []),
        ("AvgPool AvgPool3D", "avgpool", []),
        ("AvgPoolGrad AvgPool3DGrad", "avgpool_grad", [0]),
    ]
    for names, op, small in pools:
        table.update(dict.fromkeys(names.split(), Operator(partial(_pool, op), small)))
    convolutions: list[tuple[str, str, list[int]]] = [
        ("Conv Conv2D Conv3D DepthwiseConv2dNative", "conv", []),
        ("Conv2DBackpropInputV2 Conv3DBackpropInput", "conv_grad_input", []),
        ("Conv2DBackpropInput Conv3DBackpropInputV2", "conv_grad_input", [0]),
        ("DepthwiseConv2dNativeBackpropInput", "conv_grad_input", [0]),
        ("Conv2DBackpropFilterV2 Conv3DBackpropFilter", "conv_grad_weight", []),
        ("Conv2DBackpropFilter Conv3DBackpropFilterV2", "conv_grad_weight", [1]),
        ("DepthwiseConv2dNativeBackpropFilter", "conv_grad_weight", [1]),
    ]
    for names, op, small in convolutions:
        for name in names.split():
            table[name] = Operator(partial(_conv, op, name.startswith("Depthwise")), small)
    return table


OPERATORS = _operators()
