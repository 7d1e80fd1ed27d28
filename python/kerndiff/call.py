"""One operator call as Python sees it: kerndiff.h's constants and structs, without the data."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from kerndiff.link import READ_AXES

Axes = tuple[int, ...]
Family = Literal["pool", "conv", "pad", "adaptive", "depth"]
Layout = Literal["channels_first", "channels_last", "strided"]
Padding = Literal["explicit", "valid", "same_upper", "same_lower"]
Mode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]


class Status(IntEnum):
    OK = 0
    UNSUPPORTED = 1
    INVALID = 2
    FAILED = 3


class Window(NamedTuple):
    """What to pool or convolve. Each tuple has an entry for each spatial axis, outermost first."""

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


class Sizes(NamedTuple):
    """What to pool adaptively: the spatial size of x and dx, and that of y, argmax and dy."""

    size: Axes
    output_size: Axes


class Border(NamedTuple):
    """What to pad. Each tuple has an entry for every axis of x. The modes are numpy.pad's."""

    before: Axes
    after: Axes
    mode: Mode


@dataclass(frozen=True, eq=False, slots=True)
class Operator:
    name: str
    family: Family
    reduction: Literal["max", "avg", ""]
    inputs: tuple[str, ...]
    """With those that a call may lack: see Call.inputs."""
    outputs: tuple[str, ...]
    forward: str
    """The operator that this is the gradient of, or its own name."""

    @property
    def is_gradient(self) -> bool:
        return self.forward != self.name

    @property
    def variable(self) -> str:
        """The input that a gradient is taken for."""
        return self.outputs[0].removeprefix("d")


def _pooling(prefix: str, family: Family) -> list[Operator]:
    largest, indexed, mean = (prefix + name for name in ("maxpool", "maxpool_argmax", "avgpool"))
    return [
        Operator(largest, family, "max", ("x",), ("y",), largest),
        Operator(indexed, family, "max", ("x",), ("y", "argmax"), indexed),
        Operator(f"{largest}_grad", family, "max", ("x", "dy"), ("dx",), largest),
        Operator(f"{largest}_grad_argmax", family, "max", ("argmax", "dy"), ("dx",), indexed),
        Operator(mean, family, "avg", ("x",), ("y",), mean),
        Operator(f"{mean}_grad", family, "avg", ("dy",), ("dx",), mean),
    ]


# The tables below are in the order of kerndiff.h, where constants start at 1.
NUMBERED_OPERATORS = (
    *_pooling("", "pool"),
    Operator("conv", "conv", "", ("x", "w", "bias"), ("y",), "conv"),
    Operator("conv_grad_input", "conv", "", ("w", "dy"), ("dx",), "conv"),
    Operator("conv_grad_weight", "conv", "", ("x", "dy"), ("dw",), "conv"),
    Operator("pad", "pad", "", ("x", "value"), ("y",), "pad"),
    Operator("pad_grad", "pad", "", ("dy",), ("dx",), "pad"),
    *_pooling("adaptive_", "adaptive"),
    Operator("depth_maxpool", "depth", "max", ("x",), ("y",), "depth_maxpool"),
)
OPERATORS = {operator.name: operator for operator in NUMBERED_OPERATORS}
DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int32", "int64")
LAYOUTS: tuple[Layout, ...] = ("channels_first", "channels_last", "strided")
PADDINGS: tuple[Padding, ...] = ("explicit", "valid", "same_upper", "same_lower")
MODES: tuple[Mode, ...] = ("constant", "reflect", "symmetric", "edge", "wrap")

NO_BORDER = Border((), (), "constant")
LARGE = 1 << 15


def operators_of(*families: Family) -> str:
    """As words for `offers`."""
    return " ".join(op.name for op in NUMBERED_OPERATORS if op.family in families)


