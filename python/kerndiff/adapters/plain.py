"""The general form: functions named after the operators, which take NumPy arrays."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, Program, Scope, WrongResult
from kerndiff.adapters.side_effects import SideEffects, View, strided_view
from kerndiff.adapters.user import UserCode
from kerndiff.call import OPERATORS, Call, Family, Sizes
from kerndiff.options import BadOptions

EVERY_FEATURE = "padding any_padding rectangular dilation ceil empty groups bias"
NAMES = ", ".join(OPERATORS)
# The parameters that follow the arrays.
PARAMETERS: dict[Family, tuple[str, ...]] = {
    "pool": ("window",),
    "conv": ("window", "groups"),
    "pad": ("border",),
    "adaptive": ("sizes",),
    "depth": ("depth",),
}


class Plain(Adapter):
    def __init__(self, code: UserCode, operator: str) -> None:
        """`operator` says what a chosen function computes, where its name does not."""
        super().__init__("")
        self.scope.update(mine=code.holder)
        self._side_effects = SideEffects(_view_of)
        self.script_import = f"{code.script_import}Window = Sizes = Border = SimpleNamespace\n"
        self.name = code.name
        self.version = code.text("VERSION")
        self.profile = code.text("PROFILE")
        words = code.text("OFFERS").replace(",", " ").split() or EVERY_FEATURE.split()
        optional = {word[:-1] for word in words if word[-1] == "?" and word[:-1] in OPERATORS}
        words = [word[:-1] if word[:-1] in optional else word for word in words]
        named = [word for word in words if word in OPERATORS]
        self.functions = _find_functions(code, operator, named)
        operators = [name for name in self.functions if name in named] or [*self.functions]
        operators = [f"{name}?" if name in optional else name for name in operators]
        self.offers = " ".join(operators + [word for word in words if word not in named])

    def program(self, call: Call) -> Program:
        op = call.op
        if op.name not in self.functions:
            raise NotImplementedError(f"{self.name} has no {op.name}")
        if not (call.is_valid or _can_be_told(call)):
            raise NotImplementedError("the arguments cannot say what is invalid about this call")
        given, names = call.inputs, PARAMETERS[op.family]
        texts = [name if name in given else "None" for name in op.inputs]
        texts += [f"${name}" for name in names]
        body = f"{', '.join(op.outputs)} = mine.{self.functions[op.name]}({', '.join(texts)})"
        sizes = Sizes(*call.window[:2])
        return Program(body, {n: sizes if n == "sizes" else getattr(call, n) for n in names})

    def run_body(self, body: CodeType, variables: Scope, call: Call) -> None:
        self._side_effects.run(body, variables, call)

    def to_numpy(self, result: Any, call: Call) -> Array:
        if result is None or isinstance(result, tuple):
            wanted = " and ".join(call.op.outputs)
            raise WrongResult(f"{call.op.name} must return {wanted}, not {type(result).__name__}")
        return np.asarray(result)

    def output_shape(self, call: Call) -> tuple[int, ...]:
        """A gradient is given dy, and works out no size."""
        return call.output_shape if call.op.is_gradient else super().output_shape(call)


def _view_of(array: Any) -> View | None:
    if not isinstance(array, np.ndarray):
        return None
    return strided_view(array, array.ctypes.data, array.strides, array.itemsize)


def _can_be_told(call: Call) -> bool:
    return call.op.family != "depth" or (call.pools_only_depth and call.depth == call.depth_stride)


def _has_usual_parameters(function: Callable[..., Any], name: str) -> bool:
    op = OPERATORS[name]
    try:
        return tuple(inspect.signature(function).parameters) == op.inputs + PARAMETERS[op.family]
    except (TypeError, ValueError):
        return False


def _operators_in(code: UserCode, offered: list[str]) -> list[str]:
    """A file may well have a helper called `pad`, or beside pooling one called `conv`. Such a
    function is an operator only if OFFERS or the names of its parameters say so."""
    found = {name: function for name in OPERATORS if (function := code.function(name))}
    pooling = [name for name in found if OPERATORS[name].family == "pool"]
    certain = pooling or [name for name in found if name != "pad"] or [*found]
    return [
        name
        for name, function in found.items()
        if name in certain or name in offered or _has_usual_parameters(function, name)
    ]


def _find_functions(code: UserCode, operator: str, offered: list[str]) -> dict[str, str]:
    """The name of the function for each operator that has one."""
    if operator and operator not in OPERATORS:
        raise BadOptions(f"op={operator}: the operators are {NAMES}")
    if operator:
        named_so = code.chosen is None and code.function(operator)
        return {operator: operator if named_so else code.only_function()}
    if code.chosen in OPERATORS:
        return {code.chosen: code.chosen}
    if code.chosen:
        raise BadOptions(
            f"say what {code.name} computes: `like` names a PyTorch function with its signature, "
            f"such as torch.nn.functional.max_pool2d, and `op` one of {NAMES}"
        )
    functions = {name: name for name in _operators_in(code, offered)}
    if not functions:
        raise BadOptions(
            f"{code.name} has no function named after an operator ({NAMES}); for one with "
            f"PyTorch's signature, try {code.name}:FUNCTION --like torch.nn.functional.max_pool2d"
        )
    return functions
