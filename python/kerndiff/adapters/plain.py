"""The general form: functions named after the operators, which take NumPy arrays."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

import numpy as np

from kerndiff.adapter import Adapter, Array, Program, Scope, WrongResult
from kerndiff.adapters.named import OUTPUTS_OF, NamedFunction
from kerndiff.adapters.side_effects import SideEffects, View, strided_view
from kerndiff.adapters.user import UserCode
from kerndiff.call import Call, Sizes
from kerndiff.operators import FORMULAS, OPERATORS, Family
from kerndiff.options import BadOptions

EVERY_FEATURE = "padding any_padding rectangular dilation ceil empty groups bias"
# The parameters that follow the arrays.
PARAMETERS: dict[Family, tuple[str, ...]] = {
    "pool": ("window",),
    "conv": ("window", "groups"),
    "pad": ("border",),
    "adaptive": ("sizes",),
    "depth": ("depth",),
}


class Plain(Adapter):
    takes_formulas = True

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
        known = OPERATORS.keys() | FORMULAS.keys()
        optional = {word[:-1] for word in words if word[-1] == "?" and word[:-1] in known}
        words = [word[:-1] if word[:-1] in optional else word for word in words]
        named = [word for word in words if word in known]
        self.functions = _find_functions(code, operator, named)
        self._formulas = {
            op: NamedFunction(FORMULAS[op], getattr(code.holder, name), name)
            for op, name in self.functions.items()
            if op in FORMULAS
        }
        if self._formulas:
            exec(OUTPUTS_OF, self.scope)
            self.script_import += f"\n\n{OUTPUTS_OF}"
        operators = [name for name in self.functions if name in named] or [*self.functions]
        operators += [name for name in self._formulas if name not in operators]
        operators = [f"{name}?" if name in optional else name for name in operators]
        self.offers = " ".join(operators + [word for word in words if word not in named])

    def program(self, call: Call) -> Program:
        op = call.op
        if op.name in self._formulas:
            return self._formulas[op.name].program(call)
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
        if not call.operands:
            return
        missing = [name for name in call.outputs if variables[name] is None]
        for name in missing:
            if name not in call.op.optional:
                raise WrongResult(f"{name} has not been returned")
        if missing:
            raise NotImplementedError(f"{self.functions[call.op.name]} returns no {missing[0]}")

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


def _operators_in(code: UserCode, offered: list[str], has_formulas: bool) -> list[str]:
    """A file may well have a helper called `pad`, or beside pooling or a formula one called `conv`.
    Such a function is an operator only if OFFERS or the names of its parameters say so."""
    found = {name: function for name in OPERATORS if (function := code.function(name))}
    pooling = [name for name in found if OPERATORS[name].family == "pool"]
    others = [name for name in found if name != "pad"] or [*found]
    certain = pooling if pooling or has_formulas else others
    return [
        name
        for name, function in found.items()
        if name in certain or name in offered or _has_usual_parameters(function, name)
    ]


def _find_functions(code: UserCode, operator: str, offered: list[str]) -> dict[str, str]:
    """The name of the function for each operator that has one. Many a helper has a formula's name,
    so a formula counts only where the command line or OFFERS names it."""
    names = f"{', '.join(OPERATORS)}, or a formula of `kerndiff ops`"
    asked = [name for name, op in FORMULAS.items() if op.asked]
    wanted = [name for name in FORMULAS if name in asked or name in offered]
    if operator and operator not in OPERATORS and operator not in FORMULAS:
        raise BadOptions(f"op={operator}: the operators are {names}")
    if operator:
        named_so = code.chosen is None and code.function(operator)
        return {operator: operator if named_so else code.only_function()}
    if code.chosen and (code.chosen in OPERATORS or code.chosen in wanted):
        return {code.chosen: code.chosen}
    if code.chosen and len(asked) == 1:
        return {asked[0]: code.chosen}
    if code.chosen:
        raise BadOptions(
            f"say what {code.name} computes: give --like with the PyTorch code that it stands in "
            "for, such as torch.softmax; or, if it takes NumPy arrays, --op with one that "
            "`kerndiff ops` lists"
        )
    formulas = [name for name in wanted if code.function(name)]
    functions = {name: name for name in _operators_in(code, offered, bool(formulas)) + formulas}
    if functions:
        return functions
    if wanted:
        raise BadOptions(
            f"{code.name} has no function named {' or '.join(wanted)}; for one with another name, "
            f"try {code.name}:FUNCTION --op {wanted[0]}"
        )
    if unasked := [name for name in FORMULAS if code.function(name)]:
        raise BadOptions(
            f"a function for a formula is checked only if it is named: try --ops "
            f"{','.join(unasked)}, or set OFFERS in {code.name}"
        )
    raise BadOptions(
        f"{code.name} has no function named after an operator ({names}); for one with "
        f"PyTorch's signature, try {code.name}:FUNCTION --like torch.nn.functional.max_pool2d"
    )
