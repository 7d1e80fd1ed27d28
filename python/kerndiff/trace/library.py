"""PyTorch's own functions as references: what their arguments are, and which the kernel takes."""

import ast
import inspect
from typing import Any

import torch

from kerndiff.options import BadOptions
from kerndiff.trace.reference import (
    BY_POSITION,
    Function,
    LastAxis,
    Tensor,
    parameters_of,
    parse_shapes,
)

# The parameters in order. A tensor has its axes, and `?` marks one that may be left out. `!` marks
# a value that PyTorch has no default for.
ROWS = "input[rows cols]"
QKV = ", ".join(f"{name}[batch heads length dim]" for name in ("query", "key", "value"))
SIGNATURES = {
    "softmax log_softmax cumsum logsumexp": f"{ROWS}, dim!=-1",
    "sum mean amax amin max min argmax argmin var std": f"{ROWS}, dim=-1, keepdim=False",
    "layer_norm": f"{ROWS}, normalized_shape!=LAST, weight?[cols], bias?[cols], eps=1e-5",
    "rms_norm": f"{ROWS}, normalized_shape!=LAST, weight?[cols], eps=1e-6",
    "group_norm": "input[batch channels length], num_groups!=2, weight?[channels], "
    "bias?[channels], eps=1e-5",
    "normalize": f"{ROWS}, p=2.0, dim=-1, eps=1e-12",
    "gelu": f"{ROWS}, approximate='none'",
    "leaky_relu": f"{ROWS}, negative_slope=0.01",
    "elu": f"{ROWS}, alpha=1.0",
    "matmul": "input[m k], other[k n]",
    "mm": "input[m k], mat2[k n]",
    "bmm": "input[batch m k], mat2[batch k n]",
    "mv": "input[m k], vec[k]",
    "dot": "input[n], tensor[n]",
    "addmm": "input[m n], mat1[m k], mat2[k n], beta=1.0, alpha=1.0",
    "linear": "input[m k], weight[n k], bias?[n]",
    "scaled_dot_product_attention": f"{QKV}, attn_mask?[length length], dropout_p=0.0, "
    "is_causal=False, scale=0.3",
    "cross_entropy": f"{ROWS}, target[rows], ignore_index=-100, reduction='mean'",
    "embedding": "input[n], weight[rows cols]",
}
INDEXES = {("cross_entropy", "target"), ("embedding", "input")}
OTHER_NAMES = {
    "weight": "w gamma g",
    "bias": "b beta",
    "eps": "epsilon",
    "dim": "axis",
    "is_causal": "causal",
    "scale": "sm_scale",
    "attn_mask": "mask",
    "num_groups": "groups",
}


class Library(Function):
    """The kernel has its own names for the arguments, and may do without some."""

    def __init__(self, function: Any, kernel: Any, shapes: str, dtype: Any) -> None:
        name = function.__name__
        values, needed = _read_signature(name, dtype, parse_shapes(shapes) if shapes else [])
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        self._meanings: dict[int | str, str] = {}
        parameters = parameters_of(kernel)
        spelled = {_by_name(parameter.name, values) for parameter in parameters}
        for place, parameter in enumerate(parameters):
            meaning = _by_name(parameter.name, values) or _by_place(parameter, values, spelled)
            if meaning is None and parameter.default is parameter.empty:
                raise BadOptions(f"{name} has no parameter for the kernel's '{parameter.name}'")
            if meaning is None:
                continue
            spelled.add(meaning)
            value = values[meaning]
            if isinstance(value, Tensor):
                value = value._replace(name=parameter.name)
            elif parameter.default is not parameter.empty and not isinstance(value, LastAxis):
                value = (
                    value if parameter.default is None and meaning in needed else parameter.default
                )
            by_position = parameter.kind in BY_POSITION and place == len(args)
            self._meanings[place if by_position else parameter.name] = meaning
            args += [value] * by_position
            kwargs.update({} if by_position else {parameter.name: value})
        if not parameters:
            args = [values[meaning] for meaning in needed]
            self._meanings = dict(enumerate(needed))
        self._first = next(iter(values))
        self._rest = {key: values[key] for key in needed if key not in self._meanings.values()}
        if lacking := [key for key, value in self._rest.items() if isinstance(value, Tensor)]:
            raise BadOptions(f"the kernel has no parameter for {name}'s {lacking[0]}")
        super().__init__(name, function, (args, kwargs))

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        given = {self._meanings[place]: x for place, x in enumerate(args)}
        given.update((self._meanings[key], x) for key, x in kwargs.items())
        for key, value in self._rest.items():
            given[key] = given[self._first].shape[-1:] if isinstance(value, LastAxis) else value
        return function(given.pop(self._first), **given)


def is_known(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    homes = (torch, torch.nn.functional)
    listed = any(name in names.split() for names in SIGNATURES)
    return listed and any(getattr(home, name, None) is function for home in homes)


def _read_signature(
    name: str, dtype: Any, shapes: list[tuple[str | int, ...]]
) -> tuple[dict[str, Any], list[str]]:
    """Each parameter's value, and the ones that PyTorch needs. `shapes` are for its tensors."""
    values: dict[str, Any] = {}
    needed = []
    text = next(text for names, text in SIGNATURES.items() if name in names.split())
    for part in text.split(", "):
        left, is_tensor, axes = part.removesuffix("]").partition("[")
        left, _, value = left.partition("=")
        key = left.rstrip("?!")
        if is_tensor:
            own = shapes.pop(0) if shapes else tuple(axes.split())
            is_index = (name, key) in INDEXES
            values[key] = Tensor(key, own, *((torch.int64, (0, 2)) if is_index else (dtype,)))
        else:
            values[key] = LastAxis(values["input"]) if value == "LAST" else ast.literal_eval(value)
        needed += [key] * (left[-1] == "!" or (bool(is_tensor) and left[-1] != "?"))
    return values, needed


def _by_name(own: str, values: dict[str, Any]) -> str | None:
    others = (key for key in values if own.lower() in OTHER_NAMES.get(key, "").split())
    return own if own in values else next(others, None)


def _by_place(
    parameter: inspect.Parameter, values: dict[str, Any], spelled: set[str | None]
) -> str | None:
    """A required parameter stands for the next tensor, or else for whatever is next."""
    left = [key for key in values if key not in spelled]
    tensors = [key for key in left if isinstance(values[key], Tensor)]
    return next(iter(tensors + left), None) if parameter.default is parameter.empty else None
