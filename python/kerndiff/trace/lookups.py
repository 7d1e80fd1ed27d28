"""Rules for the operators that read or add at the places that a tensor holds."""

from kerndiff.trace.elements import times_alpha
from kerndiff.trace.lengths import Length
from kerndiff.trace.writer import Arguments, Value, Writer, Written, refuse, rule


def _indexes_along(w: Writer, index: Value, length: Length) -> Value:
    w.bounds.update(dict.fromkeys(index.indexes, length))
    return index


@rule("embedding index_select index")
def _look_up(w: Writer, a: Arguments) -> Written:
    index, axis = (a.indices, 0) if a.operator == "embedding" else (a.index, a.dim)
    if a.operator == "index":
        *before, index = a.indices
        axis = len(before)
        if any(before) or len(a.result) != len(a.self.shape) + len(index.shape) - 1:
            raise refuse(a, "with a mask, or with several tensors")
    (axis,) = a.self.axes(axis)
    return w.reshape(w.take(a.self, _indexes_along(w, index, a.self.shape[axis]), axis), a.result)


@rule("gather")
def _gather(w: Writer, a: Arguments) -> Written:
    (axis,) = a.self.axes(a.dim)
    return f"take_along_axis({a.self}, {_indexes_along(w, a.index, a.self.shape[axis])}, {axis})"


@rule("index_add")
def _index_add(w: Writer, a: Arguments) -> Written:
    (axis,) = a.self.axes(a.dim)
    index = _indexes_along(w, a.index, a.self.shape[axis])
    terms = times_alpha(a, a.source)
    return f"{a.self} + add_at({terms}, {index}, {axis}, {a.self.shape[axis]})"


def _with_axis(w: Writer, x: Value, axis: int) -> Value:
    return w.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _is_at(w: Writer, index: Value, axis: int, length: Length) -> str:
    """With a new axis of that length: whether each place along it is the one that is named."""
    ones = [1] * (len(index.shape) - axis)
    places = w.reshape(Value(f"arange({length})", (length,)), (length, *ones))
    return f"{_with_axis(w, _indexes_along(w, index, length), axis)} == {places}"


@rule("one_hot")
def _one_hot(w: Writer, a: Arguments) -> Written:
    return _is_at(w, a.self, len(a.self.shape), a.result[-1])


@rule("scatter_add")
def _scatter_add(w: Writer, a: Arguments) -> Written:
    (axis,), shape = a.self.axes(a.dim), a.self.shape
    if a.index.shape != a.src.shape or shape != (
        *a.src.shape[:axis], shape[axis], *a.src.shape[axis + 1 :]
    ):  # fmt: skip
        raise refuse(a, "on a part of a tensor")
    chosen = _is_at(w, a.index, axis + 1, shape[axis])
    terms = f"where({chosen}, {_with_axis(w, a.src, axis + 1)}, 0)"
    return f"{a.self} + sum({terms}, {axis}, keepdims=False)"
