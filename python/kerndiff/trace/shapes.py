"""Rules for the operators that move elements about, or work along axes."""

import math
import re
from dataclasses import replace

from kerndiff.trace.elements import reduction_of
from kerndiff.trace.lengths import Length, Number, Varying, first, literal
from kerndiff.trace.recording import RESHAPES
from kerndiff.trace.writer import (
    RULES,
    SIGNIFICANT_BITS,
    Arguments,
    Value,
    Writer,
    Written,
    refuse,
    rule,
)

MOST_PARTS = 8  # of one concatenate


@rule(f"{RESHAPES} unflatten view_as reshape_as clone contiguous lift_fresh lift_fresh_copy")
def _reshape(w: Writer, a: Arguments) -> Written:
    if a.dtype:
        raise refuse(a, "to read bits as another type")
    w.lengths.product(a.self.shape)
    return w.reshape(a.self, a.result)


@rule("detach")
def _detach(w: Writer, a: Arguments) -> Written:
    x: Value = a.self
    is_constant = a.result_type not in SIGNIFICANT_BITS or re.match(r"broadcast_to\(\d", x.text)
    return x if is_constant else replace(x, text=f"detach({x})")


@rule("expand")
def _expand(w: Writer, a: Arguments) -> Written:
    return w.full(a.self, a.result)


@rule("broadcast_in_dim")
def _broadcast(w: Writer, a: Arguments) -> Written:
    lengths = dict(zip(a.broadcast_dimensions, a.self.shape, strict=True))
    lined_up = [lengths.get(axis, 1) for axis in range(len(a.result))]
    return w.full(w.reshape(a.self, lined_up), a.result)


@rule("permute t transpose")
def _permute(w: Writer, a: Arguments) -> Written:
    rank = len(a.self.shape)
    order = [axis % rank for axis in a.dims or a.permutation or range(rank)]
    if rank > 1 and a.dims is None and a.permutation is None:
        one, other = (0, 1) if a.operator == "t" else (a.dim0, a.dim1)
        order[one], order[other] = order[other], order[one]
    return w.permute(a.self, order)


def _place(given: Number | None, length: Length) -> str:
    """A place that may count from the end."""
    if not given or first(given) + first(length) <= 0:
        return "0"
    return f"{length} + {literal(given)}" if first(given) < 0 else literal(given)


def _cut(w: Writer, x: Value, axis: int, start: str, count: Length, step: Number = 1) -> Value:
    if count == x.shape[axis]:
        return x
    places = f"arange({count}){f' * {literal(step)}' * (step != 1)}{f' + {start}' * (start != '0')}"
    if not isinstance(count, Varying) and isinstance(x.shape[axis], Varying):
        last = f"{start} + {literal(step)} * {count - 1}"
        w.conditions.append(f"{last} < {x.shape[axis]} and {start} >= 0")
    return w.take(x, Value(places, (count,)), axis)


@rule("slice")
def _slice(w: Writer, a: Arguments) -> Written:
    (axis,) = a.self.axes(a.dim)
    return _cut(w, a.self, axis, _place(a.start, a.self.shape[axis]), a.result[axis], a.step)


@rule("select")
def _select(w: Writer, a: Arguments) -> Written:
    (axis,) = a.self.axes(a.dim)
    return w.reshape(_cut(w, a.self, axis, _place(a.index, a.self.shape[axis]), 1), a.result)


@rule("split split_with_sizes chunk unbind")
def _split(w: Writer, a: Arguments) -> Written:
    (axis,), start, parts = a.self.axes(a.dim), "0", []
    for shape in a.result_shapes:
        count = 1 if a.operator == "unbind" else shape[axis]
        parts.append(w.reshape(_cut(w, a.self, axis, start, count), shape))
        start = f"{start} + {count}".removeprefix("0 + ")
    w.conditions.append(f"{start} == {a.self.shape[axis]}")
    return parts


@rule("repeat")
def _tile(w: Writer, a: Arguments) -> Written:
    x = w.reshape(a.self, (*[1] * (len(a.result) - len(a.self.shape)), *a.self.shape))
    for axis, times in enumerate(a.repeats):
        before, after = x.shape[:axis], x.shape[axis:]
        if times != 1:
            copies = w.full(w.reshape(x, (*before, 1, *after)), (*before, times, *after))
            x = w.reshape(copies, (*before, w.lengths.product([times, after[0]]), *after[1:]))
    return x


@rule("roll")
def _roll(w: Writer, a: Arguments) -> Written:
    x: Value = a.self if a.dims else w.reshape(a.self, [w.lengths.product(a.self.shape)])
    for shift, given in zip(a.shifts, a.dims or [0], strict=True):
        (axis,) = x.axes(given)
        length = x.shape[axis]
        place = f"(arange({length}) - ({literal(shift)} % {length} + {length}) % {length})"
        x = w.take(x, Value(f"{place} + ({place} < 0) * {length}", (length,)), axis)
    return w.reshape(x, a.result)


@rule("slice_scatter select_scatter")
def _write_part(w: Writer, a: Arguments) -> Written:
    (axis,), whole = a.self.axes(a.dim), a.self.shape
    count = 1 if a.operator == "select_scatter" else a.src.shape[axis]
    start = _place(a.start or a.index, whole[axis])
    places = f"arange({count}) * {literal(a.step or 1)} + {start}"
    part = w.reshape(a.src, (*whole[:axis], count, *whole[axis + 1 :]))
    marks = f"add_at({w.full(1, (count,))}, {places}, 0, {whole[axis]})"
    inside = w.reshape(Value(marks, (whole[axis],)), (whole[axis], *[1] * (len(whole) - axis - 1)))
    return f"where({inside}, add_at({part}, {places}, {axis}, {whole[axis]}), {a.self})"


