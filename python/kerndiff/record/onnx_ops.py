"""ONNX's operators, as calls."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from . import calls, formulas
from .calls import Call, Inexpressible, Tensor, Window

AUTO_PADS = {"VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


@dataclass(frozen=True)
class Node:
    attributes: Mapping[str, Any]
    inputs: Sequence[str]  # one that is left out has no name
    outputs: Sequence[str]
    tensors: Mapping[str, Tensor]  # whose shapes are known
    constants: Mapping[str, Any]
    version: int  # of the operator set

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and bool(self.inputs[index])

    def tensor(self, index: int) -> Tensor:
        if self.inputs[index] not in self.tensors:
            raise Inexpressible("a shape is unknown; --dim gives the sizes of symbolic axes")
        return self.tensors[self.inputs[index]]

    def optional(self, index: int) -> Tensor | None:
        return self.tensor(index) if self.has(index) else None

    def number(self, name: str, default: float) -> float:
        """An attribute is a float of 32 bits, and the exporter was given its shortest text."""
        value = self.attributes.get(name, default)
        texts = (f"{value:.{digits}g}" for digits in range(1, 10))
        return next(float(t) for t in texts if _single(float(t)) == _single(value) or t == "nan")

    def argument(self, name: str, index: int, default: Any = None) -> Any:
        """Later operator sets have made inputs of many attributes."""
        if not self.has(index):
            return self.attributes.get(name, default)
        if self.inputs[index] not in self.constants:
            raise Inexpressible(f"its `{name}` is no constant of the model file")
        return self.constants[self.inputs[index]].ravel().tolist()

    def window(self, kernel: Sequence[int]) -> Window:
        get, rank = self.attributes.get, len(kernel)
        pad = AUTO_PADS.get(get("auto_pad", "")) or _pairs(get("pads") or [0] * 2 * rank)
        return Window(kernel, get("strides") or [1], get("dilations") or [1], pad)


def _single(value: float) -> float:
    return ctypes.c_float(value).value


def _pairs(flat: Sequence[int]) -> calls.Pads:
    half = len(flat) // 2
    return [(flat[axis], flat[half + axis]) for axis in range(half)]


def _conv(node: Node) -> list[Call]:
    w = node.tensor(1).shape
    return [calls.conv(node.tensor(0), w, node.window(w[2:]), node.has(2))]


def _conv_transpose(node: Node) -> list[Call]:
    x, w = node.tensor(0), node.tensor(1).shape
    window, rank = node.window(w[2:]), len(w) - 2
    strides = calls.per_axis(window.stride, rank)
    extra = node.attributes.get("output_padding") or [0] * rank
    asked = node.attributes.get("output_shape", [])[-rank:]
    size, pads = [], []
    for axis, span in enumerate(window.spans()):
        full = (x.shape[2 + axis] - 1) * strides[axis] + span + extra[axis]
        if asked or window.pad in ("same", "same_lower"):
            size.append(asked[axis] if asked else x.shape[2 + axis] * strides[axis])
            total = max(0, full - size[-1])
            before = total // 2 if window.pad == "same" else total - total // 2
            pads.append((before, total - before))
        else:
            pads.append((0, 0) if isinstance(window.pad, str) else window.pad[axis])
            size.append(full - sum(pads[-1]))
    y = Tensor([x.shape[0], w[1] * node.attributes.get("group", 1), *size], x.dtype)
    return [calls.conv_under(y, x.shape, w, replace(window, pad=pads)).gradient("conv_grad_input")]


def _pool(op: str, node: Node) -> list[Call]:
    if any(node.outputs[1:]):
        op = "maxpool_argmax"
    get, window = node.attributes.get, node.window(node.attributes["kernel_shape"])
    ceil = bool(get("ceil_mode")) and window.pad not in ("same", "same_lower")
    return [calls.pool(op, node.tensor(0), window, ceil, bool(get("count_include_pad")))]


def _global_pool(op: str, node: Node) -> list[Call]:
    return [calls.adaptive_pool(op, node.tensor(0), [1])]


def _reduction(op: str, node: Node) -> list[Call]:
    try:
        x, axes = node.tensor(0), node.argument("axes", 1, [])
    except Inexpressible:
        return []  # most reductions are no pools
    return calls.reduction(op, x, axes) if "float" in x.dtype else []


def _pad(node: Node) -> list[Call]:
    x = node.tensor(0)
    given = _pairs(node.argument("pads", 1, node.attributes.get("paddings")))
    pads = [(0, 0)] * len(x.shape)
    for index, axis in enumerate(node.argument("axes", 3, range(len(pads)))):
        pads[axis] = given[index]
    mode = node.attributes.get("mode", "constant")
    value = node.argument("value", 2, 0) if mode == "constant" else 0
    return [calls.pad(x, pads, mode, (value or [0])[0] if isinstance(value, list) else value)]


def _activation(op: str, node: Node) -> list[Call]:
    is_tanh = node.attributes.get("approximate") == "tanh"
    return [formulas.activation("gelu_tanh" if is_tanh else op, node.tensor(0))]


def _softmax(op: str, node: Node) -> list[Call]:
    x = node.tensor(0)
    if node.version >= 13:
        return [formulas.softmax(op, x, node.attributes.get("axis", -1))]
    axis = node.attributes.get("axis", 1)  # all axes from it on make one row
    return [formulas.softmax(op, replace(x, shape=[*x.shape[:axis], math.prod(x.shape[axis:])]))]


def _norm(op: str, node: Node) -> list[Call]:
    axis, eps = node.attributes.get("axis", -1), node.number("epsilon", 1e-5)
    return [formulas.norm(op, node.tensor(0), axis, eps, node.optional(1), node.optional(2))]


def _group_norm(node: Node) -> list[Call]:
    groups, eps = node.attributes["num_groups"], node.number("epsilon", 1e-5)
    return [formulas.group_norm(node.tensor(0), groups, eps, node.optional(1), node.optional(2))]


def _gemm(node: Node) -> list[Call]:
    get, c = node.attributes.get, node.optional(2)
    a, b = formulas.transposed(node.tensor(0), get("transA")), node.tensor(1)
    alpha, beta = node.number("alpha", 1), node.number("beta", 1)
    is_bias = c is None or (beta == 1 and list(c.shape) == [b.shape[0]])
    if get("transB") and not get("transA") and alpha == 1 and is_bias:
        return [formulas.linear(a, b, c)]
    return [formulas.gemm(a, formulas.transposed(b, get("transB")), alpha, beta if c else 0)]


OPERATORS: dict[str, Callable[[Node], list[Call]]] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": partial(_pool, "maxpool"),
    "AveragePool": partial(_pool, "avgpool"),
    "GlobalMaxPool": partial(_global_pool, "adaptive_maxpool"),
    "GlobalAveragePool": partial(_global_pool, "adaptive_avgpool"),
    "ReduceMax": partial(_reduction, "adaptive_maxpool"),
    "ReduceMean": partial(_reduction, "adaptive_avgpool"),
    "Pad": _pad,
    "Relu": partial(_activation, "relu"),
    "Sigmoid": partial(_activation, "sigmoid"),
    "Tanh": partial(_activation, "tanh"),
    "Softplus": partial(_activation, "softplus"),
    "Gelu": partial(_activation, "gelu"),
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
    "LayerNormalization": partial(_norm, "layer_norm"),
    "RMSNormalization": partial(_norm, "rms_norm"),
    "GroupNormalization": _group_norm,
    "MatMul": lambda node: [formulas.matmul(node.tensor(0), node.tensor(1))],
    "Gemm": _gemm,
}
