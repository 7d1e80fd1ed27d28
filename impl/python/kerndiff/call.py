"""One operator call as Python sees it: kerndiff.h's constants and structs, without the data."""

import math
from enum import IntEnum
from typing import Literal, NamedTuple

Axes = tuple[int, ...]
Layout = Literal["channels_first", "channels_last", "strided"]
Padding = Literal["explicit", "valid", "same_upper", "same_lower"]


class Status(IntEnum):
    OK = 0
    UNSUPPORTED = 1
    INVALID = 2
    FAILED = 3


class Window(NamedTuple):
    """What to pool. Each tuple has one entry for each spatial axis, the outermost first."""

    size: Axes
    """The spatial size of x and dx."""
    output_size: Axes
    """The spatial size of y, argmax and dy."""
    kernel: Axes
    stride: Axes
    dilation: Axes
    pad_before: Axes
    pad_after: Axes
    padding: Padding
    """As the caller asked; pad_before and pad_after are filled in either way."""
    ceil_mode: bool
    count_pad: bool
    """An average divides by padded cells too."""


class Operator(NamedTuple):
    name: str
    reduction: Literal["max", "avg"]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    forward: str
    """The operator that this is the gradient of, or its own name."""

    @property
    def is_gradient(self) -> bool:
        return self.forward != self.name


# The tables below are in the order of kerndiff.h, where constants start at 1.
OPERATORS = {
    operator.name: operator
    for operator in (
        Operator("maxpool", "max", ("x",), ("y",), "maxpool"),
        Operator("maxpool_argmax", "max", ("x",), ("y", "argmax"), "maxpool_argmax"),
        Operator("maxpool_grad", "max", ("x", "dy"), ("dx",), "maxpool"),
        Operator("maxpool_grad_argmax", "max", ("argmax", "dy"), ("dx",), "maxpool_argmax"),
        Operator("avgpool", "avg", ("x",), ("y",), "avgpool"),
        Operator("avgpool_grad", "avg", ("dy",), ("dx",), "avgpool"),
    )
}
DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int32", "int64")
LAYOUTS: tuple[Layout, ...] = ("channels_first", "channels_last", "strided")
PADDINGS: tuple[Padding, ...] = ("explicit", "valid", "same_upper", "same_lower")
TENSORS = ("x", "y", "argmax", "dy", "dx")

LARGE = 1 << 15


class Call(NamedTuple):
    op: Operator
    dtype: str
    layout: Layout
    rank: int
    """The number of spatial axes."""
    shape: Axes
    """Of x and dx: N, C, spatial..."""
    window: Window

    def forward(self) -> "Call":
        """The call that this one is the gradient of, or itself."""
        return Call(OPERATORS[self.op.forward], *self[1:]) if self.op.is_gradient else self

    @property
    def pooled_shape(self) -> Axes:
        return self.shape[:2] + self.window.output_size

    @property
    def is_valid(self) -> bool:
        window = self.window
        steps = window.kernel + window.stride + window.dilation
        return min(steps) >= 1 and min(window.pad_before + window.pad_after) >= 0

    @property
    def is_large(self) -> bool:
        window = self.window
        lengths = window.stride + window.dilation + window.pad_before + window.pad_after
        return max(math.prod(self.shape), math.prod(window.kernel), *lengths) >= LARGE

    @property
    def may_be_refused(self) -> bool:
        """Whether the call is invalid, has no window, or has one without an input cell."""
        if not self.is_valid or 0 in self.pooled_shape:
            return True
        return any(_misses_input(self.window, axis) for axis in range(self.rank))


def _misses_input(window: Window, axis: int) -> bool:
    size, dilation = window.size[axis], window.dilation[axis]
    reach = (window.kernel[axis] - 1) * dilation
    for index in range(window.output_size[axis]):
        start = index * window.stride[axis] - window.pad_before[axis]
        first_cell = start if start >= 0 else start % dilation
        if first_cell >= size or first_cell > start + reach:
            return True
    return False
