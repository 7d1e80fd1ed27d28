"""What a Python function can do to its caller that no array of values shows."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

from kerndiff.adapter import Scope, WrongResult
from kerndiff.call import Call

RESHAPED = "it changed the shape, strides or type of its input"
REUSED = "its result shares memory with that of an earlier call, which is thus overwritten"
KEPT_RESULTS = 4


class View(NamedTuple):
    """Where a tensor's elements are. It keeps them alive, so that no other can get their place."""

    tensor: Any
    form: object
    start: int
    end: int

    def overlaps(self, other: "View") -> bool:
        return max(self.start, other.start) < min(self.end, other.end)


class SideEffects:
    """Runs a user's function. `view_of` gives None for what is no tensor."""

    def __init__(self, view_of: Callable[[Any], View | None]) -> None:
        self._view_of = view_of
        self._earlier: deque[View] = deque(maxlen=KEPT_RESULTS)

    def run(self, body: CodeType, variables: Scope, call: Call) -> None:
        inputs = {name: view for name in call.inputs if (view := self._view_of(variables[name]))}
        exec(body, variables)
        views = filter(None, (self._view_of(variables[name]) for name in call.outputs))
        self.check(inputs, [*views], call)

    def check(self, inputs: Mapping[str, View], views: Sequence[View], call: Call) -> None:
        """After a call, from the views that its inputs had before it and those of its results."""
        for name, before in inputs.items():
            after = self._view_of(before.tensor)
            if after is None or after[1:] != before[1:]:
                raise WrongResult(f"{RESHAPED} {name}")
        # A result may be a view of an input, whose memory serves the next call too.
        results = [view for view in views if not any(map(view.overlaps, inputs.values()))]
        if any(view.overlaps(earlier) for view in results for earlier in self._earlier):
            raise WrongResult(REUSED)
        if not call.is_large:
            self._earlier.extend(results)


def strided_view(tensor: Any, start: int, strides: tuple[int, ...], itemsize: int) -> View:
    """The strides are in bytes."""
    shape = tuple(tensor.shape)
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low = start + sum(reach for reach in reaches if reach < 0)
    end = low + sum(map(abs, reaches)) + itemsize if all(shape) else low
    return View(tensor, (shape, strides, tensor.dtype), low, end)
