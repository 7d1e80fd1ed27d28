"""The lines of a formula, and the tensors that they give."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from kerndiff.trace.lengths import Length, Lengths, Number, Shape, Untraceable, Varying, literal

OWN_NAME = re.compile(r"\b[tn]\d+\b")
TYPE_NAMES = {"float32": "f32", "float64": "f64", "float16": "f16", "bfloat16": "bf16"}
SIGNIFICANT_BITS = {"bf16": 8, "f16": 11, "f32": 24, "f64": 53}


def type_name(dtype: Any) -> str:
    """The formula's word for a type of floats; for any other type, PyTorch's."""
    name = str(dtype).removeprefix("torch.")
    return TYPE_NAMES.get(name, name)


class Form(NamedTuple):
    """The last thing that was done to give a value, by which a softmax or a variance is known."""

    kind: str
    source: "Value"
    other: "Value | None" = None
    axes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Value:
    """A tensor. One with no axes has an axis of 1 in the formula."""

    text: str
    shape: Shape
    form: Form | None = None
    indexes: frozenset[str] = frozenset()
    """The inputs of integers that it is made from."""

    def __str__(self) -> str:
        return self.text

    def axes(self, given: int | Sequence[int] | None) -> tuple[int, ...]:
        """None and an empty list stand for all."""
        rank = max(1, len(self.shape))
        listed = [given] if isinstance(given, int) else given or range(rank)
        return tuple(sorted({int(axis) % rank for axis in listed}))

    def made(self, kind: str) -> Form | None:
        return self.form if self.form and self.form.kind == kind else None


def text_of(operand: "Value | Number") -> str:
    return operand.text if isinstance(operand, Value) else literal(operand)


def listed(shape: Iterable[Length]) -> str:
    return ", ".join(map(str, shape)) or "1"


class Arguments:
    """A step's arguments, with a Value for each tensor. One that it lacks is None."""

    def __init__(self, name: str, named: dict[str, Any], shapes: list[Shape], dtype: Any) -> None:
        self.__dict__.update(named)
        self.operator = name
        self.result_shapes, self.result_type = shapes, type_name(dtype)

    def __getattr__(self, name: str) -> Any:
        return None

    @property
    def result(self) -> Shape:
        return self.result_shapes[0]


class Writer:
    def __init__(self, lengths: Lengths) -> None:
        self.lengths = lengths
        self.conditions: list[str] = []
        self.bounds: dict[str, Length] = {}
        """For an input of indexes, the axis that they are places along."""
        self._names: dict[str, str] = {}  # by the text that they stand for

    def _name(self, prefix: str, text: str) -> str:
        return self._names.setdefault(text, f"{prefix}{len(self._names) + 1}")

    def stored(self, text: str, shape: Shape, form: Form | None = None) -> Value:
        """A value on a line of its own, which a kernel may round to its tensors' type."""
        return Value(self._name("t", text), shape, form)

    def define_length(self, length: Length, text: str) -> None:
        if isinstance(length, Varying):
            self.lengths.define(length, self._name("n", text))

    def lines_for(self, texts: Iterable[str]) -> list[str]:
        """Those that the texts need."""
        needed = {name for text in texts for name in OWN_NAME.findall(text)}
        lines = []
        for text, name in reversed(self._names.items()):
            if name in needed:
                needed.update(OWN_NAME.findall(text))
                lines.append(f"{name} = {text}")
        return lines[::-1]

    def reshape(self, x: Value, shape: Sequence[Length]) -> Value:
        if (x.shape or (1,)) == (tuple(shape) or (1,)):
            return replace(x, shape=tuple(shape))
        keeps_form = x.form and x.form.axes and _without_ones(x.shape) == _without_ones(shape)
        text = f"reshape({x}, {listed(shape)})"
        return Value(text, tuple(shape), x.form if keeps_form else None, x.indexes)

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        now, text = list(range(len(order))), x.text
        for place, axis in enumerate(order):
            if (other := now.index(axis)) != place:
                text = f"transpose({text}, {place}, {other})"
                now[place], now[other] = axis, now[place]
        return Value(text, tuple(x.shape[axis] for axis in order), None, x.indexes)

    def full(self, value: Value | Number, shape: Shape) -> Value:
        if isinstance(value, Value) and value.shape == shape:
            return value
        indexes = value.indexes if isinstance(value, Value) else frozenset()
        return Value(f"broadcast_to({text_of(value)}, {listed(shape)})", shape, None, indexes)

    def reduce(self, function: str, x: Value, axes: Sequence[int], shape: Shape) -> Value:
        """`shape` is the result's, with or without axes of 1."""
        if function == "variance" and len(axes) > 1:
            kept = [axis for axis in range(len(x.shape)) if axis not in axes]
            lengths = [x.shape[axis] for axis in kept]
            count = self.lengths.product([x.shape[axis] for axis in axes])
            merged = self.reshape(self.permute(x, [*kept, *axes]), [*lengths, count])
            return self.reduce(function, merged, [len(kept)], shape)
        long = [axis for axis in axes if x.shape and x.shape[axis] != 1]
        if not long:
            alone = Value(f"({x} * 0)", x.shape) if function == "variance" else x
            return self.reshape(alone, shape)
        text = f"{function}({x}, {listed(long)}, keepdims=False)"
        if tuple(x.shape[axis] for axis in range(len(x.shape)) if axis not in long) != shape or (
            not shape
        ):
            text = f"reshape({text}, {listed(shape)})"
        return Value(text, shape, Form(function, x, axes=tuple(axes)))

    def take(self, x: Value, index: Value, axis: int, outside: Number = 0) -> Value:
        shape = (*x.shape[:axis], *(index.shape or (1,)), *x.shape[axis + 1 :])
        rest = f", {literal(outside)}" * (outside != 0)
        return Value(f"take({x}, {index}, {axis}{rest})", shape, None, x.indexes)


def _without_ones(shape: Sequence[Length]) -> list[Length]:
    return [length for length in shape if length != 1]


def kept(shape: Shape, axes: Sequence[int]) -> Shape:
    """The shape after a reduction that keeps its axes."""
    return tuple(1 if axis in axes else length for axis, length in enumerate(shape))


Written = Value | str | Sequence[Value | str | None]
"""A rule's outputs. A text is stored, and None is one that a formula cannot give."""
Rule = Callable[[Writer, Arguments], Written]
RULES: dict[str, Rule] = {}
AnyRule = TypeVar("AnyRule", bound=Rule)


def rule(names: str) -> Callable[[AnyRule], AnyRule]:
    def add(function: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


def refuse(a: Arguments, what: str) -> Untraceable:
    return Untraceable(f"it uses {a.operator} {what}")
