"""The PyTorch code that a kernel stands in for, with a way to make its arguments at any sizes."""

import copy
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from kerndiff.options import BadOptions

Sizes = Mapping[str, int]
Make = Callable[[str, Sequence[int], Any, Sequence[int]], Any]
"""Gives an input from its name, shape and type, and for integers their range."""
Given = tuple[list[Any], dict[str, Any]]
BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
ODD_PRIMES = (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61)


def flatten(result: Any) -> list[Any]:
    if isinstance(result, dict):
        result = [*result.values()]
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def state_of(function: object) -> dict[str, Any]:
    """A module's parameters and running statistics. Other buffers, such as masks and tables, are
    part of what it computes."""
    if not isinstance(function, torch.nn.Module):
        return {}
    state = dict(function.named_parameters())
    state.update((n, x) for n, x in function.named_buffers() if re.search("running_(mean|var)$", n))
    return {name.replace("_orig_mod.", ""): x for name, x in state.items() if x.is_floating_point()}


def is_random(function: object) -> bool:
    modules = function.modules() if isinstance(function, torch.nn.Module) else ()
    return any("Dropout" in type(module).__name__ and getattr(module, "p", 0) for module in modules)


def as_callable(subject: Any) -> Any:
    """A module is copied, since its parameters will be overwritten."""
    if inspect.isclass(subject):
        if hasattr(subject, "backward"):  # an autograd.Function
            return subject.apply  # type: ignore[attr-defined]
        try:
            return subject()
        except TypeError as error:
            raise BadOptions(
                f"{subject.__name__} needs arguments; name an instance of it"
            ) from error
    return copy.deepcopy(subject) if isinstance(subject, torch.nn.Module) else subject


def parameters_of(function: Any) -> list[inspect.Parameter]:
    """Empty if they cannot be known."""
    owner = getattr(function, "__self__", None)
    is_apply = inspect.isclass(owner) and issubclass(owner, torch.autograd.Function)
    own = getattr(owner if is_apply else function, "forward", function)
    try:
        parameters = [*inspect.signature(own).parameters.values()]
    except (TypeError, ValueError):
        return []
    if is_apply and "setup_context" not in vars(owner):
        parameters = parameters[1:]
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


class Reference(ABC):
    name: str
    label: str
    hint: str
    """Says on what it was run, where that fails."""
    has_usual_sizes = False
    is_problem = False

    @abstractmethod
    def bases(self) -> Iterator[Sizes]:
        """Sizes at which it may run, the likeliest first."""

    @abstractmethod
    def arguments(self, sizes: Sizes, make: Make) -> Given: ...

    @abstractmethod
    def build(self, sizes: Sizes) -> Any:
        """The function or the module for these sizes."""

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """With the arguments as the kernel takes them."""
        return function(*args, **kwargs)


class Tensor(NamedTuple):
    """An argument. Each axis is a size's name or a number."""

    name: str
    axes: tuple[str | int, ...]
    dtype: Any
    bounds: tuple[int, ...] = ()

    def lengths(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.axes)


class LastAxis(NamedTuple):
    """An argument that is the length of a tensor's last axis, as a shape."""

    of: Tensor


class Function(Reference):
    def __init__(self, name: str, function: Any, given: Given, usual: Sizes | None = None) -> None:
        self.name, self.label, self._function, self._given = name, name, function, given
        self._usual, self.has_usual_sizes = usual, usual is not None
        self.hint = "on that example" if self.has_usual_sizes else "on those shapes (see --shapes)"
        if is_random(function):
            function.eval()

    def bases(self) -> Iterator[Sizes]:
        if self._usual is not None:
            yield self._usual
            return
        tensors = [x for x in (*self._given[0], *self._given[1].values()) if isinstance(x, Tensor)]
        names = dict.fromkeys(axis for x in tensors for axis in x.axes if isinstance(axis, str))
        yield {name: 96 * ODD_PRIMES[n % len(ODD_PRIMES)] for n, name in enumerate(names)}
        for length in (64, 12):
            yield dict.fromkeys(names, length)

    def arguments(self, sizes: Sizes, make: Make) -> Given:
        def made(given: Any) -> Any:
            if isinstance(given, Tensor):
                return make(given.name, given.lengths(sizes), given.dtype, given.bounds)
            if isinstance(given, LastAxis):
                return given.of.lengths(sizes)[-1:]
            return type(given)(map(made, given)) if type(given) in (list, tuple) else given

        return made(self._given[0]), {key: made(value) for key, value in self._given[1].items()}

    def build(self, sizes: Sizes) -> Any:
        return self._function


def parse_shapes(text: str) -> list[tuple[str | int, ...]]:
    shapes = []
    for part in text.strip().removesuffix(",").split(","):
        words = part.split()
        if not all(re.fullmatch(r"[^\W\d]\w*|[1-9]\d*", word) for word in words) or len(words) > 8:
            raise BadOptions(
                f"shapes: '{part.strip()}' is not up to 8 names and numbers, as in 'm 3'"
            )
        shapes.append(tuple(int(word) if word.isdigit() else word for word in words))
    return shapes


def argument_names(count: int, *functions: Any) -> list[str]:
    for function in functions:
        if len(names := [parameter.name for parameter in parameters_of(function)]) >= count:
            return names[:count]
    return ["x"] if count == 1 else [f"x{place}" for place in range(count)]


def from_shapes(name: str, function: Any, kernel: Any, text: str, dtype: Any) -> Function:
    """Without shapes, each tensor is a matrix of one size."""
    required = [p for p in parameters_of(function) or parameters_of(kernel) if p.default is p.empty]
    shapes = parse_shapes(text) if text else [("rows", "cols")] * max(1, len(required))
    names = argument_names(len(shapes), function, kernel)
    tensors = [Tensor(own, axes, dtype) for own, axes in zip(names, shapes, strict=True)]
    return Function(name, function, (tensors, {}))


def from_example(name: str, function: Any, kernel: Any, example: Any, dtype: Any) -> Function:
    """Equal lengths become one size, which is named after the first tensor that has it."""
    args = [*example] if isinstance(example, list | tuple) else [example]
    sizes: dict[int, str] = {}

    def described(own: str, x: Any) -> Any:
        if type(x) in (list, tuple):
            return type(x)(described(f"{own}{place}", item) for place, item in enumerate(x))
        if not isinstance(x, torch.Tensor):
            return x
        if not x.numel():
            raise BadOptions(f"example: {own} is empty")
        lengths = enumerate(x.shape)
        axes = tuple(n if n == 1 else sizes.setdefault(n, f"{own}_{axis}") for axis, n in lengths)
        if x.is_floating_point():
            return Tensor(own, axes, dtype or x.dtype)
        least, most = (0, 1) if x.dtype == torch.bool else (int(x.min()), int(x.max()))
        return Tensor(own, axes, x.dtype, (least, most + 1))

    names = argument_names(len(args), function, kernel)
    given = [described(own, x) for own, x in zip(names, args, strict=True)]
    return Function(name, function, (given, {}), {own: length for length, own in sizes.items()})
