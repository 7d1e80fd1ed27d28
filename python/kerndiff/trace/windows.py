"""Rules for convolution, pooling and padding, which pick their cells with `take`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from kerndiff.trace.layers import per_channel, with_bias
from kerndiff.trace.lengths import Length, Shape, literal
from kerndiff.trace.writer import Arguments, Value, Writer, Written, refuse, rule


class Axis(NamedTuple):
    kernel: Length
    stride: Length
    dilation: Length
    pad: Length

    def cells(self, windows: Length) -> Value:
        """For each window and tap, its place in the input."""
        starts = (
            f"reshape(arange({windows}){f' * {self.stride}' * (self.stride != 1)}, {windows}, 1)"
        )
        taps = f"arange({self.kernel}){f' * {self.dilation}' * (self.dilation != 1)}"
        return Value(
            f"({starts} + {taps}{f' - {self.pad}' * (self.pad != 0)})", (windows, self.kernel)
        )

    @property
    def span(self) -> str:
        if isinstance(self.kernel, int) and isinstance(self.dilation, int):
            return str((self.kernel - 1) * self.dilation + 1)
        return f"(({self.kernel} - 1) * {self.dilation} + 1)"

    def windows(self, length: Length, ceil: bool) -> str:
        room = f"{length} + 2 * {self.pad} - {self.span} + {self.stride}"
        if all(isinstance(number, int) for number in self):
            kernel, stride, dilation, pad = map(int, self)
            past = 2 * pad - (kernel - 1) * dilation - 1
            # In ceil mode the last window must still start before the end of the input.
            past = min(past + stride - 1, pad - 1) if ceil else past
            room = f"{length} + {literal(past + stride)}"
        return room if self.stride == 1 else f"trunc(({room}) / {self.stride})"


def _each(given: Any, rank: int, default: Sequence[Length]) -> Sequence[Length]:
    values = [given] if isinstance(given, int) else [*(given or default)]
    return values * rank if len(values) == 1 else values


def _axes(a: Arguments, kernel: Sequence[Length], stride: Sequence[Length]) -> list[Axis]:
    rank = len(kernel)
    rest = _each(a.stride, rank, stride), _each(a.dilation, rank, [1]), _each(a.padding, rank, [0])
    return [Axis(*numbers) for numbers in zip(kernel, *rest, strict=True)]


def _windows(w: Writer, a: Arguments, axes: Sequence[Axis], outside: float) -> Value:
    """Each spatial axis becomes two: the windows and their taps."""
    x: Value = a.self
    outer = len(x.shape) - len(axes)
    for place, axis in enumerate(axes):
        windows = a.result[outer + place]
        w.define_length(windows, axis.windows(a.self.shape[outer + place], a.ceil_mode))
        x = w.take(x, axis.cells(windows), outer + 2 * place, outside)
    return x


def _convolve(w: Writer, a: Arguments, axes: Sequence[Axis]) -> Value:
    product, rank = w.lengths.product, len(axes)
    cells = _windows(w, a, axes, 0)
    taps, windows = range(3, 2 * rank + 2, 2), range(2, 2 * rank + 2, 2)
    depth, filters = product(a.weight.shape[1:]), product(a.weight.shape[:1], a.groups)
    columns = (a.result[0], a.groups, depth, product(a.result[2:]))
    matrix = w.reshape(w.permute(cells, [0, 1, *taps, *windows]), columns)
    weights = w.reshape(a.weight, (a.groups, filters, depth))
    return w.reshape(Value(f"{weights} @ {matrix}", (*columns[:2], filters, columns[3])), a.result)


def _convolve_transposed(w: Writer, a: Arguments, axes: Sequence[Axis]) -> Value:
    product, rank, (images, _, *lengths) = w.lengths.product, len(axes), a.self.shape
    channels, depth = product(a.weight.shape[:1], a.groups), product(a.weight.shape[1:])
    matrix = w.reshape(a.self, (images, a.groups, channels, product(lengths)))
    weights = w.permute(w.reshape(a.weight, (a.groups, channels, depth)), [0, 2, 1])
    terms = Value(f"{weights} @ {matrix}", (images, a.groups, depth, matrix.shape[3]))
    terms = w.reshape(terms, (*a.result[:2], *a.weight.shape[2:], *lengths))
    pairs = [axis for place in range(rank) for axis in (2 + rank + place, 2 + place)]
    text = w.permute(terms, [0, 1, *pairs]).text
    for place, (axis, extra) in enumerate(
        zip(axes, _each(a.output_padding, rank, [0]), strict=True)
    ):
        length = a.result[2 + place]
        reach = f"({lengths[place]} - 1) * {axis.stride} + {axis.span}"
        w.define_length(length, f"{reach} - 2 * {axis.pad} + {extra}")
        text = f"add_at({text}, {axis.cells(lengths[place])}, {2 + place}, {length})"
    return Value(text, a.result)


@rule("convolution")
def _convolution(w: Writer, a: Arguments) -> Written:
    axes = _axes(a, a.weight.shape[2:], [1])
    product = (_convolve_transposed if a.transposed else _convolve)(w, a, axes)
    return with_bias(w, product, per_channel(w, a.bias, a.result))


def _pooled(w: Writer, a: Arguments, function: str, outside: float) -> tuple[Value, list[Axis]]:
    rank = next(int(letter) for letter in a.operator if letter.isdigit())
    kernel = _each(a.kernel_size, rank, ())
    axes = _axes(a, kernel, kernel)
    cells = _windows(w, a, axes, outside)
    taps = range(len(cells.shape) - 2 * rank + 1, len(cells.shape), 2)
    return w.reduce(function, cells, taps, a.result), axes


@rule(" ".join(f"max_pool{rank}d max_pool{rank}d_with_indices" for rank in (1, 2, 3)))
def _max_pool(w: Writer, a: Arguments) -> Written:
    return [_pooled(w, a, "max", -math.inf)[0].text, None][: len(a.result_shapes)]


def _along_last(w: Writer, text: str, length: Length, axes_after: int) -> Value:
    return w.reshape(Value(text, (length,)), (length, *[1] * axes_after))


@rule("avg_pool1d avg_pool2d avg_pool3d")
def _average_pool(w: Writer, a: Arguments) -> Written:
    total, axes = _pooled(w, a, "sum", 0)
    counts = []
    for place, axis in enumerate(axes, -len(axes)):
        cells, length = axis.cells(a.result[place]), a.self.shape[place]
        margin = axis.pad if a.count_include_pad else 0
        inside = f"sum(({cells} >= -{margin}) & ({cells} < {length} + {margin}), 1, keepdims=False)"
        is_whole = not a.ceil_mode and margin == axis.pad
        counts.append(
            axis.kernel if is_whole else _along_last(w, inside, a.result[place], -1 - place)
        )
    return f"{total} / ({a.divisor_override or ' * '.join(map(str, counts))})"


@rule(" ".join(f"adaptive_{kind}_pool{rank}d" for kind in ("avg", "max") for rank in (1, 2, 3)))
def _adaptive_pool(w: Writer, a: Arguments) -> Written:
    x: Value = a.self
    averages, rank = "avg" in a.operator, int(a.operator[-2])
    for axis in range(len(x.shape) - rank, len(x.shape)):
        length, count, after = x.shape[axis], a.result[axis], len(x.shape) - axis - 1
        shape: Shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
        if count == 1:
            x = w.reduce("mean" if averages else "max", x, [axis], shape)
            continue
        cell, window = f"arange({length})", f"reshape(arange({count}), {count}, 1)"
        inside = Value(
            f"(({cell} + 1) * {count} > {window} * {length})"
            f" & ({cell} * {count} < ({window} + 1) * {length})",
            (count, length),
        )
        mask = w.reshape(inside, (count, length, *[1] * after))
        spread = w.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))
        cells = Value(
            f"where({mask}, {spread}, {0 if averages else '-inf'})",
            (*shape[: axis + 1], *x.shape[axis:]),
        )
        x = w.reduce("sum" if averages else "max", cells, [axis + 1], shape)
        if averages:
            taps = _along_last(w, f"sum({inside}, 1, keepdims=False)", count, after)
            x = Value(f"({x} / {taps})", shape)
    return [x.text, None][: len(a.result_shapes)]


@rule("unfold")
def _unfold(w: Writer, a: Arguments) -> Written:
    (axis,), rank = a.self.axes(a.dimension), len(a.self.shape)
    along, windows = Axis(a.size, a.step, 1, 0), a.result[a.dimension % len(a.self.shape)]
    w.define_length(windows, along.windows(a.self.shape[axis], ceil=False))
    cells = w.take(a.self, along.cells(windows), axis)
    return w.permute(cells, [*range(axis + 1), *range(axis + 2, rank + 1), axis + 1])


@rule("pad constant_pad_nd")
def _pad(w: Writer, a: Arguments) -> Written:
    x: Value = a.self
    for back, (before, after) in enumerate(zip(a.pad[::2], a.pad[1::2], strict=True), 1):
        axis = len(x.shape) - back
        length, padded, last = x.shape[axis], a.result[axis], f"({x.shape[axis]} - 1)"
        if before == after == 0:
            continue
        w.lengths.define(padded, f"({length} + {literal(before)} + {literal(after)})")
        place = f"(arange({padded}) - {literal(before)})"
        places = {
            "constant": place,
            "reflect": f"{last} - abs({last} - abs({place}))",
            "replicate": f"clip({place}, 0, {last})",
            "circular": f"{place} + {length} * (({place} < 0) - ({place} > {last}))",
        }.get(a.mode or "constant")
        if places is None:
            raise refuse(a, f"in the mode {a.mode}")
        x = w.take(x, Value(places, (padded,)), axis, a.value or 0)
    return x
