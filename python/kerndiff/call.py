"""One operator call as Python sees it: kerndiff.h's constants and structs, without the data."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from kerndiff.link import READ_AXES, read_name
from kerndiff.operators import FORMULAS, NUMBERED, OPERATORS, Operator, Variable

Axes = tuple[int, ...]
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


class Operand(NamedTuple):
    """A tensor of a formula's call."""

    name: str
    dtype: str
    shape: Axes


# The tables below are in the order of kerndiff.h, where constants start at 1.
DTYPES = ("float32", "float64", "float16", "bfloat16", "int8", "uint8", "int32", "int64")
LAYOUTS: tuple[Layout, ...] = ("channels_first", "channels_last", "strided")
PADDINGS: tuple[Padding, ...] = ("explicit", "valid", "same_upper", "same_lower")
MODES: tuple[Mode, ...] = ("constant", "reflect", "symmetric", "edge", "wrap")

NO_BORDER = Border((), (), "constant")
NO_WINDOW = Window((), (), (), (), (), (), (), "explicit", False, False)
LARGE = 1 << 15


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
    # A formula's call has these in place of all from `rank` on. Dense counts as channels first.
    operands: tuple[Operand, ...] = ()
    variables: tuple[tuple[str, float], ...] = ()

    def forward(self) -> "Call":
        """The call that this one is the gradient of, or itself."""
        return Call(OPERATORS[self.op.forward], *self[1:]) if self.op.is_gradient else self

    @property
    def inputs(self) -> tuple[str, ...]:
        """Those of the operator's that this call has."""
        if self.operands:
            return self._present(self.op.inputs)
        has = {"bias": self.has_bias, "value": self.border.mode == "constant"}
        return tuple(name for name in self.op.inputs if has.get(name, True))

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._present(self.op.outputs) if self.operands else self.op.outputs

    def _present(self, names: tuple[str, ...]) -> tuple[str, ...]:
        present = {operand.name for operand in self.operands}
        return tuple(name for name in names if name in present)

    def _operand(self, name: str) -> Operand:
        return next(operand for operand in self.operands if operand.name == name)

    def dtype_of(self, operand: str) -> str:
        if self.operands:
            return self._operand(operand).dtype
        return "int64" if operand == "argmax" else self.dtype

    @property
    def blanks(self) -> tuple[str, ...]:
        """The forward pass's inputs that a gradient is not given: only their shapes matter."""
        return tuple(name for name in self.forward().inputs if name not in self.op.inputs)

    def shape_of(self, operand: str) -> Axes:
        if self.operands:
            return self._operand(operand).shape
        shapes = {"x": self.shape, "w": self.weight_shape, "value": (1,)}
        shapes["bias"] = self.weight_shape[:1]
        return shapes.get(operand.removeprefix("d"), self.output_shape)

    @property
    def is_valid(self) -> bool:
        window, family = self.window, self.op.family
        if family in ("pad", "adaptive", "formula"):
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
        if self.operands:
            return max(math.prod(operand.shape) for operand in self.operands) >= LARGE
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
        NUMBERED[op], DTYPES[dtype - 1], LAYOUTS[layout - 1], rank, shape,
        output_shape, _make(Window, window), READ_AXES[w_rank](weight_shape), groups,
        has_bias != 0, depth, depth_stride, border, (), (),
    )  # fmt: skip
    return _make(Call, call)


def read_named_call(
    fields: tuple[Any, ...], formula: tuple[Any, ...], operands: Sequence[Operand]
) -> Call:
    """From the members of a kd_shared_arguments and of a kd_shared_formula."""
    dtype, layout = DTYPES[fields[1] - 1], LAYOUTS[fields[2] - 1]
    name, count, *pairs = formula
    values = dict(zip(map(read_name, pairs[: 2 * count : 2]), pairs[1::2], strict=False))
    op = FORMULAS.get(read_name(name))
    if op is None:
        raise NotImplementedError(f"it takes no {read_name(name)}")
    # A stored finding may bring an earlier form of the user's formula.
    unknown = {operand.name for operand in operands} - {*op.inputs, *op.outputs}
    declared = [Variable(name, True, "") for name in values] if op.is_traced else op.variables
    if unknown or values.keys() != {variable.name for variable in declared}:
        raise NotImplementedError(f"this call is of another formula named {op.name}")
    variables = tuple(
        (name, int(values[name]) if is_integer else values[name])
        for name, is_integer, _ in declared
    )
    return Call(op, dtype, layout, 0, (), (), NO_WINDOW, operands=(*operands,), variables=variables)