class Call(NamedTuple):
    op: Operator
    dtype: str
    layout: Layout
    rank: int
    """The number of spatial axes; 0 for padding."""
    shape: Axes
    """Of x and dx: N, C, spatial..."""
    output_shape: Axes
    """Of y, argmax and dy."""
    window: Window
    weight_shape: Axes = ()
    """Of w and dw: M, C / groups, kernel..."""
    groups: int = 0
    has_bias: bool = False
    depth: int = 0
    depth_stride: int = 0
    border: Border = NO_BORDER

    def forward(self) -> "Call":
        """The call that this one is the gradient of, or itself."""
        return Call(OPERATORS[self.op.forward], *self[1:]) if self.op.is_gradient else self

    @property
    def inputs(self) -> tuple[str, ...]:
        """Those of the operator's that this call has."""
        has = {"bias": self.has_bias, "value": self.border.mode == "constant"}
        return tuple(name for name in self.op.inputs if has.get(name, True))

    @property
    def blanks(self) -> tuple[str, ...]:
        """The forward pass's inputs that a gradient is not given: only their shapes matter."""
        return tuple(name for name in self.forward().inputs if name not in self.op.inputs)

    def shape_of(self, operand: str) -> Axes:
        shapes = {"x": self.shape, "w": self.weight_shape, "value": (1,)}
        shapes["bias"] = self.weight_shape[:1]
        return shapes.get(operand.removeprefix("d"), self.output_shape)

    @property
    def is_valid(self) -> bool:
        window, family = self.window, self.op.family
        if family in ("pad", "adaptive"):
            return True
        if family == "conv" and self.groups * self.weight_shape[1] != self.shape[1]:
            return False
        if family == "conv" and (self.groups < 1 or self.weight_shape[0] % self.groups):
            return False
        if family == "depth":
            divides = self.depth >= 1 and self.shape[1] % self.depth == 0
            return divides and self.depth == self.depth_stride and self.pools_only_depth
        steps = window.kernel + window.stride + window.dilation
        return min(steps) >= 1 and min(window.pad_before + window.pad_after) >= 0

    @property
    def pools_only_depth(self) -> bool:
        return set(self.window.kernel + self.window.stride) == {1}

    @property
    def is_large(self) -> bool:
        window = self.window
        lengths = window.stride + window.dilation + window.pad_before + window.pad_after
        shapes = self.shape, self.output_shape, self.weight_shape, window.kernel
        return max(*map(math.prod, shapes), *lengths) >= LARGE

    @property
    def has_wide_border(self) -> bool:
        """Whether the border needs more cells than some axis has."""
        before, after, mode = self.border
        spare = {"reflect": -1, "symmetric": 0, "wrap": 0}.get(mode)
        sides = zip(map(max, before, after), self.shape, strict=False)
        return spare is not None and any(pad > max(size + spare, 0) for pad, size in sides)

    @property
    def may_be_refused(self) -> bool:
        """Whether the call is invalid or empty, or has a window without an input cell or a wide
        border."""
        if not self.is_valid or 0 in self.shape + self.output_shape or self.has_wide_border:
            return True
        slides = self.op.family in ("pool", "conv")
        return slides and any(_misses_input(self.window, axis) for axis in range(self.rank))


def _misses_input(window: Window, axis: int) -> bool:
    size, dilation = window.size[axis], window.dilation[axis]
    reach = (window.kernel[axis] - 1) * dilation
    for index in range(window.output_size[axis]):
        start = index * window.stride[axis] - window.pad_before[axis]
        first_cell = start if start >= 0 else start % dilation
        if first_cell >= size or first_cell > start + reach:
            return True
    return False


_make = tuple.__new__  # a named tuple's own constructor takes three times as long


def read_call(fields: tuple[Any, ...]) -> Call:
    """From the members of a kd_shared_arguments."""
    (
        op, dtype, layout, padding, ceil_mode, count_pad, groups, has_bias, depth, depth_stride,
        mode, x_rank, y_rank, w_rank, rank, shape, output_shape, weight_shape, kernel, stride,
        dilation, pad_before, pad_after, before, after,
    ) = fields  # fmt: skip
    axes, spatial = READ_AXES[x_rank], READ_AXES[rank]
    shape, output_shape = axes(shape), READ_AXES[y_rank](output_shape)
    window = (
        shape[2:], output_shape[2:], spatial(kernel), spatial(stride), spatial(dilation),
        spatial(pad_before), spatial(pad_after), PADDINGS[padding - 1], ceil_mode != 0,
        count_pad != 0,
    )  # fmt: skip
    border = Border(axes(before), axes(after), MODES[mode - 1]) if mode else NO_BORDER
    call = (
        NUMBERED_OPERATORS[op - 1], DTYPES[dtype - 1], LAYOUTS[layout - 1], rank, shape,
        output_shape, _make(Window, window), READ_AXES[w_rank](weight_shape), groups,
        has_bias != 0, depth, depth_stride, border,
    )  # fmt: skip
    return _make(Call, call)
