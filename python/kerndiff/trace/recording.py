"""One run of PyTorch code as a list of steps, none of which writes in place."""

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

from kerndiff.trace.lengths import Untraceable

MOST_STEPS = 20_000
MOST_CONSTANTS = 64
RESHAPES = "view reshape _unsafe_view unsqueeze squeeze flatten alias detach"


class Result(NamedTuple):
    """Where a tensor came from."""

    step: int
    output: int


class Step(NamedTuple):
    name: str
    arguments: dict[str, Any]
    """By the names of the operator's schema, with a Result for each tensor."""
    shapes: list[list[int]]
    dtypes: list[Any]
    origin: str
    """The operator that the code itself called."""


class View(NamedTuple):
    parent: Any
    step: Step
    output: int


def _tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


def _storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def _by_name(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """A tensor that comes first is always called `self`, and a later `self` is `self_`."""
    named = {}
    for place, argument in enumerate(operator._schema.arguments):
        default = argument.default_value if argument.has_default_value() else None
        value = args[place] if place < len(args) else kwargs.get(argument.name, default)
        is_first = place == 0 and isinstance(value, torch.Tensor)
        name = "self_" if place and argument.name == "self" else argument.name
        named["self" if is_first else name] = value
    return named


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Under inference mode it sees whole operators, such as `linear`, and breaks down those that
    are not `known`."""

    def __init__(self, known: Container[str]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.changed: set[str] = set()
        """The inputs that were written to."""
        self._known = known
        self._origin = ""
        self._results: dict[int, tuple[Any, Result]] = {}  # the tensor, so that its id stays
        self._views: dict[int, View] = {}

    def add_input(self, name: str, tensor: Any) -> None:
        self._views.pop(id(tensor), None)
        self._results[id(tensor)] = tensor, self._add("input", {"name": name}, [tensor])

    def shares_input(self, tensor: Any) -> bool:
        while id(tensor) in self._views:
            tensor = self._views[id(tensor)].parent
        return self.steps[self.result_of(tensor).step].name == "input"

    def _add(self, name: str, arguments: dict[str, Any], outputs: Sequence[Any]) -> Result:
        if len(self.steps) == MOST_STEPS:
            raise Untraceable(f"it takes more than {MOST_STEPS} steps")
        shapes, dtypes = [[*x.shape] for x in outputs], [x.dtype for x in outputs]
        self.steps.append(Step(name, arguments, shapes, dtypes, self._origin or name))
        return Result(len(self.steps) - 1, 0)

    def result_of(self, tensor: Any) -> Result:
        """A view is taken again if its parent has been written to."""
        if view := self._views.get(id(tensor)):
            parent = self.result_of(view.parent)
            if parent != view.step.arguments["self"]:
                step = view.step._replace(arguments={**view.step.arguments, "self": parent})
                self.steps.append(step)
                self._views[id(tensor)] = view._replace(step=step)
                self._results[id(tensor)] = tensor, Result(len(self.steps) - 1, view.output)
        if id(tensor) not in self._results:
            self._results[id(tensor)] = tensor, self._add_constant(tensor)
        return self._results[id(tensor)][1]

    def _add_constant(self, tensor: Any) -> Result:
        if tensor.numel() > MOST_CONSTANTS or type(tensor).__name__ == "FakeTensor":
            return self._add("a tensor that is neither an argument nor a parameter", {}, [tensor])
        with torch.utils._python_dispatch._disable_current_modes():
            values = tensor.detach().flatten().tolist()
        return self._add("constant", {"values": values}, [tensor])

    def _write(self, tensor: Any, result: Result) -> None:
        view = self._views.get(id(tensor))
        if view is None:
            old = self.steps[self.result_of(tensor).step]
            if old.name == "input":
                self.changed.add(old.arguments["name"])
            self._results[id(tensor)] = tensor, result
            return
        if view.step.name == "detach":  # as PyTorch does to each tensor that it makes
            view = self._views[id(tensor)] = view._replace(step=view.step._replace(name="alias"))
        name, arguments = view.step.name, {**view.step.arguments, "self": result}
        if name in ("slice", "select"):
            name += "_scatter"
            arguments.update(self=self.result_of(view.parent), src=result)
        elif name == "permute":
            order = [axis % tensor.dim() for axis in arguments["dims"]]
            arguments["dims"] = [order.index(axis) for axis in range(len(order))]
        elif name not in ("t", "transpose", *RESHAPES.split()):
            name = f"writing to the result of {name}"
        self._write(view.parent, self._add(name, arguments, [view.parent]))

    def _described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(item) for item in value]
        return self.result_of(value) if isinstance(value, torch.Tensor) else value

    def _break_down(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        outer, self._origin = self._origin, self._origin or operator.overloadpacket.__name__
        try:
            with self:
                result = operator.decompose(*args, **kwargs)
                is_random = torch.Tag.nondeterministic_seeded in operator.tags
                if result is NotImplemented and operator in decomposition_table and not is_random:
                    result = decomposition_table[operator](*args, **kwargs)
            return result
        finally:
            self._origin = outer

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        whole = operator.overloadpacket.__name__
        in_place = whole.endswith("_") and not whole.endswith("__")
        name = whole[:-1] if in_place else whole
        if operator.namespace == "prim":
            return operator(*args, **kwargs)
        if name == "_local_scalar_dense" and getattr(args[0], "constant", None) is None:
            raise Untraceable("it reads a tensor's value in Python, as `item` and `if` do")
        if name not in self._known:
            result = self._break_down(operator, args, kwargs)
            if result is not NotImplemented:
                return result
        named = _by_name(operator, args, kwargs)
        arguments = {key: self._described(value) for key, value in named.items() if key != "out"}
        if named.get("training") or named.get("use_input_stats"):  # a norm does not read these
            arguments.update(running_mean=None, running_var=None)
        result = operator(*args, **kwargs)
        outputs, source = list(_tensors_in(result)), named.get("self")
        written = source if in_place else named.get("out")
        if written is not None or not any(output is source for output in outputs):
            added = self._add(name, arguments, outputs)
            if written is not None:
                self._write(written, added)
            for place, output in enumerate(outputs if written is None else ()):
                self._results[id(output)] = output, added._replace(output=place)
                if isinstance(source, torch.Tensor) and _storage_of(output) == _storage_of(source):
                    self._views[id(output)] = View(source, self.steps[added.step], place)
        return result