@rule("cat")
def _concatenate(w: Writer, a: Arguments) -> Written:
    parts = [x for x in a.tensors if 0 not in x.shape]
    (axis,) = parts[0].axes(a.dim)
    w.lengths.define(a.result[axis], f"({' + '.join(str(x.shape[axis]) for x in parts)})")
    texts = [str(x) for x in parts]
    while len(texts) > 1:
        joined = f"concatenate([{', '.join(texts[:MOST_PARTS])}], {axis})"
        texts[:MOST_PARTS] = [joined]
    return texts[0]


@rule("flip")
def _flip(w: Writer, a: Arguments) -> Written:
    x: Value = a.self
    for axis in x.axes(a.dims):
        length = x.shape[axis]
        x = w.take(x, Value(f"{length} - 1 - arange({length})", (length,)), axis)
    return x


@rule("tril triu")
def _triangle(w: Writer, a: Arguments) -> Written:
    rows, columns = a.self.shape[-2:]
    sign = "<=" if a.operator == "tril" else ">="
    distance = f"arange({columns}) - reshape(arange({rows}), {rows}, 1)"
    return f"where({distance} {sign} {literal(a.diagonal)}, {a.self}, 0)"


def _axes(a: Arguments) -> tuple[int, ...]:
    axes: tuple[int, ...] = a.self.axes(a.dims if a.dim is None else a.dim)
    return axes


def _stored(w: Writer, value: Value) -> Value:
    return w.stored(value.text, value.shape, value.form)


def _count(w: Writer, x: Value, axes: tuple[int, ...]) -> Length:
    return w.lengths.product([x.shape[axis] for axis in axes if x.shape])


@rule("sum mean")
def _sum(w: Writer, a: Arguments) -> Written:
    axes, squares = _axes(a), a.self.made("square")
    centred = squares.source.made("difference") if squares else None
    if centred and centred.other and reduction_of(centred.other, "mean", centred.source) == axes:
        variance = w.reduce("variance", centred.source, axes, a.result)
        return variance.text + f" * {_count(w, a.self, axes)}" * (a.operator == "sum")
    total = w.reduce(a.operator, a.self, axes, a.result)
    return total if "int" in a.result_type else _stored(w, total)


@rule("amax amin logsumexp")
def _reduce(w: Writer, a: Arguments) -> Written:
    return _stored(w, w.reduce(a.operator.removeprefix("a"), a.self, _axes(a), a.result))


@rule("prod")
def _product(w: Writer, a: Arguments) -> Written:
    x = a.self if a.dim is not None else w.reshape(a.self, [w.lengths.product(a.self.shape)])
    (axis,) = x.axes(a.dim)
    running = Value(f"cumprod({x}, {axis})", x.shape)
    return w.reshape(_cut(w, running, axis, f"{x.shape[axis]} - 1", 1), a.result).text


@rule("any all")
def _any(w: Writer, a: Arguments) -> Written:
    truths = Value(f"({a.self} != 0)", a.self.shape)
    return w.reduce("max" if a.operator == "any" else "min", truths, _axes(a), a.result).text


def _winners(w: Writer, a: Arguments, function: str) -> Value:
    x = a.self if a.dim is not None else w.reshape(a.self, [w.lengths.product(a.self.shape)])
    return Value(f"{function}({x}, {x.axes(a.dim)[0]})", a.result)


@rule("argmax argmin")
def _argmax(w: Writer, a: Arguments) -> Written:
    return _winners(w, a, a.operator)


@rule("max min")
def _extreme(w: Writer, a: Arguments) -> Written:
    if a.other is not None:
        return RULES[f"{a.operator}imum"](w, a)
    largest = _stored(w, w.reduce(a.operator, a.self, _axes(a), a.result))
    return [largest, _winners(w, a, f"arg{a.operator}")][: len(a.result_shapes)]


@rule("var std var_mean std_mean")
def _variance(w: Writer, a: Arguments) -> Written:
    axes = _axes(a)
    count = _count(w, a.self, axes)
    lost = next((x for x in (a.correction, a.unbiased) if x is not None), 1)
    text = w.reduce("variance", a.self, axes, a.result).text
    if lost:
        w.conditions.append(f"{count} > {literal(lost)}")
        text += f" * ({count} / ({count} - {literal(lost)}))"
    spread = f"sqrt({text})" if a.operator.startswith("std") else text
    return [spread, w.reduce("mean", a.self, axes, a.result).text][: len(a.result_shapes)]


@rule("linalg_vector_norm")
def _norm(w: Writer, a: Arguments) -> Written:
    order, x = a.ord, a.self
    if order == 0:
        raise refuse(a, "to count")
    if math.isinf(order):
        sizes = Value(f"abs({x})", x.shape)
        return w.reduce("max" if order > 0 else "min", sizes, _axes(a), a.result).text
    powers = Value(f"{x} * {x}" if order == 2 else f"abs({x}) ** {literal(order)}", x.shape)
    return f"{w.reduce('sum', powers, _axes(a), a.result)} ** {literal(1 / order)}"


@rule("softmax _softmax _safe_softmax log_softmax _log_softmax cumsum cumprod")
def _along(w: Writer, a: Arguments) -> Written:
    function = a.operator.removeprefix("_safe").removeprefix("_")
    return f"{function}({a.self}, {_axes(a)[0]})"
